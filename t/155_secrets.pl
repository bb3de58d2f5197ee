# No constant or comment outlasts its statement, each stored text is that of its own statement and role, and
# --no-query-text leaves the texts out of every output.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use File::Copy 'copy';
use JSON::PP 'decode_json';
use Test::More;

my $node = start_node('secrets', @SIXTEEN_SLOTS);
set_up_cases($node, 'unpruned_partitions');
my $monitor = session($node);
$monitor->query(<<'SQL');
CREATE ROLE alice LOGIN IN ROLE pg_read_all_data; CREATE ROLE boss LOGIN IN ROLE alice; CREATE ROLE noisy LOGIN;
CREATE TABLE accounts (id int, note text); GRANT ALL ON accounts TO PUBLIC
SQL
my ($recording, $page) = map { $node->basedir . "/$_" } qw(recording.db report.html);

sub texts_of
{
	my ($function, $application) = @_;
	return $monitor->query("SELECT DISTINCT query FROM $function() WHERE application_name = '$application' "
		  . "AND wait_event IN ('PgSleep', 'relation', 'ClientRead') AND query IS NOT NULL ORDER BY 1");
}

sub everything_in_sql
{
	my ($session) = @_;
	return join "\n", map { $session->query("SELECT query FROM $_") }
	  qw(pg_fast_samples() pg_fast_episodes() pg_fast_locks_by_query pg_fast_advice());
}

# ---- A queue whose statements are full of secrets ----

my $holder = session($node, user => 'alice', application_name => 'holder');
my $changer = session($node, application_name => 'changer');
my $reader = session($node, user => 'alice', application_name => 'reader');
$holder->query("SELECT count(*), 'secret1' FROM event /* secret2 */");
$holder->query("BEGIN; UPDATE accounts SET note = 'secret3' WHERE id IN (4711001, 4711002)");
$changer->start("ALTER ROLE alice PASSWORD 'secret4'; ALTER TABLE accounts ADD pin text DEFAULT 'secret5'");
wait_for_lock($monitor, $changer->pid);
$reader->start("SELECT 'secret6'; SELECT id FROM accounts WHERE note = \$\$secret7\$\$; SELECT 'secret8'");
my $sleeper = session($node, application_name => 'sleeper');
$sleeper->start(q{DO $$ BEGIN PERFORM pg_sleep(1000), 'secret9'; END $$});
my $broken = session($node, application_name => 'broken');
$broken->query('BEGIN');
$broken->error_of("SELECT 'O'secret10 and more'");
my $misquoted = session($node, application_name => 'misquoted');
$misquoted->query('BEGIN');
$misquoted->error_of(q{DO $$ BEGIN EXECUTE 'ALTER ROLE alice PASSWORD '#secret13''; END $$});
my $prepared = session($node, application_name => 'prepared');
$prepared->query('PREPARE first AS SELECT 1; PREPARE second AS SELECT pg_sleep(1000), 2');
$prepared->bind('second')->execute->sync;
my $prepared_without_id = session($node, application_name => 'prepared');
$prepared_without_id->query('SET compute_query_id = off');
$prepared_without_id->query('PREPARE first AS SELECT 1; PREPARE second AS SELECT pg_sleep(1000), 2');
$prepared_without_id->bind('second')->execute->sync;
wait_for($monitor, 'SELECT count(waits_for) = 2 AND count(*) = 8 FROM pg_fast_episodes() WHERE ended IS NULL');
my $then = $monitor->query('SELECT now()');
wait_for_history_of_now($monitor);

like(fastps_json_for_pid($node, $reader->pid)->{query}, qr/secret6.*secret8/, 'the live column has the message as it was sent');
is(texts_of('pg_fast_episodes', 'holder'), 'UPDATE accounts SET note = $1 WHERE id IN ($2, ...)',
	"an idle transaction's episode has its last statement, normalized");
for my $function (qw(pg_fast_samples pg_fast_episodes))
{
	is(texts_of($function, 'changer'), 'ALTER TABLE accounts ADD pin text DEFAULT $1',
		"$function has a later statement of a message without the earlier one");
	is(texts_of($function, 'reader'), 'SELECT id FROM accounts WHERE note = $1',
		"$function has the statement that waits for its first lock in the middle of a message");
	is(texts_of($function, 'sleeper'), 'DO $$ BEGIN PERFORM pg_sleep($1), $2; END $$', "$function has the body of DO");
}
is(texts_of('pg_fast_episodes', 'broken'), '', 'a statement with a syntax error is not stored');
is(texts_of('pg_fast_episodes', 'misquoted'), 'DO $1 ...', 'the body of a statement that failed is not stored');
is(texts_of('pg_fast_samples', 'prepared'), '', 'a statement that was prepared with others does not get the text of the first');

my $secret = qr/secret\d|4711/;
like($monitor->query('SELECT query FROM pg_fast_locks_by_query'), qr/^SELECT count\(\*\), \$1 FROM event$/m,
	'pg_fast_locks_by_query has the normalized statement');
like($monitor->query("SELECT query FROM pg_fast_advice() WHERE kind = 'idle_transaction'"), qr/^UPDATE accounts SET note = \$1/,
	'the advice has the normalized statement');
unlike(everything_in_sql($monitor), $secret, 'no view has a constant or a comment');
fastps($node, '--record', $recording, '--once');
fastps($node, '--report', $page);
for my $file ($recording, $page)
{
	ok(scalar(slurp_file($file) =~ /ALTER TABLE accounts ADD pin/), "$file has the statements");
	is(join(' ', slurp_file($file) =~ /secret\d+/g), '', "$file has no constant or comment");
}

# ---- Who may read a text ----

like(everything_in_sql(session($node, user => 'alice')), qr/UPDATE accounts.*UPDATE accounts/s,
	'a role reads its own statement in the episodes and the advice');
my $boss = session($node, user => 'boss');
is($boss->query("SELECT count(*) FROM pg_fast_episodes() WHERE usename = 'alice'"), 2, "a member sees a role's episodes");
unlike(everything_in_sql($boss), qr/accounts|FROM event/, "a member reads the role's statements in no view");

# ---- --no-query-text ----

my @outputs = (
	[ '-o', 'pid,query' ], ['--json'], ['--blockers'], ['--top'], [qw(--top --json)],
	[ '--at', $then ], [ '--at', $then, '--blockers' ], [ '--at', $then, '--json' ],
	[ '--from', $recording, '--top' ], [ '--from', $recording, '--at', $then ]);
sub distinct_labels { return scalar keys %{ { map { $_ => 1 } $_[0] =~ /\((?:query id -?\d+|text hash \w+)\)/g } }; }
for my $arguments (@outputs)
{
	my ($out, $err) = fastps($node, @$arguments, '--no-query-text');
	unlike($out, qr/ADD pin|pg_sleep|SET note|SELECT id/, "@$arguments --no-query-text has no statement");
	cmp_ok(distinct_labels($out), '>=', 3, "@$arguments --no-query-text tells the statements apart");
	like($err, qr/left out by --no-query-text/, "@$arguments --no-query-text says that it was used");
}
is(fastps_json_for_pid($node, $reader->pid, '--no-query-text')->{query}, undef, 'with --no-query-text, the query is null in JSON');
for my $output (qw(--history --metrics))
{
	is((fastps($node, $output, '--no-query-text'))[2], 0, "$output accepts --no-query-text");
}
my $bare = $node->basedir . '/bare.db';
fastps($node, '--record', $bare, '--once', '--no-query-text');
unlike(slurp_file($bare), qr/ADD pin|SET note/, 'a recording made with --no-query-text has no statement');
my ($out, $err) = run_program('pg_fastps', '--from', $bare, '--at', $then, '--blockers');
is(distinct_labels($out), 3, 'a recording made with --no-query-text tells the statements apart');
like($err, qr/--no-query-text/, 'a recording made with --no-query-text says so when it is read');

end_sessions($holder, $changer, $reader, $sleeper, $broken, $misquoted, $prepared, $prepared_without_id);

# ---- The query id of a statement that sets a password ----

# The server computes that id from the password, so it would let its reader test guesses. The setters wait for
# a transaction that has changed their role, and so they are certain to be sampled.
$monitor->query('CREATE ROLE carol');
my $role_changer = session($node);
$role_changer->query('BEGIN; ALTER ROLE carol LOGIN');
my ($simple, $batch) = map { session($node, application_name => 'setter') } 1 .. 2;
$simple->start("ALTER ROLE carol PASSWORD 'secret14'");
$batch->parse("ALTER USER carol PASSWORD 'secret15'", 'first')->parse("ALTER USER carol PASSWORD 'secret16'", 'second');
$batch->bind('first')->execute->sync;
wait_for($monitor, "SELECT count(waits_for) = 2 FROM pg_fast_episodes() WHERE application_name = 'setter'");
wait_for_history_of_now($monitor);
my $setters = "WHERE application_name = 'setter'";
is($monitor->query("SELECT count(query_id) FROM pg_stat_activity $setters"), 2,
	'the server has a query id for a statement that sets a password');
for my $function (qw(pg_fast_samples pg_fast_episodes))
{
	is($monitor->query("SELECT count(query_id) FROM $function() $setters AND wait_event_type = 'Lock'"), 0,
		"$function has no query id for a statement that sets a password");
	is($monitor->query("SELECT DISTINCT query FROM $function() $setters AND wait_event_type = 'Lock' ORDER BY 1"),
		"ALTER ROLE carol PASSWORD \$1\nALTER USER carol PASSWORD \$1",
		"$function still has the texts of the statements that set a password");
}
$role_changer->query('ROLLBACK');
end_sessions($role_changer, $simple, $batch);

# From 17 on, the server leaves the arguments of CALL out of its query id.
my $caller = session($node, application_name => 'caller');
$caller->query('CREATE PROCEDURE renew(text) BEGIN ATOMIC SELECT pg_sleep(1000); END');
$caller->start("CALL renew('secret17')");
my $call = "FROM pg_fast_episodes() WHERE application_name = 'caller'";
wait_for($monitor, "SELECT count(*) = 1 $call");
is($monitor->query("SELECT query_id IS NOT NULL $call"), major_version($node) >= 17 ? 't' : 'f',
	'a CALL with a string has a query id only if that does not depend on the string');
end_sessions($caller);

# ---- The report is private from its first moment ----

chmod 0644, $page;
open my $earlier_reader, '<', $page or die $!;
truncate $page, 0;
fastps($node, '--report', $page);
is(sprintf('%o', (stat $page)[2] & 0777), '600', 'a report that replaces a public file is private');
is(-s $earlier_reader, 0, 'somebody who had the public file open cannot read the report');

# ---- One role's text is not another's ----

my $long = session($node, user => 'alice', application_name => 'long');
my $short = session($node, user => 'noisy', application_name => 'short');
$long->start('SELECT pg_sleep(2.0), 1 + 1 AS alices');
$short->query('SELECT pg_sleep(0.5), 1 + 1 AS zzz_forged');
$long->finish;
wait_for_history_of_now($monitor);
is($monitor->query("SELECT count(DISTINCT query_id) FROM pg_fast_samples() WHERE query ~ 'AS (alices|zzz)'"), 1,
	'two roles can have different texts for one query id');
my %ms = map { ($_->{query} // '') =~ s/.* AS //r => $_->{backend_ms} } @{ decode_json(scalar fastps($node, '--top', '--json')) };
cmp_ok($ms{alices} // 0, '>', $ms{zzz_forged}, "--top shows each role's time under its own text");
fastps($node, '--report', $page);
like(slurp_file($page), qr/AS alices/, "the report shows each role's time under its own text");

$monitor->query('CREATE ROLE readers IN ROLE pg_read_all_data ROLE alice, noisy; SELECT pg_fast_reset()');
$_->query('SET ROLE readers') for $short, $long;
$short->query('SELECT count(*) AS zzz_forged FROM event');
$long->query('SELECT count(*) AS alices FROM event') for 1 .. 3;
is($monitor->query("SELECT count(*), count(*) FILTER (WHERE query ~ 'forged') FROM pg_fast_advice() WHERE query_id IS NOT NULL AND calls = 3"),
	'1|0', "the advice does not give a role's statement the text of another that has switched to the same role");

$monitor->query('CREATE PROCEDURE pay(int) BEGIN ATOMIC SELECT pg_sleep(0.25); END');
$monitor->query("CALL pay($_)") for 1 .. 4;
wait_for_history_of_now($monitor);
is(scalar(() = fastps($node, '--top') =~ /CALL pay/g), 1, '--top has one row for a statement whose constants change its query id');

# The flood has the lowest slots and the highest, and goes on until its role's allowance is used up.
my @flood = map { session($node, user => 'noisy') } 1 .. 20;
my $shop = session($node, user => 'alice', application_name => 'shop');
push @flood, map { session($node, user => 'noisy') } 1 .. 20;
my $statements = 0;
sub new_statement { return 'SELECT pg_sleep(0.15)' . sprintf('%b', ++$statements) =~ s/1/, true/gr =~ s/0/, 1/gr; }
sub flood_while
{
	my ($action) = @_;
	$_->start(new_statement()) for @flood;
	$action->();
	$_->finish for @flood;
	return;
}
flood_while(sub { }) for 1 .. 10;
flood_while(sub { $shop->query(new_statement() =~ s/0.15/0.3/r) }) for 1 .. 8;
wait_for_history_of_now($monitor);
my $without_text = "SELECT count(*) FROM pg_fast_samples() WHERE wait_event = 'PgSleep' AND query IS NULL AND ";
cmp_ok($monitor->query("$without_text userid = 'noisy'::regrole"), '>', 0, 'a flood of new statements loses some of its texts');
is($monitor->query("$without_text application_name = 'shop'"), 0, "another role's new statements all get their texts");
end_sessions(@flood);

# ---- pg_fastpaths.keep_constants ----

set_setting($monitor, 'pg_fastpaths.keep_constants', 'on');
wait_for_history_of_now($monitor);
my $verbatim = session($node, application_name => 'verbatim');
$verbatim->query("SELECT 1; SELECT pg_sleep(1.3), 'secret11' /* kept */");
$verbatim->query("SELECT count(*), 'secret12' FROM event");
wait_for_history_of_now($monitor);
is(texts_of($_, 'verbatim'), "SELECT pg_sleep(1.3), 'secret11' /* kept */", "with keep_constants, $_ has the statement as it was sent")
  for qw(pg_fast_samples pg_fast_episodes);
like($monitor->query('SELECT query FROM pg_fast_locks_by_query'), qr/'secret12'/,
	'with keep_constants, pg_fast_locks_by_query has the statement as it was sent');
fastps($node, '--record', $recording, '--once');
like(scalar run_program('pg_fastps', '--from', $recording, '--top'), qr/'secret11'/, 'with keep_constants, a recording shows the constants');
end_sessions($verbatim);

set_setting($monitor, 'pg_fastpaths.keep_constants', 'off');
unlike(everything_in_sql($monitor), qr/secret\d/, 'turning keep_constants off hides the constants at once');
my $board = $monitor->query('SELECT board FROM pg_fast_info');
eventually_is(sub { scalar(() = slurp_file($board) =~ /secret\d/g) }, 0, 'turning keep_constants off wipes them from the board');
like(everything_in_sql($monitor), qr/ADD pin text DEFAULT \$1/, 'turning keep_constants off leaves the normalized texts');

$node->stop;
my $saved = slurp_file($node->data_dir . '/pg_stat/pg_fastpaths.history');
like($saved, qr/ADD pin text/, 'the saved history has the statements');
unlike($saved, qr/secret\d/, 'the saved history has no constant or comment');

# ---- Recordings of 0.2.0 ----

my $old = $node->basedir . '/old.db';
copy('test/recordings/1.db', $old);
my $constant = qr/aid = \d/;
run_program('pg_fastps', '--from', $old, '--report', $page);
like(slurp_file($page), qr/aid = \$1/, 'a report from an old recording has normalized statements');
unlike(slurp_file($page), $constant, 'a report from an old recording has no constant');
ok(slurp_file($old) eq slurp_file('test/recordings/1.db'), 'reading an old recording leaves it as it was');

SKIP:
{
	skip 'this needs sqlite3', 15 unless has_program('sqlite3');
	# A text that was pruned stays in a free page.
	sqlite($old, "PRAGMA secure_delete = off; INSERT INTO queries VALUES (0, 0, 1, 'pruned secret1' || zeroblob(9000));"
		  . 'DELETE FROM queries WHERE query_key = 1');
	like(slurp_file($old), qr/pruned secret1/, 'an old recording can hold a text that was deleted');
	my @question = ('--from', $old, '--at', '2026-12-26T12:59:21Z', '--blockers');
	my $answer = run_program('pg_fastps', @question);
	like(scalar run_program('pg_fastps', '--normalize', $old), qr/\A[1-9]\d* texts normalized\n\z/, '--normalize says what it did');
	unlike(slurp_file($old), qr/$constant|pruned secret1/, 'after --normalize, no byte of the file has a constant');
	is(scalar run_program('pg_fastps', @question), $answer, 'after --normalize, the recording gives the same answers');
	is(scalar run_program('pg_fastps', '--normalize', $old), "0 texts normalized\n", 'a second --normalize changes nothing');
	run_program('pg_fastps', '--normalize', $old, '--no-query-text');
	unlike(slurp_file($old), qr/SELECT abalance/, '--normalize --no-query-text removes the statements');
	is(distinct_labels(scalar run_program('pg_fastps', @question)), 3, '--normalize --no-query-text keeps the statements apart');
	is_deeply([ glob "$old?*" ], [], '--normalize leaves no file beside the recording');

	my $with_password = $node->basedir . '/with_password.db';
	copy('test/recordings/1.db', $with_password);
	my ($text, $id) = ("'BEGIN; ALTER ROLE app PASSWORD ''secret2'' LOGIN'", 4711004711);
	my ($key) = split /\n/, sqlite($with_password, 'SELECT query_id FROM kinds WHERE query_id IS NOT NULL');
	sqlite($with_password, "UPDATE queries SET (query_key, query) = ($id, $text) WHERE query_key = $key;"
		  . "UPDATE kinds SET (query_key, query_id) = ($id, $id) WHERE query_key = $key;"
		  . "UPDATE episodes SET (query_id, query) = ($id, $text)");
	for my $output (['--top'], [ '--at', '2026-12-26T12:59:21Z' ])
	{
		my $json = run_program('pg_fastps', '--from', $with_password, @$output, '--json');
		like($json, qr/ALTER ROLE app PASSWORD \$1/, "@$output shows that an old recording has a password statement");
		unlike($json, qr/$id/, "@$output does not show the query id of an old recording's password statement");
	}
	run_program('pg_fastps', '--normalize', $with_password);
	unlike(sqlite($with_password, '.dump'), qr/$id/, '--normalize removes the query id of a password statement');
	like(scalar run_program('pg_fastps', '--from', $with_password, '--top'), qr/ALTER ROLE app PASSWORD \$1/,
		'after --normalize, the samples of a password statement still have its text');
	like(join('|', run_program('pg_fastps', '--normalize', $page)), qr/not a recording.*\|2/s, '--normalize refuses another file');
}

done_testing();

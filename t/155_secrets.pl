# Tests that we store statements without their constants and comments, that each stored text belongs to the right
# statement and role, and that --no-query-text leaves the texts out of every output. Sessions send constants such as
# 'secret1' and 4711001. The test searches for them in the SQL functions, on the board (our shared memory segment), and
# in the files that we write: the saved history, HTML reports, and recordings (SQLite copies of the history).
#
# The history consists of samples of all processes, and of episodes: the statements, waits and idle transactions that
# lasted at least a second.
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
CREATE ROLE alice LOGIN IN ROLE pg_read_all_data;
CREATE ROLE manager LOGIN IN ROLE alice;
CREATE ROLE bob LOGIN;
CREATE TABLE accounts (id int, note text);
GRANT ALL ON accounts TO PUBLIC
SQL
my $recording = $node->basedir . '/recording.db';
my $report = $node->basedir . '/report.html';
my @history_functions = qw(pg_fast_samples pg_fast_episodes);
my $open_episodes = 'FROM pg_fast_episodes() WHERE ended IS NULL';

# Returns the statement texts that $function, one of @history_functions, shows for the waits of an application.
sub texts_of
{
	my ($function, $application) = @_;
	return $monitor->query(<<"SQL");
SELECT DISTINCT query FROM $function()
WHERE application_name = '$application' AND wait_event IN ('PgSleep', 'relation', 'ClientRead') AND query IS NOT NULL
ORDER BY 1
SQL
}

# Returns all the stored texts that a session can read in SQL.
sub texts_visible_to
{
	my ($session) = @_;
	my @sources = qw(pg_fast_samples() pg_fast_episodes() pg_fast_locks_by_query pg_fast_advice());
	return join "\n", map { $session->query("SELECT query FROM $_") } @sources;
}

# Counts the distinct labels, such as "(query id 123)", that pg_fastps has printed in place of statement texts.
sub count_labels
{
	my ($output) = @_;
	my %is_label = map { $_ => 1 } $output =~ /\((?:query id -?\d+|text hash \w+)\)/g;
	return scalar keys %is_label;
}

# Cancels the statement that a session is running, and leaves the session ready for another statement.
sub cancel_statement
{
	my ($session) = @_;
	$monitor->query('SELECT pg_cancel_backend(' . $session->pid . ')');
	$session->outcome;
	return;
}

# Waits until a session's sleep is an episode.
sub wait_for_sleep_episode
{
	my ($session) = @_;
	my $pid = $session->pid;
	return wait_for($monitor, "SELECT count(*) = 1 $open_episodes AND wait_event = 'PgSleep' AND pid = $pid");
}

# ---- Statements that are full of secrets ----

# The holder's idle transaction blocks the changer's ALTER TABLE, which blocks the reader. Both blocked statements are
# the second in their message. The query on "event" overflows the fast-path slots, which puts its text into
# pg_fast_locks_by_query.
my $holder = session($node, user => 'alice', application_name => 'holder');
my $changer = session($node, application_name => 'changer');
my $reader = session($node, user => 'alice', application_name => 'reader');
$holder->query("SELECT count(*), 'secret1' FROM event /* secret2 */");
$holder->query("BEGIN; UPDATE accounts SET note = 'secret3' WHERE id IN (4711001, 4711002)");
$changer->start("ALTER ROLE alice PASSWORD 'secret4'; ALTER TABLE accounts ADD pin text DEFAULT 'secret5'");
wait_for_lock($monitor, $changer->pid);
$reader->start("SELECT 'secret6'; SELECT id FROM accounts WHERE note = \$\$secret7\$\$; SELECT 'secret8'");

# One session sleeps in the body of DO.
my $sleeper = session($node, application_name => 'sleeper');
$sleeper->start(q{DO $$ BEGIN PERFORM pg_sleep(1000), 'secret9'; END $$});

# Two sessions stay in transactions that failed because a misplaced quote left a secret outside its string.
my $broken = session($node, application_name => 'broken');
$broken->query('BEGIN');
$broken->error_of("SELECT 'O'secret10 and more'");
my $misquoted = session($node, application_name => 'misquoted');
$misquoted->query('BEGIN');
$misquoted->error_of(q{DO $$ BEGIN EXECUTE 'ALTER ROLE alice PASSWORD '#secret13''; END $$});

# Two sessions run the second of two statements that were prepared in one message. The server then reports the whole
# message, so we cannot tell which statement is running. One of the sessions has compute_query_id off.
my $prepare_both = 'PREPARE first AS SELECT 1; PREPARE second AS SELECT pg_sleep(1000), 2';
my $prepared = session($node, application_name => 'prepared');
$prepared->query($prepare_both);
$prepared->bind('second')->execute->sync;
my $prepared_without_id = session($node, application_name => 'prepared');
$prepared_without_id->query('SET compute_query_id = off');
$prepared_without_id->query($prepare_both);
$prepared_without_id->bind('second')->execute->sync;

# Wait until each of the eight sessions has an episode. Two of the episodes are lock waits.
wait_for($monitor, "SELECT count(waits_for) = 2 AND count(wait_event) = 8 $open_episodes");
my $during_queue = $monitor->query('SELECT now()');
wait_for_history_to_catch_up($monitor);

like(fastps_json_for_pid($node, $reader->pid)->{query},
	qr/secret6.*secret8/, 'the live query column has the message as it was sent');
is( texts_of('pg_fast_episodes', 'holder'),
	'UPDATE accounts SET note = $1 WHERE id IN ($2, ...)',
	"an idle transaction's episode has its last statement, normalized");
for my $function (@history_functions)
{
	is( texts_of($function, 'changer'),
		'ALTER TABLE accounts ADD pin text DEFAULT $1',
		"$function has only the running statement of a message with two statements");
	is( texts_of($function, 'reader'),
		'SELECT id FROM accounts WHERE note = $1',
		"$function has the statement that waits for its first lock in the middle of a message");
	is( texts_of($function, 'sleeper'),
		'DO $$ BEGIN PERFORM pg_sleep($1), $2; END $$',
		"$function has the normalized body of DO");
}
is(texts_of('pg_fast_episodes', 'broken'), '', 'a statement with a syntax error is not stored');
is(texts_of('pg_fast_episodes', 'misquoted'), 'DO $1 ...', 'the body of a statement that failed is not stored');
is(texts_of('pg_fast_samples', 'prepared'),
	'', 'no text is stored for the second of two statements that were prepared in one message');

like(
	$monitor->query('SELECT query FROM pg_fast_locks_by_query'),
	qr/^SELECT count\(\*\), \$1 FROM event$/m,
	'pg_fast_locks_by_query has the normalized statement');
like(
	$monitor->query("SELECT query FROM pg_fast_advice() WHERE kind = 'idle_transaction'"),
	qr/^UPDATE accounts SET note = \$1/,
	'the advice has the normalized statement');
unlike(texts_visible_to($monitor), qr/secret\d|4711/, 'no view has a constant or a comment');

fastps($node, '--record', $recording, '--once');
fastps($node, '--report', $report);
for my $file ($recording, $report)
{
	my $content = slurp_file($file);
	ok(index($content, 'ALTER TABLE accounts ADD pin') >= 0, "$file has the text of the blocked ALTER TABLE");
	my @secrets = $content =~ /secret\d+/g;
	is("@secrets", '', "$file has no constant or comment");
}

# ---- Who may read a text ----

# The first match is in the episodes, and the second in the advice.
like(
	texts_visible_to(session($node, user => 'alice')),
	qr/UPDATE accounts.*UPDATE accounts/s,
	'a role reads its own statement in the episodes and the advice');

# The manager is a member of alice, and so may see what alice's sessions do, but may not read their statements.
my $manager = session($node, user => 'manager');
is($manager->query("SELECT count(*) $open_episodes AND usename = 'alice' AND wait_event IS NOT NULL"),
	2, "a member of a role sees that role's episodes");
unlike(texts_visible_to($manager), qr/accounts|FROM event/, "a member of a role reads none of that role's statements");

# ---- --no-query-text ----

# Each of these outputs would show at least three of the statements above.
my @outputs = (
	[ '-o', 'pid,query' ],
	['--json'],
	['--blockers'],
	['--top'],
	[ '--top', '--json' ],
	[ '--at', $during_queue ],
	[ '--at', $during_queue, '--blockers' ],
	[ '--at', $during_queue, '--json' ],
	[ '--from', $recording, '--top' ],
	[ '--from', $recording, '--at', $during_queue ]);
for my $arguments (@outputs)
{
	my ($output, $error) = fastps($node, @$arguments, '--no-query-text');
	unlike($output, qr/ADD pin|pg_sleep|SET note|SELECT id/, "@$arguments --no-query-text shows no statement");
	cmp_ok(count_labels($output), '>=', 3, "@$arguments --no-query-text gives the statements distinct labels");
	like($error, qr/left out by --no-query-text/, "@$arguments --no-query-text says that the texts are left out");
}
is(fastps_json_for_pid($node, $reader->pid, '--no-query-text')->{query},
	undef, 'with --no-query-text, the query is null in JSON');
for my $option (qw(--history --metrics))
{
	my (undef, undef, $status) = fastps($node, $option, '--no-query-text');
	is($status, 0, "$option accepts --no-query-text");
}

my $textless_recording = $node->basedir . '/no_query_text.db';
fastps($node, '--record', $textless_recording, '--once', '--no-query-text');
unlike(slurp_file($textless_recording), qr/ADD pin|SET note/, 'a recording made with --no-query-text has no statement');
my ($textless_tree, $textless_notice) =
  run_program('pg_fastps', '--from', $textless_recording, '--at', $during_queue, '--blockers');
my ($tree_alone) = split /\n\n/, $textless_tree;    # without the blocker's earlier statements
is(count_labels($tree_alone), 3, 'a recording made with --no-query-text gives the statements distinct labels');
like($textless_notice, qr/--no-query-text/, 'pg_fastps says when a recording was made with --no-query-text');

end_sessions($holder, $changer, $reader, $sleeper, $broken, $misquoted, $prepared, $prepared_without_id);

# ---- The query id of a statement that sets a password ----

# The server computes the query id from the password, so anybody who saw the id could test guesses at the password. The
# statements wait for a transaction that has changed the same role, and so they are certain to be sampled.
$monitor->query('CREATE ROLE carol');
my $role_changer = session($node);
$role_changer->query('BEGIN; ALTER ROLE carol LOGIN');
my $simple_setter = session($node, application_name => 'setter');
$simple_setter->start("ALTER ROLE carol PASSWORD 'secret14'");
my $extended_setter = session($node, application_name => 'setter');
$extended_setter->parse("ALTER USER carol PASSWORD 'secret15'", 'first');
$extended_setter->parse("ALTER USER carol PASSWORD 'secret16'", 'second');
$extended_setter->bind('first')->execute->sync;
my $is_setter = "application_name = 'setter'";
wait_for($monitor, "SELECT count(waits_for) = 2 $open_episodes AND $is_setter");
wait_for_history_to_catch_up($monitor);
is($monitor->query("SELECT count(query_id) FROM pg_stat_activity WHERE $is_setter"),
	2, 'the server has a query id for a statement that sets a password');
for my $function (@history_functions)
{
	my $lock_waits = "FROM $function() WHERE $is_setter AND wait_event_type = 'Lock'";
	is($monitor->query("SELECT count(query_id) $lock_waits"),
		0, "$function has no query id for a statement that sets a password");
	is( $monitor->query("SELECT DISTINCT query $lock_waits ORDER BY 1"),
		"ALTER ROLE carol PASSWORD \$1\nALTER USER carol PASSWORD \$1",
		"$function has the normalized texts of the statements that set a password");
}
$role_changer->query('ROLLBACK');
end_sessions($role_changer, $simple_setter, $extended_setter);

# An argument of CALL can be a password too. From 17 on, the server leaves those arguments out of the query id.
my $caller = session($node, application_name => 'caller');
$caller->query('CREATE PROCEDURE renew(text) BEGIN ATOMIC SELECT pg_sleep(1000); END');
$caller->start("CALL renew('secret17')");
wait_for_sleep_episode($caller);
is( $monitor->query("SELECT query_id IS NOT NULL $open_episodes AND application_name = 'caller'"),
	major_version($node) >= 17 ? 't' : 'f',
	'a CALL with a string has a query id only if the id does not depend on the string');
end_sessions($caller);

# ---- A report that replaces a public file ----

# The old report is emptied and made readable by all, and the test has it open while the next report is written.
chmod 0644, $report;
open my $public_file_handle, '<', $report or die $!;
truncate $report, 0;
fastps($node, '--report', $report);
my $report_mode = (stat $report)[2] & 0777;
is(sprintf('%o', $report_mode), '600', 'a report that replaces a public file is private');
is(-s $public_file_handle, 0, 'somebody who had the public file open cannot read the report');

# ---- Two roles with one query id ----

# Two roles run statements that differ only in an alias, which is no part of the query id. The statement of alice runs
# until it has more sampled time than the statement of bob.
my $alice = session($node, user => 'alice', application_name => 'long');
my $bob = session($node, user => 'bob', application_name => 'short');
my $sleep_ms = "SELECT sum(backend_ms) FROM pg_fast_samples() WHERE wait_event = 'PgSleep'";
my $alice_ms = "($sleep_ms AND application_name = 'long')";
my $bob_ms = "($sleep_ms AND application_name = 'short')";
$alice->start('SELECT pg_sleep(1000), 1 + 1 AS from_alice');
$bob->start('SELECT pg_sleep(1000), 1 + 1 AS from_bob');
wait_for($monitor, "SELECT $bob_ms > 0");
cancel_statement($bob);
wait_for_history_to_catch_up($monitor);
wait_for($monitor, "SELECT $alice_ms > $bob_ms + 500");
cancel_statement($alice);
wait_for_history_to_catch_up($monitor);
is($monitor->query("SELECT count(DISTINCT query_id) FROM pg_fast_samples() WHERE query ~ 'AS from_(alice|bob)'"),
	1, 'two roles can have different texts for one query id');

my %ms_by_alias;
for my $row (@{ decode_json(scalar fastps($node, '--top', '--json')) })
{
	my ($alias) = ($row->{query} // '') =~ / AS (from_\w+)\z/;
	$ms_by_alias{$alias} = $row->{backend_ms} if defined $alias;
}
cmp_ok($ms_by_alias{from_alice} // 0, '>', $ms_by_alias{from_bob}, "--top shows each role's time under its own text");
fastps($node, '--report', $report);
like(slurp_file($report), qr/AS from_alice/, "the report shows each role's time under its own text");

# Both sessions switch to one role, and run statements that overflow the fast-path slots and have one query id. The
# advice for alice is recognized by its three calls.
$monitor->query('CREATE ROLE readers IN ROLE pg_read_all_data ROLE alice, bob; SELECT pg_fast_reset()');
$_->query('SET ROLE readers') for $bob, $alice;
$bob->query('SELECT count(*) AS from_bob FROM event');
$alice->query('SELECT count(*) AS from_alice FROM event') for 1 .. 3;
my $advice_for_alice = 'FROM pg_fast_advice() WHERE query_id IS NOT NULL AND calls = 3';
is($monitor->query("SELECT count(*) $advice_for_alice"),
	1, 'the advice counts the calls of two roles separately after both have switched to one role');
is($monitor->query("SELECT count(*) $advice_for_alice AND query ~ 'from_bob'"),
	0, "the advice does not show one login role's text for another's statement, even after the same SET ROLE");

# ---- One text with several query ids ----

# Before PostgreSQL 17, these calls have different query ids. All of them run until they have been sampled.
$monitor->query('CREATE PROCEDURE pay(int) BEGIN ATOMIC SELECT pg_sleep(1000); END');
my @payers = map { session($node)->start("CALL pay($_)") } 1 .. 4;
wait_for_sleep_episode($_) for @payers;
end_sessions(@payers);
wait_for_history_to_catch_up($monitor);
my @rows_of_call = fastps($node, '--top') =~ /CALL pay/g;
is(scalar @rows_of_call, 1, '--top has one row for a statement whose constants change its query id');

# ---- A flood of new statements ----

# The collector (our sampling worker) stores only a limited number of new texts a second for each role. Forty sessions
# of bob use up that allowance, and the session "shop" of alice must still get its texts. Half of bob's sessions connect
# before hers and half after, so that the order in which the collector visits the processes cannot favour her.
my @flooders = map { session($node, user => 'bob') } 1 .. 20;
my $shop = session($node, user => 'alice', application_name => 'shop');
push @flooders, map { session($node, user => 'bob') } 1 .. 20;
my $statement_count = 0;

# Returns a sleep with a query id that no earlier statement had. A query id depends on the types of constants but not on
# their values, so the columns spell a serial number in binary, with a boolean for 1 and an integer for 0.
sub unique_sleep
{
	my ($seconds) = @_;
	$statement_count++;
	my @bits = split //, sprintf('%b', $statement_count);
	my @columns = map { $_ ? 'true' : '1' } @bits;
	return "SELECT pg_sleep($seconds), " . join(', ', @columns);
}

# The flood's statements are brief, because the limit does not apply to a statement that has a second of samples.
sub start_flood
{
	$_->start(unique_sleep(0.15)) for @flooders;
	return;
}

sub finish_flood
{
	$_->finish for @flooders;
	return;
}

sub count_samples_without_text
{
	my ($condition) = @_;
	return $monitor->query(
		"SELECT count(*) FROM pg_fast_samples() WHERE wait_event = 'PgSleep' AND query IS NULL AND $condition");
}

# A few samples can lack their text merely because the statement ended before the collector copied it. So the flood goes
# on until more samples lack a text than there are flooding sessions.
eventually_ok(
	sub {
		start_flood();
		finish_flood();
		return count_samples_without_text("userid = 'bob'::regrole") > @flooders;
	},
	'a flood of new statements loses some of its texts');

# The shop runs eight new statements during the flood, each until the collector has sampled it.
for (1 .. 8)
{
	start_flood();
	$shop->start(unique_sleep(1000));
	wait_for($monitor, "SELECT wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = " . $shop->pid);
	wait_for_collector_cycle($monitor);
	cancel_statement($shop);
	finish_flood();
}
wait_for_history_to_catch_up($monitor);
is(count_samples_without_text("application_name = 'shop'"),
	0, "during one role's flood, the new statements of another role all get their texts");
end_sessions(@flooders);

# ---- pg_fastpaths.keep_constants ----

# With the setting on, one statement becomes an episode and another overflows the fast-path slots.
set_setting($monitor, 'pg_fastpaths.keep_constants', 'on');
wait_for_history_to_catch_up($monitor);
my $verbatim = session($node, application_name => 'verbatim');
my $verbatim_sleep = "SELECT pg_sleep(1000), 'secret11' /* kept */";
$verbatim->start("SELECT 1; $verbatim_sleep");
wait_for_sleep_episode($verbatim);
cancel_statement($verbatim);
$verbatim->query("SELECT count(*), 'secret12' FROM event");
wait_for_history_to_catch_up($monitor);
for my $function (@history_functions)
{
	is(texts_of($function, 'verbatim'),
		$verbatim_sleep, "with keep_constants, $function has the statement as it was sent");
}
like($monitor->query('SELECT query FROM pg_fast_locks_by_query'),
	qr/'secret12'/, 'with keep_constants, pg_fast_locks_by_query has the statement as it was sent');
fastps($node, '--record', $recording, '--once');
like(scalar run_program('pg_fastps', '--from', $recording, '--top'),
	qr/'secret11'/, 'with keep_constants, a recording shows the constants');
end_sessions($verbatim);

# Turning the setting off has to remove those statements, and only those.
set_setting($monitor, 'pg_fastpaths.keep_constants', 'off');
unlike(texts_visible_to($monitor), qr/secret\d/, 'turning keep_constants off hides the constants at once');
my $board = $monitor->query('SELECT board FROM pg_fast_info');
eventually_is(sub { join ' ', slurp_file($board) =~ /secret\d/g },
	'', 'turning keep_constants off wipes the constants from the board');
like(texts_visible_to($monitor), qr/ADD pin text DEFAULT \$1/, 'turning keep_constants off keeps the normalized texts');

# ---- The history that is saved at a stop ----

$node->stop;
my $saved_history = slurp_file($node->data_dir . '/pg_stat/pg_fastpaths.history');
like($saved_history, qr/ADD pin text/, 'the saved history has the statements');
unlike($saved_history, qr/secret\d/, 'the saved history has no constant or comment');

# ---- Recordings of 0.2.0 ----

# Release 0.2.0 recorded statements as they were sent. This recording has a lock queue of pgbench's statements.
my $released_recording = 'test/recordings/1.db';
my $during_old_queue = '2026-12-26T12:59:21Z';
my $old_constant = qr/aid = \d/;
my $old_recording = $node->basedir . '/old.db';
copy($released_recording, $old_recording);
run_program('pg_fastps', '--from', $old_recording, '--report', $report);
like(slurp_file($report), qr/aid = \$1/, 'a report from an old recording has normalized statements');
unlike(slurp_file($report), $old_constant, 'a report from an old recording has no constant');
ok(slurp_file($old_recording) eq slurp_file($released_recording), 'reading an old recording does not change the file');

SKIP:
{
	skip 'this needs sqlite3', 16 unless has_program('sqlite3');

	# A text that was pruned stays in a free page of the file, where --normalize has to remove it too. The padding makes
	# this text larger than a page.
	sqlite($old_recording, <<'SQL');
PRAGMA secure_delete = off;
INSERT INTO queries VALUES (0, 0, 1, 'pruned secret1' || zeroblob(9000));
DELETE FROM queries WHERE query_key = 1
SQL
	like(slurp_file($old_recording), qr/pruned secret1/, 'an old recording can hold a text that was deleted');

	my @show_lock_queue = ('pg_fastps', '--from', $old_recording, '--at', $during_old_queue, '--blockers');
	my @normalize = ('pg_fastps', '--normalize', $old_recording);
	my $original_queue = run_program(@show_lock_queue);
	like(scalar run_program(@normalize), qr/\A[1-9]\d* texts normalized\n\z/, '--normalize counts the changed texts');
	unlike(
		slurp_file($old_recording),
		qr/$old_constant|pruned secret1/,
		'after --normalize, no part of the file has a constant');
	is(scalar run_program(@show_lock_queue), $original_queue, 'after --normalize, --at shows the same lock queue');
	is(scalar run_program(@normalize), "0 texts normalized\n", 'a second --normalize changes nothing');

	run_program(@normalize, '--no-query-text');
	unlike(slurp_file($old_recording), qr/SELECT abalance/, '--normalize --no-query-text removes the statements');
	is(count_labels(scalar run_program(@show_lock_queue)),
		3, "after --normalize --no-query-text, the lock queue's three statements have distinct labels");
	is_deeply([ glob "$old_recording?*" ], [], '--normalize leaves no file beside the recording');

	# In another copy, one sampled statement and every episode are replaced by a statement that sets a password.
	# A sample refers to a row of "kinds", which refers to its text in "queries" by query_key.
	my $password_recording = $node->basedir . '/with_password.db';
	copy($released_recording, $password_recording);
	my $password_text = "'BEGIN; ALTER ROLE app PASSWORD ''secret2'' LOGIN'";
	my $password_id = 4711004711;
	my $replaced_id = sqlite($password_recording, 'SELECT query_id FROM kinds WHERE query_id IS NOT NULL LIMIT 1');
	sqlite($password_recording, <<"SQL");
UPDATE queries SET (query_key, query) = ($password_id, $password_text) WHERE query_key = $replaced_id;
UPDATE kinds SET (query_key, query_id) = ($password_id, $password_id) WHERE query_key = $replaced_id;
UPDATE episodes SET (query_id, query) = ($password_id, $password_text)
SQL
	for my $arguments (['--top'], [ '--at', $during_old_queue ])
	{
		my $json = run_program('pg_fastps', '--from', $password_recording, @$arguments, '--json');
		like($json, qr/ALTER ROLE app PASSWORD \$1/, "@$arguments shows an old recording's password statement");
		unlike($json, qr/$password_id/, "@$arguments hides the query id of an old recording's password statement");
	}
	run_program('pg_fastps', '--normalize', $password_recording);
	unlike(sqlite($password_recording, '.dump'),
		qr/$password_id/, '--normalize removes the query id of a password statement');
	like(
		scalar run_program('pg_fastps', '--from', $password_recording, '--top'),
		qr/ALTER ROLE app PASSWORD \$1/,
		'after --normalize, the samples of a password statement still have its text');

	my (undef, $error, $status) = run_program('pg_fastps', '--normalize', $report);
	like($error, qr/not a recording/, '--normalize says that an HTML report is not a recording');
	is($status, 2, '--normalize fails on a file that is not a recording');
}

done_testing();

# Tests the statement that pg_fastps shows for each process, against pg_stat_activity and against the text that was
# sent. It covers long texts, encodings, pg_fastpaths.track_query_text, and the statements in a crash report.
#
# pg_fastps reads the statements from the board, which is our shared memory segment. The collector, our background
# worker, copies them there ten times a second.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'encode';

# keep_constants stores statements as they were sent, instead of normalizing them.
my $node = start_node('statements', @SIXTEEN_SLOTS, 'restart_after_crash = on', 'pg_fastpaths.keep_constants = on');
my $monitor = session($node);
my $board_path = $monitor->query('SELECT board FROM pg_fast_info');
$monitor->query("CREATE DATABASE $_ ENCODING '$_' TEMPLATE template0") for qw(latin1 win1252 win1258 euc_jp sql_ascii);

# These are the encoded forms of two non-ASCII characters.
my $e_acute_utf8 = "\xc3\xa9";
my $kanji_utf8 = "\xe6\x97\xa5";
my $kanji_euc_jp = "\xc6\xfc";

# Returns the statement of a process in the output of --json, as UTF-8 bytes, or undef if it is unknown.
sub statement_in_json
{
	my ($pid, @arguments) = @_;
	my $text = fastps_json_for_pid($node, $pid, @arguments)->{query};
	return defined $text ? encode('UTF-8', $text) : undef;
}

sub statement_as_printed
{
	my ($pid) = @_;
	return scalar fastps($node, '-o', 'query=', '-p', $pid);
}

sub statement_in_pg_stat_activity
{
	my ($pid) = @_;
	return $monitor->query("SELECT query FROM pg_stat_activity WHERE pid = $pid");
}

# Checks the statement in --json, allowing the collector time to copy it to the board.
sub statement_eventually_is
{
	my ($pid, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return eventually_is(sub { statement_in_json($pid) }, $expected, $name);
}

sub board_contains
{
	my ($text) = @_;
	return index(slurp_file($board_path), $text) >= 0;
}

sub cancel_statement
{
	my ($session) = @_;
	kill 'INT', $session->pid;
	$session->outcome;    # waits for the cancellation error
	return;
}

# A session is new, then idle, then busy with a statement of the extended protocol.
my $client = session($node);
statement_eventually_is($client->pid, '', 'a new session has an empty statement');
$client->query('SELECT 1; SELECT 2');
statement_eventually_is($client->pid, 'SELECT 1; SELECT 2', 'an idle session shows its last statement');
$client->parse('SELECT pg_sleep($1)')->bind(undef, 1000)->execute->sync;
statement_eventually_is($client->pid, 'SELECT pg_sleep($1)', 'a busy session shows its running statement');
cancel_statement($client);

# A statement contains line breaks, a terminal escape sequence, a bell and a right-to-left override.
$client->query("SELECT 1,\r\n\t  2 -- \e[2J\x07 \xe2\x80\xae!\n");
statement_eventually_is(
	$client->pid,
	statement_in_pg_stat_activity($client->pid),
	'JSON preserves the control characters in a statement');
is( statement_as_printed($client->pid),
	"SELECT 1, 2 -- ?[2J? ?!\n",
	'pg_fastps shows a statement with control characters as one printable line');

# A statement of over a megabyte consists of three-byte characters. The padding shifts the characters, so that the
# length limit falls on each of a character's three bytes in turn.
for my $padding (0 .. 2)
{
	$client->query('SELECT 1 -- ' . ('x' x $padding) . ($kanji_utf8 x 400_000));
	statement_eventually_is(
		$client->pid,
		statement_in_pg_stat_activity($client->pid),
		"a long statement is truncated at the same character as in pg_stat_activity, with padding $padding");
}

# Statements are converted from the encoding of their database to UTF-8. The byte 0x81 is undefined in WIN1252, and
# becomes "?". SQL_ASCII gives no meaning to 0xff, which becomes the replacement character U+FFFD.
my @conversions = (
	{ database => 'latin1', sent => "caf\xe9", utf8 => "caf$e_acute_utf8" },
	{ database => 'win1252', sent => "\x80 \x81", utf8 => "\xe2\x82\xac ?" },
	{ database => 'win1258', sent => "\xe9t", utf8 => "${e_acute_utf8}t" },
	{ database => 'euc_jp', sent => $kanji_euc_jp, utf8 => $kanji_utf8 },
	{ database => 'sql_ascii', sent => "\xff", utf8 => "\xef\xbf\xbd" });
for my $conversion (@conversions)
{
	my $database = $conversion->{database};
	my $session = session($node, database => $database);
	$session->query("SELECT 1 -- $conversion->{sent}");
	statement_eventually_is($session->pid, "SELECT 1 -- $conversion->{utf8}",
		"JSON shows a statement in $database as UTF-8");
	like(
		statement_as_printed($session->pid),
		qr/\ASELECT 1 -- [^\n\xff]+\n\z/,
		"pg_fastps shows a statement in $database as one printable line");
}

# The server keeps 1023 bytes of a statement. After the 12 bytes of "SELECT 1 -- ", that leaves room for 505 two-byte
# characters.
my $euc_jp_client = session($node, database => 'euc_jp');
$euc_jp_client->query('SELECT 1 -- ' . ($kanji_euc_jp x 5000));
statement_eventually_is(
	$euc_jp_client->pid,
	'SELECT 1 -- ' . ($kanji_utf8 x 505),
	"a long statement is truncated at a character boundary of its database's encoding");

# A statement runs in a parallel worker.
$client->query(force_parallel($node));
$client->start('SELECT pg_sleep(1001)');
my $worker_pid = wait_until('a parallel worker runs',
	sub { $monitor->query('SELECT pid FROM pg_stat_activity WHERE leader_pid = ' . $client->pid) });
statement_eventually_is($worker_pid, 'SELECT pg_sleep(1001)', "a parallel worker shows its leader's statement");
unlike(scalar fastps($node, '--metrics'), qr/pg_sleep/, 'the metrics contain no statement text');
cancel_statement($client);

# A statement that overflows (runs out of fast-path lock slots) is on the board twice: as the statement of its process,
# and in its row of pg_fast_locks_by_query. Turning track_query_text off must erase both copies.
set_up_cases($node, 'twenty_tables');
my $twenty_tables = join ', ', map { "branch$_" } 1 .. 20;
$client = session($node);
$client->query("SELECT /* first secret */ FROM $twenty_tables LIMIT 0");
statement_eventually_is(
	$client->pid,
	statement_in_pg_stat_activity($client->pid),
	'pg_fastps shows a statement that overflowed');
like(
	$monitor->query('SELECT query FROM pg_fast_locks_by_query'),
	qr/first secret/,
	'pg_fast_locks_by_query has the text of a statement that overflowed');
set_setting($monitor, 'pg_fastpaths.track_query_text', 'off');
eventually_ok(sub { !board_contains('first secret') }, 'turning track_query_text off erases the texts on the board');

# While the setting is off, no text may reach the board, even when the server crashes.
wait_for($client, "SELECT NOT current_setting('pg_fastpaths.track_query_text')::bool");
$client->query("SELECT /* second secret */ FROM $twenty_tables WHERE false");
wait_for_collector_cycle($monitor);
is(statement_in_json($client->pid), undef, 'with track_query_text off, pg_fastps shows no statement');
is($monitor->query('SELECT count(query) FROM pg_fast_locks_by_query'),
	0, 'with track_query_text off, pg_fast_locks_by_query shows no text');
cmp_ok($monitor->query('SELECT count(*) FROM pg_fast_locks_by_query'),
	'>', 1, 'with track_query_text off, pg_fast_locks_by_query still gains rows');
ok(!board_contains('second secret'), 'with track_query_text off, a new statement is not stored on the board');
kill 'KILL', $client->pid;
wait_for_restart($node, 1);    # the first crash of this server
unlike(slurp_file("$board_path.crash"), qr/secret/, 'with track_query_text off, a crash stores no statement');

# Turn the setting on again.
$monitor = session($node);
set_setting($monitor, 'pg_fastpaths.track_query_text', 'on');
$client = session($node);
my $bystander = session($node);
my $non_ascii_statement = "SELECT '$e_acute_utf8'";
$client->query('SELECT 3');
$bystander->query($non_ascii_statement);
statement_eventually_is($bystander->pid, $non_ascii_statement, 'with track_query_text on again, a statement is shown');
statement_eventually_is($client->pid, 'SELECT 3',
	"with track_query_text on again, a second session's statement is shown");

# A backend crashes after a statement that the suspended collector has not copied. The postmaster must copy that
# statement for the crash report.
wait_for_collector_cycle($monitor);
my $collector_pid = collector_pid_of($monitor);
kill 'STOP', $collector_pid;
$client->query('SELECT 4');
my $client_pid = $client->pid;
statement_eventually_is($client_pid, undef, 'statements are unknown while the collector is not running');
kill 'KILL', $client_pid;

# The bystander's exit shows that the postmaster has noticed the crash. The restart needs all processes to exit, and
# the suspended collector cannot exit by itself, so it is killed.
wait_for_exit($bystander->pid);
kill 'KILL', $collector_pid;
wait_for_restart($node, 2);    # the second crash of this server
is(statement_in_json($client_pid, '--crash'),
	'SELECT 4', '--crash --json has a statement that the collector had not copied');
is(statement_in_json($bystander->pid, '--crash'),
	$non_ascii_statement, '--crash --json has the statement of a backend that did not cause the crash');
like(
	scalar fastps($node, '--crash'),
	qr/^ *$client_pid .* SELECT 4$/m,
	'the table of --crash has a statement that the collector had not copied');

# A killed postmaster cannot copy any statement, so the crash report has only the collector's copies. It must not show a
# copy that is out of date: here the client runs another statement after the last copy, and the bystander does not.
$monitor = session($node);
$client = session($node);
$bystander = session($node);
$client->query('SELECT 5');
statement_eventually_is($client->pid, 'SELECT 5', "the client's statement is shown before the postmaster is killed");
$bystander->query('SELECT 5');
statement_eventually_is($bystander->pid, 'SELECT 5',
	"the bystander's statement is shown before the postmaster is killed");
wait_for_collector_cycle($monitor);
$collector_pid = collector_pid_of($monitor);
kill 'STOP', $collector_pid;
$client->query('SELECT 6');

my $postmaster_pid = $node->{_pid};
my @child_pids = postmaster_children($node);
$node->kill9;
kill 'KILL', $collector_pid;
wait_for_exit($_) for $postmaster_pid, @child_pids;
is(statement_in_json($client->pid, '--crash'),
	undef, 'after the postmaster is killed, --crash omits a statement that was followed by another');
is(statement_in_json($bystander->pid, '--crash'),
	'SELECT 5', "after the postmaster is killed, --crash shows a statement that is known to be a backend's last");
wait_until('the postmaster has been reaped', sub { !kill(0, $postmaster_pid) });

# The statement of an ORM is longer than the server keeps, and ends in what matters. It waits while it is analyzed, and
# so has no query id yet.
$node->start;
$monitor = session($node);
my @columns = map { "attribute_$_" } 1 .. 80;
$monitor->query('CREATE TABLE wide (' . join(', ', map { "$_ text" } @columns) . ')');
my $orm_statement = 'SELECT ' . join(', ', map { "wide.$_" } @columns) . " FROM wide WHERE attribute_1 = 'private'";
my $locker = session($node);
$locker->query('BEGIN; LOCK wide');
$client = session($node)->start($orm_statement);
statement_eventually_is($client->pid, $orm_statement, 'a statement is shown beyond track_activity_query_size');
like(
	scalar fastps($node, '-o', 'pid,query', '-p', $client->pid, '--width', 80),
	qr/ SELECT \.\.\. FROM wide WHERE attribute_1 = 'private'$/m,
	'a table without room for a statement leaves out its select list');
eventually_is(
	sub { $monitor->query("SELECT DISTINCT query FROM pg_fast_samples() WHERE wait_event = 'relation'") },
	"SELECT ... FROM wide WHERE attribute_1 = 'private'",
	'a long statement that is stored with its constants keeps FROM and WHERE');
set_setting($monitor, 'pg_fastpaths.keep_constants', 'off');
eventually_is(
	sub { $monitor->query("SELECT DISTINCT query FROM pg_fast_samples() WHERE wait_event = 'relation'") },
	'SELECT ... FROM wide WHERE attribute_1 = $1',
	'a long statement that is normalized keeps FROM and WHERE');
$locker->query('COMMIT');
$client->finish;

my $board_file = $monitor->query('SELECT board FROM pg_fast_info');
my $is_on_board = sub { slurp_file($board_file) =~ /attribute_1 = 'private'/ };
ok($is_on_board->(), "the board has an idle session's long statement");
end_sessions($client);
eventually_ok(sub { !$is_on_board->() }, 'a long statement is erased when its session has ended');
$client = session($node);
$client->query($orm_statement);
set_setting($monitor, 'pg_fastpaths.track_query_text', 'off');
eventually_ok(sub { !$is_on_board->() }, "turning track_query_text off erases an idle session's long statement");
set_setting($monitor, 'pg_fastpaths.track_query_text', 'on');
$node->stop;

# The server keeps more of a statement than the default of pg_fastpaths.max_query_length.
my $max_query_length = 8192;
$node->append_conf('postgresql.conf', "track_activity_query_size = '1MB'");
$node->start;
$client = session($node);
my $long_statement = 'SELECT 1 -- ' . ('x' x 2**20);
$client->query($long_statement);
statement_eventually_is(
	$client->pid,
	substr($long_statement, 0, $max_query_length),
	'a statement is truncated to max_query_length bytes');
$node->stop;

done_testing();

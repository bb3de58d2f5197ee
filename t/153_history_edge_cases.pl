# Tests the activity history of a server that has little room for it. The cases are a collector that restarts, a lock
# queue that does not fit, idle sessions that become active, and a recorder that resumes after rows were downsampled.
# The last case also checks that --report does not overwrite a recording.
#
# The collector is our background worker that samples all processes. The history that it stores has a timeline, with a
# row for each second, and episodes: the statements, waits and idle transactions that lasted at least a second.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# past_size is the amount of shared memory for the history.
my $node = start_node('history_edge_cases', 'pg_fastpaths.past_size = 512kB', 'max_connections = 100');
my $monitor = session($node);
my $open_episodes = 'FROM pg_fast_episodes(now()) WHERE ended IS NULL';

# Returns the pids of these sessions as a list for SQL.
sub pid_list
{
	my (@sessions) = @_;
	return join ', ', map { $_->pid } @sessions;
}

# ---- A collector that restarts ----

# An idle transaction, the root of the lock queue, blocks an ALTER TABLE, which blocks a reader. Meanwhile the collector
# is terminated near the middle of a second. The next collector starts a whole number of seconds later, and so samples
# only a part of its first second.
my ($root, $alter, $reader) = create_lock_queue($node, $monitor);
my $is_in_queue = 'pid IN (' . pid_list($root, $alter, $reader) . ')';
wait_for($monitor, "SELECT count(wait_event) = 3 $open_episodes AND $is_in_queue");
my $queue_episodes = "SELECT * FROM pg_fast_episodes() WHERE $is_in_queue ORDER BY pid, began";
my $episodes_before_restart = $monitor->query($queue_episodes);
my $queued_second = $monitor->query("SELECT date_trunc('second', now())");
my $collector_pid = collector_pid_of($monitor);
wait_for($monitor, 'SELECT extract(milliseconds FROM clock_timestamp())::int % 1000 BETWEEN 300 AND 700');
kill 'TERM', $collector_pid;
wait_for($monitor, "SELECT collector_pid <> $collector_pid FROM pg_fast_info");
wait_for_history_to_catch_up($monitor);
is($monitor->query($queue_episodes), $episodes_before_restart, 'a restarted collector continues the open episodes');
is($monitor->query("SELECT min(idle_in_transaction) FROM pg_fast_timeline('$queued_second')"),
	1, 'an idle transaction counts as one whole process even in a second that was only partly sampled');
$root->query('COMMIT');
$_->finish for $alter, $reader;

# ---- A lock queue that does not fit ----

# Seventy sessions wait for one blocker. Each waiter has a long, distinct text, so that the episodes do not all fit.
# The order in which the collector visits the processes must not decide which episodes are kept. So this runs twice,
# with a blocker that connected after the waiters and with one that connected before them.
my @waiters = map { session($node) } 1 .. 70;
my $late_blocker = session($node);
my $many_columns = join ', ', map { "NULL AS column_$_" } 1 .. 45;
for my $case ({ blocker => $late_blocker, connected => 'last' }, { blocker => $root, connected => 'first' })
{
	my $blocker = $case->{blocker};
	$blocker->query("BEGIN; LOCK orders; SELECT $many_columns");
	for my $waiter (@waiters)
	{
		$waiter->start("SELECT $many_columns, 1 AS of_" . $waiter->pid . ' FROM orders');
	}
	wait_for($monitor, "SELECT count(*) = 70 AND max(since) < now() - interval '1.5 s' FROM pg_fast_waits");
	wait_for_history_to_catch_up($monitor);

	# Every wait is an episode by now, but the blocker finder (our background worker) may not yet have found the root.
	eventually_is(sub { $monitor->query("SELECT count(*) $open_episodes AND pid = " . $blocker->pid) },
		1, "the root of a queue that does not fit is kept, if the root connected $case->{connected}");
	cmp_ok($monitor->query("SELECT count(*) $open_episodes"),
		'<', 70, "the history has no room for the whole queue whose root connected $case->{connected}");
	$blocker->query('COMMIT');
	$_->finish for @waiters;
}
end_sessions(@waiters, $late_blocker);

# ---- Idle sessions that become active ----

# Sends a FunctionCall message, which calls a function without a statement, and returns the session.
sub start_function_call
{
	my ($session, $function, $argument) = @_;
	my $oid = $monitor->query("SELECT '$function'::regprocedure::oid");
	my $format_code_count = 0;
	my $argument_count = 1;
	my $result_format = 0;    # text
	my $body = pack 'N n n N/a n', $oid, $format_code_count, $argument_count, $argument, $result_format;
	return $session->message('F', $body);
}

# Checks that a column of the session's open episode eventually has the expected value.
sub open_episode_is
{
	my ($session, $column, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $sql = "SELECT $column $open_episodes AND pid = " . $session->pid;
	return eventually_is(sub { $monitor->query($sql) }, $expected, $name);
}

# The collector skips a session that was idle in its last cycle, unless something shows that the session has become
# active. Each of these sessions will give a different sign of that. Three are reused from the first lock queue.
my $table_locker = $root;
my $sleeper = $alter;
my $advisory_holder = $reader;
my $describer = session($node, application_name => 'client describer');
my $sleep_caller = session($node, application_name => 'client sleep caller');
my $lock_caller = session($node, application_name => 'client lock caller');
my $temp_table_owner = session($node, application_name => 'client temp table owner');

# After this call, the next call of pg_sleep() finds everything in the session's caches, and takes no lock.
start_function_call($sleep_caller, 'pg_sleep(float8)', 0)->finish;
$_->query("SELECT 'earlier'") for $sleep_caller, $lock_caller;
$temp_table_owner->query('CREATE TEMP TABLE scratch ()');
my $temp_table = $temp_table_owner->query('SELECT pg_my_temp_schema()::regnamespace') . '.scratch';
$advisory_holder->query('SELECT pg_advisory_lock(1)');
$describer->parse('TABLE orders', 'orders')->sync->finish;

# These seven sessions stay idle for a whole row of the timeline. The monitor is idle for a part of that time, so the
# row's average of idle sessions is between 7 and 8. The first wait_for_history_to_catch_up() ensures that
# $quiet_second has no earlier activity, and the next call ensures that the row of $quiet_second is stored.
wait_for($monitor, "SELECT count(*) = 7 FROM pg_stat_activity WHERE state = 'idle' AND wait_event = 'ClientRead'");
wait_for_history_to_catch_up($monitor);
my $quiet_second = $monitor->query("SELECT date_trunc('second', now())");
wait_for_history_to_catch_up($monitor);
is($monitor->query("SELECT bool_and(idle BETWEEN 7 AND 8) FROM pg_fast_timeline('$quiet_second')"),
	't', 'sessions that stay idle are counted in the timeline');

# The collector reads the clock only at the start of a sampling cycle. Wait for another cycle, so that the activity
# below cannot get a time before $before_activity.
my $before_activity = $monitor->query('SELECT clock_timestamp()');
wait_for_collector_cycle($monitor);
$table_locker->query("BEGIN; LOCK orders, $temp_table");
$table_locker->start('SELECT pg_advisory_xact_lock(1)');    # blocked by $advisory_holder
$sleeper->start('SELECT pg_sleep(1000)');

# A Describe message (D) for the prepared statement (S) "orders" leaves the process title at "idle".
$describer->message('D', "Sorders\0");    # blocked by $table_locker
start_function_call($sleep_caller, 'pg_sleep(float8)', 1000);
start_function_call($lock_caller, 'pg_advisory_lock(bigint)', 1);    # blocked by $advisory_holder
$temp_table_owner->close;    # blocked by $table_locker when it drops its table

open_episode_is($sleeper, 'wait_event', 'PgSleep', 'an idle session is noticed when it begins a statement');
open_episode_is($describer, 'wait_event', 'relation',
	'an idle session is noticed when it waits for a lock outside a statement');
open_episode_is($advisory_holder, 'activity', 'idle', 'an idle session is noticed when it blocks another session');
open_episode_is($sleep_caller, 'wait_event', 'PgSleep',
	'an idle session is noticed when it runs a FunctionCall message');
open_episode_is($lock_caller, 'wait_event', 'advisory',
	'an idle session is noticed when a FunctionCall message waits for a lock');
open_episode_is($temp_table_owner, 'wait_event', 'relation',
	'an idle session is noticed when it waits to drop its temporary tables at exit');
wait_for_history_to_catch_up($monitor);

# The four sessions named "client ..." are active outside any statement. Only episodes with a wait event are counted,
# because a session that took a second to reach its wait has an extra episode for that time.
my $is_outside_statement = "application_name LIKE 'client %'";
my $outside_episodes = "FROM pg_fast_episodes('$before_activity') WHERE $is_outside_statement";
is($monitor->query("SELECT count(*) $outside_episodes AND wait_event IS NOT NULL"),
	4, 'each wait outside a statement is one episode');
is($monitor->query("SELECT count(query) $outside_episodes"),
	0, "an episode outside a statement does not get the text of the session's last statement");
is($monitor->query("SELECT min(began) > '$before_activity' $outside_episodes"),
	't', 'an episode outside a statement does not include the idle time before the activity');
my $outside_samples = "FROM pg_fast_samples('$before_activity') WHERE $is_outside_statement";
is($monitor->query("SELECT count(DISTINCT application_name) $outside_samples"),
	4, 'each session that is active outside a statement is sampled');
is($monitor->query("SELECT count(query) $outside_samples"),
	0, "a sample outside a statement does not get the text of the session's last statement");
end_sessions($sleeper, $advisory_holder, $describer, $sleep_caller, $lock_caller, $table_locker);
wait_for_exit($temp_table_owner->pid);

# ---- A recorder that resumes within a downsampled row ----

# The recorder, pg_fastps --record, copies the history into an SQLite file. A server whose history is full downsamples
# it by merging timeline rows. A recording that ends at second 13 may then have to resume within a row for 10 to 20.
#
# Once a second, this function runs --record --once and keeps a copy of the file, until the timeline of some copy ends
# inside a downsampled row. It returns the time at which that copy ends, in seconds since 1970, and the copy's bytes.
sub record_until_downsampled
{
	my ($recording) = @_;
	my %bytes_by_end;
	my $end = wait_until(
		'a recording ends within a downsampled row',
		sub {
			wait_for_history_to_catch_up($monitor);
			fastps($node, '--record', $recording, '--once');
			my $latest_end = sqlite($recording, 'SELECT max(at + seconds) FROM timeline');
			$bytes_by_end{$latest_end} = slurp_file($recording);
			my $ends = join ', ', keys %bytes_by_end;
			return $monitor->query(<<"SQL");
SELECT coalesce(max(recording_end), 0) FROM unnest(ARRAY[$ends]) recording_end, pg_fast_timeline()
WHERE recording_end - extract(epoch FROM at) BETWEEN 1 AND seconds - 1
SQL
		});
	return ($end, $bytes_by_end{$end});
}

SKIP:
{
	skip 'this needs sqlite3', 8 unless has_program('sqlite3');
	my $resumed = $node->basedir . '/resumed.db';
	my $fresh = $node->basedir . '/fresh.db';

	# Each statement of these clients sets a random application name, so their samples soon fill the history.
	my $script = $node->basedir . '/rename.sql';
	append_to_file($script,
		"SELECT set_config('application_name', repeat(random()::text, 3), false), pg_sleep(0.1);\n");
	my @pgbench_command =
	  (qw(pgbench --no-vacuum --client=30 --time=600), "--file=$script", $node->connstr('postgres'));
	my $pgbench = IPC::Run::start(\@pgbench_command, '>&', \my $pgbench_output);
	my ($interrupted_at, $interrupted_bytes) = record_until_downsampled($resumed);
	$pgbench->kill_kill;

	# The interrupted recording is resumed, and a fresh recording is made for comparison. Both are made again if the
	# server has downsampled more rows meanwhile, because their rows could then end at different times.
	my $downsampled_rows = 'SELECT at, seconds FROM pg_fast_timeline(NULL) WHERE seconds > 1';
	wait_until(
		'both recordings are made from the same rows',
		sub {
			my $rows_before = $monitor->query($downsampled_rows);
			unlink $resumed, $fresh;
			append_to_file($resumed, $interrupted_bytes);
			fastps($node, '--record', $_, '--once') for $resumed, $fresh;
			return $monitor->query($downsampled_rows) eq $rows_before;
		});

	# $row_end is the end of the downsampled row within which the recording was interrupted.
	my $row_end = sqlite($fresh, "SELECT min(at + seconds) FROM timeline WHERE at + seconds > $interrupted_at");
	for my $column (qw(seconds transactions connects waiting_ms))
	{
		my $sum = "SELECT sum($column) FROM timeline WHERE at < $row_end";
		is(sqlite($resumed, $sum), sqlite($fresh, $sum),
			"a recorder that resumes within a downsampled row adds the rest of the row's $column");
	}
	my $sampled_ms = "SELECT sum(backend_ms) FROM samples WHERE at < $row_end";
	is(sqlite($resumed, $sampled_ms), sqlite($fresh, $sampled_ms),
		"a recorder that resumes within a downsampled row adds the rest of the row's samples");
	is(sqlite($resumed, "SELECT min(backend_ms) > 0 FROM samples WHERE at < $row_end"),
		1, 'a recorder that resumes within a downsampled row writes only samples with a positive time');

	# The two files also serve to check that --report refuses to overwrite a recording other than the one that it reads.
	my (undef, $error, $status) = run_program('pg_fastps', '--from', $resumed, '--report', $fresh);
	like($error, qr/would overwrite/, '--report says that it would overwrite another recording');
	is($status, 2, '--report fails if it would overwrite another recording');
}

is(crashes_in($node), '', 'no process has crashed');

done_testing();

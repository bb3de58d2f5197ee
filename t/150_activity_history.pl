# Tests the activity history, which the collector (our background worker) stores by sampling all processes ten times a
# second. pg_fast_timeline() has the totals for each second, pg_fast_samples() has the time by statement and wait event,
# and pg_fast_episodes() has the episodes: the statements, waits and idle transactions that lasted at least a second.
# The history is compared with a known workload, with pg_wait_sampling and with the metrics, and must survive a crash.
#
# No expected value assumes that a step is quick. A statement runs until the test cancels it, and the times in the
# history are compared with times that the server's clock showed before and after each step.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $has_wait_sampling = -e pg_config('pkglibdir') . '/pg_wait_sampling.so';
my @settings = (@SIXTEEN_SLOTS, 'restart_after_crash = on');
push @settings, "shared_preload_libraries = 'pg_fastpaths, pg_wait_sampling'" if $has_wait_sampling;
my $node = start_node('history', @settings);
set_up_cases($node, 'one_group');
my $monitor = session($node, application_name => 'monitor');
$monitor->query('CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE TABLE orders (); GRANT ALL ON orders TO PUBLIC');
$monitor->query('CREATE EXTENSION pg_wait_sampling') if $has_wait_sampling;

# Returns the server's time, in seconds since 1970.
sub server_time
{
	return $monitor->query('SELECT extract(epoch FROM clock_timestamp())');
}

# Returns a lower bound for the times that the history will show for the test's next step. The collector reads the clock
# only at the start of a sampling cycle, so this function waits until a cycle that began earlier has ended.
sub time_before_next_step
{
	my $time = server_time();
	wait_for_collector_cycle($monitor);
	return $time;
}

# Checks that a time, in seconds since 1970, lies between two others.
sub time_between_ok
{
	my ($time, $earliest, $latest, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $is_between = $time ne 'NULL' && $earliest <= $time && $time <= $latest;
	return ok($is_between, $name) || diag("$time is not between $earliest and $latest");
}

# Waits until at least $count rows of the timeline begin after the time $after. Returns the start and the end of
# the period that those rows cover. All times are in seconds since 1970.
sub wait_for_whole_seconds
{
	my ($count, $after) = @_;
	my $later_rows = "FROM pg_fast_timeline() WHERE at > to_timestamp($after)";
	wait_for($monitor, "SELECT count(*) >= $count $later_rows");
	my $bounds = $monitor->query("SELECT extract(epoch FROM min(at)), extract(epoch FROM max(at)) + 1 $later_rows");
	return split /\|/, $bounds;
}

# Returns how many samples pg_wait_sampling has of lock waits and of sleeps, by wait event.
sub wait_sampling_profile
{
	my $rows = $monitor->query(<<'SQL');
SELECT event, sum(count) FROM pg_wait_sampling_profile WHERE event IN ('relation', 'PgSleep') GROUP BY event
SQL
	my %counts = (relation => 0, PgSleep => 0, split /[|\n]/, $rows);
	return \%counts;
}

# Returns the value of the first metric in the output of --metrics whose name and labels match a pattern.
sub metric_value
{
	my ($metrics, $pattern) = @_;
	my ($value) = $metrics =~ /^pg_fastpaths_$pattern.* (\S+)$/m;
	return $value;
}

# ---- A known workload ----

# Three sessions sleep. The first sleeper has locked a table, and so blocks a reader. The savepoint lets that sleeper
# keep its lock when its statement is canceled.
my @sleepers = map { session($node, user => 'ann', application_name => 'sleeper') } 1 .. 3;
my $blocker = $sleepers[0];
my $reader = session($node, user => 'bob', application_name => 'reader');
my $blocker_pid = $blocker->pid;
my $reader_pid = $reader->pid;
$blocker->query('BEGIN; LOCK orders; SAVEPOINT before_sleep');
my $before_start = time_before_next_step();
$_->start('SELECT pg_sleep(1000) AS secret') for @sleepers;
$reader->start('SELECT 1 FROM orders');
wait_for($monitor, "SELECT count(*) = 3 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
wait_for_lock($monitor, $reader_pid);
wait_for_collector_cycle($monitor);
my $after_start = server_time();
my $profile_at_start = $has_wait_sampling ? wait_sampling_profile() : undef;

# These sessions need more locks than they have fast-path slots, so that the timeline has overflows to count.
run_case(session($node), 'one_group') for 1 .. 5;

# The episode has no end yet. The column held_up_by lists the blockers.
my $open_wait = <<"SQL";
SELECT ended, activity, query, wait_event, waits_for, held_up_by
FROM pg_fast_episodes(now()) WHERE pid = $reader_pid
SQL
eventually_is(
	sub { $monitor->query($open_wait) },
	"NULL|SELECT|SELECT \$1 FROM orders|relation|AccessShareLock on orders|{$blocker_pid}",
	'an ongoing lock wait is an episode with its statement, its lock and its blocker');
my $wait_start = $monitor->query('SELECT extract(epoch FROM since) FROM pg_fast_waits');

# $steady_window has the arguments since and until, for three or more seconds in which all four sessions wait.
my ($steady_since, $steady_until) = wait_for_whole_seconds(3, $after_start);
my $steady_window = "to_timestamp($steady_since), to_timestamp($steady_until)";
my $profile_at_end = $has_wait_sampling ? wait_sampling_profile() : undef;

my $before_cancel = time_before_next_step();
$monitor->query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'sleeper'");
$_->outcome for @sleepers;
my $after_cancel = server_time();

# The blocker stays idle in its transaction until the idle time is an episode too.
$blocker->query('ROLLBACK TO before_sleep');
wait_for($monitor, <<"SQL");
SELECT count(*) = 1 FROM pg_fast_episodes(now())
WHERE pid = $blocker_pid AND activity = 'idle in transaction' AND now() - began > '1 s'
SQL
my $before_commit = time_before_next_step();
$blocker->query('COMMIT');
$reader->finish;
wait_for_history_to_catch_up($monitor);

# ---- The samples of that workload ----

my $is_sleep = "application_name = 'sleeper' AND wait_event = 'PgSleep'";
my $steady_seconds = $monitor->query("SELECT sum(seconds) FROM pg_fast_timeline($steady_window)");
my $steady_sleep_ms = $monitor->query("SELECT sum(backend_ms) FROM pg_fast_samples($steady_window) WHERE $is_sleep");
my $expected_sleep_ms = @sleepers * $steady_seconds * 1000;
cmp_ok(abs($steady_sleep_ms / $expected_sleep_ms - 1),
	'<', 0.05, 'three sleeping sessions add three seconds of sampled time for each elapsed second');
is($monitor->query(<<"SQL"), 0, 'no sleep is sampled in a second in which no session slept');
SELECT count(*) FROM pg_fast_samples()
WHERE $is_sleep AND extract(epoch FROM at) NOT BETWEEN floor($before_start) AND $after_cancel
SQL
my $sleep_samples = "FROM pg_fast_samples() WHERE $is_sleep";
is($monitor->query("SELECT min(query) $sleep_samples"), 'SELECT pg_sleep($1) AS secret', 'a sample has its statement');
is($monitor->query("SELECT min(backend_type) $sleep_samples"), 'client backend', 'a sample has its backend type');
is($monitor->query("SELECT min(userid::regrole::text) $sleep_samples"), 'ann', 'a sample has its role');
is($monitor->query("SELECT count(DISTINCT query_id) $sleep_samples"),
	1, 'the samples of one statement have one query id');

SKIP:
{
	skip 'this needs pg_wait_sampling', 1 unless $has_wait_sampling;

	# pg_wait_sampling samples every 10 ms or less often, so ratios are compared. Both ratios are from a time in
	# which no session changed its wait, so it does not matter when either sampler got to run.
	my $profile_lock_samples = $profile_at_end->{relation} - $profile_at_start->{relation};
	my $profile_sleep_samples = $profile_at_end->{PgSleep} - $profile_at_start->{PgSleep};
	my $profile_ratio = $profile_lock_samples / $profile_sleep_samples;
	my $steady_lock_ms =
	  $monitor->query("SELECT sum(backend_ms) FROM pg_fast_samples($steady_window) WHERE wait_event = 'relation'");
	my $our_ratio = $steady_lock_ms / $steady_sleep_ms;
	cmp_ok(abs($profile_ratio / $our_ratio - 1),
		'<', 0.1, "the ratio of lock waits to sleeps is that of pg_wait_sampling's profile");
}

# The reader was blocked during parse analysis, before the server had computed its query id.
my $reader_samples = "FROM pg_fast_samples() WHERE application_name = 'reader' AND wait_event = 'relation'";
is($monitor->query("SELECT DISTINCT query_id $reader_samples"),
	'NULL', 'the samples of a wait during parse analysis have no query id');
is($monitor->query("SELECT DISTINCT query $reader_samples"),
	'SELECT $1 FROM orders', 'the samples of a wait during parse analysis have the text of the statement');

# ---- The episodes of that workload ----

my $sleep_episodes = "FROM pg_fast_episodes() WHERE wait_event = 'PgSleep'";
is($monitor->query("SELECT count(*) $sleep_episodes"), 3, 'each long statement is one episode');
is($monitor->query("SELECT DISTINCT query $sleep_episodes"),
	'SELECT pg_sleep($1) AS secret', 'the episode of a long statement has its text');
for my $number (1 .. @sleepers)
{
	my $episode = "$sleep_episodes AND pid = " . $sleepers[ $number - 1 ]->pid;
	time_between_ok($monitor->query("SELECT extract(epoch FROM min(began)) $episode"),
		$before_start, $after_start, "the episode of sleeper $number begins when its statement began");
	time_between_ok($monitor->query("SELECT extract(epoch FROM max(ended)) $episode"),
		$before_cancel, $after_cancel, "the episode of sleeper $number ends when its statement ended");
}

# The episode of a wait begins when its statement began. Only if the statement had already run for a second, as it may
# on a slow machine, does the episode begin with the wait itself.
my $wait_episodes =
  "FROM pg_fast_episodes(to_timestamp($after_start), to_timestamp($before_commit)) WHERE pid = $reader_pid";
is($monitor->query("SELECT count(*) $wait_episodes"), 1, 'a long lock wait is one episode');
is($monitor->query("SELECT bool_and(ended IS NOT NULL) $wait_episodes"),
	't', 'the episode of a lock wait has ended once the lock is granted');
time_between_ok($monitor->query("SELECT extract(epoch FROM min(began)) $wait_episodes"),
	$before_start, $wait_start, 'the episode of a lock wait begins between the start of its statement and the wait');

# ---- The timeline of that workload ----

# The column "waiting" counts every wait event, so it includes the three sleepers as well as the reader.
cmp_ok($monitor->query('SELECT max(waiting) FROM pg_fast_timeline()'),
	'>=', 4, 'the timeline counts the sessions that have a wait event');
cmp_ok($monitor->query('SELECT max(idle_in_transaction) FROM pg_fast_timeline()'),
	'>', 0, 'the timeline counts a session that is idle in a transaction');
is($monitor->query('SELECT min(seconds) FROM pg_fast_timeline()'), 1, 'the timeline has rows of one second');
is($monitor->query('SELECT count(*) = count(DISTINCT at) FROM pg_fast_timeline()'),
	't', 'the timeline has no second twice');
is($monitor->query(<<'SQL'), 't', "in each second, the timeline's running and waiting processes match the samples");
SELECT max(abs((running + waiting) * 1000 - sampled_ms)) < 10
FROM pg_fast_timeline() JOIN (SELECT at, sum(backend_ms) AS sampled_ms FROM pg_fast_samples() GROUP BY at) sums
  USING (at)
SQL

# ---- Parts of a second ----

# Sleeps for 1.5 seconds, and returns how far the sampled time is from the true duration. A history that counted only
# whole seconds would always be wrong by at least 500 ms.
sub sampling_error_of_one_sleep_ms
{
	my $before_sleep = time_before_next_step();
	my $slept_ms = $sleepers[1]->query(
		'SELECT extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000 FROM pg_sleep(1.5)');
	wait_for_history_to_catch_up($monitor);
	my $sampled_ms = $monitor->query(
		"SELECT coalesce(sum(backend_ms), 0) FROM pg_fast_samples(to_timestamp($before_sleep)) WHERE $is_sleep");
	note "slept for $slept_ms ms, sampled for $sampled_ms ms";
	return abs($sampled_ms - $slept_ms);
}

# The sampled time is accurate only if the collector ran at even intervals, so the sleep is repeated if necessary.
eventually_ok(sub { sampling_error_of_one_sleep_ms() < 200 },
	'the sampled time of a statement is the duration that the server measured');

# ---- Short statements ----

# These clients go from idle to busy and back many times during one collector cycle. The wait for the client, which
# comes before each statement, must never be attributed to the statement.
my $script = $node->basedir . '/short.sql';
append_to_file($script, "SELECT count(*) FROM generate_series(1, 100);\n");
my @pgbench_command = (
	qw(pgbench --no-vacuum --client=8 --jobs=2 --time=3600),
	"--file=$script", $node->connstr('postgres') . ' application_name=pgbench');
my $pgbench = IPC::Run::start(\@pgbench_command, '>&', '/dev/null');
my $pgbench_samples = "FROM pg_fast_samples() WHERE application_name = 'pgbench'";
wait_for($monitor, "SELECT sum(backend_ms) > 10000 $pgbench_samples");

# A mismatch would be the result of a race, so the check is repeated many times.
my $mismatches = 0;
for (1 .. 500)
{
	$mismatches +=
	  $monitor->query("SELECT count(*) FROM pg_fast_titles() WHERE activity = 'SELECT' AND wait_event = 'ClientRead'");
}
is($mismatches, 0, 'pg_fast_titles() never shows a short SELECT with the ClientRead wait that preceded it');
$pgbench->kill_kill;
is($monitor->query("SELECT sum(backend_ms) $pgbench_samples AND wait_event = 'ClientRead'"),
	'NULL', 'no sample has a short SELECT with the ClientRead wait that preceded it');

# ---- Workers that have exited ----

# The naming worker, which looks up the names of relations, ran during the lock wait and has exited. A process that has
# exited has no wait event, so it could be mistaken for a running process. The query leaves out the types of process
# that still exist, because those do run now and then.
wait_for_exiting_processes($node, $monitor);
my ($second_after_exit) = wait_for_whole_seconds(2, server_time());
is($monitor->query(<<"SQL"), '', 'a worker that has exited is not sampled as running');
SELECT at, backend_type, backend_ms FROM pg_fast_samples(to_timestamp($second_after_exit))
WHERE wait_event IS NULL AND backend_type NOT IN (SELECT backend_type FROM pg_fast_titles())
SQL

# ---- The timeline and the metrics ----

# No session runs a statement from when the metrics are read until $quiet_second has ended, so the timeline up to then
# must add up to exactly the metrics. To wait without running a statement, the test calls --top, which fails with
# status 2 as long as its --since is outside the history.
my $metrics = fastps($node, '--metrics');
my $quiet_second = time + 1;
wait_until(
	'the quiet second is in the history',
	sub {
		my (undef, undef, $status) = fastps($node, '--top', '--since', utc_timestamp($quiet_second));
		return $status != 2;
	});
my $counted_window = "NULL, to_timestamp($quiet_second + 1)";    # since and until; NULL means no bound
my %metric_of_column = (
	transactions => 'transactions_total',
	requests => 'lock_requests_total',
	overflows => 'lock_overflows_total',
	connects => 'connects_total',
	exits => 'exit_duration_seconds_count');
for my $column (sort keys %metric_of_column)
{
	is( $monitor->query("SELECT sum($column) FROM pg_fast_timeline($counted_window)"),
		metric_value($metrics, $metric_of_column{$column}),
		"the timeline's sum of $column equals the corresponding metric");
}
cmp_ok(metric_value($metrics, 'lock_overflows_total'), '>', 0, 'the workload had overflows');
my $timeout_ms =
  $monitor->query("SELECT sum(backend_ms) FROM pg_fast_samples($counted_window) WHERE wait_event_type = 'Timeout'");
my $timeout_metric_ms = metric_value($metrics, 'sampled_seconds_total.*"Timeout"') * 1000;
cmp_ok(abs($timeout_metric_ms / $timeout_ms - 1), '<', 0.05, 'the metrics have the sampled time of the sleeps');

# ---- Privileges, and time windows (the arguments since and until) ----

# The sleeps of the role ann have the alias "secret". The query below may itself be sampled, and the brackets keep its
# pattern from matching its own text.
my $ordinary = session($node, user => 'bob');
is($ordinary->query("SELECT * FROM pg_fast_samples() WHERE userid <> 'bob'::regrole OR query ~ 's[e]cret'"),
	'', 'an ordinary role sees no sample of another role');
is($ordinary->query('SELECT DISTINCT usename FROM pg_fast_episodes() WHERE usename IS NOT NULL'),
	'bob', 'an ordinary role sees only its own episodes');
cmp_ok($ordinary->query('SELECT count(*) FROM pg_fast_timeline()'), '>', 0, 'an ordinary role sees the timeline');
$ordinary->close;

# This check is retried, because on a slow machine one of the test's own statements can be an episode for a moment.
eventually_is(sub { $monitor->query('SELECT count(*) FROM pg_fast_episodes(now())') },
	0, 'a window leaves out the episodes that ended before its start');
is($monitor->query("SELECT count(*) FROM pg_fast_samples('-infinity', '2001-01-01')"),
	0, 'a window leaves out the samples after its end');
like(
	$monitor->error_of("SELECT pg_fast_timeline(now(), now() - interval '1 s')"),
	qr/earlier than/,
	'a window that ends before its start is refused');

# ---- A reset and a restart of the collector ----

my $history_checksum = <<"SQL";
SELECT md5(string_agg(line, '' ORDER BY line)) FROM (
  SELECT timeline::text FROM pg_fast_timeline(NULL, to_timestamp($quiet_second)) timeline
  UNION ALL SELECT sample::text FROM pg_fast_samples(NULL, to_timestamp($quiet_second)) sample
  UNION ALL SELECT episode::text FROM pg_fast_episodes(NULL, to_timestamp($quiet_second)) episode) lines (line)
SQL
my $original_checksum = $monitor->query($history_checksum);
$monitor->query('SELECT pg_fast_reset()');
my $collector_pid = collector_pid_of($monitor);
kill 'TERM', $collector_pid;
wait_for($monitor, "SELECT collector_pid <> $collector_pid FROM pg_fast_info");
is($monitor->query($history_checksum),
	$original_checksum, 'the history is unchanged after pg_fast_reset() and a restart of the collector');

# ---- A crash ----

# While a statement runs, the collector is suspended for three seconds, which leaves a gap in the history. Killing the
# collector then makes the server restart. The brackets in 'e[n]dless' keep the monitor's query from matching itself.
$reader->start('SELECT pg_sleep(1000) AS endless');
my $endless_episode = "FROM pg_fast_episodes() WHERE query ~ 'e[n]dless' AND wait_event = 'PgSleep'";
wait_for($monitor, "SELECT count(*) = 1 $endless_episode AND ended IS NULL");
$collector_pid = collector_pid_of($monitor);
kill 'STOP', $collector_pid;
my $suspended_at = server_time();
wait_for($monitor, "SELECT now() > to_timestamp($suspended_at + 3)");
kill 'KILL', $collector_pid;
wait_for_restart($node, 1);
$monitor = session($node);
wait_for_history_to_catch_up($monitor);
is($monitor->query($history_checksum), $original_checksum, 'the history survives a crash');
my $gap = "to_timestamp($suspended_at + 1), to_timestamp($suspended_at + 2)";
is($monitor->query("SELECT count(*) FROM pg_fast_timeline($gap)"),
	0, 'the timeline has no row for a time in which the collector was suspended');
is($monitor->query("SELECT ended <= to_timestamp($suspended_at + 1) $endless_episode"),
	't', 'an episode that a crash interrupts ends when the collector last sampled the process');

# ---- Turning pg_fastpaths.track_query_text off ----

# The history is stored on the board, our shared memory segment, which the test reads as a file. "secret" is the alias
# in the statement of the three sleepers.
my $board = $monitor->query('SELECT board FROM pg_fast_info');
sub board_has_text_of_sleeps { return index(slurp_file($board), 'secret') >= 0; }

ok(board_has_text_of_sleeps(), 'the board has the statements of the history');
set_setting($monitor, 'pg_fastpaths.track_query_text', 'off');
eventually_ok(sub { !board_has_text_of_sleeps() }, 'turning track_query_text off wipes the statements from the board');
cmp_ok($monitor->query('SELECT count(*) FROM pg_fast_episodes()'),
	'>', scalar @sleepers, 'turning track_query_text off keeps the episodes');
is($monitor->query('SELECT count(query) FROM pg_fast_episodes()'),
	0, 'with track_query_text off, no episode has a statement');

my $other_crashes = crashes_in($node) =~ s/.*signal 9.*\n//r;
is($other_crashes, '', 'no process has crashed except the collector that was killed');

done_testing();

# This file tests that pg_fast_advice() covers only the requested time window, and ranks its rows by the time that was
# lost. Overflows (lock requests that find no free fast-path slot) are "harmless" unless a wait was seen too.
# A test module causes waits on LWLock:LockManager. If SOAK is set, real deadlock checks cause such waits too.
#
# The advice for a window comes from the activity history, in which our background worker, the collector, stores one row
# of samples and counts for each second.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node('severity', 'max_connections = 100', "deadlock_timeout = '1h'");
set_up_cases($node, qw(unpruned_partitions generic_plan_spike));
my $monitor = use_node_for_advice($node);
my $session = session($node);
my $blocker = session($node);
my $jammer = session($node);

# jam() holds the LWLocks of all partitions of the shared lock table until the query is cancelled. $jammer runs it.
$monitor->query("CREATE FUNCTION jam() RETURNS void AS 'pg_fastpaths_jam', 'jam_lock_table' LANGUAGE c");
$monitor->query('CREATE TABLE orders ()');

# Both queries overflow. Run each once to fill the caches.
my $frequent_query = 'SELECT count(*) FROM event WHERE account = 7';
my $rare_query = 'SELECT count(*) FROM reading WHERE account = 7';
$session->query($frequent_query);
$session->query($rare_query);

# Returns "SEVERITY KIND OBJECT CALLS" for each row of advice, separated by commas. The advice to get more slots is left
# out.
sub advice_summary
{
	my (%options) = @_;
	my @summaries;
	for my $row (advice_except_more_slots(%options))
	{
		next if $row->{kind} eq 'wait_event';    # the wait of jam() itself
		my $calls = $row->{calls} // '-';
		push @summaries, "$row->{severity} $row->{kind} $row->{object} $calls";
	}
	return join ', ', @summaries;
}

# Returns a time at which a window can start without including any earlier activity. A window includes the whole second
# in which it starts, so this function waits for the collector to store two more seconds.
sub start_window
{
	wait_for_history_to_catch_up($monitor);    # the second that has the latest activity
	wait_for_history_to_catch_up($monitor);    # one more, as a margin
	return $monitor->query('SELECT clock_timestamp()');
}

# Returns an SQL expression for the interval from a time until now, which pg_fast_advice() takes as its window.
sub interval_from
{
	my ($time) = @_;
	return "clock_timestamp() - '$time'";
}

# Returns the time that all processes have waited on LWLock:LockManager so far. The value is read with pg_fastps, which
# needs no connection, because a query could itself block on the jammed lock table.
sub lock_manager_wait_seconds
{
	my ($seconds) = fastps($node, '--metrics') =~ /^pg_fastpaths_lock_manager_seconds_total\S+ (\S+)/m;
	return $seconds;
}

# Runs a statement, and makes the statement wait on LWLock:LockManager until the collector has sampled over a
# second of that wait. A shorter wait would be harmless.
sub run_with_lock_manager_wait
{
	my ($sql) = @_;
	$jammer->start('SELECT jam()');

	# jam() shows the wait event "Extension" once it holds all the LWLocks.
	wait_until('the lock table is jammed', sub { fastps($node, '-o', 'wait=', '-p', $jammer->pid) =~ /Extension/ });
	my $seconds_before = lock_manager_wait_seconds();
	$session->start($sql);
	wait_until('the wait is sampled', sub { lock_manager_wait_seconds() >= $seconds_before + 1.1 });
	kill 'INT', $jammer->pid;
	$jammer->outcome;    # waits for the cancellation error
	$session->finish;
	wait_for_history_to_catch_up($monitor);
	return;
}

# ---- Windows and ranking ----

# Both queries overflow without waiting.
$monitor->query('SELECT pg_fast_reset()');
$session->query($frequent_query) for 1 .. 50;
$session->query($rare_query);
is( advice_summary(),
	'harmless unpruned_partitions event 50, harmless unpruned_partitions reading 1',
	'without waits, the row with the most overflows comes first');
my ($harmless_row) = advice_rows();
like(
	$harmless_row->{advice},
	qr/Since 2.*: \d+ overflows in 50 calls, and no wait seen on LWLock:LockManager, so it needs no action/,
	'a harmless row says what was measured');

# Start a window after those calls, and make seven more calls inside the window.
my $window = interval_from(start_window());
is(advice_summary(since => $window), '', 'a window has no advice about statements that ended before the window');
is(scalar advice_rows(since => $window), 0, 'a window without activity has no advice of any kind');
$session->query($frequent_query) for 1 .. 7;
is( advice_summary(since => $window),
	'harmless unpruned_partitions event 7',
	'a window counts its calls without waiting for them to reach the activity history');
my ($seven_calls_row) = advice_except_more_slots(since => $window);
my $overflows_per_call = $seven_calls_row->{overflows} / 7;

# Make the rare query wait. By the time that the wait is over, the seven calls are in the activity history.
run_with_lock_manager_wait($rare_query);
is( advice_summary(since => $window),
	'waiting unpruned_partitions reading 1, harmless unpruned_partitions event 7',
	'a row with a wait comes before a harmless row with more calls');

# The default window covers everything since the reset, which is 50 + 7 calls of the frequent query.
my ($rare_row, $frequent_row) = grep { $_->{kind} eq 'unpruned_partitions' } advice_rows();
is($frequent_row->{calls}, 57, 'the default window has all 57 calls');
is($frequent_row->{overflows}, $overflows_per_call * 57, 'the default window has the overflows of all 57 calls');
my $sampled_ms = $monitor->query(<<"SQL");
SELECT sum(backend_ms) FROM pg_fast_samples() WHERE wait_event = 'LockManager' AND query_id = $rare_row->{query_id}
SQL
is($rare_row->{waited_ms}, $sampled_ms, 'waited_ms agrees with pg_fast_samples()');

my $more_slots_kind = major_version($node) < 18 ? 'upgrade' : 'raise_setting';
is_deeply(
	[ grep { $_ ne 'wait_event' } map { $_->{kind} } advice_rows() ],
	[ 'unpruned_partitions', $more_slots_kind, 'unpruned_partitions' ],
	'the advice to change the waiting query comes before the advice to get more slots');

like($monitor->error_of("SELECT pg_fast_advice('-1 min')"), qr/positive interval/, 'a negative interval is refused');
is(advice_summary(since => 'NULL'), advice_summary(), 'a NULL interval covers everything since the reset');

# ---- Waits that no overflow explains ----

# Advisory locks always go to the shared lock table, so this statement waits without any overflow.
$window = interval_from(start_window());
run_with_lock_manager_wait('SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 2000) i');
my @advisory_rows = grep { $_->{severity} ne 'harmless' } advice_rows(since => $window);
my %expected_advisory_row = (
	severity => 'waiting',
	kind => 'shared_locks',
	object => 'advisory',
	query => 'SELECT count(pg_advisory_xact_lock(i)) FROM generate_series($1, $2) i');
is_deeply(
	select_columns(\@advisory_rows, keys %expected_advisory_row),
	[ \%expected_advisory_row ],
	'a wait without an overflow gets one row, of kind shared_locks');
like(
	$advisory_rows[0]{advice},
	qr/2000 were for advisory locks /,
	'the shared_locks row says which type of lock went to the shared table');
like($advisory_rows[0]{advice}, qr/ more slots will not help/, 'the shared_locks row advises against more slots');

# A statement waits on LWLock:LockManager while 40 sessions are queued behind an idle transaction. With 32 or more
# sessions queued, the advice attributes such a wait to deadlock checks.
$blocker->query('BEGIN; LOCK orders');
my @waiters = map { session($node)->start('TABLE orders') } 1 .. 40;
wait_for($monitor, "SELECT count(*) = 40 FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
$window = interval_from(start_window());
run_with_lock_manager_wait('SELECT pg_advisory_xact_lock(1)');
like(
	advice_summary(since => $window),
	qr/^waiting idle_transaction \S+ 1, .*deadlock_checks deadlock_timeout -/,
	"a wait during a long lock queue gets a deadlock_checks row, after the row for the queue's blocker");
$blocker->query('COMMIT');
for my $waiter (@waiters)
{
	$waiter->finish;
	$waiter->close;
}

# ---- The recommended setting ----

# Returns the row of advice that recommends more fast-path slots.
sub more_slots_row
{
	my ($row) = grep { $_->{object} eq 'max_locks_per_transaction' } advice_rows();
	return $row;
}

# Create 1000 tables for pg_dump to lock later, in batches that fit the lock table.
for my $batch (0 .. 9)
{
	my @tables = map { 'archive' . ($batch * 100 + $_) } 1 .. 100;
	$session->query(join '', map { "CREATE TABLE $_ ();" } @tables);
}

# A steady workload runs the same query 300 times.
$session->query($frequent_query);
$session->query('SELECT pg_fast_reset()');
$session->query($frequent_query) for 1 .. 300;
my ($recommended_setting) = more_slots_row()->{advice} =~ /(?:=|setting of) (\d+)/;
is( $recommended_setting,
	$monitor->query('SELECT min(slots) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0'),
	'the advice recommends the smallest setting at which a steady workload does not overflow');

# One dump needs far more slots, but is too rare to justify them. pg_dump does not commit, so its transaction is counted
# only when its backend exits.
run_program('pg_dump', '--schema-only', '-d', $node->connstr('postgres') . ' application_name=dump');
wait_for($monitor, "SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'dump'");
my $slots_advice = more_slots_row()->{advice};
like($slots_advice, qr/ $recommended_setting\b.* enough slots/, 'one dump does not change the recommended setting');

# Besides the 300 calls and the dump, a few other transactions may have overflowed.
like(
	$slots_advice,
	qr/enough slots to 30\d of the 30\d transactions /,
	'the advice counts the transactions that the recommended setting would serve');
like($slots_advice, qr/ transactions .*\(99%\)/, 'the advice gives the share of transactions that would be served');
like(
	advice_summary(),
	qr/^harmless unpruned_partitions event 300, harmless (long_transaction|many_tables) \w+ 1$/,
	'a dump gets one harmless row');
my (undef, $dump_row) = advice_except_more_slots();
like($dump_row->{advice}, qr/rare .* needs no action/, 'the advice says that a rare dump needs no action');

# Follow the recommendation, if the server's version allows that.
if (major_version($node) < 18)
{
	is(more_slots_row()->{fix}, undef, 'before PostgreSQL 18, the "fix" column of the advice for more slots is NULL');
}
SKIP:
{
	skip 'before 18, max_locks_per_transaction does not add slots', 2 if major_version($node) < 18;
	my $row = more_slots_row();
	my $mb_before = shared_memory_mb();
	$monitor = run_sql_and_restart($row->{fix});
	memory_grew_as_predicted_ok($row, $mb_before, 'a steady workload');
	is(run_and_count_overflows({ sql => $frequent_query }), 0, 'the recommended setting ends the overflows');
}

# ---- Real deadlock checks ----

# Returns the wait time that the advice attributes to deadlock checks since the given time.
sub deadlock_check_wait_ms
{
	my ($start_time) = @_;
	my ($row) = grep { $_->{kind} eq 'deadlock_checks' } advice_rows(since => interval_from($start_time));
	return 0 unless $row;
	return $row->{waited_ms} // 0;
}

# Queues 800 sessions behind one transaction for six seconds, and then commits that transaction. Each session that is
# still waiting after one second runs a deadlock check. Returns the time at which the queue began, and the sessions.
sub run_long_lock_queue
{
	my (%options) = @_;
	my $lock_timeout_ms = $options{lock_timeout_ms};
	$blocker = session($node);
	$blocker->query('BEGIN; LOCK orders');
	my @sessions = map { session($node, deadlock_timeout => '1s', lock_timeout => $lock_timeout_ms) } 1 .. 800;
	my $start_time = start_window();

	# Exclusive and shared requests alternate.
	for my $i (0 .. $#sessions)
	{
		my $sql = $i % 2 ? 'BEGIN; LOCK orders; COMMIT' : 'TABLE orders';
		$sessions[$i]->start($sql);
	}
	wait_for($monitor, "SELECT clock_timestamp() > '$start_time'::timestamptz + interval '6 s'");
	$blocker->query('COMMIT');
	$_->outcome for @sessions;
	return ($start_time, @sessions);
}

SKIP:
{
	skip 'this needs SOAK', 3 unless $ENV{SOAK};
	$monitor = run_sql_and_restart('ALTER SYSTEM SET max_connections = 850');

	# Without a lock_timeout, all the sessions run deadlock checks.
	my ($start_time, @sessions) = run_long_lock_queue(lock_timeout_ms => 0);
	my $ms_without_timeout = deadlock_check_wait_ms($start_time);
	is(deadlock_check_wait_ms(start_window()), 0, 'the waits for deadlock checks end when the blocker commits');
	end_sessions(@sessions);
	cmp_ok($ms_without_timeout, '>', 10_000, "real deadlock checks cause over 10 s of waits ($ms_without_timeout ms)");

	# With a lock_timeout below deadlock_timeout, the sessions give up before their checks. Some waits remain, because
	# sessions that give up at the same moment still contend for the lock table.
	($start_time, @sessions) = run_long_lock_queue(lock_timeout_ms => 500);
	my $ms_with_timeout = deadlock_check_wait_ms($start_time);
	end_sessions(@sessions);
	cmp_ok(
		$ms_with_timeout, '<',
		$ms_without_timeout / 10,
		"a short lock_timeout leaves under a tenth of the waits for deadlock checks ($ms_with_timeout ms)");
}

done_testing();

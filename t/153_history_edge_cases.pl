# The past with little room, a collector that comes and goes, idle sessions that wake, and a recorder that has been away.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('hard_pasts', 'pg_fastpaths.past_size = 512kB', 'max_connections = 100');
my $monitor = session($node);

my ($root, $alter, $reader) = create_lock_queue($node, $monitor);
wait_for($monitor, 'SELECT count(*) = 3 FROM pg_fast_episodes() WHERE wait_event IS NOT NULL');
my $episodes = "SELECT * FROM pg_fast_episodes() ORDER BY pid";
my $before = $monitor->query($episodes);
my $queued = $monitor->query("SELECT date_trunc('second', now())");
my $collector = collector_pid_of($monitor);
wait_for($monitor, "SELECT extract(milliseconds FROM clock_timestamp())::int % 1000 BETWEEN 300 AND 700");
kill 'TERM', $collector;
wait_for($monitor, "SELECT collector_pid <> $collector FROM pg_fast_info");
wait_for_history_of_now($monitor);
is($monitor->query($episodes), $before, 'a new collector goes on with the episodes of the last');
is($monitor->query("SELECT min(idle_in_transaction) FROM pg_fast_timeline('$queued')"), 1, '... and a second that it saw a part of has the mean of that part');
$root->query('COMMIT');
$_->finish for $alter, $reader;

# The holder connects last, so that it has no early slot; and the next time first.
my @crowd = map { session($node) } 1 .. 70;
for my $holder (session($node), $root)
{
	my $columns = join ', ', map { "NULL AS column_$_" } 1 .. 45;
	$holder->query("BEGIN; LOCK orders; SELECT $columns");
	$_->start("SELECT $columns, 1 AS of_${\ $_->pid} FROM orders") for @crowd;
	wait_for($monitor, "SELECT count(*) = 70 AND max(since) < now() - interval '1.5 s' FROM pg_fast_waits");
	wait_for_history_of_now($monitor);
	is($monitor->query('SELECT count(*) < 70, count(*) FILTER (WHERE pid = ' . $holder->pid . ') FROM pg_fast_episodes(now()) WHERE ended IS NULL'),
		't|1', 'when there is no room for all of a queue, its root is kept');
	$holder->query('COMMIT');
	$_->finish for @crowd;
}
end_sessions(@crowd);

# The collector passes over those that it has seen idle. Each of these has one sign alone that this is over.
my ($sleeper, $keeper) = ($alter, $reader);
my ($describer, $caller, $locker, $leaver) = map { session($node, application_name => "woken $_") } qw(describer caller locker leaver);
my $call = sub {
	my ($session, $function, $argument) = @_;
	return $session->message('F', pack('Nnn N/a n', $monitor->query("SELECT '$function'::regprocedure::oid"), 0, 1, $argument, 0));
};
$call->($caller, 'pg_sleep(float8)', 0)->finish;    # the next call finds all in its caches, and takes no lock
$_->query("SELECT 'earlier'") for $caller, $locker;
$leaver->query('CREATE TEMP TABLE scratch ()');
my $scratch = $leaver->query('SELECT pg_my_temp_schema()::regnamespace') . '.scratch';
$keeper->query('SELECT pg_advisory_lock(1)');
$describer->parse('TABLE orders', 'orders')->sync->finish;
wait_for_history_of_now($monitor);
my $quiet = $monitor->query("SELECT date_trunc('second', now())");
wait_for_history_of_now($monitor);
is($monitor->query("SELECT bool_and(idle BETWEEN 7 AND 8) FROM pg_fast_timeline('$quiet')"), 't', 'those that stay idle are counted');
my $woken = $monitor->query('SELECT clock_timestamp()');
$root->query("BEGIN; LOCK orders, $scratch");
$root->start('SELECT pg_advisory_xact_lock(1)');
$sleeper->start('SELECT pg_sleep(1000)');
$describer->message('D', "Sorders\0");    # this leaves the title as it is
$call->($caller, 'pg_sleep(float8)', 1000);
$call->($locker, 'pg_advisory_lock(bigint)', 1);
$leaver->close;
my $lasting = sub {
	my ($session, $columns) = @_;
	return sub { $monitor->query("SELECT $columns FROM pg_fast_episodes(now()) WHERE ended IS NULL AND pid = " . $session->pid) };
};
eventually_is($lasting->($sleeper, 'wait_event'), 'PgSleep', '... and one is seen when it begins a statement');
eventually_is($lasting->($describer, 'wait_event'), 'relation', '... when it waits for a lock outside of any');
eventually_is($lasting->($keeper, 'activity'), 'idle', '... when it holds another up');
eventually_is($lasting->($caller, 'wait_event'), 'PgSleep', '... when it calls a function by the fast path');
eventually_is($lasting->($leaver, 'wait_event'), 'relation', '... and when it waits to drop its tables at exit');
wait_for_history_of_now($monitor);
is($monitor->query("SELECT count(*), count(query), min(began) > '$woken' FROM pg_fast_episodes('$woken') WHERE application_name ~ 'woken'"),
	'4|0|t', 'work outside a statement has neither the idle time before it nor the last text');
is($monitor->query("SELECT count(DISTINCT application_name), count(query) FROM pg_fast_samples('$woken') WHERE application_name ~ 'woken'"),
	'4|0', '... in its samples either');
end_sessions($sleeper, $keeper, $describer, $caller, $locker, $root);
wait_for_exit($leaver->pid);

SKIP:
{
	skip 'this needs sqlite3', 3 unless has_program('sqlite3');
	my ($resumed, $whole, $script) = map { $node->basedir . "/$_" } qw(resumed whole script);
	append_to_file($script, "SELECT set_config('application_name', repeat(random()::text, 3), false), pg_sleep(0.1);\n");
	my $storm = IPC::Run::start([ 'pgbench', '-n', '-c', 30, '-T', 600, '-f', $script, $node->connstr('postgres') ], '>&', \my $ignored);
	# A copy is set aside at each second, until the board has folded one of those seconds into the one before.
	my (%copies, $left_off);
	wait_until('a recording ends within a folded row', sub {
		wait_for_history_of_now($monitor);
		fastps($node, '--record', $resumed, '--once');
		$copies{ sqlite($resumed, 'SELECT max(at + seconds) FROM timeline') } = slurp_file($resumed);
		$left_off = $monitor->query('SELECT coalesce(max(s), 0) FROM unnest(ARRAY[' . join(',', keys %copies) . ']) s, pg_fast_timeline()'
			  . ' WHERE s - extract(epoch FROM at) BETWEEN 1 AND seconds - 1');
	});
	unlink $resumed;
	append_to_file($resumed, $copies{$left_off});
	$storm->kill_kill;
	fastps($node, '--record', $_, '--once') for $resumed, $whole;
	my $end = sqlite($whole, "SELECT min(at + seconds) FROM timeline WHERE at + seconds > $left_off");
	my $sums = "SELECT sum(seconds), sum(transactions), sum(connects), sum(waiting_ms) FROM timeline WHERE at < $end";
	is(sqlite($resumed, $sums), sqlite($whole, $sums), 'a recorder that left off within a folded row adds the rest of it');
	$sums = "SELECT sum(backend_ms), min(backend_ms) > 0 FROM samples WHERE at < $end";
	is(sqlite($resumed, $sums), sqlite($whole, $sums), '... and of its samples');
	like(join('|', run_program('pg_fastps', '--from', $resumed, '--report', $whole)), qr/would overwrite.*\|2/s, 'a report takes the place of no recording');
}
is(crashes_in($node), '', 'nothing has crashed');

done_testing();

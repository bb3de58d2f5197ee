# The past in SQL: against the counters, a known workload and pg_wait_sampling; and through a crash.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $has_peer = -e pg_config('pkglibdir') . '/pg_wait_sampling.so';
my $node = start_node('past', @SIXTEEN_SLOTS, 'restart_after_crash = on',
	$has_peer ? "shared_preload_libraries = 'pg_fastpaths, pg_wait_sampling'" : ());
set_up_cases($node, 'one_group');
my $monitor = session($node, application_name => 'monitor');
$monitor->query('CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE TABLE orders (); GRANT ALL ON orders TO PUBLIC');
$monitor->query('CREATE EXTENSION pg_wait_sampling') if $has_peer;

# Three sleepers, of which one then holds up a reader; and a session that overflows.
my @sleepers = map { session($node, user => 'ann', application_name => 'sleeper') } 1 .. 3;
my $reader = session($node, user => 'bob', application_name => 'reader');
$sleepers[0]->query('BEGIN; LOCK orders');
$_->start('SELECT pg_sleep(4) AS secret') for @sleepers;
$reader->start('SELECT 1 FROM orders');
run_case(session($node), 'one_group') for 1 .. 5;
my $open = 'SELECT ended, activity, query, wait_event, waits_for, held_up_by FROM pg_fast_episodes() WHERE pid = ' . $reader->pid;
eventually_is(sub { $monitor->query($open) }, 'NULL|SELECT|SELECT $1 FROM orders|relation|AccessShareLock on orders|{' . $sleepers[0]->pid . '}', 'a wait is an episode while it lasts');
my $waited_from = $monitor->query('SELECT since FROM pg_fast_waits');
$_->finish for @sleepers;
wait_for($monitor, "SELECT count(*) = 1 FROM pg_fast_episodes() WHERE activity = 'idle in transaction' AND now() - began > '1 s'");
$sleepers[0]->query('COMMIT');
$reader->finish;
wait_for_history_of_now($monitor);

my $sleeps = "pg_fast_samples() WHERE application_name = 'sleeper' AND wait_event = 'PgSleep'";
is($monitor->query("SELECT abs(sum(backend_ms) / 12000 - 1) < 0.05, min(query), count(DISTINCT query_id), min(backend_type), min(userid::regrole::text) FROM $sleeps"),
	"t|SELECT pg_sleep(\$1) AS secret|1|client backend|ann", 'sampled time is that of a known workload');
SKIP:
{
	skip 'this needs pg_wait_sampling', 1 unless $has_peer;
	# It samples every 10 ms or a little less often, so shares are compared.
	is($monitor->query(<<'SQL'), 't', "... and divides as pg_wait_sampling's profile does");
SELECT abs((SELECT sum(count) FILTER (WHERE event = 'relation') / sum(count) FILTER (WHERE event = 'PgSleep') FROM pg_wait_sampling_profile)
  / (SELECT sum(backend_ms) FILTER (WHERE wait_event = 'relation') / sum(backend_ms) FILTER (WHERE wait_event = 'PgSleep') FROM pg_fast_samples()) - 1) < 0.1
SQL
}
is($monitor->query("SELECT DISTINCT query_id, query FROM pg_fast_samples() WHERE application_name = 'reader' AND wait_event = 'relation'"),
	'NULL|SELECT $1 FROM orders', 'a statement that waits before it has an id has its text');
is($monitor->query("SELECT count(*), bool_and(ended - began BETWEEN '4 s' AND '5 s'), min(query) FROM pg_fast_episodes() WHERE wait_event = 'PgSleep'"),
	"3|t|SELECT pg_sleep(\$1) AS secret", 'each long statement is one episode');
is($monitor->query("SELECT count(*), bool_and(ended IS NOT NULL AND abs(extract(epoch FROM began - '$waited_from')) < 0.5) FROM pg_fast_episodes() WHERE pid = " . $reader->pid),
	'1|t', '... and so is the wait, which has ended');
is($monitor->query("SELECT max(waiting) >= 4, max(idle_in_transaction) > 0, min(seconds), count(*) = count(DISTINCT at) FROM pg_fast_timeline()"), 't|t|1|t', 'the timeline has the states');
is($monitor->query("SELECT max(abs((running + waiting) * 1000 - ms)) < 10 FROM pg_fast_timeline() JOIN (SELECT at, sum(backend_ms) ms FROM pg_fast_samples() GROUP BY 1) s USING (at)"),
	't', '... which add up to the samples');

# These go from idle to busy and back many times while the collector makes one round.
append_to_file(my $script = $node->basedir . '/short.sql', "SELECT count(*) FROM generate_series(1, 100);\n");
my $short = IPC::Run::start([ qw(pgbench --no-vacuum --client=8 --jobs=2 --time=3600), "--file=$script", $node->connstr('postgres') . ' application_name=pgbench' ], '>&', '/dev/null');
my $of_short = "FROM pg_fast_samples() WHERE application_name = 'pgbench'";
wait_for($monitor, "SELECT sum(backend_ms) > 10000 $of_short");
my $mismatched = "SELECT count(*) FROM pg_fast_titles() WHERE activity = 'SELECT' AND wait_event = 'ClientRead'";
is(scalar(grep { $monitor->query($mismatched) } 1 .. 500), 0, 'a listing has no statement with the wait before it');
$short->kill_kill;
is($monitor->query("SELECT sum(backend_ms) $of_short AND wait_event = 'ClientRead'"), 'NULL', '... nor has the past');

wait_for_exiting_processes($node, $monitor);
wait_for_history_of_now($monitor) for 1 .. 2;
cmp_ok($monitor->query("SELECT coalesce(sum(backend_ms), 0) FROM pg_fast_samples() WHERE backend_type <> 'client backend' AND wait_event IS NULL AND at > now() - interval '4 s'"),
	'<', 300, 'a worker that has exited is not at work');

sub metrics { my $text = fastps($node, '--metrics'); return map { ($text =~ /^pg_fastpaths_$_.* (\S+)$/m)[0] } @_; }
my @counted = metrics(qw(transactions_total lock_requests_total lock_overflows_total connects_total exit_duration_seconds_count));
my $until = time + 1;    # the monitor is silent until then
wait_until('those seconds are written', sub { my (undef, undef, $status) = fastps($node, '--top', '--since', utc_timestamp($until)); $status != 2 });
is($monitor->query("SELECT sum(transactions), sum(requests), sum(overflows), sum(connects), sum(exits) FROM pg_fast_timeline(NULL, to_timestamp($until + 1))"),
	join('|', @counted), "the timeline's sums equal the counters");
cmp_ok($counted[2], '>', 0, '... overflows included');
cmp_ok(abs((metrics('sampled_seconds_total.*"Timeout"'))[0] / 12 - 1), '<', 0.05, 'the metrics have the sampled time');

# On a slow machine this finds a sample of itself, so its pattern must not match its text.
my $others = "SELECT (SELECT string_agg(s::text, ',') FROM pg_fast_samples() s WHERE userid <> 'bob'::regrole OR query ~ 's[e]cret'), (SELECT string_agg(usename, ',') FROM pg_fast_episodes()), (SELECT count(*) > 0 FROM pg_fast_timeline())";
is(query($node, $others, user => 'bob'), 'NULL|bob|t', 'an ordinary role sees only its own samples and episodes');
is($monitor->query("SELECT count(*) FROM pg_fast_episodes(now()) UNION ALL SELECT count(*) FROM pg_fast_samples('-infinity', '2001-01-01')"), "0\n0", 'a window leaves out the rest');
like($monitor->error_of("SELECT pg_fast_timeline(now(), now() - interval '1 s')"), qr/earlier than/, '... and must not be upside down');

my $all = "SELECT md5(string_agg(r, '' ORDER BY r)) FROM (SELECT t::text FROM pg_fast_timeline(NULL, to_timestamp($until)) t UNION ALL SELECT s::text FROM pg_fast_samples(NULL, to_timestamp($until)) s"
  . " UNION ALL SELECT e::text FROM pg_fast_episodes(NULL, to_timestamp($until)) e) rows (r)";
my $before = $monitor->query($all);
$monitor->query('SELECT pg_fast_reset()');
my $collector = collector_pid_of($monitor);
kill 'TERM', $collector;
wait_for($monitor, "SELECT collector_pid <> $collector FROM pg_fast_info");
is($monitor->query($all), $before, 'a reset and a new collector leave the past as it was');

$reader->start('SELECT pg_sleep(1000) AS endless');
wait_for($monitor, 'SELECT count(*) = 1 FROM pg_fast_episodes(now()) WHERE ended IS NULL');
kill 'STOP', $collector = collector_pid_of($monitor);
my $stopped = $monitor->query('SELECT now()');
wait_for($monitor, "SELECT now() > '$stopped'::timestamptz + '3 s'");
kill 'KILL', $collector;
wait_for_restart($node, 1);
$monitor = session($node);
wait_for_history_of_now($monitor);
is($monitor->query($all), $before, 'it survives a crash');
is($monitor->query("SELECT count(*) FROM pg_fast_timeline('$stopped'::timestamptz + '1 s', '$stopped'::timestamptz + '2 s')"), 0, '... with the gap as a gap');
is($monitor->query("SELECT ended <= '$stopped'::timestamptz + '1 s' FROM pg_fast_episodes() WHERE query ~ 'e[n]dless'"), 't', '... and what was going on ends where we last saw it');

my $board = $monitor->query('SELECT board FROM pg_fast_info');
ok(index(slurp_file($board), 'secret') >= 0, 'the board has statements of the past');
set_setting($monitor, 'pg_fastpaths.track_query_text', 'off');
ok(wait_until('they are wiped', sub { index(slurp_file($board), 'secret') < 0 }), '... until track_query_text is off');
is($monitor->query('SELECT count(*) > 3, count(query) FROM pg_fast_episodes()'), 't|0', '... and the episodes stay');

is(crashes_in($node) =~ s/.*signal 9.*\n//r, '', 'nothing else has crashed');

done_testing();

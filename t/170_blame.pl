# Tests pg_fast_blame() against the clients' own clocks, on random lock workloads. It also tests that the tree of
# --blockers has the same roots afterwards as it had live, and that it lists the statements that took the locks.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use JSON::PP 'decode_json';
use List::Util qw(shuffle sum);
use Test::More;
use Time::HiRes qw(sleep time);

my $node = start_node('main', 'max_prepared_transactions = 5');
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE TABLE orders AS SELECT 1 id, 0 total; CREATE TABLE audit (note text); CREATE TABLE other ()');

# ---- Random workloads ----

my %holders = map { $_ => client($_) } qw(red green blue);
my $preparer = client('preparer');
my $migrate = client('migrate');
my @readers = map { client('web') } 1 .. 6;
my $bystander = client('bystander');
$bystander->query('BEGIN; TABLE other');

# The milliseconds that others waited for each root, by the clock of this script.
my %true_ms;

sub take_lock
{
	my ($root) = @_;
	return $holders{$root}->query('BEGIN; TABLE orders') if $root ne 'prepared';
	return $preparer->query("BEGIN; TABLE orders; PREPARE TRANSACTION 'x'");
}

# A session that has released the lock goes on to idle in a transaction that holds nothing of interest.
sub release_lock
{
	my ($root) = @_;
	return $preparer->query("COMMIT PREPARED 'x'") if $root eq 'prepared';
	return $holders{$root}->query('COMMIT; BEGIN; TABLE other');
}

sub wait_until_queued
{
	my ($count) = @_;
	1 until $monitor->query('SELECT count(*) FROM pg_locks WHERE NOT granted') == $count;
	return;
}

# One to three roots hold the table, a strong lock queues behind them, and some readers queue behind that. The roots let
# go one after another. The sleeps are the workload: they are how long each root keeps the lock.
sub run_queue
{
	my ($longest_hold) = @_;
	my @roots = (shuffle(sort(keys %holders), 'prepared'))[ 0 .. rand 3 ];
	my @queued_readers = @readers[ 0 .. rand @readers ];
	take_lock($_) for @roots;
	$migrate->start('BEGIN; LOCK orders; COMMIT');
	wait_until_queued(1);
	$_->start('TABLE orders') for @queued_readers;

	my $last_change = time;
	while (@roots)
	{
		sleep 0.01 + rand $longest_hold;
		release_lock($roots[0]);
		my $now = time;
		$true_ms{$_} += ($now - $last_change) * 1000 * (1 + @queued_readers) / @roots for @roots;
		$last_change = $now;
		shift @roots;
	}
	$_->finish for $migrate, @queued_readers;
	$_->query('COMMIT') for values %holders;
	return;
}

my @workloads = ([ 'waits of seconds', 1, 4, 2.0 ], [ 'waits of 10 to 100 ms', 2, 130, 0.06 ]);
for my $workload (@workloads)
{
	my ($name, $seed, $queue_count, $longest_hold) = @$workload;
	srand $seed;
	%true_ms = ();
	my $since = begin_period();
	run_queue($longest_hold) for 1 .. $queue_count;
	my $until = end_period();

	my $blame = "pg_fast_blame('$since', '$until')";
	my %blamed_ms = split /[|\n]/, $monitor->query(<<"SQL");
SELECT CASE WHEN state = 'prepared' THEN state ELSE coalesce(application_name, 'unknown') END, sum(waited_ms)
FROM $blame GROUP BY 1
SQL
	note explain \%true_ms, \%blamed_ms;
	my $true_total = sum values %true_ms;
	my $blamed_total = sum values %blamed_ms;
	for my $root (sort keys %true_ms)
	{
		my $error = ($blamed_ms{$root} // 0) / $blamed_total - $true_ms{$root} / $true_total;
		cmp_ok(abs $error, '<', 0.1, "with $name, the share of $root is right to within 10% of the total");
	}
	cmp_ok(abs($blamed_total / $true_total - 1), '<', 0.2, "with $name, the total agrees with the clients' clocks");
	is($blamed_ms{bystander}, undef, "with $name, a session that held nothing is not blamed");

	my $largest_difference = $monitor->query(<<"SQL");
SELECT max(abs(coalesce(blamed, 0) - coalesce(sampled, 0)))
FROM (SELECT at, sum(waited_ms) blamed FROM $blame GROUP BY at) b
FULL JOIN (SELECT at, sum(backend_ms) sampled FROM pg_fast_samples('$since', '$until')
           WHERE wait_event_type = 'Lock' GROUP BY at) s USING (at)
SQL
	cmp_ok($largest_difference, '<=', 20, "with $name, each second's blame adds up to its sampled lock waits");
}

# ---- The tree, live and afterwards ----

# A second without waits separates this incident from the workloads above.
end_period();
my $since = begin_period();
my $batch = client('batch');
$batch->query($_) for 'BEGIN', 'UPDATE orders SET total = 42', "INSERT INTO audit VALUES ('secret')", 'SELECT 1';
my $waiter = start_blocked(client('web'), 'UPDATE orders SET total = total + 1');
wait_for_blame($since);

my @columns = ('-o', 'pid,app,activity,held_up_by,candidates,blocks,waits_for');
my $live_tree = fastps($node, '--blockers', @columns);
my $live_with_statements = fastps($node, '--blockers');
my $time = $monitor->query('SELECT clock_timestamp()');
wait_for_history_to_catch_up($monitor);
$batch->query('COMMIT');
$waiter->finish;
my $until = end_period();

my $batch_pid = $batch->pid;
my $earlier_statements =
  qr/pid $batch_pid took locks with:\n  UPDATE orders SET total = \$1\n  INSERT INTO audit VALUES \(\$1\)\n\z/;
like($live_with_statements, $earlier_statements, '--blockers lists the earlier statements that wrote, without constants');

my $recording = $node->basedir . '/recording.db';
fastps($node, '--record', $recording, '--once');
for my $source ([ 'the board', '-D', $node->data_dir ], [ 'a recording', '--from', $recording ])
{
	my ($name, @source) = @$source;
	is(run_program('pg_fastps', @source, '--at', $time, '--blockers', @columns),
		$live_tree, "from $name, --at --blockers shows the tree that --blockers showed");
	like(run_program('pg_fastps', @source, '--at', $time, '--blockers'),
		$earlier_statements, "from $name, --at --blockers lists the earlier statements");

	my $top = run_program('pg_fastps', @source, '--top', '--by', 'blocker', '--json', '--since', $since);
	is(decode_json($top)->[0]{pid}, $batch_pid, "from $name, --top --by blocker has the root first");

	my $findings = decode_json(scalar run_program('pg_fastps', @source, '--advice', '--json', '--at', $time));
	is_deeply([ map { "$_->{kind} $_->{object}" } @$findings ],
		['idle_transaction batch'], "from $name, --advice --at has the incident of that time and no other");
	like($findings->[0]{advice}, qr/took locks with "UPDATE orders SET total = \$1" and "INSERT/,
		"from $name, the finding lists the earlier statements");
}

my $select_list = join ', ', map { "total AS a_column_with_a_long_name_$_" } 1 .. 60;
$batch->query($_) for 'BEGIN', "SELECT $select_list FROM orders FOR UPDATE", 'SELECT 1';
$waiter = start_blocked($waiter, 'UPDATE orders SET total = total + 1');
wait_until('--blockers lists the waiter', sub { fastps($node, '--blockers') =~ /took locks with/ });
like(
	scalar fastps($node, '--blockers'),
	qr/took locks with:\n  SELECT \.\.\. FROM orders FOR UPDATE\n/,
	'a long earlier statement keeps its table');
$batch->query('COMMIT');
$waiter->finish;

my @whole_run = ('--advice', '--json', '--since', '-10m', '--until', $until);
is(run_program('pg_fastps', '--from', $recording, @whole_run),
	scalar fastps($node, @whole_run),
	'a recording gives exactly the advice that the board gives');
unlike(fastps($node, @whole_run, '--no-query-text'), qr/UPDATE|INSERT/, '--no-query-text hides statements in the advice');

# ---- A queue of short waits ----

$since = begin_period();
my $script = $node->basedir . '/queue.sql';
append_to_file($script, "BEGIN;\nUPDATE orders SET total = total + 1;\nSELECT pg_sleep(0.02);\nCOMMIT;\n");
my $load = IPC::Run::start([ 'pgbench', '-n', '-c', 6, '-T', 600, '-f', $script, $node->connstr('postgres') ],
	'>&', \my $ignored_output);
wait_for_blame($since);
my $root_and_waiter = qr/\A\d+ +[1-5]\n \\_ \d+/;
eventually_like(sub { scalar fastps($node, '--blockers', '--unfold', '-o', 'pid=,blocks=') },
	$root_and_waiter, 'a queue of short waits has a root live');

# At some moments every waiter has been woken, and then the queue is really empty.
my $tree_of_past_moment = sub {
	my $moment = $monitor->query('SELECT clock_timestamp()');
	wait_for_history_to_catch_up($monitor);
	return scalar fastps($node, '--at', $moment, '--blockers', '--unfold', '-o', 'pid=,blocks=');
};
eventually_like($tree_of_past_moment, qr/^\d+ +[1-5]\n \\_ \d+/m, 'a queue of short waits has a root afterwards');
$load->kill_kill;

done_testing();

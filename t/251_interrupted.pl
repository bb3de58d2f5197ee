# Each of our functions, ended at a seeded random point in each way that a statement can end: no crash, and the backend
# is gone within a second. SEED chooses other points. With SOAK set it runs far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Workload;
use Test::More;
use Time::HiRes qw(time usleep);

my $node = start_node('interrupted', @SIXTEEN_SLOTS, 'log_min_messages = log', 'client_connection_check_interval = 10');
set_up_odd_schema($node);
my ($monitor, $holder, $waiter) = map { session($node, user => 'app') } 1 .. 3;
query($node, 'GRANT EXECUTE ON FUNCTION pg_fast_reset TO app');
$holder->query('BEGIN; LOCK late');
$waiter->start('TABLE late');

my @calls = (
	calls_of_all_functions($monitor),
	map { "SELECT * FROM pg_fast_explain($_)" } "'TABLE diamond0', true", "'TABLE late'", "'SELECT wide(), plans_for_ever()'",
	"'SELECT wide(), pg_sleep(1000)', true", "'SELECT attempt(''SELECT wide(), pg_sleep(1000)'')', true",
	"'CREATE TEMP TABLE made AS SELECT wide(), pg_sleep(1000)::text', true");

my %endings = (
	cancel => sub { kill 'INT', $_[0]->pid },
	termination => sub { kill 'TERM', $_[0]->pid },
	timeout => sub { },
	'a closed socket' => sub { $_[0]->hang_up });

# How long the process lives on, less the time that it waits for a processor, which is the machine's doing.
sub seconds_left
{
	my ($pid) = @_;
	my $queued = sub { (split ' ', eval { slurp_file("/proc/$pid/schedstat") } // '')[1] };
	my ($began, $first) = (time, $queued->() // 0);
	my $last = $first;
	wait_until("process $pid has gone", sub { $last = $queued->() // $last; kernel_title($pid) eq '' });
	return time - $began - ($last - $first) / 1e9;
}

# Returns what went wrong, if anything.
sub interrupt
{
	my ($call, $ending) = @_;
	my $s = session($node, user => 'app');
	my $setting = pick_random('', 'CREATE TEMP TABLE mine ()', 'CREATE TEMP TABLE mine (); COMMIT; BEGIN; SAVEPOINT s', 'BEGIN; DECLARE c CURSOR FOR TABLE part');
	$s->query("SELECT FROM part, diamond0; $setting");

	my $milliseconds = 1 + int rand 20;
	my $loop = 'LOOP PERFORM FROM (' . $call . ') call; END LOOP;';
	$loop = "BEGIN $loop EXCEPTION WHEN division_by_zero THEN NULL; END;" if rand() < 0.3;
	$s->start(($ending eq 'timeout' ? "SET LOCAL statement_timeout = $milliseconds; " : '') . "DO \$do\$ BEGIN $loop END \$do\$");
	wait_for($monitor, 'SELECT query ~ \'DO \$do\' FROM pg_stat_activity WHERE pid = ' . $s->pid);
	usleep 1000 * $milliseconds;

	# A backend that lives on must be fit for more.
	my $survives = $ending eq 'cancel' || $ending eq 'timeout';
	$s->start('ROLLBACK')->start("SELECT count(*) > 16 FROM pg_fast_explain('TABLE part') WHERE phase = 'plan'")->message('X', '') if $survives;
	$endings{$ending}->($s);
	my $seconds = seconds_left($s->pid);
	return "it took $seconds s" if $seconds > 1;
	return '' if $ending eq 'a closed socket';

	my $error = ($s->outcome)[1] // 'no error';
	return $error if $error !~ /canceling statement|terminating connection due to administrator/;
	return '' unless $survives;
	$s->outcome;
	my ($rows, $later) = $s->outcome;
	return $rows eq 't' ? '' : 'afterwards: ' . ($later // $rows);
}

srand($ENV{SEED} // 1);
for my $call (@calls)
{
	my @faults = grep { /: ./ } map { "$_: " . interrupt($call, $_) } (sort keys %endings) x ($ENV{SOAK} ? 30 : 2);
	is("@faults" . crashes_in($node), '', $call) or die 'the server may have crashed';
}

my $s = session($node, user => 'app');
$s->query('CREATE TEMP TABLE mine ()');
like($s->error_of("SELECT pg_fast_explain('SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(1000)', true)"), qr/terminating/, 'an explained query ends its own backend');
wait_for_exit($s->pid);
is(overflow_sum_mismatch($monitor) . crashes_in($node), '', 'the counters add up, and the log is clean');

done_testing();

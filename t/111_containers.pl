# Tests pg_fastps in places where the server's processes are not visible in /proc: on the host of the server's
# container, in a sidecar container, and where /proc hides them, as hidepid does. Linux namespaces serve as containers.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

# Each of these prefixes runs the command that follows it in new namespaces. The first gives the command its own pids
# and /proc, and needs no setup command, hence 'true'. The second gives the command an empty /dev/shm.
my @in_container = in_namespaces('true', qw(--pid --fork --kill-child --mount-proc));
plan skip_all => 'the kernel does not allow a new pid namespace' unless @in_container;
my @with_other_shm = in_namespaces('mount -t tmpfs other /dev/shm');

my $node = new_node('container');

# Runs pg_fastps behind a prefix such as @in_container, and returns what run_program() returns.
sub fastps_with_prefix
{
	my ($prefix, @arguments) = @_;
	return run_program(@$prefix, 'pg_fastps', '-D', $node->data_dir, @arguments);
}

# Checks that pg_fastps explains its failure when it does not share /dev/shm with the server. $server describes the
# server in the names of the assertions.
sub check_other_shm_error
{
	my ($server) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $errors, $status) = fastps_with_prefix(\@with_other_shm);
	like($errors, qr{another /dev/shm}, "pg_fastps reports that $server uses another /dev/shm");
	is($status, 2, "pg_fastps exits with 2 if $server uses another /dev/shm");
	return;
}

# Start the server in a container, and make one session block another.
my $container = IPC::Run::start([ @in_container, 'postgres', '-D', $node->data_dir ], '>&', $node->logfile);

END
{
	local $?;    # keeps the exit status of the test
	$container->kill_kill if $container;
}

my $monitor = wait_until('the server accepts connections', sub { eval { session($node) } });
$monitor->query('CREATE EXTENSION pg_fastpaths');
my $holder = session($node, application_name => 'holder');
my $waiter = session($node, application_name => 'waiter');
$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$waiter->start('SELECT pg_advisory_xact_lock(1)');

# Returns whether pg_fastps and pg_fast_titles() list the same pids with the same process titles.
sub listing_agrees_with_sql
{
	my ($prefix) = @_;
	my $processes = decode_json(scalar fastps_with_prefix($prefix, '--json'));
	my $listed = join "\n", map { "$_->{pid}|$_->{title}" } @$processes;

	# The monitor sees itself running this query, but it was idle while pg_fastps ran.
	my $expected =
	  $monitor->query(q{SELECT pid, regexp_replace(title, 'SELECT$', 'idle') FROM pg_fast_titles() ORDER BY 1});
	return $listed eq $expected;
}

# Outside the server's container, pg_fastps can show what is on the board (our shared memory segment in /dev/shm), but
# nothing that comes from /proc. An unknown column is shown as "-".
my @places = ({ name => 'on the host', prefix => [] }, { name => 'in a sidecar', prefix => \@in_container });
for my $place (@places)
{
	my $where = $place->{name};
	my $prefix = $place->{prefix};

	my (undef, $errors, $status) = fastps_with_prefix($prefix);
	is($status, 0, "$where, pg_fastps finds the running server") or next;
	like($errors, qr/pids are .*container/, "$where, pg_fastps warns that the pids are those of the container");
	eventually_ok(sub { listing_agrees_with_sql($prefix) },
		"$where, pg_fastps lists the same processes as pg_fast_titles()");

	my $holder_row = fastps_with_prefix($prefix, '-o', 'app=,rss=,stat=,time=,comm=,lstart=', '-p', $holder->pid);
	like($holder_row, qr/^holder( +-){5}$/, "$where, the columns that come from /proc are unknown");

	# The postmaster has pid 1 in its container. Everywhere else, pid 1 is an unrelated process.
	my $postmaster_row = fastps_with_prefix($prefix, '-o', 'type=,ppid=,args=', '-p', 1);
	like($postmaster_row, qr/^postmaster +- -$/, "$where, no column is read from another process with the same pid");

	(undef, $errors, $status) = fastps_with_prefix($prefix, '-C', 'postgres');
	like($errors, qr/-C /, "$where, pg_fastps reports that -C cannot be used");
	is($status, 2, "$where, -C exits with 2");

	eventually_like(
		sub { scalar fastps_with_prefix($prefix, '--blockers') },
		qr/holder.*\n \\_ .*waiter/,
		"$where, --blockers shows the waiter below the holder");

	my $metrics = fastps_with_prefix($prefix, '--metrics');
	like($metrics, qr/^pg_fastpaths_collector_up\S+ 1$/m, "$where, --metrics reports that the collector is running");

	(undef, $errors, $status) = fastps_with_prefix($prefix, '--crash');
	like($errors, qr/no crash is on record/, "$where, --crash reports that there has been no crash");
	is($status, 2, "$where, --crash exits with 2 if there has been no crash");
}

check_other_shm_error('a server in a container');

# Kill the container while a sidecar runs --watch. The refresh interval is far longer than the test may take, so --watch
# has to notice the server's death between two refreshes.
my $watch_output = '';
my $watch_errors = '';
my $watch = IPC::Run::start([ @in_container, 'pg_fastps', '-D', $node->data_dir, '--watch=100000' ],
	'>', \$watch_output, '2>', \$watch_errors, IPC::Run::timeout(180));

# The first listing has been printed once the output has the checkpointer.
$watch->pump until $watch_output =~ /checkpointer/ || !$watch->pumpable;
my $container_pid = $container->{KIDS}[0]{PID};
kill 'KILL', $container_pid;
$watch->finish;
like($watch_errors, qr/is gone/, '--watch in a sidecar reports that the server of a killed container is gone');
is($watch->result, 2, '--watch in a sidecar exits with 2 when the container is killed');

my $crash_report = fastps($node, '--crash');
like($crash_report, qr/First to die: the postmaster/, '--crash says that the postmaster of a killed container died');
like($crash_report, qr/First to die: .* holder /s, '--crash lists the sessions of a killed container');

# Start the server outside any container, so that its pids are valid here. Then hide two of its processes in /proc.
# The killed postmaster's lock file has to go, because its pid of 1 belongs to a live process here.
unlink $node->data_dir . '/postmaster.pid';
wait_until('the server starts', sub { $node->start(fail_ok => 1) });
my $client = session($node, application_name => 'web');
my $client_pid = $client->pid;
my @with_hidden_processes =
  in_namespaces("mount -t tmpfs hidden /proc/$node->{_pid} && mount -t tmpfs hidden /proc/$client_pid");
my ($output, $errors, $status) = fastps_with_prefix(\@with_hidden_processes, '-o', 'app=,rss=', '-p', $client_pid);
like($output, qr/\Aweb +-\n\z/, 'a process that /proc hides is listed with only the columns from the board');
like($errors, qr{\Apg_fastps: /proc hides}, 'pg_fastps warns that /proc hides the server');
is($status, 0, 'pg_fastps exits with 0 although /proc hides the server');

check_other_shm_error('a server in the same pid namespace');

done_testing();

# Tests that a server with our library makes no system call that a stock server does not make, by running both under
# strace. This matters because a hardened service kills any process that makes a call outside its allowed list.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

sub strace_works
{
	return 0 unless has_program('strace');
	my (undef, undef, $status) = run_program(qw(strace -o /dev/null true));
	return $status == 0;
}

plan skip_all => 'this needs strace' unless strace_works();
plan skip_all => 'a sanitizer or an emulator makes calls of its own' if $ENV{SANITIZE} || $ENV{EMULATOR};

my $traced_server;

END
{
	local $?;
	$traced_server->kill_kill if $traced_server;
}

# Starts the server under strace, passes a session to the code, and stops the server. Returns the names of the system
# calls that any of the server's processes made.
sub trace_server
{
	my ($node, $summary_name, $code) = @_;
	my $summary_file = $node->basedir . "/$summary_name";

	# These options make strace follow child processes, and write a summary with only the name of each call.
	my @command = (qw(strace -f -c -U name -o), $summary_file, 'postgres', '-D', $node->data_dir);
	$traced_server = IPC::Run::start(\@command, '2>>', $node->logfile);
	my $monitor = wait_until('the server accepts connections', sub { eval { session($node) } });

	$code->($monitor);

	my ($postmaster_pid) = slurp_file($node->data_dir . '/postmaster.pid') =~ /\A(\d+)/;
	kill 'INT', $postmaster_pid;
	$traced_server->finish;
	my @system_calls = slurp_file($summary_file) =~ /^([a-z]\w+)$/mg;
	return @system_calls;
}

# Waits until our background workers have stored the lock wait on "orders". Then calls our SQL functions, except for
# pg_fast_explain() and pg_fast_check(), and checks the permissions of the board (our shared memory segment).
sub use_and_check_extension
{
	my ($monitor) = @_;
	$monitor->query('CREATE EXTENSION pg_fastpaths');
	wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_episodes() WHERE waits_for LIKE '%orders'");
	for my $call (calls_of_all_functions($monitor))
	{
		$monitor->query($call) unless $call =~ /explain|check/;
	}

	my $board = $monitor->query('SELECT board FROM pg_fast_info');
	my $permissions = sprintf '%o', (stat $board)[2] & 0777;
	is($permissions, '640', 'the group may read the board of a server that allows group access');
	return;
}

# Takes a running server through ordinary statements, a lock wait and a crash. The statements are varied in order to
# cover more of a stock server's system calls. For example, log_statement_stats makes it call getrusage().
sub run_workload
{
	my ($node, $monitor, $has_library) = @_;
	$monitor->query('CREATE TABLE orders (a int); INSERT INTO orders VALUES (1); TRUNCATE orders');
	$monitor->query('SELECT pg_sleep(0.01); SET log_statement_stats = on; SELECT; RESET log_statement_stats');

	my $holder = session($node);
	my $waiter = session($node);
	$holder->query('BEGIN; LOCK orders');
	$waiter->start('TABLE orders');
	wait_for_lock($monitor, $waiter->pid);
	use_and_check_extension($monitor) if $has_library;
	end_sessions($waiter);

	kill 'KILL', $holder->pid;
	wait_for_restart($node, 1);
	return;
}

# Traces a new server through the workload, and then through a second start, at which our library loads the file that
# it wrote at the stop. Returns a hash whose keys are the system calls.
sub system_calls_of_server
{
	my ($node_name, $libraries) = @_;
	my $node = new_node(
		$node_name,
		"shared_preload_libraries = '$libraries'",
		'restart_after_crash = on',
		'fsync = on',
		{ extra => ['--allow-group-access'] });
	my $workload = sub {
		my ($monitor) = @_;
		run_workload($node, $monitor, $libraries ne '');
	};
	my @system_calls = trace_server($node, 'first_start.strace', $workload);
	my $no_workload = sub { };
	push @system_calls, trace_server($node, 'second_start.strace', $no_workload);
	return map { $_ => 1 } @system_calls;
}

my %stock_calls = system_calls_of_server('stock', '');
my %calls_with_library = system_calls_of_server('with_library', 'pg_fastpaths');
cmp_ok(scalar keys %stock_calls, '>', 40, 'strace lists more than 40 system calls for a stock server');

# A stock server makes these calls too, but not in every run.
$stock_calls{clock_gettime} = 1;      # when the kernel has no vDSO for its clock
$stock_calls{clock_nanosleep} = 1;    # when the server sleeps before a retry
$stock_calls{restart_syscall} = 1;    # when a signal interrupts a sleep

my @extra_calls = grep { !$stock_calls{$_} } sort keys %calls_with_library;
is_deeply(\@extra_calls, [], 'a server with our library makes only the system calls of a stock server');

done_testing();

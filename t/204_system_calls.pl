# A hardened service kills a process for a system call that is not on its list. So the server must make no call
# with our library that it would not need without it. strace tells which calls it makes.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs strace' unless has_program('strace') && (run_program(qw(strace -o /dev/null true)))[2] == 0;
plan skip_all => 'a sanitizer or an emulator makes calls of its own' if $ENV{SANITIZE} || $ENV{EMULATOR};

my $server;
END { local $?; $server->kill_kill if $server; }

# Takes a server through a queue, a crash, a stop and a second start. Returns the calls that it made.
sub calls_of_server
{
	my ($name, $libraries) = @_;
	my $node = new_node($name, "shared_preload_libraries = '$libraries'", 'restart_after_crash = on', 'fsync = on',
		{ extra => ['--allow-group-access'] });
	my %calls;
	for my $start (1, 2)
	{
		my $summary = $node->basedir . "/calls$start";
		$server = IPC::Run::start([ qw(strace -f -c -U name -o), $summary, 'postgres', '-D', $node->data_dir ], '2>>', $node->logfile);
		my $monitor = wait_until('it is up', sub { eval { session($node) } });
		if ($start == 1)
		{
			$monitor->query('CREATE TABLE orders (a int); INSERT INTO orders VALUES (1); TRUNCATE orders');
			$monitor->query('SELECT pg_sleep(0.01); SET log_statement_stats = on; SELECT; RESET log_statement_stats');
			my ($holder, $waiter) = map { session($node) } 1 .. 2;
			$holder->query('BEGIN; LOCK orders');
			wait_for_lock($monitor, $waiter->start('TABLE orders')->pid);
			if ($libraries ne '')
			{
				$monitor->query('CREATE EXTENSION pg_fastpaths');
				wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_episodes() WHERE waits_for LIKE '%orders'");
				$monitor->query($_) for grep { !/explain|check/ } calls_of_all_functions($monitor);
				my $board = $monitor->query('SELECT board FROM pg_fast_info');
				is(sprintf('%o', (stat $board)[2] & 0777), '640', 'with group access, the group may read the board');
			}
			end_sessions($waiter);
			kill 'KILL', $holder->pid;
			wait_for_restart($node, 1);
		}
		kill 'INT', slurp_file($node->data_dir . '/postmaster.pid') =~ /\A(\d+)/;
		$server->finish;
		$calls{$_} = 1 for slurp_file($summary) =~ /^([a-z]\w+)$/mg;
	}
	return \%calls;
}

my $stock = calls_of_server('stock', '');
my $ours = calls_of_server('ours', 'pg_fastpaths');
cmp_ok(scalar keys %$stock, '>', 40, 'strace lists the calls of a stock server');

# A stock server makes these too, but not in every run: the first where the kernel has no vDSO for its clock,
# the second when it retries something, and the last when a signal interrupts a sleep.
$stock->{$_} = 1 for qw(clock_gettime clock_nanosleep restart_syscall);
is_deeply([ grep { !$stock->{$_} } sort keys %$ours ], [], 'with our library, the server makes no other call');

done_testing();

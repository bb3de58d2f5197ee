# How much of /dev/shm we take, by the kernel's count, on a file system of our own.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

sub with_shm { return in_namespaces("mount -t tmpfs -o size=$_[0] small /dev/shm"); }
plan skip_all => 'this kernel gives us no /dev/shm of our own' unless with_shm('1m');

# The logger outlives a crash, and with it whatever it has mapped.
my $node = new_node('shm', 'max_connections = 100', 'max_wal_senders = 10', 'wal_level = replica', 'restart_after_crash = on',
	'dynamic_shared_memory_type = mmap', 'logging_collector = on', "log_filename = 'log'");
my $log = $node->data_dir . '/log/log';
my $server;
END { local $?; $server->kill_kill if $server; }

sub connect_when_up { return wait_until('it is up', sub { eval { session($node) } }); }

sub start_with_shm
{
	$server->signal('INT'), $server->finish if $server;
	unlink $log;
	$server = IPC::Run::start([ with_shm($_[0]), 'postgres', '-D', $node->data_dir ], '>&', $node->logfile);
	wait_until('the log is written', sub { -e $log && slurp_file($log) =~ /ready to accept/ });
	return connect_when_up();
}
sub logs { return slurp_file($node->logfile) . slurp_file($log); }

sub mib_used
{
	my ($blocks, $free, $size) = split ' ', $_[0]->query(
		"CREATE TEMP TABLE df (line text); COPY df FROM PROGRAM 'stat -f -c \"%b %f %S\" /dev/shm'; TABLE df; DROP TABLE df");
	return ($blocks - $free) * $size / 2**20;
}

my $s = start_with_shm('64m');
for my $crashes (0 .. 2)
{
	wait_until('the past has been taken over', sub { mib_used($s) <= 16 });
	cmp_ok(mib_used($s), '<=', 16, "after $crashes crashes we take at most 16 MiB");
	kill 'KILL', $s->pid;
	wait_until('it has restarted', sub { $crashes + 1 == (() = slurp_file($log) =~ /reinitializing/g) });
	$s = connect_when_up();
}
unlike(logs(), qr/quarter/, "Docker's 64 MB draws no warning");

start_with_shm('24m');
like(logs(), qr/WARNING.*over a quarter of \/dev\/shm/, 'a smaller one does');

$s = start_with_shm('2m');
$s->query('CREATE EXTENSION pg_fastpaths');
like(logs(), qr/could not create its board.*No space left/, 'one that is too small is a warning too');
SKIP:
{
	skip 'only a forked child has a board without a name', 1 unless children_are_forked();
	is($s->query('SELECT board, requests > 0 FROM pg_fast_info, pg_fast_locks'), 'NULL|t', '... and we still count');
}
$server->signal('INT');
$server->finish;

done_testing();

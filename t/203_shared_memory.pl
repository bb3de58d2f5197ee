# Tests how much of /dev/shm the board (our shared memory segment) uses, and what happens when /dev/shm is small. The
# server runs in a mount namespace with a /dev/shm of its own, so that the count of used blocks covers nothing else.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# Returns a command prefix that gives the command a private /dev/shm of this size.
sub with_private_shm
{
	my ($size) = @_;
	return in_namespaces("mount -t tmpfs -o size=$size small /dev/shm");
}

plan skip_all => 'this kernel does not allow a private /dev/shm' unless with_private_shm('1m');

# The server's own dynamic shared memory is kept out of /dev/shm. The logging collector is on because that process
# survives a crash: if it kept an old board mapped, the kernel could not free the board, and the test would fail.
my $node = new_node(
	'shm',
	'max_connections = 100',
	'max_wal_senders = 10',
	'wal_level = replica',
	'restart_after_crash = on',
	'dynamic_shared_memory_type = mmap',
	'logging_collector = on',
	"log_filename = 'log'");
my $logger_file = $node->data_dir . '/log/log';
my $server;

END
{
	local $?;
	$server->kill_kill if $server;
}

sub connect_when_ready
{
	return wait_until('the server accepts connections', sub { eval { session($node) } });
}

# Starts the server with a /dev/shm of this size, and returns a session.
sub start_server
{
	my ($shm_size) = @_;
	unlink $logger_file;
	my @command = (with_private_shm($shm_size), 'postgres', '-D', $node->data_dir);
	$server = IPC::Run::start(\@command, '>&', $node->logfile);
	wait_until('the log says that the server is ready',
		sub { -e $logger_file && slurp_file($logger_file) =~ /ready to accept/ });
	return connect_when_ready();
}

sub stop_server
{
	$server->signal('INT');
	$server->finish;
	return;
}

# The server writes to its standard error until the logging collector has started, so there are two files to read.
sub whole_log
{
	return slurp_file($node->logfile) . slurp_file($logger_file);
}

sub count_crash_restarts
{
	my @messages = slurp_file($logger_file) =~ /reinitializing/g;
	return scalar @messages;
}

# Returns how many MiB of the server's /dev/shm are in use. The backend runs stat, because the test itself is outside
# the server's mount namespace.
sub used_shm_mib
{
	my ($session) = @_;
	my $stat_output = $session->query(<<'SQL');
CREATE TEMP TABLE stat_output (line text);
COPY stat_output FROM PROGRAM 'stat -f -c "%b %f %S" /dev/shm';
TABLE stat_output;
DROP TABLE stat_output
SQL
	my ($total_blocks, $free_blocks, $block_size) = split ' ', $stat_output;
	return ($total_blocks - $free_blocks) * $block_size / 2**20;
}

# Docker gives a container 64 MB by default. The board of the last crash is kept, and docs/install.md promises that both
# boards together take under 18 MiB. The usage is higher for a moment after a restart, until the sampled history has
# been copied to the new board and cut off the old board.
my $session = start_server('64m');
my $limit = 18;
for my $crash_count (0 .. 2)
{
	wait_until("the old board's history has been freed", sub { used_shm_mib($session) <= $limit });
	cmp_ok(used_shm_mib($session), '<=', $limit, "after $crash_count crashes, at most $limit MiB of /dev/shm are in use");

	kill 'KILL', $session->pid;
	wait_until('the server has restarted', sub { count_crash_restarts() == $crash_count + 1 });
	$session = connect_when_ready();
}
unlike(whole_log(), qr/third/, 'the server does not warn about a /dev/shm of 64 MB');
stop_server();

# The board fits in 24 MB, but the server warns when the board takes more than a third of /dev/shm.
start_server('24m');
like(whole_log(), qr{WARNING.*over a third of /dev/shm}, 'the server warns about a /dev/shm of 24 MB');
stop_server();

# The board does not fit in 2 MB. The server must start all the same, with a board in anonymous shared memory.
$session = start_server('2m');
$session->query('CREATE EXTENSION pg_fastpaths');
like(whole_log(),
	qr/could not create its board.*No space left/, 'the server warns when the board does not fit in /dev/shm');
SKIP:
{
	skip 'only a forked child can use an anonymous board', 2 unless children_are_forked();
	is($session->query('SELECT board FROM pg_fast_info'), 'NULL', 'an anonymous board has no file name');
	is($session->query('SELECT requests > 0 FROM pg_fast_locks'),
		't', 'lock requests are counted on an anonymous board');
}
stop_server();

done_testing();

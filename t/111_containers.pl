# pg_fastps from where it cannot see the server's processes: a container's host, a sidecar, and under hidepid.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

my @own_pids = qw(--pid --fork --kill-child --mount-proc);
my @container = in_namespaces('true', @own_pids) or plan skip_all => 'this kernel gives us no pid namespace';

my $node = new_node('container');
my $server = IPC::Run::start([ @container, 'postgres', '-D', $node->data_dir ], '>&', $node->logfile);
END { local $?; $server->kill_kill if $server; }
my $monitor = wait_until('it is up', sub { eval { session($node) } });
$monitor->query('CREATE EXTENSION pg_fastpaths');
my ($holder, $waiter) = map { session($node, application_name => $_) } qw(holder waiter);
$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$waiter->start('SELECT pg_advisory_xact_lock(1)');

for my $place ([ 'the host', [] ], [ 'a sidecar', \@container ])
{
	my ($where, $prefix) = @$place;
	my $fastps = sub { run_program(@$prefix, 'pg_fastps', '-D', $node->data_dir, @_) };
	my $same = sub {
		my $listed = join "\n", map { "$_->{pid}|$_->{title}" } @{ decode_json(scalar $fastps->('--json')) };
		return $listed eq $monitor->query("SELECT pid, regexp_replace(title, 'SELECT\$', 'idle') FROM pg_fast_titles() ORDER BY 1");
	};
	is((($fastps->())[2]), 0, "from $where, the server is running") or next;
	ok(wait_until('the lists agree', $same), '... and has the processes that it lists itself');
	like(($fastps->())[1], qr/pids are .*container/, "... whose pids are said to be the container's");
	like(scalar $fastps->('-o', 'app=,rss=,stat=,time=,comm=,lstart=', '-p', $holder->pid), qr/^holder( +-){5}$/, "... the kernel's columns are unknown");
	like(scalar $fastps->('-o', 'type=,ppid=,args=', '-p', 1), qr/^postmaster +- -$/, '... and those of another process with that pid are not taken');
	like(join('|', $fastps->('-C', 'postgres')), qr/-C .*\|2$/s, '... so -C is refused');
	ok(wait_until('the tree is known', sub { $fastps->('--blockers') =~ /holder.*\n \\_ .*waiter/ }), '... blockers are known');
	like(scalar $fastps->('--metrics'), qr/^pg_fastpaths_collector_up\S+ 1$/m, '... there are metrics');
	like(join('|', $fastps->('--crash')), qr/no crash is on record.*\|2/s, '... and no crash');
}

my @other_shm = in_namespaces('mount -t tmpfs other /dev/shm');
like(join('|', run_program(@other_shm, 'pg_fastps', '-D', $node->data_dir)), qr{another /dev/shm.*\|2}s, 'with another /dev/shm, it says that');

my ($out, $err) = ('', '');
my $watch = IPC::Run::start([ @container, 'pg_fastps', '-D', $node->data_dir, '--watch=100000' ], '>', \$out, '2>', \$err, IPC::Run::timeout(180));
$watch->pump until $out =~ /checkpointer/ || !$watch->pumpable;
kill 'KILL', $server->{KIDS}[0]{PID};
$watch->finish;
like($watch->result . $err, qr/^2.*is gone/s, 'a sidecar that watches learns when the container is killed');
like(scalar fastps($node, '--crash'), qr/First to die: the postmaster.* holder /s, '... and then there is a crash to report');

# Here the pids are the same, and only /proc or /dev/shm differs.
unlink $node->data_dir . '/postmaster.pid';
wait_until('the server starts', sub { $node->start(fail_ok => 1) });
my $s = session($node, application_name => 'plain');
my @hidden = in_namespaces('mount -t tmpfs hidden /proc/' . $node->{_pid} . ' && mount -t tmpfs hidden /proc/' . $s->pid);
like(join('|', run_program(@hidden, 'pg_fastps', '-D', $node->data_dir, '-o', 'app=,rss=', '-p', $s->pid)),
	qr{^plain +-\n\|pg_fastps: /proc hides.*\|0$}s, 'where /proc hides the server, the board still tells');
like(join('|', run_program(@other_shm, 'pg_fastps', '-D', $node->data_dir)), qr{another /dev/shm.*\|2}s, 'another /dev/shm is told here too');

done_testing();

# The zip for Windows, under Wine. ./dev port windows puts a server with it in windows/, and a Linux one on the PATH.
use strict;
use warnings;
use lib 't/lib';
use Cwd 'getcwd';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

@ENV{qw(WINEPREFIX WINEDEBUG WINEDLLOVERRIDES)} = (getcwd . '/wine', '-all', 'mscoree,mshtml=');

# What Session and the helpers ask of a node.
package WindowsServer
{
	sub host { return '127.0.0.1'; }
	sub port { return $_[0]{port}; }
	sub logfile { return 'server.log'; }
}
my $node = bless { port => PostgreSQL::Test::Cluster::get_free_port() }, 'WindowsServer';

# Through files: what Wine starts meanwhile would keep a pipe open.
sub wine
{
	my ($program, @arguments) = @_;
	unlink 'out', 'err';
	IPC::Run::run([ 'wine', -e "windows/bin/$program.exe" ? "windows/bin/$program.exe" : $program, @arguments ], '<', '/dev/null', '>', 'out', '2>', 'err');
	return wantarray ? (slurp_file('out'), slurp_file('err'), $? >> 8) : slurp_file('out');
}
my $data = 'dätä';
sub ps { return wine('pg_fastps', '-D', $data, @_); }
sub json { return decode_json(scalar ps('--json', @_)); }
sub control { (wine('pg_ctl', '-D', $data, '-l', 'server.log', @_))[2] == 0 or die slurp_file('server.log'); return; }

my $wineserver = IPC::Run::start([qw(sh -c), 'mkdir wine && exec wineserver --foreground --persistent']);
my $wineserver_pid = $wineserver->{KIDS}[0]{PID};
END
{
	local $?;
	diag run_program(qw(tail -n 30 server.log)) . '' unless Test::More->builder->is_passing && Test::More->builder->has_plan;
	system 'wineserver', '--kill' if $wineserver;
}
wait_until('Wine is up', sub { proc_status_kb($wineserver_pid, 'VmRSS') && kernel_title($wineserver_pid) =~ /wineserver64/ });

my @settings = (@SIXTEEN_SLOTS, 'autovacuum = off', 'jit = off');
my @made = wine(qw(initdb -N -A trust --no-locale -E UTF8 -U), scalar getpwuid $>, $data);
die "@made" if $made[2] != 0;
append_to_file("$data/postgresql.conf",
	join "\n", @settings, "shared_preload_libraries = 'pg_fastpaths'", "listen_addresses = '127.0.0.1'", "port = $node->{port}", 'fsync = off', '');
control('start');
my $monitor = session($node);
note $monitor->query('SELECT version()');
$monitor->query('CREATE EXTENSION pg_fastpaths');
is($monitor->query("SELECT current_setting('update_process_title'), lock_tap, pin_tap FROM pg_fast_info"), 'off|t|t', 'it preloads, and both taps hold');

my ($rights) = wine('rights', $monitor->query('SELECT board FROM pg_fast_info'));
like($rights, qr/^O:(\S+?)D:P?\(A;;\w+;;;\1\)\(A;;(GR|CCLCRC|0x20005);;;BA\)$/, "only the server's account and administrators may read the board");

my @regress = run_program($ENV{PG_REGRESS}, '--host=127.0.0.1', "--port=$node->{port}", '--bindir=' . pg_config('bindir'),
	qw(--encoding=UTF8 --no-locale), map { m{(\w+)\.out} } glob 'expected/*.out');
is($regress[2], 0, 'pg_regress passes') or diag substr slurp_file('regression.diffs'), 0, 2000;

my $linux = start_node('linux', @settings);
set_up_cases($_, @CASES) for $node, $linux;
for my $name (@CASES)
{
	my @counts = map { my $s = warm_up(session($_), $name); lock_counts(session($_), $s, sub { run_case($s, $name) }) } $node, $linux;
	is_deeply($counts[0], $counts[1], "$name: $counts[1]{overflows} overflows, and all other counts, as on Linux");
}
$linux->stop;
like($monitor->query('SELECT string_agg(kind, $$ $$) FROM pg_fast_advice()'), qr/unpruned_partitions/, 'there is advice');
like($monitor->error_of("SELECT pg_fast_check('SELECT 1 / random()::int / 0', true)"), qr/division by zero/, 'an error passes through our frames');

# One request of a process is one reply of wineserver, which stands in for the kernel.
my $busy = session($node);
my $calls_with = sub {
	$busy->query($_) for "SET update_process_title = $_[0]", "SET pg_fastpaths.track_titles = $_[1]";
	my $writes = sub { (slurp_file("/proc/$wineserver_pid/io") =~ /^syscw: (\d+)/m)[0] };
	my $before = $writes->();
	$busy->start('SELECT 1') for 1 .. 1000;
	$busy->finish for 1 .. 1000;
	return ($writes->() - $before) / 1000;
};
my ($none, $ours, $servers) = map { my $mode = $_; (sort { $a <=> $b } map { $calls_with->(@$mode) } 1 .. 5)[0] } [qw(off off)], [qw(off on)], [qw(on off)];
cmp_ok(abs($ours - $none), '<', 0.5, "our titles make no kernel call: $ours for a transaction, and $none without any");
cmp_ok($servers - $none, '>', 3, "... and the server's do: $servers");

$monitor->query('CREATE ROLE "zoë" LOGIN SUPERUSER');
my @queue = create_lock_queue($node, $monitor, '/* größer */');
my ($root, $alter) = map { $_->pid } @queue;
my $named = session($node, user => 'zoë');
like($monitor->query("SELECT title, wait_event, blocked_by FROM pg_fast_titles() WHERE pid = $alter"),
	qr/^postgres: \S+ postgres 127\.0\.0\.1\(\d+\) ALTER TABLE waiting\|relation\|\{$root\}$/, 'SQL has the title, the wait and the blocker');
is($monitor->query('SELECT count(*) FROM pg_stat_activity a LEFT JOIN pg_fast_titles() t USING (pid) WHERE a.backend_type IS DISTINCT FROM t.backend_type'),
	0, '... and the type of every process');
is($monitor->query('SELECT count(*) > 0, count(unmap_ms), count(mapped_bytes) FROM pg_fast_exits'), 't|0|0', 'unmapping is not known');

my $stood = $monitor->query("SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC' - interval '0.5 s', 'YYYY-MM-DD HH24:MI:SS.MSZ')");
wait_for_history_of_now($monitor);
is((ps(qw(--record päst.db --once)))[2], 0, 'it records');
like(scalar wine(qw(pg_fastps --from päst.db --blockers --at), $stood), qr/$root .*idle in transaction.*\n.*$alter /, '... and the recording has the queue');
like((ps(qw(--report päst.db)))[1], qr/would overwrite/, '... and is safe from --report');
unlike((wine(qw(pg_fastps --top --from windows)))[1], qr/No such device/, "an error of Windows is not taken for one of C");
{
	local $ENV{TZ} = 'America/New_York';
	my ($first) = ps('--top') =~ /from (\S+ \S+ \S+) to/;
	like($first, qr/ [-+]\d{4}$/, 'a time has an offset, also under a TZ that Windows cannot read');
	unlike((ps('--at', $first))[1], qr/cannot read/, '... and can be given back');
}
like((ps('--at', $_))[1], qr/outside what is kept/, "$_ is outside what is kept") for '1960-01-01 00:00', '9000-01-01';
like(scalar ps(qw(--top --by wait)), qr/Lock:relation/, '--top has the wait');
is((ps(qw(--report past.html)))[2] . (slurp_file('past.html') =~ /ALTER TABLE orders/), '01', '--report has the statement');
like(scalar ps('aux'), qr/ \d\d:\d\d +\d+:\d\d postgres: zoë postgres \S+ idle$/m, 'aux has times and UTF-8');
is(scalar ps('-p', $alter, '-o', 'tty=,pgid=,uid=') =~ s/\s+//gr, '---', '... and nothing where Windows has nothing');
like(scalar ps(qw(-C postgres -o pid=)), qr/ $alter$/m, '-C takes the name that it has elsewhere');
like((ps(qw(-u 1)))[1], qr/no operating-system user/, '... and -u no number');
like(scalar wine(qw(pg_fastps --metrics)), qr/^pg_fastpaths_processes\{.*\/$data",.*state="waiting"\} 2$/m, '--metrics finds the server by itself');
unlike(scalar ps('--metrics'), qr/page_table_bytes/, '... and leaves out what is not known');

# Few enough connections to take them all.
control(qw(stop -m fast));
like((ps())[1], qr/no server is running/, 'after a stop there is no board');
like(scalar ps('--top'), qr/ALTER TABLE orders/, 'after a stop, pg_fastps reads the saved history');
append_to_file("$data/postgresql.conf", "max_connections = 5\nmax_locks_per_transaction = 64\n");
$data = 'DÄTÄ';
control('start');
is(join('|', ps(qw(--record päst.db --once))), '||0', 'the recorder knows its server under another spelling');
$monitor = session($node);
is($monitor->query("SELECT count(*) > 0 FROM pg_fast_episodes() WHERE pid = $alter"), 't', 'the next start has loaded the saved history');
$monitor->query('DROP TABLE orders');
@queue = create_lock_queue($node, $monitor, '/* größer */');
($root, $alter) = map { $_->pid } @queue;
my $last = session($node);
like(eval { session($node) } // $@, qr/too many clients|connection lost/, 'all connections are taken');
is(join('|', map { ref ? "@$_" : $_ } @{ json('-p', $alter)->[0] }{qw(activity wait_event waits_for blocked_by query)}),
	"ALTER TABLE waiting|relation|AccessExclusiveLock on orders|$root|ALTER TABLE orders ADD note text /* gr\x{f6}\x{df}er */", '... and pg_fastps has all of a waiter');
like(scalar ps('--blockers'), qr/^ *$root .*\n *\\_ $alter .*\n +\\_ /m, '... and the tree');

wine(qw(taskkill /f /pid), $root);
wait_for_restart($node, 1);
like(scalar ps('--crash'), qr/PID $root.*ALTER TABLE orders/s, '--crash tells who died, and what ran');
$monitor = session($node);
wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_episodes() WHERE pid = $alter");
ok(scalar(grep { $_->{pid} == $monitor->pid } @{ json() }), 'the new board has the past, and the new processes');
control(qw(stop -m immediate));
like((ps('--crash'))[1], qr/no crash is on record.*postmaster's exit/, 'the record goes with the postmaster');

done_testing();

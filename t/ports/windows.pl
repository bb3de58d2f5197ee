# This file tests the Windows build under Wine. "./dev port windows" installs our zip file into a Windows server in the
# directory windows/. It also puts a Linux server on the PATH, whose lock counts the Windows server must match.
use strict;
use warnings;
use lib 't/lib';
use Cwd 'getcwd';
use Fastpaths;
use JSON::PP 'decode_json';
use List::Util 'min';
use Test::More;

$ENV{WINEPREFIX} = getcwd() . '/wine';
$ENV{WINEDEBUG} = '-all';
$ENV{WINEDLLOVERRIDES} = 'mscoree,mshtml=';    # keeps Wine from offering to install Mono and Gecko

# This class has the few methods of PostgreSQL::Test::Cluster that Session.pm and Fastpaths.pm need here.
package WindowsServer
{
	sub host
	{
		return '127.0.0.1';
	}

	sub port
	{
		my ($self) = @_;
		return $self->{port};
	}

	sub logfile
	{
		return 'server.log';
	}
}
my $node = bless { port => PostgreSQL::Test::Cluster::get_free_port() }, 'WindowsServer';

# These names are not ASCII, to test how paths are passed to Windows. A recording is an SQLite file into which pg_fastps
# copies the server's sampled activity history.
my $data_dir = 'dätä';
my $recording = 'recording_ä.db';

# Runs a program from windows/bin, or else one of Wine's own programs. Returns a hash of stdout, stderr and status. The
# output goes to files, because a process that the program leaves running would keep a pipe open.
sub run_in_wine
{
	my ($program, @arguments) = @_;
	my $path = "windows/bin/$program.exe";
	$path = $program unless -e $path;
	unlink 'out', 'err';
	IPC::Run::run([ 'wine', $path, @arguments ], '<', '/dev/null', '>', 'out', '2>', 'err');
	my $status = $? >> 8;
	return { stdout => slurp_file('out'), stderr => slurp_file('err'), status => $status };
}

sub windows_fastps
{
	my (@arguments) = @_;
	return run_in_wine('pg_fastps', '-D', $data_dir, @arguments);
}

# Returns the list of processes that pg_fastps --json prints.
sub windows_fastps_json
{
	my (@arguments) = @_;
	my $json = windows_fastps('--json', @arguments)->{stdout};
	return @{ decode_json($json) };
}

sub windows_pg_ctl
{
	my (@arguments) = @_;
	my $result = run_in_wine('pg_ctl', '-D', $data_dir, '-l', 'server.log', @arguments);
	die slurp_file('server.log') if $result->{status} != 0;
	return;
}

# ---- Starting Wine and the server ----

my $wineserver = IPC::Run::start([ 'sh', '-c', 'mkdir wine && exec wineserver --foreground --persistent' ]);
my $wineserver_pid = $wineserver->{KIDS}[0]{PID};

# At the end, show the server's log if the test has failed or died, and stop Wine.
END
{
	local $?;
	my $builder = Test::More->builder;
	my $has_passed = $builder->is_passing && $builder->has_plan;
	diag(scalar run_program(qw(tail -n 30 server.log))) unless $has_passed;
	system 'wineserver', '--kill' if $wineserver;
}

# The process starts as a shell, and has become Wine's server once its title names wineserver64.
wait_until('Wine has started',
	sub { proc_status_kb($wineserver_pid, 'VmRSS') && kernel_title($wineserver_pid) =~ /wineserver64/ });

my $os_user = getpwuid $>;
my $initdb = run_in_wine(qw(initdb -N -A trust --no-locale -E UTF8 -U), $os_user, $data_dir);
die "initdb exited with $initdb->{status}: $initdb->{stdout} $initdb->{stderr}" if $initdb->{status} != 0;

my @common_settings = (@SIXTEEN_SLOTS, 'autovacuum = off', 'jit = off');
append_to_file("$data_dir/postgresql.conf", "$_\n") for @common_settings;
append_to_file("$data_dir/postgresql.conf", <<"CONF");
shared_preload_libraries = 'pg_fastpaths'
listen_addresses = '127.0.0.1'
port = $node->{port}
fsync = off
CONF
windows_pg_ctl('start');

my $monitor = session($node);
note $monitor->query('SELECT version()');
$monitor->query('CREATE EXTENSION pg_fastpaths');
is($monitor->query('SHOW update_process_title'), 'off', 'update_process_title is off by default on Windows');

# A tap is a callback of ours in a private hash table of the server, which observes lock requests or buffer pins.
is($monitor->query('SELECT lock_tap FROM pg_fast_info'), 't', 'the lock tap passes its checks');
is($monitor->query('SELECT pin_tap FROM pg_fast_info'), 't', 'the pin tap passes its checks');

# rights.exe, which is built from test/windows_rights.cpp, prints the security descriptor of the board (our shared
# memory segment) in SDDL. It must have two entries: one for the owner (O:), and one that lets the built-in
# administrators (BA) read. The pattern allows three spellings of the right to read.
my $board_name = $monitor->query('SELECT board FROM pg_fast_info');
like(
	run_in_wine('rights', $board_name)->{stdout},
	qr/^O:(\S+?)D:P?\(A;;\w+;;;\1\)\(A;;(GR|CCLCRC|0x20005);;;BA\)$/,
	"only the server's account and administrators may read the board");

# rights.exe starts a process that nobody may open, and lets it hold a segment.
SKIP:
{
	my $verdict = run_in_wine('rights', '--denied-holder')->{stdout};
	skip "this Wine ignores the access list of a process", 1 if $verdict eq 'not denied';
	is($verdict, 'held', 'a process that cannot be opened counts as running');
}

# ---- SQL functions ----

# Run the regression tests against the Windows server, with the Linux pg_regress and psql.
my @regress_tests = map { m{(\w+)\.out} } glob 'expected/*.out';
my @regress_options =
  ('--host=127.0.0.1', "--port=$node->{port}", '--bindir=' . pg_config('bindir'), '--encoding=UTF8', '--no-locale');
my (undef, undef, $regress_status) = run_program($ENV{PG_REGRESS}, @regress_options, @regress_tests);
is($regress_status, 0, 'pg_regress passes') or diag substr(slurp_file('regression.diffs'), 0, 2000);

# Returns the lock counters for one run of a case, in a warmed-up session on the given server.
sub lock_counts_of_case
{
	my ($server, $case) = @_;
	my $session = warm_up(session($server), $case);
	return lock_counts(session($server), $session, sub { run_case($session, $case) });
}

# Run each case (a workload in test/cases that needs more than the 16 fast-path slots) on both servers.
my $linux_node = start_node('linux', @common_settings);
set_up_cases($node, @CASES);
set_up_cases($linux_node, @CASES);
for my $case (@CASES)
{
	my $windows_counts = lock_counts_of_case($node, $case);
	my $linux_counts = lock_counts_of_case($linux_node, $case);
	is_deeply($windows_counts, $linux_counts,
		"$case has the same lock counts as on Linux ($linux_counts->{overflows} overflows)");
}
$linux_node->stop;
like(
	$monitor->query(q{SELECT string_agg(kind, ' ') FROM pg_fast_advice()}),
	qr/unpruned_partitions/,
	'the advice reports the unpruned partitions');

# The server raises an error with longjmp(), which here has to cross our C++ functions.
like(
	$monitor->error_of("SELECT pg_fast_check('SELECT 1 / random()::int / 0', true)"),
	qr/division by zero/,
	'an error inside pg_fast_check() reaches the client');

# ---- The cost of process titles ----

# The server's own titles (update_process_title) need kernel calls. Ours (track_titles) are only written to the board.

# Under Wine, wineserver does the work of the Windows kernel, and writes one reply for each call that a process makes.
sub count_kernel_calls
{
	my ($writes) = slurp_file("/proc/$wineserver_pid/io") =~ /^syscw: (\d+)/m;
	return $writes;
}

my $busy_session = session($node);

# Returns the kernel calls for each transaction under the given settings. Other processes make calls too, so the result
# is the lowest of five measurements.
sub kernel_calls_per_transaction
{
	my (%settings) = @_;
	my $transactions = 1000;
	my @measurements;
	for (1 .. 5)
	{
		$busy_session->query("SET update_process_title = $settings{update_process_title}");
		$busy_session->query("SET pg_fastpaths.track_titles = $settings{track_titles}");
		my $calls_before = count_kernel_calls();
		$busy_session->start('SELECT 1') for 1 .. $transactions;
		$busy_session->finish for 1 .. $transactions;
		my $calls = count_kernel_calls() - $calls_before;
		push @measurements, $calls / $transactions;
	}
	return min(@measurements);
}

my $calls_without_titles = kernel_calls_per_transaction(update_process_title => 'off', track_titles => 'off');
my $calls_with_our_titles = kernel_calls_per_transaction(update_process_title => 'off', track_titles => 'on');
my $calls_with_server_titles = kernel_calls_per_transaction(update_process_title => 'on', track_titles => 'off');
note "kernel calls for each transaction: $calls_without_titles without titles, "
  . "$calls_with_our_titles with our titles, $calls_with_server_titles with the server's titles";
cmp_ok(abs($calls_with_our_titles - $calls_without_titles), '<', 0.5, 'our titles add no kernel call to a transaction');
cmp_ok($calls_with_server_titles - $calls_without_titles,
	'>', 3, "the server's titles add more than three kernel calls to a transaction");

# ---- A lock queue, as SQL and pg_fastps show it ----

# An idle transaction blocks an ALTER TABLE, which blocks a reader. The statement has a comment that is not ASCII, and
# one more session belongs to a role whose name is not ASCII.
$monitor->query('CREATE ROLE "zoë" LOGIN SUPERUSER');
my @queue = create_lock_queue($node, $monitor, '/* größer */');
my $blocker_pid = $queue[0]->pid;
my $alter_pid = $queue[1]->pid;
my $non_ascii_session = session($node, user => 'zoë');

my ($title, $wait_event, $blocked_by) =
  split /\|/, $monitor->query("SELECT title, wait_event, blocked_by FROM pg_fast_titles() WHERE pid = $alter_pid");
like(
	$title,
	qr/^postgres: \S+ postgres 127\.0\.0\.1\(\d+\) ALTER TABLE waiting$/,
	'pg_fast_titles() has the title of a blocked backend');
is($wait_event, 'relation', 'pg_fast_titles() has the wait event of a blocked backend');
is($blocked_by, "{$blocker_pid}", 'pg_fast_titles() has the blocker of a blocked backend');
is($monitor->query(<<'SQL'), 0, 'pg_fast_titles() agrees with pg_stat_activity about the type of every process');
SELECT count(*) FROM pg_stat_activity a LEFT JOIN pg_fast_titles() t USING (pid)
WHERE a.backend_type IS DISTINCT FROM t.backend_type
SQL

# The sessions that ran the cases above have exited by now.
cmp_ok($monitor->query('SELECT count(*) FROM pg_fast_exits'), '>', 0, 'pg_fast_exits has rows');
is($monitor->query('SELECT count(unmap_ms) FROM pg_fast_exits'), 0, 'unmap_ms is always NULL on Windows');
is($monitor->query('SELECT count(mapped_bytes) FROM pg_fast_exits'), 0, 'mapped_bytes is always NULL on Windows');

# Record the activity history, and read the queue back from the recording.
my $time_of_queue = $monitor->query(
	"SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC' - interval '0.5 s', 'YYYY-MM-DD HH24:MI:SS.MSZ')");
wait_for_history_to_catch_up($monitor);
is(windows_fastps('--record', $recording, '--once')->{status}, 0, '--record succeeds');
like(
	run_in_wine('pg_fastps', '--from', $recording, '--blockers', '--at', $time_of_queue)->{stdout},
	qr/$blocker_pid .*idle in transaction.*\n.*$alter_pid /,
	'the recording has the lock queue');
like(
	windows_fastps('--report', $recording)->{stderr},
	qr/would overwrite/,
	'--report refuses to overwrite a recording');

# Opening the directory "windows" as a recording fails with a Windows error code. If that number were taken for an
# errno, the message would be "No such device".
unlike(
	run_in_wine(qw(pg_fastps --top --from windows))->{stderr},
	qr/No such device/,
	'a Windows error code is not reported as an errno');

# Windows does not understand a TZ of this form.
{
	local $ENV{TZ} = 'America/New_York';
	my ($printed_time) = windows_fastps('--top')->{stdout} =~ /from (\S+ \S+ \S+) to/;
	like($printed_time, qr/ [-+]\d{4}$/, 'a time is printed with its UTC offset under a TZ that Windows cannot read');
	unlike(windows_fastps('--at', $printed_time)->{stderr}, qr/cannot read/, '--at accepts a time that --top printed');
}

# The time functions of Windows support a narrower range of years than those of Linux.
for my $time ('1960-01-01 00:00', '9000-01-01')
{
	like(
		windows_fastps('--at', $time)->{stderr},
		qr/outside the activity history/,
		"--at reports that $time is outside the activity history");
}

# The other outputs of pg_fastps show the same queue.
like(windows_fastps(qw(--top --by wait))->{stdout}, qr/Lock:relation/, '--top shows the lock wait');
is(windows_fastps(qw(--report report.html))->{status}, 0, '--report succeeds');
like(slurp_file('report.html'), qr/ALTER TABLE orders/, 'the report has the blocked statement');
my $aux_listing = windows_fastps('aux')->{stdout};
my $non_ascii_title = qr/postgres: zoë postgres \S+ idle$/m;
like($aux_listing, $non_ascii_title, 'pg_fastps aux shows the title of a backend in UTF-8');
like($aux_listing, qr/ \d\d:\d\d +\d+:\d\d $non_ascii_title/, "pg_fastps aux shows a backend's start and CPU times");

# Windows has no terminals, process groups or numeric user ids, and its executable is named postgres.exe.
my $unix_columns = windows_fastps('-p', $alter_pid, '-o', 'tty=,pgid=,uid=')->{stdout};
is($unix_columns =~ s/\s+//gr, '---', 'the columns that Windows lacks are shown as dashes');
like(windows_fastps(qw(-C postgres -o pid=))->{stdout}, qr/ $alter_pid$/m, '-C matches the name without ".exe"');
like(windows_fastps(qw(-u 1))->{stderr}, qr/no operating-system user/, '-u refuses a numeric user id');

# The two waiting processes are the ALTER TABLE and the reader.
like(
	run_in_wine(qw(pg_fastps --metrics))->{stdout},
	qr/^pg_fastpaths_processes\{.*\/$data_dir",.*state="waiting"\} 2$/m,
	'--metrics finds the server without -D');
unlike(windows_fastps('--metrics')->{stdout}, qr/page_table_bytes/, '--metrics omits page table sizes on Windows');

# ---- A stop and a restart ----

windows_pg_ctl(qw(stop -m fast));
like(windows_fastps()->{stderr}, qr/no server is running/, 'after a stop, pg_fastps finds no running server');
like(windows_fastps('--top')->{stdout}, qr/ALTER TABLE orders/, 'after a stop, pg_fastps reads the saved history');

# Allow so few connections that the test can use them all. That shrinks the shared lock table, so allow more locks for
# each connection. Windows ignores the case of a path, so spell the data directory in upper case from here on.
append_to_file("$data_dir/postgresql.conf", "max_connections = 5\nmax_locks_per_transaction = 64\n");
$data_dir = 'DÄTÄ';
windows_pg_ctl('start');
is_deeply(
	windows_fastps('--record', $recording, '--once'),
	{ stdout => '', stderr => '', status => 0 },
	'--record continues a recording when the data directory is spelled in another case');
$monitor = session($node);
is($monitor->query("SELECT count(*) > 0 FROM pg_fast_episodes() WHERE pid = $alter_pid"),
	't', 'the restarted server has loaded the saved history');

# The monitor, a second lock queue and one more session use all five connections. pg_fastps needs no connection.
$monitor->query('DROP TABLE orders');
@queue = create_lock_queue($node, $monitor, '/* größer */');
$blocker_pid = $queue[0]->pid;
$alter_pid = $queue[1]->pid;
my $fifth_session = session($node);
eval { session($node) };
like($@, qr/too many clients|connection lost/, 'the server refuses a sixth connection');

my ($waiter) = windows_fastps_json('-p', $alter_pid);
is($waiter->{activity}, 'ALTER TABLE waiting', '--json has the activity of a blocked backend');
is($waiter->{wait_event}, 'relation', '--json has the wait event of a blocked backend');
is($waiter->{waits_for}, 'AccessExclusiveLock on orders', '--json has the lock that a blocked backend waits for');
is_deeply($waiter->{blocked_by}, [$blocker_pid], '--json has the blocker of a blocked backend');
is( $waiter->{query},
	"ALTER TABLE orders ADD note text /* gr\x{f6}\x{df}er */",
	'--json has the non-ASCII statement of a blocked backend');
like(
	windows_fastps('--blockers')->{stdout},
	qr/^ *$blocker_pid .*\n *\\_ $alter_pid .*\n +\\_ /m,
	'--blockers shows the lock queue as a tree while all connections are in use');

# ---- A crash ----

# Killing a backend makes the postmaster restart the server with a fresh board.
run_in_wine(qw(taskkill /f /pid), $blocker_pid);
wait_for_restart($node, 1);
my $crash_report = windows_fastps('--crash')->{stdout};
like($crash_report, qr/PID $blocker_pid/, '--crash names the crashed process');
like($crash_report, qr/PID $blocker_pid.*ALTER TABLE orders/s, '--crash shows a statement that ran during the crash');
$monitor = session($node);
eventually_is(sub { $monitor->query("SELECT count(*) > 0 FROM pg_fast_episodes() WHERE pid = $alter_pid") },
	't', 'the activity history survives a crash');
my @monitor_rows = grep { $_->{pid} == $monitor->pid } windows_fastps_json();
ok(scalar @monitor_rows, 'pg_fastps lists a backend that started after the crash');

# On Windows, the board from before a crash exists only while the postmaster is running.
windows_pg_ctl(qw(stop -m immediate));
like(
	windows_fastps('--crash')->{stderr},
	qr/no crash is on record.*postmaster's exit/,
	'--crash explains that the record of a crash is lost when the postmaster exits');

done_testing();

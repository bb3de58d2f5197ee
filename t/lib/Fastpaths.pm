# The set-up that the TAP tests share.
package Fastpaths;

use strict;
use warnings;
use Exporter 'import';
use IPC::Run ();
use JSON::PP 'decode_json';
use POSIX ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Session;
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT = qw(
  new_node start_node session query major_version wait_until wait_for wait_for_lock wait_for_exit
  @CASES set_up_cases warm_up run_case case_sql unpruned_case_lock_count lock_counts overflow_sum_mismatch @SIXTEEN_SLOTS force_parallel
  run_program fastps postmaster_children kernel_title children_are_forked wait_for_exiting_processes proc_status_kb collector_pid_of pg_config $FILL_SLOTS slurp_file append_to_file
  pick_random crashes_in calls_of_all_functions has_test_modules in_namespaces
  eventually_is eventually_like eventually_ok wait_for_collector_round wait_for_restart set_setting end_sessions fastps_json_for_pid
  wait_for_history_of_now utc_timestamp create_lock_queue attach_gdb has_program sqlite);

$ENV{LC_ALL} = 'C.UTF-8';
delete @ENV{qw(COLUMNS LINES PS_FORMAT PS_PERSONALITY)};

# ---- Servers ----

# Arguments: a name, lines for postgresql.conf, and optionally a hash of options for init.
sub new_node
{
	my ($name, @settings) = @_;
	my %init = ref $settings[-1] ? %{ pop @settings } : ();
	my $node = PostgreSQL::Test::Cluster->new($name);
	$node->init(%init, extra => [ '-E', 'UTF8', '--no-locale', @{ $init{extra} // [] } ]);
	$node->append_conf('postgresql.conf',
		join "\n", "shared_preload_libraries = 'pg_fastpaths'", 'autovacuum = off', 'log_statement = none',
		'shared_buffers = 32MB', 'max_connections = 30', 'max_locks_per_transaction = 64', 'jit = off', @settings);
	return $node;
}

sub start_node
{
	my $node = new_node(@_);
	$node->start;
	query($node, 'CREATE EXTENSION pg_fastpaths');
	return $node;
}

sub session { return Session->new(@_); }

# Runs a query in a connection of its own.
sub query
{
	my ($node, $sql, %options) = @_;
	my $session = session($node, %options);
	my $rows = $session->query($sql);
	$session->close;
	return $rows;
}

sub major_version { return int $_[0]->pg_version->major; }

# With these settings 18 has as few slots as the others, and a shared lock table that is large enough.
our @SIXTEEN_SLOTS = ('max_locks_per_transaction = 16', 'max_connections = 300');

sub force_parallel { return 'SET ' . (major_version($_[0]) < 16 ? 'force_parallel_mode' : 'debug_parallel_query') . ' = on'; }

# The lines of the log that tell of a crash or a failed assertion. They need log_min_messages at its default or at log.
sub crashes_in
{
	my $log = slurp_file($_[0]->logfile);
	die 'this log would hide a crash' if $log !~ /database system is ready/;
	return join '', grep { /PANIC|terminated by signal|TRAP|Sanitizer|runtime error/ } split /^/, $log;
}

# A query for each function of the extension.
sub calls_of_all_functions
{
	return split /\n/, $_[0]->query(<<'SQL');
SELECT format('SELECT * FROM %s(%s)', proname, repeat($$'SELECT 1'$$, pronargs - pronargdefaults))
FROM pg_proc WHERE probin = 'pg_fastpaths' ORDER BY 1
SQL
}

sub has_test_modules { return -e pg_config('pkglibdir') . '/pg_fastpaths_impostor.so'; }

sub pick_random { return $_[ rand @_ ]; }

# ---- Waiting ----

sub wait_until
{
	my ($what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	while (time < $deadline)
	{
		my $result = $condition->();
		return $result if $result;
		usleep 10_000;
	}
	die "timed out waiting until $what";
}

sub wait_for
{
	my ($session, $sql) = @_;
	return wait_until($sql, sub { $session->query($sql) eq 't' });
}

sub wait_for_lock
{
	my ($session, $pid) = @_;
	return wait_for($session, "SELECT wait_event_type = 'Lock' FROM pg_stat_activity WHERE pid = $pid");
}

sub wait_for_exit
{
	my ($pid) = @_;
	return wait_until("process $pid has gone", sub { kernel_title($pid) eq '' });
}

# Like is() and like(), for a value that takes a moment to come about.
sub eventually_is
{
	my ($get, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $got;
	eval { wait_until($name, sub { (($got = $get->()) // "\0") eq ($expected // "\0") }) } or diag($@);
	return is($got, $expected, $name);
}

# Like ok(), for a condition that takes a moment to become true. A timeout fails this test and not the whole file.
sub eventually_ok
{
	my ($condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $became_true = eval { wait_until($name, $condition) };
	diag($@) unless $became_true;
	return ok($became_true, $name);
}

sub eventually_like
{
	my ($get, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $got;
	eval { wait_until($name, sub { ($got = $get->()) =~ $pattern }) } or diag($@);
	return like($got, $pattern, $name);
}

# Until the collector has done a round that began after now.
sub wait_for_collector_round
{
	my ($session) = @_;
	my $now = $session->query('SELECT clock_timestamp()');
	return wait_for($session, "SELECT collector_heartbeat > '$now' FROM pg_fast_info");
}

# Until the past has the present second.
sub wait_for_history_of_now
{
	my ($session) = @_;
	my $now = $session->query('SELECT clock_timestamp()');
	return wait_for($session, "SELECT count(*) > 0 FROM pg_fast_timeline('$now')");
}

sub utc_timestamp { return POSIX::strftime('%FT%TZ', gmtime $_[0]); }

# A reader holds up an ALTER, which holds up another reader. Returns the three, once the past knows all that.
sub create_lock_queue
{
	my ($node, $monitor, $comment) = @_;
	$monitor->query('CREATE TABLE orders ()');
	my ($root, $alter, $reader) = map { session($node, application_name => $_) } qw(report migrate web);
	$root->query('BEGIN; SELECT count(*) FROM orders');
	wait_for_lock($monitor, $alter->start('ALTER TABLE orders ADD note text ' . ($comment // ''))->pid);
	$reader->start('TABLE orders');
	wait_for($monitor, "SELECT count(waits_for) = 2 AND max(began) < now() - interval '1.5 s' FROM pg_fast_episodes() WHERE ended IS NULL");
	return ($root, $alter, $reader);
}

# After the server's nth crash.
sub wait_for_restart
{
	my ($node, $crashes) = @_;
	wait_until('it restarts', sub { $crashes == (() = slurp_file($node->logfile) =~ /reinitializing/g) });
	return wait_until('it is up', sub { eval { query($node, 'SELECT 1') } });
}

sub set_setting
{
	my ($session, $name, $value) = @_;
	$session->query($_) for "ALTER SYSTEM SET $name = '$value'", 'SELECT pg_reload_conf()';
	return wait_for($session, "SELECT current_setting('$name') = '$value'");
}

# Until the collector is the only child that pg_stat_activity lacks: backends have exited, and so has the blocker finder.
sub wait_for_exiting_processes
{
	my ($node, $monitor) = @_;
	my $unlisted = "SELECT count(*) FROM unnest('{%s}'::int[]) pid WHERE pid NOT IN (SELECT pid FROM pg_stat_activity UNION SELECT collector_pid FROM pg_fast_info)";
	return wait_until('they have exited', sub { $monitor->query(sprintf $unlisted, join ',', postmaster_children($node)) == 0 });
}

sub end_sessions
{
	kill 'TERM', map { $_->pid } @_;
	wait_for_exit($_->pid) for @_;
	return;
}

# ---- The workloads in test/cases ----

our @CASES = qw(twenty_tables many_indexes unpruned_partitions generic_plan_spike long_transaction one_group);

# Takes 16 slots, given the tables of twenty_tables.
our $FILL_SLOTS = 'LOCK ' . join(', ', map { "branch$_" } 1 .. 16) . ' IN ACCESS SHARE MODE';

sub case_sql { return slurp_file("test/cases/$_[0]/" . ($_[1] // 'txn') . '.sql'); }

# The parent, 40 partitions with three indexes each and, from 16 on, the parent's three.
sub unpruned_case_lock_count { return major_version($_[0]) < 16 ? 161 : 164; }

sub set_up_cases
{
	my ($node, @names) = @_;
	query($node, case_sql($_, 'setup')) for @names;
	return query($node, 'ANALYZE');
}

sub run_case
{
	my ($session, $name, $part) = @_;
	$session->query($_) for split /;\n/, case_sql($name, $part);
	return;
}

# Fills the caches, and returns the session.
sub warm_up
{
	my ($session, $name) = @_;
	run_case($session, $name, -e "test/cases/$name/warm.sql" ? 'warm' : 'txn');
	return $session;
}

# How much the session's counters grow while the code runs, as a hash. The monitor is another session.
sub lock_counts
{
	my ($monitor, $session, $code) = @_;
	my @names = qw(requests fastpath overflows strong_conflicts transactions overflowed_transactions);
	my $sql = 'SELECT ' . join(', ', @names) . ' FROM pg_fast_locks_by_backend WHERE pid = ' . $session->pid;
	my @before = split /\|/, $monitor->query($sql);
	$code->();
	my @after = split /\|/, $monitor->query($sql);
	return { map { $names[$_] => $after[$_] - $before[$_] } 0 .. $#names };
}

# Empty if the sums by database, query and relation agree with the total.
sub overflow_sum_mismatch
{
	return $_[0]->query(<<'SQL');
SELECT * FROM (
  SELECT overflows, unattributed_overflows AS unattributed,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_database) AS databases,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_query) AS queries,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_relation) AS relations
  FROM pg_fast_locks, pg_fast_info) sums
WHERE (databases, queries, relations) IS DISTINCT FROM (overflows, overflows - unattributed, overflows - unattributed)
SQL
}

# ---- Programs and processes ----

# Returns the output or, in list context, the output, the error output and the exit status.
sub run_program
{
	my ($out, $err);
	IPC::Run::run([@_], '<', \undef, '>', \$out, '2>', \$err);
	return wantarray ? ($out, $err, $? & 127 ? -1 : $? >> 8) : $out;
}

sub has_program { return scalar grep { -x "$_/$_[0]" } split /:/, $ENV{PATH}; }

# Runs SQL on a recording, and returns the rows.
sub sqlite
{
	my ($file, $sql) = @_;
	return run_program('sqlite3', '-cmd', '.timeout 10000', $file, $sql) =~ s/\n\z//r;
}

# The words that run a program in new namespaces, after a shell command. Empty if the kernel does not allow that.
sub in_namespaces
{
	my ($first, @flags) = @_;
	my @words = (qw(unshare --map-current-user --keep-caps --mount), @flags, 'sh', '-c', "$first && exec \"\$@\"", 'sh');
	return (run_program(@words, 'true'))[2] == 0 ? @words : ();
}

sub fastps
{
	my ($node, @arguments) = @_;
	return run_program('pg_fastps', '-D', $node->data_dir, @arguments);
}

# What pg_fastps --json says of one process.
sub fastps_json_for_pid
{
	my ($node, $pid, @arguments) = @_;
	return decode_json(scalar fastps($node, '--json', '-p', $pid, @arguments))->[0];
}

# Attaches gdb, gives it the first commands, and lets the process go on. The others run when it next stops.
# Returns the harness, and a reference to the output.
sub attach_gdb
{
	my ($pid, $first, @at_stop) = @_;
	my @commands = ('handle all nostop noprint pass', @$first, 'echo attached\n', 'continue', @at_stop);
	my $out = '';
	my $gdb = IPC::Run::start([ 'gdb', '-nx', '-batch', '-p', $pid, map { ('-ex', $_) } @commands ],
		'<', \undef, '>&', \$out, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	$gdb->pump until $out =~ /^attached/m;
	return ($gdb, \$out);
}

sub postmaster_children { return split ' ', scalar run_program('ps', '-o', 'pid=', '--ppid', $_[0]->{_pid}); }

sub pg_config { return run_program('pg_config', "--$_[0]") =~ s/\n//r; }

sub children_are_forked { return pg_config('cppflags') !~ /EXEC_BACKEND/; }

sub proc_status_kb { return (slurp_file("/proc/$_[0]/status") =~ /^$_[1]:\s*(\d+)/m)[0]; }

sub collector_pid_of
{
	my ($session) = @_;
	return wait_until('the collector runs', sub { $session->query('SELECT collector_pid FROM pg_fast_info') =~ /(\d+)/ && $1 });
}

sub kernel_title
{
	open my $file, '<', "/proc/$_[0]/cmdline" or return '';
	return (do { local $/; <$file> } // '') =~ tr/\0/ /r =~ s/ +$//r;
}

1;

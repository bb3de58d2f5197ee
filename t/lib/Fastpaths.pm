# This module has the functions that the TAP tests share. They start servers, wait for conditions, run the workloads
# in test/cases, and inspect programs and processes.
#
# In the arguments, $node is a PostgreSQL::Test::Cluster, and $session and $monitor are Sessions (see Session.pm).
# A monitor is a session that a test uses to observe other sessions.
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

# The names are grouped as the sections of this file are. The last two are re-exported from PostgreSQL::Test::Utils.
our @EXPORT = qw(
  @SIXTEEN_SLOTS new_node start_node session query major_version force_parallel crashes_in calls_of_all_functions
  has_test_modules

  wait_until wait_for wait_for_lock wait_for_exit wait_for_collector_cycle wait_for_history_to_catch_up wait_for_restart
  wait_for_exiting_processes set_setting end_sessions create_lock_queue

  eventually_ok eventually_is eventually_like

  @CASES $FILL_SLOTS case_sql unpruned_case_lock_count set_up_cases run_case warm_up lock_counts overflow_sum_mismatch

  run_program has_program sqlite in_namespaces fastps fastps_json_for_pid attach_gdb pg_config

  postmaster_children children_are_forked proc_status_kb collector_pid_of kernel_title

  pick_random utc_timestamp

  slurp_file append_to_file);

# The output of ps and pg_fastps must not depend on the environment of the person who runs the tests.
$ENV{LC_ALL} = 'C.UTF-8';
delete @ENV{qw(COLUMNS LINES PS_FORMAT PS_PERSONALITY)};

# ---- Servers ----

# These settings give a backend 16 fast-path slots on every version. From PostgreSQL 18 on, the number of slots depends
# on max_locks_per_transaction. The high max_connections keeps the shared lock table large enough.
our @SIXTEEN_SLOTS = ('max_locks_per_transaction = 16', 'max_connections = 300');

my @DEFAULT_SETTINGS = (
	"shared_preload_libraries = 'pg_fastpaths'",
	'autovacuum = off',
	'log_statement = none',
	'shared_buffers = 32MB',
	'max_connections = 30',
	'max_locks_per_transaction = 64',
	'jit = off');

# Creates a server that preloads pg_fastpaths, and returns its node without starting it. The settings are lines for
# postgresql.conf, and override the defaults above. The last argument may be a hash of options for the node's init().
sub new_node
{
	my ($name, @settings) = @_;
	my %init_options;
	%init_options = %{ pop @settings } if ref $settings[-1];
	my @initdb_arguments = ('-E', 'UTF8', '--no-locale', @{ $init_options{extra} // [] });

	my $node = PostgreSQL::Test::Cluster->new($name);
	$node->init(%init_options, extra => \@initdb_arguments);
	$node->append_conf('postgresql.conf', join("\n", @DEFAULT_SETTINGS, @settings));
	return $node;
}

# Creates a server as new_node does, starts it, creates the extension, and returns the node.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = new_node($name, @settings);
	$node->start;
	query($node, 'CREATE EXTENSION pg_fastpaths');
	return $node;
}

# Opens a connection to the node, and returns it. The options are those of Session->new.
sub session
{
	my ($node, %options) = @_;
	return Session->new($node, %options);
}

# Runs SQL in a connection of its own, and returns the rows. The options are those of Session->new.
sub query
{
	my ($node, $sql, %options) = @_;
	my $session = session($node, %options);
	my $rows = $session->query($sql);
	$session->close;
	return $rows;
}

# Returns the server's major version, such as 15.
sub major_version
{
	my ($node) = @_;
	return int $node->pg_version->major;
}

# Returns the SET statement that makes a session run its parallel-safe queries in a parallel worker.
sub force_parallel
{
	my ($node) = @_;
	my $setting = major_version($node) < 16 ? 'force_parallel_mode' : 'debug_parallel_query';
	return "SET $setting = on";
}

# Returns the lines of the server's log that report a crash, a failed assertion or a sanitizer's finding, as one string.
# Dies if log_min_messages suppresses messages of level LOG, because a crash is reported at that level.
sub crashes_in
{
	my ($node) = @_;
	my $log = slurp_file($node->logfile);
	die 'the log has no messages of level LOG, so it would not show a crash' if $log !~ /database system is ready/;
	my @lines = split /^/, $log;
	my @crash_lines = grep { /PANIC|terminated by signal|TRAP|Sanitizer|runtime error/ } @lines;
	return join '', @crash_lines;
}

# Returns one query for each C function of the extension, such as "SELECT * FROM pg_fast_titles()". A function that
# requires one argument is passed the text 'SELECT 1', and one that requires two is passed NULLs.
sub calls_of_all_functions
{
	my ($session) = @_;
	my $calls = $session->query(<<'SQL');
SELECT format('SELECT * FROM %s(%s)', proname, CASE pronargs - pronargdefaults
  WHEN 0 THEN '' WHEN 1 THEN $$'SELECT 1'$$ ELSE 'NULL, NULL' END)
FROM pg_proc WHERE probin = 'pg_fastpaths' ORDER BY 1
SQL
	return split /\n/, $calls;
}

# Returns whether "make install-test-modules" has installed the libraries that only the tests use. They are installed
# together, so checking for one of them is enough.
sub has_test_modules
{
	my $library = pg_config('pkglibdir') . '/pg_fastpaths_impostor.so';
	return -e $library;
}

# ---- Waiting ----

# Calls $condition every 10 ms until it returns a true value, and returns that value. Dies after the test timeout,
# with a message that ends in "until $description".
sub wait_until
{
	my ($description, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	while (time < $deadline)
	{
		my $result = $condition->();
		return $result if $result;
		usleep 10_000;
	}
	die "timed out waiting until $description";
}

# Waits until the query, which must return one boolean, returns true.
sub wait_for
{
	my ($session, $sql) = @_;
	return wait_until($sql, sub { $session->query($sql) eq 't' });
}

# Waits until the process with this pid is blocked on a heavyweight lock.
sub wait_for_lock
{
	my ($monitor, $pid) = @_;
	return wait_for($monitor, "SELECT wait_event_type = 'Lock' FROM pg_stat_activity WHERE pid = $pid");
}

# Waits until the process with this pid has exited.
sub wait_for_exit
{
	my ($pid) = @_;
	return wait_until("process $pid has exited", sub { kernel_title($pid) eq '' });
}

# Waits until the collector (our background worker that samples all processes ten times a second) has completed a cycle
# that began after this call.
sub wait_for_collector_cycle
{
	my ($session) = @_;
	my $now = $session->query('SELECT clock_timestamp()');
	return wait_for($session, "SELECT collector_heartbeat > '$now' FROM pg_fast_info");
}

# Waits until the activity history (the collector's stored samples) has caught up with the time of this call. That takes
# up to about a second, because the collector stores each second's samples when that second is over.
sub wait_for_history_to_catch_up
{
	my ($session) = @_;
	my $now = $session->query('SELECT clock_timestamp()');
	return wait_for($session, "SELECT count(*) > 0 FROM pg_fast_timeline('$now')");
}

# Waits until the server accepts connections again after a crash. $crash_count is the number of crashes that the
# server's log should have by then, including the latest.
sub wait_for_restart
{
	my ($node, $crash_count) = @_;
	my $has_logged_restart = sub {
		my @restarts = slurp_file($node->logfile) =~ /reinitializing/g;
		return @restarts == $crash_count;
	};
	wait_until('the server restarts', $has_logged_restart);
	return wait_until('the server accepts connections', sub { eval { query($node, 'SELECT 1') } });
}

# Waits until pg_stat_activity lists every child of the postmaster. It does not list a backend that is in the middle of
# exiting, so this waits for those to exit. Our two permanent background workers are not listed either, and are ignored.
sub wait_for_exiting_processes
{
	my ($node, $monitor) = @_;
	my $all_children_are_listed = sub {
		my $children = join ',', grep { kernel_title($_) !~ /pg_fastpaths (collector|blocker finder)/ }
		  postmaster_children($node);
		my $unlisted_count = $monitor->query(<<"SQL");
SELECT count(*) FROM unnest('{$children}'::int[]) pid
WHERE pid NOT IN (SELECT pid FROM pg_stat_activity)
SQL
		# Under an emulator, the kernel has no titles by which to recognize those two workers.
		return $unlisted_count <= ($ENV{EMULATOR} ? 2 : 0);
	};
	return wait_until('the exiting processes are gone', $all_children_are_listed);
}

# Changes a setting with ALTER SYSTEM, reloads the configuration, and waits until the session has the value.
# The value must be spelled as current_setting() shows it.
sub set_setting
{
	my ($session, $name, $value) = @_;
	$session->query("ALTER SYSTEM SET $name = '$value'");
	$session->query('SELECT pg_reload_conf()');
	return wait_for($session, "SELECT current_setting('$name') = '$value'");
}

# Terminates the backends of the sessions, and waits until they have exited.
sub end_sessions
{
	my @sessions = @_;
	my @pids = map { $_->pid } @sessions;
	kill 'TERM', @pids;
	wait_for_exit($_) for @pids;
	return;
}

# Creates the table "orders" and three sessions that queue for its lock. The session "report" has read the table and
# is idle in its transaction. That blocks an ALTER TABLE from "migrate", which blocks a read from "web".
# Returns the sessions in that order, once the activity history has both waits and they have lasted 1.5 seconds.
# The optional $sql_comment is appended to the ALTER TABLE.
sub create_lock_queue
{
	my ($node, $monitor, $sql_comment) = @_;
	$monitor->query('CREATE TABLE orders ()');
	my $report = session($node, application_name => 'report');
	my $migrate = session($node, application_name => 'migrate');
	my $web = session($node, application_name => 'web');

	$report->query('BEGIN; SELECT count(*) FROM orders');
	$migrate->start('ALTER TABLE orders ADD note text ' . ($sql_comment // ''));
	wait_for_lock($monitor, $migrate->pid);
	$web->start('TABLE orders');
	wait_for($monitor,
		"SELECT count(waits_for) = 2 AND max(began) < now() - interval '1.5 s'"
		  . ' FROM pg_fast_episodes() WHERE ended IS NULL');
	return ($report, $migrate, $web);
}

# ---- Assertions that wait ----
#
# Unlike wait_until, these functions do not die at the timeout. One assertion fails, and the test file continues.

# Asserts, as ok() does, that $condition returns true before the test timeout.
sub eventually_ok
{
	my ($condition, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $became_true = eval { wait_until($name, $condition) };
	diag($@) unless $became_true;
	return ok($became_true, $name);
}

# Asserts, as is() does, that $get_value returns the expected value before the test timeout.
sub eventually_is
{
	my ($get_value, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $value;
	my $is_expected = sub {
		$value = $get_value->();
		return !defined $value unless defined $expected;
		return defined $value && $value eq $expected;
	};
	my $succeeded = eval { wait_until($name, $is_expected) };
	diag($@) unless $succeeded;
	return is($value, $expected, $name);
}

# Asserts, as like() does, that $get_value returns a value that matches the pattern before the test timeout.
sub eventually_like
{
	my ($get_value, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $value;
	my $matches = sub {
		$value = $get_value->();
		return $value =~ $pattern;
	};
	my $succeeded = eval { wait_until($name, $matches) };
	diag($@) unless $succeeded;
	return like($value, $pattern, $name);
}

# ---- The workloads in test/cases ----
#
# A case is a directory of SQL files: setup.sql creates the tables, txn.sql is a transaction that overflows 16 fast-path
# slots, and the optional warm.sql prepares a session for that transaction. An overflow is a lock request that finds no
# free fast-path slot.

our @CASES = qw(twenty_tables many_indexes unpruned_partitions generic_plan_spike long_transaction one_group);

# This statement takes 16 fast-path slots. It needs the tables of the case twenty_tables.
our $FILL_SLOTS = 'LOCK ' . join(', ', map { "branch$_" } 1 .. 16) . ' IN ACCESS SHARE MODE';

# Returns the SQL of one file of a case. $part is 'setup', 'warm' or, by default, 'txn'.
sub case_sql
{
	my ($case, $part) = @_;
	$part //= 'txn';
	return slurp_file("test/cases/$case/$part.sql");
}

# Returns the number of relations that the case unpruned_partitions locks: the parent table, 40 partitions with three
# indexes each and, from PostgreSQL 16 on, the parent's three indexes.
sub unpruned_case_lock_count
{
	my ($node) = @_;
	return major_version($node) < 16 ? 161 : 164;
}

# Creates and analyzes the tables of the named cases.
sub set_up_cases
{
	my ($node, @cases) = @_;
	query($node, case_sql($_, 'setup')) for @cases;
	return query($node, 'ANALYZE');
}

# Runs one file of a case in the session, with each statement in a message of its own. $part is as for case_sql.
sub run_case
{
	my ($session, $case, $part) = @_;
	my @statements = split /;\n/, case_sql($case, $part);
	$session->query($_) for @statements;
	return;
}

# Prepares the session for a case by running warm.sql or, if the case has none, by running txn.sql once to fill the
# caches. Returns the session.
sub warm_up
{
	my ($session, $case) = @_;
	my $part = -e "test/cases/$case/warm.sql" ? 'warm' : 'txn';
	run_case($session, $case, $part);
	return $session;
}

# Runs the code, and returns how much each of the session's counters in pg_fast_locks_by_backend grew meanwhile, as a
# reference to a hash by column name. The monitor must be another session, so that its own queries are not counted.
sub lock_counts
{
	my ($monitor, $session, $code) = @_;
	my @columns = qw(requests fastpath overflows strong_conflicts transactions overflowed_transactions);
	my $sql = 'SELECT ' . join(', ', @columns) . ' FROM pg_fast_locks_by_backend WHERE pid = ' . $session->pid;

	my @before = split /\|/, $monitor->query($sql);
	$code->();
	my @after = split /\|/, $monitor->query($sql);

	my %growth;
	for my $i (0 .. $#columns)
	{
		$growth{ $columns[$i] } = $after[$i] - $before[$i];
	}
	return \%growth;
}

# Checks that the overflows by database, by query and by relation each add up to the total in pg_fast_locks.
# Returns an empty string if they do, and otherwise a row with all the sums. An overflow is "unattributed" if the shared
# hash table behind pg_fast_locks_by_relation had no room for its relation. The extension then deliberately leaves the
# overflow out of pg_fast_locks_by_query too, so it is expected to be missing from both sums.
sub overflow_sum_mismatch
{
	my ($session) = @_;
	return $session->query(<<'SQL');
SELECT * FROM (
  SELECT overflows, unattributed_overflows AS unattributed,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_database) AS databases,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_query) AS queries,
         (SELECT coalesce(sum(overflows), 0) FROM pg_fast_locks_by_relation) AS relations
  FROM pg_fast_locks, pg_fast_info) sums
WHERE (databases, queries, relations) IS DISTINCT FROM (overflows, overflows - unattributed, overflows - unattributed)
SQL
}

# ---- Programs ----

# Runs a program with no input, and returns its standard output. In list context, returns the standard output, the
# error output and the exit status, which is -1 if a signal killed the program.
sub run_program
{
	my @command = @_;
	my ($stdout, $stderr);
	IPC::Run::run(\@command, '<', \undef, '>', \$stdout, '2>', \$stderr);
	return $stdout unless wantarray;

	my $was_killed = $? & 127;
	my $exit_status = $was_killed ? -1 : $? >> 8;
	return ($stdout, $stderr, $exit_status);
}

# Returns whether a program of this name is in the PATH.
sub has_program
{
	my ($program) = @_;
	my @directories = split /:/, $ENV{PATH};
	return scalar grep { -x "$_/$program" } @directories;
}

# Runs SQL on an SQLite file, such as one that pg_fastps has recorded, and returns the rows without the final newline.
sub sqlite
{
	my ($file, $sql) = @_;
	my $wait_while_file_is_locked = '.timeout 10000';    # milliseconds
	my $rows = run_program('sqlite3', '-cmd', $wait_while_file_is_locked, $file, $sql);
	return $rows =~ s/\n\z//r;
}

# Returns a command prefix that runs a program in its own user and mount namespaces, and in any other namespaces that
# the flags for unshare ask for. The shell command $setup_command runs in the namespaces before the program does.
# Returns an empty list if the kernel does not allow the namespaces or the shell command fails.
sub in_namespaces
{
	my ($setup_command, @unshare_flags) = @_;
	my @unshare = (qw(unshare --map-current-user --keep-caps --mount), @unshare_flags);

	# The last 'sh' becomes $0 of the shell, so that "$@" is the program with its arguments.
	my @prefix = (@unshare, 'sh', '-c', "$setup_command && exec \"\$@\"", 'sh');
	my (undef, undef, $exit_status) = run_program(@prefix, 'true');
	return if $exit_status != 0;
	return @prefix;
}

# Runs pg_fastps (our replacement for ps) on the node's data directory, and returns what run_program returns.
sub fastps
{
	my ($node, @arguments) = @_;
	return run_program('pg_fastps', '-D', $node->data_dir, @arguments);
}

# Returns the object that pg_fastps --json prints for one process, as a reference to a hash.
sub fastps_json_for_pid
{
	my ($node, $pid, @arguments) = @_;
	my $json = fastps($node, '--json', '-p', $pid, @arguments);
	return decode_json($json)->[0];
}

# Attaches gdb to a process, runs the gdb commands in the array $setup_commands, and lets the process continue.
# gdb runs @commands_at_stop when the process next stops, and then exits.
# Returns gdb's IPC::Run harness, and a reference to the string that collects gdb's output.
sub attach_gdb
{
	my ($pid, $setup_commands, @commands_at_stop) = @_;
	my @commands =
	  ('handle all nostop noprint pass', @$setup_commands, 'echo attached\n', 'continue', @commands_at_stop);
	my @command_line = ('gdb', '-nx', '-batch', '-p', $pid);
	push @command_line, '-ex', $_ for @commands;

	my $output = '';
	my $timeout = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	my $gdb = IPC::Run::start(\@command_line, '<', \undef, '>&', \$output, $timeout);
	$gdb->pump until $output =~ /^attached/m;
	return ($gdb, \$output);
}

# Returns what the pg_config program prints for an option, which is given without its dashes, such as 'bindir'.
sub pg_config
{
	my ($option) = @_;
	my $output = run_program('pg_config', "--$option");
	return $output =~ s/\n//r;
}

# ---- Processes ----

# Returns the pids of the postmaster's children, as ps lists them.
sub postmaster_children
{
	my ($node) = @_;
	my $postmaster_pid = $node->{_pid};
	my $pids = run_program('ps', '-o', 'pid=', '--ppid', $postmaster_pid);
	return split ' ', $pids;
}

# Returns whether the postmaster starts its children with fork alone, which is false in an EXEC_BACKEND build.
sub children_are_forked
{
	return pg_config('cppflags') !~ /EXEC_BACKEND/;
}

# Returns a size in kilobytes from /proc/PID/status, given the name of its field, such as 'VmPTE'.
sub proc_status_kb
{
	my ($pid, $field) = @_;
	my $status = slurp_file("/proc/$pid/status");
	return unless $status =~ /^$field:\s*(\d+)/m;
	return $1;
}

# Waits until the collector is running, and returns its pid.
sub collector_pid_of
{
	my ($session) = @_;
	my $get_pid = sub {
		my ($pid) = $session->query('SELECT collector_pid FROM pg_fast_info') =~ /(\d+)/;
		return $pid;
	};
	return wait_until('the collector runs', $get_pid);
}

# Returns the process title that ps would show, without trailing blanks. The title is read from the kernel's /proc, and
# not from the extension. Returns an empty string if the process has exited.
sub kernel_title
{
	my ($pid) = @_;
	open my $file, '<', "/proc/$pid/cmdline" or return '';
	local $/ = undef;
	my $title = <$file> // '';
	$title =~ tr/\0/ /;
	$title =~ s/ +$//;
	return $title;
}

# ---- Other utilities ----

# Returns one of its arguments, chosen at random.
sub pick_random
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

# Formats a Unix time as an ISO 8601 timestamp in UTC, such as 2024-01-31T12:00:00Z.
sub utc_timestamp
{
	my ($unix_time) = @_;
	return POSIX::strftime('%FT%TZ', gmtime $unix_time);
}

1;

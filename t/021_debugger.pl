# This file tests the counts of overflows and strong conflicts against gdb. A breakpoint counts the weak relation locks
# that the server's LockAcquire sends to the shared lock table, independently of the extension. Such a lock is an
# "overflow" if it found no free fast-path slot, and a "strong conflict" if a strong lock kept it off the fast path.
use strict;
use warnings;
use lib 't/lib';
use Config;
use Fastpaths;
use Test::More;

plan skip_all => 'the breakpoint is written for x86-64' unless $Config{archname} =~ /^x86_64/;
my $symbols = run_program('nm', pg_config('bindir') . '/postgres');
plan skip_all => 'this server has no symbols' unless $symbols =~ / SetupLockInTable$/m;
my $ptrace_scope = eval { slurp_file('/proc/sys/kernel/yama/ptrace_scope') } // 0;
plan skip_all => 'this kernel does not allow a debugger to attach' if $ptrace_scope > 0;

# The deadlock timer must not fire: if its signal arrives at the breakpoint, gdb counts that hit twice.
my $node = start_node('debugger', 'max_prepared_transactions = 2', "deadlock_timeout = '1h'");
set_up_cases($node, @CASES);
my $monitor = session($node);
my $locker = session($node);

# The arguments of SetupLockInTable(method, proc, tag, hash, mode) are in rdi, rsi, rdx, rcx and r8.
my $weak_lock_breakpoint = '*SetupLockInTable if ' . join(
	' && ',
	'*(char*)($rdx+14) == 0',    # tag->locktag_type is LOCKTAG_RELATION
	'*(unsigned*)$rdx != 0',    # the tag has a database OID, so the relation is not a shared catalog
	'(int)$r8 < 4',    # the mode is weaker than ShareUpdateExclusiveLock
	'$_caller_is("LockAcquireExtended")');    # the lock is being requested, not moved out of a fast-path slot

# Runs the code with gdb attached to a process, and returns how often the process hit the breakpoint meanwhile.
sub count_breakpoint_hits
{
	my ($pid, $breakpoint, $code) = @_;

	# "ignore" makes gdb count the hits of breakpoint 1 without stopping. gdb stops only at SIGPWR, which PostgreSQL
	# does not use, and then prints the count.
	my @setup_commands = (
		'handle SIGINT nostop noprint pass',
		'handle SIGPWR stop print nopass',
		"break $breakpoint",
		'ignore 1 1000000');
	my ($gdb, $output) = attach_gdb($pid, \@setup_commands, 'info breakpoints');
	$code->();
	kill 'PWR', $pid;
	$gdb->finish;

	die "gdb failed: $$output" if $$output !~ /Breakpoint 1 at/ || $$output =~ /Error in/;
	my ($hits) = $$output =~ /already hit (\d+) time/;
	return $hits // 0;
}

# Runs the code, and checks that the session's counters agree with gdb's count. gdb cannot tell an overflow from a
# strong conflict, so the option strong_conflicts says how many strong conflicts to expect. The default is none.
sub compare_with_gdb
{
	my ($scenario, $session, $code, %options) = @_;
	my $strong_conflicts = $options{strong_conflicts} // 0;
	my $hits;
	my $run_under_gdb = sub { $hits = count_breakpoint_hits($session->pid, $weak_lock_breakpoint, $code) };
	my $counts = lock_counts($monitor, $session, $run_under_gdb);

	note "$scenario: gdb counted $hits";
	cmp_ok($hits, '>', 0, "$scenario: gdb sees weak locks go to the shared lock table");
	is($counts->{overflows}, $hits - $strong_conflicts, "$scenario: the overflow count agrees with gdb");
	is($counts->{strong_conflicts}, $strong_conflicts, "$scenario: $strong_conflicts strong conflicts are counted");
	return;
}

# The workloads in test/cases run with warm caches. From PostgreSQL 18 on, the server has 64 slots, and two of the
# workloads do not overflow.
my %fits_in_64_slots = (many_indexes => 1, long_transaction => 1);
for my $case (@CASES)
{
	next if $fits_in_64_slots{$case} && major_version($node) >= 18;
	my $session = warm_up(session($node), $case);
	compare_with_gdb($case, $session, sub { run_case($session, $case) });
}

# A new backend also locks catalogs, to fill its caches.
my $cold_session = session($node);
compare_with_gdb('cold caches', $cold_session,
	sub { run_case($cold_session, $_) for qw(unpruned_partitions many_indexes long_transaction) });

# The table "event" has 40 partitions, so every statement that reads the whole table overflows.
my $read_all_partitions = case_sql('unpruned_partitions');
$monitor->query(<<'SQL');
CREATE TABLE orders (i int);
CREATE TABLE payments (i int);
CREATE FUNCTION read_events() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON payments INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION read_events();
CREATE FUNCTION read_events_between_locks() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS
  'BEGIN PERFORM pg_advisory_xact_lock(1); PERFORM FROM event; PERFORM pg_advisory_xact_lock(2); RETURN 1; END';
SQL
my $session = session($node);

# These statements take their locks at commit, or during execution.
compare_with_gdb('a deferred trigger', $session, sub { $session->query('INSERT INTO payments VALUES (1)') });
compare_with_gdb('partition routing', $session,
	sub { $session->query('INSERT INTO event SELECT -i, i FROM generate_series(0, 39) i') });

# These transactions release locks by rolling back.
compare_with_gdb(
	'savepoints',
	$session,
	sub {
		$session->query("BEGIN; TABLE branch1; SAVEPOINT a; $read_all_partitions ROLLBACK TO a;"
			  . " $read_all_partitions RELEASE a; TABLE reading; COMMIT");
	});
compare_with_gdb('a statement that fails', $session,
	sub { $session->query_ignoring_error('SELECT 1 / (day - 20) FROM event') });

# After PREPARE TRANSACTION, the server still counts the backend's slots as taken.
compare_with_gdb(
	'two-phase commit',
	$session,
	sub {
		$session->query("BEGIN; $read_all_partitions PREPARE TRANSACTION 'x'");
		$session->query('TABLE branch1');
		$session->query("COMMIT PREPARED 'x'");
		$session->query('TABLE branch1');
		$session->query($read_all_partitions);
	});

# A strong lock of another session moves this session's locks from their slots to the shared lock table.
compare_with_gdb(
	'locks that another session moves out of their slots',
	$session,
	sub {
		$session->query("BEGIN; $read_all_partitions");
		$locker->query('BEGIN; LOCK event IN SHARE MODE; COMMIT');
		$session->query('TABLE reading; COMMIT');
	});

# A cancelled wait leaves an entry in the backend's local lock table. Asking for that lock again must be counted.
# A mere lookup of the entry must not be counted; a server with assertions does such a lookup whenever it opens
# a relation.
$session->query('TABLE orders');
$locker->query('BEGIN; LOCK orders');
my @failing_requests = ('TABLE orders', 'TABLE orders', 'LOCK orders IN ACCESS SHARE MODE NOWAIT', 'TABLE orders');
compare_with_gdb(
	'lock requests that time out or are refused',
	$session,
	sub {
		$session->query('BEGIN; SET LOCAL lock_timeout = 1; SAVEPOINT a');
		for my $request (@failing_requests)
		{
			$session->query_ignoring_error($request);
			$session->query('ROLLBACK TO a');
		}
		$locker->query('COMMIT');
		$session->query("TABLE orders; $read_all_partitions COMMIT");
	},
	strong_conflicts => scalar @failing_requests);

# Waits until a process is blocked on the advisory lock with this key, and returns the pid of the process.
sub wait_for_advisory_waiter
{
	my ($key) = @_;
	my $sql = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = $key";
	return wait_until("a process waits for advisory lock $key", sub { $monitor->query($sql) });
}

# A parallel worker waits for advisory lock 1 while gdb attaches. It then reads the partitions, and waits for advisory
# lock 2 while gdb detaches.
$locker->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
$session->query(force_parallel($node));
$session->start('SELECT read_events_between_locks()');
my $worker_pid = wait_for_advisory_waiter(1);
isnt($worker_pid, $session->pid, 'the parallel-safe function runs in a parallel worker');

# The worker has no connection, so it gets a dummy Session. compare_with_gdb uses only the pid.
my $worker = bless { pid => $worker_pid }, 'Session';
compare_with_gdb(
	'a parallel worker',
	$worker,
	sub {
		$locker->query('SELECT pg_advisory_unlock(1)');
		wait_for_advisory_waiter(2);
	});
$locker->query('SELECT pg_advisory_unlock(2)');
is($session->finish, 1, "the parallel worker's result reaches the client");

# Twenty sessions queue for one lock. gdb counts how often pg_fast_titles() locks a partition of the shared lock table
# to find their blockers.
SKIP:
{
	skip 'this needs make install-test-modules', 1 unless has_test_modules();

	# partition_address() returns the address of the LWLock of one of the lock table's 16 partitions.
	$monitor->query('CREATE FUNCTION partition_address(int) RETURNS bigint'
		  . " AS 'pg_fastpaths_jam', 'lock_partition_address' LANGUAGE c");
	my $first_address = $monitor->query('SELECT partition_address(0)');
	my $last_address = $monitor->query('SELECT partition_address(15)');
	my $partition_lock_breakpoint = "*LWLockAcquire if \$rdi >= $first_address && \$rdi <= $last_address";

	$locker->query('BEGIN; LOCK orders');
	my @waiters = map { session($node)->start('TABLE orders') } 1 .. 20;
	wait_for_lock($monitor, $_->pid) for @waiters;

	my $read_blockers = sub {
		my $blocked_count = $monitor->query('SELECT count(blocked_by[1]) FROM pg_fast_titles()');
		die 'blockers are missing' if $blocked_count != @waiters;
	};
	$read_blockers->();    # fills the caches
	is(count_breakpoint_hits($monitor->pid, $partition_lock_breakpoint, $read_blockers),
		1, 'finding the blockers of a whole queue locks its partition of the lock table once');
}

done_testing();

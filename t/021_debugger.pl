# Lock counts, against a debugger that counts the weak locks that LockAcquire sends to the shared table.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Config;

plan skip_all => 'the breakpoint is written for x86-64' unless $Config{archname} =~ /^x86_64/;
my $bindir = pg_config('bindir');
plan skip_all => 'this server has no symbols' unless run_program('nm', "$bindir/postgres") =~ / SetupLockInTable$/m;
plan skip_all => 'this kernel lets no debugger attach'
  if (eval { slurp_file('/proc/sys/kernel/yama/ptrace_scope') } // 0) > 0;

# If the deadlock timer's signal arrives at the breakpoint, the debugger counts that hit twice.
my $node = start_node('debugger', 'max_prepared_transactions = 2', "deadlock_timeout = '1h'");
set_up_cases($node, @CASES);
my $monitor = session($node);
my $locker = session($node);

# The arguments of SetupLockInTable(method, proc, tag, hash, mode) are in rdi, rsi, rdx, rcx and r8.
my $weak_lock_in_table = '*SetupLockInTable if *(char*)($rdx+14) == 0 && *(unsigned*)$rdx != 0 && (int)$r8 < 4 && $_caller_is("LockAcquireExtended")';

sub debugger_count
{
	my ($pid, $code, $breakpoint) = @_;
	my @setup = ('handle SIGINT nostop noprint pass', 'handle SIGPWR stop print nopass', "break $breakpoint", 'ignore 1 1000000');
	my ($gdb, $out) = attach_gdb($pid, \@setup, 'info breakpoints');
	$code->();
	kill 'PWR', $pid;
	$gdb->finish;
	die "gdb failed: $$out" if $$out !~ /Breakpoint 1 at/ || $$out =~ /Error in/;
	return $$out =~ /already hit (\d+) time/ ? $1 : 0;
}

# The debugger cannot tell an overflow from a strong conflict, so the caller says how many of those there are.
sub agrees
{
	my ($name, $s, $code, $conflicts) = @_;
	my $seen;
	my $counts = lock_counts($monitor, $s, sub { $seen = debugger_count($s->pid, $code, $weak_lock_in_table) });
	note "$name: $seen";
	ok($seen > 0, "$name leaves the fast path");
	is("$counts->{overflows}|$counts->{strong_conflicts}", join('|', $seen - ($conflicts // 0), $conflicts // 0), "... as often as the debugger counts");
	return;
}

for my $name (grep { $_ ne 'many_indexes' && $_ ne 'long_transaction' || major_version($node) < 18 } @CASES)
{
	my $s = warm_up(session($node), $name);
	agrees($name, $s, sub { run_case($s, $name) });
}

my $wide = case_sql('unpruned_partitions');
my $cold = session($node);
agrees('a backend with cold caches', $cold, sub { run_case($cold, $_) for qw(unpruned_partitions many_indexes long_transaction) });

$monitor->query(<<"SQL");
CREATE TABLE gate (i int);
CREATE TABLE watched (i int);
CREATE FUNCTION read_all() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM event; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON watched INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION read_all();
CREATE FUNCTION in_worker() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS
  'BEGIN PERFORM pg_advisory_xact_lock(1); PERFORM FROM event; PERFORM pg_advisory_xact_lock(2); RETURN 1; END';
SQL

my $s = session($node);
agrees('a deferred trigger', $s, sub { $s->query('INSERT INTO watched VALUES (1)') });
agrees('partition routing', $s, sub { $s->query('INSERT INTO event SELECT -i, i FROM generate_series(0, 39) i') });
agrees('savepoints', $s, sub { $s->query("BEGIN; TABLE branch1; SAVEPOINT a; $wide ROLLBACK TO a; $wide RELEASE a; TABLE reading; COMMIT") });
agrees('a statement that fails', $s, sub { $s->error_of('SELECT 1 / (day - 20) FROM event') });

# After PREPARE the server believes that its slots are still taken.
agrees(
	'two-phase commit', $s,
	sub {
		$s->query("BEGIN; $wide PREPARE TRANSACTION 'x'");
		$s->query($_) for 'TABLE branch1', "COMMIT PREPARED 'x'", 'TABLE branch1', $wide;
	});

agrees(
	'a strong locker that moves locks out', $s,
	sub {
		$s->query("BEGIN; $wide");
		$locker->query('BEGIN; LOCK event IN SHARE MODE; COMMIT');
		$s->query('TABLE reading; COMMIT');
	});

# A cancelled wait leaves an entry behind. Asking again is a request; a server that only looks at it, as one
# with assertions does for each relation that it opens, makes none.
$s->query('TABLE gate');
$locker->query('BEGIN; LOCK gate');
agrees(
	'cancelled and refused waits', $s,
	sub {
		$s->query('BEGIN; SET LOCAL lock_timeout = 1; SAVEPOINT a');
		for my $request ('TABLE gate', 'TABLE gate', 'LOCK gate IN ACCESS SHARE MODE NOWAIT', 'TABLE gate')
		{
			$s->error_of($request);
			$s->query('ROLLBACK TO a');
		}
		$locker->query('COMMIT');
		$s->query("TABLE gate; $wide COMMIT");
	},
	4);

$locker->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
$s->query(force_parallel($node));
$s->start('SELECT in_worker()');
my $waiter = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = ";
my $worker = bless { pid => wait_until('the worker waits', sub { $monitor->query($waiter . 1) }) }, 'Session';
isnt($worker->pid, $s->pid, 'the function runs in a parallel worker');
agrees(
	'a parallel worker', $worker,
	sub {
		$locker->query('SELECT pg_advisory_unlock(1)');
		wait_until('it waits again', sub { $monitor->query($waiter . 2) });
	});
$locker->query('SELECT pg_advisory_unlock(2)');
is($s->finish, 1, "the worker's result arrives");

SKIP:
{
	skip 'this needs make install-test-modules', 1 unless has_test_modules();
	$monitor->query("CREATE FUNCTION partition_at(int) RETURNS bigint AS 'pg_fastpaths_jam', 'lock_partition_address' LANGUAGE c");
	my ($first, $last) = map { $monitor->query("SELECT partition_at($_)") } 0, 15;
	$locker->query('BEGIN; LOCK gate');
	my @waiters = map { session($node)->start('TABLE gate') } 1 .. 20;
	wait_for_lock($monitor, $_->pid) for @waiters;
	my $read = sub { $monitor->query('SELECT count(blocked_by[1]) FROM pg_fast_titles()') == @waiters or die 'blockers are missing' };
	$read->();
	is(debugger_count($monitor->pid, $read, "*LWLockAcquire if \$rdi >= $first && \$rdi <= $last"), 1, 'the blockers of a whole queue cost one look at its partition');
}

done_testing();

# The advice is for a window, and ranked by time lost. With SOAK set, real deadlock checks make the waits too.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node('harm', 'max_connections = 100', "deadlock_timeout = '1h'");
set_up_cases($node, qw(unpruned_partitions generic_plan_spike));
my $monitor = use_node_for_advice($node);
my ($s, $other, $jammer) = map { session($node) } 1 .. 3;
$monitor->query("CREATE FUNCTION jam() RETURNS void AS 'pg_fastpaths_jam', 'jam_lock_table' LANGUAGE c; CREATE TABLE gate ()");
my ($often, $seldom) = ('SELECT count(*) FROM event WHERE account = 7', 'SELECT count(*) FROM reading WHERE account = 7');
$s->query($_) for $often, $seldom;

sub summary { return join ', ', map { "$_->{severity} $_->{kind} $_->{object} " . ($_->{calls} // '-') } statement_rows(@_); }
sub since { return "clock_timestamp() - '$_[0]'"; }

# Returns the time, which is in a later frame than all before.
sub pause
{
	wait_for_history_of_now($monitor) for 1 .. 2;
	return $monitor->query('SELECT clock_timestamp()');
}

# Keeps the statement on LWLock:LockManager until that has been sampled.
sub jam_during
{
	my ($session, $sql) = @_;
	$jammer->start('SELECT jam()');
	wait_until('the lock table is jammed', sub { fastps($node, '-o', 'wait=', '-p', $jammer->pid) =~ /Extension/ });
	my $count = sub { (fastps($node, '--metrics') =~ /^pg_fastpaths_lock_manager_seconds_total\S+ (\S+)/m)[0] };
	my $before = $count->();
	$session->start($sql);
	wait_until('the wait is sampled', sub { $count->() > $before });
	kill 'INT', $jammer->pid;
	$jammer->outcome;
	$session->finish;
	return wait_for_history_of_now($monitor);
}

$monitor->query('SELECT pg_fast_reset()');
$s->query($_) for ($often) x 50, $seldom;
is(summary(), 'harmless unpruned_partitions event 50, harmless unpruned_partitions reading 1', 'without waits, the most overflows come first');
like((advice_rows())[0]{advice}, qr/Since 2.*: \d+ overflows in 50 calls, and no wait seen on LWLock:LockManager, so it needs no action/, '... and it says what was measured');
my $middle = pause();
is(summary(since($middle)) . advice_rows(since($middle)), '0', 'what has ended is not in a later window');
$s->query($often) for 1 .. 7;
is(summary(since($middle)), 'harmless unpruned_partitions event 7', 'a window has just its own calls, at once');
my $overflows = (statement_rows(since($middle)))[0]{overflows};
jam_during($s, $seldom);
is(summary(since($middle)), 'waiting unpruned_partitions reading 1, harmless unpruned_partitions event 7', '... and from the past; a wait comes first');
my @rows = statement_rows();
is("$rows[1]{calls} $rows[1]{overflows}", '57 ' . $overflows / 7 * 57, '... and a longer one has all');
is($rows[0]{waited_ms}, $monitor->query("SELECT sum(backend_ms) FROM pg_fast_samples() WHERE wait_event = 'LockManager' AND query_id = $rows[0]{query_id}"),
	'the time is that of the samples');
is(join(' ', map { $_->{kind} } advice_rows()), 'unpruned_partitions ' . (major_version($node) < 18 ? 'upgrade' : 'raise_setting') . ' unpruned_partitions',
	'what can be done today comes before a setting');
like($monitor->error_of("SELECT pg_fast_advice('-1 min')"), qr/positive interval/, 'a window in the future is refused');
is(summary('NULL'), summary(), '... and NULL is no bound');

my $advisory = 'SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 2000) i';
$middle = pause();
jam_during($s, $advisory);
@rows = advice_rows(since($middle));
is(join('|', map { @$_{qw(severity kind object query)} } @rows), 'waiting|shared_locks|advisory|' . $advisory =~ s/1, 2000/\$1, \$2/r, 'waits without an overflow have their row');
like($rows[0]{advice}, qr/2000 were for advisory locks .* more slots will not help/, '... which says what went to the table');

$other->query('BEGIN; LOCK gate');
my @waiters = map { session($node)->start('TABLE gate') } 1 .. 40;
wait_for($monitor, "SELECT count(*) = 40 FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
$middle = pause();
jam_during($s, 'SELECT pg_advisory_xact_lock(1)');
like(summary(since($middle)), qr/^waiting idle_transaction \S+ 1, waiting deadlock_checks deadlock_timeout -$/, 'the same beside a long queue is laid to that, after its root');
$other->query('COMMIT');
$_->finish, $_->close for @waiters;

# A steady workload, and one dump.
$s->query(join '', map { "CREATE TABLE archive$_ ();" } $_ * 100 + 1 .. $_ * 100 + 100) for 0 .. 9;
$s->query($_) for $often, 'SELECT pg_fast_reset()', ($often) x 300;
my $setting = sub { (grep { $_->{object} eq 'max_locks_per_transaction' } advice_rows())[0] };
my ($steady) = $setting->()->{advice} =~ /(?:=|setting of) (\d+)/;
is($steady, $monitor->query('SELECT min(slots) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0'), 'the smallest setting that serves it is advised');
run_program('pg_dump', '--schema-only', '-d', $node->connstr('postgres') . ' application_name=dump');
# pg_dump does not commit: its transaction ends as its backend exits.
wait_for($monitor, "SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'dump'");
like($setting->()->{advice}, qr/ $steady\b.* serves 30\d of the 30\d transactions .*\(99%\)/, '... and a dump does not change it');
like(summary(), qr/^harmless unpruned_partitions event 300, harmless (long_transaction|many_tables) \w+ 1$/, 'the dump is one harmless row');
like((statement_rows())[1]{advice}, qr/rare .* needs no action/, '... which says so');

SKIP:
{
	is($setting->()->{fix}, undef, 'before 18 there is nothing to set'), skip 'the slots do not follow the setting', 2 if major_version($node) < 18;
	fix_adds_predicted_memory($setting->());
	is(count_overflows($often), 0, '... and ends the overflows');
}

SKIP:
{
	skip 'this needs SOAK', 3 unless $ENV{SOAK};
	$monitor = restart_with('ALTER SYSTEM SET max_connections = 850');
	my $by_checks = sub { (map { $_->{waited_ms} } grep { $_->{kind} eq 'deadlock_checks' } advice_rows(since($_[0])))[0] // 0 };
	my %waited;
	for my $lock_timeout (0, 500)
	{
		($other = session($node))->query('BEGIN; LOCK gate');
		@waiters = map { session($node, deadlock_timeout => '1s', lock_timeout => $lock_timeout) } 1 .. 800;
		$middle = pause();
		$waiters[$_]->start($_ % 2 ? 'BEGIN; LOCK gate; COMMIT' : 'TABLE gate') for 0 .. $#waiters;
		wait_for($monitor, "SELECT clock_timestamp() > '$middle'::timestamptz + interval '6 s'");
		$other->query('COMMIT');
		$_->outcome for @waiters;
		$waited{$lock_timeout} = $by_checks->($middle);
		is($by_checks->(pause()), 0, 'ending a queue at its root ends its waits') unless $lock_timeout;
		end_sessions(@waiters);
	}
	cmp_ok($waited{0}, '>', 10_000, "... which real deadlock checks had made: $waited{0} ms");
	# Waiters that all give up in the same instant still meet at the lock table.
	cmp_ok($waited{500}, '<', $waited{0} / 10, "... and a shorter lock_timeout leaves $waited{500} ms");
}

done_testing();

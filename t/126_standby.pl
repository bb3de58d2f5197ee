# What holds up replay on a standby: a lock, a pin, or a snapshot.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $primary = start_node('primary', 'max_standby_streaming_delay = -1', { allows_streaming => 1 });
my $writer = session($primary);
$writer->query("CREATE TABLE $_ AS SELECT generate_series(1, 1000) i") for qw(locked pinned old);
# Rows that were never visible can be removed without a conflict over snapshots.
$writer->query('TRUNCATE pinned; INSERT INTO pinned VALUES (1)');
$writer->query('BEGIN; INSERT INTO pinned SELECT generate_series(1, 100); ROLLBACK');
$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
my $monitor = session($standby);
my $startup = $monitor->query("SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'");

sub replay_waits
{
	my ($columns, $expected, $name) = @_;
	$writer->query('SELECT pg_current_xact_id(), pg_switch_wal()');
	return eventually_is(sub { $monitor->query("SELECT $columns FROM pg_fast_waits WHERE pid = $startup") }, $expected, $name);
}
sub tree_is { return eventually_like(sub { scalar fastps($standby, '--blockers', '-o', 'pid=,blocks=,waits_for=') }, $_[0], '... and in the tree'); }
sub catch_up { return $primary->wait_for_catchup($standby); }

my ($holder, $bystander, $third) = map { session($standby) } 1 .. 3;
my ($p1, $p2, $p3) = map { $_->pid } $holder, $bystander, $third;
$holder->query('BEGIN; TABLE locked');
$writer->query('ALTER TABLE locked ADD j int');
replay_waits('kind, mode, relation, held_up_by', "lock|AccessExclusiveLock|locked|{$p1}", 'a lock');
$bystander->start('TABLE locked');
tree_is(qr/\A$p1 +2 -\n \\_ $startup +1 AccessExclusiveLock on locked\n {5}\\_ $p2 +0 AccessShareLock on locked\n\z/);
$holder->query('COMMIT');
$bystander->finish;
catch_up();

$holder->query('BEGIN; DECLARE c CURSOR FOR TABLE pinned; MOVE c');
$bystander->query('BEGIN; TABLE pinned');
$writer->query('VACUUM pinned');
replay_waits('kind, relation, block, held_up_by, candidates', "pin|pinned|0|{$p1}|{}", 'a pin');
tree_is(qr/\A$p1 +1 -\n \\_ $startup +0 a pin on pinned, block 0\n\z/);
$_->query('COMMIT') for $holder, $bystander;
catch_up();

# The later process has the older snapshot.
for my $s ($third, $holder)
{
	$s->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$writer->query('INSERT INTO old VALUES (0)');
	catch_up();
}
$bystander->query('BEGIN; LOCK old IN ACCESS SHARE MODE');
$writer->query($_) for 'DELETE FROM old', 'VACUUM (TRUNCATE false) old';
replay_waits('kind, held_up_by, candidates[:2], ' . "$p2 = ANY (candidates)", "recovery|{}|{$p3,$p1}|f", 'a snapshot has only candidates, the oldest first');
tree_is(qr/\A$p3 \(candidate\) +0 -\n \\_ $startup +0 the end of old snapshots\n$p1 \(candidate\) +0 -\n\z/);
like(scalar fastps($standby, '--blockers'), qr/\\_ $startup +startup /, '... where replay goes by its type');
$_->query('COMMIT') for $third, $holder;
catch_up();
replay_waits('count(*)', 0, 'then replay goes on');
is(crashes_in($standby), '', 'nothing has crashed');

done_testing();

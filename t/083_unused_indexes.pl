# An index is named as unused only with proof, and never if something leans on it without scanning it.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('indexes', @SIXTEEN_SLOTS, 'restart_after_crash = on', { allows_streaming => 1 });
set_up_cases($node, qw(many_indexes unpruned_partitions));
query($node, <<'SQL');
CREATE TABLE owner (id int PRIMARY KEY);
ALTER TABLE project ADD FOREIGN KEY (c1) REFERENCES owner NOT VALID, ADD UNIQUE (c4), ADD EXCLUDE (c5 WITH =), CLUSTER ON project_c2_idx;
CREATE INDEX later_column_of_a_key ON project (c3, c1);
CREATE INDEX with_statistics ON project (abs(c6));
CREATE INDEX where_a_key_idx ON project (c3) WHERE c1 IS NOT NULL;
ALTER TABLE event_7 ADD FOREIGN KEY (account) REFERENCES owner NOT VALID;
SELECT FROM project WHERE c20 = 1;
SELECT pg_stat_force_next_flush();
SQL
my @unused = map { "project_c${_}_idx" } 3 .. 19;
my $s = session($node);
wait_for($s, "SELECT pg_stat_get_numscans('project_c20_idx'::regclass) > 0");

sub advice
{
	my ($session, $table, $sql) = @_;
	$session->query($_) for 'SELECT pg_fast_reset()', $sql // 'SELECT FROM project WHERE id = 1';
	return $session->query("SELECT advice FROM pg_fast_lock_advice WHERE object = '" . ($table // 'project') . "'") || die 'no advice';
}
sub named { return join ' ', advice(@_) =~ /\b(\w+_(?:idx|key|excl|statistics))\b/g; }

sub require_age
{
	my ($server, $age) = @_;
	query($server, $_) for "ALTER SYSTEM SET pg_fastpaths.unused_index_age = '$age'", 'SELECT pg_reload_conf()';
	return wait_until('the setting is in force', sub { query($server, 'SHOW pg_fastpaths.unused_index_age') eq $age });
}

# The time from which the advice says that scans were counted, once it names indexes.
sub covered_since
{
	my ($session) = @_;
	advice($session);
	return wait_until('indexes are named', sub { ($session->query('TABLE pg_fast_lock_advice') =~ /Not scanned on this server since (.*?),/)[0] });
}

is(named($s), '', 'on a new server no index is named');
like(wait_until('time is kept', sub { advice($s) =~ /.*run since.*/ && $& }), qr/No index is named.* run since \d{4}-.*unused_index_age \(7d\)/, '... and the advice says since when the counts run');

require_age($node, '1s');
wait_until('all are old enough', sub { named($s) eq "@unused" });
pass('with old counts, those are named that nothing scans or leans on');
is(wait_until('the later table is old enough too', sub { named($s, 'event', 'SELECT FROM event WHERE day < 6') }), 'event_kind_idx', "a partition's foreign key keeps the partitioned index");
like(advice($s, 'event', 'SELECT FROM event WHERE day < 6'), qr/dropped or detached/, '... and the advice says which partitions it cannot speak for');

my $open = session($node);
$open->query('BEGIN; SELECT FROM project WHERE c19 = 1');
unlike($s->query('SELECT advice FROM pg_fast_lock_advice'), qr/c19/, 'an index in use is not named, though its scans are not yet in the statistics');
$open->query('COMMIT');

# Each of these restarts a count. However slow the test, the advice may only rest on what came after.
for my $reset ('pg_stat_reset()', "pg_stat_reset_single_table_counters('project_c20_idx'::regclass)")
{
	$s->query('BEGIN; TABLE pg_stat_database; TABLE pg_fast_lock_advice');    # a snapshot of the statistics must not mislead
	my $before = query($node, "SELECT now(), $reset") =~ s/\|//r;
	is($s->query("SELECT '${\ covered_since($s)}' BETWEEN '$before'::timestamptz AND clock_timestamp() - interval '1s'"), 't', "$reset restarts the wait");
	$s->query('COMMIT');
}

$s->query('CREATE ROLE uncounted LOGIN; ALTER ROLE uncounted SET track_counts = off');
my $uncounted = session($node, user => 'uncounted');
is(named($s), '', 'none is named while a session counts no scans');
my $left = $uncounted->query('SELECT now()');
$uncounted->close;
is($s->query("SELECT '${\ covered_since($s)}' > '$left'::timestamptz"), 't', '... and its end restarts the wait');

$open->query('BEGIN; CREATE INDEX brand_new_idx ON event (kind)');
my $began = $open->query('SELECT now()');
wait_for($s, "SELECT clock_timestamp() > '$began'::timestamptz + interval '3s'");
my $before = $open->query('SELECT clock_timestamp(); COMMIT');
$s->query('VACUUM FREEZE pg_index, pg_class');
my $since = wait_until('it is named', sub { (advice($s, 'event', 'SELECT FROM event WHERE day < 6') =~ /since (.*?),.*brand_new_idx/)[0] });
is($s->query("SELECT '$since' > '$before'::timestamptz"), 't', "a new index's count runs from its commit, also if its catalog row is frozen");

$before = $s->query('SELECT now()');
kill 'KILL', $s->pid;
wait_for_exit($open->pid);
$node->poll_query_until('postgres', 'SELECT true');
$s = session($node);
is($s->query("SELECT stats_reset, '${\ covered_since($s)}' > '$before'::timestamptz FROM pg_stat_database WHERE datname = current_database()"),
	'NULL|t', 'crash recovery restarts the wait, though stats_reset does not tell');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $replica = session($standby);
wait_for($replica, "SELECT collector_heartbeat > stats_reset + interval '3s' AND now() > pg_postmaster_start_time() + interval '3s' FROM pg_fast_info");
is(named($replica), '', 'a standby names no index');
like(advice($replica), qr/standby.*primary/, '... and says why');
$before = $replica->query('SELECT now()');
$standby->promote;
is($replica->query("SELECT '${\ covered_since($replica)}' > '$before'::timestamptz"), 't', '... and once promoted counts from then');
$standby->stop;

my $unused = named($s) =~ s/ /, /gr;
$s->query("DROP INDEX $unused");
$s->query($_) for 'SELECT FROM project WHERE id = 1', 'SELECT pg_fast_reset()', 'SELECT FROM project WHERE id = 1';
is($s->query('SELECT overflows FROM pg_fast_locks'), 0, 'dropping those named ends the overflows');

done_testing();

# This file tests which indexes pg_fast_lock_advice names as unused, when a query locks more indexes than fit in the
# fast-path slots (it "overflows"). An index may be named only if its scan count is known to have been zero for
# pg_fastpaths.unused_index_age, and never if the server needs the index for more than scans. The tests interrupt the
# counting of scans with statistics resets, a crash and a promotion.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('indexes', @SIXTEEN_SLOTS, 'restart_after_crash = on', { allows_streaming => 1 });
set_up_cases($node, qw(many_indexes unpruned_partitions));

# The table "project" has an index on each of the columns c1 to c20. Three of these must not be named: c1 is a foreign
# key, the table is clustered on c2, and c20 is scanned. The indexes that are added here must not be named either:
# they enforce a constraint, involve the foreign key's column, or are on an expression.
query($node, <<'SQL');
CREATE TABLE owner (id int PRIMARY KEY);
ALTER TABLE project
  ADD FOREIGN KEY (c1) REFERENCES owner NOT VALID,
  ADD UNIQUE (c4),
  ADD EXCLUDE (c5 WITH =),
  CLUSTER ON project_c2_idx;
CREATE INDEX foreign_key_column_idx ON project (c3, c1);
CREATE INDEX expression_idx ON project (abs(c6));
CREATE INDEX partial_idx ON project (c3) WHERE c1 IS NOT NULL;
ALTER TABLE event_7 ADD FOREIGN KEY (account) REFERENCES owner NOT VALID;
SELECT FROM project WHERE c20 = 1;
SELECT pg_stat_force_next_flush();
SQL
my @unused_indexes = map { "project_c${_}_idx" } 3 .. 19;
my $session = session($node);
wait_for($session, "SELECT pg_stat_get_numscans('project_c20_idx'::regclass) > 0");

my %overflowing_query_on = (
	project => 'SELECT FROM project WHERE id = 1',
	event => 'SELECT FROM event WHERE day < 6');

# Runs a query that overflows on a table, and returns the text of the advice about that table. $reader is the session
# that does both.
sub advice_about
{
	my ($reader, $table) = @_;
	$reader->query('SELECT pg_fast_reset()');
	$reader->query($overflowing_query_on{$table});
	my $advice = $reader->query("SELECT advice FROM pg_fast_lock_advice WHERE object = '$table'");
	die "there is no advice about $table" unless $advice;
	return $advice;
}

# Returns the indexes that the advice about a table names, separated by spaces.
sub named_indexes
{
	my ($reader, $table) = @_;
	my @indexes = advice_about($reader, $table) =~ /\b(\w+_(?:idx|key|excl))\b/g;
	return "@indexes";
}

# Waits until the advice about "project" names indexes. Returns the time since which the advice says they are unused.
sub wait_for_unused_since
{
	my ($reader) = @_;
	advice_about($reader, 'project');    # causes the overflows that the advice is about
	return wait_until(
		'the advice names unused indexes',
		sub {
			my ($since) = $reader->query('TABLE pg_fast_lock_advice') =~ /not been scanned on this server since (.*?),/;
			return $since;
		});
}

# With the default unused_index_age of a week, a server that has just started has not counted scans for long enough.
is(named_indexes($session, 'project'), '', 'a server that has just started names no index');
my $early_advice = wait_until(
	'the advice says since when scans are counted',
	sub {
		my $advice = advice_about($session, 'project');
		return $advice =~ /counted since/ ? $advice : undef;
	});
like(
	$early_advice,
	qr/No index is named.* counted since \d{4}-.*unused_index_age \(7d\)/,
	'the advice explains that scans have been counted for less than unused_index_age');

# From here on, one second without a scan is enough.
set_setting($session, 'pg_fastpaths.unused_index_age', '1s');
eventually_is(sub { named_indexes($session, 'project') },
	"@unused_indexes", 'after unused_index_age, the advice names exactly the indexes that nothing needs');

# The table "event" has indexes on "account" and on "kind". One partition has a foreign key on "account", so only the
# index on "kind" may be named.
my $event_indexes = wait_until('an index of "event" is named', sub { named_indexes($session, 'event') });
is($event_indexes, 'event_kind_idx', "a partitioned index is not named if one partition's foreign key needs the index");
like(
	advice_about($session, 'event'),
	qr/dropped or detached/,
	'the advice warns that the scans of dropped or detached partitions are not known');

# The scans of an open transaction have not reached the server's statistics yet.
my $other_session = session($node);
$other_session->query('BEGIN; SELECT FROM project WHERE c19 = 1');
unlike($session->query('SELECT advice FROM pg_fast_lock_advice'),
	qr/c19/, 'an index that an open transaction has scanned is not named');
$other_session->query('COMMIT');

# A reset of the server's statistics loses scan counts, so the advice may rely only on the time after the reset. The
# transaction that reads the advice has cached the statistics from before the reset, and must still notice the reset.
for my $reset ('pg_stat_reset()', "pg_stat_reset_single_table_counters('project_c20_idx'::regclass)")
{
	$session->query('BEGIN; TABLE pg_stat_database; TABLE pg_fast_lock_advice');
	my ($reset_time) = split /\|/, query($node, "SELECT now(), $reset");
	my $since = wait_for_unused_since($session);
	is($session->query("SELECT '$since' <= clock_timestamp() - interval '1s'"),
		't', "after $reset, no index is named until unused_index_age has passed");
	is($session->query("SELECT '$since' >= '$reset_time'::timestamptz"), 't', "$reset restarts the unused period");
	$session->query('COMMIT');
}

# A session with track_counts off could scan any index without being counted.
$session->query('CREATE ROLE uncounted LOGIN; ALTER ROLE uncounted SET track_counts = off');
my $uncounted = session($node, user => 'uncounted');
is(named_indexes($session, 'project'), '', 'no index is named while a session has track_counts off');
my $disconnect_time = $uncounted->query('SELECT now()');
$uncounted->close;
my $since_disconnect = wait_for_unused_since($session);
is($session->query("SELECT '$since_disconnect' > '$disconnect_time'::timestamptz"),
	't', 'the end of a session with track_counts off restarts the unused period');

# Create an index in a transaction that stays open for longer than unused_index_age, and then freeze the index's catalog
# rows. Other sessions could not have scanned the index before the commit.
$other_session->query('BEGIN; CREATE INDEX brand_new_idx ON event (kind)');
my $begin_time = $other_session->query('SELECT now()');
wait_for($session, "SELECT clock_timestamp() > '$begin_time'::timestamptz + interval '3s'");
my $commit_time = $other_session->query('SELECT clock_timestamp(); COMMIT');
$session->query('VACUUM FREEZE pg_index, pg_class');
my $since_creation = wait_until(
	'brand_new_idx is named',
	sub {
		my ($since) = advice_about($session, 'event') =~ /since (.*?),.*brand_new_idx/;
		return $since;
	});
is($session->query("SELECT '$since_creation' > '$commit_time'::timestamptz"),
	't', 'the unused period of an index starts after its creation commits, even if its catalog rows are frozen');

# Crash recovery discards the server's statistics without recording a reset.
my $crash_time = $session->query('SELECT now()');
kill 'KILL', $session->pid;
wait_for_exit($other_session->pid);
$node->poll_query_until('postgres', 'SELECT true');
$session = session($node);
my $since_crash = wait_for_unused_since($session);
is($session->query('SELECT stats_reset FROM pg_stat_database WHERE datname = current_database()'),
	'NULL', 'crash recovery leaves no time in pg_stat_database.stats_reset');
is($session->query("SELECT '$since_crash' > '$crash_time'::timestamptz"),
	't', 'crash recovery restarts the unused period');

# A standby's scan counts do not show which indexes the primary needs. Let the standby run for longer than
# unused_index_age, so that being a standby is the only reason to name no index. collector_heartbeat shows that our
# background worker, which records since when scans have been counted, has been running too.
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $standby_session = session($standby);
wait_for($standby_session, <<'SQL');
SELECT collector_heartbeat > stats_reset + interval '3s' AND now() > pg_postmaster_start_time() + interval '3s'
FROM pg_fast_info
SQL
is(named_indexes($standby_session, 'project'), '', 'a standby names no index');
like(advice_about($standby_session, 'project'), qr/standby.*primary/, 'a standby explains why it names no index');

my $promotion_time = $standby_session->query('SELECT now()');
$standby->promote;
my $since_promotion = wait_for_unused_since($standby_session);
is($standby_session->query("SELECT '$since_promotion' > '$promotion_time'::timestamptz"),
	't', 'promotion restarts the unused period');
$standby->stop;

# Follow the advice on the primary. The first run of the query fills the caches again.
my $indexes_to_drop = join ', ', split ' ', named_indexes($session, 'project');
$session->query("DROP INDEX $indexes_to_drop");
$session->query($overflowing_query_on{project});
$session->query('SELECT pg_fast_reset()');
$session->query($overflowing_query_on{project});
is($session->query('SELECT overflows FROM pg_fast_locks'), 0, 'dropping the named indexes ends the overflows');

done_testing();

# Tests who holds the xmin horizon, retains WAL or keeps predicate locks alive: the view, the advice and the metrics.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use Test::More;

my $node = start_node(
	'main',
	'max_prepared_transactions = 4',
	'wal_level = logical',
	'max_connections = 20',
	'max_pred_locks_per_transaction = 10',
	{ allows_streaming => 1 });
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE ROLE ann LOGIN; CREATE TABLE counter AS SELECT generate_series(1, 100) id, 0 n');
$node->backup('base');

sub use_transaction_ids
{
	my ($count) = @_;
	$monitor->query("DO \$\$ BEGIN FOR i IN 1 .. $count LOOP PERFORM txid_current(); COMMIT; END LOOP; END \$\$");
	return;
}

# Returns how many dead rows of "counter" a VACUUM cannot remove, and the age of its cutoff.
sub vacuum_result
{
	$monitor->query('UPDATE counter SET n = n + 1');
	my (undef, undef, $stderr) = $node->psql('postgres', 'VACUUM VERBOSE counter');
	my ($dead_rows) = $stderr =~ /(\d+) are dead but not yet removable/;
	my ($cutoff_age) = $stderr =~ /removable cutoff: \d+, which was (\d+) XIDs old/;
	return ($dead_rows, $cutoff_age);
}

# Returns the finding about the horizon, once the history has sampled the present state for two seconds.
sub horizon_finding
{
	my $since = begin_period();
	end_period();
	my @rows = grep { $_->{kind} eq 'xmin_horizon' } present_findings($since);
	is(scalar @rows, 1, 'there is one finding about the horizon');
	return $rows[0];
}

sub oldest_holder
{
	my ($columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_horizon LIMIT 1");
}

# ---- A session ----

my $idler = client('console');
$idler->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my $idler_pid = $idler->pid;
use_transaction_ids(100_000);
my (undef, $cutoff_age) = vacuum_result();
is(oldest_holder('kind, pid, datname, application_name'), "session|$idler_pid|postgres|console", 'a session is first');
is( oldest_holder('xmin_age, since'),
	$monitor->query("SELECT age(backend_xmin), xact_start FROM pg_stat_activity WHERE pid = $idler_pid"),
	"a session's figures are those of pg_stat_activity");
is(oldest_holder('xmin_age'), $cutoff_age, "the age is that of VACUUM's cutoff");
eventually_is(sub { fastps_json_for_pid($node, $idler_pid)->{xmin_age} }, $cutoff_age, 'pg_fastps has the same age');
is(query($node, 'SELECT pid, since FROM pg_fast_horizon LIMIT 1', user => 'ann'),
	"$idler_pid|NULL", "an ordinary role sees the holder, but not when another role's transaction began");

my $row = horizon_finding();
is("$row->{severity} $row->{object}", 'warning console', 'an idle transaction that 100,000 have passed is a warning');
like($row->{advice}, qr/rolls back its transaction/, 'the finding says what ending the session costs');
like(fastps($node, '--metrics'), qr/^pg_fastpaths_xmin_age\{.*kind="session"\} $cutoff_age$/m, 'the metric has the age');
is($monitor->query("SELECT max(xmin_age) FROM pg_fast_horizon_history() WHERE pid = $idler_pid"),
	$cutoff_age, 'the history has the age');
is(query($node, 'SELECT count(*) FROM pg_fast_advice()', user => 'ann'), 0, 'an ordinary role gets no such finding');
$monitor->query($row->{fix});
wait_for_exit($idler_pid);
is((vacuum_result())[0], 0, 'after the fix, VACUUM removes the dead rows');

# The look-alike is a query that a busy server passes within seconds.
my $report = client('report')->start('SELECT pg_sleep(600) FROM counter');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
use_transaction_ids(100_000);
is(serious_findings(findings_since(begin_period(), 'a young query')), '', 'a young query is no warning');
end_sessions($report);

# ---- A prepared transaction, which must still be named after a restart ----

$monitor->query("BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'it''s forgotten'");
use_transaction_ids(100_000);
$node->restart;
$monitor = use_node_for_incidents($node);
is( oldest_holder('kind, pid, name, datname, xmin_age, since'),
	$monitor->query("SELECT 'prepared', NULL, gid, database, age(transaction), prepared FROM pg_prepared_xacts"),
	"a prepared transaction's figures are those of pg_prepared_xacts");

# This session's xmin is just as old, but only because of the prepared transaction.
my $bystander = client('bystander');
$bystander->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$row = horizon_finding();
is($row->{fix}, undef, 'a prepared transaction is not ended without asking');
my ($rollback) = $row->{advice} =~ /(ROLLBACK PREPARED '.*') in its database/;
$monitor->query($rollback);
$bystander->query('COMMIT');
is((vacuum_result())[0], 0, 'the command in the advice ends the prepared transaction');

# ---- A standby's feedback, and then its slot ----

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', "hot_standby_feedback = on\nwal_receiver_status_interval = 1");
$standby->start;
wait_for($monitor, "SELECT count(*) = 1 FROM pg_fast_horizon WHERE kind = 'standby'");
my $standby_reader = session($standby);
$standby_reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
use_transaction_ids(100_000);
eventually_is(
	sub {
		$monitor->query(<<'SQL');
SELECT h.xmin_age = age(r.backend_xmin) AND h.application_name = r.application_name AND h.xmin_age >= 100000
FROM pg_fast_horizon h JOIN pg_stat_replication r USING (pid)
SQL
	},
	't',
	"a standby's figures are those of pg_stat_replication");
is(serious_findings(findings_since(begin_period(), 'a live standby')), '', 'a live standby with a young xmin is no warning');

$monitor->query("SELECT pg_create_physical_replication_slot('retired', true)");
$standby->append_conf('postgresql.conf', "primary_slot_name = 'retired'");
$standby->stop;
eventually_is(sub { $monitor->query("SELECT count(*) FROM pg_fast_horizon WHERE kind = 'standby'") },
	0, 'a standby without a slot holds nothing after it has disconnected');
$standby->start;
wait_for($monitor, 'SELECT xmin IS NOT NULL FROM pg_replication_slots');
$standby->stop;
wait_for($monitor, 'SELECT NOT active FROM pg_replication_slots');
use_transaction_ids(100_000);
eventually_is(
	sub {
		$monitor->query(<<'SQL');
SELECT h.xmin_age = age(s.xmin) AND h.retained_wal_bytes = pg_current_wal_lsn() - s.restart_lsn
FROM pg_fast_horizon h JOIN pg_replication_slots s ON s.slot_name = h.name
SQL
	},
	't',
	"a slot's figures are those of pg_replication_slots");
$row = horizon_finding();
is("$row->{severity} $row->{object}", 'warning retired', 'an inactive slot is a warning');
like($row->{advice}, qr/must then be rebuilt/, 'the finding says what dropping the slot costs');
$monitor->query($row->{advice} =~ /(SELECT pg_drop_replication_slot\('\w+'\))/);
is((vacuum_result())[0], 0, 'the command in the advice drops the slot');

$monitor->query("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')");
use_transaction_ids(100_000);
is( oldest_holder('name, xmin_age, catalog_xmin_age'),
	$monitor->query('SELECT slot_name, NULL, age(catalog_xmin) FROM pg_replication_slots'),
	'a logical slot has only a catalog_xmin');
like(horizon_finding()->{advice}, qr/in the system catalogs/, 'a logical slot is said to hold back only the catalogs');
$monitor->query("SELECT pg_drop_replication_slot('feed')");

# ---- A slot that the server has given up ----

$monitor->query("SELECT pg_create_physical_replication_slot('lagging', true)");
set_setting($monitor, 'max_slot_wal_keep_size', '1MB');
wait_until(
	'the slot is lost',
	sub {
		$monitor->query('UPDATE counter SET n = 0; SELECT pg_switch_wal(); CHECKPOINT');
		return $monitor->query('SELECT wal_status FROM pg_replication_slots') eq 'lost';
	});
my $after_loss = begin_period();
end_period();
is(serious_findings(present_findings($after_loss)), 'invalid_slot', 'a lost slot is a finding');
is($monitor->query("SELECT count(*) FROM pg_fast_horizon WHERE kind = 'slot'"), 0, 'a lost slot holds nothing');
$monitor->query("SELECT pg_drop_replication_slot('lagging')");

# ---- More leaked transactions than the history keeps ----

my @leaked = map { client('pool') } 1 .. 6;
$_->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') for @leaked;
use_transaction_ids(100_000);
my $after_leak = begin_period();
end_period();
($row) = present_findings($after_leak);
like($row->{advice}, qr/ending this one is not enough/, 'the finding says that there are more holders than it lists');
end_sessions(@leaked);

# ---- Wraparound ----

is( $monitor->query('SELECT xid_age, multixact_age FROM pg_fast_wraparound'),
	$monitor->query('SELECT max(age(datfrozenxid)), max(mxid_age(datminmxid)) FROM pg_database'),
	'the ages for wraparound are those of the oldest database');

# ---- Predicate locks ----

$monitor->query(<<'SQL');
CREATE TABLE result (id int PRIMARY KEY) WITH (fillfactor = 10);
INSERT INTO result SELECT generate_series(1, 5000);
CREATE TABLE audit (id int);
ANALYZE result;
SQL
my $site = client('site', default_transaction_isolation => 'serializable');

# Returns the first error of some short serializable transactions, or an empty string.
sub first_error_of_transactions
{
	for my $id (1 .. 5000)
	{
		my (undef, $error) = $site->start("SELECT * FROM result WHERE id = $id; INSERT INTO audit VALUES (1)")->outcome;
		return $error if $error;
	}
	return '';
}

my $since = begin_period();
my $recalculation = client('recalc');
$recalculation->query('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM result WHERE id = 1');
like(first_error_of_transactions(), qr/out of shared memory/, 'an old serializable transaction fills the table');
begin_period();
end_period();
my @rows = present_findings($since);
is(serious_findings(@rows), 'predicate_locks', 'predicate locks get their own finding, and no other');
is($rows[0]{object}, 'recalc', 'the finding names the old serializable transaction');
like($rows[0]{advice}, qr/max_pred_locks_per_transaction from 10 to 40/, 'the finding names the right setting');
$monitor->query($rows[0]{fix});
wait_for_exit($recalculation->pid);
is(first_error_of_transactions(), '', 'after the fix, the transactions succeed');

done_testing();

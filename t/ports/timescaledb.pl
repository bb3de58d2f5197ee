# Tests the advice about the hypertables of TimescaleDB, against pg_locks. A hypertable's chunks are inheritance children,
# but TimescaleDB chooses the chunks of a query before it locks them. "./dev port timescaledb" runs this file.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

for my $libraries ('timescaledb, pg_fastpaths', 'pg_fastpaths, timescaledb')
{
	my $first_library = $libraries =~ s/,.*//r;
	my $node = start_node($first_library, "shared_preload_libraries = '$libraries'", 'timescaledb.telemetry_level = off');
	query($node, 'CREATE EXTENSION timescaledb');
	my $monitor = use_node_for_advice($node);
	$monitor->query(<<'SQL');
CREATE TABLE metric (time timestamptz NOT NULL, device int, value float8);
SELECT create_hypertable('metric', 'time', chunk_time_interval => interval '1 day');
INSERT INTO metric SELECT '2026-01-01 12:00+00'::timestamptz + day * interval '1 day', 1, 1 FROM generate_series(0, 60) day;
ANALYZE metric;
SQL

	my $one_day = "SELECT sum(value) FROM metric WHERE time >= '2026-01-05 00:00+00' AND time < '2026-01-06 00:00+00'";
	$monitor->query("BEGIN; $one_day");
	is( $monitor->query("SELECT count(*) FROM pg_locks WHERE relation::regclass::text LIKE '%\\_chunk'"),
		1, "with $first_library first, a condition on time locks one of the 61 chunks");
	$monitor->query('COMMIT');

	my %workloads = (
		'a query without a condition on time' => 'SELECT sum(value) FROM metric WHERE device = 1',
		'a query for a month' => "SELECT sum(value) FROM metric WHERE time >= '2026-02-01 00:00+00'",
		'a query for the latest row' => 'SELECT * FROM metric ORDER BY time DESC LIMIT 1',
		'a query with a stable condition' => "SELECT sum(value) FROM metric WHERE time < current_date + 100000");
	for my $name (sort keys %workloads)
	{
		check_advice_and_cure(
			name => "$name, with $first_library first,",
			workload => { sql => $workloads{$name} },
			kind => 'hypertable',
			object => 'metric',
			says => qr/locks \d+ of the 61 chunks of metric.*Compare the time column with constants/,
			does_not_say => qr/whatever conditions|declarative/,
			cure => { sql => $one_day });
	}

	run_and_count_overflows({ sql => 'SELECT sum(value) FROM metric' });
	my $findings = decode_json(scalar fastps($node, '--advice', '--json'));
	is("$findings->[0]{kind} $findings->[0]{object}",
		'hypertable metric', "with $first_library first, pg_fastps recognizes a hypertable without the catalog");

	# Whichever way TimescaleDB plans these, the advice must not treat its chunks as classic inheritance.
	my $one_day_condition = "time >= '2026-01-05 00:00+00' AND time < '2026-01-06 00:00+00'";
	for my $sql (
		"UPDATE metric SET value = 2 WHERE $one_day_condition",
		"DELETE FROM metric WHERE device = 2 AND $one_day_condition",
		"SELECT * FROM metric WHERE $one_day_condition FOR UPDATE",
		'UPDATE metric SET value = 2')
	{
		my $overflows = run_and_count_overflows({ sql => $sql });
		my @rows = advice_except_more_slots();
		is(join(',', map { $_->{kind} } @rows), $overflows ? 'hypertable' : '', "with $first_library first: $sql");
	}

	# The look-alike is classic inheritance, on the same server.
	$monitor->query('CREATE TABLE reading (day int)');
	$monitor->query("CREATE TABLE reading_$_ (CHECK (day = $_)) INHERITS (reading)") for 1 .. 30;
	run_and_count_overflows({ sql => 'SELECT count(*) FROM reading WHERE day = 3' });
	is((advice_except_more_slots())[0]{kind}, 'inheritance', "with $first_library first, inheritance keeps its advice");
	is(crashes_in($node), '', "with $first_library first, no server process has crashed");
	$node->stop;
}

done_testing();

# Tests that the extension keeps working through the operations of an administrator: standbys and promotion, logical
# replication, dump and restore, databases in other encodings, single-user mode and pg_upgrade.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $primary = start_node('primary', @SIXTEEN_SLOTS, { allows_streaming => 'logical' });
set_up_cases($primary, qw(one_group unpruned_partitions));

# This query locks 20 tables, of which 16 get a fast-path slot. The other 4 overflow into the shared lock table.
my $overflowing_query = case_sql('one_group') =~ s/;\n//r;
my $EXPECTED_OVERFLOWS = 4;

# Runs that query with warm caches, and returns the number of overflows that the server counted for it.
sub count_query_overflows
{
	my ($node) = @_;
	my $session = warm_up(session($node), 'one_group');
	my $counts = lock_counts(session($node), $session, sub { run_case($session, 'one_group') });
	return $counts->{overflows};
}

# ---- A standby ----

# The standby runs on the same machine as the primary, with the same system identifier. It must still get a board (our
# shared memory segment) of its own.
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
isnt(
	query($standby, 'SELECT board FROM pg_fast_info'),
	query($primary, 'SELECT board FROM pg_fast_info'),
	'a standby does not share the board of its primary');
for my $process ('primary: walsender', 'standby: walreceiver', 'standby: startup')
{
	like(scalar run_program('pg_fastps'), qr/$process/, "pg_fastps without -D lists \"$process\"");
}
is(count_query_overflows($standby), $EXPECTED_OVERFLOWS, 'a standby counts overflows');
$standby->promote;
is(count_query_overflows($standby), $EXPECTED_OVERFLOWS, 'a promoted standby counts overflows');

# ---- Logical replication ----

# The promoted standby subscribes to a partitioned table. Its apply worker routes one row to each of the 40 partitions
# in one transaction. With three indexes on each partition, that makes over 100 overflows without any query.
my $connection_string = $primary->connstr('postgres');
query($primary, 'CREATE PUBLICATION events FOR TABLE event WITH (publish_via_partition_root)');
query($standby,
	"CREATE SUBSCRIPTION events CONNECTION \$\$$connection_string\$\$ PUBLICATION events WITH (copy_data = false)");
my $subscriber = session($standby);
$subscriber->query('SELECT pg_fast_reset()');
query($primary, 'INSERT INTO event SELECT -1, i FROM generate_series(0, 39) i');
$primary->wait_for_catchup('events');
is($subscriber->query(<<'SQL'), 't', 'the overflows of a logical replication worker are counted');
SELECT overflows > 100
FROM pg_fast_locks_by_backend JOIN pg_fast_titles() USING (pid)
WHERE backend_type ~ '^logical replication.* worker'
SQL
is(overflow_sum_mismatch($subscriber), '', 'the overflow counters of a subscriber add up');
$subscriber->query('DROP SUBSCRIPTION events');
$standby->stop;

# ---- Dump and restore ----

# The dumped database has a user's view that depends on one of ours.
query($primary, 'CREATE VIEW lock_report AS SELECT overflows FROM pg_fast_locks');
query($primary, 'CREATE DATABASE restored');
my $dump_file = $primary->basedir . '/dump';
$primary->command_ok([ 'pg_dump', '-Fc', '-f', $dump_file, 'postgres' ], 'pg_dump dumps a database with the extension');
$primary->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump_file ],
	'pg_restore restores a database with the extension');
is(query($primary, 'SELECT overflows > 0 FROM lock_report', database => 'restored'),
	't', "a user's view on pg_fast_locks works after a restore");

# ---- Encodings ----

my $E_ACUTE_UTF8 = "\xc3\xa9";
my $E_ACUTE_LATIN1 = "\xe9";
my $EURO_SIGN_UTF8 = "\xe2\x82\xac";
my $thousand_euro_signs = $EURO_SIGN_UTF8 x 1000;

# A query that overflows is stored in normalized form: with $n for its constants, and without comments. Here the second
# name is longer than the 1,024 bytes that are stored.
my $utf8_reader = session($primary);
$utf8_reader->query('SELECT pg_fast_reset()');
$utf8_reader->query(
	"WITH $E_ACUTE_UTF8 AS (SELECT 1), $thousand_euro_signs AS (SELECT 2) TABLE shard1 UNION ALL $overflowing_query");
is( $utf8_reader->query('SELECT query FROM pg_fast_locks_by_query'),
	"WITH $E_ACUTE_UTF8 AS (SELECT \$1), ...",
	'a long normalized query is cut between tokens');

# The queries below have their non-ASCII characters in a comment, which normalization would remove.
set_setting($utf8_reader, 'pg_fastpaths.keep_constants', 'on');

# A query and a role name get the byte 0xE9 in a database of another encoding, and are read from the UTF8 database.
# The byte in a LATIN1 query can be converted. The byte must become "?" in an SQL_ASCII query, and in any role name,
# because their encoding is unknown. The comment's text is at position 8 of the query, after "TABLE/*".
my @encodings = ({ name => 'LATIN1', shown_in_utf8 => $E_ACUTE_UTF8 }, { name => 'SQL_ASCII', shown_in_utf8 => '?' });
for my $encoding (@encodings)
{
	my $database = $encoding->{name};
	my $role = $encoding->{name} . $E_ACUTE_LATIN1;
	query($primary, qq{CREATE DATABASE "$database" ENCODING '$encoding->{name}' TEMPLATE template0});
	my $session = session($primary, database => $database);
	$session->query(case_sql('one_group', 'setup') . qq{CREATE EXTENSION pg_fastpaths; CREATE ROLE "$role" LOGIN});

	$session->query("TABLE/*$E_ACUTE_LATIN1*/ shard1 UNION ALL $overflowing_query");
	my $character_in_comment = $utf8_reader->query(<<"SQL");
SELECT substr(query, 8, 1)
FROM pg_fast_locks_by_query JOIN pg_database ON pg_database.oid = datid
WHERE datname = '$database' AND query ~ '^TABLE/'
SQL
	is($character_in_comment, $encoding->{shown_in_utf8}, "a query in $encoding->{name} is shown as valid UTF8");

	my $session_of_role = session($primary, user => $role);
	is($utf8_reader->query('SELECT usename FROM pg_fast_titles() WHERE pid = ' . $session_of_role->pid),
		"$encoding->{name}?", "a role name in $encoding->{name} is shown with a question mark for its non-ASCII byte");
}

# Only 1,024 bytes are stored. "TABLE/*" and the e-acute take 9, which leaves room for 338 euro signs of 3 bytes each.
$utf8_reader->query('SELECT pg_fast_reset()');
$utf8_reader->query("TABLE/*$E_ACUTE_UTF8$thousand_euro_signs*/ shard1 UNION ALL $overflowing_query");
is($utf8_reader->query('SELECT octet_length(query) FROM pg_fast_locks_by_query'),
	9 + 3 * 338, 'with keep_constants, a long query is cut between characters');

# The comment starts with an e-acute, which LATIN1 has, and a euro sign, which LATIN1 lacks.
my $comment_start_query = "SELECT substr(query, 8, 2) FROM pg_fast_locks_by_query WHERE query ~ '^TABLE/'";
is(query($primary, $comment_start_query, database => 'LATIN1'),
	"$E_ACUTE_LATIN1?", 'a query in UTF8 is shown in LATIN1 with a question mark for a character that LATIN1 lacks');

# The roles are dropped before pg_upgrade runs, because their names are not valid UTF8.
for my $encoding (@encodings)
{
	query($primary, qq{DROP ROLE "$encoding->{name}$E_ACUTE_LATIN1"}, database => $encoding->{name});
}
$primary->stop;

# ---- Single-user mode ----

# Single-user mode takes each line as one command. The first run of the query warms the caches.
my $query_on_one_line = $overflowing_query =~ tr/\n/ /r;
my $result_query = 'SELECT overflows, board IS NULL AS anonymous, (SELECT count(*) FROM pg_fast_titles()) AS processes'
  . ' FROM pg_fast_info, pg_fast_locks_by_query';
my $single_user_input = <<"SQL";
$query_on_one_line
SELECT pg_fast_reset()
$query_on_one_line
$result_query
SQL
my $single_user_output;
IPC::Run::run([ 'postgres', '--single', '-D', $primary->data_dir, 'postgres' ],
	'<', \$single_user_input, '>&', \$single_user_output);
is($?, 0, 'single-user mode exits with status 0');
like($single_user_output, qr/overflows = "$EXPECTED_OVERFLOWS"/, 'single-user mode counts overflows');
like($single_user_output, qr/anonymous = "t"/, 'single-user mode keeps the board in anonymous memory');
like($single_user_output, qr/processes = "1"/, 'single-user mode lists one process');

# ---- pg_upgrade ----

# The new cluster has the same version and also preloads the library. pg_upgrade writes files to its working directory,
# so it is run in a temporary directory.
my $upgraded = new_node('upgraded', @SIXTEEN_SLOTS, { allows_streaming => 'logical' });
my $working_directory = PostgreSQL::Test::Utils::tempdir();
my @upgrade_command = (
	'pg_upgrade', '--no-sync',
	'--old-bindir' => scalar pg_config('bindir'),
	'--old-datadir' => $primary->data_dir,
	'--new-datadir' => $upgraded->data_dir,
	'--socketdir' => $primary->host,
	'--old-port' => $primary->port,
	'--new-port' => $upgraded->port);
$upgraded->command_ok([ 'env', '-C', $working_directory, @upgrade_command ],
	'pg_upgrade upgrades a cluster with the extension');
$upgraded->start;
is(count_query_overflows($upgraded), $EXPECTED_OVERFLOWS, 'an upgraded cluster counts overflows');

done_testing();

# Standbys, logical replication, copies, dumps, pg_upgrade, single-user mode and encodings.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $primary = start_node('primary', @SIXTEEN_SLOTS, { allows_streaming => 'logical' });
set_up_cases($primary, qw(one_group unpruned_partitions));

sub overflows_in
{
	my ($node, %options) = @_;
	my $s = warm_up(session($node, %options), 'one_group');
	return lock_counts(session($node, %options), $s, sub { run_case($s, 'one_group') })->{overflows};
}

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
isnt(query($standby, 'SELECT board FROM pg_fast_info'), query($primary, 'SELECT board FROM pg_fast_info'), 'a copied data directory has its own board');
like(scalar run_program('pg_fastps'), $_, "pg_fastps finds $_") for qr/primary: walsender/, qr/standby: walreceiver/, qr/standby: startup/;
is(overflows_in($standby), 4, 'a standby counts');
$standby->promote;
is(overflows_in($standby), 4, '... also once promoted');

# The apply worker routes rows to every partition.
query($primary, 'CREATE PUBLICATION p FOR TABLE event WITH (publish_via_partition_root)');
query($standby, 'CREATE SUBSCRIPTION s CONNECTION $$' . $primary->connstr('postgres') . '$$ PUBLICATION p WITH (copy_data = false)');
my $subscriber = session($standby);
$subscriber->query('SELECT pg_fast_reset()');
query($primary, 'INSERT INTO event SELECT -1, i FROM generate_series(0, 39) i');
$primary->wait_for_catchup('s');
is( $subscriber->query("SELECT overflows > 100 FROM pg_fast_locks_by_backend JOIN pg_fast_titles() USING (pid) WHERE backend_type ~ '^logical replication.* worker'")
	  . overflow_sum_mismatch($subscriber),
	't', 'logical replication works, and its overflows add up');
$subscriber->query('DROP SUBSCRIPTION s');
$standby->stop;

query($primary, 'CREATE VIEW mine AS SELECT overflows FROM pg_fast_locks');
query($primary, 'CREATE DATABASE restored');
my $dump = $primary->basedir . '/dump';
$primary->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'pg_dump');
$primary->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump ], 'pg_restore');
is(query($primary, 'SELECT overflows > 0 FROM mine', database => 'restored'), 't', "a user's view on ours is restored");

# Names and queries in LATIN1 and SQL_ASCII, read in UTF8, and the other way round.
my $wide = case_sql('one_group') =~ s/;\n//r;
my $reader = session($primary);
$reader->query('SELECT pg_fast_reset()');
$reader->query("SELECT 1 AS \xc3\xa9, 2 AS " . "\xe2\x82\xac" x 1000 . " FROM (TABLE shard1 UNION ALL $wide) wide");
is($reader->query('SELECT query FROM pg_fast_locks_by_query'), "SELECT \$1 AS \xc3\xa9, \$2 AS ...", 'a normalized query is cut between tokens');
set_setting($reader, 'pg_fastpaths.keep_constants', 'on');
my %seen_as = (LATIN1 => "\xc3\xa9", SQL_ASCII => '?');
for my $encoding (sort keys %seen_as)
{
	query($primary, "CREATE DATABASE \"$encoding\" ENCODING '$encoding' TEMPLATE template0");
	my $s = session($primary, database => $encoding);
	$s->query(case_sql('one_group', 'setup') . "CREATE EXTENSION pg_fastpaths; CREATE ROLE \"$encoding\xe9\" LOGIN");
	$s->query("TABLE/*\xe9*/ shard1 UNION ALL $wide");
	is($reader->query("SELECT substr(query, 8, 1) FROM pg_fast_locks_by_query JOIN pg_database d ON d.oid = datid WHERE datname = '$encoding' AND query ~ '^TABLE/'"),
		$seen_as{$encoding}, "a query in $encoding, read in UTF8");
	my $odd = session($primary, user => "$encoding\xe9");
	is($reader->query('SELECT usename FROM pg_fast_titles() WHERE pid = ' . $odd->pid), "$encoding?", '... and a name');
}
$reader->query('SELECT pg_fast_reset()');
$reader->query("TABLE/*\xc3\xa9" . "\xe2\x82\xac" x 1000 . "*/ shard1 UNION ALL $wide");
is($reader->query('SELECT octet_length(query) FROM pg_fast_locks_by_query'), 9 + 3 * 338, 'a long query is cut at a character');
is(query($primary, "SELECT substr(query, 8, 2) FROM pg_fast_locks_by_query WHERE query ~ '^TABLE/'", database => 'LATIN1'), "\xe9?", '... and can be read in LATIN1');
query($primary, "DROP ROLE \"$_\xe9\"", database => $_) for keys %seen_as;
$primary->stop;

my $script = join '', map { tr/\n/ /r . "\n" } $wide, 'SELECT pg_fast_reset()', $wide,
  'SELECT overflows, board IS NULL AS anonymous, (SELECT count(*) FROM pg_fast_titles()) AS processes FROM pg_fast_info, pg_fast_locks_by_query';
IPC::Run::run([ 'postgres', '--single', '-D', $primary->data_dir, 'postgres' ], '<', \$script, '>&', \my $out);
like("$? $out", qr/^0 .*overflows = "4".*anonymous = "t".*processes = "1"/s, 'single-user mode counts, without a file');

my $upgraded = new_node('upgraded', @SIXTEEN_SLOTS, { allows_streaming => 'logical' });
my $bindir = pg_config('bindir');
my $scratch = PostgreSQL::Test::Utils::tempdir();
$upgraded->command_ok(
	[ 'env', '-C', $scratch, 'pg_upgrade', '--no-sync', '-b', $bindir, '-d', $primary->data_dir, '-D', $upgraded->data_dir, '-s', $primary->host, '-p', $primary->port, '-P', $upgraded->port ],
	'pg_upgrade');
$upgraded->start;
is(overflows_in($upgraded), 4, '... and the new cluster counts');

done_testing();

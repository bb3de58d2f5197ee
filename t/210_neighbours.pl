# Tests our library together with other libraries that use the same hooks: pg_stat_statements, auto_explain and, if it
# is installed, pg_wait_sampling. Each library must work whether ours is loaded first or last.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $library_directory = pg_config('pkglibdir');
my @other_libraries = grep { -e "$library_directory/$_.so" } qw(pg_stat_statements auto_explain pg_wait_sampling);
my @other_extensions = grep { $_ ne 'auto_explain' } @other_libraries;
my $has_wait_sampling = grep { $_ eq 'pg_wait_sampling' } @other_libraries;

my $node = start_node('neighbours', @SIXTEEN_SLOTS, 'auto_explain.log_min_duration = 0');
set_up_cases($node, 'twenty_tables');
my $twenty_tables = join ', ', map { "branch$_" } 1 .. 20;    # the tables that the case has created

my @load_orders = (
	{ name => 'pg_fastpaths loaded first', libraries => [ 'pg_fastpaths', @other_libraries ] },
	{ name => 'pg_fastpaths loaded last', libraries => [ @other_libraries, 'pg_fastpaths' ] });
for my $order (@load_orders)
{
	my $libraries = join ',', @{ $order->{libraries} };
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	my $session = warm_up(session($node), 'twenty_tables');
	$session->query("CREATE EXTENSION IF NOT EXISTS $_") for @other_extensions;
	$session->query('SELECT pg_stat_statements_reset(), pg_fast_reset()');
	my $log_offset = -s $node->logfile;

	# One query and one utility statement need more than the 16 fast-path slots. The query locks 20 tables and their 20
	# indexes, so 24 of its locks overflow. LOCK needs a transaction block, which the SELECT in its message provides.
	run_case($session, 'twenty_tables');
	$session->query("LOCK $twenty_tables IN ROW SHARE MODE; SELECT");

	my ($query_calls, $query_overflows) = split /\|/, $session->query(<<'SQL');
SELECT calls, overflows
FROM pg_stat_statements JOIN pg_fast_locks_by_query ON queryid = query_id
ORDER BY overflows DESC LIMIT 1
SQL
	is($query_calls, 1, "$order->{name}: pg_stat_statements counts a query once");
	is($query_overflows, 24, "$order->{name}: a query's overflows have the same query id as in pg_stat_statements");

	my $utility_calls = $session->query(<<'SQL');
SELECT calls
FROM pg_stat_statements JOIN pg_fast_locks_by_query ON queryid = query_id
WHERE pg_fast_locks_by_query.query ~ '^LOCK'
SQL
	is($utility_calls, 1,
		"$order->{name}: a utility statement is counted under the same query id as in pg_stat_statements");

	like(slurp_file($node->logfile, $log_offset),
		qr/Index Scan using branch20_pkey/, "$order->{name}: auto_explain logs the plan of a query");
	is($session->query('SELECT activity FROM pg_fast_titles() WHERE pid = pg_backend_pid()'),
		'SELECT', "$order->{name}: pg_fast_titles() shows a backend's current command");

	# A second session sleeps, so that pg_wait_sampling has a wait to sample.
  SKIP:
	{
		skip 'pg_wait_sampling is not installed', 1 unless $has_wait_sampling;
		my $sleeper = session($node)->start('SELECT pg_sleep(1000)');
		my $sleep_is_sampled = <<'SQL';
SELECT count(*) > 0
FROM pg_wait_sampling_profile JOIN pg_fast_titles() USING (pid)
WHERE event = 'PgSleep' AND queryid = query_id
SQL
		eventually_is(sub { $session->query($sleep_is_sampled) },
			't', "$order->{name}: pg_wait_sampling samples a wait under the query id that pg_fast_titles() shows");
	}
}

done_testing();

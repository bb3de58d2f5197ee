# Other libraries' hooks, before and after ours.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $libraries = pg_config('pkglibdir');
my @others = grep { -e "$libraries/$_.so" } qw(pg_stat_statements auto_explain pg_wait_sampling);
my $node = start_node('neighbours', @SIXTEEN_SLOTS, 'auto_explain.log_min_duration = 0');
set_up_cases($node, 'twenty_tables');

for my $order ([ 'pg_fastpaths', @others ], [ @others, 'pg_fastpaths' ])
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '" . join(',', @$order) . "'");
	$node->restart;
	my $s = warm_up(session($node), 'twenty_tables');
	$s->query("CREATE EXTENSION IF NOT EXISTS $_") for grep { $_ ne 'auto_explain' } @others;
	$s->query('SELECT pg_stat_statements_reset(), pg_fast_reset()');
	my $from = -s $node->logfile;
	run_case($s, 'twenty_tables');
	$s->query('LOCK ' . join(', ', map { "branch$_" } 1 .. 20) . '  IN ROW SHARE MODE; SELECT');
	is($s->query('SELECT calls, overflows FROM pg_stat_statements JOIN pg_fast_locks_by_query ON queryid = query_id ORDER BY 2 DESC LIMIT 1'),
		'1|24', "@$order: we and pg_stat_statements count a query");
	is($s->query("SELECT calls FROM pg_stat_statements JOIN pg_fast_locks_by_query q ON queryid = query_id WHERE q.query ~ '^LOCK'"), 1, '... and a utility');
	like(slurp_file($node->logfile, $from), qr/Index Scan using branch20_pkey/, '... auto_explain logs its plan');
	is($s->query('SELECT activity FROM pg_fast_titles() WHERE pid = pg_backend_pid()'), 'SELECT', '... titles work');
  SKIP:
	{
		skip 'pg_wait_sampling is not installed', 1 unless grep { $_ eq 'pg_wait_sampling' } @others;
		my $sleeper = session($node)->start('SELECT pg_sleep(1000)');
		ok(wait_for($s, "SELECT count(*) > 0 FROM pg_wait_sampling_profile JOIN pg_fast_titles() t USING (pid) WHERE event = 'PgSleep' AND queryid = query_id"),
			'... and pg_wait_sampling samples a wait, under our query id');
	}
}

done_testing();

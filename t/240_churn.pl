# Tests that many short connections and many temporary tables neither leak memory nor crowd out the statistics of later
# queries. The test makes 1,000 of each, or 100,000 if the environment variable SOAK is set.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $churn_count = $ENV{SOAK} ? 100_000 : 1_000;
my $node = start_node(
	'churn',
	@SIXTEEN_SLOTS,
	'autovacuum = on',
	'autovacuum_naptime = 1',
	'pg_fastpaths.max_relations = 500',
	'pg_fastpaths.max_queries = 50');
set_up_cases($node, qw(twenty_tables many_indexes));
my $monitor = session($node);
my $collector_pid = collector_pid_of($monitor);
$monitor->query('SELECT pg_fast_reset()');

# ---- Connections ----

my $pgbench_script = $node->basedir . '/script';
append_to_file($pgbench_script, 'SELECT');

# Two pgbench clients each make half of the connections, and run one empty SELECT in each connection.
sub make_short_connections
{
	my ($connection_count) = @_;
	my @options = ('--no-vacuum', '--connect', '--client=2', '--jobs=2', '--transactions=' . $connection_count / 2);
	my (undef, $stderr, $status) =
	  run_program('pgbench', @options, "--file=$pgbench_script", $node->connstr('postgres'));
	die $stderr if $status != 0;
	return;
}

# Returns the private memory of two processes that would accumulate a leak: the postmaster, and the collector (our
# background worker that samples all processes).
sub collector_and_postmaster_kb
{
	return proc_status_kb($collector_pid, 'RssAnon') + proc_status_kb($node->{_pid}, 'RssAnon');
}

# Only the second half is measured, so that memory which is allocated once does not count as growth.
make_short_connections($churn_count / 2);
my $kb_at_halfway = collector_and_postmaster_kb();
make_short_connections($churn_count / 2);
my $kb_at_end = collector_and_postmaster_kb();

# AddressSanitizer delays the reuse of freed memory, so its processes do grow.
unless ($ENV{SANITIZE})
{
	cmp_ok($kb_at_end - $kb_at_halfway,
		'<', 256, "$churn_count connections make the collector and the postmaster together grow by less than 256 kB");
}
my $client_exits = "FROM pg_fast_exit_stats WHERE backend_type = 'client backend'";
eventually_is(sub { $monitor->query("SELECT exits >= $churn_count $client_exits") },
	't', "the exits of all $churn_count connections are counted");

# ---- Temporary tables ----

# Each temporary table is read while all fast-path slots are taken, so its lock overflows into the shared lock table. We
# keep statistics for such relations, but only for pg_fastpaths.max_relations of them, and there are more tables here.
# $FILL_SLOTS is a LOCK statement that takes all 16 slots.
my $session = session($node);
for (1 .. $churn_count)
{
	$session->query("CREATE TEMP TABLE scratch (); COMMIT; $FILL_SLOTS; TABLE scratch; DROP TABLE scratch");
}

# The backend tracks its temporary relations in a hash table with this name.
my $context_bytes = $session->query(<<'SQL');
SELECT total_bytes FROM pg_backend_memory_contexts WHERE name || coalesce(ident, '') ~ 'pg_fastpaths transient'
SQL
cmp_ok($context_bytes,
	'<=', 16384, "$churn_count temporary tables leave at most 16 kB in the backend's memory context");

# A query on a table that has not overflowed before must still get its statistics. This query locks the table "project"
# and its 21 indexes, so 6 of those relations get no slot.
run_case($session, 'many_indexes');
is($monitor->query("SELECT count(*) >= 6 FROM pg_fast_locks_by_relation WHERE root = 'project'"),
	't', "new relations get rows in pg_fast_locks_by_relation after $churn_count temporary tables");
is($monitor->query("SELECT count(*) FROM pg_fast_locks_by_query WHERE query ~ 'FROM project'"),
	1, "a new query gets a row in pg_fast_locks_by_query after $churn_count temporary tables");

done_testing();

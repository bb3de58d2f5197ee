# Growth under churn: many connections and temporary tables. With SOAK set, 100,000 of each.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $count = $ENV{SOAK} ? 100_000 : 1_000;
my $node = start_node('churn', @SIXTEEN_SLOTS, 'autovacuum = on', 'autovacuum_naptime = 1', 'pg_fastpaths.max_relations = 500', 'pg_fastpaths.max_queries = 50');
set_up_cases($node, qw(twenty_tables many_indexes));
my $monitor = session($node);
my $collector = collector_pid_of($monitor);
$monitor->query('SELECT pg_fast_reset()');

sub connect_many
{
	my (undef, $err, $status) = run_program('pgbench', '-nC', '-c2', '-j2', '-t', $count / 4, '-f', $_[0], $node->connstr('postgres'));
	die $err if $status != 0;
	return proc_status_kb($collector, 'RssAnon') + proc_status_kb($node->{_pid}, 'RssAnon');
}
my $script = $node->basedir . '/script';
append_to_file($script, 'SELECT');
my @memory = map { connect_many($script) } 1 .. 2;
cmp_ok($memory[1] - $memory[0], '<', 256, "$count connections leave the collector and the postmaster no larger")
  unless $ENV{SANITIZE};    # AddressSanitizer holds on to what is freed
ok(wait_for($monitor, "SELECT exits >= $count FROM pg_fast_exit_stats WHERE backend_type = 'client backend'"), '... and every exit is counted');

my $s = session($node);
$s->query("CREATE TEMP TABLE brief (); COMMIT; $FILL_SLOTS; TABLE brief; DROP TABLE brief") for 1 .. $count;
cmp_ok($s->query("SELECT total_bytes FROM pg_backend_memory_contexts WHERE name || coalesce(ident, '') ~ 'pg_fastpaths transient'"),
	'<=', 16384, "$count temporary tables leave nothing in their backend");
run_case($s, 'many_indexes');
is($monitor->query("SELECT count(*) >= 6 FROM pg_fast_locks_by_relation WHERE root = 'project'"), 't', '... and a new relation gets its row');
is($monitor->query("SELECT count(*) FROM pg_fast_locks_by_query WHERE query ~ 'FROM project'"), 1, '... as does a new query');

done_testing();

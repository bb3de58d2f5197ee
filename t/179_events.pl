# Tests the list of what has changed the server, in SQL and in pg_fastps --events, and the output of --top --compare.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use JSON::PP 'decode_json';
use Test::More;

my $node = start_node(
	'main',
	'restart_after_crash = on',
	'autovacuum_naptime = 1s',
	'pg_fastpaths.past_size = 512kB',
	{ allows_streaming => 1 });
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE ROLE ann LOGIN; GRANT CREATE ON SCHEMA public TO ann');

# Returns the events from that time until now, one on each line.
sub events_since
{
	my ($since, $columns) = @_;
	end_period();
	return $monitor->query("SELECT $columns FROM pg_fast_events('$since')");
}

sub now
{
	return $monitor->query('SELECT clock_timestamp()');
}

sub server_events_in
{
	my @arguments = @_;
	my $events = decode_json(scalar run_program('pg_fastps', @arguments, '--events', '--json'));
	return join ' ', grep { !/ddl|analyze|temporary|reload/ } map { $_->{kind} } @$events;
}

# ---- DDL and ANALYZE ----

my $migration = client('migrate');
my $since = now();
$migration->query($_)
  for "CREATE TABLE orders (id serial PRIMARY KEY, note text DEFAULT 'secret')",
  'BEGIN; DROP TABLE orders; ROLLBACK',
  'BEGIN; SAVEPOINT s; ALTER TABLE orders ADD undone int; ROLLBACK TO s; ALTER TABLE orders ADD kept int; COMMIT',
  'BEGIN; SAVEPOINT s; ' . join('', map { "CREATE TEMP TABLE undone$_ ();" } 1 .. 6) . 'ROLLBACK TO s; COMMIT',
  'VACUUM orders', 'VACUUM (ANALYZE off) orders', 'VACUUM ANALYZE orders',
  "DO 'BEGIN CREATE INDEX ON orders (kept); END'",
  'CREATE TEMP TABLE scratch (id int); ANALYZE scratch; DROP TABLE scratch';
$migration->query_ignoring_error('DROP TABLE missing');
is(events_since($since, 'kind, detail') . "\n", <<'TEXT', 'what was committed is listed, without its constants');
ddl|CREATE TABLE orders (id serial PRIMARY KEY, note text DEFAULT $1)
ddl|ALTER TABLE orders ADD kept int
analyze|VACUUM ANALYZE orders
ddl|CREATE INDEX
temporary_table|CREATE TABLE
temporary_table|ANALYZE
temporary_table|DROP TABLE
TEXT
is( $monitor->query("SELECT DISTINCT pid, datname, application_name FROM pg_fast_events('$since')"),
	$migration->pid . '|postgres|migrate',
	'the events say who caused them');

$since = now();
$migration->query("ALTER ROLE ann PASSWORD 'hunter2'");
is(events_since($since, 'query_id, detail'), 'NULL|ALTER ROLE ann PASSWORD $1', 'an event does not reveal a password');

$since = now();
set_setting($monitor, 'autovacuum', 'on');
like(events_since($since, 'kind, detail'), qr/^reload\|changed autovacuum = on$/m, 'a reload says what has changed');
$monitor->query('INSERT INTO orders SELECT generate_series(1, 2000); SELECT pg_stat_force_next_flush()');
my $autoanalyze_count = "SELECT autoanalyze_count FROM pg_stat_user_tables WHERE relname = 'orders'";
wait_for($monitor, "SELECT ($autoanalyze_count) > 0");
eventually_is(
	sub { $monitor->query("SELECT count(*) FROM pg_fast_events() WHERE detail ~ '^autovacuum: .*ANALYZE public.orders'") },
	1, "autovacuum's ANALYZE is listed once");
set_setting($monitor, 'autovacuum', 'off');

is(query($node, "SELECT string_agg(DISTINCT kind, ' '), count(detail) FROM pg_fast_events()", user => 'ann'),
	'reload start|0', 'an ordinary role sees only that the server has started and reloaded');

# ---- A flood ----

$since = now();
my $flood = client('flood', user => 'ann');
$flood->query("CREATE TEMP TABLE scratch$_ (); DROP TABLE scratch$_") for 1 .. 1000;
$flood->query('CREATE TABLE needle ()');
my @lines = split /\n/, events_since($since, 'kind, detail');
is(scalar(grep { /needle/ } @lines), 1, "a flood of temporary tables does not hide the same role's DDL");
my $flood_count = 0;
$flood_count += /\|(\d+) more/ ? $1 : 1 for grep { /^temporary_table/ } @lines;
is($flood_count, 2000, 'the flood is counted in full');

my $listed = decode_json(scalar fastps($node, '--events', '--json'));
is(join("\n", map { "$_->{kind}|" . ($_->{detail} // 'NULL') } @$listed),
	$monitor->query('SELECT kind, detail FROM pg_fast_events()'), 'pg_fastps --events agrees with SQL');

# ---- Comparing two windows ----

my $steady = client('steady')->start('SELECT pg_sleep(600) AS steady');
begin_period() for 1 .. 2;
$since = begin_period();
my @new_work = map { client('new')->start('SELECT pg_sleep(600), 1 AS new') } 1 .. 2;
my $until = end_period();
my @window = ('--top', '--compare', '--by', 'app', '--since', $since, '--until', $until);
my ($grown, @others) = @{ decode_json(scalar fastps($node, @window, '--json')) };
is("$grown->{application_name} $grown->{before_backends}", 'new 0', 'what has grown most comes first');
my ($unchanged) = grep { ($_->{application_name} // '') eq 'steady' } @others;
is("$unchanged->{before_backends} $unchanged->{backends}", '1 1', 'steady work has not grown');
like(fastps($node, @window), qr/CHANGE +BACKENDS +BEFORE +APP\n +\+[12]\.\d\d +[12]\.\d\d +0\.00 +new/, 'the table says so too');
like((fastps($node, '--top', '--compare'))[1], qr/nothing was sampled in the window before/,
	'a window before the history is not taken for an idle time');
end_sessions($steady, @new_work);

# ---- Starts, stops, crashes and promotions ----

my $victim_pid = $migration->pid;
kill 'KILL', $victim_pid;
wait_until('the server has crashed', sub { crashes_in($node) });
$monitor = wait_until('the server has restarted', sub { eval { use_node_for_incidents($node) } });
like(
	$monitor->query("SELECT pid, application_name, detail FROM pg_fast_events() WHERE kind = 'crash'"),
	qr/^$victim_pid\|migrate\|.*signal 9/,
	'a crash names the process that died');
end_period();

$node->stop('immediate');
is(server_events_in('-D', $node->data_dir), 'start crash start stop', 'the stop is listed while the server is down');
$node->start;
$monitor = use_node_for_incidents($node);
end_period();
my $recording = $node->basedir . '/events.db';
fastps($node, '--record', $recording, '--once') for 1 .. 2;
is(server_events_in('--from', $recording), 'start crash start stop start', 'a recording has each event once');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$monitor = use_node_for_incidents($standby);
end_period();
$standby->promote;
eventually_is(sub { $monitor->query("SELECT detail FROM pg_fast_events() WHERE kind = 'promotion'") },
	'timeline 2', 'a promotion is listed');

done_testing();

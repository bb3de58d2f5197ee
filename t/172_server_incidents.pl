# Tests the advice about a full server, synchronous standbys, WAL replay and other waits, and the history of errors and
# connections behind it. As in 171_lock_incidents.pl, each test follows the advice, and checks a look-alike.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use JSON::PP 'decode_json';
use Test::More;

my $node = start_node('primary', 'max_connections = 15', 'max_standby_streaming_delay = -1', { allows_streaming => 1 });
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE ROLE chat LOGIN; CREATE ROLE ann LOGIN; CREATE TABLE stock AS SELECT generate_series(1, 9) id');

sub metric
{
	my ($name) = @_;
	my ($value) = fastps($node, '--metrics') =~ /^pg_fastpaths_$name\{.*\} (\S+)$/m;
	return $value;
}

# ---- Errors ----

my $since = begin_period();
my $ann = client('shop', user => 'ann');
$ann->query_ignoring_error("SELECT $_ / (random() * 0)::int") for 1 .. 3;
$ann->query_ignoring_error("SELECT 'top secret'::int");
$monitor->query_ignoring_error('TABLE missing');
my $errors = "pg_fast_errors('$since', '" . end_period() . "')";
is( $monitor->query("SELECT sum(errors), message, usename, application_name, query FROM $errors "
		  . "WHERE sqlstate = '22012' GROUP BY 2, 3, 4, 5"),
	'3|division by zero|ann|shop|SELECT $1 / (random() * $2)::int',
	'pg_fast_errors() counts errors by kind, client and statement');
is( $monitor->query("SELECT message FROM $errors WHERE sqlstate = '22P02'"),
	'invalid input syntax for type %s: "%s"',
	'the message is the format string');
unlike($monitor->query("SELECT * FROM $errors"), qr/secret/, 'the history of errors has no constants');
is($ann->query("SELECT string_agg(DISTINCT usename, ',') FROM $errors"), 'ann', 'an ordinary role sees only its errors');
is(metric('errors_total'), 5, 'the metric counts all errors');
$ann->close;

# ---- A full server ----

# Opens connections until one is refused, and returns the open ones.
sub fill_server
{
	my ($application_name) = @_;
	my @sessions;
	while (my $session = eval { client($application_name, user => 'chat') })
	{
		push @sessions, $session;
	}
	return @sessions;
}

wait_for_exiting_processes($node, $monitor);
$since = begin_period();
my @leaked = fill_server('gateway');
my $leaked_count = @leaked;
my ($row) = findings_since($since, 'a leak');
is("$row->{severity} $row->{kind} $row->{object} $row->{calls}",
	'failing server_full gateway 1',
	'a full server names the application that holds the connections');
like($row->{advice}, qr/gateway \(role chat, database postgres\) from \[local\] held up to $leaked_count \(mostly idle\)/,
	'the holder is described by role, host and state');
like($row->{advice}, qr/leak/, 'idle connections are called a leak');
is(metric('refused_connections_total'), 1, 'the metric counts the refusal');

$since = begin_period();
($row) = findings_since($since, 'a server without a free connection');
is("$row->{severity} $row->{kind}", 'warning server_full', 'a full server that has refused nobody yet is a warning');
is( $monitor->query("SELECT client_host, active, idle, idle_in_transaction FROM pg_fast_sessions('$since') "
		  . "WHERE application_name = 'gateway' ORDER BY at LIMIT 1"),
	"[local]|0|$leaked_count|0",
	'pg_fast_sessions() counts the idle connections');
my %expected_sessions =
  (application_name => 'gateway', usename => 'chat', client_host => '[local]', state => 'idle', connections => $leaked_count);
is_deeply(decode_json(scalar fastps($node, '--sessions', '--json'))->[0], \%expected_sessions, '--sessions counts them');

end_sessions(@leaked);
is_deeply(decode_json(scalar fastps($node, '--sessions', '--json', '--at', $since))->[0],
	\%expected_sessions, '--sessions --at counts them afterwards');
is(query($node, "SELECT count(*) FROM pg_fast_sessions() WHERE usename <> 'ann'", user => 'ann'),
	0, "an ordinary role sees no other role's connections");

# Following the advice: a CONNECTION LIMIT keeps the leak from shutting out others.
$monitor->query('ALTER ROLE chat CONNECTION LIMIT 5');
$since = begin_period();
@leaked = fill_server('gateway');
is(query($node, 'SELECT 1', user => 'ann'), 1, 'with a CONNECTION LIMIT, another role can still connect');
is(serious_findings(findings_since($since, 'a connection limit')), 'connection_limit', 'the limit has its own finding');
end_sessions(@leaked);
$monitor->query('ALTER ROLE chat CONNECTION LIMIT -1');

$since = begin_period();
my @busy = fill_server('api');
$_->start('SELECT pg_sleep(600)') for @busy;
wait_for($monitor, "SELECT count(*) >= 3 FROM pg_fast_sessions('$since') WHERE active > 5");
my @rows = findings_since($since, 'slow statements that fill the server');
unlike($rows[0]{advice}, qr/leak/, 'connections that are all busy are not called a leak');
is("$rows[1]{severity} $rows[1]{kind} $rows[1]{object} $rows[1]{query}",
	'waiting wait_event Timeout:PgSleep SELECT pg_sleep($1)',
	'any other wait that takes much of the time has a finding, with its statement');
is(decode_json(scalar fastps($node, '--top', '--by', 'client', '--json', '--since', $since))->[0]{client_host},
	'[local]', '--top --by client groups by host');

end_sessions(@busy[ 1 .. $#busy ]);
$since = begin_period();
wait_for($monitor, "SELECT count(*) >= 3 FROM pg_fast_timeline('$since')");
is(serious_findings(findings_since($since, 'one sleeping session')), '', 'one session in that wait is harmless');
end_sessions($busy[0]);

# ---- A synchronous standby ----

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('node_b');
$standby->init_from_backup($node, 'backup', has_streaming => 1);

# Starts two commits that hang, and a writer that waits for a row of the first. Returns the sessions.
sub start_hanging_commits
{
	my ($start) = @_;
	my @writers = map { client('checkout')->start("UPDATE stock SET id = id WHERE id = $_") } 1 .. 2;
	wait_for($monitor, "SELECT count(*) = 2 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
	push @writers, start_blocked(client('checkout'), 'UPDATE stock SET id = id WHERE id = 1');
	wait_for_blame($start);
	return @writers;
}

$monitor->query('SET synchronous_commit = local');
set_setting($monitor, 'synchronous_standby_names', 'node_b');
$since = begin_period();
my @writers = start_hanging_commits($since);
@rows = findings_since($since, 'a missing standby');
is(serious_findings(@rows), 'synchronous_standby', 'hanging commits and the waits behind them are one finding');
like($rows[0]{advice}, qr/'node_b', and no such standby was connected/, 'the finding says that no standby is connected');
cmp_ok(metric('synchronous_standby_wait_seconds'), '>', 1, 'the metric shows how long the oldest commit has waited');

$standby->start;
is(join('', map { $_->finish } @writers), '', 'starting the standby ends the waits');
eventually_is(sub { metric('synchronous_standby_wait_seconds') }, 0, 'the metric returns to zero');
$_->close for @writers;

my $receiver_pid = query($standby, 'SELECT pid FROM pg_stat_wal_receiver');
kill 'STOP', $receiver_pid;
$since = begin_period();
@writers = start_hanging_commits($since);
($row) = findings_since($since, 'a stalled standby');
kill 'CONT', $receiver_pid;
is($row->{object}, 'node_b', 'a standby that is connected but stalled is named');
$_->finish for @writers;

$since = begin_period();
run_pgbench("UPDATE stock SET id = id WHERE id = 1 + :client_id;\n", '-c', 4, '-T', 2);
is(serious_findings(findings_since($since, 'a working standby')), '', 'a standby that keeps up is harmless');

# ---- WAL replay that a query holds up ----

my $writer = $monitor;
$monitor = use_node_for_incidents($standby);
$since = begin_period();
my $report = client('analytics')->start('SELECT count(*), pg_sleep(600) FROM stock');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
$writer->query('ALTER TABLE stock ADD remark text');
wait_for_blame($since);
($row) = findings_since($since, 'blocked replay');
is("$row->{severity} $row->{kind} $row->{object}", 'waiting blocked_replay analytics', 'blocked replay names the client');
is($row->{query}, 'SELECT count(*), pg_sleep($1) FROM stock', 'blocked replay names the query');

($row) = present_findings($since);
$monitor->query($row->{fix});
eventually_is(sub { $monitor->query("SELECT count(*) FROM pg_attribute WHERE attname = 'remark'") },
	1, 'the fix lets replay continue');

# The look-alike: here replay holds the lock, and the query is the one that waits.
$since = begin_period();
$writer->query('BEGIN; LOCK stock; SELECT pg_switch_wal()');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_locks WHERE mode = 'AccessExclusiveLock'");
my $reader = start_blocked(client('analytics'), 'TABLE stock');
wait_for_blame($since);
($row) = present_findings($since);
is($row->{kind}, 'strong_lock', 'a query that waits for replay is not blamed');
like($row->{advice}, qr/A transaction on the primary/, 'the finding points to the primary');
$writer->query('COMMIT');
$reader->finish;

# Replay waits only for the snapshots of one database, and the server does not say which one that is.
$writer->query('CREATE DATABASE elsewhere');
$writer->query('INSERT INTO stock DEFAULT VALUES');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_database WHERE datname = 'elsewhere'");
my $innocent = client('innocent', database => 'elsewhere');
$innocent->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$writer->query('SELECT txid_current(); CHECKPOINT');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE stock');
$since = begin_period();
$writer->query($_) for 'DELETE FROM stock', 'VACUUM (TRUNCATE off) stock', 'SELECT pg_switch_wal()';
wait_for_blame($since);
($row) = present_findings($since);
is($row->{kind}, 'blocked_replay', 'an old snapshot blocks replay');
is($row->{fix}, undef, 'no session is ended if the snapshots of several databases could be the cause');

done_testing();

# Blockers against pg_blocking_pids(), and what is still known while the lock table is jammed. With SOAK set, the
# queue has 800 waiters.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $count = $ENV{SOAK} ? 800 : 60;
my $node = start_node('storm', 'max_connections = ' . ($count + 20), 'max_prepared_transactions = 260', "deadlock_timeout = '1h'");
my ($monitor, $jammer, $holder, $parallel) = map { session($node) } 1 .. 4;
$monitor->query(<<'SQL');
CREATE FUNCTION jam() RETURNS void AS 'pg_fastpaths_jam', 'jam_lock_table' LANGUAGE c;
CREATE FUNCTION read_t1() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM t1; RETURN 1; END';
CREATE TABLE t1 (); CREATE TABLE t2 (); CREATE TABLE t3 ();
SQL

sub listing { return @{ decode_json(scalar fastps($node, '--json')) }; }

# Queues of every mode behind a session and a prepared transaction, with a parallel worker among them.
srand($ENV{SEED} // 1);
$holder->query("BEGIN; LOCK t3 IN SHARE MODE; PREPARE TRANSACTION 'p'");
$holder->query('BEGIN; LOCK t1; LOCK t2, t3 IN ROW SHARE MODE');
my @modes = map { "IN $_ MODE" } 'ACCESS SHARE', 'ROW SHARE', 'ROW EXCLUSIVE', 'SHARE UPDATE EXCLUSIVE', 'SHARE', 'EXCLUSIVE', 'ACCESS EXCLUSIVE';
my @clients = map { session($node) } 1 .. $count;
$_->start('BEGIN; LOCK t' . pick_random(1 .. 3) . ' ' . pick_random(@modes) . '; LOCK t1') for @clients;
$parallel->query(force_parallel($node));
$parallel->start('SELECT read_t1()');
wait_for($monitor, "SELECT count(*) = $count + 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'");

is($monitor->query('SELECT pid, blocked_by FROM pg_fast_titles() WHERE blocked_by IS DISTINCT FROM pg_blocking_pids(pid)'),
	'', 'pg_fast_titles() agrees with pg_blocking_pids() on every process');
my $expected = $monitor->query('SELECT pid, (pg_blocking_pids(pid))[:256] FROM pg_stat_activity WHERE cardinality(pg_blocking_pids(pid)) > 0 ORDER BY 1');
my $mirrored = sub { join "\n", map { "$_->{pid}|{" . join(',', @{ $_->{blocked_by} }) . '}' } grep { @{ $_->{blocked_by} // [] } } listing() };
ok(wait_until('the blockers are mirrored', sub { $mirrored->() eq $expected }), 'so does pg_fastps');

$jammer->start('SELECT jam()');
wait_until('the lock table is jammed', sub { fastps($node, '-o', 'wait=', '-p', $jammer->pid) =~ /Extension/ });
$holder->start('SELECT pg_advisory_lock(1)');
my $err = wait_until('the blockers are old', sub { my @result = fastps($node, '--blockers'); $result[1] });
like($err, qr/blockers .* are up to \d+ s old/, 'in a jam the blockers lag, and say so');
is($mirrored->(), $expected, '... and are kept');
is(scalar(grep { $_->{blocked_by_lag_ms} } listing()), $count + 2, '... with their age in JSON');
is(scalar(grep { ($_->{wait_event_type} // '') eq 'Lock' } listing()), $count + 1, 'every wait is still shown');
like(scalar fastps($node, '-o', 'wait=', '-p', $holder->pid), qr/LWLock:LockManager/, '... also one that began in the jam');
like(scalar fastps($node, '--metrics'), qr/^pg_fastpaths_collector_up\S+ 1$/m, '... and the heartbeat goes on');
kill 'INT', $jammer->pid;
ok(wait_until('the blockers are fresh', sub { (fastps($node, '--blockers'))[1] eq '' }), 'after the jam they catch up');

kill 'INT', map { $_->pid } @clients, $parallel;
ok(wait_until('the finder has gone', sub { fastps($node) !~ /blocker finder/ }), 'without waits, the second worker gives its slot back');
$monitor->query("ROLLBACK PREPARED 'p'");

$monitor->query('CREATE TABLE crowded ()');
$monitor->query("BEGIN; LOCK crowded IN SHARE MODE; PREPARE TRANSACTION '$_'") for 1 .. 260;
my $last = session($node)->start('DROP TABLE crowded');
my $row = wait_until('its blockers are mirrored', sub { (grep { $_->{pid} == $last->pid && @{ $_->{blocked_by} // [] } } listing())[0] });
is(@{ $row->{blocked_by} } . " and $row->{unlisted_blockers}", '256 and 4', 'blockers beyond the limit are counted');
$monitor->query("ROLLBACK PREPARED '$_'") for 1 .. 260;

$node->append_conf('postgresql.conf', "max_worker_processes = 1\nmax_logical_replication_workers = 0");
$node->restart;
($holder, my $waiter) = map { session($node) } 1 .. 2;
$holder->query('BEGIN; LOCK t1');
$waiter->start('TABLE t1');
like(wait_until('the cause is told', sub { my @result = fastps($node, '--blockers'); $result[1] && join '|', @result }),
	qr/Lock:relation +\? .*max_worker_processes.*\|0/s, 'with no slot for that worker, waits are known and blockers are not');
is($holder->query('SELECT blocked_by FROM pg_fast_titles() WHERE pid = ' . $waiter->pid), '{' . $holder->pid . '}', '... except to SQL');

done_testing();

# Tests the advice about incidents with heavyweight locks. Each incident is caused for real, and gets its finding. The
# test then follows the advice, and checks that the trouble ends. Incidents that look alike must get different advice.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use Test::More;

my $node = start_node('main', 'deadlock_timeout = 1s', 'autovacuum_naptime = 1s');
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE TABLE orders AS SELECT generate_series(1, 10) id, 0 total; CREATE ROLE ann LOGIN');
$monitor->query('GRANT ALL ON orders TO ann');

# ---- DDL behind a running query, a dump and a vacuum ----

# Queues an ALTER TABLE and two readers behind whatever holds "orders". Returns the first finding, after running its fix.
sub check_ddl_queue
{
	my ($since, $name) = @_;
	my $migrate = start_blocked(client('migrate'), 'ALTER TABLE orders ADD note text');
	my @readers = map { start_blocked(client('web'), 'SELECT count(*) FROM orders') } 1 .. 2;
	wait_for_blame($since);
	my ($row) = present_findings($since);
	is("$row->{severity} $row->{kind}", 'waiting blocked_ddl', "DDL behind $name is the first finding");
	like($row->{advice}, qr/strong lock on orders.*lock_timeout.*retry/, "for DDL behind $name, retries are advised");

	$monitor->query($row->{fix});
	like(($migrate->outcome)[1], qr/canceling statement/, "for DDL behind $name, the fix cancels the DDL");
	is($readers[0]->finish, 10, "for DDL behind $name, the fix lets the readers through");
	$_->close for $migrate, @readers;
	return $row;
}

my $since = begin_period();
my $report = client('monthly')->start('SELECT count(*), pg_sleep(600) FROM orders');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
my $row = check_ddl_queue($since, 'a running query');
is($row->{object}, 'monthly', 'the finding names the application of the running query');
is($row->{query}, 'SELECT count(*), pg_sleep($1) FROM orders', 'the finding has the running query');
unlike($row->{advice}, qr/idle_in_transaction_session_timeout/, 'a running query gets no idle timeout');
is($monitor->query($row->{fix}), '', 'the fix does nothing when it is run again later');

($row) = findings_since($since, 'DDL behind a running query');
is($row->{fix}, undef, 'an incident that is over has no fix');

# Following the advice: with a lock_timeout, a reader that queues behind the DDL gets through while the query still runs.
$since = begin_period();
my $migrate = client('migrate', lock_timeout => '200ms');
for (1 .. 4)
{
	$migrate->start('ALTER TABLE orders ADD note text');
	query($node, 'SELECT count(*) FROM orders');
	$migrate->outcome;
}
my @rows = findings_since($since, 'a run of lock timeouts');
is(serious_findings(@rows), 'lock_timeouts', 'with lock_timeout, only the retries themselves are reported');
is($rows[0]{calls}, 4, 'the lock timeouts are counted');
is($rows[0]{query}, 'ALTER TABLE orders ADD note text', 'the finding has the statement that timed out');
like($rows[0]{advice}, qr/behind pid \d+ of the application monthly/, 'the lock timeouts are traced to their blocker');
end_sessions($report);
$since = begin_period();
$migrate->query('BEGIN; ALTER TABLE orders ADD note text; ROLLBACK');
is(serious_findings(findings_since($since, 'a quiet time')), '', 'without the blocker, the timeouts end');

# The dump stalls because nobody reads its output.
$monitor->query('CREATE TABLE zebra AS SELECT repeat(md5(g::text), 10) FROM generate_series(1, 20000) g');
$since = begin_period();
delete $ENV{PGAPPNAME};
my $dump_pid = open my $dump, '-|', 'pg_dump', $node->connstr('postgres') or die $!;
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'ClientWrite'");
$row = check_ddl_queue($since, 'a dump');
like($row->{advice}, qr/That is a dump.*Let it finish/, 'a dump is recognized, and is to be left running');
kill 'TERM', $dump_pid;
close $dump;

# The table's own settings make its vacuum very slow, and force one although autovacuum is off.
$monitor->query(<<'SQL');
INSERT INTO orders SELECT 0, 0 FROM generate_series(1, 200000);
DELETE FROM orders WHERE id = 0;
ALTER TABLE orders SET (autovacuum_freeze_max_age = 100000, autovacuum_vacuum_cost_delay = 100,
                        autovacuum_vacuum_cost_limit = 1, autovacuum_enabled = off);
SQL
$monitor->query('DO $$ BEGIN FOR i IN 1 .. 101000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$');
set_setting($monitor, 'autovacuum', 'on');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'autovacuum%orders%wraparound)'");
$row = check_ddl_queue(begin_period(), 'an anti-wraparound vacuum');
like($row->{advice}, qr/prevent transaction ID wraparound.*Let it finish/, 'the vacuum is to be left running');
set_setting($monitor, 'autovacuum', 'off');
$monitor->query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'autovacuum worker'");
$monitor->query('VACUUM FULL orders');

# ---- A long transaction that is idle, and one that is busy ----

$since = begin_period();
my $idler = client('console');
$idler->query($_) for 'BEGIN', 'UPDATE orders SET total = 1 WHERE id = 1', 'SELECT 1';
my $waiter = start_blocked(client('web', user => 'ann'), 'UPDATE orders SET total = 2 WHERE id = 1');
wait_for_blame($since);
($row) = present_findings($since);
is("$row->{kind} $row->{object}", 'idle_transaction console', 'an idle holder of a row is an idle transaction');
like($row->{advice}, qr/idle_in_transaction_session_timeout/, 'an idle transaction gets the idle timeout');

my @rows_of_ann = present_findings($since, session($node, user => 'ann'));
is(join(',', map { $_->{kind} } @rows_of_ann), 'unknown_blocker', 'an ordinary role sees that its own session waited');
unlike($rows_of_ann[0]{advice}, qr/console|postgres/, 'an ordinary role does not learn who blocked it');
is(query($node, 'SELECT count(*) FROM pg_fast_blame()', user => 'ann'), 0, "an ordinary role sees no other role's blame");

$monitor->query($row->{fix});
is($waiter->finish, '', 'the fix for an idle transaction lets the waiter through');

$since = begin_period();
my $batch = client('batch');
$batch->query('BEGIN; UPDATE orders SET total = 1 WHERE id = 1');
start_blocked($waiter, 'UPDATE orders SET total = 2 WHERE id = 1');
my $has_long_wait = sub {
	$batch->query('SELECT pg_sleep(0.02)');
	return $monitor->query("SELECT count(DISTINCT at) >= 3 FROM pg_fast_blame('$since')") eq 't';
};
wait_until('the batch has blocked for seconds', $has_long_wait);
$batch->query('COMMIT');
$waiter->finish;
@rows = findings_since($since, 'a busy transaction');
is(serious_findings(@rows), 'busy_transaction', 'a transaction that runs many short statements is busy, not idle');
like($rows[0]{advice}, qr/a row of orders.*smaller batches/, 'a busy transaction is told to commit in batches');
unlike($rows[0]{advice}, qr/idle_in_transaction_session_timeout/, 'a busy transaction gets no idle timeout');

$since = begin_period();
my $in_batches = "\\set id random(1, 2)\nUPDATE orders SET total = 1 WHERE id = :id;\nSELECT pg_sleep(0.02);\n";
run_pgbench($in_batches, '-c', 2, '-T', 2);
is(serious_findings(grep { $_->{kind} ne 'wait_event' } findings_since($since, 'batches')),
	'', 'committing in batches ends the waits');

# ---- A session's advisory lock, left behind in a pool ----

$since = begin_period();
my $pooled = client('pool');
$pooled->query($_) for 'SELECT pg_advisory_lock(4711)', 'SELECT 1';
$waiter = start_blocked(client('cron'), 'SELECT pg_advisory_lock(4711)');
wait_for_blame($since);
($row) = present_findings($since);
is($row->{kind}, 'stranded_advisory_lock', 'an advisory lock of an idle session is stranded');
my $pooled_pid = $pooled->pid;
like($row->{advice}, qr/advisory key 4711, behind pid $pooled_pid of the application pool/, 'the key and holder are named');
$monitor->query($row->{fix});
is($waiter->finish, '', 'the fix for a stranded advisory lock lets the waiter through');
$waiter->close;

$since = begin_period();
my $worker = client('worker')->start('SELECT pg_advisory_xact_lock(4712), pg_sleep(600)');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_locks WHERE objid = 4712");
$waiter = start_blocked(client('cron'), 'SELECT pg_advisory_xact_lock(4712)');
wait_for_blame($since);
($row) = present_findings($since);
is($row->{kind}, 'busy_transaction', 'an advisory lock of a working session is not called stranded');
end_sessions($worker, $waiter);

# ---- A deadlock ----

$since = begin_period();
my ($first, $second) = map { client('checkout') } 1 .. 2;
$first->query('BEGIN; UPDATE orders SET total = 1 WHERE id = 1');
$second->query('BEGIN; UPDATE orders SET total = 1 WHERE id = 2');
start_blocked($first, 'UPDATE orders SET total = total + 1 WHERE id = 2');
$second->start('DELETE FROM orders WHERE id = 1');
$_->outcome for $first, $second;
$_->query('ROLLBACK') for $first, $second;
($row) = findings_since($since, 'a deadlock');
is("$row->{severity} $row->{kind} $row->{object} $row->{calls}", 'failing deadlock orders 1', 'a deadlock names its table');
like($row->{advice}, qr/"UPDATE orders SET total = total \+ \$1 WHERE id = \$2"/, 'a deadlock names one statement');
like($row->{advice}, qr/"DELETE FROM orders WHERE id = \$1"/, 'a deadlock names the other statement');

$since = begin_period();
$first->query('BEGIN; UPDATE orders SET total = 1 WHERE id = 1');
start_blocked($second, 'BEGIN; DELETE FROM orders WHERE id = 1; UPDATE orders SET total = 1 WHERE id = 2; ROLLBACK');
$first->query('UPDATE orders SET total = total + 1 WHERE id = 2; ROLLBACK');
$second->finish;
is(serious_findings(findings_since($since, 'locking in order')), '', 'locking in the same order ends the deadlocks');

# ---- Queues of short waits ----

# The workloads below hold their locks during pg_sleep(), which would otherwise be a finding of its own.
sub findings_of_workload
{
	my ($name, $script) = @_;
	my $start = begin_period();
	run_pgbench($script, '-c', 10, '-T', 2);
	return grep { $_->{kind} ne 'wait_event' } findings_since($start, $name);
}

$monitor->query('CREATE TABLE task AS SELECT generate_series(1, 5000) id, NULL::int owner');
$monitor->query('CREATE UNIQUE INDEX ON task (id); ANALYZE task');
my $claim_job = <<'SQL';
BEGIN;
UPDATE task SET owner = 1 WHERE id = (SELECT id FROM task WHERE owner IS NULL ORDER BY id LIMIT 1 FOR UPDATE);
SELECT pg_sleep(0.01);
COMMIT;
SQL
($row) = findings_of_workload('a job queue', $claim_job);
is("$row->{severity} $row->{kind} $row->{object}", 'waiting hot_row task', 'a job queue has a hot row');
like($row->{query}, qr/^UPDATE task/, 'the finding has the statement that claims a job');
like($row->{advice}, qr/ctid \(\d+,\d+\).*add SKIP LOCKED/, 'a job queue is told to skip locked rows');
is(serious_findings(findings_of_workload('SKIP LOCKED', $claim_job =~ s/FOR UPDATE/FOR UPDATE SKIP LOCKED/r)),
	'', 'SKIP LOCKED ends the waits');

my $count = "BEGIN;\nUPDATE task SET owner = owner + 1 WHERE id = 1;\nSELECT pg_sleep(0.01);\nCOMMIT;\n";
($row) = findings_of_workload('a counter', $count);
is("$row->{severity} $row->{kind}", 'waiting hot_row', 'a counter is a hot row');
unlike($row->{advice}, qr/SKIP LOCKED|larger transactions/, 'a counter is told neither to skip rows nor to batch');
is(serious_findings(findings_of_workload('a split counter', $count =~ s/id = 1/id = 1 + :client_id/r)),
	'', 'splitting the counter ends the waits');

# NOTIFY holds its lock while the commit is flushed, and commit_delay makes that take 10 ms.
$node->append_conf('postgresql.conf', "fsync = on\ncommit_delay = 10000\ncommit_siblings = 0");
$node->reload;
wait_for($monitor, "SELECT current_setting('commit_delay') = '10000'");
my $insert = "BEGIN;\nINSERT INTO task VALUES (NULL);\nNOTIFY tasks;\nCOMMIT;\n";
($row) = findings_of_workload('NOTIFY', $insert);
is("$row->{severity} $row->{kind}", 'waiting notify', "commits that queue for NOTIFY's lock get that finding");
unlike($row->{advice}, qr/class 1262/, "NOTIFY's lock is not called by its catalog");
is(serious_findings(findings_of_workload('commits without NOTIFY', $insert =~ s/NOTIFY tasks;\n//r)),
	'', 'the same commits do not queue without NOTIFY');

done_testing();

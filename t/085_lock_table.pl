# The shared lock table: what goes there, against pg_locks, and the statements that find no room in it.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

my $node = start_node('table', 'max_connections = 10', 'max_worker_processes = 2', 'max_wal_senders = 0', 'max_prepared_transactions = 1',
	'max_pred_locks_per_transaction = 10', 'max_pred_locks_per_relation = 100000', 'max_pred_locks_per_page = 100000');
my $monitor = use_node_for_advice($node);
my $s = session($node);
$s->query('CREATE TABLE sample (batch int, tray int, a int, b int) PARTITION BY LIST (batch); CREATE INDEX ON sample (a); CREATE INDEX ON sample (b)');
$s->query(partitions('sample', sub { "IN ($_[0]) PARTITION BY LIST (tray)" }, $_) . partitions("sample_$_", sub { "IN ($_[0])" }, 1 .. 50)) for 1 .. 25;
$s->query(join '', map { "CREATE TABLE staging$_ ();" } $_ * 100 + 1 .. $_ * 100 + 100) for 0 .. 12;

sub reset_all { return $monitor->query('SELECT pg_fast_reset()'); }
sub requests { return $monitor->query("SELECT requests FROM pg_fast_shared_locks WHERE locktype = '$_[0]'"); }
sub exhaustions { return $monitor->query('SELECT exhaustions FROM pg_fast_lock_table'); }

my $by_type = "SELECT locktype, count(*) FROM pg_locks WHERE NOT fastpath AND pid = ${\ $s->pid} GROUP BY 1 ORDER BY 1";
my $hold = 'BEGIN; SELECT pg_advisory_xact_lock(i), txid_current() FROM generate_series(1, 300) i; LOCK staging1, staging2; SELECT FROM sample_1';
$s->query($_) for $hold, 'COMMIT';
my $counted = 'SELECT * FROM pg_fast_shared_locks WHERE requests > 0 ORDER BY 1';
$monitor->query($_) for $by_type, $counted, 'TABLE pg_fast_lock_table';
reset_all();
$s->query($hold);
is($monitor->query($counted), $monitor->query($by_type), 'requests by type are those in pg_locks');
my $held = $monitor->query('SELECT count(*) FROM pg_locks WHERE NOT fastpath');
is($monitor->query('SELECT used FROM pg_fast_lock_table'), $held, '... and so is what is used');
my $shares = "current_setting('max_connections')::int + current_setting('max_worker_processes')::int + 1 + " . (major_version($node) < 17 ? 1 : 2)
  . " + current_setting('autovacuum_" . (major_version($node) < 18 ? 'max_workers' : 'worker_slots') . "')::int";
is($monitor->query("SELECT capacity = 64 * ($shares) FROM pg_fast_lock_table"), 't', 'the capacity is that of the manual');
eventually_like(sub { scalar fastps($node, '--metrics') }, qr/^pg_fastpaths_lock_table_used\S+ $held$/m, 'the metrics have it');
$s->query('SELECT pg_advisory_xact_lock(0)');
wait_for_collector_round($monitor) for 1 .. 2;
$s->query('COMMIT');
is($monitor->query('SELECT used, peak, peak_at < now(), exhaustions, last_exhaustion FROM pg_fast_lock_table'), '0|' . ($held + 1) . '|t|0|NULL', 'the peak stays');

# Returns the first row.
sub fails
{
	my ($name, $session, $sql, $words) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	reset_all();
	like($session->error_of($sql), qr/^out of shared memory.*max_locks/, "$name fails");
	my @rows = advice_rows();
	is(join(' ', map { "$_->{severity} $_->{kind} $_->{calls}" } @rows), 'failing lock_table_full 1', '... and has the only row');
	like($rows[0]{advice}, qr/^(?=.*lower bound).*$words/, '... in these words');
	is($monitor->query('SELECT exhaustions, last_query_id, peak > capacity / 2 FROM pg_fast_lock_table'), '1|' . ($rows[0]{query_id} // 'NULL') . '|t', '... and is counted');
	return $rows[0];
}

my $query = 'SELECT count(*) FROM sample WHERE a = 5';
my $drop = 'DROP TABLE ' . join ', ', map { "staging$_" } 1 .. 1300;
my $loop = 'DO $$ BEGIN FOR i IN 1..6000 LOOP PERFORM pg_advisory_xact_lock(i); END LOOP; END $$';
my $in_planning = fails('planning', $s, $query, 'all of sample takes 3828\. Filter');
is("$in_planning->{object} $in_planning->{query}", 'sample SELECT count(*) FROM sample WHERE a = $1', '... with its table and text');
is($s->error_of("$query AND batch = 1"), 'no error', '... which a filter ends');
my $in_ddl = fails('DDL', $s, $drop, 'in batches');
my $in_loop = fails('a loop', $s, $loop, 'fewer advisory locks');
like(scalar fastps($node, '--metrics'), qr/^pg_fastpaths_lock_table_exhaustions_total\S+ 1$/m, 'the metrics count it');

my $untapped = session($node, 'pg_fastpaths.track_locks' => 'off');
fails('with track_locks off, a loop', $untapped, $loop, 'fewer advisory locks');
$untapped->close;

reset_all();
$s->query("DO \$\$ BEGIN PERFORM pg_advisory_lock(i) FROM generate_series(1, 1000000) i; EXCEPTION WHEN out_of_memory THEN END \$\$");
$s->query('SELECT pg_advisory_unlock(i) FROM generate_series(1, 30) i');
is(exhaustions(), 1, 'an error that PL/pgSQL catches is counted');
wait_for($monitor, "SELECT clock_timestamp() > last_exhaustion + interval '0.1 s' FROM pg_fast_lock_table");
my $by_others = fails('for want of what others hold, a small query', $monitor, 'SELECT FROM sample_1', "others had filled.*pid ${\ $s->pid} \\(role \\S+\\) held \\d{4}\\.");
$s->query('SELECT pg_advisory_unlock_all()');
is($monitor->error_of('SELECT FROM sample_1'), 'no error', '... until they let go');

reset_all();
$s->query('SELECT pg_advisory_lock(1)');
$monitor->error_of($_) for 'SELECT pg_try_advisory_lock(1)', 'SET LOCAL lock_timeout = 1; SELECT pg_advisory_lock(1)';
$s->query('SELECT pg_advisory_unlock(1); CREATE TABLE big AS SELECT generate_series(1, 20000) i; CREATE INDEX ON big (i)');
like($s->error_of('SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; SELECT sum(i) FROM big WHERE i > 0'),
	qr/^out of shared memory.*max_pred_locks/, 'predicate locks have the same message');
is(exhaustions() . grep({ $_->{severity} eq 'failing' } advice_rows()), '00', '... but are not taken for it, nor is a lock that is refused or given up');

for ([ $in_planning, $query ], [ $in_ddl, "BEGIN; $drop; ROLLBACK" ], [ $in_loop, $loop ])
{
	my ($row, $sql) = @$_;
	restart_with('ALTER SYSTEM RESET max_locks_per_transaction') if $row != $in_planning;
	is(fix_adds_predicted_memory($row)->error_of($sql), 'no error', "$row->{fix} is enough for " . substr $sql, 0, 20);
}

done_testing();

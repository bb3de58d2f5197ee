# Tests the counts and the advice for subtransactions, MultiXacts, temporary files and private memory.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use JSON::PP 'decode_json';
use Test::More;

my $node = start_node('main', 'restart_after_crash = on', 'max_connections = 40');
my $monitor = use_node_for_incidents($node);
$monitor->query('CREATE ROLE ann LOGIN; CREATE TABLE staged (id int); GRANT ALL ON staged TO ann');

# ---- Counting overflows of subtransactions ----

my $loader = client('loader');
my $loader_pid = $loader->pid;
my $overflows = sub { $monitor->query('SELECT coalesce(sum(overflows), 0) FROM pg_fast_subtransactions') };

$loader->query('BEGIN');
$loader->query('SAVEPOINT s; INSERT INTO staged VALUES (1); RELEASE s') for 1 .. 64;
$loader->query('SAVEPOINT only_reads; SELECT 1; RELEASE only_reads');
is($overflows->(), 0, '64 subtransactions that write are no overflow');
eventually_is(sub { fastps_json_for_pid($node, $loader_pid)->{subxacts} }, 64, 'pg_fastps counts 64 subtransactions');
$loader->query($_) for 'SAVEPOINT s', 'DELETE FROM staged WHERE id = 1', 'SAVEPOINT t', 'INSERT INTO staged VALUES (2)';
is( $monitor->query('SELECT application_name, query, overflows FROM pg_fast_subtransactions'),
	'loader|DELETE FROM staged WHERE id = $1|1',
	'the statement that used the 65th subtransaction is counted, once');
SKIP:
{
	skip 'pg_stat_get_backend_subxact() is new in PostgreSQL 16', 1 if major_version($node) < 16;
	is($monitor->query(<<"SQL"), '64|t', 'the server agrees that the transaction has overflowed');
SELECT s.* FROM pg_stat_get_backend_idset() id, pg_stat_get_backend_subxact(id) s
WHERE pg_stat_get_backend_pid(id) = $loader_pid
SQL
}
eventually_like(sub { scalar fastps($node, '-p', $loader_pid, '-o', 'subxacts') }, qr/64\+/, 'pg_fastps marks an overflow');
$loader->query('ROLLBACK');

# Returns a DO block that uses this many subtransactions, and then runs one more PL/pgSQL statement.
sub exception_blocks
{
	my ($count, $last_statement) = @_;
	my $block = 'BEGIN INSERT INTO staged VALUES (i); EXCEPTION WHEN unique_violation THEN END';
	return "DO \$\$ BEGIN FOR i IN 1 .. $count LOOP $block; END LOOP; $last_statement; END \$\$";
}
$loader->query(exception_blocks(64, 'NULL'));
is($overflows->(), 1, '64 EXCEPTION blocks are no overflow');
$loader->query(exception_blocks(65, 'NULL'));
$loader->query_ignoring_error(exception_blocks(65, 'PERFORM 1 / 0'));
$loader->query(exception_blocks(65, 'COMMIT'));
is($overflows->(), 4, 'overflows in EXCEPTION blocks are counted, whether the statement ends, fails or commits');
is(query($node, 'SELECT count(query), count(query_id), count(application_name) FROM pg_fast_subtransactions', user => 'ann'),
	'0|0|0', "an ordinary role does not see another role's statements");

my $ann = client('flood', user => 'ann');
$ann->query("SET application_name = 'flood $_'; " . exception_blocks(65, 'NULL')) for 1 .. 200;
is($overflows->(), 204, 'a role with many applications is counted in full');
is($monitor->query("SELECT sum(overflows) FROM pg_fast_subtransactions WHERE application_name = 'loader'"),
	4, "that role does not push out another role's rows");
like(fastps($node, '--metrics'), qr/^pg_fastpaths_subtransaction_overflows_total\S+ 204$/m, 'the metric agrees');
$monitor->query('SELECT pg_fast_reset()');
is($overflows->(), 0, 'a reset clears the overflows');

# ---- Waits for the cache of subtransactions ----

$monitor->query('CREATE TABLE balance (id int PRIMARY KEY, n int) WITH (fillfactor = 40)');
$monitor->query('INSERT INTO balance SELECT generate_series(0, 1999), 0');

# Changes the rows in transactions whose ids lie far apart, and returns the findings for a time of reading them.
sub findings_of_readers
{
	my ($name) = @_;
	$monitor->query(<<'SQL');
DO $$ BEGIN FOR i IN 0 .. 199999 LOOP
  IF i % 100 = 0 THEN UPDATE balance SET n = 1 WHERE id = i / 100 * 701 % 2000; ELSE PERFORM txid_current(); END IF;
  COMMIT;
END LOOP; END $$
SQL
	my $start = begin_period();
	run_pgbench("SELECT sum(n) FROM balance;\n", '-c', 8, '-T', 2);
	findings_since($start, $name);
	return grep { $_->{kind} =~ /subtransaction/ } present_findings($start);
}

$loader->query('BEGIN');
$loader->query(exception_blocks(200, 'NULL'));
$loader->query('SELECT 1');
my ($row) = findings_of_readers('an overflowed transaction');
is("$row->{kind} $row->{object}", 'subtransaction_overflow loader', 'the open transaction is named');
isnt($row->{severity}, 'harmless', 'an old transaction that has overflowed needs action');
like($row->{query}, qr/^DO /, 'the finding has the statement that used the 65th subtransaction');
like($row->{advice}, qr/EXCEPTION clause/, 'the finding says where the subtransactions came from');
$monitor->query($row->{fix});
wait_for_exit($loader_pid);

# The look-alike is an equally old transaction that follows the advice.
$loader = client('loader');
$loader->query('BEGIN');
$loader->query(exception_blocks(64, 'NULL'));
is(scalar findings_of_readers('64 subtransactions'), 0, 'without the overflow, nobody waits for the cache');
$loader->query('ROLLBACK');

# ---- MultiXacts ----

$monitor->query('CREATE TABLE tariff (id int PRIMARY KEY); INSERT INTO tariff SELECT generate_series(1, 5000)');
$monitor->query('CREATE TABLE charge (tariff int REFERENCES tariff)');
my $charge = "INSERT INTO charge SELECT 1 + floor(random() * 5000) FROM generate_series(1, 5);\n";
my @backfills = map { client('backfill') } 1 .. 20;
$_->query('BEGIN; INSERT INTO charge SELECT id FROM tariff') for @backfills;
my $since = begin_period();
run_pgbench($charge, '-c', 8, '-T', 3);
($row) = grep { $_->{kind} eq 'multixacts' } findings_since($since, 'MultiXacts');
like($row->{query}, qr/^INSERT INTO charge/, 'the finding has the statement that checks the foreign key');
like($row->{advice}, qr/MultiXacts a second.*foreign key/, 'the finding has the rate and the reason');
eventually_is(sub { $monitor->query('SELECT multixacts_created = multixact_age FROM pg_fast_wraparound') },
	't', 'every MultiXact is counted');

$_->query('COMMIT') for @backfills;
$since = begin_period();
run_pgbench($charge, '-c', 8, '-T', 2);
is(scalar(grep { $_->{kind} eq 'multixacts' } findings_since($since, 'short transactions')),
	0, 'the same foreign key needs no finding once the transactions are short');
$_->close for @backfills;

# ---- Temporary files ----

# The rows of a function in FROM are stored, and each has a kilobyte.
sub rows_of_megabytes
{
	my ($megabytes) = @_;
	return "SELECT count(*) FROM wide_rows($megabytes * 1000)";
}
$monitor->query(<<'SQL');
CREATE FUNCTION wide_rows(count int) RETURNS SETOF text LANGUAGE plpgsql AS
  'BEGIN RETURN QUERY SELECT repeat(''x'', 1024) FROM generate_series(1, count); END'
SQL
my $export = client('export');
$since = begin_period();
$export->query(rows_of_megabytes(90));
is($monitor->query('SELECT count(*) FROM pg_fast_temp_files'), 0, 'a statement with 90 MB of files is not listed');

$monitor->query('SELECT pg_advisory_lock(1)');
start_blocked($export, 'SELECT pg_advisory_xact_lock(1) FROM wide_rows(110000) LIMIT 1');
is( fastps_json_for_pid($node, $export->pid)->{temp_bytes},
	$monitor->query('SELECT sum(size) FROM pg_ls_tmpdir()'),
	'temp_bytes is the size of the files while the statement runs');
$monitor->query('SELECT pg_advisory_unlock(1)');
$export->finish;
($row) = grep { $_->{kind} eq 'temp_files' } findings_since($since, 'temporary files');
is("$row->{severity} $row->{object} $row->{calls}", 'warning export 1', 'a statement with 110 MB of files is a warning');
like($row->{query}, qr/^SELECT pg_advisory_xact_lock/, 'the finding has that statement');
$export->query("BEGIN; SET LOCAL work_mem = '400MB'; " . rows_of_megabytes(110) . '; COMMIT');
is($monitor->query('SELECT sum(calls) FROM pg_fast_temp_files'), 1, 'with more work_mem, no files are written');
$export->close;

# ---- A process that grows between two waits for a lock ----

# The collector reads a process's memory only once during a wait for a lock. Between its two waits, this statement
# grows so quickly that it is usually seen waiting in every sample.
my $waiter = client('waiter');
my $waiter_pid = $waiter->pid;
$monitor->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
start_blocked($waiter, <<'SQL');
DO $$ BEGIN
  FOR i IN 1 .. 200 LOOP PERFORM set_config('cache.entry' || i, repeat('x', 100000), false); END LOOP;
  PERFORM pg_advisory_xact_lock(1);
  PERFORM set_config('cache.last', repeat(repeat('x', 1000), 3000), false);
  PERFORM pg_advisory_xact_lock(2);
END $$
SQL
wait_for_history_to_catch_up($monitor);
my $bytes_in_first_wait = proc_status_kb($waiter_pid, 'RssAnon') * 1024;
my $has_grown = "SELECT max(private_bytes) > $bytes_in_first_wait + 2000000 FROM pg_fast_memory() WHERE pid = $waiter_pid";
eventually_is(sub { $monitor->query($has_grown) }, 'f', 'the history has the size during the first wait');
$monitor->query('SELECT pg_advisory_unlock(1)');
eventually_is(sub { $monitor->query($has_grown) }, 't', 'the history has the growth during the second wait');
$monitor->query('SELECT pg_advisory_unlock(2)');
$waiter->finish;
$waiter->close;

# ---- A process that grows until it is killed ----

$since = begin_period();
my ($hog, $neighbour) = map { client('pooled') } 1 .. 2;
my $hog_pid = $hog->pid;
$hog->query(<<'SQL');
DO $$ BEGIN FOR i IN 1 .. 24 LOOP
  PERFORM set_config('cache.entry' || i, repeat('x', 10000000), false), pg_sleep(0.1);
END LOOP; END $$
SQL
$_->query('SELECT 1') for $hog, $neighbour;
my $kernel_bytes = proc_status_kb($hog_pid, 'RssAnon') * 1024;
my $bytes = fastps_json_for_pid($node, $hog_pid)->{private_bytes};
cmp_ok(abs($bytes - $kernel_bytes), '<', 2**20, "private_bytes is the kernel's RssAnon");
wait_for($monitor, "SELECT max(private_bytes) > $bytes * 0.99 FROM pg_fast_memory() WHERE pid = $hog_pid");
($row) = grep { $_->{kind} eq 'process_memory' } findings_since($since, 'a large process');
like($row->{advice}, qr/pid $hog_pid .* although it was idle/, 'a large idle process is a warning');
like($row->{query}, qr/^DO /, 'the finding has the statement in which it grew, not its last one');
is(query($node, 'SELECT count(*) FROM pg_fast_memory() WHERE usename <> current_user', user => 'ann'),
	0, "an ordinary role does not see another role's memory");

kill 'KILL', $hog_pid;
wait_until('the server has crashed', sub { crashes_in($node) });
$monitor = wait_until('the server has restarted', sub { eval { use_node_for_incidents($node) } });
my @by_size = sort { ($b->{private_bytes} // 0) <=> ($a->{private_bytes} // 0) }
  @{ decode_json(scalar fastps($node, '--crash', '--json')) };
is($by_size[0]{pid}, $hog_pid, 'in --crash, the killed process is the largest');
like(fastps($node, '--crash'), qr/pid $hog_pid .* had 2\d\d MB .* grown by \d+ MB in "DO /, '--crash says where it grew');
($row) = findings_since($since, 'a kill for memory');
is("$row->{severity} $row->{kind} $row->{object}", 'failing crash pooled', 'the crash is the first finding');
like($row->{advice}, qr/signal 9.*had 2\d\d MB/, 'the finding has the signal and the size');

done_testing();

# Tests that a strong lock which fails at the stop before transaction ID wraparound is not counted as a full lock table.
# Such a request has a private entry but no shared one, as does a request that has found no room.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# From wal_level = replica on, an AccessExclusiveLock needs a transaction id.
my $node = start_node('main', 'wal_level = logical', 'max_replication_slots = 1', 'max_wal_senders = 1');
query($node, 'CREATE TABLE orders ()');

# The slot keeps autovacuum from freezing the catalogs, which would lift the stop.
query($node, "SELECT pg_create_logical_replication_slot('old', 'pgoutput')");
$node->stop;

# The server stops assigning transaction ids three million before the wraparound. Their status needs a file in pg_xact.
my $next_xid = 2**31 - 2**20;
my (undef, $errors, $status) = run_program('pg_resetwal', '-x', $next_xid, $node->data_dir);
die "pg_resetwal failed: $errors" if $status != 0;
append_to_file($node->data_dir . '/pg_xact/07FF', "\0" x 262144);
$node->start;

my $session = session($node);
like($session->error_of('BEGIN; LOCK orders'), qr/wraparound/, 'a strong lock fails at the wraparound stop');
$session->query('ROLLBACK');
like($session->error_of('BEGIN; SAVEPOINT s; LOCK orders'), qr/wraparound/, 'it fails in a subtransaction too');
$session->query('ROLLBACK TO s; COMMIT');

is($session->query('SELECT exhaustions FROM pg_fast_lock_table'), 0, 'the failures are not counted as a full lock table');
is($session->query("SELECT count(*) FROM pg_fast_advice() WHERE kind = 'lock_table_full'"),
	0, 'the advice does not recommend a larger lock table');

done_testing();

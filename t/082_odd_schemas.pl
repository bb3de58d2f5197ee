# This file tests that the cost of reading our views grows only linearly with the size of the schema, whatever its
# shape, and with the number of rows to show. The cost is measured in catalog rows read and in page faults.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('schemas', @SIXTEEN_SLOTS, 'pg_fastpaths.max_relations = 1000000');
my $session = session($node);

my @views = qw(pg_fast_locks_by_relation pg_fast_lock_advice);
my @pg_inherits_indexes = qw(pg_inherits_relid_seqno_index pg_inherits_parent_index);

# Returns how many entries of the given catalog indexes one read of a view fetches, according to the server's
# statistics. An earlier read, which is not counted, fills the caches.
sub catalog_rows_read
{
	my ($view, @indexes) = @_;
	my @counters = map { "pg_stat_get_xact_tuples_returned('$_'::regclass)" } @indexes;
	my $count_sql = 'SELECT ' . join(' + ', @counters);

	$session->query("TABLE $view");
	$session->query('BEGIN');
	my $count_before = $session->query($count_sql);
	$session->query("TABLE $view");
	my $count_after = $session->query($count_sql);
	$session->query('COMMIT');
	return $count_after - $count_before;
}

# Resets the statistics and scans a table. Our views then have only that scan's overflows, which are the lock requests
# that found no free fast-path slot.
sub scan_after_reset
{
	my ($table) = @_;
	$session->query('SELECT pg_fast_reset()');
	$session->query("TABLE $table");
	return;
}

# Stack ten diamonds of multiple inheritance. In each, two tables inherit from one parent, and a third inherits from
# both. There are only 40 rows in pg_inherits, but 1024 paths from top to bottom.
# Each limit in this file is a small multiple of the linear cost, and far below the cost of a naive search.
my $pg_inherits_row_count = 40;
$session->query('CREATE TABLE diamond0 (a int)');
for my $level (1 .. 10)
{
	my $parent = 'diamond' . ($level - 1);
	$session->query("CREATE TABLE west$level () INHERITS ($parent)");
	$session->query("CREATE TABLE east$level () INHERITS ($parent)");
	$session->query("CREATE TABLE diamond$level () INHERITS (west$level, east$level)");
}
scan_after_reset('diamond0');
like(
	$session->query("SELECT advice FROM pg_fast_lock_advice WHERE object = 'diamond0'"),
	qr/30 of the 30 /,    # each of the ten levels has three tables
	'the advice counts a child with two parents once');
cmp_ok(catalog_rows_read('pg_fast_lock_advice', @pg_inherits_indexes),
	'<=', 5 * $pg_inherits_row_count,
	'the advice does not visit a child again for each path that leads to the child');

# Make a chain of tables in which each inherits from the one before. Searching for the root separately from each table
# would take quadratic time.
my $depth = 200;
my $create_chain = 'CREATE TABLE link0 (a int);';
for my $level (1 .. $depth)
{
	my $parent = 'link' . ($level - 1);
	$create_chain .= "CREATE TABLE link$level () INHERITS ($parent);";
}
$session->query($create_chain);
scan_after_reset('link0');
is($session->query("SELECT DISTINCT root FROM pg_fast_locks_by_relation WHERE relation ~ '^link'"),
	'link0', 'all tables of a long inheritance chain have the same root');
for my $view (@views)
{
	cmp_ok(catalog_rows_read($view, @pg_inherits_indexes),
		'<=', 5 * $depth, "$view does not walk an inheritance chain again for each table");
}

# Give one table many indexes, most of which overflow.
my $index_count = 200;
$session->query('CREATE TABLE indexed (a int);' . ('CREATE INDEX ON indexed (a);' x $index_count));
scan_after_reset('indexed');
cmp_ok(catalog_rows_read('pg_fast_lock_advice', 'pg_index_indrelid_index'),
	'<=', 10 * $index_count, "the advice does not count a table's indexes again for each index");

# Returns the "minflt" field of /proc/PID/stat.
sub minor_page_faults
{
	my ($pid) = @_;
	my @fields = split ' ', slurp_file("/proc/$pid/stat");
	return $fields[9];
}

# max_relations gives our shared hash table of relations a million entries. A view must allocate memory only for the
# entries in use. The memory is freed before the query returns, so page faults are the only way to see the allocation.
# The first read fills the caches. A build with sanitizers reads the views, but its page faults are not checked.
my $reader = session($node);
for my $view (@views)
{
	$reader->query("TABLE $view");
	my $faults_before = minor_page_faults($reader->pid);
	$reader->query("TABLE $view");
	my $faults = minor_page_faults($reader->pid) - $faults_before;
	next if $ENV{SANITIZE};
	cmp_ok($faults, '<', 1000, "$view does not allocate memory in proportion to max_relations");
}

done_testing();

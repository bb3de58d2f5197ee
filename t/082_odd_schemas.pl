# Reading the views is linear in the schema, however that is shaped, and in what the tables hold.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('schemas', @SIXTEEN_SLOTS, 'pg_fastpaths.max_relations = 1000000');
my $s = session($node);

# The rows of these catalogs that a query reads, by the server's own count.
sub rows_read
{
	my ($sql, @indexes) = @_;
	my $count = 'SELECT ' . join ' + ', map { "pg_stat_get_xact_tuples_returned('$_'::regclass)" } @indexes;
	my @counts = map { $s->query($_) } $sql, 'BEGIN', $count, $sql, $count, 'COMMIT';
	return $counts[4] - $counts[2];
}
my @inherits = qw(pg_inherits_relid_seqno_index pg_inherits_parent_index);

$s->query('CREATE TABLE diamond0 (a int)');
for my $n (1 .. 10)
{
	$s->query("CREATE TABLE $_$n () INHERITS (diamond" . ($n - 1) . ')') for qw(west east);
	$s->query("CREATE TABLE diamond$n () INHERITS (west$n, east$n)");
}
$s->query($_) for 'SELECT pg_fast_reset()', 'TABLE diamond0';
like($s->query("SELECT advice FROM pg_fast_lock_advice WHERE object = 'diamond0'"), qr/30 of the 30 /, 'a child with two parents is one child');
cmp_ok(rows_read('TABLE pg_fast_lock_advice', @inherits), '<=', 5 * 40, '... and is visited once');

my $depth = 200;
$s->query('CREATE TABLE link0 (a int);' . join ';', map { "CREATE TABLE link$_ () INHERITS (link" . ($_ - 1) . ')' } 1 .. $depth);
$s->query($_) for 'SELECT pg_fast_reset()', 'TABLE link0';
is($s->query("SELECT DISTINCT root FROM pg_fast_locks_by_relation WHERE relation ~ '^link'"), 'link0', 'a deep nest has one root');
cmp_ok(rows_read("TABLE $_", @inherits), '<=', 5 * $depth, "... and $_ climbs it once") for qw(pg_fast_locks_by_relation pg_fast_lock_advice);

$s->query('CREATE TABLE indexed (a int);' . 'CREATE INDEX ON indexed (a);' x 200);
$s->query($_) for 'SELECT pg_fast_reset()', 'TABLE indexed';
cmp_ok(rows_read('TABLE pg_fast_lock_advice', 'pg_index_indrelid_index'), '<=', 10 * 200, "a table's indexes are not counted anew for each of them");

# Private memory that is given back leaves a trace only in the page faults.
my $reader = session($node);
my $faults = sub { (split ' ', slurp_file('/proc/' . $reader->pid . '/stat'))[9] };
for my $view (qw(pg_fast_locks_by_relation pg_fast_lock_advice))
{
	my (undef, $before, undef, $after) = map { ($reader->query("TABLE $view"), $faults->()) } 1 .. 2;
	cmp_ok($after - $before, '<', 1000, "$view takes memory for the rows that there are, not for a million cells") unless $ENV{SANITIZE};
}

done_testing();

# Our hooks must not loop or wait where a stock server would not.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node('hooks', "shared_preload_libraries = 'pg_fastpaths, pg_fastpaths_impostor'");
my $monitor = session($node);

# A worker that connects as no role in particular does not read pg_authid.
my $find = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'impostor' AND wait_event_type = 'Extension'";
my $worker = wait_until('the worker runs', sub { $monitor->query($find) });
is($monitor->query("SELECT usename = current_user FROM pg_fast_titles() WHERE pid = $worker"), 't', 'a worker has the name of its role');
$monitor->query('BEGIN; LOCK pg_authid');
kill 'TERM', $worker;
my $wait = wait_until('it is back', sub { (fastps($node, '-o', 'pid=,wait=,type=') =~ /^ *(?!$worker )\d+ (Extension|Lock):.*impostor/m)[0] });
is($wait, 'Extension', '... but does not wait for it');
$monitor->query('COMMIT');

$monitor->query('CREATE ROLE app LOGIN');
for my $statements ([ p => 'EXPLAIN ANALYZE EXECUTE p' ], [ p => 'EXECUTE q', q => 'EXPLAIN ANALYZE EXECUTE p' ])
{
	my %text = @$statements;
	my $s = session($node, user => 'app');
	$s->parse($text{$_}, $_)->sync->finish for sort keys %text;
	like($s->bind('p')->execute->sync->finish, qr/Utility statements have no plan structure/, "a statement that names itself ends as on a stock server: @$statements");
}

done_testing();

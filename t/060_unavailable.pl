# A library that was not preloaded, and a tap that fails its self-test.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('unavailable', "shared_preload_libraries = ''");
my $s = session($node);
my @calls = calls_of_all_functions($s);
cmp_ok(scalar @calls, '>=', 10, 'the extension can be created without preloading');
like($s->error_of($_), qr/not loaded at server start.*shared_preload_libraries/, $_) for @calls;

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_fastpaths'\npg_fastpaths.debug_break_tap = on");
$node->restart;
set_up_cases($node, 'twenty_tables');
$s = session($node);
is($s->query(case_sql('twenty_tables')), 7, 'with a broken tap the server works');
is($s->query('SELECT lock_tap, pin_tap FROM pg_fast_info'), major_version($node) < 19 ? 'f|t' : 'f|f', 'pg_fast_info tells');
is($s->query('SELECT num_nonnulls(requests, fastpath, overflows, strong_conflicts, transactions) FROM ' . $_ . ' LIMIT 1'), 0, "$_ has NULL counters")
  for qw(pg_fast_locks pg_fast_locks_by_backend);
is(scalar(() = slurp_file($node->logfile) =~ /failed its self-test.*a request went unseen/g), 1, 'the log says why, once');

my $blocked = session($node);
$s->query('BEGIN; LOCK branch1');
$blocked->start('TABLE branch1');
my $monitor = session($node);
wait_for_lock($monitor, $blocked->pid);
is($monitor->query('SELECT activity FROM pg_fast_titles() WHERE pid = ' . $blocked->pid), 'active waiting', 'a blocked statement is not shown as idle');

done_testing();

# This file tests the extension's errors and NULLs when it cannot do its work: when the library was not preloaded, and
# when the lock tap fails its self-test. The lock tap is the callback with which the extension observes lock requests.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# Without preloading, CREATE EXTENSION works, but every function raises an error that says what to do.
my $node = start_node('unavailable', "shared_preload_libraries = ''");
my $session = session($node);
my @calls = calls_of_all_functions($session);
cmp_ok(scalar @calls, '>=', 10, 'without preloading, CREATE EXTENSION creates at least ten functions');
for my $call (@calls)
{
	like(
		$session->error_of($call),
		qr/not loaded at server start.*shared_preload_libraries/,
		"without preloading, $call raises an error that names shared_preload_libraries");
}

# The server restarts with the library preloaded, and debug_break_tap makes the self-test of the lock tap fail.
# The query of the case twenty_tables takes 40 locks, and returns the value 7.
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_fastpaths'\npg_fastpaths.debug_break_tap = on");
$node->restart;
set_up_cases($node, 'twenty_tables');
$session = session($node);
is($session->query(case_sql('twenty_tables')), 7, 'with a broken lock tap, a query returns the right result');
is($session->query('SELECT lock_tap FROM pg_fast_info'), 'f', 'pg_fast_info reports the broken lock tap');

# The pin tap, which observes buffer pins, is never available from PostgreSQL 19 on.
my $expected_pin_tap = major_version($node) < 19 ? 't' : 'f';
is($session->query('SELECT pin_tap FROM pg_fast_info'), $expected_pin_tap, 'a broken lock tap does not affect pin_tap');

my $counters = 'requests, fastpath, overflows, strong_conflicts, transactions';
for my $view (qw(pg_fast_locks pg_fast_locks_by_backend))
{
	is( $session->query("SELECT num_nonnulls($counters) FROM $view LIMIT 1"),
		0, "with a broken lock tap, the counters in $view are NULL");
}
my @logged_failures = slurp_file($node->logfile) =~ /failed its self-test.*a request went unseen/g;
is(scalar @logged_failures, 1, 'the reason for the failed self-test is logged once');

# A statement is blocked during parse analysis, before it reaches any hook. With the lock tap broken, the extension does
# not see the statement begin.
my $blocked = session($node);
$session->query('BEGIN; LOCK branch1');
$blocked->start('TABLE branch1');
my $monitor = session($node);
wait_for_lock($monitor, $blocked->pid);
is( $monitor->query('SELECT activity FROM pg_fast_titles() WHERE pid = ' . $blocked->pid),
	'active waiting',
	'with a broken lock tap, a blocked statement is not shown as idle');

done_testing();

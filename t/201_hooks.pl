# Tests that our hooks neither wait for a lock nor loop forever in cases where a stock server would not.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node('hooks', "shared_preload_libraries = 'pg_fastpaths, pg_fastpaths_impostor'");
my $monitor = session($node);

# The test module's background worker, "impostor", connects without naming a role, and so runs as the bootstrap
# superuser. A stock server does not read pg_authid for that worker, but our hook does, to get the name of the role. The
# worker has fully started once it sleeps on its latch, with the wait event type Extension.
my $sleeping_worker_query =
  "SELECT pid FROM pg_stat_activity WHERE backend_type = 'impostor' AND wait_event_type = 'Extension'";
my $first_worker_pid = wait_until('the worker has started', sub { $monitor->query($sleeping_worker_query) });
is($monitor->query("SELECT usename = current_user FROM pg_fast_titles() WHERE pid = $first_worker_pid"),
	't', 'a background worker is shown with the name of its role');

# Returns 'Extension' if the restarted worker sleeps on its latch, 'Lock' if it is blocked, and otherwise undef.
# This uses pg_fastps, which needs no connection and so works while pg_authid is locked.
sub wait_type_of_restarted_worker
{
	my $processes = fastps($node, '-o', 'pid=,wait=,type=');
	for my $line (split /\n/, $processes)
	{
		my ($pid, $wait_type) = $line =~ /^ *(\d+) (Extension|Lock):.*impostor/;
		return $wait_type if defined $pid && $pid != $first_worker_pid;
	}
	return;
}

# The worker is restarted while pg_authid is locked. Our hook must do without the name and not wait for the lock.
$monitor->query('BEGIN; LOCK pg_authid');
kill 'TERM', $first_worker_pid;
my $wait_type = wait_until('the worker has restarted', \&wait_type_of_restarted_worker);
is($wait_type, 'Extension', 'a starting background worker does not wait for a lock on pg_authid');
$monitor->query('COMMIT');

# A Parse message can prepare an EXECUTE, so prepared statements can refer to each other in a cycle. A stock server does
# not follow the cycle, and only reports that a utility statement has no plan.
my @cycles = (
	{
		name => 'a prepared statement that executes itself',
		statements => { p => 'EXPLAIN ANALYZE EXECUTE p' },
	},
	{
		name => 'a cycle of two prepared statements',
		statements => { p => 'EXECUTE q', q => 'EXPLAIN ANALYZE EXECUTE p' },
	});
$monitor->query('CREATE ROLE app LOGIN');
for my $cycle (@cycles)
{
	my $session = session($node, user => 'app');
	for my $statement_name (sort keys %{ $cycle->{statements} })
	{
		$session->parse($cycle->{statements}{$statement_name}, $statement_name)->sync->finish;
	}
	my $output = $session->bind('p')->execute->sync->finish;
	like($output, qr/Utility statements have no plan structure/, "$cycle->{name} ends as on a stock server");
}

done_testing();

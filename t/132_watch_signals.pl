# Tests the keys of the --watch screen that cancel and terminate a process, and above all when they must not.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Screen;
use Test::More;

my $node = start_node('signals', 'autovacuum = on', 'autovacuum_naptime = 1');
my $monitor = session($node);
use_tmux_beside($node);

# Filters the list by this text, and waits until its first row has the pid.
sub select_process
{
	my ($filter, $pid) = @_;
	send_keys('Escape');
	screen_shows(qr/\A(?!.*filter:)/s, 'the previous filter is cleared');
	send_keys('/', $filter, 'Enter');
	return screen_shows(qr/QUERY *\n *$pid /, "the filter \"$filter\" selects its process");
}

sub is_alive
{
	my ($session) = @_;
	return $session->query('SELECT 1') eq '1';
}

# ---- Cancelling and terminating ----

my ($blocker, $alter, $reader) = create_lock_queue($node, $monitor);
my ($blocker_pid, $alter_pid) = ($blocker->pid, $alter->pid);
start_screen(100, 24, '-D', $node->data_dir, '--watch=0.1');

select_process('report', $blocker_pid);
send_keys('C');
screen_shows(qr/has no statement to cancel/, 'an idle transaction cannot be cancelled');
send_keys('K');
screen_shows(qr/Terminate pid $blocker_pid\?.*2 processes wait behind it.*SELECT count\(\*\) FROM orders/s,
	'the question has the statement, and how many wait behind it');
send_keys('Enter');
screen_shows(qr/QUERY/, 'any key but y leaves the question');
ok(is_alive($blocker), 'a question that was not confirmed sends no signal');

select_process('migrate', $alter_pid);
send_keys('C', 'y');
screen_shows(qr/Sent pid $alter_pid the signal to cancel/, 'the screen says that it has sent a cancel');
like(($alter->outcome)[1], qr/canceling statement due to user request/, 'the C key cancels the statement');
$reader->finish;

select_process('report', $blocker_pid);
send_keys('K');
screen_shows(qr/Terminate pid/, 'the screen asks before it terminates');
$blocker->query('SELECT 2');
send_keys('y');
eventually_is(sub { kernel_title($blocker_pid) }, '', 'the K key ends a session that is still in the same transaction');

# ---- A process that moves on while the question is open ----

my $client = session($node, application_name => 'mover');
my $client_pid = $client->pid;
$client->query('BEGIN');
select_process('mover', $client_pid);
send_keys('K');
screen_shows(qr/Terminate pid/, 'the screen asks about the first transaction');
$client->query('COMMIT AND CHAIN');
send_keys('y');
screen_shows(qr/moved on to another transaction/, 'a later transaction is not terminated');
ok(is_alive($client), 'the session of the later transaction lives on');

$monitor->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
$client->start('SELECT pg_advisory_lock(1)');
screen_shows(qr/Lock:advisory +SELECT/, 'the first statement waits');
send_keys('C');
screen_shows(qr/Cancel the statement of pid/, 'the screen asks about the first statement');
$monitor->query('SELECT pg_advisory_unlock(1)');
$client->finish;
$client->start('SELECT pg_advisory_lock(2)');
wait_for_lock($monitor, $client_pid);
send_keys('y');
screen_shows(qr/moved on to another statement/, 'a later statement is not cancelled');
$monitor->query('SELECT pg_advisory_unlock(2)');
ok(!($client->outcome)[1], 'the later statement succeeds');

# All transactions that begin in one query string have the same xact_start.
$client->query('COMMIT; SELECT pg_advisory_unlock_all()');
$monitor->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
$client->start('BEGIN; SELECT pg_advisory_lock(1); COMMIT; BEGIN; SELECT pg_advisory_lock(2)');
screen_shows(qr/Lock:advisory +BEGIN/, 'the first transaction of a query string waits');
send_keys('K');
screen_shows(qr/Terminate pid/, 'the screen asks about the first transaction of the string');
$monitor->query('SELECT pg_advisory_unlock(1)');
wait_for($monitor, 'SELECT count(*) = 1 FROM pg_locks WHERE objid = 2 AND NOT granted');
send_keys('y');
screen_shows(qr/No signal: pid $client_pid has moved on/, 'a later transaction of the string is not terminated');
$monitor->query('SELECT pg_advisory_unlock(2)');
$client->finish;

my $columns = join ', ', map { "$_ AS a_column_with_a_long_name_$_" } 1 .. 100;
$client->query("SELECT $columns FROM orders FOR UPDATE");
screen_shows(qr/FROM orders/, 'the session has run a long statement');
send_keys('K');
screen_shows(qr/Terminate pid.*SELECT \.\.\. FROM orders FOR UPDATE/s, 'the question has the end of a long statement');
send_keys('Escape');

$client->query('COMMIT');
screen_shows(qr/ mover +idle  /, 'the session is idle');
send_keys('K');
screen_shows(qr/Terminate pid/, 'the screen asks about the idle session');
$client->query('SELECT 1');
send_keys('y');
screen_shows(qr/moved on/, 'an idle session that has been used in between is not terminated');

send_keys('K');
screen_shows(qr/Terminate pid/, 'the screen asks about the session again');
end_sessions($client);
my $successor = session($node, application_name => 'mover');
send_keys('y');
screen_shows(qr/pid $client_pid has exited/, 'a process that has exited is not signalled');
ok(is_alive($successor), 'the next session in its place lives on');

# ---- Processes that are not clients ----

# The filter must not match the monitor's own statement.
my $checkpointer_pid = $monitor->query("SELECT pid FROM pg_stat_activity WHERE backend_type ~ '^checkp'");
for my $process ([ 'checkpointer', $checkpointer_pid ], [ 'postmaster', $node->{_pid} ])
{
	my ($type, $pid) = @$process;
	select_process($type, $pid);
	send_keys('K');
	screen_shows(qr/pid $pid is not a client or an autovacuum worker/, "the $type cannot be terminated");
}

$monitor->query(<<'SQL');
CREATE TABLE slow (id int) WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
INSERT INTO slow SELECT generate_series(1, 100000)
SQL
my $get_worker_pid = sub { $monitor->query("SELECT pid FROM pg_stat_activity WHERE query LIKE 'autovacuum:%slow%'") };
my $worker_pid = wait_until('autovacuum works on the table', $get_worker_pid);
select_process('public.slow', $worker_pid);
send_keys('C', 'y');
eventually_like(sub { slurp_file($node->logfile) }, qr/canceling autovacuum task/, 'an autovacuum can be cancelled');
stop_screen();

# ---- Another pid namespace ----

SKIP:
{
	my @in_container = in_namespaces('true', qw(--pid --fork --mount-proc));
	skip 'this kernel does not allow a private pid namespace', 4 unless @in_container;
	start_screen_with(100, 24, @in_container, 'pg_fastps', '-D', $node->data_dir, '--watch=0.1');
	screen_shows(qr/connections/, 'the screen works from another pid namespace');
	select_process('mover', $successor->pid);
	send_keys('K');
	screen_shows(qr/another pid namespace/, 'no signal is sent into another pid namespace');
}

done_testing();

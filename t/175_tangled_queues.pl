# Tests the advice about incidents in which the obvious advice would be wrong or harmful: several blockers, several
# queued DDL commands, clients that hang, and timeouts with different causes.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use Test::More;

my $node = start_node('main');
my $monitor = use_node_for_incidents($node);
$monitor->query(<<'SQL');
CREATE TABLE a AS SELECT generate_series(1, 20) id, 0 v;
CREATE TABLE b AS TABLE a;
CREATE TABLE events (id int) PARTITION BY LIST (id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE ROLE eve LOGIN;
GRANT ALL ON a, b TO eve;
SQL

# Returns a session that has run these statements.
sub client_after
{
	my ($application_name, @statements) = @_;
	my $session = client($application_name);
	$session->query($_) for @statements;
	return $session;
}

sub start_report_on
{
	my ($table) = @_;
	my $report = client('report')->start("SELECT count(*), pg_sleep(600) FROM $table");
	wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
	return $report;
}

# Returns the first finding about the present, once some wait has been long.
sub first_finding
{
	my ($since) = @_;
	wait_for_blame($since);
	my ($row) = present_findings($since);
	return $row;
}

# ---- A fix must do no harm, and must not promise too much ----

my $since = begin_period();
my @sessions = start_report_on('events_1');
push @sessions, start_blocked(client('migrate'), 'ALTER TABLE events DETACH PARTITION events_1 CONCURRENTLY');
push @sessions, start_blocked(client('web'), 'TABLE events_1');
my $row = first_finding($since);
is($row->{fix}, undef, 'DETACH CONCURRENTLY is not cancelled, which would leave the partition half detached');
unlike($row->{advice}, qr/Run DDL with a short lock_timeout/, 'DETACH CONCURRENTLY gets no lock_timeout either');
end_sessions(@sessions);

$since = begin_period();
@sessions = start_report_on('a');
push @sessions, map { start_blocked(client('migrate'), "ALTER TABLE a ADD $_ int") } qw(x y);
push @sessions, start_blocked(client('web'), 'TABLE a');
like(first_finding($since)->{advice}, qr/Further back in the queue, DDL/, 'a second ALTER TABLE is mentioned');
end_sessions(reverse @sessions);

$since = begin_period();
@sessions = map { client_after("console$_", 'BEGIN', 'TABLE a') } 1 .. 2;
push @sessions, start_blocked(client('migrate'), 'ALTER TABLE a ADD z int');
my $reader = start_blocked(client('web'), 'SELECT count(*) FROM a');
$row = first_finding($since);
like($row->{fix}, qr/pg_cancel_backend/, 'if several idle sessions block DDL, the fix cancels the DDL');
$monitor->query($row->{fix}) if $row->{fix} =~ /cancel/;
end_sessions(reverse @sessions) if $row->{fix} !~ /cancel/;
is($reader->finish, 20, 'that fix lets the reader through');
end_sessions(reverse @sessions);

$since = begin_period();
my $holder = client_after('pool', 'SELECT pg_advisory_lock(7)');
my $waiter = start_blocked(client('cron'), 'SELECT pg_advisory_lock(7)');
$row = first_finding($since);
$holder->query('SELECT pg_advisory_unlock(7)');
$waiter->finish;
is($monitor->query($row->{fix}), '', 'the fix spares a session that has released its advisory lock meanwhile');

$since = begin_period();
$holder = start_blocked(client('cron'), 'SELECT pg_advisory_lock(7)');
my $works_for_seconds = sub {
	$waiter->query('SELECT 1');
	return $monitor->query("SELECT count(DISTINCT at) >= 3 FROM pg_fast_blame('$since')") eq 't';
};
wait_until('the holder has worked for seconds', $works_for_seconds);
($row) = present_findings($since);
is($row->{fix}, undef, 'a session that keeps working under an advisory lock is not ended');
end_sessions($holder, $waiter);

# ---- The finding describes the right session, in the right way ----

$since = begin_period();
$holder = client_after('shop', 'BEGIN', 'UPDATE a SET v = 1');
my @waiters = map { start_blocked(client('web'), 'UPDATE a SET v = 2') } 1 .. 4;
wait_for_blame($since);
$holder->query('COMMIT');
$_->finish for @waiters;
my $later = begin_period();
$holder = client_after('shop', 'BEGIN', 'DELETE FROM b');
$waiter = start_blocked(client('web'), 'UPDATE b SET v = 2');
wait_for_blame($later);
my $holder_pid = $holder->pid;
like(
	first_finding($since)->{advice},
	qr/pid $holder_pid .*"DELETE FROM b"/,
	'the session that the fix would end is described, although an earlier one cost more');
end_sessions($waiter, $holder);

$since = begin_period();
$holder = client_after('loader', 'BEGIN', 'UPDATE a SET v = 1')->start('COPY b FROM STDIN');
$waiter = start_blocked(client('web'), 'UPDATE a SET v = 2');
$row = first_finding($since);
like($row->{advice}, qr/waiting for its client/, 'a COPY whose client has stalled is recognized');
unlike($row->{advice}, qr/was working|Let it finish/, 'a COPY whose client has stalled is not said to be working');
end_sessions($waiter, $holder);

$since = begin_period();
$holder = client('batch')->start('UPDATE a SET v = 1; SELECT pg_sleep(0.9)');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
$waiters[$_]->start("UPDATE a SET v = 2 WHERE id = $_ + 1") for 0 .. $#waiters;
$_->finish for $holder, @waiters;
my @kinds = map { $_->{kind} } grep { $_->{kind} ne 'wait_event' } findings_since($since, 'one short transaction');
is("@kinds", 'busy_transaction', 'one transaction of under a second is not a hot row');

$since = begin_period();
@sessions = (client_after('console', 'BEGIN', 'UPDATE a SET v = 1'), client('eve', user => 'eve'));
$sessions[1]->query('BEGIN; UPDATE b SET v = 1');
push @sessions, start_blocked(client('web'), 'UPDATE b SET v = 2');
push @sessions, start_blocked(client('eve', user => 'eve'), 'UPDATE a SET v = 2');
wait_for_blame($since);
@kinds = sort map { $_->{kind} } present_findings($since, session($node, user => 'eve'));
is("@kinds", 'idle_transaction unknown_blocker', 'an ordinary role that blocks others still sees its own wait');
end_sessions(reverse @sessions);

# ---- Timeouts ----

$since = begin_period();
@sessions = map { client_after("holder_$_", 'BEGIN', "UPDATE $_ SET v = 1") } qw(a b);
my $impatient = client('web', statement_timeout => '300ms');
for my $statement ('UPDATE a SET v = 2', 'UPDATE b SET v = 2', 'SELECT pg_sleep(600)')
{
	$impatient->query_ignoring_error($statement) for 1 .. 3;
}
end_sessions(@sessions);
my @timeouts = grep { $_->{kind} eq 'statement_timeouts' } findings_since($since, 'unrelated timeouts');
my @summaries = sort map { "$_->{calls} " . ($_->{advice} =~ /application (holder_.)/ ? $1 : 'nobody') } @timeouts;
is_deeply(\@summaries, [ '3 holder_a', '3 holder_b', '3 nobody' ], 'timeouts with different causes get a row each');

$since = begin_period();
@sessions = map { client_after('web', 'SET idle_in_transaction_session_timeout = 10', 'BEGIN') } 1 .. 3;
wait_for_exit($_->pid) for @sessions;
is(serious_findings(findings_since($since, 'idle timeouts')),
	'transaction_timeouts', 'sessions that idle_in_transaction_session_timeout has ended are reported');

# ---- After a restart ----

$node->restart;
like(query($node, "SELECT string_agg(kind, ',') FROM pg_fast_advice()"),
	qr/blocked_ddl/, 'the default period of the advice reaches back beyond a restart');

done_testing();

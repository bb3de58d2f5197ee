# Tests that pg_fast_waits and pg_fastps find the process that holds the buffer pin that VACUUM waits for. The page is
# checked against pg_buffercache.
#
# The blocker finder, one of our background workers, sends a signal to each process that has the table locked, to ask
# whether it has the pin. A process that confirms the pin is listed in held_up_by, and a process that cannot answer is
# listed in candidates. Each table also has a bystander: a session that has the table locked, but holds no pin and must
# not be reported.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('pins', 'max_connections = 50', 'log_lock_waits = on');
my $monitor = session($node);

# The monitor keeps advisory lock 1 throughout, so that the holder in the case "blocked" has a lock to wait for.
$monitor->query(<<'SQL');
CREATE EXTENSION pg_buffercache;
CREATE ROLE ann LOGIN;
CREATE FUNCTION loop_forever() RETURNS int LANGUAGE plpgsql AS 'BEGIN LOOP END LOOP; END';
SELECT pg_advisory_lock(1)
SQL
$monitor->query("CREATE TABLE lookup$_ AS SELECT 1") for 1 .. 20;

# Twenty more pins push a backend's first pin out of its array of eight pins: the pin "spills" into a hash table.
my $pin_twenty_more_pages = join '; ', map { "DECLARE c$_ CURSOR FOR TABLE lookup$_; MOVE c$_" } 1 .. 20;

# Each case has a table of its own, in which the row with id 300 is in block 1. The keys are:
#   name          Identifies the case in the rest of this file.
#   description   Describes the process that holds the pin.
#   table         The table that VACUUM processes.
#   runs          The statements that the holder completes in its transaction.
#   starts        The statement that the holder then starts and does not complete.
#   wait_event    The wait event in which the statement in "starts" remains, if any.
#   index         The index that has the pinned page, if the page is not in the table.
#   is_candidate  True if the holder cannot answer the signal.
my @cases = (
	{
		name => 'idle',
		description => 'an idle session',
		table => 'orders',
		runs => 'DECLARE c CURSOR FOR TABLE orders; MOVE 300 c'
	},
	{
		name => 'spilled',
		description => 'a session with many pins',
		table => 'invoices',
		runs => "DECLARE c CURSOR FOR TABLE invoices; MOVE 300 c; $pin_twenty_more_pages"
	},
	{
		name => 'rewritten',
		description => 'a session that reads a rewritten table',
		table => 'payments',
		runs => 'DECLARE c CURSOR FOR TABLE payments; MOVE 300 c'
	},
	{
		name => 'sending',
		description => 'a session whose client does not read its result',
		table => 'shipments',
		starts => 'SELECT repeat(id::text, 3000000) FROM shipments WHERE id = 300',
		wait_event => 'ClientWrite'
	},
	{
		name => 'sleeping',
		description => 'a session in pg_sleep()',
		table => 'products',
		starts => 'SELECT pg_sleep(1000) FROM products WHERE id = 300',
		wait_event => 'PgSleep'
	},
	{
		name => 'blocked',
		description => 'a session that waits for a lock',
		table => 'customers',
		starts => 'SELECT pg_advisory_lock(1) FROM customers WHERE id = 300',
		wait_event => 'advisory'
	},
	{
		name => 'parallel',
		description => 'a parallel worker',
		table => 'reviews',
		runs => force_parallel($node),
		starts => 'SELECT pg_sleep(1000) FROM reviews WHERE id = 300',
		wait_event => 'PgSleep'
	},
	{
		name => 'index_scan',
		description => 'a session that scans an index',
		table => 'accounts',
		index => 'accounts_id_idx',
		runs => 'SET enable_seqscan = off; SET enable_bitmapscan = off; '
		  . 'DECLARE c CURSOR FOR SELECT id FROM accounts ORDER BY id; MOVE c'
	},
	{
		name => 'stopped',
		description => 'a session that is stopped by SIGSTOP',
		table => 'refunds',
		runs => 'DECLARE c CURSOR FOR TABLE refunds; MOVE 300 c',
		is_candidate => 1
	},
	{
		name => 'computing',
		description => 'a session that is computing',
		table => 'tickets',
		starts => 'SELECT loop_forever() FROM tickets WHERE id = 300',
		is_candidate => 1
	});
$monitor->query("CREATE TABLE $_->{table} AS SELECT generate_series(1, 1000) id") for @cases;

# VACUUM FULL gives "payments" a new file, and the UPDATE gives VACUUM rows to freeze in that file.
$monitor->query('VACUUM (FULL, FREEZE false) payments');
$monitor->query('UPDATE payments SET id = id');

# The deleted rows make VACUUM clean the index of "accounts".
$monitor->query('CREATE INDEX ON accounts (id)');
$monitor->query('DELETE FROM accounts WHERE id > 900');

# These hashes are keyed by the name of a case. In the parallel case, the holder's pid is that of the worker.
my (%holder_session, %bystander_session, %vacuum_session);
my (%holder_pid, %bystander_pid, %vacuum_pid);

# Do not leave a suspended backend behind if the test dies.
END
{
	kill 'CONT', $holder_pid{stopped} if $holder_pid{stopped};
}

# Makes a session pin a page as its case describes, and returns the pid of the process that holds the pin.
sub pin_page
{
	my ($session, $case) = @_;
	my $pid = $session->pid;
	$session->query('BEGIN; ' . ($case->{runs} // ''));
	return $pid unless $case->{starts};

	$session->start($case->{starts});
	if ($case->{wait_event})
	{
		my $sql =
		  "SELECT pid FROM pg_stat_activity WHERE $pid IN (pid, leader_pid) AND wait_event = '$case->{wait_event}'";
		return wait_until("$case->{description} reaches its wait", sub { $monitor->query($sql) });
	}

	# This statement never waits, so only pg_buffercache can show that it has pinned the page.
	wait_for($monitor, <<"SQL");
SELECT count(*) = 1 FROM pg_buffercache
WHERE relfilenode = pg_relation_filenode('$case->{table}') AND pinning_backends > 0 AND relblocknumber = 1
SQL
	return $pid;
}

# Returns columns of the row that pg_fast_waits has for the VACUUM of a case.
sub vacuum_wait_columns
{
	my ($case_name, $columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_waits WHERE pid = $vacuum_pid{$case_name}");
}

# Set up all cases at once. VACUUM waits for a pin only if it has to freeze the page or to clean an index.
for my $case (@cases)
{
	my $name = $case->{name};
	my ($holder, $bystander, $vacuum) = map { session($node) } 1 .. 3;
	$holder_session{$name} = $holder;
	$bystander_session{$name} = $bystander;
	$vacuum_session{$name} = $vacuum;
	$bystander_pid{$name} = $bystander->pid;
	$vacuum_pid{$name} = $vacuum->pid;

	$bystander->query("BEGIN; SET enable_seqscan = off; SELECT max(id) FROM $case->{table}");
	$holder_pid{$name} = pin_page($holder, $case);
	kill 'STOP', $holder_pid{$name} if $name eq 'stopped';
	my $vacuum_options = $case->{index} ? '(INDEX_CLEANUP ON)' : 'FREEZE';
	$vacuum->start("VACUUM $vacuum_options $case->{table}");
}

# The page that VACUUM waits for has two pins: the holder's and VACUUM's own.
for my $case (@cases)
{
	my $name = $case->{name};
	my $relation = $case->{index} // $case->{table};
	my @holders = $case->{is_candidate} ? () : ($holder_pid{$name});
	my @candidates = $case->{is_candidate} ? ($holder_pid{$name}) : ();
	my $pin = "a pin held by $case->{description}";

	# The name of the wait event depends on the server's version.
	wait_for($monitor,
		"SELECT wait_event IN ('BufferPin', 'BufferCleanup') FROM pg_stat_activity WHERE pid = $vacuum_pid{$name}");
	my $block = $monitor->query(<<"SQL");
SELECT min(relblocknumber) FROM pg_buffercache
WHERE relfilenode = pg_relation_filenode('$relation') AND relforknumber = 0 AND pinning_backends = 2
SQL
	eventually_is(
		sub { vacuum_wait_columns($name, 'kind, relation, block, held_up_by, candidates') },
		"pin|$relation|$block|{@holders}|{@candidates}",
		"pg_fast_waits describes the wait for $pin");

	my $process = fastps_json_for_pid($node, $vacuum_pid{$name});
	is($process->{waits_for}, "a pin on $relation, block $block", "pg_fastps names the page of $pin");
	is_deeply($process->{held_up_by}, \@holders, "pg_fastps lists the confirmed holders of $pin");
	is_deeply($process->{candidates}, \@candidates, "pg_fastps lists the candidates for $pin");
	is_deeply($process->{blocked_by}, [], "pg_fastps lists no lock blockers for $pin");
}

# Confirm that two of the cases were set up as intended. Spills cannot be counted from PostgreSQL 19 on.
my $has_spilled = $monitor->query("SELECT pin_spills > 10 FROM pg_fast_pins WHERE pid = $holder_pid{spilled}");
if (major_version($node) < 19)
{
	is($has_spilled, 't', 'the session with many pins has spilled pins to its hash table');
}
else
{
	is($has_spilled, 'NULL', 'the number of spilled pins is unknown on PostgreSQL 19');
}
is($monitor->query("SELECT pg_relation_filenode('payments') <> 'payments'::regclass"),
	't', 'the file number of the rewritten table differs from its OID');

# Pin waits appear in the tree of --blockers. The monitor comes first, because it blocks two processes: a session
# that waits for its advisory lock, and the VACUUM that waits for that session's pin.
my $tree = fastps($node, '--blockers');
my $monitor_pid = $monitor->pid;
my $idle_holder_line = qr/$holder_pid{idle} .* idle in transaction +1 - .*DECLARE c .*/;
my $idle_vacuum_line = qr/ \\_ $vacuum_pid{idle} .* a pin on orders, block 1 +VACUUM FREEZE orders/;
like($tree, qr/^$idle_holder_line\n$idle_vacuum_line$/m, '--blockers shows VACUUM below the holder of the pin');
like(
	$tree,
	qr/^$holder_pid{computing} \(candidate\) .*\n \\_ $vacuum_pid{computing} /m,
	'--blockers marks a process that cannot confirm its pin as a candidate');
like(
	$tree,
	qr/\A.*\n$monitor_pid .* 2 - .*\n \\_ $holder_pid{blocked} .*\n     \\_ $vacuum_pid{blocked} /,
	'--blockers shows the holder of a pin below the session that blocks it on a lock');
my @listed_bystanders = grep { $tree =~ /^[ \\_]*$_ /m } values %bystander_pid;
is_deeply(\@listed_bystanders, [], '--blockers lists no session that has the table locked without a pin');

is(query($node, "SELECT count(*) FROM pg_fast_waits WHERE pid = $vacuum_pid{idle}", user => 'ann'),
	0, "an ordinary role does not see another role's wait for a pin");

# With log_lock_waits, a process logs its lock wait again each time that it is woken. After four seconds, the blocker
# finder has had time to signal the blocked holder several times.
wait_for($monitor, "SELECT now() - since > '4 s' FROM pg_fast_waits WHERE pid = $vacuum_pid{blocked}");
my @logged_waits = slurp_file($node->logfile) =~ /process $holder_pid{blocked} still waiting/g;
is(scalar @logged_waits, 1, 'asking a process about its pins does not make it log its lock wait again');

# Resume the stopped holder.
kill 'CONT', $holder_pid{stopped};
eventually_is(sub { vacuum_wait_columns('stopped', 'held_up_by, candidates') },
	"{$holder_pid{stopped}}|{}", 'a candidate becomes a confirmed holder once it can answer');

# The idle session's cursor moves to the next page. VACUUM is suspended meanwhile, so that it cannot pass that page
# before the cursor has pinned it.
kill 'STOP', $vacuum_pid{idle};
$holder_session{idle}->query('MOVE 200 c');
kill 'CONT', $vacuum_pid{idle};
eventually_is(sub { vacuum_wait_columns('idle', 'block, held_up_by') },
	"2|{$holder_pid{idle}}", 'pg_fast_waits shows the new page when VACUUM goes on to wait for another pin');

# When no process is asked about its pins, the holder cannot be told apart from the bystander.
$monitor->query('ALTER SYSTEM SET pg_fastpaths.ask_pin_holders = off');
$node->reload;
my $lock_holder_pids = join ',', sort { $a <=> $b } $holder_pid{idle}, $bystander_pid{idle};
eventually_is(sub { vacuum_wait_columns('idle', 'held_up_by, ARRAY(SELECT unnest(candidates) ORDER BY 1)') },
	"{}|{$lock_holder_pids}", 'with ask_pin_holders off, every process that has the table locked is only a candidate');

# The idle session commits, which releases its pin.
$holder_session{idle}->query('COMMIT');
my (undef, $vacuum_error) = $vacuum_session{idle}->outcome;
is($vacuum_error, undef, 'VACUUM completes when the holder of the pin commits');
eventually_is(sub { vacuum_wait_columns('idle', 'count(*)') },
	0, 'pg_fast_waits has no row for a VACUUM that has completed');

is(crashes_in($node), '', 'no server process has crashed');
$node->stop('immediate');

done_testing();

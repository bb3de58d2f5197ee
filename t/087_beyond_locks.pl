# This file tests the advice that is not about fast-path locks: clients that connect too often, sessions that block
# others, and large page tables. The figures in the advice are compared with the kernel's, and with pg_fast_episodes(),
# which lists each wait that has lasted at least a second.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use List::Util 'sum';
use Test::More;

my $node = start_node('beyond', 'max_connections = 50', 'shared_buffers = 224MB', 'huge_pages = off');
my $monitor = use_node_for_advice($node);
$monitor->query('CREATE ROLE ann LOGIN; CREATE TABLE pinned AS SELECT generate_series(1, 1000) i');

# Returns the rows of advice whose kind matches a pattern. The options are passed to advice_rows().
sub rows_of_kind
{
	my ($kind_pattern, %options) = @_;
	return grep { $_->{kind} =~ /^($kind_pattern)$/ } advice_rows(%options);
}

# ---- Connections ----

# Acts as an application that connects a number of times, and runs a number of transactions in each connection.
sub run_client
{
	my (%client) = @_;
	for (1 .. $client{connections})
	{
		my $session = session($node, application_name => $client{name});
		$session->query('SELECT') for 1 .. $client{transactions_each};
		$session->close;
		wait_for_exit($session->pid);
	}
	wait_for($monitor, <<"SQL");
SELECT connects = $client{connections} AND open = 0 FROM pg_fast_connections WHERE application_name = '$client{name}'
SQL
	return;
}

# Of these three applications, only the first would gain from a connection pool.
run_client(name => 'web app', connections => 60, transactions_each => 1);
run_client(name => 'batches', connections => 60, transactions_each => 10);
run_client(name => 'pooled', connections => 1, transactions_each => 60);
my @churn_rows = rows_of_kind('connection_churn');
is_deeply(
	select_columns(\@churn_rows, qw(object calls)),
	[ { object => '"web app"', calls => 60 } ],
	'only the application that connects for each transaction gets a connection_churn row');
my $churn_advice = $churn_rows[0]{advice};
like($churn_advice, qr/connected 60 times for 60 transactions/, 'the connection_churn row counts the connections');
like($churn_advice, qr/ took \d+ ms/, 'the connection_churn row says how much time the connections took');
like($churn_advice, qr/ pool/, 'the connection_churn row recommends a pool');
my $ann = session($node, user => 'ann');
is(scalar rows_of_kind('connection_churn', session => $ann),
	0, "an ordinary role sees no advice about another role's connections");

# ---- Blockers ----

# The first blocker is an idle transaction of the application "report", which has read the table "orders". It blocks an
# ALTER TABLE, which in turn blocks a reader.
my ($idle_blocker, $alter, $reader) = create_lock_queue($node, $monitor);

# The second blocker is running a statement, so it must not be called idle.
my $busy_blocker = session($node, application_name => 'busy');
$busy_blocker->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$busy_blocker->start('SELECT pg_sleep(1000)');
my $advisory_waiter = session($node)->start('SELECT pg_advisory_xact_lock(1)');

# The third blocker has an open cursor, which pins a page that VACUUM needs. Another idle transaction has read the same
# table, but blocks nobody.
my $cursor_holder = session($node, application_name => 'cursor');
my $bystander = session($node, application_name => 'bystander');
my $vacuum = session($node, application_name => 'vacuum');
$bystander->query('BEGIN; SELECT count(*) FROM pinned');
$cursor_holder->query('BEGIN; DECLARE c CURSOR FOR TABLE pinned; MOVE 300 c');
$vacuum->start('VACUUM FREEZE pinned');

# Wait until pg_fast_episodes() has the blockers (held_up_by) of all four waiters: the ALTER TABLE, the reader, the
# advisory lock's waiter and VACUUM. Then the first and the third blocker commit, which ends three of the waits.
wait_for($monitor, "SELECT count(*) = 4 FROM pg_fast_episodes() WHERE held_up_by <> '{}'");
wait_for($monitor, "SELECT sum(waited_ms) >= 1500 FROM pg_fast_blame() WHERE application_name = 'cursor'");
$idle_blocker->query('COMMIT');
$cursor_holder->query('COMMIT');
my (undef, $alter_error) = $alter->outcome;
is($alter_error, undef, 'the blocked ALTER TABLE completes after the idle transaction commits');
my (undef, $reader_error) = $reader->outcome;
is($reader_error, undef, 'the blocked reader completes after the idle transaction commits');
my (undef, $vacuum_error) = $vacuum->outcome;
is($vacuum_error, undef, 'the blocked VACUUM completes after the cursor is closed');
wait_for($monitor, "SELECT count(ended) = 3 FROM pg_fast_episodes() WHERE held_up_by <> '{}'");

my @blocker_rows = rows_of_kind('idle_transaction|held_pin');
is_deeply(
	select_columns(\@blocker_rows, qw(severity kind object query)),
	[
		{
			severity => 'waiting',
			kind => 'idle_transaction',
			object => 'report',
			query => 'SELECT count(*) FROM orders'
		},
		{ severity => 'waiting', kind => 'held_pin', object => 'cursor', query => 'MOVE $1 c' }
	],
	'only the sessions that blocked others while idle get these two kinds of advice');
my $queue_wait_ms = $monitor->query(
	"SELECT extract(epoch FROM sum(ended - began)) * 1000 FROM pg_fast_episodes() WHERE waits_for ~ 'orders'");
cmp_ok(abs($blocker_rows[0]{waited_ms} - $queue_wait_ms),
	'<', 500, 'the idle_transaction row has the wait time of the whole lock queue');
is(scalar rows_of_kind('idle_transaction|held_pin', session => $ann),
	0, "an ordinary role sees no advice about another role's blocking sessions");
end_sessions($busy_blocker, $advisory_waiter, $bystander);

# ---- Page tables ----

is(scalar rows_of_kind('huge_pages'), 0, 'huge pages are not recommended while backends have touched little memory');

# This table has one row on each of 25000 pages, and fills most of shared_buffers.
$monitor->query(<<'SQL');
CREATE EXTENSION pg_prewarm;
CREATE UNLOGGED TABLE wide (t char(900)) WITH (fillfactor = 10);
INSERT INTO wide SELECT 1 FROM generate_series(1, 25000);
SQL

my @table_readers;

sub end_table_readers
{
	end_sessions(@table_readers);
	@table_readers = ();
	return;
}

# Replaces the table readers with 36 fresh sessions, each of which reads one page in every $stride pages of the table.
# That many sessions have enough page tables together to get the advice.
# Returns the total size of their page tables in megabytes, according to the kernel.
sub page_table_mb_after_reading
{
	my ($stride) = @_;
	end_table_readers();
	$monitor->query("SELECT pg_prewarm('wide')");
	@table_readers = map { session($node, enable_seqscan => 'off') } 1 .. 36;
	my $row_ids = "ARRAY(SELECT format('(%s,1)', i)::tid FROM generate_series(0, 24999, $stride) i)";
	$_->query("SELECT count(*) FROM wide WHERE ctid = ANY ($row_ids)") for @table_readers;
	my @page_table_kb = map { proc_status_kb($_->pid, 'VmPTE') } @table_readers;
	return sum(@page_table_kb) / 1024;
}

my $huge_pages_needed = $monitor->query('SHOW shared_memory_size_in_huge_pages');
SKIP:
{
	# Each of the two strides has three assertions, and three more follow.
	skip 'this kernel has no huge pages', 9 if $huge_pages_needed < 0;

	# Reading a few scattered pages needs as many page tables as reading all pages. The stride of 100 is left out under
	# AddressSanitizer, whose own large mappings add page tables that cannot be told apart from those of the buffers.
	my @strides = $ENV{SANITIZE} ? (1) : (1, 100);
	my ($row, $reported_mb, $kernel_mb);
	for my $stride (@strides)
	{
		my $scenario = "after backends read the table's pages with a stride of $stride";
		$kernel_mb = page_table_mb_after_reading($stride);
		($row) = rows_of_kind('huge_pages');
		like(
			$row->{advice},
			qr/take at least \d+ MB of page tables.* Reserve $huge_pages_needed of them/,    # "them" is huge pages
			"$scenario, the advice recommends as many huge pages as the server needs");

		($reported_mb) = $row->{advice} =~ /take at least (\d+) MB/;
		cmp_ok($reported_mb, '<=', $kernel_mb + 1, "$scenario, the advice does not overstate the page tables");
		next if $ENV{SANITIZE};
		cmp_ok($reported_mb, '>', $kernel_mb / 2, "$scenario, the advice accounts for over half of the page tables");
	}

	# Count the available huge pages before the restart, since the restarted server may take them.
	my %huge_page_counts = slurp_file('/proc/meminfo') =~ /^HugePages_(\w+): +(\d+)/gm;
	my $huge_pages_available = $huge_page_counts{Free} - $huge_page_counts{Rsvd};

	# The SQL in the row's "fix" column must be safe whether or not the administrator has reserved the pages.
	end_table_readers();
	$monitor = run_sql_and_restart($row->{fix});
	is($monitor->query('SHOW huge_pages'), 'try', 'the server starts with huge_pages = try after the fix');

	skip "this needs vm.nr_hugepages = $huge_pages_needed", 2 if $huge_pages_available < $huge_pages_needed;
	my $saved_mb = $kernel_mb - page_table_mb_after_reading($strides[-1]);
	cmp_ok($saved_mb, '>', $reported_mb * 0.8, 'huge pages save over 80% of the page tables that the advice reported');
	is(scalar rows_of_kind('huge_pages'), 0, 'huge pages are not recommended once the server uses them');
}

done_testing();

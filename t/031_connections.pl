# This file tests pg_fast_connections against pgbench and the server's own statistics. It also tests
# pg_fast_page_tables against the sizes that the kernel reports.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# max_connections is high because a client can connect again before its previous backend has exited.
my $node = start_node('connections', "listen_addresses = '127.0.0.1'", 'huge_pages = off', 'max_connections = 300');
my $monitor = session($node, application_name => 'monitor');
$monitor->query('CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE EXTENSION pg_prewarm');
my $pgbench_script = $node->basedir . '/script';
append_to_file($pgbench_script, 'SELECT 1');

# Returns columns of an application's row in pg_fast_connections.
sub connection_columns
{
	my ($application, $columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_connections WHERE application_name = '$application'");
}

# Waits until every client backend except the monitor's has exited.
sub wait_for_other_clients_to_exit
{
	wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
	wait_for_exiting_processes($node, $monitor);
	return;
}

# Returns the value that pg_fastps --metrics prints for a metric, which is named without the prefix pg_fastpaths_.
sub metric
{
	my ($name) = @_;
	my ($value) = fastps($node, '--metrics') =~ /^pg_fastpaths_$name\{.*\} (\S+)$/m;
	return $value;
}

# Runs pgbench as ann under an application name, waits until its backends have exited, and returns its output.
sub run_pgbench
{
	my ($application, @options) = @_;
	local $ENV{PGAPPNAME} = $application;
	my @connection_options = ('-h', $node->host, '-p', $node->port, '-U', 'ann');
	my ($stdout, $stderr) =
	  run_program('pgbench', '-n', '-f', $pgbench_script, @connection_options, @options, 'postgres');
	wait_for_other_clients_to_exit();
	die $stderr unless $stdout =~ /actually processed: \d+/;
	return $stdout;
}

# Returns the number of sessions that the server itself has counted.
sub server_session_count
{
	return $monitor->query("SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'");
}

# pgbench -C connects for each of its 200 transactions, and once more when it starts.
wait_for_other_clients_to_exit();
$monitor->query('SELECT pg_fast_reset()');
my $sessions_before = server_session_count();
my $pgbench_output = run_pgbench('unpooled', '-C', '-c', 2, '-t', 100);
my ($average_connect_ms) = $pgbench_output =~ /average connection time = ([\d.]+)/;
is( connection_columns('unpooled', 'datname, usename, client_host'),
	'postgres|ann|[local]', 'pg_fast_connections identifies the client');
is(connection_columns('unpooled', 'connects'), 201, 'pg_fast_connections counts every connection of pgbench -C');
is(connection_columns('unpooled', 'open'), 0, 'no connection is open after pgbench has ended');
is(connection_columns('unpooled', 'transactions'), 200, 'pg_fast_connections counts every transaction of pgbench -C');
is(server_session_count() - $sessions_before, 201, 'pg_stat_database counts as many sessions as pg_fast_connections');
is(connection_columns('unpooled', 'connect_ms >= 1'), 't', 'connect_ms is measured');
is( connection_columns('unpooled', "connect_ms <= $average_connect_ms * 201 * 2"),
	't', 'connect_ms is at most twice the time that pgbench measured for its 201 connections');
is(connection_columns('unpooled', 'session_ms > connect_ms'), 't', 'session_ms is greater than connect_ms');
my $listed_exit_ms = "(SELECT sum(total_ms) FROM pg_fast_exits WHERE usename = 'ann')";
is( connection_columns('unpooled', "abs(exit_ms - $listed_exit_ms) < 0.2"),
	't', 'exit_ms is the sum of the times in pg_fast_exits');
is(metric('connects_total'), 201, 'the metric connects_total counts every connection');
my $connect_seconds = metric('connect_seconds_total');
is( connection_columns('unpooled', "abs(connect_ms / 1000 - $connect_seconds) < 1e-6"),
	't', 'the metric connect_seconds_total agrees with connect_ms');

# Without -C, pgbench connects three times: once when it starts, and once for each client. This time it uses TCP.
run_pgbench('pooled', '-c', 2, '-t', 100, '-h', '127.0.0.1');
is(connection_columns('pooled', 'client_host'), '127.0.0.1', 'a TCP client is identified by its host, without a port');
is( connection_columns('pooled', 'connects, transactions'),
	'3|200', 'a client that keeps its connections has many transactions for each connect');

# A session that is still open has ended two transactions, has changed its application name, and is in a third.
my $open_session = session($node, user => 'bob', application_name => 'shop');
$open_session->query($_) for 'SELECT 1', "SET application_name = 'renamed'", 'BEGIN';
is( connection_columns('shop', 'connects, open'),
	'1|1', 'an open session is counted under the application name that it connected with');
is(connection_columns('shop', 'transactions'), 2, 'an open session counts only the transactions that have ended');
is(connection_columns('shop', 'exit_ms'), 0, 'an open session has no exit time yet');
my $ms_since_backend_start =
  "(SELECT 1000 * extract(epoch FROM clock_timestamp() - backend_start) FROM pg_stat_activity WHERE usename = 'bob')";
is( connection_columns('shop', "abs(session_ms - $ms_since_backend_start) < 500"),
	't', 'the session_ms of an open session is the time since its backend_start');

# An ordinary role reads its own row and the row of another role.
my $ann = session($node, user => 'ann');
my $select_details = 'SELECT usename, client_host, connects, session_ms FROM pg_fast_connections';
like(
	$ann->query("$select_details WHERE application_name = 'unpooled'"),
	qr/\Aann\|\[local\]\|201\|[\d.]+\z/,
	'an ordinary role sees the details of its own connections');
is( $ann->query("$select_details WHERE application_name = 'shop'"),
	'bob|NULL|NULL|NULL',
	"an ordinary role sees only the role name, and no details, of another role's connections");
$ann->close;

# The statistics are reset while the session is open. The session then commits its third transaction.
$monitor->query('SELECT pg_fast_reset()');
$open_session->query('COMMIT');
is( connection_columns('shop', 'connects, open, transactions'),
	'0|1|1', 'an open session counts from zero after a reset');
is(connection_columns('unpooled', 'count(*)'), 0, 'a reset removes the rows of closed connections');

# The session ends, and a login to a database that does not exist is refused.
$open_session->close;
eval { session($node, application_name => 'refused', database => 'none') };
wait_for_other_clients_to_exit();
is( connection_columns('shop', 'connects, open, transactions, exit_ms > 0'),
	'0|0|1|t', 'the counts of a session stay after the session has ended');
is(connection_columns('refused', 'count(*)'), 0, 'a refused login is not counted as a connect');

# Two sessions each turn one kind of tracking off.
query($node, 'SET pg_fastpaths.track_locks = off', application_name => 'locks_off');
query($node, 'SET pg_fastpaths.track_exits = off', application_name => 'exits_off');
wait_for_other_clients_to_exit();
is(connection_columns('locks_off', 'transactions'), 'NULL', 'with track_locks off, transactions is NULL');
is(connection_columns('locks_off', 'exit_ms > 0'), 't', 'with track_locks off, exit_ms is still measured');
is(connection_columns('exits_off', 'exit_ms'), 'NULL', 'with track_exits off, exit_ms is NULL');
is(connection_columns('exits_off', 'transactions'), 1, 'with track_exits off, transactions are still counted');

# When enough cache invalidations are pending, an idle backend processes them in a transaction of its own.
# The monitor creates and drops a table until the idle backend has had a second transaction; the first was its login.
$monitor->query('SELECT pg_fast_reset()');
my $idle_session = session($node, application_name => 'pool');
my $has_second_transaction = 'SELECT transactions > 1 FROM pg_fast_locks_by_backend WHERE pid = ' . $idle_session->pid;
wait_until(
	'the idle backend has processed cache invalidations',
	sub {
		$monitor->query('CREATE TEMP TABLE scratch (t text); DROP TABLE scratch');
		return $monitor->query($has_second_transaction) eq 't';
	});
is(connection_columns('pool', 'transactions'), 0, "processing cache invalidations is not a client's transaction");

# The table behind pg_fast_connections has 1024 rows, and 1200 application names overfill it. After that, one more
# application connects three times. The session "pool" has made the only other connect since the reset.
query($node, 'SELECT 1', application_name => "app$_") for 1 .. 1200;
query($node, 'SELECT 1', application_name => 'latest') for 1 .. 3;
is( connection_columns('pool', 'connects, open, connect_ms > 0'),
	'1|1|t', 'an open session keeps its row when the table of connections is full');
$idle_session->close;
wait_for_other_clients_to_exit();

# Besides the table's rows, the view can have one row for all evicted rows, and one for the monitor's open session.
cmp_ok($monitor->query('SELECT count(*) FROM pg_fast_connections'),
	'<=', 1024 + 2, 'pg_fast_connections has a size limit');
is( $monitor->query('SELECT sum(connects) FROM pg_fast_connections'),
	1 + 1200 + 3, 'a full table of connections loses no connect');
my $except_monitor = "application_name IS DISTINCT FROM 'monitor'";
is( $monitor->query("SELECT sum(transactions) FROM pg_fast_connections WHERE $except_monitor"),
	1200 + 3, 'a full table of connections loses no transaction');
is( $monitor->query('SELECT count(*) FROM pg_fast_connections WHERE usename IS NULL'),
	1, 'the rows evicted from a full table of connections are merged into one row without names');
is(connection_columns('latest', 'connects'), 3, 'a full table of connections makes room for a new application');

# The rest of this file tests page tables. One backend touches the shared buffers of a large table.
my $reader = session($node);
$reader->query("CREATE TABLE big AS SELECT generate_series(1, 400000); SELECT pg_prewarm('big')");
my $reader_pid = $reader->pid;

# Returns whether the two sizes, in bytes, equal those that the kernel now reports for the reader. They are compared as
# strings, because a size can be 'NULL'.
sub sizes_match_kernel
{
	my ($mapped_bytes, $page_table_bytes) = @_;
	return $mapped_bytes eq 1024 * proc_status_kb($reader_pid, 'RssShmem')
	  && $page_table_bytes eq 1024 * proc_status_kb($reader_pid, 'VmPTE');
}

# A size can change between two reads, so the comparisons of sizes are repeated until they succeed.
my $select_sizes = "SELECT mapped_bytes, page_table_bytes FROM pg_fast_page_tables WHERE pid = $reader_pid";
eventually_ok(
	sub {
		my $row = $monitor->query($select_sizes);
		return sizes_match_kernel(split /\|/, $row);
	},
	"pg_fast_page_tables has the kernel's sizes");
my @listed_pids = split /\n/, $monitor->query('SELECT pid FROM pg_fast_page_tables ORDER BY pid');
my @child_pids = sort { $a <=> $b } postmaster_children($node);
is_deeply(\@listed_pids, \@child_pids, 'pg_fast_page_tables has a row for each child of the postmaster');

SKIP:
{
	# pg_fastps reads /proc only if the postmaster's start time there is the one that the server has recorded.
	if ($ENV{EMULATOR})
	{
		my (undef, $stderr) = fastps($node);
		skip 'an emulator gives the postmaster a false start time', 2 if $stderr =~ /hides this server/;
	}
	eventually_ok(
		sub {
			my $process = fastps_json_for_pid($node, $reader_pid);
			return sizes_match_kernel($process->{mapped_bytes}, $process->{page_table_bytes});
		},
		"pg_fastps --json has the kernel's sizes");
	eventually_ok(
		sub { metric('page_table_bytes') == $monitor->query('SELECT sum(page_table_bytes) FROM pg_fast_page_tables') },
		'the metric page_table_bytes is the sum over pg_fast_page_tables');
}

# An ordinary role reads the sizes of its own backend, and of the reader's.
$ann = session($node, user => 'ann');
is( $ann->query('SELECT mapped_bytes > 0 FROM pg_fast_page_tables WHERE pid = pg_backend_pid()'),
	't', 'an ordinary role sees the mapped memory of its own backend');
is( $ann->query("SELECT mapped_bytes FROM pg_fast_page_tables WHERE pid = $reader_pid"),
	'NULL', "an ordinary role does not see the mapped memory of another role's backend");

done_testing();

# pg_fast_connections against pgbench and the server's own records, and page tables against the kernel's.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

# A client can connect again before its last backend has gone.
my $node = start_node('connections', "listen_addresses = '127.0.0.1'", 'huge_pages = off', 'max_connections = 300');
my $monitor = session($node, application_name => 'monitor');
$monitor->query('CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE EXTENSION pg_prewarm');
my $script = $node->basedir . '/script';
append_to_file($script, 'SELECT 1');

sub row_of { return $monitor->query("SELECT $_[1] FROM pg_fast_connections WHERE application_name = '$_[0]'"); }

sub wait_for_exits
{
	wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
	return wait_for_exiting_processes($node, $monitor);
}

sub metric { return (fastps($node, '--metrics') =~ /^pg_fastpaths_$_[0]\{.*\} (\S+)$/m)[0]; }

sub pgbench
{
	local $ENV{PGAPPNAME} = shift;
	my ($out, $err) = run_program('pgbench', '-n', '-f', $script, '-h', $node->host, '-p', $node->port, '-U', 'ann', @_, 'postgres');
	wait_for_exits();
	return $out =~ /actually processed: (\d+)/ ? $out : die $err;
}

wait_for_exits();
$monitor->query('SELECT pg_fast_reset()');
my $sessions = sub { $monitor->query("SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'") };
my $before = $sessions->();
my ($average) = pgbench('storm', '-C', '-c', 2, '-t', 100) =~ /average connection time = ([\d.]+)/;
is(row_of('storm', 'datname, usename, client_host, connects, open, transactions'), 'postgres|ann|[local]|201|0|200',
	"pgbench -C: a connect for each transaction, and pgbench's first look");
is($sessions->() - $before, 201, '... as the server counts them');
is(row_of('storm', "connect_ms BETWEEN 1 AND $average * 201 * 2, session_ms > connect_ms"), 't|t', '... taking no longer than the client saw');
is(row_of('storm', "abs(exit_ms - (SELECT sum(total_ms) FROM pg_fast_exits WHERE usename = 'ann')) < 0.2"), 't', '... with the times of their exits');
is(metric('connects_total'), 201, 'the metrics count them too');
is(row_of('storm', 'abs(connect_ms / 1000 - ' . metric('connect_seconds_total') . ') < 1e-6'), 't', '... and their time');

pgbench('pooled', '-c', 2, '-t', 100, '-h', '127.0.0.1');
is(row_of('pooled', 'client_host, connects, transactions'), '127.0.0.1|3|200', 'a client that keeps its connections, from another host');

my $s = session($node, user => 'bob', application_name => 'open');
$s->query($_) for 'SELECT 1', "SET application_name = 'renamed'", 'BEGIN';
is(row_of('open', 'connects, open, transactions, exit_ms'), '1|1|2|0', 'an open session counts so far, under the name that it connected with');
is(row_of('open', "abs(session_ms - (SELECT 1000 * extract(epoch FROM clock_timestamp() - backend_start) FROM pg_stat_activity WHERE usename = 'bob')) < 500"),
	't', '... from its backend_start');
is(query($node, "SELECT usename, client_host, connects, session_ms FROM pg_fast_connections WHERE application_name IN ('open', 'storm') ORDER BY 1", user => 'ann') =~ s/\|[\d.]+$//mr,
	"ann|[local]|201\nbob|NULL|NULL|NULL", "an ordinary role sees only the names of another's");
$monitor->query('SELECT pg_fast_reset()');
$s->query('COMMIT');
is(row_of('open', 'connects, open, transactions'), '0|1|1', 'a reset starts it afresh');
is(row_of('storm', 'count(*)'), 0, '... and drops the others');
$s->close;
eval { session($node, application_name => 'refused', database => 'none') };
wait_for_exits();
is(row_of('open', 'connects, open, transactions, exit_ms > 0'), '0|0|1|t', 'its end moves it to the table');
is(row_of('refused', 'count(*)'), 0, 'a login that is refused is no connect');

query($node, "SET pg_fastpaths.track_$_ = off", application_name => $_) for qw(locks exits);
wait_for_exits();
is(row_of('locks', 'transactions, exit_ms > 0') . ' ' . row_of('exits', 'transactions, exit_ms'), 'NULL|t 1|NULL', 'what was not tracked is NULL');

$monitor->query('SELECT pg_fast_reset()');
my $pool = session($node, application_name => 'pool');
my $commits = 'SELECT transactions > 1 FROM pg_fast_locks_by_backend WHERE pid = ' . $pool->pid;
wait_until('the idle one has caught up', sub { $monitor->query('CREATE TEMP TABLE brief (t text); DROP TABLE brief'); $monitor->query($commits) eq 't' });
is(row_of('pool', 'transactions'), 0, "the server's own housekeeping is no transaction of the client's");
query($node, 'SELECT 1', application_name => "app$_") for 1 .. 1200;
query($node, 'SELECT 1', application_name => 'late') for 1 .. 3;
is(row_of('pool', 'connects, open, connect_ms > 0'), '1|1|t', 'an open session keeps its row in a full table');
$pool->close;
wait_for_exits();
is($monitor->query("SELECT count(*) <= 1026, sum(connects), sum(transactions) FILTER (WHERE application_name IS DISTINCT FROM 'monitor'), count(*) FILTER (WHERE usename IS NULL) FROM pg_fast_connections"),
	't|1204|1203|1', 'a full table keeps the sums, in a row without names');
is(row_of('late', 'connects'), 3, '... and makes room for a newcomer');

# Page tables
$s = session($node);
$s->query("CREATE TABLE big AS SELECT generate_series(1, 400000); SELECT pg_prewarm('big')");
my $pid = $s->pid;
my $kernels = sub { join '|', map { 1024 * proc_status_kb($pid, $_) } qw(RssShmem VmPTE) };
ok(wait_until('they agree', sub { $monitor->query("SELECT mapped_bytes, page_table_bytes FROM pg_fast_page_tables WHERE pid = $pid") eq $kernels->() }),
	"pg_fast_page_tables has the kernel's sizes");
is($monitor->query('SELECT string_agg(pid::text, \' \' ORDER BY pid) FROM pg_fast_page_tables'), join(' ', sort { $a <=> $b } postmaster_children($node)), '... for each child');
SKIP:
{
	skip 'an emulator gives the postmaster a false start time', 2 if $ENV{EMULATOR} && (fastps($node))[1] =~ /hides this server/;
	ok(wait_until('they agree', sub { join('|', @{ fastps_json_for_pid($node, $pid) }{qw(mapped_bytes page_table_bytes)}) eq $kernels->() }), 'pg_fastps has the sizes too');
	ok(wait_until('they agree', sub { metric('page_table_bytes') == $monitor->query('SELECT sum(page_table_bytes) FROM pg_fast_page_tables') }), 'the metrics have their sum');
}
is(query($node, "SELECT mapped_bytes > 0 FROM pg_fast_page_tables WHERE pid IN ($pid, pg_backend_pid()) ORDER BY 1", user => 'ann'), "t\nNULL", 'an ordinary role sees only its own');

done_testing();

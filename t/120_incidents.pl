# Tests the reports of pg_fastps that are used during an incident: --blockers, --history, --json and --crash. They are
# compared with pg_blocking_pids() and with our SQL functions. Names that users choose must not garble the output.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'decode';
use JSON::PP 'decode_json';

my $node =
  start_node('incidents', 'restart_after_crash = on', 'max_prepared_transactions = 1', 'logging_collector = on');
my $monitor = session($node);
$monitor->query('CREATE TABLE orders (id int); CREATE TABLE events (id int)');

sub fastps_json
{
	my @arguments = @_;
	return decode_json(scalar fastps($node, '--json', @arguments));
}

# Takes a pattern for each line, and returns a pattern for an output that consists of exactly those lines.
sub exactly_these_lines
{
	my @line_patterns = @_;
	my $lines = join '\n', @line_patterns;
	return qr/\A$lines\n\z/;
}

# No process waits yet.
my ($output, $errors, $status) = fastps($node, '--blockers', '--no-headers');
is($output, '', '--blockers lists nothing when no process waits');
is($status, 1, '--blockers exits with 1 when no process waits');

# A report blocks an ALTER TABLE, which blocks a reader. Separately, a prepared transaction blocks a writer.
my $report = session($node, application_name => 'report');
my $migration = session($node, application_name => 'migration');
my $reader = session($node, application_name => 'web');
my $writer = session($node, application_name => 'batch');
my ($report_pid, $migration_pid, $reader_pid, $writer_pid) = map { $_->pid } $report, $migration, $reader, $writer;

$report->query('BEGIN; TABLE orders');
$writer->query("BEGIN; LOCK events; PREPARE TRANSACTION 'forgotten'");
$migration->start('ALTER TABLE orders ADD note int');
wait_for_lock($monitor, $migration_pid);
$reader->start('TABLE orders');
wait_for_lock($monitor, $reader_pid);
$writer->start('DELETE FROM events');
wait_for_lock($monitor, $writer_pid);
wait_until(
	'pg_fastps shows the blockers of all three waiters',
	sub {
		my @blocked = grep { @{ $_->{blocked_by} // [] } } @{ fastps_json() };
		return @blocked == 3;
	});

my %waiter_pids = (migration => $migration_pid, reader => $reader_pid, writer => $writer_pid);
for my $waiter (sort keys %waiter_pids)
{
	my $pid = $waiter_pids{$waiter};
	my $blockers = fastps($node, '-o', 'blockers=', '-p', $pid);
	my $expected = $monitor->query("SELECT unnest(pg_blocking_pids($pid))");
	is($blockers, "$expected\n", "the blockers column agrees with pg_blocking_pids() for the $waiter");
}

# In each line, the number after the activity (such as "idle in transaction") is how many processes that process
# blocks. A prepared transaction is shown as pid 0.
my $migration_wait = qr/Lock:relation +$report_pid +ALTER TABLE waiting +1 AccessExclusiveLock on orders/;
my $expected_tree = exactly_these_lines(
	qr/PID +APP +XACT .*/,
	qr/$report_pid +report +\d\d:\d\d .* idle in transaction +2 - +BEGIN; TABLE orders/,
	qr/ \\_ $migration_pid +migration .* $migration_wait ALTER TABLE orders ADD note int/,
	qr/     \\_ $reader_pid +web .*/,
	qr/0 .* prepared transaction +1 .*/,
	qr/ \\_ $writer_pid +batch .*/);
like(scalar fastps($node, '--blockers'), $expected_tree, '--blockers describes each process below its blocker');

# Checks the JSON for the sessions that use the table "orders" against the rows of an SQL function.
#
# Options:
#   arguments   The arguments that make pg_fastps print the equivalent of the function.
#   extra_keys  The keys that the JSON has in addition to the function's columns.
sub compare_json_with_function
{
	my ($function, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @arguments = @{ $options{arguments} };
	my $pids = "$report_pid,$migration_pid,$reader_pid";
	my $json = fastps($node, @arguments, '-p', $pids);

	# The result type has the form "TABLE(name type, ...)".
	my $column_definitions = $monitor->query("SELECT pg_get_function_result('$function'::regproc)");
	$column_definitions =~ s/^TABLE//;
	my @columns = $column_definitions =~ /[(,] ?(\w+)/g;
	my @expected_keys = sort(@columns, @{ $options{extra_keys} // [] });
	my @keys = sort keys %{ decode_json($json)->[0] };
	is_deeply(\@keys, \@expected_keys, "the keys of @arguments correspond to the columns of $function()");

	# JSON and SQL format timestamps differently, so the server parses the JSON and compares the rows.
	my $rows_are_equal = $monitor->query(<<"SQL");
SELECT (SELECT array_agg(json_row::text ORDER BY json_row::text)
        FROM json_to_recordset('$json') json_row $column_definitions)
     = (SELECT array_agg(sql_row::text ORDER BY sql_row::text)
        FROM $function() sql_row WHERE pid IN ($pids))
SQL
	is($rows_are_equal, 't', "@arguments has the same rows as $function()");
	return;
}

# While the sessions are blocked, their process titles do not change, so JSON and SQL can be compared exactly.
compare_json_with_function(
	'pg_fast_titles',
	arguments => ['--json'],
	extra_keys => [
		qw(query waits_for held_up_by candidates blocks page_table_bytes mapped_bytes),
		qw(private_bytes temp_bytes xmin_age subxacts)
	]);
compare_json_with_function('pg_fast_title_history', arguments => [ '--json', '--history' ]);

# The report's titles were idle, BEGIN, SELECT (with a duration and a query id), and idle in transaction (with neither).
my $expected_history = exactly_these_lines(
	qr/ *PID +SEQ +SINCE +DURATION_MS.*/,
	qr/.* 1 .* idle/,
	qr/.* BEGIN/,
	qr/.*\d\.\d{3} +-?\d+ SELECT/,
	qr/.* - +- idle in transaction/);
like(scalar fastps($node, '--history', '-p', $report_pid),
	$expected_history, "--history prints a table of a backend's titles, oldest first");

# Pid 1 is not a process of the server.
($output, undef, $status) = fastps($node, '--json', '-p', 1);
is($output, "[]\n", '--json prints an empty array when no process matches');
is($status, 1, '--json exits with 1 when no process matches');

# These options contradict each other, or give an invalid interval.
for my $arguments ('--json -o pid', '--metrics -p 1', '--history --crash', '--crash -o rss', '--watch=0',
	'--watch=soon', '--watch nan', '--watch=inf')
{
	($output, $errors, $status) = fastps($node, split(' ', $arguments));
	is($output, '', "pg_fastps $arguments lists nothing");
	like($errors, qr/\Apg_fastps: /, "pg_fastps $arguments prints an error");
	is($status, 2, "pg_fastps $arguments exits with 2");
}

# The collector, our background worker, copies each process's wait to the board (our shared memory segment), where
# pg_fastps reads it. Suspend the collector, so that those copies become too old to be shown.
# The wait is then shown as "-", and the blockers as "?".
my $collector_pid = collector_pid_of($monitor);
kill 'STOP', $collector_pid;
wait_until("the reader's wait is shown as unknown",
	sub { fastps($node, '-o', 'wait=,blockers=', '-p', $reader_pid) eq "- ?\n" });
(undef, $errors, $status) = fastps($node, '--blockers');
like($errors, qr/collector .* is not running\n\z/, '--blockers reports that the collector is not running');
is($status, 2, '--blockers exits with 2 when the collector is not running');
kill 'CONT', $collector_pid;
wait_until("the reader's blocker is shown again",
	sub { fastps($node, '-o', 'blockers=', '-p', $reader_pid) eq "$migration_pid\n" });

# Returns the number of terminal columns that a UTF-8 line occupies. Han characters are two columns wide.
sub display_width
{
	my ($line) = @_;
	my $characters = decode('UTF-8', $line);
	$characters =~ s/\p{Han}/xx/g;
	return length $characters;
}

# Role names can contain characters that would control a terminal or misalign a table. PostgreSQL 19 does not allow a
# newline in a role name.
my $newline_or_tab = major_version($node) < 19 ? "\n" : "\t";
my @unusual_roles = (
	{ contains => 'ASCII control characters', name => "a\e[2J$newline_or_tab\"b\\", shown_as => 'a?[2J?"b\\' },
	{ contains => 'a C1 control character', name => "c\xc2\x9b", shown_as => 'c?' },
	{
		# These are a right-to-left override, a left-to-right isolate, a right-to-left mark and a line separator.
		contains => 'Unicode formatting characters',
		name => "d\xe2\x80\x{ae}e\xe2\x81\x{a6}f\xe2\x80\x8f\xe2\x80\xa8",
		shown_as => 'd?e?f??'
	},
	{ contains => 'wide characters', name => "\xe6\x97\xa5\xe6\x9c\xac", shown_as => "\xe6\x97\xa5\xe6\x9c\xac" });
for my $role (@unusual_roles)
{
	my $description = "a role name with $role->{contains}";
	my $escaped_name = $role->{name} =~ s/"/""/gr;
	$monitor->query(qq{CREATE ROLE "$escaped_name" LOGIN});
	my $client = session($node, user => $role->{name});
	my $pid = $client->pid;

	# The report's session is older, so it is listed second. Its role has an ordinary name.
	my $table = fastps($node, '-o', 'role=,client=', '-p', "$pid,$report_pid", '--sort=age');
	my ($unusual_line, $ordinary_line) = split /\n/, $table;
	like($unusual_line, qr/^\Q$role->{shown_as}\E +\[local\]$/, "$description is shown as printable text");
	is(display_width($unusual_line), length $ordinary_line, "$description leaves the columns aligned");
	is(fastps_json('-p', $pid)->[0]{usename}, decode('UTF-8', $role->{name}), "$description is unchanged in JSON");
	$client->close;
	wait_for_exit($pid);
}

# The output goes into a pipe that has no reader. SIGPIPE is ignored, so pg_fastps sees its write fail.
my $exec_into_closed_pipe = <<'PERL';
pipe my $read_end, my $write_end;
close $read_end;
open STDOUT, '>&', $write_end;
$SIG{PIPE} = 'IGNORE';
exec @ARGV;
PERL
for my $argument ('aux', '--watch=1000')
{
	(undef, $errors) = run_program('perl', '-e', $exec_into_closed_pipe, 'pg_fastps', '-D', $node->data_dir, $argument);
	is($errors, '', "pg_fastps $argument prints no error when it writes into a closed pipe");
}

# The server has not crashed yet.
(undef, $errors, $status) = fastps($node, '--crash');
like($errors, qr/no crash is on record/, '--crash reports that there has been no crash');
is($status, 2, '--crash exits with 2 if there has been no crash');

# Kill a backend, and let the server recover. --crash must still describe the processes as they were at the crash.
my @pids_before_crash = sort { $a <=> $b } postmaster_children($node);
kill 'KILL', $migration_pid;
wait_for_exit($report_pid);
$node->poll_query_until('postgres', 'SELECT true');

my @crashed_processes = @{ fastps_json('--crash') };
my @first_to_die = grep { $_->{died_first} } @crashed_processes;
is_deeply([ map { $_->{pid} } @crashed_processes ],
	\@pids_before_crash, '--crash --json lists every process that was alive at the crash');
is_deeply([ map { $_->{pid} } @first_to_die ],
	[$migration_pid], '--crash --json marks only the killed backend as the first to die');

my $crash_report = fastps($node, '--crash');
like(
	$crash_report,
	qr/First to die: .*PID $migration_pid\) was terminated by signal 9/,
	'--crash says how the first process died');
like(
	$crash_report,
	qr/^ *$reader_pid .* web +Lock:relation .* SELECT waiting +TABLE orders$/m,
	'--crash shows what a blocked backend was doing');
like($crash_report, qr/checkpointer/, '--crash lists auxiliary processes');
like($crash_report, qr/^ *$report_pid .* BEGIN$/m, "--crash shows a backend's earlier titles");
(undef, undef, $status) = fastps($node, '-p', $report_pid);
is($status, 1, 'without --crash, -p exits with 1 for a backend from before the crash');

# Kill the postmaster, which then has no chance to record the crash or to remove its board.
my $idle_client = session($node);
my $idle_client_pid = $idle_client->pid;
$idle_client->query('BEGIN');
my $postmaster_pid = $node->{_pid};
my @child_pids = postmaster_children($node);
my $board_path = $idle_client->query('SELECT board FROM pg_fast_info');
$node->kill9;
wait_for_exit($_) for $postmaster_pid, @child_pids;

(undef, $errors, $status) = fastps($node);
like($errors, qr/is gone/, 'pg_fastps reports that a killed postmaster is gone');
is($status, 2, 'pg_fastps exits with 2 after the postmaster was killed');

sub check_report_of_killed_postmaster
{
	my ($when) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $text = fastps($node, '--crash');
	like($text, qr/First to die: the postmaster \(PID $postmaster_pid\)/, "--crash names the killed postmaster $when");
	like(
		$text,
		qr/First to die: .*^ *$idle_client_pid [^\n]* idle in transaction +\S/ms,
		"--crash lists a backend of the killed postmaster $when");
	return;
}

check_report_of_killed_postmaster('while the server is down');
wait_until('the postmaster has been reaped', sub { !kill(0, $postmaster_pid) });
$node->start;
check_report_of_killed_postmaster('after the server has been started again');
$node->stop;
is_deeply([ glob "$board_path*" ], [], 'a clean stop removes every board, including the board of a crash');

done_testing();

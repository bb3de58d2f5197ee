# Tests pg_fastps --watch. The interactive screen runs in tmux, where the test sends keys and reads the screen. The
# plain output for a pipe is tested too.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Screen;
use Test::More;

my $node = start_node('watch', @SIXTEEN_SLOTS, 'restart_after_crash = on');
set_up_cases($node, 'one_group');

# Thirty sessions are more than fit on the screen. The key of %sessions is the application name, app01 to app30.
my %sessions;
for my $number (1 .. 30)
{
	my $application = sprintf 'app%02d', $number;
	$sessions{$application} = session($node, application_name => $application);
}
$sessions{app30}->query('BEGIN');

use_tmux_beside($node);

# Runs pg_fastps into a pipe until $listing_pattern has matched three times, and returns the output.
sub three_listings_from_pipe
{
	my ($listing_pattern, @arguments) = @_;
	my $output = '';
	my $program = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, @arguments ], '>', \$output);
	my @matches;
	while (@matches < 3)
	{
		$program->pump;
		@matches = $output =~ /$listing_pattern/g;
	}
	$program->kill_kill;
	return $output;
}

# QUERY is the last column, so the first row of the table comes right after this pattern.
my $header_end = qr/QUERY *\n/;

# ---- The header and the list ----

start_screen(80, 24, '-D', $node->data_dir, '--watch=0.1');
screen_shows(qr{connections 30/300: 0 active, 0 waiting, 1 idle in transaction, 29 idle},
	'the header counts the connections by state');
my $oldest_pid = $sessions{app30}->pid;
screen_shows(qr/^oldest transaction: \d\d:\d\d, pid $oldest_pid \(app30\)/m, 'the header has the oldest transaction');
screen_shows(qr/$header_end.* app30 +idle in transaction BEGIN *\n +1 idle: app01 /, 'idle sessions are only counted');
screen_shows(qr/\? help  q quit *$/m, 'the line of keys fits 80 columns');

# An overflow is a lock request that found no free fast-path slot.
screen_shows(qr/^per second: 0 transactions, 0 errors, 0 connects, 0 overflows/m, 'a quiet server has no rates');
my $cause_everything = sub {
	run_case($sessions{app29}, 'one_group');
	$sessions{app29}->query_ignoring_error('SELECT 1 / 0');
	session($node)->close;
};
screen_shows(qr/^per second: [1-9]\S* transactions, [1-9]\S* errors, [1-9]\S* connects, [1-9]\S* overflows/m,
	'the header shows the rates of a busy server', $cause_everything);

send_keys('i');
screen_shows(qr/$header_end.* app30 .*\n.* app01 +idle /, 'the i key lists the idle sessions after the working ones');
screen_shows(qr/ 1-15 of/, 'the screen says which lines are visible');
send_keys(('Down') x 16);
screen_shows(qr/ 3-17 of/, 'the Down key scrolls the table');

# The sort column moves from the default order to PID, AGE and APP.
send_keys('Home', '>', '>', '>', 'r');
screen_shows(qr/sort: APP desc/, 'the screen shows the order that was chosen with the > and r keys');
screen_shows(qr/$header_end[^\n]* walwriter .* postmaster .* app30 /s, 'the table is sorted by the chosen column');

# Shrink the terminal to almost nothing, and then make it ten rows higher than at the start.
tmux('resize-window', '-x', 3, '-y', 2);
tmux('resize-window', '-x', 130, '-y', 34);
screen_shows(qr/%CPU.* DB .* 1-25 of/s, 'a larger terminal gets more columns and more rows');
send_keys('<', '<', '<', 'i', 'm');
screen_shows(qr/ app30 +\[local\] /, 'the m key shows the clients');
send_keys('m');
screen_shows(qr{PRIVATE +READ/S +WRITE/S +TEMP.*\n *$oldest_pid +\S+ +\d+ MB +0 MB +0 MB +0 MB },
	'the m key then shows memory, I/O and temporary files');
send_keys('m', '?');
screen_shows(qr/terminate the selected process/, 'the ? key shows the help');
send_keys('Escape');

# Two sessions sleep in a statement that is wider than the screen, and a third waits for a lock.
my $long_statement = "SELECT pg_sleep(1000),\n'" . ('x' x 150) . "the end'";
$sessions{app02}->start($long_statement);
screen_shows(qr/ app02 +Timeout:PgSleep /, 'the STATE column shows the wait event of a working process');
$sessions{app03}->start($long_statement);
$sessions{app30}->query('SELECT pg_advisory_xact_lock(1)');
$sessions{app04}->start('SELECT pg_advisory_lock(1)');
screen_shows(qr/^waits: 2 Timeout:PgSleep, 1 Lock:advisory *$/m, 'the header lists the most common wait event first');
screen_shows(qr/: 2 active, 1 waiting,/, 'only sessions that are blocked on a heavyweight lock count as waiting');
screen_shows(qr/$header_end.* app30 .*\n.* app02 /, 'a root blocker comes before an older statement');
screen_shows(qr/^finding: waiting: idle_transaction, app30, /m, 'the header has the worst finding');

# ---- Pausing, filtering and details ----

send_keys('p');
screen_shows(qr/\APAUSED/, 'the p key pauses the screen');
$sessions{app06}->query('BEGIN');
wait_for_history_to_catch_up($sessions{app01});
send_keys('m');
screen_shows(qr/1 idle in transaction.*CLIENT/s, 'a paused screen keeps its processes, but can change its columns');
send_keys('m', 'm', 'p');
screen_shows(qr/2 idle in transaction/, 'the p key goes on again');

# Type a filter that matches the two sleeping sessions, correcting a typo on the way.
send_keys('/', 'Sleeq');
screen_shows(qr/filter: Sleeq_/, 'the q key does not quit while a filter is being typed');
send_keys('BSpace', 'p');
screen_shows(qr/$header_end.* app02 .*\n.* app03 .*\n\s*filter: Sleep_/, 'a filter applies while it is being typed');

# Accept the filter, select app03, and open its details. Then terminate that session.
send_keys('Enter', 'Down', 'Enter');
my $selected_pid = $sessions{app03}->pid;
my $pid_line = qr/^pid +$selected_pid *$/m;
my $wrapped_statement = qr/^query +SELECT pg_sleep\(1000\), *\n +'x+ *\n +x+the end'/m;
my $latest_titles_header = qr/DURATION_MS/;
screen_shows($pid_line, 'the Enter key opens the details of the selected process');
screen_shows(qr/$pid_line.*$wrapped_statement/s, 'the details wrap a statement that is wider than the screen');
screen_shows(qr/$wrapped_statement.*$latest_titles_header/s, 'the details list the latest process titles');
kill 'TERM', $selected_pid;
screen_shows(qr/app03.*This process has gone/s, 'the details of a process stay on the screen after it has exited');

send_keys('Enter', 'Escape');
screen_shows(qr/$header_end.* app30 /, 'the Escape key clears the filter');

# ---- CPU usage ----

# A session that has been idle since it connected starts an endless loop.
my $busy_session = $sessions{app05};
my $busy_pid = $busy_session->pid;
$busy_session->start('DO $$ BEGIN LOOP END LOOP; END $$');
my $thirty_percent_or_more = qr/\d{3}|[3-9]\d\.\d/;
screen_shows(qr/^ *$busy_pid +$thirty_percent_or_more /m, 'the screen shows the CPU usage of the last interval');

# ps shows the average CPU usage over the life of a process. Cancel the loop once that average is 5%, so that it cannot
# be mistaken for the usage in a later interval, which is zero.
wait_until('ps shows that the session has used the CPU',
	sub { run_program('ps', '-o', 'pcpu=', '-p', $busy_pid) >= 5 });
kill 'INT', $busy_pid;
$busy_session->outcome;
my $cpu_listings = three_listings_from_pipe(qr/\n\n/, '--watch=0.1', '-o', 'pcpu=', '-p', $busy_pid);
my ($first_listing, undef, $third_listing) = split /\n\n/, $cpu_listings;
like($first_listing, qr/\A +-\z/, 'in a pipe, the CPU usage is unknown in the first listing');
like($third_listing, qr/\A +0\.0\z/, 'in a pipe, later listings show the CPU usage of the last interval');

# ---- A crash and a stop ----

# Crash the server, which makes the postmaster replace the board (our shared memory segment). pg_fastps takes the
# postmaster's file lock on the board as proof that the server is alive, so the lock on the old board must last until
# the new board is ready. gdb lists the file locks when the postmaster initializes the new board in Board::format().
my $postmaster_pid = $node->{_pid};
my $board_path = $sessions{app01}->query('SELECT board FROM pg_fast_info');
my (undef, $board_inode) = stat $board_path;
my ($gdb, $gdb_output) = attach_gdb($postmaster_pid, ['break fastpaths::Board::format'], 'shell cat /proc/locks');
kill 'KILL', $sessions{app01}->pid;
$gdb->finish;
SKIP:
{
	skip 'gdb may not attach here', 2 if $$gdb_output =~ /ptrace: /;
	like($$gdb_output, qr/^Breakpoint 1, /m, 'gdb stops the postmaster while it makes the new board');
	like(
		$$gdb_output,
		qr/WRITE $postmaster_pid \w+:\w+:$board_inode /,
		'the postmaster keeps its lock on the crashed board while it makes the new board');
}
screen_shows(qr{connections 0/300}, 'the screen shows the restarted server after a crash');

# Quit. The shell's output is at the top of the screen only if pg_fastps has restored the terminal.
send_keys('q');
screen_shows(qr/status 0/, 'the q key makes pg_fastps exit with status 0');
screen_shows(qr/\Astatus 0/, 'pg_fastps restores the terminal when it quits');
stop_screen();

# Into a pipe, --watch repeats the default listing.
my $listings = three_listings_from_pipe(qr/^ *PID +AGE COMMAND$/m, '--watch', '0.05');
unlike($listings, qr/\e/, 'in a pipe, --watch prints no escape sequences');

# Stop the server while pg_fastps watches it, both in a pipe and on a screen. The interval is far longer than the test
# may take, so pg_fastps must notice the stop between two refreshes.
my $pipe_output = '';
my $pipe_errors = '';
my $piped_watch = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--watch=100000', '--json' ],
	'>', \$pipe_output, '2>', \$pipe_errors, IPC::Run::timeout(180));
my $end_of_json_listing = qr/\]\n/;
$piped_watch->pump until $pipe_output =~ $end_of_json_listing;
start_screen(130, 24, '-D', $node->data_dir, '--watch=100000');
screen_shows(qr/connections/, 'the first screen appears without waiting for the interval');
$node->stop;
screen_shows(qr/is gone/, 'on a screen, --watch reports a stopped server without waiting for the interval');
screen_shows(qr/is gone.*status 2/s, 'on a screen, --watch exits with status 2 when the server stops');
$piped_watch->finish;
like(
	$pipe_errors,
	qr/\Apg_fastps: .* is gone/,
	'in a pipe, --watch reports a stopped server without waiting for the interval');
is($piped_watch->result, 2, 'in a pipe, --watch exits with status 2 when the server stops');

done_testing();

# Tests pg_fastps --watch. The interactive screen runs in tmux, where the test sends keys and reads the screen. The
# plain output for a pipe is tested too.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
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

# The test has a tmux server of its own, with its socket beside that of the database server.
my @tmux_command = ('tmux', '-u', '-f', '/dev/null', '-S', $node->host . '/tmux');

sub tmux
{
	my @arguments = @_;
	return scalar run_program(@tmux_command, @arguments);
}

END
{
	local $?;
	tmux('kill-server') if @tmux_command;
}

# Starts pg_fastps in a terminal of 130 columns and 23 rows. When it exits, the terminal stays open and shows
# "status N".
sub start_in_tmux
{
	my @arguments = @_;
	my $script = 'pg_fastps "$@"; echo "status $?"; exec cat';
	tmux('new-session', '-d', '-x', 130, '-y', 23, 'sh', '-c', $script, 'sh', '-D', $node->data_dir, @arguments);
	return;
}

# Checks that the screen eventually matches the pattern. The optional $workload is run before each attempt.
sub screen_shows
{
	my ($pattern, $name, $workload) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $get_screen = sub {
		$workload->() if $workload;
		return tmux('capture-pane', '-p', '-J');
	};
	return eventually_like($get_screen, $pattern, $name);
}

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

# The first screen shows a quiet server. The summary and the other fixed lines leave 13 rows for the table.
start_in_tmux('--watch=0.1');
screen_shows(qr{connections 30/300: 0 active, 0 waiting, 1 idle in transaction, 0 aborted, 29 idle},
	'the summary counts the connections by state');
screen_shows(qr/$header_end.* app01 .*\n.* app02 /s, 'the process with the oldest activity is listed first');
screen_shows(qr/^1-13 of/m, 'the status line shows which rows are visible at first');
screen_shows(qr/sort: AGE desc/, 'the status line shows the initial sort order');

# Each rate is followed by a graph of its recent values, in which "_" is zero and "#" is the peak. An overflow is a lock
# request that found no free fast-path slot.
screen_shows(qr{overflows/s +0.0 +_+$}m, 'the rate of overflows is zero on a quiet server');
my $rising_rate = qr/ +[1-9][\d.]* +_+.*#/;
my $cause_overflows = sub { run_case($sessions{app29}, 'one_group') };
my $connect_and_exit = sub { session($node)->close };
screen_shows(qr{overflows/s$rising_rate}, 'the summary shows a rising rate of overflows', $cause_overflows);
screen_shows(qr{connects/s$rising_rate}, 'the summary shows a rising rate of connects', $connect_and_exit);
screen_shows(qr{exits/s$rising_rate}, 'the summary shows a rising rate of exits', $connect_and_exit);

# Scroll down by two rows.
tmux('send-keys', 'Down', 'Down');
screen_shows(qr/$header_end[^\n]* app03 /, 'the Down key scrolls the table');
screen_shows(qr/^3-15 of/m, 'the status line shows the visible rows after scrolling');

# Go back to the top, move the sort column from AGE to APP, and reverse the order.
tmux('send-keys', 'Home', '>', '>', '>', 'r');
screen_shows(qr/sort: APP desc/, 'the status line shows the sort order that was chosen with the > and r keys');
screen_shows(qr/$header_end[^\n]* walwriter /, 'the APP column shows the type of a process that is not a client');
screen_shows(qr/$header_end[^\n]* walwriter .* postmaster .* app30 /s, 'the table is sorted by the chosen column');

# Shrink the terminal to almost nothing, and then make it 33 rows high, ten more than at the start.
tmux('resize-window', '-x', 3, '-y', 2);
tmux('resize-window', '-x', 110, '-y', 33);
screen_shows(qr/^1-23 of/m, 'the table adapts to a resized terminal');

screen_shows(qr/^page tables: [1-9][\d.]* MB, for [1-9]\d* MB mapped/m,
	'the summary shows the total size of the page tables');

# Two sessions sleep in a statement that is wider than the screen, and a third waits for a lock.
my $long_statement = "SELECT pg_sleep(1000),\n'" . ('x' x 150) . "the end'";
$sessions{app02}->start($long_statement);
$sessions{app03}->start($long_statement);
$sessions{app30}->query('SELECT pg_advisory_xact_lock(1)');
$sessions{app04}->start('SELECT pg_advisory_lock(1)');
screen_shows(qr/ waiting,.*\nwaits: 2 Timeout:PgSleep, 1 Lock:advisory *\n/,
	'the summary lists the most common wait event first');
screen_shows(qr/: 2 active, 1 waiting,/,
	'the summary counts only sessions that are blocked on a heavyweight lock as waiting');

# Hide the idle sessions, such as app05.
tmux('send-keys', 'i');
screen_shows(qr/\A(?!.*app05).*idle: hidden/s, 'the i key hides idle sessions');
screen_shows(qr/ app30 .* app04 .* app02 .*idle: hidden/s, 'the i key leaves the sessions that are not idle');

# Type a filter that matches the two sleeping sessions, correcting a typo on the way.
tmux('send-keys', '/', 'Sleeq');
screen_shows(qr/filter: Sleeq_/, 'the q key does not quit while a filter is being typed');
tmux('send-keys', 'BSpace', 'p');
screen_shows(qr/$header_end.* app03 .*\n.* app02 .*\n\s*filter: Sleep_/, 'a filter applies while it is being typed');

# Accept the filter, select app02, and open its details. Then terminate that session.
tmux('send-keys', 'Enter', 'Down', 'Enter');
my $selected_pid = $sessions{app02}->pid;
my $pid_line = qr/^pid +$selected_pid *$/m;
my $wrapped_statement = qr/^query +SELECT pg_sleep\(1000\), *\n +'x+ *\n +x+the end'/m;
my $latest_titles_header = qr/DURATION_MS/;
screen_shows($pid_line, 'the Enter key opens the details of the selected process');
screen_shows(qr/$pid_line.*$wrapped_statement/s, 'the details wrap a statement that is wider than the screen');
screen_shows(qr/$wrapped_statement.*$latest_titles_header/s, 'the details list the latest process titles');
kill 'TERM', $selected_pid;
screen_shows(qr/app02.*This process has gone/s, 'the details of a process stay on the screen after it has exited');

# Close the details, and clear the filter. Without a filter's text, the status line ends in "/ filter  Enter details".
tmux('send-keys', 'Enter', 'Escape');
screen_shows(qr/app30.*filter  Enter/s, 'the Escape key clears the filter');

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
tmux('send-keys', 'q');
screen_shows(qr/status 0/, 'the q key makes pg_fastps exit with status 0');
screen_shows(qr/\Astatus 0/, 'pg_fastps restores the terminal when it quits');
tmux('kill-server');
wait_until(
	'the tmux server has exited',
	sub {
		my (undef, $errors) = run_program(@tmux_command, 'list-sessions');
		return $errors =~ /no server running/;
	});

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
start_in_tmux('--watch=100000');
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

# Tests that the activity history survives every kind of stop, crash and failed start, and that a copy of the data
# directory does not adopt it. The collector (our sampling worker) keeps the history on the board (our shared memory
# segment), and an exiting postmaster saves it to a file. A statement that lasts at least a second is stored there as an
# "episode". The test runs such statements with known names, and looks for them with SQL and with pg_fastps.
use strict;
use warnings;
use lib 't/lib';
use Compress::Zlib 'crc32';
use Fastpaths;
use File::Copy 'copy';
use Test::More;

# These sizes and offsets, in bytes, describe the saved file: a struct SavedHeader, followed by blocks of history.
my $HEADER_SIZE = 1176;
my $BLOCK_SIZE = 16384;
my $FORMAT_VERSION_OFFSET = 24;
my $CHECKSUM_OFFSET = 28;
my $SYSTEM_IDENTIFIER_OFFSET = 32;
my $LOCATION_OFFSET = 40;    # the device and inode of the data directory, and then the inode of the file

# pg_fastps exits with 0 if it has listed something, with 1 if nothing matched, and with this status after an error.
my $EXIT_ERROR = 2;

$ENV{TZ} = 'UTC';
my $node = start_node('saved', 'restart_after_crash = off', { allows_streaming => 1 });
my $history_file = $node->data_dir . '/pg_stat/pg_fastpaths.history';
my $temporary_file = "$history_file.tmp";
my $recovery_signal = $node->data_dir . '/recovery.signal';
my $board = query($node, 'SELECT board FROM pg_fast_info');

# The history must have one episode for each of these names, in this order.
my @expected_episodes;

# Runs a statement for long enough that it becomes an episode. The name is both the application's name and the alias
# at the end of the statement.
sub add_finished_episode
{
	my ($name) = @_;
	my $session = session($node, application_name => $name);
	$session->query("SELECT pg_sleep(1.2) AS $name");
	wait_for($session,
		"SELECT count(*) = 1 FROM pg_fast_episodes() WHERE ended IS NOT NULL AND query LIKE '% AS $name'");
	wait_for_history_to_catch_up($session);
	$session->close;
	push @expected_episodes, $name;
	return;
}

# Starts a statement that does not end by itself, and returns its session once the statement has become an episode.
sub add_running_episode
{
	my ($name) = @_;
	my $session = session($node)->start("SELECT pg_sleep(1000) AS $name");
	wait_for(session($node), "SELECT count(*) = 1 FROM pg_fast_episodes() WHERE query LIKE '% AS $name'");
	push @expected_episodes, $name;
	return $session;
}

# Returns the names of all episodes that a running server has, oldest first, or 'NULL' if it has none.
sub episode_names
{
	my ($server) = @_;
	return query($server,
		"SELECT string_agg(substring(query from ' AS (.*)'), ' ' ORDER BY began) FROM pg_fast_episodes(NULL)");
}

sub server_has_whole_history_ok
{
	my ($test_name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(episode_names($node), "@expected_episodes", $test_name);
}

# Checks that pg_fastps --top, which needs no running server, lists the statement of an episode.
sub top_shows_episode_ok
{
	my ($episode_name, $test_name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $top = fastps($node, '--top', '--by', 'app,query', '--since', '-1h');
	return like($top, qr/ $episode_name +SELECT pg_sleep/, $test_name);
}

sub fastps_exit_status
{
	my (@arguments) = @_;
	my (undef, undef, $status) = fastps($node, @arguments);
	return $status;
}

sub fastps_stderr
{
	my (@arguments) = @_;
	my (undef, $stderr) = fastps($node, @arguments);
	return $stderr;
}

# Runs the code, and returns the lines that our library wrote to the server's log meanwhile. The postmaster's own lines
# about our background workers are left out.
sub our_log_lines_during
{
	my ($server, $code) = @_;
	my $log_offset = (-s $server->logfile) // 0;
	$code->();
	my @lines = split /\n/, slurp_file($server->logfile, $log_offset);
	return grep { /pg_fastpaths/ && !/background worker/ } @lines;
}

sub last_log_line_with
{
	my ($text) = @_;
	my @lines = slurp_file($node->logfile) =~ /^(.*\Q$text\E.*)$/mg;
	return $lines[-1];
}

# Sends a signal to one process of the server, and waits until all processes of the server have exited.
sub bring_down_server
{
	my ($signal, $pid) = @_;
	my $postmaster_pid = $node->{_pid};
	my @child_pids = postmaster_children($node);
	kill $signal, $pid;
	wait_for_exit($_) for $postmaster_pid, @child_pids;
	wait_until('the postmaster has been reaped', sub { !kill(0, $postmaster_pid) });

	# PostgreSQL::Test::Cluster refuses to start a node that it believes to be running.
	$node->{_pid} = undef;
	return;
}

sub kill_postmaster
{
	bring_down_server('KILL', $node->{_pid});
	return;
}

# Makes a start fail late, during recovery, by asking for a restore point that does not exist.
sub fail_start_in_recovery
{
	my $options = "-c hot_standby=off -c restore_command='sleep 0.3; false' -c recovery_target_name=nowhere";
	append_to_file($recovery_signal, '');
	run_program('pg_ctl', '-D', $node->data_dir, '-l', $node->logfile, '-o', $options, '-w', 'start');
	wait_until('the start has failed', sub { !-e $node->data_dir . '/postmaster.pid' });
	unlink $recovery_signal;
	return;
}

# Starts the server with the given setting, and makes that start fail early for an unrelated reason: the postmaster
# creates shared memory, and then finds no pg_hba.conf.
sub fail_start_with_setting
{
	my ($setting) = @_;
	run_program('postgres', '-D', $node->data_dir, '-c', $setting, '-c', 'hba_file=/nonexistent');
	return;
}

# A reboot empties shared memory. That removes the board, and also any board that was kept from a crash.
sub simulate_reboot
{
	unlink glob "$board*";
	return;
}

# Leaves an empty file in the place of the board, as a postmaster does that is killed while it creates the board.
sub create_unfinished_board
{
	append_to_file($board, '');
	return;
}

sub history_file_equals
{
	my ($expected_bytes) = @_;
	return -e $history_file && slurp_file($history_file) eq $expected_bytes;
}

sub overwrite_history_file_at
{
	my ($offset, $bytes) = @_;
	open my $handle, '+<:raw', $history_file or die "$history_file: $!";
	seek $handle, $offset, 0;
	print $handle $bytes;
	close $handle;
	return;
}

# ---- Stops ----

# In every shutdown mode the postmaster saves the history without a message, and the next start loads it.
for my $mode (qw(smart fast immediate))
{
	add_finished_episode($mode);
	my @stop_lines = our_log_lines_during($node, sub { $node->stop($mode) });
	is_deeply(\@stop_lines, [], "pg_fastpaths logs nothing at a stop in $mode mode");
	is_deeply([ glob "$board*" ], [], "a stop in $mode mode leaves no board");
	top_shows_episode_ok($mode, "after a stop in $mode mode, pg_fastps reads the history while the server is down");

	my @start_lines = our_log_lines_during($node, sub { $node->start });
	is_deeply(\@start_lines, [], "pg_fastpaths logs nothing at the start after a stop in $mode mode");
	server_has_whole_history_ok("after a stop in $mode mode, the server has the whole history as soon as it is up");
}
my $permissions = sprintf '%o', (stat $history_file)[2] & 0777;
is($permissions, '600', "the saved history has the permissions of the server's other files");

# The server is stopped while a statement is running. The history must reach up to the collector's last cycle.
my $stuck_session = add_running_episode('stuck');
my $monitor = session($node);
wait_for_collector_cycle($monitor);
my $last_heartbeat = $monitor->query('SELECT collector_heartbeat FROM pg_fast_info');
$node->stop;
like(scalar fastps($node, '--at', $last_heartbeat),
	qr/AS stuck/, 'the history includes the last fraction of a second before a stop');
is(fastps_exit_status('--crash'), $EXIT_ERROR, '--crash fails after a clean stop, which leaves no crash on record');

# The statement may have ended before this line was logged, so --at need not list anything.
isnt(fastps_exit_status('--at', last_log_line_with('database system is shut down')),
	$EXIT_ERROR, '--at accepts the log line of a shutdown as a time');

$node->start;
is(query($node, <<"SQL"), 't', 'an episode that a stop interrupts ends at the time of the stop');
SELECT ended >= '$last_heartbeat' AND ended < pg_postmaster_start_time()
FROM pg_fast_episodes()
WHERE query ~ 'stuck'
SQL

# ---- Crashes and failed starts ----

# A backend is killed, which makes the postmaster exit, and the next two starts fail. When $can_save is false, a
# directory in the place of the temporary file keeps the history from being saved, as a full disk would.
for my $can_save (1, 0)
{
	my $case = $can_save ? 'crash' : 'crash_without_disk';
	my $killed_statement = "killed_in_$case";
	add_finished_episode($case);
	my $killed_session = add_running_episode($killed_statement);
	my $killed_pid = $killed_session->pid;
	mkdir $temporary_file unless $can_save;
	bring_down_server('KILL', $killed_pid);

	my $crash_line = last_log_line_with('terminated by signal 9');
	like(scalar fastps($node, '--at', $crash_line),
		qr/AS $killed_statement/, "$case: --at with the log line of the crash shows the killed statement");

	fail_start_in_recovery() for 1 .. 2;
	top_shows_episode_ok($case, "$case: pg_fastps reads the history after two failed starts");
	like(scalar fastps($node, '--crash'),
		qr/First to die: .*PID $killed_pid/, "$case: --crash names the killed process after two failed starts");

	rmdir $temporary_file;
	$node->start;
	server_has_whole_history_ok("$case: after the next successful start, the server has each episode exactly once");
	like(scalar fastps($node, '--at', $crash_line),
		qr/AS $killed_statement/, "$case: --at still shows the killed statement after a successful start");
}

# The server tries to restart after a crash, and the recovery fails because recovery.signal needs a restore_command.
# Depending on the server's version, the postmaster then either exits or keeps running. That is PostgreSQL's own
# behaviour, and is not caused by our library. SIGQUIT ends a postmaster that is still running.
add_finished_episode('failed_recovery');
my $crashing_session = session($node);
set_setting($crashing_session, 'restart_after_crash', 'on');
append_to_file($recovery_signal, '');
kill 'KILL', $crashing_session->pid;
wait_until('the recovery has failed', sub { slurp_file($node->logfile) =~ /must specify "?restore_command/ });
bring_down_server('QUIT', $node->{_pid});
unlink $recovery_signal;
simulate_reboot();
$node->start;
server_has_whole_history_ok('after a crash whose recovery fails, the history survives a reboot');
set_setting(session($node), 'restart_after_crash', 'off');

# A killed postmaster saves nothing, so the board that it leaves has more history than the file.
add_finished_episode('killed');
kill_postmaster();
top_shows_episode_ok('killed', 'pg_fastps prefers the board of a killed postmaster to the older saved history');
$node->start;
server_has_whole_history_ok('the next start takes the history from the board of a killed postmaster');

# After a backend has crashed, two later postmasters are killed before they serve a client: the first (simulated) while
# it creates its board, and the second once it is up. --crash must go on showing the backend's crash.
my $crashed_session = session($node);
my $crashed_pid = $crashed_session->pid;
my $backend_crash = qr/First to die: .*PID $crashed_pid\b/;
bring_down_server('KILL', $crashed_pid);
create_unfinished_board();
like(scalar fastps($node, '--crash'), $backend_crash, 'the unfinished board of a later start does not hide a crash');
$node->start;
kill_postmaster();
like(scalar fastps($node, '--crash'),
	$backend_crash, 'a later postmaster that is killed before any client connects does not hide a crash');
$node->start;

# If a postmaster is killed before any client has connected, the next start discards its board. The history must survive
# that, even if the next start has saving turned off and then fails.
$node->restart;
kill_postmaster();
fail_start_with_setting('pg_fastpaths.save=off');
$node->start;
server_has_whole_history_ok(
	'the history survives killing a postmaster that had no clients, followed by a failed start with save=off');

# A loss of power kills the postmaster and empties shared memory, so that only the file is left.
$node->restart;
kill_postmaster();
simulate_reboot();
$node->start;
server_has_whole_history_ok('after a loss of power, the server has the history up to the last stop');

# ---- A full disk ----

# Every write to /dev/full fails with ENOSPC. The history must then stay in shared memory.
add_finished_episode('full_disk');
my $bytes_before_full_disk = slurp_file($history_file);
symlink '/dev/full', $temporary_file;
my @full_disk_lines = our_log_lines_during($node, sub { $node->stop });
is(scalar @full_disk_lines, 1, 'pg_fastpaths logs one line at a stop with a full disk');
like($full_disk_lines[0],
	qr/could not save its activity history.*No space left/, 'the log line about a full disk names the cause');
ok(history_file_equals($bytes_before_full_disk), 'a stop with a full disk leaves the older saved history unchanged');
top_shows_episode_ok('full_disk', 'pg_fastps reads the history that could not be saved');
is(fastps_exit_status('--crash'), $EXIT_ERROR, '--crash does not mistake a stop with a full disk for a crash');
$node->start;
server_has_whole_history_ok('the next start has the history that could not be saved');

# ---- Other settings and single-user mode ----

# The checks from here on look for this episode as a sign that the history is there.
my $latest_episode = $expected_episodes[-1];

# past_size is the amount of memory for the history. At a normal stop, a lower past_size would shrink the file, and
# save=off would remove it. A start that fails must do neither.
$node->stop;
my $bytes_before_failed_starts = slurp_file($history_file);
for my $setting ('pg_fastpaths.past_size=512kB', 'pg_fastpaths.save=off')
{
	fail_start_with_setting($setting);
	ok(history_file_equals($bytes_before_failed_starts),
		"a failed start with $setting leaves the saved history unchanged");
}

# pg_fastps normally prefers a board to the file, but an unfinished board (an empty file) has no history.
create_unfinished_board();
top_shows_episode_ok($latest_episode, 'an unfinished board does not hide the saved history');

# The file is loaded into a board that has less room for the history than the board that was saved.
$node->append_conf('postgresql.conf', 'pg_fastpaths.past_size = 512kB');
$node->start;
server_has_whole_history_ok('a start with less memory for the history keeps the history');
$node->stop;

# Single-user mode uses a board in anonymous memory, and must not save that board over the history.
my $bytes_before_single_user = slurp_file($history_file);
run_program('postgres', '--single', '-D', $node->data_dir, 'postgres');
ok(history_file_equals($bytes_before_single_user), 'single-user mode leaves the saved history unchanged');

# ---- Copies of the data directory ----

# A base backup and a cold copy both include the file, but the history in it describes the original server.
$node->backup_fs_cold('cold');
$node->start;
$node->backup('base');
for my $backup (qw(base cold))
{
	my $copy = PostgreSQL::Test::Cluster->new("from_$backup");
	$copy->init_from_backup($node, $backup);

	my ($stdout, $stderr, $status) = fastps($copy, '--top');
	is($stdout, '', "$backup backup: pg_fastps prints none of the original's history");
	like($stderr,
		qr/written in another data directory/,
		"$backup backup: pg_fastps says that the history is from another data directory");
	is($status, $EXIT_ERROR, "$backup backup: pg_fastps exits with an error");

	my @lines = our_log_lines_during($copy, sub { $copy->start });
	is(scalar @lines, 1, "$backup backup: pg_fastpaths logs one line at the start");
	like($lines[0],
		qr/ignores the saved activity history.*another data directory/,
		"$backup backup: the log says why the saved history is ignored");
	is(episode_names($copy), 'NULL', "$backup backup: the server has none of the original's episodes");

	my $rejected_file = $copy->data_dir . '/pg_stat/pg_fastpaths.history.rejected';
	like(scalar run_program('pg_fastps', '--from', $rejected_file, '--top', '--by', 'app'),
		qr/$latest_episode/, "$backup backup: --from reads the history that the server rejected");
	$copy->stop;
}

# A copy is recognized by its inodes, which a rename does not change.
$node->stop;
my $renamed_directory = $node->data_dir . '.renamed';
rename $node->data_dir, $renamed_directory;
like(scalar run_program('pg_fastps', '-D', "$renamed_directory/", '--top', '--by', 'app'),
	qr/$latest_episode/, 'a renamed data directory keeps its history');
rename $renamed_directory, $node->data_dir;

# ---- Damaged files ----

# The server rejects a file whose header it cannot use. If only a block is damaged, the server loads the other blocks.
# The offsets 70 and 100 are arbitrary places within the first block and the header, which both have a checksum.
my @damage_cases = (
	{
		name => 'a changed block',
		damage => sub { overwrite_history_file_at($HEADER_SIZE + 70, 'xyz') },
		log_message => qr/left out 1 damaged/,
		loads_other_blocks => 1,
	},
	{
		name => 'a changed header',
		damage => sub { overwrite_history_file_at(100, 'x') },
		log_message => qr/it is damaged/,
	},
	{
		name => 'a newer format',
		damage => sub { overwrite_history_file_at($FORMAT_VERSION_OFFSET, pack('L', 99)) },
		log_message => qr/newer version/,
	},
	{
		name => 'a truncated file',
		damage => sub { truncate $history_file, (-s $history_file) - $BLOCK_SIZE },
		log_message => qr/left out 1 damaged/,
		loads_other_blocks => 1,
	},
	{
		name => 'an empty file',
		damage => sub { truncate $history_file, 0 },
		log_message => qr/it is damaged/,
	});

# The header has the file's own inode number, and the server replaces the file at each stop. A hard link keeps the
# original inode, so that each case can begin with a file that the server does not take for a copy.
my $intact_bytes = slurp_file($history_file);
my $hard_link = $node->basedir . '/original.history';
link $history_file, $hard_link;
for my $case (@damage_cases)
{
	unlink $history_file;
	link $hard_link, $history_file;
	overwrite_history_file_at(0, $intact_bytes);
	$case->{damage}->();
	like(fastps_stderr('--top', '--since', '-1h'), qr/damaged|format version 99/, "pg_fastps reports $case->{name}");

	my @lines = our_log_lines_during($node, sub { $node->start });
	is(scalar @lines, 1, "pg_fastpaths logs one line about $case->{name}");
	like($lines[0], $case->{log_message}, "the log line about $case->{name} names the cause");
	if ($case->{loads_other_blocks})
	{
		isnt(episode_names($node), 'NULL', "the server loads the rest of the history despite $case->{name}");
	}
	$node->stop;
}

# ---- Each released file format ----

# A fixture is a saved history in test/saved_histories, with a .txt file beside it. In that file, a line with "$ " and
# the arguments for pg_fastps is followed by the expected output. Returns a hash from the arguments to the output.
sub expected_outputs_for
{
	my ($fixture) = @_;
	my $transcript = slurp_file($fixture =~ s/history$/txt/r);
	my %output_by_arguments;
	for my $section (split /^\$ /m, $transcript)
	{
		next if $section eq '';
		my ($arguments, $output) = split /\n/, $section, 2;
		$output_by_arguments{$arguments} = $output;
	}
	return %output_by_arguments;
}

# Replaces the saved history with a fixture, and changes the header to say that this server wrote the file here.
sub install_fixture
{
	my ($fixture) = @_;
	my $system_identifier = substr slurp_file($history_file), $SYSTEM_IDENTIFIER_OFFSET, 8;
	copy($fixture, $history_file);

	my ($directory_device, $directory_inode) = stat $node->data_dir;
	my (undef, $file_inode) = stat $history_file;
	my $header = substr slurp_file($history_file), 0, $HEADER_SIZE;
	substr($header, $SYSTEM_IDENTIFIER_OFFSET, 8) = $system_identifier;
	substr($header, $LOCATION_OFFSET, 24) = pack 'Q3', $directory_device, $directory_inode, $file_inode;

	# The checksum is computed with a zero in its own place.
	substr($header, $CHECKSUM_OFFSET, 4) = pack 'L', 0;
	substr($header, $CHECKSUM_OFFSET, 4) = pack 'L', crc32($header);
	overwrite_history_file_at(0, $header);
	return;
}

# A file of each format must give the same output when pg_fastps reads it directly and when a server has loaded it.
for my $fixture (glob 'test/saved_histories/*.history')
{
	my %expected_output = expected_outputs_for($fixture);
	for my $arguments (sort keys %expected_output)
	{
		my $output = run_program('pg_fastps', '--from', $fixture, split(' ', $arguments));
		is($output, $expected_output{$arguments}, "--from $fixture gives the expected output for $arguments");
	}

	install_fixture($fixture);
	$node->start;
	for my $arguments (sort keys %expected_output)
	{
		my $output = fastps($node, split(' ', $arguments));
		is($output, $expected_output{$arguments},
			"a server that has loaded $fixture gives the expected output for $arguments");
	}
	$node->stop;
}
my $current_format = unpack 'L', substr(slurp_file($history_file), $FORMAT_VERSION_OFFSET, 4);
ok(-e "test/saved_histories/$current_format.history", 'the format that the server writes has a fixture');

# ---- Without a collector ----

# With no worker slot the collector cannot start, so the server has only the history that it loaded.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
eventually_like(sub { fastps_stderr('--top') },
	qr/collector is not running/, 'pg_fastps warns when no collector is adding to the history');
$node->stop;
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');

# ---- pg_fastpaths.save ----

# The setting is turned off by a reload, while a file from the previous stop exists.
$node->start;
set_setting(session($node), 'pg_fastpaths.save', 'off');
$node->stop;
ok(!-e $history_file, 'with pg_fastpaths.save off, a stop removes the saved history');
$node->start;
is(episode_names($node), 'NULL', 'with pg_fastpaths.save off, the server has no episodes after a restart');

done_testing();

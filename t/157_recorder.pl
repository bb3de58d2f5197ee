# Tests the recorder, pg_fastps --record, which copies a server's activity history into an SQLite file. The recorder
# must lose nothing, delete only what its limits call for, and either make progress or say why it cannot. The test runs
# it against a live server, and reads the recordings with sqlite3.
#
# The server keeps the history on the board (our shared memory segment). It has a timeline, with a row for each second,
# samples of all processes, and episodes: the statements, waits and idle transactions that lasted at least a second.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use File::Copy 'copy';
use Test::More;

plan skip_all => 'this needs sqlite3' unless has_program('sqlite3');

$ENV{TZ} = 'UTC';

# A small past_size gives the history little room on the board.
my $node =
  start_node('recorder', 'restart_after_crash = on', 'max_connections = 100', 'pg_fastpaths.past_size = 512kB');
my $monitor = session($node);
my $board = $monitor->query('SELECT board FROM pg_fast_info');
my $directory = $node->basedir;

# At most one recorder runs in the background at a time.
my $recorder;
my $recorder_stderr;

END
{
	local $?;
	$recorder->kill_kill if $recorder;
}

sub start_recorder
{
	my ($recording) = @_;
	$recorder_stderr = '';
	my @command = ('pg_fastps', '-D', $node->data_dir, '--record', $recording);
	$recorder = IPC::Run::start(\@command, '2>', \$recorder_stderr);
	return;
}

sub recorder_pid
{
	return $recorder->{KIDS}[0]{PID};
}

# Returns all that the running recorder has written to its standard error so far.
sub read_recorder_stderr
{
	$recorder->pump_nb;
	return $recorder_stderr;
}

sub stop_recorder
{
	$recorder->signal('TERM');
	$recorder->finish;
	return;
}

# Waits for the recorder to exit by itself, and returns its exit status.
sub wait_for_recorder_exit
{
	wait_for_exit(recorder_pid());
	$recorder->finish;
	my $wait_status = $recorder->full_result(0);    # of the first and only child
	return $wait_status >> 8;
}

# Waits until the recording has a second that began after this call.
sub wait_for_recording
{
	my ($recording) = @_;
	my $now = time;
	wait_until(
		"$recording has caught up",
		sub {
			return 0 unless -s $recording;
			my $last_second = sqlite($recording, 'SELECT max(at) FROM timeline') || 0;
			return $last_second > $now;
		});
	return;
}

# Runs pg_fastps to its end, and returns a hash of its stdout, stderr and exit status.
sub run_fastps
{
	my (@arguments) = @_;
	my ($stdout, $stderr, $status) = run_program('pg_fastps', @arguments);
	return { stdout => $stdout, stderr => $stderr, status => $status };
}

sub record_once
{
	my ($recording, @options) = @_;
	return run_fastps('-D', $node->data_dir, '--record', $recording, '--once', @options);
}

# Checks that a result of run_fastps is an error with the expected message. $request is used in the test names.
sub refused_ok
{
	my ($result, $message, $request) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($result->{status}, 2, "$request is refused with status 2");
	like($result->{stderr}, $message, "pg_fastps says why $request is refused");
	return;
}

# ---- More episodes than the board has room for ----

# Ninety sessions queue for one table, each with a long, distinct text. Their episodes do not all fit on the board.
my $QUEUE_LENGTH = 90;
$monitor->query('CREATE TABLE orders (a int)');
my $holder = session($node);
my @waiters = map { session($node, application_name => 'web') } 1 .. $QUEUE_LENGTH;
my $statement_number = 0;

sub next_long_statement
{
	$statement_number++;
	my @columns = map { "a AS column_${statement_number}_of_$_" } 1 .. 40;
	return 'SELECT ' . join(', ', @columns) . ' FROM orders';
}

# Blocks all the waiters, and returns when each wait has lasted long enough to be an episode.
sub start_lock_queue
{
	$holder->query('BEGIN; LOCK orders');
	$_->start(next_long_statement()) for @waiters;
	wait_for($monitor, "SELECT count(*) = $QUEUE_LENGTH AND max(since) < now() - interval '1.1 s' FROM pg_fast_waits");
	wait_for_history_to_catch_up($monitor);
	return;
}

# Lets the waiters finish. Returns the time just before the lock was released, in microseconds since 1970.
sub release_lock_queue
{
	my $release_time = $monitor->query('SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint');
	$holder->query('COMMIT');
	$_->finish for @waiters;
	wait_for_collector_cycle($monitor);
	return $release_time;
}

# Counts the recorded waits of the queue that was released at this time. A wait counts only if it has a text and an end.
sub count_complete_waits
{
	my ($recording, $release_time) = @_;
	return sqlite($recording, <<"SQL");
SELECT count(query) FROM episodes
WHERE application_name = 'web' AND began_us < $release_time AND ended_us >= $release_time
SQL
}

# The table "thinned" has a row for each period in which the recording lacks some episodes.
sub count_incomplete_periods
{
	my ($recording) = @_;
	return sqlite($recording, 'SELECT count(*) FROM thinned');
}

# Returns the warnings of --at for the time half a second before a queue was released.
sub warnings_during_queue
{
	my ($recording, $release_time) = @_;
	my $half_second_in_microseconds = 500_000;
	return run_fastps('--from', $recording, '--at', $release_time - $half_second_in_microseconds)->{stderr};
}

# A recorder that keeps up gets each episode as it ends, even if the board then drops that episode. The board has no
# room for the episodes of two queues.
my $busy_recording = "$directory/episodes.db";
start_recorder($busy_recording);
wait_for_recording($busy_recording);
my @recorded_release_times;
my $incomplete_periods_during_last_queue;
for (1 .. 2)
{
	start_lock_queue();
	wait_for_recording($busy_recording);
	$incomplete_periods_during_last_queue = count_incomplete_periods($busy_recording);
	push @recorded_release_times, release_lock_queue();
}
wait_for_recording($busy_recording);

my $episodes_on_board = $monitor->query("SELECT count(*) FROM pg_fast_episodes() WHERE application_name = 'web'");
cmp_ok($episodes_on_board, '<', 2 * $QUEUE_LENGTH, 'the board has dropped some episodes of two long queues');
for my $queue (1 .. 2)
{
	is(count_complete_waits($busy_recording, $recorded_release_times[ $queue - 1 ]),
		$QUEUE_LENGTH, "a recorder that keeps up has every wait of queue $queue in full");
}
is($incomplete_periods_during_last_queue,
	1, 'while unfinished episodes do not fit on the board, the recording notes that episodes are missing');
is(count_incomplete_periods($busy_recording),
	0, 'after all episodes have ended, the recording no longer notes that episodes are missing');

# The recorder is suspended during nine more queues, which is enough for the board to drop episodes of the first queue
# before the recorder has read them.
kill 'STOP', recorder_pid();
my @missed_release_times;
for (1 .. 9)
{
	start_lock_queue();
	push @missed_release_times, release_lock_queue();
}
kill 'CONT', recorder_pid();
wait_for_recording($busy_recording);
cmp_ok(count_complete_waits($busy_recording, $missed_release_times[0]),
	'<', $QUEUE_LENGTH, 'a recorder that falls far behind loses episodes');
like(warnings_during_queue($busy_recording, $missed_release_times[0]),
	qr/no room for all episodes/, '--at warns of missing episodes for a time at which the recorder was behind');
unlike(warnings_during_queue($busy_recording, $recorded_release_times[0]),
	qr/no room/, '--at does not warn of missing episodes for a time at which the recorder kept up');
end_sessions($holder, @waiters);

# ---- File locks and copies ----

# The recorder, which is still running, keeps other writers out with flock() on a separate file.
my (undef, $recording_inode) = stat $busy_recording;
my (undef, $lock_file_inode) = stat "$busy_recording-lock";
my $kernel_locks = slurp_file('/proc/locks');
like($kernel_locks, qr/FLOCK.*:$lock_file_inode /, 'the recorder holds a flock on the lock file');
unlike($kernel_locks, qr/FLOCK.*:$recording_inode /, 'the recorder holds no flock on the recording itself');

symlink $busy_recording, "$directory/link.db";
refused_ok(record_once("$directory/link.db"),
	qr/another pg_fastps is recording/, 'a second recorder that names the recording by a symbolic link');
refused_ok(run_fastps('--normalize', $busy_recording),
	qr/another pg_fastps is recording/, '--normalize on a recording that is being written');

# The live recording is copied in three ways, into a directory whose name has characters that are special in SQLite's
# URIs. --from must read each copy without creating a file beside it. The recorder is suspended while its files are
# copied, so that they match each other.
my $archive = "$directory/an archive?#%41";
mkdir $archive;
sqlite($busy_recording, ".backup '$archive/backup.db'");
kill 'STOP', recorder_pid();
copy("$busy_recording$_", "$archive/with_wal.db$_") for '', '-wal';
copy("$busy_recording$_", "$archive/with_wal_and_shm.db$_") for '', '-wal', '-shm';
kill 'CONT', recorder_pid();

sub list_archive
{
	opendir my $handle, $archive or die "$archive: $!";
	return [ sort readdir $handle ];
}

my $files_before_reading = list_archive();
for my $access ({ name => 'read-only', mode => 0555 }, { name => 'writable', mode => 0755 })
{
	chmod $access->{mode}, $archive;
	for my $copy (qw(backup.db with_wal.db with_wal_and_shm.db))
	{
		my $result = run_fastps('--from', "$archive/$copy", '--top');
		is($result->{status}, 0, "--from succeeds on $copy in a $access->{name} directory");
		like($result->{stdout}, qr/FROM orders/, "--from shows the statements of $copy in a $access->{name} directory");
	}
	is_deeply(list_archive(), $files_before_reading, "--from leaves no file behind in a $access->{name} directory");
}
stop_recorder();

# ---- The recorder makes progress or says why it cannot ----

# Each of the recorder's files is removed in turn. The recorder must not go on with a file that no longer has a name.
for my $suffix ('', '-wal', '-lock')
{
	my $recording = "$directory/removed$suffix.db";
	my $removed_file = "$recording$suffix";
	start_recorder($recording);
	wait_for_recording($recording);
	unlink $removed_file;
	is(wait_for_recorder_exit(), 2, "the recorder exits with status 2 when RECORDING$suffix is removed");
	like($recorder_stderr, qr/\Q$removed_file\E was removed/, "the recorder says that RECORDING$suffix was removed");
}

# After a crash, the restarted server takes over the history of the old board and truncates the old board. gdb holds
# the recorder at the start of a read of the old board until the truncation is done.
my $restart_recording = "$directory/restarts.db";
start_recorder($restart_recording);
wait_for_recording($restart_recording);
SKIP:
{
	skip 'gdb cannot attach under emulation', 2 if $ENV{EMULATOR};
	my $at_breakpoint_file = "$directory/at_breakpoint";
	my $resume_file = "$directory/resume";
	my ($gdb, $gdb_output) = attach_gdb(
		recorder_pid(),
		['tbreak fastpaths::platform::try_reading_segment'],
		"shell touch '$at_breakpoint_file'; until [ -e '$resume_file' ]; do sleep 0.05; done");
	skip 'gdb cannot attach here', 2 if $$gdb_output =~ /ptrace: /;
	wait_until('the recorder has reached the breakpoint', sub { -e $at_breakpoint_file });

	my $full_board_size = -s $board;
	my $old_board = "$board.crash";
	kill 'KILL', $monitor->pid;
	wait_for_restart($node, 1);
	wait_until(
		'the history has been removed from the old board',
		sub {
			my $is_truncated = (-s $old_board) < $full_board_size / 2;
			my $text_from_first_queue = qr/column_1_of/;
			return $is_truncated && slurp_file($old_board) !~ $text_from_first_queue;
		});

	append_to_file($resume_file, '');
	$gdb->finish;
	wait_for_recording($restart_recording);
	unlike(read_recorder_stderr(),
		qr/truncated/, 'the recorder reports no error when the old board is truncated during a read');
	is(sqlite($restart_recording, 'SELECT sum(starts) FROM timeline'),
		2, "the recording has both the server's first start and the start after the crash");
}
stop_recorder();

# A recorder is started while the server is down. It can get the last statement only from the saved history, the file
# that the server writes when it stops.
session($node)->query('SELECT pg_sleep(1.2) AS before_the_stop');
$node->stop;
start_recorder($restart_recording);
eventually_like(\&read_recorder_stderr,
	qr/waiting for the server/, 'a recorder that starts while the server is down says that it is waiting');
is(sqlite($restart_recording, "SELECT count(*) FROM episodes WHERE query LIKE '%before_the_stop'"),
	1, 'a recorder that starts while the server is down records the saved history');

# The server loads the saved history, which the recorder has already recorded. The table "repeats" would have a row for
# each second that was recorded twice.
$node->start;
wait_for_recording($restart_recording);
like(read_recorder_stderr(), qr/the server is back/, 'a waiting recorder says when the server has started');
is(sqlite($restart_recording, 'SELECT count(*) FROM repeats'), 0, 'no second of the saved history is recorded twice');

# A restart takes a fraction of a second, so after some of these restarts the server samples a second that was also
# sampled before the restart. The recorder must not conclude that the clock was set back, and add a row to "repeats".
$node->append_conf('postgresql.conf', 'pg_fastpaths.save = off');
for (1 .. 5)
{
	$node->restart;
	wait_for_recording($restart_recording);
}
is(sqlite($restart_recording, 'SELECT count(*) FROM repeats'),
	0, 'a quick restart without a saved history is not mistaken for a step of the clock');
$node->append_conf('postgresql.conf', 'pg_fastpaths.save = on');

# An upgrade is simulated by changing the layout version of the restarted server's board while the recorder is
# suspended. The layout version has the same offset in every release.
my $LAYOUT_VERSION_OFFSET = 16;
kill 'STOP', recorder_pid();
$node->restart;
open my $board_handle, '+<:raw', $board or die "$board: $!";
seek $board_handle, $LAYOUT_VERSION_OFFSET, 0;
print $board_handle pack('L', 999);
close $board_handle;
kill 'CONT', recorder_pid();
is(wait_for_recorder_exit(), 2, "the recorder exits with status 2 when an upgrade changes the board's layout");
like($recorder_stderr, qr/layout version 999/, 'the recorder names the layout version that it cannot read');

# This restart replaces the board whose layout version was changed.
$node->restart;

# While a recorder runs, the server is restarted without our library, so there is no board to wait for.
start_recorder($restart_recording);
wait_for_recording($restart_recording);
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
is(wait_for_recorder_exit(), 2, 'the recorder exits with status 2 when the server restarts without the library');
like($recorder_stderr,
	qr/shared_preload_libraries/, 'the recorder points to shared_preload_libraries when the library is not loaded');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_fastpaths'");
$node->restart;

# ---- Limits of age and size ----

sub add_old_timeline_row
{
	my ($recording, $age_in_days) = @_;
	sqlite($recording, "INSERT INTO timeline (at, seconds) VALUES (unixepoch() - $age_in_days * 86400, 1)");
	return;
}

sub count_rows_older_than_a_day
{
	my ($recording) = @_;
	return sqlite($recording, 'SELECT count(*) FROM timeline WHERE at < unixepoch() - 86400');
}

# A recording stores its limits. This one keeps 90 days, and gets rows that are 20, 40 and 100 days old. The default
# of 7 days would delete all three.
my $limited_recording = "$directory/limits.db";
record_once($limited_recording, '--keep', '90d', '--max-size', '5GB');
add_old_timeline_row($limited_recording, $_) for 20, 40, 100;
my $without_flags = record_once($limited_recording);
is($without_flags->{status}, 0, 'a recording can be continued without --keep or --max-size');
is($without_flags->{stdout}, '', 'continuing a recording prints nothing to standard output');
is($without_flags->{stderr}, '', 'continuing a recording prints nothing to standard error');
is(count_rows_older_than_a_day($limited_recording),
	2, 'a continued recording applies its stored --keep of 90 days, which leaves two of the old rows');
is(sqlite($limited_recording, 'SELECT max_bytes FROM settings'),
	5 * 1024**3, 'a continued recording retains its stored --max-size');

# "6M" could mean minutes or months, and a wrong guess would delete data.
refused_ok(record_once($limited_recording, '--keep', '6M'), qr/M is ambiguous/, '--keep 6M');
record_once($limited_recording, '--keep', '30d');
is(count_rows_older_than_a_day($limited_recording), 1, '--keep 30d lowers the stored limit, which leaves one old row');

# ---- Migration from format 1 ----

# Format 1 is the file format of release 0.2.0. The fixture is from another server, so the recorder must not touch it.
my $old_recording = "$directory/format_1.db";
copy('test/recordings/1.db', $old_recording);
my $original_bytes = slurp_file($old_recording);
refused_ok(record_once($old_recording), qr/another server/, "continuing another server's recording of format 1");
ok(slurp_file($old_recording) eq $original_bytes, 'a refused recording of format 1 is left unchanged');

# The fixture is changed to belong to this server. It also gets a very old row, which any limit of age would delete.
my $system_identifier = query($node, 'SELECT system_identifier FROM pg_control_system()');
my $data_directory = $node->data_dir;
sqlite($old_recording, "UPDATE server SET system_identifier = $system_identifier, data_directory = '$data_directory'");
add_old_timeline_row($old_recording, 20000);
my $last_old_second = sqlite($old_recording, 'SELECT max(at) FROM timeline');
my $old_rows_query = <<"SQL";
SELECT * FROM timeline WHERE at <= $last_old_second;
SELECT * FROM samples WHERE at <= $last_old_second;
SELECT * FROM episodes WHERE began_us <= $last_old_second * 1000000
SQL
my $rows_before_migration = sqlite($old_recording, $old_rows_query);

# A migration fails halfway if one of the tables that it creates exists already. It must then be rolled back.
my $conflicting_recording = "$directory/conflicting.db";
copy($old_recording, $conflicting_recording);
sqlite($conflicting_recording, 'CREATE TABLE repeats (x)');
is(record_once($conflicting_recording)->{status}, 2, 'the recorder exits with status 2 when a migration fails');
is(sqlite($conflicting_recording, 'PRAGMA user_version'), 1, 'a failed migration leaves the format version at 1');
is(sqlite($conflicting_recording, "SELECT count(*) FROM sqlite_master WHERE name = 'settings'"),
	0, 'a failed migration leaves no settings table behind');

# Without that conflict, recording to the file migrates it.
my $migration = record_once($old_recording);
is($migration->{status}, 0, 'a recording of format 1 can be continued');
like($migration->{stderr},
	qr/does not say how long it was to be kept/, 'a migration warns that format 1 has no stored limit of age');
like($migration->{stderr}, qr/passwords.*--normalize/, 'a migration says how to remove passwords from the file');
is( sqlite($old_recording, 'PRAGMA user_version'),
	sqlite($limited_recording, 'PRAGMA user_version'),
	'a migrated recording has the format version of a new recording');
my $schema_query = 'SELECT sql FROM sqlite_master ORDER BY name';
is( sqlite($old_recording, $schema_query),
	sqlite($limited_recording, $schema_query),
	'a migrated recording has the schema of a new recording');
is(sqlite($old_recording, $old_rows_query), $rows_before_migration, 'a migration leaves all old rows unchanged');
cmp_ok(sqlite($old_recording, 'SELECT max(at) FROM timeline'),
	'>', $last_old_second, 'a migrated recording has the newly recorded seconds');

# Format 1 stored statements with their constants. pg_fastps must hide those even if the server has keep_constants on.
# The two times lie within the period that the fixture covers.
my @at_old_time = ('--from', $old_recording, '--at', '2026-12-26T12:59:21Z');
my @top_of_old_rows = ('--from', $old_recording, '--top', '--until', '2026-12-26T12:59:29Z');
like(run_fastps(@at_old_time)->{stdout}, qr/aid = \$1$/m, '--at normalizes the old statements of a migrated recording');
sqlite($old_recording, 'UPDATE settings SET keeps_constants = 1');
unlike(run_fastps(@at_old_time)->{stdout}, qr/aid = \d/, 'keep_constants does not expose the old constants in --at');
unlike(run_fastps(@top_of_old_rows)->{stdout},
	qr/aid = \d/, 'keep_constants does not expose the old constants in --top');

# ---- The memory that a report needs ----

# Writes a report on the whole recording, and returns the peak resident size of pg_fastps.
sub peak_kb_of_report
{
	my ($recording) = @_;
	my @report_command = ('pg_fastps', '--from', $recording, '--report', "$recording.html", '--since', '2000-01-01');
	my (undef, $stderr) = run_program('time', '-f', '%M', @report_command);
	my ($peak_kb) = $stderr =~ /(\d+)\n\z/;
	return $peak_kb;
}

# A report on a whole day saves memory by reading the table "minutes", which has the samples summed by minute. It must
# still do so after the first ten minutes have been downsampled into one timeline row. The day starts at an arbitrary
# Unix time, 1800000000, and has up to ten samples in each second.
SKIP:
{
	skip 'this needs the program time', 1 unless has_program('time');
	skip 'a sanitizer or an emulator uses memory of its own', 1 if $ENV{SANITIZE} || $ENV{EMULATOR};
	sqlite($limited_recording, <<'SQL');
DELETE FROM timeline;
DELETE FROM samples;
DELETE FROM minutes;
INSERT INTO timeline (at, seconds) SELECT value, 1 FROM generate_series(1800000000, 1800000000 + 86399);
INSERT INTO samples SELECT at, id, 1000 FROM timeline, (SELECT id FROM kinds LIMIT 10);
INSERT INTO minutes SELECT at / 60 * 60, kind, sum(backend_ms) FROM samples GROUP BY 1, 2
SQL
	my $kb_before_downsampling = peak_kb_of_report($limited_recording);

	sqlite($limited_recording, <<'SQL');
DELETE FROM timeline WHERE at BETWEEN 1800000001 AND 1800000599;
DELETE FROM samples WHERE at BETWEEN 1800000001 AND 1800000599;
UPDATE timeline SET seconds = 600 WHERE at = 1800000000
SQL
	my $kb_after_downsampling = peak_kb_of_report($limited_recording);
	cmp_ok($kb_after_downsampling, '<', 1.3 * $kb_before_downsampling,
		'one downsampled row does not make a report load the samples of every second');
}

done_testing();

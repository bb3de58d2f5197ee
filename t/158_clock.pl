# Tests that a step of the system clock deletes no activity history, and stops neither the server's sampling nor the
# recorder (pg_fastps --record, which copies the history into an SQLite file). The history has samples of all processes,
# and episodes: the statements, waits and idle transactions that lasted at least a second.
#
# The server and pg_fastps run under libfaketime, which changes their system clock but not their monotonic clock.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

my ($libfaketime) = glob '/usr/lib/*/faketime/libfaketime.so.1';
plan skip_all => 'this needs libfaketime and sqlite3' unless $libfaketime && has_program('sqlite3');
plan skip_all => 'libfaketime cannot be loaded into this server' if $ENV{SANITIZE} || $ENV{EMULATOR};

my $SECONDS_PER_DAY = 86400;

my $node = new_node('clock');
my $clock_file = $node->basedir . '/clock';
my $recording = $node->basedir . '/recording.db';

# A command with this prefix reads the offset of its clock from $clock_file each time that it asks for the time.
my @with_fake_clock = (
	'env',
	"LD_PRELOAD=$libfaketime",
	"FAKETIME_TIMESTAMP_FILE=$clock_file",
	'FAKETIME_NO_CACHE=1',
	'FAKETIME_DONT_FAKE_MONOTONIC=1',
	'NO_FAKE_STAT=1',
	'TZ=UTC');

my ($server, $recorder, $monitor);

END
{
	local $?;
	$recorder->kill_kill if $recorder;
	$server->kill_kill if $server;
}

# Sets the fake clock to the true time plus the offset. The file is renamed into place, so that no process reads it
# half written.
sub set_clock
{
	my ($offset_seconds) = @_;
	append_to_file("$clock_file.new", sprintf("%+d\n", $offset_seconds));
	rename "$clock_file.new", $clock_file;
	return;
}

sub count_logged_clock_steps
{
	my @messages = slurp_file($node->logfile) =~ /clock jump/g;
	return scalar @messages;
}

# Sets the clock of the running server, and waits until the server has noticed the step.
sub step_clock
{
	my ($offset_seconds) = @_;
	my $earlier_steps = count_logged_clock_steps();
	set_clock($offset_seconds);
	wait_until('the step of the clock is logged', sub { count_logged_clock_steps() > $earlier_steps });
	return;
}

sub start_server_and_recorder
{
	$server = IPC::Run::start([ @with_fake_clock, 'postgres', '-D', $node->data_dir ], '2>>', $node->logfile);
	$monitor = wait_until('the server accepts connections', sub { eval { session($node) } });
	$monitor->query('CREATE EXTENSION IF NOT EXISTS pg_fastpaths');
	$recorder = IPC::Run::start([ @with_fake_clock, 'pg_fastps', '-D', $node->data_dir, '--record', $recording ]);
	return;
}

sub stop_server_and_recorder
{
	for my $process ($recorder, $server)
	{
		$process->signal('INT');
		$process->finish;
	}
	return;
}

# Returns a query for the applications whose pg_sleep() was sampled for more than half a second.
sub sampled_applications_query
{
	my ($from_clause) = @_;
	return <<"SQL";
SELECT application_name FROM $from_clause
WHERE wait_event = 'PgSleep'
GROUP BY 1 HAVING sum(backend_ms) > 500
ORDER BY 1
SQL
}

# Each phase of the test runs one pg_sleep(), with the phase's name as its application_name.
my @phases;

# Runs the statement of a new phase. Then checks that the server and the recording have the statements of all phases.
sub run_phase_and_check_history
{
	my ($phase) = @_;
	push @phases, $phase;
	session($node, application_name => $phase)->query('SELECT pg_sleep(1.3)');
	my $expected = join "\n", sort @phases;

	# The argument NULL selects the whole history. By default, the functions start 15 minutes ago.
	my $server_episodes = <<'SQL';
SELECT application_name FROM pg_fast_episodes(NULL) WHERE wait_event = 'PgSleep' AND ended IS NOT NULL ORDER BY 1
SQL
	eventually_is(sub { $monitor->query($server_episodes) },
		$expected, "$phase: the server has the episode of every phase so far");

	my $server_samples = sampled_applications_query('pg_fast_samples(NULL)');
	eventually_is(sub { $monitor->query($server_samples) },
		$expected, "$phase: the server has the samples of every phase so far");

	my $recorded_episodes = <<'SQL';
SELECT application_name FROM episodes WHERE wait_event = 'PgSleep' AND ended_us IS NOT NULL ORDER BY 1
SQL
	eventually_is(sub { sqlite($recording, $recorded_episodes) },
		$expected, "$phase: the recording has the episode of every phase so far");

	# In a recording, a sample's application and wait event are in its sample group, a row of the table "kinds".
	my $recorded_samples = sampled_applications_query('samples JOIN kinds ON kind = id');
	eventually_is(sub { sqlite($recording, $recorded_samples) },
		$expected, "$phase: the recording has the samples of every phase so far");
	return;
}

# Runs pg_fastps --top under the fake clock, and returns what run_program returns.
sub top_by_application
{
	my (@arguments) = @_;
	return run_program(@with_fake_clock, 'pg_fastps', '--top', '--by', 'app', @arguments);
}

set_clock(0);
start_server_and_recorder();
run_phase_and_check_history('true_time');

# The clock steps forward by 30 days (2592000 seconds). All that has been recorded then seems older than the recorder's
# default --keep of 7 days.
step_clock(30 * $SECONDS_PER_DAY);
like(slurp_file($node->logfile), qr/system clock jump forward by 2592000 seconds/, 'the server logs a step forward');
run_phase_and_check_history('ahead');

# A lock wait begins while the clock is ahead, and continues after the clock has been corrected.
$monitor->query('CREATE TABLE orders ()');
my $holder = session($node);
my $waiter = session($node);
my $holder_pid = $holder->pid;
my $waiter_pid = $waiter->pid;
$holder->query('BEGIN; LOCK orders');
$waiter->start('TABLE orders');
wait_for_lock($monitor, $waiter_pid);
step_clock(0);
like(slurp_file($node->logfile), qr/system clock jump back by 2592000 seconds/, 'the server logs a step back');

# The wait's episode must be open, and must not begin in the future. The column held_up_by lists the blockers.
my $open_wait_query = <<"SQL";
SELECT waits_for, held_up_by FROM pg_fast_episodes() WHERE ended IS NULL AND began < now() AND pid = $waiter_pid
SQL
eventually_is(
	sub { $monitor->query($open_wait_query) },
	"AccessShareLock on orders|{$holder_pid}",
	'after a step back, the episode of an ongoing lock wait still has its lock and its blocker');
end_sessions($holder, $waiter);
run_phase_and_check_history('corrected');

# The history has rows that are dated 30 days ahead. Without --until, the window of --top must end at the row that was
# sampled last, and so show the phase "corrected".
like(scalar top_by_application('-D', $node->data_dir),
	qr/corrected/, "the default window on the server's history ends at the last sample, not in the future");
like(scalar top_by_application('--from', $recording),
	qr/corrected/, 'the default window on the recording ends at the last sample, not in the future');
is($monitor->query("SELECT count(*) FROM pg_fast_episodes(NULL) WHERE ended - began > interval '1 hour'"),
	0, 'no episode spans a step of the clock');

# The clock is set back to the first second of the history, so that it shows seconds that were already sampled.
my $first_second = $monitor->query('SELECT extract(epoch FROM min(at))::bigint FROM pg_fast_timeline(NULL)');
step_clock($first_second - time);
run_phase_and_check_history('repeated');
cmp_ok(sqlite($recording, 'SELECT count(*) FROM repeats'),
	'>', 0, 'the recording notes the seconds that the clock showed twice');
stop_server_and_recorder();

# The server has saved its history to a file at the stop. Once the recorder has added the last seconds from that file,
# the recording and the file must both count each sample exactly once.
my @whole_history_as_json = ('--since', '2001-01-01', '--until', '2999-01-01', '--json');
run_program('pg_fastps', '-D', $node->data_dir, '--record', $recording, '--once');
my ($saved_sums) = top_by_application('-D', $node->data_dir, @whole_history_as_json);
my ($recorded_sums, $warnings) = top_by_application('--from', $recording, @whole_history_as_json);
is_deeply(decode_json($recorded_sums), decode_json($saved_sums), 'the recording has the sums of the saved history');
like($warnings, qr/clock was set back/, 'pg_fastps warns when its window has seconds that the clock showed twice');

# The clock steps forward, and then back, while neither the server nor the recorder is running.
set_clock(400 * $SECONDS_PER_DAY);
start_server_and_recorder();
run_phase_and_check_history('started_ahead');
stop_server_and_recorder();

set_clock(-400 * $SECONDS_PER_DAY);
start_server_and_recorder();
run_phase_and_check_history('started_behind');
like(slurp_file($node->logfile),
	qr/found the system clock \d+ seconds behind/, 'a starting server logs that the clock is behind its history');
stop_server_and_recorder();

# Pruning keeps the last keep_seconds of recorded time, in the order of recording. It finds that order in the table
# "runs", where a run is a period of sampling without a restart or a step of the clock.
#
# The real runs last only seconds. The first run is extended backwards by two hours, and the recording is told to keep
# one hour, so about one of the added hours must be deleted. The clock is still 400 days behind, so the rows to delete
# have later times than the rows that were recorded last.
my $first_run_start = sqlite($recording, 'SELECT since FROM runs ORDER BY id LIMIT 1');
my $first_added_second = $first_run_start - 7200;
my $last_added_second = $first_run_start - 1;
sqlite($recording, <<"SQL");
UPDATE runs SET since = since - 7200 WHERE id = 1;
UPDATE settings SET keep_seconds = 3600;
INSERT INTO timeline (at, seconds) SELECT value, 1 FROM generate_series($first_added_second, $last_added_second)
SQL
start_server_and_recorder();
run_phase_and_check_history('pruned');
my $added_hours_left = sqlite($recording,
	"SELECT round(count(*) / 3600.0) FROM timeline WHERE at BETWEEN $first_added_second AND $last_added_second");
is($added_hours_left, '1.0', 'pruning deletes the rows that were recorded first, whatever the clock showed');
stop_server_and_recorder();

done_testing();

# Tests how pg_fastps answers questions about the activity history of a live server, a killed server and a recording.
# A server keeps its history of sampled activity on the board (our shared memory segment). A recording is an SQLite file
# into which the recorder, pg_fastps --record, copies that history.
#
# The answers are compared with the SQL functions and with each other. This file also tests that a recording stays
# intact when the server or the recorder is killed, when the disk is full, and when old rows are pruned.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use File::Copy 'copy';
use JSON::PP 'decode_json';

plan skip_all => 'this needs sqlite3' unless has_program('sqlite3');
$ENV{TZ} = 'UTC';

my $node = start_node('recordings', 'restart_after_crash = on');
my $monitor = session($node);

# The space and the question mark are special in the URIs that SQLite takes as file names.
my $recording = $node->basedir . '/a recording?.db';
my $recorder_errors = '';

sub start_recorder
{
	return IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--record', $recording ], '2>', \$recorder_errors);
}

# Waits until the recording has a second that begins after this call. The table "timeline" has a row for each second.
sub wait_for_recorder
{
	my $now = time;
	return wait_until(
		'the recorder has caught up',
		sub {
			return 0 unless -s $recording;
			my $latest_second = sqlite($recording, 'SELECT max(at) FROM timeline') || 0;
			return $latest_second > $now;
		});
}

# Checks that pg_fastps has refused a request, with a message that matches $cause. $request is a description for the
# test names. The last three arguments are what run_program() returned.
sub refused_ok
{
	my ($request, $cause, $output, $error, $status) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like($error, qr/\Apg_fastps: .*$cause/s, "the refusal of $request gives the cause");
	is($output, '', "the refusal of $request prints no result");
	is($status, 2, "the refusal of $request has the exit status 2");
	return;
}

# Checks that pg_fastps has succeeded without any output. The last three arguments are what run_program() returned.
sub silent_success_ok
{
	my ($request, $output, $error, $status) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($status, 0, "$request succeeds");
	is($output, '', "$request prints no result");
	is($error, '', "$request prints no message");
	return;
}

# Checks that a recording counts each second once. The table "minutes" has the rows of "samples", summed by minute.
sub no_second_twice_ok
{
	my ($file, $description) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $overlapping_rows = 'SELECT count(*) FROM timeline a JOIN timeline b ON b.at > a.at AND b.at < a.at + a.seconds';
	is(sqlite($file, $overlapping_rows), 0, "no rows of the timeline overlap in $description");
	my $difference = 'SELECT (SELECT sum(backend_ms) FROM samples) - (SELECT sum(backend_ms) FROM minutes)';
	is(sqlite($file, $difference), 0, "the minutes add up to the samples in $description");
	return;
}

my $recorder = start_recorder();

# ---- Questions to a live server ----

# An idle transaction blocks an ALTER TABLE, which blocks a reader. The questions are asked after that queue has ended.
my $before_queue = time;
my ($blocker, $alter, $reader) = create_lock_queue($node, $monitor);
my ($blocker_pid, $alter_pid, $reader_pid) = map { $_->pid } $blocker, $alter, $reader;
my $during_queue = $monitor->query("SELECT now() - interval '0.2 s'");    # both waits are at least 1.5 s old by now
wait_for_history_to_catch_up($monitor);
$blocker->query('COMMIT');
$_->finish for $alter, $reader;
wait_for_history_to_catch_up($monitor);
my $after_queue = utc_timestamp(time);

my $blocker_line = qr/$blocker_pid +report .* idle in transaction .*\n/;
my $alter_line = qr/ \\_ $alter_pid +migrate .* AccessExclusiveLock on orders +ALTER TABLE orders .*\n/;
my $reader_line = qr/ {5}\\_ $reader_pid +web .*\n/;
like(
	scalar fastps($node, '--at', $during_queue, '--blockers'),
	qr/\APID .*\n$blocker_line$alter_line$reader_line\z/,
	'--at --blockers shows the tree of a lock queue that has ended');

# --at lists the episodes at a time: the statements, waits and idle transactions that lasted at least a second. The
# server turns the JSON back into rows, with the column list from the result type "TABLE(...)" of pg_fast_episodes().
# The count leaves out the monitor, because on a slow machine its own statement can be an episode too.
my $episode_columns = $monitor->query("SELECT pg_get_function_result('pg_fast_episodes'::regproc)") =~ s/^TABLE//r;
my $episodes_json = fastps($node, '--at', $during_queue, '--json');
my $json_rows = "json_to_recordset(\$json\$$episodes_json\$json\$) episode $episode_columns";
my $sql_rows = "pg_fast_episodes('$during_queue', '$during_queue'::timestamptz + '1 us') episode";
is($monitor->query("SELECT count(*) FROM $json_rows WHERE pid <> pg_backend_pid()"),
	3, '--at --json has a row for each session of the queue');
is( $monitor->query("SELECT episode::text FROM $json_rows ORDER BY pid"),
	$monitor->query("SELECT episode::text FROM $sql_rows ORDER BY pid"),
	'--at --json has the rows of pg_fast_episodes()');

my $with_lowercase_t = $during_queue =~ s/ /t/r;
my $as_log_line = $during_queue =~ s/\+.*/ UTC [1] LOG:  x/r;
my ($as_time_of_day) = $during_queue =~ / ([\d:.]+)/;
for my $time ($with_lowercase_t, $as_log_line, $as_time_of_day)
{
	my $listed_pid = fastps($node, '--at', $time, '-o', 'pid=', '-p', $reader_pid);
	is($listed_pid =~ s/\s//gr, $reader_pid, "--at accepts the time $time");
}
for my $since ('-15m', '1 HOUR ago')
{
	like(
		scalar fastps($node, '--top', '--since', $since),
		qr/^ *[\d.]+ +\d+% +[\d.]+ ALTER TABLE orders/m,
		"--top --since '$since' shows the statement that waited");
}
my $earlier_time_of_day = utc_timestamp($before_queue - 60) =~ s/.*T//r;
my $future_time_of_day = utc_timestamp(time + 3600) =~ s/.*T//r;
like(
	scalar fastps($node, '--top', '--since', $earlier_time_of_day, '--until', $future_time_of_day),
	qr/ALTER TABLE orders/,
	'a time of day for --until can be in the future');
like(
	scalar fastps($node, '--top', '--since', '1999-01-01'),
	qr/ALTER TABLE orders/,
	'a --since before the oldest row starts at that row');

my $top_rows = decode_json(scalar fastps($node, '--top', '--by', 'wait,app', '--json'));
my @lock_waits = grep { ($_->{wait_event} // '') eq 'relation' } @$top_rows;
my @lock_wait_lines = map { "$_->{application_name}|$_->{wait_event}|$_->{backend_ms}" } @lock_waits;
is(join("\n", @lock_wait_lines), $monitor->query(<<'SQL'), '--top has the sums of pg_fast_samples()');
SELECT application_name, wait_event, sum(backend_ms) FROM pg_fast_samples()
WHERE wait_event = 'relation' GROUP BY 1, 2 ORDER BY 3 DESC, 1
SQL

# ---- Requests that are refused ----

# The refusal of a time also gives the period that the history covers. The "2" in the pattern is a year's first digit.
my @bad_times = (
	{ time => 'teatime', cause => 'cannot read' },
	{ time => '01/02/2026', cause => 'ambiguous' },
	{ time => '2026-01-01 03:12 IST', cause => 'ambiguous' },
	{ time => '-2h', cause => 'outside' },
	{ time => '2999-01-01', cause => 'outside' });
for my $case (@bad_times)
{
	my $cause = "$case->{cause}.*the history runs from 2";
	refused_ok("--at '$case->{time}'", $cause, fastps($node, '--at', $case->{time}));
}

my @bad_requests = (
	{ arguments => [qw(--top --until -2h)], cause => 'outside' },
	{ arguments => [qw(--top --since -1s --until -2s)], cause => 'later' },
	{ arguments => [qw(--top --by colour)], cause => 'cannot group' },
	{ arguments => [qw(--since -1m)], cause => 'needs --advice, --events, --top' },
	{ arguments => [ '--from', $recording ], cause => 'needs --advice, --at' },
	{ arguments => [qw(--once)], cause => 'needs --record' },
	{ arguments => [qw(--top --watch)], cause => 'its screen has keys for the top statements' },
	{ arguments => [qw(--at now -o rss)], cause => 'kernel' },
	{ arguments => [qw(--at now --history)], cause => 'combined' },
	{ arguments => [qw(--record x --keep 7)], cause => '7d' },
	{ arguments => [qw(--record x --max-size 10kB)], cause => '1MB' },
	{ arguments => [qw(--record no/such)], cause => 'No such file' },
	{ arguments => [qw(--from none --top)], cause => 'No such file' });
for my $case (@bad_requests)
{
	my @arguments = @{ $case->{arguments} };
	refused_ok("@arguments", $case->{cause}, fastps($node, @arguments));
}

# ---- A recording that is being written ----

my @questions = (
	[ '--at', $during_queue ],
	[ '--at', $during_queue, '--json' ],
	[ '--at', $during_queue, '--blockers' ],
	[ '--top', '--until', $after_queue ],
	[ '--top', '--until', $after_queue, '--json', '--by', 'query,wait,app,db,role' ]);

sub answers_of_recording
{
	return [ map { scalar run_program('pg_fastps', '--from', $recording, @$_) } @questions ];
}

wait_for_recorder();
my @answers_of_board = map { scalar fastps($node, @$_) } @questions;
is_deeply(answers_of_recording(), \@answers_of_board, 'a recording that is being written answers as the board does');
for my $file ($recording, "$recording-wal")
{
	my $mode = (stat $file)[2] & 0777;
	is(sprintf('%o', $mode), '600', "only the owner can read $file");
}
refused_ok('a second recorder', 'another pg_fastps is recording', fastps($node, '--record', $recording, '--once'));

# ---- A server that crashes and restarts ----

# A backend is killed. gdb stops the postmaster three times: before it gives up the old board, before it creates the new
# board, and before it initializes the new board. pg_fastps runs at each of those stops. gdb cannot attach to a server
# that runs under an emulator.
my @breakpoints = qw(retire_board platform::create_segment Board::format);
my ($gdb, $gdb_output);
if (!$ENV{EMULATOR})
{
	my @set_breakpoints = map { "tbreak fastpaths::$_" } @breakpoints;
	my $run_fastps = "shell pg_fastps -D '" . $node->data_dir . "'";
	my @at_later_stops = ('continue', $run_fastps) x (@breakpoints - 1);
	($gdb, $gdb_output) = attach_gdb($node->{_pid}, \@set_breakpoints, $run_fastps, @at_later_stops);
}
kill 'KILL', $blocker_pid;
$gdb->finish if $gdb;
SKIP:
{
	skip 'gdb cannot attach here', 1 if !$gdb || $$gdb_output =~ /ptrace: /;
	my $messages = join '', $$gdb_output =~ /^pg_fastps: (.*\n)/mg;
	like(
		$messages,
		qr/\A.* is stopping or restarting\n(.* has crashed, and has no new board yet.*\n){2}\z/,
		'pg_fastps names each stage of a restart after a crash');
}
wait_for_restart($node, 1);
wait_for_recorder();

# The server is then restarted in the ordinary way, while the recording has an open (unfinished) episode.
my $sleeper = session($node)->start('SELECT pg_sleep(1000)');
my $sleeper_pid = $sleeper->pid;
my $open_episode_count = 'SELECT count(*) FROM episodes WHERE ended_us IS NULL';
wait_until('the open episode is recorded', sub { sqlite($recording, "$open_episode_count AND pid = $sleeper_pid") });
$node->restart;
wait_for_recorder();
is(sqlite($recording, 'SELECT sum(starts) FROM timeline'),
	3, "the recording has all three of the server's starts, including those after a crash and a restart");
is(sqlite($recording, $open_episode_count), 0, 'a restart of the server leaves no episode of the recording open');

# ---- A recorder that is killed ----

# The recorder is killed and restarted many times. The random delay varies the point at which SIGKILL arrives.
srand($ENV{SEED} // 1);
for (1 .. 15)
{
	$recorder->signal('KILL');
	$recorder->finish;
	$recorder = start_recorder();
	select undef, undef, undef, rand 0.03;
}
wait_for_recorder();
$recorder->signal('TERM');
ok($recorder->finish, 'a recorder exits with success at SIGTERM');
is_deeply([ glob "'$recording'-*" ], [], 'a recorder that ends at SIGTERM leaves no file beside the recording');
is(sqlite($recording, 'PRAGMA integrity_check'), 'ok', 'a recording is intact after its recorders were killed');
no_second_twice_ok($recording, 'a recording whose recorders were killed');
is_deeply(answers_of_recording(), \@answers_of_board, 'a recording answers as before after its recorders were killed');

# ---- A server that has been killed ----

# One last statement runs until the history has it. Then the postmaster is killed, which leaves the board behind.
# The history keeps one text for each query id. The argument 1000.0 has another type than the 1000 of the earlier sleep,
# which gives this statement an id of its own.
$monitor = session($node);
my $last_sleeper = session($node)->start('SELECT pg_sleep(1000.0) AS last');
wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_episodes(now()) WHERE wait_event = 'PgSleep'");
end_sessions($last_sleeper);
wait_for_history_to_catch_up($monitor);
my $postmaster_pid = $node->{_pid};
my @server_pids = ($postmaster_pid, postmaster_children($node));
$node->kill9;
wait_for_exit($_) for @server_pids;
like(scalar fastps($node, '--top'), qr/SELECT pg_sleep\(\$1\) AS last/, '--top reads the board of a killed server');

my $late_recording = $node->basedir . '/late.db';
silent_success_ok('recording the board of a killed server',
	fastps($node, '--record', $late_recording, '--once', '--no-query-text'));
cmp_ok(sqlite($late_recording, 'SELECT count(*) FROM episodes'), '>', 0, "a killed server's episodes are recorded");
is(sqlite($late_recording, 'SELECT count(query) FROM episodes'), 0, '--no-query-text records no text of an episode');
is(sqlite($late_recording, 'SELECT count(*) FROM queries'), 0, '--no-query-text records no text of a sample');
wait_until('the postmaster has been reaped', sub { !kill 0, $postmaster_pid });
$node->start;

# The recording is edited to name the data directory by a symbolic link, as if the server had been started that way.
my $link = $node->basedir . '/link';
symlink $node->data_dir, $link;
sqlite($late_recording, "UPDATE server SET data_directory = '$link'");
silent_success_ok('adding to a recording that names the data directory by a symbolic link',
	fastps($node, '--record', $late_recording, '--once'));

# ---- Files that pg_fastps must not write to ----

my $other_file = $node->basedir . '/other';
my @unusable_files = (
	{
		description => 'a text file',
		cause => 'not a recording',
		create => sub { append_to_file($other_file, "some notes\n") }
	},
	{
		description => "another program's database",
		cause => 'is not a recording',
		create => sub { sqlite($other_file, 'CREATE TABLE timeline (x)') }
	},
	{
		description => 'a recording of a later format',
		cause => 'format version 99',
		create => sub {
			copy($recording, $other_file);
			sqlite($other_file, 'PRAGMA user_version = 99');
		}
	},
	{
		description => 'a truncated recording',
		cause => 'damaged',
		create => sub {
			copy($recording, $other_file);
			my $sqlite_page_size = 4096;
			truncate $other_file, 3 * $sqlite_page_size;
		}
	});
for my $case (@unusable_files)
{
	unlink $other_file;
	$case->{create}->();
	my $original_bytes = slurp_file($other_file);
	my $cause = "\Q$other_file\E.*$case->{cause}";
	refused_ok("--record to $case->{description}", $cause, fastps($node, '--record', $other_file, '--once'));
	refused_ok("--from $case->{description}", $cause, fastps($node, '--from', $other_file, '--top'));
	ok(slurp_file($other_file) eq $original_bytes, "pg_fastps leaves $case->{description} unchanged");
}
copy($recording, $other_file);
sqlite($other_file, 'UPDATE server SET system_identifier = 1');
refused_ok("--record to another server's recording",
	'another server', fastps($node, '--record', $other_file, '--once'));

# ---- A full disk ----

# A recording is made on a small file system, which is then filled before a recorder starts.
SKIP:
{
	my $disk = $node->basedir . '/disk';
	mkdir $disk;
	my @with_small_disk = in_namespaces("mount -t tmpfs -o size=256k small '$disk'");
	skip 'this kernel does not allow a private file system', 3 unless @with_small_disk;
	my $script = <<'SH';
pg_fastps -D "$1" --record "$2/recording" --once
cat /dev/zero > "$2/filler" 2>/dev/null
pg_fastps -D "$1" --record "$2/recording"
echo $?
rm "$2/filler"
sqlite3 "$2/recording" "PRAGMA integrity_check"
SH
	my ($output, $error) = run_program(@with_small_disk, 'sh', '-c', $script, 'sh', $node->data_dir, $disk);
	my ($status, $integrity) = split /\n/, $output, 2;
	like($error, qr/\Apg_fastps: cannot use the recording .*(full|No space)/, 'a recorder says that the disk is full');
	is($status, 2, 'a recorder exits with the status 2 when the disk is full');
	is($integrity, "ok\n", 'a full disk leaves the recording intact');
}

# ---- Pruning ----

# A copy of the recording is given three earlier days, with a timeline row and four samples for every ten seconds. A row
# of "kinds" is a sample group: the combination of statement, wait event and so on that a sample refers to.
my $long_recording = $node->basedir . '/long.db';
copy($recording, $long_recording);
my $first_minute = sqlite($recording, 'SELECT min(at) / 60 * 60 FROM timeline');
sqlite($long_recording, <<"SQL");
INSERT INTO timeline (at, seconds)
  SELECT value, 10 FROM generate_series($first_minute - 3 * 86400, $first_minute - 10, 10);
INSERT INTO samples SELECT at, id, 100 FROM timeline, (SELECT id FROM kinds LIMIT 4) WHERE at < $first_minute;
INSERT INTO minutes SELECT at / 60 * 60, kind, sum(backend_ms) FROM samples WHERE at < $first_minute GROUP BY 1, 2
SQL
refused_ok(
	'a time of day that occurs on three days of a recording',
	'ambiguous: it may be',
	run_program('pg_fastps', '--from', $long_recording, '--at', '03:12'));

$monitor = session($node);
wait_for_history_to_catch_up($monitor);
fastps($node, '--record', $long_recording, '--once', '--keep', '2 days');
is(sqlite($long_recording, 'SELECT (max(at + seconds) - min(at)) / 3600 FROM timeline'),
	48, "--keep '2 days' prunes a recording to 48 hours");

my $megabyte = 2**20;
wait_for_history_to_catch_up($monitor);
cmp_ok(-s $long_recording, '>', $megabyte, 'a recording of two days is larger than a megabyte');
fastps($node, '--record', $long_recording, '--once', '--max-size', '1MB');
cmp_ok(-s $long_recording, '<=', $megabyte, '--max-size prunes by size');
cmp_ok(sqlite($long_recording, 'SELECT max(at) - min(at) FROM timeline'),
	'>', 20 * 3600, '--max-size 1MB keeps more than 20 hours of the recording');
no_second_twice_ok($long_recording, 'a pruned recording');

# ---- Released formats ----

# Each released format has a recording, and a transcript beside it. In the transcript, a line that starts with "$ "
# has the arguments of pg_fastps, and the following lines have the expected output.
my @released_recordings = glob 'test/recordings/*.db';
for my $released (@released_recordings)
{
	my $transcript = slurp_file($released =~ s/db$/txt/r);
	for my $exchange (split /^\$ /m, $transcript)
	{
		next if $exchange eq '';
		my ($arguments, $answer) = split /\n/, $exchange, 2;
		is(scalar run_program('pg_fastps', '--from', $released, split ' ', $arguments),
			$answer, "$released gives the saved answer to $arguments");
	}
}

my $schema = 'SELECT sql FROM sqlite_master ORDER BY name';
is( sqlite($recording, $schema),
	sqlite($released_recordings[-1], $schema),
	'a new recording has the schema of the latest released format');

my $manual = slurp_file('docs/recordings.md');
my $tables_and_columns =
  sqlite($recording, "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'");
my @undocumented = grep { $manual !~ /`$_`/ } split /[|\n]/, $tables_and_columns;
is_deeply(\@undocumented, [], 'every table and column of a recording is documented');

done_testing();

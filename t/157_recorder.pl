# The recorder loses nothing and deletes nothing unasked, and it either makes progress or says why it does not.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use File::Copy 'copy';
use Test::More;

plan skip_all => 'this needs sqlite3' unless has_program('sqlite3');

$ENV{TZ} = 'UTC';
my $node = start_node('recorder', 'restart_after_crash = on', 'max_connections = 100', 'pg_fastpaths.past_size = 512kB');
my $monitor = session($node);
my $board = $monitor->query('SELECT board FROM pg_fast_info');
my $directory = $node->basedir;
my ($recorder, $errors);
END { local $?; $recorder->kill_kill if $recorder; }

sub start_recorder
{
	my ($file) = @_;
	$errors = '';
	$recorder = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--record', $file ], '2>', \$errors);
	return;
}

sub recorder_pid { return $recorder->{KIDS}[0]{PID}; }
sub recorder_errors { $recorder->pump_nb; return $errors; }

sub stop_recorder
{
	$recorder->signal('TERM');
	return $recorder->finish;
}

# Returns the status of a recorder that ends by itself.
sub exit_status_of_recorder
{
	wait_for_exit(recorder_pid());
	$recorder->finish;
	return $recorder->full_result(0) >> 8;
}

sub wait_for_recording
{
	my ($file) = @_;
	my $now = time;
	return wait_until('it is recorded', sub { -s $file && (sqlite($file, 'SELECT max(at) FROM timeline') || 0) > $now });
}

sub record_once { return join '|', fastps($node, '--record', $_[0], '--once', @_[ 1 .. $#_ ]); }

# ---- Every episode ----

# Ninety waits with different long statements are more than the board's episodes have room for.
$monitor->query('CREATE TABLE orders (a int)');
my $holder = session($node);
my @crowd = map { session($node, application_name => 'web') } 1 .. 90;
my $statements = 0;
sub long_statement { $statements++; return 'SELECT ' . join(', ', map { "a AS column_${statements}_of_$_" } 1 .. 40) . ' FROM orders'; }

sub stage_long_queue
{
	my ($while_waiting) = @_;
	$holder->query('BEGIN; LOCK orders');
	$_->start(long_statement()) for @crowd;
	wait_for($monitor, "SELECT count(*) = 90 AND max(since) < now() - interval '1.1 s' FROM pg_fast_waits");
	wait_for_history_of_now($monitor);
	$while_waiting->() if $while_waiting;
	my $released = $monitor->query('SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint');
	$holder->query('COMMIT');
	$_->finish for @crowd;
	wait_for_collector_round($monitor);
	return $released;
}

my $file = "$directory/episodes.db";
start_recorder($file);
wait_for_recording($file);
my $marks_while_waiting;
my @releases = map { stage_long_queue(sub { wait_for_recording($file); $marks_while_waiting = sqlite($file, 'SELECT count(*) FROM thinned') }) } 1 .. 2;
wait_for_recording($file);
my $whole = "SELECT count(query) FROM episodes WHERE application_name = 'web' AND began_us < %d AND ended_us >= %1\$d";
cmp_ok($monitor->query("SELECT count(*) FROM pg_fast_episodes() WHERE application_name = 'web'"), '<', 180, 'the board has thinned the episodes');
is(sqlite($file, sprintf $whole, $_), 90, 'a recorder that keeps up has each wait of a queue, with its text and its end') for @releases;
is($marks_while_waiting, 1, 'while open episodes have no room on the board, the recording says that it lacks some');
is(sqlite($file, 'SELECT count(*) FROM thinned'), 0, 'once those have ended, the recording says that it lacks none');

kill 'STOP', recorder_pid();
my @missed = map { stage_long_queue() } 1 .. 9;
kill 'CONT', recorder_pid();
wait_for_recording($file);
cmp_ok(sqlite($file, sprintf $whole, $missed[0]), '<', 90, 'a recorder that falls far behind loses episodes');
like((run_program('pg_fastps', '--from', $file, '--at', $missed[0] - 500_000))[1], qr/no room for all episodes/,
	'the recording says so for that time');
unlike((run_program('pg_fastps', '--from', $file, '--at', $releases[0] - 500_000))[1], qr/no room/,
	'the recording does not say so for the time in which the recorder kept up');
end_sessions($holder, @crowd);

# ---- Locks and copies ----

my ($recording_inode, $lock_inode) = map { (stat)[1] } $file, "$file-lock";
my $locks = slurp_file('/proc/locks');
like($locks, qr/FLOCK.*:$lock_inode /, 'the recorder locks a file beside the recording');
unlike($locks, qr/FLOCK.*:$recording_inode /, "only SQLite locks the recording itself");
symlink $file, "$directory/link.db";
like(record_once("$directory/link.db"), qr/another pg_fastps is recording.*\|2/s, 'a second recorder is refused under another name too');
like(join('|', run_program('pg_fastps', '--normalize', $file)), qr/another pg_fastps is recording.*\|2/s,
	'--normalize is refused while the recorder runs');

my $archive = "$directory/an archive?#%41";
mkdir $archive;
sqlite($file, ".backup '$archive/backup.db'");
kill 'STOP', recorder_pid();
copy("$file$_", "$archive/with_log.db$_") for '', '-wal';
copy("$file$_", "$archive/all_three.db$_") for '', '-wal', '-shm';
kill 'CONT', recorder_pid();
sub files_in_archive { opendir my $handle, $archive or die $!; return join ' ', sort readdir $handle; }
my $copied = files_in_archive();
for my $mode (0555, 0755)
{
	chmod $mode, $archive;
	my $kind = $mode == 0555 ? 'read-only' : 'writable';
	like(join('|', run_program('pg_fastps', '--from', "$archive/$_", '--top')), qr/FROM orders.*\|0\z/s, "--from reads $_ in a $kind directory")
	  for qw(backup.db with_log.db all_three.db);
	is(files_in_archive(), $copied, "--from leaves no file in a $kind directory");
}
stop_recorder();

# ---- Progress, or a message ----

for my $suffix ('', '-wal', '-lock')
{
	$file = "$directory/removed$suffix.db";
	start_recorder($file);
	wait_for_recording($file);
	unlink "$file$suffix";
	is(exit_status_of_recorder(), 2, "a recorder whose FILE$suffix is removed ends with status 2");
	like($errors, qr/\Q$file$suffix\E was removed/, "a recorder whose FILE$suffix is removed says so");
}

# The recorder is held at the start of a read until the next server has given the old board's past back.
$file = "$directory/restarts.db";
start_recorder($file);
wait_for_recording($file);
SKIP:
{
	skip 'gdb cannot attach under emulation', 2 if $ENV{EMULATOR};
	my ($held, $released) = map { "$directory/$_" } qw(held released);
	my ($gdb, $debugged) = attach_gdb(recorder_pid(), ['tbreak fastpaths::platform::try_reading_segment'],
		"shell touch '$held'; until [ -e '$released' ]; do sleep 0.05; done");
	skip 'gdb cannot attach here', 2 if $$debugged =~ /ptrace: /;
	wait_until('the recorder is held', sub { -e $held });
	my $whole_size = -s $board;
	kill 'KILL', $monitor->pid;
	wait_for_restart($node, 1);
	wait_until('the old past has been given back', sub { -s "$board.crash" < $whole_size / 2 && slurp_file("$board.crash") !~ /column_1_of/ });
	append_to_file($released, '');
	$gdb->finish;
	wait_for_recording($file);
	unlike(recorder_errors(), qr/truncated/, 'a recorder whose board is cut while it reads goes on with the next board');
	is(sqlite($file, 'SELECT sum(starts) FROM timeline'), 2, 'that recorder has the start after the crash');
}
stop_recorder();

session($node)->query('SELECT pg_sleep(1.2) AS before_the_stop');
$node->stop;
start_recorder($file);
eventually_like(\&recorder_errors, qr/waiting for the server/, 'a recorder that starts while the server is down waits for it');
is(sqlite($file, "SELECT count(*) FROM episodes WHERE query LIKE '%before_the_stop'"), 1, 'meanwhile it has recorded the saved history');
$node->start;
wait_for_recording($file);
like(recorder_errors(), qr/the server is back/, 'it says when the server has come up');
is(sqlite($file, 'SELECT count(*) FROM repeats'), 0, 'it records no second of the saved history twice');

# A restart takes a part of a second, so some of these sample a second that the last one has sampled too.
$node->append_conf('postgresql.conf', 'pg_fastpaths.save = off');
for (1 .. 5)
{
	$node->restart;
	wait_for_recording($file);
}
is(sqlite($file, 'SELECT count(*) FROM repeats'), 0, 'a quick restart without a saved history is not taken for a step of the clock');
$node->append_conf('postgresql.conf', 'pg_fastpaths.save = on');

# The layout version has the same place in the board of every release.
kill 'STOP', recorder_pid();
$node->restart;
open my $handle, '+<:raw', $board or die $!;
seek $handle, 16, 0;
print $handle pack 'L', 999;
close $handle;
kill 'CONT', recorder_pid();
is(exit_status_of_recorder(), 2, 'after an upgrade changes the layout of the board, the recorder ends with status 2');
like($errors, qr/layout version 999/, 'it names the layout as the cause');

$node->restart;
start_recorder($file);
wait_for_recording($file);
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
is(exit_status_of_recorder(), 2, 'a recorder whose server comes back without the library ends with status 2');
like($errors, qr/shared_preload_libraries/, 'it names the library as the cause');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_fastpaths'");
$node->restart;

# ---- Limits ----

sub add_old_row { return sqlite($_[0], "INSERT INTO timeline (at, seconds) VALUES (unixepoch() - $_[1] * 86400, 1)"); }
sub old_rows { return sqlite($_[0], 'SELECT count(*) FROM timeline WHERE at < unixepoch() - 86400'); }

$file = "$directory/limits.db";
record_once($file, '--keep', '90d', '--max-size', '5GB');
add_old_row($file, $_) for 20, 40, 100;
is(record_once($file), '||0', 'a recording is continued without its flags');
is(old_rows($file), 2, 'it then keeps to its own --keep, and not to the default');
is(sqlite($file, 'SELECT max_bytes FROM settings'), 5 << 30, 'it then keeps its own --max-size');
like(record_once($file, '--keep', '6M'), qr/M is ambiguous.*\|2/s, '--keep 6M is refused as ambiguous');
record_once($file, '--keep', '30d');
is(old_rows($file), 1, 'an explicit --keep lowers the limit');

# ---- Format 1 ----

my $old = "$directory/format_1.db";
copy('test/recordings/1.db', $old);
my $bytes = slurp_file($old);
like(record_once($old), qr/another server.*\|2/s, "another server's recording of format 1 is refused");
ok(slurp_file($old) eq $bytes, 'a refused recording is not migrated');

my $identifier = query($node, 'SELECT system_identifier FROM pg_control_system()');
sqlite($old, "UPDATE server SET system_identifier = $identifier, data_directory = '${\ $node->data_dir}'");
add_old_row($old, 20000);
my $old_end = sqlite($old, 'SELECT max(at) FROM timeline');
my $old_rows = join '; ', map { "SELECT * FROM $_" } "timeline WHERE at <= $old_end", "samples WHERE at <= $old_end",
  "episodes WHERE began_us <= $old_end * 1000000";
my $rows = sqlite($old, $old_rows);

# A table of the next format that is there already makes the migration fail halfway.
my $blocked = "$directory/blocked.db";
copy($old, $blocked);
sqlite($blocked, 'CREATE TABLE repeats (x)');
like(record_once($blocked), qr/\|2\z/, 'a migration can fail');
is(sqlite($blocked, "PRAGMA user_version; SELECT count(*) FROM sqlite_master WHERE name = 'settings'"), "1\n0",
	'a migration that fails leaves the file in format 1');

my $said = record_once($old);
like($said, qr/does not say how long it was to be kept.*\|0/s, 'recording to format 1 says that no age limit is known');
like($said, qr/passwords.*--normalize/, 'recording to format 1 says how to clean the file');
my $schema = 'PRAGMA user_version; SELECT sql FROM sqlite_master ORDER BY name';
is(sqlite($old, $schema), sqlite($file, $schema), 'the migrated recording has the schema of a new one');
is(sqlite($old, $old_rows), $rows, 'the migrated recording has all its old rows, unchanged');
cmp_ok(sqlite($old, 'SELECT max(at) FROM timeline'), '>', $old_end, 'the migrated recording has the new seconds');
like(scalar run_program('pg_fastps', '--from', $old, '--at', '2026-12-26T12:59:21Z'), qr/aid = \$1$/m,
	'the migrated recording shows its old statements normalized');
sqlite($old, 'UPDATE settings SET keeps_constants = 1');
unlike(scalar run_program('pg_fastps', '--from', $old, @$_), qr/aid = \d/, "keep_constants does not expose the old constants in $_->[0]")
  for [ '--at', '2026-12-26T12:59:21Z' ], [ '--top', '--until', '2026-12-26T12:59:29Z' ];

# ---- Memory follows the window ----

SKIP:
{
	skip 'this needs the memory of pg_fastps alone', 1 if $ENV{SANITIZE} || $ENV{EMULATOR} || !has_program('time');
	sqlite($file, <<'SQL');
DELETE FROM timeline; DELETE FROM samples; DELETE FROM minutes;
INSERT INTO timeline (at, seconds) SELECT value, 1 FROM generate_series(1800000000, 1800000000 + 86399);
INSERT INTO samples SELECT at, id, 1000 FROM timeline, (SELECT id FROM kinds LIMIT 10);
INSERT INTO minutes SELECT at / 60 * 60, kind, sum(backend_ms) FROM samples GROUP BY 1, 2
SQL
	my @report = ('time', '-f', '%M', 'pg_fastps', '--from', $file, '--report', "$file.html", '--since', '2000-01-01');
	my $peak_kb = sub { ((run_program(@report))[1] =~ /(\d+)\n\z/)[0] };
	my $without_folding = $peak_kb->();
	sqlite($file, <<'SQL');
DELETE FROM timeline WHERE at BETWEEN 1800000001 AND 1800000599;
DELETE FROM samples WHERE at BETWEEN 1800000001 AND 1800000599;
UPDATE timeline SET seconds = 600 WHERE at = 1800000000
SQL
	cmp_ok($peak_kb->(), '<', 1.3 * $without_folding, "one folded row does not make a report load every second's samples");
}

done_testing();

# The activity history outlasts every kind of stop and any number of failed starts, and stays with its own server.
use strict;
use warnings;
use lib 't/lib';
use Compress::Zlib 'crc32';
use Fastpaths;
use File::Copy 'copy';
use Test::More;

$ENV{TZ} = 'UTC';
my $node = start_node('saved', 'restart_after_crash = off', { allows_streaming => 1 });
my $file = $node->data_dir . '/pg_stat/pg_fastpaths.history';
my $board = query($node, 'SELECT board FROM pg_fast_info');

# Runs a statement that becomes an episode and can be found by its name.
sub stage_incident
{
	my ($name) = @_;
	my $s = session($node, application_name => $name);
	$s->query("SELECT pg_sleep(1.2) AS $name");
	wait_for($s, "SELECT count(*) = 1 FROM pg_fast_episodes() WHERE ended IS NOT NULL AND query LIKE '% AS $name'");
	wait_for_history_of_now($s);
	return $s->close;
}

sub incidents_in_sql
{
	return query($_[0] // $node, "SELECT string_agg(substring(query from ' AS (.*)'), ' ' ORDER BY began) FROM pg_fast_episodes(NULL)");
}

sub top_has { return scalar(fastps($node, '--top', '--by', 'app,query', '--since', '-1h')) =~ / $_[0] +SELECT pg_sleep/; }

# Our lines that the server logs while the code runs.
sub logged_during
{
	my ($code, $server) = @_;
	my $log = ($server // $node)->logfile;
	my $from = -s $log // 0;
	$code->();
	return grep { /pg_fastpaths/ && !/background worker/ } split /\n/, slurp_file($log, $from);
}

# Kills one process, and waits until the whole server has gone.
sub crash
{
	my ($pid, $signal) = @_;
	my @processes = ($node->{_pid}, postmaster_children($node));
	kill $signal // 'KILL', $pid;
	wait_for_exit($_) for @processes;
	wait_until('the postmaster has been reaped', sub { !kill 0, $processes[0] });
	$node->{_pid} = undef;
	return;
}

sub write_at
{
	my ($path, $offset, $bytes) = @_;
	open my $handle, '+<:raw', $path or die "$path: $!";
	seek $handle, $offset, 0;
	print $handle $bytes;
	return close $handle;
}

# ---- Stops ----

my @incidents;
for my $mode (qw(smart fast immediate))
{
	stage_incident($mode);
	push @incidents, $mode;
	is_deeply([ logged_during(sub { $node->stop($mode) }) ], [], "a $mode stop logs nothing of ours");
	is_deeply([ glob "$board*" ], [], "a $mode stop leaves no board");
	ok(top_has($mode), "after a $mode stop, pg_fastps reads the history while the server is down");
	is_deeply([ logged_during(sub { $node->start }) ], [], "the start after a $mode stop logs nothing of ours");
	is(incidents_in_sql(), "@incidents", "after a $mode stop, the server has the whole history at once");
}
is(sprintf('%o', (stat $file)[2] & 0777), '600', "the file has the permissions of the server's other files");

my $stuck = session($node)->start('SELECT pg_sleep(1000) AS stuck');
my $monitor = session($node);
wait_for($monitor, "SELECT count(*) = 1 FROM pg_fast_episodes() WHERE query LIKE '% AS stuck'");
wait_for_collector_round($monitor);
my $last_seen = $monitor->query('SELECT collector_heartbeat FROM pg_fast_info');
$node->stop;
my ($shutdown_line) = (slurp_file($node->logfile) =~ /^(.*database system is shut down)$/mg)[-1];
like(scalar fastps($node, '--at', $last_seen), qr/AS stuck/, 'the last part of a second before a stop is kept');
isnt((fastps($node, '--at', $shutdown_line))[2], 2, 'the line that the log has for the stop is accepted as a time');
is((fastps($node, '--crash'))[2], 2, 'a stop is no crash');
$node->start;
is(query($node, "SELECT ended >= '$last_seen' AND ended < pg_postmaster_start_time() FROM pg_fast_episodes() WHERE query ~ 'stuck'"),
	't', 'an episode that a stop cuts short ends at that stop');
push @incidents, 'stuck';

# ---- Crashes and failed starts ----

my $failing = "-c hot_standby=off -c restore_command='sleep 0.3; false' -c recovery_target_name=nowhere";
sub fail_to_start
{
	append_to_file($node->data_dir . '/recovery.signal', '');
	run_program('pg_ctl', '-D', $node->data_dir, '-l', $node->logfile, '-o', $failing, '-w', 'start');
	wait_until('the start has failed', sub { !-e $node->data_dir . '/postmaster.pid' });
	unlink $node->data_dir . '/recovery.signal';
	return;
}

# A directory in the place of the temporary file keeps the history from being saved, as a full disk would.
for my $can_save (1, 0)
{
	my $case = $can_save ? 'crash' : 'crash_without_disk';
	stage_incident($case);
	my $victim = session($node)->start("SELECT pg_sleep(1000) AS victim_of_$case");
	wait_for(session($node), "SELECT count(*) = 1 FROM pg_fast_episodes() WHERE query LIKE '% AS victim_of_$case'");
	push @incidents, $case, "victim_of_$case";
	mkdir "$file.tmp" unless $can_save;
	crash($victim->pid);
	my $crash_line = (slurp_file($node->logfile) =~ /^(.*terminated by signal 9.*)$/mg)[-1];
	like(scalar fastps($node, '--at', $crash_line), qr/AS victim_of_$case/, "$case: the log's line for the crash shows what ran");
	fail_to_start() for 1 .. 2;
	ok(top_has($case), "$case: the history can be read after two failed starts");
	like(scalar fastps($node, '--crash'), qr/First to die: .*PID ${\ $victim->pid}/, "$case: the crash is still on record");
	rmdir "$file.tmp";
	$node->start;
	is(incidents_in_sql(), "@incidents", "$case: the next good start has the whole history, and nothing twice");
	like(scalar fastps($node, '--at', $crash_line), qr/AS victim_of_$case/, "$case: the log's line still shows what ran");
}

# The recovery fails because recovery.signal needs a restore_command. Most postmasters then exit, but a stock 18.6
# stays until it is stopped.
stage_incident('failed_recovery');
push @incidents, 'failed_recovery';
my $crashing = session($node);
set_setting($crashing, 'restart_after_crash', 'on');
append_to_file($node->data_dir . '/recovery.signal', '');
kill 'KILL', $crashing->pid;
wait_until('the recovery has failed', sub { slurp_file($node->logfile) =~ /must specify "?restore_command/ });
crash($node->{_pid}, 'QUIT');
unlink $node->data_dir . '/recovery.signal', glob "$board*";
$node->start;
is(incidents_in_sql(), "@incidents", 'a crash whose recovery fails is saved, and so outlasts a reboot');
set_setting(session($node), 'restart_after_crash', 'off');

stage_incident('killed');
push @incidents, 'killed';
crash($node->{_pid});
ok(top_has('killed'), 'the board of a killed postmaster is preferred to the older file');
$node->start;
is(incidents_in_sql(), "@incidents", 'the next start takes the history from that board');

my $last_victim = session($node);
my $real_crash = qr/First to die: .*PID ${\ $last_victim->pid}\b/;
crash($last_victim->pid);
append_to_file($board, '');
like(scalar fastps($node, '--crash'), $real_crash, 'the unfinished board of a later start does not hide a crash');
$node->start;
crash($node->{_pid});
like(scalar fastps($node, '--crash'), $real_crash, 'a later postmaster that is killed before any client connects does not hide a crash');
$node->start;

# A board that no client has used is not kept for --crash.
$node->restart;
crash($node->{_pid});
run_program('postgres', '-D', $node->data_dir, '-c', 'pg_fastpaths.save=off', '-c', 'hba_file=/nonexistent');
$node->start;
is(incidents_in_sql(), "@incidents", 'a failed start with save=off loses nothing after an unused server was killed');

$node->restart;
crash($node->{_pid});
unlink glob "$board*";
$node->start;
is(incidents_in_sql(), "@incidents", 'after a loss of power, the history up to the last stop is still there');

# ---- A full disk ----

stage_incident('full_disk');
push @incidents, 'full_disk';
my $before = slurp_file($file);
symlink '/dev/full', "$file.tmp";
my @lines = logged_during(sub { $node->stop });
is(scalar @lines, 1, 'a full disk costs one line in the log');
like($lines[0], qr/could not save its activity history.*No space left/, 'that line names the cause');
ok(slurp_file($file) eq $before, 'a full disk leaves the older file as it was');
ok(top_has('full_disk'), 'the history that could not be saved can still be read');
is((fastps($node, '--crash'))[2], 2, 'a stop with a full disk is no crash');
$node->start;
is(incidents_in_sql(), "@incidents", 'the next start has the history that could not be saved');

# ---- Other sizes and other ways to run ----

$node->stop;
$before = slurp_file($file);
for my $mistake ('past_size=512kB', 'save=off')
{
	run_program('postgres', '-D', $node->data_dir, '-c', "pg_fastpaths.$mistake", '-c', 'hba_file=/nonexistent');
	ok(-e $file && slurp_file($file) eq $before, "a start with $mistake that fails leaves the file alone");
}
append_to_file($board, '');
ok(top_has('full_disk'), 'the board of a postmaster that was killed while it made it does not hide the saved history');

$node->append_conf('postgresql.conf', 'pg_fastpaths.past_size = 512kB');
$node->start;
is(incidents_in_sql(), "@incidents", 'a smaller past_size keeps the history');
$node->stop;
$before = slurp_file($file);
run_program('postgres', '--single', '-D', $node->data_dir, 'postgres');
ok(slurp_file($file) eq $before, 'single-user mode leaves the file alone');

# ---- Copies ----

$node->backup_fs_cold('cold');
$node->start;
$node->backup('base');
for my $backup (qw(base cold))
{
	my $copy = PostgreSQL::Test::Cluster->new("from_$backup");
	$copy->init_from_backup($node, $backup);
	like(join('|', fastps($copy, '--top')), qr/\A\|.*written in another data directory.*\|2\z/s,
		"pg_fastps does not take the history in a $backup backup for the copy's own");
	@lines = logged_during(sub { $copy->start }, $copy);
	like(join("\n", @lines), qr/\A.*ignores the saved activity history.*another data directory.*\z/,
		"a server from a $backup backup says in one line that it ignores the history");
	is(incidents_in_sql($copy), 'NULL', "a server from a $backup backup has none of the original's history");
	like(scalar run_program('pg_fastps', '--from', $copy->data_dir . '/pg_stat/pg_fastpaths.history.rejected', '--top', '--by', 'app'),
		qr/full_disk/, "--from reads the history that came with a $backup backup");
	$copy->stop;
}

$node->stop;
my $renamed = $node->data_dir . '.renamed';
rename $node->data_dir, $renamed;
like(scalar run_program('pg_fastps', '-D', "$renamed/", '--top', '--by', 'app'), qr/full_disk/, 'a renamed data directory keeps its history');
rename $renamed, $node->data_dir;

# ---- Damage ----

my ($header_bytes, $block_bytes) = (1176, 16384);
my %damage = (
	'an empty file' => [ sub { truncate $file, 0 }, qr/it is damaged/ ],
	'a changed header' => [ sub { write_at($file, 100, 'x') }, qr/it is damaged/ ],
	'a newer format' => [ sub { write_at($file, 24, pack 'L', 99) }, qr/newer version/ ],
	'a changed block' => [ sub { write_at($file, $header_bytes + 70, 'xyz') }, qr/left out 1 damaged/ ],
	'a truncated file' => [ sub { truncate $file, (-s $file) - $block_bytes }, qr/left out 1 damaged/ ]);
my $sound = slurp_file($file);
my $sound_inode = $node->basedir . '/sound';
link $file, $sound_inode;
for my $case (sort keys %damage)
{
	my ($spoil, $message) = @{ $damage{$case} };
	unlink $file;
	link $sound_inode, $file;
	write_at($file, 0, $sound);
	$spoil->();
	like((fastps($node, '--top', '--since', '-1h'))[1], qr/damaged|format version 99/, "pg_fastps tells of $case");
	@lines = logged_during(sub { $node->start });
	is(scalar @lines, 1, "$case costs one line in the log");
	like($lines[0], $message, "the line for $case names the cause");
	isnt(incidents_in_sql(), 'NULL', "the rest of the history survives $case") if $message =~ /left out/;
	$node->stop;
}

# ---- Each released format ----

for my $fixture (glob 'test/saved_histories/*.history')
{
	my %answers = map { split /\n/, $_, 2 } grep { $_ ne '' } split /^\$ /m, slurp_file($fixture =~ s/history$/txt/r);
	is(scalar run_program('pg_fastps', '--from', $fixture, split ' '), $answers{$_}, "$fixture: $_") for sort keys %answers;

	# The header is made to say that this server wrote the file in this place.
	my $system_identifier = substr slurp_file($file), 32, 8;
	copy($fixture, $file);
	my $header = substr slurp_file($file), 0, $header_bytes;
	substr($header, 28, 36) = pack 'L a8 Q3', 0, $system_identifier, (stat $node->data_dir)[ 0, 1 ], (stat $file)[1];
	substr($header, 28, 4) = pack 'L', crc32($header);
	write_at($file, 0, $header);
	$node->start;
	is(scalar fastps($node, split ' '), $answers{$_}, "a server that has loaded $fixture: $_") for sort keys %answers;
	$node->stop;
}
my $version = unpack 'L', substr slurp_file($file), 24, 4;
ok(-e "test/saved_histories/$version.history", 'the present format has a fixture');

# ---- Without a collector ----

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
eventually_like(sub { (fastps($node, '--top'))[1] }, qr/collector is not running/, 'pg_fastps says when the history that it shows is not growing');
$node->stop;
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');

# ---- pg_fastpaths.save ----

$node->start;
set_setting(session($node), 'pg_fastpaths.save', 'off');
$node->stop;
ok(!-e $file, 'with pg_fastpaths.save off, a stop removes the file');
$node->start;
is(incidents_in_sql(), 'NULL', 'with pg_fastpaths.save off, a restart forgets the history');

done_testing();

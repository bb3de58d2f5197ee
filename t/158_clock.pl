# Steps of the system clock delete nothing, and stop neither the sampling nor the recording. libfaketime sets the
# clock of the server and of pg_fastps, and leaves their steady clock alone.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

my ($faketime) = glob '/usr/lib/*/faketime/libfaketime.so.1';
plan skip_all => 'this needs libfaketime and sqlite3' unless $faketime && has_program('sqlite3');
plan skip_all => 'libfaketime cannot be loaded into this server' if $ENV{SANITIZE} || $ENV{EMULATOR};

my $node = new_node('clock');
my ($clock_file, $file) = map { $node->basedir . "/$_" } qw(clock recording.db);
my $day = 86400;

# The offset is in seconds from the true time.
sub set_clock
{
	append_to_file("$clock_file.new", sprintf "%+d\n", $_[0]);
	return rename "$clock_file.new", $clock_file;
}

set_clock(0);
my %fake = (LD_PRELOAD => $faketime, FAKETIME_TIMESTAMP_FILE => $clock_file, FAKETIME_NO_CACHE => 1,
	FAKETIME_DONT_FAKE_MONOTONIC => 1, NO_FAKE_STAT => 1, TZ => 'UTC');
my @with_fake_clock = ('env', map { "$_=$fake{$_}" } keys %fake);

my ($server, $recorder, $monitor);
END { local $?; $_->kill_kill for grep { $_ } $recorder, $server; }

sub start_all
{
	$server = IPC::Run::start([ @with_fake_clock, 'postgres', '-D', $node->data_dir ], '2>>', $node->logfile);
	$monitor = wait_until('it is up', sub { eval { session($node) } });
	$monitor->query('CREATE EXTENSION IF NOT EXISTS pg_fastpaths');
	$recorder = IPC::Run::start([ @with_fake_clock, 'pg_fastps', '-D', $node->data_dir, '--record', $file ]);
	return;
}

sub stop_all
{
	for my $process ($recorder, $server)
	{
		$process->signal('INT');
		$process->finish;
	}
	return;
}

sub step_clock
{
	my ($offset) = @_;
	my $steps = () = slurp_file($node->logfile) =~ /clock jump/g;
	set_clock($offset);
	return wait_until('the step is logged', sub { $steps < (() = slurp_file($node->logfile) =~ /clock jump/g) });
}

my @incidents;

# Runs a statement, and checks that the board and the recording then have it and all that came before.
sub check_nothing_is_lost
{
	my ($name) = @_;
	push @incidents, $name;
	session($node, application_name => $name)->query('SELECT pg_sleep(1.3)');
	my $expected = join "\n", sort @incidents;
	my $where = "wait_event = 'PgSleep'";
	eventually_is(sub { $monitor->query("SELECT application_name FROM pg_fast_episodes(NULL) WHERE $where AND ended IS NOT NULL ORDER BY 1") },
		$expected, "$name: the board has every episode");
	my $sampled = 'SELECT application_name FROM %s WHERE %s GROUP BY 1 HAVING sum(backend_ms) > 500 ORDER BY 1';
	eventually_is(sub { $monitor->query(sprintf $sampled, 'pg_fast_samples(NULL)', $where) }, $expected, "$name: the board has every sample");
	eventually_is(sub { sqlite($file, "SELECT application_name FROM episodes WHERE $where AND ended_us IS NOT NULL ORDER BY 1") },
		$expected, "$name: the recording has every episode");
	eventually_is(sub { sqlite($file, sprintf $sampled, 'samples JOIN kinds ON kind = id', $where) }, $expected,
		"$name: the recording has every sample");
	return;
}

start_all();
check_nothing_is_lost('before');

step_clock(30 * $day);
like(slurp_file($node->logfile), qr/system clock jump forward by 2592000 seconds/, 'the log tells of a step forward');
check_nothing_is_lost('ahead');

# This queue begins while the clock is ahead, and goes on after it has been put right.
$monitor->query('CREATE TABLE orders ()');
my ($holder, $waiter) = map { session($node) } 1 .. 2;
$holder->query('BEGIN; LOCK orders');
wait_for_lock($monitor, $waiter->start('TABLE orders')->pid);
step_clock(0);
like(slurp_file($node->logfile), qr/system clock jump back by 2592000 seconds/, 'the log tells of a step back');
my $wait = "SELECT waits_for, held_up_by FROM pg_fast_episodes() WHERE ended IS NULL AND began < now() AND pid = ${\ $waiter->pid}";
eventually_is(sub { $monitor->query($wait) }, "AccessShareLock on orders|{${\ $holder->pid}}",
	'a wait that began before a step back is an episode, with its table and its blocker');
end_sessions($holder, $waiter);
check_nothing_is_lost('put_right');

my @top = (@with_fake_clock, 'pg_fastps', '--top', '--by', 'app');
for my $source ([ '-D', $node->data_dir ], [ '--from', $file ])
{
	like(scalar run_program(@top, @$source), qr/put_right/, "$source->[0]: the default window ends with the last sample, not in the future");
}
is($monitor->query("SELECT count(*) FROM pg_fast_episodes(NULL) WHERE ended - began > interval '1 hour'"), 0,
	'no episode lasts across a step');

# The clock now shows seconds that the history has already.
my $first_second = $monitor->query('SELECT extract(epoch FROM min(at))::bigint FROM pg_fast_timeline(NULL)');
my $back = $first_second - time;
step_clock($back);
check_nothing_is_lost('repeated');
cmp_ok(sqlite($file, 'SELECT count(*) FROM repeats'), '>', 0, 'the recording says which seconds the clock showed twice');
stop_all();

my @all_time = ('--since', '2001-01-01', '--until', '2999-01-01', '--json');
run_program('pg_fastps', '-D', $node->data_dir, '--record', $file, '--once');
my ($saved_sums) = run_program(@top, '-D', $node->data_dir, @all_time);
my ($recorded_sums, $caveats) = run_program(@top, '--from', $file, @all_time);
is_deeply(decode_json($recorded_sums), decode_json($saved_sums), "the recording's sums are those of the server");
like($caveats, qr/clock was set back/, 'pg_fastps says when its window has seconds twice');

# Steps while everything is down
set_clock(400 * $day);
start_all();
check_nothing_is_lost('started_ahead');
stop_all();
set_clock(-400 * $day);
start_all();
check_nothing_is_lost('started_behind');
like(slurp_file($node->logfile), qr/found the system clock \d+ seconds behind/, 'the log tells of a clock that is behind at a start');
stop_all();

# The oldest run is made two hours longer, and the limit one hour. Its rows are later by the clock than the newest.
my $oldest = sqlite($file, 'SELECT since FROM runs ORDER BY id LIMIT 1');
sqlite($file, <<"SQL");
UPDATE runs SET since = since - 7200 WHERE id = 1; UPDATE settings SET keep_seconds = 3600;
INSERT INTO timeline (at, seconds) SELECT value, 1 FROM generate_series($oldest - 7200, $oldest - 1)
SQL
start_all();
check_nothing_is_lost('pruned');
is(sqlite($file, "SELECT round(count(*) / 3600.0) FROM timeline WHERE at BETWEEN $oldest - 7200 AND $oldest - 1"), '1.0',
	'pruning deletes what was recorded first, whatever the clock showed');
stop_all();

done_testing();

# Tests the views of the --watch screen, and stepping through the history of a server and of a recording.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Screen;
use Test::More;

$ENV{TZ} = 'UTC';
my $node = start_node('history');
my $monitor = session($node);
use_tmux_beside($node);

# Returns a pattern for the first line of the screen at this Unix time.
sub history_at
{
	my ($time) = @_;
	my $clock = POSIX::strftime('%F %T', gmtime $time);
	return qr/\AHISTORY $clock /;
}

# ---- The views of a lock queue ----

my ($blocker, $alter, $reader) = create_lock_queue($node, $monitor);
my ($blocker_pid, $alter_pid) = ($blocker->pid, $alter->pid);
my $queue_time = $monitor->query('SELECT floor(extract(epoch FROM now()))');
my $tree = qr/^$blocker_pid +report .*\n +.*FROM orders *\n \\_ $alter_pid +migrate .* on orders *$/m;

my $narrow_tree = fastps($node, '--blockers', '--width', 80);
like($narrow_tree, $tree, 'in 80 columns, each statement of --blockers has a line of its own');
unlike($narrow_tree, qr/.{81}/, '--blockers --width 80 fits 80 columns');

start_screen(80, 24, '-D', $node->data_dir, '--watch=0.2', '--blockers');
screen_shows(qr/$tree.*\[2 blockers\]/s, '--watch --blockers starts the screen with the tree');
send_keys('3');
screen_shows(qr/BACKENDS QUERY *\n.* ALTER TABLE orders/, 'the 3 key shows the top statements');
send_keys('m');
screen_shows(qr/Lock:relation +ALTER TABLE orders/, 'the m key groups the top statements by their waits');
send_keys('4');
screen_shows(qr/^waiting: idle_transaction, report.*behind\s+pid\s+$blocker_pid/ms, 'the 4 key shows the findings');

# ---- The history of a running server ----

wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_timeline(to_timestamp($queue_time + 1))");
$blocker->query('COMMIT');
$_->finish for $alter, $reader;
send_keys('2');
screen_shows(qr/No process is blocked/, 'the tree is empty once the queue has ended');
screen_shows(qr/^finding: ended \d\d:\d\d ago: waiting/m, 'the header says that the finding has ended');

send_keys('b', utc_timestamp($queue_time), 'Enter');
screen_shows(history_at($queue_time), 'the b key goes to a time');
screen_shows($tree, 'the history has the tree of that time');
screen_shows(qr/^waits: 2 Lock:relation/m, 'the header has the waits of that time');
send_keys('1');
screen_shows(qr/ migrate +Lock:relation +ALTER TABLE/, 'the history has the processes of that time');
send_keys('K');
screen_shows(qr/No signal: this is the history/, 'no signal can be sent from the history');
send_keys('Left');
screen_shows(history_at($queue_time - 1), 'the Left key steps back by a second');
send_keys('t', 't');
screen_shows(history_at($queue_time + 1), 'the t key steps forward by a second');

my $first_second = $monitor->query('SELECT extract(epoch FROM min(at))::bigint FROM pg_fast_timeline()');
send_keys('{', '{', '{');
screen_shows(history_at($first_second), 'a step before the start of the history stops there');
send_keys('b', 'teatime', 'Enter');
screen_shows(qr/cannot read the time "teatime"/, 'an unreadable time gets a message');
send_keys('n');
screen_shows(qr/\A\d\d:\d\d:\d\d /, 'the n key goes back to the present');
send_keys('q');
screen_shows(qr/\Astatus 0/, 'the q key quits --watch --blockers');
stop_screen();

# ---- A recording with a gap ----

my $recording = $node->basedir . '/recording.db';
fastps($node, '--record', $recording, '--once');
sqlite($recording, "DELETE FROM timeline WHERE at IN ($queue_time + 1, $queue_time + 2)");
my $last_second = sqlite($recording, 'SELECT max(at) FROM timeline');

start_screen(80, 24, '--from', $recording, '--watch', '--at', utc_timestamp($queue_time));
screen_shows(qr/ migrate +Lock:relation /, '--watch --from --at starts in a recording at that time');
send_keys('Right');
screen_shows(history_at($queue_time + 3), 'a step into a gap goes to its other side');
screen_shows(qr/Skipped 00:02 in which nothing was sampled/, 'a step over a gap says so');
send_keys('n');
screen_shows(history_at($last_second), 'the n key goes to the end of a recording');
is(sqlite($recording, 'PRAGMA locking_mode = exclusive; BEGIN EXCLUSIVE; COMMIT; SELECT 1'),
	"exclusive\n1", 'the screen does not keep the recording open');
stop_screen();

my (undef, $error) = run_program('pg_fastps', '--from', $recording, '--watch');
like($error, qr/only on the screen of a terminal/, 'in a pipe, --watch refuses a recording');

# ---- A stopped server ----

$node->stop;
start_screen(80, 24, '-D', $node->data_dir, '--watch', '--blockers', '--at', utc_timestamp($queue_time));
screen_shows($tree, '--watch --at shows the history that a stopped server has saved');

done_testing();

# pg_fastps --watch, in tmux and into a pipe.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('watch', @SIXTEEN_SLOTS, 'restart_after_crash = on');
set_up_cases($node, 'one_group');
my @sessions = map { session($node, application_name => sprintf 'app%02d', $_) } 1 .. 30;
$sessions[-1]->query('BEGIN');

my @tmux = ('tmux', '-u', '-f', '/dev/null', '-S', $node->host . '/tmux');
sub tmux { return scalar run_program(@tmux, @_); }
END { local $?; tmux('kill-server') if @tmux; }

sub watch_in_tmux { return tmux('new-session', '-d', '-x', 130, '-y', 23, 'sh', '-c', 'pg_fastps "$@"; echo "status $?"; exec cat', 'sh', '-D', $node->data_dir, @_); }

sub shows
{
	my ($pattern, $name, $meanwhile) = @_;
	my $screen;
	eval { wait_until($name, sub { $meanwhile->() if $meanwhile; ($screen = tmux('capture-pane', '-p', '-J')) =~ $pattern }) };
	return like($screen, $pattern, $name);
}

watch_in_tmux('--watch=0.1');
shows(qr/connections 30\/300: 0 active, 0 waiting, 1 idle in transaction, 0 aborted, 29 idle/, 'connections by state');
shows(qr/QUERY *\n.* app01 .*\n.* app02 .*^1-13 of.*sort: AGE desc/ms, 'the oldest activity comes first');
shows(qr/overflows\/s +0.0 +_+$/m, 'nothing overflows yet');
shows(qr/overflows\/s +[1-9][\d.]* +_+.*#/, 'the rate of overflows, and its trend', sub { run_case($sessions[-2], 'one_group') });
shows(qr/connects\/s +[1-9][\d.]* +_+.*#/, '... of connects', sub { session($node)->close });
shows(qr/exits\/s +[1-9][\d.]* +_+.*#/, '... and of exits', sub { session($node)->close });
tmux('send-keys', 'Down', 'Down');
shows(qr/QUERY *\n[^\n]* app03 .*^3-15 of/ms, 'it scrolls');
tmux('send-keys', 'Home', '>', '>', '>', 'r');
shows(qr/QUERY *\n[^\n]* walwriter .* postmaster .* app30 .*sort: APP desc/s, 'it sorts, and names other processes by their type');
tmux('resize-window', '-x', 3, '-y', 2);
tmux('resize-window', '-x', 110, '-y', 33);
shows(qr/^1-23 of/m, 'it survives a resize');
shows(qr/^page tables: [1-9][\d.]* MB, for [1-9]\d* MB mapped/m, 'the sum of the page tables');

$_->start("SELECT pg_sleep(1000),\n'" . 'x' x 150 . "the end'") for @sessions[ 1, 2 ];
$sessions[-1]->query('SELECT pg_advisory_xact_lock(1)');
$sessions[3]->start('SELECT pg_advisory_lock(1)');
shows(qr/: 0 active, 3 waiting,.*\nwaits: 2 Timeout:PgSleep, 1 Lock:advisory *\n/, 'any wait counts as waiting, and the commonest come first');
tmux('send-keys', 'i');
shows(qr/\A(?!.*app05).* app30 .* app04 .* app02 .*idle: hidden/s, 'i hides the idle');
tmux('send-keys', '/', 'Sleeq', 'BSpace', 'p');
shows(qr/QUERY *\n.* app03 .*\n.* app02 .*\n\s*filter: Sleep_/, '/ filters as one types, and q is a letter there');
tmux('send-keys', 'Enter', 'Down', 'Enter');
shows(qr/^pid\ +${\ $sessions[1]->pid}\ *$ .* ^query\ +SELECT\ pg_sleep\(1000\),\ *\n\ +'x+\ *\n\ +x+the\ end' .* DURATION_MS/msx, 'Enter shows one process in full');
kill 'TERM', $sessions[1]->pid;
shows(qr/app02.*This process has gone/s, '... and keeps it when it has gone');
tmux('send-keys', 'Enter', 'Escape');
shows(qr/app30.*filter  Enter/s, 'Escape drops the filter');

my $worker = $sessions[4];
$worker->start('DO $$ BEGIN LOOP END LOOP; END $$');
shows(qr/^ *${\ $worker->pid} +(\d{3}|[3-9]\d\.\d) /m, 'the share of a processor is that of the last interval');
wait_until('ps sees it work', sub { run_program('ps', '-o', 'pcpu=', '-p', $worker->pid) >= 5 });
kill 'INT', $worker->pid;
$worker->outcome;
my $shares = '';
my $meter = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--watch=0.1', '-o', 'pcpu=', '-p', $worker->pid ], '>', \$shares);
$meter->pump until (() = $shares =~ /\n\n/g) >= 3;
$meter->kill_kill;
like($shares, qr/\A +-\n\n.*\n\n +0\.0\n/, '... in a pipe too, where the first is unknown');

my $inode = (stat $sessions[0]->query('SELECT board FROM pg_fast_info'))[1];
my ($gdb, $debugged) = attach_gdb($node->{_pid}, ['break fastpaths::Board::format'], 'shell cat /proc/locks');
kill 'KILL', $sessions[0]->pid;
$gdb->finish;
SKIP:
{
	skip 'gdb may not attach here', 1 if $$debugged =~ /ptrace: /;
	like($$debugged, qr/\A(?=.*^Breakpoint 1, ).*WRITE $node->{_pid} \w+:\w+:$inode /ms, 'the postmaster holds a crashed board until the next can be read');
}
shows(qr/connections 0\/300/, 'it follows the server through a crash');
tmux('send-keys', 'q');
shows(qr/\Astatus 0/, 'it quits, and gives the terminal back');
tmux('kill-server');
wait_until('tmux has gone', sub { (run_program(@tmux, 'list-sessions'))[1] =~ /no server running/ });

my $out = '';
my $pipe = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--watch', '0.05' ], '>', \$out);
$pipe->pump until (() = $out =~ /^ *PID +AGE COMMAND$/mg) >= 3;
$pipe->kill_kill;
unlike($out, qr/\e/, 'into a pipe it prints one plain listing after another');

# The interval is far longer than the test may take.
($out, my $err) = ('', '');
$pipe = IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--watch=100000', '--json' ], '>', \$out, '2>', \$err, IPC::Run::timeout(180));
$pipe->pump until $out =~ /\]\n/;
watch_in_tmux('--watch=100000');
shows(qr/connections/, 'a long interval');
$node->stop;
shows(qr/is gone.*status 2/s, "does not delay the news of the postmaster's death");
$pipe->finish;
like($pipe->result . $err, qr/^2pg_fastps: .* is gone/, '... nor in a pipe');

done_testing();

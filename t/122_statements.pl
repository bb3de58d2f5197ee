# Each process's statement on the board, against pg_stat_activity.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'encode';

my $node = start_node('statements', @SIXTEEN_SLOTS, 'restart_after_crash = on', 'pg_fastpaths.keep_constants = on');
my $monitor = session($node);
my $board = $monitor->query('SELECT board FROM pg_fast_info');
$monitor->query("CREATE DATABASE $_ ENCODING '$_' TEMPLATE template0") for qw(latin1 win1252 win1258 euc_jp sql_ascii);

sub mirrored { my $text = fastps_json_for_pid($node, $_[0])->{query}; return defined $text ? encode('UTF-8', $text) : undef; }
sub comes_to { my ($pid, $text, $name) = @_; return eventually_is(sub { mirrored($pid) }, $text, $name); }
sub line_of { return scalar fastps($node, '-o', 'query=', '-p', $_[0]); }
sub servers { return $monitor->query("SELECT query FROM pg_stat_activity WHERE pid = $_[0]"); }

my $s = session($node);
comes_to($s->pid, '', 'a new session has an empty statement');
$s->query('SELECT 1; SELECT 2');
comes_to($s->pid, 'SELECT 1; SELECT 2', 'an idle one has its last');
$s->parse('SELECT pg_sleep($1)')->bind(undef, 1000)->execute->sync;
comes_to($s->pid, 'SELECT pg_sleep($1)', 'a busy one the one that runs');
kill 'INT', $s->pid;
$s->outcome;

$s->query("SELECT 1,\r\n\t  2 -- \e[2J\x07 \xe2\x80\xae!\n");
comes_to($s->pid, servers($s->pid), 'JSON has control characters as they are');
is(line_of($s->pid), "SELECT 1, 2 -- ?[2J? ?!\n", '... and a table one clean line');

for my $lead ('', 'x', 'xx')
{
	$s->query("SELECT 1 -- $lead" . "\xe6\x97\xa5" x 400_000);
	comes_to($s->pid, servers($s->pid), "a megabyte is cut at the same character as the server's ($lead)");
}

for ([ latin1 => "caf\xe9", "caf\xc3\xa9" ], [ win1252 => "\x80 \x81", "\xe2\x82\xac ?" ], [ win1258 => "\xe9t", "\xc3\xa9t" ], [ euc_jp => "\xc6\xfc", "\xe6\x97\xa5" ], [ sql_ascii => "\xff", "\xef\xbf\xbd" ])
{
	my ($database, $bytes, $utf8) = @$_;
	my $other = session($node, database => $database);
	$other->query("SELECT 1 -- $bytes");
	comes_to($other->pid, "SELECT 1 -- $utf8", "a statement in $database");
	like(line_of($other->pid), qr/\ASELECT 1 -- [^\n\xff]+\n\z/, '... is one clean line');
}
my $japanese = session($node, database => 'euc_jp');
$japanese->query('SELECT 1 -- ' . "\xc6\xfc" x 1000);
comes_to($japanese->pid, 'SELECT 1 -- ' . "\xe6\x97\xa5" x 505, "it is cut in its own database's encoding");

$s->query(force_parallel($node));
$s->start('SELECT pg_sleep(1001)');
my $worker = wait_until('a worker runs', sub { $monitor->query('SELECT pid FROM pg_stat_activity WHERE leader_pid = ' . $s->pid) });
comes_to($worker, 'SELECT pg_sleep(1001)', "a parallel worker has its leader's");
unlike(scalar fastps($node, '--metrics'), qr/pg_sleep/, 'no statement is in the metrics');
kill 'INT', $s->pid;
$s->outcome;

# The setting
set_up_cases($node, 'twenty_tables');
my $overflow = 'SELECT /* %s */ FROM ' . join ', ', map { "branch$_" } 1 .. 20;
sub is_on_board { return index(slurp_file($board), $_[0]) >= 0; }
$s = session($node);
$s->query(sprintf("$overflow LIMIT 0", 'first secret'));
comes_to($s->pid, servers($s->pid), 'a statement that overflowed');
like($monitor->query('SELECT query FROM pg_fast_locks_by_query'), qr/first secret/, '... is kept for its row too');
set_setting($monitor, 'pg_fastpaths.track_query_text', 'off');
ok(wait_until('both are wiped', sub { !is_on_board('first secret') }), 'track_query_text = off wipes both from the board');
wait_for($s, "SELECT NOT current_setting('pg_fastpaths.track_query_text')::bool");
$s->query(sprintf("$overflow WHERE false", 'second secret'));
wait_for_collector_round($monitor);
is(mirrored($s->pid), undef, '... and none is shown');
is($monitor->query('SELECT count(query), count(*) > 1 FROM pg_fast_locks_by_query'), '0|t', '... though rows are counted');
ok(!is_on_board('second secret'), '... and none is kept');
kill 'KILL', $s->pid;
wait_for_restart($node, 1);
unlike(slurp_file("$board.crash"), qr/secret/, '... nor by a crash');
$monitor = session($node);
set_setting($monitor, 'pg_fastpaths.track_query_text', 'on');

# What the collector has not seen
($s, my $bystander) = map { session($node) } 1 .. 2;
$s->query('SELECT 3');
$bystander->query("SELECT '\xc3\xa9'");
comes_to($bystander->pid, "SELECT '\xc3\xa9'", 'it can be switched on again');
comes_to($s->pid, 'SELECT 3', '... for all');
wait_for_collector_round($monitor);
my $collector = collector_pid_of($monitor);
kill 'STOP', $collector;
$s->query('SELECT 4');
comes_to($s->pid, undef, 'without the collector a statement is unknown');
kill 'KILL', $s->pid;
wait_for_exit($bystander->pid);
kill 'KILL', $collector;
wait_for_restart($node, 2);
sub at_crash { return encode('UTF-8', fastps_json_for_pid($node, $_[0], '--crash')->{query} // 'unknown'); }
is(at_crash($s->pid), 'SELECT 4', '--crash has the statement that ran, however young');
is(at_crash($bystander->pid), "SELECT '\xc3\xa9'", '... and those of the others');
like(scalar fastps($node, '--crash'), qr/^ *${\ $s->pid} .* SELECT 4$/m, '... in its table too');

($monitor, $s, $bystander) = map { session($node) } 1 .. 3;
$_->query('SELECT 5'), comes_to($_->pid, 'SELECT 5', 'before the postmaster is killed') for $s, $bystander;
wait_for_collector_round($monitor);
kill 'STOP', $collector = collector_pid_of($monitor);
$s->query('SELECT 6');
my ($postmaster, @children) = ($node->{_pid}, postmaster_children($node));
$node->kill9;
kill 'KILL', $collector;
wait_for_exit($_) for $postmaster, @children;
is(at_crash($s->pid) . ', ' . at_crash($bystander->pid), 'unknown, SELECT 5', '... and after that, only what is known to be the last');
wait_until('the postmaster has been reaped', sub { !kill 0, $postmaster });

$node->append_conf('postgresql.conf', "track_activity_query_size = '1MB'");
$node->start;
$s = session($node);
$s->query('SELECT 1 -- ' . 'x' x 2**20);
comes_to($s->pid, 'SELECT 1 -- ' . 'x' x (8192 - 12), 'at most max_query_length is kept');
$node->stop;

done_testing();

# pg_fastps in an incident: blockers, history, JSON, users' text and crashes.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'decode';
use JSON::PP 'decode_json';

my $node = start_node('incidents', 'restart_after_crash = on', 'max_prepared_transactions = 1', 'logging_collector = on');
my $monitor = session($node);
$monitor->query('CREATE TABLE t (i int); CREATE TABLE u (i int); CREATE TABLE v (i int)');

sub json_of { return decode_json(scalar fastps($node, '--json', @_)); }

is_deeply([ (fastps($node, '--blockers', '--no-headers'))[ 0, 2 ] ], [ '', 1 ], 'without waits the tree is empty');

# A reader holds up an ALTER, which holds up another reader; a prepared transaction holds up a writer.
my ($root, $alter, $reader, $writer) = map { session($node, application_name => $_) } qw(report migration web batch);
$root->query('BEGIN; TABLE t');
$writer->query("BEGIN; LOCK v; PREPARE TRANSACTION 'forgotten'");
for ([ $alter, 'ALTER TABLE t ADD j int' ], [ $reader, 'TABLE t' ], [ $writer, 'DELETE FROM v' ])
{
	$_->[0]->start($_->[1]);
	wait_for_lock($monitor, $_->[0]->pid);
}
wait_until('all blockers are known', sub { 3 == grep { @{ $_->{blocked_by} // [] } } @{ json_of() } });
is( scalar fastps($node, '-o', 'blockers=', '-p', $_->pid),
	$monitor->query('SELECT unnest(pg_blocking_pids(' . $_->pid . '))') . "\n", 'blockers agree with pg_blocking_pids()')
  for $alter, $reader, $writer;
my ($p1, $p2, $p3, $p4) = map { $_->pid } $root, $alter, $reader, $writer;
like(
	scalar fastps($node, '--blockers'), qr/\APID\ +APP\ +XACT\ .*\n
	$p1\ +report\ +\d\d:\d\d\ .*\ idle\ in\ transaction\ +2\ -\ +BEGIN;\ TABLE\ t\n
	\ \\_\ $p2\ +migration\ .*\ Lock:relation\ +$p1\ +ALTER\ TABLE\ waiting\ +1\ AccessExclusiveLock\ on\ t\ ALTER\ TABLE\ t\ ADD\ j\ int\n
	\ {5}\\_\ $p3\ +web\ .*\n
	0\ .*\ prepared\ transaction\ +1\ .*\n
	\ \\_\ $p4\ +batch\ .*\n\z/x, 'the tree has the root with its application and the age of its transaction');

# Times are spelled differently, so the server compares them.
sub same_as_sql
{
	my ($function, @arguments) = @_;
	my $json = fastps($node, '--json', '-p', "$p1,$p2,$p3", @arguments);
	my $columns = $monitor->query("SELECT substr(pg_get_function_result('$function'::regproc), 6)");
	my $keys = join ',', sort keys %{ decode_json($json)->[0] };
	my @more = @arguments ? () : qw(query waits_for held_up_by candidates blocks page_table_bytes mapped_bytes);
	is($keys, join(',', sort @more, $columns =~ /[(,] ?(\w+)/g), "--json @arguments has the columns of $function");
	return is(
		$monitor->query(
			"SELECT array_agg(j::text ORDER BY j::text) = (SELECT array_agg(f::text ORDER BY f::text) FROM $function() f WHERE pid IN ($p1, $p2, $p3))"
			  . " FROM json_to_recordset('$json') j $columns"),
		't', '... and the same rows');
}
same_as_sql('pg_fast_titles');
same_as_sql('pg_fast_title_history', '--history');
like(scalar fastps($node, '--history', '-p', $p1), qr/\A *PID +SEQ +SINCE +DURATION_MS.*\n.* 1 .* idle\n.* BEGIN\n.*\d\.\d{3} +-?\d+ SELECT\n.* - +- idle in transaction\n\z/, '--history as a table');
is_deeply([ (fastps($node, '--json', '-p', 1))[ 0, 2 ] ], [ "[]\n", 1 ], 'no match is an empty array');
like(join('|', fastps($node, @$_)), qr/^\|pg_fastps: .*\|2$/s, "@$_ is refused")
  for [qw(--json -o pid)], [qw(--metrics -p 1)], [qw(--history --crash)], [qw(--crash -o rss)], [qw(--watch=0)], [qw(--watch=soon)],
  [qw(--watch nan)], [qw(--watch=inf)];

my $collector = collector_pid_of($monitor);
kill 'STOP', $collector;
wait_until('the mirror is stale', sub { fastps($node, '-o', 'wait=,blockers=', '-p', $p3) eq "- ?\n" });
like(join('|', fastps($node, '--blockers')), qr/collector .* is not running\n\|2/, 'without the collector, waits are unknown');
kill 'CONT', $collector;
wait_until('it is fresh again', sub { fastps($node, '-o', 'blockers=', '-p', $p3) eq "$p2\n" });

my $break = major_version($node) < 19 ? "\n" : "\t";    # 19 refuses a newline in a name
my %odd = ("a\e[2J$break\"b\\" => 'a?[2J?"b\\', "\xe6\x97\xa5\xe6\x9c\xac" => "\xe6\x97\xa5\xe6\x9c\xac", "c\xc2\x9b" => 'c?',
	"d\xe2\x80\x{ae}e\xe2\x81\x{a6}f\xe2\x80\x8f\xe2\x80\xa8" => 'd?e?f??');
for my $name (sort keys %odd)
{
	$monitor->query('CREATE ROLE "' . $name =~ s/"/""/gr . '" LOGIN');
	my $s = session($node, user => $name);
	my ($ours, $plain) = split /\n/, fastps($node, '-o', 'role=,client=', '-p', $s->pid . ",$p1", '--sort=age');
	like($ours, qr/^\Q$odd{$name}\E +\[local\]$/, 'an odd name stays text');
	is(length(decode('UTF-8', $ours) =~ s/\p{Han}/xx/gr), length $plain, '... and the columns straight');
	is(json_of('-p', $s->pid)->[0]{usename}, decode('UTF-8', $name), '... and is whole in JSON');
	$s->close;
	wait_for_exit($s->pid);
}

for my $arguments ('aux', '--watch=1000')
{
	my (undef, $err) = run_program('perl', '-e', 'pipe my $r, my $w; close $r; open STDOUT, ">&", $w; $SIG{PIPE} = "IGNORE"; exec @ARGV',
		'pg_fastps', '-D', $node->data_dir, $arguments);
	is($err, '', "$arguments into a closed pipe ends quietly");
}

like(join('|', fastps($node, '--crash')), qr/no crash is on record.*\|2/s, 'there has been no crash');
my @alive = sort { $a <=> $b } postmaster_children($node);
kill 'KILL', $p2;
wait_for_exit($p1);
$node->poll_query_until('postgres', 'SELECT true');
my $crash = json_of('--crash');
is_deeply([ map { $_->{pid} } @$crash ], \@alive, 'after recovery, --crash has every process that was alive');
is_deeply([ map { $_->{pid} } grep { $_->{died_first} } @$crash ], [$p2], '... and knows which died first');
like(scalar fastps($node, '--crash'), $_, "... and says $_")
  for qr/First to die: .*PID $p2\) was terminated by signal 9/, qr/^ *$p3 .* web +Lock:relation .* SELECT waiting +TABLE t$/m, qr/checkpointer/, qr/^ *$p1 .* BEGIN$/m;
is((fastps($node, '-p', $p1))[2], 1, 'the live listing has none of them');

my $witness = session($node);
$witness->query('BEGIN');
my $postmaster = $node->{_pid};
my @children = postmaster_children($node);
my $board = $witness->query('SELECT board FROM pg_fast_info');
$node->kill9;
wait_for_exit($_) for $postmaster, @children;
like(join('|', fastps($node)), qr/is gone.*\|2/s, 'the board of a killed postmaster is not taken for live');
my $report = qr/First to die: the postmaster \(PID $postmaster\).*^ *${\ $witness->pid} [^\n]* idle in transaction +\S/ms;
like(scalar fastps($node, '--crash'), $report, '--crash works while the server is down');
wait_until('the postmaster has been reaped', sub { !kill 0, $postmaster });
$node->start;
like(scalar fastps($node, '--crash'), $report, '... and when it is back');
$node->stop;
is_deeply([ glob "$board*" ], [], 'a clean stop leaves nothing behind');

done_testing();

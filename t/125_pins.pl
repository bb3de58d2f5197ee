# Who holds the pin that VACUUM waits for, against pg_buffercache. Each holder has a bystander beside it, which has
# the same table locked.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('pins', 'max_connections = 50', 'log_lock_waits = on');
my $monitor = session($node);
$monitor->query(<<'SQL');
CREATE EXTENSION pg_buffercache; CREATE ROLE ann LOGIN;
CREATE FUNCTION spin() RETURNS int LANGUAGE plpgsql AS 'BEGIN LOOP END LOOP; END';
SELECT pg_advisory_lock(1)
SQL
$monitor->query(join ';', map { "CREATE TABLE other$_ AS SELECT 1" } 1 .. 20);
my $cursor = 'DECLARE c CURSOR FOR TABLE %1$s; MOVE 300 c';
my $second_page = 'FROM %1$s WHERE i = 300';

# The table's name, what its holder has done, what it then begins, and the wait that it ends up in.
my @scenes = (
	[ 'idle', $cursor ],
	[ 'spilled', join ';', $cursor, map { "DECLARE c$_ CURSOR FOR TABLE other$_; MOVE c$_" } 1 .. 20 ],
	[ 'rewritten', $cursor ],
	[ 'unread', '', "SELECT repeat(i::text, 3000000) $second_page", 'ClientWrite' ],
	[ 'sleeping', '', "SELECT pg_sleep(1000) $second_page", 'PgSleep' ],
	[ 'queued', '', "SELECT pg_advisory_lock(1) $second_page", 'advisory' ],
	[ 'parallel', force_parallel($node), "SELECT pg_sleep(1000) $second_page", 'PgSleep' ],
	[ 'indexed', 'SET enable_seqscan = off; SET enable_bitmapscan = off; DECLARE c CURSOR FOR SELECT i FROM %1$s ORDER BY i; MOVE c' ],
	[ 'stopped', $cursor ],
	[ 'computing', '', "SELECT spin() $second_page", '' ]);
$monitor->query("CREATE TABLE $_->[0] AS SELECT generate_series(1, 1000) i") for @scenes;
$monitor->query($_) for 'VACUUM (FULL, FREEZE false) rewritten', 'UPDATE rewritten SET i = i', 'CREATE INDEX ON indexed (i)', 'DELETE FROM indexed WHERE i > 900';

my (%holder, %bystander, %vacuum, @sessions);
for (@scenes)
{
	my ($name, $done, $begun, $wait) = @$_;
	my ($s, $bystander, $vacuum) = map { session($node) } 1 .. 3;
	no warnings 'redundant';
	$bystander->query("BEGIN; SET enable_seqscan = off; SELECT max(i) FROM $name");
	$s->query('BEGIN;' . sprintf $done, $name);
	my $pid = $s->pid;
	$s->start(sprintf $begun, $name) if $begun;
	$pid = wait_until("$name waits", sub { $monitor->query("SELECT pid FROM pg_stat_activity WHERE ${\ $s->pid} IN (pid, leader_pid) AND wait_event = '$wait'") }) if $wait;
	wait_for($monitor, "SELECT count(*) = 1 FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('$name') AND pinning_backends > 0 AND relblocknumber = 1") if $name eq 'computing';
	kill 'STOP', $pid if $name eq 'stopped';
	$vacuum->start($name eq 'indexed' ? "VACUUM (INDEX_CLEANUP ON) $name" : "VACUUM FREEZE $name");
	($holder{$name}, $bystander{$name}, $vacuum{$name}) = ($pid, $bystander->pid, $vacuum->pid);
	push @sessions, $s, $bystander, $vacuum;
}
END { kill 'CONT', $holder{stopped} if $holder{stopped}; }

sub wait_of { my ($name, $columns) = @_; return sub { $monitor->query("SELECT $columns FROM pg_fast_waits WHERE pid = $vacuum{$name}") }; }

for my $name (map { $_->[0] } @scenes)
{
	my $relation = $name eq 'indexed' ? 'indexed_i_idx' : $name;
	my $pids = $name =~ /stopped|computing/ ? "{}|{$holder{$name}}" : "{$holder{$name}}|{}";
	wait_for($monitor, "SELECT wait_event IN ('BufferPin', 'BufferCleanup') FROM pg_stat_activity WHERE pid = $vacuum{$name}");
	my $block = $monitor->query("SELECT min(relblocknumber) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('$relation') AND relforknumber = 0 AND pinning_backends = 2");
	eventually_is(wait_of($name, 'kind, relation, block, held_up_by, candidates'), "pin|$relation|$block|$pids", "$name: the page and who has it");
	my $row = fastps_json_for_pid($node, $vacuum{$name});
	is("$row->{waits_for}|{@{ $row->{held_up_by} }}|{@{ $row->{candidates} }}|@{ $row->{blocked_by} }", "a pin on $relation, block $block|$pids|", '... in pg_fastps too');
}
is($monitor->query("SELECT pin_spills > 10 FROM pg_fast_pins WHERE pid = $holder{spilled}"), major_version($node) < 19 ? 't' : 'NULL', 'that pin had spilled');
is($monitor->query("SELECT pg_relation_filenode('rewritten') <> 'rewritten'::regclass"), 't', "that table's file is not named for its OID");

my $tree = fastps($node, '--blockers');
like($tree, qr/^$holder{idle} .* idle in transaction +1 - .*DECLARE c .*\n \\_ $vacuum{idle} .* a pin on idle, block 1 +VACUUM FREEZE idle$/m, 'the tree has the holder over the VACUUM');
like($tree, qr/^$holder{computing} \(candidate\) .*\n \\_ $vacuum{computing} /m, '... marks a candidate');
like($tree, qr/\A.*\n${\ $monitor->pid} .* 2 - .*\n \\_ $holder{queued} .*\n {5}\\_ $vacuum{queued} /, '... and goes on through a lock');
is_deeply([ grep { $tree =~ /^[ \\_]*$_ /m } values %bystander ], [], 'no bystander is named');
is(query($node, "SELECT count(*) FROM pg_fast_waits WHERE pid = $vacuum{idle}", user => 'ann'), 0, "an ordinary role does not see another's wait for a pin");

wait_for($monitor, "SELECT now() - since > '4 s' FROM pg_fast_waits WHERE pid = $vacuum{queued}");
is(scalar(() = slurp_file($node->logfile) =~ /process $holder{queued} still waiting/g), 1, 'being asked does not wake a waiter, which would log its wait again');

kill 'CONT', $holder{stopped};
eventually_is(wait_of('stopped', 'held_up_by, candidates'), "{$holder{stopped}}|{}", 'a candidate becomes a holder when it can answer');

# The cursor moves on to the next page, which VACUUM needs too.
kill 'STOP', $vacuum{idle};
$sessions[0]->query('MOVE 200 c');
kill 'CONT', $vacuum{idle};
eventually_is(wait_of('idle', 'block, held_up_by'), "2|{$holder{idle}}", 'it follows VACUUM from one pin to the next');

$monitor->query('ALTER SYSTEM SET pg_fastpaths.ask_pin_holders = off');
$node->reload;
eventually_is(wait_of('idle', "held_up_by, candidates @> '{$holder{idle},$bystander{idle}}', cardinality(candidates)"),
	'{}|t|2', 'with ask_pin_holders off, all who have the table locked are candidates');
$sessions[0]->query('COMMIT');
is(($sessions[2]->outcome)[1], undef, 'when the holder commits, VACUUM ends');
eventually_is(wait_of('idle', 'count(*)'), 0, '... and its row goes');
is(crashes_in($node), '', 'nothing has crashed');
$node->stop('immediate');

done_testing();

# What a lock wait is for, in pg_fast_waits and in pg_fastps, against pg_locks; and the tree of many waiters.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Encode 'encode';

my $node = start_node('waits', 'max_connections = 40', 'superuser_reserved_connections = 0', 'max_prepared_transactions = 1');
my $monitor = session($node);
$monitor->query($_) for 'CREATE DATABASE shop', "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0", 'CREATE ROLE ann LOGIN', 'CREATE ROLE bob LOGIN';
my $tables = 'CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1); GRANT ALL ON orders TO PUBLIC';
$monitor->query($tables);
query($node, "$tables; CREATE SCHEMA \"a b\"; CREATE TABLE \"a b\".\"x\"\"\e\" ()", database => 'shop');
query($node, "CREATE TABLE \"caf\xe9\" ()", database => 'latin');

sub words_of { return encode('UTF-8', fastps_json_for_pid($node, $_[0]->pid)->{waits_for} // 'unknown'); }

# Each scene is: a database, what the holder has done, what waits for it, and our words.
my @scenes = (
	[ 'postgres', 'TABLE orders', 'LOCK orders', qr/^AccessExclusiveLock on orders$/ ],
	[ 'shop', 'UPDATE orders SET id = 1', 'DELETE FROM orders', qr/^a row of orders$/ ],
	[ 'shop', 'SELECT 1', 'UPDATE orders SET id = 1', qr/^a row of orders$/ ],
	[ 'shop', 'INSERT INTO orders VALUES (2)', 'INSERT INTO orders VALUES (2)', qr/^ShareLock on transaction \d+$/ ],
	[ 'shop', "LOCK \"a b\".\"x\"\"\e\"", "TABLE \"a b\".\"x\"\"\e\"", qr/^AccessShareLock on "a b"."x""\e"$/ ],
	[ 'latin', "LOCK \"caf\xe9\"", "TABLE \"caf\xe9\"", qr/^AccessShareLock on "caf\xc3\xa9"$/ ],
	[ 'shop', 'LOCK pg_shseclabel IN SHARE MODE', 'DELETE FROM pg_shseclabel', qr/^RowExclusiveLock on pg_shseclabel$/ ],
	[ 'shop', 'SELECT pg_advisory_xact_lock(-5000000000)', 'SELECT pg_advisory_xact_lock(-5000000000)', qr/^ExclusiveLock on advisory key -5000000000$/ ],
	[ 'shop', 'SELECT pg_advisory_xact_lock(1, -2)', 'SELECT pg_advisory_xact_lock_shared(1, -2)', qr/^ShareLock on advisory key \(1, -2\)$/ ],
	[ 'shop', "COMMENT ON ROLE bob IS ''", "COMMENT ON ROLE bob IS ''", qr/^ShareUpdateExclusiveLock on object \d+ of class 1260$/ ]);
my @sessions;
for my $scene (@scenes)
{
	my ($holder, $waiter) = map { session($node, database => $scene->[0]) } 1 .. 2;
	$holder->query("BEGIN; $scene->[1]");
	wait_for_lock($monitor, $waiter->start("BEGIN; $scene->[2]")->pid);
	push @$scene, $waiter;
	push @sessions, $holder, $waiter;
}
while (my $filler = eval { session($node) }) { push @sessions, $filler }
like($@, qr/too many clients/, 'every connection is taken');
for my $scene (@scenes)
{
	my ($words, $waiter) = @$scene[ 3, 4 ];
	eventually_like(sub { words_of($waiter) }, $words, "the words for $scene->[2]" =~ s/[^ -~]/?/gr);
}
is(scalar fastps($node, '-o', 'waits_for=', '-p', $scenes[4][4]->pid), "AccessShareLock on \"a b\".\"x\"\"?\"\n", 'an odd name stays text');
is( $monitor->query(<<'SQL'), scalar(@scenes) . '|0', 'pg_fast_waits agrees with pg_locks and pg_blocking_pids()');
SELECT count(*), count(*) FILTER (WHERE (kind, w.mode, since, held_up_by, candidates) IS DISTINCT FROM
         ('lock', l.mode, waitstart, ARRAY(SELECT DISTINCT unnest(pg_blocking_pids(pid)) ORDER BY 1), '{}'::int[])
       OR locktype <> 'transactionid' AND (datid, relid, block) IS DISTINCT FROM (nullif(database, 0), l.relation, page::bigint))
FROM pg_fast_waits w FULL JOIN (SELECT * FROM pg_locks WHERE NOT granted) l USING (pid)
SQL
sub view_of { return $_[0]->query("SELECT $_[2] FROM pg_fast_waits WHERE pid = " . $scenes[ $_[1] ][4]->pid); }
is(view_of($monitor, 1, 'relation, block'), 'orders|0', "... and has the table of a row, in another database");
is(view_of($monitor, 5, 'relation'), "\"caf\xc3\xa9\"", '... in our encoding');
is(view_of($monitor, 3, 'datid, relid, relation, block'), 'NULL|NULL|NULL|NULL', '... and no table where there is no row yet');
is( join(' ', map { fastps_json_for_pid($node, $_->pid)->{blocks} } @sessions[ 2, 3, 5, 4 ]),
	'2 1 0 0', 'blocks counts those behind a process, directly or not');
$monitor->query('SET ROLE ann');
is(view_of($monitor, 0, 'kind, mode, relid, relation, since, held_up_by'), 'NULL|NULL|NULL|NULL|NULL|NULL', "an ordinary role sees nothing of another's wait");
$monitor->query('RESET ROLE');
end_sessions(splice @sessions);

sub stage
{
	my ($held, $wanted, %options) = @_;
	my $holder = session($node, database => 'shop');
	$holder->query("BEGIN; $held");
	my $waiter = session($node, database => 'shop', %options)->start("BEGIN; $wanted");
	wait_for_lock($monitor, $waiter->pid);
	return ($holder, $waiter);
}

@sessions = stage('LOCK orders', 'TABLE orders', user => 'ann');
my $row = 'SELECT mode, relid IS NOT NULL, relation FROM pg_fast_waits';
eventually_is(sub { $monitor->query($row) }, 'AccessShareLock|t|orders', "the name of another database's relation");
is(query($node, $row, user => 'ann'), 'AccessShareLock|t|NULL', '... is hidden from an ordinary role');
$sessions[0]->query('ALTER TABLE orders RENAME TO sales; COMMIT');
$sessions[1]->outcome;
end_sessions(@sessions);
@sessions = stage('LOCK sales', 'TABLE sales');
eventually_is(sub { words_of($sessions[1]) }, 'AccessShareLock on sales', 'a new name is learned');
end_sessions(@sessions);

# A parallel group waits as one.
my $holder = session($node);
$monitor->query("CREATE FUNCTION peek() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM orders; RETURN 1; END'");
$holder->query("BEGIN; LOCK orders; PREPARE TRANSACTION 'p'");
$holder->query(force_parallel($node));
$holder->start('SELECT peek()');
eventually_is(sub { $monitor->query('SELECT relation, held_up_by FROM pg_fast_waits') }, "orders|{0}\norders|{0}", 'a leader is held up with its worker');
eventually_like(sub { scalar fastps($node, '--blockers', '-o', 'pid=,blocks=') }, qr/\A0 +2\n/, '... here by a prepared transaction');
$monitor->query("ROLLBACK PREPARED 'p'");
$holder->finish;

# Two queues: the later and longer one comes first.
my ($small, $its_waiter) = stage('SELECT pg_advisory_xact_lock(1)', 'SELECT pg_advisory_xact_lock(1)');
my ($root, $alter) = stage('SELECT count(*) FROM sales', 'ALTER TABLE sales ADD j int');
my @readers = map { session($node, database => 'shop', application_name => 'web', user => $_ % 2 ? 'ann' : 'bob')->start("SELECT $_ FROM sales") } 1 .. 30;
my ($p1, $p2, $p3, $p4) = map { $_->pid } $root, $alter, $small, $its_waiter;
eventually_like(
	sub { scalar fastps($node, '--blockers', '-o', 'pid=,app=,role=,blocks=,waits_for=,query=') }, qr/\A
	$p1\ +-\ +\w+\ +31\ -\ +BEGIN;\ SELECT\ count.*\n
	\ \\_\ $p2\ +-\ +\w+\ +30\ AccessExclusiveLock\ on\ sales\ +BEGIN;\ ALTER.*\n
	\ {5}\\_\ \d+\ and\ 29\ more\ web\ \*\ +0\ AccessShareLock\ on\ sales\ +such\ as\ SELECT\ \d+\ FROM\ sales\n
	$p3\ .*\n
	\ \\_\ $p4\ .*\n\z/x, 'the root that blocks most is first, and like waiters share a line');
is(scalar(() = fastps($node, '--blockers', '--unfold') =~ /AccessShareLock on sales/g), 30, '--unfold gives each its own');
like(scalar fastps($node, '--blockers', '--width', 80), qr/\APID +APP +XACT +BLOCKS STATE +QUERY\n.* idle in transaction +BEGIN; SELECT count.*\n.* wants AccessExclusiveLock on sales /, 'a narrow screen has fewer columns');
like(join('|', fastps($node, '--unfold')), qr/needs --blockers.*\|2/s, '--unfold alone is refused');
$root->query('COMMIT');
wait_for_collector_round($monitor);
is(fastps_json_for_pid($node, $p1)->{blocks}, 0, 'a root that has let go blocks nobody');

done_testing();

# Random steps for an ordinary role on test/odd_schema.sql. What a step answers depends only on the steps before it.
package Workload;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;

our @EXPORT = qw(set_up_odd_schema random_step);

sub set_up_odd_schema
{
	my ($node) = @_;
	query($node, 'CREATE ROLE insider LOGIN; CREATE ROLE app LOGIN IN ROLE insider; GRANT CREATE ON SCHEMA public TO app');
	return query($node, slurp_file('test/odd_schema.sql'), user => 'app');
}

# Statements and portals share few names, so that they come to refer to each other and to themselves.
sub name { return pick_random(qw(p q r)); }
sub table { return pick_random(qw(plain part part3 diamond0 diamond6 deep40 brief pg_temp.brief)); }
sub quoted { return "'" . $_[0] =~ s/'/''/gr . "'"; }

sub reading
{
	return pick_random(
		(map { 'SELECT count(*) FROM ' . table() } 1 .. 3),
		'SELECT count(*) FROM part WHERE k = ' . pick_random(1, '$1', '$1::checked', 'wide() % 6'),
		'SELECT sum(v) FROM deep40 JOIN part USING (id)',
		'SELECT k, j FROM part ORDER BY 1, 2',
		'SELECT 1 / (k - 4) FROM (SELECT k FROM part ORDER BY 1) sorted',
		'SELECT count(*) FROM part, diamond0, missing',
		'SELECT while_planning(' . pick_random(0, 1) . ')',
		"SELECT 'hunter2' AS hunter2, " . pick_random('wide()', 'as_owner()', 'as_insider()', "set_config('role', 'insider', true), wide()"));
}

sub writing
{
	return pick_random(
		'INSERT INTO part SELECT i % 6, i, 1 FROM generate_series(1, 30) i', 'DELETE FROM part WHERE id = 1',
		'UPDATE part SET k = (k + 1) % 6 WHERE id = 2', 'UPDATE late SET n = n', 'DELETE FROM ' . pick_random(qw(late echo)),
		'INSERT INTO echo VALUES (' . pick_random(3, 3, -1) . ')', 'INSERT INTO late VALUES (' . pick_random(1, 1, 0) . ')',
		'CALL in_steps()', 'COPY (' . reading() . ') TO STDOUT');
}

sub defining
{
	my $brief = pick_random('brief', 'pg_temp.brief');
	return pick_random(
		"CREATE TABLE $brief (k int PRIMARY KEY) INHERITS (" . pick_random('diamond12', 'west3, east7') . ')',
		"CREATE TABLE $brief AS TABLE part", "DROP TABLE $brief", "DROP TABLE $brief", "REINDEX TABLE $brief", "VACUUM FULL $brief",
		"EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) CREATE TABLE $brief AS SELECT wide()",
		'LOCK ' . table() . ' IN ' . pick_random('SHARE', 'ACCESS EXCLUSIVE', 'ROW SHARE') . ' MODE ' . pick_random('', 'NOWAIT'),
		'DISCARD ' . pick_random(qw(TEMP PLANS ALL)));
}

sub referring
{
	return pick_random(
		'PREPARE ' . name() . ' AS ' . reading(), 'EXECUTE ' . name(), 'EXECUTE ' . name() . '(1)', 'DEALLOCATE ' . pick_random(name(), 'ALL'),
		(map { 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) EXECUTE ' . name() } 1 .. 2),
		'CREATE TEMP TABLE brief AS EXECUTE ' . name(),
		'DECLARE ' . name() . ' CURSOR ' . pick_random('', 'WITH HOLD') . ' FOR ' . reading(), 'FETCH 2 FROM ' . name(), 'CLOSE ' . name());
}

sub controlling
{
	my ($parallel) = @_;
	return pick_random(
		'BEGIN', 'BEGIN', 'COMMIT', 'ROLLBACK', 'COMMIT AND CHAIN', 'SAVEPOINT s', 'ROLLBACK TO s', 'RELEASE s', '',
		'SET ROLE insider', 'SET LOCAL ROLE insider', ('RESET ROLE') x 3, 'SET ROLE pg_monitor',
		'SET plan_cache_mode = ' . pick_random(qw(force_generic_plan force_custom_plan)),
		'SET application_name = ' . name(), $parallel =~ s/on$/pick_random(qw(on off off))/er);
}

sub statement
{
	my ($parallel) = @_;
	my $sql = pick_random(\&reading, \&reading, \&writing, \&defining, \&referring, \&referring, \&controlling, \&controlling)->($parallel);
	$sql = pick_random('oops', "/*${\ (' ' x rand 3000)}*/ $sql") if rand() < 0.1;
	return $sql if rand() < 0.9;
	# A stock server uses freed memory if planning removes its own portal or statement.
	return 'SELECT ' . pick_random('attempt', $sql =~ /CLOSE|DEALLOCATE/ ? () : 'attempt_while_planning') . '(' . quoted($sql) . ')';
}

# Messages of the extended protocol, each as a method of Session with its arguments.
sub extended
{
	my ($parallel) = @_;
	my ($statement, $portal) = map { pick_random('', name(), name()) } 1 .. 2;
	my $sql = statement($parallel);
	# A stock server crashes when it explains a circle of EXECUTEs, when EXECUTE ends the transaction or removes the
	# statement being planned, and when it describes a FETCH whose cursor has gone.
	$statement = '' if $sql =~ /(?:^|\*\/ |AS )EXECUTE (\w)/ && $1 le $statement;
	$statement = '' if $sql =~ /BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE/;
	($statement, $portal) = ('', '') if $sql =~ /FETCH|CLOSE|DEALLOCATE/;
	my @parse = ([ message => 'C', "S$statement\0" ], [ parse => $sql, $statement ]);
	my @bind = ([ bind_portal => $portal, $statement, $sql =~ /\$1/ ? 2 : () ]);
	my @execute = ([ execute => $portal, pick_random(0, 0, 2) ]);
	# A stock server can crash on the unnamed portal that a failed query has left.
	my $earlier = name();
	return @{
		pick_random(([ @parse, @bind, @execute ]) x 6, [ @parse, @bind ], \@parse, [ @bind, @execute ], [ [ execute => $earlier, pick_random(0, 2) ] ],
			[ [ message => 'D', pick_random(qw(S P)) . "$earlier\0" ] ], [ [ message => 'C', "P$portal\0" ] ])
	};
}

# Messages of which the last is answered with ReadyForQuery. $status is that of the step before.
sub random_step
{
	my ($node, $status) = @_;
	my $parallel = force_parallel($node);
	my $dice = rand;
	return [ start => pick_random('ROLLBACK', 'ROLLBACK', 'ROLLBACK TO s') ] if $status eq 'E' && rand() < 0.8;
	return [ start => 'SET LOCAL statement_timeout = 10; ' . pick_random('SELECT pg_sleep(1000)', 'SELECT plans_for_ever()') ] if $dice < 0.02;
	return [ message => 'F', pack('Nnn N/a n', 1251, 0, 1, '-7', 0) ] if $dice < 0.03;    # int4abs, by the function call protocol
	return [ start => 'BEGIN; LOCK part3' ] if $dice < 0.035;
	return [ message => 'D', 'S' . name() . "\0" ], [ start => pick_random('oops', statement($parallel)) ], ['sync'] if $dice < 0.1;
	return [ start => join '; ', map { statement($parallel) } 1 .. pick_random(1, 1, 1, 3) ] if $dice < 0.5;
	return (map { extended($parallel) } 1 .. pick_random(1, 1, 2, 4)), ['sync'];
}

1;

# Tests what the history says about statements that fail: which statement an error belongs to, what is kept of its text,
# and that one role's errors cannot hide another's.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use Test::More;

my $node = start_node('main');
my $monitor = use_node_for_incidents($node);
$monitor->query(<<'SQL');
CREATE ROLE ann LOGIN;
CREATE ROLE noisy LOGIN;
CREATE TABLE account (id int PRIMARY KEY, password text);
INSERT INTO account VALUES (1, '');
CREATE TABLE audit (note text);
CREATE FUNCTION read_audit() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM audit; END';
GRANT ALL ON account, audit TO ann;
SQL
my $ann = client('shop', user => 'ann');

# ---- Errors ----

my $since = begin_period();
$ann->query_ignoring_error('SELECT * FROM account WHERE password = "hunter2"');

# A pooler can give a client a connection that lacks its prepared statement.
$ann->parse('BEGIN')->bind->execute->bind('missing')->sync;
$ann->outcome;
$ann->query('ROLLBACK');

$monitor->query('BEGIN; LOCK audit');
my $parallel = client('report', lock_timeout => '50ms');
$parallel->query(force_parallel($node));
like($parallel->error_of('SELECT read_audit()'), qr/lock timeout/, 'a parallel worker runs into lock_timeout');
$monitor->query('COMMIT');

my $errors = "pg_fast_errors('$since', '" . end_period() . "')";
is($monitor->query("SELECT errors, query FROM $errors WHERE sqlstate = '42703'"),
	'1|NULL', 'a value in the wrong quotes is not stored');
is($monitor->query("SELECT errors, query_id FROM $errors WHERE sqlstate = '26000'"),
	'1|NULL', 'an error is not charged to the previous statement of a pipeline');
like(fastps($node, '--metrics'), qr/^pg_fastpaths_lock_timeouts_total\S+ 1$/m, "a parallel worker's error has its kind");

$since = begin_period();
my $noisy = client('flood', user => 'noisy');
$ann->query_ignoring_error('SELECT 1 / (random() * 0)::int');
$noisy->query_ignoring_error("DO \$\$ BEGIN RAISE 'no' USING ERRCODE = 'X$_'; END \$\$") for 1000 .. 1999;
$errors = "pg_fast_errors('$since', '" . end_period() . "')";
is($ann->query("SELECT sqlstate, errors FROM $errors"), '22012|1', "a flood of errors does not hide another role's");
is($monitor->query("SELECT sum(errors) FROM $errors WHERE usename = 'noisy'"), 1000, 'the flood is counted in full');

# ---- Blockers ----

$since = begin_period();
$ann->query($_) for 'BEGIN', "UPDATE account SET password = 'a'", 'SAVEPOINT s', "INSERT INTO audit VALUES ('undone')";
$ann->query_ignoring_error("INSERT INTO account VALUES (1, 'duplicate')");
$ann->query($_) for 'ROLLBACK TO s', 'SAVEPOINT t', 'DELETE FROM audit', 'ROLLBACK TO t', 'SELECT 1';
my $waiter = start_blocked(client('web'), 'DELETE FROM account');
wait_for_blame($since);
like(
	fastps($node, '--blockers'),
	qr/took locks with:\n  UPDATE account SET password = \$1\n\z/,
	'statements that failed or were rolled back are not listed as having taken locks');
$ann->query('ROLLBACK');
$waiter->finish;

# The quotes are misplaced, so that the middle of the password looks like SQL.
$since = begin_period();
$ann->query('SELECT pg_advisory_lock(1)');
$ann->query_ignoring_error("SELECT * FROM account WHERE password = 'hun' || ter2 || 'x'");
start_blocked($waiter, 'SELECT pg_advisory_lock(1)');
wait_for_blame($since);
unlike($monitor->query("SELECT query FROM pg_fast_blame() UNION SELECT query FROM pg_fast_episodes()"),
	qr/ter2/, 'the failed last statement of an idle blocker is cut at its first string');

$since = begin_period();
$ann->query('BEGIN');
$ann->query_ignoring_error('SELECT * FROM account WHERE password = "hunter3"');
wait_for_blame($since);
unlike($monitor->query("SELECT query FROM pg_fast_blame() UNION SELECT query FROM pg_fast_episodes()"),
	qr/hunter3/, 'a value in the wrong quotes is not stored as the last statement of an aborted transaction');

done_testing();

# pg_fast_check() against pg_locks, on any connection and in any transaction.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('check');
set_up_cases($node, qw(unpruned_partitions many_indexes twenty_tables one_group));
my $monitor = session($node);
$monitor->query(<<'SQL');
CREATE ROLE ann LOGIN;
CREATE TABLE note (id serial, event int, day int, FOREIGN KEY (event, day) REFERENCES event);
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
CREATE FUNCTION days(d int) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM event WHERE day = d); EXCEPTION WHEN others THEN END';
SQL

sub check { return $_[0]->query("SELECT fits, locks, overflows, kind FROM pg_fast_check(\$q\$$_[1]\$q\$" . ($_[2] // '') . ')'); }

my $few = major_version($node) < 18;
for (
	[ 'SELECT * FROM event WHERE day = 3', '', 'NULL' ],
	[ case_sql('unpruned_partitions'), '', 'unpruned_partitions' ],
	[ case_sql('many_indexes'), '', $few ? 'planner_indexes' : 'NULL' ],
	[ case_sql('one_group'), '', $few ? 'many_tables' : 'slot_group' ],
	[ 'INSERT INTO project VALUES (-1 - random() * 1e9)', '', $few ? 'written_indexes' : 'NULL' ],
	[ 'INSERT INTO project VALUES (-2 - random() * 1e9)', ', true', $few ? 'written_indexes' : 'NULL' ],
	[ 'INSERT INTO event SELECT -1 - random() * 1e9, generate_series(0, 39)', ', true', 'partition_routing' ],
	[ 'INSERT INTO event_3 VALUES (-1 - random() * 1e9, 3)', ', true', 'NULL' ],
	[ 'INSERT INTO note (event, day) VALUES (3, 3)', ', true', 'foreign_key' ],
	[ 'SELECT days(3)', ', true', 'generic_plan' ])
{
	my ($sql, $arguments, $kind) = @$_;
	my $s = session($node, plan_cache_mode => 'force_generic_plan');
	# A write lets go of its indexes as it ends, so it is stopped just before.
	my ($written) = $sql =~ /INSERT INTO (\w+)/;
	$monitor->query("CREATE TRIGGER pause AFTER INSERT ON $written EXECUTE FUNCTION pause()") if $written;
	$s->query("BEGIN; $sql; ROLLBACK; DISCARD PLANS");
	$monitor->query('SELECT pg_advisory_lock(1)');
	wait_for_lock($monitor, $s->start("BEGIN; $sql; SELECT pg_advisory_xact_lock(1)")->pid);
	my $truth = $monitor->query(
		"SELECT bool_and(fastpath), count(*), count(*) FILTER (WHERE NOT fastpath) FROM pg_locks WHERE locktype = 'relation' AND pid = " . $s->pid);
	$monitor->query('SELECT pg_advisory_unlock(1)');
	$s->finish;
	$s->query('ROLLBACK');
	$s->close;
	$monitor->query("DROP TRIGGER pause ON $written") if $written;

	$s = session($node);
	my @answers = map { check($s, $sql, $arguments) } 1 .. 7;
	$s->query("BEGIN; $sql; $FILL_SLOTS; SELECT FROM event");
	push @answers, check($s, $sql, $arguments);
	$s->query('ROLLBACK');
	is_deeply(\@answers, [ ("$truth|$kind") x 8 ], 'cold, warm and in a transaction, as in pg_locks: ' . substr $sql, 0, 40);
	$s->close;
}

my $s = session($node);
is(check($s, 'INSERT INTO note VALUES (1, 3, 3)'), 'NULL|NULL|NULL|NULL', 'what shows only when it runs is not known');
$s->query('BEGIN; CREATE TABLE late (event int, day int, FOREIGN KEY (event, day) REFERENCES event INITIALLY DEFERRED)');
is(check($s, 'INSERT INTO late VALUES (3, 3)', ', true'), 'NULL|NULL|NULL|NULL', '... nor is what shows only at the commit');
$s->query('SET CONSTRAINTS ALL IMMEDIATE');
like(check($s, 'INSERT INTO late VALUES (3, 3)', ', true'), qr/^f\|\d+\|\d+\|/, '... until that is brought forward');
$s->query('ROLLBACK');
is($s->query("SELECT kind FROM pg_fast_check('SELECT FROM event WHERE day = \$1')"), 'generic_plan', 'parameters give the generic plan');

$s->query('CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY, n int)');
is(check($s, $_), 't|2|0|NULL', "a sequence is counted: $_")
  for 'WITH x AS (INSERT INTO counted (n) VALUES (1)) SELECT', 'MERGE INTO counted USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT (n) VALUES (1)';

$s->query(<<'SQL');
CREATE SEQUENCE s1; CREATE SEQUENCE s2; CREATE SEQUENCE s3;
CREATE FUNCTION upsert() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO project VALUES (1), (1); EXCEPTION WHEN unique_violation THEN END';
CREATE FUNCTION in_turn() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO project VALUES (-1 - random() * 1e9);
  PERFORM nextval(''s1''), nextval(''s2''), nextval(''s3'');
  PERFORM FROM branch1, branch2, branch3, branch4, branch5, branch6, branch7, branch8, branch9, counted LIMIT 0; END';
CREATE FUNCTION through_view() RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE ''SELECT count(*) FROM v''; END';
SQL
is(check($s, 'SELECT upsert()', ', true'), 'NULL|NULL|NULL|NULL', 'what a caught error has released is not known');
like(check($s, 'SELECT in_turn()', ', true'), qr/^.\|22\|/, 'sequences do not hide the peak');
$s->query('CREATE TABLE p (k int, a int) PARTITION BY LIST (k);' . join '', map { "CREATE TABLE p$_ PARTITION OF p FOR VALUES IN ($_);" } 1 .. 80);
is(join(' ', map { $s->query("CREATE OR REPLACE VIEW v AS SELECT * FROM p WHERE $_ + 0 = 1"); check($s, 'SELECT through_view()', ', true') =~ /(\w+)$/ } qw(k a) x 10),
	join(' ', qw(wrapped_key unpruned_partitions) x 10), 'a new plan is not taken for the last one');

my $wide = case_sql('unpruned_partitions');
$s->query($_) for $wide, 'SELECT pg_fast_reset()', $wide;
my $needed = $s->query('SELECT min(slots) FROM pg_fast_lock_sizing WHERE overflowed_transactions = 0');
is(join(' ', map { $s->query("SELECT fits, slots FROM pg_fast_check(\$\$$wide\$\$, max_locks => $_)") } $needed / 2, $needed / 2 + 1, 100_000),
	'f|' . $needed / 2 . " t|$needed t|16384", 'max_locks agrees with the sizing');

like($s->error_of("SELECT pg_fast_check($_->[0])"), qr/$_->[1]/, "$_->[0] is refused")
  for [ "'SELECT', false, 9", 'at least 10' ], [ 'NULL', 'must not be NULL' ], [ "'SELECT; SELECT'", 'exactly one' ], [ "'LOCK event'", 'no plan' ], [ "\$\$COPY event FROM '/dev/null'\$\$, true", 'COPY' ],
  [ "\$\$SELECT pg_fast_check('SELECT')\$\$, true", 'itself' ], [ "'SELECT 1 / random()::int / 0', true", 'division' ];
is($s->query('SHOW plan_cache_mode') . check($s, 'SELECT'), 'autot|0|0|NULL', '... and leaves nothing behind');
like(session($node, user => 'ann')->error_of("SELECT pg_fast_check('TABLE event')"), qr/permission denied/, 'it needs the privileges of the query');

my @warnings;
$s->on_message(sub { push @warnings, $_[1] =~ /\0M([^\0]*)/ if $_[0] eq 'N' });
$s->query("BEGIN; SELECT count(*) FROM pg_fast_explain(\$\$$wide\$\$)");
is("@warnings", '', 'pg_fast_explain has no warning in a transaction of its own');
$s->query("SELECT count(*) FROM pg_fast_explain(\$\$$wide\$\$); COMMIT");
like("@warnings", qr/^the list is incomplete: ${\ unpruned_case_lock_count($node)} locks .* held already$/, '... and one where locks are held');

SKIP:
{
	skip 'this needs pgTAP', 1 unless $s->query("SELECT count(*) FROM pg_available_extensions WHERE name = 'pgtap'");
	$s->query('CREATE EXTENSION pgtap');
	is(scalar run_program('psql', '-XAtq', '-d', $node->connstr('postgres'), '-f', 'test/locks_pgtap.sql'),
		"1..3\nok 1 - the fixtures are there\nok 2 - one day fits\nok 3 - all days do not\n", 'it serves in a pgTAP test');
}

done_testing();

# Generates a random workload that an ordinary role can run on test/odd_schema.sql. The workload is a series of steps,
# each of which is a few protocol messages. The server's reply to a step depends only on the steps so far, so two
# servers that get the same steps must give the same replies.
#
# The workload avoids several sequences that crash even a stock server, which is PostgreSQL without our extension.
#
# A seed must keep giving the same workload, so that a failure can be repeated. Every call of rand() or pick_random()
# uses up one random number, even for a choice that is then discarded. Do not reorder these calls.
#
# Some arguments of pick_random() are repeated, to make those choices more likely.
package Workload;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;

our @EXPORT = qw(set_up_odd_schema random_step);

# These options leave out most of what varies from one run of a query to the next.
my $EXPLAIN_ANALYZE = 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF)';

my $INT4ABS_OID = 1251;    # the built-in function int4abs(), whose OID is fixed

# Creates the objects that the random workload uses, such as nested partitions, inheritance diamonds and recursive
# triggers. They belong to the role "app", which is a member of the role "insider".
sub set_up_odd_schema
{
	my ($node) = @_;
	query($node, 'CREATE ROLE insider LOGIN');
	query($node, 'CREATE ROLE app LOGIN IN ROLE insider');
	query($node, 'GRANT CREATE ON SCHEMA public TO app');
	query($node, slurp_file('test/odd_schema.sql'), user => 'app');
	return;
}

# ---- SQL statements ----

# Prepared statements and portals share only three names, so that they often refer to each other and to themselves.
sub random_name
{
	return pick_random(qw(p q r));
}

# The two tables named "brief" exist only at times, because the workload itself creates and drops them.
sub random_table
{
	return pick_random(qw(plain part part3 diamond0 diamond6 deep40 brief pg_temp.brief));
}

sub quote_literal
{
	my ($text) = @_;
	$text =~ s/'/''/g;
	return "'$text'";
}

# Some of these queries fail on purpose, during parse analysis, planning or execution. The function wide() locks every
# partition of "part". The other functions and the domain "checked" call wide(). The last query has the word "hunter2",
# which a test can search for to see whether a statement's text is shown to another role.
sub random_select
{
	my @table_counts = map { 'SELECT count(*) FROM ' . random_table() } 1 .. 3;
	my $partition_key = pick_random(1, '$1', '$1::checked', 'wide() % 6');
	my $divisor = pick_random(0, 1);
	my $function_call =
	  pick_random('wide()', 'as_owner()', 'as_insider()', "set_config('role', 'insider', true), wide()");
	return pick_random(
		@table_counts,
		"SELECT count(*) FROM part WHERE k = $partition_key",
		'SELECT sum(v) FROM deep40 JOIN part USING (id)',
		'SELECT k, j FROM part ORDER BY 1, 2',
		'SELECT 1 / (k - 4) FROM (SELECT k FROM part ORDER BY 1) sorted',
		'SELECT count(*) FROM part, diamond0, missing',
		"SELECT while_planning($divisor)",
		"SELECT 'hunter2' AS hunter2, $function_call");
}

# Inserting -1 into the table "echo" makes its trigger recurse until the stack is exhausted. Inserting 0 into the table
# "late" makes its deferred trigger fail at commit.
sub random_dml
{
	my $table_to_empty = pick_random(qw(late echo));
	my $echo_value = pick_random(3, 3, -1);
	my $late_value = pick_random(1, 1, 0);
	my $select = random_select();
	return pick_random(
		'INSERT INTO part SELECT i % 6, i, 1 FROM generate_series(1, 30) i',
		'DELETE FROM part WHERE id = 1',
		'UPDATE part SET k = (k + 1) % 6 WHERE id = 2',
		'UPDATE late SET n = n',
		"DELETE FROM $table_to_empty",
		"INSERT INTO echo VALUES ($echo_value)",
		"INSERT INTO late VALUES ($late_value)",
		'CALL in_steps()',
		'SELECT use_subtransactions(' . pick_random(40, 70) . ')',
		"COPY ($select) TO STDOUT");
}

sub random_ddl
{
	my $table = pick_random('brief', 'pg_temp.brief');
	my $parents = pick_random('diamond12', 'west3, east7');
	my $table_to_lock = random_table();
	my $lock_mode = pick_random('SHARE', 'ACCESS EXCLUSIVE', 'ROW SHARE');
	my $nowait = pick_random('', 'NOWAIT');
	my $discard_target = pick_random(qw(TEMP PLANS ALL));
	return pick_random(
		"CREATE TABLE $table (k int PRIMARY KEY) INHERITS ($parents)",
		"CREATE TABLE $table AS TABLE part",
		("DROP TABLE $table") x 2,
		"REINDEX TABLE $table",
		"VACUUM FULL $table",
		pick_random("ANALYZE $table", "VACUUM (ANALYZE) $table", 'ANALYZE plain, missing'),
		"$EXPLAIN_ANALYZE CREATE TABLE $table AS SELECT wide()",
		"LOCK $table_to_lock IN $lock_mode MODE $nowait",
		"DISCARD $discard_target");
}

sub random_prepare_or_cursor_command
{
	return pick_random(
		'PREPARE ' . random_name() . ' AS ' . random_select(),
		'EXECUTE ' . random_name(),
		'EXECUTE ' . random_name() . '(1)',
		'DEALLOCATE ' . pick_random(random_name(), 'ALL'),
		"$EXPLAIN_ANALYZE EXECUTE " . random_name(),
		"$EXPLAIN_ANALYZE EXECUTE " . random_name(),
		'CREATE TEMP TABLE brief AS EXECUTE ' . random_name(),
		'DECLARE ' . random_name() . ' CURSOR ' . pick_random('', 'WITH HOLD') . ' FOR ' . random_select(),
		'FETCH 2 FROM ' . random_name(),
		'CLOSE ' . random_name());
}

# The empty string among the choices is an empty query.
sub random_transaction_or_set_command
{
	my ($node) = @_;
	my $plan_cache_mode = pick_random(qw(force_generic_plan force_custom_plan));
	my $application_name = random_name();
	my $parallel_mode = pick_random(qw(on off off));
	my $set_parallel_mode = force_parallel($node) =~ s/on$/$parallel_mode/r;    # replaces the value in "SET ... = on"
	return pick_random(
		'BEGIN',
		pick_random('BEGIN', 'BEGIN ISOLATION LEVEL SERIALIZABLE'),
		'COMMIT',
		'ROLLBACK',
		'COMMIT AND CHAIN',
		'SAVEPOINT s',
		'ROLLBACK TO s',
		'RELEASE s',
		'',
		'SET ROLE insider',
		'SET LOCAL ROLE insider',
		('RESET ROLE') x 3,
		'SET ROLE pg_monitor',
		"SET plan_cache_mode = $plan_cache_mode",
		"SET application_name = $application_name",
		$set_parallel_mode);
}

sub random_statement
{
	my ($node) = @_;
	my $generator = pick_random(
		(\&random_select) x 2,
		\&random_dml,
		\&random_ddl,
		(\&random_prepare_or_cursor_command) x 2,
		(\&random_transaction_or_set_command) x 2);
	my $sql = $generator->($node);

	# One statement in ten is replaced by a syntax error or is put behind a long comment.
	if (rand() < 0.1)
	{
		my $padding = ' ' x rand(3000);
		$sql = pick_random('oops', "/*$padding*/ $sql");
	}
	return $sql if rand() < 0.9;

	# One statement in ten runs inside a function that catches its errors, during either execution or planning.
	my @functions = ('attempt');

	# A stock server uses freed memory if planning removes the portal or the prepared statement that is being planned.
	push @functions, 'attempt_while_planning' if $sql !~ /CLOSE|DEALLOCATE/;
	my $function = pick_random(@functions);
	return "SELECT $function(" . quote_literal($sql) . ')';
}

# ---- Protocol messages ----
#
# A message is an array that holds the name of a method of Session, followed by the arguments for that method. For
# example, [ start => $sql ] stands for $session->start($sql), which sends a simple Query.

sub query_message
{
	my ($sql) = @_;
	return [ start => $sql ];
}

# In Describe and Close messages, $kind is 'S' for a prepared statement or 'P' for a portal.
sub describe_message
{
	my ($kind, $name) = @_;
	return [ message => 'D', "$kind$name\0" ];
}

sub close_message
{
	my ($kind, $name) = @_;
	return [ message => 'C', "$kind$name\0" ];
}

# Calls int4abs(-7) with a FunctionCall message. The argument and the result are in text format.
sub function_call_message
{
	my $format_code_count = 0;
	my $argument_count = 1;
	my $result_format = 0;
	my $body = pack 'N n n N/a n', $INT4ABS_OID, $format_code_count, $argument_count, '-7', $result_format;
	return [ message => 'F', $body ];
}

# Returns a few messages of the extended query protocol, without a Sync. Half of the time they parse, bind and execute a
# statement. Otherwise they do only a part of that, or they refer to an object that an earlier step may have left.
sub random_extended_messages
{
	my ($node) = @_;
	my $statement_name = pick_random('', random_name(), random_name());
	my $portal_name = pick_random('', random_name(), random_name());
	my $sql = random_statement($node);

	# A stock server crashes when it explains prepared statements that EXECUTE each other in a cycle. A named statement
	# may therefore execute only a statement whose name sorts after its own.
	my ($executed_name) = $sql =~ m{(?:^|\*/ |AS )EXECUTE (\w)};
	$statement_name = '' if defined $executed_name && $executed_name le $statement_name;

	# A stock server crashes when EXECUTE ends the transaction. Transaction commands are therefore sent as the unnamed
	# statement, to which EXECUTE cannot refer.
	$statement_name = '' if $sql =~ /BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE/;

	# A stock server crashes when EXECUTE removes the statement that is being planned, and when it describes a FETCH
	# whose cursor no longer exists. These commands therefore get no name by which a later step could refer to them.
	if ($sql =~ /FETCH|CLOSE|DEALLOCATE/)
	{
		$statement_name = '';
		$portal_name = '';
	}

	my @parameters = $sql =~ /\$1/ ? (2) : ();    # $1 is always given the value 2
	my $row_limit = pick_random(0, 0, 2);    # 0 means no limit
	my $close_statement = close_message('S', $statement_name);
	my $parse = [ parse => $sql, $statement_name ];
	my $bind = [ bind_portal => $portal_name, $statement_name, @parameters ];
	my $execute = [ execute => $portal_name, $row_limit ];

	# This name is never empty, because a stock server can crash on the unnamed portal that a failed query has left.
	my $earlier_name = random_name();
	my $execute_earlier = [ execute => $earlier_name, pick_random(0, 2) ];
	my $describe_earlier = describe_message(pick_random(qw(S P)), $earlier_name);

	my $messages = pick_random(
		([ $close_statement, $parse, $bind, $execute ]) x 6,
		[ $close_statement, $parse, $bind ],
		[ $close_statement, $parse ],
		[ $bind, $execute ],
		[$execute_earlier],
		[$describe_earlier],
		[ close_message('P', $portal_name) ]);
	return @$messages;
}

# Returns the messages of one step. The server answers the last message with ReadyForQuery. $transaction_status is the
# status in the ReadyForQuery that ended the previous step: 'I' (idle), 'T' (in a transaction) or 'E' (aborted).
sub random_step
{
	my ($node, $transaction_status) = @_;
	my $choice = rand;

	# An aborted transaction is usually rolled back at once, because almost every other statement would fail in it.
	if ($transaction_status eq 'E' && rand() < 0.8)
	{
		return query_message(pick_random('ROLLBACK', 'ROLLBACK', 'ROLLBACK TO s'));
	}

	# The thresholds for $choice are cumulative: 2% of the steps time out, 1% are a FunctionCall, and so on.
	if ($choice < 0.02)
	{
		my $endless_query = pick_random('SELECT pg_sleep(1000)', 'SELECT plans_for_ever()');
		return query_message("SET LOCAL statement_timeout = 10; $endless_query");
	}
	return function_call_message() if $choice < 0.03;
	return query_message('BEGIN; LOCK part3') if $choice < 0.035;

	# This step mixes the two protocols: a simple query arrives between a Describe and its Sync.
	if ($choice < 0.1)
	{
		my $describe = describe_message('S', random_name());
		my $sql = pick_random('oops', random_statement($node));
		return ($describe, query_message($sql), ['sync']);
	}
	if ($choice < 0.5)
	{
		my $statement_count = pick_random(1, 1, 1, 3);
		my @statements = map { random_statement($node) } 1 .. $statement_count;
		return query_message(join '; ', @statements);
	}
	my $pipeline_length = pick_random(1, 1, 2, 4);
	my @messages = map { random_extended_messages($node) } 1 .. $pipeline_length;
	return (@messages, ['sync']);
}

1;

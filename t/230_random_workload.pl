# Tests that readers of the board (our shared memory segment) see consistent data while six clients run a random
# workload. A reader must never get a torn row, which is a row that mixes two writes. The environment variable SEED
# chooses another workload, and SOAK makes the test far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

my $step_count = $ENV{SOAK} ? 100_000 : 3_000;
my @client_numbers = (0 .. 5);

my $node = start_node(
	'random',
	@SIXTEEN_SLOTS,
	'max_prepared_transactions = 20',
	'autovacuum = on',
	'autovacuum_naptime = 1',
	'log_min_messages = log',
	'pg_fastpaths.max_relations = 2000',
	'pg_fastpaths.max_queries = 20');
set_up_cases($node, @CASES);
my $monitor = session($node);
$monitor->query('SELECT pg_fast_reset()');
$monitor->query("CREATE ROLE app$_ LOGIN SUPERUSER") for @client_numbers;

# ---- The reader ----

# The reader loops until the monitor releases this advisory lock, and fails at the first torn row. Each client has the
# name of its role as its application_name, so a row whose role, application and process title disagree is torn.
# The other assertions look for impossible values, such as a negative duration or more than 1e12 lock requests.
$monitor->query('SELECT pg_advisory_lock(1)');
my $reader = session($node);
$reader->start(<<'SQL');
DO $$
DECLARE
  torn_row text;
BEGIN
  LOOP
    -- Until a process writes a title to the board, its title comes from /proc, where QEMU shows its own command line.
    SELECT process INTO torn_row
    FROM pg_fast_titles() process
    WHERE usename ~ '^app\d$' AND client IS NOT NULL AND title !~ '^qemu'
      AND (application_name NOT IN (usename, '') OR strpos(title, ' ' || usename || ' ') = 0);
    ASSERT torn_row IS NULL, 'torn title: ' || torn_row;

    ASSERT NOT EXISTS (SELECT FROM pg_fast_title_history()
                       WHERE activity !~ '^([A-Z ]+|idle.*|startup|active)$' OR duration_ms < 0), 'torn history';
    ASSERT NOT EXISTS (SELECT FROM pg_fast_locks
                       WHERE overflowed_transactions > transactions OR requests > 1e12), 'wrong totals';
    ASSERT NOT EXISTS (SELECT FROM pg_fast_exits WHERE total_ms < 0 OR session_ms < 0), 'torn exit';

    PERFORM FROM pg_fast_locks_by_query;
    PERFORM FROM pg_fast_locks_by_relation;
    PERFORM FROM pg_fast_locks_by_database;
    PERFORM FROM pg_fast_lock_advice;
    IF random() < 0.02 THEN
      PERFORM pg_fast_reset();
    END IF;

    EXIT WHEN pg_try_advisory_lock(1);
    COMMIT;
  END LOOP;
END $$
SQL

# ---- The statements of the workload ----

sub random_update
{
	my $table_number = pick_random(1 .. 10);
	return "UPDATE model$table_number SET hits = hits + 1 WHERE id = 1";
}

sub random_lock
{
	my $table = pick_random(qw(event project branch1 branch10 branch20));
	my $mode = pick_random('SHARE', 'ACCESS EXCLUSIVE', 'ROW SHARE');
	my $nowait = pick_random('', 'NOWAIT');
	return "LOCK $table IN $mode MODE $nowait";
}

sub random_use_of_short_lived_table
{
	my $schema = pick_random('', 'pg_temp.');
	my $table = $schema . pick_random(qw(brief1 brief2 brief3));
	return pick_random("CREATE TABLE $table (i int PRIMARY KEY)", "DROP TABLE $table", "TABLE $table");
}

my $prepared_transaction_count = 0;

sub next_prepare_transaction
{
	$prepared_transaction_count++;
	return "PREPARE TRANSACTION 'p$prepared_transaction_count'";
}

sub random_explain
{
	my $execute = pick_random(qw(true false));
	return "SELECT FROM pg_fast_explain('TABLE reading', $execute)";
}

sub random_tracking_setting
{
	my $setting = pick_random(qw(track_titles track_locks track_exits));
	my $value = pick_random(qw(on on on off));
	return "SET pg_fastpaths.$setting = $value";
}

sub random_parallel_setting
{
	my $value = pick_random(qw(on off off));
	my $set_to_on = force_parallel($node);
	return $set_to_on =~ s/on$/$value/r;
}

# These queries overflow, which means that they need more locks than there are fast-path slots.
my @overflowing_queries = map { case_sql($_) } qw(twenty_tables many_indexes unpruned_partitions one_group);
my @transaction_commands = ('BEGIN', 'COMMIT', 'ROLLBACK', 'SAVEPOINT s', 'ROLLBACK TO s');

# Each choice is either a statement or a function that returns a statement. "x 2" doubles the chance of a choice.
my @statement_choices = (
	(@overflowing_queries) x 2,
	(@transaction_commands) x 2,
	'SELECT 1 / 0',
	'DISCARD TEMP',
	\&random_update,
	\&random_lock,
	\&random_use_of_short_lived_table,
	\&next_prepare_transaction,
	\&random_explain,
	\&random_tracking_setting,
	\&random_parallel_setting);

sub random_statement
{
	my $choice = pick_random(@statement_choices);
	return ref $choice ? $choice->() : $choice;
}

# ---- The workload ----

# The short lock_timeout keeps the clients from blocking each other for long.
sub connect_client
{
	my ($number) = @_;
	return session(
		$node,
		user => "app$number",
		application_name => "app$number",
		update_process_title => pick_random(qw(on off)),
		lock_timeout => '5ms');
}

sub roll_back_prepared_transactions
{
	for my $gid (split /\n/, $monitor->query('SELECT gid FROM pg_prepared_xacts'))
	{
		# An error is ignored, because the backend that prepares the transaction may not have finished with it.
		$monitor->error_of("ROLLBACK PREPARED '$gid'");
	}
	return;
}

my $collector_pid = collector_pid_of($monitor);

# Returns the private memory of two processes that would accumulate a leak: the postmaster, and the collector (our
# background worker that samples all processes).
sub collector_and_postmaster_kb
{
	return proc_status_kb($collector_pid, 'RssAnon') + proc_status_kb($node->{_pid}, 'RssAnon');
}

srand($ENV{SEED} // 1);
my @clients = map { connect_client($_) } @client_numbers;
my @has_pending_reply;
my $lost_connections = 0;
my $kb_at_halfway;

# Each step sends a statement to one client and does not wait for the reply, so that the clients run concurrently.
for my $step (1 .. $step_count)
{
	my $number = pick_random(@client_numbers);
	if ($has_pending_reply[$number])
	{
		my (undef, $error) = $clients[$number]->outcome;
		$lost_connections++ if defined $error && $error eq 'connection lost';
	}

	# 2% of the steps use a new connection, and another 5% cancel their statement. Half use the extended query protocol.
	my $chance = rand;
	my $should_reconnect = $chance < 0.02;
	my $should_cancel = $chance > 0.95;
	if ($should_reconnect)
	{
		$clients[$number]->close;
		$clients[$number] = connect_client($number);
	}
	my $client = $clients[$number];
	my $sql = random_statement();
	if (rand() < 0.5)
	{
		$client->start($sql);
	}
	else
	{
		$client->parse($sql)->bind->execute->sync;
	}
	$has_pending_reply[$number] = 1;
	kill 'INT', $client->pid if $should_cancel;

	# A prepared transaction keeps its locks, and there is room for only 20.
	roll_back_prepared_transactions() if $step % 20 == 0;

	# pg_fastps reads the board too. decode_json dies if the output is not valid JSON.
	if ($step % 200 == 0)
	{
		my $json = fastps($node, '--json', pick_random('-e', '--history'));
		decode_json($json);
	}
	$kb_at_halfway = collector_and_postmaster_kb() if $step == $step_count / 2;
}
my $kb_at_end = collector_and_postmaster_kb();

for my $number (@client_numbers)
{
	$clients[$number]->outcome if $has_pending_reply[$number];
	$clients[$number]->close;
}
wait_for_exit($_->pid) for @clients;
roll_back_prepared_transactions();
$monitor->query('SELECT pg_advisory_unlock(1)');

# ---- The results ----

my (undef, $reader_error) = $reader->outcome;
is($reader_error, undef, 'the reader saw no torn row');
is($lost_connections, 0, 'no client lost its connection');

# The reader may just have reset the counters, so this query makes sure that there are overflows to add up.
run_case($monitor, 'twenty_tables');
eventually_is(sub { overflow_sum_mismatch($monitor) }, '', 'the overflow counters add up after the workload');

# AddressSanitizer delays the reuse of freed memory, and an emulator keeps the code that it has translated. So
# under those, the processes do grow.
unless ($ENV{SANITIZE} || $ENV{EMULATOR})
{
	cmp_ok($kb_at_end - $kb_at_halfway,
		'<', 256, 'the collector and the postmaster together grow by less than 256 kB in the second half');
}
is(crashes_in($node), '', 'the log shows no crash');

done_testing();

# This file tests the process titles in pg_fast_titles() and pg_fast_title_history(), with update_process_title on
# and off. It compares them with pg_stat_activity, and with the kernel's titles, which are those that ps shows.
# A title's "activity" is the part that changes, such as "idle" or "SELECT waiting".
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node(
	'titles',
	'pg_fastpaths.history_size = 8',
	# The last scenario needs the logger, a TCP client, the archiver and WAL senders.
	'logging_collector = on',
	"listen_addresses = '127.0.0.1'",
	'archive_mode = on',
	"archive_command = 'true'",
	{ allows_streaming => 'logical' });
my $monitor = session($node);
my $locker = session($node);
$monitor->query('CREATE TABLE items (i int); CREATE TABLE orders (i int)');

my $take_advisory_lock = 'SELECT pg_advisory_xact_lock(1)';

# Returns columns of the session's row in pg_fast_titles().
sub title_columns
{
	my ($session, $columns) = @_;
	return $monitor->query("SELECT $columns FROM pg_fast_titles() WHERE pid = " . $session->pid);
}

# Returns the result of aggregate functions over the session's rows in pg_fast_title_history().
sub aggregate_history
{
	my ($session, $aggregates) = @_;
	return $monitor->query("SELECT $aggregates FROM pg_fast_title_history(" . $session->pid . ')');
}

# Blocks a session on a lock, and runs a check while the session waits. The named arguments are:
#   lock   SQL with which $locker takes the lock
#   send   code that makes the session request the lock
#   check  code to run during the wait
sub while_blocked
{
	my ($session, %step) = @_;
	$locker->query("BEGIN; $step{lock}");
	$step{send}->();
	wait_for_lock($monitor, $session->pid);
	$step{check}->();
	$locker->query('COMMIT');
	$session->finish;
	return;
}

for my $mode (qw(on off))
{
	my $session = session($node, update_process_title => $mode);
	my $with_mode = "with update_process_title $mode";

	# Checks the session's activity. With update_process_title off, the activity can be less exact, and the optional
	# $activity_when_off is then expected. With the setting on, the whole title must also equal the kernel's.
	my $check_activity = sub {
		my ($situation, $activity, $activity_when_off) = @_;
		$activity = $activity_when_off if $mode eq 'off' && defined $activity_when_off;
		is(title_columns($session, 'activity'), $activity, "$with_mode, the activity $situation is '$activity'");
		return if $mode eq 'off';
		is(title_columns($session, 'title'), kernel_title($session->pid), "the title $situation equals the kernel's");
	};

	# An idle session shows the state of its transaction.
	$check_activity->('after connecting', 'idle');
	$session->query('BEGIN');
	$check_activity->('after BEGIN', 'idle in transaction');
	$session->error_of('SELECT 1/0');
	$check_activity->('after an error in a transaction', 'idle in transaction (aborted)');
	$session->query('ROLLBACK');

	# A statement that is blocked stays in one state, so its title can be compared without a race.
	my $do_block = "DO 'BEGIN FOR i IN 1..2 LOOP PERFORM pg_advisory_xact_lock(1); END LOOP; END'";
	my @blocked_cases = (
		{
			request => 'SELECT',
			lock => $take_advisory_lock,
			send => sub { $session->start($take_advisory_lock) },
			activity => 'SELECT waiting',
		},
		{
			request => 'INSERT',
			lock => $take_advisory_lock,
			send => sub { $session->start("INSERT INTO items SELECT 1 FROM ($take_advisory_lock) locked") },
			activity => 'INSERT waiting',
		},
		{
			request => 'DO block',
			lock => $take_advisory_lock,
			send => sub { $session->start($do_block) },
			activity => 'DO waiting',
		},
		{
			request => 'TRUNCATE',
			lock => 'LOCK orders',
			send => sub { $session->start('TRUNCATE orders') },
			activity => 'TRUNCATE TABLE waiting',
		},
		{
			request => 'second statement of a message',
			lock => 'LOCK orders',
			send => sub { $session->start('SELECT 1; DELETE FROM orders') },
			activity => 'DELETE waiting',
			activity_when_off => 'active waiting',
		},
		{
			request => 'Execute message',
			lock => $take_advisory_lock,
			send => sub { $session->parse($take_advisory_lock)->bind->execute->sync },
			activity => 'SELECT waiting',
		},
		{
			request => 'Parse message',
			lock => 'LOCK orders',
			send => sub { $session->parse('TABLE orders', 'read_orders')->sync },
			activity => 'PARSE waiting',
			activity_when_off => 'active waiting',
		},
		{
			request => 'Bind message',
			lock => 'LOCK orders',
			send => sub { $session->bind('read_orders')->execute->sync },
			activity => 'BIND waiting',
			activity_when_off => 'active waiting',
		});
	for my $case (@blocked_cases)
	{
		my $situation = "during a blocked $case->{request}";
		while_blocked(
			$session,
			lock => $case->{lock},
			send => $case->{send},
			check => sub { $check_activity->($situation, $case->{activity}, $case->{activity_when_off}) });
	}

	# Between two messages of the extended protocol, a backend keeps the title of the earlier message.
	$session->parse('UPDATE items SET i = 2')->flush->read_until('1');    # ParseComplete
	$check_activity->('after Parse', 'PARSE');
	$session->bind->flush->read_until('2');    # BindComplete
	$check_activity->('after Bind', 'BIND');
	$session->execute->flush->read_until('C');    # CommandComplete
	$check_activity->('after Execute', 'UPDATE');
	$session->sync->finish;
	$check_activity->('after Sync', 'idle');

	# The rows of a held cursor are already stored, so fetching them calls no hook and takes no lock. With
	# update_process_title off, the extension therefore cannot learn the command. The Execute asks for one row.
	$session->query('DECLARE held CURSOR WITH HOLD FOR VALUES (1), (2)');
	$session->execute('held', 1)->flush->read_until('s');    # PortalSuspended
	$check_activity->('after a fetch from a held cursor', 'SELECT', 'active');
	$session->sync->finish;

	# Each backend keeps its last history_size titles, here eight. Each of these two requests makes four titles.
	$session->parse('UPDATE items SET i = 2')->bind->execute->sync->finish;
	$session->query('SELECT 1; VALUES (2); DELETE FROM items');
	is( aggregate_history($session, "string_agg(activity, ',')"),
		'PARSE,BIND,UPDATE,idle,SELECT,SELECT,DELETE,idle',
		"$with_mode, the title history has the last eight titles");
	is(aggregate_history($session, 'max(seq) - min(seq)'), 7, "$with_mode, the titles are numbered consecutively");
	is(aggregate_history($session, 'count(duration_ms)'), 7, "$with_mode, all titles but the latest have a duration");
	is( aggregate_history($session, "count(query_id) FILTER (WHERE activity <> 'idle')"),
		6, "$with_mode, the title of each statement has a query id");
	my $elapsed_ms = '1000 * extract(epoch FROM max(since) - min(since))';
	is( aggregate_history($session, "abs(sum(duration_ms) - $elapsed_ms) < 0.001"),
		't', "$with_mode, the durations add up to the time from the first title to the last");

	$session->close;
	wait_for_exit($session->pid);
}

# A client sends a simple query between Execute and Sync. On PostgreSQL 18 this leaves the backend in a transaction,
# although the backend tells the client that no transaction is open.
my $mixed_protocols = session($node);
$mixed_protocols->parse('TABLE items')->bind->execute->flush->read_until('C');    # CommandComplete
$mixed_protocols->query('SELECT 1');
$mixed_protocols->sync->finish;
is( title_columns($mixed_protocols, 'title'),
	kernel_title($mixed_protocols->pid),
	"after a simple query between Execute and Sync, the title equals the kernel's");
$mixed_protocols->close;
wait_for_exit($mixed_protocols->pid);

# The backends above have exited, so the next backend can reuse the shared memory that held their titles.
my $session = session($node, application_name => 'first');
is( aggregate_history($session, "string_agg(activity, ',')"),
	'idle', 'a new backend does not inherit the title history of an earlier backend');
is( title_columns($session, 'backend_type, datname, application_name, client, blocked_by'),
	'client backend|postgres|first|[local]|{}',
	'pg_fast_titles() identifies a new backend');

# pg_fast_titles() must show the application name that is in effect when the session becomes idle.
$session->query("SET application_name = 'second'");
is(title_columns($session, 'application_name'), 'second', 'a changed application name is shown');

$session->parse("SELECT set_config('application_name', 'temporary', true)")->bind->execute;
$session->parse('SELECT 1')->bind->execute->sync->finish;
is( title_columns($session, 'application_name'),
	'second', 'an application name that was local to a transaction is not shown after the transaction');

# One message changes the application name several times, and ends with the name that the session had before.
# The number of changes varies, so that the final name is sometimes allocated at the address of an earlier name.
for my $intermediate_count (0 .. 4)
{
	my @names = map { "other$_" } 1 .. $intermediate_count;
	push @names, 'second';
	my $changes = join ', ', map { "set_config('application_name', '$_', false)" } @names;
	$session->query("SET application_name = 'temporary'; SELECT $changes");
	is( title_columns($session, 'application_name'),
		'second', "an application name that one message restores is shown ($intermediate_count intermediate names)");
}

# While a statement is blocked, its row is compared with pg_stat_activity.
while_blocked(
	$session,
	lock => $take_advisory_lock,
	send => sub { $session->start($take_advisory_lock) },
	check => sub {
		my $from_both_views =
		  'FROM pg_fast_titles() t JOIN pg_stat_activity a USING (pid) WHERE pid = ' . $session->pid;
		is( $monitor->query("SELECT t.query_id = a.query_id $from_both_views"),
			't', 'a blocked statement has the query id that pg_stat_activity shows');
		is( $monitor->query("SELECT t.since = a.query_start $from_both_views"),
			't', 'a blocked statement has the start time that pg_stat_activity shows');
		is( $monitor->query("SELECT t.wait_event = a.wait_event $from_both_views"),
			't', 'a blocked statement has the wait event that pg_stat_activity shows');
		is(title_columns($session, 'blocked_by'), '{' . $locker->pid . '}', 'blocked_by has the pid of the blocker');
	});

# Titles depend on track_titles, but not on track_locks or track_activities.
$session->query('SET pg_fastpaths.track_titles = off');
is( title_columns($session, 'title, activity, since'),
	'NULL|NULL|NULL', 'with track_titles off, the title is NULL instead of stale');

$session->query('SET pg_fastpaths.track_titles = on; SET pg_fastpaths.track_locks = off; SET track_activities = off');
is(title_columns($session, 'activity'), 'idle', 'with track_titles on again, the activity is shown');
is( title_columns($session, "since BETWEEN now() - interval '1 hour' AND now()"),
	't', 'with track_activities off, the activity has a recent start time');
while_blocked(
	$session,
	lock => 'LOCK orders',
	send => sub { $session->start('TABLE orders') },
	check => sub {
		is(title_columns($session, 'activity'), 'SELECT waiting', 'with track_locks off, a blocked statement is shown');
	});

# The last scenario runs many kinds of postmaster child at once, and compares all their titles with the kernel's.
# Commits are made to wait for a standby that does not exist, and one role is asked for a password. The role is named
# "checkpointer", so that its backend's title could be mistaken for the title of the real checkpointer.
$monitor->query('CREATE ROLE checkpointer LOGIN');
$node->append_conf('postgresql.conf', "synchronous_standby_names = 'nobody'");
my $hba_file = $node->data_dir . '/pg_hba.conf';
my $default_rules = slurp_file($hba_file);
unlink $hba_file;
$node->append_conf('pg_hba.conf', "local all checkpointer password\n$default_rules");
$node->reload;
wait_for($monitor, "SELECT current_setting('synchronous_standby_names') = 'nobody'");

# This client reads the request for its password (the message 'R'), and does not answer.
my $authenticating = session($node, user => 'checkpointer', no_wait => 1)->read_until('R');

# These connections are served by WAL senders.
my $physical_replication = session($node, replication => 'true');
my $logical_replication = session($node, replication => 'database');
$logical_replication->query("SET application_name = 'renamed'");
is( title_columns($logical_replication, 'application_name'),
	'renamed', "a WAL sender's changed application name is shown without a further statement");
is(title_columns($logical_replication, 'activity'), 'idle', 'a logical WAL sender has an activity');

# This client connects over TCP, and its commit waits for the standby.
my @psql_insert = ('psql', '-X', '-h', '127.0.0.1', '-p', $node->port, '-c', 'INSERT INTO items VALUES (1)');
my $psql = IPC::Run::start(\@psql_insert, '>&', \my $psql_output);
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");

# This query sleeps in a parallel worker.
my $leader = session($node);
$leader->query(force_parallel($node));
$leader->start('SELECT pg_sleep(1000)');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");

# The monitor is idle while the kernel's titles are read, but is running a SELECT while it reads pg_fast_titles(). The
# monitor's expected title is adjusted for that.
my %kernel_titles = map { $_ => kernel_title($_) } postmaster_children($node);
$kernel_titles{ $monitor->pid } =~ s/idle$/SELECT/;
my %our_titles;
for my $row (split /\n/, $monitor->query('SELECT pid, title FROM pg_fast_titles()'))
{
	my ($pid, $title) = split /\|/, $row, 2;
	$our_titles{$pid} = $title;
}
is_deeply(\%our_titles, \%kernel_titles, "pg_fast_titles() has the kernel's title for every child of the postmaster");

my %title_pattern_of = (
	'a TCP client that waits for a standby' => qr/titles: \S+ postgres 127\.0\.0\.1\(\d+\) INSERT waiting for \d/,
	'a client that is authenticating' => qr/authentication$/m,
	'a parallel worker' => qr/parallel worker/,
	'a WAL sender' => qr/walsender/,
	'the logger' => qr/logger/);
my $compared_titles = join "\n", values %kernel_titles;
for my $process (sort keys %title_pattern_of)
{
	like($compared_titles, $title_pattern_of{$process}, "the compared titles include the title of $process");
}

is($monitor->query(<<'SQL'), 0, 'every process has the backend type that pg_stat_activity shows');
SELECT count(*) FROM pg_stat_activity a LEFT JOIN pg_fast_titles() t USING (pid)
WHERE t.backend_type IS DISTINCT FROM a.backend_type
SQL
is( $monitor->query("SELECT backend_type FROM pg_fast_titles() WHERE activity = 'authentication'"),
	'client backend',
	'a client whose role is named like an auxiliary process is a client backend');

$node->stop;
$psql->finish;

done_testing();

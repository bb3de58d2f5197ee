# Titles, against the kernel's, with update_process_title on and off.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('titles', 'logging_collector = on', 'pg_fastpaths.history_size = 8', "listen_addresses = '127.0.0.1'",
	'archive_mode = on', "archive_command = 'true'", { allows_streaming => 'logical' });
my $monitor = session($node);
my $locker = session($node);
$monitor->query('CREATE TABLE t (i int); CREATE TABLE gate (i int)');

sub column_of { return $monitor->query("SELECT $_[1] FROM pg_fast_titles() WHERE pid = " . $_[0]->pid); }
sub history_of { return $monitor->query("SELECT string_agg(activity, ',') FROM pg_fast_title_history(" . $_[0]->pid . ')'); }

# Runs $check while the session is blocked by a lock that $locker holds.
sub while_blocked
{
	my ($session, $lock, $send, $check) = @_;
	$locker->query("BEGIN; $lock");
	$send->();
	wait_for_lock($monitor, $session->pid);
	$check->();
	$locker->query('COMMIT');
	return $session->finish;
}

for my $mode (qw(on off))
{
	my $s = session($node, update_process_title => $mode);
	my $expect = sub {
		my ($activity, $when_off) = @_;
		$activity = $when_off if $mode eq 'off' && $when_off;
		is(column_of($s, 'activity'), $activity, "titles $mode: $activity");
		is(column_of($s, 'title'), kernel_title($s->pid), '... as the kernel has it') if $mode eq 'on';
	};
	my $advisory = 'SELECT pg_advisory_xact_lock(1)';

	$expect->('idle');
	$s->query('BEGIN');
	$expect->('idle in transaction');
	$s->error_of('SELECT 1/0');
	$expect->('idle in transaction (aborted)');
	$s->query('ROLLBACK');

	while_blocked($s, $advisory, sub { $s->start($advisory) }, sub { $expect->('SELECT waiting') });
	while_blocked($s, $advisory, sub { $s->start("INSERT INTO t SELECT 1 FROM ($advisory) x") }, sub { $expect->('INSERT waiting') });
	while_blocked($s, $advisory, sub { $s->start("DO 'BEGIN FOR i IN 1..2 LOOP PERFORM pg_advisory_xact_lock(1); END LOOP; END'") },
		sub { $expect->('DO waiting') });
	while_blocked($s, 'LOCK gate', sub { $s->start('TRUNCATE gate') }, sub { $expect->('TRUNCATE TABLE waiting') });
	while_blocked($s, 'LOCK gate', sub { $s->start('SELECT 1; DELETE FROM gate') }, sub { $expect->('DELETE waiting', 'active waiting') });

	while_blocked($s, $advisory, sub { $s->parse($advisory)->bind->execute->sync }, sub { $expect->('SELECT waiting') });
	while_blocked($s, 'LOCK gate', sub { $s->parse('TABLE gate', 'g')->sync }, sub { $expect->('PARSE waiting', 'active waiting') });
	while_blocked($s, 'LOCK gate', sub { $s->bind('g')->execute->sync }, sub { $expect->('BIND waiting', 'active waiting') });

	$s->parse('UPDATE t SET i = 2')->flush->read_until('1');
	$expect->('PARSE');
	$s->bind->flush->read_until('2');
	$expect->('BIND');
	$s->execute->flush->read_until('C');
	$expect->('UPDATE');
	$s->sync->finish;
	$expect->('idle');

	# Rows that are stored already pass no hook and take no lock.
	$s->query('DECLARE held CURSOR WITH HOLD FOR VALUES (1), (2)');
	$s->execute('held', 1)->flush->read_until('s');
	$expect->('SELECT', 'active');
	$s->sync->finish;

	$s->parse('UPDATE t SET i = 2')->bind->execute->sync->finish;
	$s->query('SELECT 1; VALUES (2); DELETE FROM t');
	is(history_of($s), 'PARSE,BIND,UPDATE,idle,SELECT,SELECT,DELETE,idle', "titles $mode: the history keeps the last eight");
	is( $monitor->query(
			'SELECT max(seq) - min(seq), count(duration_ms), count(query_id) FILTER (WHERE activity <> \'idle\'),'
			  . ' abs(sum(duration_ms) - 1000 * extract(epoch FROM max(since) - min(since))) < 0.001'
			  . ' FROM pg_fast_title_history(' . $s->pid . ')'),
		'7|7|6|t', '... with numbers, durations that add up, and query ids');
	$s->close;
	wait_for_exit($s->pid);
}

# This leaves 18 in a transaction, while it tells the client that there is none.
my $mixer = session($node);
$mixer->parse('TABLE t')->bind->execute->flush->read_until('C');
$mixer->query('SELECT 1');
$mixer->sync->finish;
is(column_of($mixer, 'title'), kernel_title($mixer->pid), 'a simple query before Sync');
$mixer->close;
wait_for_exit($mixer->pid);

my $s = session($node, application_name => 'first');
is(history_of($s), 'idle', "a new backend does not inherit its slot's history");
is(column_of($s, 'backend_type, datname, application_name, client, blocked_by'), 'client backend|postgres|first|[local]|{}', 'who it is');
$s->query("SET application_name = 'second'");
is(column_of($s, 'application_name'), 'second', 'a new application name');
$s->parse("SELECT set_config('application_name', 'brief', true)")->bind->execute->parse('SELECT 1')->bind->execute->sync->finish;
is(column_of($s, 'application_name'), 'second', '... and none that has ended with its transaction');
for my $between (0 .. 4)
{
	$s->query("SET application_name = 'brief'; SELECT " . join ', ', map { "set_config('application_name', '$_', false)" } map({ "other$_" } 1 .. $between), 'second');
	is(column_of($s, 'application_name'), 'second', "... or within its message, with $between more after it");
}

while_blocked(
	$s, 'SELECT pg_advisory_xact_lock(1)',
	sub { $s->start('SELECT pg_advisory_xact_lock(1)') },
	sub {
		is( $monitor->query(
				'SELECT t.query_id = a.query_id, t.since = a.query_start, t.wait_event = a.wait_event, blocked_by'
				  . ' FROM pg_fast_titles() t JOIN pg_stat_activity a USING (pid) WHERE pid = ' . $s->pid),
			't|t|t|{' . $locker->pid . '}', 'query id, start, wait event and blocker');
	});

$s->query('SET pg_fastpaths.track_titles = off');
is(column_of($s, 'title, activity, since'), 'NULL|NULL|NULL', 'switched off, the title is unknown and not stale');
$s->query('SET pg_fastpaths.track_titles = on; SET pg_fastpaths.track_locks = off; SET track_activities = off');
is(column_of($s, "activity, since BETWEEN now() - interval '1 hour' AND now()"), 'idle|t', 'switched on again, without track_activities');
while_blocked($s, 'LOCK gate', sub { $s->start('TABLE gate') },
	sub { is(column_of($s, 'activity'), 'SELECT waiting', 'a blocked statement shows without track_locks') });

# Every kind of child at once: a client that has yet to give its password, one on TCP that waits for a standby
# that does not exist, a WAL sender, a parallel worker and the helpers.
$monitor->query('CREATE ROLE checkpointer LOGIN');
$node->append_conf('postgresql.conf', "synchronous_standby_names = 'nobody'");
my $hba = $node->data_dir . '/pg_hba.conf';
my $rules = slurp_file($hba);
unlink $hba;
$node->append_conf('pg_hba.conf', "local all checkpointer password\n$rules");
$node->reload;
wait_for($monitor, "SELECT current_setting('synchronous_standby_names') = 'nobody'");
my $authenticating = session($node, user => 'checkpointer', no_wait => 1)->read_until('R');
my $sender = session($node, replication => 'true');
my $logical = session($node, replication => 'database');
$logical->query("SET application_name = 'renamed'");
is(column_of($logical, 'application_name'), 'renamed', 'a WAL sender has its new name without a further statement');
is(column_of($logical, 'activity'), 'idle', 'a logical WAL sender has its activity');
my $committer = IPC::Run::start([ 'psql', '-X', '-h', '127.0.0.1', '-p', $node->port, '-c', 'INSERT INTO t VALUES (1)' ], '>&', \my $ignored);
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
my $parallel = session($node);
$parallel->query(force_parallel($node));
$parallel->start('SELECT pg_sleep(1000)');
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");

my %kernel = map { $_ => kernel_title($_) } postmaster_children($node);
$kernel{ $monitor->pid } =~ s/idle$/SELECT/;
is_deeply({ map { split /\|/, $_, 2 } split /\n/, $monitor->query('SELECT pid, title FROM pg_fast_titles()') },
	\%kernel, "every child of the postmaster has the kernel's title");
like(join("\n", values %kernel), $_, "... among them $_")
  for qr/titles: \S+ postgres 127\.0\.0\.1\(\d+\) INSERT waiting for \d/, qr/authentication$/m, qr/parallel worker/, qr/walsender/, qr/logger/;
is( $monitor->query(
		'SELECT count(*) FROM pg_stat_activity a LEFT JOIN pg_fast_titles() t USING (pid)'
		  . ' WHERE t.backend_type IS DISTINCT FROM a.backend_type'),
	0, 'backend types are those of pg_stat_activity');
is($monitor->query("SELECT backend_type FROM pg_fast_titles() WHERE activity = 'authentication'"),
	'client backend', 'a role that is named like a helper is still a client');

$node->stop;
$committer->finish;

done_testing();

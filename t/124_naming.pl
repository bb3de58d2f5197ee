# Tests the naming worker, the background worker that connects to a database to look up the names of the relations
# that processes wait for. The worker must not make any command fail. When it cannot find a name, pg_fastps and
# pg_fast_waits show the relation's OID instead.
#
# The test module pg_fastpaths_dawdle delays the worker: briefly in a database whose name begins with "slow", and until
# the worker is terminated in a database whose name begins with "stuck".
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

my $node = start_node('naming', "shared_preload_libraries = 'pg_fastpaths, pg_fastpaths_dawdle'");
my $monitor = session($node);
$monitor->query('CREATE ROLE owner LOGIN CREATEDB');
my $owner = session($node, user => 'owner');

# Creates a database in which one session waits for a table that another has locked. Returns a hash with the holder,
# the waiter and the table_oid. With the option lock_catalog, a superuser is the holder, and locks pg_class too.
sub start_wait_in_new_database
{
	my ($database, %options) = @_;
	my $superuser = getpwuid $>;
	my $role = $options{lock_catalog} ? $superuser : 'owner';
	my $tables_to_lock = $options{lock_catalog} ? 'orders, pg_class' : 'orders';

	$owner->query("CREATE DATABASE $database");
	my $holder = session($node, database => $database, user => $role);
	my $waiter = session($node, database => $database, user => $role);
	my $table_oid = $waiter->query("CREATE TABLE orders (); TABLE orders; SELECT 'orders'::regclass::oid");

	# Fill the waiter's catalog caches, so that it will wait for the table and not for pg_class.
	$waiter->query('BEGIN; TABLE orders; COMMIT');
	$holder->query("BEGIN; LOCK $tables_to_lock");
	$waiter->start('TABLE orders');
	return { holder => $holder, waiter => $waiter, table_oid => $table_oid };
}

# Checks how pg_fastps names the table of a wait from start_wait_in_new_database().
sub table_is_eventually_shown_as
{
	my ($wait, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $pid = $wait->{waiter}->pid;
	my $get_description = sub { fastps_json_for_pid($node, $pid)->{waits_for} // 'unknown' };
	return eventually_is($get_description, "AccessShareLock on $expected", $name);
}

# Waits until a naming worker is connected to the database, and returns its pid.
sub wait_for_naming_worker
{
	my ($database) = @_;
	my $sql = "SELECT pid FROM pg_stat_activity WHERE backend_type ~ 'naming' AND datname = '$database'";
	return wait_until("a naming worker is connected to $database", sub { $monitor->query($sql) });
}

# Returns the first error that a naming worker has logged, or an empty string. Such an error is recognized by the words
# "looking up names" in one of the next two lines.
sub naming_worker_error
{
	my ($error) = slurp_file($node->logfile) =~ /(ERROR.*\n(?:.*\n)?.*looking up names.*)/;
	return $error // '';
}

# While pg_class is locked, the worker cannot look up names, and must give up instead of queueing for the lock.
my $wait = start_wait_in_new_database('locked_catalog', lock_catalog => 1);
table_is_eventually_shown_as($wait, "relation $wait->{table_oid}", 'the OID is shown while pg_class is locked');
eventually_like(\&naming_worker_error, qr/lock timeout/, 'the naming worker gives up waiting for a locked catalog');

# Release pg_class, and repeat the wait for the table.
$wait->{holder}->query('ROLLBACK; BEGIN');
$wait->{waiter}->outcome;
$wait->{holder}->query('LOCK orders');
$wait->{waiter}->start('TABLE orders');
table_is_eventually_shown_as($wait, 'orders', 'the name is shown once pg_class is no longer locked');
end_sessions($wait->{holder}, $wait->{waiter});

# The owner of a database gives it settings that would break a new connection. MULE_INTERNAL cannot be converted to
# UTF8, so it has to be set from a database in another encoding. PostgreSQL 19 does not have MULE_INTERNAL.
$monitor->query("CREATE DATABASE japan ENCODING 'EUC_JP' TEMPLATE template0");
$wait = start_wait_in_new_database('misconfigured');
my $client_encoding = major_version($node) < 19 ? 'MULE_INTERNAL' : 'SJIS';
for my $setting ("client_encoding = '$client_encoding'", "default_text_search_config = 'no.such'")
{
	query($node, "ALTER DATABASE misconfigured SET $setting", user => 'owner', database => 'japan');
}
my $log_offset = -s $node->logfile;
table_is_eventually_shown_as($wait, 'orders', "a database's invalid settings do not stop the naming worker");
is(slurp_file($node->logfile, $log_offset), '', "a database's invalid settings do not make the naming worker log");
end_sessions($wait->{holder}, $wait->{waiter});

# These commands need a database to be unused. An ordinary owner runs them while the worker is connected to it. Only
# FORCE terminates the two client sessions by itself.
my @commands = (
	{ database => 'slow1', sql => 'DROP DATABASE slow1 WITH (FORCE)', terminates_clients => 1 },
	{ database => 'slow2', sql => 'DROP DATABASE slow2' },
	{ database => 'slow3', sql => 'CREATE DATABASE copy TEMPLATE slow3' });
for my $command (@commands)
{
	$wait = start_wait_in_new_database($command->{database});
	wait_for_naming_worker($command->{database});
	kill 'TERM', $wait->{holder}->pid, $wait->{waiter}->pid unless $command->{terminates_clients};
	is($owner->error_of($command->{sql}),
		'no error', "an ordinary owner can run $command->{sql} while the naming worker is connected");
}

# A worker that hangs exits after a timeout. A few seconds later another worker is started for the same name, and hangs
# too. The server is stopped while that second worker hangs.
$wait = start_wait_in_new_database('stuck');
my $stuck_worker_pid = wait_for_naming_worker('stuck');
my $stuck_worker_has_exited = sub { kernel_title($stuck_worker_pid) eq '' };    # an exited process has no ps title
eventually_ok($stuck_worker_has_exited, 'a naming worker that hangs exits after its timeout');
table_is_eventually_shown_as($wait, "relation $wait->{table_oid}", 'the OID is shown when the naming worker hangs');
wait_for_naming_worker('stuck');
$node->stop;

# The postmaster logs "recalcitrant children" if it has to kill a process, and "abnormal" after an unclean shutdown.
unlike(slurp_file($node->logfile), qr/recalcitrant|abnormal/, 'the server stops cleanly while a naming worker hangs');

# Restart with two background worker slots. Our other background workers, the collector and the blocker finder, take
# both, so the naming worker cannot start.
$node->append_conf('postgresql.conf', "max_worker_processes = 2\nmax_logical_replication_workers = 0");
$node->start;
$owner = session($node, user => 'owner');
$wait = start_wait_in_new_database('shop');
table_is_eventually_shown_as($wait, "relation $wait->{table_oid}",
	'pg_fastps shows the OID when no worker slot is free');
is(query($node, 'SELECT relid, relation FROM pg_fast_waits'),
	"$wait->{table_oid}|NULL", 'pg_fast_waits shows only the OID when no worker slot is free');
is(crashes_in($node), '', 'no server process has crashed');

done_testing();

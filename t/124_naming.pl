# The naming worker is in nobody's way, and where it cannot work there is the OID.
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

# Returns the table's OID, the holder and the waiter.
sub stage
{
	my ($database, $held) = @_;
	$owner->query("CREATE DATABASE $database");
	my ($holder, $waiter) = map { session($node, database => $database, user => $held ? scalar getpwuid($>) : 'owner') } 1 .. 2;
	my $oid = $waiter->query("CREATE TABLE t (); TABLE t; SELECT 't'::regclass::oid");
	$waiter->query('BEGIN; TABLE t; COMMIT');
	$holder->query('BEGIN; LOCK t' . ($held // ''));
	$waiter->start('TABLE t');
	return ($oid, $holder, $waiter);
}

sub words_of { my ($waiter) = @_; return sub { fastps_json_for_pid($node, $waiter->pid)->{waits_for} // 'unknown' }; }

my ($oid, @sessions) = stage('locked', ', pg_class');
eventually_is(words_of($sessions[1]), "AccessShareLock on relation $oid", 'with the catalog locked, there is the OID');
like(wait_until('the worker has given up', sub { slurp_file($node->logfile) =~ /ERROR.*\n(.*\n)?.*looking up names.*/ && $& }),
	qr/lock timeout/, '... since the worker does not wait');
$sessions[0]->query('ROLLBACK; BEGIN');
$sessions[1]->outcome;
$sessions[0]->query('LOCK t');
$sessions[1]->start('TABLE t');
eventually_is(words_of($sessions[1]), 'AccessShareLock on t', '... and the name once it is free');
end_sessions(@sessions);

$monitor->query("CREATE DATABASE japan ENCODING 'EUC_JP' TEMPLATE template0");
(undef, @sessions) = stage('hostile');
query($node, "ALTER DATABASE hostile SET $_", user => 'owner', database => 'japan') for "client_encoding = '${\ (major_version($node) < 19 ? 'MULE_INTERNAL' : 'SJIS')}'", "default_text_search_config = 'no.such'";
my $logged = -s $node->logfile;
eventually_is(words_of($sessions[1]), 'AccessShareLock on t', "the owner's settings do not stop the worker");
is(slurp_file($node->logfile, $logged), '', '... or make it write to the log');
end_sessions(@sessions);

sub worker_in
{
	my ($database) = @_;
	return wait_until('the worker is there', sub { $monitor->query("SELECT pid FROM pg_stat_activity WHERE backend_type ~ 'naming' AND datname = '$database'") });
}

my $count = 0;
for my $command ('DROP DATABASE %s WITH (FORCE)', 'DROP DATABASE %s', 'CREATE DATABASE copy TEMPLATE %s')
{
	my $database = 'slow' . ++$count;
	(undef, @sessions) = stage($database);
	worker_in($database);
	kill 'TERM', map { $_->pid } @sessions if $command !~ /FORCE/;
	is($owner->error_of(sprintf $command, $database), 'no error', "an ordinary owner's $command, with the worker in it");
}

($oid, @sessions) = stage('stuck');
ok(wait_for_exit(worker_in('stuck')), 'a worker that is stuck gives up');
eventually_is(words_of($sessions[1]), "AccessShareLock on relation $oid", '... and leaves the OID');
worker_in('stuck');
$node->stop;
unlike(slurp_file($node->logfile), qr/recalcitrant|abnormal/, 'a stop needs no force');

$node->append_conf('postgresql.conf', "max_worker_processes = 2\nmax_logical_replication_workers = 0");
$node->start;
$owner = session($node, user => 'owner');
($oid, @sessions) = stage('crowded');
eventually_is(words_of($sessions[1]), "AccessShareLock on relation $oid", 'with no slot for the worker, there is the OID');
is(query($node, 'SELECT relid, relation FROM pg_fast_waits'), "$oid|NULL", '... in SQL too');
is(crashes_in($node), '', 'nothing has crashed');

done_testing();

# Tests a server that has preloaded the library from one path, while the name "pg_fastpaths" resolves to another copy
# of the file or to no file. Our background workers must still start, and must use the shared memory of the preloaded
# copy. They are the collector and the blocker finder.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use File::Copy 'copy';
use Test::More;

my $node = start_node('copies');
$node->stop;

# Copies the installed library into a new directory with the given name, and returns the directory's path.
sub copy_library_into
{
	my ($directory_name) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir_short() . "/$directory_name";
	mkdir $directory;
	copy(pg_config('pkglibdir') . '/pg_fastpaths.so', $directory) or die "cannot copy the library: $!";
	return $directory;
}

# Starts the server with this value of shared_preload_libraries, and returns whether the start succeeded.
sub start_with_preload
{
	my ($libraries) = @_;
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	return $node->start(fail_ok => 1);
}

# Checks that a collector with a pid other than $old_pid eventually runs.
sub collector_is_replaced_ok
{
	my ($session, $old_pid, $test_name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return eventually_is(sub { $session->query("SELECT collector_pid <> $old_pid FROM pg_fast_info") },
		't', $test_name);
}

# Makes both of our workers start, since a starting worker looks the library up again. The collector is restarted by
# SIGTERM, and the blocker finder is woken by a lock wait. The server is stopped afterwards.
sub check_workers_and_stop
{
	my ($case) = @_;
	my $holder = session($node);
	my $waiter = session($node);

	my $collector_pid = collector_pid_of($holder);
	kill 'TERM', $collector_pid;
	collector_is_replaced_ok($holder, $collector_pid, "$case: the collector restarts");

	$holder->query('SELECT pg_advisory_lock(1)');
	$waiter->start('SELECT pg_advisory_lock(1)');
	eventually_is(
		sub { scalar fastps($node, '-o', 'blockers=', '-p', $waiter->pid) },
		$holder->pid . "\n",
		"$case: the blocker finder finds a blocker");

	$node->stop;
	is(crashes_in($node), '', "$case: no process crashes");
	return;
}

# A copy is preloaded by its full path, while the SQL functions name the installed file. The long path does not fit in
# bgw_library_name before PostgreSQL 17.
my $copy_directory = copy_library_into('lib');
my $long_directory = copy_library_into('long' x 30);
my @preload_cases = (
	{ name => 'a preloaded copy', libraries => "$copy_directory/pg_fastpaths" },
	{ name => 'a preloaded copy with a long path', libraries => "$long_directory/pg_fastpaths" },
	{ name => 'two preloaded copies', libraries => "$copy_directory/pg_fastpaths, pg_fastpaths" });
for my $case (@preload_cases)
{
	my $has_started = start_with_preload($case->{libraries});
	ok($has_started, "$case->{name}: the server starts");
	check_workers_and_stop($case->{name}) if $has_started;
}
like(slurp_file($node->logfile),
	qr/already loaded from "\Q$copy_directory\E/, 'the server warns that the second preloaded copy is ignored');

# The installed file is preloaded, and a reload then makes the same name resolve to the copy.
start_with_preload('pg_fastpaths');
$node->append_conf('postgresql.conf', "dynamic_library_path = '$copy_directory'");
$node->reload;
wait_until('dynamic_library_path has changed', sub { query($node, 'SHOW dynamic_library_path') eq $copy_directory });
check_workers_and_stop('a changed dynamic_library_path');

# This start preloads the copy through dynamic_library_path. The copy is then removed from under the running server.
start_with_preload('pg_fastpaths');
my $monitor = session($node);
my $collector_pid = collector_pid_of($monitor);
unlink "$copy_directory/pg_fastpaths.so";
kill 'TERM', $collector_pid;
SKIP:
{
	skip 'a child that is not forked needs the file', 1 unless children_are_forked();
	collector_is_replaced_ok($monitor, $collector_pid, "the collector restarts after the library's file was removed");
}

done_testing();

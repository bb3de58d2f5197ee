# Tests that whatever a release has offered still works. test/released/VERSION.txt lists the interface of a release and
# the checksums of its SQL scripts, and none of that may change. A database with a released version of the extension
# must also work with this library, and must survive an update, a dump and a restore.
use strict;
use warnings;
use lib 't/lib';
use Digest::SHA 'sha256_hex';
use Fastpaths;
use File::Basename 'basename';
use Interface;
use Test::More;

my $node = start_node('released', @SIXTEEN_SLOTS, 'restart_after_crash = on');

my @current_interface = whole_interface($node);
for my $script (glob(pg_config('sharedir') . '/extension/pg_fastpaths--*.sql'))
{
	my $checksum = sha256_hex(slurp_file($script));
	push @current_interface, 'script ' . basename($script) . " $checksum";
}

# When you make a release, copy the interface.txt that is written here to test/released/VERSION.txt.
append_to_file("$PostgreSQL::Test::Utils::log_path/interface.txt", join('', map { "$_\n" } @current_interface));

my %is_in_current_interface = map { $_ => 1 } @current_interface;

sub allow_missing_metric
{
	my ($metric, $type) = @_;
	$is_in_current_interface{"metric $metric $type"} = 1;
	$is_in_current_interface{"series ${metric}\{cluster_name,data_directory,port}"} = 1;
	return;
}

# Under an emulator, /proc describes the emulator instead of the server's processes, so their memory is not known.
if ($ENV{EMULATOR})
{
	allow_missing_metric('pg_fastpaths_mapped_bytes', 'gauge');
	allow_missing_metric('pg_fastpaths_page_table_bytes', 'gauge');
}

# A pin spill is a buffer pin that does not fit in the backend's small array of pins. Spills cannot be counted from
# PostgreSQL 19 on, so their metric is allowed to be missing there.
allow_missing_metric('pg_fastpaths_pin_spills_total', 'counter') if major_version($node) >= 19;

my @new_installation_objects = sql_interface(session($node));
my $library_version = query($node, 'SELECT version FROM pg_fast_info');

# Creates objects that depend on the extension, as a user might. Each of our functions and views gets a view on top of
# it, and a table with the same columns. Returns a list of hashes, each with the query that reads our object and the
# names of the user's view and table.
sub create_user_objects
{
	my ($session) = @_;
	my @queries = calls_of_all_functions($session);
	push @queries, split /\n/, $session->query("SELECT 'TABLE ' || relname FROM pg_class WHERE relname ~ '^pg_fast'");

	my @user_objects;
	for my $i (0 .. $#queries)
	{
		my $object = { query => $queries[$i], view => "report$i", table => "snapshot$i" };
		$session->query("CREATE VIEW $object->{view} AS $object->{query}");
		$session->query("CREATE TABLE $object->{table} (LIKE $object->{view})");
		push @user_objects, $object;
	}
	return @user_objects;
}

# Runs a user's job, which copies each of our objects into its table, both directly and through the user's view. Such a
# job fails if an object gains or loses a column. Returns the errors, one on each line.
sub run_snapshot_job
{
	my ($session, @user_objects) = @_;
	my @errors;
	for my $object (@user_objects)
	{
		# This workload overflows the fast-path slots, which gives our views rows to copy. It runs before each object,
		# because one of the objects is pg_fast_reset().
		run_case($session, 'unpruned_partitions');
		my $error = $session->error_of(<<"SQL");
INSERT INTO $object->{table} $object->{query};
INSERT INTO $object->{table} TABLE $object->{view}
SQL
		push @errors, $error if $error ne 'no error';
	}
	return join "\n", @errors;
}

sub all_snapshot_rows
{
	my ($session, @user_objects) = @_;
	my @queries = map { "SELECT whole_row::text FROM $_->{table} whole_row ORDER BY 1" } @user_objects;
	return $session->query(join ';', @queries);
}

my @released_versions = map { m{([\d.]+)\.txt$} } glob 'test/released/*.txt';
my $has_first_release = grep { $_ eq '0.1.0' } @released_versions;
ok($has_first_release, 'test/released has a file for the first release');

for my $version (@released_versions)
{
	my @released_interface = split /\n/, slurp_file("test/released/$version.txt");
	my @missing_lines = grep { !$is_in_current_interface{$_} } @released_interface;
	is_deeply(\@missing_lines, [], "$version: the released interface is unchanged");

	# The library has been upgraded, but the database still has the SQL objects of the release.
	query($node, 'CREATE DATABASE original');
	query($node, 'CREATE DATABASE restored');
	my $original_session = session($node, database => 'original');
	$original_session->query("CREATE EXTENSION pg_fastpaths VERSION '$version'");
	$original_session->query(case_sql('unpruned_partitions', 'setup'));
	my @user_objects = create_user_objects($original_session);
	is(run_snapshot_job($original_session, @user_objects),
		'', "$version: the released SQL objects work with this library");

	# The extension is updated while the user's views depend on its objects.
	is($original_session->error_of('ALTER EXTENSION pg_fastpaths UPDATE'),
		'no error', "$version: the extension can be updated while a user's views depend on it");
	is($original_session->query("SELECT extversion FROM pg_extension WHERE extname = 'pg_fastpaths'"),
		$library_version, "$version: the update reaches the version of the library");
	is_deeply([ sql_interface($original_session) ],
		\@new_installation_objects, "$version: the update gives the SQL objects of a new installation");
	is(run_snapshot_job($original_session, @user_objects), '', "$version: a user's job still runs after the update");

	# The updated database is dumped and restored, with the user's views and the rows that the job has copied.
	my $dump_file = $node->basedir . '/dump';
	$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump_file, 'original' ],
		"$version: the updated database can be dumped");
	$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump_file ],
		"$version: the dump of the updated database can be restored");
	my $restored_session = session($node, database => 'restored');
	my $original_rows = all_snapshot_rows($original_session, @user_objects);
	like($original_rows, qr/event_/, "$version: a user's job has copied rows about the overflowing partitions");
	is(all_snapshot_rows($restored_session, @user_objects), $original_rows, "$version: every copied row is restored");
	is(run_snapshot_job($restored_session, @user_objects), '', "$version: a user's job runs in the restored database");

	query($node, 'DROP DATABASE original WITH (FORCE)');
	query($node, 'DROP DATABASE restored WITH (FORCE)');
}

done_testing();

# What was released keeps working. test/released/VERSION.txt holds a release's interface and its script's checksum.
use strict;
use warnings;
use lib 't/lib';
use Digest::SHA 'sha256_hex';
use Fastpaths;
use Interface;
use Test::More;

my $node = start_node('released', @SIXTEEN_SLOTS, 'restart_after_crash = on');
my @today = (whole_interface($node),
	map { 'script ' . s{.*/}{}r . ' ' . sha256_hex(slurp_file($_)) } glob pg_config('sharedir') . '/extension/pg_fastpaths--*.sql');
append_to_file("$PostgreSQL::Test::Utils::log_path/interface.txt", join '', map { "$_\n" } @today);
my %today = map { $_ => 1 } @today;
my @fresh = sql_interface(session($node));
my $newest = query($node, 'SELECT version FROM pg_fast_info');

# Pin spills are not known on 19.
@today{ 'metric pg_fastpaths_pin_spills_total counter', 'series pg_fastpaths_pin_spills_total{cluster_name,data_directory,port}' } = (1, 1) if major_version($node) >= 19;
my @versions = map { m{([\d.]+)\.txt$} } glob 'test/released/*.txt';
ok((grep { $_ eq '0.1.0' } @versions), 'the first release is on record');
for my $version (@versions)
{
	is_deeply([ grep { !$today{$_} } split /\n/, slurp_file("test/released/$version.txt") ], [], "nothing of $version is gone or changed");

	query($node, "CREATE DATABASE $_") for qw(old restored);
	my $s = session($node, database => 'old');
	$s->query("CREATE EXTENSION pg_fastpaths VERSION '$version'");
	$s->query(case_sql('unpruned_partitions', 'setup'));
	my @sources = (calls_of_all_functions($s), split /\n/, $s->query("SELECT 'TABLE ' || relname FROM pg_class WHERE relname ~ '^pg_fast'"));
	$s->query("CREATE VIEW own$_ AS $sources[$_]; CREATE TABLE log$_ (LIKE own$_)") for 0 .. $#sources;

	# A user's job, which copies each object into a table.
	my $failures = sub {
		my ($session) = @_;
		my @failures;
		for (0 .. $#sources)
		{
			run_case($session, 'unpruned_partitions');
			push @failures, grep { $_ ne 'no error' } $session->error_of("INSERT INTO log$_ $sources[$_]; INSERT INTO log$_ TABLE own$_");
		}
		return join "\n", @failures;
	};
	my $logs = join ';', map { "SELECT l::text FROM log$_ l ORDER BY 1" } 0 .. $#sources;
	is($failures->($s), '', "the objects of $version work on this library");
	is($s->error_of('ALTER EXTENSION pg_fastpaths UPDATE'), 'no error', "... update under a user's views");
	is($s->query("SELECT extversion FROM pg_extension WHERE extname = 'pg_fastpaths'"), $newest, '... to the version of the library');
	is_deeply([ sql_interface($s) ], \@fresh, '... and are then those of a new installation');
	is($failures->($s), '', "... where the user's job still runs");

	my $dump = $node->basedir . '/dump';
	$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'old' ], '... they are dumped');
	$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump ], '... and restored');
	my $restored = session($node, database => 'restored');
	like($s->query($logs), qr/event_/, '... with rows');
	is($restored->query($logs), $s->query($logs), '... all of them');
	is($failures->($restored), '', '... and the job runs there too');
	query($node, "DROP DATABASE $_ WITH (FORCE)") for qw(old restored);
}

done_testing();

# Tests that healthy workloads get no advice above "harmless": pgbench, and a Django application behind pgbouncer. It
# also tests what --advice says when it has nothing to report.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Incidents;
use Test::More;

my $node = start_node('main', 'shared_buffers = 128MB');
my $monitor = use_node_for_incidents($node);

my $since = begin_period();
my $until = end_period();
my ($text, undef, $status) = fastps($node, '--advice', '--since', $since, '--until', $until);
like($text, qr/Nothing was found that needs action\.\n +Checked: .*\n +Not checked: /, '--advice says what it checked');
is($status, 1, '--advice exits with 1 if it has no finding');

set_setting($monitor, 'pg_fastpaths.track_locks', 'off');
$since = begin_period();
end_period();
like(fastps($node, '--advice', '--since', $since),
	qr/What could not be seen:\n +Lock requests and overflows were not counted/,
	'--advice says what it could not see');
set_setting($monitor, 'pg_fastpaths.track_locks', 'on');

run_program('pgbench', '-i', '-s', 4, $node->connstr('postgres'));
for my $arguments ([ '-b', 'tpcb-like' ], [ '-S', '-M', 'prepared' ])
{
	$since = begin_period();
	my $output = run_program('pgbench', @$arguments, '-c', 4, '-T', 4, $node->connstr('postgres'));
	like($output, qr/^tps = /m, "pgbench @$arguments ran");
	is(serious_findings(findings_since($since, "pgbench @$arguments")), '', "pgbench @$arguments raises no alarm");
}

SKIP:
{
	local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
	my (undef, undef, $import_status) = run_program('/usr/bin/python3', '-c', 'import django, psycopg2');
	skip 'Django, psycopg2 or pgbouncer is not installed', 3 if $import_status != 0 || !has_program('pgbouncer');

	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my ($host, $port) = ($node->host, $node->port);
	my $user = $monitor->query('SELECT current_user');
	append_to_file("$directory/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port user=$user
[pgbouncer]
unix_socket_dir = $directory
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 5
END
	my $pgbouncer = IPC::Run::start([ 'pgbouncer', '-q', "$directory/pgbouncer.ini" ]);
	wait_until('pgbouncer listens', sub { -S "$directory/.s.PGSQL.6432" });

	$since = begin_period();
	my ($output, $errors) = run_program('/usr/bin/python3', '-B', 'test/django_site.py', $directory, 6432);
	$pgbouncer->kill_kill;
	like($output, qr/^\d{2,} requests/, 'the Django application has served requests') or diag $errors;
	is(serious_findings(findings_since($since, 'Django')), '', 'Django behind pgbouncer raises no alarm');
}

done_testing();

# Tests the features that pg_fastps has in addition to those of ps. Its extra columns are compared with
# pg_stat_activity. pg_fastps must find a server in several ways, and must refuse bad arguments. It must also refuse any
# board (our shared memory segment, which is a file in /dev/shm) that it cannot trust.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('fastps', 'max_connections = 5', 'superuser_reserved_connections = 0');
set_up_cases($node, 'one_group');
my $monitor = session($node);
my $board_path = $monitor->query('SELECT board FROM pg_fast_info');

# Checks that a run of pg_fastps failed with a message that contains $cause. The last three arguments are the list
# that fastps() and run_program() return.
sub check_refusal
{
	my ($situation, $cause, $output, $errors, $status) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($output, '', "pg_fastps lists nothing for $situation");
	like($errors, qr/\Apg_fastps: .*\Q$cause\E/s, "pg_fastps reports the cause of the failure for $situation");
	is($status, 2, "pg_fastps exits with 2 for $situation");
	return;
}

# Returns what pg_fastps prints for one session with the given -o format.
sub columns_of
{
	my ($session, $format) = @_;
	return scalar fastps($node, '-o', $format, '-p', $session->pid);
}

# Use up all five connections, because pg_fastps must work when nobody can connect.
wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
my @sessions = map { session($node, application_name => "app$_") } 1 .. 4;
my ($holder, $waiter, undef, $transaction_session) = @sessions;    # the third only takes up a connection
eval { session($node) };
like($@, qr/too many clients/, 'the server has no free connection');

# The waiter runs out of fast-path slots, which the column "overflows" counts, and then waits for a lock. Each of its
# columns then has a value.
run_case($waiter, 'one_group');
$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$waiter->start('SELECT pg_advisory_xact_lock(1)');
wait_until('pg_fastps shows the lock wait', sub { columns_of($waiter, 'wait=') =~ /Lock/ });

my $waiter_pid = $waiter->pid;
my $waiter_row = columns_of($waiter, 'type=,db=,role=,app=,client=,activity=,wait=,queryid=,overflows=');
$waiter_row =~ s/\s+/ /g;

# The final '' adds a trailing blank, because the newline that ends the row of pg_fastps has become a blank.
my $expected_row = $monitor->query(<<"SQL");
SELECT concat_ws(' ', backend_type, datname, usename, application_name, '[local] SELECT waiting Lock:advisory',
                 query_id, overflows, '')
FROM pg_stat_activity JOIN pg_fast_locks_by_backend USING (pid)
WHERE pid = $waiter_pid
SQL
is($waiter_row, $expected_row, "pg_fastps's own columns agree with SQL while the server has no free connection");
like(
	columns_of($holder, 'age=,xact='),
	qr/^ +00:\d\d +00:\d\d$/,
	'the age and xact columns show durations for a backend in a transaction');
like(columns_of($monitor, 'xact='), qr/^ +-$/, 'an idle backend has no transaction age');

# A transaction is ended, chained or aborted. The xact column must have a value if and only if
# pg_stat_activity.xact_start has one.
for my $statements ('COMMIT AND CHAIN', 'ROLLBACK AND CHAIN', 'COMMIT; BEGIN', 'SAVEPOINT s; SELECT 1 / 0',
	'SELECT 1 / 0', 'COMMIT')
{
	my $pid = $transaction_session->pid;
	$transaction_session->query('BEGIN');
	$transaction_session->query_ignoring_error($statements);
	my $has_age = columns_of($transaction_session, 'xact=') =~ /\d/ ? 't' : 'f';
	my $has_start = $monitor->query("SELECT xact_start IS NOT NULL FROM pg_stat_activity WHERE pid = $pid");
	is($has_age, $has_start, "the xact column agrees with pg_stat_activity after $statements");
	$transaction_session->query('ROLLBACK');
}

# The data directory can be spelled in several ways, or not be given at all.
my $data_directory = $node->data_dir;
my $symlink = $node->basedir . '/a link';
symlink $data_directory, $symlink;
my @ways_to_find_server = (
	{ name => '-D with a trailing slash', command => [ 'pg_fastps', '-D', "$data_directory/" ] },
	{ name => '--pgdata with a symbolic link', command => [ 'pg_fastps', "--pgdata=$symlink" ] },
	{ name => 'no data directory', command => ['pg_fastps'] },
	{ name => 'PGDATA', command => [ 'env', "PGDATA=$symlink/.", 'pg_fastps' ] });
for my $way (@ways_to_find_server)
{
	my $output = run_program(@{ $way->{command} }, '-o', 'app=', '-p', $holder->pid);
	is($output, "app1\n", "pg_fastps finds the server when given $way->{name}");
}

# The message about a bad argument must say what is wrong.
my @bad_calls = (
	{ arguments => '-eZ', cause => '-Z' },
	{ arguments => '--headers', cause => '--headers' },
	{ arguments => 'auxe', cause => '"e"' },
	{ arguments => '-o pid,wchan', cause => 'wchan' },
	{ arguments => '-o pid:0', cause => 'width' },
	{ arguments => '-o', cause => '--format' },
	{ arguments => '-p x', cause => 'process id' },
	{ arguments => '-u no_such_user', cause => 'no_such_user' },
	{ arguments => 'axo', cause => 'value' },
	{ arguments => '--sort=size', cause => 'size' },
	{ arguments => 'aux -o pid', cause => 'only one' });
for my $call (@bad_calls)
{
	my @arguments = split ' ', $call->{arguments};
	check_refusal("the arguments \"@arguments\"", $call->{cause}, fastps($node, @arguments));
}

# Output that cannot be written is an error, and so is a directory without a running server.
for my $option ('--help', '--version')
{
	check_refusal("$option into a full device",
		'cannot write', run_program('sh', '-c', "pg_fastps $option >/dev/full"));
}
check_refusal('a directory that does not exist',
	'No such file', run_program('pg_fastps', '-D', "$data_directory/none"));
check_refusal('a directory without a server', 'no server is running', run_program('pg_fastps', '-D', $node->basedir));

# The board's permissions are too strict, and then too lax.
chmod 0, $board_path;
check_refusal('a board that may not be read', 'permission denied', fastps($node));
chmod 0666, $board_path;
check_refusal('a board that anybody may write', 'cannot be trusted', fastps($node));
chmod 0600, $board_path;

# Stop the server, but first keep a copy of its board for the next scenario.
my $board_contents = slurp_file($board_path);
$node->stop;
ok(!-e $board_path, 'a clean stop removes the board');
check_refusal('a stopped server', 'no server is running', fastps($node));

# Returns the board's contents with one 32-bit field of the header overwritten.
sub board_with_field
{
	my ($offset, $value) = @_;
	my $contents = $board_contents;
	substr($contents, $offset, 4) = pack 'L', $value;
	return $contents;
}

# Put invalid files where the stopped server had its board. The offsets are those of two fields in the board's header:
# the version of its layout, and the number of its per-process entries.
my $layout_version_offset = 16;
my $backend_entry_count_offset = 48;
my @invalid_boards = (
	{
		name => 'a board with an impossible number of backend entries',
		contents => board_with_field($backend_entry_count_offset, 0xffffffff),
		cause => 'corrupt'
	},
	{ name => 'an empty board', contents => '', cause => 'is truncated' },
	{
		name => 'a board with an unknown layout',
		contents => board_with_field($layout_version_offset, 77),
		cause => 'layout version 77'
	},
	{ name => 'a file that is not a board', contents => 'x' x 4096, cause => 'not a pg_fastpaths board' },
	{ name => 'the intact board of a stopped server', contents => $board_contents, cause => 'stale' },
	{ name => 'a truncated board', contents => substr($board_contents, 0, 100_000), cause => 'truncated' });
for my $board (@invalid_boards)
{
	open my $file, '>:raw', $board_path or die "cannot write $board_path: $!";
	print $file $board->{contents};
	close $file;
	check_refusal($board->{name}, $board->{cause}, fastps($node));
}
$node->start;
my (undef, undef, $status) = fastps($node);
is($status, 0, 'a starting server replaces an invalid board with one that pg_fastps can read');

# Remove the board's file while the server runs, as systemd's RemoveIPC does. Forked backends inherit the mapping, but
# the backends of an EXEC_BACKEND build have to open the board by its name.
unlink $board_path;
check_refusal('a removed board', 'RemoveIPC', fastps($node));
if (children_are_forked())
{
	is(query($node, 'SELECT board FROM pg_fast_info'), 'NULL', 'pg_fast_info has no path for a removed board');
	is(query($node, 'SELECT count(*) > 0 FROM pg_fast_titles()'), 't', 'SQL functions can read a removed board');
}
else
{
	my (undef, undef, $errors) = $node->psql('postgres', 'TABLE pg_fast_info');
	like(
		$errors,
		qr/could not find its board.*It has no name/s,
		'a backend that is not forked reports that it cannot find the removed board');
}
eventually_like(sub { slurp_file($node->logfile) }, qr/board .* has been removed/,
	'the server logs that the board has been removed');

# A server that has not loaded the library has no board.
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
check_refusal('a server without the library', 'shared_preload_libraries', fastps($node));

done_testing();

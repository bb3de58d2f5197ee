# What pg_fastps has beyond ps: its own columns, finding a server, and refusing bad input.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('fastps', 'max_connections = 5', 'superuser_reserved_connections = 0');
set_up_cases($node, 'one_group');
my $monitor = session($node);
my $board = $monitor->query('SELECT board FROM pg_fast_info');

sub refuses
{
	my ($name, $cause, @result) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(join('|', @result), qr/\A\|pg_fastps: .*$cause.*\|2\z/s, $name);
}

wait_for($monitor, "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
my @sessions = map { session($node, application_name => "app$_") } 1 .. 4;
like(eval { session($node) } // $@, qr/too many clients/, 'every connection is taken');

my ($holder, $waiter) = @sessions;
run_case($waiter, 'one_group');
$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$waiter->start('SELECT pg_advisory_xact_lock(1)');
wait_until('the wait is mirrored', sub { fastps($node, '-o', 'wait=', '-p', $waiter->pid) =~ /Lock/ });
is( fastps($node, '-o', 'type=,db=,role=,app=,client=,activity=,wait=,queryid=,overflows=', '-p', $waiter->pid) =~ s/\s+/ /gr,
	$monitor->query(
		"SELECT concat_ws(' ', backend_type, datname, usename, application_name, '[local] SELECT waiting Lock:advisory', query_id, overflows, '')"
		  . ' FROM pg_stat_activity JOIN pg_fast_locks_by_backend USING (pid) WHERE pid = ' . $waiter->pid),
	'it answers all the same, with our own columns');
like(scalar fastps($node, '-o', 'age=,xact=', '-p', $holder->pid), qr/^ +00:\d\d +00:\d\d$/, 'the age of a title and of a transaction');
like(scalar fastps($node, '-o', 'xact=', '-p', $monitor->pid), qr/^ +-$/, '... which an idle backend does not have');

for my $steps ('COMMIT AND CHAIN', 'ROLLBACK AND CHAIN', 'COMMIT; BEGIN', 'SAVEPOINT s; SELECT 1 / 0', 'SELECT 1 / 0', 'COMMIT')
{
	my $s = $sessions[-1];
	$s->query('BEGIN');
	$s->error_of($steps);
	is(fastps($node, '-o', 'xact=', '-p', $s->pid) =~ /\d/ ? 't' : 'f',
		$monitor->query('SELECT xact_start IS NOT NULL FROM pg_stat_activity WHERE pid = ' . $s->pid), "... as pg_stat_activity has it after $steps");
	$s->query('ROLLBACK');
}

my $directory = $node->data_dir;
my $link = $node->basedir . '/a link';
symlink $directory, $link;
my @ask = ('-o', 'app=', '-p', $holder->pid);
is(scalar run_program('pg_fastps', @$_, @ask), "app1\n", "the server is found by (@$_)") for [ '-D', "$directory/" ], ["--pgdata=$link"], [];
is(scalar run_program('env', "PGDATA=$link/.", 'pg_fastps', @ask), "app1\n", '... and by PGDATA');

refuses("the flag @$_[0]", $_->[1], fastps($node, split ' ', $_->[0]))
  for [ '-eZ', '-Z' ], [ '--headers', '--headers' ], [ 'auxe', '"e"' ], [ '-o pid,wchan', 'wchan' ], [ '-o pid:0', 'width' ], [ '-o', '--format' ],
  [ '-p x', 'process id' ], [ '-u no_such_user', 'no_such_user' ], [ 'axo', 'value' ], [ '--sort=size', 'size' ], [ 'aux -o pid', 'only one' ];
refuses("$_ that cannot be written", 'cannot write', run_program('sh', '-c', "pg_fastps $_ >/dev/full")) for qw(--help --version);
refuses('a directory that does not exist', 'No such file', run_program('pg_fastps', '-D', "$directory/none"));
refuses('a directory without a server', 'no server is running', run_program('pg_fastps', '-D', $node->basedir));

chmod 0, $board;
refuses('a board that may not be read', 'permission denied', fastps($node));
chmod 0666, $board;
refuses('a board that anybody may write', 'cannot be trusted', fastps($node));
chmod 0600, $board;

# Spoiled copies, in place of the board of a stopped server.
my $image = slurp_file($board);
$node->stop;
ok(!-e $board, 'a clean stop removes the board');
refuses('a stopped server', 'no server is running', fastps($node));
my %spoiled = (
	'stale' => $image,
	'truncated' => substr($image, 0, 100_000),
	'is truncated' => '',
	'not a pg_fastpaths board' => 'x' x 4096,
	'layout version 77' => $image =~ s/\A.{16}\K.{4}/pack 'L', 77/ser,
	'corrupt' => $image =~ s/\A.{48}\K.{4}/pack 'L', 0xffffffff/ser);
for my $cause (sort keys %spoiled)
{
	open my $file, '>:raw', $board or die $!;
	print $file $spoiled{$cause};
	close $file;
	refuses("a board: $cause", $cause, fastps($node));
}
$node->start;
is((fastps($node))[2], 0, 'a server starts over a spoiled board');

unlink $board;
refuses('a removed board', 'RemoveIPC', fastps($node));
if (children_are_forked())
{
	is(query($node, 'SELECT board, count(*) > 0 FROM pg_fast_info, pg_fast_titles() GROUP BY 1'), 'NULL|t', 'SQL works without the name');
}
else
{
	like(($node->psql('postgres', 'TABLE pg_fast_info'))[2], qr/could not find its board.*It has no name/s, 'a child that is not forked says what it lacks');
}
ok($node->wait_for_log(qr/board .* has been removed/), 'the log says so');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
refuses('a server without the library', 'shared_preload_libraries', fastps($node));

done_testing();

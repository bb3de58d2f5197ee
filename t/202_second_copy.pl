# The library is preloaded from one path, and its name leads to another copy, or to none.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use File::Copy 'copy';

my $node = start_node('copies');
$node->stop;

sub copy_into
{
	my $directory = PostgreSQL::Test::Utils::tempdir_short() . "/$_[0]";
	mkdir $directory;
	copy(pg_config('pkglibdir') . '/pg_fastpaths.so', $directory) or die $!;
	return $directory;
}

sub start_with
{
	$node->append_conf('postgresql.conf', join "\n", @_);
	return $node->start(fail_ok => 1);
}

# Both workers start anew, and SQL reads what they write.
sub works
{
	my ($name) = @_;
	my ($holder, $waiter) = map { session($node) } 1 .. 2;
	my $collector = collector_pid_of($holder);
	kill 'TERM', $collector;
	wait_for($holder, "SELECT collector_pid <> $collector FROM pg_fast_info");
	$holder->query('SELECT pg_advisory_lock(1)');
	$waiter->start('SELECT pg_advisory_lock(1)');
	wait_until('the blocker is known', sub { fastps($node, '-o', 'blockers=', '-p', $waiter->pid) eq $holder->pid . "\n" });
	$node->stop;
	return is(crashes_in($node), '', $name);
}

my ($own, $long) = map { copy_into($_) } 'own', 'long' x 30;
for my $preload ("$own/pg_fastpaths", "$long/pg_fastpaths", "$own/pg_fastpaths, pg_fastpaths")
{
	ok(start_with("shared_preload_libraries = '$preload'"), "it starts with $preload") and works('... and works');
}
like(slurp_file($node->logfile), qr/already loaded from "\Q$own\E/, 'a second copy in the list is ignored, with a warning');

start_with("shared_preload_libraries = 'pg_fastpaths'");
$node->append_conf('postgresql.conf', "dynamic_library_path = '$own'");
$node->reload;
wait_until('the path has changed', sub { query($node, 'SHOW dynamic_library_path') eq $own });
works('it works after dynamic_library_path has changed');

start_with();
my $s = session($node);
my $collector = collector_pid_of($s);
unlink "$own/pg_fastpaths.so";
kill 'TERM', $collector;
SKIP:
{
	skip 'a child that is not forked needs the file', 1 unless children_are_forked();
	ok(wait_for($s, "SELECT collector_pid <> $collector FROM pg_fast_info"), 'the collector comes back when the file has gone');
}

done_testing();

# The advice about connections, page tables, and those who hold others up.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use List::Util 'sum';
use Test::More;

my $node = start_node('beyond', 'max_connections = 50', 'shared_buffers = 224MB', 'huge_pages = off');
my $monitor = use_node_for_advice($node);
$monitor->query('CREATE ROLE ann LOGIN; CREATE TABLE pinned AS SELECT generate_series(1, 1000) i');
sub rows_of { my $kind = shift; return grep { $_->{kind} =~ /^($kind)$/ } advice_rows(@_); }

sub connect_often
{
	my ($name, $connects, $transactions) = @_;
	for (1 .. $connects)
	{
		my $s = session($node, application_name => $name);
		$s->query('SELECT') for 1 .. $transactions;
		$s->close;
		wait_for_exit($s->pid);
	}
	return wait_for($monitor, "SELECT connects = $connects AND open = 0 FROM pg_fast_connections WHERE application_name = '$name'");
}

connect_often(@$_) for [ 'web app', 60, 1 ], [ 'batches', 60, 10 ], [ 'pooled', 1, 60 ];
my @rows = rows_of('connection_churn');
is(join('|', map { @$_{qw(object calls)} } @rows), '"web app"|60', 'only the client that connects for each transaction has a row');
like($rows[0]{advice}, qr/connected 60 times for 60 transactions.* took \d+ ms.* pool/, '... which says what that cost');
my $ann = session($node, user => 'ann');
is(scalar rows_of('connection_churn', undef, $ann), 0, '... but not to another role');

my ($root, $alter, $reader) = create_lock_queue($node, $monitor);
my $busy = session($node, application_name => 'busy');
$busy->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
$busy->start('SELECT pg_sleep(1000)');
my $behind_busy = session($node)->start('SELECT pg_advisory_xact_lock(1)');
my ($cursor, $bystander, $vacuum) = map { session($node, application_name => $_) } qw(cursor bystander vacuum);
$bystander->query('BEGIN; SELECT count(*) FROM pinned');
$cursor->query('BEGIN; DECLARE c CURSOR FOR TABLE pinned; MOVE 300 c');
$vacuum->start('VACUUM FREEZE pinned');
wait_for($monitor, "SELECT count(*) = 4 FROM pg_fast_episodes() WHERE held_up_by <> '{}'");
$_->query('COMMIT') for $root, $cursor;
$_->finish for $alter, $reader, $vacuum;
pass('committing, and closing the cursor, ends their waits');
wait_for($monitor, "SELECT count(ended) = 3 FROM pg_fast_episodes() WHERE held_up_by <> '{}'");
@rows = rows_of('idle_transaction|held_pin');
is(join("\n", map { "$_->{severity} $_->{kind} $_->{object} $_->{query}" } @rows),
	"waiting idle_transaction report SELECT count(*) FROM orders\nwaiting held_pin cursor MOVE \$1 c",
	'an idle transaction and a pin have rows, and one that works or holds nobody up has none');
my $waited = $monitor->query("SELECT extract(epoch FROM sum(ended - began)) * 1000 FROM pg_fast_episodes() WHERE waits_for ~ 'orders'");
cmp_ok(abs($rows[0]{waited_ms} - $waited), '<', 500, '... with the time of the whole queue');
is(scalar rows_of('idle_transaction|held_pin', undef, $ann), 0, '... and not for another role');
end_sessions($busy, $behind_busy, $bystander);

is(scalar rows_of('huge_pages'), 0, 'backends that have touched little need no huge pages');
$monitor->query('CREATE EXTENSION pg_prewarm; CREATE UNLOGGED TABLE wide (t char(900)) WITH (fillfactor = 10); INSERT INTO wide SELECT 1 FROM generate_series(1, 25000)');
my @sessions;

# Returns the megabytes of page tables that the kernel reports for new readers of every so many pages.
sub read_widely
{
	my ($step) = @_;
	end_sessions(@sessions);
	$monitor->query("SELECT pg_prewarm('wide')");
	@sessions = map { session($node, enable_seqscan => 'off') } 1 .. 36;
	$_->query("SELECT count(*) FROM wide WHERE ctid = ANY (ARRAY(SELECT format('(%s,1)', i)::tid FROM generate_series(0, 24999, $step) i))") for @sessions;
	return sum(map { proc_status_kb($_->pid, 'VmPTE') } @sessions) / 1024;
}

my $pages = $monitor->query('SHOW shared_memory_size_in_huge_pages');
SKIP:
{
	skip 'this kernel has no huge pages', 6 if $pages < 0;
	my ($row, $said, $kernel);
	# A few scattered pages need as many as all do, but that cannot be told beside the vast memory of AddressSanitizer.
	my @steps = (1, $ENV{SANITIZE} ? () : 100);
	for my $step (@steps)
	{
		$kernel = read_widely($step);
		($row) = rows_of('huge_pages');
		like($row->{advice}, qr/take at least \d+ MB of page tables.* Reserve $pages of them/, "those that have read one page in $step do, as many as the server says");
		($said) = $row->{advice} =~ /take at least (\d+) MB/;
		cmp_ok($said, '<=', $kernel + 1, "... $said MB is no more than the kernel's $kernel MB");
		cmp_ok($said, '>', $kernel / 2, '... and most of it') unless $ENV{SANITIZE};
	}
	my %huge = PostgreSQL::Test::Utils::slurp_file('/proc/meminfo') =~ /^HugePages_(\w+): +(\d+)/gm;
	end_sessions(splice @sessions);
	$monitor = restart_with($row->{fix});
	is($monitor->query('SHOW huge_pages'), 'try', '... and the server starts with its fix, whether or not they have been reserved');

	skip "this needs vm.nr_hugepages = $pages", 2 if $huge{Free} - $huge{Rsvd} < $pages;
	my $left = read_widely($steps[-1]);
	cmp_ok($kernel - $left, '>', $said * 0.8, "... with them, the kernel has $left MB");
	is(scalar rows_of('huge_pages'), 0, '... and the row is gone');
}

done_testing();

# The same seeded workload, as an ordinary role, on a stock server and on ours: the same answers, errors and timeouts.
# SEED chooses another workload. With SOAK set it runs far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Workload;
use Test::More;

my $steps = $ENV{SOAK} ? 100_000 : 4_000;
my @settings = (@SIXTEEN_SLOTS, 'log_min_messages = log', 'max_stack_depth = 500kB');
my $stock = start_node('stock', @settings, "shared_preload_libraries = ''");
my $ours = start_node('ours', @settings, 'pg_fastpaths.log_min_overflows = 60', 'pg_fastpaths.max_queries = 30');
set_up_odd_schema($_) for $stock, $ours;

# Keeps all that the server says, but for what differs between any two: OIDs, the numbers of temporary schemas, and
# how the workers of an explained query shared its rows.
sub client
{
	my $client = { session => session($_[0], user => 'app', lock_timeout => '5ms'), said => '', status => 'I' };
	$client->{session}->on_message(
		sub {
			my ($type, $body) = @_;
			$body = join ' ', "\0$body" =~ /\0([SCMDH][^\0]*)/g if $type =~ /[EN]/;
			$body = join ' ', unpack 'n/(Z* x18)', $body if $type eq 'T';
			$body = unpack 'n', $body if $type eq 't';
			$body = join('|', Session::columns($body)) =~ s/ \((actual|never executed).*//r if $type eq 'D';
			return if $type eq 'D' && $body =~ /^ +(Worker|Buckets|Sort Method|Rows Removed)/;
			$client->{status} = $body if $type eq 'Z';
			$client->{said} .= "$type $body\n" =~ s/(?<=temp_)\d+|(?<![C\d])\d{5,}/N/gr;
		});
	return $client;
}

sub answer
{
	my ($client, @messages) = @_;
	$client->{session}->${\ $_->[0] }(@$_[ 1 .. $#$_ ]) for @messages;
	my $lost = ($client->{session}->outcome)[1] // '';
	# A query between Describe and Sync is answered too, unless Describe fails.
	$client->{session}->outcome if $client->{said} =~ /^t .*\n(N .*\n)*[Tn] /m && grep { $_->[0] eq 'start' } @messages;
	# A timeout may come before the columns are described, or after.
	$client->{said} =~ s/^T .*\n(?=E \w+ C57014)//m;
	return substr($client->{said}, 0, length $client->{said}, '') . ($lost eq 'connection lost' ? $lost : '');
}

# All at once: dropping a temporary table at exit may wait for another session's lock.
my @pairs;
sub reconnect
{
	my @sessions = map { $_->{session} } map { @$_ } @pairs;
	$_->close for @sessions;
	wait_for_exit($_->pid) for @sessions;
	return @pairs = map { [ client($stock), client($ours) ] } 1 .. 2;
}

# Another role reads our views meanwhile, and a superuser turns the switches.
my ($monitor, $insider) = (session($ours), session($ours, user => 'insider', lock_timeout => '5ms'));
my @calls = grep { !/reset/ } calls_of_all_functions($monitor);

# A stuck VACUUM keeps a question about pins standing, and our backends are nudged to answer it at any point, far more
# often than the blocker finder would.
$monitor->query('CREATE DATABASE aside');
my ($pinner, $vacuum) = map { session($ours, database => 'aside') } 1 .. 2;
$pinner->query($_) for 'CREATE TABLE t AS SELECT 1', 'BEGIN; DECLARE c CURSOR FOR TABLE t; MOVE c';
$vacuum->start('VACUUM FREEZE t');
wait_for($monitor, "SELECT held_up_by = '{${\ $pinner->pid}}' FROM pg_fast_waits WHERE kind = 'pin'");
my $nudger = IPC::Run::start([ 'perl', '-e', <<'PERL', $ours->{_pid} ]);
my $parent = getppid;
while (getppid == $parent && open my $children, '<', "/proc/$ARGV[0]/task/$ARGV[0]/children")
{
	kill 'WINCH', split ' ', <$children>;
	select undef, undef, undef, 0.0005;
}
PERL

# Portals are listed, and dropped at a commit, in the order of a table whose callbacks we replace.
my @cursors = (
	[ [ start => join ';', map { "DECLARE $_ CURSOR WITH HOLD FOR SELECT" } 'a' .. 'h' ] ],
	map { [ [ parse => $_ ], ['bind'], ['execute'], ['sync'] ] } 'SELECT name FROM pg_cursors',
	'DECLARE i CURSOR WITH HOLD FOR SELECT count(*) FROM pg_cursors', 'FETCH i');
my ($in_stock, $in_ours) = map { my $client = $_; join '', map { answer($client, @$_) } @cursors } @{ (reconnect())[0] };
is($in_ours, $in_stock, 'portals are in the same order');

srand($ENV{SEED} // 1);
reconnect();
my (%errors, $leaks, $differs);
for my $step (1 .. $steps)
{
	reconnect() if rand() < 0.005;
	my $pair = pick_random(@pairs);
	my @messages = random_step($stock, $pair->[0]{status});
	my ($expected, $got) = map { answer($_, @messages) } @$pair;
	++$errors{ $expected =~ /^E \w+ C(\w+)/m ? $1 : 'none' };
	if ($got ne $expected)
	{
		$differs = !is($got, $expected, "step $step: " . join ', ', map { "@$_" } @messages);
		last;
	}
	if ($expected =~ /connection lost$/)
	{
		note "step $step ends the session on both: " . join ', ', map { "@$_" } @messages;
		reconnect();
	}
	$leaks .= join '', ($insider->start(pick_random(@calls))->outcome)[0] =~ /(.*hunter2.*)/g if $step % 5 == 0;
	next if $step % 250 != 0;
	$monitor->query("ALTER SYSTEM SET pg_fastpaths.track_$_ = " . pick_random(qw(on on on off))) for qw(titles locks exits);
	$monitor->query('SELECT pg_reload_conf()');
}
ok(!$differs, "$steps steps have the same answers");
ok($nudger->pumpable && hex((slurp_file("/proc/${\ $pairs[0][1]{session}->pid}/status") =~ /^SigCgt:\s*\w{8}(\w+)/m)[0]) >> 27 & 1,
	'... while they were nudged, and had a handler for that');
$nudger->kill_kill;
$pinner->query('COMMIT');
$vacuum->finish;
note explain \%errors;
cmp_ok($errors{none}, '>', $steps / 3, '... of which many succeed');
my %kinds = ('57014' => 'time out', '55P03' => 'wait for a lock', '54001' => 'recurse without end', '42501' => 'lack a privilege');
ok($errors{$_}, "... and some $kinds{$_}") for sort keys %kinds;

reconnect();
cmp_ok($monitor->query('SELECT overflowed_transactions FROM pg_fast_locks'), '>', $steps / 20, 'many transactions overflowed');
is($leaks, '', 'no text reached the role that they ran as');
ok(wait_until('the counters add up', sub { overflow_sum_mismatch($monitor) eq '' }), 'the counters add up');
is(crashes_in($ours), '', 'the log is clean');

done_testing();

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

# Keeps all that the server says, but for OIDs and the numbers of temporary schemas, which differ between any two.
sub client
{
	my $client = { session => session($_[0], user => 'app', lock_timeout => '5ms'), said => '', status => 'I' };
	$client->{session}->on_message(
		sub {
			my ($type, $body) = @_;
			$body = join ' ', "\0$body" =~ /\0([SCMDH][^\0]*)/g if $type =~ /[EN]/;
			$body = join ' ', unpack 'n/(Z* x18)', $body if $type eq 'T';
			$body = unpack 'n', $body if $type eq 't';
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
	return substr($client->{said}, 0, length $client->{said}, '') . ($lost eq 'connection lost' ? $lost : '');
}

sub disconnect
{
	$_->{session}->close, wait_for_exit($_->{session}->pid) for @_;
	return;
}

# Another role reads our views meanwhile, and a superuser turns the switches.
my ($monitor, $insider) = (session($ours), session($ours, user => 'insider', lock_timeout => '5ms'));
my @calls = grep { !/reset/ } calls_of_all_functions($monitor);

srand($ENV{SEED} // 1);
my @pairs = map { [ client($stock), client($ours) ] } 1 .. 2;
my (%errors, $leaks, $differs);
for my $step (1 .. $steps)
{
	my $pair = pick(@pairs);
	disconnect(@$pair), @$pair = (client($stock), client($ours)) if rand() < 0.01;
	my @messages = random_step($stock, $pair->[0]{status});
	my ($expected, $got) = map { answer($_, @messages) } @$pair;
	++$errors{ $expected =~ /^E \w+ C(\w+)/m ? $1 : 'none' };
	if ($got ne $expected)
	{
		$differs = !is($got, $expected, "step $step: " . join ', ', map { "@$_" } @messages);
		last;
	}
	$leaks .= join '', ($insider->start(pick(@calls))->outcome)[0] =~ /(.*hunter2.*)/g if $step % 5 == 0;
	next if $step % 250 != 0;
	$monitor->query("ALTER SYSTEM SET pg_fastpaths.track_$_ = " . pick(qw(on on on off))) for qw(titles locks exits);
	$monitor->query('SELECT pg_reload_conf()');
}
ok(!$differs, "$steps steps have the same answers");
note explain \%errors;
cmp_ok($errors{none}, '>', $steps / 3, '... of which many succeed');
my %kinds = ('57014' => 'time out', '55P03' => 'wait for a lock', '54001' => 'recurse without end', '42501' => 'lack a privilege');
ok($errors{$_}, "... and some $kinds{$_}") for sort keys %kinds;

disconnect(map { @$_ } @pairs);
cmp_ok($monitor->query('SELECT overflowed_transactions FROM pg_fast_locks'), '>', $steps / 20, 'many transactions overflowed');
is($leaks, '', 'no text reached the role that they ran as');
ok(wait_until('the counters add up', sub { sums_differ($monitor) eq '' }), 'the counters add up');
is(crashes_in($ours), '', 'the log is clean');

done_testing();

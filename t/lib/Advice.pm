# What the tests of the advice share.
package Advice;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

our @EXPORT = qw(use_node_for_advice advice_rows statement_rows count_overflows advice_cures_overflows partitions restart_with shared_megabytes fix_adds_predicted_memory);

my ($node, $monitor, $worker);

# Returns the session that reads the advice.
sub use_node_for_advice
{
	($node, $worker) = @_;
	return $monitor = session($node);
}

# As hashes. The arguments are those of pg_fast_advice(), and a session.
sub advice_rows
{
	my ($since, $session) = @_;
	my $json = ($session // $monitor)->query("SELECT coalesce(json_agg(a), '[]') FROM pg_fast_advice(" . ($since // '') . ') a');
	note $json;
	return @{ decode_json($json) };
}

sub statement_rows { return grep { $_->{kind} !~ /^(raise_setting|upgrade)$/ } advice_rows(@_); }

# Counts one run in a new session that has done it before. The workload is a case's name, a query or code that is
# given the session. Options: `first`, a query; `warm`, the runs before; and start-up parameters.
sub count_overflows
{
	my ($workload, %options) = @_;
	my ($first, $warm) = delete @options{qw(first warm)};
	$worker->close if $worker;
	$worker = session($node, %options);
	$worker->query($first) if $first;
	my $is_case = grep { $_ eq $workload } @CASES;
	my $run = ref $workload ? sub { $workload->($worker) } : $is_case ? sub { run_case($worker, $workload) } : sub { $worker->query($workload) };
	$is_case ? warm_up($worker, $workload) : $run->() for 1 .. $warm // 1;
	$monitor->query('SELECT pg_fast_reset()');
	$run->();
	return $monitor->query('SELECT overflows FROM pg_fast_locks');
}

# Checks that a workload has one row, of this kind and object and with all its overflows, and that the cure ends them.
# Both are the arguments of count_overflows(). Without a cure, the row's fix is run.
sub advice_cures_overflows
{
	my ($kind, $object, $words, $workload, $cure) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $overflows = count_overflows(@$workload);
	my @rows = statement_rows();
	is(join("\n", map { "$_->{kind} $_->{object} $_->{overflows}" } @rows), "$kind $object $overflows", "$kind: " . ($workload->[0] =~ s/^CODE.*/code/r));
	like($rows[0]{advice}, qr/$words/, '... in these words');
	$monitor->query($rows[0]{fix}) unless $cure;
	is(count_overflows(@{ $cure // $workload }), 0, '... and following it ends the overflows');
	return $rows[0];
}

# The statements that make partitions, whose bounds the code gives for each number.
sub partitions
{
	my ($table, $bounds, @numbers) = @_;
	return join '', map { "CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES " . $bounds->($_) . ';' } @numbers;
}

sub shared_megabytes { return $monitor->query("SELECT setting FROM pg_settings WHERE name = 'shared_memory_size'"); }

# Returns the new monitor.
sub restart_with
{
	$monitor->query($_[0]);
	$node->restart;
	return use_node_for_advice($node);
}

# Restarts with the row's fix, and checks its price against the server's own figure. Returns the new monitor.
sub fix_adds_predicted_memory
{
	my ($row) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($said) = $row->{advice} =~ /adds (?:under )?(\d+) MB/;
	my $before = shared_megabytes();
	restart_with($row->{fix});
	cmp_ok(abs(shared_megabytes() - $before - $said), '<=', 1, "... and adds $said MB, as it says");
	return $monitor;
}

1;

# Overflows, against the count that the server itself keeps from 19 on.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Workload;

plan skip_all => 'this needs PostgreSQL 19' if pg_config('version') =~ /PostgreSQL 1[5-8]/;

for my $slots (16, 64)
{
	my $node = start_node("witness$slots", @SIXTEEN_SLOTS, "max_locks_per_transaction = $slots", 'max_prepared_transactions = 1');
	set_up_cases($node, @CASES);
	set_up_odd_schema($node);
	my $monitor = session($node);

	# A process reports its count to the server as it exits. The monitor has none while its caches are warm.
	my $counts = sub {
		wait_until('they have gone', sub { 1 == grep { kernel_title($_) =~ /\[local\]|parallel worker/ } postmaster_children($node) });
		$monitor->query('SELECT pg_stat_force_next_flush()');
		return split /\|/, $monitor->query('SELECT overflows, (SELECT sum(fastpath_exceeded) FROM pg_stat_lock) FROM pg_fast_locks');
	};
	my $total = 0;
	my $agrees = sub {
		my ($name, $code, %options) = @_;
		my @before = $counts->();
		my $s = session($node, %options);
		$code->($s);
		$s->close;
		my @after = $counts->();
		$total += $after[0] - $before[0];
		return is($after[0] - $before[0], $after[1] - $before[1], "$slots slots: $name, " . ($after[0] - $before[0]));
	};
	$counts->();

	for my $name (@CASES)
	{
		$agrees->($name, sub { run_case(warm_up($_[0], $name), $name) });
	}
	my $wide = case_sql('unpruned_partitions');
	$agrees->('two-phase commit', sub { my $s = shift; $s->query($_) for "BEGIN; $wide PREPARE TRANSACTION 'x'", 'TABLE branch1', "COMMIT PREPARED 'x'", $wide });
	$agrees->('a parallel query', sub { $_[0]->query(force_parallel($node) . "; $wide") });

	srand($ENV{SEED} // 1);
	$agrees->(
		'a random workload',
		sub {
			my ($s, $status) = (shift, 'I');
			$s->on_message(sub { $status = $_[1] if $_[0] eq 'Z' });
			for (1 .. ($ENV{SOAK} ? 20_000 : 1500))
			{
				my @messages = random_step($node, $status);
				next if @messages > 1 && grep { $_->[0] eq 'start' } @messages;    # those may be answered twice
				$s->${\ $_->[0] }(@$_[ 1 .. $#$_ ]) for @messages;
				$s->outcome;
			}
		},
		user => 'app');
	cmp_ok($total, '>', 5000, '... which are many');
	$node->stop;
}

done_testing();

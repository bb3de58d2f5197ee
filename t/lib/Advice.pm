# This module has the functions that the tests of pg_fast_advice() share. They run a workload, read the advice about
# the workload, and check that following the advice ends its overflows (lock requests that find no free fast-path slot).
# Call use_node_for_advice() first.
package Advice;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

our @EXPORT = qw(
  use_node_for_advice advice_rows advice_except_more_slots select_columns run_and_count_overflows check_advice_and_cure
  create_partitions_sql run_sql_and_restart shared_memory_mb memory_grew_as_predicted_ok);

my $node;                # the server under test
my $monitor;             # the session that reads the advice
my $workload_session;    # the session of the latest workload, which stays open until the next workload starts

# Chooses the server that the other functions use. Returns the monitor, which is the session that reads the advice.
sub use_node_for_advice
{
	($node) = @_;
	$workload_session = undef;
	$monitor = session($node);
	return $monitor;
}

# Returns the rows of pg_fast_advice() as a list of hashes. The options are:
#   since     an SQL expression to pass to pg_fast_advice()
#   session   the session that reads the advice in place of the monitor
sub advice_rows
{
	my (%options) = @_;
	my $session = $options{session} // $monitor;
	my $since = $options{since} // '';
	my $json = $session->query("SELECT coalesce(json_agg(a), '[]') FROM pg_fast_advice($since) a");
	note $json;
	return @{ decode_json($json) };
}

# Returns the rows of advice_rows() except the one that recommends more fast-path slots. That row has no cause of
# its own: it counts the overflows of the other rows again.
sub advice_except_more_slots
{
	my (%options) = @_;
	return grep { $_->{kind} !~ /^(raise_setting|upgrade)$/ } advice_rows(%options);
}

# Returns copies of the rows that have only the given columns, as an array reference for is_deeply().
sub select_columns
{
	my ($rows, @columns) = @_;
	my @selected_rows;
	for my $row (@$rows)
	{
		my %selected = map { $_ => $row->{$_} } @columns;
		push @selected_rows, \%selected;
	}
	return \@selected_rows;
}

# Runs a workload once. Workloads are described at run_and_count_overflows().
sub run_workload
{
	my ($session, $workload) = @_;
	return run_case($session, $workload->{case}) if $workload->{case};
	return $workload->{code}->($session) if $workload->{code};
	return $session->query($workload->{sql});
}

# Opens a session, warms the session up with a workload, resets the statistics, and runs the workload once more.
# Returns the number of overflows in that last run. A workload is a hash with one of these keys:
#   sql            the query to run
#   case           the name of a directory in test/cases
#   code           a function, which is called with the session
# These keys are optional:
#   setup_sql      a query to run once, before the warm-up
#   warm_up_runs   the number of runs before the reset, by default 1
#   connect_with   a hash of start-up parameters for the session, such as the user or a setting
sub run_and_count_overflows
{
	my ($workload) = @_;
	$workload_session->close if $workload_session;
	$workload_session = session($node, %{ $workload->{connect_with} // {} });
	$workload_session->query($workload->{setup_sql}) if $workload->{setup_sql};

	my $warm_up_runs = $workload->{warm_up_runs} // 1;
	for (1 .. $warm_up_runs)
	{
		if ($workload->{case})
		{
			warm_up($workload_session, $workload->{case});
		}
		else
		{
			run_workload($workload_session, $workload);
		}
	}

	$monitor->query('SELECT pg_fast_reset()');
	run_workload($workload_session, $workload);
	return $monitor->query('SELECT overflows FROM pg_fast_locks');
}

# Checks that a workload gets exactly one row of advice, and that following the advice ends the overflows. Returns the
# row. The arguments are:
#   name           a noun phrase that describes the workload, for the names of the assertions
#   workload       the workload, as for run_and_count_overflows()
#   kind, object   the expected values of these columns
#   says           a pattern that the text of the advice must match
#   does_not_say   optionally, a pattern that the text must not match
#   cure           the workload as changed to follow the advice. If there is no cure, the SQL in the row's "fix" column
#                  is executed, and the original workload is run again.
sub check_advice_and_cure
{
	my (%test) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $name = $test{name};

	my $overflows = run_and_count_overflows($test{workload});
	my @rows = advice_except_more_slots();
	my $row = $rows[0];
	is_deeply([ map { $_->{kind} } @rows ], [ $test{kind} ], "$name gets one row of advice, of kind $test{kind}");
	is($row->{object}, $test{object}, "the advice for $name is about $test{object}");
	is($row->{overflows}, $overflows, "the advice for $name counts all the overflows");
	like($row->{advice}, $test{says}, "the advice for $name has the expected text");
	if ($test{does_not_say})
	{
		unlike($row->{advice}, $test{does_not_say}, "the advice for $name has no text that does not apply");
	}

	$monitor->query($row->{fix}) unless $test{cure};
	my $cured_workload = $test{cure} // $test{workload};
	is(run_and_count_overflows($cured_workload), 0, "following the advice for $name ends the overflows");
	return $row;
}

# Returns the SQL that creates a partition for each suffix. Each question mark in $bounds stands for the suffix. For
# example, ('t', 'IN (?)', 1, 2) creates t_1 FOR VALUES IN (1) and t_2 FOR VALUES IN (2).
sub create_partitions_sql
{
	my ($table, $bounds, @suffixes) = @_;
	my $sql = '';
	for my $suffix (@suffixes)
	{
		my $partition_bounds = $bounds =~ s/\?/$suffix/gr;
		$sql .= "CREATE TABLE ${table}_$suffix PARTITION OF $table FOR VALUES $partition_bounds;";
	}
	return $sql;
}

# Runs a statement such as ALTER SYSTEM, and restarts the server. Returns the monitor for the restarted server.
sub run_sql_and_restart
{
	my ($sql) = @_;
	$monitor->query($sql);
	$node->restart;
	return use_node_for_advice($node);
}

sub shared_memory_mb
{
	return $monitor->query("SELECT setting FROM pg_settings WHERE name = 'shared_memory_size'");
}

# Asserts that shared memory has grown from $mb_before by the amount that a row of advice predicted. The caller has
# applied the row's fix and restarted the server. $name describes the workload.
sub memory_grew_as_predicted_ok
{
	my ($row, $mb_before, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($predicted_mb) = $row->{advice} =~ /adds (?:under )?(\d+) MB/;
	my $added_mb = shared_memory_mb() - $mb_before;
	cmp_ok(abs($added_mb - $predicted_mb),
		'<=', 1, "the fix for $name adds the predicted $predicted_mb MB of shared memory, to within 1 MB");
	return;
}

1;

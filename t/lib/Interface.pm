# Lists every name of ours that a user's program can depend on: SQL objects, settings, the flags and columns of
# pg_fastps, alerts, metrics and JSON keys. Each name becomes one line, such as "flag --json", in the format of the
# files in test/released.
package Interface;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;
use JSON::PP 'decode_json';

our @EXPORT = qw(sql_interface whole_interface);

# Returns a line for each function, view and setting of the extension, as the session's database has them.
sub sql_interface
{
	my ($session) = @_;
	my $rows = $session->query(<<'SQL');
SELECT format('function %s(%s) %s, public: %s',
              proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
              has_function_privilege('public', oid, 'EXECUTE'))
FROM pg_proc
WHERE probin = 'pg_fastpaths'
UNION ALL
SELECT format('view %s(%s), public: %s',
              relname, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum),
              has_table_privilege('public', pg_class.oid, 'SELECT'))
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relname ~ '^pg_fast'
GROUP BY pg_class.oid
UNION ALL
SELECT concat_ws(' ', 'setting', name, vartype, context, unit, min_val, max_val)
FROM pg_settings
WHERE name ~ '^pg_fastpaths'
ORDER BY 1
SQL
	return split /\n/, $rows;
}

# Returns a line for each flag and each column that pg_fastps --help lists.
sub command_line_interface
{
	my $help = run_program('pg_fastps', '--help');
	my ($flag_section, $column_section) = split /^Columns for .*/m, $help;

	# The spellings of one flag are separated by commas. Later versions of CLI11 add spaces, and indent further.
	$flag_section =~ s/, +(?=-)/,/g;
	my @flags = map { split /,/ } $flag_section =~ /^ {2,10}(-[^\s{]+)/mg;

	# The list of columns ends at the first empty line. The list has two subheadings, which are removed.
	$column_section =~ s/\n\n.*//s;
	$column_section =~ s/as in ps:|our own://g;
	my @columns = split ' ', $column_section;

	my @lines = map { "flag $_" } @flags;
	push @lines, map { "column $_" } @columns;
	return @lines;
}

# Returns a line for each Prometheus alert rule, each metric, and each series (a metric with its labels).
sub monitoring_interface
{
	my ($node) = @_;
	my @lines = map { "alert $_" } slurp_file('monitoring/alerts.yml') =~ /alert: (\w+)/g;

	# Some metrics, such as in_recovery, appear only after the collector (our background worker) has run.
	my $metrics;
	wait_until(
		'the metrics that come from the collector are shown',
		sub {
			$metrics = fastps($node, '--metrics');
			return $metrics =~ /in_recovery/;
		});
	push @lines, map { "metric $_" } $metrics =~ /^# TYPE (.*)/mg;

	for my $series ($metrics =~ /^(\w+\{.*\})/mg)
	{
		# The values of these labels differ from one server to another, so only their names are listed.
		my $without_values = $series =~ s/\b(cluster_name|data_directory|port)="[^"]*"/$1/gr;
		push @lines, "series $without_values";
	}
	return @lines;
}

# Returns a line with the dotted path of each key in a decoded JSON value, at any depth. Array indexes are left out of
# the paths: for the path "top" and the value [{"a": {"b": 1}}], the lines are "json top.a" and "json top.a.b".
sub json_key_lines
{
	my ($path, $value) = @_;
	my @lines;
	if (ref $value eq 'ARRAY')
	{
		push @lines, json_key_lines($path, $_) for @$value;
	}
	elsif (ref $value eq 'HASH')
	{
		for my $key (keys %$value)
		{
			push @lines, "json $path.$key";
			push @lines, json_key_lines("$path.$key", $value->{$key});
		}
	}
	return @lines;
}

# Returns a line for each key in each JSON output of pg_fastps. The server is crashed to get the output of --crash.
sub json_interface
{
	my ($node, $session) = @_;
	my %json_by_output;
	$json_by_output{processes} = fastps($node, '--json');
	$json_by_output{history} = fastps($node, '--json', '--history');

	# --at and --top read the collector's stored samples, and print rows only if a statement has been sampled.
	my $time_during_sleep = $session->query("SELECT now() + interval '0.5 s' FROM pg_sleep(1.5)");
	wait_for_history_to_catch_up($session);
	$json_by_output{at} = fastps($node, '--json', '--at', $time_during_sleep);
	$json_by_output{top} = fastps($node, '--json', '--top', '--by', 'query,wait,app,db,role');

	kill 'KILL', $session->pid;
	$json_by_output{crash} =
	  wait_until('pg_fastps shows the crash', sub { scalar fastps($node, '--json', '--crash') });
	wait_until('the server accepts connections again', sub { eval { session($node) } });

	return map { json_key_lines($_, decode_json($json_by_output{$_})) } keys %json_by_output;
}

# Returns a line for every name in the interface, sorted and without duplicates. This function crashes the server, so
# restart_after_crash must be on.
sub whole_interface
{
	my ($node) = @_;
	my $session = session($node);
	my @lines = sql_interface($session);
	push @lines, command_line_interface();
	push @lines, monitoring_interface($node);
	push @lines, json_interface($node, $session);

	my %distinct_lines = map { $_ => 1 } @lines;
	my @sorted_lines = sort keys %distinct_lines;
	return @sorted_lines;
}

1;

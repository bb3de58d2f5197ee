# Every name that a program can depend on, as lines.
package Interface;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;
use JSON::PP 'decode_json';

our @EXPORT = qw(sql_interface whole_interface);

sub sql_interface
{
	return split /\n/, $_[0]->query(<<'SQL');
SELECT format('function %s(%s) %s, public: %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
              has_function_privilege('public', oid, 'EXECUTE'))
FROM pg_proc WHERE probin = 'pg_fastpaths'
UNION ALL
SELECT format('view %s(%s), public: %s', relname, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum),
              has_table_privilege('public', c.oid, 'SELECT'))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relname ~ '^pg_fast' GROUP BY c.oid
UNION ALL
SELECT concat_ws(' ', 'setting', name, vartype, context, unit, min_val, max_val) FROM pg_settings WHERE name ~ '^pg_fastpaths'
ORDER BY 1
SQL
}

sub json_keys
{
	my ($path, $value) = @_;
	return map { json_keys($path, $_) } @$value if ref $value eq 'ARRAY';
	return ref $value eq 'HASH' ? map { ("json $path.$_", json_keys("$path.$_", $value->{$_})) } keys %$value : ();
}

# This crashes the server, which must restart after that.
sub whole_interface
{
	my ($node) = @_;
	my $s = session($node);
	my @lines = sql_interface($s);

	my ($flags, $columns) = split /^Columns for .*/m, run_program('pg_fastps', '--help');
	push @lines, map { "flag $_" } map { split /,/ } $flags =~ /^  (-[^\s{]+)/mg;
	push @lines, map { "column $_" } split ' ', $columns =~ s/as in ps:|our own:|\n\n.*//gsr;
	push @lines, map { "alert $_" } slurp_file('monitoring/alerts.yml') =~ /alert: (\w+)/g;

	my $metrics = wait_until('the collector runs', sub { fastps($node, '--metrics') =~ /.*in_recovery.*/s && $& });
	push @lines, map { "metric $_" } $metrics =~ /^# TYPE (.*)/mg;
	push @lines, map { 'series ' . s/\b(cluster_name|data_directory|port)="[^"]*"/$1/gr } $metrics =~ /^(\w+\{.*\})/mg;

	push @lines, json_keys('processes', decode_json(scalar fastps($node, '--json')));
	push @lines, json_keys('history', decode_json(scalar fastps($node, '--json', '--history')));
	my $sleeping = $s->query("SELECT now() + interval '0.5 s' FROM pg_sleep(1.5)");
	wait_for_history_of_now($s);
	push @lines, json_keys('at', decode_json(scalar fastps($node, '--json', '--at', $sleeping)));
	push @lines, json_keys('top', decode_json(scalar fastps($node, '--json', '--top', '--by', 'query,wait,app,db,role')));
	kill 'KILL', $s->pid;
	push @lines, json_keys('crash', decode_json(wait_until('the crash is on record', sub { scalar fastps($node, '--json', '--crash') })));
	wait_until('it has restarted', sub { eval { session($node) } });
	return sort keys %{ { map { $_ => 1 } @lines } };
}

1;

# Metrics, through Prometheus's own programs.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use HTTP::Tiny;
use JSON::PP qw(decode_json encode_json);

plan skip_all => 'Prometheus is not on the PATH' if system('command -v promtool >/dev/null') != 0;

my $primary = start_node('primary', @SIXTEEN_SLOTS, "listen_addresses = '127.0.0.1'", { allows_streaming => 1 });
set_up_cases($primary, 'one_group');
$primary->append_conf('postgresql.conf', 'reserved_connections = 2'), $primary->restart if major_version($primary) >= 16;
query($primary, 'CREATE ROLE prometheus LOGIN');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my %overflows;
for ([ $primary, 3 ], [ $standby, 5 ])
{
	my ($node, $runs) = @$_;
	my $s = warm_up(session($node), 'one_group');
	$s->query('SELECT pg_fast_reset()');
	run_case($s, 'one_group') for 1 .. $runs;
	$s->close;
	wait_for_exit($s->pid);
	$overflows{ $node->port } = 4 * $runs;
}

sub promtool_accepts
{
	my ($metrics, $name) = @_;
	IPC::Run::run([qw(promtool check metrics)], '<', \$metrics, '>&', \my $complaints);
	return is("$?$complaints", 0, $name);
}

my $idle = session($primary);
$idle->query('BEGIN');
my $metrics = fastps($primary, '--metrics');
promtool_accepts($metrics, 'promtool accepts the metrics');
like($metrics, $_, "they have $_") for qr/^pg_fastpaths_processes\{.*state="idle_in_transaction"\} 1$/m, qr/_bucket\{.*le="\+Inf"\} [1-9]/;
is(($metrics =~ /^pg_fastpaths_reserved_connections\S+ (\d+)$/m)[0],
	query($primary, "SELECT sum(setting::int) FROM pg_settings WHERE name ~ 'reserved_connections'"), '... and the reserved connections');
my %documented = map { $_ => 1 } slurp_file('docs/monitoring.md') =~ /`(pg_fastpaths_\w+)`/g;
is_deeply([ grep { !$documented{$_} } $metrics =~ /^# TYPE (\S+)/mg ], [], 'all are documented');
is_deeply([ grep { $metrics !~ /^$_\{/m } slurp_file('monitoring/alerts.yml') =~ /(pg_fastpaths_\w+)/g ], [], 'the alerts use only these');
like(scalar run_program(qw(promtool test rules monitoring/alerts_test.yml)), qr/SUCCESS/, 'the alerts fire when they should');

my $odd = new_node('odd');
my $odd_directory = $odd->basedir . "/a\"b\\\n\t\xc2\x9b\xe2\x80\xae\xff";
rename $odd->data_dir, $odd_directory;
my @programs = IPC::Run::start([ 'postgres', '-D', $odd_directory ], '>&', '/dev/null');
END { local $?; $_->kill_kill for @programs; }
$metrics = wait_until('it is up', sub { scalar run_program('pg_fastps', '--metrics', '-D', $odd_directory) });
promtool_accepts($metrics, 'an odd directory name stays a label');
like($metrics, qr{/a\\"b\\\\\\n\?\?\?\xef\xbf\xbd"}, '... without controls');

# Starts a program on a free port of the loopback, and returns that address.
sub serve
{
	my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
	push @programs, IPC::Run::start([ @_, "--web.listen-address=$address" ], '<', '/dev/null', '>&', "$PostgreSQL::Test::Utils::log_path/$_[0].log");
	return $address;
}

my $directory = PostgreSQL::Test::Utils::tempdir();
mkdir "$directory/textfile";
append_to_file("$directory/textfile/pg_fastpaths.prom", scalar run_program('pg_fastps', '--metrics'));
my $connections = join "\n", map { '      - postgres://prometheus@127.0.0.1:' . $_->port . '/postgres?sslmode=disable' } $primary, $standby;
append_to_file("$directory/sql.yml", slurp_file('monitoring/sql_exporter.yml') =~ s/^.*postgres:\/\/.*$/$connections/mr);
my @targets = (
	serve('prometheus-node-exporter', '--collector.disable-defaults', '--collector.textfile', "--collector.textfile.directory=$directory/textfile"),
	serve('prometheus-sql-exporter', "--config.file=$directory/sql.yml"));
append_to_file("$directory/prometheus.yml",
	encode_json({ global => { scrape_interval => '500ms' }, scrape_configs => [ { job_name => 'all', static_configs => [ { targets => \@targets } ] } ] }));
my $prometheus = serve('prometheus', "--config.file=$directory/prometheus.yml", "--storage.tsdb.path=$directory/tsdb");

# The values of an expression by a label, once both servers have one.
sub scraped
{
	my ($expression, $label) = @_;
	my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
	return wait_until(
		"Prometheus has $expression",
		sub {
			my $response = $http->post_form("http://$prometheus/api/v1/query", { query => $expression });
			my @series = $response->{success} ? @{ decode_json($response->{content})->{data}{result} } : ();
			@series >= 2 && { map { $_->{metric}{$label} => $_->{value}[1] } @series };
		});
}

my $ours = '{cluster_name=~"primary|standby",port=~"' . join('|', keys %overflows) . '"}';
is_deeply(scraped("pg_fastpaths_lock_overflows_total$ours", 'port'), \%overflows, "the textfile collector brings each server's overflows");
is_deeply(scraped("pg_fastpaths_in_recovery$ours", 'cluster_name'), { primary => 0, standby => 1 }, '... and which is the standby');
is_deeply(scraped('sql_pg_fastpaths_locks{col="overflows"}', 'role'), { primary => 12, standby => 20 }, 'so does the SQL exporter');
is(keys %{ scraped("sql_pg_fastpaths_$_", 'host') }, 2, "... with $_ too") for qw(database_locks sizing exits);

done_testing();

# Tests the output of pg_fastps --metrics and the files in monitoring/ with Prometheus's own programs. promtool checks
# the format and the alerts. A Prometheus server then scrapes a primary and a standby through two exporters.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use HTTP::Tiny;
use JSON::PP qw(decode_json encode_json);

for my $program (qw(promtool prometheus prometheus-node-exporter prometheus-sql-exporter))
{
	plan skip_all => "$program is not on the PATH" unless has_program($program);
}

# These are the IPC::Run harnesses of the programs that run in the background until the test ends.
my @background_programs;

END
{
	local $?;
	$_->kill_kill for @background_programs;
}

# Both servers listen on TCP, for the SQL exporter.
my $primary = start_node('primary', @SIXTEEN_SLOTS, "listen_addresses = '127.0.0.1'", { allows_streaming => 1 });
set_up_cases($primary, 'one_group');

# From PostgreSQL 16 on, a second setting reserves connections, and the metric must include both.
if (major_version($primary) >= 16)
{
	$primary->append_conf('postgresql.conf', 'reserved_connections = 2');
	$primary->restart;
}
query($primary, 'CREATE ROLE prometheus LOGIN');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# Resets a server's counters, runs some transactions, and returns the number of overflows that they must have caused.
# An overflow is a lock request that finds no free fast-path slot. Each transaction locks 20 tables and has 16 slots.
sub cause_overflows
{
	my ($node, $transaction_count) = @_;
	my $client = warm_up(session($node), 'one_group');
	$client->query('SELECT pg_fast_reset()');
	run_case($client, 'one_group') for 1 .. $transaction_count;
	$client->close;
	wait_for_exit($client->pid);
	return (20 - 16) * $transaction_count;
}

sub promtool_accepts_ok
{
	my ($metrics, $description) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $complaints;
	IPC::Run::run([qw(promtool check metrics)], '<', \$metrics, '>&', \$complaints);
	my $status = $?;
	is($status, 0, "promtool accepts $description");
	is($complaints, '', "promtool has no complaint about $description");
	return;
}

# The two servers get different counts, so that their metrics cannot be mistaken for each other.
my $primary_overflows = cause_overflows($primary, 3);
my $standby_overflows = cause_overflows($standby, 5);

# Check the primary's metrics while one session is idle in a transaction.
my $idle_client = session($primary);
$idle_client->query('BEGIN');
wait_until('the limits have been measured', sub { fastps($primary, '--metrics') =~ /xids_left.*multixacts_left/s });
my $metrics = fastps($primary, '--metrics');
promtool_accepts_ok($metrics, 'the metrics');
like(
	$metrics,
	qr/^pg_fastpaths_processes\{.*state="idle_in_transaction"\} 1$/m,
	'the metrics count a session that is idle in a transaction');
like($metrics, qr/_bucket\{.*le="\+Inf"\} [1-9]/, 'the metrics have a histogram that is not empty');
my ($reserved_connections) = $metrics =~ /^pg_fastpaths_reserved_connections\S+ (\d+)$/m;
is( $reserved_connections,
	query($primary, "SELECT sum(setting::int) FROM pg_settings WHERE name ~ 'reserved_connections'"),
	'the metric for reserved connections is the sum of the settings that reserve connections');

# The documentation and the alerts must agree with the metrics that exist.
my %is_documented = map { $_ => 1 } slurp_file('docs/monitoring.md') =~ /`(pg_fastpaths_\w+)`/g;
my @metric_names = $metrics =~ /^# TYPE (\S+)/mg;
my @undocumented_names = grep { !$is_documented{$_} } @metric_names;
is_deeply(\@undocumented_names, [], 'every metric is documented in docs/monitoring.md');

my @names_in_alerts = slurp_file('monitoring/alerts.yml') =~ /(pg_fastpaths_\w+)/g;
my @unknown_names = grep { $metrics !~ /^$_\{/m } @names_in_alerts;
is_deeply(\@unknown_names, [], 'the alerts use only metrics that exist');
like(scalar run_program(qw(promtool test rules monitoring/alerts_test.yml)),
	qr/SUCCESS/, 'the alerts pass the tests in monitoring/alerts_test.yml');

# The path of the data directory is the value of a label. This path has a quote, a backslash and a newline, which must
# be escaped. Then come two control characters and a right-to-left override, which must each become "?", and an invalid
# byte, which must become U+FFFD.
my $unusual_node = new_node('unusual');
my $unusual_directory = $unusual_node->basedir . "/a\"b\\\n\t\xc2\x9b\xe2\x80\xae\xff";
rename $unusual_node->data_dir, $unusual_directory;
push @background_programs, IPC::Run::start([ 'postgres', '-D', $unusual_directory ], '>&', '/dev/null');
my $unusual_metrics = wait_until('the server in the unusual directory has metrics',
	sub { scalar run_program('pg_fastps', '--metrics', '-D', $unusual_directory) });
promtool_accepts_ok($unusual_metrics, 'the metrics of a server with an unusual directory name');
like(
	$unusual_metrics,
	qr{/a\\"b\\\\\\n\?\?\?\xef\xbf\xbd"},
	'an unusual directory name becomes a label of printable characters');

# Starts one of Prometheus's programs on a free port of the loopback interface, and returns its address.
sub start_web_program
{
	my ($program, @arguments) = @_;
	my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
	my $log_file = "$PostgreSQL::Test::Utils::log_path/$program.log";
	my @command = ($program, @arguments, "--web.listen-address=$address");
	push @background_programs, IPC::Run::start(\@command, '<', '/dev/null', '>&', $log_file);
	return $address;
}

# The node exporter's textfile collector serves the output of pg_fastps. Without -D, that output covers all servers.
my $directory = PostgreSQL::Test::Utils::tempdir();
mkdir "$directory/textfile";
append_to_file("$directory/textfile/pg_fastpaths.prom", scalar run_program('pg_fastps', '--metrics'));
my $node_exporter_address = start_web_program(
	'prometheus-node-exporter', '--collector.disable-defaults',
	'--collector.textfile', "--collector.textfile.directory=$directory/textfile");

# The SQL exporter uses the configuration that we ship, with the two servers in place of the example connection.
my @ports = ($primary->port, $standby->port);
my $connection_lines = join "\n", map { "      - postgres://prometheus\@127.0.0.1:$_/postgres?sslmode=disable" } @ports;
my $sql_exporter_config = slurp_file('monitoring/sql_exporter.yml');
$sql_exporter_config =~ s{^.*postgres://.*$}{$connection_lines}m;
append_to_file("$directory/sql.yml", $sql_exporter_config);
my $sql_exporter_address = start_web_program('prometheus-sql-exporter', "--config.file=$directory/sql.yml");

# Prometheus scrapes both exporters. Its configuration is written as JSON, which is valid YAML.
my $scrape_config = {
	job_name => 'all',
	static_configs => [ { targets => [ $node_exporter_address, $sql_exporter_address ] } ]
};
my $prometheus_config = { global => { scrape_interval => '500ms' }, scrape_configs => [$scrape_config] };
append_to_file("$directory/prometheus.yml", encode_json($prometheus_config));
my $prometheus_address =
  start_web_program('prometheus', "--config.file=$directory/prometheus.yml", "--storage.tsdb.path=$directory/tsdb");

# Waits until Prometheus has at least two series for the expression, since there are two servers. Returns a hash of the
# values of the series, keyed by the given label.
sub scraped_values
{
	my ($expression, $label) = @_;
	my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
	my @series;
	wait_until(
		"Prometheus has two series for $expression",
		sub {
			my $response = $http->post_form("http://$prometheus_address/api/v1/query", { query => $expression });
			return 0 unless $response->{success};
			@series = @{ decode_json($response->{content})->{data}{result} };
			return @series >= 2;
		});

	my %value_by_label;
	for my $series (@series)
	{
		my (undef, $value) = @{ $series->{value} };    # a timestamp and a value
		$value_by_label{ $series->{metric}{$label} } = $value;
	}
	return \%value_by_label;
}

# The textfile covers the servers of any concurrent tests too, so select this test's servers by name and port.
my $port_pattern = join '|', @ports;
my $server_selector = qq[{cluster_name=~"primary|standby",port=~"$port_pattern"}];
is_deeply(
	scraped_values("pg_fastpaths_lock_overflows_total$server_selector", 'port'),
	{ $primary->port => $primary_overflows, $standby->port => $standby_overflows },
	"the textfile collector delivers each server's overflows");
is_deeply(
	scraped_values("pg_fastpaths_in_recovery$server_selector", 'cluster_name'),
	{ primary => 0, standby => 1 },
	'the textfile collector reports which server is in recovery');

# Each query of the Grafana dashboard must return data, once its variables have the values that Grafana would give them.
my $dashboard = decode_json(slurp_file('monitoring/grafana_dashboard.json'));
my %grafana_variables = (instance => $node_exporter_address, port => $primary->port, __rate_interval => '1m');

sub has_data
{
	my ($expression) = @_;
	$expression =~ s/\$(\w+)/$grafana_variables{$1}/g;
	my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
	my $response = $http->post_form("http://$prometheus_address/api/v1/query", { query => $expression });
	die $response->{content} unless $response->{success};
	return scalar @{ decode_json($response->{content})->{data}{result} };
}

for my $variable (grep { $_->{type} eq 'query' } @{ $dashboard->{templating}{list} })
{
	my ($series, $label) = $variable->{query} =~ /\Alabel_values\((.*), (\w+)\)\z/;
	my $value = $grafana_variables{$label};
	my $is_offered = has_data(qq[count by ($label) ($series) and on ($label) pg_fastpaths_in_recovery\{$label="$value"\}]);
	ok($is_offered, "the dashboard's variable $label offers this server");
}
for my $panel (@{ $dashboard->{panels} })
{
	for my $target (@{ $panel->{targets} // [] })
	{
		# An emulator gives the postmaster a false start time, so pg_fastps does not read /proc.
		next if $ENV{EMULATOR} && $target->{expr} =~ /page_table_bytes/;
		eventually_ok(sub { has_data($target->{expr}) }, "the panel \"$panel->{title}\" has $target->{legendFormat}");
	}
}

# Each query of the SQL exporter's configuration must produce a metric. The label "role" is primary or standby.
is_deeply(
	scraped_values('sql_pg_fastpaths_locks{col="overflows"}', 'role'),
	{ primary => $primary_overflows, standby => $standby_overflows },
	"the SQL exporter delivers each server's overflows");
for my $metric (qw(sql_pg_fastpaths_database_locks sql_pg_fastpaths_sizing sql_pg_fastpaths_exits))
{
	my $value_by_host = scraped_values($metric, 'host');
	is(scalar keys %$value_by_host, 2, "the SQL exporter delivers $metric for both servers");
}

done_testing();

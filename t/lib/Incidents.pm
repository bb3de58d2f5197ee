# This module has the functions that the tests of incidents share. A test notes when its incident begins, causes it, and
# then reads the advice for that time. Call use_node_for_incidents() first.
package Incidents;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;
use JSON::PP 'decode_json';
use Test::More;

our @EXPORT = qw(use_node_for_incidents begin_period end_period findings_between findings_since present_findings
  serious_findings client start_blocked wait_for_blame run_pgbench);

my $node;
my $monitor;

# Chooses the server that the other functions use. Returns the monitor, which is the session that reads the advice.
sub use_node_for_incidents
{
	($node) = @_;
	$monitor = session($node);
	return $monitor;
}

# Opens a session with the given application_name. The other options are those of Session->new.
sub client
{
	my ($application_name, %options) = @_;
	return session($node, application_name => $application_name, %options);
}

# Waits until a new second has begun, and returns its start. The history after that time has nothing of what the test
# did before.
sub begin_period
{
	my $start = $monitor->query("SELECT date_trunc('second', clock_timestamp() + interval '1.2 s')");

	# Until the collector has stored the previous second, it would count a new error in that second.
	# A server that has just been restarted has stored part of that second at its shutdown.
	wait_for($monitor,
		"SELECT count(*) > 0 AND now() >= '$start' FROM pg_fast_timeline('$start'::timestamptz - interval '0.5 s')");
	return $start;
}

# Waits until the history has everything up to now, and returns the end of that second.
sub end_period
{
	my $end = $monitor->query("SELECT date_trunc('second', clock_timestamp() + interval '1.2 s')");
	wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_timeline('$end'::timestamptz - interval '0.5 s')");
	return $end;
}

sub read_findings
{
	my ($session, $since, $until) = @_;
	my $json = $session->query("SELECT coalesce(json_agg(a), '[]') FROM pg_fast_advice('$since', '$until') a");
	note $json;
	return @{ decode_json($json) };
}

# Returns the rows of pg_fast_advice() for the period, as a list of hashes. It also asserts that pg_fastps --advice has
# the same findings in the same order. $name describes the incident.
sub findings_between
{
	my ($since, $until, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @rows = read_findings($monitor, $since, $until);
	local $ENV{TZ} = 'UTC';
	my $tool_rows = decode_json(scalar fastps($node, '--advice', '--json', '--since', $since, '--until', $until));
	my $summarize = sub {
		return [ map { [ @$_{qw(severity kind query_id calls waited_ms)} ] } @_ ];
	};
	is_deeply($summarize->(@$tool_rows), $summarize->(@rows), "pg_fastps --advice agrees with SQL about $name");
	return @rows;
}

# Like findings_between(), for the period up to now.
sub findings_since
{
	my ($since, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return findings_between($since, end_period(), $name);
}

# Returns the rows for an incident that is still going on, which can have a fix. The session defaults to the monitor.
sub present_findings
{
	my ($since, $session) = @_;
	return read_findings($session // $monitor, $since, 'infinity');
}

# Returns the kinds of the rows that are not harmless, joined by commas.
sub serious_findings
{
	my @rows = @_;
	return join ',', map { $_->{kind} } grep { $_->{severity} ne 'harmless' } @rows;
}

# Sends the SQL, and waits until the session is blocked on a lock. Returns the session.
sub start_blocked
{
	my ($session, $sql) = @_;
	$session->start($sql);
	wait_for_lock($monitor, $session->pid);
	return $session;
}

# Waits until the history has blame for three different seconds from $since on, so that some wait has been long.
sub wait_for_blame
{
	my ($since) = @_;
	return wait_for($monitor, "SELECT count(DISTINCT at) >= 3 FROM pg_fast_blame('$since') WHERE state IS NOT NULL");
}

# Runs pgbench with a script that is given as text. The other arguments are passed on.
sub run_pgbench
{
	my ($script, @arguments) = @_;
	my $file = $node->basedir . '/script.sql';
	unlink $file;
	append_to_file($file, $script);
	my (undef, $stderr, $status) = run_program('pgbench', '-n', '-f', $file, @arguments, $node->connstr('postgres'));
	die "pgbench failed: $stderr" if $status != 0;
	return;
}

1;

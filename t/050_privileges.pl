# What one role sees of another.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('privileges');
set_up_cases($node, 'unpruned_partitions');
query($node, 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE boss LOGIN IN ROLE alice;'
	  . ' CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats; GRANT SELECT ON event TO alice');
my ($alice, $bob, $boss, $watcher) = map { session($node, user => $_, application_name => "$_-app") } qw(alice bob boss watcher);
my $gone = session($node, user => 'alice');
$gone->close;
wait_for_exit($gone->pid);
run_case($alice, 'unpruned_partitions');
my $of_alice = 'WHERE pid = ' . $alice->pid;
wait_for($watcher, "SELECT count(*) > 0 FROM pg_fast_lock_spikes $of_alice");

my %secrets = (
	titles => "SELECT num_nonnulls(backend_type, client, title, activity, since, wait_event, blocked_by) FROM pg_fast_titles() $of_alice",
	history => 'SELECT count(*) FROM pg_fast_title_history(' . $alice->pid . ')',
	counters => "SELECT num_nonnulls(requests, overflows, transactions) FROM pg_fast_locks_by_backend $of_alice",
	queries => "SELECT count(query_id) + count(last_overflow) + count(*) FILTER (WHERE query ~ 'event') FROM pg_fast_locks_by_query WHERE userid = 'alice'::regrole",
	pins => "SELECT count(pin_spills) FROM pg_fast_pins $of_alice",
	spikes => "SELECT sum(num_nonnulls(at, query_id, locks, overflows)) FROM pg_fast_lock_spikes $of_alice",
	exits => 'SELECT num_nonnulls(exited_at, session_ms, total_ms, mapped_bytes) FROM pg_fast_exits WHERE pid = ' . $gone->pid);
delete $secrets{pins} if major_version($node) >= 19;
for my $what (sort keys %secrets)
{
	is($bob->query($secrets{$what}), 0, "$what: hidden from another role");
	cmp_ok($_->query($secrets{$what}), '>', 0, '... but not from the role or pg_read_all_stats') for $alice, $watcher;
	is($boss->query($secrets{$what}) > 0, $what ne 'queries', "... and from the role's members as the server's own views have it");
}
is($bob->query("SELECT query, overflows > 0 FROM pg_fast_locks_by_query WHERE userid = 'alice'::regrole"),
	'<insufficient privilege>|t', "another role's query keeps its counts");
like($bob->error_of("SELECT pg_fast_explain('TABLE event', $_)"), qr/permission denied for table event/, 'explaining needs the privileges of running')
  for qw(false true);
is( $bob->query("SELECT datname, usename, application_name FROM pg_fast_titles() $of_alice"),
	$bob->query("SELECT datname, usename, application_name FROM pg_stat_activity $of_alice"),
	'what pg_stat_activity shows to all is shown');
is($bob->query('SELECT count(title) FROM pg_fast_titles()'), 1, "the helpers' titles are hidden too");

my $mistyped = session($node, user => 'hunter2', no_wait => 1);
$mistyped->outcome;
my $refused = "SELECT count(*) FROM pg_fast_exits WHERE usename = 'hunter2'";
wait_for($watcher, "SELECT ($refused) = 1");
is($bob->query($refused), 0, '... and the name in a login that was refused');

like($watcher->error_of('SELECT pg_fast_reset()'), qr/permission denied/, 'only a superuser may reset');
like($bob->error_of("SET pg_fastpaths.track_$_ = off"), qr/permission denied/, "or change track_$_") for qw(titles locks exits);

is((stat query($node, 'SELECT board FROM pg_fast_info'))[2] & 0777, 0600, "the board is its owner's alone");
my $shared = start_node('group', { extra => ['--allow-group-access'] });
is((stat query($shared, 'SELECT board FROM pg_fast_info'))[2] & 0777, 0640, "... or its group's too, like the data directory");

done_testing();

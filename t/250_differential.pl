# Tests that our library does not change what a client sees. An ordinary role runs the same random workload on a stock
# server and on a server with our library, and both must give the same results, errors and timeouts.
# The environment variable SEED chooses another workload, and SOAK makes the test far longer.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use Workload;

my $step_count = $ENV{SOAK} ? 100_000 : 4_000;
my @common_settings = (@SIXTEEN_SLOTS, 'log_min_messages = log', 'max_stack_depth = 500kB');
my $stock_node = start_node('stock', @common_settings, "shared_preload_libraries = ''");
my $our_node =
  start_node('ours', @common_settings, 'pg_fastpaths.log_min_overflows = 60', 'pg_fastpaths.max_queries = 30');
set_up_odd_schema($stock_node);
set_up_odd_schema($our_node);

# ---- Clients that keep a transcript of the server's replies ----

# Returns the part of a protocol message that must be the same on both servers, or undef if no part must be.
sub comparable_text
{
	my ($type, $body) = @_;

	# For an ErrorResponse or a NoticeResponse, compare the severity, SQLSTATE, message, detail and hint.
	if ($type eq 'E' || $type eq 'N')
	{
		my @fields = "\0$body" =~ /\0([SCMDH][^\0]*)/g;
		return join ' ', @fields;
	}

	# For a RowDescription, compare the names of the columns, but not the 18 bytes of OIDs and sizes after each name.
	return join(' ', unpack('n/(Z* x18)', $body)) if $type eq 'T';

	# For a ParameterDescription, compare the number of parameters.
	return unpack('n', $body) if $type eq 't';

	# For a DataRow, compare the values, except for the parts of EXPLAIN ANALYZE that depend on how parallel workers
	# shared the rows.
	if ($type eq 'D')
	{
		my $row = join '|', Session::columns($body);
		$row =~ s/ \((actual|never executed).*//;
		return if $row =~ /^ +(Worker|Buckets|Sort Method|Rows Removed)/;
		return $row;
	}
	return $body;
}

# Adds a line with the message's type and text to the client's transcript.
sub record_message
{
	my ($client, $type, $body) = @_;
	$client->{transaction_status} = $body if $type eq 'Z';    # ReadyForQuery
	my $text = comparable_text($type, $body);
	return unless defined $text;

	# The numbers of temporary schemas and the OIDs differ between servers, so they become "N". Any number of five or
	# more digits is taken for an OID, unless it follows a "C", which marks a SQLSTATE.
	my $line = "$type $text\n";
	$line =~ s/(?<=temp_)\d+/N/g;
	$line =~ s/(?<![C\d])\d{5,}/N/g;
	$client->{transcript} .= $line;
	return;
}

sub connect_client
{
	my ($node) = @_;
	my $session = session($node, user => 'app', lock_timeout => '5ms');
	my $client = { session => $session, transcript => '', transaction_status => 'I' };
	$session->on_message(
		sub {
			my ($type, $body) = @_;
			record_message($client, $type, $body);
		});
	return $client;
}

# Sends messages, and returns the transcript of the server's replies. A message is an array of the name of a method of
# Session and its arguments. For example, [ start => $sql ] sends a simple Query message.
sub run_step
{
	my ($client, @messages) = @_;
	my $session = $client->{session};
	my $has_simple_query = 0;
	$client->{transcript} = '';
	for my $message (@messages)
	{
		my ($method, @arguments) = @$message;
		$session->$method(@arguments);
		$has_simple_query = 1 if $method eq 'start';
	}
	my (undef, $error) = $session->outcome;

	# A simple query between a Describe and its Sync gets a ReadyForQuery of its own, unless the Describe has failed.
	# A successful Describe is answered with a ParameterDescription (t), any notices (N), and then a RowDescription (T)
	# or NoData (n).
	my $describe_succeeded = $client->{transcript} =~ /^t .*\n(N .*\n)*[Tn] /m;
	$session->outcome if $describe_succeeded && $has_simple_query;

	# A statement timeout (57014) can occur before or after the RowDescription (T) is sent, so a RowDescription that
	# directly precedes a timeout is left out.
	my $transcript = $client->{transcript} =~ s/^T .*\n(?=E \w+ C57014)//mr;
	$transcript .= $error if defined $error && $error eq 'connection lost';
	return $transcript;
}

sub messages_as_text
{
	my (@messages) = @_;
	return join ', ', map { "@$_" } @messages;
}

# A pair has one client on each server, and both get the same steps. There are two pairs, so that locks can conflict.
my @client_pairs;

# Replaces all clients at once, because an exiting backend may need another client's lock to drop a temporary table.
sub reconnect_clients
{
	my @sessions = map { ($_->{stock}{session}, $_->{ours}{session}) } @client_pairs;
	$_->close for @sessions;
	wait_for_exit($_->pid) for @sessions;

	@client_pairs = ();
	for (1 .. 2)
	{
		push @client_pairs, { stock => connect_client($stock_node), ours => connect_client($our_node) };
	}
	return;
}

# ---- Other activity on the server with our library ----

my $monitor = session($our_node);

# The workload often switches to the role "insider". A session of that role calls our functions meanwhile, and must
# never see the workload's statement texts.
my $insider = session($our_node, user => 'insider', lock_timeout => '5ms');
my @function_calls = grep { !/reset/ } calls_of_all_functions($monitor);

# Calls one of our functions as "insider", and returns any rows with "hunter2", a word from the workload's statements.
sub rows_leaked_to_insider
{
	my ($rows) = $insider->start(pick_random(@function_calls))->outcome;
	return grep { /hunter2/ } split /\n/, $rows;
}

sub change_tracking_settings
{
	for my $setting (qw(track_titles track_locks track_exits track_plans))
	{
		my $value = pick_random(qw(on on on off));
		$monitor->query("ALTER SYSTEM SET pg_fastpaths.$setting = $value");
	}
	$monitor->query('SELECT pg_reload_conf()');
	return;
}

# To find who has a buffer pinned, one of our background workers sends SIGWINCH to backends, whose signal handler
# answers. A VACUUM in another database waits for a cursor's pin throughout the test, so that the handler always has a
# request to answer. The column held_up_by lists the blockers of a wait.
$monitor->query('CREATE DATABASE archive');
my $pin_holder = session($our_node, database => 'archive');
my $vacuum = session($our_node, database => 'archive');
my $pin_holder_pid = $pin_holder->pid;
$pin_holder->query('CREATE TABLE orders AS SELECT 1');
$pin_holder->query('BEGIN; DECLARE all_orders CURSOR FOR TABLE orders; MOVE all_orders');
$vacuum->start('VACUUM FREEZE orders');
wait_for($monitor, "SELECT held_up_by = '{$pin_holder_pid}' FROM pg_fast_waits WHERE kind = 'pin'");

# This program sends SIGWINCH to all of the postmaster's children, far more often than our worker would, so that
# the handler interrupts backends at arbitrary points. The program exits when the test or the postmaster does.
my $signal_sender = IPC::Run::start([ 'perl', '-e', <<'PERL', $our_node->{_pid} ]);
my ($postmaster_pid) = @ARGV;
my $test_pid = getppid;
while (getppid == $test_pid)
{
	open my $children, '<', "/proc/$postmaster_pid/task/$postmaster_pid/children" or last;
	kill 'WINCH', split ' ', <$children>;
	select undef, undef, undef, 0.0005;
}
PERL

# Returns whether a process has a handler for SIGWINCH. SigCgt is a mask of the signals that the process catches, in 16
# hexadecimal digits. Its lowest bit stands for signal 1.
sub catches_sigwinch
{
	my ($pid) = @_;
	my $SIGWINCH = 28;
	my ($low_32_bits) = slurp_file("/proc/$pid/status") =~ /^SigCgt:\s*\w{8}(\w+)/m;
	return (hex($low_32_bits) >> ($SIGWINCH - 1)) & 1;
}

# ---- The order of portals ----

# Portals are listed, and are dropped at commit, in the order of a hash table, which our library must not disturb. This
# function opens several cursors, and returns the transcript of statements whose results depend on that order.
sub portal_order_transcript
{
	my ($client) = @_;
	my $declarations = join ';', map { "DECLARE $_ CURSOR WITH HOLD FOR SELECT" } 'a' .. 'h';
	my $transcript = run_step($client, [ start => $declarations ]);

	my @statements =
	  ('SELECT name FROM pg_cursors', 'DECLARE i CURSOR WITH HOLD FOR SELECT count(*) FROM pg_cursors', 'FETCH i');
	for my $sql (@statements)
	{
		$transcript .= run_step($client, [ parse => $sql ], ['bind'], ['execute'], ['sync']);
	}
	return $transcript;
}

reconnect_clients();
my $stock_portal_order = portal_order_transcript($client_pairs[0]{stock});
my $our_portal_order = portal_order_transcript($client_pairs[0]{ours});
is($our_portal_order, $stock_portal_order, 'portals are in the same order on both servers');

# ---- The random workload ----

srand($ENV{SEED} // 1);
reconnect_clients();
my $matching_steps = 0;
my %steps_by_sqlstate;    # by the first error of the step, or 'none'
my @leaked_rows;
for my $step (1 .. $step_count)
{
	reconnect_clients() if rand() < 0.005;
	my $pair = pick_random(@client_pairs);
	my @messages = random_step($stock_node, $pair->{stock}{transaction_status});
	my $stock_replies = run_step($pair->{stock}, @messages);
	my $our_replies = run_step($pair->{ours}, @messages);

	my ($sqlstate) = $stock_replies =~ /^E \w+ C(\w+)/m;
	$steps_by_sqlstate{ $sqlstate // 'none' }++;

	# Only a difference is reported. The servers may then be in different states, so the workload ends there.
	if ($our_replies ne $stock_replies)
	{
		is($our_replies, $stock_replies, "both servers reply alike to step $step: " . messages_as_text(@messages));
		last;
	}
	$matching_steps++;

	if ($stock_replies =~ /connection lost$/)
	{
		note "step $step ends the session on both servers: " . messages_as_text(@messages);
		reconnect_clients();
	}
	push @leaked_rows, rows_leaked_to_insider() if $step % 5 == 0;
	change_tracking_settings() if $step % 250 == 0;
}
is($matching_steps, $step_count, "both servers give the same replies to all $step_count steps");

ok($signal_sender->pumpable, 'SIGWINCH was being sent until the end of the workload');
ok(catches_sigwinch($client_pairs[0]{ours}{session}->pid), "the workload's backend has a handler for SIGWINCH");
$signal_sender->kill_kill;
$pin_holder->query('COMMIT');
$vacuum->finish;

# The comparison proves little unless the workload had successes, errors of several kinds, and overflows.
note explain \%steps_by_sqlstate;
cmp_ok($steps_by_sqlstate{none}, '>', $step_count / 3, 'more than a third of the steps succeed');
ok($steps_by_sqlstate{'42501'}, 'some steps fail for lack of a privilege');
ok($steps_by_sqlstate{'54001'}, 'some steps exceed the stack depth limit');
ok($steps_by_sqlstate{'55P03'}, 'some steps fail to get a lock');
ok($steps_by_sqlstate{'57014'}, 'some steps run into the statement timeout');

reconnect_clients();
cmp_ok($monitor->query('SELECT overflowed_transactions FROM pg_fast_locks'),
	'>', $step_count / 20, "many of the workload's transactions overflow their fast-path slots");
is(join("\n", @leaked_rows), '', 'a role that the workload switches to cannot read the statement texts');
eventually_is(sub { overflow_sum_mismatch($monitor) }, '', 'the overflow counters add up after the workload');
is(crashes_in($our_node), '', 'the log of the server with our library shows no crash');

done_testing();

# Tests the HTML page that pg_fastps --report writes. The pages are made from a server that had a lock queue and a
# crash, and from edited recordings of that server. test/browse.py opens the pages in Chromium.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

my $python = '/usr/bin/python3';

sub has_selenium
{
	my (undef, undef, $status) = run_program($python, '-c', 'import selenium');
	return $status == 0;
}

plan skip_all => 'this needs chromium, chromium-driver, python3-selenium and poppler-utils'
  unless has_program('chromedriver') && has_program('pdftotext') && has_selenium();

$ENV{TZ} = 'UTC';

# Runs test/browse.py, and returns what it has found.
sub browse
{
	my (@arguments) = @_;
	my ($output, $error, $status) = run_program($python, '-B', 'test/browse.py', @arguments);
	die $error if $status != 0;
	return decode_json($output);
}

# ---- The workload ----

my $node = start_node('report', 'pg_fastpaths.keep_constants = on');
my $monitor = session($node);

sub wait_for_sampled_seconds
{
	my ($count) = @_;
	my $now = $monitor->query('SELECT now()');
	return wait_for($monitor, "SELECT count(*) > $count FROM pg_fast_timeline('$now')");
}

# An idle transaction blocks an ALTER TABLE, which blocks a reader. The ALTER TABLE has a comment with markup, with the
# page template's placeholder @DATA@, and with escapes. keep_constants is on, because comments are otherwise removed.
my $markup = '</script><!--<img src=x onerror="document.title=1">@DATA@ $& \u';
my ($blocker, $alter, $reader) = create_lock_queue($node, $monitor, "/* $markup \e]0;title\a */");
my $queue_time = $monitor->query('SELECT floor(extract(epoch FROM now()))');
my $waiter_count = $monitor->query('SELECT count(*) FROM pg_locks WHERE NOT granted');
wait_for_sampled_seconds(1);
$blocker->query('COMMIT');
$_->finish for $alter, $reader;
wait_for_sampled_seconds(2);

# The server crashes under load, stays down for a few seconds, and is under load again from its start. A chart that
# joined its points would paint that load across the gap.
my $hostile_name = '<img src=x onerror=alert(1)>';
my $early_sleeper = session($node, application_name => $hostile_name)->start('SELECT pg_sleep(1000) AS early');
$monitor->query_ignoring_error('SELECT 1 / 0');
wait_for_sampled_seconds(2);
kill 'KILL', $early_sleeper->pid;
wait_until('the server has exited', sub { !-e $node->data_dir . '/postmaster.pid' });
$node->{_pid} = undef;
my $crash_time = time;
wait_until('the gap is a few seconds long', sub { time >= $crash_time + 4 });
$node->start;
$monitor = session($node);
my $late_statement = "SELECT pg_sleep(1000), 'late', '" . ('x' x 300) . "'";
my @sleepers = map { session($node, application_name => $_)->start($late_statement) } qw(first second third);
wait_for_sampled_seconds(4);

# ---- Writing a report ----

my $full_page = $node->basedir . '/report.html';
my ($output, $error, $status) = fastps($node, '--report', $full_page);
is($status, 0, '--report succeeds');
is($output, '', '--report prints no result');
is($error, '', '--report prints no message');
my $mode = (stat $full_page)[2] & 0777;
is(sprintf('%o', $mode), '600', 'only the owner can read a report');

my $textless_page = $node->basedir . '/no_query_text.html';
fastps($node, '--report', $textless_page, '--no-query-text');
unlike(slurp_file($textless_page), qr/ALTER TABLE orders|pg_sleep\(1000/, '--no-query-text leaves the statements out');

# This report has only the time after the crash.
my $late_page = $node->basedir . '/late.html';
fastps($node, '--report', $late_page, '--since', utc_timestamp($crash_time + 4));

end_sessions(@sleepers);
wait_for_history_to_catch_up($monitor);
my $recording = $node->basedir . '/recording.db';
fastps($node, '--record', $recording, '--once');

(undef, $error, $status) = run_program('pg_fastps', '--from', $recording, '--report', $recording);
like($error, qr/would overwrite/, '--report says that it would overwrite its own recording');
is($status, 2, '--report fails if it would overwrite its own recording');

(undef, $error, $status) = fastps($node, '--report', '/dev/full');
like($error, qr/cannot write the report/, '--report says that it cannot write to a full device');
is($status, 2, '--report fails on a full device');

# ---- Reports from an edited recording ----

my $recording_page = $node->basedir . '/recording.html';

# Returns the data of a report on the recording.
sub data_of_report
{
	my ($since) = @_;
	run_program('pg_fastps', '--from', $recording, '--report', $recording_page, '--since', $since // '-1h');
	my ($json) = slurp_file($recording_page) =~ /id="data">(.*?)<\/script>/s;
	return decode_json($json);
}

my $data = data_of_report();
my $findings = decode_json(scalar run_program('pg_fastps', '--from', $recording, qw(--advice --json --since -1h)));
is_deeply(
	[ map { "$_->{kind} $_->{facts} $_->{remedy}" } grep { $_->{severity} ne 'harmless' } @{ $data->{findings} } ],
	[ map { "$_->{kind} $_->{advice}" } grep { $_->{severity} ne 'harmless' } @$findings ],
	'a report has the same findings as --advice');
is(scalar @{ $data->{trees} }, 1, 'a report from a recording has the tree of the queue');

# One second from a week ago makes the report a week long.
sqlite($recording, <<'SQL');
CREATE TEMP TABLE old_second AS SELECT * FROM timeline LIMIT 1;
UPDATE old_second SET at = at - 7 * 86400, starts = 0;
INSERT INTO timeline SELECT * FROM old_second
SQL
my $week = data_of_report('-8d');
my ($queue_step) = grep { $week->{edges}[ $_ + 1 ] > $queue_time } 0 .. $#{ $week->{edges} } - 1;
cmp_ok($week->{edges}[ $queue_step + 1 ] - $week->{edges}[$queue_step],
	'<=', 2, 'a report on a week has short time steps around an incident');
cmp_ok(scalar @{ $week->{edges} }, '<', 1500, 'a report on a week has long time steps elsewhere');
is_deeply(
	[ @{ $week->{trees}[0] }{qw(since until)} ],
	[ @{ $data->{trees}[0] }{qw(since until)} ],
	'in a report on a week, a tree still belongs to the seconds in which somebody waited');

# The recording is made to look as if version 0.2.0 had written it, which stored no series besides the timeline.
sqlite($recording, join ';', map { "DELETE FROM $_" } qw(blame_samples counter_samples client_samples queues events));
$data = data_of_report();
my ($unknown) = grep { $_->{kind} eq 'unknown_blocker' } @{ $data->{findings} };
like($unknown->{facts}, qr/not known who blocked them/, 'without blame, the report says that it is not known');
like($data->{blind_spots}[0], qr/the history has no blockers/, 'the report says what the advice could not see');
is(scalar @{ $data->{trees} }, 1, 'without blame, the tree comes from the long waits');
is(join(' ', map { $_->{kind} } @{ $data->{events} }), 'start start', 'without events, the starts come from the timeline');

# The queue is made to occur twice. The recording's episodes (its long statements, waits and idle transactions) and its
# timeline (a row for each second) are copied to ten minutes earlier.
sqlite($recording, <<'SQL');
CREATE TEMP TABLE earlier_episodes AS SELECT * FROM episodes;
UPDATE earlier_episodes SET began_us = began_us - 600000000, ended_us = ended_us - 600000000;
INSERT INTO episodes SELECT * FROM earlier_episodes;
CREATE TEMP TABLE earlier_timeline AS SELECT * FROM timeline;
UPDATE earlier_timeline SET at = at - 600;
INSERT INTO timeline SELECT * FROM earlier_timeline
SQL
is(scalar @{ data_of_report()->{trees} }, 2, 'a queue that recurs with the same tree is shown both times');

# Without a timeline, the report has nothing to show.
my $empty_page = $node->basedir . '/empty.html';
sqlite($recording, 'DELETE FROM timeline');
run_program('pg_fastps', '--from', $recording, '--report', $empty_page);

# ---- What a report shows at first ----

my ($full, $textless, $empty, $late) = @{ browse('look', $full_page, $textless_page, $empty_page, $late_page) };
my @browser_errors = map { @{ $_->{errors} } } $full, $textless, $empty, $late;
is_deeply(\@browser_errors, [], 'the browser logs no error for any report');
is($full->{requests}, 0, 'a report makes the browser fetch nothing');
like($full->{title}, qr/\APostgreSQL report, 2\d{3}-.* to .* UTC\z/, 'the title has the cluster_name and the time');
is($full->{width_on_phone}, 360, "the report fits the width of a phone's screen");

my $blocker_pid = $blocker->pid;
my $when = qr/When\s+2\d{3}-[^\n]* UTC\s+For \d+ s/;
my $who = qr/Who\s+pid $blocker_pid of the application report[^\n]*\s+SELECT count/;
like(
	$full->{first_screen},
	qr/Idle transaction: report.*$when.*$who.*Cost\s+[\d.]+ s lost.*What to do\s+Make the application commit/s,
	"a laptop's first screen says when, for how long, who, what it cost and what to do");
like($full->{first_screen}, qr/Server crash/, "a laptop's first screen has the crash too");
like(
	$full->{text},
	qr/pid \d+ \(application migrate, role \w+\): waiting for [\d.]+ s for AccessExclusiveLock on orders/,
	'the report shows the tree of the queue');

my ($statements) = $full->{text} =~ /Where the time went(.*)What the processes waited for/s;
is(scalar(() = $statements =~ /'late'/g), 1, 'a statement that three applications ran is one row');
like(
	$statements,
	qr/\Q$late_statement\E.*?Applications \w+, \w+, \w+ . Role \w+ . Database postgres . Query id -?\d+/s,
	'a row has the whole statement, its applications, its role and its query id');

is( "@{ $full->{charts} }[0 .. 3]",
	'processes-chart transactions-chart errors-chart connections-chart',
	'the charts show the waits, the throughput, the errors and the connections');
unlike("@{ $late->{charts} }", qr/errors-chart/, 'a chart with nothing in it is left out');
is( $late->{wait_colors}{'Timeout:PgSleep'},
	$full->{wait_colors}{'Timeout:PgSleep'} // 'missing',
	'a wait event has the same color in two reports');

ok(index($full->{text}, $markup) >= 0, 'markup in a statement is shown as text');
ok(index($full->{text}, $hostile_name) >= 0, 'markup in an application name is shown as text');
ok(index($full->{text}, '?]0;title?') >= 0, 'control characters are replaced, so that copied text cannot control a terminal');
is($full->{images}, 0, 'markup adds no image to the page');

like($textless->{text}, qr/\(query id -?\d+\)/, 'a report made with --no-query-text shows query ids');
like($textless->{text}, qr/left out with --no-query-text/, 'a report made with --no-query-text says so');
unlike($full->{text}, qr/--no-query-text/, 'a report with statements does not mention --no-query-text');
like($empty->{text}, qr/Nothing was sampled/, 'a report without data says that nothing was sampled');

# ---- Using a report ----

my $used = browse('use', $full_page, $queue_time);
my $whole_period = $used->{whole_period};
is_deeply($used->{errors}, [], 'the browser logs no error while the report is used');

my $queue_clock = POSIX::strftime('%T', gmtime $queue_time);
like(
	$used->{tooltip_of_queue},
	qr/$queue_clock UTC.*Lock:relation: $waiter_count\b/s,
	'the pointer shows the time, and as many waiters as pg_locks had');
ok($used->{is_queue_painted}, 'the chart paints the queue');
ok(!$used->{is_gap_painted}, 'the chart paints no load in the gap');
like($used->{chart_labels}, qr/not sampled/, 'the gap has a label');
like($used->{chart_labels}, qr/Crash/, 'the crash is marked');
like($used->{tooltip_of_gap}, qr/Not sampled/, 'the pointer says that the gap was not sampled');

is($used->{period_after_vertical_drag}, $whole_period, 'a vertical drag changes nothing');
unlike($used->{text_after_gap}, qr/ALTER TABLE|Idle transaction|Server crash/, 'a drag hides all that was earlier');
like($used->{text_after_gap}, qr/No sample shows a blocked process.*'late'/s, 'a drag keeps what is in its period');
is($used->{period_after_reset}, $whole_period, 'a button shows the whole report again');
like($used->{text_of_gap}, qr/Who blocked whom\s+Nothing was sampled/, 'an unsampled period says so');
unlike($used->{text_of_gap}, qr/Nothing was found/, 'an unsampled period is not said to be well');
my ($report_start) = $whole_period =~ /\A(.*) to/;
like($used->{period_after_panning}, qr/\A$report_start to .*\([1-9]\d* s\)/, 'panning stops at the start');
is("$used->{copy_button}: $used->{copied}", "Copied: $late_statement", 'a button copies a whole statement');

like($used->{text_of_finding}, qr/Back to the whole report.*ALTER TABLE/s, 'the keyboard chooses a finding');
unlike($used->{text_of_finding}, qr/'late'/, 'choosing a finding narrows the page to it');
is($used->{text_from_url}, $used->{text_of_finding}, 'the URL restores the chosen period and finding');
like($used->{tooltip_from_keyboard}, qr/\d\d:\d\d:\d\d UTC/, 'an arrow key reads a chart');
is($used->{period_after_escape}, $whole_period, 'the Escape key shows the whole report again');
is($used->{period_from_bad_url}, $whole_period, 'an unreadable URL shows the whole report');

is($used->{period_after_scrolling}, $whole_period, 'a finger that scrolls the page over a chart chooses no period');
isnt($used->{period_after_sideways_swipe}, $whole_period, 'a sideways swipe chooses a period');

like($used->{toolbar_in_india}, qr/UTC.*Local time: .*\+05:30/s, 'local time is shown beside UTC');
like($used->{findings_in_india}, qr/When\s+[^\n]*\+05:30/, 'a button switches the findings to local time');

my $pdf = $full_page =~ s/html\z/pdf/r;
my $printed_text = run_program('pdftotext', $pdf, '-') =~ s/\s+/ /gr;
like($printed_text, qr/Idle transaction.*That session was idle/, 'a PDF has the findings as text, with their details');
my $pixel_of_lock_wait = pack 'C3', $full->{wait_colors}{'Lock:relation'} =~ /(\d+)/g;
my $printed_pixels = run_program('pdftoppm', '-r', 40, $pdf);
ok(index($printed_pixels, $pixel_of_lock_wait x 5) >= 0, 'a PDF keeps the colors');

done_testing();

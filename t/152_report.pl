# Tests the HTML page that pg_fastps --report writes. The pages are made from a server that had a lock queue and from
# edited recordings (SQLite copies of that server's sampled activity). test/browse.py opens the pages in Chromium.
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

plan skip_all => 'this needs chromium, chromium-driver and python3-selenium'
  unless has_program('chromedriver') && has_selenium();

# Opens pages in the browser, and returns a hash for each page with what test/browse.py found there.
sub browse
{
	my (@pages) = @_;
	my ($output, $error, $status) = run_program($python, '-B', 'test/browse.py', @pages);
	die $error if $status != 0;
	return @{ decode_json($output) };
}

# ---- The workload ----

# An idle transaction blocks an ALTER TABLE, which blocks a reader. The ALTER TABLE has a comment with markup, with the
# page template's placeholder @DATA@, and with escapes. keep_constants is on, because comments are otherwise removed.
my $node = start_node('report', 'pg_fastpaths.keep_constants = on');
my $monitor = session($node);
my $markup = '</script><!--<img src=x onerror="document.title=1">@DATA@ $& \u';
my ($blocker, $alter, $reader) = create_lock_queue($node, $monitor, "/* $markup */");
$blocker->query('COMMIT');
$_->finish for $alter, $reader;
my $queue_end = $monitor->query('SELECT now()');

# The browser will select the last quarter of a chart by dragging, and that quarter must show a sleep but not the queue.
# So start a sleep, and wait until the queue lies within the first three quarters of the sampled time. The margin of two
# seconds allows for rounding to whole seconds.
my $sleeper = session($node)->start("SELECT pg_sleep(1000), 'late'");
wait_for($monitor, "SELECT count(*) > 0 FROM pg_fast_samples() WHERE wait_event = 'PgSleep'");
my $last_quarter_start = "min(at) + (max(at) + '1 s' - min(at)) * 0.75";
wait_for($monitor, "SELECT '$queue_end'::timestamptz + '2 s' < $last_quarter_start FROM pg_fast_timeline()");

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

end_sessions($sleeper);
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

# Returns the HTML of a report on the last hour of the recording.
sub report_of_recording
{
	run_program('pg_fastps', '--from', $recording, '--report', $recording_page, '--since', '-1h');
	return slurp_file($recording_page);
}

# Returns the number of blocker trees in the report on the recording. The data of each tree has one key "blocks".
sub count_trees
{
	my @trees = report_of_recording() =~ /"blocks":/g;
	return scalar @trees;
}

# Returns the beginning of each finding in the report on the recording, on a line of its own.
sub advice_of_recording
{
	return join "\n", report_of_recording() =~ /"advice": ?"([^"]*)/g;
}

# The queue is made to occur twice. The recording's episodes (its long statements, waits and idle transactions) and its
# timeline (a row for each second) are copied to ten minutes earlier.
my $original_tree_count = count_trees();
cmp_ok($original_tree_count, '>', 0, 'a report from a recording has the tree of the queue');
sqlite($recording, <<'SQL');
CREATE TEMP TABLE earlier_episodes AS SELECT * FROM episodes;
UPDATE earlier_episodes SET began_us = began_us - 600000000, ended_us = ended_us - 600000000;
INSERT INTO episodes SELECT * FROM earlier_episodes;
CREATE TEMP TABLE earlier_timeline AS SELECT * FROM timeline;
UPDATE earlier_timeline SET at = at - 600;
INSERT INTO timeline SELECT * FROM earlier_timeline
SQL
is(count_trees(), 2 * $original_tree_count, 'a queue that recurs with the same tree is shown both times');

# The blocker's application_name is "report".
like(advice_of_recording(), qr/\A.*behind pid \d+ of the application report/, 'a report from a recording has advice');
my $findings = decode_json(scalar run_program('pg_fastps', '--from', $recording, '--advice', '--json', '--since', '-1h'));
my ($page_data) = report_of_recording() =~ /id="data">(.*?)<\/script>/s;
is_deeply(decode_json($page_data)->{advice}, $findings, 'a report has the same findings as --advice');

# The recording is made to look as if version 0.2.0 had written it, which stored no series besides the timeline.
sqlite($recording, 'DELETE FROM blame_samples; DELETE FROM counter_samples; DELETE FROM queues');
like(advice_of_recording(), qr/it is not known who blocked them/, 'without blame, the report says that it is not known');
like(report_of_recording(), qr/the history has no blockers, errors/, 'the report says what the advice could not see');

# Without a timeline, the report has nothing to show.
my $empty_page = $node->basedir . '/empty.html';
sqlite($recording, 'DELETE FROM timeline');
run_program('pg_fastps', '--from', $recording, '--report', $empty_page);

# ---- The reports in a browser ----

my ($full, $textless, $empty) = browse($full_page, $textless_page, $empty_page);
my @browser_errors = map { @{ $_->{errors} } } $full, $textless, $empty;
is_deeply(\@browser_errors, [], 'the browser logs no error for any report');
is($full->{requests}, 0, 'a report makes the browser fetch nothing');

like($full->{text}, qr/What happened on report/, 'the report names the server, whose cluster_name is "report"');
like($full->{text}, qr/Lock:relation/, 'the report shows the wait event of the queue');
like(
	$full->{text},
	qr/\\_ \d+ +migrate .* wants AccessExclusiveLock on orders/,
	'the report shows the tree of the queue');
like($full->{text}, qr/Starts of the server\s+2\d{3}/, 'the report shows the date on which the server started');

# The two spaces keep this pattern from matching "idle in transaction".
unlike($full->{text}, qr/ idle  /, 'the report does not show the blocker as idle, which it was only after the queue');
is($full->{painted_charts}, 3, 'the three charts of the report are drawn');
like(
	$full->{text},
	qr/waiting: idle_transaction\. From .* lost [\d.]+ s in all .* of the application report/,
	'the report has advice on the blocker');

# phone_overflow is the number of pixels by which the page is too wide for a phone.
is($full->{phone_overflow}, 0, "the report fits the width of a phone's screen");

ok(index($full->{text}, $markup) >= 0, 'markup in a statement is shown as text');
is($full->{title}, 'pg_fastpaths report', 'a script in a statement does not run');
is($full->{images}, 0, 'markup in a statement adds no image to the page');

# "dragged" is the page's text after the drag, and "reset" is its text after a click on the reset button.
my ($dragged_tables) = $full->{dragged} =~ /(.*)Advice, for the whole report/s;
unlike($dragged_tables, qr/ALTER TABLE/, 'dragging over the end of a chart hides the earlier statements');
like($full->{dragged}, qr/No sample shows a blocked process/, 'dragging over the end of a chart hides the earlier queue');
like(
	$full->{dragged},
	qr/No sample shows a blocked process.*pg_sleep\(1000\)/s,
	'dragging over the end of a chart keeps the statement of that time in the table');
is($full->{reset}, $full->{text}, 'the reset button shows the whole report again');

like($textless->{text}, qr/\(query id -?\d+\)/, 'a report made with --no-query-text shows query ids');
like($textless->{text}, qr/left out with --no-query-text/, 'a report made with --no-query-text says so');
unlike($full->{text}, qr/--no-query-text/, 'a report with statements does not mention --no-query-text');
like($empty->{text}, qr/Nothing was sampled/, 'a report without data says that nothing was sampled');

done_testing();

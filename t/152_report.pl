# The HTML report, in a browser.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use JSON::PP 'decode_json';

my @browser = qw(/usr/bin/python3 -B test/browse.py);
plan skip_all => 'this needs chromium, chromium-driver and python3-selenium'
  unless (grep { -x "$_/chromedriver" } split /:/, $ENV{PATH}) && (run_program($browser[0], '-c', 'import selenium'))[2] == 0;

# The hostile text below is a comment, which only keep_constants lets into the page.
my $node = start_node('report', 'pg_fastpaths.keep_constants = on');
my $monitor = session($node);
my $page = $node->basedir . '/report.html';
my $attack = '</script><!--<img src=x onerror="document.title=1">@DATA@ $& \u';
my @sessions = create_lock_queue($node, $monitor, "/* $attack */");
$sessions[0]->query('COMMIT');
$_->finish for @sessions[ 1, 2 ];
$monitor->query("SELECT pg_sleep(4), 'late'");
wait_for_history_of_now($monitor);

sub browse
{
	my ($out, $err, $status) = run_program(@browser, @_);
	die $err if $status != 0;
	return @{ decode_json($out) };
}

is(join('|', fastps($node, '--report', $page)), '||0', 'it is written');
is(sprintf('%o', (stat $page)[2] & 0777), '600', '... for its owner');
my $plain = $node->basedir . '/plain.html';
fastps($node, '--report', $plain, '--no-query-text');
unlike(slurp_file($plain), qr/ALTER TABLE orders|pg_sleep/, '--no-query-text leaves the statements out');
my $empty = $node->basedir . '/empty';
fastps($node, '--record', $empty, '--once');
like(join('|', run_program('pg_fastps', '--from', $empty, '--report', $empty)), qr/would overwrite.*\|2/s, 'it does not take the place of its recording');
like(join('|', fastps($node, '--report', '/dev/full')), qr/cannot write the report.*\|2/s, 'a failure to write it is told');

my $trees = sub { run_program('pg_fastps', '--from', $empty, '--report', "$empty.html", '--since', '-1h'); scalar(() = slurp_file("$empty.html") =~ /"blocks":/g) };
my $once = $trees->();
run_program('perl', '-e', 'exec "sqlite3", @ARGV', $empty, q{
	CREATE TEMP TABLE e AS SELECT * FROM episodes; UPDATE e SET began_us = began_us - 600000000, ended_us = ended_us - 600000000;
	CREATE TEMP TABLE t AS SELECT * FROM timeline; UPDATE t SET at = at - 600;
	INSERT INTO episodes SELECT * FROM e; INSERT INTO timeline SELECT * FROM t});
is($trees->(), 2 * ($once || die), 'a queue that comes again just the same is shown again');

my $advice = sub {
	run_program('sqlite3', $empty, @_);
	run_program('pg_fastps', '--from', $empty, '--report', "$empty.html", '--since', '-1h');
	join "\n", slurp_file("$empty.html") =~ /"advice": ?"([^"]*)/g;
};
like($advice->('SELECT 1'), qr/\ASessions of the application report.*\z/, 'a recording has the advice too');
like($advice->(q{UPDATE kinds SET wait_event_type = 'LWLock', wait_event = 'LockManager' WHERE wait_event = 'PgSleep'; UPDATE timeline SET overflows = 0}),
	qr/LockManager for \d+ ms\. Nothing overflowed/, '... also on waits without an overflow');
like($advice->('UPDATE timeline SET overflows = 7 WHERE at = (SELECT max(at) FROM timeline)'), qr/The server had 7 fast-path overflows/, '... and with some');

run_program('perl', '-e', 'exec "sqlite3", @ARGV', $empty, 'DELETE FROM timeline');
run_program('pg_fastps', '--from', $empty, '--report', "$empty.html");

my ($full, $without, $nothing) = browse($page, $plain, "$empty.html");
is_deeply([ map { @{ $_->{errors} } } $full, $without, $nothing ], [], 'the browser has no complaint');
is($full->{requests}, 0, '... and fetches nothing');
like($full->{text}, $_, "it shows $_") for qr/What happened on report/, qr/Lock:relation/, qr/\\_ \d+ +migrate .* wants AccessExclusiveLock on orders/, qr/Starts of the server\s+2/;
unlike($full->{text}, qr/ idle  /, '... and nobody in the way of a queue that had gone');
ok(index($full->{text}, $attack) >= 0 && $full->{title} eq 'pg_fastpaths report' && $full->{images} == 0, "users' text stays text");
is($full->{painted_charts}, 3, 'the charts are drawn');
like($full->{text}, qr/waiting: idle_transaction\. Sessions of the application report, as the role .* others waited \d+ ms in all/, 'it has advice');
like($full->{dragged}, qr/\A(?!.*ALTER TABLE).*Nobody was held up.*pg_sleep\(4\)/s, 'dragging over the end narrows the tables to it');
is($full->{reset}, $full->{text}, '... until all is shown again');
is($full->{phone_overflow}, 0, 'it fits a phone');
like($without->{text}, qr/\(query id -?\d+\)/, 'without statements there are ids');
like($without->{text}, qr/left out with --no-query-text/, 'a report made with --no-query-text says so');
unlike($full->{text}, qr/--no-query-text/, 'another report does not say that');
like($nothing->{text}, qr/Nothing was sampled/, 'without data it says so');

done_testing();

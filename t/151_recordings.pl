# Asking pg_fastps about the past, of a live server, a crashed one and a recording; and keeping that recording whole.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;
use File::Copy 'copy';
use JSON::PP 'decode_json';

plan skip_all => 'this needs sqlite3' unless has_program('sqlite3');
$ENV{TZ} = 'UTC';

my $node = start_node('recordings', 'restart_after_crash = on');
my $monitor = session($node);
my $file = $node->basedir . '/a recording?.db';
sub in_recording { return sqlite($_[1] // $file, $_[0]); }
sub recorded { return run_program('pg_fastps', '--from', $file, @_); }
sub refuses { my ($name, $cause, @result) = @_; return like(join('|', @result), qr/\A\|pg_fastps: .*$cause.*\|2\z/s, $name); }

my $errors = '';
sub start_recorder { return IPC::Run::start([ 'pg_fastps', '-D', $node->data_dir, '--record', $file, @_ ], '2>', \$errors); }
sub wait_for_recorder { my $now = time; return wait_until('it is recorded', sub { -s $file && (in_recording('SELECT max(at) FROM timeline') || 0) > $now }); }
my $recorder = start_recorder();

my ($root, $alter, $reader) = create_lock_queue($node, $monitor);
my ($p1, $p2, $p3) = map { $_->pid } $root, $alter, $reader;
my $then = $monitor->query("SELECT now() - interval '0.2 s'");
wait_for_history_of_now($monitor);
$root->query('COMMIT');
$_->finish for $alter, $reader;
wait_for_history_of_now($monitor);
my $after = utc_timestamp(time);

like(scalar fastps($node, '--at', $then, '--blockers'), qr/\APID .*\n$p1 +report .* idle in transaction .*\n \\_ $p2 +migrate .* AccessExclusiveLock on orders +ALTER TABLE orders .*\n {5}\\_ $p3 +web .*\n\z/,
	'--at --blockers has the tree of a queue that is gone');
my $columns = $monitor->query("SELECT substr(pg_get_function_result('pg_fast_episodes'::regproc), 6)");
my $json = fastps($node, '--at', $then, '--json');
is($monitor->query("SELECT count(*) = 3 AND array_agg(j::text ORDER BY pid) = (SELECT array_agg(e::text ORDER BY pid) FROM pg_fast_episodes('$then', '$then'::timestamptz + '1 us') e) FROM json_to_recordset(\$j\$$json\$j\$) j $columns"),
	't', '--at --json has the rows of pg_fast_episodes()');
is(scalar fastps($node, '--at', $_, '-o', 'pid=', '-p', $p3) =~ s/\s//gr, $p3, "the time may be written as $_") for $then =~ s/ /t/r, $then =~ s/\+.*/ UTC [1] LOG:  x/r, ($then =~ / ([\d:.]+)/);
like(scalar fastps($node, '--top', '--since', $_), qr/^ *[\d.]+ +\d+% +[\d.]+ ALTER TABLE orders/m, "--top --since '$_'") for '-15m', '1 HOUR ago';
my ($minute_ago, $in_an_hour) = map { utc_timestamp(time + $_) =~ s/.*T//r } -60, 3600;
like(scalar fastps($node, '--top', '--since', $minute_ago, '--until', $in_an_hour), qr/ALTER TABLE orders/,
	'a time of day for --until can still be to come');
like(scalar fastps($node, '--top', '--since', '1999-01-01'), qr/ALTER TABLE orders/, 'a --since before the oldest row starts at that row');
is( join("\n", map { "$_->{application_name}|$_->{wait_event}|$_->{backend_ms}" } grep { ($_->{wait_event} // '') eq 'relation' } @{ decode_json(scalar fastps($node, '--top', '--by', 'wait,app', '--json')) }),
	$monitor->query("SELECT application_name, wait_event, sum(backend_ms) FROM pg_fast_samples() WHERE wait_event = 'relation' GROUP BY 1, 2 ORDER BY 3 DESC, 1"), '--top has the sums of pg_fast_samples()');

refuses("--at '$_->[0]'", "$_->[1].*what is kept runs from 2", fastps($node, '--at', $_->[0]))
  for [ 'teatime', 'cannot read' ], [ '01/02/2026', 'ambiguous' ], [ '2026-01-01 03:12 IST', 'ambiguous' ], [ '-2h', 'outside' ], [ '2999-01-01', 'outside' ];
refuses("@$_[ 1 .. $#$_ ]", $_->[0], fastps($node, @$_[ 1 .. $#$_ ]))
  for [ 'outside', qw(--top --until -2h) ], [ 'later', qw(--top --since -1s --until -2s) ], [ 'cannot group', qw(--top --by colour) ], [ 'needs --top', qw(--since -1m) ],
  [ 'needs --at', '--from', $file ], [ 'needs --record', '--once' ], [ 'present', qw(--top --watch) ], [ 'kernel', qw(--at now -o rss) ], [ 'combined', qw(--at now --history) ],
  [ '7d', qw(--record x --keep 7) ], [ '1MB', qw(--record x --max-size 10kB) ], [ 'No such file', qw(--record no/such) ], [ 'No such file', qw(--from none --top) ];

# The recording
wait_for_recorder();
my @questions = ([ '--at', $then ], [ '--at', $then, '--json' ], [ '--at', $then, '--blockers' ], map { [ '--top', '--until', $after, @$_ ] } [], [ '--json', '--by', 'query,wait,app,db,role' ]);
my @answers = map { scalar fastps($node, @$_) } @questions;
is_deeply([ map { scalar recorded(@$_) } @questions ], \@answers, 'a recording that is being written gives the answers of the board');
is(sprintf('%o', (stat $_)[2] & 0777), '600', 'it is private') for $file, "$file-wal";
refuses('a second recorder', 'another pg_fastps is recording', fastps($node, '--record', $file, '--once'));

# The postmaster is stopped as it leaves its board, when it has none, and when the next is half made.
my @stops = qw(retire_board platform::create_segment Board::format);
my $ask = "shell pg_fastps -D '" . $node->data_dir . "'";
my ($gdb, $debugged) = $ENV{EMULATOR} ? () : attach_gdb($node->{_pid}, [ map { "tbreak fastpaths::$_" } @stops ], $ask, ('continue', $ask) x $#stops);
kill 'KILL', $root->pid;
$gdb->finish if $gdb;
SKIP:
{
	skip 'gdb cannot attach here', 1 if !$gdb || $$debugged =~ /ptrace: /;
	like(join('', $$debugged =~ /^pg_fastps: (.*\n)/mg), qr/\A.* is stopping or restarting\n(.* has crashed, and has no new board yet.*\n){2}\z/,
		'each stage of a restart after a crash is told as that');
}
wait_for_restart($node, 1);
wait_for_recorder();
my $stuck = session($node)->start('SELECT pg_sleep(1000)');
wait_until('it is recorded as going on', sub { in_recording('SELECT count(*) FROM episodes WHERE ended_us IS NULL') });
$node->restart;
wait_for_recorder();
is(in_recording('SELECT sum(starts), (SELECT count(*) FROM episodes WHERE ended_us IS NULL) FROM timeline'), '3|0', 'the recorder follows the server through a crash and a restart');

srand($ENV{SEED} // 1);
for (1 .. 15)
{
	$recorder->signal('KILL');
	$recorder->finish;
	$recorder = start_recorder();
	select undef, undef, undef, rand 0.03;    # to be killed anywhere, from its start on
}
wait_for_recorder();
$recorder->signal('TERM');
ok($recorder->finish && !glob("'$file'-*"), 'a recorder that is told to end leaves one file');
my $twice = 'SELECT (SELECT count(*) FROM timeline a JOIN timeline b ON b.at > a.at AND b.at < a.at + a.seconds), (SELECT sum(backend_ms) FROM samples) - (SELECT sum(backend_ms) FROM minutes)';
is(in_recording("PRAGMA integrity_check; $twice"), "ok\n0|0", 'after kill -9 at any moment it is whole, and has no second twice');
is_deeply([ map { scalar recorded(@$_) } @questions ], \@answers, '... and still gives the same answers');

# With the server gone
$monitor = session($node);
session($node)->query('SELECT pg_sleep(1.2) AS last');
wait_for_history_of_now($monitor);
my @children = ($node->{_pid}, postmaster_children($node));
$node->kill9;
wait_for_exit($_) for @children;
like(scalar fastps($node, '--top'), qr/SELECT pg_sleep\(\$1\) AS last/, 'the board of a killed server still tells');
my $late = $node->basedir . '/late.db';
is(join('|', fastps($node, '--record', $late, '--once', '--no-query-text')), '||0', '... and can be recorded');
is(in_recording('SELECT count(*) > 0, count(query), (SELECT count(*) FROM queries) FROM episodes', $late), '1|0|0', '... here without statements');
wait_until('the postmaster has been reaped', sub { !kill 0, $children[0] });
$node->start;

my $link = $node->basedir . '/link';
symlink $node->data_dir, $link;
in_recording("UPDATE server SET data_directory = '$link'", $late);
is(join('|', fastps($node, '--record', $late, '--once')), '||0', 'a server that was started through a symlink is the same server');

# Files that are not ours to write
my $other = $node->basedir . '/other';
my %spoil = (
	'not a recording' => sub { append_to_file($other, "some notes\n") },
	'is not a recording' => sub { in_recording('CREATE TABLE timeline (x)', $other) },
	'format version 99' => sub { copy($file, $other); in_recording('PRAGMA user_version = 99', $other) },
	'damaged' => sub { copy($file, $other); truncate $other, 12288 });
for my $cause (sort keys %spoil)
{
	unlink $other;
	$spoil{$cause}->();
	my $bytes = slurp_file($other);
	refuses("@$_: $cause", "\Q$other\E.*$cause", fastps($node, @$_)) for [ '--record', $other, '--once' ], [ '--from', $other, '--top' ];
	ok(slurp_file($other) eq $bytes, '... and it is left as it was');
}
copy($file, $other);
in_recording('UPDATE server SET system_identifier = 1', $other);
refuses("another server's recording", 'another server', fastps($node, '--record', $other, '--once'));

SKIP:
{
	my $disk = $node->basedir . '/disk';
	mkdir $disk;
	my @small = in_namespaces("mount -t tmpfs -o size=256k small '$disk'") or skip 'this kernel gives us no file system of our own', 1;
	my $script = 'pg_fastps -D "$1" --record "$2/r" --once; cat /dev/zero > "$2/filler" 2>/dev/null; pg_fastps -D "$1" --record "$2/r"; echo $?; rm "$2/filler"; sqlite3 "$2/r" "PRAGMA integrity_check"';
	like(join('|', run_program(@small, 'sh', '-c', $script, 'sh', $node->data_dir, $disk)), qr/\A2\nok\n\|pg_fastps: cannot use the recording .*(full|No space)/, 'a full disk is told, and leaves it whole');
}

# Pruning: three days, of a row for every ten seconds, are put before what it has.
copy($file, $other);
my $first = in_recording('SELECT min(at) / 60 * 60 FROM timeline');
in_recording(<<"SQL", $other);
INSERT INTO timeline (at, seconds) SELECT value, 10 FROM generate_series($first - 3 * 86400, $first - 10, 10);
INSERT INTO samples SELECT at, id, 100 FROM timeline, (SELECT id FROM kinds LIMIT 4) WHERE at < $first;
INSERT INTO minutes SELECT at / 60 * 60, kind, sum(backend_ms) FROM samples WHERE at < $first GROUP BY 1, 2
SQL
refuses('a time of day that a recording has thrice', 'ambiguous: it may be', run_program('pg_fastps', '--from', $other, '--at', '03:12'));
wait_for_history_of_now($monitor = session($node));
fastps($node, '--record', $other, '--once', '--keep', '2 days');
is(in_recording('SELECT (max(at + seconds) - min(at)) / 3600 FROM timeline', $other), 48, '--keep prunes by age');
wait_for_history_of_now($monitor);
cmp_ok(-s $other, '>', 2**20, '... which leaves over a megabyte');
fastps($node, '--record', $other, '--once', '--max-size', '1MB');
is((-s $other <= 2**20) . '|' . in_recording("SELECT max(at) - min(at) > 86400 FROM timeline; $twice", $other), "1|1\n0|0", '--max-size prunes by size');

# Each released format has a recording, and what was answered from it.
for my $fixture (glob 'test/recordings/*.db')
{
	for (split /^\$ /m, slurp_file($fixture =~ s/db$/txt/r))
	{
		my ($arguments, $answer) = split /\n/, $_, 2 or next;
		is(scalar run_program('pg_fastps', '--from', $fixture, split ' ', $arguments), $answer, "$fixture: $arguments");
	}
}
my $newest = (glob 'test/recordings/*.db')[-1];
my $schema = 'SELECT sql FROM sqlite_master ORDER BY name';
is(in_recording($schema), in_recording($schema, $newest), 'the schema is that of the newest');
my $manual = slurp_file('docs/recordings.md');
is_deeply([ grep { $manual !~ /`$_`/ } split /[|\n]/, in_recording("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'") ], [], '... and is documented');

done_testing();

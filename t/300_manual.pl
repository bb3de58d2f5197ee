# The manual against the product, and the library against an older or newer SQL script.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('manual');
my $s = session($node);
my $reference = slurp_file('docs/reference.md');
my ($counters) = $reference =~ /These are the \*counters\*:(.*?)^###/ms;

for (split /\n/, $s->query("SELECT proname, array_to_string(proargnames, ' ') FROM pg_proc WHERE probin = 'pg_fastpaths'"))
{
	my ($name, $columns) = split /\|/;
	my ($section) = $reference =~ /^(### `$name\b.*?)^##/ms;
	$section .= $counters if $section =~ /the counters/;
	is_deeply([ grep { $section !~ /`$_[`(]|[(,] ?$_ \w+/ } $name, $columns eq 'NULL' ? () : split ' ', $columns ], [], "the reference has all of $name");
}
is( join("\n", sort $reference =~ /^\| `(pg_fastpaths\.\w+)` \| (\S+) /mg),
	join("\n", sort split /[|\n]/, $s->query("SELECT name, boot_val FROM pg_settings WHERE name ~ '^pg_fastpaths'")),
	'... and every setting with its default');

my $help = run_program('pg_fastps', '--help');
my @flags = $help =~ /^  (?:-.,)*(--[\w-]+)/mg;
my @columns = split ' ', ($help =~ /our own:(.*?)\n\n/s)[0];
cmp_ok(@flags + @columns, '>', 30, '--help lists flags and columns');
for my $page (qw(pg_fastps.1 pg_fastps.md))
{
	my $text = slurp_file("docs/$page") =~ s/\\-/-/gr;
	is_deeply([ grep { $text !~ /\Q$_\E\b/ } @flags, @columns ], [], "$page has them all");
}
my $complete = 'source completion/pg_fastps; COMP_WORDS=(pg_fastps "$@"); COMP_CWORD=$#; _pg_fastps pg_fastps; echo "${COMPREPLY[@]}"';
is(scalar run_program('bash', '-c', $complete, 'bash', @{ $_->[0] }), "$_->[1]\n", "completion of @{ $_->[0] }")
  for [ ['--hi'], '--history' ], [ [ '-o', 'pid,blocke' ], 'pid,blockers' ], [ [ '--sort', '=', 'xa' ], 'xact' ];

# The queries that the manual shows with their output must run.
set_up_cases($node, 'unpruned_partitions');
for my $page ('README.md', glob 'docs/*.md')
{
	is($s->error_of($_), 'no error', "$page: " . substr(tr/\n/ /r, 0, 60)) for slurp_file($page) =~ /^=# (.*?)(?:;| \\gx)$/msg;
}

# An older script declares fewer columns than the library has; a newer one, more.
sub declare { return $s->query("CREATE FUNCTION $_[0]() RETURNS TABLE ($_[1]) AS 'pg_fastpaths', 'pg_fast_pins_v1' LANGUAGE c"); }
$s->query("CREATE FUNCTION older() RETURNS TABLE (version text, lock_tap bool) AS 'pg_fastpaths', 'pg_fast_info_v1' LANGUAGE c");
is($s->query('SELECT * FROM older()'), $s->query('SELECT version, lock_tap FROM pg_fast_info'), 'an older script works on this library');
declare('newer', 'pid int, pin_spills bigint, more text');
declare('other', 'pid text, pin_spills bigint');
like($s->error_of("SELECT * FROM $_()"), qr/do not match its loaded library.*Restart/, "a script that is $_ is told so") for qw(newer other);

my $library = pg_config('pkglibdir') . '/pg_fastpaths.so';
my $symbols = run_program('nm', $library);
like($symbols, qr/^\S+ t _ZN9fastpaths/m, "nm lists the library's own symbols");
unlike($symbols, qr/_GLOBAL__sub_I|__cxa_throw/, '... no global constructor, and no throw') unless $ENV{SANITIZE};
my @needed = run_program('readelf', '-d', $library) =~ /NEEDED.*\[(.*)\]/g;
is_deeply([ grep { !/^(libm|libstdc\+\+|libgcc_s|libasan|libubsan|ld-linux\S*)\.so/ } @needed ], ['libc.so.6'], 'it links only the C and C++ runtimes');

$s->query('DROP FUNCTION older, newer, other; DROP EXTENSION pg_fastpaths');
is($s->query("SELECT count(*) FROM pg_class WHERE relname ~ '^pg_fast'"), 0, 'DROP EXTENSION leaves nothing');

done_testing();

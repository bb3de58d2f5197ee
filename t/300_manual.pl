# Tests that the documentation and the shell completion match the installed extension and pg_fastps. It also tests the
# library itself: its behaviour under the SQL script of another version, its symbols, and the libraries that it links.
use strict;
use warnings;
use lib 't/lib';
use Fastpaths;
use Test::More;

my $node = start_node('manual');
my $session = session($node);

# ---- The SQL reference ----

my $reference = slurp_file('docs/reference.md');

# Several functions return the lock counters. The reference describes those columns once, and other sections only say
# "the counters".
my ($counters_description) = $reference =~ /These are the \*counters\*:(.*?)^###/ms;

# Returns the section that describes a function, with the description of the lock counters if the section refers to it.
sub reference_section_for
{
	my ($function) = @_;
	my ($section) = $reference =~ /^(### `$function\b.*?)^##/ms;
	$section //= '';
	$section .= $counters_description if $section =~ /the counters/;
	return $section;
}

# A name is documented if it appears in backticks, or with its type in a function's signature.
sub is_documented_in
{
	my ($section, $name) = @_;
	my $is_in_backticks = $section =~ /`\Q$name\E[`(]/;
	my $is_in_signature = $section =~ /[(,] ?\Q$name\E \w+/;
	return $is_in_backticks || $is_in_signature;
}

# Each function's section must name the function, its arguments and its result columns.
my $functions = $session->query(<<'SQL');
SELECT concat_ws(' ', proname, array_to_string(proargnames, ' ')) FROM pg_proc WHERE probin = 'pg_fastpaths'
SQL
for my $row (split /\n/, $functions)
{
	my ($function, @arguments_and_columns) = split ' ', $row;
	my $section = reference_section_for($function);
	my @undocumented = grep { !is_documented_in($section, $_) } $function, @arguments_and_columns;
	is_deeply(\@undocumented, [], "docs/reference.md documents every name in the declaration of $function");
}

# Each row in the table of settings begins with the name and the default.
my @documented_settings;
while ($reference =~ /^\| `(pg_fastpaths\.\w+)` \| (\S+) /mg)
{
	push @documented_settings, "$1|$2";
}
my @actual_settings =
  split /\n/, $session->query("SELECT name, boot_val FROM pg_settings WHERE name ~ '^pg_fastpaths'");
is_deeply(
	[ sort @documented_settings ],
	[ sort @actual_settings ],
	'docs/reference.md lists every setting with its default');

# ---- The documentation of pg_fastps ----

# The man page and the Markdown page must each mention every long flag in --help, and every column that ps does not
# have. --help lists those columns after "our own:". The minimum count guards against patterns that no longer match
# the help text.
my $help = run_program('pg_fastps', '--help');
my @flags = $help =~ /^ {2,10}(?:-., *)*(--[\w-]+)/mg;
my ($column_list) = $help =~ /our own:(.*?)\n\n/s;
my @columns = split ' ', $column_list;
cmp_ok(@flags + @columns, '>', 30, 'more than 30 names are found in the output of --help');
for my $page (qw(docs/pg_fastps.1 docs/pg_fastps.md))
{
	# A man page has a backslash before each hyphen of a flag.
	my $text = slurp_file($page) =~ s/\\-/-/gr;
	my @missing_flags = grep { $text !~ /\Q$_\E\b/ } @flags;
	my @missing_columns = grep { $text !~ /\Q$_\E\b/ } @columns;
	is_deeply(\@missing_flags, [], "$page mentions every flag");
	is_deeply(\@missing_columns, [], "$page mentions every column");
}

# ---- Shell completion ----

# This script prints what bash would offer for the last of its arguments. Bash makes a separate word of "=".
my $completion_script = <<'BASH';
source completion/pg_fastps
COMP_WORDS=(pg_fastps "$@")
COMP_CWORD=$#
_pg_fastps pg_fastps
echo "${COMPREPLY[@]}"
BASH
my @completion_cases = (
	{ words => ['--hi'], expected => '--history' },
	{ words => [ '-o', 'pid,blocke' ], expected => 'pid,blockers' },
	{ words => [ '--sort', '=', 'xa' ], expected => 'xact' });
for my $case (@completion_cases)
{
	my @words = @{ $case->{words} };
	my $offered = run_program('bash', '-c', $completion_script, 'bash', @words);
	is($offered, "$case->{expected}\n", "bash completes \"@words\" with $case->{expected}");
}

# ---- Example queries ----

# Every query that a page shows after the psql prompt "=#" must run. Some of the queries use the tables that
# set_up_cases() creates here.
set_up_cases($node, 'unpruned_partitions');
for my $page ('README.md', glob 'docs/*.md')
{
	my @examples = slurp_file($page) =~ /^=# (.*?)(?:;| \\gx)$/msg;
	for my $example (@examples)
	{
		my $excerpt = substr($example =~ tr/\n/ /r, 0, 60);
		is($session->error_of($example), 'no error', "an example in $page runs: $excerpt");
	}
}

# ---- SQL scripts of other versions ----

# Declares a C function of the library with the given result columns, as the script of another version might.
sub declare_function
{
	my (%function) = @_;
	$session->query(<<"SQL");
CREATE FUNCTION $function{name}() RETURNS TABLE ($function{columns})
AS 'pg_fastpaths', '$function{symbol}' LANGUAGE c
SQL
	return;
}

# A script that does not match the library declares other columns than the library returns.
my $mismatch_error = qr/do not match its loaded library.*Restart/;
declare_function(name => 'fewer_columns', symbol => 'pg_fast_info_v1', columns => 'version text, lock_tap bool');
like($session->error_of('SELECT * FROM fewer_columns()'),
	$mismatch_error, 'a function that is declared with too few columns reports a mismatch with the library');

declare_function(
	name => 'more_columns',
	symbol => 'pg_fast_pins_v1',
	columns => 'pid int, pin_spills bigint, more text');
like($session->error_of('SELECT * FROM more_columns()'),
	$mismatch_error, 'a function that is declared with an extra column reports a mismatch with the library');

declare_function(name => 'wrong_type', symbol => 'pg_fast_pins_v1', columns => 'pid text, pin_spills bigint');
like($session->error_of('SELECT * FROM wrong_type()'),
	$mismatch_error, 'a function that is declared with a wrong column type reports a mismatch with the library');

# ---- The library's file ----

# The first check shows that the library is not stripped, because otherwise the next two checks would prove nothing.
# Those two are left out under a sanitizer, which adds constructors of its own.
my $library = pg_config('pkglibdir') . '/pg_fastpaths.so';
my $symbols = run_program('nm', $library);
like($symbols, qr/^\S+ t _ZN9fastpaths/m, "nm lists the library's local symbols");
unless ($ENV{SANITIZE})
{
	unlike($symbols, qr/_GLOBAL__sub_I/, 'the library has no global constructor');
	unlike($symbols, qr/__cxa_throw/, 'the library throws no C++ exception');
}

# Apart from libc, the library may link only these parts of the compiler's runtime.
my $runtime_library = qr/^(libm|libstdc\+\+|libgcc_s|libasan|libubsan|ld-linux\S*)\.so/;
my $dynamic_section = run_program('readelf', '-d', $library);
my @linked_libraries = $dynamic_section =~ /NEEDED.*\[(.*)\]/g;
my @other_libraries = grep { $_ !~ $runtime_library } @linked_libraries;
is_deeply(\@other_libraries, ['libc.so.6'], 'the library links only the C and C++ runtimes');

# ---- DROP EXTENSION ----

$session->query('DROP FUNCTION fewer_columns, more_columns, wrong_type');
$session->query('DROP EXTENSION pg_fastpaths');
is($session->query("SELECT count(*) FROM pg_class WHERE relname ~ '^pg_fast'"),
	0, 'DROP EXTENSION leaves none of our views behind');

done_testing();

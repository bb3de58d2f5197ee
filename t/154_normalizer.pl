# Tests the normalizer, which replaces a statement's literals with $n and removes its comments before we store the text.
# It is compared with the server's own lexer and parser, on seeded random text.
#
# Each text is a random mix of quotes, backslashes, comment marks and markers. A marker is a Chinese character that
# occurs only once in its text. The generator does not know which markers end up in a literal or a comment; the
# server's lexer decides that. A marker outside all literals and comments is public: it may appear in a normalized text.
# The only digit in a text is 7, so a 7 in a result is part of a number that survived.
use strict;
use warnings;
use lib 't/lib';
use Encode 'encode';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

srand($ENV{SEED} // 1);
my $node = start_node('normalizer', 'log_min_messages = error', 'client_min_messages = error');
my $session = session($node);

# The C functions are described in test/lexer.cpp. The column lexed_texts.public has a text's public markers.
$session->query(<<'SQL');
CREATE FUNCTION tokens_without_literals(text) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION statement_by_server(text, int) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION statement_by_us(text, int) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION normalized_by_us(text, is_cut bool) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION markers_in(text) RETURNS text RETURN regexp_replace($1, '[\x01-\x7f]', '', 'g');

-- Returns NULL if the server's lexer refuses the text.
CREATE FUNCTION public_markers(sql text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN markers_in(tokens_without_literals(sql));
EXCEPTION WHEN OTHERS THEN
  RETURN NULL;
END $$;

CREATE TABLE random_texts (sql text);
CREATE TABLE lexed_texts (sql text, standard_strings bool, public text);
CREATE TABLE messages (sql text);
SQL

# Inserts texts into a table. They are sent in hexadecimal, so that they need no quoting.
sub insert_texts
{
	my ($table, @texts) = @_;
	my @rows;
	for my $text (@texts)
	{
		my $hex = unpack 'H*', encode('UTF-8', $text);
		push @rows, "(convert_from(decode('$hex', 'hex'), 'UTF8'))";
	}
	return $session->query("INSERT INTO $table VALUES " . join(', ', @rows));
}

# ---- Random texts ----

my @special_sequences =
  ("'", "''", '\\', "\\'", '\\\\', '"', '--', '/*', '*/', '$$', '$t$', '$', "\n", "\r", ' ', ';', ',', '(', ')', 7);
my @operators = ('+', '-', '/', '*', '&', '::');
my @numbers = qw(7 77.7 .7 7. 7e7 7.7E-7 -7 7..7);
my @separators = (' ', ' ', ' ', '', "\n", ', ');

# These enclose strings, quoted names, comments and lists. The plain string is listed twice to make it more frequent.
# The delimiters with both quotes and a newline make a string that continues on the next line, as SQL allows.
my @delimiters = (
	{ open => "'", close => "'" },
	{ open => "'", close => "'" },
	{ open => "E'", close => "'" },
	{ open => "e'", close => "'" },
	{ open => "N'", close => "'" },
	{ open => "U&'", close => "'" },
	{ open => "B'", close => "'" },
	{ open => "x'", close => "'" },
	{ open => "E'", close => "'\n'\\''" },
	{ open => "'", close => "' -- \n''" },
	{ open => '"', close => '"' },
	{ open => 'U&"', close => '"' },
	{ open => '$$', close => '$$' },
	{ open => '$t$', close => '$t$' },
	{ open => "E'' -- \n'\\' ", close => "'" },
	{ open => "E''\n'\\\\", close => "\\''" },
	{ open => '/* /* */', close => '*/' },
	{ open => '/*', close => '*/' },
	{ open => '--', close => "\n" },
	{ open => 'IN (7, ', close => ', 7)' });

my $marker_count = 0;

sub next_marker
{
	my $first_chinese_character = 0x4e00;
	my $distinct_markers = 20000;
	my $marker = chr($first_chinese_character + $marker_count % $distinct_markers);
	$marker_count++;
	return $marker;
}

# Returns a single marker, number, special sequence or operator, or else a pair of delimiters. Between the delimiters
# are one to four items, each a marker or a special sequence.
sub random_piece
{
	my $choice = rand;
	return next_marker() if $choice < 0.2;
	return pick_random(@numbers) if $choice < 0.3;
	return pick_random(@special_sequences, @operators) if $choice < 0.45;

	my $delimiter = pick_random(@delimiters);
	my $content = '';
	for (0 .. rand 4)
	{
		$content .= rand() < 0.6 ? next_marker() : pick_random(@special_sequences);
	}
	return $delimiter->{open} . $content . $delimiter->{close};
}

sub random_text
{
	my $text = '';
	for (0 .. rand 7)
	{
		$text .= random_piece() . pick_random(@separators);
	}
	return $text;
}

insert_texts('random_texts', map { random_text() } 1 .. 4000);

# ---- The public markers, according to the server's lexer ----

# From 19 on, standard_conforming_strings cannot be turned off.
my $has_nonstandard_strings = major_version($node) < 19;
my @string_settings = $has_nonstandard_strings ? qw(on off) : qw(on);
for my $standard_strings (@string_settings)
{
	$session->query("SET standard_conforming_strings = $standard_strings");
	$session->query("INSERT INTO lexed_texts SELECT sql, '$standard_strings', public_markers(sql) FROM random_texts");
}
$session->query('RESET standard_conforming_strings');
$session->query('DELETE FROM lexed_texts WHERE public IS NULL');
cmp_ok($session->query('SELECT count(DISTINCT sql) FROM lexed_texts WHERE public <> markers_in(sql)'),
	'>', 1000, "the server's lexer accepts many texts that have a marker in a literal or a comment");
SKIP:
{
	skip 'this server has only standard strings', 1 unless $has_nonstandard_strings;
	my $ambiguous_texts = 'SELECT FROM lexed_texts GROUP BY sql HAVING count(DISTINCT public) > 1';
	cmp_ok($session->query("SELECT count(*) FROM ($ambiguous_texts) texts"),
		'>', 0, 'in some of the random texts, standard_conforming_strings decides what the literals are');
}

# ---- What the normalizer removes ----

# Each text is put into a statement, which is cut at every position from before the text to the end. At most seven
# characters follow the text, so a cut at length(sql) + 8 from the end is always before the text. The normalizer runs
# both with and without being told of the cut.
#
# A marker has leaked if the result, without its public markers, has more bytes than characters and so is not ASCII.
# A number has leaked if the result has a 7, with two exceptions. A 7 after a letter or a dollar sign is part of a name,
# a parameter or a placeholder, and a quoted name can have a 7 anywhere.
my %statement_by_place = (
	'a statement' => "'SELECT ' || sql",
	'the body of DO' => q{'DO $body$ BEGIN NULL ' || sql || E'\n$body$'},
	'the body of a function' => q{'CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $body$' || sql || E'\n$body$'});
for my $place (sort keys %statement_by_place)
{
	is($session->query(<<"SQL"), '', "no literal or comment in $place survives, wherever the text is cut");
SELECT sent, cut_at, result
FROM (SELECT DISTINCT sql, public FROM lexed_texts) texts,
     LATERAL (SELECT $statement_by_place{$place} AS sent) wrapped,
     generate_series(length(sent) - length(sql) - 8, length(sent)) cut_at,
     unnest(ARRAY[true, false]) is_cut,
     normalized_by_us(left(sent, cut_at), is_cut) result
WHERE octet_length(translate(result, public, '')) > length(translate(result, public, ''))
   OR (result ~ '(^|[ ,(.+*/-])7' AND result !~ '"')
LIMIT 3
SQL
}

# ---- What the normalizer keeps ----

# A result that ends with "..." says that the rest of the statement is missing.
is($session->query(<<'SQL'), '', 'an uncut statement keeps every public marker, unless its result ends with "..."');
SELECT sql, result FROM lexed_texts, normalized_by_us('SELECT ' || sql, false) result
WHERE markers_in(result) <> public AND result NOT LIKE '%...' LIMIT 3
SQL
my $incomplete_share =
  $session->query(q{SELECT avg((normalized_by_us('SELECT ' || sql, false) LIKE '%...')::int) FROM lexed_texts});
cmp_ok($incomplete_share, '<', 0.25, 'less than a quarter of the results for uncut statements end with "..."');

# ---- Messages of several statements ----

# Some of these statements contain semicolons, or words that can begin or end a function's body.
my @statements = (
	q{SELECT ';', "a;b", E'\';', $$;$$ /* ; */ FROM t},
	"TABLE t -- ;\n",
	'',
	'/* only a comment */',
	'BEGIN',
	'END',
	'CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)',
	'DO $$ BEGIN NULL; END $$',
	'CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN b END; SELECT a AS end; END',
	'CREATE PROCEDURE p() BEGIN ATOMIC END',
	'SELECT begin atomic FROM t',
	'SELECT CASE WHEN a THEN b END');

# Returns one to five statements, joined by semicolons.
sub random_message
{
	my @chosen = map { pick_random(@statements) } 0 .. rand 5;
	return join '; ', @chosen;
}

insert_texts('messages', map { random_message() } 1 .. 1000);
is($session->query(<<'SQL'), '', "a message is split into the statements that the server's parser finds");
SELECT sql, index FROM messages, generate_series(0, 5) index
WHERE tokens_without_literals(coalesce(statement_by_us(sql, index), ''))
   <> tokens_without_literals(coalesce(statement_by_server(sql, index), ''))
LIMIT 3
SQL

done_testing();

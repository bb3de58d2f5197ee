# The normalizer against the server's own lexer and parser, on seeded random text.
#
# Each text is a jumble of quotes, backslashes, comment marks and markers. A marker is a Chinese character that
# occurs only once in its text. The generator does not know which markers end up in a literal or a comment: the
# server's lexer says that. The only digit in a text is 7, so a 7 in a result is part of a number that survived.
use strict;
use warnings;
use lib 't/lib';
use Encode 'encode';
use Fastpaths;
use Test::More;

plan skip_all => 'this needs make install-test-modules' unless has_test_modules();

srand($ENV{SEED} // 1);
my $node = start_node('normalizer', 'log_min_messages = error', 'client_min_messages = error');
my $s = session($node);
$s->query(<<'SQL');
CREATE FUNCTION tokens_without_literals(text) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION statement_by_server(text, int) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION statement_by_us(text, int) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION normalized_by_us(text, is_cut bool) RETURNS text AS 'pg_fastpaths_lexer' LANGUAGE c;
CREATE FUNCTION markers_in(text) RETURNS text RETURN regexp_replace($1, '[\x01-\x7f]', '', 'g');

-- NULL if the lexer refuses the text.
CREATE FUNCTION public_markers(sql text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN markers_in(tokens_without_literals(sql));
EXCEPTION WHEN OTHERS THEN
  RETURN NULL;
END $$;

CREATE TABLE jumbles (sql text);
CREATE TABLE judged (sql text, standard_strings bool, public text);
CREATE TABLE messages (sql text);
SQL

sub insert
{
	my ($table, @texts) = @_;
	my $rows = join ', ', map { "(convert_from(decode('" . unpack('H*', encode('UTF-8', $_)) . "', 'hex'), 'UTF8'))" } @texts;
	return $s->query("INSERT INTO $table VALUES $rows");
}

my $markers = 0;
sub marker { return chr(0x4e00 + $markers++ % 20000); }

my @noise = ("'", "''", '\\', "\\'", '\\\\', '"', '--', '/*', '*/', '$$', '$t$', '$', "\n", "\r", ' ', ';', ',', '(', ')', 7);
my @brackets = (
	[ "'", "'" ], [ "'", "'" ], [ "E'", "'" ], [ "e'", "'" ], [ "N'", "'" ], [ "U&'", "'" ], [ "B'", "'" ], [ "x'", "'" ],
	[ "E'", "'\n'\\''" ], [ "'", "' -- \n'" . "'" ], [ '"', '"' ], [ 'U&"', '"' ], [ '$$', '$$' ], [ '$t$', '$t$' ],
	[ "E'' -- \n'\\' ", "'" ], [ "E''\n'\\\\", "\\''" ], [ '/* /* */', '*/' ], [ '/*', '*/' ], [ '--', "\n" ], [ 'IN (7, ', ', 7)' ]);
my @numbers = qw(7 77.7 .7 7. 7e7 7.7E-7 -7 7..7);

sub piece
{
	my $choice = rand;
	return marker() if $choice < 0.2;
	return pick_random(@numbers) if $choice < 0.3;
	return pick_random(@noise, '+', '-', '/', '*', '&', '::') if $choice < 0.45;
	my ($open, $close) = @{ pick_random(@brackets) };
	return join '', $open, (map { rand() < 0.6 ? marker() : pick_random(@noise) } 0 .. rand 4), $close;
}

insert('jumbles', map { join '', map { piece() . pick_random(' ', ' ', ' ', '', "\n", ', ') } 0 .. rand 7 } 1 .. 4000);

# From 19 on, standard_conforming_strings cannot be turned off.
for my $standard_strings ('on', major_version($node) < 19 ? 'off' : ())
{
	$s->query("SET standard_conforming_strings = $standard_strings");
	$s->query("INSERT INTO judged SELECT sql, '$standard_strings', public_markers(sql) FROM jumbles");
}
$s->query('RESET standard_conforming_strings');
$s->query('DELETE FROM judged WHERE public IS NULL');
cmp_ok($s->query('SELECT count(DISTINCT sql) FROM judged WHERE public <> markers_in(sql)'), '>', 1000,
	"the server's lexer accepts many texts that have a marker in a literal or a comment");
SKIP:
{
	skip 'this server has only standard strings', 1 if major_version($node) >= 19;
	my $differing = 'SELECT count(*) FROM (SELECT FROM judged GROUP BY sql HAVING count(DISTINCT public) > 1) texts';
	cmp_ok($s->query($differing), '>', 0, 'in some of them, standard_conforming_strings decides what the literals are');
}

# A result has a marker too many if it has a character that is neither ASCII nor public. A 7 after a letter or a
# dollar sign is part of a name, a parameter or a placeholder, and so can be a 7 in a quoted name.
my %wrappers = (
	'a statement' => "'SELECT ' || sql",
	'the body of DO' => q{'DO $body$ BEGIN NULL ' || sql || E'\n$body$'},
	'the body of a function' => q{'CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $body$' || sql || E'\n$body$'});
for my $place (sort keys %wrappers)
{
	is($s->query(<<"SQL"), '', "no literal or comment in $place survives, wherever the text is cut");
SELECT sent, cut_at, result
FROM (SELECT DISTINCT sql, public FROM judged) texts, LATERAL (SELECT $wrappers{$place} AS sent) wrapped, generate_series(length(sent) - length(sql) - 8, length(sent)) cut_at,
     unnest(ARRAY[true, false]) is_told, normalized_by_us(left(sent, cut_at), is_told) result
WHERE octet_length(translate(result, public, '')) > length(translate(result, public, ''))
   OR (result ~ '(^|[ ,(.+*/-])7' AND result !~ '"')
LIMIT 3
SQL
}

is($s->query(<<'SQL'), '', 'a whole statement keeps every name, unless its result says that something is missing');
SELECT sql, result FROM judged, normalized_by_us('SELECT ' || sql, false) result
WHERE markers_in(result) <> public AND result NOT LIKE '%...' LIMIT 3
SQL
cmp_ok($s->query(q{SELECT avg((normalized_by_us('SELECT ' || sql, false) LIKE '%...')::int) FROM judged}), '<', 0.25,
	'few results say that something is missing');

# Messages of several statements, some of which have semicolons inside.
my @statements = (
	q{SELECT ';', "a;b", E'\';', $$;$$ /* ; */ FROM t}, "TABLE t -- ;\n", '', '/* only a comment */', 'BEGIN', 'END',
	'CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)', 'DO $$ BEGIN NULL; END $$',
	'CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN b END; SELECT a AS end; END',
	'CREATE PROCEDURE p() BEGIN ATOMIC END', 'SELECT begin atomic FROM t', 'SELECT CASE WHEN a THEN b END');
insert('messages', map { join '; ', map { pick_random(@statements) } 0 .. rand 5 } 1 .. 1000);
is($s->query(<<'SQL'), '', "a message is split into the statements that the server's parser finds");
SELECT sql, index FROM messages, generate_series(0, 5) index
WHERE tokens_without_literals(coalesce(statement_by_us(sql, index), ''))
   <> tokens_without_literals(coalesce(statement_by_server(sql, index), ''))
LIMIT 3
SQL

done_testing();

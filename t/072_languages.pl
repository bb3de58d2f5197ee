# This file tests that the advice names the function in which a query overflowed (ran out of fast-path slots), in
# whatever language the server writes its messages. The name is read from the CONTEXT that an error would have.
use strict;
use warnings;
use lib 't/lib';
use Advice;
use Fastpaths;
use Test::More;

my $node = start_node('languages', @SIXTEEN_SLOTS);
set_up_cases($node, 'generic_plan_spike');
query($node, <<'SQL');
CREATE FUNCTION "count all"() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM reading); END';
CREATE FUNCTION count_in_sql() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM reading';
CREATE FUNCTION own_context() RETURNS text LANGUAGE plpgsql
  AS 'DECLARE line text; BEGIN GET DIAGNOSTICS line = PG_CONTEXT; RETURN line; END';
SQL

# GNU gettext obeys LANGUAGE in any locale but C, so the machine needs no locale for these languages.
my $has_locale = eval { query($node, "ALTER SYSTEM SET lc_messages = 'C.UTF-8'"); 1 };
plan skip_all => 'the locale C.UTF-8 is missing' unless $has_locale;

# In Turkish and Chinese, the line number comes before the function's name.
for my $language (qw(de fr ja ko ru tr zh_CN))
{
  SKIP:
	{
		$node->stop;
		local $ENV{LANGUAGE} = $language;
		$node->start;
		my $context = query($node, 'SELECT own_context()');
		skip "the server is not translated into $language", 2 if $context =~ /^PL\/pgSQL function/;

		use_node_for_advice($node);
		for my $function ('"count all"', 'count_in_sql')
		{
			run_and_count_overflows({ sql => "SELECT $function()" });
			my ($row) = advice_except_more_slots();
			like($row->{advice}, qr/in the function $function/, "the advice names $function in the language $language");
		}
	}
}

done_testing;

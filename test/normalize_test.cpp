// Tests the normalizer, which removes the constants and comments from a statement, and find_statement(),
// which splits a query string into statements. In addition, t/154_normalizer.pl checks against the server's
// lexer that no literal or comment survives.
#include "history/normalize.h"

#include <gtest/gtest.h>

#include <random>

#include "history/select_lists.h"

namespace fastpaths {
namespace {

constexpr size_t kAmpleBufferSize = 1024;
constexpr size_t kSmallBufferSize = 16;

std::string normalize_to_string(std::string_view text, bool is_truncated, size_t buffer_size) {
  std::string buffer(buffer_size, '\0');
  return std::string(normalize(text, is_truncated, buffer.data(), buffer.size()).text);
}

std::string normalized(std::string_view text, size_t buffer_size = kAmpleBufferSize) {
  return normalize_to_string(text, /*is_truncated=*/false, buffer_size);
}

// Normalizes a text that is only the beginning of a statement.
std::string normalized_prefix(std::string_view text) {
  return normalize_to_string(text, /*is_truncated=*/true, kAmpleBufferSize);
}

uint64_t normalized_hash(std::string_view text) { return hash_of_normalized(text, /*is_truncated=*/false); }

TEST(Normalize, ReplacesEachKindOfLiteral) {
  for (const char* literal :
       {"'it''s'", R"(E'it\'s')", "N'x'", "U&'\\0061'", "B'01'", "x'1F'", "$$a'b$$", "$t$a$$b$t$",
        "'one'\n -- note\n 'two'", "478", "-478", "4.5e-3", ".5", "0x1F", "1_000", "true", "NULL"})
    EXPECT_EQ(normalized(std::string("UPDATE t SET a = ") + literal + " WHERE b"),
              "UPDATE t SET a = $1 WHERE b")
        << literal;
}

TEST(Normalize, ReplacesTheUnquotedValueOfACustomSetting) {
  EXPECT_EQ(normalized("SET app.tenant = acme"), "SET app.tenant = $1");
  EXPECT_EQ(normalized(R"(set local app.user_name to "Ann Lee")"), "set local app.user_name to $1");
  EXPECT_EQ(normalized(R"(SET "app.tenant" = acme)"), R"(SET "app.tenant" = $1)");
  EXPECT_EQ(normalized("ALTER ROLE r SET app.tenant = acme"), "ALTER ROLE r SET app.tenant = $1");
}

TEST(Normalize, KeepsOtherNamesAfterSet) {
  for (const char* text :
       {"SET search_path = app", "SET app.tenant TO DEFAULT", "SET auto_explain.log_analyze = on",
        "UPDATE t SET address.city = town", "ALTER TABLE t ALTER c SET DEFAULT s.f(), ADD CHECK (a = b)",
        "ALTER TABLE t SET (toast.autovacuum_enabled = no)"})
    EXPECT_EQ(normalized(text), text);
}

TEST(Normalize, KeepsNamesOperatorsAndKeywords) {
  for (const char* text :
       {R"(SELECT t1.a$2, "it's -- 5", a - b, c::int[] FROM "x""y" WHERE a IS NULL AND b IS NOT true)",
        "ALTER TABLE t ADD note text NOT NULL", "INSERT INTO t VALUES ($1, $2, $3)"})
    EXPECT_EQ(normalized(text), text);
}

TEST(Normalize, DoesNotTakeASubtractionForANegativeNumber) {
  EXPECT_EQ(normalized("SELECT a -1, (b)-2"), "SELECT a -$1, (b)-$2");
}

TEST(Normalize, NumbersPlaceholdersAfterTheStatementsOwnParameters) {
  EXPECT_EQ(normalized("SELECT 'costs $500', $2, f($1)"), "SELECT $3, $2, f($1)");
}

TEST(Normalize, DropsCommentsAndShrinksWhiteSpace) {
  EXPECT_EQ(normalized(" /* a /* b */ c */ SELECT\n\ta/**/FROM t -- d\n;; "), "SELECT a FROM t");
}

TEST(Normalize, KeepsAPlaceholderApartFromItsNeighbours) {
  EXPECT_EQ(normalized("SELECT'a' AS b"), "SELECT $1 AS b");
}

TEST(Normalize, ShortensListsOfConstants) {
  EXPECT_EQ(normalized("SELECT a IN (1, -2), 3"), "SELECT a IN ($1, ...), $2");
  EXPECT_EQ(normalized("SELECT a IN ('x'::uuid,'y'::uuid,'z'::uuid)"), "SELECT a IN ($1::uuid, ...)");
  EXPECT_EQ(normalized("SELECT ARRAY[1, 2, NULL]"), "SELECT ARRAY[$1, ...]");
  EXPECT_EQ(normalized("INSERT INTO t VALUES (1, 'a'), (2, NULL) RETURNING a"),
            "INSERT INTO t VALUES ($1, $2), ... RETURNING a");
  EXPECT_EQ(normalized("VALUES (1, 2, 3), (4, 5, 6)"), "VALUES ($1, ...), ...");
}

TEST(Normalize, DoesNotShortenTwoArgumentsOrAnExpression) {
  EXPECT_EQ(normalized("SELECT generate_series(1, 10)"), "SELECT generate_series($1, $2)");
  EXPECT_EQ(normalized("SELECT a IN (1, 2, 3 + b)"), "SELECT a IN ($1, ..., $2 + b)");
}

TEST(Normalize, NormalizesAFunctionBodyInSqlOrPlpgsql) {
  EXPECT_EQ(normalized("DO $x$ BEGIN EXECUTE $q$secret$q$; PERFORM f('a'); -- b\n END $x$"),
            "DO $$ BEGIN EXECUTE $1; PERFORM f($2); END $$");
  EXPECT_EQ(normalized("CREATE OR REPLACE FUNCTION f(int) RETURNS int AS $$ SELECT $1 + 7 $$ LANGUAGE sql"),
            "CREATE OR REPLACE FUNCTION f(int) RETURNS int AS $$ SELECT $1 + $2 $$ LANGUAGE sql");
}

TEST(Normalize, HidesAFunctionBodyInAnotherLanguage) {
  EXPECT_EQ(normalized(R"(DO $$ connect("secret") # note $$ LANGUAGE plpython3u)"),
            "DO $1 LANGUAGE plpython3u");
  EXPECT_EQ(normalized(R"(DO LANGUAGE plperl $$ BEGIN print "secret" $$)"), "DO LANGUAGE plperl $1");
}

// The LANGUAGE clause may have been cut off, so the language has to be guessed.
TEST(Normalize, HidesATruncatedFunctionBodyUnlessItBeginsLikePlpgsql) {
  EXPECT_EQ(normalized_prefix(R"(DO $$ connect("secret)"), "DO $1 ...");
  EXPECT_EQ(normalized_prefix(R"(DO $$ BEGIN { $x = "secret" )"), "DO $1 ...");
  EXPECT_EQ(normalized_prefix("DO $$ <<EOT\nsecret\n"), "DO $1 ...");
  EXPECT_EQ(normalized_prefix("DO $$ BEGIN PERFORM f('sec"), "DO $$ BEGIN PERFORM f($1 ...");
}

// If it is unclear where a string ends, the following text may belong to the string. The normalizer then
// replaces the rest of the statement with "...".
TEST(Normalize, StopsAtAStringWhoseEndDependsOnStandardConformingStrings) {
  EXPECT_EQ(normalized(R"(SELECT 'a\', secret, 'b')"), "SELECT $1 ...");
  EXPECT_EQ(normalized(R"(SELECT 'a\\', 'c:\d' FROM t)"), "SELECT $1, $2 FROM t");
}

TEST(Normalize, StopsAtAQuoteThatShouldHaveBeenDoubled) {
  EXPECT_EQ(normalized("DO $$ BEGIN EXECUTE 'ALTER ROLE a PASSWORD 'secret''; END $$"),
            "DO $$ BEGIN EXECUTE $1 ...");
  EXPECT_EQ(normalized("SELECT a IN ('b', 'c', 'O'Brien')"), "SELECT a IN ($1, ..., $2 ...");
}

// The # suggests a quote that should have been doubled, whereas || and :: often follow a string.
TEST(Normalize, StopsInAFunctionBodyIfAnUnusualSymbolFollowsAString) {
  EXPECT_EQ(normalized("DO $$ BEGIN EXECUTE 'a '#secret''; END $$"), "DO $$ BEGIN EXECUTE $1 ...");
  EXPECT_EQ(normalized("DO $$ BEGIN EXECUTE 'a '||b||'c'::text; END $$"),
            "DO $$ BEGIN EXECUTE $1||b||$2::text; END $$");
}

TEST(Normalize, DropsAPasswordThatIsWrittenAsAnIdentifier) {
  EXPECT_EQ(normalized("ALTER ROLE a PASSWORD secret"), "ALTER ROLE a PASSWORD ...");
  EXPECT_EQ(normalized(R"(DO $$ BEGIN CREATE USER a PASSWORD "secret"; END $$)"),
            "DO $$ BEGIN CREATE USER a PASSWORD ...");
  EXPECT_EQ(normalized("ALTER TABLE a ADD password text"), "ALTER TABLE a ADD password text");
}

TEST(Normalize, DropsAnUnquotedPasswordThatBeginsWithASymbolOrADigit) {
  for (const char* password : {"!secret", "= \"secret\"", "`secret`", "12-secret"})
    EXPECT_EQ(normalized(std::string("ALTER ROLE a PASSWORD ") + password), "ALTER ROLE a PASSWORD ...");
}

TEST(Normalize, ContinuesIfTheKeywordPasswordIsNotFollowedByAPassword) {
  for (const char* text : {"ALTER ROLE a PASSWORD NULL LOGIN", "ALTER ROLE a PASSWORD $1 LOGIN",
                           "ALTER USER MAPPING FOR a SERVER s OPTIONS (DROP password)"})
    EXPECT_EQ(normalized(text), text);
}

// A statement may have failed because of its quoting, so the text after a string may belong to that string.
TEST(Normalize, KeepsAFailedStatementOnlyUpToItsFirstString) {
  EXPECT_EQ(normalized_prefix(safe_prefix_of_failed_statement("ALTER ROLE a PASSWORD 'it' is secret'")),
            "ALTER ROLE a PASSWORD $1 ...");
  EXPECT_EQ(normalized_prefix(safe_prefix_of_failed_statement("DO $x$ BEGIN secret; END $x$")), "DO $1 ...");
  EXPECT_EQ(safe_prefix_of_failed_statement("SELECT 1 / 0, 'a'"), "SELECT 1 / 0, 'a'");
}

// A text can be normalized twice. The second time, its LANGUAGE clause no longer names the language.
TEST(Normalize, KeepsAFunctionBodyWhoseLanguageHasBecomeAPlaceholder) {
  const std::string once = normalized("CREATE FUNCTION f() RETURNS int LANGUAGE 'sql' AS $$ SELECT 1 $$");
  EXPECT_EQ(once, "CREATE FUNCTION f() RETURNS int LANGUAGE $1 AS $$ SELECT $2 $$");
  EXPECT_EQ(normalized(once), once);
}

TEST(Normalize, EndsATruncatedStatementWithAnEllipsis) {
  EXPECT_EQ(normalized_prefix("DELETE FROM t /* a long"), "DELETE FROM t ...");
  EXPECT_EQ(normalized_prefix("DELETE FROM t WHE"), "DELETE FROM t ...");
}

TEST(Normalize, DoesNotTruncateALongStatementWhoseNormalizedTextFits) {
  EXPECT_EQ(normalized("SELECT '" + std::string(5000, 'x') + "' FROM t", kSmallBufferSize),
            "SELECT $1 FROM t");
}

TEST(Normalize, TruncatesBetweenTokens) {
  EXPECT_EQ(normalized("SELECT a, b FROM orders", kSmallBufferSize), "SELECT a, b ...");
}

// ---- Select lists ----

constexpr size_t kBufferWithoutRoomForList = 80;
constexpr const char* kLongList = "orders.id, orders.customer, orders.total, orders.created_at, orders.note";

std::string with_long_lists(std::string text) {
  for (size_t at = text.find('#'); at != std::string::npos; at = text.find('#'))
    text.replace(at, 1, kLongList);
  return text;
}

std::string elided(const std::string& text) {
  const std::string statement = with_long_lists(text);
  std::string result;
  elide_select_lists(statement, [&](std::string_view part) { result += part; });
  return result;
}

TEST(SelectLists, EachLongListIsElided) {
  EXPECT_EQ(elided("SELECT # FROM a WHERE b IN (select distinct # from c)"),
            "SELECT ... FROM a WHERE b IN (select distinct ... from c)");
}

TEST(SelectLists, AShortListAndAListWithoutFromAreKept) {
  EXPECT_EQ(elided("SELECT count(*) FROM a"), "SELECT count(*) FROM a");
  EXPECT_EQ(elided("SELECT # UNION SELECT 1 FROM a"), with_long_lists("SELECT # UNION SELECT 1 FROM a"));
  EXPECT_EQ(elided("SELECT #"), with_long_lists("SELECT #"));
}

TEST(SelectLists, AFromInsideTheListDoesNotEndIt) {
  EXPECT_EQ(elided("SELECT #, extract(day FROM t), a IS DISTINCT FROM b, ' from ', \"from\" FROM c"),
            "SELECT ... FROM c");
}

TEST(Normalize, ElidesSelectListsOnlyIfTheTextDoesNotFit) {
  const std::string statement = with_long_lists("SELECT #, 'x' FROM orders WHERE id = 5");
  EXPECT_EQ(normalized(statement), with_long_lists("SELECT #, $1 FROM orders WHERE id = $2"));
  EXPECT_EQ(normalized(statement, kBufferWithoutRoomForList), "SELECT ... FROM orders WHERE id = $2");
}

TEST(Normalize, StillStopsAtAMisplacedQuoteInAnElidedList) {
  EXPECT_EQ(normalized(with_long_lists("SELECT #, #, 'O'Brien from secret'"), kBufferWithoutRoomForList),
            "SELECT ...");
}

// ---- Hashes ----

TEST(Normalize, HashIgnoresConstantsAndComments) {
  EXPECT_EQ(normalized_hash("/* a */ SELECT 'it''s' FROM t1"), normalized_hash("SELECT 22 FROM t1;"));
}

TEST(Normalize, HashCoversTheEndOfALongStatement) {
  const std::string long_start = "SELECT " + std::string(2000, 'a') + " FROM ";
  EXPECT_NE(normalized_hash(long_start + "t1"), normalized_hash(long_start + "t2"));
}

// Builds random select lists, half of them inside a DO block, and truncates some at a random length.
TEST(Normalize, LeavesANormalizedTextUnchanged) {
  const std::array expressions{"a",       "1",      "'s'",         "-2",          "NULL",  "$1",
                               "f(a, 3)", "(4, 5)", "x IN (6, 7)", "ARRAY[8, 9]", "\"q\"", "/* c */ b"};
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string text = "SELECT a";
    for (size_t count = random() % 8; count > 0; --count)
      text += std::string(", ") + expressions[random() % expressions.size()];
    const bool is_in_do_block = i % 2 != 0;
    if (is_in_do_block) text.insert(0, "DO $b$ BEGIN ").append("; END $b$");
    const size_t max_length = 20 + random() % 100;
    const std::string once =
        text.size() > max_length ? normalized_prefix(text.substr(0, max_length)) : normalized(text);
    ASSERT_EQ(normalized(once), once) << text;
  }
}

// The query id of a utility statement can be a hash of its literals, against which passwords could be
// guessed.
TEST(QueryIdMayRevealPassword, IsTrueForAUtilityStatementThatMayContainAPassword) {
  for (const char* text :
       {"CREATE ROLE app PASSWORD 'x'", "/* c */ alter user app with encrypted password $$x$$",
        "CREATE USER MAPPING FOR app SERVER s OPTIONS (password 'x')", "CALL renew('x')",
        "COPY t TO PROGRAM 'PGPASSWORD=x psql'", "SET app.password = 'x'",
        "DO $$ BEGIN ALTER SUBSCRIPTION s CONNECTION 'postgres://app:x@db'; END $$",
        "BEGIN; ALTER ROLE a PASSWORD 'x'", "ALTER SUBSCRIPTION s CONNECTION 'postgres://app:x@db'",
        "DO $$ BEGIN CREATE ROLE a PASSWORD 'x'; END $$"})
    EXPECT_TRUE(query_id_may_reveal_password(text)) << text;
}

TEST(QueryIdMayRevealPassword, IsFalseForAStatementWhoseQueryIdCannotDependOnAPassword) {
  for (const char* text : {"", "UPDATE users SET password = 'x'", "ALTER TABLE users ADD password text",
                           "CALL check_password($1)", "DO $$ BEGIN PERFORM 'x'; END $$",
                           "EXECUTE set_password('x')", "CREATE ROLE app VALID UNTIL 'infinity'"})
    EXPECT_FALSE(query_id_may_reveal_password(text)) << text;
}

TEST(FindStatement, SkipsEmptyStatementsAndSemicolonsInQuotesOrComments) {
  const char* query_string = ";; SELECT ';' /* ; */; ; TABLE \";\"; TABLE b";
  EXPECT_EQ(find_statement(query_string, 0).text, "SELECT ';' /* ; */");
  EXPECT_EQ(find_statement(query_string, 1).text, "TABLE \";\"");
  EXPECT_EQ(find_statement(query_string, 3).text, "");

  // Only the last statement has no semicolon after it.
  EXPECT_TRUE(find_statement(query_string, 1).is_terminated);
  EXPECT_FALSE(find_statement(query_string, 2).is_terminated);
}

TEST(FindStatement, FindsNoStatementAfterAStringWhoseEndIsAmbiguous) {
  EXPECT_EQ(find_statement(R"(SELECT 'a\'; secret'; TABLE b)", 1).text, "");
}

}  // namespace
}  // namespace fastpaths

// A test library that lets SQL call the server's own lexer and parser, and our normalizer beside them.
#include "history/normalize.h"
#include "history/sql_lexer.h"
#include "pg/compat.h"

extern "C" {
#include "parser/scanner.h"
}

namespace {

std::string_view view_of(const StringInfoData& text) { return {text.data, static_cast<size_t>(text.len)}; }

Datum to_datum(std::string_view text) {
  return PointerGetDatum(
      cstring_to_text_with_len(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// The lexer's numbers for these tokens are the same in every version, but its header does not name them.
enum ServerToken { kFirstLiteral = 260, kLastString = 264, kInteger = 266 };

bool is_literal(int token) { return (token >= kFirstLiteral && token <= kLastString) || token == kInteger; }

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// Returns the tokens of a text that are no literals, with a blank after each. It raises an error if the
// server's lexer does.
PGDLLEXPORT Datum tokens_without_literals(PG_FUNCTION_ARGS) {
  core_yy_extra_type extra{};
  core_yyscan_t scanner =
      scanner_init(text_to_cstring(PG_GETARG_TEXT_PP(0)), &extra, &ScanKeywords, ScanKeywordTokens);
  StringInfoData tokens;
  initStringInfo(&tokens);
  core_YYSTYPE value;
  YYLTYPE location = 0;
  while (const int token = core_yylex(&value, &location, scanner)) {
    // The lexer has put a NUL after the token in its copy of the text.
    if (!is_literal(token)) appendStringInfo(&tokens, "%s ", extra.scanbuf + location);
  }
  scanner_finish(scanner);
  return to_datum(view_of(tokens));
}
PG_FUNCTION_INFO_V1(tokens_without_literals);

// Returns one statement of a message as the server's parser delimits it, or NULL if there is no such one.
PGDLLEXPORT Datum statement_by_server(PG_FUNCTION_ARGS) {
  const char* message = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const List* statements = pg_parse_query(message);
  if (PG_GETARG_INT32(1) >= list_length(statements)) PG_RETURN_NULL();
  const auto* statement = static_cast<const RawStmt*>(list_nth(statements, PG_GETARG_INT32(1)));
  const std::string_view rest = message + statement->stmt_location;
  return to_datum(statement->stmt_len != 0 ? rest.substr(0, statement->stmt_len) : rest);
}
PG_FUNCTION_INFO_V1(statement_by_server);

PGDLLEXPORT Datum statement_by_us(PG_FUNCTION_ARGS) {
  const char* message = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const std::string_view statement = fastpaths::find_statement(message, PG_GETARG_INT32(1)).text;
  if (statement.empty()) PG_RETURN_NULL();
  return to_datum(statement);
}
PG_FUNCTION_INFO_V1(statement_by_us);

PGDLLEXPORT Datum normalized_by_us(PG_FUNCTION_ARGS) {
  std::array<char, 4096> buffer{};
  const char* statement = text_to_cstring(PG_GETARG_TEXT_PP(0));
  return to_datum(fastpaths::normalize(statement, PG_GETARG_BOOL(1), buffer.data(), buffer.size()).text);
}
PG_FUNCTION_INFO_V1(normalized_by_us);
}

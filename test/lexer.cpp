// A test library that makes the server's lexer and parser, and our statement splitter and normalizer,
// callable from SQL. t/154_normalizer.pl uses it to compare our results with the server's.
#include "history/normalize.h"
#include "history/sql_lexer.h"
#include "pg/compat.h"

extern "C" {
#include "parser/scanner.h"
}

namespace {

// An empty view can have a null pointer, which must not be passed to the server.
Datum to_text_datum(std::string_view text) {
  return PointerGetDatum(
      cstring_to_text_with_len(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// The token numbers of the server's lexer. They are the same in every version, but parser/scanner.h does not
// define them. Between FCONST and XCONST are the other kinds of string: SCONST, USCONST and BCONST.
enum ServerToken { kFconst = 260, kXconst = 264, kIconst = 266 };

bool is_literal(int token) { return (token >= kFconst && token <= kXconst) || token == kIconst; }

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// tokens_without_literals(text) returns every token that is not a literal, each followed by a space. It
// raises an error if the server's lexer does.
PGDLLEXPORT Datum tokens_without_literals(PG_FUNCTION_ARGS) {
  core_yy_extra_type extra{};
  core_yyscan_t scanner =
      scanner_init(text_to_cstring(PG_GETARG_TEXT_PP(0)), &extra, &ScanKeywords, ScanKeywordTokens);
  StringInfoData tokens;
  initStringInfo(&tokens);
  core_YYSTYPE value;
  YYLTYPE location = 0;
  while (true) {
    const int token = core_yylex(&value, &location, scanner);
    if (token == 0) break;  // the end of the text
    // The lexer has put a NUL after the token in its copy of the text.
    if (!is_literal(token)) appendStringInfo(&tokens, "%s ", extra.scanbuf + location);
  }
  scanner_finish(scanner);
  return to_text_datum({tokens.data, static_cast<size_t>(tokens.len)});
}
PG_FUNCTION_INFO_V1(tokens_without_literals);

// statement_by_server(message, index) returns one statement of the message as the server's parser delimits
// it, or NULL if there is no statement with that index.
PGDLLEXPORT Datum statement_by_server(PG_FUNCTION_ARGS) {
  const char* message = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const int index = PG_GETARG_INT32(1);
  const List* statements = pg_parse_query(message);
  if (index >= list_length(statements)) PG_RETURN_NULL();
  const auto* statement = static_cast<const RawStmt*>(list_nth(statements, index));
  const std::string_view from_statement = message + statement->stmt_location;
  // A length of zero means that the statement extends to the end of the message.
  return to_text_datum(statement->stmt_len != 0 ? from_statement.substr(0, statement->stmt_len)
                                                : from_statement);
}
PG_FUNCTION_INFO_V1(statement_by_server);

// statement_by_us(message, index) returns the statement as our find_statement() delimits it, or NULL.
PGDLLEXPORT Datum statement_by_us(PG_FUNCTION_ARGS) {
  const char* message = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const std::string_view statement = fastpaths::find_statement(message, PG_GETARG_INT32(1)).text;
  if (statement.empty()) PG_RETURN_NULL();
  return to_text_datum(statement);
}
PG_FUNCTION_INFO_V1(statement_by_us);

// normalized_by_us(statement, is_truncated) returns the result of our normalize().
PGDLLEXPORT Datum normalized_by_us(PG_FUNCTION_ARGS) {
  std::array<char, 4096> buffer{};
  const char* statement = text_to_cstring(PG_GETARG_TEXT_PP(0));
  return to_text_datum(fastpaths::normalize(statement, PG_GETARG_BOOL(1), buffer.data(), buffer.size()).text);
}
PG_FUNCTION_INFO_V1(normalized_by_us);
}

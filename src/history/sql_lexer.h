// Splits SQL text into tokens by the rules of the server's scan.l, and skips white space and comments.
//
// The server's own lexer cannot be used here. It raises an error on truncated text, it needs to know the
// value of standard_conforming_strings, and it is not available in the pg_fastps program. All server
// encodings are safe to read byte by byte, because no byte of a multibyte character is an ASCII character.
#pragma once

#include <string_view>

namespace fastpaths {

struct Token {
  enum Kind {
    kEnd,   // the end of the text
    kWord,  // a keyword or an identifier
    kQuotedIdentifier,
    kParameter,  // such as $1
    kNumber,
    kString,  // in single quotes, with or without a prefix such as E
    kDollarString,
    kSymbol,      // one character of an operator or of punctuation, or ".."
    kUnfinished,  // the text ends inside a comment, a quoted identifier or the tag of a dollar quote
  };

  Kind kind = kEnd;
  std::string_view text;
  bool follows_space = false;  // white space or a comment precedes the token

  // The end of the token was not found, or depends on standard_conforming_strings. The token then extends to
  // the end of the text.
  bool is_unterminated = false;

  bool is_symbol(char symbol) const { return kind == kSymbol && text[0] == symbol; }
  bool is_string() const { return kind == kString || kind == kDollarString; }

  // `keyword` must be in lower case.
  bool is_keyword(std::string_view keyword) const;

  // The text between the quotes of a kDollarString.
  std::string_view dollar_quoted_text() const;
};

// A lexer is cheap to copy, so a caller looks ahead by reading from a copy.
class SqlLexer {
 public:
  explicit SqlLexer(std::string_view text) : remaining_(text) {}

  Token next();
  Token peek() const { return SqlLexer(*this).next(); }

  // The text that has not been read yet.
  std::string_view remaining() const { return remaining_; }

 private:
  std::string_view remaining_;
};

// `part` must be in lower case.
bool contains_ignoring_case(std::string_view text, std::string_view part);

// Whether the next tokens are CREATE [OR REPLACE] FUNCTION or PROCEDURE.
bool is_at_create_function(SqlLexer lexer);

// One statement, without its semicolon. It is part of a message (a client's query string), which may have
// several.
struct StatementText {
  std::string_view text;  // empty if the message has no such statement, or if its start cannot be found
  bool is_terminated;     // a semicolon follows, so the statement is complete even in a truncated message
};

// Returns the statement with this index, which counts from 0. As in the server, empty statements do not
// count.
StatementText find_statement(std::string_view message, size_t index);

}  // namespace fastpaths

// Splits SQL text into tokens by the rules of the server's scan.l, and skips white space and comments.
//
// The server's own lexer cannot be used for this. It raises an error on text that has been cut, it needs to
// know standard_conforming_strings, and pg_fastps does not have it. All server encodings are safe to read
// byte by byte, because no byte of a multibyte character is an ASCII character.
#pragma once

#include <string_view>

namespace fastpaths {

struct Token {
  enum Kind {
    kEnd,
    kWord,  // a keyword or an identifier
    kQuotedIdentifier,
    kParameter,
    kNumber,
    kString,
    kDollarString,
    kSymbol,      // one character of an operator or of punctuation
    kUnfinished,  // a comment, a quoted identifier or a dollar quote's tag in which the text ends
  };

  Kind kind = kEnd;
  std::string_view text;
  bool follows_space = false;  // white space or a comment comes before it

  // The end of the token was not found, or depends on standard_conforming_strings. The token then takes all
  // the rest of the text.
  bool is_open = false;

  bool is_symbol(char symbol) const { return kind == kSymbol && text[0] == symbol; }
  bool is_string() const { return kind == kString || kind == kDollarString; }

  // `keyword` is in lower case.
  bool is_keyword(std::string_view keyword) const;

  // The text between the quotes of a kDollarString.
  std::string_view dollar_quoted_text() const;
};

// A lexer is cheap to copy, so a caller looks ahead by reading from a copy.
class SqlLexer {
 public:
  explicit SqlLexer(std::string_view text) : rest_(text) {}

  Token next();
  Token peek() const { return SqlLexer(*this).next(); }

  // The text that has not been read yet.
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// `part` is in lower case.
bool contains_in_any_case(std::string_view text, std::string_view part);

// Whether the next tokens are CREATE [OR REPLACE] FUNCTION or PROCEDURE.
bool is_at_create_function(SqlLexer lexer);

// One statement of a message that may have several, without its semicolon.
struct StatementText {
  std::string_view text;  // empty if the message has no such statement, or its start cannot be found
  bool is_terminated;     // a semicolon follows it, so it is whole even if the message has been cut
};

// `index` counts from 0. Like the server, this does not count empty statements.
StatementText find_statement(std::string_view message, size_t index);

}  // namespace fastpaths

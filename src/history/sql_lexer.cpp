// Implements the lexer of sql_lexer.h. Each function below is given text that begins with a token of its
// kind, and returns the length of that token.
#include "history/sql_lexer.h"

#include <algorithm>

#include "board/fixed_text.h"

namespace fastpaths {
namespace {

constexpr size_t kNoEnd = std::string_view::npos;

char char_at(std::string_view text, size_t at) { return at < text.size() ? text[at] : '\0'; }
char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_space(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || is_newline(c); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '_' || (c & 0x80) != 0; }
bool is_letter_or_digit(char c) { return is_letter(c) || is_digit(c); }
bool is_identifier_char(char c) { return is_letter_or_digit(c) || c == '$'; }

size_t skip_while(std::string_view text, size_t at, bool (*is_wanted)(char)) {
  while (at < text.size() && is_wanted(text[at])) ++at;
  return at;
}

// Skips white space and the comments that begin with two dashes.
size_t skip_white_space(std::string_view text, size_t at) {
  at = skip_while(text, at, is_space);
  while (starts_with(text.substr(at), "--")) {
    at = skip_while(text, at, [](char c) { return !is_newline(c); });
    at = skip_while(text, at, is_space);
  }
  return at;
}

size_t block_comment_length(std::string_view text) {
  size_t depth = 0;
  size_t at = 0;
  while (at < text.size()) {
    const std::string_view pair = text.substr(at, 2);
    if (pair != "/*" && pair != "*/") {
      ++at;
      continue;
    }
    depth = pair == "/*" ? depth + 1 : depth - 1;
    at += 2;
    if (depth == 0) return at;
  }
  return kNoEnd;
}

size_t quoted_identifier_length(std::string_view text) {
  size_t closing = text.find('"', text.find('"') + 1);
  while (closing != kNoEnd && char_at(text, closing + 1) == '"') closing = text.find('"', closing + 2);
  return closing == kNoEnd ? kNoEnd : closing + 1;
}

// What a backslash and a doubled quote mean inside a string.
enum class Quoting {
  kBits,      // neither is special: B'…' and X'…'
  kStandard,  // a doubled quote is a quote: U&'…'
  kEscapes,   // a backslash escapes the next character too: E'…'
  kUnknown,   // standard_conforming_strings decides between the last two: '…'
};

// A string goes on after its closing quote if only white space with a newline lies before another quote.
// Returns the position of that quote, or kNoEnd.
size_t find_continuation(std::string_view text, size_t after_quote) {
  const size_t next = skip_white_space(text, after_quote);
  const std::string_view space = text.substr(after_quote, next - after_quote);
  const bool continues = char_at(text, next) == '\'' && std::any_of(space.begin(), space.end(), is_newline);
  return continues ? next : kNoEnd;
}

size_t string_length(std::string_view text, Quoting quoting) {
  const bool may_have_escapes = quoting == Quoting::kEscapes || quoting == Quoting::kUnknown;
  size_t at = text.find('\'') + 1;
  while (at < text.size()) {
    const char next = char_at(text, at + 1);
    if (text[at] == '\\' && may_have_escapes) {
      if (next == '\'' && quoting == Quoting::kUnknown) return kNoEnd;
      at += 2;
    } else if (text[at] != '\'') {
      ++at;
    } else if (next == '\'' && quoting != Quoting::kBits) {
      at += 2;
    } else {
      const size_t continuation = find_continuation(text, at + 1);
      if (continuation == kNoEnd) return at + 1;
      at = continuation + 1;
    }
  }
  return kNoEnd;
}

size_t dollar_string_length(std::string_view text, size_t tag_length) {
  const size_t closing = text.find(text.substr(0, tag_length), tag_length);
  return closing == kNoEnd ? kNoEnd : closing + tag_length;
}

// Letters after a number belong to it, as in 0x1F and 1_000.
size_t number_length(std::string_view text) {
  const auto is_decimal = [](char c) { return is_digit(c) || c == '_'; };
  size_t at = skip_while(text, 0, is_decimal);
  const bool is_range = starts_with(text.substr(at), "..");
  if (char_at(text, at) == '.' && !is_range) at = skip_while(text, at + 1, is_decimal);
  const char sign = char_at(text, at + 1);
  if (to_lower(char_at(text, at)) == 'e' && (sign == '+' || sign == '-')) at += 2;
  return skip_while(text, at, is_letter_or_digit);
}

struct Scanned {
  Token::Kind kind;
  size_t length;
};

Scanned scan_dollar(std::string_view text) {
  if (is_digit(char_at(text, 1))) return {Token::kParameter, skip_while(text, 1, is_digit)};
  const size_t tag_end = skip_while(text, 1, is_letter_or_digit);
  if (tag_end == text.size()) return {Token::kUnfinished, kNoEnd};
  if (text[tag_end] == '$') return {Token::kDollarString, dollar_string_length(text, tag_end + 1)};
  return {Token::kSymbol, 1};
}

Scanned scan_quoted_identifier(std::string_view text) {
  const size_t length = quoted_identifier_length(text);
  return {length == kNoEnd ? Token::kUnfinished : Token::kQuotedIdentifier, length};
}

Scanned scan(std::string_view text) {
  const char first = to_lower(text[0]);
  const char second = char_at(text, 1);
  if (first == '\'') return {Token::kString, string_length(text, Quoting::kUnknown)};
  if (first == '"') return scan_quoted_identifier(text);
  if (first == '$') return scan_dollar(text);
  if (second == '\'') {
    if (first == 'e') return {Token::kString, string_length(text, Quoting::kEscapes)};
    if (first == 'n') return {Token::kString, string_length(text, Quoting::kUnknown)};
    if (first == 'b' || first == 'x') return {Token::kString, string_length(text, Quoting::kBits)};
  }
  if (first == 'u' && second == '&') {
    if (char_at(text, 2) == '\'') return {Token::kString, string_length(text, Quoting::kStandard)};
    if (char_at(text, 2) == '"') return scan_quoted_identifier(text);
  }
  if (is_letter(first)) return {Token::kWord, skip_while(text, 0, is_identifier_char)};
  if (first == '.' && second == '.') return {Token::kSymbol, 2};
  if (is_digit(first) || (first == '.' && is_digit(second))) return {Token::kNumber, number_length(text)};
  return {Token::kSymbol, 1};
}

// Reads one statement and its semicolon. The text is empty for an empty statement.
//
// A semicolon does not end a statement inside parentheses, as in CREATE RULE, or inside BEGIN ATOMIC … END.
StatementText read_statement(SqlLexer& lexer) {
  const std::string_view start = lexer.rest();
  const bool may_have_block = is_at_create_function(lexer);
  int parentheses = 0;
  bool is_in_block = false;
  Token previous;
  for (Token token = lexer.next(); token.kind != Token::kEnd; token = lexer.next()) {
    if (token.is_symbol(';') && parentheses <= 0 && !is_in_block) {
      const bool is_empty = previous.kind == Token::kEnd;
      return {start.substr(0, is_empty ? 0 : token.text.data() - start.data()), true};
    }
    if (token.is_symbol('(')) ++parentheses;
    if (token.is_symbol(')')) --parentheses;
    const bool begins_block = token.is_keyword("atomic") && previous.is_keyword("begin");
    if (begins_block && may_have_block && parentheses == 0) is_in_block = true;
    // The END of such a block follows a statement, unlike the END of a CASE.
    const bool follows_statement = previous.is_symbol(';') || previous.is_keyword("atomic");
    if (token.is_keyword("end") && follows_statement) is_in_block = false;
    previous = token;
  }
  return {previous.kind == Token::kEnd ? "" : start, false};
}

bool is_same_letter(char written, char in_lower_case) { return to_lower(written) == in_lower_case; }

}  // namespace

bool contains_in_any_case(std::string_view text, std::string_view part) {
  return std::search(text.begin(), text.end(), part.begin(), part.end(), is_same_letter) != text.end();
}

bool Token::is_keyword(std::string_view keyword) const {
  return kind == kWord &&
         std::equal(text.begin(), text.end(), keyword.begin(), keyword.end(), is_same_letter);
}

std::string_view Token::dollar_quoted_text() const {
  const size_t tag_length = text.find('$', 1) + 1;
  return text.substr(tag_length, is_open ? kNoEnd : text.size() - 2 * tag_length);
}

Token SqlLexer::next() {
  const size_t size_before = rest_.size();
  rest_.remove_prefix(skip_white_space(rest_, 0));
  while (starts_with(rest_, "/*")) {
    const size_t comment = block_comment_length(rest_);
    if (comment == kNoEnd) break;
    rest_.remove_prefix(skip_white_space(rest_, comment));
  }

  Token token;
  token.follows_space = rest_.size() != size_before;
  if (rest_.empty()) return token;
  const Scanned scanned = starts_with(rest_, "/*") ? Scanned{Token::kUnfinished, kNoEnd} : scan(rest_);
  token.kind = scanned.kind;
  token.is_open = scanned.length == kNoEnd;
  token.text = rest_.substr(0, scanned.length);
  rest_.remove_prefix(token.text.size());
  return token;
}

bool is_at_create_function(SqlLexer lexer) {
  if (!lexer.next().is_keyword("create")) return false;
  Token object = lexer.next();
  if (object.is_keyword("or") && lexer.next().is_keyword("replace")) object = lexer.next();
  return object.is_keyword("function") || object.is_keyword("procedure");
}

StatementText find_statement(std::string_view message, size_t index) {
  SqlLexer lexer(message);
  size_t seen = 0;
  while (!lexer.rest().empty()) {
    StatementText statement = read_statement(lexer);
    if (statement.text.empty()) continue;
    if (seen == index) {
      statement.text.remove_prefix(skip_while(statement.text, 0, is_space));
      return statement;
    }
    ++seen;
  }
  return {};
}

}  // namespace fastpaths

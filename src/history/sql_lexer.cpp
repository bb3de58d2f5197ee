// Splits SQL text into tokens, and a message (a client's query string) into statements. Each function named
// ..._length() is given text that begins with a token of its kind, and returns the length of that token or
// kNoEnd.
#include "history/sql_lexer.h"

#include <algorithm>

#include "board/fixed_text.h"

namespace fastpaths {
namespace {

// The length of a token whose end cannot be found.
constexpr size_t kNoEnd = std::string_view::npos;

// Returns NUL beyond the end of the text.
char char_at(std::string_view text, size_t position) {
  return position < text.size() ? text[position] : '\0';
}
char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_space(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || is_newline(c); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_non_ascii(char c) { return (c & 0x80) != 0; }

// As in scan.l, an underscore and any byte of a multibyte character count as letters.
bool is_letter(char c) { return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '_' || is_non_ascii(c); }
bool is_letter_or_digit(char c) { return is_letter(c) || is_digit(c); }
bool is_identifier_char(char c) { return is_letter_or_digit(c) || c == '$'; }

// Returns the first position, from `position` on, whose character does not match.
size_t skip_while(std::string_view text, size_t position, bool (*matches)(char)) {
  while (position < text.size() && matches(text[position])) ++position;
  return position;
}

// Skips white space and the comments that begin with two dashes.
size_t skip_white_space(std::string_view text, size_t position) {
  position = skip_while(text, position, is_space);
  while (starts_with(text.substr(position), "--")) {
    position = skip_while(text, position, [](char c) { return !is_newline(c); });
    position = skip_while(text, position, is_space);
  }
  return position;
}

// Block comments can be nested.
size_t block_comment_length(std::string_view text) {
  size_t depth = 0;
  size_t position = 0;
  while (position < text.size()) {
    const std::string_view pair = text.substr(position, 2);
    if (pair != "/*" && pair != "*/") {
      ++position;
      continue;
    }
    depth = pair == "/*" ? depth + 1 : depth - 1;
    position += 2;
    if (depth == 0) return position;
  }
  return kNoEnd;
}

// The identifier may have the prefix U&. A doubled quote inside it does not end it.
size_t quoted_identifier_length(std::string_view text) {
  const size_t opening = text.find('"');
  size_t closing = text.find('"', opening + 1);
  while (closing != kNoEnd && char_at(text, closing + 1) == '"') closing = text.find('"', closing + 2);
  return closing == kNoEnd ? kNoEnd : closing + 1;
}

// What a backslash and a doubled quote mean inside a string.
enum class Quoting {
  kBits,      // neither is special: B'…' and X'…'
  kStandard,  // a doubled quote stands for one quote: U&'…'
  kEscapes,   // in addition, a backslash escapes the next character: E'…'
  kUnknown,   // standard_conforming_strings decides between kStandard and kEscapes: '…'
};

// SQL joins two strings that are separated only by white space that includes a newline. Returns the position
// of the second string's opening quote, or kNoEnd if no such string follows.
size_t find_continuation(std::string_view text, size_t after_quote) {
  const size_t next = skip_white_space(text, after_quote);
  const std::string_view space = text.substr(after_quote, next - after_quote);
  const bool continues = char_at(text, next) == '\'' && std::any_of(space.begin(), space.end(), is_newline);
  return continues ? next : kNoEnd;
}

size_t string_length(std::string_view text, Quoting quoting) {
  const bool may_have_escapes = quoting == Quoting::kEscapes || quoting == Quoting::kUnknown;
  size_t position = text.find('\'') + 1;
  while (position < text.size()) {
    const char next = char_at(text, position + 1);
    if (text[position] == '\\' && may_have_escapes) {
      // Whether \' ends the string depends on standard_conforming_strings, so the end is not known.
      if (next == '\'' && quoting == Quoting::kUnknown) return kNoEnd;
      position += 2;
    } else if (text[position] != '\'') {
      ++position;
    } else if (next == '\'' && quoting != Quoting::kBits) {
      position += 2;
    } else {
      const size_t continuation = find_continuation(text, position + 1);
      if (continuation == kNoEnd) return position + 1;
      position = continuation + 1;
    }
  }
  return kNoEnd;
}

size_t dollar_string_length(std::string_view text, size_t tag_length) {
  const size_t closing = text.find(text.substr(0, tag_length), tag_length);
  return closing == kNoEnd ? kNoEnd : closing + tag_length;
}

// Letters and underscores after the digits are part of the number, as in 0x1F and 1_000.
size_t number_length(std::string_view text) {
  const auto is_decimal = [](char c) { return is_digit(c) || c == '_'; };
  size_t position = skip_while(text, 0, is_decimal);
  // The two dots of a PL/pgSQL range, as in 1..10, are not a decimal point.
  const bool is_range = starts_with(text.substr(position), "..");
  if (char_at(text, position) == '.' && !is_range) position = skip_while(text, position + 1, is_decimal);
  const char sign = char_at(text, position + 1);
  const bool has_signed_exponent = to_lower(char_at(text, position)) == 'e' && (sign == '+' || sign == '-');
  if (has_signed_exponent) position += 2;
  return skip_while(text, position, is_letter_or_digit);
}

struct KindAndLength {
  Token::Kind kind;
  size_t length;
};

// A dollar sign can begin a parameter or a dollar-quoted string.
KindAndLength scan_dollar(std::string_view text) {
  if (is_digit(char_at(text, 1))) return {Token::kParameter, skip_while(text, 1, is_digit)};
  const size_t tag_end = skip_while(text, 1, is_letter_or_digit);
  if (tag_end == text.size()) return {Token::kUnfinished, kNoEnd};
  if (text[tag_end] == '$') return {Token::kDollarString, dollar_string_length(text, tag_end + 1)};
  return {Token::kSymbol, /*length=*/1};
}

KindAndLength scan_quoted_identifier(std::string_view text) {
  const size_t length = quoted_identifier_length(text);
  return {length == kNoEnd ? Token::kUnfinished : Token::kQuotedIdentifier, length};
}

// Recognizes the token with which the text begins.
KindAndLength scan_token(std::string_view text) {
  // The caller has skipped all complete comments.
  if (starts_with(text, "/*")) return {Token::kUnfinished, kNoEnd};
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
  if (first == '.' && second == '.') return {Token::kSymbol, /*length=*/2};
  if (is_digit(first) || (first == '.' && is_digit(second))) return {Token::kNumber, number_length(text)};
  return {Token::kSymbol, /*length=*/1};
}

// Reads one statement and its semicolon. For an empty statement, the returned text is empty.
//
// A semicolon does not end a statement inside parentheses, as in CREATE RULE, or inside BEGIN ATOMIC … END.
StatementText read_statement(SqlLexer& lexer) {
  const std::string_view start = lexer.remaining();
  const bool is_create_function = is_at_create_function(lexer);
  int parenthesis_depth = 0;
  bool is_in_atomic_block = false;
  Token previous;
  for (Token token = lexer.next(); token.kind != Token::kEnd; token = lexer.next()) {
    if (token.is_symbol(';') && parenthesis_depth <= 0 && !is_in_atomic_block) {
      const bool is_empty = previous.kind == Token::kEnd;
      const size_t length = is_empty ? 0 : token.text.data() - start.data();
      return {start.substr(0, length), /*is_terminated=*/true};
    }
    if (token.is_symbol('(')) ++parenthesis_depth;
    if (token.is_symbol(')')) --parenthesis_depth;
    const bool begins_atomic_block = token.is_keyword("atomic") && previous.is_keyword("begin");
    if (begins_atomic_block && is_create_function && parenthesis_depth == 0) is_in_atomic_block = true;
    // The END of an atomic block follows a semicolon or ATOMIC. The END of a CASE expression never does.
    const bool follows_statement = previous.is_symbol(';') || previous.is_keyword("atomic");
    if (token.is_keyword("end") && follows_statement) is_in_atomic_block = false;
    previous = token;
  }
  const bool is_empty = previous.kind == Token::kEnd;
  return {is_empty ? "" : start, /*is_terminated=*/false};
}

bool equals_ignoring_case(char any_case, char lower_case) { return to_lower(any_case) == lower_case; }

}  // namespace

bool contains_ignoring_case(std::string_view text, std::string_view part) {
  return std::search(text.begin(), text.end(), part.begin(), part.end(), equals_ignoring_case) != text.end();
}

bool Token::is_keyword(std::string_view keyword) const {
  return kind == kWord &&
         std::equal(text.begin(), text.end(), keyword.begin(), keyword.end(), equals_ignoring_case);
}

std::string_view Token::dollar_quoted_text() const {
  const size_t tag_length = text.find('$', 1) + 1;
  if (is_unterminated) return text.substr(tag_length);
  return text.substr(tag_length, text.size() - 2 * tag_length);
}

Token SqlLexer::next() {
  const size_t size_before = remaining_.size();
  remaining_.remove_prefix(skip_white_space(remaining_, 0));
  while (starts_with(remaining_, "/*")) {
    const size_t comment_length = block_comment_length(remaining_);
    if (comment_length == kNoEnd) break;
    remaining_.remove_prefix(skip_white_space(remaining_, comment_length));
  }

  Token token;
  token.follows_space = remaining_.size() != size_before;
  if (remaining_.empty()) return token;
  const KindAndLength scanned = scan_token(remaining_);
  token.kind = scanned.kind;
  token.is_unterminated = scanned.length == kNoEnd;
  token.text = remaining_.substr(0, scanned.length);
  remaining_.remove_prefix(token.text.size());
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
  size_t statement_count = 0;
  while (!lexer.remaining().empty()) {
    StatementText statement = read_statement(lexer);
    if (statement.text.empty()) continue;
    if (statement_count == index) {
      statement.text.remove_prefix(skip_while(statement.text, 0, is_space));
      return statement;
    }
    ++statement_count;
  }
  return {};
}

}  // namespace fastpaths

// Implements normalize.h in three parts: the output buffer, the recognition of constants and of function
// bodies, and the loop over the tokens.
#include "history/normalize.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "history/sql_lexer.h"

namespace fastpaths {
namespace {

constexpr std::string_view kEllipsis = "...";

// ---- The output ----

// Collects tokens in a buffer. It also hashes those for which there is no room.
class Output {
 public:
  Output(char* buffer, size_t capacity) : buffer_(buffer), capacity_(capacity) {}

  void write(std::string_view token, bool follows_space) {
    if (follows_space && !is_empty_) append(" ");
    append(token);
    is_empty_ = false;
    const bool leaves_room_for_ellipsis = size_ + 1 + kEllipsis.size() <= capacity_;
    if (!is_full_ && leaves_room_for_ellipsis) size_before_ellipsis_ = size_;
  }

  void mark_as_cut() {
    const bool is_marked_already = trailing_dots_ >= kEllipsis.size();
    if (!is_marked_already) write(kEllipsis, true);
  }

  NormalizedText finish() {
    const uint64_t hash = hash_ | 1;
    if (is_full_) {
      is_full_ = false;
      size_ = size_before_ellipsis_;
      if (size_ != 0) append(" ");
      append(kEllipsis);
    }
    return {{buffer_, size_}, hash};
  }

 private:
  // The hash is FNV-1a. Recordings store it, so it must be the same on every machine.
  void append(std::string_view bytes) {
    for (const char byte : bytes) {
      hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
      trailing_dots_ = byte == '.' ? trailing_dots_ + 1 : 0;
    }
    is_full_ = is_full_ || bytes.size() > capacity_ - size_;
    if (!is_full_) size_ += bytes.copy(buffer_ + size_, bytes.size());
  }

  char* buffer_;
  size_t capacity_;
  size_t size_ = 0;
  size_t size_before_ellipsis_ = 0;
  size_t trailing_dots_ = 0;
  bool is_empty_ = true;
  bool is_full_ = false;
  uint64_t hash_ = 0xcbf29ce484222325;
};

// ---- Constants ----

bool is_any_keyword(const Token& token, std::initializer_list<std::string_view> keywords) {
  const auto is_it = [&](std::string_view keyword) { return token.is_keyword(keyword); };
  return std::any_of(keywords.begin(), keywords.end(), is_it);
}

// Whether a value must come after this token. There a minus is a sign, and NULL is not part of IS NULL.
bool expects_value(const Token& previous) {
  if (previous.kind == Token::kSymbol) return previous.text.find_first_of("([,=<>+*/") == 0;
  return is_any_keyword(previous, {"select", "then", "else"});
}

// Reads the rest of a literal that begins with `token`, which has been read. False if it begins none.
bool read_literal(const Token& token, const Token& previous, SqlLexer& lexer) {
  if (token.is_string() || token.kind == Token::kNumber) return true;
  if (is_any_keyword(token, {"true", "false", "null"})) return expects_value(previous);
  if (!token.is_symbol('-') || !expects_value(previous)) return false;
  const Token number = lexer.peek();
  if (number.kind != Token::kNumber || number.follows_space) return false;
  lexer.next();
  return true;
}

bool read_symbol(SqlLexer& lexer, char symbol) {
  SqlLexer ahead = lexer;
  if (!ahead.next().is_symbol(symbol)) return false;
  lexer = ahead;
  return true;
}

// An undoubled quote, as in 'O'Brien', ends a string early. What follows it is then part of a literal that
// looks like SQL. A body is not parsed with its statement, so there less is taken on trust.
bool is_followed_by_stray_text(const Token& literal, const SqlLexer& lexer, bool is_body) {
  const Token next = lexer.peek();
  if (!literal.is_string() || next.follows_space || next.kind == Token::kEnd) return false;
  if (next.kind != Token::kSymbol) return true;
  return is_body && next.text.find_first_of(",);]:|") != 0;
}

// Reads a cast to a type whose name is one word, such as ::uuid.
void read_cast(SqlLexer& lexer) {
  SqlLexer ahead = lexer;
  for (int colon = 0; colon < 2; ++colon)
    if (!read_symbol(ahead, ':')) return;
  const bool is_word = ahead.next().kind == Token::kWord;
  if (is_word && ahead.peek().kind != Token::kWord) lexer = ahead;
}

// Reads a literal, and its cast if it has one.
bool read_value(SqlLexer& lexer) {
  const Token comma{Token::kSymbol, ","};
  const Token first = lexer.next();
  if (!read_literal(first, comma, lexer) || first.is_open || is_followed_by_stray_text(first, lexer, false))
    return false;
  read_cast(lexer);
  return true;
}

// Reads one value, or a row of values in parentheses.
bool read_list_item(SqlLexer& lexer) {
  if (!read_symbol(lexer, '(')) return read_value(lexer);
  do {
    if (!read_value(lexer)) return false;
  } while (read_symbol(lexer, ','));
  return read_symbol(lexer, ')');
}

// Items of a list that follow each other and hold only constants.
struct ConstantList {
  size_t items;
  const char* end_of_first;
  SqlLexer after_last;
};

ConstantList read_constant_list(SqlLexer lexer) {
  ConstantList list{0, nullptr, lexer};
  while (read_list_item(lexer)) {
    // In "1, 2 + x" the 2 is only the beginning of an item.
    const Token next = lexer.peek();
    const bool is_operand = next.kind == Token::kSymbol && next.text.find_first_of(",)];") != 0;
    if (is_operand) break;
    if (list.items == 0) list.end_of_first = lexer.rest().data();
    ++list.items;
    list.after_last = lexer;
    if (!read_symbol(lexer, ',')) break;
  }
  return list;
}

// Notices a password that lacks its quotes, or has double ones, in CREATE ROLE or ALTER ROLE.
class PasswordWatch {
 public:
  bool is_password(const Token& token, const Token& previous) {
    if (previous.is_symbol(';')) is_about_role_ = false;
    if (is_any_keyword(previous, {"create", "alter"}) && is_any_keyword(token, {"role", "user", "group"}))
      is_about_role_ = true;
    if (!is_about_role_ || !previous.is_keyword("password")) return false;
    const bool is_value = token.is_string() || token.kind == Token::kParameter || token.is_keyword("null");
    const bool ends_clause = token.is_symbol(';') || token.is_symbol(',') || token.is_symbol(')');
    return !is_value && !ends_clause;
  }

 private:
  bool is_about_role_ = false;
};

// ---- Function bodies ----

bool names_sql(Token language) {
  // Only a normalized text has a placeholder here, and it has a body only if that was in SQL.
  if (language.kind == Token::kParameter) return true;
  if (language.kind == Token::kString || language.kind == Token::kQuotedIdentifier)
    language = SqlLexer(language.text.substr(1, language.text.size() - 2)).next();
  return is_any_keyword(language, {"sql", "plpgsql"});
}

// Perl has BEGIN too, but follows it with a brace.
bool begins_like_plpgsql(std::string_view body) {
  SqlLexer lexer(body);
  const Token first = lexer.next();
  const Token second = lexer.next();
  const bool may_be_label =
      first.is_symbol('<') && second.is_symbol('<') && lexer.next().kind == Token::kWord;
  if (may_be_label) return lexer.next().is_symbol('>');
  return is_any_keyword(first, {"begin", "declare"}) && second.kind != Token::kSymbol;
}

// Returns where the dollar-quoted body of a statement begins, if it has one in SQL or PL/pgSQL. Other
// languages have other strings and comments, which the lexer would take for identifiers.
const char* find_sql_body(SqlLexer lexer) {
  const bool is_do = lexer.peek().is_keyword("do");
  if (!is_do && !is_at_create_function(lexer)) return nullptr;

  Token body;
  std::optional<bool> is_language_sql;
  int parentheses = 0;
  Token previous;
  for (Token token = lexer.next(); token.kind != Token::kEnd && !token.is_symbol(';'); token = lexer.next()) {
    if (token.is_symbol('(')) ++parentheses;
    if (token.is_symbol(')')) --parentheses;
    if (parentheses == 0 && previous.is_keyword("language"))
      is_language_sql = is_language_sql.value_or(true) && names_sql(token);
    else if (parentheses == 0 && token.kind == Token::kDollarString && (is_do || previous.is_keyword("as")))
      body = token;
    previous = token;
  }
  if (body.kind == Token::kEnd) return nullptr;
  // The LANGUAGE clause may be in a part of the text that has been cut off.
  const bool is_sql = is_language_sql ? *is_language_sql : begins_like_plpgsql(body.dollar_quoted_text());
  return is_sql ? body.text.data() : nullptr;
}

// ---- The loop over the tokens ----

class Normalizer {
 public:
  Normalizer(Output& output, uint64_t first_number) : output_(output), next_number_(first_number) {}

  // Writes one or more statements.
  void write(std::string_view text, bool is_cut) {
    if (!write_tokens(text, is_cut, false)) output_.mark_as_cut();
  }

  uint32_t highest_parameter() const { return highest_parameter_; }

 private:
  // Returns whether the text was written to its real end.
  bool write_tokens(std::string_view text, bool is_cut, bool is_body) {
    SqlLexer lexer(text);
    const char* body = nullptr;
    Token previous;
    Token before_previous;
    PasswordWatch passwords;
    std::optional<ConstantList> list;  // the one whose first item is being written
    std::optional<ConstantList> rows;  // likewise, if its items are rows that may hold a list in turn
    while (true) {
      const SqlLexer at_token = lexer;
      const Token token = lexer.next();
      if (token.kind == Token::kEnd) return !is_cut;
      if (token.kind == Token::kUnfinished || passwords.is_password(token, previous)) return false;
      // The text may end in the middle of a name, or even of a character.
      if (is_cut && lexer.rest().empty() && token.kind == Token::kWord) return false;
      if (!is_body && token.is_symbol(';') && is_only_semicolons(lexer)) return !is_cut;

      const bool starts_statement = previous.kind == Token::kEnd || previous.is_symbol(';');
      if (!is_body && starts_statement) body = find_sql_body(at_token);
      std::optional<ConstantList>& started = token.is_symbol('(') ? rows : list;
      if (!started) started = find_list_to_shorten(at_token, token, previous, before_previous);

      if (token.text.data() == body) {
        if (!write_body(token)) return false;
      } else if (read_literal(token, previous, lexer)) {
        write_placeholder(token);
        if (token.is_open || is_followed_by_stray_text(token, lexer, is_body)) return false;
      } else {
        write_as_it_is(token);
      }
      skip_later_items(list, lexer);
      skip_later_items(rows, lexer);
      before_previous = previous;
      previous = token;
    }
  }

  static bool is_only_semicolons(SqlLexer& lexer) {
    while (read_symbol(lexer, ';')) {
    }
    return lexer.peek().kind == Token::kEnd;
  }

  // Two constants are shortened only where a list can have any length. Elsewhere they are more often the
  // arguments of a function.
  static std::optional<ConstantList> find_list_to_shorten(const SqlLexer& at_token, const Token& token,
                                                          const Token& previous,
                                                          const Token& before_previous) {
    const bool is_row = token.is_symbol('(');
    const bool starts_item = expects_value(previous) || previous.is_keyword("values");
    if (!starts_item) return std::nullopt;
    const bool is_in_list = previous.is_symbol('(') && before_previous.is_keyword("in");
    const size_t fewest_items = is_row || is_in_list || previous.is_symbol('[') ? 2 : 3;
    const ConstantList list = read_constant_list(at_token);
    return list.items >= fewest_items ? std::optional(list) : std::nullopt;
  }

  void skip_later_items(std::optional<ConstantList>& list, SqlLexer& lexer) {
    if (!list || lexer.rest().data() < list->end_of_first) return;
    output_.write(",", false);
    output_.write(kEllipsis, true);
    lexer = list->after_last;
    list.reset();
    last_ = Last::kOther;
  }

  bool write_body(const Token& token) {
    output_.write("$$", true);
    last_ = Last::kQuoteOfBody;
    if (!write_tokens(token.dollar_quoted_text(), token.is_open, true)) return false;
    output_.write("$$", true);
    last_ = Last::kQuoteOfBody;
    return true;
  }

  void write_placeholder(const Token& literal) {
    std::array<char, 24> text{'$'};
    const char* end = std::to_chars(text.data() + 1, text.data() + text.size(), next_number_).ptr;
    ++next_number_;
    const bool needs_space = literal.follows_space || last_ != Last::kOther;
    output_.write({text.data(), static_cast<size_t>(end - text.data())}, needs_space);
    last_ = Last::kPlaceholder;
  }

  void write_as_it_is(const Token& token) {
    if (token.kind == Token::kParameter) {
      uint32_t number = 0;
      std::from_chars(token.text.data() + 1, token.text.data() + token.text.size(), number);
      highest_parameter_ = std::max(highest_parameter_, number);
    }
    const bool is_word = token.kind == Token::kWord;
    const bool would_join = is_word && (last_ == Last::kPlaceholder || last_ == Last::kQuoteOfBody);
    output_.write(token.text, token.follows_space || would_join);
    last_ = is_word || token.is_symbol('$') ? Last::kWord : Last::kOther;
  }

  // What was written last. It decides whether the next token needs a blank to stay a token of its own.
  enum class Last { kWord, kPlaceholder, kQuoteOfBody, kOther };

  Output& output_;
  uint64_t next_number_;
  uint32_t highest_parameter_ = 0;
  Last last_ = Last::kOther;
};

uint32_t find_highest_parameter(std::string_view statement, bool is_cut) {
  if (statement.find('$') == std::string_view::npos) return 0;
  Output discarded(nullptr, 0);
  Normalizer dry_run(discarded, 1);
  dry_run.write(statement, is_cut);
  return dry_run.highest_parameter();
}

}  // namespace

NormalizedText normalize(std::string_view statement, bool is_cut, char* buffer, size_t size) {
  Output output(buffer, size);
  const uint64_t first_number = uint64_t{find_highest_parameter(statement, is_cut)} + 1;
  Normalizer(output, first_number).write(statement, is_cut);
  return output.finish();
}

std::string_view certain_part_of_failed(std::string_view statement) {
  SqlLexer lexer(statement);
  Token token = lexer.next();
  while (token.kind != Token::kEnd && !token.is_string()) token = lexer.next();
  const bool is_last_token = token.kind == Token::kString && lexer.peek().kind == Token::kEnd;
  if (token.kind == Token::kEnd || is_last_token) return statement;
  const size_t opening_quote = token.kind == Token::kString ? token.text.find('\'') : token.text.find('$', 1);
  return statement.substr(0, token.text.data() - statement.data() + opening_quote + 1);
}

// A URI or the argument of a procedure can be a password without that word. The text may have several
// statements, because 0.2.0 stored whole messages.
bool query_id_may_reveal_password(std::string_view text) {
  const bool mentions_password = contains_in_any_case(text, "password") || contains_in_any_case(text, "://");
  if (!mentions_password && !contains_in_any_case(text, "call")) return false;
  SqlLexer lexer(text);
  bool is_at_start = true;
  bool may_hold_password = false;
  for (Token token = lexer.next(); token.kind != Token::kEnd; token = lexer.next()) {
    if (is_at_start) {
      const bool is_utility = is_any_keyword(token, {"create", "alter", "do", "copy", "set"});
      may_hold_password = token.is_keyword("call") || (is_utility && mentions_password);
    }
    if (may_hold_password && token.is_string()) return true;
    is_at_start = token.is_symbol(';');
  }
  return false;
}

uint64_t hash_of_text(std::string_view text) {
  Output output(nullptr, 0);
  output.write(text, false);
  return output.finish().hash;
}

}  // namespace fastpaths

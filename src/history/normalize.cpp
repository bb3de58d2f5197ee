// Normalizes a statement by copying its tokens to a buffer, with a placeholder for each literal.
//
// The functions named try_read_...() advance the lexer past what they recognize, and return whether they
// recognized it.
#include "history/normalize.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "history/select_lists.h"

namespace fastpaths {
namespace {

constexpr std::string_view kEllipsis = "...";

// ---- The output ----

// Collects tokens in a buffer, and hashes them. Tokens that do not fit into the buffer are still hashed.
class TokenWriter {
 public:
  TokenWriter(char* buffer, size_t capacity) : buffer_(buffer), capacity_(capacity) {}

  void write(std::string_view token, bool with_space_before) {
    if (is_eliding_) return;
    if (with_space_before && !is_empty_) append(" ");
    append(token);
    is_empty_ = false;
    const size_t space_and_ellipsis = 1 + kEllipsis.size();
    const bool leaves_room_for_ellipsis = size_ + space_and_ellipsis <= capacity_;
    if (!is_full_ && leaves_room_for_ellipsis) size_before_ellipsis_ = size_;
  }

  // An ellipsis replaces the tokens that are written between these two calls.
  void start_eliding() {
    write(kEllipsis, /*with_space_before=*/true);
    is_eliding_ = true;
  }
  void stop_eliding() { is_eliding_ = false; }
  bool is_eliding() const { return is_eliding_; }

  bool is_full() const { return is_full_; }

  // Ends the text with an ellipsis, unless it already ends with one.
  void mark_as_truncated() {
    if (trailing_dots_ < kEllipsis.size()) write(kEllipsis, /*with_space_before=*/true);
  }

  // If some tokens did not fit, this replaces the end of the text with an ellipsis.
  NormalizedText finish() {
    // The hash is taken first, so that it does not depend on the size of the buffer.
    const uint64_t nonzero_hash = hash_ | 1;
    if (is_full_) {
      is_full_ = false;
      size_ = size_before_ellipsis_;
      if (size_ != 0) append(" ");
      append(kEllipsis);
    }
    return {{buffer_, size_}, nonzero_hash};
  }

 private:
  // The hash is FNV-1a. The files of pg_fastps --record store it, so it must be the same on every machine.
  static constexpr uint64_t kFnvOffsetBasis = 0xcbf29ce484222325;
  static constexpr uint64_t kFnvPrime = 0x100000001b3;

  void append(std::string_view bytes) {
    for (const char byte : bytes) {
      hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * kFnvPrime;
      trailing_dots_ = byte == '.' ? trailing_dots_ + 1 : 0;
    }
    if (bytes.size() > capacity_ - size_) is_full_ = true;
    if (!is_full_) size_ += bytes.copy(buffer_ + size_, bytes.size());
  }

  char* buffer_;
  size_t capacity_;
  size_t size_ = 0;
  size_t size_before_ellipsis_ = 0;  // the end of the last token after which " ..." still fits
  size_t trailing_dots_ = 0;
  bool is_empty_ = true;
  bool is_full_ = false;
  bool is_eliding_ = false;
  uint64_t hash_ = kFnvOffsetBasis;
};

// ---- Literals ----

bool is_any_keyword(const Token& token, std::initializer_list<std::string_view> keywords) {
  return std::any_of(keywords.begin(), keywords.end(),
                     [&](std::string_view keyword) { return token.is_keyword(keyword); });
}

bool is_any_symbol(const Token& token, std::string_view symbols) {
  return token.kind == Token::kSymbol && symbols.find(token.text[0]) != std::string_view::npos;
}

// Whether a value must follow this token. In that position a minus is a sign rather than a subtraction, and
// NULL is a literal rather than part of IS NULL.
bool expects_value(const Token& previous) {
  return is_any_symbol(previous, "([,=<>+*/") || is_any_keyword(previous, {"select", "then", "else"});
}

// Returns whether `token`, which has just been read, begins a literal. For a negative number, this also reads
// the digits after the minus.
bool try_read_rest_of_literal(const Token& token, const Token& previous, SqlLexer& lexer) {
  if (token.is_string() || token.kind == Token::kNumber) return true;
  if (is_any_keyword(token, {"true", "false", "null"})) return expects_value(previous);
  if (!token.is_symbol('-') || !expects_value(previous)) return false;
  const Token number = lexer.peek();
  if (number.kind != Token::kNumber || number.follows_space) return false;
  lexer.next();
  return true;
}

bool try_read_symbol(SqlLexer& lexer, char symbol) {
  SqlLexer lookahead = lexer;
  if (!lookahead.next().is_symbol(symbol)) return false;
  lexer = lookahead;
  return true;
}

// A quote that should have been doubled, as in 'O'Brien', ends a string early. The remainder of the string
// then looks like SQL, and must not be stored. This returns whether the token directly after a string
// suggests that mistake.
bool is_followed_by_stray_text(const Token& literal, const SqlLexer& lexer, bool is_function_body) {
  const Token next = lexer.peek();
  if (!literal.is_string() || next.follows_space || next.kind == Token::kEnd) return false;
  if (next.kind != Token::kSymbol) return true;
  // The server does not parse a function body together with its statement, so the mistake is more likely
  // there. In a body, we accept only a few symbols directly after a string.
  return is_function_body && !is_any_symbol(next, ",);]:|");
}

// ---- Lists of constants ----

// Skips a cast to a type whose name is one word, such as ::uuid.
void skip_cast(SqlLexer& lexer) {
  SqlLexer lookahead = lexer;
  for (int colon = 0; colon < 2; ++colon) {
    if (!try_read_symbol(lookahead, ':')) return;
  }
  const Token type_name = lookahead.next();
  if (type_name.kind == Token::kWord && lookahead.peek().kind != Token::kWord) lexer = lookahead;
}

// Reads a literal in a list, and its cast if it has one. After a failure, the lexer's position is undefined.
bool try_read_constant(SqlLexer& lexer) {
  const Token comma{Token::kSymbol, ","};
  const Token token = lexer.next();
  if (!try_read_rest_of_literal(token, /*previous=*/comma, lexer)) return false;
  if (token.is_unterminated || is_followed_by_stray_text(token, lexer, /*is_function_body=*/false))
    return false;
  skip_cast(lexer);
  return true;
}

// Reads one constant, or a row of constants in parentheses.
bool try_read_list_item(SqlLexer& lexer) {
  if (!try_read_symbol(lexer, '(')) return try_read_constant(lexer);
  do {
    if (!try_read_constant(lexer)) return false;
  } while (try_read_symbol(lexer, ','));
  return try_read_symbol(lexer, ')');
}

// Consecutive items of a list that contain only constants.
struct ConstantList {
  size_t item_count;
  const char* end_of_first_item;
  SqlLexer after_last_item;
};

ConstantList read_constant_list(SqlLexer lexer) {
  ConstantList list{/*item_count=*/0, /*end_of_first_item=*/nullptr, /*after_last_item=*/lexer};
  while (try_read_list_item(lexer)) {
    // In "1, 2 + x" the 2 is only the beginning of an item.
    const Token next = lexer.peek();
    const bool is_followed_by_operator = next.kind == Token::kSymbol && !is_any_symbol(next, ",)];");
    if (is_followed_by_operator) break;
    if (list.item_count == 0) list.end_of_first_item = lexer.remaining().data();
    ++list.item_count;
    list.after_last_item = lexer;
    if (!try_read_symbol(lexer, ',')) break;
  }
  return list;
}

// A token and the two tokens before it.
struct RecentTokens {
  Token current;
  Token previous;
  Token before_previous;

  void advance(const Token& next) {
    before_previous = previous;
    previous = current;
    current = next;
  }
};

// Returns the list that begins at the current token, if it is long enough to be shortened. Two items are
// enough in a list of rows, an IN list or an array. Elsewhere three are needed, because two constants are
// usually the arguments of a function.
std::optional<ConstantList> find_list_to_shorten(const SqlLexer& before_token, const RecentTokens& tokens) {
  const bool starts_item = expects_value(tokens.previous) || tokens.previous.is_keyword("values");
  if (!starts_item) return std::nullopt;
  const bool is_row = tokens.current.is_symbol('(');
  const bool is_list_after_in_keyword =
      tokens.previous.is_symbol('(') && tokens.before_previous.is_keyword("in");
  const bool is_array = tokens.previous.is_symbol('[');
  const size_t min_items = is_row || is_list_after_in_keyword || is_array ? 2 : 3;
  const ConstantList list = read_constant_list(before_token);
  return list.item_count >= min_items ? std::optional(list) : std::nullopt;
}

// ---- Passwords ----

// Detects a password in CREATE ROLE or ALTER ROLE that was written by mistake in double quotes or without
// quotes. Such a password would otherwise be kept as an identifier.
class UnquotedPasswordDetector {
 public:
  // This must be called for every token, in order.
  bool is_password(const Token& token, const Token& previous) {
    if (previous.is_symbol(';')) is_role_statement_ = false;
    if (is_any_keyword(previous, {"create", "alter"}) && is_any_keyword(token, {"role", "user", "group"}))
      is_role_statement_ = true;
    if (!is_role_statement_ || !previous.is_keyword("password")) return false;
    const bool is_proper_value =
        token.is_string() || token.kind == Token::kParameter || token.is_keyword("null");
    const bool ends_clause = is_any_symbol(token, ";,)");
    return !is_proper_value && !ends_clause;
  }

 private:
  bool is_role_statement_ = false;
};

// ---- Settings ----

// Detects a value that is written as a name in a command such as SET app.tenant = acme. Applications keep
// their own data in settings whose names have a dot. The values of the server's settings stay readable.
class CustomSettingDetector {
 public:
  // This must be called for every token, in order.
  bool is_value(const Token& token, const Token& previous) {
    if (previous.is_symbol(';')) stage_ = Stage::kBeforeSet;
    switch (stage_) {
      case Stage::kBeforeSet:
        if (token.is_keyword("update")) stage_ = Stage::kOtherStatement;
        if (token.is_keyword("set")) stage_ = Stage::kInName;
        name_has_dot_ = false;
        return false;
      case Stage::kInName:
        if (is_assignment(token) && name_has_dot_) {
          stage_ = Stage::kAtValue;
        } else if (!continues_name(token, previous)) {
          stage_ = Stage::kBeforeSet;
        }
        // The dot can also be inside a quoted name.
        if (token.text.find('.') != std::string_view::npos) name_has_dot_ = true;
        return false;
      case Stage::kAtValue:
        stage_ = Stage::kBeforeSet;
        return token.kind == Token::kQuotedIdentifier ||
               (token.kind == Token::kWord && !is_any_keyword(token, {"default", "on", "off"}));
      case Stage::kOtherStatement: return false;
    }
    return false;
  }

 private:
  enum class Stage { kBeforeSet, kInName, kAtValue, kOtherStatement };

  static bool is_assignment(const Token& token) { return token.is_symbol('=') || token.is_keyword("to"); }

  static bool continues_name(const Token& token, const Token& previous) {
    if (token.is_symbol('.')) return true;
    const bool is_name = token.kind == Token::kWord || token.kind == Token::kQuotedIdentifier;
    return is_name && (previous.is_symbol('.') || is_any_keyword(previous, {"set", "local", "session"}));
  }

  Stage stage_ = Stage::kBeforeSet;
  bool name_has_dot_ = false;
};

// ---- Function bodies ----

// `language` is the token after LANGUAGE.
bool is_sql_or_plpgsql(Token language) {
  // LANGUAGE $1 means that the text has already been normalized. If the body is still there, it must be in
  // SQL or PL/pgSQL, because any other body would have become a placeholder.
  if (language.kind == Token::kParameter) return true;
  if (language.kind == Token::kString || language.kind == Token::kQuotedIdentifier) {
    const std::string_view without_quotes = language.text.substr(1, language.text.size() - 2);
    language = SqlLexer(without_quotes).next();
  }
  return is_any_keyword(language, {"sql", "plpgsql"});
}

// Whether the body begins with a <<label>>, BEGIN or DECLARE. Perl has BEGIN too, but followed by a brace.
bool begins_like_plpgsql(std::string_view body) {
  SqlLexer lexer(body);
  const Token first = lexer.next();
  const Token second = lexer.next();
  if (first.is_symbol('<') && second.is_symbol('<')) {
    const Token label = lexer.next();
    return label.kind == Token::kWord && lexer.next().is_symbol('>');
  }
  return is_any_keyword(first, {"begin", "declare"}) && second.kind != Token::kSymbol;
}

// If the next statement has a dollar-quoted body in SQL or PL/pgSQL, returns the start of that body's token.
// Otherwise returns null. A body in another language cannot be normalized, because the lexer would mistake
// its strings and comments for identifiers.
const char* find_sql_body(SqlLexer lexer) {
  const bool is_do = lexer.peek().is_keyword("do");
  if (!is_do && !is_at_create_function(lexer)) return nullptr;

  Token body;
  bool has_language_clause = false;
  bool has_other_language = false;
  int parenthesis_depth = 0;
  Token previous;
  for (Token token = lexer.next(); token.kind != Token::kEnd && !token.is_symbol(';'); token = lexer.next()) {
    if (token.is_symbol('(')) ++parenthesis_depth;
    if (token.is_symbol(')')) --parenthesis_depth;
    if (parenthesis_depth == 0) {
      if (previous.is_keyword("language")) {
        has_language_clause = true;
        if (!is_sql_or_plpgsql(token)) has_other_language = true;
      } else if (token.kind == Token::kDollarString && (is_do || previous.is_keyword("as"))) {
        body = token;
      }
    }
    previous = token;
  }
  const bool has_body = body.kind != Token::kEnd;
  if (!has_body || has_other_language) return nullptr;
  // If there is no LANGUAGE clause, it may have been lost when the text was truncated. Then the language is
  // guessed from the body.
  const bool is_sql = has_language_clause || begins_like_plpgsql(body.dollar_quoted_text());
  return is_sql ? body.text.data() : nullptr;
}

// ---- The loop over the tokens ----

class Normalizer {
 public:
  Normalizer(TokenWriter& output, uint64_t first_placeholder)
      : output_(output), next_placeholder_(first_placeholder) {}

  // Writes the normalized form of one or more statements.
  void write(std::string_view text, bool is_truncated) {
    const bool is_complete = write_tokens(text, is_truncated, /*is_function_body=*/false);
    if (!is_complete) output_.mark_as_truncated();
  }

  // Like write(), but replaces the long select lists with an ellipsis. Their tokens are still examined,
  // because one of them can make the rest of the text unsafe to write.
  void write_without_select_lists(std::string_view text, bool is_truncated) {
    select_lists_ = SelectListFinder(text);
    next_select_list_ = select_lists_.next();
    write(text, is_truncated);
  }

  // The highest $n that the text itself contains.
  uint32_t highest_parameter() const { return highest_parameter_; }

 private:
  // What was written last. This decides whether the next token needs a space to remain a separate token.
  enum class WrittenKind { kWord, kPlaceholder, kDollarQuote, kOther };

  // Returns false if the text is truncated, or if its remainder was unsafe to write.
  bool write_tokens(std::string_view text, bool is_truncated, bool is_function_body) {
    SqlLexer lexer(text);
    RecentTokens tokens;
    UnquotedPasswordDetector password_detector;
    CustomSettingDetector setting_detector;
    const char* sql_body = nullptr;  // the result of find_sql_body() for the current statement

    // Each of these is set while the first item of a list that will be shortened is being written. There are
    // two, because the first row of a list of rows can itself contain a list of values.
    std::optional<ConstantList> value_list;
    std::optional<ConstantList> row_list;

    while (true) {
      const SqlLexer before_token = lexer;
      tokens.advance(lexer.next());
      const Token& token = tokens.current;
      const Token& previous = tokens.previous;

      if (token.kind == Token::kEnd) return !is_truncated;
      if (token.kind == Token::kUnfinished || password_detector.is_password(token, previous)) return false;
      // A truncated text may end in the middle of a name, or even of a multibyte character.
      if (is_truncated && lexer.remaining().empty() && token.kind == Token::kWord) return false;

      if (!is_function_body) {
        // Empty statements are dropped, and so is a semicolon at the end.
        if (token.is_symbol(';')) {
          skip_semicolons(lexer);
          if (lexer.peek().kind == Token::kEnd) return !is_truncated;
        }
        const bool starts_statement = previous.kind == Token::kEnd || previous.is_symbol(';');
        if (starts_statement) sql_body = find_sql_body(before_token);
      }

      if (!is_function_body) follow_select_lists(tokens.current);

      std::optional<ConstantList>& list = token.is_symbol('(') ? row_list : value_list;
      if (!list) list = find_list_to_shorten(before_token, tokens);

      const bool is_setting_value = setting_detector.is_value(token, previous);
      if (token.text.data() == sql_body) {
        if (!write_function_body(token)) return false;
      } else if (try_read_rest_of_literal(token, previous, lexer)) {
        write_placeholder(token);
        if (token.is_unterminated || is_followed_by_stray_text(token, lexer, is_function_body)) return false;
      } else if (is_setting_value) {
        write_placeholder(token);
      } else {
        write_unchanged(token);
      }
      shorten_after_first_item(value_list, lexer);
      shorten_after_first_item(row_list, lexer);
    }
  }

  // Tells the output whether this token is in a select list that is to be elided.
  void follow_select_lists(Token& token) {
    if (next_select_list_.empty() || token.text.data() < next_select_list_.data()) return;
    const bool is_in_list = token.text.data() < next_select_list_.data() + next_select_list_.size();
    if (is_in_list) {
      if (!output_.is_eliding()) output_.start_eliding();
      return;
    }
    output_.stop_eliding();
    token.follows_space = true;
    next_select_list_ = select_lists_.next();
  }

  static void skip_semicolons(SqlLexer& lexer) {
    while (lexer.peek().is_symbol(';')) lexer.next();
  }

  // If the first item of the list has been written, this writes ", ..." and skips the other items.
  void shorten_after_first_item(std::optional<ConstantList>& list, SqlLexer& lexer) {
    if (!list || lexer.remaining().data() < list->end_of_first_item) return;
    output_.write(",", /*with_space_before=*/false);
    output_.write(kEllipsis, /*with_space_before=*/true);
    lexer = list->after_last_item;
    list.reset();
    last_written_ = WrittenKind::kOther;
  }

  // Returns false if the body could not be written completely.
  bool write_function_body(const Token& body) {
    write_dollar_quote();
    if (!write_tokens(body.dollar_quoted_text(), body.is_unterminated, /*is_function_body=*/true))
      return false;
    write_dollar_quote();
    return true;
  }

  void write_dollar_quote() {
    output_.write("$$", /*with_space_before=*/true);
    last_written_ = WrittenKind::kDollarQuote;
  }

  void write_placeholder(const Token& literal) {
    constexpr size_t kMaxPlaceholderLength = 24;  // enough for "$" and any 64-bit number
    std::array<char, kMaxPlaceholderLength> text{'$'};
    const char* end = std::to_chars(text.data() + 1, text.data() + text.size(), next_placeholder_).ptr;
    ++next_placeholder_;
    const bool needs_space = literal.follows_space || last_written_ != WrittenKind::kOther;
    output_.write({text.data(), static_cast<size_t>(end - text.data())}, needs_space);
    last_written_ = WrittenKind::kPlaceholder;
  }

  void write_unchanged(const Token& token) {
    if (token.kind == Token::kParameter) {
      uint32_t number = 0;
      std::from_chars(token.text.data() + 1, token.text.data() + token.text.size(), number);
      highest_parameter_ = std::max(highest_parameter_, number);
    }
    const bool is_word = token.kind == Token::kWord;
    const bool would_join_previous =
        is_word && (last_written_ == WrittenKind::kPlaceholder || last_written_ == WrittenKind::kDollarQuote);
    output_.write(token.text, token.follows_space || would_join_previous);
    // A lone dollar sign counts as a word, so that a space separates it from a following placeholder. Without
    // the space, the two would form "$$".
    last_written_ = is_word || token.is_symbol('$') ? WrittenKind::kWord : WrittenKind::kOther;
  }

  TokenWriter& output_;
  uint64_t next_placeholder_;
  uint32_t highest_parameter_ = 0;
  WrittenKind last_written_ = WrittenKind::kOther;
  SelectListFinder select_lists_{""};
  std::string_view next_select_list_;  // empty if no further list is to be elided
};

// Normalizes the statement once without keeping the output. That finds exactly the parameters that will be
// written, including those inside a function body.
uint32_t find_highest_parameter(std::string_view statement, bool is_truncated) {
  if (statement.find('$') == std::string_view::npos) return 0;
  TokenWriter discarded_output(/*buffer=*/nullptr, /*capacity=*/0);
  Normalizer normalizer(discarded_output, /*first_placeholder=*/1);
  normalizer.write(statement, is_truncated);
  return normalizer.highest_parameter();
}

}  // namespace

NormalizedText normalize(std::string_view statement, bool is_truncated, char* buffer, size_t buffer_size) {
  TokenWriter output(buffer, buffer_size);
  const uint64_t first_placeholder = uint64_t{find_highest_parameter(statement, is_truncated)} + 1;
  Normalizer(output, first_placeholder).write(statement, is_truncated);
  const bool should_elide =
      buffer_size != 0 && output.is_full() && !SelectListFinder(statement).next().empty();
  const NormalizedText whole = output.finish();
  if (!should_elide) return whole;

  TokenWriter elided_output(buffer, buffer_size);
  Normalizer(elided_output, first_placeholder).write_without_select_lists(statement, is_truncated);
  return {elided_output.finish().text, whole.hash};
}

uint64_t hash_of_text(std::string_view text) {
  TokenWriter output(/*buffer=*/nullptr, /*capacity=*/0);
  output.write(text, /*with_space_before=*/false);
  return output.finish().hash;
}

std::string_view safe_prefix_of_failed_statement(std::string_view statement) {
  SqlLexer lexer(statement);
  Token token = lexer.next();
  while (token.kind != Token::kEnd && !token.is_string()) token = lexer.next();
  if (token.kind == Token::kEnd) return statement;
  const bool is_single_quoted = token.kind == Token::kString;
  if (is_single_quoted && lexer.peek().kind == Token::kEnd) return statement;

  const size_t token_offset = token.text.data() - statement.data();
  // The opening quote can be longer than one character, as in E' or $tag$.
  const size_t last_char_of_quote = is_single_quoted ? token.text.find('\'') : token.text.find('$', 1);
  return statement.substr(0, token_offset + last_char_of_quote + 1);
}

// A password need not come with the word "password": it can also be in a URI, or be an argument of CALL. The
// text may have several statements, because version 0.2.0 of pg_fastps --record stored whole query strings.
bool query_id_may_reveal_password(std::string_view text) {
  const bool mentions_password =
      contains_ignoring_case(text, "password") || contains_ignoring_case(text, "://");
  if (!mentions_password && !contains_ignoring_case(text, "call")) return false;
  SqlLexer lexer(text);
  bool starts_statement = true;
  bool strings_may_be_passwords = false;
  for (Token token = lexer.next(); token.kind != Token::kEnd; token = lexer.next()) {
    if (starts_statement) {
      const bool is_utility = is_any_keyword(token, {"create", "alter", "do", "copy", "set"});
      strings_may_be_passwords = token.is_keyword("call") || (is_utility && mentions_password);
    }
    if (strings_may_be_passwords && token.is_string()) return true;
    starts_statement = token.is_symbol(';');
  }
  return false;
}

}  // namespace fastpaths

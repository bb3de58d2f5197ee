// Finds select lists by following the parentheses from each SELECT to its FROM.
#include "history/select_lists.h"

namespace fastpaths {
namespace {

// A shorter list, such as count(*), takes little room and says something about the statement.
constexpr size_t kMinElidedListBytes = 32;

// Whether the token shows that the select list has no FROM.
bool ends_list_without_from(const Token& token) {
  return token.is_symbol(')') || token.is_symbol(';') || token.is_keyword("union") ||
         token.is_keyword("intersect") || token.is_keyword("except") || token.is_keyword("where") ||
         token.is_keyword("into");
}

}  // namespace

std::string_view SelectListFinder::next() {
  for (Token token = lexer_.next(); token.kind != Token::kEnd; token = lexer_.next()) {
    if (!token.is_keyword("select")) continue;
    const std::string_view list = read_list();
    if (list.size() >= kMinElidedListBytes) return list;
  }
  return {};
}

// The lexer must be just after a SELECT. Returns an empty text if the list has no FROM.
std::string_view SelectListFinder::read_list() {
  if (lexer_.peek().is_keyword("distinct")) lexer_.next();
  const char* const start = lexer_.peek().text.data();
  std::string_view list;
  Token previous;
  size_t depth = 0;
  for (Token token = lexer_.next(); token.kind != Token::kEnd; token = lexer_.next()) {
    // FROM is also part of the operator IS DISTINCT FROM.
    if (depth == 0 && token.is_keyword("from") && !previous.is_keyword("distinct")) return list;
    if (depth == 0 && ends_list_without_from(token)) return {};
    if (token.is_symbol('(')) ++depth;
    if (token.is_symbol(')')) --depth;
    list = {start, static_cast<size_t>(token.text.data() + token.text.size() - start)};
    previous = token;
  }
  return {};
}

}  // namespace fastpaths

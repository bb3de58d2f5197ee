// Finds the long select lists of a statement. Where there is no room for a whole statement, those lists are
// replaced with "...", because FROM and WHERE say more about the statement than its columns do.
#pragma once

#include "history/sql_lexer.h"

namespace fastpaths {

// Reads a statement from left to right, in linear time.
class SelectListFinder {
 public:
  explicit SelectListFinder(std::string_view statement) : lexer_(statement) {}

  // Returns the text between the next SELECT and its FROM, without the space around it. Short lists are
  // skipped, and so is any list inside the returned one. Returns an empty text if there is no further list.
  std::string_view next();

 private:
  std::string_view read_list();

  SqlLexer lexer_;
};

// Calls append(part) for each part of the statement as it is without its long select lists.
template <class Append>
void elide_select_lists(std::string_view statement, Append append) {
  SelectListFinder finder(statement);
  for (std::string_view list = finder.next(); !list.empty(); list = finder.next()) {
    const size_t list_offset = list.data() - statement.data();
    append(statement.substr(0, list_offset));
    append("...");
    statement.remove_prefix(list_offset + list.size());
  }
  append(statement);
}

}  // namespace fastpaths

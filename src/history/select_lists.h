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

  // Whether next() has found that the text ends in a long select list, as a truncated statement may.
  bool ends_in_long_list() const { return ends_in_long_list_; }

 private:
  std::string_view read_list();

  SqlLexer lexer_;
  bool ends_in_long_list_ = false;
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

// Whether the text ends before the FROM of a long select list. That happens when the server truncates a
// statement to track_activity_query_size.
bool ends_in_long_select_list(std::string_view text);

// Whether a stored text has "SELECT ... FROM" in place of a select list.
bool has_elided_select_list(std::string_view text);

}  // namespace fastpaths

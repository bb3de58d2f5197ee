// Formats the tree of --blockers so that it fits the screen.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

// The default columns before the statement, in the syntax of -o. The last narrow column is the activity.
struct TreeFields {
  const char* wide;
  const char* narrow;
};
constexpr TreeFields kLiveTreeFields{"pid,who=APP,xact,age,wait,blockers,activity,blocks,waits_for",
                                     "pid,who=APP,xact,blocks,activity=STATE"};
constexpr TreeFields kPastTreeFields{"pid,who=APP,age,wait,held_up_by,activity,waits_for",
                                     "pid,who=APP,age,activity=STATE"};

struct TreeTable {
  std::string text;
  size_t lines_per_row;  // two if each statement has a line of its own
};

// Formats the result of arrange_blocker_tree(). If the user has not chosen the columns, the width of the
// screen decides.
TreeTable format_tree_table(std::vector<ProcessRow> rows, const ListingOptions& listing, TreeFields defaults);

// A blocker's last statement is often not the one that took the lock. This returns a paragraph with the
// earlier statements of each blocker.
std::string format_earlier_statements(const std::vector<ProcessRow>& rows, size_t screen_width);

// Returns the table and, unless the output seems to be for a program, the earlier statements.
std::string format_blocker_tree(const std::vector<ProcessRow>& rows, const ListingOptions& listing,
                                TreeFields defaults);

}  // namespace fastpaths

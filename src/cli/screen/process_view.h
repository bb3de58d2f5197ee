// Chooses, orders and formats the processes that the --watch screen lists.
#pragma once

#include "cli/ps/listing.h"
#include "cli/screen/snapshot.h"
#include "cli/screen/terminal.h"

namespace fastpaths {

// What one view has between the header and the line of keys.
struct ViewLines {
  ScreenLines heading;  // these lines do not scroll
  ScreenLines lines;

  // The processes that can be selected. The first has the first `lines_per_row` lines, and so on.
  std::vector<ProcessRow> rows;
  size_t lines_per_row = 1;
};

class ProcessView {
 public:
  explicit ProcessView(ListingOptions listing)
      : listing_(std::move(listing)), users_fields_(listing_.fields) {}

  ViewLines format(const Snapshot& snapshot, size_t width);

  void show_next_columns();
  bool needs_io() const;

  // `step` is 1 for the next column to the right, or -1 for the next to the left.
  void sort_by_adjacent_column(int step);
  void reverse_order();

  // Returns a text such as "AGE desc", or an empty string in the default order.
  std::string describe_order() const;

  bool lists_idle = false;  // otherwise the idle processes are only counted
  std::string filter;

 private:
  std::vector<Field> choose_fields(bool is_present, size_t width) const;

  ListingOptions listing_;  // its fields are those of the latest call of format()
  std::vector<Field> users_fields_;
  size_t column_set_ = 0;
};

// Formats the tree of blockers.
ViewLines format_tree_view(const Snapshot& snapshot, ListingOptions listing, size_t width);

}  // namespace fastpaths

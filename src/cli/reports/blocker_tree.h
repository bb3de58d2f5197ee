// Who waits for whom.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

// Keeps the processes that are held up, and those that hold one up or may. Each waiter stands once, indented
// under the blocker that is nearest to a root, and the root that blocks most comes first. With `folds`, many
// that wait side by side for the same thing share a row.
std::vector<ProcessRow> arrange_blocker_tree(std::vector<ProcessRow> rows, bool collapses_waiters);

// In the listing's columns or, if it has chosen none, in those for a screen of its width.
std::string format_blocker_tree(std::vector<ProcessRow> rows, const ListingOptions& listing, const char* wide,
                                const char* narrow);

}  // namespace fastpaths

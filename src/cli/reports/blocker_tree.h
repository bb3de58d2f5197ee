// Who waits for whom.
#pragma once

#include "cli/source/row.h"

namespace fastpaths {

// Keeps the processes that wait for a lock or block one that does. Each waiter stands once, indented under
// the blocker that is nearest to a root.
std::vector<Row> arrange_blocker_tree(std::vector<Row> rows);

}  // namespace fastpaths

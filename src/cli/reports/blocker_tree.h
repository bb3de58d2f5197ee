// Builds the tree of --blockers, in which each blocked process is indented under a process that blocks it.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

// Returns the lines of the tree, with their tree_prefix and tree_suffix set. The tree has only the processes
// that are blocked, that block another process, or that are suspected of blocking another process. The root
// that blocks the most processes comes first. With `collapses_waiters`, many siblings that wait for the same
// thing share one line.
//
// Throws if it is not known which processes are blocked.
std::vector<ProcessRow> arrange_blocker_tree(std::vector<ProcessRow> rows, bool collapses_waiters);

}  // namespace fastpaths

// Formats the lines at the top of the --watch screen, which are the same in every view.
#pragma once

#include "cli/screen/snapshot.h"
#include "cli/screen/terminal.h"

namespace fastpaths {

ScreenLines format_header(const Snapshot& snapshot, const SnapshotFindings& findings, bool is_paused,
                          size_t width);

}  // namespace fastpaths

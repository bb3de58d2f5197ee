// Who is held up by whom, from a board into rows.
#pragma once

#include "cli/source/process_row.h"
#include "titles/processes.h"

namespace fastpaths {

void add_blockers(Row& row, const Board& board, const Process& process, bool collector_is_fresh);

// The counts of those that wait behind each are as of the blocker finder's last look. For the rows of one
// server, this takes back what their waits no longer bear out.
void correct_blocked_counts(std::vector<Row>& rows);

}  // namespace fastpaths

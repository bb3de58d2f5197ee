// Who is held up by whom, from a board into rows.
#pragma once

#include "titles/processes.h"
#include "cli/source/row.h"

namespace fastpaths {

void add_holdup(Row& row, const Board& board, const Process& process, bool mirror_is_fresh);

// The counts of those that wait behind each are as of the blocker finder's last look. For the rows of one
// server, this takes back what their waits no longer bear out.
void check_followers(std::vector<Row>& rows);

}  // namespace fastpaths

// Formats the texts of the --watch screen that describe one process.
#pragma once

#include "cli/screen/terminal.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// Adds a label and its value. The value keeps its line breaks, and long lines are wrapped.
void add_labeled_value(ScreenLines& lines, std::string_view label, std::string value, size_t width);

// Returns the columns of one process, wrapped to `width`, and then the table of its latest process titles.
ScreenLines format_process_details(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                   size_t width);

}  // namespace fastpaths

// The table of past titles.
#pragma once

#include "cli/ps/table.h"
#include "cli/source/source.h"

namespace fastpaths {

std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout);

}  // namespace fastpaths

// The titles in the backends' rings.
#pragma once

#include "cli/ps/table.h"

namespace fastpaths {

struct PastTitle {
  int32_t pid;
  uint64_t seq;
  Title title;
  int64_t duration;  // in microseconds, or kUnknown
};

// Oldest first.
std::vector<PastTitle> history_of(const Row& row);
std::vector<PastTitle> history_of(const std::vector<Row>& rows);

std::string format_history(const std::vector<PastTitle>& titles, const TableLayout& layout);

}  // namespace fastpaths

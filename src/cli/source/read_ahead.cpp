// See read_ahead.h.
#include "cli/source/read_ahead.h"

#include <algorithm>

#include "platform/tool.h"

namespace fastpaths {

ReadAhead::ReadAhead(const std::vector<Row>& rows)
    : untaken_(static_cast<ptrdiff_t>(rows.size()) - 1), end_(rows.size()) {
  constexpr size_t kLeastRowsForCore = 100;
  constexpr size_t kMostCores = 4;
  const auto read = [this, &rows, figures = bool(rows[0].figures_), memory = bool(rows[0].memory_)] {
    while (untaken_-- > 0) {
      const Row& row = rows[--end_];
      if (figures && row.server->is_in_sight()) row.figures();
      if (memory && row.server->is_in_sight()) row.memory();
    }
  };
  const size_t cores =
      std::min({rows.size() / kLeastRowsForCore, size_t{std::thread::hardware_concurrency()}, kMostCores});
  while (readers_.size() + 1 < cores) readers_.push_back(std::async(read));
  if (!readers_.empty()) platform::change_core();
}

void ReadAhead::take_next() {
  if (untaken_-- > 0) return;
  for (std::future<void>& reader : readers_) reader.get();
  readers_.clear();
}

}  // namespace fastpaths

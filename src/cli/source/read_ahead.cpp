// See read_ahead.h.
#include "cli/source/read_ahead.h"

#include <algorithm>

#include "platform/tool.h"

namespace fastpaths {

ReadAhead::ReadAhead(const std::vector<Row>& rows)
    : rows_(rows), wants_figures_(rows[0].figures_), wants_memory_(rows[0].memory_), is_read_(rows.size()) {
  constexpr size_t kLeastRowsForCore = 100;
  constexpr size_t kMostCores = 4;
  const size_t cores =
      std::min({rows.size() / kLeastRowsForCore, size_t{std::thread::hardware_concurrency()}, kMostCores});
  while (readers_.size() + 1 < cores)
    readers_.push_back(std::async([this] {
      while (read_next()) {
      }
    }));
  if (!readers_.empty()) platform::change_core();
}

bool ReadAhead::read_next() {
  const size_t index = next_++;
  if (index >= rows_.size()) return false;
  const Row& row = rows_[index];
  if (wants_figures_ && row.server->is_in_sight()) row.figures();
  if (wants_memory_ && row.server->is_in_sight()) row.memory();
  return is_read_[index] = true;
}

void ReadAhead::reach(size_t index) {
  while (!is_read_[index] && read_next()) {
  }
  if (is_read_[index]) return;
  for (std::future<void>& reader : readers_) reader.get();
  readers_.clear();
}

}  // namespace fastpaths

// See row.h.
#include "cli/source/row.h"

#include <algorithm>
#include <future>

namespace fastpaths {

using platform::ProcessFigures;
using platform::ProcessMemory;

std::optional<int32_t> Row::parent() const {
  if (!is_postmaster()) return server->postmaster;
  return server->is_in_sight() ? std::optional<int32_t>(figures().parent) : std::nullopt;
}

const std::optional<std::string>& Row::query() const {
  if (!query_)
    query_ = std::make_shared<std::optional<std::string>>(queries != nullptr ? queries->query_of(*this)
                                                                             : std::nullopt);
  return *query_;
}

const ProcessFigures& Row::figures() const {
  if (!figures_)
    figures_ = std::make_shared<ProcessFigures>(platform::process_figures(pid).value_or(ProcessFigures{}));
  return *figures_;
}

const ProcessMemory& Row::memory() const {
  if (!memory_) memory_ = std::make_shared<ProcessMemory>(platform::process_memory(pid));
  return *memory_;
}

void Row::read_like_first(const std::vector<Row>& rows) {
  constexpr size_t kLeastRowsOfPart = 100;
  constexpr size_t kMostParts = 4;
  const size_t parts =
      std::min({rows.size() / kLeastRowsOfPart, size_t{std::thread::hardware_concurrency()}, kMostParts});
  if (parts < 2) return;
  const auto read = [&rows, parts, figures = bool(rows[0].figures_),
                     memory = bool(rows[0].memory_)](size_t part) {
    for (size_t i = part; i < rows.size(); i += parts) {
      if (figures && rows[i].server->is_in_sight()) rows[i].figures();
      if (memory && rows[i].server->is_in_sight()) rows[i].memory();
    }
  };
  std::vector<std::future<void>> others;
  for (size_t part = 1; part < parts; ++part) others.push_back(std::async(read, part));
  read(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace fastpaths

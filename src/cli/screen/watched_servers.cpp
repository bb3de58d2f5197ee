// Opens the histories for the screen of --watch, and finds the sampled seconds in them.
#include "cli/screen/watched_servers.h"

#include "cli/source/discovery.h"

namespace fastpaths {
namespace {

// The search starts with a short window, so that a step in a recording of a week reads only a few rows.
std::optional<int64_t> nearest_sampled_second(const HistorySource& source, int64_t second, int direction) {
  const Window stored = source.stored_range();
  if (stored.until == 0) return std::nullopt;
  const int64_t first_stored = stored.since / kMicrosPerSecond;
  const int64_t last_stored = (stored.until - 1) / kMicrosPerSecond;
  second = direction < 0 ? std::min(second, last_stored) : std::max(second, first_stored);
  if (second < first_stored || second > last_stored) return std::nullopt;

  for (int64_t reach = 1; reach / 8 <= last_stored - first_stored; reach *= 8) {
    const int64_t since = direction < 0 ? second - reach : second;
    const int64_t until = direction < 0 ? second + 1 : second + 1 + reach;
    std::optional<int64_t> nearest;
    source.for_each_timeline_row(
        {since * kMicrosPerSecond, until * kMicrosPerSecond}, [&](const TimelineRow& row) {
          const int64_t in_row =
              std::clamp(second, row.start_second, row.start_second + row.duration_seconds - 1);
          if (!nearest || std::abs(in_row - second) < std::abs(*nearest - second)) nearest = in_row;
        });
    if (nearest) return nearest;
  }
  return std::nullopt;
}

}  // namespace

bool WatchedServers::are_all_live() const {
  return std::all_of(boards_.begin(), boards_.end(), [](const auto& board) { return board->is_live(); });
}

void WatchedServers::for_each_history(const std::function<void(const HistorySource&)>& visit) const {
  for (const auto& board : boards_) visit(*board);
  if (have_present()) return;
  const std::unique_ptr<HistorySource> source = options_.from_file.empty()
                                                    ? find_history(options_.data_directory)
                                                    : open_history_file(options_.from_file);
  if (options_.no_query_text) source->hide_query_text();
  visit(*source);
}

std::optional<Timestamp> WatchedServers::nearest_sampled_time(Timestamp time, int direction) const {
  const int64_t second = time / kMicrosPerSecond;
  std::optional<int64_t> nearest;
  for_each_history([&](const HistorySource& source) {
    const std::optional<int64_t> found = nearest_sampled_second(source, second, direction);
    if (found && (!nearest || std::abs(*found - second) < std::abs(*nearest - second))) nearest = found;
  });
  if (!nearest) return std::nullopt;
  return *nearest * kMicrosPerSecond + kMicrosPerSecond / 2;
}

}  // namespace fastpaths

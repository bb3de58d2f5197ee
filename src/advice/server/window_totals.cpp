// Computes how much the counters on the board (our shared memory segment) have grown in a time window. Each
// second, the collector (our background worker) stores the counters' increases as a row of the activity
// history, and this file adds those increases up.
#include "advice/server/window_totals.h"

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/query_texts.h"

namespace fastpaths {
namespace {

// Copies the collector's last snapshot of the counters. Returns null if the collector has stopped in the
// middle of an update.
const CounterSnapshot* load_last_counter_snapshot() {
  auto* snapshot = static_cast<CounterSnapshot*>(palloc(sizeof(CounterSnapshot)));
  const auto load = [&] {
    board.last_counter_snapshot().load(*snapshot);
    return true;
  };
  return read_consistently(board.global_state().history_changes, load) ? snapshot : nullptr;
}

}  // namespace

WindowTotals::WindowTotals(Timestamp since)
    : reset_time_(board.global_state().stats_reset.get()),
      counter_ids_(reset_time_),
      window_{std::max(since, reset_time_), GetCurrentTimestamp()},
      counted_since_(window_.since),
      last_snapshot_(since > reset_time_ ? load_last_counter_snapshot() : nullptr),
      history_(read_history({window_.since, kMaxTimestamp},
                            kSampleBlocks | kEpisodeBlocks | block_type_mask({kCounterIncreaseBlock}))) {
  // If the window starts at the reset, the counters on the board already have the right totals.
  if (since <= reset_time_) return;
  if (last_snapshot_ != nullptr) {
    add_up_increases();
  } else {
    is_exact_ = false;
  }
}

void WindowTotals::add_up_increases() {
  // First take the increases since the collector's last snapshot.
  auto* current = static_cast<CounterSnapshot*>(palloc(sizeof(CounterSnapshot)));
  take_counter_snapshot(board, total_counts_ignoring_resets(board), *current);
  current->for_each_increase(*last_snapshot_, [&](uint64_t counter_id, uint64_t increase) {
    increases_.push_back({counter_id, increase});
  });

  // Then take the increases up to that snapshot from the history. Rows that end after the snapshot are
  // skipped, because their increases have just been taken.
  Timestamp earliest = last_snapshot_->taken_at;
  const auto on_row = [&](const TimelineRow& row) {
    CHECK_FOR_INTERRUPTS();
    earliest = std::min(earliest, row.start());
    return row.end() <= last_snapshot_->taken_at;
  };
  const auto on_increase = [&](const TimelineRow& /*row*/, std::string_view id_bytes, uint64_t increase) {
    uint64_t counter_id = 0;
    const size_t id_length = id_bytes.copy(reinterpret_cast<char*>(&counter_id), sizeof counter_id);
    // When a row has too many counters, the smallest increases are combined into one increase without a
    // counter id.
    if (id_length != sizeof counter_id) is_exact_ = false;
    increases_.push_back({counter_id, increase});
  };
  history_.for_each_timeline_row(on_row, on_increase, kCounterIncreaseBlock);

  increases_.resize(merge_counter_values(increases_.data(), increases_.size()));
  counted_since_ = std::max(earliest, reset_time_);
}

uint64_t WindowTotals::part_in_window(uint64_t counter_id, uint64_t since_reset) const {
  const bool window_starts_at_reset = counted_since_ == reset_time_;
  if (window_starts_at_reset) return since_reset;
  const CounterValue* found = std::partition_point(
      increases_.begin(), increases_.end(), [&](const CounterValue& other) { return other.id < counter_id; });
  if (found == increases_.end() || found->id != counter_id) return 0;
  return std::min(found->value, since_reset);
}

Counts WindowTotals::counts_in_window(const Counts& since_reset) const {
  Counts counts{};
  for (size_t i = 0; i < kCounterCount; ++i)
    counts[i] = part_in_window(counter_ids_.id_of_counter(i), since_reset[i]);
  return counts;
}

}  // namespace fastpaths

// See recent.h.
#include "advice/server/window_totals.h"

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/query_texts.h"

namespace fastpaths {
namespace {

// Null if the collector has stopped in mid-change.
const CounterSnapshot* load_last_reading() {
  auto* snapshot = static_cast<CounterSnapshot*>(palloc(sizeof(CounterSnapshot)));
  const auto load = [&] { return board.last_counter_snapshot().load(*snapshot), true; };
  return read_consistently(board.shared().history_changes, load) ? snapshot : nullptr;
}

}  // namespace

WindowTotals::WindowTotals(Timestamp since)
    : reset_(board.shared().stats_reset.get()),
      ids_(reset_),
      window_{std::max(since, reset_), GetCurrentTimestamp()},
      counted_since_(window_.since),
      last_reading_(since > reset_ ? load_last_reading() : nullptr),
      history_(read_history({window_.since, kLatestTime},
                            kSampleBlocks | kEpisodeBlocks | block_types({kCounterIncreaseBlock}))) {
  if (since <= reset_) return;
  if (last_reading_ != nullptr)
    add_up_growth();
  else
    is_exact_ = false;
}

void WindowTotals::add_up_growth() {
  auto* now = static_cast<CounterSnapshot*>(palloc(sizeof(CounterSnapshot)));
  take_counter_snapshot(board, raw_counts(board), *now);
  now->for_each_increase(*last_reading_, [&](uint64_t id, uint64_t growth) {
    growth_.push_back({id, growth});
  });
  Timestamp first = last_reading_->at;
  const auto on_row = [&](const TimelineRow& frame) {
    CHECK_FOR_INTERRUPTS();
    first = std::min(first, frame.at());
    return frame.end() <= last_reading_->at;
  };
  const auto on_growth = [&](const TimelineRow& /*frame*/, std::string_view id, uint64_t growth) {
    CounterValue amount{0, growth};
    is_exact_ &= id.copy(reinterpret_cast<char*>(&amount.id), sizeof amount.id) == sizeof amount.id;
    growth_.push_back(amount);
  };
  history_.for_each_timeline_row(on_row, on_growth, kCounterIncreaseBlock);
  growth_.resize(merge_counter_values(growth_.data(), growth_.size()));
  counted_since_ = std::max(first, reset_);
}

uint64_t WindowTotals::part_of(uint64_t id, uint64_t all) const {
  if (counted_since_ == reset_) return all;
  const CounterValue* found = std::partition_point(
      growth_.begin(), growth_.end(), [&](const CounterValue& amount) { return amount.id < id; });
  return found != growth_.end() && found->id == id ? std::min(found->value, all) : 0;
}

Counts WindowTotals::counts(const Counts& all) const {
  Counts part{};
  for (size_t i = 0; i < kCounters; ++i) part[i] = part_of(ids_.of_counter(i), all[i]);
  return part;
}

}  // namespace fastpaths

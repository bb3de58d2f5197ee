// See recent.h.
#include "advice/server/window_totals.h"

#include "board/statistics.h"
#include "extension/board_lifecycle.h"

namespace fastpaths {
namespace {

// Null if the collector has stopped in mid-change.
const Reading* load_last_reading() {
  auto* reading = static_cast<Reading*>(palloc(sizeof(Reading)));
  const auto load = [&] { return board.last_reading().load(*reading), true; };
  return read_between_moves(board.shared().past_moves, load) ? reading : nullptr;
}

class BackendHost final : public SnapshotHost {
 public:
  void* allocate(size_t bytes) override { return palloc(bytes); }
  void check_for_interrupts() override { CHECK_FOR_INTERRUPTS(); }
};

BackendHost host;

}  // namespace

PastSnapshot read_past(Window window, uint32_t types) { return {board, {window, types}, host}; }

Recent::Recent(Timestamp since)
    : reset_(board.shared().stats_reset.get()),
      ids_(reset_),
      window_{std::max(since, reset_), GetCurrentTimestamp()},
      counted_since_(window_.since),
      last_reading_(since > reset_ ? load_last_reading() : nullptr),
      past_(read_past({window_.since, kLatestTime},
                      kSampleBlocks | kEpisodeBlocks | block_types({kGrowthBlock}))) {
  if (since <= reset_) return;
  if (last_reading_ != nullptr)
    add_up_growth();
  else
    is_exact_ = false;
}

void Recent::add_up_growth() {
  auto* now = static_cast<Reading*>(palloc(sizeof(Reading)));
  take_reading(board, raw_counts(board), *now);
  now->for_each_growth(*last_reading_, [&](uint64_t id, uint64_t growth) {
    growth_.push_back({id, growth});
  });
  Timestamp first = last_reading_->at;
  const auto on_frame = [&](const Frame& frame) {
    CHECK_FOR_INTERRUPTS();
    first = std::min(first, frame.at());
    return frame.end() <= last_reading_->at;
  };
  const auto on_growth = [&](const Frame& /*frame*/, std::string_view id, uint64_t growth) {
    Amount amount{0, growth};
    is_exact_ &= id.copy(reinterpret_cast<char*>(&amount.id), sizeof amount.id) == sizeof amount.id;
    growth_.push_back(amount);
  };
  past_.for_each_frame(on_frame, on_growth, kGrowthBlock);
  growth_.resize(merge_amounts(growth_.data(), growth_.size()));
  counted_since_ = std::max(first, reset_);
}

uint64_t Recent::part_of(uint64_t id, uint64_t all) const {
  if (counted_since_ == reset_) return all;
  const Amount* found = std::partition_point(growth_.begin(), growth_.end(),
                                             [&](const Amount& amount) { return amount.id < id; });
  return found != growth_.end() && found->id == id ? std::min(found->value, all) : 0;
}

Counts Recent::counts(const Counts& all) const {
  Counts part{};
  for (size_t i = 0; i < kCounters; ++i) part[i] = part_of(ids_.of_counter(i), all[i]);
  return part;
}

}  // namespace fastpaths

// A reader's private copy of part of the activity history, taken from a board (our shared memory segment) or
// from the saved history file. The history consists of blocks, which hold timeline rows (the totals and
// samples of a second or more), statement texts, or episodes. An episode is a statement, wait or idle
// transaction that was long or blocked others, and is "open" until it ends.
#pragma once

#include "board/board.h"
#include "board/history_records.h"
#include "history/saved_history.h"

namespace fastpaths {

// Returns a mask with one bit for each of these types of block.
constexpr uint32_t block_type_mask(std::initializer_list<BlockType> types) {
  uint32_t mask = 0;
  for (const BlockType type : types) mask |= 1U << type;
  return mask;
}

constexpr bool mask_has_type(uint32_t type_mask, uint32_t type) { return (type_mask & (1U << type)) != 0; }

// The types of block that are needed for each purpose. The samples are in the timeline, and refer to
// statement texts.
constexpr uint32_t kTimelineBlocks = block_type_mask({kTimelineBlock});
constexpr uint32_t kSampleBlocks = block_type_mask({kTimelineBlock, kTextBlock});
constexpr uint32_t kEpisodeBlocks = block_type_mask({kEpisodeBlock, kOpenEpisodeBlock});
constexpr uint32_t kQueueBlocks = block_type_mask({kQueueBlock, kTextBlock});
constexpr uint32_t kSeriesBlocks =
    block_type_mask({kTimelineBlock, kTextBlock, kBlameBlock, kErrorBlock, kClientBlock, kDiagnosisBlock,
                     kCounterBlock, kHolderBlock, kMemoryBlock, kLimitBlock, kPlanBlock, kEventBlock});
constexpr uint32_t kLastingBlocks = kSeriesBlocks | kEpisodeBlocks | kQueueBlocks;

// Says which blocks a snapshot copies. A statement text belongs to no particular time, so only `type_mask`
// applies to the blocks of texts.
struct HistoryRequest {
  Window window;
  uint32_t type_mask;

  // Each block records for how long the history had been sampled when the block last grew. A block is skipped
  // if that total is below this value. In this way pg_fastps --record copies only the blocks that have grown
  // since its last read. Blocks of open episodes are never skipped.
  int64_t min_total_sampled_micros = 0;

  bool wants(const BlockHeader& header) const;
};

// Describes the whole history, whichever part of it was requested. The times are zero if the timeline is
// empty.
struct HistoryExtent {
  Window window;  // from the earliest to the latest time in the timeline

  // The end of the timeline row that was sampled last. If the clock has been set back, this can be earlier
  // than the end of `window`.
  Timestamp last_row_end;

  int64_t total_sampled_micros;  // the total sampling time up to last_row_end

  // The most recent episodes are stored a second time, in a ring of numbered blocks. These are the lowest and
  // the highest number in that ring, or zero if the ring is empty.
  uint64_t first_recent_block;
  uint64_t last_recent_block;
};

// Provides the memory of a snapshot, which must remain valid for as long as the snapshot is used.
class SnapshotAllocator {
 public:
  virtual void* allocate(size_t bytes) = 0;

  // Called for each block that is copied or read, so that a query can be cancelled.
  virtual void check_for_interrupts() {}

 protected:
  ~SnapshotAllocator() = default;
};

class HistorySnapshot {
 public:
  HistorySnapshot(const Board& board, const HistoryRequest& request, SnapshotAllocator& allocator);
  HistorySnapshot(const SavedHistoryFile& file, const HistoryRequest& request, SnapshotAllocator& allocator);

  // An upper bound on the memory that a snapshot allocates, for a board or file with this many blocks.
  static size_t max_bytes_for(size_t block_count);

  // The copied blocks, sorted by type and then from oldest to newest.
  const Block* begin() const { return blocks_; }
  const Block* end() const { return blocks_ + block_count_; }

  const HistoryExtent& extent() const { return extent_; }

  // How many blocks were left out because they are damaged.
  size_t damaged_blocks() const { return damaged_blocks_; }

  // Calls on_row(row) for each row of a series that is in the window, in the order of sampling. If that
  // returns true, calls on_group(row, encoded_group, values) for each group of the row.
  template <class OnRow, class OnGroup>
  void for_each_row_of(BlockType type, OnRow on_row, OnGroup on_group) const {
    const auto on_row_if_in_window = [&](const TimelineRow& row) {
      return window_.overlaps(row.start(), row.end()) && on_row(row);
    };
    for_each_block(block_type_mask({type}),
                   [&](const Block& block) { for_each_series_row(block, on_row_if_in_window, on_group); });
  }

  // This is for_each_row_of() for the timeline. It calls on_sample(row, encoded SampleGroup, milliseconds).
  template <class OnRow, class OnSample>
  void for_each_timeline_row(OnRow on_row, OnSample on_sample) const {
    const auto on_group = [&](const TimelineRow& row, std::string_view group, const SeriesValues& values) {
      on_sample(row, group, values[0]);
    };
    for_each_row_of(kTimelineBlock, on_row, on_group);
  }

  // Calls visit(snapshot) for each record of the lock queues that overlaps the window. One snapshot can have
  // several records.
  template <class Visit>
  void for_each_queue_snapshot(Visit visit) const {
    for_each_block(block_type_mask({kQueueBlock}), [&](const Block& block) {
      for_each_record<QueueSnapshot>(block.bytes, [&](const QueueSnapshot& snapshot) {
        if (window_.overlaps(snapshot.since, snapshot.until)) visit(snapshot);
      });
    });
  }

  // Calls visit(event) for each event in the window, in no particular order.
  template <class Visit>
  void for_each_event(Visit visit) const {
    for_each_block(block_type_mask({kEventBlock}), [&](const Block& block) {
      for_each_record<Event>(block.bytes, [&](const Event& event) {
        if (window_.overlaps(event.at, event.at + 1)) visit(event);
      });
    });
  }

  // Calls visit(episode) for each episode that overlaps the window. An open episode is treated as endless.
  template <class Visit>
  void for_each_episode(Visit visit, uint32_t type_mask = kEpisodeBlocks) const {
    for_each_block(type_mask, [&](const Block& block) {
      for_each_record<Episode>(block.bytes, [&](const Episode& episode) {
        const Timestamp ended = episode.ended != 0 ? episode.ended : kMaxTimestamp;
        if (window_.overlaps(episode.began, ended)) visit(episode);
      });
    });
  }

  // Calls visit(record) for each StatementTextRecord.
  template <class Visit>
  void for_each_text(Visit visit) const {
    for_each_block(block_type_mask({kTextBlock}),
                   [&](const Block& block) { for_each_record<StatementTextRecord>(block.bytes, visit); });
  }

  // Whether episodes or events were dropped from any of the copied blocks of these types, for lack of room.
  bool has_dropped_records(uint32_t type_mask) const {
    return std::any_of(begin(), end(), [&](const Block& block) {
      return mask_has_type(type_mask, block.header.type) && block.header.dropped_episodes != 0;
    });
  }

 private:
  template <class Visit>
  void for_each_block(uint32_t type_mask, Visit visit) const {
    for (const Block& block : *this) {
      if (!mask_has_type(type_mask, block.header.type)) continue;
      allocator_->check_for_interrupts();
      visit(block);
    }
  }

  void add_block_if_valid(const Block& block);
  void sort_and_deduplicate_blocks();

  Window window_;
  SnapshotAllocator* allocator_;
  Block* blocks_ = nullptr;
  size_t block_count_ = 0;
  size_t damaged_blocks_ = 0;
  HistoryExtent extent_{};
};

}  // namespace fastpaths

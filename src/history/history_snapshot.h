// A reader's copy of the part of the past that it has asked for, from a board or from the saved history.
#pragma once

#include "board/board.h"
#include "board/history_records.h"
#include "history/saved_history.h"

namespace fastpaths {

constexpr uint32_t block_types(std::initializer_list<BlockType> types) {
  uint32_t bits = 0;
  for (const BlockType type : types) bits |= 1U << type;
  return bits;
}

constexpr uint32_t kTimelineBlocks = block_types({kTimelineBlock});
constexpr uint32_t kSampleBlocks = block_types({kTimelineBlock, kTextBlock});
constexpr uint32_t kEpisodeBlocks = block_types({kEpisodeBlock, kOpenEpisodeBlock});

// Which blocks to copy. Texts have no time, so they are all copied if any is.
struct HistoryRequest {
  Window window;
  uint32_t types;
  int64_t least_elapsed = 0;  // leaves out the blocks that were complete before the history was this old

  bool wants(const BlockHead& head) const;
};

// What a past covers, whatever was asked for. Its times are zero if the past has no frame.
struct HistoryExtent {
  Window window;
  Timestamp newest;  // the end of the last frame; before the end of the window if the clock was set back
  int64_t elapsed;   // as in BlockHead

  // The numbers of the blocks of recent episodes that the board has. Both are zero if it has none.
  uint64_t first_recent_block;
  uint64_t last_recent_block;
};

// Gives a snapshot its memory, and the chance to be cancelled. The memory must outlast the snapshot.
class SnapshotAllocator {
 public:
  virtual void* allocate(size_t bytes) = 0;
  virtual void check_for_interrupts() {}

 protected:
  ~SnapshotAllocator() = default;
};

class HistorySnapshot {
 public:
  HistorySnapshot(const Board& board, const HistoryRequest& request, SnapshotAllocator& host);
  HistorySnapshot(const SavedHistoryFile& file, const HistoryRequest& request, SnapshotAllocator& host);

  // The most memory that a snapshot asks for, if its source has so many blocks.
  static size_t most_bytes_for(size_t blocks);

  // In the order of comes_before().
  const Block* begin() const { return blocks_; }
  const Block* end() const { return blocks_ + count_; }

  const HistoryExtent& extent() const { return extent_; }

  // How many blocks were left out because they are damaged.
  size_t damaged_blocks() const { return damaged_blocks_; }

  // Calls on_row and on_sample as past_records.h says, in the order in which the frames were sampled.
  template <class OnFrame, class OnSample>
  void for_each_timeline_row(OnFrame on_row, OnSample on_sample, BlockType type = kTimelineBlock) const {
    const auto on_any_frame = [&](const TimelineRow& frame) {
      return window_.overlaps(frame.at(), frame.end()) && on_row(frame);
    };
    for_each_block(block_types({type}), [&](const Block& block) {
      fastpaths::for_each_timeline_row(block.bytes, on_any_frame, on_sample);
    });
  }

  // One that has not ended is known to last to the end of the last frame, and taken to last beyond it.
  template <class Visit>
  void for_each_episode(Visit visit, uint32_t types = kEpisodeBlocks) const {
    for_each_block(types, [&](const Block& block) {
      for_each_record<Episode>(block.bytes, [&](const Episode& episode) {
        if (window_.overlaps(episode.began, episode.ended != 0 ? episode.ended : kLatestTime)) visit(episode);
      });
    });
  }

  template <class Visit>
  void for_each_text(Visit visit) const {
    for_each_block(block_types({kTextBlock}),
                   [&](const Block& block) { for_each_record<StatementTextRecord>(block.bytes, visit); });
  }

  // Whether some episodes of about that time had to go.
  bool lacks_episodes() const {
    return std::any_of(begin(), end(), [](const Block& block) { return block.head.dropped != 0; });
  }

 private:
  template <class Visit>
  void for_each_block(uint32_t types, Visit visit) const {
    for (const Block& block : *this) {
      if ((types & 1U << block.head.type) == 0) continue;
      host_->check_for_interrupts();
      visit(block);
    }
  }

  void keep_if_sound(const Block& block);
  void put_in_order();

  Window window_;
  SnapshotAllocator* host_;
  Block* blocks_ = nullptr;
  size_t count_ = 0;
  size_t damaged_blocks_ = 0;
  HistoryExtent extent_{};
};

}  // namespace fastpaths

// A reader's copy of the past.
#pragma once

#include "board/board.h"
#include "board/past_records.h"

namespace fastpaths {

class PastSnapshot {
 public:
  // Copies the sound blocks that tell of the window, and all texts. `memory` has kBlockBytes for each of the
  // board's blocks, and `blocks` an element.
  PastSnapshot(const Board& board, Window window, char* memory, Block* blocks);

  // By type, and then by time.
  const Block* begin() const { return blocks_; }
  const Block* end() const { return blocks_ + count_; }

  // Of all that the board has, whatever the window. Zeroed if it has no frame.
  Window extent() const { return extent_; }

  // As the function of that name, oldest first.
  template <class OnFrame, class OnSample>
  void for_each_frame(OnFrame on_frame, OnSample on_sample, BlockType type = kFrameBlock) const {
    // A writer that died in mid-fold leaves some seconds twice.
    Timestamp reached = 0;
    const auto on_new_frame = [&](const Frame& frame) {
      if (frame.at() < reached) return false;
      reached = frame.end();
      return window_.overlaps(frame.at(), frame.end()) && on_frame(frame);
    };
    for (const Block& block : *this)
      if (block.head.type == type) fastpaths::for_each_frame(block.bytes, on_new_frame, on_sample);
  }

  // One that has not ended is known to last to the end of the extent, and taken to last beyond it.
  template <class Visit>
  void for_each_episode(Visit visit) const {
    for (const Block& block : *this)
      if (block.head.type == kEpisodeBlock || block.head.type == kOpenEpisodeBlock)
        for_each_record<Episode>(block.bytes, [&](const Episode& episode) {
          if (window_.overlaps(episode.began, episode.ended != 0 ? episode.ended : kLatestTime))
            visit(episode);
        });
  }

  template <class Visit>
  void for_each_text(Visit visit) const {
    for (const Block& block : *this)
      if (block.head.type == kTextBlock) for_each_record<PastText>(block.bytes, visit);
  }

  // Whether some episodes of about that time had to go.
  bool lacks_episodes() const {
    return std::any_of(begin(), end(), [](const Block& block) { return block.head.dropped != 0; });
  }

 private:
  Window window_;
  Block* blocks_;
  size_t count_ = 0;
  Window extent_{};
};

}  // namespace fastpaths

// See past_snapshot.h.
#include "board/past_snapshot.h"

#include "board/statistics.h"

namespace fastpaths {

PastSnapshot::PastSnapshot(const Board& board, Window window, char* memory, Block* blocks)
    : window_(window), blocks_(blocks) {
  const PastArea area = board.past();
  // If the collector has stopped in mid-change, the last attempt will do.
  read_between_moves(board.shared().past_moves, [&] {
    count_ = 0;
    extent_ = {kLatestTime, 0};
    for (uint32_t index = 0; index < area.blocks(); ++index) {
      const Block block = area.load(index, memory + count_ * kBlockBytes);
      const BlockHead& head = block.head;
      if (head.type == kFreeBlock || head.first < 0 || head.end > kLatestTime) continue;
      if (head.type == kFrameBlock)
        extent_ = {std::min(extent_.since, head.first), std::max(extent_.until, head.end)};
      if (head.type == kTextBlock || window.overlaps(head.first, head.end)) blocks_[count_++] = block;
    }
    return true;
  });
  if (extent_.until <= extent_.since) extent_ = {};
  count_ = std::remove_if(blocks_, blocks_ + count_,
                          [](const Block& block) { return !PastArea::is_sound(block); }) -
           blocks_;
  std::sort(blocks_, blocks_ + count_, [](const Block& a, const Block& b) {
    return std::tie(a.head.type, a.head.end, a.head.first) < std::tie(b.head.type, b.head.end, b.head.first);
  });
}

}  // namespace fastpaths

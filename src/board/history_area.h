// The part of the board that holds the past: blocks of one size, each with a checksum. The postmaster fills
// it before the server starts, and from then on only the collector writes.
#pragma once

#include <boost/crc.hpp>
#include <tuple>

#include "board/history_records.h"
#include "lockfree/text_seqlock.h"

namespace fastpaths {

enum BlockType : uint32_t {
  kFreeBlock,
  kTimelineBlock,
  kTextBlock,
  kEpisodeBlock,
  kOpenEpisodeBlock,
  kCounterIncreaseBlock,  // frames without values, whose samples are the ids of board/readings.h
  kRecentEpisodeBlock,    // a second copy of the episodes that ended last, which is never thinned
  kBlockTypes
};

// Blocks are put in order by their numbers and aged by `elapsed`, because the system clock can be set.
struct BlockHead {
  uint32_t type;
  uint32_t checksum;
  Timestamp first;  // what it tells of lies from here to just before `end`
  Timestamp end;
  uint64_t dropped;  // episodes of that time that had to go

  // The blocks of each type are numbered from 1. A merged block has the numbers of all its parts.
  uint64_t first_number = 0;
  uint64_t last_number = 0;

  // How long the history had been sampled when the block was last added to, in microseconds. It never goes
  // back.
  int64_t elapsed = 0;
};

// The advice's sums start afresh with the server, and the recent episodes are a second copy.
inline bool survives_restart(uint32_t type) {
  return type != kCounterIncreaseBlock && type != kRecentEpisodeBlock;
}

// By type, and then oldest first. A merged block comes before any part of it that was left behind.
inline bool comes_before(const BlockHead& a, const BlockHead& b) {
  return std::tie(a.type, a.first_number, b.last_number) < std::tie(b.type, b.first_number, a.last_number);
}

struct Block {
  BlockHead head;
  std::string_view bytes;
};

constexpr size_t kBlockSize = 16384;
constexpr size_t kBlockBytes = kBlockSize - TextSeqlock<BlockHead>::bytes_for(0);
constexpr uint32_t kMinHistoryBlocks = 32;
constexpr uint32_t kMaxHistoryBlocks = 16384;

using BlockEncoder = Encoder<kBlockBytes, 4096>;

// A view. The blocks for the recent episodes come last.
class HistoryArea {
 public:
  HistoryArea(char* memory, uint32_t blocks, uint32_t recent_blocks)
      : memory_(memory), blocks_(blocks), recent_blocks_(recent_blocks) {}

  uint32_t blocks() const { return blocks_; }
  uint32_t recent_blocks() const { return recent_blocks_; }
  uint32_t all_blocks() const { return blocks_ + recent_blocks_; }

  // Changes whenever the block does.
  uint64_t version(uint32_t index) const { return cell(index).version(); }

  // It is yet to be checked.
  BlockHead load_head(uint32_t index) const { return cell(index).load_head(); }

  void store(uint32_t index, Block block) const {
    block.head.checksum = checksum_of(block);
    cell(index).store(block.head, block.bytes);
  }

  // Its bytes are put in `buffer`, which has kBlockBytes. They are yet to be checked.
  Block load(uint32_t index, char* buffer) const {
    Block block{};
    block.bytes = cell(index).load(block.head, buffer);
    return block;
  }

  static bool is_valid(const Block& block) {
    return is_plausible(block.head) && block.head.checksum == checksum_of(block);
  }

  static bool is_plausible(const BlockHead& head) {
    const auto is_time = [](Timestamp time) { return time >= 0 && time <= kLatestTime; };
    return head.type != kFreeBlock && head.type < kBlockTypes && is_time(head.first) && is_time(head.end) &&
           is_time(head.elapsed);
  }

 private:
  static uint32_t checksum_of(Block block) {
    block.head.checksum = 0;
    boost::crc_32_type sum;
    sum.process_bytes(&block.head, sizeof block.head);
    sum.process_bytes(block.bytes.data(), block.bytes.size());
    return sum.checksum();
  }

  TextSeqlock<BlockHead> cell(uint32_t index) const {
    return {memory_ + size_t{index} * kBlockSize, kBlockBytes};
  }

  char* memory_;
  uint32_t blocks_;
  uint32_t recent_blocks_;
};

}  // namespace fastpaths

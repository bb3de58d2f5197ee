// The part of the board that holds the past: blocks of one size, each with a checksum. Only the collector
// writes.
#pragma once

#include <boost/crc.hpp>

#include "board/past_codec.h"
#include "board/records.h"
#include "lockfree/text_seqlock.h"

namespace fastpaths {

enum BlockType : uint32_t {
  kFreeBlock,
  kFrameBlock,
  kTextBlock,
  kEpisodeBlock,
  kOpenEpisodeBlock,
  kGrowthBlock,  // frames without values, whose samples are the ids of board/readings.h
  kBlockTypes
};

struct BlockHead {
  uint32_t type;
  uint32_t checksum;
  Timestamp first;  // what it tells of lies from here to just before `end`
  Timestamp end;
  uint64_t dropped;  // episodes of that time that had to go
};

struct Block {
  BlockHead head;
  std::string_view bytes;
};

constexpr size_t kBlockSize = 16384;
constexpr size_t kBlockBytes = kBlockSize - TextSeqlock<BlockHead>::bytes_for(0);
constexpr uint32_t kFewestPastBlocks = 32;
constexpr uint32_t kMostPastBlocks = 16384;

using BlockEncoder = Encoder<kBlockBytes, 4096>;

// A view.
class PastArea {
 public:
  PastArea(char* memory, uint32_t blocks) : memory_(memory), blocks_(blocks) {}

  uint32_t blocks() const { return blocks_; }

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

  static bool is_sound(const Block& block) {
    return block.head.type != kFreeBlock && block.head.type < kBlockTypes &&
           block.head.checksum == checksum_of(block);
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
};

}  // namespace fastpaths

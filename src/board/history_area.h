// Defines the area of shared memory that holds the activity history: what the collector, our sampling
// background worker, has stored about earlier moments. The area is an array of 16 kB blocks, each of which
// has a checksum and can be decoded by itself. history_records.h defines what the blocks contain.
//
// The postmaster fills the area with the previous history before the server starts. From then on, only the
// collector writes to it.
#pragma once

#include <boost/crc.hpp>

#include "board/history_records.h"
#include "lockfree/text_seqlock.h"

namespace fastpaths {

// The kind of record that a block contains. The numbers are stored in the saved history.
enum BlockType : uint32_t {
  kFreeBlock,
  kTimelineBlock,  // TimelineRows, which each cover a second or more, with their samples
  kTextBlock,      // StatementTextRecords

  // An Episode is a statement, wait or idle transaction that lasted at least a second, or blocked others.
  kEpisodeBlock,      // Episodes that have ended; the least important are dropped when room runs out
  kOpenEpisodeBlock,  // Episodes that have not ended yet

  kCounterBlock,  // a series of CounterGroups; see series_records.h

  // A second copy of the Episodes that ended last. These blocks form a ring in which no episode is dropped
  // early, so that pg_fastps --record gets every episode as long as it keeps up.
  kRecentEpisodeBlock,

  // These four are series too.
  kBlameBlock,
  kErrorBlock,
  kClientBlock,
  kDiagnosisBlock,

  kQueueBlock,  // QueueSnapshots; see queue_records.h

  // These are series too; see limit_records.h and plan_records.h.
  kHolderBlock,
  kMemoryBlock,
  kLimitBlock,
  kPlanBlock,

  kEventBlock,  // Events; see event_records.h

  kBlockTypeCount,  // the number of types
};

// The header of a block. The system clock can jump, so the order of blocks and their ages are never derived
// from their Timestamps.
struct BlockHeader {
  uint32_t type;      // a BlockType
  uint32_t checksum;  // the CRC-32 of the header and the records, computed while this member is zero

  // The period that the block's records cover. The end is exclusive.
  Timestamp start;
  Timestamp end;

  uint64_t dropped_episodes;  // how many episodes or events of that period were dropped for lack of room

  // The blocks of each type are numbered from 1, in the order of their creation. A block that was made by
  // merging others has the range of their numbers.
  uint64_t first_number = 0;
  uint64_t last_number = 0;

  // For how many microseconds the history had been sampled in all, as of the last append to this block. A gap
  // in the sampling counts for at most a minute. Unlike the system clock, this total never goes back, so a
  // block's age is measured with it.
  int64_t total_sampled_micros = 0;
};

// Whether blocks of this BlockType are carried over to the next start of the server. The recent episodes are
// not, because they are only a second copy.
inline bool survives_restart(uint32_t type) { return type != kRecentEpisodeBlock; }

// Orders blocks by type, and then oldest first. If the collector died while it merged blocks, one of the
// input blocks may still exist beside the result. The merged block then comes first, because it has the wider
// range of numbers.
inline bool comes_before(const BlockHeader& a, const BlockHeader& b) {
  if (a.type != b.type) return a.type < b.type;
  if (a.first_number != b.first_number) return a.first_number < b.first_number;
  return a.last_number > b.last_number;
}

// A private copy of a block.
struct Block {
  BlockHeader header;
  std::string_view bytes;  // the encoded records, in a buffer that the Block does not own
};

// The size of a block, including its header.
constexpr size_t kBlockSize = 16384;

// The room for records in a block. bytes_for(0) is the size of a block that has only a header.
constexpr size_t kBlockPayloadBytes = kBlockSize - TextSeqlock<BlockHeader>::bytes_for(0);

// The limits of the area's size, in blocks. The setting pg_fastpaths.past_size gives that size.
constexpr uint32_t kMinHistoryBlocks = 32;
constexpr uint32_t kMaxHistoryBlocks = 16384;

using BlockEncoder = Encoder<kBlockPayloadBytes, /*HashSize=*/4096>;

// A view of the area. The main blocks come first, and the blocks for the recent episodes follow them.
class HistoryArea {
 public:
  HistoryArea(char* memory, uint32_t main_blocks, uint32_t recent_blocks)
      : memory_(memory), main_blocks_(main_blocks), recent_blocks_(recent_blocks) {}

  uint32_t main_blocks() const { return main_blocks_; }
  uint32_t recent_blocks() const { return recent_blocks_; }
  uint32_t all_blocks() const { return main_blocks_ + recent_blocks_; }

  // Returns a number that changes whenever the block does.
  uint64_t version(uint32_t index) const { return seqlock(index).version(); }

  // Computes the block's checksum, and stores the block.
  void store(uint32_t index, Block block) const {
    block.header.checksum = compute_checksum(block);
    seqlock(index).store(block.header, block.bytes);
  }

  // Copies only the header. The caller must check it with is_plausible().
  BlockHeader load_header(uint32_t index) const { return seqlock(index).load_header(); }

  // Copies the records into `buffer`, which must have room for kBlockPayloadBytes. The caller must check the
  // result with is_valid().
  Block load(uint32_t index, char* buffer) const {
    Block block{};
    block.bytes = seqlock(index).load(block.header, buffer);
    return block;
  }

  // Whether the block is in use and undamaged.
  static bool is_valid(const Block& block) {
    return is_plausible(block.header) && block.header.checksum == compute_checksum(block);
  }

  // The checks of is_valid() that need only the header.
  static bool is_plausible(const BlockHeader& header) {
    const auto is_in_range = [](Timestamp time) { return time >= 0 && time <= kMaxTimestamp; };
    const bool has_valid_type = header.type != kFreeBlock && header.type < kBlockTypeCount;
    return has_valid_type && is_in_range(header.start) && is_in_range(header.end) &&
           is_in_range(header.total_sampled_micros);
  }

 private:
  static uint32_t compute_checksum(Block block) {
    block.header.checksum = 0;
    boost::crc_32_type crc;
    crc.process_bytes(&block.header, sizeof block.header);
    crc.process_bytes(block.bytes.data(), block.bytes.size());
    return crc.checksum();
  }

  TextSeqlock<BlockHeader> seqlock(uint32_t index) const {
    return {memory_ + size_t{index} * kBlockSize, kBlockPayloadBytes};
  }

  char* memory_;
  uint32_t main_blocks_;
  uint32_t recent_blocks_;
};

}  // namespace fastpaths

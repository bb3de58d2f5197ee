// Writes the activity history into its fixed-size blocks on the board (our shared memory segment). The writer
// is the collector, our background worker that samples all processes. The history consists of timeline rows
// (the totals and samples of one second, or of a longer time), the other series, snapshots of the lock
// queues, events, statement texts, and episodes. An episode is a statement, wait or idle transaction that
// lasted at least a second or blocked others, and is "open" until it ends.
//
// Each type of block has a fixed share of the blocks. When a type has used up its share, two of its blocks
// are merged into one to make room. A ring buffer would be simpler, but there one burst of activity would
// overwrite the hour before it.
#pragma once

#include <optional>

#include "history/block_merger.h"
#include "history/history_snapshot.h"

namespace fastpaths {

// A HistoryStore is too large for the stack. Added records may not reach the board until flush() is called.
class HistoryStore {
 public:
  // Continues the history that is in the area, and frees any damaged blocks. The other blocks stay where they
  // are, because the area holds the only copy of them.
  explicit HistoryStore(HistoryArea area);

  // Fills an empty area with the history of an earlier board or of the saved file, and merges blocks if this
  // area is smaller. The episodes that were open in that history are closed.
  void inherit(const HistorySnapshot& history);

  // Calls visit(episode) for each episode in the blocks of open episodes. `visit` may add to the store.
  template <class Visit>
  void for_each_open_episode(Visit visit) {
    std::array<char, kBlockPayloadBytes> buffer;
    for (uint32_t index = 0; index < area_.main_blocks(); ++index) {
      if (blocks_[index].header.type == kOpenEpisodeBlock)
        for_each_record<Episode>(area_.load(index, buffer.data()).bytes, visit);
    }
  }

  // The end of the timeline row that was added last. If the clock has been set back, earlier rows can end
  // later.
  Timestamp last_row_end() const { return last_row_end_; }

  // The amounts in `samples` are numbers of samples. They are stored as milliseconds.
  void add_timeline_row(const TimelineRow& row, SampleSet& samples, double ms_per_sample);

  // Adds a row to a series other than the timeline, unless the row has no groups. Only the time of `period`
  // is used. The first value of each group is multiplied by `weight`.
  void add_series_row(BlockType type, const TimelineRow& period, SampleSet& groups, double weight = 1);

  void add_queue_snapshot(const QueueSnapshot& snapshot);

  void add_event(const Event& event);
  void count_dropped_events(uint64_t count);

  void add_closed_episode(const Episode& episode);

  // Closes an episode that an earlier collector left open. The episode ends with the last timeline row, but
  // lasts at least a second.
  void add_interrupted_episode(Episode episode);

  // The open episodes are not updated in place. The caller clears them and adds them all again.
  void clear_open_episodes();
  void add_open_episode(const Episode& episode);

  // Counts one sample of a statement, and returns whether the caller should pass its text to add_text().
  // `has_constants` says that the text would be stored with its SQL literals.
  bool count_sample_and_check_needs_text(const TextKey& key, bool has_constants) {
    return text_registry_.count_sample_and_check_needs_text(key, has_constants, total_sampled_micros_);
  }
  void add_text(const StatementTextRecord& record);

  // Counts one sample of the record's statement, and adds the text unless the history has it already.
  void add_text_if_needed(const StatementTextRecord& record) {
    if (count_sample_and_check_needs_text(record.key, record.has_constants != 0)) add_text(record);
  }

  // Makes the text less likely to be dropped. Returns whether the history has it.
  bool keep_text(const TextKey& key) { return text_registry_.count_sample_if_stored(key); }

  bool has_role_added_many_texts(uint32_t userid) {
    return text_registry_.has_used_half_of_rate_limit(userid, total_sampled_micros_);
  }

  // Removes statement texts from all blocks except those of the open episodes, which the caller must replace.
  void wipe_texts(TextsToWipe to_wipe);

  void flush();

 private:
  // Our private copy of the header and the size of a block on the board.
  struct BlockInfo {
    BlockHeader header;
    size_t size;
  };

  // The block to which the records of one type are being appended.
  struct Tail {
    std::optional<uint32_t> index;  // in the area; empty if the next record must start a new block
    BlockHeader header{};
    bool is_dirty = false;  // the block has changed since it was last written to the board
    BlockEncoder encoder;
  };

  // The indexes of two blocks to merge. The merged block replaces the first.
  struct BlockPair {
    uint32_t first;
    uint32_t second;
  };

  // Continuing an earlier history.
  void register_existing_block(const Block& block);
  void reserve_block_number(const BlockHeader& header);
  void free_leftovers_of_merges();

  // Writing blocks.
  void write_block(uint32_t index, const Block& block);
  void free_block(uint32_t index) { write_block(index, {}); }
  void flush_tail(Tail& tail);
  void finish_tail(BlockType type);
  bool start_tail(BlockType type);
  template <class Write>
  void append(BlockType type, Timestamp start, Timestamp end, Write write);
  void append_row(BlockType type, const TimelineRow& row, SampleSet& samples, double weight_per_sample);

  // Making room.
  std::optional<uint32_t> allocate_block(BlockType type);
  void merge_two_blocks(BlockType type);
  size_t sort_blocks(BlockType type);
  BlockPair choose_neighbours(BlockType type);
  BlockPair choose_text_blocks();
  size_t protected_bytes_in(uint32_t index);

  HistoryArea area_;
  Timestamp last_row_end_ = 0;
  int64_t total_sampled_micros_ = 0;  // how long the history has been sampled; never decreases
  std::array<uint64_t, kBlockTypeCount> highest_block_numbers_{};

  // Whether any block may contain a statement text, or a text with SQL literals. With these flags
  // wipe_texts(), which runs every second, can return at once when there is nothing to wipe.
  bool may_have_texts_ = false;
  bool may_have_constants_ = false;

  std::array<Tail, kBlockTypeCount> tails_;
  TextRegistry text_registry_;
  BlockMerger merger_;
  std::array<std::array<char, kBlockPayloadBytes>, 2> buffers_;  // for blocks that are loaded from the area
  std::array<uint16_t, kMaxHistoryBlocks> sorted_indexes_;       // the result of sort_blocks()
  std::array<BlockInfo, kMaxHistoryBlocks> blocks_;  // by index in the area; only its main_blocks()
};

}  // namespace fastpaths

// Rewrites blocks of the activity history, our record of what all processes did. A block holds timeline rows
// (the totals and samples of a second or more), statement texts, or episodes (statements, waits and idle
// transactions that were long or blocked others).
//
// When the history is full, two blocks are merged into one, by downsampling the rows or by dropping the least
// useful texts or episodes. When the settings no longer allow a statement text, it is removed from its block.
#pragma once

#include "board/event_records.h"
#include "board/history_area.h"
#include "board/queue_records.h"
#include "history/sample_set.h"
#include "history/text_registry.h"

namespace fastpaths {

// A BlockMerger is too large for the stack. The bytes of a returned block are valid until the next call.
class BlockMerger {
 public:
  // Downsamples the rows of a series to the finest resolution at which they fit into one block. Rows on
  // opposite sides of a gap in the sampling are never combined.
  Block merge_timeline_rows(const Block& older, const Block& newer);

  // Keeps the episodes that blocked others, then the long episodes, as far as they fit. Of many similar
  // episodes, it prefers the longest few.
  Block merge_episodes(const Block& older, const Block& newer);

  // Keeps the snapshots of the lock queues in which the most time was lost, as far as they fit.
  Block merge_queue_snapshots(const Block& older, const Block& newer);

  // Keeps the latest events of each kind and role, so that a flood of one kind does not push out the others.
  Block merge_events(const Block& older, const Block& newer);

  // Keeps the texts of the database roles that use the least space (TextRegistry::is_protected()), then the
  // texts with the most samples, as far as they fit. The sample count of every text in the two blocks is
  // halved, so that old samples matter less than recent ones.
  Block merge_texts(const Block& older, const Block& newer, TextRegistry& registry);

  // These return the block without the given statement texts. An episode stays, with an empty query.
  Block wipe_queries_of_episodes(const Block& block, TextsToWipe to_wipe);
  Block wipe_text_block(const Block& block, TextsToWipe to_wipe, TextRegistry& registry);

 private:
  // A record that may be copied to the merged block.
  struct Candidate {
    std::string_view block;  // the bytes of the block that contains the record
    size_t offset;
    size_t similarity_hash;  // equal for similar episodes or events, and for the records of one snapshot
    double priority;         // the records with the highest priority are kept
  };

  static constexpr size_t kMinRecordBytes = 6;  // no encoded text or episode is smaller

  bool try_downsample(const Block& older, const Block& newer, int64_t resolution, size_t max_sample_bytes);

  template <class Record, class SetPriority>
  size_t collect_candidates(const Block& older, const Block& newer, SetPriority set_priority);

  void lower_priority_of_similar_records(size_t count);

  template <class Record, class OnDropped>
  void write_best_candidates(size_t count, OnDropped on_dropped);

  template <class Record>
  bool try_write(const Record& record) {
    return output_.try_append([&] { encode(output_, record); });
  }

  BlockEncoder output_;
  SampleSet samples_;  // the samples of the downsampled row that is being built
  std::array<Candidate, 2 * kBlockPayloadBytes / kMinRecordBytes> candidates_;
};

}  // namespace fastpaths

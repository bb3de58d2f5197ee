// Rewrites blocks of the activity history. It merges two blocks into one when the history is full, by
// downsampling timeline rows or by dropping the least useful records. It also removes statement texts from a
// block.
#pragma once

#include "board/history_area.h"
#include "board/history_records.h"
#include "history/sample_set.h"
#include "history/text_registry.h"

namespace fastpaths {

// This is too large for the stack. The bytes of a returned block are valid until the next call.
class BlockMerger {
 public:
  // Downsamples the rows to the finest resolution at which they fit into one block. Rows on opposite sides of
  // a gap in the timeline are never combined.
  Block merge_timeline_rows(const Block& older, const Block& newer);

  // Prefers the episodes that blocked others, then long episodes. Among many similar episodes, it prefers the
  // longest few.
  Block merge_episodes(const Block& older, const Block& newer);

  // Prefers the texts of protected roles, then the texts with the most samples. The sample count of every
  // text in the two blocks is halved.
  Block merge_texts(const Block& older, const Block& newer, TextRegistry& registry);

  // These return the block without the given statement texts. An episode stays, with an empty query.
  Block wipe_episodes(const Block& block, TextsToWipe texts);
  Block wipe_texts(const Block& block, TextsToWipe texts, TextRegistry& registry);

 private:
  // A record that may be copied to the merged block.
  struct Candidate {
    std::string_view block;  // the bytes of the block that contains the record
    size_t offset;
    size_t similarity_hash;  // equal for similar episodes; not used for texts
    double priority;         // the records with the highest priority are kept
  };

  static constexpr size_t kMinRecordBytes = 6;

  bool try_downsample(const Block& older, const Block& newer, int64_t resolution, size_t max_sample_bytes);

  template <class Record, class Rate>
  size_t collect_candidates(const Block& older, const Block& newer, Rate rate);

  void lower_priority_of_similar_episodes(size_t count);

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

// Makes one block of the past out of two, when there is no room for both.
#pragma once

#include "board/history_area.h"
#include "board/history_records.h"
#include "history/sample_set.h"
#include "history/text_registry.h"

namespace fastpaths {

// Large: it holds all the working memory. Each result lasts until the next call.
class BlockMerger {
 public:
  // Folds them to the finest width at which they fit. Seconds on either side of a gap stay apart.
  Block merge_timeline_rows(const Block& older, const Block& newer);

  // Keeps those that held others up, then the long ones, and of many alike the longest.
  Block merge_episodes(const Block& older, const Block& newer);

  // Keeps the protected texts, and of the others those that were sampled most. All count for less from now
  // on.
  Block merge_texts(const Block& older, const Block& newer, TextRegistry& texts);

  // These return the same block without some texts.
  Block wipe_episodes(const Block& block, TextsToWipe which);
  Block wipe_texts(const Block& block, TextsToWipe which, TextRegistry& texts);

 private:
  struct Candidate {
    std::string_view block;
    size_t offset;
    size_t likeness;
    double value;
  };

  bool try_downsample(const Block& older, const Block& newer, int64_t width, size_t sample_bytes);

  template <class Record, class Judge>
  size_t gather(const Block& older, const Block& newer, Judge judge);

  template <class Record, class Drop>
  void keep_best(size_t count, Drop drop);

  BlockEncoder out_;
  SampleSet samples_;
  std::array<Candidate, 2 * kBlockBytes / 6> candidates_;  // no record is shorter
};

}  // namespace fastpaths

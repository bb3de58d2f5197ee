// The writer of the past's blocks. Each type has its share of them, and when that is used up two are merged.
#pragma once

#include <optional>

#include "board/readings.h"
#include "model/past_merging.h"

namespace fastpaths {

// Large: it holds all the working memory. Nothing is sure to be on the board before flush().
class PastStore {
 public:
  struct Placed {
    BlockHead head;
    size_t bytes;
  };

  // Empties the area. `placed` has an element for each block.
  PastStore(PastArea area, Placed* placed);

  // A sound block of an earlier collector's, in the order of a PastSnapshot, but for those of open episodes.
  void adopt(const Block& block);

  // An open episode of an earlier collector's that is over. It has ended with the last frame.
  void cut_short(Episode episode);

  // The end of the last frame.
  Timestamp end() const { return end_; }

  // `scale` makes milliseconds of the set's amounts.
  void add_frame(const Frame& frame, SampleSet& samples, double scale);
  void add_episode(const Episode& episode);

  // The times of both are whole seconds.
  void add_growth(const Reading& before, const Reading& now, SampleSet& scratch);

  // Counts a sample of that statement. True if its text is wanted.
  bool wants_text(const TextKey& key) { return !weights_.count(key) && text_allowance_ > 0; }
  void add_text(const PastText& text);
  void wipe_texts();

  // Calls list(add), which calls add(episode) for each that has not ended. They replace those before.
  template <class List>
  void set_open_episodes(List list) {
    free_all(kOpenEpisodeBlock);
    list([&](const Episode& episode) {
      append(kOpenEpisodeBlock, episode.began, kLatestTime, [&](BlockEncoder& out) { encode(out, episode); });
    });
  }

  void flush();

 private:
  // The block of each type that is being filled.
  struct Tail {
    std::optional<uint32_t> index;
    BlockHead head{};
    bool is_dirty = false;
    BlockEncoder out;
  };

  template <class Write>
  void append(BlockType type, Timestamp first, Timestamp end, Write write) {
    Tail& tail = tails_[type];
    const auto try_append = [&] { return tail.out.try_append([&] { write(tail.out); }); };
    tail.is_dirty = true;
    if (!(tail.index && try_append()) && !(start_tail(type) && try_append())) ++tail.head.dropped;
    tail.head.first = std::min(tail.head.first, first);
    tail.head.end = std::max(tail.head.end, end);
  }

  void append_frame(BlockType type, const Frame& frame, SampleSet& samples, double scale);
  bool start_tail(BlockType type);
  void flush(Tail& tail);
  void put(uint32_t index, const Block& block);
  void free_all(BlockType type);
  std::optional<uint32_t> make_room(BlockType type);
  std::pair<uint32_t, uint32_t> choose_pair(BlockType type);

  PastArea area_;
  Placed* placed_;
  Timestamp end_ = 0;
  int text_allowance_;
  bool may_have_texts_ = false;
  std::array<Tail, kBlockTypes> tails_;
  TextWeights weights_;
  BlockMerger merger_;
  std::array<std::array<char, kBlockBytes>, 2> buffers_;
  std::array<uint16_t, kMostPastBlocks> order_;
};

}  // namespace fastpaths

// The writer of the past's blocks. Each type has its share of them, and when that is used up two are merged.
#pragma once

#include <optional>

#include "board/counter_snapshot.h"
#include "history/block_merger.h"
#include "history/history_snapshot.h"

namespace fastpaths {

// Large: it holds all the working memory. Nothing is sure to be on the board before flush().
class HistoryStore {
 public:
  // Goes on with the blocks that the area has, and frees those that are damaged. The area is the only copy of
  // them, so they are never moved.
  explicit HistoryStore(HistoryArea area);

  // Fills an empty area with the past of an earlier board, or with a saved one, merging blocks if the area is
  // smaller. The episodes that were open there end with its last frame.
  void inherit(const HistorySnapshot& history);

  // Ends an episode that an earlier collector left open, at the end of the last frame.
  void cut_short(Episode episode);

  // Calls visit(episode) for each open episode that an earlier collector has left.
  template <class Visit>
  void take_open_episodes(Visit visit) {
    std::array<char, kBlockBytes> buffer;
    for (uint32_t index = 0; index < area_.blocks(); ++index)
      if (placed_[index].head.type == kOpenEpisodeBlock)
        for_each_record<Episode>(area_.load(index, buffer.data()).bytes, visit);
  }

  // The end of the frame that was added last. If the clock has been set back, earlier ones can end later.
  Timestamp end() const { return end_; }

  // `scale` makes milliseconds of the set's amounts.
  void add_timeline_row(const TimelineRow& frame, SampleSet& samples, double scale);
  void add_episode(const Episode& episode);

  // The times of both are whole seconds.
  void add_counter_increases(const CounterSnapshot& before, const CounterSnapshot& now, SampleSet& scratch);

  // Counts a sample of that statement. True if its text is wanted.
  bool wants_text(const TextKey& key, bool has_constants) {
    return texts_.count_sample(key, has_constants, elapsed_);
  }
  void add_text(const StatementTextRecord& text);

  // The open episodes are the caller's to wipe, by setting them again.
  void wipe_texts(TextsToWipe which);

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
  struct Placed {
    BlockHead head;
    size_t bytes;
  };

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
    if (!(tail.index && try_append()) && !(start_tail(type) && try_append())) ++tail.head.dropped;
    tail.is_dirty = true;
    tail.head.first = std::min(tail.head.first, first);
    tail.head.end = std::max(tail.head.end, end);
    tail.head.elapsed = elapsed_;
  }

  void note_number(const BlockHead& head);
  void learn_from(const Block& block);
  void free_leftovers_of_merges();
  void append_frame(BlockType type, const TimelineRow& frame, SampleSet& samples, double scale);
  bool start_tail(BlockType type);
  void finish_tail(BlockType type);
  void flush(Tail& tail);
  void put(uint32_t index, const Block& block);
  void free_all(BlockType type);
  std::optional<uint32_t> make_room(BlockType type);
  void merge_two(BlockType type);
  size_t list_in_order(BlockType type);
  std::pair<uint32_t, uint32_t> choose_neighbours(BlockType type);
  std::pair<uint32_t, uint32_t> choose_text_blocks();

  HistoryArea area_;
  Timestamp end_ = 0;
  int64_t elapsed_ = 0;
  std::array<uint64_t, kBlockTypes> last_numbers_{};
  bool may_have_texts_ = false;
  bool may_have_constants_ = false;
  std::array<Tail, kBlockTypes> tails_;
  TextRegistry texts_;
  BlockMerger merger_;
  std::array<std::array<char, kBlockBytes>, 2> buffers_;
  std::array<uint16_t, kMaxHistoryBlocks> order_;
  std::array<Placed, kMaxHistoryBlocks> placed_;  // as many are in use as the area has blocks
};

}  // namespace fastpaths

// Implements past_store.h: where each block goes, and which two blocks are merged when a share is used up.
#include "history/history_store.h"

#include <cassert>

namespace fastpaths {
namespace {

// In thirty-seconds, by BlockType. The recent episodes have blocks of their own.
constexpr std::array<uint32_t, kBlockTypes> kShares{0, 18, 4, 5, 2, 3, 0};

constexpr int64_t kMinute = 60 * kMicrosPerSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr size_t kSampleBytesOfASecond = kBlockBytes - 400;

}  // namespace

// ---- Going on with an earlier past ----

HistoryStore::HistoryStore(HistoryArea area) : area_(area) {
  assert(area.blocks() >= kMinHistoryBlocks && area.blocks() <= kMaxHistoryBlocks);
  for (uint32_t index = 0; index < area_.all_blocks(); ++index) {
    const Block block = area_.load(index, buffers_[0].data());
    const bool is_in_its_place = (block.head.type == kRecentEpisodeBlock) == (index >= area_.blocks());
    if (!HistoryArea::is_valid(block) || !is_in_its_place) {
      put(index, {});
      continue;
    }
    if (index < area_.blocks()) placed_[index] = {block.head, block.bytes.size()};
    learn_from(block);
  }
  free_leftovers_of_merges();
}

void HistoryStore::note_number(const BlockHead& head) {
  last_numbers_[head.type] = std::max(last_numbers_[head.type], head.last_number);
}

void HistoryStore::learn_from(const Block& block) {
  const BlockHead& head = block.head;
  const bool has_frames = head.type == kTimelineBlock && !block.bytes.empty();
  if (has_frames && head.elapsed >= elapsed_) {
    elapsed_ = head.elapsed;
    end_ = head.end;
  }
  note_number(head);
  may_have_texts_ = true;
  may_have_constants_ = true;
  if (head.type == kTextBlock)
    for_each_record<StatementTextRecord>(block.bytes,
                                         [&](const StatementTextRecord& text) { texts_.adopted(text); });
}

// A writer that died in the middle of a merge has left one of the two parts beside the result.
void HistoryStore::free_leftovers_of_merges() {
  for (const BlockType type : {kTimelineBlock, kEpisodeBlock, kCounterIncreaseBlock}) {
    const size_t count = list_in_order(type);
    uint64_t reached = 0;
    for (size_t i = 0; i < count; ++i) {
      const Placed& placed = placed_[order_[i]];
      if (placed.head.last_number <= reached)
        put(order_[i], {});
      else
        reached = placed.head.last_number;
    }
  }
}

void HistoryStore::inherit(const HistorySnapshot& history) {
  // A merge gives a block of texts a new number, which no block that is yet to come may have.
  for (const Block& block : history) note_number(block.head);
  for (const Block& block : history) {
    if (!survives_restart(block.head.type) || block.head.type == kOpenEpisodeBlock) continue;
    learn_from(block);
    if (const std::optional<uint32_t> index = make_room(static_cast<BlockType>(block.head.type)))
      put(*index, block);
  }
  for (const Block& block : history) {
    if (block.head.type != kOpenEpisodeBlock) continue;
    for_each_record<Episode>(block.bytes, [&](const Episode& episode) { cut_short(episode); });
    tails_[kEpisodeBlock].head.dropped += block.head.dropped;
  }
  flush();
}

void HistoryStore::cut_short(Episode episode) {
  episode.ended = std::min(std::max(end_, episode.began + kLongWaitTime), kLatestTime);
  add_episode(episode);
}

// ---- Placing blocks ----

void HistoryStore::put(uint32_t index, const Block& block) {
  if (index < area_.blocks()) placed_[index] = {block.head, block.bytes.size()};
  area_.store(index, block);
}

void HistoryStore::free_all(BlockType type) {
  tails_[type].index.reset();
  for (uint32_t index = 0; index < area_.blocks(); ++index)
    if (placed_[index].head.type == type) put(index, {});
}

void HistoryStore::flush(Tail& tail) {
  if (std::exchange(tail.is_dirty, false) && tail.index) put(*tail.index, {tail.head, tail.out.bytes()});
}

void HistoryStore::flush() {
  for (Tail& tail : tails_) flush(tail);
}

// Whatever is added next begins a new block.
void HistoryStore::finish_tail(BlockType type) {
  flush(tails_[type]);
  tails_[type].index.reset();
}

bool HistoryStore::start_tail(BlockType type) {
  Tail& tail = tails_[type];
  flush(tail);
  const std::optional<uint32_t> index = make_room(type);
  if (!index) return false;
  const uint64_t number = ++last_numbers_[type];
  tail.index = index;
  tail.head = {type, 0, kLatestTime, 0, 0, number, number, elapsed_};
  tail.out.clear();
  put(*index, {tail.head, {}});
  return true;
}

// Returns a block that may be overwritten. Open episodes cannot be merged, so there may be none for them.
std::optional<uint32_t> HistoryStore::make_room(BlockType type) {
  if (type == kRecentEpisodeBlock) return area_.blocks() + last_numbers_[type] % area_.recent_blocks();
  const Placed* const begin = placed_.data();
  const Placed* const end = begin + area_.blocks();
  const auto of_type = [](uint32_t wanted) {
    return [wanted](const Placed& placed) { return placed.head.type == wanted; };
  };
  if (std::count_if(begin, end, of_type(type)) >= area_.blocks() * kShares[type] / 32) {
    if (type == kOpenEpisodeBlock) return std::nullopt;
    merge_two(type);
  }
  const Placed* free = std::find_if(begin, end, of_type(kFreeBlock));
  return free != end ? std::optional<uint32_t>(free - begin) : std::nullopt;
}

// ---- Merging ----

// Fills `order_` with the blocks of a type, oldest first, and returns how many there are.
size_t HistoryStore::list_in_order(BlockType type) {
  size_t count = 0;
  for (uint32_t index = 0; index < area_.blocks(); ++index)
    if (placed_[index].head.type == type) order_[count++] = static_cast<uint16_t>(index);
  std::sort(order_.begin(), order_.begin() + count,
            [&](uint16_t a, uint16_t b) { return comes_before(placed_[a].head, placed_[b].head); });
  return count;
}

// Two that are next to each other in time. The width of what is kept grows with its age, so the seconds of a
// storm are folded before the quiet hour that went before it. What is older than an hour has a quarter of the
// blocks, or more if the hour does not need them.
std::pair<uint32_t, uint32_t> HistoryStore::choose_neighbours(BlockType type) {
  const size_t count = list_in_order(type);
  assert(count >= 2);
  const auto is_old = [&](uint16_t index) { return placed_[index].head.elapsed <= elapsed_ - kHour; };
  const size_t old = std::count_if(order_.begin(), order_.begin() + count, is_old);
  const bool folds_old = old >= 2 && old > count / 4;
  std::pair<double, size_t> best{HUGE_VAL, 1};
  for (size_t i = 1; i < count; ++i) {
    const Placed& older = placed_[order_[i - 1]];
    const Placed& newer = placed_[order_[i]];
    const int64_t from = i > 1 ? placed_[order_[i - 2]].head.elapsed : 0;
    const int64_t age = elapsed_ - newer.head.elapsed;
    double cost = static_cast<double>(newer.head.elapsed - from) / static_cast<double>(age + kMinute);
    if (folds_old != (i < old)) cost += 1e9;
    if (older.bytes + newer.bytes <= kBlockBytes * 9 / 10) cost = -1;  // nothing need be lost
    best = std::min(best, {cost, i});
  }
  return {order_[best.second - 1], order_[best.second]};
}

// The oldest two whose protected texts fit into one block. There are two such blocks, because the protected
// texts take at most half of the room.
std::pair<uint32_t, uint32_t> HistoryStore::choose_text_blocks() {
  const size_t count = list_in_order(kTextBlock);
  assert(count >= 2);
  texts_.protect_smallest_roles(count * kBlockBytes / 2);
  const auto protected_bytes_of = [&](uint32_t index) {
    size_t bytes = 0;
    for_each_record<StatementTextRecord>(area_.load(index, buffers_[0].data()).bytes,
                                         [&](const StatementTextRecord& text) {
                                           if (texts_.is_protected(text))
                                             bytes += TextRegistry::bytes_of(text);
                                         });
    return bytes;
  };
  uint32_t emptiest = order_[0];
  size_t least_bytes = protected_bytes_of(emptiest);
  for (size_t i = 1; i < count; ++i) {
    const size_t bytes = protected_bytes_of(order_[i]);
    if (least_bytes + bytes <= kBlockBytes) return {emptiest, order_[i]};
    if (bytes >= least_bytes) continue;
    emptiest = order_[i];
    least_bytes = bytes;
  }
  return {order_[0], order_[1]};
}

void HistoryStore::merge_two(BlockType type) {
  const auto [first, second] = type == kTextBlock ? choose_text_blocks() : choose_neighbours(type);
  const Block older = area_.load(first, buffers_[0].data());
  const Block newer = area_.load(second, buffers_[1].data());
  Block merged = type == kTextBlock      ? merger_.merge_texts(older, newer, texts_)
                 : type == kEpisodeBlock ? merger_.merge_episodes(older, newer)
                                         : merger_.merge_timeline_rows(older, newer);
  merged.head.type = type;
  if (type == kTextBlock) {
    // With a new number, its turn to be merged again comes last.
    merged.head.first_number = ++last_numbers_[type];
    merged.head.last_number = merged.head.first_number;
  }
  put(first, merged);
  put(second, {});
}

// ---- Adding ----

void HistoryStore::add_timeline_row(const TimelineRow& frame, SampleSet& samples, double scale) {
  const bool follows_last_frame = end_ != 0 && frame.at() >= end_;
  // Readers take the end of the newest block for the end of the newest frame.
  if (!follows_last_frame) finish_tail(kTimelineBlock);
  // A long gap may be a step of the clock, and must not make the hour before it old.
  const int64_t gap = follows_last_frame ? std::min(frame.at() - end_, kMinute) : 0;
  elapsed_ += gap + frame.end() - frame.at();
  end_ = frame.end();
  append_frame(kTimelineBlock, frame, samples, scale);
}

void HistoryStore::add_counter_increases(const CounterSnapshot& before, const CounterSnapshot& now,
                                         SampleSet& scratch) {
  scratch.clear();
  now.for_each_increase(before, [&](uint64_t id, uint64_t growth) {
    scratch.add({reinterpret_cast<const char*>(&id), sizeof id}, growth);
  });
  const int64_t end = now.at / kMicrosPerSecond;
  const int64_t first = before.at != 0 && before.at < now.at ? before.at / kMicrosPerSecond : end - 1;
  append_frame(kCounterIncreaseBlock, {first, end - first, {}}, scratch, 1);
}

void HistoryStore::append_frame(BlockType type, const TimelineRow& frame, SampleSet& samples, double scale) {
  samples.keep_heaviest(kSampleBytesOfASecond);
  append(type, frame.at(), frame.end(), [&](BlockEncoder& out) {
    encode(out, frame);
    samples.write(out, scale);
  });
}

void HistoryStore::add_episode(const Episode& episode) {
  may_have_texts_ |= !episode.query.empty();
  may_have_constants_ |= episode.has_constants != 0;
  for (const BlockType type : {kEpisodeBlock, kRecentEpisodeBlock})
    append(type, episode.began, episode.ended, [&](BlockEncoder& out) { encode(out, episode); });
}

void HistoryStore::add_text(const StatementTextRecord& text) {
  may_have_texts_ = true;
  may_have_constants_ |= text.has_constants != 0;
  append(kTextBlock, end_, end_, [&](BlockEncoder& out) { encode(out, text); });
  texts_.added(text);
}

void HistoryStore::wipe_texts(TextsToWipe which) {
  const bool has_work = which == TextsToWipe::kAll ? may_have_texts_ : may_have_constants_;
  if (which == TextsToWipe::kNone || !has_work) return;
  may_have_constants_ = false;
  if (which == TextsToWipe::kAll) may_have_texts_ = false;
  for (const BlockType type : {kTextBlock, kEpisodeBlock, kRecentEpisodeBlock}) finish_tail(type);
  for (uint32_t index = 0; index < area_.all_blocks(); ++index) {
    const uint32_t type = area_.load_head(index).type;
    if (type != kTextBlock && type != kEpisodeBlock && type != kRecentEpisodeBlock) continue;
    const Block block = area_.load(index, buffers_[0].data());
    const Block wiped =
        type == kTextBlock ? merger_.wipe_texts(block, which, texts_) : merger_.wipe_episodes(block, which);
    if (wiped.bytes != block.bytes) put(index, wiped);
  }
}

}  // namespace fastpaths

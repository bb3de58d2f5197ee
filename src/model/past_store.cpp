// See past_store.h.
#include "model/past_store.h"

#include <cassert>

namespace fastpaths {
namespace {

// In thirty-seconds, by BlockType.
constexpr std::array<uint32_t, kBlockTypes> kShares{0, 18, 4, 5, 2, 3};

constexpr int64_t kMinute = 60 * kMicrosPerSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr size_t kSampleBytesOfASecond = kBlockBytes - 400;

// A flood of new statements must not drive out the texts of the hour before it.
constexpr int kTextsAtOnce = 200;
constexpr int kTextsEachSecond = 4;
constexpr float kWeightOfAdopted = 10;

}  // namespace

PastStore::PastStore(PastArea area, Placed* placed)
    : area_(area), placed_(placed), text_allowance_(kTextsAtOnce) {
  assert(area.blocks() >= kFewestPastBlocks && area.blocks() <= kMostPastBlocks);
  for (uint32_t index = 0; index < area_.blocks(); ++index) put(index, {});
}

void PastStore::put(uint32_t index, const Block& block) {
  placed_[index] = {block.head, block.bytes.size()};
  area_.store(index, block);
}

void PastStore::free_all(BlockType type) {
  tails_[type].index.reset();
  for (uint32_t index = 0; index < area_.blocks(); ++index)
    if (placed_[index].head.type == type) put(index, {});
}

void PastStore::flush(Tail& tail) {
  if (std::exchange(tail.is_dirty, false) && tail.index) put(*tail.index, {tail.head, tail.out.bytes()});
}

void PastStore::flush() {
  for (Tail& tail : tails_) flush(tail);
}

// Two that are next to each other in time. The width of what is kept grows with its age, so the seconds of a
// storm are folded before the quiet hour that went before it. What is older than an hour has a quarter of the
// blocks, or more if the hour does not need them.
std::pair<uint32_t, uint32_t> PastStore::choose_pair(BlockType type) {
  size_t count = 0;
  size_t old = 0;
  for (uint32_t index = 0; index < area_.blocks(); ++index) {
    if (placed_[index].head.type != type) continue;
    order_[count++] = static_cast<uint16_t>(index);
    old += placed_[index].head.end <= end_ - kHour ? 1 : 0;
  }
  std::sort(order_.begin(), order_.begin() + count,
            [&](uint16_t a, uint16_t b) { return placed_[a].head.end < placed_[b].head.end; });
  assert(count >= 2);
  if (type == kTextBlock) return {order_[0], order_[1]};

  const bool folds_old = old >= 2 && old > count / 4;
  std::pair<double, size_t> best{HUGE_VAL, 1};
  for (size_t i = 1; i < count; ++i) {
    const Placed& older = placed_[order_[i - 1]];
    const Placed& newer = placed_[order_[i]];
    const Timestamp from = i > 1 ? placed_[order_[i - 2]].head.end : older.head.first;
    double cost = static_cast<double>(newer.head.end - from) /
                  static_cast<double>(std::max<int64_t>(end_ - newer.head.end, 0) + kMinute);
    if (folds_old != (i < old)) cost += 1e9;
    if (older.bytes + newer.bytes <= kBlockBytes * 9 / 10) cost = -1;  // nothing need be lost
    best = std::min(best, {cost, i});
  }
  return {order_[best.second - 1], order_[best.second]};
}

// Returns a free block. Open episodes cannot be merged.
std::optional<uint32_t> PastStore::make_room(BlockType type) {
  Placed* const end = placed_ + area_.blocks();
  const auto of_type = [](uint32_t wanted) {
    return [wanted](const Placed& placed) { return placed.head.type == wanted; };
  };
  if (std::count_if(placed_, end, of_type(type)) >= area_.blocks() * kShares[type] / 32) {
    if (type == kOpenEpisodeBlock) return std::nullopt;
    const auto [first, second] = choose_pair(type);
    const Block older = area_.load(first, buffers_[0].data());
    const Block newer = area_.load(second, buffers_[1].data());
    Block merged = type == kTextBlock      ? merger_.merge_texts(older, newer, weights_)
                   : type == kEpisodeBlock ? merger_.merge_episodes(older, newer)
                                           : merger_.merge_frames(older, newer);
    merged.head.type = type;
    if (type == kTextBlock) merged.head.end = end_;  // its turn comes last
    put(first, merged);
    put(second, {});
  }
  const Placed* free = std::find_if(placed_, end, of_type(kFreeBlock));
  assert(free != end);
  return free - placed_;
}

bool PastStore::start_tail(BlockType type) {
  Tail& tail = tails_[type];
  flush(tail);
  tail.is_dirty = true;
  const std::optional<uint32_t> index = make_room(type);
  if (!index) return false;
  tail.index = index;
  tail.head = {type, 0, kLatestTime, 0, 0};
  tail.out.clear();
  put(*index, {tail.head, {}});
  return true;
}

void PastStore::adopt(const Block& block) {
  const auto type = static_cast<BlockType>(block.head.type);
  assert(type != kOpenEpisodeBlock && !tails_[type].index);
  may_have_texts_ = true;
  if (type == kFrameBlock) end_ = std::max(end_, block.head.end);
  if (type == kTextBlock)
    for_each_record<PastText>(block.bytes,
                              [&](const PastText& text) { weights_.add(text.key, kWeightOfAdopted); });
  if (const std::optional<uint32_t> index = make_room(type)) put(*index, block);
}

void PastStore::add_frame(const Frame& frame, SampleSet& samples, double scale) {
  assert(frame.at() >= end_);
  end_ = frame.end();
  text_allowance_ = std::min(text_allowance_ + kTextsEachSecond, kTextsAtOnce);
  append_frame(kFrameBlock, frame, samples, scale);
}

void PastStore::add_growth(const Reading& before, const Reading& now, SampleSet& scratch) {
  scratch.clear();
  now.for_each_growth(before, [&](uint64_t id, uint64_t growth) {
    scratch.add({reinterpret_cast<const char*>(&id), sizeof id}, growth);
  });
  const int64_t end = now.at / kMicrosPerSecond;
  const int64_t first = before.at != 0 && before.at < now.at ? before.at / kMicrosPerSecond : end - 1;
  append_frame(kGrowthBlock, {first, end - first, {}}, scratch, 1);
}

void PastStore::append_frame(BlockType type, const Frame& frame, SampleSet& samples, double scale) {
  samples.keep_heaviest(kSampleBytesOfASecond);
  append(type, frame.at(), frame.end(), [&](BlockEncoder& out) {
    encode(out, frame);
    samples.write(out, scale);
  });
}

void PastStore::cut_short(Episode episode) {
  episode.ended = std::max(end_, episode.began + kLongWait);
  add_episode(episode);
}

void PastStore::add_episode(const Episode& episode) {
  may_have_texts_ |= !episode.query.empty();
  append(kEpisodeBlock, episode.began, episode.ended, [&](BlockEncoder& out) { encode(out, episode); });
}

void PastStore::add_text(const PastText& text) {
  may_have_texts_ = true;
  --text_allowance_;
  append(kTextBlock, end_, end_, [&](BlockEncoder& out) { encode(out, text); });
  weights_.add(text.key, 1);
}

void PastStore::wipe_texts() {
  if (!std::exchange(may_have_texts_, false)) return;
  free_all(kTextBlock);
  weights_.clear();
  flush(tails_[kEpisodeBlock]);
  tails_[kEpisodeBlock].index.reset();
  for (uint32_t index = 0; index < area_.blocks(); ++index)
    if (placed_[index].head.type == kEpisodeBlock)
      put(index, merger_.strip_episodes(area_.load(index, buffers_[0].data())));
}

}  // namespace fastpaths

// See past_merging.h.
#include "history/block_merger.h"

namespace fastpaths {
namespace {

constexpr std::array<int64_t, 9> kWidths{1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 91 * 86400};
constexpr size_t kFoldedSampleBytes = kBlockBytes / 2 - 200;

BlockHead head_of_both(const Block& older, const Block& newer) {
  BlockHead head = newer.head;
  head.first = std::min(older.head.first, newer.head.first);
  head.end = std::max(older.head.end, newer.head.end);
  head.dropped += older.head.dropped;
  head.first_number = older.head.first_number;
  return head;
}

// No text of a role that may lose some can outweigh this.
constexpr double kWeightOfProtectedText = 1e30;

}  // namespace

bool BlockMerger::try_downsample(const Block& older, const Block& newer, int64_t width, size_t sample_bytes) {
  out_.clear();
  TimelineRow folded{};
  int parts = 0;
  bool fits = true;
  const auto finish = [&] {
    samples_.keep_heaviest(parts > 1 ? std::min(sample_bytes, kFoldedSampleBytes) : sample_bytes);
    fits = fits && out_.try_append([&] {
      encode(out_, folded);
      samples_.write(out_);
    });
  };
  const auto on_row = [&](const TimelineRow& frame) {
    if (!fits) return false;
    if (parts > 0 && frame.run == folded.run && frame.at() == folded.end() &&
        (frame.second + frame.seconds - 1) / width == folded.second / width) {
      ++parts;
      folded.seconds += frame.seconds;
      for (size_t i = 0; i < kTimelineValues; ++i) folded.values[i] += frame.values[i];
    } else {
      if (parts > 0) finish();
      parts = 1;
      folded = frame;
      samples_.clear();
    }
    return true;
  };
  for (const Block* block : {&older, &newer})
    for_each_timeline_row(
        block->bytes, on_row,
        [&](const TimelineRow& /*frame*/, std::string_view work, uint64_t ms) { samples_.add(work, ms); });
  if (parts > 0) finish();
  return fits;
}

Block BlockMerger::merge_timeline_rows(const Block& older, const Block& newer) {
  for (const int64_t width : kWidths)
    if (try_downsample(older, newer, width, kBlockBytes)) return {head_of_both(older, newer), out_.bytes()};
  // No frame spans a gap, so with many of those each must make do with fewer kinds of work.
  for (size_t bytes = kFoldedSampleBytes / 2; bytes > 16; bytes /= 2)
    if (try_downsample(older, newer, kWidths.back(), bytes))
      return {head_of_both(older, newer), out_.bytes()};
  return newer;  // there are more gaps than a block has room for
}

// Calls judge(record, candidate), and returns how many there are.
template <class Record, class Judge>
size_t BlockMerger::gather(const Block& older, const Block& newer, Judge judge) {
  size_t count = 0;
  for (const Block* block : {&older, &newer}) {
    for (Decoder in(block->bytes); in.has_more() && count < candidates_.size();) {
      candidates_[count] = {block->bytes, in.position(), 0, 0};
      if (const auto record = decode<Record>(in); in.is_valid()) judge(record, candidates_[count++]);
    }
  }
  return count;
}

template <class Record, class Drop>
void BlockMerger::keep_best(size_t count, Drop drop) {
  std::sort(candidates_.begin(), candidates_.begin() + count,
            [](const Candidate& a, const Candidate& b) { return a.value > b.value; });
  out_.clear();
  for (size_t i = 0; i < count; ++i) {
    Decoder in(candidates_[i].block, candidates_[i].offset);
    const auto record = decode<Record>(in);
    if (!out_.try_append([&] { encode(out_, record); })) drop(record);
  }
}

Block BlockMerger::merge_episodes(const Block& older, const Block& newer) {
  const size_t count = gather<Episode>(older, newer, [](const Episode& episode, Candidate& candidate) {
    for (const std::string_view part :
         {episode.application_name, episode.activity, episode.wait_event, episode.waits_for})
      candidate.likeness = candidate.likeness * 31 + std::hash<std::string_view>{}(part);
    candidate.value = static_cast<double>(episode.ended - episode.began) * (episode.blocks > 0 ? 1e4 : 1);
  });
  std::sort(candidates_.begin(), candidates_.begin() + count, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.likeness, b.value) < std::tie(b.likeness, a.value);
  });
  for (size_t i = 0, rank = 0; i < count; ++i) {
    rank = i > 0 && candidates_[i].likeness == candidates_[i - 1].likeness ? rank + 1 : 1;
    candidates_[i].value /= static_cast<double>(rank);
  }
  BlockHead head = head_of_both(older, newer);
  keep_best<Episode>(count, [&](const Episode& /*episode*/) { ++head.dropped; });
  return {head, out_.bytes()};
}

Block BlockMerger::merge_texts(const Block& older, const Block& newer, TextRegistry& texts) {
  const size_t count =
      gather<StatementTextRecord>(older, newer, [&](const StatementTextRecord& text, Candidate& candidate) {
        const double weight = texts.decay(text);
        candidate.value = texts.is_protected(text) ? kWeightOfProtectedText : weight;
      });
  keep_best<StatementTextRecord>(count, [&](const StatementTextRecord& text) { texts.removed(text); });
  return {head_of_both(older, newer), out_.bytes()};
}

Block BlockMerger::wipe_episodes(const Block& block, TextsToWipe which) {
  BlockHead head = block.head;
  out_.clear();
  for_each_record<Episode>(block.bytes, [&](Episode episode) {
    if (is_to_be_wiped(which, episode.has_constants != 0)) episode.query = {};
    const bool fits = out_.try_append([&] { encode(out_, episode); });
    if (!fits) ++head.dropped;
  });
  return {head, out_.bytes()};
}

Block BlockMerger::wipe_texts(const Block& block, TextsToWipe which, TextRegistry& texts) {
  out_.clear();
  for_each_record<StatementTextRecord>(block.bytes, [&](const StatementTextRecord& text) {
    const bool stays =
        !is_to_be_wiped(which, text.has_constants != 0) && out_.try_append([&] { encode(out_, text); });
    if (!stays) texts.removed(text);
  });
  return {block.head, out_.bytes()};
}

}  // namespace fastpaths

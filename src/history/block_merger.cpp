// Merges two blocks of the activity history (our record of what all processes did) into one, and removes
// statement texts from a block. A block holds timeline rows (the totals and samples of a second or more),
// statement texts, or episodes (statements, waits and idle transactions that were long or blocked others).
#include "history/block_merger.h"

namespace fastpaths {
namespace {

constexpr int64_t kSecondsPerDay = 86400;

// The resolutions to which timeline rows are downsampled, in seconds. The last is about three months.
constexpr std::array<int64_t, 9> kResolutions{
    1, 10, 60, 600, 3600, 6 * 3600, kSecondsPerDay, 7 * kSecondsPerDay, 91 * kSecondsPerDay};

// Two downsampled rows must fit into one block. So the samples of one row may take half a block, minus the
// room for the row's other members.
constexpr size_t kBytesReservedForDownsampledRow = 300;
constexpr size_t kMaxDownsampledSampleBytes = kBlockPayloadBytes / 2 - kBytesReservedForDownsampledRow;

// The priority of an episode is its duration, multiplied by this weight if the episode blocked others.
constexpr double kWeightOfBlocker = 1e4;

// The priority of a text is its number of samples. But the texts of the roles that use the least space are
// "protected" from eviction, and get this priority, which is higher than any number of samples.
constexpr double kPriorityOfProtectedText = 1e30;

BlockHeader merged_header(const Block& older, const Block& newer) {
  BlockHeader header = newer.header;
  header.start = std::min(older.header.start, newer.header.start);
  header.end = std::max(older.header.end, newer.header.end);
  header.dropped_episodes += older.header.dropped_episodes;
  header.first_number = older.header.first_number;
  return header;
}

// Whether `next` follows `row` without a gap, a restart or a step of the clock, and both lie within one
// interval of `resolution` seconds. With a resolution of 60, for example, both must lie within the same
// minute. Only the timeline has a row for every sampled second, so only its rows must be adjacent.
bool can_combine(const TimelineRow& row, const TimelineRow& next, int64_t resolution, uint32_t block_type) {
  const bool follows = block_type == kTimelineBlock ? next.start() == row.end() : next.start() >= row.end();
  const bool is_adjacent = next.run_started_at == row.run_started_at && follows;
  const int64_t last_second = next.start_second + next.duration_seconds - 1;
  return is_adjacent && last_second / resolution == row.start_second / resolution;
}

// Episodes are similar if they have the same application, activity, wait event and awaited object.
size_t similarity_hash_of(const Episode& episode) {
  size_t hash = 0;
  for (const std::string_view text :
       {episode.application_name, episode.activity, episode.wait_event, episode.waits_for})
    hash = hash * 31 + std::hash<std::string_view>{}(text);
  return hash;
}

}  // namespace

// ---- Timeline rows ----

// Writes the rows of both blocks to output_, at the given resolution. Returns false if they do not fit.
bool BlockMerger::try_downsample(const Block& older, const Block& newer, int64_t resolution,
                                 size_t max_sample_bytes) {
  output_.clear();
  TimelineRow combined{};
  int rows_in_combined = 0;
  bool fits = true;

  const auto write_combined = [&] {
    if (rows_in_combined == 0 || !fits) return;
    const bool is_downsampled = rows_in_combined > 1;
    samples_.keep_largest(is_downsampled ? std::min(max_sample_bytes, kMaxDownsampledSampleBytes)
                                         : max_sample_bytes);
    fits = output_.try_append([&] {
      encode(output_, combined);
      samples_.write(output_);
    });
  };
  // Returns whether on_sample() is to be called for the samples of the row.
  const auto on_row = [&](const TimelineRow& row) {
    if (!fits) return false;
    if (rows_in_combined > 0 && can_combine(combined, row, resolution, older.header.type)) {
      ++rows_in_combined;
      combined.duration_seconds = row.start_second + row.duration_seconds - combined.start_second;
      for (size_t i = 0; i < kTimelineValueCount; ++i) combined.values[i] += row.values[i];
    } else {
      write_combined();
      combined = row;
      rows_in_combined = 1;
      samples_.clear(series_format_of(older.header.type));
    }
    return true;
  };
  const auto on_sample = [&](const TimelineRow& /*row*/, std::string_view group, const SeriesValues& values) {
    samples_.add(group, values);
  };

  for_each_series_row(older, on_row, on_sample);
  for_each_series_row(newer, on_row, on_sample);
  write_combined();
  return fits;
}

Block BlockMerger::merge_timeline_rows(const Block& older, const Block& newer) {
  const BlockHeader header = merged_header(older, newer);
  for (const int64_t resolution : kResolutions) {
    if (try_downsample(older, newer, resolution, /*max_sample_bytes=*/kBlockPayloadBytes))
      return {header, output_.bytes()};
  }
  // Rows cannot be combined across a gap in the timeline, and too many rows remain. So make each row smaller,
  // by adding up more of its smallest sample groups into one "other" group.
  constexpr size_t kTooFewSampleBytes = 16;
  for (size_t bytes = kMaxDownsampledSampleBytes / 2; bytes > kTooFewSampleBytes; bytes /= 2) {
    if (try_downsample(older, newer, kResolutions.back(), bytes)) return {header, output_.bytes()};
  }
  // Even with almost no samples, the rows do not fit into one block. So the older block is dropped.
  return newer;
}

// ---- Episodes and texts ----

// Fills candidates_ with the records of both blocks, and returns their number. For each record, it calls
// set_priority(record, candidate).
template <class Record, class SetPriority>
size_t BlockMerger::collect_candidates(const Block& older, const Block& newer, SetPriority set_priority) {
  size_t count = 0;
  for (const Block* block : {&older, &newer}) {
    Decoder decoder(block->bytes);
    while (decoder.has_more() && count < candidates_.size()) {
      Candidate candidate{};
      candidate.block = block->bytes;
      candidate.offset = decoder.position();
      const auto record = decode<Record>(decoder);
      if (!decoder.is_valid()) break;
      set_priority(record, candidate);
      candidates_[count] = candidate;
      ++count;
    }
  }
  return count;
}

// Within a group of similar records, the second most important gets half of its priority, the third a third,
// and so on. Otherwise the waiters of one large lock queue would evict everything else.
void BlockMerger::lower_priority_of_similar_records(size_t count) {
  std::sort(candidates_.begin(), candidates_.begin() + count, [](const Candidate& a, const Candidate& b) {
    if (a.similarity_hash != b.similarity_hash) return a.similarity_hash < b.similarity_hash;
    return a.priority > b.priority;
  });
  size_t rank = 0;
  for (size_t i = 0; i < count; ++i) {
    const bool is_like_previous =
        i > 0 && candidates_[i].similarity_hash == candidates_[i - 1].similarity_hash;
    rank = is_like_previous ? rank + 1 : 1;
    candidates_[i].priority /= static_cast<double>(rank);
  }
}

// Writes the candidates to output_ in order of priority, and calls on_dropped(record) for each that does not
// fit.
template <class Record, class OnDropped>
void BlockMerger::write_best_candidates(size_t count, OnDropped on_dropped) {
  std::sort(candidates_.begin(), candidates_.begin() + count,
            [](const Candidate& a, const Candidate& b) { return a.priority > b.priority; });
  output_.clear();
  for (size_t i = 0; i < count; ++i) {
    Decoder decoder(candidates_[i].block, candidates_[i].offset);
    const auto record = decode<Record>(decoder);
    if (!try_write(record)) on_dropped(record);
  }
}

Block BlockMerger::merge_episodes(const Block& older, const Block& newer) {
  const auto set_priority = [](const Episode& episode, Candidate& candidate) {
    candidate.similarity_hash = similarity_hash_of(episode);
    candidate.priority = static_cast<double>(episode.ended - episode.began);
    if (episode.max_blocked_count > 0) candidate.priority *= kWeightOfBlocker;
  };
  const size_t count = collect_candidates<Episode>(older, newer, set_priority);
  lower_priority_of_similar_records(count);
  BlockHeader header = merged_header(older, newer);
  write_best_candidates<Episode>(count, [&](const Episode& /*episode*/) { ++header.dropped_episodes; });
  return {header, output_.bytes()};
}

Block BlockMerger::merge_events(const Block& older, const Block& newer) {
  const auto set_priority = [](const Event& event, Candidate& candidate) {
    candidate.similarity_hash = size_t{event.userid} * kEventKindCount + event.kind;
    candidate.priority = static_cast<double>(event.at);
  };
  const size_t count = collect_candidates<Event>(older, newer, set_priority);
  lower_priority_of_similar_records(count);
  BlockHeader header = merged_header(older, newer);
  write_best_candidates<Event>(count, [&](const Event& /*event*/) { ++header.dropped_episodes; });
  return {header, output_.bytes()};
}

Block BlockMerger::merge_queue_snapshots(const Block& older, const Block& newer) {
  const auto set_priority = [](const QueueSnapshot& snapshot, Candidate& candidate) {
    candidate.similarity_hash = static_cast<size_t>(snapshot.taken_at);
    candidate.priority = static_cast<double>(snapshot.until - snapshot.since) * snapshot.blocked_count;
  };
  const size_t record_count = collect_candidates<QueueSnapshot>(older, newer, set_priority);

  // A snapshot is stored again in each second that it lasts. Only its last record is needed.
  size_t count = 0;
  for (size_t i = 0; i < record_count; ++i) {
    const bool is_repeated =
        i + 1 < record_count && candidates_[i + 1].similarity_hash == candidates_[i].similarity_hash;
    if (is_repeated) continue;
    candidates_[count] = candidates_[i];
    ++count;
  }
  write_best_candidates<QueueSnapshot>(count, [](const QueueSnapshot& /*snapshot*/) {});
  return {merged_header(older, newer), output_.bytes()};
}

Block BlockMerger::merge_texts(const Block& older, const Block& newer, TextRegistry& registry) {
  const auto set_priority = [&](const StatementTextRecord& record, Candidate& candidate) {
    const double samples = registry.read_and_halve_samples(record);
    candidate.priority = registry.is_protected(record) ? kPriorityOfProtectedText : samples;
  };
  const auto on_dropped = [&](const StatementTextRecord& record) { registry.on_text_removed(record); };
  const size_t count = collect_candidates<StatementTextRecord>(older, newer, set_priority);
  write_best_candidates<StatementTextRecord>(count, on_dropped);
  return {merged_header(older, newer), output_.bytes()};
}

// ---- Wiping texts ----

// The encoder compresses repeated texts, but does not find every repetition. So a block can grow when it is
// encoded again. A record that no longer fits is dropped, both here and in wipe_text_block().
Block BlockMerger::wipe_queries_of_episodes(const Block& block, TextsToWipe to_wipe) {
  BlockHeader header = block.header;
  output_.clear();
  for_each_record<Episode>(block.bytes, [&](Episode episode) {
    if (is_to_be_wiped(to_wipe, episode.has_constants != 0)) episode.query = {};
    if (!try_write(episode)) ++header.dropped_episodes;
  });
  return {header, output_.bytes()};
}

Block BlockMerger::wipe_text_block(const Block& block, TextsToWipe to_wipe, TextRegistry& registry) {
  output_.clear();
  for_each_record<StatementTextRecord>(block.bytes, [&](const StatementTextRecord& record) {
    const bool is_kept = !is_to_be_wiped(to_wipe, record.has_constants != 0) && try_write(record);
    if (!is_kept) registry.on_text_removed(record);
  });
  return {block.header, output_.bytes()};
}

}  // namespace fastpaths

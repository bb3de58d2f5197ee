// Decodes a copy of the server's activity history into what a HistorySource returns: timeline rows (the
// totals of each second), samples (the time spent in each combination of statement, client and wait event,
// called a sample group), and episodes (long or blocking statements, waits and idle transactions).
#include "cli/source/block_history.h"

#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

// The row callback of HistorySnapshot::for_each_timeline_row() returns whether it wants the samples of that
// row.
constexpr bool kVisitSamples = true;
constexpr bool kSkipSamples = false;

bool matches_filter(const Episode& episode, EpisodeFilter filter) {
  return filter == EpisodeFilter::kAll || episode.max_blocked_count > 0;
}

}  // namespace

SampleGroupTable::SampleGroupTable(const HistorySnapshot& history) {
  // While pg_fastpaths.keep_constants is on, a statement can have both a normalized text and a text with its
  // constants. Like the SQL functions, we prefer the text with constants.
  history.for_each_text([&](const StatementTextRecord& text) {
    StatementTextRecord& chosen = texts_.try_emplace(text.key, text).first->second;
    if (text.has_constants > chosen.has_constants) chosen = text;
  });
}

uint32_t SampleGroupTable::index_of(std::string_view encoded_group) {
  const auto [entry, is_new] = index_by_encoded_group_.try_emplace(encoded_group, groups_.size());
  const uint32_t index = entry->second;
  if (!is_new) return index;

  const SampleGroup stored = decode_sample_group(encoded_group);
  DecodedSampleGroup& group = groups_.emplace_back();
  group.key = stored.key;
  group.query_id = stored.query_id();
  group.datname = stored.datname;
  group.usename = stored.usename;
  group.application_name = stored.application_name;
  group.backend_type = stored.backend_type;
  group.wait_event_type = stored.wait_event_type;
  group.wait_event = stored.wait_event;
  group.query = utf8_text_of(stored.key);
  return index;
}

std::string SampleGroupTable::utf8_text_of(const TextKey& key) const {
  const auto found = texts_.find(key);
  return found != texts_.end() ? to_utf8(std::string(found->second.text), found->second.charset) : "";
}

DecodedEpisode decode_episode(const Episode& episode, TextPool& texts) {
  DecodedEpisode decoded{episode, episode.is_blocker_list_known(), /*text_hash=*/0, /*query_label=*/{}};
  if (decoded.activity.empty()) decoded.activity = episode.backend_type;
  if (!decoded.are_blockers_known) decoded.packed_blocker_pids = {};

  // The strings still point into the snapshot, which the decoded episode will outlive.
  for (std::string_view* text :
       {&decoded.datname, &decoded.usename, &decoded.application_name, &decoded.backend_type,
        &decoded.activity, &decoded.wait_event_type, &decoded.wait_event, &decoded.packed_blocker_pids})
    *text = texts.store(*text);
  decoded.query = texts.store(to_utf8(std::string(episode.query), episode.charset));
  decoded.waits_for = texts.store(to_utf8(std::string(episode.waits_for), episode.charset));
  decoded.charset = {};  // the texts need no further conversion
  return decoded;
}

HistoryExtent BlockHistorySource::history_extent() const {
  // Every copy says which times the whole history covers, so no block has to be copied.
  constexpr uint32_t kNoBlockTypes = 0;
  return copy_history({kAllTime, kNoBlockTypes})->snapshot().extent();
}

void BlockHistorySource::for_each_timeline_row(Window window,
                                               const std::function<void(const TimelineRow&)>& visit) const {
  const auto on_row = [&](const TimelineRow& row) {
    visit(row);
    return kSkipSamples;
  };
  const auto on_sample = [](const TimelineRow& /*row*/, std::string_view /*group*/, uint64_t /*ms*/) {};
  copy_history({window, kTimelineBlocks})->snapshot().for_each_timeline_row(on_row, on_sample);
}

HistoryData BlockHistorySource::read_series(Window window, uint32_t type_mask) const {
  const std::unique_ptr<HistoryCopy> copy = copy_history({window, type_mask});
  copy->move_to_temporary_memory();
  return decode_history(copy->snapshot(), window, TextsToWipe::kNone);
}

std::optional<QueueSample> BlockHistorySource::read_queues_at(Timestamp time) const {
  const Window moment{time, time + 1};
  const std::unique_ptr<HistoryCopy> copy = copy_history({moment, kQueueBlocks});
  copy->move_to_temporary_memory();
  std::optional<QueueSnapshot> latest;
  copy->snapshot().for_each_queue_snapshot([&](const QueueSnapshot& snapshot) { latest = snapshot; });
  if (!latest) return std::nullopt;

  QueueSample queues{*latest, /*processes=*/{},
                     decode_history(copy->snapshot(), moment, TextsToWipe::kNone).texts};
  for_each_record<QueuedProcess>(latest->processes.bytes,
                                 [&](const QueuedProcess& process) { queues.processes.push_back(process); });
  return queues;
}

Samples BlockHistorySource::read_samples(Window window, SampleResolution resolution) const {
  const std::unique_ptr<HistoryCopy> copy = copy_history({window, kSampleBlocks});
  SampleGroupTable group_table(copy->snapshot());
  Samples result;
  std::vector<Samples::Sample>& samples = result.samples;

  // Maps each group to the index in `samples` of its newest sum.
  std::map<uint32_t, size_t> latest_sum_by_group;
  const auto add_to_minute = [&](int64_t minute_start, uint32_t group_index, uint64_t ms) {
    const auto [entry, is_new_group] = latest_sum_by_group.try_emplace(group_index);
    size_t& position = entry->second;
    if (is_new_group || samples[position].start_second != minute_start) {
      position = samples.size();
      samples.push_back({minute_start, /*duration_seconds=*/60, group_index, /*ms=*/0});
    }
    samples[position].ms += ms;
  };

  const auto on_row = [](const TimelineRow& /*row*/) { return kVisitSamples; };
  const auto on_sample = [&](const TimelineRow& row, std::string_view encoded_group, uint64_t ms) {
    const uint32_t group_index = group_table.index_of(encoded_group);
    if (resolution == SampleResolution::kByMinute && !crosses_minute(row.start_second, row.duration_seconds))
      add_to_minute(start_of_minute(row.start_second), group_index, ms);
    else
      samples.push_back({row.start_second, static_cast<uint32_t>(row.duration_seconds), group_index, ms});
  };
  copy->snapshot().for_each_timeline_row(on_row, on_sample);
  result.groups = std::move(group_table.groups());
  return result;
}

EpisodeList BlockHistorySource::read_episodes(Window window, EpisodeFilter filter) const {
  const std::unique_ptr<HistoryCopy> copy = copy_history({window, kEpisodeBlocks});
  EpisodeList result;
  result.is_incomplete = copy->snapshot().has_dropped_records(kEpisodeBlocks);
  copy->snapshot().for_each_episode([&](const Episode& episode) {
    if (matches_filter(episode, filter)) result.add(decode_episode(episode, result.texts()));
  });
  return result;
}

}  // namespace fastpaths

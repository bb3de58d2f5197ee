// Contains the code that all readers of the activity history share. --no-query-text is applied here, to the
// samples and to the episodes (long or blocking statements, waits and idle transactions), so that no report
// can show a statement by mistake.
#include "cli/source/history_source.h"

#include "cli/text/statement_text.h"

namespace fastpaths {

std::string_view TextPool::store(std::string_view text) {
  constexpr size_t kChunkBytes = 32 * 1024;
  if (text.empty()) return {};
  const bool fits = !chunks_.empty() && chunks_.back()->size() + text.size() <= chunks_.back()->capacity();
  if (!fits) {
    chunks_.push_back(std::make_unique<std::string>());
    chunks_.back()->reserve(std::max(kChunkBytes, text.size()));
  }
  std::string& chunk = *chunks_.back();
  const size_t offset = chunk.size();
  chunk += text;
  return std::string_view(chunk).substr(offset);
}

std::optional<std::vector<int32_t>> DecodedEpisode::blocker_pids() const {
  if (!are_blockers_known) return std::nullopt;
  std::vector<int32_t> pids;
  for_each_blocker([&](int32_t pid) { pids.push_back(pid); });
  return pids;
}

void remove_query_text(DecodedEpisode& episode) {
  if (episode.query.empty()) return;
  episode.text_hash = hash_statement(episode.query);
  episode.query = {};
}

Samples HistorySource::samples(Window window, SampleResolution resolution) const {
  Samples result = read_samples(window, resolution);
  if (!uses_query_labels()) return result;
  // A text is either hidden here by --no-query-text, or was never recorded. Both cases get a label.
  for (DecodedSampleGroup& group : result.groups) {
    if (hides_query_text()) group.query.clear();
    if (group.query.empty()) group.query_label = statement_label(group.query_id, group.key.query_id_or_hash);
  }
  return result;
}

HistoryData HistorySource::series(Window window, uint32_t type_mask) const {
  HistoryData data = read_series(window, type_mask);
  if (hides_query_text()) data.texts.clear();
  return data;
}

AdviceInput HistorySource::read_advice_input(Window window, bool /*starts_at_reset*/) const {
  AdviceInput input{read_series(window, kSeriesBlocks), /*running=*/std::nullopt};
  // A crash comes after the last sample.
  const bool reaches_last_sample = window.until >= stored_range().until;
  const Window event_window{start_of_needed_events(input.data),
                            reaches_last_sample ? kMaxTimestamp : window.until};
  use_events_of(read_series(event_window, block_type_mask({kEventBlock, kTextBlock})), input.data);
  return input;
}

AdviceInput HistorySource::advice_input(Window window, bool starts_at_reset) const {
  AdviceInput input = read_advice_input(window, starts_at_reset);
  if (hides_query_text()) input.data.texts.clear();
  return input;
}

std::optional<QueueSample> HistorySource::queues_at(Timestamp time) const {
  std::optional<QueueSample> queues = read_queues_at(time);
  if (queues && hides_query_text()) queues->texts.clear();
  return queues;
}

EpisodeList HistorySource::episodes(Window window, EpisodeFilter filter) const {
  EpisodeList result = read_episodes(window, filter);
  std::sort(result.begin(), result.end(), [](const DecodedEpisode& a, const DecodedEpisode& b) {
    return std::tie(a.began, a.pid) < std::tie(b.began, b.pid);
  });
  if (!uses_query_labels()) return result;
  for (DecodedEpisode& episode : result) {
    if (hides_query_text()) remove_query_text(episode);
    if (episode.query.empty())
      episode.query_label = result.texts().store(statement_label(episode.query_id, episode.text_hash));
  }
  return result;
}

}  // namespace fastpaths

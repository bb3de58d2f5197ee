// Turns the records of a snapshot into the frames, samples and episodes of past.h.
#include "cli/source/block_history.h"

#include "cli/text/statement_text.h"

namespace fastpaths {

SampleGroupTable::SampleGroupTable(const HistorySnapshot& history) {
  history.for_each_text([&](const StatementTextRecord& text) {
    const auto [known, is_new] = texts_.emplace(text.key, text);
    // As in SQL, a text with constants is preferred. There is one only while they are kept.
    if (text.has_constants > known->second.has_constants) known->second = text;
  });
}

uint32_t SampleGroupTable::index_of(std::string_view encoded_group) {
  const auto [known, is_new] = indexes_.try_emplace(encoded_group, groups_.size());
  if (!is_new) return known->second;
  const SampleGroup decoded = decode_sample_group(encoded_group);
  DecodedSampleGroup& kind = groups_.emplace_back();
  kind.key = decoded.key;
  kind.query_id = decoded.query_id();
  kind.datname = decoded.datname;
  kind.usename = decoded.usename;
  kind.application_name = decoded.application_name;
  kind.backend_type = decoded.backend_type;
  kind.wait_event_type = decoded.wait_event_type;
  kind.wait_event = decoded.wait_event;
  if (const auto text = texts_.find(decoded.key); text != texts_.end())
    kind.query = to_utf8(std::string(text->second.text), text->second.charset);
  return known->second;
}

DecodedEpisode decode_episode(const Episode& episode, TextPool& texts) {
  DecodedEpisode decoded{episode, episode.knows_holders(), /*text_hash=*/0, /*query_label=*/{}};
  if (decoded.activity.empty()) decoded.activity = episode.backend_type;
  if (!decoded.are_blockers_known) decoded.holders = {};
  for (std::string_view* text :
       {&decoded.datname, &decoded.usename, &decoded.application_name, &decoded.backend_type,
        &decoded.activity, &decoded.wait_event_type, &decoded.wait_event, &decoded.holders})
    *text = texts.store(*text);
  decoded.query = texts.store(to_utf8(std::string(episode.query), episode.charset));
  decoded.waits_for = texts.store(to_utf8(std::string(episode.waits_for), episode.charset));
  decoded.charset = {};
  return decoded;
}

HistoryExtent BlockHistorySource::history_extent() const {
  return copy_history({kAllTime, 0})->snapshot().extent();
}

void BlockHistorySource::for_each_timeline_row(Window window,
                                               const std::function<void(const TimelineRow&)>& visit) const {
  const auto on_row = [&](const TimelineRow& frame) {
    visit(frame);
    return false;
  };
  const auto on_sample = [](const TimelineRow& /*frame*/, std::string_view /*work*/, uint64_t /*ms*/) {};
  copy_history({window, kTimelineBlocks})->snapshot().for_each_timeline_row(on_row, on_sample);
}

Samples BlockHistorySource::read_samples(Window window, SampleResolution resolution) const {
  const auto copy = copy_history({window, kSampleBlocks});
  SampleGroupTable table(copy->snapshot());
  Samples all;
  std::map<uint32_t, size_t> latest_of_kind;  // its place in `all.samples`
  const auto add = [&](const TimelineRow& frame, std::string_view encoded_group, uint64_t ms) {
    const uint32_t kind = table.index_of(encoded_group);
    if (resolution == SampleResolution::kBySecond || crosses_minute(frame.second, frame.seconds)) {
      all.samples.push_back({frame.second, static_cast<uint32_t>(frame.seconds), kind, ms});
      return;
    }
    const int64_t minute = frame.second / 60 * 60;
    const auto [latest, is_first] = latest_of_kind.try_emplace(kind, 0);
    if (is_first || all.samples[latest->second].second != minute) {
      latest->second = all.samples.size();
      all.samples.push_back({minute, 60, kind, 0});
    }
    all.samples[latest->second].ms += ms;
  };
  copy->snapshot().for_each_timeline_row([](const TimelineRow& /*frame*/) { return true; }, add);
  all.groups = std::move(table.groups());
  return all;
}

EpisodeList BlockHistorySource::read_episodes(Window window, EpisodeFilter filter) const {
  const auto copy = copy_history({window, kEpisodeBlocks});
  EpisodeList all;
  all.is_incomplete = copy->snapshot().lacks_episodes();
  copy->snapshot().for_each_episode([&](const Episode& episode) {
    const bool is_blocked = !episode.holders.empty();
    const bool is_wanted = filter == EpisodeFilter::kAll || episode.blocks > 0 ||
                           (filter == EpisodeFilter::kBlockersAndBlocked && is_blocked);
    if (is_wanted) all.add(decode_episode(episode, all.texts()));
  });
  return all;
}

}  // namespace fastpaths

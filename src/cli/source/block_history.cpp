// Turns the records of a snapshot into the frames, samples and episodes of past.h.
#include "cli/source/block_history.h"

#include "cli/text/encoding.h"

namespace fastpaths {

SampleGroupTable::SampleGroupTable(const HistorySnapshot& history) {
  history.for_each_text([&](const StatementTextRecord& text) {
    const auto [known, is_new] = texts_.emplace(text.key, text);
    // As in SQL, a text with constants is preferred. There is one only while they are kept.
    if (text.has_constants > known->second.has_constants) known->second = text;
  });
}

uint32_t SampleGroupTable::number_of(std::string_view work) {
  const auto [known, is_new] = numbers_.try_emplace(work, kinds_.size());
  if (!is_new) return known->second;
  const SampleGroup decoded = decode_sample_group(work);
  DecodedSampleGroup& kind = kinds_.emplace_back();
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

HistoryEpisode to_history_episode(const Episode& episode) {
  HistoryEpisode made{};
  made.pid = episode.pid;
  made.blocks = episode.blocks;
  made.began = episode.began;
  made.ended = episode.ended;
  made.query_id = episode.query_id;
  made.datname = episode.datname;
  made.usename = episode.usename;
  made.application_name = episode.application_name;
  made.backend_type = episode.backend_type;
  made.activity = episode.activity.empty() ? episode.backend_type : episode.activity;
  made.query = to_utf8(std::string(episode.query), episode.charset);
  made.wait_event_type = episode.wait_event_type;
  made.wait_event = episode.wait_event;
  made.waits_for = to_utf8(std::string(episode.waits_for), episode.charset);
  if (episode.knows_holders()) {
    made.holders.emplace();
    episode.for_each_holder([&](int32_t pid) { made.holders->push_back(pid); });
  }
  return made;
}

HistoryExtent BlockHistory::whole_extent() const { return copy_history({kAllTime, 0})->snapshot().extent(); }

void BlockHistory::for_each_timeline_row(Window window,
                                         const std::function<void(const TimelineRow&)>& visit) const {
  const auto on_row = [&](const TimelineRow& frame) {
    visit(frame);
    return false;
  };
  const auto on_sample = [](const TimelineRow& /*frame*/, std::string_view /*work*/, uint64_t /*ms*/) {};
  copy_history({window, kTimelineBlocks})->snapshot().for_each_timeline_row(on_row, on_sample);
}

Samples BlockHistory::read_samples(Window window, Grain grain) const {
  const auto copy = copy_history({window, kSampleBlocks});
  SampleGroupTable table(copy->snapshot());
  Samples all;
  std::map<uint32_t, size_t> latest_of_kind;  // its place in `all.samples`
  const auto add = [&](const TimelineRow& frame, std::string_view work, uint64_t ms) {
    const uint32_t kind = table.number_of(work);
    if (grain == kBySecond || crosses_minute(frame.second, frame.seconds)) {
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
  all.kinds = std::move(table.kinds());
  return all;
}

Episodes BlockHistory::read_episodes(Window window, Which which) const {
  const auto copy = copy_history({window, kEpisodeBlocks});
  Episodes all{{}, copy->snapshot().lacks_episodes()};
  copy->snapshot().for_each_episode([&](const Episode& episode) {
    const bool is_blocked = !episode.holders.empty();
    const bool is_wanted =
        which == kAll || episode.blocks > 0 || (which == kBlockersAndBlocked && is_blocked);
    if (is_wanted) all.list.push_back(to_history_episode(episode));
  });
  return all;
}

}  // namespace fastpaths

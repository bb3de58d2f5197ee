// A recording, which has the past of a server and nothing else.
#pragma once

#include "cli/source/history_source.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

// An episode lasts at most 2 to the power of its scale, in seconds. One that has not ended has
// kUnfinishedEpisodeScale.
constexpr int kUnfinishedEpisodeScale = 40;

// The `at` of the last row of the timeline that has some of the time from `since` to just before `until`.
std::optional<int64_t> find_row_overlapping(const RecordingDatabase& database, int64_t since, int64_t until);

// It normalizes the statements that it gives, since 0.2.0 recorded them as they were sent. While the server
// that it records has pg_fastpaths.keep_constants on, it normalizes only those of 0.2.0.
class Recording final : public HistorySource {
 public:
  explicit Recording(const std::string& path);

  const ServerInfo& server() const override { return server_; }
  Window stored_range() const override;
  Timestamp last_sampled_at() const override;
  void for_each_timeline_row(Window window,
                             const std::function<void(const TimelineRow&)>& visit) const override;
  bool lacks_query_text() const override { return hides_query_text() || was_recorded_without_text_; }
  std::vector<std::string> warnings() const override;

 private:
  Samples read_samples(Window window, SampleResolution resolution) const override;
  EpisodeList read_episodes(Window window, EpisodeFilter filter) const override;

  DecodedSampleGroup read_sample_group(RecordingDatabase::Query& query, int64_t id) const;
  DecodedEpisode read_episode(RecordingDatabase::Query& row, TextPool& texts) const;
  std::string query_for_display(const std::string& query, Timestamp time, std::string_view backend_type,
                                std::string_view activity) const;

  // The values of `at` of the frames that overlap a window: from the first to just before the second.
  std::pair<int64_t, int64_t> timeline_key_range(Window window) const;

  RecordingDatabase database_;
  ServerInfo server_{};
  bool is_format_1_ = false;
  Timestamp constants_shown_from_ = kLatestTime;
  bool was_recorded_without_text_ = false;
};

}  // namespace fastpaths

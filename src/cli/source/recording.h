// Reads the activity history from a recording, which is an SQLite file that pg_fastps --record has written.
// docs/recordings.md describes its tables.
#pragma once

#include "cli/source/history_source.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

// An episode is a long or blocking statement, wait or idle transaction. The column episodes.scale says that
// it lasted at most 2^scale seconds. An episode that has not ended gets this scale, which is the highest.
constexpr int kUnfinishedEpisodeScale = 40;

// The table `timeline` has a row of totals for each second, or for several seconds together. This function
// finds the last row that overlaps the time from `since` to just before `until`, and returns its key,
// timeline.at. All three values are Unix times in seconds.
std::optional<int64_t> find_row_overlapping(const RecordingDatabase& database, int64_t since, int64_t until);

// Reads one recording. A recording can contain constants, because pg_fastps 0.2.0 recorded statements
// unchanged. So each statement is normalized as it is read. The exception is a recording whose server had
// pg_fastpaths.keep_constants on at the last copy. There, only the statements from 0.2.0 are normalized.
class Recording final : public HistorySource {
 public:
  explicit Recording(const std::string& path);

  const ServerInfo& server() const override { return server_; }
  Window stored_range() const override;
  Timestamp last_sampled_at() const override;
  void for_each_timeline_row(Window window,
                             const std::function<void(const TimelineRow&)>& visit) const override;
  bool uses_query_labels() const override { return hides_query_text() || was_recorded_without_text_; }
  std::vector<std::string> warnings() const override;

 private:
  HistoryData read_series(Window window, uint32_t type_mask) const override;
  std::optional<QueueSample> read_queues_at(Timestamp time) const override;
  Samples read_samples(Window window, SampleResolution resolution) const override;
  EpisodeList read_episodes(Window window, EpisodeFilter filter) const override;

  void add_timeline(SampleResolution resolution, HistoryData& data) const;
  void add_texts(const TempSet<TextKey>& keys, TempMap<TextKey, StatementTextRecord>& texts) const;

  void read_settings();
  void read_server_info();
  DecodedSampleGroup read_sample_group(RecordingDatabase::Query& query, int64_t id) const;
  DecodedEpisode read_episode(RecordingDatabase::Query& query, TextPool& texts) const;

  // Normalizes a statement that was recorded at `time`, unless its constants may be shown.
  std::string query_for_display(const std::string& query, Timestamp time, std::string_view backend_type,
                                std::string_view activity) const;

  RecordingDatabase database_;
  ServerInfo server_{};
  bool is_format_1_ = false;  // format 1 lacks the tables settings, runs, repeats and episode_hashes
  bool has_series_ = false;   // formats 1 and 2 lack the tables of the series and the queues
  Timestamp constants_shown_from_ = kMaxTimestamp;  // statements from before this time are normalized
  bool was_recorded_without_text_ = false;          // --no-query-text has removed some or all statements
};

}  // namespace fastpaths

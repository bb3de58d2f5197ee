// A recording, which has the past of a server and nothing else.
#pragma once

#include "cli/source/recording_database.h"
#include "cli/source/history_source.h"

namespace fastpaths {

// An episode lasts at most 2 to the power of its scale, in seconds. One that has not ended has kOpenScale.
constexpr int kOpenScale = 40;

// The `at` of the last row of the timeline that has some of the time from `since` to just before `until`.
std::optional<int64_t> find_row_overlapping(const Database& database, int64_t since, int64_t until);

// It normalizes the statements that it gives, since 0.2.0 recorded them as they were sent. While the server
// that it records has pg_fastpaths.keep_constants on, it normalizes only those of 0.2.0.
class Recording final : public HistorySource {
 public:
  explicit Recording(const std::string& path);

  const Server& server() const override { return server_; }
  Window extent() const override;
  Timestamp newest() const override;
  void for_each_timeline_row(Window window,
                             const std::function<void(const TimelineRow&)>& visit) const override;
  bool lacks_query_text() const override { return hides_query_text() || was_recorded_without_text_; }
  std::vector<std::string> caveats() const override;

 private:
  Samples read_samples(Window window, Grain grain) const override;
  Episodes read_episodes(Window window, Which which) const override;

  DecodedSampleGroup read_kind(Database::Query& query, int64_t id) const;
  std::string shown(const std::string& query, Timestamp time, std::string_view backend_type,
                    std::string_view activity) const;

  // The values of `at` of the frames that overlap a window: from the first to just before the second.
  std::pair<int64_t, int64_t> frames_in(Window window) const;

  Database database_;
  Server server_{};
  bool is_format_1_ = false;
  Timestamp constants_shown_from_ = kLatestTime;
  bool was_recorded_without_text_ = false;
};

}  // namespace fastpaths

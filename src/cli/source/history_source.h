// A server's past, as a board, the saved history or a recording tells it. Its texts are in UTF-8 if their
// encoding is known.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "board/history_records.h"
#include "cli/source/process_row.h"

namespace fastpaths {

// Empty text and zero mean unknown. So all is unknown of the work that had to share a row.
struct DecodedSampleGroup {
  TextKey key;
  uint64_t query_id;
  std::string datname, usename, application_name, backend_type, wait_event_type, wait_event, query;
  std::string query_label = {};  // stands for `query` where --no-query-text has left that out

  const std::string& query_or_label() const { return query.empty() ? query_label : query; }
};

struct Samples {
  struct Sample {
    int64_t second;  // the beginning of its frame, or of its minute
    uint32_t seconds;
    uint32_t group_index;
    uint64_t ms;
  };
  std::vector<DecodedSampleGroup> groups;
  std::vector<Sample> samples;
};

// Owns copies of strings. A copy stays at its address until the pool is destroyed, even if the pool is moved.
class TextPool {
 public:
  std::string_view store(std::string_view text);

 private:
  // Many strings share one allocation. A chunk never grows beyond the capacity that it starts with.
  std::vector<std::unique_ptr<std::string>> chunks_;
};

// An Episode as a HistorySource returns it. Its strings are already converted to UTF-8, so `charset` is
// empty. A recording does not store `userid`, `datid`, `encoding` and `has_constants`, so those may be zero.
struct DecodedEpisode : Episode {
  bool are_blockers_known;  // if false, the episode lists no blockers although it may have had some

  // These two are set only if --no-query-text has removed `query`.
  uint64_t text_hash;
  std::string_view query_label;

  std::string_view query_or_label() const { return query.empty() ? query_label : query; }

  // The pids of the processes that blocked this one, or nullopt if they are not known.
  std::optional<std::vector<int32_t>> blocker_pids() const;
};

// A list of episodes, together with the strings that they point to. The list can be moved, but not copied. A
// copy of one of its episodes is valid only for as long as the list exists.
class EpisodeList {
 public:
  // The strings of `episode` must be stored in texts().
  void add(const DecodedEpisode& episode) { episodes_.push_back(episode); }
  TextPool& texts() { return texts_; }

  auto begin() { return episodes_.begin(); }
  auto end() { return episodes_.end(); }
  auto begin() const { return episodes_.begin(); }
  auto end() const { return episodes_.end(); }

  bool is_incomplete = false;  // the board had no room for some episodes from about the requested time

 private:
  std::vector<DecodedEpisode> episodes_;
  TextPool texts_;
};

enum class EpisodeFilter { kAll, kOnlyBlockers, kBlockersAndBlocked };

// With kByMinute, a source may add up the samples of a minute into one, which starts where the minute starts.
enum class SampleResolution { kBySecond, kByMinute };

// Whether a frame reaches into a later minute than that in which it begins.
inline bool crosses_minute(int64_t second, int64_t seconds) { return second % 60 + seconds > 60; }

// Replaces an episode's text with its hash.
void remove_query_text(DecodedEpisode& episode);

// Each call gives what overlaps the window.
class HistorySource {
 public:
  virtual ~HistorySource() = default;

  // It lasts as long as the source, and the rows point to it.
  virtual const ServerInfo& server() const = 0;

  // When the server last started. Nullopt unless this source is the current board of a running server.
  virtual std::optional<Timestamp> running_since() const { return std::nullopt; }
  bool is_live() const { return running_since().has_value(); }

  // From the earliest frame to the end of the latest. Zeroed if there is none.
  virtual Window stored_range() const = 0;

  // The end of the frame that was sampled last. It is the end of the extent unless the clock was set back.
  virtual Timestamp last_sampled_at() const = 0;

  // Oldest first. If the clock was set back, there are several frames for the seconds that it showed again.
  virtual void for_each_timeline_row(Window window,
                                     const std::function<void(const TimelineRow&)>& visit) const = 0;

  // Of the shared lock table, if it is known to have had one.
  virtual std::optional<Timestamp> last_exhaustion() const { return std::nullopt; }

  Samples samples(Window window, SampleResolution resolution) const;

  // The episodes are ordered by their start time, and then by pid.
  EpisodeList episodes(Window window, EpisodeFilter filter) const;

  // For --no-query-text. From now on the source gives labels in place of all statements.
  void hide_query_text() { hides_query_text_ = true; }
  bool hides_query_text() const { return hides_query_text_; }

  // Whether --no-query-text has left statements out, now or when they were recorded.
  virtual bool lacks_query_text() const { return hides_query_text_; }

  // What a user should know about all that has been read from it.
  virtual std::vector<std::string> warnings() const = 0;

 private:
  virtual Samples read_samples(Window window, SampleResolution resolution) const = 0;
  virtual EpisodeList read_episodes(Window window, EpisodeFilter filter) const = 0;

  bool hides_query_text_ = false;
};

}  // namespace fastpaths

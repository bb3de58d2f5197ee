// Defines HistorySource, the interface through which reports read a server's activity history. The history
// may be on a board (the extension's shared memory segment), in the file that the server saved at shutdown,
// or in a recording (the SQLite file of --record). It has these parts:
//
//   - The timeline has a row of server-wide totals for each second. Old rows can cover several seconds.
//   - Samples say how much time the processes spent in each sample group (defined below) during each timeline
//     row.
//   - Episodes are the statements, waits and idle transactions that lasted at least a second or blocked
//     others.
//   - The other series have the blame, the errors, the connections and the lock counts of each second.
//   - The lock queues are sampled as a whole, whenever they change.
//
// Statement texts are converted to UTF-8 if their encoding is known.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "advice/advice_input.h"
#include "cli/source/process_row.h"

namespace fastpaths {

// A sample group is a combination of statement, database, role, application, backend type and wait event. An
// empty string or a zero means that a value is unknown. When a timeline row has too many groups, the smallest
// are combined into one group whose values are all unknown.
struct DecodedSampleGroup {
  TextKey key;
  uint64_t query_id;
  std::string datname, usename, application_name, backend_type, wait_event_type, wait_event, query;
  std::string query_label = {};  // such as "(query id 42)"; set only if --no-query-text has removed `query`

  // Only --top sets these, when it groups by the root blocker or by the client.
  std::optional<int32_t> blocker_pid = {};
  std::string client_host = {};

  const std::string& query_or_label() const { return query.empty() ? query_label : query; }
};

struct Samples {
  // The time that processes spent in one sample group during one timeline row or one minute.
  struct Sample {
    int64_t start_second;       // when that row or minute starts, in seconds since 2000
    uint32_t duration_seconds;  // how long that row or minute is
    uint32_t group_index;       // an index into `groups`
    uint64_t ms;                // summed over all processes in the group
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

  // The hash of the statement, and a label such as "(query id 42)". They are set only if --no-query-text has
  // removed `query`.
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

  bool is_incomplete = false;  // the server had no room for some episodes in or near the requested window

 private:
  std::vector<DecodedEpisode> episodes_;
  TextPool texts_;
};

// What one scan of the lock queues has found. The members are in temporary memory.
struct QueueSample {
  QueueSnapshot snapshot;
  TempVector<QueuedProcess> processes;
  TempMap<TextKey, StatementTextRecord> texts;
};

// Which episodes to return. A blocker is an episode that blocked other processes.
enum class EpisodeFilter { kAll, kOnlyBlockers };

// With kByMinute, a source may add up the samples of a minute into one, which starts where the minute starts.
enum class SampleResolution { kBySecond, kByMinute };

// Whether a timeline row that starts at `first_second` continues into the next minute.
inline bool crosses_minute(int64_t first_second, int64_t seconds) { return first_second % 60 + seconds > 60; }

inline int64_t start_of_minute(int64_t second) { return second / 60 * 60; }
inline int64_t round_up_to_minute(int64_t second) { return start_of_minute(second + 59); }

// Clears an episode's `query`, and stores the hash of that text in `text_hash`.
void remove_query_text(DecodedEpisode& episode);

// Reads the history of one server. Each member function that takes a window returns everything that overlaps
// the window, even partly.
class HistorySource {
 public:
  virtual ~HistorySource() = default;

  // The reference stays valid for as long as the source exists, so a ProcessRow can point to it.
  virtual const ServerInfo& server() const = 0;

  // When the server last started. Nullopt unless this source is the current board of a running server.
  virtual std::optional<Timestamp> running_since() const { return std::nullopt; }
  bool is_live() const { return running_since().has_value(); }

  // From the start of the earliest timeline row to the end of the latest. Both are zero if there are no rows.
  virtual Window stored_range() const = 0;

  // The end of the timeline row that was sampled last. This is the end of stored_range(), unless the system
  // clock was set back.
  virtual Timestamp last_sampled_at() const = 0;

  // Visits the rows oldest first. If the system clock was set back, each second that it repeated has more
  // than one row.
  virtual void for_each_timeline_row(Window window,
                                     const std::function<void(const TimelineRow&)>& visit) const = 0;

  Samples samples(Window window, SampleResolution resolution) const;

  // The episodes are ordered by their start time, and then by pid.
  EpisodeList episodes(Window window, EpisodeFilter filter) const;

  // Reads the series whose types of block are in `type_mask`, into temporary memory.
  HistoryData series(Window window, uint32_t type_mask) const;

  // With `starts_at_reset`, a running server leaves out what happened before a call of pg_fast_reset().
  AdviceInput advice_input(Window window, bool starts_at_reset) const;

  // Returns nothing if no queue was seen at that time, or if its sample has not been kept.
  std::optional<QueueSample> queues_at(Timestamp time) const;

  // Implements --no-query-text. After this call, the source returns labels in place of all statements.
  void hide_query_text() { hides_query_text_ = true; }
  bool hides_query_text() const { return hides_query_text_; }

  // Whether labels replace some or all statements. That is so if --no-query-text was given to this command,
  // or to the command that wrote the recording.
  virtual bool uses_query_labels() const { return hides_query_text_; }

  // Warnings for the user, such as that part of the history is damaged. Call this after reading the history.
  virtual std::vector<std::string> warnings() const = 0;

 protected:
  virtual AdviceInput read_advice_input(Window window, bool starts_at_reset) const;

 private:
  // The public functions call these, and then apply --no-query-text.
  virtual HistoryData read_series(Window window, uint32_t type_mask) const = 0;
  virtual std::optional<QueueSample> read_queues_at(Timestamp time) const = 0;
  virtual Samples read_samples(Window window, SampleResolution resolution) const = 0;
  virtual EpisodeList read_episodes(Window window, EpisodeFilter filter) const = 0;

  bool hides_query_text_ = false;
};

}  // namespace fastpaths

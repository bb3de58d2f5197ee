// A server's past, as a board, the saved history or a recording tells it. Its texts are in UTF-8 if their
// encoding is known.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "board/history_records.h"
#include "cli/source/server.h"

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
    uint32_t kind;
    uint64_t ms;
  };
  std::vector<DecodedSampleGroup> kinds;
  std::vector<Sample> samples;
};

struct HistoryEpisode {
  int32_t pid;
  uint32_t blocks;
  Timestamp began;
  Timestamp ended;  // zero if it had not when the source's knowledge ends
  uint64_t query_id;
  std::string datname, usename, application_name, backend_type, activity, query, wait_event_type, wait_event,
      waits_for;
  std::optional<std::vector<int32_t>> holders;
  uint64_t text_hash = 0;        // known only where --no-query-text has left `query` out
  std::string query_label = {};  // likewise

  const std::string& query_or_label() const { return query.empty() ? query_label : query; }
};

struct Episodes {
  std::vector<HistoryEpisode> list;  // by beginning, and then by pid
  bool is_thinned;                   // the board had no room for all of about that time
};

// Whether a frame reaches into a later minute than that in which it begins.
inline bool crosses_minute(int64_t second, int64_t seconds) { return second % 60 + seconds > 60; }

// Replaces an episode's text with its hash.
void remove_query_text(HistoryEpisode& episode);

// Each call gives what overlaps the window.
class HistorySource {
 public:
  virtual ~HistorySource() = default;

  // It lasts as long as the source, and the rows point to it.
  virtual const Server& server() const = 0;

  // Whether it tells of this moment.
  virtual bool is_current() const { return false; }

  // When the server last started, if the source is its present board.
  virtual Timestamp started_at() const { return 0; }

  // From the earliest frame to the end of the latest. Zeroed if there is none.
  virtual Window extent() const = 0;

  // The end of the frame that was sampled last. It is the end of the extent unless the clock was set back.
  virtual Timestamp newest() const = 0;

  // Oldest first. If the clock was set back, there are several frames for the seconds that it showed again.
  virtual void for_each_timeline_row(Window window,
                                     const std::function<void(const TimelineRow&)>& visit) const = 0;

  // Of the shared lock table, if it is known to have had one.
  virtual std::optional<Timestamp> last_exhaustion() const { return std::nullopt; }

  // kByMinute allows those of one minute to be given as one, at its beginning.
  enum Grain { kBySecond, kByMinute };
  Samples samples(Window window, Grain grain) const;

  // Those in queues are in the way, or held up.
  enum Which { kAll, kOnlyBlockers, kBlockersAndBlocked };
  Episodes episodes(Window window, Which which) const;

  // For --no-query-text. From now on the source gives labels in place of all statements.
  void hide_query_text() { hides_query_text_ = true; }
  bool hides_query_text() const { return hides_query_text_; }

  // Whether --no-query-text has left statements out, now or when they were recorded.
  virtual bool lacks_query_text() const { return hides_query_text_; }

  // What a user should know about all that has been read from it.
  virtual std::vector<std::string> caveats() const { return {}; }

 private:
  virtual Samples read_samples(Window window, Grain grain) const = 0;
  virtual Episodes read_episodes(Window window, Which which) const = 0;

  bool hides_query_text_ = false;
};

}  // namespace fastpaths

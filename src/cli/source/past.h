// A server's past, as a board or a recording tells it. Its texts are in UTF-8 if their encoding is known.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "board/past_records.h"

namespace fastpaths {

// Empty text and zero mean unknown. So all is unknown of the work that had to share a row.
struct WorkKind {
  TextKey key;
  uint64_t query_id;
  std::string datname, usename, application_name, backend_type, wait_event_type, wait_event, query;
};

struct Samples {
  struct Sample {
    int64_t second;  // that of its frame
    uint32_t kind;
    uint64_t ms;
  };
  std::vector<WorkKind> kinds;
  std::vector<Sample> samples;
};

struct PastEpisode {
  int32_t pid;
  uint32_t blocks;
  Timestamp began;
  Timestamp ended;  // zero if it had not when the source's knowledge ends
  uint64_t query_id;
  std::string datname, usename, application_name, backend_type, activity, query, wait_event_type, wait_event,
      waits_for;
  std::optional<std::vector<int32_t>> holders;
};

struct Episodes {
  std::vector<PastEpisode> list;  // by beginning, and then by pid
  bool is_thinned;                // the board had no room for all of about that time
};

// Each call gives what overlaps the window.
class PastSource {
 public:
  virtual ~PastSource() = default;

  // From the first frame to the end of the last. Zeroed if there is none.
  virtual Window extent() const = 0;

  // Oldest first.
  virtual void for_each_frame(Window window, const std::function<void(const Frame&)>& visit) const = 0;

  // Of the shared lock table, if it is known to have had one.
  virtual std::optional<Timestamp> last_exhaustion() const { return std::nullopt; }

  // kByMinute allows those of one minute to be given as one, at its beginning.
  enum Grain { kBySecond, kByMinute };
  virtual Samples samples(Window window, Grain grain) const = 0;

  // Those in queues are in the way, or held up.
  enum Which { kAll, kThoseInTheWay, kThoseInQueues };
  virtual Episodes episodes(Window window, Which which) const = 0;
};

}  // namespace fastpaths

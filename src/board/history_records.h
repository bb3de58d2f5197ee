// What the blocks of the past hold. Their texts point into a block. Changing one changes the board's layout
// and the format of the saved history.
#pragma once

#include <tuple>

#include "board/history_codec.h"
#include "board/records.h"

namespace fastpaths {

// Some 30,000 years, so that no arithmetic on a time from a block can overflow.
constexpr Timestamp kLatestTime = Timestamp{1} << 60;

// From `since` to just before `until`.
struct Window {
  Timestamp since;
  Timestamp until;

  bool overlaps(Timestamp first, Timestamp end) const { return first < until && end > since; }
};

constexpr Window kAllTime{0, kLatestTime};

enum TimelineValue : size_t {
  // Milliseconds of processes, by the samples.
  kRunningMs,
  kWaitingMs,
  kInTransactionMs,
  kIdleMs,
  // Increments of the counters.
  kTimelineTransactions,
  kTimelineRequests,
  kTimelineOverflows,
  kTimelineConnects,
  kTimelineExits,
  kTimelineServerStarts,      // of the server
  kTimelineUncountedSeconds,  // seconds in which locks and transactions could not be counted
  kTimelineValues,
};

// A second of the timeline, or several that have been folded. In a block its samples follow it: each is its
// milliseconds and its Work as one text, and a zero ends them.
struct TimelineRow {
  int64_t second;  // its Timestamp, in seconds
  int64_t seconds;
  std::array<uint64_t, kTimelineValues> values;

  // A run is a stretch of sampling by one collector in which the system clock was not stepped. It is named by
  // the time at which it began. Frames of one run never overlap, but those of two runs can.
  Timestamp run = 0;

  Timestamp at() const { return second * kMicrosPerSecond; }
  Timestamp end() const { return (second + seconds) * kMicrosPerSecond; }

  template <class Self, class Visit>
  static void members(Self& self, Visit visit) {
    visit(self.second, self.seconds, self.run);
    for (auto& value : self.values) visit(value);
  }
};

// Each role has its own text for a query id, so that no role decides what another's time is called.
struct TextKey {
  uint32_t userid;
  uint32_t datid;
  uint64_t query;  // the id or, where there is none, the hash of the normalized text

  bool operator<(const TextKey& other) const {
    return std::tie(userid, datid, query) < std::tie(other.userid, other.datid, other.query);
  }
};

// A kind of work. No bytes at all stand for all that had to share a row.
struct SampleGroup {
  TextKey key;
  uint32_t has_query_id;
  std::string_view datname, usename, application_name, backend_type, wait_event_type, wait_event;

  uint64_t query_id() const { return has_query_id != 0 ? key.query : 0; }

  template <class Self, class Visit>
  static void members(Self& self, Visit visit) {
    visit(self.key.userid, self.key.datid, self.key.query, self.has_query_id, self.datname, self.usename,
          self.application_name, self.backend_type, self.wait_event_type, self.wait_event);
  }
};

inline bool is_on_lock_manager(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "LWLock" && wait_event == "LockManager";
}

// 19 has renamed it.
inline bool is_wait_for_pins(std::string_view wait_event) {
  return wait_event == "BufferPin" || wait_event == "BufferCleanup";
}

constexpr size_t kMaxStoredText = 1024;

struct StatementTextRecord {
  TextKey key;
  uint32_t encoding;
  std::string_view charset, text;
  uint32_t has_constants = 0;  // it was stored while pg_fastpaths.keep_constants was on

  template <class Self, class Visit>
  static void members(Self& self, Visit visit) {
    visit(self.key.userid, self.key.datid, self.key.query, self.encoding, self.charset, self.text,
          self.has_constants);
  }
};

// Turning pg_fastpaths.track_query_text off wipes all texts, and turning keep_constants off those that have
// constants.
enum class TextsToWipe { kNone, kThoseWithConstants, kAll };

inline bool is_to_be_wiped(TextsToWipe which, bool has_constants) {
  return which == TextsToWipe::kAll || (which == TextsToWipe::kThoseWithConstants && has_constants);
}

constexpr size_t kMaxEpisodeHolders = 16;

// A stretch in which one process stood still.
struct Episode {
  int32_t pid;
  uint32_t userid;
  uint32_t datid;
  uint32_t encoding;  // of `query` and `waits_for`
  uint32_t blocks;    // the most that waited behind it
  Timestamp began;
  Timestamp ended;  // zero while it lasts
  uint64_t query_id;
  std::string_view charset, datname, usename, application_name, backend_type, activity, query,
      wait_event_type, wait_event, waits_for;
  std::string_view holders;    // the bytes of their pids
  uint32_t has_constants = 0;  // `query` was stored while pg_fastpaths.keep_constants was on

  // A wait that ends just after its first second has not been looked into.
  bool knows_holders() const {
    return !waits_for.empty() || (wait_event_type != "Lock" && !is_wait_for_pins(wait_event));
  }

  template <class Visit>
  void for_each_holder(Visit visit) const {
    for (size_t at = 0; at + sizeof(int32_t) <= holders.size(); at += sizeof(int32_t)) {
      int32_t holder = 0;
      memcpy(&holder, &holders[at], sizeof holder);
      visit(holder);
    }
  }

  template <class Self, class Visit>
  static void members(Self& self, Visit visit) {
    visit(self.pid, self.userid, self.datid, self.encoding, self.blocks, self.began, self.ended,
          self.query_id, self.charset, self.datname, self.usename, self.application_name, self.backend_type,
          self.activity, self.query, self.wait_event_type, self.wait_event, self.waits_for, self.holders,
          self.has_constants);
  }
};

template <class AnyEncoder, class Record>
void encode(AnyEncoder& out, const Record& record) {
  const auto put = [&](const auto& member) {
    if constexpr (std::is_same_v<decltype(member), const std::string_view&>)
      out.text(member);
    else
      out.number(static_cast<uint64_t>(member));
  };
  Record::members(record, [&](const auto&... members) { (put(members), ...); });
}

template <class Record>
Record decode(Decoder& in) {
  const auto get = [&](auto& member) {
    using Member = std::remove_reference_t<decltype(member)>;
    if constexpr (std::is_same_v<Member, std::string_view>)
      member = in.text();
    else if constexpr (std::is_same_v<Member, int64_t>)
      member = static_cast<int64_t>(std::min<uint64_t>(in.number(), kLatestTime));
    else
      member = static_cast<Member>(in.number());
  };
  Record record{};
  Record::members(record, [&](auto&... members) { (get(members), ...); });
  return record;
}

inline SampleGroup decode_sample_group(std::string_view bytes) {
  Decoder in(bytes);
  return decode<SampleGroup>(in);
}

template <class Record, class Visit>
void for_each_record(std::string_view block, Visit visit) {
  for (Decoder in(block); in.has_more();)
    if (const auto record = decode<Record>(in); in.is_valid()) visit(record);
}

// Calls on_row(frame) and, if that returns true, on_sample(frame, bytes of a Work, milliseconds) for each
// of its samples.
template <class OnFrame, class OnSample>
void for_each_timeline_row(std::string_view block, OnFrame on_row, OnSample on_sample) {
  constexpr int64_t kLatestSecond = kLatestTime / kMicrosPerSecond;
  for (Decoder in(block); in.has_more();) {
    const auto frame = decode<TimelineRow>(in);
    if (!in.is_valid() || frame.seconds == 0 || frame.second + frame.seconds > kLatestSecond) return;
    const bool is_wanted = on_row(frame);
    while (const uint64_t ms = in.number())
      if (const std::string_view work = in.text(); is_wanted && in.is_valid()) on_sample(frame, work, ms);
  }
}

// The types of wait event by which sampled time is counted for the metrics. The first is no wait, and the
// last any type that is not listed.
constexpr std::array<std::string_view, 11> kWaitTypes{
    "CPU", "Buffer", "BufferPin", "Client", "Extension", "IO", "IPC", "Lock", "LWLock", "Timeout", "Other"};

}  // namespace fastpaths

// Defines the records of the activity history, and the functions that encode and decode them. The activity
// history is what the collector, our sampling background worker, stores about earlier moments: a timeline
// with samples, statement texts, and episodes (long statements, waits and idle transactions). The records are
// stored in blocks of 16 kB.
//
// A record is stored as the sequence of its members, in the order in which its visit_members() lists them.
// The texts of a decoded record point into the block that it came from. A change to a record changes both the
// layout of our shared memory and the format of the saved history file.
#pragma once

#include <tuple>

#include "board/history_codec.h"
#include "board/records.h"

namespace fastpaths {

// Times that are read from a block are limited to this value, which is more than 30,000 years from now. So
// arithmetic on them cannot overflow, even if the block is corrupt.
constexpr Timestamp kMaxTimestamp = Timestamp{1} << 60;

// A period of time, which includes `since` and excludes `until`.
struct Window {
  Timestamp since;
  Timestamp until;

  bool overlaps(Timestamp start, Timestamp end) const { return start < until && end > since; }
};

constexpr Window kAllTime{0, kMaxTimestamp};

// A member that is stored like a text, but is binary data.
struct Bytes {
  std::string_view bytes;
};

// ---- The timeline and its samples ----

// The indexes of the values in a TimelineRow.
enum TimelineValue : size_t {
  // The time that all processes together spent in each state, in milliseconds, as estimated from the samples.
  kNoWaitEventMs,        // working, without a wait event
  kWaitEventMs,          // working, with a wait event of any type
  kIdleInTransactionMs,  // idle in a transaction
  kIdleMs,               // idle; only client backends count

  // How many of each event occurred during the row.
  kTimelineTransactions,
  kTimelineRequests,   // weak relation lock requests
  kTimelineOverflows,  // the requests that found no free fast-path slot
  kTimelineConnects,
  kTimelineExits,
  kTimelineServerStarts,

  kTimelineUncountedSeconds,  // the seconds in which locks and transactions could not be counted
  kTimelineValueCount,        // the number of values
};

// One second of the timeline, or several consecutive seconds that have been downsampled into one row.
//
// In a block, a row is followed by its samples, and then by the number zero. Each sample is a pair: a number
// of milliseconds, and the SampleGroup that spent them, encoded as a text. The other series (see
// series_records.h) use a TimelineRow only for its time, and leave its values zero.
struct TimelineRow {
  int64_t start_second;      // the start of the row: a Timestamp divided by kMicrosPerSecond
  int64_t duration_seconds;  // the length of the row
  std::array<uint64_t, kTimelineValueCount> values;

  // When the row's run began. A run is a stretch of sampling, which ends when the collector restarts or the
  // system clock jumps. The rows of one run never overlap, but rows of two runs can.
  Timestamp run_started_at = 0;

  Timestamp start() const { return start_second * kMicrosPerSecond; }
  Timestamp end() const { return (start_second + duration_seconds) * kMicrosPerSecond; }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.start_second, self.duration_seconds, self.run_started_at);
    for (auto& value : self.values) visit(value);
  }
};

// Identifies a statement text in the history. Each role has its own text for a query id, so that one role
// cannot choose the text that is shown for the statements of another.
struct TextKey {
  uint32_t userid;
  uint32_t datid;
  uint64_t query_id_or_hash;  // the query id or, for a statement without one, a hash of its text

  bool operator<(const TextKey& other) const {
    return std::tie(userid, datid, query_id_or_hash) <
           std::tie(other.userid, other.datid, other.query_id_or_hash);
  }
};

// The columns by which the sampled time of a TimelineRow is grouped. When a row has too many groups, the
// smallest are combined into one group. That group is encoded as an empty text, and decodes to a zeroed
// SampleGroup.
struct SampleGroup {
  static constexpr size_t kValueCount = 1;  // the sampled milliseconds

  TextKey key;
  uint32_t has_query_id;  // whether key.query_id_or_hash is a query id rather than a hash
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  std::string_view wait_event_type;
  std::string_view wait_event;

  uint64_t query_id() const { return has_query_id != 0 ? key.query_id_or_hash : 0; }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.key.userid, self.key.datid, self.key.query_id_or_hash, self.has_query_id, self.datname,
          self.usename, self.application_name, self.backend_type, self.wait_event_type, self.wait_event);
  }
};

// ---- Wait events ----

// The wait event types by which pg_fastps --metrics reports sampled time. "CPU" stands for no wait event, and
// "Other" for every type that is not listed.
constexpr std::array<std::string_view, 11> kWaitEventTypes{
    "CPU", "Buffer", "BufferPin", "Client", "Extension", "IO", "IPC", "Lock", "LWLock", "Timeout", "Other"};

// Whether the wait is for a partition of the shared lock table. Overflows cause this contention.
inline bool is_lock_manager_wait(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "LWLock" && wait_event == "LockManager";
}

// PostgreSQL 19 has renamed the wait event BufferPin to BufferCleanup.
inline bool is_buffer_pin_wait(std::string_view wait_event) {
  return wait_event == "BufferPin" || wait_event == "BufferCleanup";
}

// Whether the wait is one that has a root blocker: a wait for a heavyweight lock, a pin or old snapshots.
inline bool is_blocked_wait(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "Lock" || is_buffer_pin_wait(wait_event) ||
         wait_event == "RecoveryConflictSnapshot";
}

inline bool is_subtransaction_wait(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "LWLock" && starts_with(wait_event, "Subtrans");
}

inline bool is_multixact_wait(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "LWLock" && starts_with(wait_event, "MultiXact");
}

inline bool is_standby_wait(std::string_view wait_event_type, std::string_view wait_event) {
  return wait_event_type == "IPC" && wait_event == "SyncRep";
}

// ---- Statement texts ----

// A statement text is truncated to this many bytes before it is stored.
constexpr size_t kMaxStoredTextBytes = 1024;

// The text of a sampled statement. A SampleGroup refers to it by its key.
struct StatementTextRecord {
  TextKey key;
  uint32_t encoding;         // the encoding of `text`, as a pg_enc
  std::string_view charset;  // the encoding of `text`, as iconv names it
  std::string_view text;
  uint32_t has_constants = 0;  // the text was stored while pg_fastpaths.keep_constants was on

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.key.userid, self.key.datid, self.key.query_id_or_hash, self.encoding, self.charset, self.text,
          self.has_constants);
  }
};

// Which of the stored statement texts the present settings no longer allow.
enum class TextsToWipe {
  kNone,
  kOnlyWithConstants,  // pg_fastpaths.keep_constants is off
  kAll,                // pg_fastpaths.track_query_text is off
};

// `has_constants` says whether the text still has its SQL constants, instead of being normalized.
inline bool is_to_be_wiped(TextsToWipe to_wipe, bool has_constants) {
  return to_wipe == TextsToWipe::kAll || (to_wipe == TextsToWipe::kOnlyWithConstants && has_constants);
}

// ---- Episodes ----

// An episode lists at most this many of the processes that blocked it.
constexpr size_t kMaxEpisodeBlockers = 16;

// An episode is a statement, wait or idle transaction of one process that lasted at least a second, or that
// blocked other processes.
struct Episode {
  int32_t pid;
  uint32_t userid;
  uint32_t datid;
  uint32_t encoding;           // the encoding of the statement text and of `waits_for`, as a pg_enc
  uint32_t max_blocked_count;  // the highest number of processes that this process blocked at one time
  Timestamp began;
  Timestamp ended;  // zero while the episode is still open
  uint64_t query_id;
  std::string_view charset;  // iconv's name for `encoding`
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  std::string_view activity;  // the changing part of the process title, such as "UPDATE"
  std::string_view query;     // the statement text
  std::string_view wait_event_type;
  std::string_view wait_event;
  std::string_view waits_for;            // describes the lock or buffer, for example "a row of orders"
  std::string_view packed_blocker_pids;  // the pids of the blockers, as the raw bytes of an int32_t array
  uint32_t has_constants = 0;  // the statement text was stored while pg_fastpaths.keep_constants was on

  // False for a wait on a lock or a pin that the blocker finder (our worker that finds who blocks whom) has
  // not examined.
  bool is_blocker_list_known() const {
    const bool can_have_blockers = wait_event_type == "Lock" || is_buffer_pin_wait(wait_event);
    return !can_have_blockers || !waits_for.empty();
  }

  // Calls visit(pid) for each blocker.
  template <class Visit>
  void for_each_blocker(Visit visit) const {
    for (size_t offset = 0; offset + sizeof(int32_t) <= packed_blocker_pids.size();
         offset += sizeof(int32_t)) {
      int32_t blocker_pid = 0;
      memcpy(&blocker_pid, &packed_blocker_pids[offset], sizeof blocker_pid);
      visit(blocker_pid);
    }
  }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.pid, self.userid, self.datid, self.encoding, self.max_blocked_count, self.began, self.ended,
          self.query_id, self.charset, self.datname, self.usename, self.application_name, self.backend_type,
          self.activity, self.query, self.wait_event_type, self.wait_event, self.waits_for,
          self.packed_blocker_pids, self.has_constants);
  }
};

// ---- Encoding and decoding ----

template <class AnyEncoder, class Member>
void encode_member(AnyEncoder& encoder, const Member& member) {
  if constexpr (std::is_same_v<Member, std::string_view>) {
    encoder.text(member);
  } else if constexpr (std::is_same_v<Member, Bytes>) {
    encoder.text(member.bytes);
  } else {
    encoder.number(static_cast<uint64_t>(member));
  }
}

template <class Member>
void decode_member(Decoder& decoder, Member& member) {
  if constexpr (std::is_same_v<Member, std::string_view>) {
    member = decoder.text();
  } else if constexpr (std::is_same_v<Member, Bytes>) {
    member.bytes = decoder.text();
  } else if constexpr (std::is_same_v<Member, int64_t>) {
    // Every member of this type is a time or a duration.
    member = static_cast<int64_t>(std::min<uint64_t>(decoder.number(), kMaxTimestamp));
  } else {
    member = static_cast<Member>(decoder.number());
  }
}

template <class AnyEncoder, class Record>
void encode(AnyEncoder& encoder, const Record& record) {
  Record::visit_members(record, [&](const auto&... members) { (encode_member(encoder, members), ...); });
}

// The result is meaningful only if the decoder is still valid afterwards.
template <class Record>
Record decode(Decoder& decoder) {
  Record record{};
  Record::visit_members(record, [&](auto&... members) { (decode_member(decoder, members), ...); });
  return record;
}

inline SampleGroup decode_sample_group(std::string_view bytes) {
  Decoder decoder(bytes);
  return decode<SampleGroup>(decoder);
}

// Calls visit(record) for each record in a block of texts or of episodes, up to the first corrupt record.
template <class Record, class Visit>
void for_each_record(std::string_view block, Visit visit) {
  Decoder decoder(block);
  while (decoder.has_more()) {
    const auto record = decode<Record>(decoder);
    if (decoder.is_valid()) visit(record);
  }
}

}  // namespace fastpaths

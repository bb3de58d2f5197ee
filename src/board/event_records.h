// Defines the events of the activity history: things that changed the server, such as a restart or DDL.
// Backends pass their events to the collector (our sampling background worker) in a ring on the board (our
// shared memory segment).
#pragma once

#include "board/history_records.h"
#include "board/rate_counter.h"
#include "lockfree/ring.h"

namespace fastpaths {

// The saved history and the recordings store these numbers.
enum EventKind : uint32_t {
  kStartEvent,
  kStopEvent,
  kCrashEvent,
  kPromotionEvent,
  kReloadEvent,
  kDdlEvent,
  kAnalyzeEvent,
  kTemporaryTableEvent,  // DDL or ANALYZE on temporary objects
  kEventKindCount,
};

inline std::string_view event_kind_name(uint32_t kind) {
  constexpr std::array<std::string_view, kEventKindCount> kNames{
      "start", "stop", "crash", "promotion", "reload", "ddl", "analyze", "temporary_table"};
  return kind < kNames.size() ? kNames[kind] : "unknown";
}

// Whether the event concerns the whole server, and not one role's statement.
inline bool is_server_event(uint32_t kind) { return kind < kDdlEvent; }

struct Event {
  Timestamp at;
  uint32_t kind;  // an EventKind
  int32_t pid;
  uint32_t userid;
  uint32_t datid;
  uint64_t query_id;
  uint64_t text_hash;  // identifies a StatementTextRecord that says more than `detail`, or is zero
  uint32_t encoding;   // of `detail`, as a pg_enc
  std::string_view charset;
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view detail;  // never has a part of a statement other than its command tag

  TextKey text_key() const { return {userid, datid, text_hash}; }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.at, self.kind, self.pid, self.userid, self.datid, self.query_id, self.text_hash, self.encoding,
          self.charset, self.datname, self.usename, self.application_name, self.detail);
  }
};

// What a backend knows about an event when its statement ends.
struct EventStatement {
  uint32_t kind;  // an EventKind
  uint32_t subtransaction;
  uint64_t query_id;
  FixedText<160> detail;
  FixedText<256> text;  // the beginning of the normalized statement, or empty
};

struct EventNote {
  uint64_t seq;  // the sequence number in the ring
  Timestamp at;
  int32_t pid;
  uint32_t userid;
  uint32_t datid;
  uint32_t encoding;
  Charset charset;
  Name datname;
  Name usename;
  Name application_name;
  EventStatement statement;
};

// The arrays are indexed by EventKind.
struct EventExchange {
  FixedRing<EventNote, 192> notes;
  std::array<RateByRole, kEventKindCount> rates;
  std::array<AtomicValue<uint64_t>, kEventKindCount> omitted;  // events that exceeded their role's rate

  // Written by the collector, so that its successor can go on from there.
  AtomicValue<uint64_t> last_stored_seq;
  AtomicValue<uint32_t> has_stored_start;
  AtomicValue<uint32_t> is_standby;
};

}  // namespace fastpaths

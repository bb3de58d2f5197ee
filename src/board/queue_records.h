// Defines the snapshots of the lock queues, from which pg_fastps --at --blockers draws its tree, and the
// message in which the blocker finder (our worker that finds who blocks whom) passes the result of a scan to
// the collector (our sampling worker). Only the collector writes the activity history.
#pragma once

#include "board/series_records.h"

namespace fastpaths {

// One process in a snapshot: a process that is blocked, that blocks another, or that may block another.
struct QueuedProcess {
  int32_t pid;  // zero for the one entry that stands for all prepared transactions
  uint32_t userid;
  uint32_t datid;
  StatementRef statement;
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  std::string_view activity;

  // These ages are as of the snapshot, and are rounded up to a millisecond. Zero means "not known".
  uint64_t activity_ms;
  uint64_t transaction_ms;
  uint64_t wait_ms;

  uint32_t wait_kind;  // a WaitKind
  std::string_view wait_event_type;
  std::string_view wait_event;
  std::string_view charset;  // of `waits_for`
  std::string_view waits_for;
  std::string_view held_up_by;  // a JSON array of pids; empty if the blockers are not known
  std::string_view candidates;  // a JSON array of pids
  uint32_t blocked_count;
  LockingTextHashes locking_statements;

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.pid, self.userid, self.datid, self.statement.query_id_or_hash, self.statement.has_query_id,
          self.datname, self.usename, self.application_name, self.backend_type, self.activity,
          self.activity_ms, self.transaction_ms, self.wait_ms, self.wait_kind, self.wait_event_type,
          self.wait_event, self.charset, self.waits_for, self.held_up_by, self.candidates,
          self.blocked_count);
    for (auto& hash : self.locking_statements) visit(hash);
  }
};

// A snapshot must fit into one block of the history. This is enough for about 200 processes.
constexpr size_t kMaxQueueSnapshotBytes = 14 * 1024;

// A snapshot, with the time for which it stands. While the queues stay the same, the record is stored again
// each second with a later end. The block's encoding stores the repeated processes only once.
struct QueueSnapshot {
  Timestamp taken_at;  // identifies the snapshot
  Timestamp since;
  Timestamp confirmed_until;  // the last scan that found the same queues
  Timestamp until;            // when the queues were gone, or another snapshot was stored
  uint32_t blocked_count;     // all blocked processes
  uint32_t omitted_count;     // the processes for which the snapshot had no room
  Bytes processes;            // encoded QueuedProcess records

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.taken_at, self.since, self.confirmed_until, self.until, self.blocked_count, self.omitted_count,
          self.processes);
  }
};

// The result of one scan is this header, followed by three parts: a list of BlameGroups with their values,
// StatementTextRecords, and QueuedProcess records.
struct ScanResultHeader {
  Timestamp scanned_at;
  uint64_t structure_hash;  // changes if any process waits for something else or for somebody else
  uint64_t activity_hash;   // changes if any of the processes has a new title
  uint32_t blocked_count;
  uint32_t omitted_count;
  uint32_t blame_bytes;
  uint32_t text_bytes;
};

// In a scan's result, kBlamedMs is this number for each blocked process. The collector converts it to time.
constexpr uint64_t kBlamePerWaiter = 1000;

constexpr size_t kMaxScanResultBytes = 2 * kBlockPayloadBytes + kMaxQueueSnapshotBytes;

}  // namespace fastpaths

// These records in shared memory say which process blocks which, and on what object. The blocker finder, our
// background worker that examines waits, writes them. The exceptions are a PinAnswer, which a backend
// writes, and the answer in a RelationName, which comes from the worker that looks up names.
#pragma once

#include "board/records.h"

namespace fastpaths {

// Identifies a relation either by its OID, as a lock tag does, or by its file, as a buffer tag does. All
// members are zero if there is no relation.
struct RelationRef {
  uint32_t database;  // a database in which the relation can be looked up; set even for a shared catalog
  uint32_t relid;     // zero if only the file is known
  uint32_t tablespace;
  uint32_t relfilenode;

  explicit operator bool() const { return relid != 0 || relfilenode != 0; }
  bool operator==(const RelationRef& other) const { return memcmp(this, &other, sizeof other) == 0; }
};

// The lock or the buffer that a blocked process is waiting for.
struct WaitTarget {
  uint32_t kind;   // a WaitKind
  uint32_t datid;  // zero if the object is shared, or belongs to no database
  RelationRef relation;
  int64_t block;  // the block number within the relation, or kUnknown

  // The remaining members are set only for a heavyweight lock.
  uint32_t lock_type;                       // a LockType
  uint16_t mode_number;                     // a LOCKMODE
  uint16_t row_offset;                      // for a wait on a row, its offset within the block
  FixedText<24> mode;                       // as in pg_locks.mode
  std::array<uint32_t, 4> lock_tag_fields;  // the four fields of the LOCKTAG
};

// A transaction that has sent notifications commits under a lock on "database 0", so that the notifications
// are queued in the order of the commits.
inline bool is_notify_lock(const WaitTarget& target) {
  constexpr uint32_t kDatabaseCatalog = 1262;  // the OID of pg_database
  const uint32_t catalog = target.lock_tag_fields[1];
  const uint32_t object = target.lock_tag_fields[2];
  return target.kind == kLockWait && target.lock_type == kObjectLock && catalog == kDatabaseCatalog &&
         object == 0;
}

constexpr size_t kMaxBlockers = 256;

// What the blocker finder has found out about one wait. A "holder" is a process that is known to block the
// waiter. A "candidate" may block the waiter, but that could not be confirmed.
struct BlockerReport {
  int32_t pid;  // the waiter
  uint32_t padding;
  Timestamp wait_since;  // a copy of Wait::since, which identifies the wait that this report is about

  // When the wait for the present `target` began, which is the start time that users see. It is later than
  // `wait_since` if the process has gone from waiting for one buffer straight to waiting for the next.
  Timestamp target_since;

  Timestamp found_at;  // when the blocker finder made this report
  WaitTarget target;

  // The numbers of holders and candidates, including any that did not fit into `pids`.
  uint32_t holder_count;
  uint32_t candidate_count;
  std::array<int32_t, kMaxBlockers> pids;  // the holders, followed by the candidates

  // How many holders `pids` contains.
  size_t listed_holder_count() const { return std::min<size_t>(holder_count, kMaxBlockers); }

  // How many holders and candidates `pids` contains.
  size_t listed_count() const { return std::min(listed_holder_count() + candidate_count, kMaxBlockers); }

  // All holders must be added before the first candidate.
  void add(int32_t blocker_pid, bool is_holder) {
    if (listed_count() < kMaxBlockers) pids[listed_count()] = blocker_pid;
    if (is_holder) {
      ++holder_count;
    } else {
      ++candidate_count;
    }
  }
};

inline bool is_about_short_wait(const BlockerReport& report) {
  return report.target.kind == kLockWait &&
         report.target_since > std::max<Timestamp>(report.found_at, 0) - kLongWaitTime;
}

// How many other processes the process `pid` blocks, directly or through other blocked processes.
struct BlockedCount {
  int32_t pid;
  uint32_t count;
};

// Buffer pins are tracked in each backend's private memory. To find out who has pinned a buffer, the blocker
// finder publishes a PinQuestion and signals the backends. Their signal handlers each publish a PinAnswer.
constexpr size_t kMaxAskedBuffers = 32;

struct PinQuestion {
  uint64_t number;  // distinguishes this question from earlier ones; zero if there is no question
  std::array<int32_t, kMaxAskedBuffers> buffers;  // Buffer numbers, padded with zeros
};

struct PinAnswer {
  uint64_t number;    // the number of the question
  uint32_t is_known;  // false if the backend was not asleep, and so may have been changing its pin counts
  uint32_t pinned;    // bit i is set if the backend has pinned buffers[i]
};

// A request for the name of a relation, and the latest answer. See relation_names.h for the protocol.
struct RelationName {
  RelationRef relation;
  Timestamp requested_at;  // when the blocker finder last requested the name
  Timestamp found_at;      // when the worker that looks up names last filled in the members below
  uint32_t relid;          // the relation's OID, which `relation` lacks if it has only the file
  uint32_t encoding;       // the encoding of `name`, as a pg_enc
  Charset charset;         // the encoding of `name`, as iconv names it

  // The name is quoted if necessary, and has a schema unless that is public or pg_catalog. It is empty if the
  // relation was not found.
  FixedText<264> name;
};

}  // namespace fastpaths

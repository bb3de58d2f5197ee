// The records of who is held up by whom, and over what. The blocker finder writes them.
#pragma once

#include "board/records.h"

namespace fastpaths {

// A relation, as a lock names it or as a buffer does. Zeroed if there is none.
struct RelationRef {
  uint32_t database;  // one whose catalog has it, even if it is shared
  uint32_t relid;     // zero if only its file is known
  uint32_t tablespace;
  uint32_t file;

  explicit operator bool() const { return relid != 0 || file != 0; }
  bool operator==(const RelationRef& other) const { return memcmp(this, &other, sizeof other) == 0; }
};

struct WaitTarget {
  uint32_t kind;  // a WaitKind
  uint32_t datid;
  RelationRef relation;
  int64_t block;  // or kUnknown

  // The rest describes a heavyweight lock: its type, its mode as pg_locks spells it, and the fields of its
  // tag.
  uint64_t lock_type;  // a LockType
  FixedText<24> mode;
  std::array<uint32_t, 4> key;
};

constexpr size_t kMaxBlockers = 256;

struct BlockerReport {
  int32_t pid;
  uint32_t unused;
  Timestamp wait_since;  // which Wait this is about
  Timestamp since;       // later than that, if it has gone from one pin straight to the next
  Timestamp found_at;
  WaitTarget awaited;

  // `pids` has those in the way, and then those that may be, as far as there is room.
  uint32_t holders;
  uint32_t candidates;
  std::array<int32_t, kMaxBlockers> pids;

  size_t listed_holders() const { return std::min<size_t>(holders, kMaxBlockers); }
  size_t listed() const { return std::min(listed_holders() + candidates, kMaxBlockers); }

  // All holders before any candidate.
  void add(int32_t other, bool is_holder) {
    if (listed() < kMaxBlockers) pids[listed()] = other;
    ++(is_holder ? holders : candidates);
  }
};

// How many processes wait behind one, directly or not.
struct BlockedCount {
  int32_t pid;
  uint32_t count;
};

constexpr size_t kMaxAskedBuffers = 32;

// "Which of these have you pinned?"
struct PinQuestion {
  uint64_t number;
  std::array<int32_t, kMaxAskedBuffers> buffers;  // zeroes after the last
};

struct PinAnswer {
  uint64_t number;
  uint32_t is_known;  // it was asleep, and so could look
  uint32_t pinned;    // a bit for each buffer
};

struct RelationName {
  RelationRef ref;
  Timestamp asked_at;
  Timestamp found_at;  // the rest is as of then; empty if there was no such relation
  uint32_t relid;
  uint32_t encoding;
  Charset charset;
  FixedText<264> name;  // quoted as need be, and qualified unless it is in public or pg_catalog
};

}  // namespace fastpaths

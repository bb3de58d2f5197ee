// Defines the records on the board (our shared memory segment) about the xmin horizon, subtransactions,
// MultiXacts, memory and temporary files, and the series in which the activity history keeps them.
// series_records.h explains series and groups.
#pragma once

#include "board/series_records.h"
#include "lockfree/sum_table.h"

namespace fastpaths {

// ---- Transaction ids ----

// The server stops assigning transaction ids, or MultiXact ids, when the oldest has reached this age.
constexpr uint64_t kAgeAtWraparoundStop = (uint64_t{1} << 31) - 1 - 3'000'000;

inline uint64_t ids_left_at_age(uint64_t age) {
  return kAgeAtWraparoundStop - std::min(age, kAgeAtWraparoundStop);
}

// The history has such an age once a minute, or in every second if the age is high.
inline bool is_time_to_record_age(uint64_t age, Timestamp now) {
  return age >= kAgeAtWraparoundStop / 4 || now / kMicrosPerSecond % 60 == 0;
}

// Like the SQL function age(), except that an id which is newer than `next_xid` has the age zero.
inline uint64_t age_of_xid(uint32_t xid, uint32_t next_xid) {
  return static_cast<uint64_t>(std::max(static_cast<int32_t>(next_xid - xid), 0));
}

// The collector's copy of part of a PGPROC, for pg_fastps.
struct TransactionCopy {
  int32_t pid;
  uint32_t oldest_xid;       // the older of the process's xmin and xid, or zero if it has neither
  uint32_t subtransactions;  // how many are in the process's cache, which has room for 64
  uint32_t has_overflowed;   // the transaction has used more than that
};

// Says which statement took a backend's transaction past the cache of subtransactions.
struct SubtransactionOverflow {
  int32_t pid;
  uint32_t local_transaction_id;
  uint32_t kind;  // a LimitKind
  uint32_t has_query_id;
  uint64_t query_id_or_hash;
};

// ---- Holders of the xmin horizon or of WAL ----

enum HolderKind : uint32_t { kSessionHolder, kPreparedHolder, kSlotHolder, kStandbyHolder, kHolderKindCount };
constexpr std::array<std::string_view, kHolderKindCount> kHolderKindNames{"session", "prepared", "slot",
                                                                          "standby"};

enum HolderFlag : uint32_t {
  kIsActiveSlot = 1,
  kIsLogicalSlot = 2,
  kIsIdleInTransaction = 4,
  kIsSerializable = 8,
  kHasOverflowedSubtransactions = 16,
  kOverflowedInExceptionBlock = 32,

  // Its xmin is the id of another transaction that is still open. Every snapshot has such an xmin for as long
  // as an old transaction has written something.
  kHasXminOfOtherHolder = 64,

  kIsInvalidatedSlot = 128,  // it holds nothing any more, and cannot be used again
  kHasUnlistedPeers = 256,   // its role had more such holders than the history keeps
};

enum HolderValue : size_t {
  kHeldSeconds,  // the only sum

  kHolderSeenAt,  // a Timestamp
  kHolderSince,   // a Timestamp, or zero if it is not known
  kXminAge,
  kCatalogXminAge,
  kRetainedWalBytes,
  kXminHeldMs,    // for how long by the clock the xmin had been held, at least
  kHolderIdleMs,  // for how long a session had been idle
  kHolderValueCount,
};

struct HolderGroup {
  static constexpr BlockType kBlockType = kHolderBlock;
  static constexpr size_t kSumCount = 1;
  static constexpr size_t kValueCount = kHolderValueCount;

  uint32_t userid;  // zero for a slot
  uint32_t datid;
  uint32_t kind;          // a HolderKind
  uint32_t flags;         // HolderFlag bits
  std::string_view name;  // the slot's name or the prepared transaction's gid
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  int32_t pid;
  StatementRef overflow_statement;  // the one that used the 65th subtransaction
  StatementRef statement;           // the current or last one

  static constexpr MemberCounts kMembersAfterShortening{12, 9};

  bool has(HolderFlag flag) const { return (flags & flag) != 0; }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datid, self.kind, self.flags, self.name, self.datname, self.usename,
          self.application_name, self.backend_type, self.pid, self.overflow_statement.query_id_or_hash,
          self.overflow_statement.has_query_id, self.statement.query_id_or_hash, self.statement.has_query_id);
  }
};

// What the collector has measured last, for the metrics.
struct HorizonSummary {
  Timestamp measured_at;
  uint64_t oldest_xid_age;  // of the oldest id that any database may still have unfrozen
  std::array<uint64_t, kHolderKindCount> xmin_ages;
  uint64_t catalog_xmin_age;
  uint64_t retained_wal_bytes;  // by the slot that retains most
};

// ---- MultiXacts ----

struct MultiXactSummary {
  Timestamp measured_at;
  uint64_t oldest_age;
  uint64_t created;          // since the board was created
  uint64_t created_members;  // a MultiXact has one member for each transaction that locks the row
};

// ---- Private memory ----

struct MemoryCopy {
  int64_t pid;
  int64_t private_bytes;
};

struct MemorySummary {
  Timestamp measured_at;
  uint64_t total_bytes;
  uint64_t largest_bytes;
};

// A smaller process is in the history only as part of the total.
constexpr int64_t kMinRecordedPrivateBytes = 16 << 20;

// A process whose size does not change is recorded this often.
constexpr int64_t kMemoryRecordInterval = 60 * kMicrosPerSecond;

// A sample whose size is zero says that the process has exited.
enum MemoryValue : size_t { kGrownBytes, kPrivateBytes, kMemorySeenAt, kMemoryValueCount };

struct MemoryGroup {
  static constexpr BlockType kBlockType = kMemoryBlock;
  static constexpr size_t kSumCount = 1;
  static constexpr size_t kValueCount = kMemoryValueCount;

  uint32_t userid;
  uint32_t datid;
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  int32_t pid;
  uint32_t is_idle;
  StatementRef statement;  // the one in which the process grew, if that is known

  static constexpr MemberCounts kMembersAfterShortening{8, 6};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datid, self.datname, self.usename, self.application_name, self.backend_type,
          self.pid, self.is_idle, self.statement.query_id_or_hash, self.statement.has_query_id);
  }
};

// ---- Statements that went past a limit ----

enum LimitKind : uint32_t {
  kSavepointOverflow = 1,       // the statement used a transaction's 65th subtransaction, in a savepoint
  kExceptionBlockOverflow = 2,  // the same, in a subtransaction that a function had begun
  kLargeTemporaryFiles = 3,     // the statement wrote at least kLargeTemporaryBytes
  kLimitKindCount,
};

constexpr uint64_t kLargeTemporaryBytes = 100 << 20;

inline bool is_subtransaction_overflow(uint32_t kind) {
  return kind == kSavepointOverflow || kind == kExceptionBlockOverflow;
}

// The bytes are those of temporary files.
enum LimitValue : size_t { kLimitCalls, kLimitBytes, kLargestLimitBytes, kLimitSeenAt, kLimitValueCount };

struct LimitKey {
  uint32_t userid;  // the role that logged in
  uint32_t datid;
  uint64_t query_id_or_hash;  // zero if the statement is not known
  uint16_t has_query_id;
  uint16_t is_complete;  // zero if the statement and the application name have been left out
  uint32_t kind;         // a LimitKind
  Name datname;
  Name usename;
  Name application_name;
};

using LimitTable = SumTable<LimitKey, /*sums=*/2, /*maxima=*/2>;
constexpr uint32_t kMaxLimitKeys = 128;

struct LimitGroup {
  static constexpr BlockType kBlockType = kLimitBlock;
  static constexpr size_t kSumCount = 2;
  static constexpr size_t kValueCount = kLimitValueCount;

  uint32_t userid;
  uint32_t datid;
  uint32_t kind;  // a LimitKind
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  StatementRef statement;

  static constexpr MemberCounts kMembersAfterShortening{6, 3};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datid, self.kind, self.datname, self.usename, self.application_name,
          self.statement.query_id_or_hash, self.statement.has_query_id);
  }
};

// ---- The part of GlobalState ----

struct LimitState {
  // Written by the collector.
  AtomicValue<uint32_t> next_xid;  // as of the backend entries' TransactionCopies
  Seqlock<HorizonSummary> horizon;
  Seqlock<MemorySummary> memory;
  AtomicValue<uint64_t> slower_plans;  // how often a statement has changed to a much slower plan

  // Written by the blocker finder.
  Seqlock<MultiXactSummary> multixacts;

  // Written by any backend. The arrays are indexed by LimitKind.
  std::array<AtomicValue<uint64_t>, kLimitKindCount> calls_since_start;
  std::array<TaggedCounter, kLimitKindCount> calls_since_reset;
};

}  // namespace fastpaths

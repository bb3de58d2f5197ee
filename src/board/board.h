// Defines the layout of the board, which is our shared memory segment. Backends and our background workers
// write to the board. The SQL functions read it, and so does the pg_fastps program, which maps it without
// connecting. Our workers are the collector, which samples all processes ten times a second, and the blocker
// finder, which finds out which process blocks which.
//
// The board has these parts, in this order:
//
//   BoardHeader          facts about the server, and the sizes of the other parts
//   GlobalState          everything small that does not belong to one process
//   backend entries      for each PGPROC, a BackendEntry and then a ring of its latest process titles
//   current queries      a copy of the query string, for each PGPROC
//   activity history     what the collector has stored about earlier moments; see history_area.h
//   scan result          what the blocker finder has found in its latest scan; see queue_records.h
//   locking statements   the statements that took each backend's locks; see locking_statements.h
//   errors               counts of the errors that processes have reported; see error_table.h
//   limits               statements that overflowed subtransactions or wrote large files; see limit_records.h
//   plans and events     what backends pass to the collector; see plan_records.h and event_records.h
//   databases            the lock counts of exited backends, by database
//   diagnoses            why statements ran out of fast-path lock slots; see diagnoses.h
//   counter snapshot     the collector's latest copy of the cumulative counters; see counter_snapshot.h
//   recent events        the latest process exits, and spikes (statements that took unusually many locks)
//   spike queues         one SpikeQueue for each PGPROC
//   connections          sums over the closed client sessions; see connection_table.h
//   overflow tables      overflows (lock requests that found no free fast-path slot) by relation and by
//                        query, and the texts of those queries; see overflow_tables.h
//
// After a crash, the old board is kept for pg_fastps --crash. To free memory, the postmaster truncates that
// board just after the activity history. The history is removed too, once the new server has come up.
//
// Readers and writers take no locks. The headers in lockfree/ describe how each kind of member is shared.
#pragma once

#include <boost/lockfree/spsc_queue.hpp>

#include "board/connection_table.h"
#include "board/counter_snapshot.h"
#include "board/error_table.h"
#include "board/event_records.h"
#include "board/histogram.h"
#include "board/history_area.h"
#include "board/history_records.h"
#include "board/lock_table.h"
#include "board/locking_statements.h"
#include "board/overflow_tables.h"
#include "board/queue_records.h"
#include "board/records.h"
#include "board/relation_names.h"
#include "board/series_format.h"
#include "board/xid_timestamps.h"
#include "lockfree/cache_line.h"
#include "lockfree/ring.h"
#include "lockfree/text_seqlock.h"
#include "platform/platform.h"

namespace fastpaths {

constexpr auto kMagic = FixedText<16>::of("pg_fastpaths");

// Raise this with every change to the layout. test/layout_test.cpp detects such changes.
constexpr uint32_t kLayoutVersion = 10;

// ---- The header ----

// The upper limits of the members of BoardSizes. The server allows 2^18 backends, plus its auxiliary
// processes.
constexpr uint32_t kMaxBackendEntries = 1 << 19;
constexpr uint32_t kMaxTitlesPerBackend = 16384;
constexpr uint32_t kMaxRelationsOrQueries = 10'000'000;  // for the tables of relations and of queries
constexpr uint32_t kMaxQueryBytes = 1 << 20;

// The sizes that depend on the server's settings. They determine where each part of the board begins.
struct BoardSizes {
  uint32_t backend_entries;       // the number of PGPROCs
  uint32_t titles_per_backend;    // pg_fastpaths.history_size
  uint32_t relations;             // pg_fastpaths.max_relations
  uint32_t queries;               // pg_fastpaths.max_queries
  uint32_t query_bytes;           // the room for each process's current query string
  uint32_t history_blocks;        // pg_fastpaths.past_size, in blocks
  uint32_t long_queries = 0;      // how many of the first PGPROCs have room for a long query string
  uint32_t long_query_bytes = 0;  // the room for each of those

  // The extra history blocks for the episodes (long statements, waits and idle transactions) that ended last.
  // pg_fastps --record reads them about once a second. A process ends fewer than two episodes between two
  // reads, so the blocks are sized for two of the largest episodes per process: one block for every four
  // processes.
  uint32_t recent_episode_blocks() const { return history_blocks != 0 ? 2 + backend_entries / 4 : 0; }
};

// The postmaster writes the header once, when it creates the board. `magic` and `layout_version` must keep
// their offsets in every layout, so that any version of pg_fastps can recognize any board.
struct alignas(kCacheLine) BoardHeader {
  FixedText<16> magic;  // kMagic, as soon as the board is ready for readers
  uint32_t layout_version;
  int32_t postmaster_pid;
  uint64_t postmaster_start_id;  // distinguishes the postmaster from a later process with the same pid
  uint64_t system_identifier;    // from pg_control
  uint64_t bytes;                // the size of the whole board, before any truncation
  BoardSizes sizes;
  uint32_t size_index;  // each fast-path array has 2^size_index groups of slots; see fast_path_sizes.h
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;  // how many of those connections are closed to ordinary roles
  uint64_t lock_capacity;         // the number of locks that the shared lock table is sized for
  Name cluster_name;
  FixedText<1024> data_directory;
  Timestamp created_at;  // when the board was created
  LockSettings lock_settings;
  uint64_t shared_memory_bytes;  // the size of the server's own shared memory
  int64_t huge_pages_needed;     // shared_memory_size_in_huge_pages, which is -1 if it is not known
  uint32_t are_huge_pages_off;   // the setting huge_pages is "off"

  // With EXEC_BACKEND, a process that finds no free PGPROC may not have opened the board yet.
  uint32_t counts_refused_connections;
};

// ---- The state of one process ----

// The part of the board that belongs to one PGPROC. A process attaches to the entry of its PGPROC when it has
// authenticated or, if it is a worker, at its first commit. Auxiliary processes never attach, but the
// collector and the blocker finder still write to their entries.
struct alignas(kCacheLine) BackendEntry {
  // ---- Written by the attached process ----

  // The array is indexed by Counter. The counters are never zeroed, neither for the next process nor by a
  // statistics reset. So a reader that adds up all entries cannot miss an exiting process, or count it twice.
  std::array<AtomicValue<uint64_t>, kCounterCount> counters;

  std::atomic<uint64_t> newest_title_seq;    // the sequence number of the newest title in the ring
  AtomicValue<Timestamp> transaction_start;  // zero outside a transaction
  AtomicValue<uint64_t> query_id;            // of the current or last top-level statement
  AtomicValue<uint32_t> statement_role;      // the current role when that statement started
  Seqlock<StatementPosition> statement_position;

  // The last time at which a process in this entry had track_counts off, so that the server did not count its
  // index scans. Such a process sets this to infinity, and then to the current time when it exits.
  AtomicValue<Timestamp> track_counts_off_until;

  AtomicValue<uint32_t> has_track_locks_off;

  Seqlock<BackendIdentity> identity;
  Seqlock<ClientSession> session;
  AtomicValue<int32_t> pin_handler_pid;  // the process's pid, if its signal handler answers a PinQuestion
  Seqlock<PinAnswer> pin_answer;

  Seqlock<PlanSample> running_plan;  // zeroed unless a sampled call is running
  Seqlock<SubtransactionOverflow> subtransaction_overflow;
  AtomicValue<uint32_t> serializable_transaction;  // the local id of the latest such transaction

  // ---- Written by the process's parallel workers ----

  AtomicValue<uint64_t> workers_overflows;  // the workers add their overflows, and the leader takes the sum
  AtomicValue<uint32_t> workers_example_relation;  // the OID of a relation on which a worker overflowed

  // ---- Written at a statistics reset ----

  // The value of each counter at the last reset. See statistics.h.
  alignas(kCacheLine) std::array<TaggedCounter, kCounterCount> baselines;

  // ---- Written by the collector ----

  alignas(kCacheLine) Seqlock<Wait> wait;  // a copy for pg_fastps, which cannot read the PGPROC
  Seqlock<TransactionCopy> transaction_copy;
  Seqlock<MemoryCopy> memory_copy;

  // ---- Written by the blocker finder ----

  Seqlock<BlockedCount> blocked_count;    // the processes that this process blocks
  Seqlock<BlockerReport> blocker_report;  // the processes that block this process
};

constexpr uint32_t kSpikeQueueSize = 32;

// Carries a backend's spikes to the collector, which moves them to RecentEvents.
struct alignas(kCacheLine) SpikeQueue
    : boost::lockfree::spsc_queue<Spike, boost::lockfree::capacity<kSpikeQueueSize>> {};

// ---- The state of the whole server ----

// The indexes of the values in the ExitTable. All but the last are sums.
enum ExitValue : size_t {
  kExits,             // the number of exits
  kExitPinSpills,     // buffer pins that went to the PrivateRefCount hash table; see kPinSpills
  kPinReleaseMicros,  // see Exit::pin_release_ns
  kUnmapMicros,       // see Exit::unmap_ns
  kUnmapsTimed,       // the number of exits whose unmap time is known
  kTotalExitMicros,   // see Exit::total_ns()
  kFirstExitBucket,   // the first bucket of a histogram of the exit times; see histogram.h
  kMaxExitMicros = kFirstExitBucket + kExitBucketCount,  // the time of the slowest exit
};

// This table has the statistics of pg_fast_exit_stats. The key is the backend type. The index of the only
// maximum, kMaxExitMicros, is also the number of sums.
using ExitTable = SumTable<Name, /*sums=*/kMaxExitMicros, /*maxima=*/1>;
constexpr uint32_t kMaxExitBackendTypes = 64;

constexpr uint32_t kMaxCachedTitles = 512;

// The storage for a SumTable whose size is fixed at compile time.
template <class Table, uint32_t Size>
struct FixedTable {
  static constexpr uint32_t kMaxProbes = 64;  // how many cells are searched for one key

  // Returns a view of the table. An epoch is the period between two statistics resets, and the entries of
  // earlier epochs count as empty.
  Table in_epoch(Epoch epoch) { return {cells.data(), Size, kMaxProbes, &remainder, epoch}; }

  std::array<typename Table::Cell, Size> cells;
  typename Table::Remainder remainder;
};

// The members are grouped by their writers, so that frequent writes to one group do not invalidate the cache
// lines of another.
struct alignas(kCacheLine) GlobalState {
  // ---- Read often and written rarely ----

  std::atomic<Epoch> epoch;  // starts at 1, and is incremented by each statistics reset

  // A tap is our observing callback in one of the server's private hash tables: that of the locks, or that of
  // the buffer pins. Each flag is set if its tap cannot be used on this server. The SQL functions then show
  // NULL for what that tap would count.
  std::atomic<uint32_t> lock_tap_failed;
  std::atomic<uint32_t> pin_tap_failed;

  // This flag is set when the first process other than a background worker attaches, which shows that the
  // server came up.
  AtomicValue<uint32_t> has_accepted_connection;

  AtomicValue<Timestamp> stats_reset;  // the time of the last statistics reset, or of the board's creation
  AtomicValue<Timestamp> ended_at;     // when the postmaster stopped using this board; zero until then

  // The activity history is copied from board to board across restarts, sometimes through a saved file. Each
  // new board gets the generation of its source plus one. So the highest generation identifies the newest
  // history without relying on the system clock.
  AtomicValue<uint64_t> history_generation;

  // The position of this member matters. To free a board that is no longer needed, the postmaster truncates
  // the segment here. The members above remain, so a reader that still has it mapped can read `ended_at`.
  Seqlock<CrashedProcess> crashed_process;

  AtomicValue<uint32_t> is_stopping;  // the postmaster has received a smart or fast shutdown request

  // Set if the board is kept without a crash, only because its history could not be saved to disk.
  AtomicValue<uint32_t> is_kept_for_history;

  // Set if the table of queries may have a text with its SQL constants, stored while
  // pg_fastpaths.keep_constants was on.
  AtomicValue<uint32_t> queries_have_constants;

  // ---- Written by processes as they start and exit ----
  //
  // These are near the start of the board, which every new process has to map anyway.

  // How many new sessions have asked to sample their first plans. See plans/server/plan_sampler.cpp.
  alignas(kCacheLine) RateByRole new_sessions_with_plans;

  // This is also the head of the ring of recent exits. A statistics reset does not change it.
  alignas(kCacheLine) std::atomic<uint64_t> exits_since_start;

  // An exiting backend moves data from its entry to a table. A reader of both places uses these two members
  // to detect that such a move overlapped its read.
  ChangeCount database_changes;  // moving a backend's lock counts from its entry to its database
  ChangeCount session_changes;   // moving a ClientSession from its entry to the table of connections

  FixedTable<ExitTable, kMaxExitBackendTypes> exit_stats;

  // ---- Written by the blocker finder ----

  alignas(kCacheLine) AtomicValue<int32_t> blocker_finder_pid;  // zero while no blocker finder runs
  AtomicValue<uint32_t> blocker_finder_proc_number;
  AtomicValue<Timestamp> blockers_scanned_at;  // the time of the latest scan that has been published
  AtomicValue<uint32_t> blocked_by_prepared;   // how many processes are blocked by prepared transactions
  Seqlock<PinQuestion> pin_question;
  RelationNames relation_names;  // also written by the worker that looks up the names

  // ---- Written by the collector ----

  alignas(kCacheLine) AtomicValue<int32_t> collector_pid;  // zero while no collector runs
  AtomicValue<Timestamp> heartbeat;                        // the time of the collector's latest cycle
  AtomicValue<Timestamp> queries_copied_at;  // when the current queries were last copied to the board
  AtomicValue<uint32_t> in_recovery;         // the result of RecoveryInProgress()
  AtomicValue<uint32_t> counts_errors;       // log_min_messages lets errors reach our hook
  AtomicValue<uint32_t> had_collector;       // a collector has begun to sample on this board
  AtomicValue<uint32_t> keeps_constants;     // the value of pg_fastpaths.keep_constants

  AtomicValue<Timestamp> waits_copied_at;  // when the waits were last copied to the backend entries
  AtomicValue<uint64_t> scan_requests;     // how often the collector has asked the blocker finder for a scan

  // Since when the oldest commit has been waiting for a synchronous standby; zero if no commit is waiting.
  AtomicValue<Timestamp> standby_wait_since;

  // Lets a reader detect that the activity history or the counter snapshot has changed during its read.
  ChangeCount history_changes;

  // The activity history has a timeline row for each second. These are the cumulative counts at the end of
  // the newest row. The next row stores the increases since then.
  Seqlock<TimelineRow> totals_at_last_row;

  // The sampled milliseconds for each of kWaitEventTypes. The extra last element is for LWLock:LockManager.
  std::array<AtomicValue<uint64_t>, kWaitEventTypes.size() + 1> sampled_ms;

  Seqlock<XidTimestamps> xid_timestamps;

  // The titles of the processes, such as the checkpointer, that do not publish their own titles. The list
  // ends at the first pid of zero.
  std::array<Seqlock<CachedTitle>, kMaxCachedTitles> cached_titles;

  // ---- Written by any backend ----

  // The overflows for which the table of relations had no room. They are left out of the table of queries
  // too, so that this one number applies to both tables.
  alignas(kCacheLine) TaggedCounter unattributed_overflows;

  alignas(kCacheLine) LockTableState lock_table;

  // The errors since the server's start, indexed by ErrorKind.
  alignas(kCacheLine) std::array<AtomicValue<uint64_t>, kErrorKindCount> errors;
  RateByRole new_error_keys;

  alignas(kCacheLine) LimitState limits;
};

constexpr uint32_t kMaxRecentSpikes = 1024;
constexpr uint32_t kMaxRecentExits = 1024;

// pg_fastps --crash does not need these rings, so they lie in the part of the board that is removed after a
// crash.
struct RecentEvents {
  alignas(kCacheLine) FixedRing<Spike, kMaxRecentSpikes> spikes;         // written by the collector
  alignas(kCacheLine) std::array<Seqlock<Exit>, kMaxRecentExits> exits;  // see Board::recent_exits()
};

// ---- Access to a board ----

// A view of a mapped board. The view has a private copy of the sizes, so that a header which is overwritten
// later cannot cause an access outside the mapping.
class Board {
 public:
  // Makes a view of no board, which converts to false.
  constexpr Board() = default;
  explicit operator bool() const { return base_ != nullptr; }

  // The size of a whole board.
  static size_t bytes_for(const BoardSizes& sizes) { return offsets_for(sizes).end; }

  // The sizes to which the board of a crashed server is truncated: first with its activity history, and then
  // without. The parts after the history must not be accessed on such a board.
  static size_t bytes_through_history(const BoardSizes& sizes) { return offsets_for(sizes).scan_result; }
  static size_t bytes_without_history(const BoardSizes& sizes) { return offsets_for(sizes).history; }

  // Creates a board in zeroed memory of bytes_for(partial_header.sizes). In `partial_header`, only the facts
  // about the server and the sizes are filled in. open() rejects the board until mark_as_ready() is called.
  static Board format(void* memory, const BoardHeader& partial_header, Timestamp now);
  void mark_as_ready() const { reinterpret_cast<BoardHeader*>(base_)->magic = kMagic; }

  enum class Defect {
    kNone,
    kTruncated,    // the memory is too short
    kForeign,      // the magic is missing, so this is not a board, or not a ready one
    kOtherLayout,  // the board has a different kLayoutVersion
    kCorrupt,      // the header is invalid, or the memory is too long
  };

  // Checks untrusted memory, and on success makes `board` a view of it. The memory may have been truncated to
  // either of the two sizes above.
  static Defect open(void* memory, size_t bytes, Board& board);

  // ---- The whole server ----

  const BoardHeader& header() const { return *reinterpret_cast<const BoardHeader*>(base_); }
  GlobalState& global_state() const { return *reinterpret_cast<GlobalState*>(base_ + sizeof(BoardHeader)); }
  const BoardSizes& sizes() const { return sizes_; }
  uint32_t size_index() const { return size_index_; }  // see BoardHeader::size_index
  Epoch epoch() const { return global_state().epoch.load(); }
  bool has_been_reset() const { return epoch() != 1; }
  bool lock_tap_works() const { return global_state().lock_tap_failed == 0; }
  bool pin_tap_works() const { return global_state().pin_tap_failed == 0; }

  // Whether the collector is running, so that what it copies to the board is up to date.
  bool collector_is_fresh(Timestamp now) const {
    return global_state().collector_pid.get() != 0 && is_fresh(global_state().heartbeat.get(), now);
  }

  // The area has no blocks if the board has been truncated to bytes_without_history().
  HistoryArea history() const {
    return {base_ + offsets_.history, sizes_.history_blocks, sizes_.recent_episode_blocks()};
  }

  SharedCounterSnapshot& last_counter_snapshot() const {
    return *reinterpret_cast<SharedCounterSnapshot*>(base_ + offsets_.counter_snapshot);
  }

  TextSeqlock<ScanResultHeader> scan_result() const {
    return {base_ + offsets_.scan_result, kMaxScanResultBytes};
  }

  RecentEvents& recent_events() const {
    return *reinterpret_cast<RecentEvents*>(base_ + offsets_.recent_events);
  }

  Ring<Exit> recent_exits() const {
    return {&global_state().exits_since_start, recent_events().exits.data(), kMaxRecentExits};
  }

  PlanExchange& plan_exchange() const {
    return *reinterpret_cast<PlanExchange*>(base_ + offsets_.plan_exchange);
  }
  EventExchange& event_exchange() const {
    return *reinterpret_cast<EventExchange*>(base_ + offsets_.event_exchange);
  }

  // ---- One process ----

  BackendEntry& backend_entry(uint32_t proc_number) const {
    char* const entry = base_ + kBackendEntriesOffset + proc_number * bytes_of_entry_and_titles(sizes_);
    return *reinterpret_cast<BackendEntry*>(entry);
  }

  Ring<Title> titles(uint32_t proc_number) const {
    BackendEntry& entry = backend_entry(proc_number);
    auto* cells = reinterpret_cast<Seqlock<Title>*>(&entry + 1);
    return {&entry.newest_title_seq, cells, sizes_.titles_per_backend};
  }

  // A copy of the process's pg_stat_activity.query, for pg_fastps.
  TextSeqlock<CurrentQueryHeader> current_query(uint32_t proc_number) const {
    const size_t bytes_per_query = TextSeqlock<CurrentQueryHeader>::bytes_for(sizes_.query_bytes);
    return {base_ + offsets_.current_queries + proc_number * bytes_per_query, sizes_.query_bytes};
  }

  // A client backend's own copy of a query string that is too long for pg_stat_activity. See long_query.h.
  std::optional<TextSeqlock<CurrentQueryHeader>> long_query(uint32_t proc_number) const {
    if (proc_number >= sizes_.long_queries) return std::nullopt;
    const size_t bytes_per_query = TextSeqlock<CurrentQueryHeader>::bytes_for(sizes_.long_query_bytes);
    return TextSeqlock<CurrentQueryHeader>(base_ + offsets_.long_queries + proc_number * bytes_per_query,
                                           sizes_.long_query_bytes);
  }

  LockingStatements& locking_statements(uint32_t proc_number) const {
    return reinterpret_cast<LockingStatements*>(base_ + offsets_.locking_statements)[proc_number];
  }

  SpikeQueue& spike_queue(uint32_t proc_number) const {
    return reinterpret_cast<SpikeQueue*>(base_ + offsets_.spike_queues)[proc_number];
  }

  PlanSampleQueue& plan_queue(uint32_t proc_number) const {
    return reinterpret_cast<PlanSampleQueue*>(base_ + offsets_.plan_queues)[proc_number];
  }

  // ---- The tables ----

  // Each of these returns a view in which the entries of earlier epochs count as empty. The diagnoses,
  // relations and queries have several "stripes", so that backends do not compete for the cache lines of
  // frequent keys. A backend that adds to them passes its proc number, which selects its stripe.
  ConnectionTable connections(Epoch epoch) const {
    return reinterpret_cast<ConnectionStorage*>(base_ + offsets_.connections)->in_epoch(epoch);
  }
  DatabaseTable databases(Epoch epoch) const {
    return reinterpret_cast<DatabaseStorage*>(base_ + offsets_.databases)->in_epoch(epoch);
  }
  DiagnosisTable diagnoses(Epoch epoch, uint32_t proc_number = 0) const {
    return {base_ + offsets_.diagnoses, kMaxDiagnoses, epoch, proc_number};
  }
  RelationTable relations(Epoch epoch, uint32_t proc_number = 0) const {
    return {base_ + offsets_.relations, sizes_.relations, epoch, proc_number};
  }
  QueryTable queries(Epoch epoch, uint32_t proc_number = 0) const {
    return {base_ + offsets_.queries, sizes_.queries, epoch, proc_number};
  }

  // The text that belongs to a cell of the table of queries.
  QueryTextCell& query_text(uint32_t cell_index) const {
    return reinterpret_cast<QueryTextCell*>(base_ + offsets_.query_texts)[cell_index];
  }

  // The table of errors always stays in the first epoch. Its texts follow those of the table of queries.
  ErrorTable errors() const {
    return reinterpret_cast<ErrorStorage*>(base_ + offsets_.errors)->in_epoch(/*epoch=*/1);
  }
  QueryTextCell& error_text(uint32_t cell_index) const { return query_text(sizes_.queries + cell_index); }

  // The texts of the table of limits come last.
  LimitTable limit_table(Epoch epoch) const {
    return reinterpret_cast<LimitStorage*>(base_ + offsets_.limits)->in_epoch(epoch);
  }
  QueryTextCell& limit_text(uint32_t cell_index) const { return error_text(kMaxErrorKeys + cell_index); }
  uint32_t text_cell_count() const { return sizes_.queries + kMaxErrorKeys + kMaxLimitKeys; }

 private:
  using ErrorStorage = FixedTable<ErrorTable, kMaxErrorKeys>;
  using LimitStorage = FixedTable<LimitTable, kMaxLimitKeys>;
  using DatabaseStorage = FixedTable<DatabaseTable, kMaxDatabases>;
  using ConnectionStorage = FixedTable<ConnectionTable, kMaxConnectionKeys>;

  static constexpr size_t kBackendEntriesOffset = sizeof(BoardHeader) + sizeof(GlobalState);

  // A process's titles directly follow its entry, so that one page fault maps both.
  static size_t bytes_of_entry_and_titles(const BoardSizes& sizes) {
    return sizeof(BackendEntry) + sizes.titles_per_backend * sizeof(Seqlock<Title>);
  }

  // Where each of the later parts begins, in bytes from the start of the board.
  struct Offsets {
    size_t current_queries;
    size_t long_queries;
    size_t history;
    size_t scan_result;
    size_t locking_statements;
    size_t errors;
    size_t limits;
    size_t plan_exchange;
    size_t plan_queues;
    size_t event_exchange;
    size_t databases;
    size_t diagnoses;
    size_t counter_snapshot;
    size_t recent_events;
    size_t spike_queues;
    size_t connections;
    size_t relations;
    size_t queries;
    size_t query_texts;
    size_t end;
  };
  static Offsets offsets_for(const BoardSizes& sizes);

  Board(void* memory, const BoardHeader& header)
      : base_(static_cast<char*>(memory)),
        sizes_(header.sizes),
        offsets_(offsets_for(sizes_)),
        size_index_(header.size_index) {}

  char* base_ = nullptr;
  BoardSizes sizes_{};
  Offsets offsets_{};
  uint32_t size_index_ = 0;
};

// ---- The name of the segment ----

constexpr std::string_view kBoardNamePrefix = "pg_fastpaths.";
constexpr const char* kCrashSuffix = ".crash";  // for the board that is kept after a crash

// The name of the shared memory segment for a data directory's board. It contains the directory's device and
// inode numbers, so that pg_fastps can find the board from the directory alone. The postmaster holds a lock
// on the segment for as long as it lives.
platform::SegmentName board_name(const platform::FileInfo& data_directory, const char* suffix = "");

}  // namespace fastpaths

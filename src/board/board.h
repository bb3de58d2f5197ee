// The layout of the board: the one shared-memory object that backends write and SQL and pg_fastps read.
//
//   Header | Shared | Slot x slots | title cells x slots x titles_per_backend | statement x slots
//   | past | diagnoses | reading | connections | relations | queries | query texts
#pragma once

#include <boost/lockfree/spsc_queue.hpp>

#include "board/connection_table.h"
#include "board/counter_snapshot.h"
#include "board/histogram.h"
#include "board/history_area.h"
#include "board/history_records.h"
#include "board/lock_table.h"
#include "board/overflow_tables.h"
#include "board/records.h"
#include "board/relation_names.h"
#include "board/xid_timestamps.h"
#include "lockfree/ring.h"
#include "lockfree/text_seqlock.h"
#include "platform/platform.h"

namespace fastpaths {

constexpr auto kMagic = FixedText<16>::of("pg_fastpaths");
constexpr uint32_t kLayoutVersion = 7;
constexpr size_t kCacheLine = 64;

constexpr uint32_t kMaxBackendEntries = 1 << 19;  // the server's own limit is 2^18 backends and a few helpers
constexpr uint32_t kMaxTitlesPerBackend = 16384;
constexpr uint32_t kMaxQueryBytes = 1 << 20;
constexpr uint32_t kMaxTableSize = 10'000'000;
constexpr uint32_t kSpikeQueueSize = 32;
constexpr uint32_t kKeptSpikes = 1024;
constexpr uint32_t kKeptExits = 1024;
constexpr uint32_t kMaxCachedTitles = 512;
constexpr uint32_t kExitTypes = 64;

struct Sizes {
  uint32_t backend_entries;
  uint32_t titles_per_backend;
  uint32_t relations;
  uint32_t queries;
  uint32_t query_bytes;  // of a process's statement
  uint32_t history_blocks;

  // A recorder reads the recent episodes about once a second. These blocks hold two of the largest episodes
  // for each process, which is more than can end in that time.
  uint32_t recent_episode_blocks() const { return history_blocks != 0 ? 2 + backend_entries / 4 : 0; }
};

// Written once, by the postmaster. `magic` and `layout_version` keep their place in every layout.
struct alignas(kCacheLine) Header {
  FixedText<16> magic;
  uint32_t layout_version;
  int32_t postmaster_pid;
  uint64_t postmaster_start_id;  // tells the postmaster from a later process with its pid
  uint64_t system_identifier;
  uint64_t bytes;
  Sizes sizes;
  uint32_t level;  // of this server's fast-path array
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;
  uint64_t lock_capacity;  // of the shared lock table, nominally
  Name cluster_name;
  FixedText<1024> data_directory;
  Timestamp made_at;
};

// One for each PGPROC.
struct alignas(kCacheLine) BackendEntry {
  // Written by the owner. The counters run on from one owner to the next, so their sum never jumps.
  std::array<AtomicValue<uint64_t>, kCounters> counters;
  std::atomic<uint64_t> title_head;
  AtomicValue<Timestamp> transaction_start;
  AtomicValue<uint64_t> query_id;
  AtomicValue<uint32_t> role;  // as the statement began
  Seqlock<StatementPosition> statement;
  AtomicValue<Timestamp> uncounted_until;  // an owner had track_counts off; far ahead while it lives
  Seqlock<BackendIdentity> owner;
  Seqlock<ClientSession> session;
  AtomicValue<int32_t> answering_pid;  // the owner's, if it can be asked about its pins
  Seqlock<PinAnswer> pin_answer;

  // Raised by the owner's parallel workers, and taken by the owner.
  AtomicValue<uint64_t> workers_overflows;
  AtomicValue<uint32_t> workers_example_relation;  // a relation that those were on

  // The counters as of the last reset.
  alignas(kCacheLine) std::array<TaggedCounter, kCounters> baselines;

  // Written by the collector, and by the blocker finder.
  alignas(kCacheLine) Seqlock<Wait> wait;
  Seqlock<BlockedCount> blocked_count;
  Seqlock<BlockerReport> blocker_report;
};

// One for each slot. It carries spikes from the slot's owner to the collector.
struct alignas(kCacheLine) SpikeQueue
    : boost::lockfree::spsc_queue<Spike, boost::lockfree::capacity<kSpikeQueueSize>> {};

// Exit statistics by backend type. Times are in microseconds.
enum ExitValue : size_t {
  kExits,
  kExitPinSpills,
  kPinReleaseTime,
  kUnmapTime,
  kUnmapsTimed,
  kTotalTime,
  kFirstBucket,
  kMaxTime = kFirstBucket + kBuckets,
};
using ExitTable = SumTable<Name, kMaxTime, 1>;

template <class Table, uint32_t Size>
struct FixedTable {
  Table at(Epoch epoch) { return {cells.data(), Size, 64, &remainder, epoch}; }

  std::array<typename Table::Cell, Size> cells;
  typename Table::Remainder remainder;
};

struct alignas(kCacheLine) GlobalState {
  // Read often, written rarely.
  std::atomic<Epoch> epoch;
  std::atomic<uint32_t> lock_tap_failed;
  std::atomic<uint32_t> pin_tap_failed;
  AtomicValue<uint32_t>
      accepted_connections;  // the server came up far enough for more than background workers
  AtomicValue<Timestamp> stats_reset;
  AtomicValue<Timestamp> ended_at;   // the postmaster has left this board
  AtomicValue<uint64_t> generation;  // of the past: one more than that of the board or file that it came from
  Seqlock<CrashedProcess>
      crashed_process;  // a discarded board is cut off here, so what is read from one must come before
  AtomicValue<uint32_t> is_stopping;  // the postmaster has been asked to shut down
  AtomicValue<uint32_t>
      is_kept_for_history;  // the board tells of no crash, and is kept because its past could not be saved
  AtomicValue<uint32_t> queries_have_constants;  // a text in the table of queries may not be normalized

  // Written by the blocker finder, which is whoever has put its pid here. The naming worker writes names too.
  std::atomic<int32_t> finder_pid;
  AtomicValue<uint32_t> blocked_by_prepared;
  Seqlock<PinQuestion> pin_question;
  RelationNames relation_names;

  // Written by the collector.
  alignas(kCacheLine) AtomicValue<int32_t> collector_pid;
  AtomicValue<Timestamp> heartbeat;
  AtomicValue<Timestamp> queries_copied_at;
  AtomicValue<uint32_t> in_recovery;
  AtomicValue<uint32_t> finder_lacks_worker_slot;
  AtomicValue<uint32_t> had_collector;    // a collector has begun to sample on this board
  AtomicValue<uint32_t> keeps_constants;  // the value of pg_fastpaths.keep_constants
  ChangeCount history_changes;
  Seqlock<TimelineRow> totals_at_last_row;  // the counters as of the last frame
  std::array<AtomicValue<uint64_t>, kWaitTypes.size() + 1>
      sampled_ms;  // by those types, then on LWLock:LockManager
  Seqlock<XidTimestamps> xid_timestamps;
  std::array<Seqlock<CachedTitle>, kMaxCachedTitles> cached_titles;

  // Written by processes as they exit.
  alignas(kCacheLine) AtomicValue<uint64_t> exits_since_start;
  FixedTable<ExitTable, kExitTypes> exit_stats;
  ChangeCount database_changes;
  ChangeCount session_changes;
  FixedTable<DatabaseTable, kMaxDatabases> databases;

  // Overflows that found no place in the table of relations, and so are in neither it nor that of queries.
  alignas(kCacheLine) TaggedCounter unattributed;

  alignas(kCacheLine) LockTableState lock_table;
};

// Only SQL reads these, so they lie in the part of the board that is cut off after a crash.
struct RecentEvents {
  alignas(kCacheLine) FixedRing<Spike, kKeptSpikes> spikes;  // written by the collector
  alignas(kCacheLine) FixedRing<Exit, kKeptExits> exits;     // written by processes as they exit
};

// A view of a board. It keeps its own copy of the sizes, so nothing written to the board later can mislead
// it.
class Board {
 public:
  constexpr Board() = default;

  static size_t bytes_for(const Sizes& sizes) { return offsets_for(sizes).end; }

  // The board of a crashed server is cut to this size, which leaves out the tables from `diagnoses` on.
  static size_t trimmed_bytes_for(const Sizes& sizes) { return offsets_for(sizes).diagnoses; }

  // And to this, once its past is safe on a later board.
  static size_t bytes_without_history(const Sizes& sizes) { return offsets_for(sizes).history; }

  // Lays a board out in zeroed memory of bytes_for(server.sizes). open() refuses it until mark_as_ready().
  static Board format(void* memory, const Header& server, Timestamp now);
  void mark_as_ready() const { reinterpret_cast<Header*>(base_)->magic = kMagic; }

  enum class Defect { kNone, kTruncated, kForeign, kOtherLayout, kCorrupt };

  // Checks memory of unknown origin, and on success makes `board` a view of it. It may have been trimmed.
  static Defect open(void* memory, size_t bytes, Board& board);

  explicit operator bool() const { return base_ != nullptr; }

  const Header& header() const { return *reinterpret_cast<const Header*>(base_); }
  GlobalState& shared() const { return *reinterpret_cast<GlobalState*>(base_ + sizeof(Header)); }
  const Sizes& sizes() const { return sizes_; }
  uint32_t size_index() const { return level_; }
  Epoch epoch() const { return shared().epoch.load(); }

  BackendEntry& backend_entry(uint32_t index) const {
    return reinterpret_cast<BackendEntry*>(&shared() + 1)[index];
  }

  Ring<Title> titles(uint32_t index) const {
    auto* cells = reinterpret_cast<Seqlock<Title>*>(&backend_entry(sizes_.backend_entries));
    return {&backend_entry(index).title_head, cells + size_t{index} * sizes_.titles_per_backend,
            sizes_.titles_per_backend};
  }

  // The statement that the slot's process runs, or ran last.
  TextSeqlock<QueryHead> current_query(uint32_t index) const {
    return {base_ + offsets_.current_queries + index * TextSeqlock<QueryHead>::bytes_for(sizes_.query_bytes),
            sizes_.query_bytes};
  }

  // Without a block, if it has been cut off.
  HistoryArea history() const {
    return {base_ + offsets_.history, sizes_.history_blocks, sizes_.recent_episode_blocks()};
  }

  RecentEvents& recent_events() const { return *reinterpret_cast<RecentEvents*>(base_ + offsets_.events); }

  SpikeQueue& spike_queue(uint32_t index) const {
    return reinterpret_cast<SpikeQueue*>(&recent_events() + 1)[index];
  }

  ConnectionTable connections(Epoch epoch) const {
    return reinterpret_cast<Connections*>(base_ + offsets_.connections)->at(epoch);
  }

  SharedCounterSnapshot& last_counter_snapshot() const {
    return *reinterpret_cast<SharedCounterSnapshot*>(base_ + offsets_.snapshot);
  }

  // `writer` chooses the stripe to write to.
  DiagnosisTable diagnoses(Epoch epoch, uint32_t writer = 0) const {
    return {base_ + offsets_.diagnoses, kMaxDiagnoses, epoch, writer};
  }
  RelationTable relations(Epoch epoch, uint32_t writer = 0) const {
    return {base_ + offsets_.relations, sizes_.relations, epoch, writer};
  }
  QueryTable queries(Epoch epoch, uint32_t writer = 0) const {
    return {base_ + offsets_.queries, sizes_.queries, epoch, writer};
  }
  QueryTextCell& query_text(uint32_t cell) const {
    return reinterpret_cast<QueryTextCell*>(base_ + offsets_.query_texts)[cell];
  }

  bool lock_tap_works() const { return shared().lock_tap_failed == 0; }
  bool pin_tap_works() const { return shared().pin_tap_failed == 0; }

  bool collector_is_fresh(Timestamp now) const {
    return shared().collector_pid.get() != 0 && is_fresh(shared().heartbeat.get(), now);
  }

 private:
  using Connections = FixedTable<ConnectionTable, kMaxConnectionKeys>;

  struct Offsets {
    size_t current_queries, history, diagnoses, snapshot, events, connections, relations, queries,
        query_texts, end;
  };
  static Offsets offsets_for(const Sizes& sizes);

  Board(void* memory, const Header& header)
      : base_(static_cast<char*>(memory)),
        sizes_(header.sizes),
        offsets_(offsets_for(sizes_)),
        level_(header.level) {}

  char* base_ = nullptr;
  Sizes sizes_{};
  Offsets offsets_{};
  uint32_t level_ = 0;
};

constexpr std::string_view kBoardNamePrefix = "pg_fastpaths.";
constexpr const char* kCrashSuffix = ".crash";

// The segment that holds the board of a data directory. Its holder is the postmaster, for as long as that
// lives.
platform::SegmentName board_name(const platform::FileInfo& data_directory, const char* suffix = "");

}  // namespace fastpaths

// The layout of the board: the one shared-memory object that backends write and SQL and pg_fastps read.
//
//   Header | Shared | Slot x slots | title cells x slots x history_size | statement x slots
//   | past | diagnoses | reading | connections | relations | queries | query texts
#pragma once

#include <boost/lockfree/spsc_queue.hpp>

#include "board/connection_table.h"
#include "board/histogram.h"
#include "board/lock_table.h"
#include "board/xid_timestamps.h"
#include "board/overflow_tables.h"
#include "board/history_area.h"
#include "board/history_records.h"
#include "board/counter_snapshot.h"
#include "board/records.h"
#include "board/relation_names.h"
#include "lockfree/ring.h"
#include "lockfree/text_seqlock.h"
#include "platform/platform.h"

namespace fastpaths {

constexpr auto kMagic = FixedText<16>::of("pg_fastpaths");
constexpr uint32_t kLayoutVersion = 6;
constexpr size_t kCacheLine = 64;

constexpr uint32_t kMaxSlots = 1 << 19;  // the server's own limit is 2^18 backends and a few helpers
constexpr uint32_t kMaxHistorySize = 16384;
constexpr uint32_t kMaxQueryBytes = 1 << 20;
constexpr uint32_t kMaxTableSize = 10'000'000;
constexpr uint32_t kSpikeQueueSize = 32;
constexpr uint32_t kKeptSpikes = 1024;
constexpr uint32_t kKeptExits = 1024;
constexpr uint32_t kMaxSightings = 512;
constexpr uint32_t kExitTypes = 64;

struct Sizes {
  uint32_t slots;
  uint32_t history_size;
  uint32_t relations;
  uint32_t queries;
  uint32_t query_bytes;  // of a process's statement
  uint32_t past_blocks;

  // A recorder reads the recent episodes about once a second. These blocks hold two of the largest episodes
  // for each process, which is more than can end in that time.
  uint32_t recent_episode_blocks() const { return past_blocks != 0 ? 2 + slots / 4 : 0; }
};

// Written once, by the postmaster. `magic` and `layout_version` keep their place in every layout.
struct alignas(kCacheLine) Header {
  FixedText<16> magic;
  uint32_t layout_version;
  int32_t postmaster_pid;
  uint64_t postmaster_birth;  // tells the postmaster from a later process with its pid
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
struct alignas(kCacheLine) Slot {
  // Written by the owner. The counters run on from one owner to the next, so their sum never jumps.
  std::array<Gauge<uint64_t>, kCounters> counters;
  std::atomic<uint64_t> title_head;
  Gauge<Timestamp> transaction_start;
  Gauge<uint64_t> query_id;
  Gauge<uint32_t> role;  // as the statement began
  Seqlock<StatementPosition> statement;
  Gauge<Timestamp> uncounted_until;  // an owner had track_counts off; far ahead while it lives
  Seqlock<Owner> owner;
  Seqlock<ClientSession> session;
  Gauge<int32_t> answering_pid;  // the owner's, if it can be asked about its pins
  Seqlock<PinAnswer> pin_answer;

  // Raised by the owner's parallel workers, and taken by the owner.
  Gauge<uint64_t> workers_overflows;
  Gauge<uint32_t> workers_sample;  // a relation that those were on

  // The counters as of the last reset.
  alignas(kCacheLine) std::array<Tally, kCounters> baselines;

  // Written by the collector, and by the blocker finder.
  alignas(kCacheLine) Seqlock<Wait> wait;
  Seqlock<Followers> followers;
  Seqlock<Holdup> holdup;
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

struct alignas(kCacheLine) Shared {
  // Read often, written rarely.
  std::atomic<Epoch> epoch;
  std::atomic<uint32_t> lock_tap_failed;
  std::atomic<uint32_t> pin_tap_failed;
  Gauge<uint32_t> was_used;  // the server came up far enough for more than background workers
  Gauge<Timestamp> stats_reset;
  Gauge<Timestamp> ended_at;   // the postmaster has left this board
  Gauge<uint64_t> generation;  // of the past: one more than that of the board or file that it came from
  Seqlock<Casualty> casualty;  // a discarded board is cut off here, so what is read from one must come before
  Gauge<uint32_t> is_stopping;  // the postmaster has been asked to shut down
  Gauge<uint32_t>
      is_kept_for_past;  // the board tells of no crash, and is kept because its past could not be saved
  Gauge<uint32_t> queries_have_constants;  // a text in the table of queries may not be normalized

  // Written by the blocker finder, which is whoever has put its pid here. The naming worker writes names too.
  std::atomic<int32_t> finder_pid;
  Gauge<uint32_t> followers_of_prepared;
  Seqlock<PinQuestion> pin_question;
  RelationNames relation_names;

  // Written by the collector.
  alignas(kCacheLine) Gauge<int32_t> collector_pid;
  Gauge<Timestamp> heartbeat;
  Gauge<Timestamp> queries_mirrored_at;
  Gauge<uint32_t> in_recovery;
  Gauge<uint32_t> finder_has_no_slot;
  Gauge<uint32_t> had_collector;    // a collector has begun to sample on this board
  Gauge<uint32_t> keeps_constants;  // the value of pg_fastpaths.keep_constants
  MoveGuard past_moves;
  Seqlock<Frame> counted_in_past;  // the counters as of the last frame
  std::array<Gauge<uint64_t>, kWaitTypes.size() + 1>
      sampled_ms;  // by those types, then on LWLock:LockManager
  Seqlock<Marks> marks;
  std::array<Seqlock<Sighting>, kMaxSightings> sightings;

  // Written by processes as they exit.
  alignas(kCacheLine) Gauge<uint64_t> exits_since_start;
  FixedTable<ExitTable, kExitTypes> exit_stats;
  MoveGuard database_moves;
  MoveGuard session_moves;
  FixedTable<DatabaseTable, kMaxDatabases> databases;

  // Overflows that found no place in the table of relations, and so are in neither it nor that of queries.
  alignas(kCacheLine) Tally unattributed;

  alignas(kCacheLine) LockTableFacts lock_table;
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
  static size_t bytes_without_past(const Sizes& sizes) { return offsets_for(sizes).past; }

  // Lays a board out in zeroed memory of bytes_for(server.sizes). open() refuses it until mark_as_ready().
  static Board format(void* memory, const Header& server, Timestamp now);
  void mark_as_ready() const { reinterpret_cast<Header*>(base_)->magic = kMagic; }

  enum class Defect { kNone, kTruncated, kForeign, kOtherLayout, kCorrupt };

  // Checks memory of unknown origin, and on success makes `board` a view of it. It may have been trimmed.
  static Defect open(void* memory, size_t bytes, Board& board);

  explicit operator bool() const { return base_ != nullptr; }

  const Header& header() const { return *reinterpret_cast<const Header*>(base_); }
  Shared& shared() const { return *reinterpret_cast<Shared*>(base_ + sizeof(Header)); }
  const Sizes& sizes() const { return sizes_; }
  uint32_t level() const { return level_; }
  Epoch epoch() const { return shared().epoch.load(); }

  Slot& slot(uint32_t index) const { return reinterpret_cast<Slot*>(&shared() + 1)[index]; }

  Ring<Title> titles(uint32_t index) const {
    auto* cells = reinterpret_cast<Seqlock<Title>*>(&slot(sizes_.slots));
    return {&slot(index).title_head, cells + size_t{index} * sizes_.history_size, sizes_.history_size};
  }

  // The statement that the slot's process runs, or ran last.
  TextSeqlock<QueryHead> current_query(uint32_t index) const {
    return {base_ + offsets_.current_queries + index * TextSeqlock<QueryHead>::bytes_for(sizes_.query_bytes),
            sizes_.query_bytes};
  }

  // Without a block, if it has been cut off.
  PastArea past() const {
    return {base_ + offsets_.past, sizes_.past_blocks, sizes_.recent_episode_blocks()};
  }

  RecentEvents& recent_events() const { return *reinterpret_cast<RecentEvents*>(base_ + offsets_.events); }

  SpikeQueue& spike_queue(uint32_t index) const {
    return reinterpret_cast<SpikeQueue*>(&recent_events() + 1)[index];
  }

  ConnectionTable connections(Epoch epoch) const {
    return reinterpret_cast<Connections*>(base_ + offsets_.connections)->at(epoch);
  }

  SharedReading& last_reading() const { return *reinterpret_cast<SharedReading*>(base_ + offsets_.reading); }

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
    size_t current_queries, past, diagnoses, reading, events, connections, relations, queries, query_texts,
        end;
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

constexpr std::string_view kBoardPrefix = "pg_fastpaths.";
constexpr const char* kCrashSuffix = ".crash";

// The segment that holds the board of a data directory. Its holder is the postmaster, for as long as that
// lives.
platform::SegmentName board_name(const platform::Directory& data_directory, const char* suffix = "");

}  // namespace fastpaths

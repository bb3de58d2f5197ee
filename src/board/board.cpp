// Computes where each part of the board (our shared memory segment) lies, creates a new board, and validates
// a board that another process has created.
#include "board/board.h"

#include <cinttypes>
#include <cstdio>
#include <new>

namespace fastpaths {
namespace {

static_assert(sizeof(Seqlock<Title>) == kCacheLine, "publishing a process title should touch one cache line");

bool are_sizes_in_range(const BoardSizes& sizes) {
  const auto is_in_range = [](uint32_t size, uint32_t limit) { return size >= 1 && size <= limit; };
  return is_in_range(sizes.backend_entries, kMaxBackendEntries) &&
         is_in_range(sizes.titles_per_backend, kMaxTitlesPerBackend) &&
         is_in_range(sizes.relations, kMaxRelationsOrQueries) &&
         is_in_range(sizes.queries, kMaxRelationsOrQueries) &&
         is_in_range(sizes.query_bytes, kMaxQueryBytes) && sizes.long_queries <= sizes.backend_entries &&
         (sizes.long_queries == 0 || is_in_range(sizes.long_query_bytes, kMaxQueryBytes)) &&
         is_in_range(sizes.history_blocks, kMaxHistoryBlocks);
}

bool is_valid_header(const BoardHeader& header) {
  return are_sizes_in_range(header.sizes) && header.size_index < kFastPathSizeCount &&
         header.postmaster_pid > 0 && header.bytes == Board::bytes_for(header.sizes);
}

}  // namespace

Board::Offsets Board::offsets_for(const BoardSizes& sizes) {
  // Each part begins on a cache line.
  size_t end = kBackendEntriesOffset;
  const auto add_part = [&end](size_t bytes) {
    const size_t offset = end;
    end += round_up_to_cache_line(bytes);
    return offset;
  };

  const size_t processes = sizes.backend_entries;
  add_part(processes * bytes_of_entry_and_titles(sizes));  // this part is at kBackendEntriesOffset
  Offsets offsets{};
  offsets.current_queries =
      add_part(processes * TextSeqlock<CurrentQueryHeader>::bytes_for(sizes.query_bytes));
  offsets.history = add_part((size_t{sizes.history_blocks} + sizes.recent_episode_blocks()) * kBlockSize);
  offsets.scan_result = add_part(TextSeqlock<ScanResultHeader>::bytes_for(kMaxScanResultBytes));
  offsets.locking_statements = add_part(processes * sizeof(LockingStatements));
  offsets.long_queries =
      add_part(sizes.long_queries * TextSeqlock<CurrentQueryHeader>::bytes_for(sizes.long_query_bytes));
  offsets.errors = add_part(sizeof(ErrorStorage));
  offsets.limits = add_part(sizeof(LimitStorage));
  offsets.plan_exchange = add_part(sizeof(PlanExchange));
  offsets.plan_queues = add_part(processes * sizeof(PlanSampleQueue));
  offsets.event_exchange = add_part(sizeof(EventExchange));
  offsets.databases = add_part(sizeof(DatabaseStorage));
  offsets.diagnoses = add_part(DiagnosisTable::bytes_for(kMaxDiagnoses));
  offsets.counter_snapshot = add_part(sizeof(SharedCounterSnapshot));
  offsets.recent_events = add_part(sizeof(RecentEvents));
  offsets.spike_queues = add_part(processes * sizeof(SpikeQueue));
  offsets.connections = add_part(sizeof(ConnectionStorage));
  offsets.relations = add_part(RelationTable::bytes_for(sizes.relations));
  offsets.queries = add_part(QueryTable::bytes_for(sizes.queries));
  offsets.query_texts =
      add_part((size_t{sizes.queries} + kMaxErrorKeys + kMaxLimitKeys) * sizeof(QueryTextCell));
  offsets.end = end;
  return offsets;
}

Board Board::format(void* memory, const BoardHeader& partial_header, Timestamp now) {
  BoardHeader header = partial_header;
  header.layout_version = kLayoutVersion;
  header.bytes = bytes_for(header.sizes);
  header.created_at = now;

  // Zeroed memory is the valid initial state of everything that is not set here. The statistics begin in
  // epoch 1, and each reset starts the next epoch.
  constexpr Epoch kFirstEpoch = 1;
  const Board board(memory, header);
  for (uint32_t proc_number = 0; proc_number < header.sizes.backend_entries; ++proc_number) {
    new (&board.spike_queue(proc_number)) SpikeQueue;
    new (&board.plan_queue(proc_number)) PlanSampleQueue;
    for (TaggedCounter& baseline : board.backend_entry(proc_number).baselines)
      baseline.start_epoch(kFirstEpoch, /*value=*/0);
  }
  board.global_state().epoch = kFirstEpoch;
  board.global_state().stats_reset.set(now);
  memcpy(memory, &header, sizeof header);
  return board;
}

Board::Defect Board::open(void* memory, size_t bytes, Board& board) {
  // The header of another layout may be shorter than ours, so the version is checked before the full length.
  constexpr size_t kEndOfLayoutVersion =
      offsetof(BoardHeader, layout_version) + sizeof(BoardHeader::layout_version);
  if (bytes < kEndOfLayoutVersion) return Defect::kTruncated;

  // The checks use a private copy of the header, because another process can change the memory at any time.
  BoardHeader header{};
  memcpy(&header, memory, std::min(bytes, sizeof header));
  if (header.magic.bytes != kMagic.bytes) return Defect::kForeign;
  if (header.layout_version != kLayoutVersion) return Defect::kOtherLayout;
  if (bytes < sizeof header) return Defect::kTruncated;
  if (!is_valid_header(header)) return Defect::kCorrupt;
  if (bytes > header.bytes) return Defect::kCorrupt;

  // The board of a crashed server has been truncated, either just after its activity history or just before.
  const bool has_history = bytes == header.bytes || bytes == bytes_through_history(header.sizes);
  if (!has_history && bytes != bytes_without_history(header.sizes)) return Defect::kTruncated;

  board = Board(memory, header);
  if (!has_history) board.sizes_.history_blocks = 0;
  return Defect::kNone;
}

platform::SegmentName board_name(const platform::FileInfo& data_directory, const char* suffix) {
  platform::SegmentName name{};
  snprintf(name.data(), name.size(), "%s%" PRIu64 ".%" PRIu64 "%s", kBoardNamePrefix.data(),
           data_directory.device, data_directory.inode, suffix);
  return platform::segment_name(name.data());
}

}  // namespace fastpaths

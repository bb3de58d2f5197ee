// Making a board, and checking one that somebody else made.
#include "board/board.h"

#include <cinttypes>
#include <cstdio>
#include <new>

namespace fastpaths {

static_assert(sizeof(Seqlock<Title>) == kCacheLine, "publishing a title should touch one cache line");

Board::Offsets Board::offsets_for(const Sizes& sizes) {
  Offsets at{};
  const auto lines = [](size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; };
  at.current_queries =
      sizeof(Header) + sizeof(GlobalState) +
      sizes.backend_entries * (sizeof(BackendEntry) + sizes.titles_per_backend * sizeof(Seqlock<Title>));
  at.history = at.current_queries +
               lines(sizes.backend_entries * TextSeqlock<QueryHead>::bytes_for(sizes.query_bytes));
  at.diagnoses = at.history + (size_t{sizes.history_blocks} + sizes.recent_episode_blocks()) * kBlockSize;
  at.snapshot = at.diagnoses + DiagnosisTable::bytes_for(kMaxDiagnoses);
  at.events = at.snapshot + lines(sizeof(SharedCounterSnapshot));
  at.connections = at.events + sizeof(RecentEvents) + sizes.backend_entries * sizeof(SpikeQueue);
  at.relations = at.connections + lines(sizeof(Connections));
  at.queries = at.relations + RelationTable::bytes_for(sizes.relations);
  at.query_texts = at.queries + QueryTable::bytes_for(sizes.queries);
  at.end = at.query_texts + lines(sizes.queries * sizeof(QueryTextCell));
  return at;
}

Board Board::format(void* memory, const Header& server, Timestamp now) {
  Header header = server;
  header.layout_version = kLayoutVersion;
  header.bytes = bytes_for(header.sizes);
  header.made_at = now;
  const Board board(memory, header);
  constexpr Epoch kFirstEpoch = 1;
  for (uint32_t i = 0; i < header.sizes.backend_entries; ++i) {
    new (&board.spike_queue(i)) SpikeQueue;
    for (TaggedCounter& baseline : board.backend_entry(i).baselines) baseline.start(kFirstEpoch, 0);
  }
  board.shared().epoch = kFirstEpoch;
  board.shared().stats_reset.set(now);
  memcpy(memory, &header, sizeof header);
  return board;
}

Board::Defect Board::open(void* memory, size_t bytes, Board& board) {
  if (bytes < offsetof(Header, postmaster_pid)) return Defect::kTruncated;
  Header header{};
  memcpy(&header, memory, std::min(bytes, sizeof header));
  if (header.magic.bytes != kMagic.bytes) return Defect::kForeign;
  if (header.layout_version != kLayoutVersion) return Defect::kOtherLayout;
  if (bytes < sizeof header) return Defect::kTruncated;
  const Sizes& sizes = header.sizes;
  const auto within = [](uint32_t value, uint32_t limit) { return value >= 1 && value <= limit; };
  if (!within(sizes.backend_entries, kMaxBackendEntries) ||
      !within(sizes.titles_per_backend, kMaxTitlesPerBackend) || !within(sizes.relations, kMaxTableSize) ||
      !within(sizes.queries, kMaxTableSize) || !within(sizes.query_bytes, kMaxQueryBytes) ||
      !within(sizes.history_blocks, kMaxHistoryBlocks) || header.level >= kFastPathSizes ||
      header.postmaster_pid <= 0 || header.bytes != bytes_for(sizes))
    return Defect::kCorrupt;
  if (bytes != header.bytes && bytes != trimmed_bytes_for(sizes) && bytes != bytes_without_history(sizes))
    return bytes < header.bytes ? Defect::kTruncated : Defect::kCorrupt;
  board = Board(memory, header);
  if (bytes == bytes_without_history(sizes)) board.sizes_.history_blocks = 0;
  return Defect::kNone;
}

platform::SegmentName board_name(const platform::FileInfo& data_directory, const char* suffix) {
  platform::SegmentName name{};
  snprintf(name.data(), name.size(), "%s%" PRIu64 ".%" PRIu64 "%s", kBoardNamePrefix.data(),
           data_directory.device, data_directory.inode, suffix);
  return platform::segment_name(name.data());
}

}  // namespace fastpaths

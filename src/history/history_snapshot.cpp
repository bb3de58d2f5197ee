// Copies the requested blocks of the activity history (our record of what all processes did) from a board
// (our shared memory segment) or from the saved file. Only the headers of the other blocks are read, so the
// cost depends mostly on the requested window rather than on the size of the history.
#include "history/history_snapshot.h"

#include "board/statistics.h"
#include "lockfree/sort_and_merge.h"

namespace fastpaths {
namespace {

// What has been copied from one block of a board.
struct BlockCopy {
  bool is_loaded = false;
  uint64_t version = 0;    // the block's seqlock version just before it was copied
  char* buffer = nullptr;  // allocated only for a requested block
  Block block{};
};

template <class T>
T* allocate_array(SnapshotAllocator& allocator, size_t count) {
  auto* elements = static_cast<T*>(allocator.allocate(std::max<size_t>(count, 1) * sizeof(T)));
  std::uninitialized_fill_n(elements, count, T{});
  return elements;
}

char* allocate_block_buffer(SnapshotAllocator& allocator) {
  return static_cast<char*>(allocator.allocate(kBlockPayloadBytes));
}

// Computes a HistoryExtent from the headers of all blocks, which may come in any order.
class ExtentFinder {
 public:
  void add(const BlockHeader& header) {
    if (header.type == kRecentEpisodeBlock) add_recent_episode_block(header.first_number);
    if (header.type == kTimelineBlock) add_timeline_block(header);
  }

  const HistoryExtent& extent() const { return extent_; }

 private:
  void add_recent_episode_block(uint64_t number) {
    const bool is_first = extent_.first_recent_block == 0;
    extent_.first_recent_block = is_first ? number : std::min(extent_.first_recent_block, number);
    extent_.last_recent_block = std::max(extent_.last_recent_block, number);
  }

  void add_timeline_block(const BlockHeader& header) {
    const bool is_empty = header.start >= header.end;
    if (is_empty || !HistoryArea::is_plausible(header)) return;
    Window& window = extent_.window;
    const bool is_first = window.until == 0;
    window.since = is_first ? header.start : std::min(window.since, header.start);
    window.until = std::max(window.until, header.end);
    if (header.last_number >= newest_timeline_number_) {
      newest_timeline_number_ = header.last_number;
      extent_.last_row_end = header.end;
      extent_.total_sampled_micros = header.total_sampled_micros;
    }
  }

  HistoryExtent extent_{};
  uint64_t newest_timeline_number_ = 0;
};

// Copies a block of the board, unless it is unchanged since it was last copied.
void refresh_copy(BlockCopy& copy, const HistoryArea& area, uint32_t index, const HistoryRequest& request,
                  SnapshotAllocator& allocator) {
  const uint64_t version = area.version(index);
  if (copy.is_loaded && copy.version == version) return;
  copy.is_loaded = true;
  copy.version = version;
  copy.block = {area.load_header(index), /*bytes=*/{}};
  if (!request.wants(copy.block.header)) return;
  if (copy.buffer == nullptr) copy.buffer = allocate_block_buffer(allocator);
  copy.block = area.load(index, copy.buffer);
}

}  // namespace

bool HistoryRequest::wants(const BlockHeader& header) const {
  if (!HistoryArea::is_plausible(header) || !mask_has_type(type_mask, header.type)) return false;
  // A statement text belongs to no particular time.
  if (header.type == kTextBlock) return true;
  const bool is_too_old = header.total_sampled_micros < min_total_sampled_micros;
  if (is_too_old && header.type != kOpenEpisodeBlock) return false;
  return window.overlaps(header.start, header.end);
}

size_t HistorySnapshot::max_bytes_for(size_t block_count) {
  // The extra block leaves room for alignment. It also covers an empty history, for which allocate_array()
  // still allocates one element.
  return (block_count + 1) * (kBlockSize + sizeof(BlockCopy) + sizeof(Block));
}

HistorySnapshot::HistorySnapshot(const Board& board, const HistoryRequest& request,
                                 SnapshotAllocator& allocator)
    : window_(request.window), allocator_(&allocator) {
  const HistoryArea area = board.history();
  auto* copies = allocate_array<BlockCopy>(allocator, area.all_blocks());
  // read_consistently() tries again if the collector (our sampling worker) has written meanwhile. Each
  // further attempt is short, because it copies only the changed blocks. If the collector is stuck in the
  // middle of a change, the result of the last attempt is used.
  read_consistently(board.global_state().history_changes, [&] {
    for (uint32_t index = 0; index < area.all_blocks(); ++index) {
      allocator.check_for_interrupts();
      refresh_copy(copies[index], area, index, request, allocator);
    }
    return true;
  });

  blocks_ = allocate_array<Block>(allocator, area.all_blocks());
  ExtentFinder extent_finder;
  for (uint32_t index = 0; index < area.all_blocks(); ++index) {
    const Block& block = copies[index].block;
    extent_finder.add(block.header);
    if (request.wants(block.header)) add_block_if_valid(block);
  }
  extent_ = extent_finder.extent();
  sort_and_deduplicate_blocks();
}

HistorySnapshot::HistorySnapshot(const SavedHistoryFile& file, const HistoryRequest& request,
                                 SnapshotAllocator& allocator)
    : window_(request.window), allocator_(&allocator) {
  blocks_ = allocate_array<Block>(allocator, file.header().block_count);
  ExtentFinder extent_finder;
  for (uint32_t index = 0; index < file.header().block_count; ++index) {
    const BlockHeader header = file.load_header(index);
    extent_finder.add(header);
    // Unlike a board, a file has no free blocks, so any implausible header means damage.
    if (!HistoryArea::is_plausible(header)) ++damaged_blocks_;
    if (request.wants(header)) add_block_if_valid(file.load(index, allocate_block_buffer(allocator)));
  }
  extent_ = extent_finder.extent();
  sort_and_deduplicate_blocks();
}

void HistorySnapshot::add_block_if_valid(const Block& block) {
  allocator_->check_for_interrupts();
  if (HistoryArea::is_valid(block)) {
    blocks_[block_count_] = block;
    ++block_count_;
  } else {
    ++damaged_blocks_;
  }
}

// The writer makes room by merging two blocks into one. If it dies in the middle of that, one of the two
// original blocks remains beside the merged block. That duplicate is dropped here.
void HistorySnapshot::sort_and_deduplicate_blocks() {
  const auto is_older = [](const Block& a, const Block& b) { return comes_before(a.header, b.header); };
  const auto contains = [](const Block& merged, const Block& later) {
    return later.header.type == merged.header.type && later.header.last_number <= merged.header.last_number;
  };
  const auto drop_duplicate = [](Block& /*merged*/, const Block& /*duplicate*/) {};
  block_count_ = sort_and_merge(blocks_, block_count_, is_older, contains, drop_duplicate);
}

}  // namespace fastpaths

// Copies the blocks of a HistorySnapshot. Only the head of a block that is not wanted is read, so that time
// and memory follow the window and not the size of the past.
#include "history/history_snapshot.h"

#include "board/statistics.h"

namespace fastpaths {
namespace {

// What has been copied from one block of a board.
struct BlockCopy {
  bool is_loaded = false;
  uint64_t version = 0;
  char* buffer = nullptr;
  Block block{};
};

template <class T>
T* allocate_from(SnapshotAllocator& host, size_t count) {
  auto* elements = static_cast<T*>(host.allocate(std::max<size_t>(count, 1) * sizeof(T)));
  std::uninitialized_fill_n(elements, count, T{});
  return elements;
}

class ExtentFinder {
 public:
  void add(const BlockHead& head) {
    if (head.type == kRecentEpisodeBlock) add_recent_block(head.first_number);
    if (head.type != kTimelineBlock || !HistoryArea::is_plausible(head) || head.first >= head.end) return;
    Window& window = extent_.window;
    window.since = window.until == 0 ? head.first : std::min(window.since, head.first);
    window.until = std::max(window.until, head.end);
    if (head.last_number < newest_number_) return;
    newest_number_ = head.last_number;
    extent_.newest = head.end;
    extent_.elapsed = head.elapsed;
  }

  const HistoryExtent& extent() const { return extent_; }

 private:
  void add_recent_block(uint64_t number) {
    const bool is_first = extent_.first_recent_block == 0;
    extent_.first_recent_block = is_first ? number : std::min(extent_.first_recent_block, number);
    extent_.last_recent_block = std::max(extent_.last_recent_block, number);
  }

  HistoryExtent extent_{};
  uint64_t newest_number_ = 0;
};

void refresh(BlockCopy& copy, const HistoryArea& area, uint32_t index, const HistoryRequest& request,
             SnapshotAllocator& host) {
  const uint64_t version = area.version(index);
  if (copy.is_loaded && copy.version == version) return;
  copy.is_loaded = true;
  copy.version = version;
  copy.block = {area.load_head(index), {}};
  if (!request.wants(copy.block.head)) return;
  if (copy.buffer == nullptr) copy.buffer = static_cast<char*>(host.allocate(kBlockBytes));
  copy.block = area.load(index, copy.buffer);
}

}  // namespace

bool HistoryRequest::wants(const BlockHead& head) const {
  if (!HistoryArea::is_plausible(head) || (types & 1U << head.type) == 0) return false;
  if (head.type == kTextBlock) return true;
  if (head.type != kOpenEpisodeBlock && head.elapsed < least_elapsed) return false;
  return window.overlaps(head.first, head.end);
}

size_t HistorySnapshot::most_bytes_for(size_t blocks) {
  return (blocks + 1) * (kBlockSize + sizeof(BlockCopy) + sizeof(Block));
}

// If the collector changes blocks meanwhile, only those are copied again, so a second attempt is short. If
// the collector has stopped in the middle of a change, the last attempt will do.
HistorySnapshot::HistorySnapshot(const Board& board, const HistoryRequest& request, SnapshotAllocator& host)
    : window_(request.window), host_(&host) {
  const HistoryArea area = board.history();
  auto* copies = allocate_from<BlockCopy>(host, area.all_blocks());
  read_consistently(board.shared().history_changes, [&] {
    for (uint32_t index = 0; index < area.all_blocks(); ++index) {
      host.check_for_interrupts();
      refresh(copies[index], area, index, request, host);
    }
    return true;
  });

  blocks_ = allocate_from<Block>(host, area.all_blocks());
  ExtentFinder finder;
  for (uint32_t index = 0; index < area.all_blocks(); ++index) {
    const Block& block = copies[index].block;
    finder.add(block.head);
    if (request.wants(block.head)) keep_if_sound(block);
  }
  extent_ = finder.extent();
  put_in_order();
}

HistorySnapshot::HistorySnapshot(const SavedHistoryFile& file, const HistoryRequest& request,
                                 SnapshotAllocator& host)
    : window_(request.window), host_(&host) {
  blocks_ = allocate_from<Block>(host, file.header().blocks);
  ExtentFinder finder;
  for (uint32_t index = 0; index < file.header().blocks; ++index) {
    const BlockHead head = file.load_head(index);
    finder.add(head);
    if (!HistoryArea::is_plausible(head)) ++damaged_blocks_;
    if (request.wants(head)) keep_if_sound(file.load(index, static_cast<char*>(host.allocate(kBlockBytes))));
  }
  extent_ = finder.extent();
  put_in_order();
}

void HistorySnapshot::keep_if_sound(const Block& block) {
  host_->check_for_interrupts();
  if (HistoryArea::is_valid(block))
    blocks_[count_++] = block;
  else
    ++damaged_blocks_;
}

// This also drops the part that a writer leaves behind if it dies in the middle of a merge.
void HistorySnapshot::put_in_order() {
  std::sort(blocks_, blocks_ + count_,
            [](const Block& a, const Block& b) { return comes_before(a.head, b.head); });
  const auto is_part_of = [](const Block& merged, const Block& later) {
    return later.head.type == merged.head.type && later.head.last_number <= merged.head.last_number;
  };
  size_t kept = 0;
  for (size_t i = 0; i < count_; ++i)
    if (kept == 0 || !is_part_of(blocks_[kept - 1], blocks_[i])) blocks_[kept++] = blocks_[i];
  count_ = kept;
}

}  // namespace fastpaths

// Fills a new board (our shared memory segment) with the activity history (our record of what all processes
// did). The history comes from the saved file or from an earlier board. This also writes the saved file when
// the postmaster exits.
#include "history/server/persistence.h"

#include "extension/core/settings.h"
#include "history/history_store.h"
#include "history/server/stored_text.h"
#include "pg/compat.h"

namespace fastpaths {
namespace {

using Defect = SavedHistoryFile::Defect;

constexpr const char* kTemporaryPath = "pg_stat/pg_fastpaths.history.tmp";
constexpr const char* kRejectedPath = "pg_stat/pg_fastpaths.history.rejected";

// Allocates from one anonymous mapping, whose size must be known in advance. Memory from the postmaster's
// heap might not be returned to the system, and would slow down every fork. A failed palloc would also end
// the server.
class Arena final : public SnapshotAllocator {
 public:
  explicit Arena(size_t bytes) : size_(bytes), memory_(static_cast<char*>(platform::map_anonymous(bytes))) {}

  bool is_mapped() const { return memory_ != nullptr; }
  void unmap() { platform::unmap(memory_, size_); }

  void* allocate(size_t bytes) override {
    char* const chunk = memory_ + used_;
    used_ += MAXALIGN(bytes);
    Assert(used_ <= size_);
    return chunk;
  }

 private:
  size_t size_;
  char* memory_;
  size_t used_ = 0;
};

// Copies the history from `source`, which is a Board or a SavedHistoryFile with `block_count` blocks. Returns
// how many of the blocks were damaged, or nothing if there is not enough memory for the copy.
template <class Source>
std::optional<size_t> copy_history(const Board& board, const Source& source, size_t block_count) {
  Arena arena(sizeof(HistoryStore) + HistorySnapshot::max_bytes_for(block_count));
  if (!arena.is_mapped()) return std::nullopt;
  auto* store = new (arena.allocate(sizeof(HistoryStore))) HistoryStore(board.history());
  const HistoryRequest request{kAllTime, kLastingBlocks};
  const HistorySnapshot history(source, request, arena);
  store->inherit(history);
  // The settings may no longer allow statement texts that they allowed before the restart.
  store->wipe_texts(texts_to_wipe());
  const size_t damaged_blocks = history.damaged_blocks();
  arena.unmap();
  return damaged_blocks;
}

// Logs why the saved file is not loaded. The file is also renamed, because it may be the only copy of that
// history, and the next shutdown would overwrite it.
void reject_file(const char* reason) {
  const bool is_renamed = rename(kSavedHistoryPath, kRejectedPath) == 0;
  ereport(LOG,
          errmsg("pg_fastpaths ignores the saved activity history \"%s\": %s%s%s", kSavedHistoryPath, reason,
                 is_renamed ? "; it has been renamed to " : "", is_renamed ? kRejectedPath : ""));
}

// Returns false if the file is missing, is unusable, or belongs to another data directory.
bool open_saved_file(SavedHistoryFile& file) {
  switch (file.open(kSavedHistoryPath)) {
    case Defect::kNone: break;
    case Defect::kMissing: return false;
    case Defect::kUnreadable: reject_file(strerror(errno)); return false;
    case Defect::kNewerFormat: reject_file("a newer version of pg_fastpaths wrote it"); return false;
    case Defect::kForeign:
    case Defect::kDamaged: reject_file("it is damaged"); return false;
  }
  const bool is_same_cluster = file.header().system_identifier == GetSystemIdentifier();
  if (is_same_cluster && file.was_written_in(DataDir)) return true;
  file.close();
  reject_file("it was written in another data directory, of which this one is a copy");
  return false;
}

// The generation rises with each start of the server, so a higher one means a newer history. A board that
// does not exist has generation zero.
uint64_t generation_of(const Board& board) {
  return board ? board.global_state().history_generation.get() : 0;
}

// Copies the file's history to the board, and closes the file.
void load_saved_file(const Board& board, SavedHistoryFile& file) {
  const SavedHeader header = file.header();
  board.global_state().history_generation.set(header.generation + 1);
  const std::optional<size_t> damaged_blocks = copy_history(board, file, header.block_count);
  file.close();
  if (!damaged_blocks) {
    reject_file("there is not enough memory to load it");
  } else if (*damaged_blocks != 0) {
    ereport(
        LOG,
        errmsg("pg_fastpaths left out %zu damaged block(s) of the %u in the saved activity history \"%s\"",
               *damaged_blocks, header.block_count, kSavedHistoryPath));
  }
}

}  // namespace

void inherit_history(const Board& board, const Board& earlier_board) {
  board.global_state().history_generation.set(generation_of(earlier_board) + 1);
  if (!copy_history(board, earlier_board, earlier_board.history().all_blocks()))
    ereport(LOG, errmsg("pg_fastpaths has lost its activity history: there is not enough memory to copy it"));
}

void load_history(const Board& board, std::initializer_list<Board> leftover_boards) {
  const auto is_older = [](const Board& a, const Board& b) { return generation_of(a) < generation_of(b); };
  const Board newest_board = std::max(leftover_boards, is_older);
  SavedHistoryFile file;
  const bool has_file = open_saved_file(file);
  if (has_file && file.header().generation > generation_of(newest_board)) {
    load_saved_file(board, file);
    return;
  }
  if (has_file) file.close();
  if (newest_board) {
    inherit_history(board, newest_board);
  } else {
    board.global_state().history_generation.set(1);
  }
}

void add_event_without_collector(const Board& board, const Event& event) {
  Arena arena(sizeof(HistoryStore) + MAXIMUM_ALIGNOF);
  if (!arena.is_mapped()) return;
  board.global_state().history_changes.begin_change();
  auto* store = new (arena.allocate(sizeof(HistoryStore))) HistoryStore(board.history());
  store->add_event(event);
  store->flush();
  board.global_state().history_changes.end_change();
  arena.unmap();
}

bool save_history(const Board& board) {
  if (!settings.save) {
    unlink(kSavedHistoryPath);
    unlink(kRejectedPath);
    return true;
  }
  if (write_saved_history(board, DataDir, kTemporaryPath)) {
    // durable_rename() logs its own failure.
    if (durable_rename(kTemporaryPath, kSavedHistoryPath, LOG) == 0) return true;
  } else {
    const int saved_errno = errno;
    ereport(LOG, errmsg("pg_fastpaths could not save its activity history to \"%s\": %s", kTemporaryPath,
                        strerror(saved_errno)));
  }
  unlink(kTemporaryPath);
  return false;
}

}  // namespace fastpaths

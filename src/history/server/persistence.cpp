// Implements past_handover.h: chooses between a board and the saved file, copies it, and writes the file.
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

// Working memory in one mapping. Memory from the postmaster's heap could stay there and slow every fork, and
// a failure to get it would end the server.
class Arena final : public SnapshotAllocator {
 public:
  explicit Arena(size_t bytes) : bytes_(bytes), memory_(static_cast<char*>(platform::map_unnamed(bytes))) {}

  bool is_mapped() const { return memory_ != nullptr; }
  void unmap() { platform::unmap(memory_, bytes_); }

  void* allocate(size_t bytes) override {
    char* const piece = memory_ + used_;
    used_ += MAXALIGN(bytes);
    Assert(used_ <= bytes_);
    return piece;
  }

 private:
  size_t bytes_;
  char* memory_;
  size_t used_ = 0;
};

// `source` is a board or a file, of so many blocks. Returns how many of those were damaged, or nothing if
// there is no memory to copy them.
template <class Source>
std::optional<size_t> copy_history(const Board& board, const Source& source, size_t blocks) {
  Arena arena(sizeof(HistoryStore) + HistorySnapshot::most_bytes_for(blocks));
  if (!arena.is_mapped()) return std::nullopt;
  auto* store = new (arena.allocate(sizeof(HistoryStore))) HistoryStore(board.history());
  const HistorySnapshot history(source, {kAllTime, kSampleBlocks | kEpisodeBlocks}, arena);
  store->inherit(history);
  store->wipe_texts(texts_to_wipe());
  const size_t damaged_blocks = history.damaged_blocks();
  arena.unmap();
  return damaged_blocks;
}

// The file is kept under another name, because the next stop would overwrite what may be the only copy.
void reject_file(const char* reason) {
  const bool is_moved = rename(kSavedHistoryPath, kRejectedPath) == 0;
  ereport(LOG, errmsg("pg_fastpaths ignores the saved activity history \"%s\": %s%s%s", kSavedHistoryPath,
                      reason, is_moved ? "; it has been renamed to " : "", is_moved ? kRejectedPath : ""));
}

// False if there is no file that this server may load.
bool open_own_file(SavedHistoryFile& file) {
  switch (file.open(kSavedHistoryPath)) {
    case Defect::kNone: break;
    case Defect::kMissing: return false;
    case Defect::kUnreadable: reject_file(strerror(errno)); return false;
    case Defect::kNewerFormat: reject_file("a newer version of pg_fastpaths wrote it"); return false;
    case Defect::kForeign:
    case Defect::kDamaged: reject_file("it is damaged"); return false;
  }
  if (file.header().system_identifier == GetSystemIdentifier() && file.was_written_in(DataDir)) return true;
  file.close();
  reject_file("it was written in another data directory, of which this one is a copy");
  return false;
}

uint64_t generation_of(const Board& board) { return board ? board.shared().generation.get() : 0; }

void load_file(const Board& board, SavedHistoryFile& file) {
  const SavedHeader header = file.header();
  board.shared().generation.set(header.generation + 1);
  const std::optional<size_t> damaged = copy_history(board, file, header.blocks);
  file.close();
  if (!damaged) reject_file("there is not enough memory to load it");
  if (damaged.value_or(0) != 0)
    ereport(LOG,
            errmsg("pg_fastpaths left out %zu damaged of the %u blocks of the saved activity history \"%s\"",
                   *damaged, header.blocks, kSavedHistoryPath));
}

}  // namespace

void inherit_history(const Board& board, const Board& earlier) {
  board.shared().generation.set(generation_of(earlier) + 1);
  if (!copy_history(board, earlier, earlier.history().all_blocks()))
    ereport(LOG, errmsg("pg_fastpaths has lost its activity history: there is not enough memory to copy it"));
}

void load_history(const Board& board, std::initializer_list<Board> left_behind) {
  const auto is_older = [](const Board& a, const Board& b) { return generation_of(a) < generation_of(b); };
  const Board newest_board = std::max(left_behind, is_older);
  SavedHistoryFile file;
  const bool has_file = open_own_file(file);
  if (has_file && file.header().generation > generation_of(newest_board)) {
    load_file(board, file);
    return;
  }
  if (has_file) file.close();
  if (newest_board)
    inherit_history(board, newest_board);
  else
    board.shared().generation.set(1);
}

bool save_history(const Board& board) {
  if (!settings.save) {
    unlink(kSavedHistoryPath);
    unlink(kRejectedPath);
    return true;
  }
  const bool is_written = write_saved_history(board, DataDir, kTemporaryPath);
  if (const int cause = errno; !is_written)
    ereport(LOG, errmsg("pg_fastpaths could not save its activity history to \"%s\": %s", kTemporaryPath,
                        strerror(cause)));
  // The server's function logs its own failure.
  if (is_written && durable_rename(kTemporaryPath, kSavedHistoryPath, LOG) == 0) return true;
  unlink(kTemporaryPath);
  return false;
}

}  // namespace fastpaths

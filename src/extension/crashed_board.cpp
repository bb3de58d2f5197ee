// Opens, renames and truncates old boards, which are our shared memory segments from before a crash or a
// restart. To "retire" a board is to give it the crash name, under which pg_fastps --crash finds it. The
// contents of an old board are not trusted, so each is checked with Board::open() first.
#include "extension/crashed_board.h"

#include "pg/compat.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

using platform::SegmentHandle;

// A discarded board keeps its header and the members of GlobalState before crashed_process, so that a reader
// that still has it mapped can read GlobalState::ended_at.
constexpr size_t kDiscardedBoardBytes = sizeof(BoardHeader) + offsetof(GlobalState, crashed_process);

// Maps the segment read-only, if it is a valid board of this cluster. The board's name does not prove that,
// because a new data directory can get the inode of a removed one.
OldBoard map_board_of_this_cluster(SegmentHandle segment) {
  const auto info = platform::examine_segment(segment);
  if (!info) return {};
  void* memory = platform::map_segment(segment, info->bytes, platform::Access::kRead);
  if (memory == nullptr) return {};

  Board mapped;
  const bool is_valid = Board::open(memory, info->bytes, mapped) == Board::Defect::kNone;
  if (is_valid && mapped.header().system_identifier == GetSystemIdentifier())
    return {mapped, segment, info->bytes};
  platform::unmap(memory, info->bytes);
  return {};
}

void unmap_old_board(const OldBoard& old) {
  if (old.board) platform::unmap(const_cast<BoardHeader*>(&old.board.header()), old.mapped_bytes);
}

// Returns the size of the board without its statistics tables, or zero if the board is not worth keeping. A
// board is worth keeping if its server came up, or if its activity history (our stored samples) could not be
// saved to disk. Otherwise it is the board of a failed start, and must not replace the board of the crash
// before that start.
size_t bytes_worth_keeping(SegmentHandle segment) {
  const OldBoard old = map_board_of_this_cluster(segment);
  if (!old.board) return 0;
  const GlobalState& state = old.board.global_state();
  const bool is_worth_keeping =
      state.has_accepted_connection.get() != 0 || state.is_kept_for_history.get() != 0;
  // If the activity history has been dropped already, sizes() has no blocks for it. So truncating the segment
  // to this size never enlarges it.
  const size_t trimmed_bytes = Board::bytes_through_history(old.board.sizes());
  unmap_old_board(old);
  return is_worth_keeping ? trimmed_bytes : 0;
}

// Never truncates to less than kDiscardedBoardBytes.
void truncate_segment(SegmentHandle segment, size_t bytes) {
  if (platform::shorten_segment(segment, std::max(bytes, kDiscardedBoardBytes))) return;
  const int saved_errno = errno;
  ereport(LOG, errmsg("pg_fastpaths could not shorten an old board: %s", strerror(saved_errno)));
}

void discard_board(const platform::SegmentName& name) {
  const SegmentHandle segment = open_own_segment(name);
  if (segment != SegmentHandle::kNone) {
    truncate_segment(segment, /*bytes=*/0);
    platform::close_segment(segment);
  }
  platform::remove_segment(name.data());
}

}  // namespace

SegmentHandle open_own_segment(const platform::SegmentName& name) {
  const SegmentHandle segment = platform::open_segment(name.data(), platform::Access::kWrite);
  if (segment == SegmentHandle::kNone) return SegmentHandle::kNone;
  const auto info = platform::examine_segment(segment);
  const bool is_ours =
      info && info->is_segment && info->owner == platform::own_user() && !info->has_other_hard_links;
  if (is_ours) return segment;
  platform::close_segment(segment);
  return SegmentHandle::kNone;
}

void record_last_queries(const Board& board) {
  const int buffer_size = static_cast<int>(board.sizes().query_bytes) + 1;
  auto* buffer = static_cast<char*>(palloc_extended(buffer_size, MCXT_ALLOC_NO_OOM));
  if (buffer == nullptr) return;

  // The collector, our sampling background worker, last copied the queries to the board at this time.
  const Timestamp copied_at = board.global_state().queries_copied_at.get();
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
    if (identity.pid <= 0) continue;
    const TextSeqlock<CurrentQueryHeader> stored_query = board.current_query(proc_number);
    CurrentQueryHeader header{};
    stored_query.load(header, buffer);
    const bool is_up_to_date =
        header.pid == identity.pid && has_started_no_statement_since(board, proc_number, identity, copied_at);
    if (is_up_to_date) continue;

    // The following function of the server is safe even if shared memory is corrupt. But it returns only
    // ASCII, which is why an up-to-date copy is left alone above.
    const char* query = pgstat_get_crashed_backend_activity(identity.pid, buffer, buffer_size);
    if (query != nullptr) {
      stored_query.store(CurrentQueryHeader{identity.pid, /*start=*/0}, query);
    } else {
      stored_query.store(CurrentQueryHeader{}, {});
    }
  }
  board.global_state().queries_copied_at.set(GetCurrentTimestamp());
  pfree(buffer);
}

void wipe_last_queries(const Board& board) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    board.current_query(proc_number).store(CurrentQueryHeader{}, {});
}

OldBoard open_old_board(const platform::SegmentName& name) {
  const SegmentHandle segment = open_own_segment(name);
  if (segment == SegmentHandle::kNone) return {};
  const bool is_in_use = platform::segment_holder(segment).has_value();
  const OldBoard old = is_in_use ? OldBoard{} : map_board_of_this_cluster(segment);

  const bool has_history = old.board && old.board.sizes().history_blocks != 0;
  if (!has_history) {
    unmap_old_board(old);
    platform::close_segment(segment);
    return {};
  }
  shrink_to_free_statistics(segment, old.board);
  return old;
}

void close_old_board(const OldBoard& old) {
  if (!old.board) return;
  unmap_old_board(old);
  platform::close_segment(old.segment);
}

bool has_crashed_board_with_history(const BoardNames& names) {
  const OldBoard retired = open_old_board(names.crash);
  const bool is_from_crash = retired.board && retired.board.global_state().is_kept_for_history.get() == 0;
  close_old_board(retired);
  return is_from_crash;
}

void retire_board(SegmentHandle segment, const BoardNames& names) {
  if (bytes_worth_keeping(segment) != 0) {
    discard_board(names.crash);
    platform::rename_segment(names.live.data(), names.crash.data());
  }
  // The live name still exists if the board is not worth keeping, or if the renaming has failed.
  platform::remove_segment(names.live.data());
}

void shrink_to_free_statistics(SegmentHandle segment, const Board& board) {
  truncate_segment(segment, Board::bytes_through_history(board.sizes()));
}

void shrink_to_free_history(const OldBoard& old) {
  if (old.board) truncate_segment(old.segment, Board::bytes_without_history(old.board.sizes()));
}

void trim_retired_board(SegmentHandle segment) { truncate_segment(segment, bytes_worth_keeping(segment)); }

bool clean_up_old_boards(const BoardNames& names) {
  const SegmentHandle live = open_own_segment(names.live);
  if (live != SegmentHandle::kNone) {
    // Another running server can have our name. Two containers can share their shared memory, while their
    // data directories have the same device and inode numbers.
    const bool is_in_use = platform::segment_holder(live).has_value();
    if (!is_in_use) retire_board(live, names);
    platform::close_segment(live);
    if (is_in_use) {
      errno = EBUSY;
      return false;
    }
  }
  platform::remove_segment(names.live.data());

  const SegmentHandle retired = open_own_segment(names.crash);
  const bool is_worth_keeping = retired != SegmentHandle::kNone && bytes_worth_keeping(retired) != 0;
  if (!is_worth_keeping) platform::remove_segment(names.crash.data());
  if (retired != SegmentHandle::kNone) {
    trim_retired_board(retired);
    platform::close_segment(retired);
  }
  return true;
}

}  // namespace fastpaths

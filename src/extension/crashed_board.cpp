// See crash_board.h.
#include "extension/crashed_board.h"

#include "pg/compat.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

using platform::Handle;

// Enough to tell a reader that still has it mapped that the board has ended.
constexpr size_t kStump = sizeof(Header) + offsetof(GlobalState, crashed_process);

// Zero unless the segment tells of this cluster's backends. A new cluster can get the inode of a removed one,
// and a start that failed must not displace the record of the crash before it.
size_t bytes_worth_keeping(Handle segment) {
  const auto facts = platform::examine_segment(segment);
  void* memory = facts ? platform::map_segment(segment, facts->bytes, platform::Access::kRead) : nullptr;
  if (memory == nullptr) return 0;
  Board old;
  const bool worth =
      Board::open(memory, facts->bytes, old) == Board::Defect::kNone &&
      old.header().system_identifier == GetSystemIdentifier() &&
      (old.shared().accepted_connections.get() != 0 || old.shared().is_kept_for_history.get() != 0);
  platform::unmap(memory, facts->bytes);
  return worth ? Board::trimmed_bytes_for(old.sizes()) : 0;  // without blocks, if its past has gone
}

void cut(Handle segment, size_t bytes) {
  if (platform::shorten_segment(segment, std::max(bytes, kStump))) return;
  const int cause = errno;
  ereport(LOG, errmsg("pg_fastpaths could not shorten an old board: %s", strerror(cause)));
}

void discard(const platform::SegmentName& name) {
  if (const Handle segment = open_own_segment(name); segment != Handle::kNone) {
    cut(segment, 0);
    platform::close_segment(segment);
  }
  platform::remove_segment(name.data());
}

}  // namespace

Handle open_own_segment(const platform::SegmentName& name) {
  const Handle segment = platform::open_segment(name.data(), platform::Access::kWrite);
  if (segment == Handle::kNone) return segment;
  const auto facts = platform::examine_segment(segment);
  if (facts && facts->is_segment && facts->owner == platform::own_user() && !facts->has_other_names)
    return segment;
  platform::close_segment(segment);
  return Handle::kNone;
}

// The server has a reader for this occasion, which trusts nothing in shared memory, and gives only ASCII.
void keep_last_queries(const Board& board) {
  const int room = static_cast<int>(board.sizes().query_bytes) + 1;
  auto* buffer = static_cast<char*>(palloc_extended(room, MCXT_ALLOC_NO_OOM));
  if (buffer == nullptr) return;
  const Timestamp mirrored_at = board.shared().queries_copied_at.get();
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const BackendIdentity owner = board.backend_entry(proc_number).owner.get();
    if (owner.pid <= 0) continue;
    QueryHead head{};
    board.current_query(proc_number).load(head, buffer);
    if (head.pid == owner.pid && has_begun_nothing_since(board, proc_number, owner, mirrored_at)) continue;
    const char* text = pgstat_get_crashed_backend_activity(owner.pid, buffer, room);
    board.current_query(proc_number).store({text != nullptr ? owner.pid : 0}, text != nullptr ? text : "");
  }
  board.shared().queries_copied_at.set(GetCurrentTimestamp());
  pfree(buffer);
}

void wipe_last_queries(const Board& board) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    board.current_query(proc_number).store({}, {});
}

OldBoard open_old_board(const platform::SegmentName& name) {
  const Handle segment = open_own_segment(name);
  if (segment == Handle::kNone) return {};
  const auto facts = platform::segment_holder(segment) ? std::nullopt : platform::examine_segment(segment);
  void* memory = facts ? platform::map_segment(segment, facts->bytes, platform::Access::kRead) : nullptr;
  Board board;
  const bool has_our_past =
      memory != nullptr && Board::open(memory, facts->bytes, board) == Board::Defect::kNone &&
      board.header().system_identifier == GetSystemIdentifier() && board.sizes().history_blocks != 0;
  if (has_our_past) {
    cut_tables_off(segment, board);
    return {board, segment, facts->bytes};
  }
  if (memory != nullptr) platform::unmap(memory, facts->bytes);
  platform::close_segment(segment);
  return {};
}

void close_old_board(const OldBoard& old) {
  if (!old.board) return;
  platform::unmap(const_cast<Header*>(&old.board.header()), old.mapped_bytes);
  platform::close_segment(old.segment);
}

void cut_history_off(const OldBoard& old) {
  if (old.board) cut(old.segment, Board::bytes_without_history(old.board.sizes()));
}

void retire_board(Handle segment, const BoardNames& names) {
  if (bytes_worth_keeping(segment) != 0) {
    discard(names.crash);
    platform::rename_segment(names.live.data(), names.crash.data());
  }
  platform::remove_segment(names.live.data());
}

void cut_tables_off(Handle segment, const Board& board) {
  cut(segment, Board::trimmed_bytes_for(board.sizes()));
}

void trim_board(Handle segment) { cut(segment, bytes_worth_keeping(segment)); }

bool has_crashed_board_with_history(const BoardNames& names) {
  const OldBoard crashed = open_old_board(names.crash);
  const bool is_crash = crashed.board && crashed.board.shared().is_kept_for_history.get() == 0;
  close_old_board(crashed);
  return is_crash;
}

bool clear_up_boards(const BoardNames& names) {
  if (const Handle live = open_own_segment(names.live); live != Handle::kNone) {
    // Containers that have the same shared memory can have data directories with the same device and inode.
    const bool is_in_use = platform::segment_holder(live).has_value();
    if (!is_in_use) retire_board(live, names);
    platform::close_segment(live);
    errno = EBUSY;
    if (is_in_use) return false;
  }
  platform::remove_segment(names.live.data());
  const Handle crashed = open_own_segment(names.crash);
  if (crashed == Handle::kNone || bytes_worth_keeping(crashed) == 0)
    platform::remove_segment(names.crash.data());
  if (crashed == Handle::kNone) return true;
  trim_board(crashed);
  platform::close_segment(crashed);
  return true;
}

}  // namespace fastpaths

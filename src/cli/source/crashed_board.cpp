// Finds the board (the extension's shared memory segment) that a server's latest crash left behind, and
// determines when and why the server crashed.
//
// When a child process crashes, the postmaster adds kCrashSuffix to the name of the board. When the
// postmaster itself is killed, the board keeps its normal name, without the suffix, until the next start.
#include "cli/source/crashed_board.h"

#include "cli/text/clock.h"

namespace fastpaths {
namespace {

// About 4,500 years after 2000. The board is not trusted, and this limit keeps arithmetic on the time of the
// crash from overflowing.
constexpr Timestamp kMaxCrashTime = Timestamp{1} << 57;

CrashInfo read_crash_info(const GlobalState& global, int32_t postmaster_pid) {
  CrashInfo crash{};
  const CrashedProcess crashed_process = global.crashed_process.get();
  if (crashed_process.died_at != 0) {
    crash.time = crashed_process.died_at;
    crash.first_dead_pid = static_cast<int32_t>(crashed_process.pid);
    crash.cause = crashed_process.message.view();
  } else if (global.ended_at.get() != 0) {
    // The postmaster stopped using the board, but did not record which process had died.
    crash.time = global.ended_at.get();
  } else {
    // The postmaster itself was killed. The best estimate of the time is the last heartbeat of the collector,
    // our background worker.
    crash.time = global.heartbeat.get();
    crash.first_dead_pid = postmaster_pid;
    crash.cause = fmt::format("the postmaster (PID {}), without shutting down", postmaster_pid);
  }
  crash.time = std::clamp<Timestamp>(crash.time, 0, kMaxCrashTime);
  return crash;
}

// Opens the board that has no kCrashSuffix, if its server is no longer running. The board is ignored if that
// server never accepted connections, so that a failed start does not hide an earlier crash. The postmaster
// follows the same rule when it decides which board to keep.
std::optional<BoardFile> open_board_of_killed_server(const std::string& path,
                                                     std::optional<platform::UserId> expected_owner) {
  try {
    std::optional<BoardFile> file = open_board(path, expected_owner);
    if (!file || file->is_running()) return std::nullopt;
    if (file->board.global_state().has_accepted_connection.get() == 0) return std::nullopt;
    return file;
  } catch (const ServerIsDown&) {
    return std::nullopt;  // the postmaster has not finished creating this board
  }
}

}  // namespace

CrashedBoard::CrashedBoard(BoardFile file)
    : BoardSource(std::move(file), ProcessVisibility::kGone),
      crash_(read_crash_info(board().global_state(), server().postmaster_pid)) {}

std::unique_ptr<CrashedBoard> CrashedBoard::open(const std::string& path,
                                                 std::optional<platform::UserId> expected_owner) {
  std::optional<BoardFile> file = open_board_of_killed_server(path, expected_owner);
  if (!file) file = open_board(path + kCrashSuffix, expected_owner);
  if (!file) return nullptr;

  // This board records no crash. The server kept it only because the activity history could not be saved to
  // disk.
  if (file->board.global_state().is_kept_for_history.get() != 0) return nullptr;
  return std::make_unique<CrashedBoard>(std::move(*file));
}

std::unique_ptr<CrashedBoard> CrashedBoard::open_for_history(const std::string& path,
                                                             std::optional<platform::UserId> expected_owner) {
  // If both boards exist, the board without the suffix is newer, so it is tried first. It is skipped if the
  // postmaster did not finish creating it.
  for (const char* suffix : {"", kCrashSuffix}) {
    std::optional<BoardFile> file = try_open_board(path + suffix, expected_owner);
    const bool has_history = file && file->board.sizes().history_blocks != 0;
    if (has_history) return std::make_unique<CrashedBoard>(std::move(*file));
  }
  return nullptr;
}

BoardSource::ReferenceTime CrashedBoard::reference_time() const {
  const bool collector_was_running = is_fresh(board().global_state().heartbeat.get(), crash_.time);
  return {crash_.time, collector_was_running};
}

bool CrashedBoard::has_current_query(uint32_t proc_number, const BackendIdentity& identity) const {
  // A postmaster that survives a crash copies the statements of all backends to the board one last time.
  const Timestamp ended_at = board().global_state().ended_at.get();
  const Timestamp copied_at = board().global_state().queries_copied_at.get();
  const bool was_copied_after_crash = ended_at != 0 && copied_at >= ended_at;
  return was_copied_after_crash || has_started_no_statement_since(board(), proc_number, identity, copied_at);
}

std::vector<std::string> CrashedBoard::warnings() const {
  // The postmaster keeps its lock on a crashed board until the next board is ready. If it still has the lock
  // several seconds after the crash, it has failed to create that board.
  const bool server_lacks_new_board = file_.is_held_by_postmaster() && !is_fresh(crash_.time, current_time());
  if (!server_lacks_new_board) return {};
  return {
      "this is only the history before the last crash: the server has no new board, and its log says why"};
}

}  // namespace fastpaths

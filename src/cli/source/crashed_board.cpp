// See crashed_board.h.
#include "cli/source/crashed_board.h"

#include "cli/text/clock.h"

namespace fastpaths {
namespace {

constexpr Timestamp kFarFuture = Timestamp{1} << 57;

CrashInfo find_crash(const GlobalState& shared, int32_t postmaster) {
  if (const CrashedProcess crashed_process = shared.crashed_process.get(); crashed_process.at != 0)
    return {crashed_process.at, static_cast<int32_t>(crashed_process.pid),
            std::string(crashed_process.message.view())};
  if (shared.ended_at.get() != 0) return {shared.ended_at.get(), 0, ""};
  return {shared.heartbeat.get(), postmaster,
          fmt::format("the postmaster (PID {}), without shutting down", postmaster)};
}

// A postmaster that was killed could not rename its board. As in the server, that counts as the latest crash
// only if a client had used it.
std::optional<BoardFile> open_board_of_killed_server(const std::string& path,
                                                     std::optional<platform::UserId> owner) {
  try {
    std::optional<BoardFile> file = open_board(path, owner);
    if (file && !file->is_running() && file->board.shared().accepted_connections.get() != 0) return file;
    return std::nullopt;
  } catch (const ServerIsDown&) {
    return std::nullopt;  // a postmaster is making the board, or was killed while it did
  }
}

}  // namespace

CrashedBoard::CrashedBoard(BoardFile file)
    : BoardSource(std::move(file), ProcessVisibility::kGone),
      crash_(find_crash(board().shared(), server().postmaster_pid)) {
  crash_.at = std::clamp<Timestamp>(crash_.at, 0, kFarFuture);
}

std::unique_ptr<CrashedBoard> CrashedBoard::open(const std::string& path,
                                                 std::optional<platform::UserId> owner) {
  std::optional<BoardFile> file = open_board_of_killed_server(path, owner);
  if (!file) file = open_board(path + kCrashSuffix, owner);
  if (!file || file->board.shared().is_kept_for_history.get() != 0) return nullptr;
  return std::make_unique<CrashedBoard>(std::move(*file));
}

std::unique_ptr<CrashedBoard> CrashedBoard::open_for_history(const std::string& path,
                                                             std::optional<platform::UserId> owner) {
  for (const char* suffix : {"", kCrashSuffix}) {
    std::optional<BoardFile> file;
    try {
      file = open_board(path + suffix, owner);
    } catch (const Failure&) {
      continue;  // a postmaster is making it, or was killed while it did
    }
    if (file && file->board.sizes().history_blocks != 0)
      return std::make_unique<CrashedBoard>(std::move(*file));
  }
  return nullptr;
}

BoardSource::ReferenceTime CrashedBoard::reference_time() const {
  return {crash_.at, is_fresh(board().shared().heartbeat.get(), crash_.at)};
}

// A postmaster that outlived the crash has copied them once more.
bool CrashedBoard::has_current_query(uint32_t proc_number, const BackendIdentity& owner) const {
  const Timestamp ended_at = board().shared().ended_at.get();
  const Timestamp mirrored_at = board().shared().queries_copied_at.get();
  return (ended_at != 0 && mirrored_at >= ended_at) ||
         has_begun_nothing_since(board(), proc_number, owner, mirrored_at);
}

std::vector<std::string> CrashedBoard::warnings() const {
  // A postmaster holds the board of its crash until it has made the next one.
  const bool is_held_for_long =
      platform::segment_holder(file_.segment) && !is_fresh(crash_.at, current_time());
  if (!is_held_for_long) return {};
  return {
      "this is only the history before the last crash: the server has no new board, and its log says why"};
}

}  // namespace fastpaths

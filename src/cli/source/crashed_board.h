// Reads the board (the extension's shared memory segment) that a server has left behind in a crash. The board
// shows what each process was doing at that moment, and has the activity history (the samples of earlier
// activity) up to then.
#pragma once

#include "cli/source/board_source.h"

namespace fastpaths {

struct CrashInfo {
  Timestamp time;
  int32_t first_dead_pid;  // the process whose death began the crash, or zero if that is unknown
  std::string cause;       // which process died, and how; empty if that is unknown
};

class CrashedBoard final : public BoardSource {
 public:
  explicit CrashedBoard(BoardFile file);

  // Opens the board of a server's latest crash. Returns null if there is none. `path` is the path of that
  // server's live board, without kCrashSuffix.
  static std::unique_ptr<CrashedBoard> open(const std::string& path,
                                            std::optional<platform::UserId> expected_owner);

  // Opens the newest board that still has an activity history. Returns null if there is none. Unlike open(),
  // this also accepts a board that was left by a failed start, or by a stop that could not save the history.
  static std::unique_ptr<CrashedBoard> open_for_history(const std::string& path,
                                                        std::optional<platform::UserId> expected_owner);

  // The children of the postmaster that were alive at the time of the crash.
  std::vector<ProcessRow> processes() const { return list_children_from_board(reference_time()); }

  const CrashInfo& crash() const { return crash_; }
  std::vector<std::string> warnings() const override;

 private:
  ReferenceTime reference_time() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& identity) const override;

  CrashInfo crash_;
};

using CrashedBoards = std::vector<std::unique_ptr<CrashedBoard>>;

}  // namespace fastpaths

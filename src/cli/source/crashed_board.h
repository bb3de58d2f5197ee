// A board that was kept after a crash.
#pragma once

#include "cli/source/board_source.h"

namespace fastpaths {

struct CrashInfo {
  Timestamp at;
  int32_t first_dead_pid;  // zero if unknown
  std::string cause;
};

class CrashedBoard final : public BoardSource {
 public:
  explicit CrashedBoard(BoardFile file);

  // `path` is that of the live board. Null if no crash is on record there.
  static std::unique_ptr<CrashedBoard> open(const std::string& path, std::optional<platform::UserId> owner);

  // The same, but for the board with the newest past, even if it is that of a failed start or a clean stop.
  static std::unique_ptr<CrashedBoard> open_for_history(const std::string& path,
                                                        std::optional<platform::UserId> owner);

  // The children of the postmaster that were alive at the crash.
  std::vector<ProcessRow> processes() const { return list_children_from_board(reference_time()); }

  const CrashInfo& crash() const { return crash_; }
  std::vector<std::string> warnings() const override;

 private:
  ReferenceTime reference_time() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const override;

  CrashInfo crash_;
};

using CrashedBoards = std::vector<std::unique_ptr<CrashedBoard>>;

}  // namespace fastpaths

// A board that was kept after a crash.
#pragma once

#include "cli/source/board_source.h"

namespace fastpaths {

class CrashedBoard final : public BoardSource {
 public:
  explicit CrashedBoard(BoardFile file);

  // `path` is that of the live board. Null if no crash is on record there.
  static std::unique_ptr<Source> open(const std::string& path, std::optional<platform::UserId> owner);

  // The same, but for the board with the newest past, even if it is that of a failed start or a clean stop.
  static std::unique_ptr<Source> open_for_history(const std::string& path,
                                                  std::optional<platform::UserId> owner);

  std::vector<Row> processes(Wanted wanted) const override;
  std::optional<Crash> crash() const override { return crash_; }
  std::vector<std::string> caveats() const override;
  void follow() override;

 private:
  Moment moment() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const override;

  Crash crash_;
};

}  // namespace fastpaths

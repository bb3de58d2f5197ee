// The board of a running server.
#pragma once

#include "cli/source/board_source.h"

namespace fastpaths {

class LiveBoard final : public BoardSource {
 public:
  LiveBoard(BoardFile file, ProcessVisibility visibility) : BoardSource(std::move(file), visibility) {}

  // Null if there is no such file. Throws if its server is gone, or between two boards.
  static std::unique_ptr<Source> open(const std::string& path, std::optional<platform::UserId> owner);

  std::vector<Row> processes(Wanted wanted) const override;
  std::optional<Crash> crash() const override { return std::nullopt; }
  bool is_current() const override { return file_.is_running(); }
  std::vector<std::string> caveats() const override;
  void follow() override;

 private:
  Moment moment() const override;
  bool has_current_query(uint32_t proc_number, const BackendIdentity& owner) const override;
};

}  // namespace fastpaths

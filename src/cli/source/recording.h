// A recording, which has the past of a server and nothing else.
#pragma once

#include "cli/source/database.h"
#include "cli/source/source.h"

namespace fastpaths {

// An episode lasts at most 2 to the power of its scale, in seconds. One that has not ended has kOpenScale.
constexpr int kOpenScale = 40;

class Recording final : public Source {
 public:
  explicit Recording(const std::string& path);

  const Server& server() const override { return server_; }
  Window extent() const override;
  void for_each_frame(Window window, const std::function<void(const Frame&)>& visit) const override;
  Samples samples(Window window, Grain grain) const override;
  Episodes episodes(Window window, Which which) const override;

  std::vector<Row> processes(Wanted /*wanted*/) const override { refuse(); }
  std::vector<PastTitle> titles_of(const Row& /*row*/) const override { refuse(); }
  std::optional<std::string> query_of(const Row& /*row*/) const override { refuse(); }
  Totals totals() const override { refuse(); }
  void follow() override { refuse(); }
  std::optional<Crash> crash() const override { return std::nullopt; }
  bool is_current() const override { return false; }

 private:
  [[noreturn]] void refuse() const;

  // The values of `at` of the frames that overlap a window: from the first to just before the second.
  std::pair<int64_t, int64_t> frames_in(Window window) const;

  Database database_;
  Server server_{};
};

}  // namespace fastpaths

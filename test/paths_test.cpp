// Each event's fast path against its slow path: nothing that can be seen from outside may differ.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

template <class Watcher>
auto visible_state(const Watcher& watcher) {
  const auto& backend = *watcher.backend;
  const StatementState& statement = backend.statement();
  const StatementLocks& locks = backend.locks().statement();
  const BackendEntry& backend_entry = watcher.test.board.backend_entry(0);
  Title title{};
  watcher.test.board.titles(0).read_newest(title);
  std::array<uint64_t, kCounters> counters{};
  for (size_t i = 0; i < kCounters; ++i) counters[i] = backend_entry.counters[i].get();
  return std::tuple(
      std::tuple(statement.is_between_messages(), statement.is_unidentified(), statement.is_executing(),
                 statement.awaits_work(), statement.was_planned(), statement.has_placeholder_title(),
                 statement.query_id(), statement.place().message),
      std::tuple(locks.requests, locks.overflows, locks.added, locks.peak_added, locks.step_reported,
                 locks.peak_held, backend.locks().held_before(), backend.locks().has_pending(),
                 backend.overflows().has_unexamined()),
      std::tuple(backend_entry.query_id.get(), backend_entry.transaction_start.get(),
                 backend_entry.role.get(), backend.own().owner().application_name.view()),
      std::tuple(title.seq, title.since, title.query_id, std::string(title.activity.view())), counters,
      watcher.reports.size());
}

TEST(Paths, AgreeAfterEveryEvent) {
  int taken = 0;
  int left = 0;
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    RandomSession session(seed);
    session.after_each_event = [&] {
      if (HasFailure()) return;
      EXPECT_EQ(visible_state(session.fast), visible_state(session.slow)) << "seed " << seed;
    };
    for (int i = 0; i < 300 && !HasFailure(); ++i) session.exchange();
    ASSERT_EQ(session.fast.overflows(), session.slow.overflows());
    for (size_t i = 0; i < session.slow.reports.size(); ++i) {
      const auto& [ending, query_id, overflows] = session.slow.reports[i];
      ASSERT_TRUE(session.fast.reports.at(i) == (Watcher<Path::kFast>::Report{ending, query_id, overflows}));
    }
    ASSERT_EQ(session.slow.first_path_left, 0);
    taken += session.fast.first_path_taken;
    left += session.fast.first_path_left;
  }
  EXPECT_GT(taken, 50'000);
  EXPECT_GT(left, 50'000);
}

}  // namespace
}  // namespace fastpaths

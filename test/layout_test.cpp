// Ties the board's layout to its version. A pg_fastps of another build reads the board by these offsets, and
// has only the version to tell it that they have moved.
//
// If this fails: raise kLayoutVersion, and put the new version and the new numbers here.
#include <gtest/gtest.h>

#include "fixtures.h"

namespace fastpaths {
namespace {

using Numbers = std::vector<size_t>;

// Those of the members, and then the size of their struct.
template <class T, class... Members>
Numbers offsets(Members T::*... members) {
  const auto object = std::make_unique<T>();
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  return {address(&(*object.*members)) - address(object.get())..., sizeof(T)};
}

TEST(Layout, IsThatOfItsVersion) {
  EXPECT_EQ(kLayoutVersion, 2U);
  EXPECT_EQ(offsets(&Header::postmaster_pid, &Header::postmaster_birth, &Header::system_identifier,
                    &Header::bytes, &Header::sizes, &Header::level, &Header::port, &Header::max_connections,
                    &Header::reserved_connections, &Header::cluster_name, &Header::data_directory),
            (Numbers{20, 24, 32, 40, 48, 64, 68, 72, 76, 80, 144, 1216}));
  EXPECT_EQ(
      offsets(&Shared::lock_tap_failed, &Shared::pin_tap_failed, &Shared::was_used, &Shared::stats_reset,
              &Shared::ended_at, &Shared::casualty, &Shared::finder_pid, &Shared::collector_pid,
              &Shared::heartbeat, &Shared::in_recovery, &Shared::finder_has_no_slot, &Shared::marks,
              &Shared::sightings, &Shared::spikes, &Shared::exits, &Shared::exit_stats,
              &Shared::database_moves, &Shared::databases, &Shared::unattributed),
      (Numbers{4,   8,   12,  16,     24,     32,     312,    320,    328,    336,
               340, 344, 736, 135904, 201472, 504584, 535192, 535208, 862912, 862976}));
  EXPECT_EQ(offsets(&Slot::title_head, &Slot::transaction_start, &Slot::query_id, &Slot::role,
                    &Slot::uncounted_until, &Slot::owner, &Slot::workers_overflowed, &Slot::baselines,
                    &Slot::wait, &Slot::blockers, &Slot::spikes),
            (Numbers{136, 144, 152, 160, 168, 176, 968, 1024, 1216, 1360, 2416, 4352}));
  EXPECT_EQ(offsets(&Title::since, &Title::query_id, &Title::activity), (Numbers{8, 16, 24, 56}));
  EXPECT_EQ(offsets(&Owner::datid, &Owner::userid, &Owner::first_title, &Owner::counts_at_attach,
                    &Owner::backend_type, &Owner::datname, &Owner::usename, &Owner::application_name,
                    &Owner::process_name, &Owner::client),
            (Numbers{4, 8, 16, 24, 160, 224, 288, 352, 416, 512, 784}));
  EXPECT_EQ(offsets(&Wait::on_lock, &Wait::title_seq, &Wait::on_lock_since, &Wait::event_type, &Wait::event,
                    &Wait::suffix),
            (Numbers{4, 8, 16, 24, 40, 104, 136}));
  EXPECT_EQ(offsets(&Blockers::count, &Blockers::on_lock_since, &Blockers::found_at, &Blockers::pids),
            (Numbers{4, 8, 16, 24, 1048}));
  EXPECT_EQ(offsets(&Sighting::slot, &Sighting::title), (Numbers{4, 8, 256}));
  EXPECT_EQ(offsets(&Casualty::at, &Casualty::message), (Numbers{8, 16, 272}));
  EXPECT_EQ(offsets(&Spike::at, &Spike::pid, &Spike::datid, &Spike::query_id, &Spike::locks,
                    &Spike::overflows, &Spike::userid),
            (Numbers{8, 16, 20, 24, 32, 40, 48, 56}));
  EXPECT_EQ(offsets(&Exit::exited_at, &Exit::started_at, &Exit::pid, &Exit::exit_code, &Exit::userid,
                    &Exit::spilled_pins, &Exit::pin_release_ns, &Exit::cleanup_ns, &Exit::detach_ns,
                    &Exit::unmap_ns, &Exit::mapped_bytes, &Exit::page_table_bytes, &Exit::backend_type,
                    &Exit::datname, &Exit::usename),
            (Numbers{8, 16, 24, 28, 32, 40, 48, 56, 64, 72, 80, 88, 96, 160, 224, 288}));
  EXPECT_EQ((Numbers{kFastpath, kOverflows, kStrongConflicts, kPinSpills, kDroppedSpikes,
                     kTransactionsAtLevel, kCounters}),
            (Numbers{0, 1, 2, 3, 4, 5, 17}));
  EXPECT_EQ((Numbers{kExitPinSpills, kPinReleaseTime, kUnmapTime, kUnmapsTimed, kTotalTime, kFirstBucket,
                     kMaxTime}),
            (Numbers{1, 2, 3, 4, 5, 6, 49}));
  EXPECT_EQ((Numbers{Board::trimmed_bytes_for(TestBoard::kSizes), TestBoard::bytes()}),
            (Numbers{883648, 1834496}));
}

TEST(Layout, KeepsTheVersionWhereEveryReleaseLooksForIt) {
  EXPECT_EQ(offsetof(Header, magic), 0U);
  EXPECT_EQ(offsetof(Header, layout_version), 16U);
}

}  // namespace
}  // namespace fastpaths

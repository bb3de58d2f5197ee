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
  EXPECT_EQ(kLayoutVersion, 6U);
  EXPECT_EQ(offsets(&Header::layout_version, &Header::postmaster_pid, &Header::postmaster_birth,
                    &Header::system_identifier, &Header::bytes, &Header::sizes, &Header::level, &Header::port,
                    &Header::max_connections, &Header::reserved_connections, &Header::lock_capacity,
                    &Header::cluster_name, &Header::data_directory, &Header::made_at),
            (Numbers{16, 20, 24, 32, 40, 48, 72, 76, 80, 84, 88, 96, 160, 1184, 1216}));
  EXPECT_EQ(offsets(&Sizes::history_size, &Sizes::relations, &Sizes::queries, &Sizes::query_bytes,
                    &Sizes::past_blocks),
            (Numbers{4, 8, 12, 16, 20, 24}));
  EXPECT_EQ(
      offsets(&Shared::lock_tap_failed, &Shared::pin_tap_failed, &Shared::was_used, &Shared::stats_reset,
              &Shared::ended_at, &Shared::generation, &Shared::casualty, &Shared::is_stopping,
              &Shared::is_kept_for_past, &Shared::queries_have_constants, &Shared::finder_pid,
              &Shared::followers_of_prepared, &Shared::pin_question, &Shared::relation_names,
              &Shared::collector_pid, &Shared::heartbeat, &Shared::queries_mirrored_at, &Shared::in_recovery,
              &Shared::finder_has_no_slot, &Shared::had_collector, &Shared::keeps_constants,
              &Shared::past_moves, &Shared::counted_in_past, &Shared::marks, &Shared::sightings,
              &Shared::exits_since_start, &Shared::exit_stats, &Shared::database_moves,
              &Shared::session_moves, &Shared::databases, &Shared::unattributed, &Shared::lock_table),
      (Numbers{4,     8,     12,    16,     24,     32,     40,     320,    324,    328,    332,
               336,   344,   488,   84480,  84488,  84496,  84504,  84508,  84512,  84516,  84520,
               84536, 84752, 85144, 220352, 220360, 250968, 250984, 251000, 578752, 578816, 579072}));
  EXPECT_EQ(offsets(&Slot::title_head, &Slot::transaction_start, &Slot::query_id, &Slot::role,
                    &Slot::statement, &Slot::uncounted_until, &Slot::owner, &Slot::session,
                    &Slot::answering_pid, &Slot::pin_answer, &Slot::workers_overflows, &Slot::workers_sample,
                    &Slot::baselines, &Slot::wait, &Slot::followers, &Slot::holdup),
            (Numbers{256, 264, 272, 280, 288, 312, 320, 1248, 1800, 1808, 1832, 1840, 1856, 2112, 2256, 2272,
                     3456}));
  EXPECT_EQ(offsets(&Title::since, &Title::query_id, &Title::activity), (Numbers{8, 16, 24, 56}));
  EXPECT_EQ(offsets(&Owner::datid, &Owner::userid, &Owner::encoding, &Owner::first_title,
                    &Owner::backend_type, &Owner::datname, &Owner::usename, &Owner::application_name,
                    &Owner::charset, &Owner::process_name, &Owner::client, &Owner::counts_at_attach),
            (Numbers{4, 8, 12, 16, 24, 88, 152, 216, 280, 296, 392, 664, 920}));
  EXPECT_EQ(offsets(&ClientSession::is_uncounted, &ClientSession::started_at, &ClientSession::ready_at,
                    &ClientSession::counts_when_ready, &ClientSession::key),
            (Numbers{4, 8, 16, 24, 280, 544}));
  EXPECT_EQ(offsets(&ConnectionKey::datname, &ConnectionKey::usename, &ConnectionKey::application_name,
                    &ConnectionKey::client_host),
            (Numbers{8, 72, 136, 200, 264}));
  EXPECT_EQ(
      offsets(&Wait::kind, &Wait::title_seq, &Wait::since, &Wait::event_type, &Wait::event, &Wait::suffix),
      (Numbers{4, 8, 16, 24, 40, 104, 136}));
  EXPECT_EQ(offsets(&Holdup::unused, &Holdup::wait_since, &Holdup::since, &Holdup::found_at, &Holdup::awaited,
                    &Holdup::holders, &Holdup::candidates, &Holdup::pids),
            (Numbers{4, 8, 16, 24, 32, 128, 132, 136, 1160}));
  EXPECT_EQ(offsets(&Awaited::datid, &Awaited::relation, &Awaited::block, &Awaited::lock_type, &Awaited::mode,
                    &Awaited::key),
            (Numbers{4, 8, 24, 32, 56, 80, 96}));
  EXPECT_EQ(offsets(&RelationRef::relid, &RelationRef::tablespace, &RelationRef::file),
            (Numbers{4, 8, 12, 16}));
  EXPECT_EQ(offsets(&RelationName::asked_at, &RelationName::found_at, &RelationName::relid,
                    &RelationName::encoding, &RelationName::charset, &RelationName::name),
            (Numbers{16, 24, 32, 36, 40, 56, 320}));
  EXPECT_EQ(offsets(&Followers::count), (Numbers{4, 8}));
  EXPECT_EQ(offsets(&PinQuestion::buffers), (Numbers{8, 136}));
  EXPECT_EQ(offsets(&PinAnswer::is_known, &PinAnswer::pinned), (Numbers{8, 12, 16}));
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
  EXPECT_EQ(offsets(&LockTableFacts::used, &LockTableFacts::used_at, &LockTableFacts::peak,
                    &LockTableFacts::exhaustions, &LockTableFacts::last_exhaustion),
            (Numbers{8, 16, 24, 48, 224, 256}));
  EXPECT_EQ(offsets(&Frame::seconds, &Frame::values, &Frame::run), (Numbers{8, 16, 104, 112}));
  EXPECT_EQ(offsets(&BlockHead::checksum, &BlockHead::first, &BlockHead::end, &BlockHead::dropped,
                    &BlockHead::first_number, &BlockHead::last_number, &BlockHead::elapsed),
            (Numbers{4, 8, 16, 24, 32, 40, 48, 56}));
  EXPECT_EQ((Numbers{kOverflows, kStrongConflicts, kPinSpills, kDroppedSpikes, kConnects, kConnectMicros,
                     kUnaskedTransactions, kOtherRequests, kTransactionsAtLevel, kCounters}),
            (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 20, 32}));
  EXPECT_EQ((Numbers{kExitPinSpills, kPinReleaseTime, kUnmapTime, kUnmapsTimed, kTotalTime, kFirstBucket,
                     kMaxTime}),
            (Numbers{1, 2, 3, 4, 5, 6, 49}));
  EXPECT_EQ((Numbers{kConnectTime, kExitTime, kSessionSeconds, kSessionTime, kSessionTransactions,
                     kUncountedSessions, kUntimedExits, kOpenSessions, kLastExit}),
            (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 9}));
  EXPECT_EQ((Numbers{kLockWait, kPinWait, kRecoveryWait}), (Numbers{1, 2, 3}));
  EXPECT_EQ((Numbers{Board::trimmed_bytes_for(TestBoard::kSizes), TestBoard::bytes()}),
            (Numbers{1170112, 3571968}));
}

TEST(Layout, KeepsTheVersionWhereEveryReleaseLooksForIt) {
  EXPECT_EQ(offsetof(Header, magic), 0U);
  EXPECT_EQ(offsetof(Header, layout_version), 16U);
}

}  // namespace
}  // namespace fastpaths

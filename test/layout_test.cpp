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
  EXPECT_EQ(kLayoutVersion, 7U);
  EXPECT_EQ(offsets(&Header::layout_version, &Header::postmaster_pid, &Header::postmaster_start_id,
                    &Header::system_identifier, &Header::bytes, &Header::sizes, &Header::level, &Header::port,
                    &Header::max_connections, &Header::reserved_connections, &Header::lock_capacity,
                    &Header::cluster_name, &Header::data_directory, &Header::made_at),
            (Numbers{16, 20, 24, 32, 40, 48, 72, 76, 80, 84, 88, 96, 160, 1184, 1216}));
  EXPECT_EQ(offsets(&Sizes::titles_per_backend, &Sizes::relations, &Sizes::queries, &Sizes::query_bytes,
                    &Sizes::history_blocks),
            (Numbers{4, 8, 12, 16, 20, 24}));
  EXPECT_EQ(
      offsets(&GlobalState::lock_tap_failed, &GlobalState::pin_tap_failed, &GlobalState::accepted_connections,
              &GlobalState::stats_reset, &GlobalState::ended_at, &GlobalState::generation,
              &GlobalState::crashed_process, &GlobalState::is_stopping, &GlobalState::is_kept_for_history,
              &GlobalState::queries_have_constants, &GlobalState::finder_pid,
              &GlobalState::blocked_by_prepared, &GlobalState::pin_question, &GlobalState::relation_names,
              &GlobalState::collector_pid, &GlobalState::heartbeat, &GlobalState::queries_copied_at,
              &GlobalState::in_recovery, &GlobalState::finder_lacks_worker_slot, &GlobalState::had_collector,
              &GlobalState::keeps_constants, &GlobalState::history_changes, &GlobalState::totals_at_last_row,
              &GlobalState::xid_timestamps, &GlobalState::cached_titles, &GlobalState::exits_since_start,
              &GlobalState::exit_stats, &GlobalState::database_changes, &GlobalState::session_changes,
              &GlobalState::databases, &GlobalState::unattributed, &GlobalState::lock_table),
      (Numbers{4,     8,     12,    16,     24,     32,     40,     320,    324,    328,    332,
               336,   344,   488,   84480,  84488,  84496,  84504,  84508,  84512,  84516,  84520,
               84536, 84752, 85144, 220352, 220360, 250968, 250984, 251000, 578752, 578816, 579072}));
  EXPECT_EQ(offsets(&BackendEntry::title_head, &BackendEntry::transaction_start, &BackendEntry::query_id,
                    &BackendEntry::role, &BackendEntry::statement, &BackendEntry::uncounted_until,
                    &BackendEntry::owner, &BackendEntry::session, &BackendEntry::answering_pid,
                    &BackendEntry::pin_answer, &BackendEntry::workers_overflows,
                    &BackendEntry::workers_example_relation, &BackendEntry::baselines, &BackendEntry::wait,
                    &BackendEntry::blocked_count, &BackendEntry::blocker_report),
            (Numbers{256, 264, 272, 280, 288, 312, 320, 1248, 1800, 1808, 1832, 1840, 1856, 2112, 2256, 2272,
                     3456}));
  EXPECT_EQ(offsets(&Title::since, &Title::query_id, &Title::activity), (Numbers{8, 16, 24, 56}));
  EXPECT_EQ(
      offsets(&BackendIdentity::datid, &BackendIdentity::userid, &BackendIdentity::encoding,
              &BackendIdentity::first_title, &BackendIdentity::backend_type, &BackendIdentity::datname,
              &BackendIdentity::usename, &BackendIdentity::application_name, &BackendIdentity::charset,
              &BackendIdentity::process_name, &BackendIdentity::client, &BackendIdentity::counts_at_attach),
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
  EXPECT_EQ(offsets(&BlockerReport::unused, &BlockerReport::wait_since, &BlockerReport::since,
                    &BlockerReport::found_at, &BlockerReport::awaited, &BlockerReport::holders,
                    &BlockerReport::candidates, &BlockerReport::pids),
            (Numbers{4, 8, 16, 24, 32, 112, 116, 120, 1144}));
  EXPECT_EQ(offsets(&WaitTarget::datid, &WaitTarget::relation, &WaitTarget::block, &WaitTarget::lock_type,
                    &WaitTarget::mode, &WaitTarget::key),
            (Numbers{4, 8, 24, 32, 40, 64, 80}));
  EXPECT_EQ(offsets(&RelationRef::relid, &RelationRef::tablespace, &RelationRef::file),
            (Numbers{4, 8, 12, 16}));
  EXPECT_EQ(offsets(&RelationName::asked_at, &RelationName::found_at, &RelationName::relid,
                    &RelationName::encoding, &RelationName::charset, &RelationName::name),
            (Numbers{16, 24, 32, 36, 40, 56, 320}));
  EXPECT_EQ(offsets(&BlockedCount::count), (Numbers{4, 8}));
  EXPECT_EQ(offsets(&PinQuestion::buffers), (Numbers{8, 136}));
  EXPECT_EQ(offsets(&PinAnswer::is_known, &PinAnswer::pinned), (Numbers{8, 12, 16}));
  EXPECT_EQ(offsets(&CachedTitle::proc_number, &CachedTitle::title), (Numbers{4, 8, 256}));
  EXPECT_EQ(offsets(&CrashedProcess::at, &CrashedProcess::message), (Numbers{8, 16, 272}));
  EXPECT_EQ(offsets(&Spike::at, &Spike::pid, &Spike::datid, &Spike::query_id, &Spike::locks,
                    &Spike::overflows, &Spike::userid),
            (Numbers{8, 16, 20, 24, 32, 40, 48, 56}));
  EXPECT_EQ(offsets(&Exit::exited_at, &Exit::started_at, &Exit::pid, &Exit::exit_code, &Exit::userid,
                    &Exit::spilled_pins, &Exit::pin_release_ns, &Exit::cleanup_ns, &Exit::detach_ns,
                    &Exit::unmap_ns, &Exit::mapped_bytes, &Exit::page_table_bytes, &Exit::backend_type,
                    &Exit::datname, &Exit::usename),
            (Numbers{8, 16, 24, 28, 32, 40, 48, 56, 64, 72, 80, 88, 96, 160, 224, 288}));
  EXPECT_EQ(offsets(&LockTableState::used, &LockTableState::used_at, &LockTableState::peak,
                    &LockTableState::exhaustions, &LockTableState::last_exhaustion),
            (Numbers{8, 16, 24, 48, 224, 256}));
  EXPECT_EQ(offsets(&TimelineRow::seconds, &TimelineRow::values, &TimelineRow::run),
            (Numbers{8, 16, 104, 112}));
  EXPECT_EQ(offsets(&BlockHead::checksum, &BlockHead::first, &BlockHead::end, &BlockHead::dropped,
                    &BlockHead::first_number, &BlockHead::last_number, &BlockHead::elapsed),
            (Numbers{4, 8, 16, 24, 32, 40, 48, 56}));
  EXPECT_EQ((Numbers{kOverflows, kStrongConflicts, kPinSpills, kDroppedSpikes, kConnects, kConnectMicros,
                     kTransactionsWithoutStatement, kOtherRequests, kTransactionsBySize, kCounters}),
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

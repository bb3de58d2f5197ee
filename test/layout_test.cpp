// Checks that the layout of the board (our shared memory segment) changes only together with kLayoutVersion.
// A pg_fastps from another build reads the board at these offsets, and the version is its only way to notice
// that they have changed.
//
// If a test here fails, raise kLayoutVersion. Then put the new version and the new numbers here.
#include <gtest/gtest.h>

#include "fixtures.h"

namespace fastpaths {
namespace {

// These two offsets must never change, whatever the version.
TEST(Layout, TheMagicAndTheVersionAreWhereEveryReleaseExpectsThem) {
  EXPECT_EQ(offsetof(BoardHeader, magic), 0U);
  EXPECT_EQ(offsetof(BoardHeader, layout_version), 16U);
}

TEST(Layout, TheVersionIsTheOneThatThisFileDescribes) { EXPECT_EQ(kLayoutVersion, 10U); }

TEST(Layout, TheSizeOfASmallBoardIsUnchanged) {
  EXPECT_EQ(Board::bytes_through_history(TestBoard::kSizes), 845504U);
  EXPECT_EQ(TestBoard::bytes(), 4201856U);
}

TEST(Layout, TheHeaderIsUnchanged) {
  EXPECT_EQ(offsetof(BoardHeader, layout_version), 16U);
  EXPECT_EQ(offsetof(BoardHeader, postmaster_pid), 20U);
  EXPECT_EQ(offsetof(BoardHeader, postmaster_start_id), 24U);
  EXPECT_EQ(offsetof(BoardHeader, system_identifier), 32U);
  EXPECT_EQ(offsetof(BoardHeader, bytes), 40U);
  EXPECT_EQ(offsetof(BoardHeader, sizes), 48U);
  EXPECT_EQ(offsetof(BoardHeader, size_index), 80U);
  EXPECT_EQ(offsetof(BoardHeader, port), 84U);
  EXPECT_EQ(offsetof(BoardHeader, max_connections), 88U);
  EXPECT_EQ(offsetof(BoardHeader, reserved_connections), 92U);
  EXPECT_EQ(offsetof(BoardHeader, lock_capacity), 96U);
  EXPECT_EQ(offsetof(BoardHeader, cluster_name), 104U);
  EXPECT_EQ(offsetof(BoardHeader, data_directory), 168U);
  EXPECT_EQ(offsetof(BoardHeader, created_at), 1192U);
  EXPECT_EQ(offsetof(BoardHeader, lock_settings), 1200U);
  EXPECT_EQ(offsetof(BoardHeader, shared_memory_bytes), 1224U);
  EXPECT_EQ(offsetof(BoardHeader, counts_refused_connections), 1244U);
  EXPECT_EQ(sizeof(BoardHeader), 1280U);

  EXPECT_EQ(offsetof(BoardSizes, titles_per_backend), 4U);
  EXPECT_EQ(offsetof(BoardSizes, relations), 8U);
  EXPECT_EQ(offsetof(BoardSizes, queries), 12U);
  EXPECT_EQ(offsetof(BoardSizes, query_bytes), 16U);
  EXPECT_EQ(offsetof(BoardSizes, history_blocks), 20U);
  EXPECT_EQ(sizeof(BoardSizes), 32U);
}

TEST(Layout, TheGlobalStateIsUnchanged) {
  EXPECT_EQ(offsetof(GlobalState, lock_tap_failed), 4U);
  EXPECT_EQ(offsetof(GlobalState, pin_tap_failed), 8U);
  EXPECT_EQ(offsetof(GlobalState, has_accepted_connection), 12U);
  EXPECT_EQ(offsetof(GlobalState, stats_reset), 16U);
  EXPECT_EQ(offsetof(GlobalState, ended_at), 24U);
  EXPECT_EQ(offsetof(GlobalState, history_generation), 32U);
  EXPECT_EQ(offsetof(GlobalState, crashed_process), 40U);
  EXPECT_EQ(offsetof(GlobalState, is_stopping), 320U);
  EXPECT_EQ(offsetof(GlobalState, is_kept_for_history), 324U);
  EXPECT_EQ(offsetof(GlobalState, queries_have_constants), 328U);
  EXPECT_EQ(offsetof(GlobalState, blocker_finder_pid), 31552U);
  EXPECT_EQ(offsetof(GlobalState, blocked_by_prepared), 31568U);
  EXPECT_EQ(offsetof(GlobalState, pin_question), 31576U);
  EXPECT_EQ(offsetof(GlobalState, relation_names), 31720U);
  EXPECT_EQ(offsetof(GlobalState, collector_pid), 115712U);
  EXPECT_EQ(offsetof(GlobalState, heartbeat), 115720U);
  EXPECT_EQ(offsetof(GlobalState, queries_copied_at), 115728U);
  EXPECT_EQ(offsetof(GlobalState, in_recovery), 115736U);
  EXPECT_EQ(offsetof(GlobalState, counts_errors), 115740U);
  EXPECT_EQ(offsetof(GlobalState, had_collector), 115744U);
  EXPECT_EQ(offsetof(GlobalState, keeps_constants), 115748U);
  EXPECT_EQ(offsetof(GlobalState, history_changes), 115776U);
  EXPECT_EQ(offsetof(GlobalState, totals_at_last_row), 115792U);
  EXPECT_EQ(offsetof(GlobalState, xid_timestamps), 116008U);
  EXPECT_EQ(offsetof(GlobalState, cached_titles), 116400U);
  EXPECT_EQ(offsetof(GlobalState, exits_since_start), 896U);
  EXPECT_EQ(offsetof(GlobalState, exit_stats), 936U);
  EXPECT_EQ(offsetof(GlobalState, database_changes), 904U);
  EXPECT_EQ(offsetof(GlobalState, session_changes), 920U);
  EXPECT_EQ(offsetof(GlobalState, unattributed_overflows), 251584U);
  EXPECT_EQ(offsetof(GlobalState, lock_table), 251648U);
  EXPECT_EQ(offsetof(GlobalState, standby_wait_since), 115768U);
  EXPECT_EQ(offsetof(GlobalState, errors), 252672U);
  EXPECT_EQ(sizeof(GlobalState), 253568U);

  EXPECT_EQ(offsetof(LockTableState, used), 8U);
  EXPECT_EQ(offsetof(LockTableState, measured_at), 16U);
  EXPECT_EQ(offsetof(LockTableState, peak), 24U);
  EXPECT_EQ(offsetof(LockTableState, exhaustions), 48U);
  EXPECT_EQ(offsetof(LockTableState, last_exhaustion), 992U);
  EXPECT_EQ(sizeof(LockTableState), 1024U);
}

TEST(Layout, TheBackendEntryIsUnchanged) {
  EXPECT_EQ(offsetof(BackendEntry, newest_title_seq), 256U);
  EXPECT_EQ(offsetof(BackendEntry, transaction_start), 264U);
  EXPECT_EQ(offsetof(BackendEntry, query_id), 272U);
  EXPECT_EQ(offsetof(BackendEntry, statement_role), 280U);
  EXPECT_EQ(offsetof(BackendEntry, statement_position), 288U);
  EXPECT_EQ(offsetof(BackendEntry, track_counts_off_until), 320U);
  EXPECT_EQ(offsetof(BackendEntry, identity), 336U);
  EXPECT_EQ(offsetof(BackendEntry, session), 1264U);
  EXPECT_EQ(offsetof(BackendEntry, pin_handler_pid), 1816U);
  EXPECT_EQ(offsetof(BackendEntry, pin_answer), 1824U);
  EXPECT_EQ(offsetof(BackendEntry, workers_overflows), 1944U);
  EXPECT_EQ(offsetof(BackendEntry, workers_example_relation), 1952U);
  EXPECT_EQ(offsetof(BackendEntry, baselines), 1984U);
  EXPECT_EQ(offsetof(BackendEntry, wait), 2240U);
  EXPECT_EQ(offsetof(BackendEntry, blocked_count), 2432U);
  EXPECT_EQ(offsetof(BackendEntry, blocker_report), 2448U);
  EXPECT_EQ(sizeof(BackendEntry), 3648U);

  EXPECT_EQ(offsetof(BackendIdentity, datid), 4U);
  EXPECT_EQ(offsetof(BackendIdentity, userid), 8U);
  EXPECT_EQ(offsetof(BackendIdentity, encoding), 12U);
  EXPECT_EQ(offsetof(BackendIdentity, first_title_seq), 16U);
  EXPECT_EQ(offsetof(BackendIdentity, backend_type), 24U);
  EXPECT_EQ(offsetof(BackendIdentity, datname), 88U);
  EXPECT_EQ(offsetof(BackendIdentity, usename), 152U);
  EXPECT_EQ(offsetof(BackendIdentity, application_name), 216U);
  EXPECT_EQ(offsetof(BackendIdentity, charset), 280U);
  EXPECT_EQ(offsetof(BackendIdentity, process_name), 296U);
  EXPECT_EQ(offsetof(BackendIdentity, client), 392U);
  EXPECT_EQ(offsetof(BackendIdentity, counts_at_attach), 664U);
  EXPECT_EQ(sizeof(BackendIdentity), 920U);
}

TEST(Layout, TheTitleRecordsAreUnchanged) {
  EXPECT_EQ(offsetof(Title, since), 8U);
  EXPECT_EQ(offsetof(Title, query_id), 16U);
  EXPECT_EQ(offsetof(Title, activity), 24U);
  EXPECT_EQ(sizeof(Title), 56U);

  EXPECT_EQ(offsetof(CachedTitle, proc_number), 4U);
  EXPECT_EQ(offsetof(CachedTitle, title), 8U);
  EXPECT_EQ(sizeof(CachedTitle), 256U);
}

TEST(Layout, TheConnectionRecordsAreUnchanged) {
  EXPECT_EQ(offsetof(ClientSession, has_uncounted_transactions), 4U);
  EXPECT_EQ(offsetof(ClientSession, started_at), 8U);
  EXPECT_EQ(offsetof(ClientSession, ready_at), 16U);
  EXPECT_EQ(offsetof(ClientSession, counts_at_session_start), 24U);
  EXPECT_EQ(offsetof(ClientSession, key), 280U);
  EXPECT_EQ(sizeof(ClientSession), 544U);

  EXPECT_EQ(offsetof(ConnectionKey, datname), 8U);
  EXPECT_EQ(offsetof(ConnectionKey, usename), 72U);
  EXPECT_EQ(offsetof(ConnectionKey, application_name), 136U);
  EXPECT_EQ(offsetof(ConnectionKey, client_host), 200U);
  EXPECT_EQ(sizeof(ConnectionKey), 264U);
}

TEST(Layout, TheWaitAndBlockerRecordsAreUnchanged) {
  EXPECT_EQ(offsetof(Wait, kind), 4U);
  EXPECT_EQ(offsetof(Wait, title_seq), 8U);
  EXPECT_EQ(offsetof(Wait, since), 16U);
  EXPECT_EQ(offsetof(Wait, event_type), 24U);
  EXPECT_EQ(offsetof(Wait, event), 40U);
  EXPECT_EQ(offsetof(Wait, title_suffix), 104U);
  EXPECT_EQ(sizeof(Wait), 136U);

  EXPECT_EQ(offsetof(BlockerReport, padding), 4U);
  EXPECT_EQ(offsetof(BlockerReport, wait_since), 8U);
  EXPECT_EQ(offsetof(BlockerReport, target_since), 16U);
  EXPECT_EQ(offsetof(BlockerReport, found_at), 24U);
  EXPECT_EQ(offsetof(BlockerReport, target), 32U);
  EXPECT_EQ(offsetof(BlockerReport, holder_count), 112U);
  EXPECT_EQ(offsetof(BlockerReport, candidate_count), 116U);
  EXPECT_EQ(offsetof(BlockerReport, pids), 120U);
  EXPECT_EQ(sizeof(BlockerReport), 1144U);

  EXPECT_EQ(offsetof(WaitTarget, datid), 4U);
  EXPECT_EQ(offsetof(WaitTarget, relation), 8U);
  EXPECT_EQ(offsetof(WaitTarget, block), 24U);
  EXPECT_EQ(offsetof(WaitTarget, lock_type), 32U);
  EXPECT_EQ(offsetof(WaitTarget, mode), 40U);
  EXPECT_EQ(offsetof(WaitTarget, lock_tag_fields), 64U);
  EXPECT_EQ(sizeof(WaitTarget), 80U);

  EXPECT_EQ(offsetof(RelationRef, relid), 4U);
  EXPECT_EQ(offsetof(RelationRef, tablespace), 8U);
  EXPECT_EQ(offsetof(RelationRef, relfilenode), 12U);
  EXPECT_EQ(sizeof(RelationRef), 16U);

  EXPECT_EQ(offsetof(RelationName, requested_at), 16U);
  EXPECT_EQ(offsetof(RelationName, found_at), 24U);
  EXPECT_EQ(offsetof(RelationName, relid), 32U);
  EXPECT_EQ(offsetof(RelationName, encoding), 36U);
  EXPECT_EQ(offsetof(RelationName, charset), 40U);
  EXPECT_EQ(offsetof(RelationName, name), 56U);
  EXPECT_EQ(sizeof(RelationName), 320U);

  EXPECT_EQ(offsetof(BlockedCount, count), 4U);
  EXPECT_EQ(sizeof(BlockedCount), 8U);

  EXPECT_EQ(offsetof(PinQuestion, buffers), 8U);
  EXPECT_EQ(sizeof(PinQuestion), 136U);

  EXPECT_EQ(offsetof(PinAnswer, is_known), 8U);
  EXPECT_EQ(offsetof(PinAnswer, pinned), 12U);
  EXPECT_EQ(sizeof(ScanResultHeader), 40U);
  EXPECT_EQ(sizeof(LockingStatements), 1744U);
  EXPECT_EQ(sizeof(ErrorKey), 384U);
  EXPECT_EQ(sizeof(DiagnosisKey), 312U);
  EXPECT_EQ(sizeof(PinAnswer), 16U);
}

TEST(Layout, TheEventRecordsAreUnchanged) {
  EXPECT_EQ(offsetof(CrashedProcess, died_at), 8U);
  EXPECT_EQ(offsetof(CrashedProcess, message), 16U);
  EXPECT_EQ(sizeof(CrashedProcess), 272U);

  EXPECT_EQ(offsetof(Spike, ended_at), 8U);
  EXPECT_EQ(offsetof(Spike, pid), 16U);
  EXPECT_EQ(offsetof(Spike, datid), 20U);
  EXPECT_EQ(offsetof(Spike, query_id), 24U);
  EXPECT_EQ(offsetof(Spike, requests), 32U);
  EXPECT_EQ(offsetof(Spike, overflows), 40U);
  EXPECT_EQ(offsetof(Spike, userid), 48U);
  EXPECT_EQ(sizeof(Spike), 56U);

  EXPECT_EQ(offsetof(Exit, exited_at), 8U);
  EXPECT_EQ(offsetof(Exit, started_at), 16U);
  EXPECT_EQ(offsetof(Exit, pid), 24U);
  EXPECT_EQ(offsetof(Exit, exit_code), 28U);
  EXPECT_EQ(offsetof(Exit, userid), 32U);
  EXPECT_EQ(offsetof(Exit, spilled_pins), 40U);
  EXPECT_EQ(offsetof(Exit, pin_release_ns), 48U);
  EXPECT_EQ(offsetof(Exit, cleanup_ns), 56U);
  EXPECT_EQ(offsetof(Exit, detach_ns), 64U);
  EXPECT_EQ(offsetof(Exit, unmap_ns), 72U);
  EXPECT_EQ(offsetof(Exit, mapped_bytes), 80U);
  EXPECT_EQ(offsetof(Exit, page_table_bytes), 88U);
  EXPECT_EQ(offsetof(Exit, backend_type), 96U);
  EXPECT_EQ(offsetof(Exit, datname), 160U);
  EXPECT_EQ(offsetof(Exit, usename), 224U);
  EXPECT_EQ(sizeof(Exit), 288U);
}

TEST(Layout, TheLimitAndPlanRecordsAreUnchanged) {
  EXPECT_EQ(sizeof(TransactionCopy), 16U);
  EXPECT_EQ(sizeof(SubtransactionOverflow), 24U);
  EXPECT_EQ(sizeof(HorizonSummary), 64U);
  EXPECT_EQ(sizeof(MultiXactSummary), 32U);
  EXPECT_EQ(sizeof(MemoryCopy), 16U);
  EXPECT_EQ(sizeof(MemorySummary), 24U);
  EXPECT_EQ(sizeof(LimitKey), 216U);
  EXPECT_EQ(sizeof(LimitState), 224U);
  EXPECT_EQ(sizeof(PlanSample), 48U);
  EXPECT_EQ(sizeof(PlanExchange), 67592U);
  EXPECT_EQ(sizeof(EventExchange), 134552U);
}

TEST(Layout, TheHistoryRecordsAreUnchanged) {
  EXPECT_EQ(offsetof(TimelineRow, duration_seconds), 8U);
  EXPECT_EQ(offsetof(TimelineRow, values), 16U);
  EXPECT_EQ(offsetof(TimelineRow, run_started_at), 104U);
  EXPECT_EQ(sizeof(TimelineRow), 112U);

  EXPECT_EQ(offsetof(BlockHeader, checksum), 4U);
  EXPECT_EQ(offsetof(BlockHeader, start), 8U);
  EXPECT_EQ(offsetof(BlockHeader, end), 16U);
  EXPECT_EQ(offsetof(BlockHeader, dropped_episodes), 24U);
  EXPECT_EQ(offsetof(BlockHeader, first_number), 32U);
  EXPECT_EQ(offsetof(BlockHeader, last_number), 40U);
  EXPECT_EQ(offsetof(BlockHeader, total_sampled_micros), 48U);
  EXPECT_EQ(sizeof(BlockHeader), 56U);
}

TEST(Layout, TheCounterIndexesAreUnchanged) {
  EXPECT_EQ(kOverflows, 1U);
  EXPECT_EQ(kStrongConflicts, 2U);
  EXPECT_EQ(kPinSpills, 3U);
  EXPECT_EQ(kDroppedSpikes, 4U);
  EXPECT_EQ(kConnects, 5U);
  EXPECT_EQ(kConnectMicros, 6U);
  EXPECT_EQ(kTransactionsWithoutStatement, 7U);
  EXPECT_EQ(kIneligibleRequestsByType, 8U);
  EXPECT_EQ(kTransactionsBySlotsNeeded, 20U);
  EXPECT_EQ(kCounterCount, 32U);
}

TEST(Layout, TheExitValueIndexesAreUnchanged) {
  EXPECT_EQ(kExitPinSpills, 1U);
  EXPECT_EQ(kPinReleaseMicros, 2U);
  EXPECT_EQ(kUnmapMicros, 3U);
  EXPECT_EQ(kUnmapsTimed, 4U);
  EXPECT_EQ(kTotalExitMicros, 5U);
  EXPECT_EQ(kFirstExitBucket, 6U);
  EXPECT_EQ(kMaxExitMicros, 49U);
}

TEST(Layout, TheConnectionValueIndexesAreUnchanged) {
  EXPECT_EQ(kSessionConnectMicros, 1U);
  EXPECT_EQ(kSessionExitMicros, 2U);
  EXPECT_EQ(kSessionSeconds, 3U);
  EXPECT_EQ(kSessionSubsecondMicros, 4U);
  EXPECT_EQ(kSessionTransactions, 5U);
  EXPECT_EQ(kSessionsWithoutTransactionCount, 6U);
  EXPECT_EQ(kUntimedExits, 7U);
  EXPECT_EQ(kOpenSessions, 8U);
  EXPECT_EQ(kLastSessionEnd, 9U);
}

TEST(Layout, TheWaitKindsAreUnchanged) {
  EXPECT_EQ(kLockWait, 1U);
  EXPECT_EQ(kPinWait, 2U);
  EXPECT_EQ(kRecoveryWait, 3U);
}

}  // namespace
}  // namespace fastpaths

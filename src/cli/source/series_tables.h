// Describes the tables in which a recording (the SQLite file of --record) stores the series of the activity
// history. board/series_records.h explains series and groups.
//
// Each series has three tables. For the errors, `error_groups` has each group once, `error_samples` has a
// group's values in one second, and `error_minutes` has them added up by the minute. The columns of a group
// are its members, in the order of visit_members().
#pragma once

#include "board/event_records.h"
#include "board/queue_records.h"
#include "board/series_format.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

struct SeriesTables {
  const char* prefix;
  const char* group_columns;
  const char* value_columns;
};

template <class Group>
constexpr SeriesTables kSeriesTables{};

template <>
inline constexpr SeriesTables kSeriesTables<BlameGroup>{
    "blame",
    "userid, datid, root_kind, flags, datname, usename, application_name, backend_type, state, wait_kind, "
    "lock_type, lock_mode, object_datid, encoding, charset, object, waits_for, waiter_userid, waiter_datid, "
    "waiter_application_name, waiter_query_key, waiter_has_query_id, pid, prepared_xid, waiter_pid, "
    "query_key, "
    "has_query_id, earlier_1, earlier_2, earlier_3, earlier_4, earlier_5, earlier_6, is_complete",
    "waited_ms, seen_at, transaction_start, activity_start, transaction_ms, activity_ms, longest_wait_ms, "
    "most_waiters, example_row"};

template <>
inline constexpr SeriesTables kSeriesTables<ErrorGroup>{
    "error",
    "userid, datid, kind, sqlstate, message, datname, usename, application_name, query_key, has_query_id, "
    "is_complete",
    "errors, seen_at"};

template <>
inline constexpr SeriesTables kSeriesTables<ClientGroup>{
    "client", "userid, datname, usename, application_name, has_application_name, client_host",
    "active_ms, idle_ms, idle_in_transaction_ms, ended_sessions, transactions, uncounted_sessions, "
    "connect_and_exit_us, most_connections"};

template <>
inline constexpr SeriesTables kSeriesTables<DiagnosisGroup>{
    "diagnosis",
    "userid, datid, statement_userid, query_key, has_query_id, cause, lock_user, root, root_name, view_oid, "
    "is_foreign_key_check, written_table, function_name, conditions, are_conditions_complete, "
    "locks_when_full, "
    "lock_holders, size_index, slots_follow_setting, max_locks, max_lock_holders, fast_path_arrays, "
    "table_bytes_per_lock, is_complete",
    "overflows, calls, calls_as_main_cause, later_overflows, peak_locks, tables_in_plan, indexes_locked, "
    "locks_of_cached_plan, locked_child_counts, example_relation, was_replanned, had_workers, seen_at"};

template <>
inline constexpr SeriesTables kSeriesTables<CounterGroup>{
    "counter", "counter, counter_index, standbys, setting", "total, maximum"};

template <>
inline constexpr SeriesTables kSeriesTables<HolderGroup>{
    "holder",
    "userid, datid, kind, flags, name, datname, usename, application_name, backend_type, pid, "
    "overflow_query_key, overflow_has_query_id, query_key, has_query_id",
    "held_seconds, seen_at, since, xmin_age, catalog_xmin_age, retained_wal_bytes, xmin_held_ms, idle_ms"};

template <>
inline constexpr SeriesTables kSeriesTables<MemoryGroup>{
    "memory",
    "userid, datid, datname, usename, application_name, backend_type, pid, is_idle, query_key, has_query_id",
    "grown_bytes, private_bytes, seen_at"};

template <>
inline constexpr SeriesTables kSeriesTables<LimitGroup>{
    "limit", "userid, datid, kind, datname, usename, application_name, query_key, has_query_id",
    "calls, temp_bytes, max_temp_bytes, seen_at"};

template <>
inline constexpr SeriesTables kSeriesTables<PlanGroup>{
    "plan",
    "userid, datid, query_id, plan_id, flags, changed_at, previous_plan_id, previous_mean_us, "
    "previous_samples, previous_flags",
    "samples, total_us, slow_calls, slow_running_calls, last_seen, first_seen_inverted, longest_running_us"};

// The columns of the table `events`. Unlike an Event, the table has a Unix time.
constexpr const char* kEventColumns =
    "at_us, kind, pid, userid, datid, query_id, query_key, encoding, charset, datname, usename, "
    "application_name, detail";

// The columns of the table `queue_processes`, after taken_us and position.
constexpr const char* kQueuedProcessColumns =
    "pid, userid, datid, query_key, has_query_id, datname, usename, application_name, backend_type, "
    "activity, "
    "activity_ms, transaction_ms, wait_ms, wait_kind, wait_event_type, wait_event, charset, waits_for, "
    "held_up_by, candidates, blocks, earlier_1, earlier_2, earlier_3, earlier_4, earlier_5, earlier_6";

// Calls visit(Group{}) for each series.
template <class Visit>
void for_each_series_type(Visit visit) {
  visit(BlameGroup{});
  visit(ErrorGroup{});
  visit(ClientGroup{});
  visit(DiagnosisGroup{});
  visit(CounterGroup{});
  visit(HolderGroup{});
  visit(MemoryGroup{});
  visit(LimitGroup{});
  visit(PlanGroup{});
}

// ---- The statements that a record refers to ----

inline void add_locking_text_keys(uint32_t userid, uint32_t datid, const LockingTextHashes& hashes,
                                  std::vector<TextKey>& keys) {
  for (const uint64_t hash : hashes) keys.push_back({userid, datid, hash});
}

// A key whose query_id_or_hash is zero stands for no statement.
inline std::vector<TextKey> text_keys_of(const BlameGroup& group) {
  std::vector<TextKey> keys{
      {group.userid, group.datid, group.statement.query_id_or_hash},
      {group.waiter_userid, group.waiter_datid, group.waiter_statement.query_id_or_hash}};
  add_locking_text_keys(group.userid, group.datid, group.locking_statements, keys);
  return keys;
}

inline std::vector<TextKey> text_keys_of(const QueuedProcess& process) {
  std::vector<TextKey> keys{{process.userid, process.datid, process.statement.query_id_or_hash}};
  add_locking_text_keys(process.userid, process.datid, process.locking_statements, keys);
  return keys;
}

inline std::vector<TextKey> text_keys_of(const ErrorGroup& group) {
  return {{group.userid, group.datid, group.statement.query_id_or_hash}};
}

inline std::vector<TextKey> text_keys_of(const DiagnosisGroup& group) {
  return {{group.session_user, group.datid, group.statement.query_id_or_hash}};
}

inline std::vector<TextKey> text_keys_of(const HolderGroup& group) {
  return {{group.userid, group.datid, group.statement.query_id_or_hash},
          {group.userid, group.datid, group.overflow_statement.query_id_or_hash}};
}

inline std::vector<TextKey> text_keys_of(const MemoryGroup& group) {
  return {{group.userid, group.datid, group.statement.query_id_or_hash}};
}

inline std::vector<TextKey> text_keys_of(const LimitGroup& group) {
  return {{group.userid, group.datid, group.statement.query_id_or_hash}};
}

inline std::vector<TextKey> text_keys_of(const PlanGroup& group) {
  const PlanKey& key = group.key;
  return {key.statement_key(), key.outline_key(), {key.userid, key.datid, group.change.previous_plan_id}};
}

inline std::vector<TextKey> text_keys_of(const ClientGroup& /*group*/) { return {}; }
inline std::vector<TextKey> text_keys_of(const CounterGroup& /*group*/) { return {}; }

}  // namespace fastpaths

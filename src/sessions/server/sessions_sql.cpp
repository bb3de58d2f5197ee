// Implements the SQL functions behind the views that show what sessions cost: pg_fast_pins, pg_fast_exits,
// pg_fast_exit_stats, pg_fast_connections and pg_fast_page_tables. They read the board, our shared memory
// segment.
//
// Each call such as rows.bigint() adds one column to the current row. A column is NULL if the call's second
// argument is false, or if the condition of the latest following_columns_null_unless() is false.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "sessions/connections.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

template <class Number>
double micros_to_ms(Number micros) {
  return static_cast<double>(micros) / 1e3;
}

// These two functions add a column that is NULL if the value is kUnknown.
void add_nanos_as_ms(Rows& rows, int64_t nanos) {
  rows.real(static_cast<double>(nanos) / 1e6, nanos != kUnknown);
}
void add_bigint_if_known(Rows& rows, int64_t value) { rows.bigint(value, value != kUnknown); }

void emit_exit(Rows& rows, const Exit& exit, const StatsPrivileges& privileges) {
  const bool may_see_process = privileges.may_see_activity_of(exit.userid);
  rows.integer(exit.pid);

  rows.following_columns_null_unless(may_see_process);
  rows.text(exit.backend_type.view());

  rows.following_columns_null_unless(privileges.may_see_names(exit.userid, exit.usename));
  rows.text(exit.datname.view());
  rows.text(exit.usename.view());

  rows.following_columns_null_unless(may_see_process);
  rows.timestamp(exit.exited_at);
  rows.real(micros_to_ms(exit.exited_at - exit.started_at));
  rows.integer(exit.exit_code);
  add_bigint_if_known(rows, exit.spilled_pins);
  add_nanos_as_ms(rows, exit.pin_release_ns);
  add_nanos_as_ms(rows, exit.cleanup_ns);
  add_nanos_as_ms(rows, exit.detach_ns);
  add_nanos_as_ms(rows, exit.unmap_ns);
  add_nanos_as_ms(rows, exit.total_ns());
  add_bigint_if_known(rows, exit.mapped_bytes);
  add_bigint_if_known(rows, exit.page_table_bytes);
  rows.emit();
}

void emit_exit_stats(Rows& rows, std::string_view backend_type, const ExitTable::Values& values) {
  if (values[kExits] == 0) return;
  const uint64_t* histogram = &values[kFirstExitBucket];
  rows.text(backend_type);
  rows.bigint(values[kExits]);
  // Without the pin tap (our callback in PrivateRefCount), spilled buffer pins are not counted.
  rows.bigint(values[kExitPinSpills], board.pin_tap_works());
  rows.real(micros_to_ms(values[kPinReleaseMicros]));
  rows.real(micros_to_ms(values[kUnmapMicros]), values[kUnmapsTimed] != 0);
  rows.real(micros_to_ms(values[kTotalExitMicros]));
  rows.real(micros_to_ms(values[kMaxExitMicros]));
  rows.real(micros_to_ms(percentile(histogram, /*fraction=*/0.5, values[kMaxExitMicros])));
  rows.real(micros_to_ms(percentile(histogram, /*fraction=*/0.99, values[kMaxExitMicros])));
  rows.timestamp(board.global_state().stats_reset.get());
  rows.emit();
}

// `is_consistent` is false if exiting backends may have been missed or counted twice. The columns that depend
// most on the open sessions are then NULL.
void emit_connection(Rows& rows, const ConnectionTable::Entry& entry, bool is_consistent,
                     const StatsPrivileges& privileges) {
  const ConnectionKey& key = entry.key;
  const ConnectionTable::Values& values = entry.values;
  // The row that combines the evicted keys has no role, and its application_name is NULL rather than empty.
  const bool has_key = key.userid != 0;
  const double session_ms =
      static_cast<double>(values[kSessionSeconds]) * 1e3 + micros_to_ms(values[kSessionSubsecondMicros]);

  rows.text(key.datname.view());
  rows.text(key.usename.view());
  rows.text(key.application_name.view(), has_key);

  rows.following_columns_null_unless(privileges.may_see_activity_of(key.userid));
  rows.text(key.client_host.view());
  rows.bigint(values[kSessionsStarted]);
  rows.bigint(values[kOpenSessions], is_consistent);
  rows.real(micros_to_ms(values[kSessionConnectMicros]));
  rows.real(micros_to_ms(values[kSessionExitMicros]), values[kUntimedExits] == 0);
  rows.real(session_ms, is_consistent);
  rows.bigint(values[kSessionTransactions], is_consistent && values[kSessionsWithoutTransactionCount] == 0);

  rows.following_columns_null_unless(true);  // every role may see the last column
  rows.timestamp(board.global_state().stats_reset.get());
  rows.emit();
}

}  // namespace

SQL_FUNCTION(pg_fast_pins_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  for_each_backend([&](uint32_t proc_number, const BackendIdentity& identity) {
    rows.integer(identity.pid);
    rows.following_columns_null_unless(board.pin_tap_works() &&
                                       privileges.may_see_activity_of(identity.userid));
    rows.bigint(count_of_backend(board.backend_entry(proc_number), identity, kPinSpills));
    rows.emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_exits_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  // A statistics reset does not clear the ring of recent exits, so the exits from before the reset are
  // skipped here.
  const Timestamp stats_reset = board.global_state().stats_reset.get();
  constexpr uint64_t kFirstSequenceNumber = 1;
  board.recent_exits().for_each(kFirstSequenceNumber, [&](const Exit& exit) {
    if (exit.exited_at >= stats_reset) emit_exit(rows, exit, privileges);
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_exit_stats_v1) {
  Rows rows(fcinfo);
  const ExitTable table = board.global_state().exit_stats.in_epoch(board.epoch());
  auto* entries = allocate<ExitTable::Entry>(kMaxExitBackendTypes);
  size_t count = 0;
  table.for_each(
      [&](const ExitTable::Entry& entry, ExitTable::CellRef /*cell*/) { entries[count++] = entry; });
  // One backend type can occupy several cells of the table.
  count = merge_entries<ExitTable>(entries, count);

  for (size_t i = 0; i < count; ++i) emit_exit_stats(rows, entries[i].key.view(), entries[i].values);
  // The backend types that did not fit into the table share a row whose type is NULL.
  emit_exit_stats(rows, {}, table.remainder());
  return Rows::done();
}

SQL_FUNCTION(pg_fast_connections_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  // There can be an entry for each key of the table, one for each open session, and one for the evicted keys.
  auto* entries = allocate<ConnectionTable::Entry>(kMaxConnectionKeys + board.sizes().backend_entries + 1);
  const ConnectionSums sums = read_connections(board, entries, GetCurrentTimestamp());
  for (size_t i = 0; i < sums.count; ++i) emit_connection(rows, entries[i], sums.is_consistent, privileges);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_page_tables_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const auto ignore_wait = [](uint32_t /*proc_number*/) { return Wait{}; };
  for_each_server_process(ignore_wait, [&](const Process& process) {
    platform::ProcessMemory memory{};
    if (privileges.may_see_activity_of(process.identity.userid))
      memory = platform::process_memory(process.pid);
    rows.integer(process.pid);
    rows.bigint(memory.shared_bytes.value_or(0), memory.shared_bytes.has_value());
    rows.bigint(memory.page_table_bytes.value_or(0), memory.page_table_bytes.has_value());
    rows.emit();
  });
  return Rows::done();
}

}  // namespace fastpaths

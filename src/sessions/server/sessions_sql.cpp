// The views of pins and exits.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "sessions/connections.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

void emit_exit_stats(Rows& rows, std::string_view backend_type, const ExitTable::Values& values) {
  if (values[kExits] == 0) return;
  const auto ms = [&](ExitValue which) { return static_cast<double>(values[which]) / 1e3; };
  const auto percentile_ms = [&](double fraction) {
    return percentile(&values[kFirstBucket], fraction, values[kMaxTime]) / 1e3;
  };
  rows.text(backend_type).bigint(values[kExits]).bigint(values[kExitPinSpills], board.pin_tap_works());
  rows.real(ms(kPinReleaseTime)).real(ms(kUnmapTime), values[kUnmapsTimed] != 0).real(ms(kTotalTime));
  rows.real(ms(kMaxTime)).real(percentile_ms(0.5)).real(percentile_ms(0.99));
  rows.timestamp(board.shared().stats_reset.get()).emit();
}

}  // namespace

SQL_FUNCTION(pg_fast_pins_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  for_each_backend([&](uint32_t proc_number, const BackendIdentity& owner) {
    rows.integer(owner.pid).only_if(board.pin_tap_works() && privileges.may_see(owner.userid));
    rows.bigint(count_of_backend(board.backend_entry(proc_number), owner, kPinSpills)).emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_exits_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const Timestamp reset = board.shared().stats_reset.get();
  board.recent_events().exits.ring().for_each(1, [&](const Exit& exit) {
    if (exit.exited_at < reset) return;
    const bool visible = privileges.may_see(exit.userid);
    rows.integer(exit.pid).only_if(visible).text(exit.backend_type.view());
    rows.only_if(privileges.may_see_names(exit.userid, exit.usename));
    rows.text(exit.datname.view()).text(exit.usename.view()).only_if(visible).timestamp(exit.exited_at);
    rows.real(static_cast<double>(exit.exited_at - exit.started_at) / 1e3).integer(exit.exit_code);
    rows.bigint(exit.spilled_pins, exit.spilled_pins != kUnknown);
    for (const int64_t nanos :
         {exit.pin_release_ns, exit.cleanup_ns, exit.detach_ns, exit.unmap_ns, exit.total_ns()})
      rows.real(static_cast<double>(nanos) / 1e6, nanos != kUnknown);
    for (const int64_t bytes : {exit.mapped_bytes, exit.page_table_bytes})
      rows.bigint(bytes, bytes != kUnknown);
    rows.emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_exit_stats_v1) {
  Rows rows(fcinfo);
  const ExitTable table = board.shared().exit_stats.at(board.epoch());
  auto* entries = allocate<ExitTable::Entry>(kExitTypes);
  size_t count = 0;
  table.for_each(
      [&](const ExitTable::Entry& entry, ExitTable::CellRef /*place*/) { entries[count++] = entry; });
  count = merge_entries<ExitTable>(entries, count);
  for (size_t i = 0; i < count; ++i) emit_exit_stats(rows, entries[i].key.view(), entries[i].values);
  emit_exit_stats(rows, {}, table.remainder());
  return Rows::done();
}

// pg_fast_connections and pg_fast_page_tables: what connections cost, and will.

SQL_FUNCTION(pg_fast_connections_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  auto* entries = allocate<ConnectionTable::Entry>(kMaxConnectionKeys + board.sizes().backend_entries + 1);
  const auto [count, has_sessions] = read_connections(board, entries, GetCurrentTimestamp());
  for (const auto* entry = entries; entry != entries + count; ++entry) {
    const ConnectionKey& key = entry->key;
    const ConnectionTable::Values& values = entry->values;
    const auto ms = [&](ConnectionValue which) { return static_cast<double>(values[which]) / 1e3; };
    rows.text(key.datname.view()).text(key.usename.view()).text(key.application_name.view(), key.userid != 0);
    rows.only_if(privileges.may_see(key.userid)).text(key.client_host.view());
    rows.bigint(values[kConnected]).bigint(values[kOpenSessions], has_sessions);
    rows.real(ms(kConnectTime)).real(ms(kExitTime), values[kUntimedExits] == 0);
    rows.real(static_cast<double>(values[kSessionSeconds]) * 1e3 + ms(kSessionTime), has_sessions);
    rows.bigint(values[kSessionTransactions], has_sessions && values[kUncountedSessions] == 0);
    rows.only_if(true).timestamp(board.shared().stats_reset.get()).emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_page_tables_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  for_each_child([](uint32_t /*slot*/) { return Wait{}; },
                 [&](const Process& process) {
                   const auto memory = privileges.may_see(process.owner.userid)
                                           ? platform::process_memory(process.pid)
                                           : platform::ProcessMemory{};
                   rows.integer(process.pid);
                   for (const std::optional<int64_t>& bytes : {memory.shared_bytes, memory.page_table_bytes})
                     rows.bigint(bytes.value_or(0), bytes.has_value());
                   rows.emit();
                 });
  return Rows::done();
}

}  // namespace fastpaths

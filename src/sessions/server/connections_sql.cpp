// pg_fast_connections and pg_fast_page_tables: what connections cost, and will.
#include "sessions/connections.h"

#include "extension/core/sql_function.h"
#include "titles/processes.h"

namespace fastpaths {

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

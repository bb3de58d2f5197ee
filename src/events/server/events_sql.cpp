// The SQL function pg_fast_events(), which lists what has changed the server.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/encodings.h"

namespace fastpaths {

// Every role may know that the server has started, stopped, crashed or reloaded, but not the details.
SQL_FUNCTION(pg_fast_events_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data =
      read_history_data(window_from_arguments(fcinfo), block_type_mask({kEventBlock, kTextBlock}));
  for (const Event& event : data.events) {
    const bool may_see = privileges.may_see_activity_of(event.userid);
    if (!may_see && !is_server_event(event.kind)) continue;
    std::string_view detail;
    if (may_read_statements_of(event.userid)) detail = statement_text_in(data, event.text_key());
    if (detail.empty()) detail = to_database_encoding(event.detail, static_cast<int>(event.encoding));

    rows.timestamp(event.at).text(event_kind_name(event.kind));
    rows.following_columns_null_unless(may_see);
    rows.integer(event.pid, event.pid != 0).text(event.datname).text(event.usename);
    rows.text(event.application_name, !event.usename.empty()).query_id(event.query_id).text(detail).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

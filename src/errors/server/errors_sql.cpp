// The SQL function pg_fast_errors(), which counts the errors of each second by their kind and statement.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_errors_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data =
      read_history_data(window_from_arguments(fcinfo), block_type_mask({kErrorBlock, kTextBlock}));
  for (const Series<ErrorGroup>::Sample& sample : data.errors.samples) {
    CHECK_FOR_INTERRUPTS();
    const ErrorGroup& group = data.errors.group_of(sample);
    if (!privileges.may_see_activity_of(group.userid)) continue;
    std::string_view query;
    if (may_read_statements_of(group.userid))
      query = statement_text_in(data, {group.userid, group.datid, group.statement.query_id_or_hash});

    // An application name can be empty, so it is NULL only if the group has been shortened.
    const bool has_application_name = !group.application_name.empty() || group.is_complete != 0;
    rows.timestamp(sample.start()).integer(static_cast<int32_t>(sample.duration_seconds));
    rows.text(group.sqlstate).text(group.message).text(group.datname).text(group.usename);
    rows.text(group.application_name, has_application_name);
    rows.query_id(group.statement.query_id()).text(query).bigint(sample.values[kErrorCount]).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

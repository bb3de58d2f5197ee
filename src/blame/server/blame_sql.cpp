// The SQL function pg_fast_blame(), which says for each second which root blocker caused how much waiting.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/encodings.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_blame_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data =
      read_history_data(window_from_arguments(fcinfo), block_type_mask({kBlameBlock, kTextBlock}));

  // The history keeps more about a root than this function shows, so several of its groups can make one row.
  struct BlameRow {
    const Series<BlameGroup>::Sample* sample;
    uint64_t ms;
  };
  const auto key_of = [&](const Series<BlameGroup>::Sample& sample) {
    const BlameGroup& group = data.blame.group_of(sample);
    return std::tuple(sample.start_second, sample.duration_seconds, group.pid, group.prepared_xid,
                      group.userid, group.datid, group.application_name, group.state,
                      group.statement.query_id_or_hash, group.object_datid, group.waits_for);
  };
  TempVector<BlameRow> blame_rows;
  TempMap<decltype(key_of({})), size_t> row_indexes;
  for (const Series<BlameGroup>::Sample& sample : data.blame.samples) {
    CHECK_FOR_INTERRUPTS();
    if (!privileges.may_see_activity_of(data.blame.group_of(sample).userid)) continue;
    const auto [entry, is_new] = row_indexes.try_emplace(key_of(sample), blame_rows.size());
    if (is_new) blame_rows.push_back({&sample, /*ms=*/0});
    blame_rows[entry->second].ms += sample.values[kBlamedMs];
  }

  for (const auto& [sample, ms] : blame_rows) {
    const BlameGroup& group = data.blame.group_of(*sample);
    std::string_view query;
    if (may_read_statements_of(group.userid))
      query = statement_text_in(data, {group.userid, group.datid, group.statement.query_id_or_hash});
    // An ordinary role must not learn the names of relations in other databases.
    std::string_view waits_for;
    if (privileges.may_see_all() || group.object_datid == MyDatabaseId || group.object_datid == InvalidOid)
      waits_for = to_database_encoding(group.waits_for, static_cast<int>(group.encoding));

    // Like pg_blocking_pids(), this shows a prepared transaction as pid 0.
    const bool is_prepared = group.root_kind == kPreparedRoot;
    rows.timestamp(sample->start()).integer(static_cast<int32_t>(sample->duration_seconds));
    rows.integer(group.pid, /*has_value=*/group.pid != 0 || is_prepared);
    if (is_prepared) {
      rows.text(get_database_name(group.datid)).text(GetUserNameFromId(group.userid, /*noerr=*/true));
    } else {
      rows.text(group.datname).text(group.usename);
    }
    rows.text(group.application_name, /*has_value=*/!group.backend_type.empty()).text(group.state);
    rows.query_id(group.statement.query_id()).text(query).text(waits_for);
    rows.real(static_cast<double>(ms)).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

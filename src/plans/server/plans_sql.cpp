// The SQL function pg_fast_plans(), which adds up the plan samples of a window by statement and plan.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_plans_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data =
      read_history_data(window_from_arguments(fcinfo), block_type_mask({kPlanBlock, kTextBlock}));

  TempMap<std::pair<TextKey, uint64_t>, SeriesValues> totals;
  for (const Series<PlanGroup>::Sample& sample : data.plans.samples) {
    CHECK_FOR_INTERRUPTS();
    const PlanKey& key = data.plans.group_of(sample).key;
    if (privileges.may_see_activity_of(key.userid))
      Series<PlanGroup>::add_to_total(sample, totals[{key.statement_key(), key.plan_id}]);
  }

  for (const auto& [key, values] : totals) {
    const auto& [statement, plan_id] = key;
    // Whoever can guess an outline can compute its id, so the id is as private as the outline.
    const bool may_read = may_read_statements_of(statement.userid);
    const TextKey outline{statement.userid, statement.datid, plan_id};
    const uint64_t samples = values[kPlanSamples];
    rows.oid(statement.datid).oid(statement.userid).query_id(statement.query_id_or_hash);
    rows.text(may_read ? statement_text_in(data, statement) : "");
    rows.query_id(may_read ? plan_id : 0).text(may_read ? statement_text_in(data, outline) : "");
    rows.timestamp(kMaxTimestamp - static_cast<Timestamp>(values[kPlanFirstSeenInverted]));
    rows.timestamp(static_cast<Timestamp>(values[kPlanLastSeen])).bigint(samples);
    rows.real(
        static_cast<double>(values[kPlanMicros]) / 1e3 / static_cast<double>(std::max<uint64_t>(samples, 1)),
        samples != 0);
    rows.emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

// pg_fast_advice() and pg_fast_lock_advice.
#include "advice/server/lock_advice.h"
#include "advice/server/session_advice.h"
#include "extension/core/sql_function.h"

namespace fastpaths {
namespace {

// A NULL is no bound.
Timestamp start_of_window(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) return DT_NOBEGIN;
  const Timestamp now = GetCurrentTimestamp();
  const Timestamp since = DatumGetTimestampTz(
      DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(0)));
  if (since >= now)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"since\" must be a positive interval"),
            errhint("It says how far to look back, as in '15 minutes'."));
  return since;
}

Rows& add_count(Rows& rows, std::optional<uint64_t> count) {
  return rows.bigint(count.value_or(0), count.has_value());
}

}  // namespace

SQL_FUNCTION(pg_fast_advice_v1) {
  Rows rows(fcinfo);
  const WindowTotals recent(start_of_window(fcinfo));
  Vector<Advice> all;
  add_lock_advice(recent, all);
  add_other_advice(recent, all);
  all.sort(is_worse);
  for (const Advice& advice : all) {
    rows.text(kSeverityNames[static_cast<size_t>(advice.severity)]).text(advice.kind).text(advice.object);
    rows.query_id(advice.query_id).text(advice.query);
    add_count(add_count(rows, advice.calls), advice.overflows);
    rows.real(static_cast<double>(advice.waited_ms.value_or(0)), advice.waited_ms.has_value());
    rows.text(advice.words.advice).text(advice.words.fix).emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_advice_v1) {
  Rows rows(fcinfo);
  Vector<Advice> all;
  add_lock_advice(WindowTotals(DT_NOBEGIN), all);
  all.sort(is_worse);
  for (const Advice& advice : all)
    add_count(rows.text(advice.kind).text(advice.object), advice.overflows).text(advice.words.advice).emit();
  return Rows::done();
}

}  // namespace fastpaths

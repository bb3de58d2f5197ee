// Defines the SQL functions pg_fast_advice() and pg_fast_lock_advice(). The second returns only the rows
// about locks, has fewer columns, and always covers the time since our statistics were last reset.
#include "advice/server/lock_advice.h"
#include "advice/server/session_advice.h"
#include "extension/core/sql_function.h"

namespace fastpaths {
namespace {

// Subtracts the interval argument from the current time. NULL means that there is no limit.
Timestamp window_start_from_argument(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) return DT_NOBEGIN;
  const Timestamp now = GetCurrentTimestamp();
  const Timestamp since = DatumGetTimestampTz(
      DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(0)));
  if (since >= now) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"since\" must be a positive interval"),
            errhint("It says how far to look back, as in '15 minutes'."));
  }
  return since;
}

void add_nullable_bigint(Rows& rows, std::optional<uint64_t> value) {
  rows.bigint(value.value_or(0), value.has_value());
}

}  // namespace

SQL_FUNCTION(pg_fast_advice_v1) {
  Rows rows(fcinfo);
  const WindowTotals totals(window_start_from_argument(fcinfo));
  Vector<Advice> advice_rows;
  add_lock_advice(totals, advice_rows);
  add_session_advice(totals, advice_rows);
  advice_rows.sort(is_worse);
  for (const Advice& advice : advice_rows) {
    rows.text(kSeverityNames[static_cast<size_t>(advice.severity)]);
    rows.text(advice.kind);
    rows.text(advice.object);
    rows.query_id(advice.query_id);
    rows.text(advice.query);
    add_nullable_bigint(rows, advice.calls);
    add_nullable_bigint(rows, advice.overflows);
    rows.real(static_cast<double>(advice.waited_ms.value_or(0)), advice.waited_ms.has_value());
    rows.text(advice.text.advice);
    rows.text(advice.text.fix);
    rows.emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_lock_advice_v1) {
  Rows rows(fcinfo);
  const WindowTotals totals(DT_NOBEGIN);
  Vector<Advice> advice_rows;
  add_lock_advice(totals, advice_rows);
  advice_rows.sort(is_worse);
  for (const Advice& advice : advice_rows) {
    rows.text(advice.kind);
    rows.text(advice.object);
    add_nullable_bigint(rows, advice.overflows);
    rows.text(advice.text.advice);
    rows.emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

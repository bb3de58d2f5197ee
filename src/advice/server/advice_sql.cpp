// Defines the SQL functions pg_fast_advice() and pg_fast_lock_advice(). The second returns only the rows
// about locks, has fewer columns, and always covers the time since our statistics were last reset.
#include "advice/all_advice.h"
#include "advice/server/evidence_gatherer.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "history/server/stored_text.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// Applies the privileges of the current role, and adds the details that this database's catalogs have.
class SqlAdviceReader final : public AdviceReader {
 public:
  const char* time_text(Timestamp time) const override {
    return pstrdup(timestamptz_to_str(time / kMicrosPerSecond * kMicrosPerSecond));
  }

  std::string_view convert(std::string_view text, uint32_t encoding,
                           std::string_view /*charset*/) const override {
    return to_database_encoding(text, static_cast<int>(encoding));
  }

  bool may_see_all() const override { return privileges_.may_see_all(); }
  bool may_see_activity_of(uint32_t role) const override { return privileges_.may_see_activity_of(role); }
  bool may_read_statements_of(uint32_t role) const override { return may_see_all() || role == GetUserId(); }
  bool may_see_names_in(uint32_t database) const override {
    return may_see_all() || database == MyDatabaseId || database == InvalidOid;
  }

  std::optional<Finding> make_finding(const DiagnosisKey& key,
                                      const DiagnosisTable::Values& values) override {
    return gatherer_.make_finding(key, values);
  }
  IndexUsage index_usage(const Finding& finding) override { return gatherer_.index_usage(finding); }

 private:
  StatsPrivileges privileges_;
  EvidenceGatherer gatherer_;
};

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

LiveAdviceRequest request_for(Window window) {
  LiveAdviceRequest request{};
  request.window = window;
  request.now = GetCurrentTimestamp();
  request.hidden_texts = texts_to_wipe();
  return request;
}

void add_nullable_bigint(Rows& rows, std::optional<uint64_t> value) {
  rows.bigint(value.value_or(0), value.has_value());
}

Datum emit_advice(Rows& rows, LiveAdviceRequest request) {
  SqlAdviceReader reader;
  request.reads_page_tables = reader.may_see_all();
  for (const Advice& advice : advise(read_live_advice_input(board, request), reader)) {
    rows.text(severity_name(advice.severity));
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

}  // namespace

SQL_FUNCTION(pg_fast_advice_v1) {
  Rows rows(fcinfo);
  LiveAdviceRequest request = request_for({window_start_from_argument(fcinfo), DT_NOEND});
  // A restart resets the statistics too, but what led to the restart is just what the user wants to know.
  request.starts_at_reset = board.has_been_reset() || PG_ARGISNULL(0);
  return emit_advice(rows, request);
}

SQL_FUNCTION(pg_fast_advice_between_v1) {
  Rows rows(fcinfo);
  return emit_advice(rows, request_for(window_from_arguments(fcinfo)));
}

SQL_FUNCTION(pg_fast_lock_advice_v1) {
  Rows rows(fcinfo);
  LiveAdviceRequest request = request_for({DT_NOBEGIN, DT_NOEND});
  request.starts_at_reset = true;
  SqlAdviceReader reader;
  for (const Advice& advice : advise_on_locks(read_live_advice_input(board, request), reader)) {
    rows.text(advice.kind);
    rows.text(advice.object);
    add_nullable_bigint(rows, advice.overflows);
    rows.text(advice.text.advice);
    rows.emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

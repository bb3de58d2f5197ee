// How every SQL function emits its rows.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// The result of a set-returning function: give each row's columns in order, then emit(). What is allocated
// for a row is freed when it is emitted.
class Rows {
 public:
  explicit Rows(FunctionCallInfo fcinfo);

  // Until the end of the row, or the next call, columns are NULL unless `known`.
  Rows& only_if(bool known) {
    known_ = known;
    return *this;
  }

  Rows& datum(Oid type, Datum value, bool known = true);
  Rows& boolean(bool value) { return datum(BOOLOID, BoolGetDatum(value)); }
  Rows& integer(int32_t value, bool known = true) { return datum(INT4OID, Int32GetDatum(value), known); }
  Rows& bigint(uint64_t value, bool known = true) {
    return datum(INT8OID, Int64GetDatum(static_cast<int64>(value)), known);
  }
  Rows& real(double value, bool known = true) { return datum(FLOAT8OID, Float8GetDatum(value), known); }

  // For these, zero or empty is NULL.
  Rows& oid(Oid value) { return datum(OIDOID, ObjectIdGetDatum(value), OidIsValid(value)); }
  Rows& query_id(uint64_t value) { return bigint(value, value != 0); }
  Rows& timestamp(Timestamp value) { return datum(TIMESTAMPTZOID, TimestampTzGetDatum(value), value != 0); }
  Rows& text(std::string_view value) { return text(value, !value.empty()); }

  Rows& text(const char* value) { return text(value != nullptr ? std::string_view(value) : ""); }

  // Bytes that are not valid in this database's encoding become question marks.
  Rows& text(std::string_view value, bool known);

  Rows& integers(const Vector<int32_t>& values);

  // requests, fastpath, overflows, strong_conflicts
  Rows& lock_counters(const Counts& counts);

  void emit();

  // The function's own return value.
  static Datum done() { return 0; }

 private:
  static constexpr int kMaxColumns = 24;

  ReturnSetInfo* result_;
  MemoryContext row_memory_;
  int column_ = 0;
  bool known_ = true;
  std::array<Datum, kMaxColumns> values_{};
  std::array<bool, kMaxColumns> nulls_{};
};

}  // namespace fastpaths

// Builds the result of a set-returning SQL function. The function adds the columns of a row in order, and
// then calls emit():
//
//   Rows rows(fcinfo);
//   rows.integer(pid).text(name).emit();
//   return Rows::done();
//
// An error is raised if the columns do not match the function's SQL declaration.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

class Rows {
 public:
  explicit Rows(FunctionCallInfo fcinfo);

  // If `condition` is false, the following columns are NULL. That lasts until the next call of
  // following_columns_null_unless(), or the end of the row.
  Rows& following_columns_null_unless(bool condition) {
    forces_null_ = !condition;
    return *this;
  }

  Rows& boolean(bool value) { return add_column(BOOLOID, BoolGetDatum(value), /*has_value=*/true); }

  // These columns are NULL if `has_value` is false.
  Rows& integer(int32_t value, bool has_value = true) {
    return add_column(INT4OID, Int32GetDatum(value), has_value);
  }
  Rows& bigint(uint64_t value, bool has_value = true) {
    return add_column(INT8OID, Int64GetDatum(static_cast<int64>(value)), has_value);
  }
  Rows& real(double value, bool has_value = true) {  // the SQL type is double precision
    return add_column(FLOAT8OID, Float8GetDatum(value), has_value);
  }
  Rows& text(std::string_view value, bool has_value);

  // These columns are NULL if the value is zero, empty or a null pointer.
  Rows& oid(Oid value) { return add_column(OIDOID, ObjectIdGetDatum(value), OidIsValid(value)); }
  Rows& query_id(uint64_t value) { return bigint(value, value != 0); }
  Rows& timestamp(Timestamp value) {
    return add_column(TIMESTAMPTZOID, TimestampTzGetDatum(value), value != 0);
  }
  Rows& text(std::string_view value) { return text(value, !value.empty()); }
  Rows& text(const char* value) { return text(value != nullptr ? std::string_view(value) : ""); }

  // Adds a column of type integer[].
  Rows& integers(const Vector<int32_t>& values);

  // Adds four bigint columns that count lock requests: "requests", "fastpath", "overflows" and
  // "strong_conflicts".
  Rows& lock_counters(const Counts& counts);

  // Stores the row, frees the memory of its columns, and checks for interrupts.
  void emit();

  // The value that the SQL function must return. The server ignores it, because the rows are in a tuplestore.
  static Datum done() { return 0; }

 private:
  static constexpr int kMaxColumns = 24;

  Rows& add_column(Oid type, Datum value, bool has_value);

  ReturnSetInfo* result_;
  MemoryContext row_context_;
  int column_count_ = 0;  // how many columns have been added to the current row
  bool forces_null_ = false;
  std::array<Datum, kMaxColumns> values_{};
  std::array<bool, kMaxColumns> nulls_{};
};

}  // namespace fastpaths

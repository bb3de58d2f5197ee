// How every SQL function is declared, emits its rows, and decides what the caller may see.
#pragma once

#include "server/backend/attach.h"
#include "server/pg/containers.h"

// Symbols carry the version of their SQL signature, so that an older script keeps working on this library.
#define SQL_FUNCTION(name)                                                                               \
  static Datum name##_body(FunctionCallInfo fcinfo);                                                     \
  extern "C" {                                                                                           \
  PGDLLEXPORT Datum name(FunctionCallInfo fcinfo) { return enter_function(#name, name##_body, fcinfo); } \
  PG_FUNCTION_INFO_V1(name);                                                                             \
  }                                                                                                      \
  static Datum name##_body(FunctionCallInfo fcinfo)

namespace fastpaths {

// Runs a function's body in the preloaded copy of the library, or raises an error if there is none.
Datum enter_function(const char* name, PGFunction body, FunctionCallInfo fcinfo);

// Calls visit(index, owner) for each slot that has an owner.
template <class Visit>
void for_each_owner(Visit visit) {
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    if (const Owner owner = board.slot(slot).owner.get(); owner.pid != 0) visit(slot, owner);
}

// The rule of pg_stat_activity.
class Viewer {
 public:
  Viewer() : sees_all_(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)) {}
  bool sees_all() const { return sees_all_; }
  bool sees(uint64_t role) const {
    return sees_all_ || has_privs_of_role(GetUserId(), static_cast<Oid>(role));
  }

  // The names of a session are public. Those of a login that has not succeeded are only what somebody typed.
  bool sees_names(uint64_t role, const Name& usename) const {
    return sees_all_ || role != InvalidOid || usename.empty();
  }

 private:
  bool sees_all_;
};

// The result of a set-returning function: give each row's columns in order, then emit(). Columns beyond those
// that the installed script declares are dropped. What is allocated for a row is freed when it is emitted.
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

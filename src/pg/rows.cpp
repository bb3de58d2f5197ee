// Turns C++ values into Datums, checks them against the function's declared columns, and stores each row in
// the function's tuplestore.
#include "pg/rows.h"

namespace fastpaths {
namespace {

[[noreturn]] void report_column_mismatch() {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the SQL objects of pg_fastpaths do not match its loaded library"),
          errhint("Restart the server to load the installed library."));
  pg_unreachable();
}

// Text from our shared memory may have been truncated in the middle of a character, or may come from a
// database with another encoding. Each byte that is not valid in this database's encoding becomes a question
// mark.
void replace_invalid_bytes(char* bytes, int length) {
  const int encoding = GetDatabaseEncoding();
  int valid_length = pg_encoding_verifymbstr(encoding, bytes, length);
  while (valid_length < length) {
    bytes[valid_length] = '?';
    valid_length += pg_encoding_verifymbstr(encoding, bytes + valid_length, length - valid_length);
  }
}

}  // namespace

Rows::Rows(FunctionCallInfo fcinfo) : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
  InitMaterializedSRF(fcinfo, /*flags=*/0);
  row_context_ = AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths row", ALLOCSET_DEFAULT_SIZES);
}

Rows& Rows::add_column(Oid type, Datum value, bool has_value) {
  const int column = column_count_;
  const bool column_exists = column < result_->setDesc->natts && column < kMaxColumns;
  if (!column_exists || TupleDescAttr(result_->setDesc, column)->atttypid != type) report_column_mismatch();
  values_[column] = value;
  nulls_[column] = !has_value || forces_null_;
  ++column_count_;
  return *this;
}

Rows& Rows::text(std::string_view value, bool has_value) {
  if (!has_value || forces_null_) return add_column(TEXTOID, /*value=*/0, /*has_value=*/false);
  const int length = static_cast<int>(value.size());
  void* varlena = MemoryContextAlloc(row_context_, VARHDRSZ + length);
  SET_VARSIZE(varlena, VARHDRSZ + length);
  value.copy(VARDATA(varlena), length);
  replace_invalid_bytes(VARDATA(varlena), length);
  return add_column(TEXTOID, PointerGetDatum(varlena), /*has_value=*/true);
}

Rows& Rows::integers(const Vector<int32_t>& values) {
  if (forces_null_) return add_column(INT4ARRAYOID, /*value=*/0, /*has_value=*/false);
  MemoryContext old_context = MemoryContextSwitchTo(row_context_);
  auto* elements = allocate<Datum>(values.size());
  for (size_t i = 0; i < values.size(); ++i) elements[i] = Int32GetDatum(values[i]);
  ArrayType* array = construct_array(elements, static_cast<int>(values.size()), INT4OID, sizeof(int32),
                                     /*elmbyval=*/true, TYPALIGN_INT);
  MemoryContextSwitchTo(old_context);
  return add_column(INT4ARRAYOID, PointerGetDatum(array), /*has_value=*/true);
}

Rows& Rows::lock_counters(const Counts& counts) {
  bigint(counts.requests());
  bigint(counts[kFastPathGrants]);
  bigint(counts[kOverflows]);
  bigint(counts[kStrongConflicts]);
  return *this;
}

void Rows::emit() {
  if (column_count_ < result_->setDesc->natts) report_column_mismatch();
  tuplestore_putvalues(result_->setResult, result_->setDesc, values_.data(), nulls_.data());
  MemoryContextReset(row_context_);
  column_count_ = 0;
  forces_null_ = false;
  CHECK_FOR_INTERRUPTS();
}

}  // namespace fastpaths

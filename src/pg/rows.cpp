// See rows.h.
#include "pg/rows.h"

namespace fastpaths {
namespace {

[[noreturn]] void reject_declaration() {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the SQL objects of pg_fastpaths do not match its loaded library"),
          errhint("Restart the server to load the installed library."));
  pg_unreachable();
}

}  // namespace

Rows::Rows(FunctionCallInfo fcinfo) : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
  InitMaterializedSRF(fcinfo, 0);
  row_memory_ = AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths row", ALLOCSET_DEFAULT_SIZES);
}

Rows& Rows::datum(Oid type, Datum value, bool known) {
  const int column = column_++;
  if (column >= result_->setDesc->natts || column >= kMaxColumns ||
      TupleDescAttr(result_->setDesc, column)->atttypid != type)
    reject_declaration();
  values_[column] = value;
  nulls_[column] = !known || !known_;
  return *this;
}

Rows& Rows::text(std::string_view value, bool known) {
  if (!known || !known_) return datum(TEXTOID, 0, false);
  const int length = static_cast<int>(value.size());
  void* result = MemoryContextAlloc(row_memory_, VARHDRSZ + length);
  SET_VARSIZE(result, VARHDRSZ + length);
  char* bytes = VARDATA(result);
  value.copy(bytes, length);
  for (int at = 0; (at += pg_encoding_verifymbstr(GetDatabaseEncoding(), bytes + at, length - at)) < length;)
    bytes[at] = '?';
  return datum(TEXTOID, PointerGetDatum(result));
}

Rows& Rows::integers(const Vector<int32_t>& values) {
  if (!known_) return datum(INT4ARRAYOID, 0, false);
  MemoryContext caller = MemoryContextSwitchTo(row_memory_);
  auto* datums = allocate<Datum>(values.size());
  std::transform(values.begin(), values.end(), datums, [](int32_t value) { return Int32GetDatum(value); });
  ArrayType* array =
      construct_array(datums, static_cast<int>(values.size()), INT4OID, sizeof(int32), true, TYPALIGN_INT);
  MemoryContextSwitchTo(caller);
  return datum(INT4ARRAYOID, PointerGetDatum(array));
}

Rows& Rows::lock_counters(const Counts& counts) {
  return bigint(counts.requests())
      .bigint(counts[kFastpath])
      .bigint(counts[kOverflows])
      .bigint(counts[kStrongConflicts]);
}

void Rows::emit() {
  if (column_ < result_->setDesc->natts) reject_declaration();
  tuplestore_putvalues(result_->setResult, result_->setDesc, values_.data(), nulls_.data());
  MemoryContextReset(row_memory_);
  column_ = 0;
  known_ = true;
  CHECK_FOR_INTERRUPTS();
}

}  // namespace fastpaths

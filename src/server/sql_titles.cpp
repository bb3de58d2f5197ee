// pg_fast_titles() and pg_fast_title_history().
#include "core/processes.h"
#include "core/procfs.h"
#include "server/rows.h"
#include "server/waits.h"

namespace fastpaths {
namespace {

// Finding blockers takes every partition of the lock table. Beyond this many waiters we use the collector's
// lists.
constexpr int kMaxBlockerSearches = 32;

// Null if unknown.
ArrayType* blockers_of(const Process& process, int& searches_left) {
  if (process.wait.on_lock == 0) return construct_empty_array(INT4OID);
  if (searches_left-- > 0) return blocking_pids(process.pid);
  Blockers mirrored;
  if (!mirrored_blockers(board, process, GetCurrentTimestamp(), mirrored) || mirrored.count > kMaxBlockers)
    return nullptr;
  std::array<Datum, kMaxBlockers> pids{};
  for (uint32_t i = 0; i < mirrored.count; ++i) pids[i] = Int32GetDatum(mirrored.pids[i]);
  return construct_array(pids.data(), static_cast<int>(mirrored.count), INT4OID, sizeof(int32), true,
                         TYPALIGN_INT);
}

}  // namespace

SQL_FUNCTION(pg_fast_titles_v1) {
  Rows rows(fcinfo);
  const Viewer viewer;
  int searches_left = kMaxBlockerSearches;

  const size_t capacity = max_children(board);
  auto* children = allocate<int32_t>(capacity);
  const size_t count = IsUnderPostmaster ? list_children(PostmasterPid, children, capacity) : 0;

  for_each_process(board, children, count, read_wait, [&](const Process& process) {
    const Owner& owner = process.owner;
    const bool visible = viewer.sees(owner.userid);
    const ArrayType* blockers = visible ? blockers_of(process, searches_left) : nullptr;
    rows.integer(process.pid).only_if(visible).text(owner.backend_type.view()).only_if(true);
    rows.text(owner.datname.view())
        .text(owner.usename.view())
        .text(owner.application_name.view(), process.attached);
    rows.only_if(visible).text(owner.client.view()).text(process.title()).text(process.activity());
    rows.timestamp(process.newest.since).text(process.wait.event_type.view()).text(process.wait.event.view());
    rows.query_id(process.newest.query_id)
        .datum(INT4ARRAYOID, PointerGetDatum(blockers), blockers != nullptr)
        .emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_title_history_v1) {
  Rows rows(fcinfo);
  const Viewer viewer;
  auto* scratch = allocate<Title>(board.sizes().history_size);
  for_each_owner([&](uint32_t slot, const Owner& owner) {
    if ((!PG_ARGISNULL(0) && owner.pid != PG_GETARG_INT32(0)) || !viewer.sees(owner.userid)) return;
    for_each_title(board, slot, owner, scratch, [&](uint64_t number, const Title& title, int64_t duration) {
      rows.integer(owner.pid).bigint(number).timestamp(title.since);
      rows.real(static_cast<double>(duration) / 1e3, duration != kUnknown);
      rows.text(title.activity.view()).query_id(title.query_id).emit();
    });
  });
  return Rows::done();
}

}  // namespace fastpaths

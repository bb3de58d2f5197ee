// pg_fast_titles() and pg_fast_title_history().
#include "board/processes.h"
#include "server/pg/lock_queues.h"
#include "server/pg/waits.h"
#include "server/sql/function.h"

namespace fastpaths {
namespace {

// Looks at the lock table only if somebody waits, and then once.
class BlockerLists {
 public:
  // An int[], which lasts until the next call.
  Datum of(const Process& process) {
    if (last_ != nullptr) pfree(last_);
    pids_.resize(0);
    datums_.resize(0);
    if (process.wait.on_lock != 0) {
      if (!queues_) queues_.emplace();
      queues_->find_blockers(process.slot, process.pid, pids_);
    }
    for (const int32_t pid : pids_) datums_.push_back(Int32GetDatum(pid));
    last_ = construct_array(datums_.data(), static_cast<int>(datums_.size()), INT4OID, sizeof(int32), true,
                            TYPALIGN_INT);
    return PointerGetDatum(last_);
  }

 private:
  std::optional<LockQueues> queues_;
  Vector<int32_t> pids_;
  Vector<Datum> datums_;
  ArrayType* last_ = nullptr;
};

}  // namespace

SQL_FUNCTION(pg_fast_titles_v1) {
  Rows rows(fcinfo);
  const Viewer viewer;
  BlockerLists blockers;
  auto* waits = allocate<Wait>(board.sizes().slots);
  read_waits(board, waits);

  const size_t capacity = max_children(board);
  auto* children = allocate<int32_t>(capacity);
  const size_t count = IsUnderPostmaster ? platform::list_children(PostmasterPid, children, capacity) : 0;

  const auto wait_of = [&](uint32_t slot) { return waits[slot]; };
  for_each_process(board, children, count, wait_of, [&](const Process& process) {
    const Owner& owner = process.owner;
    const bool visible = viewer.sees(owner.userid);
    rows.integer(process.pid).only_if(visible).text(owner.backend_type.view());
    rows.only_if(viewer.sees_names(owner.userid, owner.usename));
    rows.text(owner.datname.view())
        .text(owner.usename.view())
        .text(owner.application_name.view(), process.attached);
    rows.only_if(visible).text(owner.client.view()).text(process.title()).text(process.activity());
    rows.timestamp(process.newest.since).text(process.wait.event_type.view()).text(process.wait.event.view());
    rows.query_id(process.newest.query_id).datum(INT4ARRAYOID, visible ? blockers.of(process) : 0).emit();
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

// pg_fast_titles() and pg_fast_title_history().
#include "extension/core/sql_function.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// Looks at the lock table only if somebody waits, and then once.
class BlockerLists {
 public:
  // It lasts until the next call.
  const Vector<int32_t>& of(const Process& process) {
    pids_.resize(0);
    if (process.wait.kind != kLockWait) return pids_;
    if (!queues_) queues_.emplace(LockQueues::kQueuesOnly);
    queues_->find_blockers(process.proc_number, process.pid, blockers_);
    for (const LockQueues::Blocker& blocker : blockers_) pids_.push_back(blocker.pid);
    return pids_;
  }

 private:
  std::optional<LockQueues> queues_;
  Vector<LockQueues::Blocker> blockers_;
  Vector<int32_t> pids_;
};

// For one that has a later title than its wait.
void catch_up(Process& process) {
  Title title{};
  Wait wait{};
  const bool held_still = read_title_and_wait(board, process.proc_number, process.owner, title, wait);
  if (held_still) process.newest = title;
  process.wait = held_still ? wait : Wait{};
  compose_title(board, process);
}

}  // namespace

SQL_FUNCTION(pg_fast_titles_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  BlockerLists blockers;
  auto* waits = allocate<Wait>(board.sizes().backend_entries);
  read_waits(board, waits);

  const Vector<int32_t> hidden;
  const auto wait_of = [&](uint32_t proc_number) { return waits[proc_number]; };
  for_each_child(wait_of, [&](Process& process) {
    if (process.from_ring && process.newest.seq != waits[process.proc_number].title_seq) catch_up(process);
    const BackendIdentity& owner = process.owner;
    const bool visible = privileges.may_see(owner.userid);
    rows.integer(process.pid).only_if(visible).text(owner.backend_type.view());
    rows.only_if(privileges.may_see_names(owner.userid, owner.usename));
    rows.text(owner.datname.view())
        .text(owner.usename.view())
        .text(owner.application_name.view(), process.attached);
    rows.only_if(visible).text(owner.client.view()).text(process.title()).text(process.activity());
    rows.timestamp(process.newest.since).text(process.wait.event_type.view()).text(process.wait.event.view());
    rows.query_id(process.newest.query_id).integers(visible ? blockers.of(process) : hidden).emit();
  });
  return Rows::done();
}

SQL_FUNCTION(pg_fast_title_history_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  auto* scratch = allocate<Title>(board.sizes().titles_per_backend);
  for_each_backend([&](uint32_t proc_number, const BackendIdentity& owner) {
    if ((!PG_ARGISNULL(0) && owner.pid != PG_GETARG_INT32(0)) || !privileges.may_see(owner.userid)) return;
    for_each_title(board, proc_number, owner, scratch,
                   [&](uint64_t number, const Title& title, int64_t duration) {
                     rows.integer(owner.pid).bigint(number).timestamp(title.since);
                     rows.real(static_cast<double>(duration) / 1e3, duration != kUnknown);
                     rows.text(title.activity.view()).query_id(title.query_id).emit();
                   });
  });
  return Rows::done();
}

}  // namespace fastpaths

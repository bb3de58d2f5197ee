// Implements two SQL functions. pg_fast_titles() lists every process with its current title, as ps shows it.
// pg_fast_title_history() lists the recent titles that each backend has kept on the board (our shared memory
// segment).
#include "extension/core/sql_function.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// Finds the pids that block a process, as pg_blocking_pids() does. The shared lock table is read at most
// once, and only if some process is waiting for a lock.
class BlockingPids {
 public:
  // The result is valid until the next call.
  const Vector<int32_t>& find(const Process& process) {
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

// Called if the process has published a new title since its wait was read. This reads both again, so that a
// row never combines the title of one statement with the wait event of another. If that fails, the wait is
// left out.
void reread_title_and_wait(Process& process) {
  Title title{};
  Wait wait{};
  if (read_title_and_wait(board, process.proc_number, process.identity, title, wait)) {
    process.newest_title = title;
    process.wait = wait;
  } else {
    process.wait = {};
  }
  compose_title(board, process);
}

void emit_process(Rows& rows, const Process& process, const StatsPrivileges& privileges,
                  BlockingPids& blocking_pids) {
  const BackendIdentity& identity = process.identity;
  const bool may_see_process = privileges.may_see_activity_of(identity.userid);
  const Vector<int32_t> no_pids;
  rows.integer(process.pid);

  rows.following_columns_null_unless(may_see_process);
  rows.text(identity.backend_type.view());

  rows.following_columns_null_unless(privileges.may_see_names(identity.userid, identity.usename));
  rows.text(identity.datname.view());
  rows.text(identity.usename.view());
  rows.text(identity.application_name.view(), /*has_value=*/process.is_attached);

  rows.following_columns_null_unless(may_see_process);
  rows.text(identity.client.view());
  rows.text(process.title());
  rows.text(process.activity());
  rows.timestamp(process.newest_title.since);
  rows.text(process.wait.event_type.view());
  rows.text(process.wait.event.view());
  rows.query_id(process.newest_title.query_id);
  rows.integers(may_see_process ? blocking_pids.find(process) : no_pids);
  rows.emit();
}

}  // namespace

SQL_FUNCTION(pg_fast_titles_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  BlockingPids blocking_pids;
  auto* waits = allocate<Wait>(board.sizes().backend_entries);
  read_waits(board, waits);

  const auto wait_of = [&](uint32_t proc_number) { return waits[proc_number]; };
  for_each_server_process(wait_of, [&](Process& process) {
    const bool is_wait_outdated =
        process.publishes_titles && process.newest_title.seq != waits[process.proc_number].title_seq;
    if (is_wait_outdated) reread_title_and_wait(process);
    emit_process(rows, process, privileges, blocking_pids);
  });
  return Rows::done();
}

// The argument is the pid of one backend, or NULL for all backends.
SQL_FUNCTION(pg_fast_title_history_v1) {
  constexpr double kMicrosPerMillisecond = 1e3;
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  auto* buffer = allocate<Title>(board.sizes().titles_per_backend);

  for_each_backend([&](uint32_t proc_number, const BackendIdentity& identity) {
    const bool is_requested = PG_ARGISNULL(0) || identity.pid == PG_GETARG_INT32(0);
    if (!is_requested || !privileges.may_see_activity_of(identity.userid)) return;

    const auto emit_title = [&](uint64_t number, const Title& title, int64_t duration) {
      rows.integer(identity.pid);
      rows.bigint(number);
      rows.timestamp(title.since);
      rows.real(static_cast<double>(duration) / kMicrosPerMillisecond, /*has_value=*/duration != kUnknown);
      rows.text(title.activity.view());
      rows.query_id(title.query_id);
      rows.emit();
    };
    for_each_title(board, proc_number, identity, buffer, emit_title);
  });
  return Rows::done();
}

}  // namespace fastpaths

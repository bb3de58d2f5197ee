// See waits.h.
#include "server/waits.h"

namespace fastpaths {
namespace {

// pg_blocking_pids() treats a parallel group as one process.
volatile PGPROC* waiting_member(volatile PGPROC* proc) {
  if (proc->waitLock != nullptr) return proc;
  const PGPROC* leader = proc->lockGroupLeader;
  for (uint32_t slot = 0; leader != nullptr && slot < ProcGlobal->allProcCount; ++slot) {
    volatile PGPROC* other = &ProcGlobal->allProcs[slot];
    if (other->lockGroupLeader == leader && other->waitLock != nullptr) return other;
  }
  return nullptr;
}

}  // namespace

Wait read_wait(uint32_t slot) {
  volatile PGPROC* proc = &ProcGlobal->allProcs[slot];
  Wait wait{};
  wait.pid = proc->pid;
  if (wait.pid == 0) return wait;
  const uint64_t title_seq = board.titles(slot).head();

  if (const uint32 event = proc->wait_event_info) {
    wait.event_type.assign(pgstat_get_wait_event_type(event));
    wait.event.assign(pgstat_get_wait_event(event));
  }
  if (volatile PGPROC* member = waiting_member(proc)) {
    wait.on_lock = 1;
    wait.on_lock_since = static_cast<Timestamp>(pg_atomic_read_u64(&member->waitStart));
    if (member == proc) wait.suffix.assign("waiting");
  } else if (const XLogRecPtr lsn = proc->waitLSN; proc->syncRepState == SYNC_REP_WAITING) {
    snprintf(wait.suffix.bytes.data(), wait.suffix.bytes.size(), "waiting for %X/%X",
             static_cast<uint32>(lsn >> 32), static_cast<uint32>(lsn));
  }
  if (wait.on_lock != 0 || !wait.suffix.empty()) wait.title_seq = title_seq;
  return wait;
}

ArrayType* blocking_pids(int32_t pid) {
  return DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid)));
}

}  // namespace fastpaths

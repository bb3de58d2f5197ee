// See waits.h.
#include "server/pg/waits.h"

namespace fastpaths {
namespace {

Wait read_own_wait(const Board& board, uint32_t slot) {
  volatile PGPROC* proc = &ProcGlobal->allProcs[slot];
  Wait wait{};
  wait.pid = proc->pid;
  if (wait.pid == 0) return wait;
  wait.title_seq = board.titles(slot).head();

  if (const uint32 event = proc->wait_event_info) {
    wait.event_type.assign(pgstat_get_wait_event_type(event));
    wait.event.assign(pgstat_get_wait_event(event));
  }
  if (proc->waitLock != nullptr) {
    wait.on_lock = 1;
    wait.on_lock_since = static_cast<Timestamp>(pg_atomic_read_u64(&proc->waitStart));
    wait.suffix.assign("waiting");
  } else if (const XLogRecPtr lsn = proc->waitLSN; proc->syncRepState == SYNC_REP_WAITING) {
    snprintf(wait.suffix.bytes.data(), wait.suffix.bytes.size(), "waiting for %X/%X",
             static_cast<uint32>(lsn >> 32), static_cast<uint32>(lsn));
  }
  return wait;
}

// The slot itself, outside a parallel group.
uint32_t leader_of(uint32_t slot) {
  const PGPROC* leader = static_cast<const volatile PGPROC&>(ProcGlobal->allProcs[slot]).lockGroupLeader;
  return leader != nullptr ? slot_index(leader) : slot;
}

void share_lock_wait(const Wait& from, Wait& to) {
  if (from.on_lock == 0 || to.on_lock != 0 || to.pid == 0) return;
  to.on_lock = 1;
  to.on_lock_since = from.on_lock_since;
}

}  // namespace

void read_waits(const Board& board, Wait* waits) {
  const uint32_t slots = board.sizes().slots;
  for (uint32_t slot = 0; slot < slots; ++slot) waits[slot] = read_own_wait(board, slot);
  // pg_blocking_pids() treats a parallel group as one process.
  for (uint32_t slot = 0; slot < slots; ++slot)
    if (waits[slot].on_lock != 0) share_lock_wait(waits[slot], waits[leader_of(slot)]);
  for (uint32_t slot = 0; slot < slots; ++slot) {
    Wait& wait = waits[slot];
    if (wait.pid != 0) share_lock_wait(waits[leader_of(slot)], wait);
    if (wait.on_lock == 0 && wait.suffix.empty()) wait.title_seq = 0;
  }
}

}  // namespace fastpaths

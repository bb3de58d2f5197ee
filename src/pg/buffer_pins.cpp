// Reads buffer descriptors without their header locks, and this process's private pin counts.
#include "pg/buffer_pins.h"

namespace fastpaths {
namespace {

bool is_shared_buffer(Buffer buffer) { return buffer >= 1 && buffer <= NBuffers; }

// Buffer numbers count from 1, and the server's buffer ids from 0.
int buffer_id_of(Buffer buffer) { return buffer - 1; }

bool has_pin_count_waiter(BufferDesc* descriptor) {
  return (read_buffer_state(descriptor) & BM_PIN_COUNT_WAITER) != 0;
}

// An arbitrary order, for sorting and searching.
bool vxid_less(const VirtualTransactionId& a, const VirtualTransactionId& b) {
  return memcmp(&a, &b, sizeof a) < 0;
}

}  // namespace

std::optional<AwaitedBuffer> read_awaited_buffer(Buffer buffer) {
  if (!is_shared_buffer(buffer)) return std::nullopt;
  BufferDesc* descriptor = GetBufferDescriptor(buffer_id_of(buffer));

  // The buffer's tag cannot change while there is a waiter, because the waiter has the buffer pinned. We hold
  // no lock, so we check for a waiter both before and after copying the tag.
  if (!has_pin_count_waiter(descriptor)) return std::nullopt;
  read_barrier();
  AwaitedBuffer awaited{};
  awaited.waiter = static_cast<uint32_t>(descriptor->wait_backend_pgprocno);
  awaited.buffer = buffer;
  awaited.location = block_location_of(descriptor->tag);
  read_barrier();
  if (!has_pin_count_waiter(descriptor) || awaited.waiter >= proc_count()) return std::nullopt;
  return awaited;
}

// The events are listed one by one, because the class of an event does not show whether the process is
// asleep. For example, PgSleep and SpinDelay are both in the Timeout class, but SpinDelay can occur in the
// middle of pinning a buffer.
bool is_sleeping_wait(uint32 wait_event_info) {
  switch (wait_event_info) {
    case WAIT_EVENT_APPEND_READY:
    case WAIT_EVENT_BGWORKER_SHUTDOWN:
    case WAIT_EVENT_BGWORKER_STARTUP:
    case WAIT_EVENT_CLIENT_READ:
    case WAIT_EVENT_CLIENT_WRITE:
    case WAIT_EVENT_EXECUTE_GATHER:
    case WAIT_EVENT_PARALLEL_FINISH:
    case WAIT_EVENT_PG_SLEEP:
    case WAIT_EVENT_SYNC_REP:
    case kMessageQueuePutWaitEvent:
    case kMessageQueueReceiveWaitEvent:
    case kMessageQueueSendWaitEvent:
    case kBufferPinWaitEvent: return true;
    default: return (wait_event_info & kWaitEventClassMask) == PG_WAIT_LOCK;
  }
}

// HoldingBufferPinThatDelaysRecovery() is the only exported function that reads a backend's private pin
// counts. It checks the buffer that ProcGlobal->startupBufferPinWaitBufId names. The pointer ProcGlobal is
// private to this process, so we temporarily point it to a copy of the struct, in which that member names our
// buffer. Shared memory is not changed.
bool has_pinned(Buffer buffer) {
  if (!is_shared_buffer(buffer)) return false;
  PROC_HDR copy;
  memcpy(&copy, ProcGlobal, sizeof copy);
  copy.startupBufferPinWaitBufId = buffer_id_of(buffer);

  PROC_HDR* const real_proc_global = ProcGlobal;
  ProcGlobal = &copy;
  const bool is_pinned = HoldingBufferPinThatDelaysRecovery();
  ProcGlobal = real_proc_global;
  return is_pinned;
}

void find_possible_pin_holders(Oid database, Oid relid, bool* may_hold_pin) {
  VirtualTransactionId* lockers = nullptr;
  int locker_count = 0;
  if (OidIsValid(relid)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, database, relid);
    // AccessExclusiveLock conflicts with every mode, so this returns all holders.
    lockers = GetLockConflicts(&tag, AccessExclusiveLock, &locker_count);
    std::sort(lockers, lockers + locker_count, vxid_less);
  }

  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const PGPROC& proc = ProcGlobal->allProcs[proc_number];
    VirtualTransactionId vxid;
    GET_VXID_FROM_PGPROC(vxid, proc);
    const bool is_in_transaction = proc.pid != 0 && VirtualTransactionIdIsValid(vxid);
    if (!is_in_transaction) {
      may_hold_pin[proc_number] = false;
    } else if (OidIsValid(relid)) {
      may_hold_pin[proc_number] = std::binary_search(lockers, lockers + locker_count, vxid, vxid_less);
    } else if (OidIsValid(database)) {
      may_hold_pin[proc_number] = proc.databaseId == database;
    } else {
      may_hold_pin[proc_number] = OidIsValid(proc.databaseId);
    }
  }
}

}  // namespace fastpaths

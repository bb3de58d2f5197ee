// See buffer_pins.h.
#include "pg/buffer_pins.h"

namespace fastpaths {

// While the waiter is there, its own pin keeps the tag from changing.
std::optional<AwaitedBuffer> awaited_buffer(Buffer buffer) {
  if (buffer < 1 || buffer > NBuffers) return std::nullopt;
  BufferDesc* descriptor = GetBufferDescriptor(buffer - 1);
  const auto has_waiter = [&] { return (state_of(descriptor) & BM_PIN_COUNT_WAITER) != 0; };
  if (!has_waiter()) return std::nullopt;
  read_barrier();
  const AwaitedBuffer awaited{static_cast<uint32_t>(descriptor->wait_backend_pgprocno), buffer,
                              place_of(descriptor->tag)};
  read_barrier();
  return has_waiter() && awaited.proc_number < proc_count() ? std::optional(awaited) : std::nullopt;
}

// By name, not by class: SpinDelay is a Timeout, and comes in the middle of pinning.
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
    case kWaitToPutMessage:
    case kWaitToReceiveMessage:
    case kWaitToSendMessage:
    case kWaitForPins: return true;
    default: return (wait_event_info & 0xFF000000) == PG_WAIT_LOCK;
  }
}

// The one exported reader of a backend's private pins takes its buffer from ProcGlobal. That pointer is this
// process's own, so it can point at a copy for the length of the call.
bool has_pinned(Buffer buffer) {
  if (buffer < 1 || buffer > NBuffers) return false;
  PROC_HDR copy;
  memcpy(&copy, ProcGlobal, sizeof copy);
  copy.startupBufferPinWaitBufId = buffer - 1;
  PROC_HDR* const real = std::exchange(ProcGlobal, &copy);
  const bool pinned = HoldingBufferPinThatDelaysRecovery();
  ProcGlobal = real;
  return pinned;
}

void find_possible_holders(const BufferPlace& place, Oid relid, bool* chosen) {
  const auto before = [](const VirtualTransactionId& a, const VirtualTransactionId& b) {
    return memcmp(&a, &b, sizeof a) < 0;
  };
  VirtualTransactionId* lockers = nullptr;
  int count = 0;
  if (OidIsValid(relid)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, place.database, relid);
    lockers = GetLockConflicts(&tag, AccessExclusiveLock, &count);
    std::sort(lockers, lockers + count, before);
  }
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const PGPROC& proc = ProcGlobal->allProcs[proc_number];
    VirtualTransactionId transaction;
    GET_VXID_FROM_PGPROC(transaction, proc);
    chosen[proc_number] =
        proc.pid != 0 && VirtualTransactionIdIsValid(transaction) &&
        (OidIsValid(relid) ? std::binary_search(lockers, lockers + count, transaction, before)
                           : OidIsValid(proc.databaseId) &&
                                 (!OidIsValid(place.database) || proc.databaseId == place.database));
  }
}

}  // namespace fastpaths

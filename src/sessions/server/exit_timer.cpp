// Reads the clock at the boundaries between the phases of this process's exit, and stores its Exit record on
// the board (our shared memory segment).
#include "sessions/server/exit_timer.h"

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "pg/compat.h"
#include "sessions/server/pin_tap.h"

namespace fastpaths {
namespace {

using platform::monotonic_nanos;

// The result of GetHugePageSize(), which is zero on every system but Linux.
Size system_huge_page_size;

// These are results of monotonic_nanos(), or zero if the phase has not started.
int64_t exit_start;
int64_t pin_release_start;  // zero again when the pins have been released
int64_t detach_start;

Exit own_exit;            // filled in as the exit proceeds
uint64_t own_pin_spills;  // the process's kPinSpills count, saved while it has its entry on the board
bool is_release_callback_registered;

// The server calls this for each resource owner, at the end of each of the three release phases. Buffer pins
// are released in the first phase, so the timing stops as soon as a later phase is seen.
void on_resources_released(ResourceReleasePhase phase, bool /*is_commit*/, bool /*is_top_level*/,
                           void* /*unused*/) {
  if (phase != RESOURCE_RELEASE_BEFORE_LOCKS) pin_release_start = 0;
  if (pin_release_start == 0) return;
  const int64_t released_at = monotonic_nanos();
  own_exit.pin_release_ns += released_at - pin_release_start;
  pin_release_start = released_at;
}

// The kernel has to unmap every buffer page that the process has touched, so this cost grows with
// shared_buffers. Asking for the unmapping now lets us time it. That is safe, because the process has given
// up its PGPROC and cannot pin a buffer any more. Other processes keep their mappings.
//
// Returns the nanoseconds that the unmapping took, or kUnknown if it is not possible.
int64_t unmap_buffer_pool() {
  if (!IsUnderPostmaster || system_huge_page_size == 0) return kUnknown;

  // Other shared memory lies on both sides of the pool, so only the huge pages that are wholly inside the
  // pool can be unmapped. In unsigned arithmetic, -address % size is the distance from the address to the
  // next page boundary.
  const size_t pool_bytes = static_cast<Size>(NBuffers) * BLCKSZ;
  const auto pool_address = reinterpret_cast<uintptr_t>(BufferBlocks);
  const size_t skipped_at_start = -pool_address % system_huge_page_size;
  const size_t skipped_at_end = (pool_address + pool_bytes) % system_huge_page_size;
  if (skipped_at_start + skipped_at_end >= pool_bytes) return kUnknown;
  const size_t bytes_to_unmap = pool_bytes - skipped_at_start - skipped_at_end;

  const int64_t unmap_start = monotonic_nanos();
  if (!platform::unmap_pages_early(BufferBlocks + skipped_at_start, bytes_to_unmap)) return kUnknown;
  return monotonic_nanos() - unmap_start;
}

}  // namespace

void prepare_exit_timer() { GetHugePageSize(&system_huge_page_size, /*mmap_flags=*/nullptr); }

[[gnu::cold]] void start_exit_timer() {
  if (exit_start != 0 || !settings.track_exits) return;
  exit_start = monotonic_nanos();
  own_exit.spilled_pins = spilled_pins();
}

void start_timing_pin_release() {
  start_exit_timer();
  if (exit_start == 0) return;
  // The callback is not registered before the exit, because it would slow down every statement: the server
  // calls it three times for every portal and every transaction.
  if (!is_release_callback_registered) {
    is_release_callback_registered = true;
    RegisterResourceReleaseCallback(on_resources_released, /*arg=*/nullptr);
  }
  pin_release_start = monotonic_nanos();
}

[[gnu::cold]] bool start_timing_detach(const BackendEntry& entry, const BackendIdentity& identity) {
  if (exit_start == 0) return false;
  detach_start = monotonic_nanos();
  own_pin_spills = count_of_backend(entry, identity, kPinSpills);
  return true;
}

[[gnu::cold]] int64_t finish_exit_timer(const BackendIdentity& identity, int exit_code) {
  if (detach_start == 0) return 0;
  own_exit.detach_ns = monotonic_nanos() - detach_start;
  own_exit.cleanup_ns = detach_start - exit_start - own_exit.pin_release_ns;

  // The memory must be measured before the buffer pool is unmapped.
  const platform::ProcessMemory memory = platform::process_memory(MyProcPid);
  own_exit.mapped_bytes = memory.shared_bytes.value_or(kUnknown);
  own_exit.page_table_bytes = memory.page_table_bytes.value_or(kUnknown);
  own_exit.unmap_ns = unmap_buffer_pool();

  own_exit.exited_at = GetCurrentTimestamp();
  own_exit.started_at = MyStartTimestamp;
  own_exit.pid = identity.pid;
  own_exit.exit_code = exit_code;
  own_exit.userid = identity.userid;
  own_exit.backend_type = identity.backend_type;
  own_exit.datname = identity.datname;
  own_exit.usename = identity.usename;
  record_exit(board, own_exit, own_pin_spills);
  return own_exit.total_ns();
}

}  // namespace fastpaths

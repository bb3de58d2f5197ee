// See exit_timer.h.
#include "sessions/server/exit_timer.h"

#include <chrono>

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "pg/compat.h"
#include "sessions/server/pin_tap.h"

namespace fastpaths {
namespace {

Size huge_page_size;

// Points on the monotonic clock, in nanoseconds. Zero until reached.
int64_t exit_began;
int64_t pin_release_began;
int64_t detach_began;

Exit record;
uint64_t pin_spills;

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Called for each resource owner once it has dropped its pins, then again for the later phases.
void on_resources_released(ResourceReleasePhase phase, bool /*commit*/, bool /*top_level*/,
                           void* /*unused*/) {
  if (phase != RESOURCE_RELEASE_BEFORE_LOCKS) pin_release_began = 0;
  if (pin_release_began == 0) return;
  const int64_t released = now();
  record.pin_release_ns += released - std::exchange(pin_release_began, released);
}

// The kernel would unmap the buffer pool after our last callback. Asking for it now lets us time it. The
// process has given up its PGPROC, so it cannot pin a buffer any more, and other processes keep the pages.
int64_t unmap_buffer_pool() {
  if (!IsUnderPostmaster || huge_page_size == 0) return kUnknown;  // only Linux has a size
  char* const end = BufferBlocks + static_cast<Size>(NBuffers) * BLCKSZ;
  const size_t head = -reinterpret_cast<uintptr_t>(BufferBlocks) % huge_page_size;
  const size_t tail = reinterpret_cast<uintptr_t>(end) % huge_page_size;
  const size_t size = end - BufferBlocks;
  if (head + tail >= size) return kUnknown;
  const int64_t began = now();
  return platform::unmap_pages_early(BufferBlocks + head, size - head - tail) ? now() - began : kUnknown;
}

}  // namespace

void prepare_exit_timer() { GetHugePageSize(&huge_page_size, nullptr); }

void start_exit_timer() {
  if (exit_began != 0 || !settings.track_exits) return;
  exit_began = now();
  record.spilled_pins = spilled_pins();
}

void time_abort_at_exit() {
  start_exit_timer();
  if (exit_began == 0) return;
  // Not before now: the server calls it three times for every portal and transaction.
  static bool registered;
  if (!std::exchange(registered, true)) RegisterResourceReleaseCallback(on_resources_released, nullptr);
  pin_release_began = now();
}

bool time_detach(const BackendEntry& backend_entry, const BackendIdentity& owner) {
  if (exit_began == 0) return false;
  detach_began = now();
  pin_spills = count_of_backend(backend_entry, owner, kPinSpills);
  return true;
}

int64_t finish_exit_timer(const BackendIdentity& owner, int code) {
  if (detach_began == 0) return 0;
  record.detach_ns = now() - detach_began;
  record.cleanup_ns = detach_began - exit_began - record.pin_release_ns;
  const platform::ProcessMemory memory = platform::process_memory(MyProcPid);
  record.mapped_bytes = memory.shared_bytes.value_or(kUnknown);
  record.page_table_bytes = memory.page_table_bytes.value_or(kUnknown);
  record.unmap_ns = unmap_buffer_pool();

  record.exited_at = GetCurrentTimestamp();
  record.started_at = MyStartTimestamp;
  record.pid = owner.pid;
  record.exit_code = code;
  record.userid = owner.userid;
  record.backend_type = owner.backend_type;
  record.datname = owner.datname;
  record.usename = owner.usename;
  record_exit(board, record, pin_spills);
  return record.total_ns();
}

}  // namespace fastpaths

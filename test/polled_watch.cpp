// Provides the process functions of platform/segment_primitives.h on Linux, so that the emulation of shared
// memory segments for Windows and the BSDs can be tested on Linux. A ProcessWatch is just a pid that is
// polled, which is good enough for a short test in which no pid is reused.
#include <cstdlib>
#include <filesystem>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {

// A test sets this to imitate a system that lets the caller neither watch a process nor learn of its exit.
bool denies_access_to_processes = false;

bool may_be_running(int32_t /*pid*/, UserId /*user*/) { return denies_access_to_processes; }

ProcessWatch watch_process(int32_t pid) {
  if (denies_access_to_processes) return ProcessWatch::kNone;
  return process_stats(pid) ? ProcessWatch{pid} : ProcessWatch::kNone;
}

bool has_exited(ProcessWatch watch) { return !process_stats(static_cast<int32_t>(watch)); }

void close_watch(ProcessWatch /*watch*/) {}

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    // An entry that is not a process is visited as pid 0, which is harmless.
    const auto pid = static_cast<int32_t>(strtol(entry.path().filename().c_str(), nullptr, /*base=*/10));
    visit(pid, context);
  }
  return true;
}

}  // namespace fastpaths::platform

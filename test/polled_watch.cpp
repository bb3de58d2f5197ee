// What platform/segment_primitives.h lacks on Linux, so that the segments of other systems can be tested there.
#include <filesystem>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {

Watch watch_process(int32_t pid) { return process_stats(pid) ? Watch{pid} : Watch::kNone; }
bool has_died(Watch watch) { return !process_stats(static_cast<int32_t>(watch)); }
void close_watch(Watch /*watch*/) {}

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc"))
    visit(static_cast<int32_t>(strtol(entry.path().filename().c_str(), nullptr, 10)), context);
  return true;
}

}  // namespace fastpaths::platform

// What labels.cpp asks of a system whose shared memory cannot be listed, renamed, shortened or locked.
#pragma once

#include "platform/platform.h"

namespace fastpaths::platform {

enum class Memory : intptr_t { kNone = -1 };

// Names have at most 30 characters. These two are as for a segment.
Memory create_memory(const char* name, size_t bytes, std::optional<GroupId> readers);
Memory open_memory(const char* name, Access access);
void close_memory(Memory memory);

// It lasts until this is called or, on some systems, only until nobody has it open.
void remove_memory(const char* name);

struct MemoryFacts {
  UserId owner;
  bool others_may_write;
  std::optional<GroupId> readers;
};
std::optional<MemoryFacts> examine_memory(Memory memory);

// Null if it is not that large. The offset is a multiple of kGranule.
constexpr size_t kGranule = 64 << 10;
void* map_memory(Memory memory, size_t offset, size_t bytes, Access access);

// It stays with the process that has the pid now.
enum class Watch : intptr_t { kNone = -1 };
Watch watch_process(int32_t pid);
bool has_died(Watch watch);
void close_watch(Watch watch);

int32_t own_pid();
bool list_processes(void (*visit)(int32_t pid, void* context), void* context);

}  // namespace fastpaths::platform

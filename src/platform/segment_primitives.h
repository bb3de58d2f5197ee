// On Windows, FreeBSD and macOS, shared memory cannot be listed, renamed, truncated or locked, so the named
// shared memory segments of platform.h are emulated (see emulated_segments.cpp). This header declares the
// primitives that the emulation needs from each of those systems.
#pragma once

#include "platform/platform.h"

namespace fastpaths::platform {

// ---- Memory objects ----

// An open "memory object", which is the system's own kind of named shared memory: a POSIX shared memory
// object, or a file mapping object on Windows. Functions return kNone on failure.
enum class MemoryObject : intptr_t { kNone = -1 };

// macOS allows 31 characters in a name, and one of them is the leading slash.
constexpr size_t kMaxObjectNameLength = 30;

// Creates a zeroed object, or fails with EEXIST. The permissions are those of create_segment().
MemoryObject create_object(const char* name, size_t bytes, std::optional<GroupId> reader_group);

MemoryObject open_object(const char* name, Access access);
void close_object(MemoryObject object);

// A POSIX object keeps its name until this is called. On Windows this does nothing, and an object disappears
// when its last handle is closed.
void remove_object(const char* name);

struct ObjectPermissions {
  UserId owner;
  bool others_may_write;
  std::optional<GroupId> reader_group;  // empty if no group may read the object
};
std::optional<ObjectPermissions> object_permissions(MemoryObject object);

// Windows requires the offset of a mapping to be a multiple of 64 kB.
constexpr size_t kMappingAlignment = 64 * 1024;

// `offset` must be a multiple of kMappingAlignment. Returns null on failure, as when the object is too small.
void* map_object(MemoryObject object, size_t offset, size_t bytes, Access access);

// ---- Processes ----

// A handle for detecting the exit of one process. It continues to refer to that process even if the pid is
// reused. watch_process() returns kNone on failure, which does not prove that the process has exited.
enum class ProcessWatch : intptr_t { kNone = -1 };
ProcessWatch watch_process(int32_t pid);
bool has_exited(ProcessWatch watch);
void close_watch(ProcessWatch watch);

// Whether a process of `user` may be running with this pid, although process_stats() has returned nothing for
// it. This is false only if the system would have shown such a process to the caller.
bool may_be_running(int32_t pid, UserId user);

int32_t own_pid();

// Calls visit(pid, context) for each process of the machine. Returns false if they cannot be listed.
bool list_processes(void (*visit)(int32_t pid, void* context), void* context);

}  // namespace fastpaths::platform

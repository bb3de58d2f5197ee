// The memory of segment_primitives.h, as POSIX shared memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

std::array<char, 32> path_of(const char* name) {
  std::array<char, 32> path{};
  snprintf(path.data(), path.size(), "/%s", name);
  return path;
}

}  // namespace

// macOS cannot change its group afterwards.
Memory create_memory(const char* name, size_t bytes, std::optional<GroupId> readers) {
  const mode_t mode = S_IRUSR | S_IWUSR | (readers == getegid() ? S_IRGRP : 0);
  const int fd = shm_open(path_of(name).data(), O_RDWR | O_CREAT | O_EXCL, mode);
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(bytes)) == 0) return Memory{fd};
  const int cause = errno;
  close(fd);
  remove_memory(name);
  errno = cause;
  return Memory::kNone;
}

Memory open_memory(const char* name, Access access) {
  return Memory{shm_open(path_of(name).data(), access == Access::kWrite ? O_RDWR : O_RDONLY, 0)};
}

void close_memory(Memory memory) { close(static_cast<int>(memory)); }
void remove_memory(const char* name) { shm_unlink(path_of(name).data()); }

std::optional<MemoryFacts> examine_memory(Memory memory) {
  struct stat file {};
  if (fstat(static_cast<int>(memory), &file) != 0) return std::nullopt;
  return MemoryFacts{file.st_uid, (file.st_mode & (S_IWGRP | S_IWOTH)) != 0,
                     (file.st_mode & S_IRGRP) != 0 ? std::optional<GroupId>(file.st_gid) : std::nullopt};
}

void* map_memory(Memory memory, size_t offset, size_t bytes, Access access) {
  const int fd = static_cast<int>(memory);
  struct stat file {};
  errno = ENOENT;  // its maker has yet to size it
  if (fstat(fd, &file) != 0 || static_cast<size_t>(file.st_size) < offset || file.st_size - offset < bytes)
    return nullptr;
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* mapped = mmap(nullptr, bytes, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
  return mapped != MAP_FAILED ? mapped : nullptr;
}

int32_t own_pid() { return getpid(); }

}  // namespace fastpaths::platform

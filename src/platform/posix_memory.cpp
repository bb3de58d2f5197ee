// Creates, opens and maps named shared memory (the "memory objects" of segment_primitives.h) on FreeBSD and
// macOS, with shm_open(). A MemoryObject is a file descriptor.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "platform/segment_primitives.h"

namespace fastpaths::platform {
namespace {

// The name with the leading slash that shm_open() requires. `sizeof "/"` is 2, which makes room for the slash
// and the final NUL.
using ObjectPath = std::array<char, kMaxObjectNameLength + sizeof "/">;

ObjectPath object_path(const char* name) {
  ObjectPath path{};
  snprintf(path.data(), path.size(), "/%s", name);
  return path;
}

}  // namespace

MemoryObject create_object(const char* name, size_t bytes, std::optional<GroupId> reader_group) {
  // The group's read permission must be passed to shm_open(), because macOS cannot change the permissions of
  // an existing object.
  mode_t mode = S_IRUSR | S_IWUSR;
  if (reader_group == getegid()) mode |= S_IRGRP;
  const int fd = shm_open(object_path(name).data(), O_RDWR | O_CREAT | O_EXCL, mode);
  if (fd < 0) return MemoryObject::kNone;
  if (ftruncate(fd, static_cast<off_t>(bytes)) == 0) return MemoryObject{fd};

  const int saved_errno = errno;
  close(fd);
  remove_object(name);
  errno = saved_errno;
  return MemoryObject::kNone;
}

MemoryObject open_object(const char* name, Access access) {
  const int flags = access == Access::kWrite ? O_RDWR : O_RDONLY;
  const int fd = shm_open(object_path(name).data(), flags, /*mode=*/0);
  return fd >= 0 ? MemoryObject{fd} : MemoryObject::kNone;
}

void close_object(MemoryObject object) { close(static_cast<int>(object)); }

void remove_object(const char* name) { shm_unlink(object_path(name).data()); }

std::optional<ObjectPermissions> object_permissions(MemoryObject object) {
  struct stat status {};
  if (fstat(static_cast<int>(object), &status) != 0) return std::nullopt;
  ObjectPermissions permissions{};
  permissions.owner = status.st_uid;
  permissions.others_may_write = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
  if ((status.st_mode & S_IRGRP) != 0) permissions.reader_group = status.st_gid;
  return permissions;
}

void* map_object(MemoryObject object, size_t offset, size_t bytes, Access access) {
  const int fd = static_cast<int>(object);
  struct stat status {};
  if (fstat(fd, &status) != 0) return nullptr;
  const auto object_size = static_cast<size_t>(status.st_size);
  if (object_size < offset || object_size - offset < bytes) {
    // The object's creator has not set its size yet, so the object is treated as if it did not exist.
    errno = ENOENT;
    return nullptr;
  }
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
  return memory != MAP_FAILED ? memory : nullptr;
}

int32_t own_pid() { return getpid(); }

}  // namespace fastpaths::platform

// Named shared memory segments on Linux. A segment is a file in /dev/shm, and a handle is a file descriptor.
//
// The process that creates a segment, its "holder", keeps a POSIX write lock on the file. The kernel releases
// the lock when that process exits, and children do not inherit it. Testing the lock shows whether the holder
// is alive even from another container, where a stored pid would mean nothing.
//
// A seccomp filter may kill the server for any system call that an unmodified server does not make, so this
// file avoids such calls.
#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "platform/platform.h"

namespace fastpaths::platform {
namespace {

constexpr const char* kSegmentDirectory = "/dev/shm";

int descriptor_of(SegmentHandle segment) { return static_cast<int>(segment); }

SegmentInfo to_segment_info(const struct stat& status) {
  SegmentInfo info{};
  info.identity = status.st_ino;
  info.bytes = static_cast<size_t>(status.st_size);
  info.owner = status.st_uid;
  info.is_segment = S_ISREG(status.st_mode);
  info.others_may_write = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
  info.has_other_hard_links = status.st_nlink > 1;
  return info;
}

bool take_holder_lock(int fd) {
  struct flock whole_file_lock {};
  whole_file_lock.l_type = F_WRLCK;
  return fcntl(fd, F_SETLK, &whole_file_lock) == 0;
}

// Lets `group` read the file, if the file belongs to that group. The file's group is never changed, because
// an unmodified server does not call chown().
void allow_group_to_read(int fd, const char* name, std::optional<GroupId> group) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return;
  if (group == status.st_gid) chmod(name, S_IRUSR | S_IWUSR | S_IRGRP);
}

bool allocate_pages(int fd, size_t bytes) {
  // posix_fallocate() returns its error code, and does not set errno.
  do {
    errno = posix_fallocate(fd, 0, static_cast<off_t>(bytes));
  } while (errno == EINTR);
  return errno == 0;
}

}  // namespace

SegmentName segment_name(const char* short_name) {
  SegmentName name{};
  snprintf(name.data(), name.size(), "%s/%s", kSegmentDirectory, short_name);
  return name;
}

bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context) {
  DIR* directory = opendir(kSegmentDirectory);
  if (directory == nullptr) return false;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view short_name = entry->d_name;
    if (short_name.substr(0, prefix.size()) == prefix) visit(segment_name(entry->d_name).data(), context);
  }
  closedir(directory);
  return true;
}

SegmentHandle create_segment(const char* name, size_t bytes, std::optional<GroupId> reader_group) {
  const int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) return SegmentHandle::kNone;

  // The lock must be taken first. Once the group can open the file, a member could take a conflicting lock.
  const bool is_locked = take_holder_lock(fd);
  allow_group_to_read(fd, name, reader_group);
  if (is_locked && allocate_pages(fd, bytes)) return SegmentHandle{fd};

  const int saved_errno = errno;
  close(fd);
  unlink(name);
  errno = saved_errno;
  return SegmentHandle::kNone;
}

SegmentHandle open_segment(const char* name, Access access) {
  const int access_flag = access == Access::kWrite ? O_RDWR : O_RDONLY;
  const int fd = open(name, access_flag | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  return fd >= 0 ? SegmentHandle{fd} : SegmentHandle::kNone;
}

void close_segment(SegmentHandle segment) { close(descriptor_of(segment)); }

std::optional<int32_t> segment_holder(SegmentHandle segment) {
  // F_GETLK takes no lock. It replaces its argument with the lock that would conflict, which is the holder's
  // write lock, or sets l_type to F_UNLCK.
  struct flock lock {};
  lock.l_type = F_RDLCK;
  if (fcntl(descriptor_of(segment), F_GETLK, &lock) != 0) return std::nullopt;
  if (lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

std::optional<SegmentInfo> examine_segment(SegmentHandle segment) {
  struct stat status {};
  if (fstat(descriptor_of(segment), &status) != 0) return std::nullopt;
  return to_segment_info(status);
}

std::optional<SegmentInfo> examine_segment(const char* name) {
  struct stat status {};
  if (stat(name, &status) != 0) return std::nullopt;
  return to_segment_info(status);
}

void rename_segment(const char* old_name, const char* new_name) { rename(old_name, new_name); }

void remove_segment(const char* name) { unlink(name); }

bool shorten_segment(SegmentHandle segment, size_t bytes) {
  return ftruncate(descriptor_of(segment), static_cast<off_t>(bytes)) == 0;
}

// An unmodified server never calls statfs(). So this reads the mount option "size=", which the kernel shows
// in kilobytes. If /dev/shm is mounted more than once, the last mount is in effect.
size_t shared_memory_limit() {
  FILE* mounts = setmntent("/proc/self/mounts", "re");
  if (mounts == nullptr) return 0;
  size_t kilobytes = 0;
  while (const mntent* mount = getmntent(mounts)) {
    if (strcmp(mount->mnt_dir, kSegmentDirectory) != 0) continue;
    const char* size_option = hasmntopt(mount, "size");
    kilobytes = size_option != nullptr ? strtoull(size_option + strlen("size="), nullptr, /*base=*/10) : 0;
  }
  endmntent(mounts);
  return kilobytes * 1024;
}

void* map_segment(SegmentHandle segment, size_t bytes, Access access) {
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor_of(segment), /*offset=*/0);
  return memory != MAP_FAILED ? memory : nullptr;
}

}  // namespace fastpaths::platform

// The segments of platform.h on Linux, where they are files in /dev/shm.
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

constexpr const char* kSegments = "/dev/shm";

SegmentInfo facts_of(const struct stat& file) {
  return {file.st_ino,           static_cast<size_t>(file.st_size),         file.st_uid,
          S_ISREG(file.st_mode), (file.st_mode & (S_IWGRP | S_IWOTH)) != 0, file.st_nlink > 1};
}

bool hold(int fd) {
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  return fcntl(fd, F_SETLK, &whole_file) == 0;
}

bool claim_pages(int fd, size_t bytes) {
  do {
    errno = posix_fallocate(fd, 0, static_cast<off_t>(bytes));
  } while (errno == EINTR);
  return errno == 0;
}

}  // namespace

SegmentName segment_name(const char* short_name) {
  SegmentName name{};
  snprintf(name.data(), name.size(), "%s/%s", kSegments, short_name);
  return name;
}

bool list_segments(std::string_view prefix, void (*visit)(const char*, void*), void* context) {
  DIR* names = opendir(kSegments);
  if (names == nullptr) return false;
  while (const dirent* entry = readdir(names))
    if (std::string_view(entry->d_name).substr(0, prefix.size()) == prefix)
      visit(segment_name(entry->d_name).data(), context);
  closedir(names);
  return true;
}

Handle create_segment(const char* name, size_t bytes, std::optional<GroupId> readers) {
  const int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) return Handle::kNone;
  const bool is_held = hold(fd);  // before the group may open it, and so take a lock of its own
  struct stat file {};
  if (fstat(fd, &file) == 0 && readers == file.st_gid) chmod(name, S_IRUSR | S_IWUSR | S_IRGRP);
  if (is_held && claim_pages(fd, bytes)) return Handle{fd};
  const int cause = errno;
  close(fd);
  unlink(name);
  errno = cause;
  return Handle::kNone;
}

Handle open_segment(const char* name, Access access) {
  return Handle{
      open(name, (access == Access::kWrite ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
}

std::optional<int32_t> segment_holder(Handle segment) {
  struct flock whole_file {};
  whole_file.l_type = F_RDLCK;
  if (fcntl(static_cast<int>(segment), F_GETLK, &whole_file) != 0 || whole_file.l_type == F_UNLCK)
    return std::nullopt;
  return whole_file.l_pid;
}

std::optional<SegmentInfo> examine_segment(Handle segment) {
  struct stat file {};
  return fstat(static_cast<int>(segment), &file) == 0 ? std::optional(facts_of(file)) : std::nullopt;
}

std::optional<SegmentInfo> examine_segment(const char* name) {
  struct stat file {};
  return stat(name, &file) == 0 ? std::optional(facts_of(file)) : std::nullopt;
}

void rename_segment(const char* from, const char* to) { rename(from, to); }
void remove_segment(const char* name) { unlink(name); }

// A stock server never calls statfs(), so this reads the mount's option, which the kernel gives in kilobytes.
size_t room_for_segments() {
  FILE* mounts = setmntent("/proc/self/mounts", "re");
  if (mounts == nullptr) return 0;
  size_t room = 0;
  while (const mntent* mount = getmntent(mounts)) {
    if (strcmp(mount->mnt_dir, kSegments) != 0) continue;
    const char* option = hasmntopt(mount, "size");
    room = option != nullptr ? strtoull(option + strlen("size="), nullptr, 10) * 1024 : 0;
  }
  endmntent(mounts);
  return room;
}

void close_segment(Handle segment) { close(static_cast<int>(segment)); }

bool shorten_segment(Handle segment, size_t bytes) {
  return ftruncate(static_cast<int>(segment), static_cast<off_t>(bytes)) == 0;
}

void* map_segment(Handle segment, size_t bytes, Access access) {
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, static_cast<int>(segment), 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

}  // namespace fastpaths::platform

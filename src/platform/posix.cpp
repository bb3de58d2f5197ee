// The part of platform.h that POSIX settles. A system that follows POSIX has this file beside its own.
#include <dlfcn.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "platform/platform.h"

namespace fastpaths::platform {
namespace {

void (*pin_signal_handler)();

void on_window_change(int /*signal*/) {
  const int interrupted = errno;
  pin_signal_handler();
  errno = interrupted;
}

}  // namespace

UserId own_user() { return geteuid(); }

std::optional<UserId> find_user(const char* name) {
  const passwd* user = getpwnam(name);
  return user != nullptr ? std::optional(user->pw_uid) : std::nullopt;
}

const char* user_name(UserId user) {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : nullptr;
}

std::optional<FileInfo> stat_file(const char* path) {
  struct stat file {};
  if (stat(path, &file) != 0) return std::nullopt;
  return FileInfo{static_cast<uint64_t>(file.st_dev),
                  file.st_ino,
                  file.st_uid,
                  file.st_gid,
                  S_ISDIR(file.st_mode),
                  S_ISREG(file.st_mode)};
}

std::string_view path_for_tool(const char* path, char* /*buffer*/, size_t /*size*/) { return path; }

const char* library_path(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library.dli_fname;
}

void* map_unnamed(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void unmap(void* memory, size_t bytes) { munmap(memory, bytes); }

// The server's children have no terminal.
bool send_pin_signal(int32_t pid) { return pid > 0 && kill(pid, SIGWINCH) == 0; }

bool install_pin_signal_handler(void (*handler)()) {
  struct sigaction action {};
  if (sigaction(SIGWINCH, nullptr, &action) != 0 ||
      (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN))
    return false;
  pin_signal_handler = handler;
  action.sa_handler = on_window_change;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  return sigaction(SIGWINCH, &action, nullptr) == 0;
}

std::chrono::microseconds own_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::microseconds(used.tv_nsec / 1000);
}

int64_t memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace fastpaths::platform

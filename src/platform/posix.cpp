// The functions of platform.h that are the same on Linux, FreeBSD and macOS: users, files, anonymous memory,
// signals and CPU time.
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

// The signal with which we ask a backend whether it has a certain buffer pinned. SIGWINCH is ignored by
// default. The kernel sends it only to processes that have a terminal, and the postmaster's children have
// none. The server's SIGUSR1 is not suitable, because it sets the latch.
constexpr int kPinSignal = SIGWINCH;

void (*pin_signal_handler)();

void on_pin_signal(int /*signal*/) {
  const int saved_errno = errno;
  pin_signal_handler();
  errno = saved_errno;
}

}  // namespace

UserId own_user() { return geteuid(); }

std::optional<UserId> find_user(const char* name) {
  const passwd* entry = getpwnam(name);
  if (entry == nullptr) return std::nullopt;
  return entry->pw_uid;
}

const char* user_name(UserId user) {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : nullptr;
}

std::optional<FileInfo> stat_file(const char* path) {
  struct stat status {};
  if (stat(path, &status) != 0) return std::nullopt;
  FileInfo file{};
  file.device = static_cast<uint64_t>(status.st_dev);
  file.inode = status.st_ino;
  file.owner = status.st_uid;
  file.group = status.st_gid;
  file.is_directory = S_ISDIR(status.st_mode);
  file.is_regular_file = S_ISREG(status.st_mode);
  return file;
}

// Only on Windows do the server and the pg_fastps program use different encodings for paths.
std::string_view path_for_pg_fastps(const char* path, char* /*buffer*/, size_t /*size*/) { return path; }

const char* library_path(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library.dli_fname;
}

void* map_anonymous(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, /*fd=*/-1, /*offset=*/0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void unmap(void* memory, size_t bytes) { munmap(memory, bytes); }

bool send_pin_signal(int32_t pid) {
  // With a pid of zero or less, kill() would signal a whole group of processes.
  return pid > 0 && kill(pid, kPinSignal) == 0;
}

[[gnu::cold]] bool install_pin_signal_handler(void (*handler)()) {
  struct sigaction action {};
  if (sigaction(kPinSignal, nullptr, &action) != 0) return false;
  const bool has_handler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (has_handler) return false;

  pin_signal_handler = handler;
  action.sa_handler = on_pin_signal;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  return sigaction(kPinSignal, &action, nullptr) == 0;
}

// std::chrono::steady_clock would make each new backend map pages of the C++ runtime that it does not
// otherwise need.
[[gnu::cold]] int64_t monotonic_nanos() {
  constexpr int64_t kNanosPerSecond = 1'000'000'000;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kNanosPerSecond + now.tv_nsec;
}

std::chrono::microseconds own_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::microseconds(used.tv_nsec / 1000);
}

int64_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace fastpaths::platform

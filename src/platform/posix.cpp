// The part of platform.h that POSIX settles. A system that follows POSIX has this file beside its own.
#include <dlfcn.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "platform/platform.h"

namespace fastpaths::platform {
namespace {

std::string_view last_words;
int last_status;

void on_bus_error(int /*signal*/) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, last_words.data(), last_words.size());
  _exit(last_status);
}

void (*nudge_handler)();

void on_window_change(int /*signal*/) {
  const int interrupted = errno;
  nudge_handler();
  errno = interrupted;
}

void* null_if_failed(void* memory) { return memory != MAP_FAILED ? memory : nullptr; }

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

std::optional<Directory> find_directory(const char* path) {
  struct stat file {};
  if (stat(path, &file) != 0) return std::nullopt;
  return Directory{file.st_dev, file.st_ino, file.st_uid, file.st_gid, S_ISDIR(file.st_mode)};
}

// The descriptor is never closed: that would drop SQLite's locks on the file too.
bool lock_private_file(const char* path) {
  const int fd = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  struct stat file {};
  if (fd < 0 || fstat(fd, &file) != 0) return false;
  errno = EINVAL;
  if (!S_ISREG(file.st_mode) || flock(fd, LOCK_EX | LOCK_NB) != 0) return false;
  return file.st_size != 0 || fchmod(fd, S_IRUSR | S_IWUSR) == 0;
}

void survive_file_size_limit() { signal(SIGXFSZ, SIG_IGN); }

const char* library_path(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library.dli_fname;
}

void close_segment(Handle segment) { close(static_cast<int>(segment)); }

bool shorten_segment(Handle segment, size_t bytes) {
  return ftruncate(static_cast<int>(segment), static_cast<off_t>(bytes)) == 0;
}

void exit_if_segment_is_cut(std::string_view message, int status) {
  last_words = message;
  last_status = status;
  signal(SIGBUS, on_bus_error);
}

void* map_segment(Handle segment, size_t bytes, Access access) {
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  return null_if_failed(mmap(nullptr, bytes, protection, MAP_SHARED, static_cast<int>(segment), 0));
}

void* map_unnamed(size_t bytes) {
  return null_if_failed(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

void unmap(void* memory, size_t bytes) { munmap(memory, bytes); }

// The server's children have no terminal.
bool nudge(int32_t pid) { return pid > 0 && kill(pid, SIGWINCH) == 0; }

bool on_nudge(void (*handler)()) {
  struct sigaction action {};
  if (sigaction(SIGWINCH, nullptr, &action) != 0 ||
      (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN))
    return false;
  nudge_handler = handler;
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

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }
bool output_is_terminal() { return isatty(STDOUT_FILENO) != 0; }

std::optional<size_t> terminal_width() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

void exit_quietly_on_closed_pipe() { signal(SIGPIPE, SIG_DFL); }

}  // namespace fastpaths::platform

// platform.h on Linux, where processes are told of in /proc.
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

int open_proc(int32_t pid, const char* name) {
  std::array<char, 80> path{};
  snprintf(path.data(), path.size(), "/proc/%d/%s", pid, name);
  return open(path.data(), O_RDONLY | O_CLOEXEC);
}

// Takes the next number off the front of `text`.
std::optional<int64_t> take_number(std::string_view& text) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\t')) text.remove_prefix(1);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc{} ? std::optional(number) : std::nullopt;
}

// The beginning of /proc/PID/NAME, held in `buffer`. Empty if it cannot be read.
std::string_view read_proc(int32_t pid, const char* name, char* buffer, size_t size) {
  const int fd = open_proc(pid, name);
  if (fd < 0) return {};
  const ssize_t length = read(fd, buffer, size);
  close(fd);
  return {buffer, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

// The number after "LABEL:" at the start of a line.
std::optional<int64_t> labelled_number(std::string_view text, std::string_view label) {
  for (size_t at = text.find(label); at != std::string_view::npos; at = text.find(label, at + 1)) {
    std::string_view rest = text.substr(at + label.size());
    if ((at != 0 && text[at - 1] != '\n') || rest.substr(0, 1) != ":") continue;
    rest.remove_prefix(1);
    return take_number(rest);
  }
  return std::nullopt;
}

template <class Visit>
void for_each_name(const char* directory, Visit visit) {
  DIR* names = opendir(directory);
  if (names == nullptr) return;
  while (const dirent* entry = readdir(names)) visit(entry->d_name);
  closedir(names);
}

// Each line comes with its newline.
template <class Visit>
void for_each_line(const char* path, Visit visit) {
  FILE* file = fopen(path, "re");
  if (file == nullptr) return;
  char* line = nullptr;
  size_t room = 0;
  for (ssize_t length = 0; (length = getline(&line, &room, file)) > 0;) visit(std::string_view(line, length));
  free(line);
  fclose(file);
}

// A server's process has a System V segment.
SegmentUse segment_use_in(const char* maps, std::string_view name) {
  bool is_server = false;
  SegmentUse use = SegmentUse::kNotMapped;
  for_each_line(maps, [&](std::string_view line) {
    is_server |= line.find(" /SYSV") != std::string_view::npos;
    const size_t at = line.find(name);
    const std::string_view rest = at != std::string_view::npos ? line.substr(at + name.size()) : "";
    if (rest == " (deleted)\n") use = SegmentUse::kMappedButRemoved;
    if (rest == "\n" && use == SegmentUse::kNotMapped) use = SegmentUse::kMapped;
  });
  return is_server ? use : SegmentUse::kNoServerVisible;
}

// The numbers are from the kernel's devices.txt.
void name_terminal(dev_t device, std::array<char, 16>& name) {
  const unsigned kind = major(device);
  const unsigned unit = minor(device);
  if (kind >= 136 && kind <= 143) snprintf(name.data(), name.size(), "pts/%u", (kind - 136) * 256 + unit);
  if (kind == 4)
    snprintf(name.data(), name.size(), unit < 64 ? "tty%u" : "ttyS%u", unit < 64 ? unit : unit - 64);
}

double seconds_of(int64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

const Words kSystemTerms{"/dev/shm",
                         "/proc",
                         "systemd's RemoveIPC",
                         "Set RemoveIPC=no in systemd's logind.conf.",
                         "in Docker, with --shm-size",
                         "a clean stop or a reboot"};
const bool kIsUnix = true;

// ---- Memory ----

// A stock server never calls madvise(). Unlike munmap(), mapping over the pages leaves their addresses
// readable.
bool unmap_pages_early(void* memory, size_t bytes) {
  return mmap(memory, bytes, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

// By the working directory, since the pid in postmaster.pid may be a container's.
SegmentUse find_segment_use(const char* directory, const char* name) {
  const std::optional<FileInfo> wanted = stat_file(directory);
  SegmentUse use = SegmentUse::kNoServerVisible;
  for_each_name("/proc", [&](const char* process) {
    if (!wanted || use != SegmentUse::kNoServerVisible) return;
    std::array<char, 300> path{};
    snprintf(path.data(), path.size(), "/proc/%s/cwd", process);
    const std::optional<FileInfo> own = stat_file(path.data());
    if (!own || !own->is(*wanted)) return;
    snprintf(path.data(), path.size(), "/proc/%s/maps", process);
    use = segment_use_in(path.data(), name);
  });
  return use;
}

// ---- Processes ----

// None on a kernel built without CONFIG_PROC_CHILDREN.
size_t list_children(int32_t parent, int32_t* pids, size_t capacity) {
  std::array<char, 32> name{};
  snprintf(name.data(), name.size(), "task/%d/children", parent);
  const int fd = open_proc(parent, name.data());
  if (fd < 0) return 0;
  std::array<char, 4096> buffer{};
  size_t count = 0;
  int32_t pid = 0;  // may straddle two reads
  for (ssize_t length = 0; (length = read(fd, buffer.data(), buffer.size())) > 0;) {
    for (const char c : std::string_view(buffer.data(), length)) {
      if (c == ' ' && count < capacity) pids[count++] = pid;
      pid = c == ' ' ? 0 : pid * 10 + (c - '0');
    }
  }
  close(fd);
  std::sort(pids, pids + count);
  return std::unique(pids, pids + count) - pids;
}

std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  const std::string_view title = read_proc(pid, "cmdline", buffer, size);
  std::replace(buffer, buffer + title.size(), '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  std::array<char, 1024> buffer{};
  std::string_view text = read_proc(pid, "stat", buffer.data(), buffer.size());
  // The program is in parentheses and may hold any character.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close || close + 3 > text.size()) return std::nullopt;
  ProcessStats figures{};
  text.substr(open + 1, close - open - 1).copy(figures.program.data(), figures.program.size() - 1);
  figures.state = text[close + 2];
  text.remove_prefix(close + 3);

  std::array<int64_t, 24> field{};  // numbered as in proc(5)
  for (size_t number = 4; number < field.size(); ++number) field[number] = take_number(text).value_or(0);
  figures.parent = field[4];
  figures.group = field[5];
  figures.session = field[6];
  name_terminal(field[7], figures.terminal);
  figures.is_in_foreground = field[8] == figures.group;
  figures.cpu_seconds = seconds_of(field[14] + field[15]);
  figures.nice = field[19];
  figures.threads = field[20];
  figures.start_id = field[22];
  figures.started = seconds_of(field[22]);
  figures.virtual_bytes = field[23];
  return figures;
}

// smaps would tell more, and take longer than a backend's whole exit.
ProcessMemory process_memory(int32_t pid) {
  std::array<char, 4096> buffer;
  const std::string_view status = read_proc(pid, "status", buffer.data(), buffer.size());
  const auto bytes = [&](std::string_view label) {
    const std::optional<int64_t> kilobytes = labelled_number(status, label);
    return kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt;
  };
  const int64_t huge = bytes("HugetlbPages").value_or(0);
  ProcessMemory memory{bytes("VmRSS"), bytes("VmLck"), bytes("RssShmem"), bytes("VmPTE"), huge != 0};
  memory.virtual_bytes = bytes("VmSize").value_or(0);
  if (memory.shared_bytes) *memory.shared_bytes += huge;
  return memory;
}

std::optional<UserId> process_user(int32_t pid) {
  std::array<char, 1024> buffer{};
  return labelled_number(read_proc(pid, "status", buffer.data(), buffer.size()), "Uid");
}

// ---- The machine ----

double seconds_since_boot() {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return static_cast<double>(uptime.tv_sec) + static_cast<double>(uptime.tv_nsec) / 1e9;
}

int64_t boot_time() {
  constexpr std::string_view kLabel = "btime";
  int64_t time = 0;
  for_each_line("/proc/stat", [&](std::string_view line) {
    if (line.substr(0, kLabel.size()) != kLabel) return;
    line.remove_prefix(kLabel.size());
    time = take_number(line).value_or(0);
  });
  return time;
}

size_t pid_digits() {
  size_t digits = 5;
  for_each_line("/proc/sys/kernel/pid_max", [&](std::string_view line) { digits = line.size() - 1; });
  return digits;
}

// ---- The standard streams ----

Woken wait_for_user(std::chrono::nanoseconds longest, bool hears_keys) {
  // A resize is let through only while we sleep, so none can slip in between a look at the keys and the
  // sleep.
  sigset_t signals;
  sigprocmask(SIG_BLOCK, nullptr, &signals);
  sigaddset(&signals, SIGWINCH);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigdelset(&signals, SIGWINCH);

  std::array<pollfd, 2> watched{{{STDOUT_FILENO, 0, 0}, {hears_keys ? STDIN_FILENO : -1, POLLIN, 0}}};
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(longest);
  const timespec timeout{seconds.count(), (longest - seconds).count()};
  const int ready = ppoll(watched.data(), watched.size(), &timeout, &signals);
  if (watched[0].revents != 0 || (watched[1].revents & ~POLLIN) != 0) return Woken::kByClosedOutput;
  return ready != 0 ? Woken::kByUser : Woken::kByTime;
}

}  // namespace fastpaths::platform

// The functions of platform.h and tool.h that are specific to Linux, except for the shared memory segments.
// Most of them read information about processes and the machine from /proc.
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

// The fields of /proc/PID/stat that we use, with the names and numbers that they have in proc(5).
enum StatField : size_t {
  kPpid = 4,
  kPgrp = 5,
  kSession = 6,
  kTtyNr = 7,
  kTpgid = 8,
  kUtime = 14,
  kStime = 15,
  kNice = 19,
  kNumThreads = 20,
  kStartTime = 22,
  kVsize = 23,
};

// ---- Reading and parsing files ----

// Opens /proc/PID/FILE_NAME.
int open_proc_file(int32_t pid, const char* file_name) {
  std::array<char, 80> path{};
  snprintf(path.data(), path.size(), "/proc/%d/%s", pid, file_name);
  return open(path.data(), O_RDONLY | O_CLOEXEC);
}

// Reads as much of /proc/PID/FILE_NAME as fits into `buffer`. The result is empty if the file cannot be read.
std::string_view read_proc_file(int32_t pid, const char* file_name, char* buffer, size_t size) {
  const int fd = open_proc_file(pid, file_name);
  if (fd < 0) return {};
  const ssize_t length = read(fd, buffer, size);
  close(fd);
  return {buffer, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

// Calls visit(line) for each line of a file. The line includes its newline.
template <class Visit>
void for_each_line(const char* path, Visit visit) {
  FILE* file = fopen(path, "re");
  if (file == nullptr) return;
  char* line = nullptr;
  size_t capacity = 0;
  while (true) {
    const ssize_t length = getline(&line, &capacity, file);
    if (length <= 0) break;
    visit(std::string_view(line, length));
  }
  free(line);
  fclose(file);
}

// Skips blanks and parses a number. Removes what it has read from the front of `text`.
std::optional<int64_t> consume_number(std::string_view& text) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\t')) text.remove_prefix(1);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  if (error != std::errc{}) return std::nullopt;
  return number;
}

// Returns the number from the line "NAME: NUMBER" in the contents of /proc/PID/status.
std::optional<int64_t> status_number(std::string_view status, std::string_view name) {
  for (size_t start = status.find(name); start != std::string_view::npos;
       start = status.find(name, start + 1)) {
    const bool begins_line = start == 0 || status[start - 1] == '\n';
    std::string_view after_name = status.substr(start + name.size());
    if (!begins_line || after_name.substr(0, 1) != ":") continue;
    after_name.remove_prefix(1);
    return consume_number(after_name);
  }
  return std::nullopt;
}

// Reads a line of /proc/PID/status whose number is in kilobytes, and converts the number to bytes.
std::optional<int64_t> status_bytes(std::string_view status, std::string_view name) {
  const std::optional<int64_t> kilobytes = status_number(status, name);
  if (!kilobytes) return std::nullopt;
  return *kilobytes * 1024;
}

// ---- Interpreting what /proc reports ----

// Checks whether one process is a server process in `data_directory`, and whether it has mapped the segment.
// `process` is the name of an entry in /proc.
SegmentUse segment_use_of_process(const char* process, const FileInfo& data_directory,
                                  std::string_view name) {
  std::array<char, 300> path{};
  snprintf(path.data(), path.size(), "/proc/%s/cwd", process);
  const std::optional<FileInfo> working_directory = stat_file(path.data());
  if (!working_directory || !working_directory->is_same_file(data_directory))
    return SegmentUse::kNoServerVisible;

  // A shell may have the same working directory, but only a server process also maps PostgreSQL's System V
  // shared memory, which /proc/PID/maps lists as /SYSV.
  bool is_server = false;
  SegmentUse use = SegmentUse::kNotMapped;
  snprintf(path.data(), path.size(), "/proc/%s/maps", process);
  for_each_line(path.data(), [&](std::string_view line) {
    if (line.find(" /SYSV") != std::string_view::npos) is_server = true;
    const size_t name_start = line.find(name);
    if (name_start == std::string_view::npos) return;
    const std::string_view after_name = line.substr(name_start + name.size());
    if (after_name == " (deleted)\n") use = SegmentUse::kMappedButRemoved;
    if (after_name == "\n" && use == SegmentUse::kNotMapped) use = SegmentUse::kMapped;
  });
  return is_server ? use : SegmentUse::kNoServerVisible;
}

// Returns a name such as "pts/3", or an empty string if the device is not a known kind of terminal.
std::array<char, 16> terminal_name(dev_t device) {
  // These numbers are from the kernel's Documentation/admin-guide/devices.txt.
  constexpr unsigned kTtyMajor = 4;
  constexpr unsigned kFirstSerialMinor = 64;
  constexpr unsigned kFirstPtsMajor = 136;
  constexpr unsigned kLastPtsMajor = 143;
  constexpr unsigned kPtsPerMajor = 256;

  const unsigned major_number = major(device);
  const unsigned minor_number = minor(device);
  std::array<char, 16> name{};
  if (major_number >= kFirstPtsMajor && major_number <= kLastPtsMajor) {
    snprintf(name.data(), name.size(), "pts/%u",
             (major_number - kFirstPtsMajor) * kPtsPerMajor + minor_number);
  } else if (major_number == kTtyMajor && minor_number < kFirstSerialMinor) {
    snprintf(name.data(), name.size(), "tty%u", minor_number);
  } else if (major_number == kTtyMajor) {
    snprintf(name.data(), name.size(), "ttyS%u", minor_number - kFirstSerialMinor);
  }
  return name;
}

double ticks_to_seconds(int64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

const SystemTerms kSystemTerms{
    /*shared_memory=*/"/dev/shm",
    /*process_list=*/"/proc",
    /*likely_cause_of_removal=*/"systemd's RemoveIPC",
    /*how_to_prevent_removal=*/"Set RemoveIPC=no in systemd's logind.conf.",
    /*how_to_enlarge=*/"in Docker, with --shm-size",
    /*what_removes_crashed_board=*/"a clean stop or a reboot",
};
const bool kIsUnix = true;

// ---- Shared memory ----

// This maps empty pages over the range. madvise() would work too, but an unmodified server never calls it, so
// a seccomp filter may forbid it. munmap() would make a later read of these addresses crash.
[[gnu::cold]] bool unmap_pages_early(void* memory, size_t bytes) {
  constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
  return mmap(memory, bytes, PROT_READ, kFlags, /*fd=*/-1, /*offset=*/0) != MAP_FAILED;
}

// The server is recognized by its working directory, because the pid in postmaster.pid may belong to another
// container's pid namespace.
SegmentUse find_segment_use(const char* data_directory, const char* name) {
  const std::optional<FileInfo> directory = stat_file(data_directory);
  if (!directory) return SegmentUse::kNoServerVisible;
  DIR* processes = opendir("/proc");
  if (processes == nullptr) return SegmentUse::kNoServerVisible;

  SegmentUse use = SegmentUse::kNoServerVisible;
  while (const dirent* entry = readdir(processes)) {
    use = segment_use_of_process(entry->d_name, *directory, name);
    if (use != SegmentUse::kNoServerVisible) break;
  }
  closedir(processes);
  return use;
}

// ---- Processes ----

// This finds no children if the kernel was built without CONFIG_PROC_CHILDREN.
size_t list_children(int32_t parent_pid, int32_t* pids, size_t capacity) {
  std::array<char, 32> file_name{};
  snprintf(file_name.data(), file_name.size(), "task/%d/children", parent_pid);
  const int fd = open_proc_file(parent_pid, file_name.data());
  if (fd < 0) return 0;

  // The file has a space after each pid. It is parsed digit by digit, because a pid can span two reads.
  std::array<char, 4096> buffer{};
  size_t count = 0;
  int32_t pid = 0;
  while (true) {
    const ssize_t length = read(fd, buffer.data(), buffer.size());
    if (length <= 0) break;
    for (const char character : std::string_view(buffer.data(), length)) {
      if (character != ' ') {
        pid = pid * 10 + (character - '0');
        continue;
      }
      if (count < capacity) pids[count++] = pid;
      pid = 0;
    }
  }
  close(fd);

  // The file can change between two reads, so a pid may have been listed twice.
  std::sort(pids, pids + count);
  return std::unique(pids, pids + count) - pids;
}

std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  const std::string_view title = read_proc_file(pid, "cmdline", buffer, size);
  // /proc/PID/cmdline separates the arguments with NULs.
  std::replace(buffer, buffer + title.size(), '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);  // without trailing spaces
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  std::array<char, 1024> buffer{};
  const std::string_view line = read_proc_file(pid, "stat", buffer.data(), buffer.size());

  // The line is "PID (PROGRAM) STATE NUMBERS...". The program's name can itself contain parentheses.
  const size_t left_paren = line.find('(');
  const size_t right_paren = line.rfind(')');
  if (right_paren == std::string_view::npos || left_paren > right_paren) return std::nullopt;
  const size_t state_position = right_paren + strlen(") ");
  if (state_position >= line.size()) return std::nullopt;
  const std::string_view program = line.substr(left_paren + 1, right_paren - left_paren - 1);

  std::string_view numbers = line.substr(state_position + 1);
  std::array<int64_t, kVsize + 1> fields{};  // indexed by StatField
  for (size_t i = kPpid; i < fields.size(); ++i) fields[i] = consume_number(numbers).value_or(0);

  ProcessStats stats{};
  program.copy(stats.program.data(), stats.program.size() - 1);
  stats.terminal = terminal_name(fields[kTtyNr]);
  stats.state = line[state_position];
  stats.is_in_foreground = fields[kTpgid] == fields[kPgrp];
  stats.parent = fields[kPpid];
  stats.process_group = fields[kPgrp];
  stats.session = fields[kSession];
  stats.nice = fields[kNice];
  stats.threads = fields[kNumThreads];
  stats.virtual_bytes = fields[kVsize];
  stats.start_id = fields[kStartTime];
  stats.started_after_boot = ticks_to_seconds(fields[kStartTime]);
  stats.cpu_seconds = ticks_to_seconds(fields[kUtime] + fields[kStime]);
  return stats;
}

// /proc/PID/smaps has more detail, but it is too slow. Backends call this function as they exit, and reading
// smaps would take longer than the rest of the exit.
[[gnu::cold, gnu::flatten]] ProcessMemory process_memory(int32_t pid) {
  std::array<char, 4096> buffer{};
  const std::string_view status = read_proc_file(pid, "status", buffer.data(), buffer.size());
  const int64_t huge_page_bytes = status_bytes(status, "HugetlbPages").value_or(0);

  ProcessMemory memory;
  memory.resident_bytes = status_bytes(status, "VmRSS");
  memory.locked_bytes = status_bytes(status, "VmLck");
  memory.shared_bytes = status_bytes(status, "RssShmem");
  if (memory.shared_bytes) *memory.shared_bytes += huge_page_bytes;  // RssShmem does not include huge pages
  memory.page_table_bytes = status_bytes(status, "VmPTE");
  memory.has_huge_pages = huge_page_bytes != 0;
  memory.virtual_bytes = status_bytes(status, "VmSize").value_or(0);
  return memory;
}

// The file begins with three numbers of pages: all, the resident ones, and the resident ones that are backed
// by a file or by shared memory. The difference of the last two is the RssAnon of /proc/PID/status.
std::optional<int64_t> process_private_bytes(int32_t pid) {
  std::array<char, 128> buffer{};
  std::string_view numbers = read_proc_file(pid, "statm", buffer.data(), buffer.size());
  consume_number(numbers);
  const std::optional<int64_t> resident_pages = consume_number(numbers);
  const std::optional<int64_t> shared_pages = consume_number(numbers);
  if (!resident_pages || !shared_pages) return std::nullopt;
  return (*resident_pages - *shared_pages) * sysconf(_SC_PAGESIZE);
}

std::optional<UserId> process_user(int32_t pid) {
  std::array<char, 1024> buffer{};
  const std::string_view status = read_proc_file(pid, "status", buffer.data(), buffer.size());
  return status_number(status, "Uid");
}

std::optional<ProcessIo> process_io(int32_t pid) {
  std::array<char, 512> buffer{};
  const std::string_view lines = read_proc_file(pid, "io", buffer.data(), buffer.size());
  const std::optional<int64_t> read_bytes = status_number(lines, "read_bytes");
  const std::optional<int64_t> written_bytes = status_number(lines, "write_bytes");
  if (!read_bytes || !written_bytes) return std::nullopt;
  return ProcessIo{*read_bytes, *written_bytes};
}

// Older headers lack these numbers, which are the same on every architecture that we support.
#ifndef SYS_pidfd_open
#define SYS_pidfd_send_signal 424
#define SYS_pidfd_open 434
#endif

// A pidfd always means the same process, so the pid cannot be reused between the check and the signal.
// Kernels before 5.3 and some containers have no pidfds, and there the check comes just before kill().
bool interrupt_process(int32_t pid, uint64_t start_id, Interruption interruption) {
  const int signal_number = interruption == Interruption::kCancel ? SIGINT : SIGTERM;
  const auto pidfd = static_cast<int>(syscall(SYS_pidfd_open, pid, /*flags=*/0));
  const std::optional<ProcessStats> stats = process_stats(pid);
  int error = ESRCH;
  if (stats && stats->start_id == start_id) {
    const long result = pidfd >= 0
                            ? syscall(SYS_pidfd_send_signal, pidfd, signal_number, nullptr, /*flags=*/0)
                            : kill(pid, signal_number);
    error = result == 0 ? 0 : errno;
  }
  if (pidfd >= 0) close(pidfd);
  errno = error;
  return error == 0;
}

// ---- The machine ----

double seconds_since_boot() {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return static_cast<double>(uptime.tv_sec) + static_cast<double>(uptime.tv_nsec) / 1e9;
}

int64_t boot_time() {
  constexpr std::string_view kLinePrefix = "btime";
  int64_t unix_time = 0;
  for_each_line("/proc/stat", [&](std::string_view line) {
    if (line.substr(0, kLinePrefix.size()) != kLinePrefix) return;
    line.remove_prefix(kLinePrefix.size());
    unix_time = consume_number(line).value_or(0);
  });
  return unix_time;
}

size_t max_pid_digits() {
  size_t digits = 5;  // for the kernel's default limit of 32768
  for_each_line("/proc/sys/kernel/pid_max", [&](std::string_view line) {
    digits = line.size() - 1;  // without the newline
  });
  return digits;
}

// ---- The standard streams ----

WakeReason wait_for_user(std::chrono::nanoseconds timeout, bool wake_on_key) {
  // SIGWINCH stays blocked after this function returns, and is unblocked only during ppoll(). A resize that
  // happens between two calls therefore interrupts the next sleep, instead of being missed.
  sigset_t blocked_signals;
  sigprocmask(SIG_BLOCK, nullptr, &blocked_signals);
  sigaddset(&blocked_signals, SIGWINCH);
  sigprocmask(SIG_SETMASK, &blocked_signals, nullptr);
  sigset_t blocked_during_sleep = blocked_signals;
  sigdelset(&blocked_during_sleep, SIGWINCH);

  // ppoll() reports errors and hangups even if no event is requested. It ignores a negative descriptor.
  std::array<pollfd, 2> streams{};
  auto& [output, input] = streams;
  output.fd = STDOUT_FILENO;
  input.fd = wake_on_key ? STDIN_FILENO : -1;
  input.events = POLLIN;

  const auto whole_seconds = std::chrono::duration_cast<std::chrono::seconds>(timeout);
  const timespec poll_timeout{whole_seconds.count(), (timeout - whole_seconds).count()};
  const int result = ppoll(streams.data(), streams.size(), &poll_timeout, &blocked_during_sleep);

  // Any event other than readable input is an error or a hangup. On standard input, that means that the
  // terminal has been closed.
  const bool is_closed = output.revents != 0 || (input.revents & ~POLLIN) != 0;
  if (is_closed) return WakeReason::kOutputClosed;
  // A result other than 0 means that input has arrived, or that a signal such as SIGWINCH ended the sleep.
  return result == 0 ? WakeReason::kTimedOut : WakeReason::kUserInput;
}

}  // namespace fastpaths::platform

// The operating system functions that are specific to FreeBSD and macOS. Information about processes and the
// machine comes from sysctl(), and the exit of a process is detected with kqueue().

#include <sys/types.h>
// The following system headers need <sys/types.h> to be included first.
#include <poll.h>
#include <sys/event.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach_time.h>
#else
#include <sys/proc.h>
#include <sys/user.h>
#endif

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "platform/segment_primitives.h"
#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

constexpr uint64_t kMicrosPerSecond = 1'000'000;

// ---- sysctl() ----

// Reads the value that `mib` names into `buffer`. Returns the value's size, or 0 on failure. With a null
// buffer, it returns only the size.
template <size_t Length>
size_t read_sysctl(std::array<int, Length> mib, void* buffer, size_t size) {
  if (sysctl(mib.data(), Length, buffer, &size, /*newp=*/nullptr, /*newlen=*/0) != 0) return 0;
  return size;
}

// Reads a value of unknown size into temporary memory, and calls use(value, bytes). Returns false on failure.
template <size_t Length, class Use>
bool with_sysctl_value(std::array<int, Length> mib, Use use) {
  // A quarter is added, because the value can grow between the two calls.
  const size_t capacity = read_sysctl(mib, /*buffer=*/nullptr, /*size=*/0) * 5 / 4;
  if (capacity == 0) return false;
  void* value = malloc(capacity);
  if (value == nullptr) return false;
  const size_t bytes = read_sysctl(mib, value, capacity);
  if (bytes != 0) use(value, bytes);
  free(value);
  return bytes != 0;
}

std::optional<kinfo_proc> find_process(int32_t pid) {
  kinfo_proc process{};
  const std::array mib{CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
  if (read_sysctl(mib, &process, sizeof process) != sizeof process) return std::nullopt;
  return process;
}

timeval read_boot_time() {
  timeval time{};
  read_sysctl(std::array{CTL_KERN, KERN_BOOTTIME}, &time, sizeof time);
  return time;
}

double to_seconds(timeval time) { return static_cast<double>(time.tv_sec) + time.tv_usec / 1e6; }

// ---- The differences between the two systems ----

// The members of kinfo_proc that both systems have, but under different names.
struct ProcessInfo {
  int32_t pid;
  int32_t parent_pid;
  int32_t process_group;
  int32_t foreground_group;  // the foreground process group of the process's terminal
  UserId user;
  int state;  // SRUN, SSTOP and so on
  int nice;
  dev_t terminal;
  timeval start_time;
  const char* program;  // points into the kinfo_proc
};

struct ResourceUsage {
  int64_t threads;
  int64_t virtual_bytes;
  int64_t resident_bytes;
  double cpu_seconds;
  bool is_running;  // a thread is on a processor, or is waiting for one
};

#ifdef __APPLE__

constexpr int kAllProcesses = KERN_PROC_ALL;

ProcessInfo process_info(const kinfo_proc& process) {
  ProcessInfo info{};
  info.pid = process.kp_proc.p_pid;
  info.parent_pid = process.kp_eproc.e_ppid;
  info.process_group = process.kp_eproc.e_pgid;
  info.foreground_group = process.kp_eproc.e_tpgid;
  info.user = process.kp_eproc.e_ucred.cr_uid;
  info.state = static_cast<unsigned char>(process.kp_proc.p_stat);
  info.nice = process.kp_proc.p_nice;  // NOLINT(bugprone-signed-char-misuse): it can be negative
  info.terminal = process.kp_eproc.e_tdev;
  info.start_time = process.kp_proc.p_starttime;
  info.program = process.kp_proc.p_comm;
  return info;
}

// Returns a number that tells apart two processes with the same pid. macOS stores the start time once, so it
// does not change when the clock is set.
uint64_t to_start_id(timeval start_time) { return start_time.tv_sec * kMicrosPerSecond + start_time.tv_usec; }

// Fails with ESRCH if the process has exited, and with EPERM if it belongs to another user.
std::optional<ResourceUsage> resource_usage(const kinfo_proc& process) {
  proc_taskinfo task{};
  if (proc_pidinfo(process.kp_proc.p_pid, PROC_PIDTASKINFO, /*arg=*/0, &task, sizeof task) <= 0)
    return std::nullopt;
  mach_timebase_info_data_t nanos_per_tick{};
  if (mach_timebase_info(&nanos_per_tick) != KERN_SUCCESS) return std::nullopt;

  const auto cpu_ticks = static_cast<double>(task.pti_total_user + task.pti_total_system);
  ResourceUsage usage{};
  usage.threads = task.pti_threadnum;
  usage.virtual_bytes = static_cast<int64_t>(task.pti_virtual_size);
  usage.resident_bytes = static_cast<int64_t>(task.pti_resident_size);
  usage.cpu_seconds = cpu_ticks * nanos_per_tick.numer / nanos_per_tick.denom / 1e9;
  usage.is_running = task.pti_numrunning > 0;
  return usage;
}

// Finds the arguments in the value of KERN_PROCARGS2. That value consists of argc as an int, the program's
// path, some NULs, the NUL-terminated arguments, and the environment.
std::string_view extract_arguments(std::string_view value) {
  int argument_count = 0;
  value.copy(reinterpret_cast<char*>(&argument_count), sizeof argument_count);
  const size_t path_end = value.find('\0', sizeof argument_count);
  const size_t start = std::min(value.find_first_not_of('\0', path_end), value.size());
  size_t end = start;
  for (int i = 0; i < argument_count && end < value.size(); ++i) {
    const size_t terminator = std::min(value.find('\0', end), value.size() - 1);
    end = terminator + 1;
  }
  return value.substr(start, end - start);
}

// Copies the process's NUL-separated arguments into `buffer`, and returns their length.
size_t read_arguments(int32_t pid, char* buffer, size_t size) {
  size_t length = 0;
  with_sysctl_value(std::array{CTL_KERN, KERN_PROCARGS2, pid}, [&](const void* value, size_t bytes) {
    length = extract_arguments({static_cast<const char*>(value), bytes}).copy(buffer, size);
  });
  return length;
}

// macOS lists the processes of all users.
bool hides_processes_of(UserId /*user*/) { return false; }

#else  // FreeBSD

constexpr int kAllProcesses = KERN_PROC_PROC;

ProcessInfo process_info(const kinfo_proc& process) {
  ProcessInfo info{};
  info.pid = process.ki_pid;
  info.parent_pid = process.ki_ppid;
  info.process_group = process.ki_pgid;
  info.foreground_group = process.ki_tpgid;
  info.user = process.ki_uid;
  info.state = static_cast<unsigned char>(process.ki_stat);
  info.nice = process.ki_nice;  // NOLINT(bugprone-signed-char-misuse): it can be negative
  info.terminal = process.ki_tdev;
  info.start_time = process.ki_start;
  info.program = process.ki_comm;
  return info;
}

// Returns a number that tells apart two processes with the same pid. FreeBSD computes the start time from the
// boot time, and both change when the clock is set. Their difference stays the same.
uint64_t to_start_id(timeval start_time) {
  const timeval boot = read_boot_time();
  return (start_time.tv_sec - boot.tv_sec) * kMicrosPerSecond + start_time.tv_usec - boot.tv_usec;
}

std::optional<ResourceUsage> resource_usage(const kinfo_proc& process) {
  ResourceUsage usage{};
  usage.threads = process.ki_numthreads;
  usage.virtual_bytes = static_cast<int64_t>(process.ki_size);
  usage.resident_bytes = process.ki_rssize * getpagesize();
  usage.cpu_seconds = process.ki_runtime / 1e6;
  usage.is_running = process.ki_stat == SRUN;
  return usage;
}

// Copies the process's NUL-separated arguments into `buffer`, and returns their length.
size_t read_arguments(int32_t pid, char* buffer, size_t size) {
  size_t length = 0;
  with_sysctl_value(std::array{CTL_KERN, KERN_PROC, KERN_PROC_ARGS, pid},
                    [&](const void* value, size_t bytes) {
                      length = std::string_view(static_cast<const char*>(value), bytes).copy(buffer, size);
                    });
  return length;
}

// If security.bsd.see_other_uids is off, every system call answers ESRCH for the process of another user, as
// if that process did not exist. Only root is exempt.
bool hides_processes_of(UserId user) {
  if (user == getuid() || geteuid() == 0) return false;
  int sees_other_users = 0;  // stays 0 if the setting cannot be read
  size_t size = sizeof sees_other_users;
  sysctlbyname("security.bsd.see_other_uids", &sees_other_users, &size, /*newp=*/nullptr, /*newlen=*/0);
  return sees_other_users == 0;
}

#endif

// ---- Code for both systems ----

// Calls visit(process_info) for each process of the machine. Returns false if they cannot be listed.
template <class Visit>
bool for_each_process(Visit visit) {
  return with_sysctl_value(std::array{CTL_KERN, KERN_PROC, kAllProcesses},
                           [&](const void* value, size_t bytes) {
                             const auto* processes = static_cast<const kinfo_proc*>(value);
                             for (size_t i = 0; i < bytes / sizeof(kinfo_proc); ++i)
                               visit(process_info(processes[i]));
                           });
}

// The letter that ps shows for a process state. On macOS the state is SRUN even while the process sleeps, so
// only `usage` can tell whether it is running.
char state_letter(int state, const std::optional<ResourceUsage>& usage) {
  if (state == SSTOP) return 'T';
  if (state == SZOMB) return 'Z';
  if (!usage) return '?';
  return usage->is_running ? 'R' : 'S';
}

// Sleeps until the standard input is readable. Unlike poll() on macOS, select() accepts every terminal.
WakeReason select_input(int timeout_ms) {
  fd_set readable;
  FD_ZERO(&readable);
  FD_SET(STDIN_FILENO, &readable);
  timeval timeout{};
  timeout.tv_sec = timeout_ms / 1000;
  timeout.tv_usec = static_cast<suseconds_t>(timeout_ms % 1000) * 1000;
  const int result = select(STDIN_FILENO + 1, &readable, nullptr, nullptr, &timeout);
  if (result < 0 && errno != EINTR) return WakeReason::kOutputClosed;
  return result == 0 ? WakeReason::kTimedOut : WakeReason::kUserInput;
}

}  // namespace

// These phrases are inserted into messages, such as "Make room in POSIX shared memory".
const SystemTerms kSystemTerms{
    /*shared_memory=*/"POSIX shared memory",
    /*process_list=*/"the system",
    /*likely_cause_of_removal=*/"a program that clears up shared memory",
    /*how_to_prevent_removal=*/"Keep other programs from removing the server's shared memory.",
    /*how_to_enlarge=*/"with more memory or swap",
    /*what_removes_crashed_board=*/"a clean stop or a reboot",
};
const bool kIsUnix = true;

// ---- Shared memory ----
//
// These two functions are implemented only on Linux.

bool unmap_pages_early(void* /*memory*/, size_t /*bytes*/) { return false; }

SegmentUse find_segment_use(const char* /*data_directory*/, const char* /*name*/) {
  return SegmentUse::kNoServerVisible;
}

// ---- Processes ----

// A ProcessWatch is the descriptor of a kqueue that receives the process's exit event.
ProcessWatch watch_process(int32_t pid) {
  const int queue = kqueue();
  if (queue < 0) return ProcessWatch::kNone;
  struct kevent exit_event {};
  EV_SET(&exit_event, pid, EVFILT_PROC, EV_ADD, NOTE_EXIT, /*data=*/0, /*udata=*/nullptr);
  // This call registers one event, and asks for none back.
  if (kevent(queue, &exit_event, 1, nullptr, 0, nullptr) == 0) return ProcessWatch{queue};
  close(queue);
  return ProcessWatch::kNone;
}

// Unlike kevent(), poll() leaves the event in the queue, so later calls return true as well.
bool has_exited(ProcessWatch watch) {
  pollfd queue{};
  queue.fd = static_cast<int>(watch);
  queue.events = POLLIN;
  return poll(&queue, 1, /*timeout=*/0) > 0 && (queue.revents & POLLIN) != 0;
}

void close_watch(ProcessWatch watch) { close(static_cast<int>(watch)); }

bool may_be_running(int32_t pid, UserId user) {
  if (const std::optional<kinfo_proc> process = find_process(pid))
    return process_info(*process).state != SZOMB;
  // Signal 0 is not sent. Any answer other than ESRCH, such as EPERM, means that the process may exist.
  if (kill(pid, 0) == 0 || errno != ESRCH) return true;
  return hides_processes_of(user);
}

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  return for_each_process([&](const ProcessInfo& process) { visit(process.pid, context); });
}

size_t list_children(int32_t parent_pid, int32_t* pids, size_t capacity) {
  size_t count = 0;
  for_each_process([&](const ProcessInfo& process) {
    if (process.parent_pid == parent_pid && count < capacity) pids[count++] = process.pid;
  });
  std::sort(pids, pids + count);
  return count;
}

std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  const std::string_view title(buffer, read_arguments(pid, buffer, size));
  std::replace(buffer, buffer + title.size(), '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);  // without trailing spaces
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  const std::optional<kinfo_proc> process = find_process(pid);
  if (!process) return std::nullopt;
  const std::optional<ResourceUsage> usage = resource_usage(*process);
  if (!usage && errno == ESRCH) return std::nullopt;
  const ProcessInfo info = process_info(*process);

  ProcessStats stats{};
  snprintf(stats.program.data(), stats.program.size(), "%s", info.program);
  const bool has_terminal = info.terminal != static_cast<dev_t>(-1);
  if (has_terminal) devname_r(info.terminal, S_IFCHR, stats.terminal.data(), stats.terminal.size());
  stats.state = state_letter(info.state, usage);
  stats.is_in_foreground = info.foreground_group == info.process_group;
  stats.parent = info.parent_pid;
  stats.process_group = info.process_group;
  stats.session = getsid(pid);
  stats.nice = info.nice;
  stats.start_id = to_start_id(info.start_time);
  stats.started_after_boot = to_seconds(info.start_time) - to_seconds(read_boot_time());
  stats.is_restricted = !usage.has_value();
  if (usage) {
    stats.threads = usage->threads;
    stats.virtual_bytes = usage->virtual_bytes;
    stats.cpu_seconds = usage->cpu_seconds;
  }
  return stats;
}

ProcessMemory process_memory(int32_t pid) {
  ProcessMemory memory;
  const std::optional<kinfo_proc> process = find_process(pid);
  if (!process) return memory;
  const std::optional<ResourceUsage> usage = resource_usage(*process);
  if (usage) memory.resident_bytes = usage->resident_bytes;
  return memory;
}

std::optional<int64_t> process_private_bytes(int32_t /*pid*/) { return std::nullopt; }

std::optional<UserId> process_user(int32_t pid) {
  const std::optional<kinfo_proc> process = find_process(pid);
  if (!process) return std::nullopt;
  return process_info(*process).user;
}

std::optional<ProcessIo> process_io(int32_t /*pid*/) { return std::nullopt; }

bool interrupt_process(int32_t pid, uint64_t start_id, Interruption interruption) {
  const std::optional<ProcessStats> stats = process_stats(pid);
  if (!stats || stats->start_id != start_id) {
    errno = ESRCH;
    return false;
  }
  return kill(pid, interruption == Interruption::kCancel ? SIGINT : SIGTERM) == 0;
}

// ---- The machine ----

double seconds_since_boot() {
  const std::chrono::duration<double> unix_time = std::chrono::system_clock::now().time_since_epoch();
  return unix_time.count() - to_seconds(read_boot_time());
}

int64_t boot_time() { return read_boot_time().tv_sec; }

// The largest pid is 99999 on both systems.
size_t max_pid_digits() { return 5; }

// ---- The standard streams ----

// macOS has no ppoll(). So a resize of the terminal that happens just before the sleep is noticed only when
// the sleep ends.
WakeReason wait_for_user(std::chrono::nanoseconds timeout, bool wake_on_key) {
  // poll() ignores a negative descriptor. On FreeBSD it reports errors and hangups even if no event is
  // requested. On macOS it does not, so there a closed output is noticed only by the next write.
  std::array<pollfd, 2> streams{};
  auto& [output, input] = streams;
  output.fd = STDOUT_FILENO;
  input.fd = wake_on_key ? STDIN_FILENO : -1;
  input.events = POLLIN;

  const auto timeout_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
  const int result = poll(streams.data(), streams.size(), timeout_ms);
  // macOS reports POLLNVAL for an input that was opened as /dev/tty.
  if ((input.revents & POLLNVAL) != 0) return select_input(timeout_ms);

  const bool is_closed = ((output.revents | input.revents) & (POLLHUP | POLLERR | POLLNVAL)) != 0;
  if (is_closed) return WakeReason::kOutputClosed;
  // A result other than 0 means that input has arrived, or that a signal such as SIGWINCH ended the sleep.
  return result == 0 ? WakeReason::kTimedOut : WakeReason::kUserInput;
}

}  // namespace fastpaths::platform

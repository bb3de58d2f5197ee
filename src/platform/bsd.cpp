// platform.h and segment_primitives.h on FreeBSD and macOS, as far as POSIX does not settle them.
// clang-format off
#include <sys/types.h>
// clang-format on
#include <poll.h>
#include <sys/event.h>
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
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "platform/segment_primitives.h"
#include "platform/tool.h"

namespace fastpaths::platform {
namespace {

template <size_t Length>
size_t ask(std::array<int, Length> name, void* answer, size_t room) {
  return sysctl(name.data(), Length, answer, &room, nullptr, 0) == 0 ? room : 0;
}

// For an answer of any size. Calls take(answer, bytes).
template <size_t Length, class Take>
bool ask(std::array<int, Length> name, Take take) {
  const size_t room = ask(name, nullptr, 0) * 5 / 4;  // it may grow meanwhile
  void* answer = room != 0 ? malloc(room) : nullptr;
  const size_t bytes = answer != nullptr ? ask(name, answer, room) : 0;
  if (bytes != 0) take(answer, bytes);
  free(answer);
  return bytes != 0;
}

std::optional<kinfo_proc> find_process(int32_t pid) {
  kinfo_proc process{};
  const size_t bytes = ask<4>({CTL_KERN, KERN_PROC, KERN_PROC_PID, pid}, &process, sizeof process);
  return bytes == sizeof process ? std::optional(process) : std::nullopt;
}

double seconds_of(timeval time) { return static_cast<double>(time.tv_sec) + time.tv_usec / 1e6; }

timeval boot() {
  timeval time{};
  ask<2>({CTL_KERN, KERN_BOOTTIME}, &time, sizeof time);
  return time;
}

// What the two systems keep under different names.
struct Basics {
  int32_t pid, parent, group, foreground_group;
  UserId user;
  int state, nice;
  dev_t terminal;
  timeval start;
  const char* program;
};

struct Usage {
  int64_t threads, virtual_bytes, resident_bytes;
  double cpu_seconds;
};

#ifdef __APPLE__
constexpr int kAllProcesses = KERN_PROC_ALL;

Basics basics_of(const kinfo_proc& process) {
  const auto& [own, more] = process;
  return {own.p_pid,  more.e_ppid, more.e_pgid, more.e_tpgid,    more.e_ucred.cr_uid,
          own.p_stat, own.p_nice,  more.e_tdev, own.p_starttime, own.p_comm};
}

// Its start is stored as the clock read then.
uint64_t birth_of(timeval start) { return start.tv_sec * uint64_t{1'000'000} + start.tv_usec; }

std::optional<Usage> usage_of(const kinfo_proc& process) {
  proc_taskinfo task{};
  mach_timebase_info_data_t tick{};
  if (proc_pidinfo(process.kp_proc.p_pid, PROC_PIDTASKINFO, 0, &task, sizeof task) <= 0 ||
      mach_timebase_info(&tick) != KERN_SUCCESS)
    return std::nullopt;
  return Usage{
      task.pti_threadnum, static_cast<int64_t>(task.pti_virtual_size),
      static_cast<int64_t>(task.pti_resident_size),
      static_cast<double>(task.pti_total_user + task.pti_total_system) * tick.numer / tick.denom / 1e9};
}

// The answer is their number, the program's path, some NULs, the arguments and the environment.
size_t read_arguments(int32_t pid, char* buffer, size_t size) {
  size_t length = 0;
  ask<3>({CTL_KERN, KERN_PROCARGS2, pid}, [&](void* answer, size_t bytes) {
    const std::string_view all(static_cast<char*>(answer), bytes);
    int count = 0;
    all.copy(reinterpret_cast<char*>(&count), sizeof count);
    const size_t first = std::min(all.find_first_not_of('\0', all.find('\0', sizeof count)), bytes);
    size_t end = first;
    while (count-- > 0 && end < bytes) end = std::min(all.find('\0', end), bytes - 1) + 1;
    length = all.substr(first, end - first).copy(buffer, size);
  });
  return length;
}
#else
constexpr int kAllProcesses = KERN_PROC_PROC;

Basics basics_of(const kinfo_proc& p) {
  return {p.ki_pid,  p.ki_ppid, p.ki_pgid, p.ki_tpgid, p.ki_uid,
          p.ki_stat, p.ki_nice, p.ki_tdev, p.ki_start, p.ki_comm};
}

// Its start is told from the boot's time, which moves when the clock is set.
uint64_t birth_of(timeval start) {
  const timeval booted = boot();
  return (start.tv_sec - booted.tv_sec) * uint64_t{1'000'000} + start.tv_usec - booted.tv_usec;
}

std::optional<Usage> usage_of(const kinfo_proc& p) {
  return Usage{p.ki_numthreads, static_cast<int64_t>(p.ki_size), p.ki_rssize * getpagesize(),
               p.ki_runtime / 1e6};
}

size_t read_arguments(int32_t pid, char* buffer, size_t size) {
  size_t length = 0;
  ask<4>({CTL_KERN, KERN_PROC, KERN_PROC_ARGS, pid}, [&](void* answer, size_t bytes) {
    length = std::string_view(static_cast<char*>(answer), bytes).copy(buffer, size);
  });
  return length;
}
#endif

template <class Visit>
bool for_each_process(Visit visit) {
  return ask<3>({CTL_KERN, KERN_PROC, kAllProcesses}, [&](void* answer, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(kinfo_proc); ++i)
      visit(basics_of(static_cast<kinfo_proc*>(answer)[i]));
  });
}

}  // namespace

const Words kSystemTerms{"POSIX shared memory",
                         "the system",
                         "a program that clears up shared memory",
                         "Keep other programs from removing the server's shared memory.",
                         "with more memory or swap",
                         "a clean stop or a reboot"};
const bool kIsUnix = true;

bool unmap_pages_early(void* /*memory*/, size_t /*bytes*/) { return false; }

SegmentUse find_segment_use(const char* /*directory*/, const char* /*name*/) {
  return SegmentUse::kNoServerVisible;
}

// ---- Processes ----

Watch watch_process(int32_t pid) {
  struct kevent change {};
  EV_SET(&change, pid, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, nullptr);
  const int queue = kqueue();
  if (queue < 0 || kevent(queue, &change, 1, nullptr, 0, nullptr) == 0) return Watch{queue};
  close(queue);
  return Watch::kNone;
}

// The event is left in the queue, so that the answer stays.
bool has_died(Watch watch) {
  pollfd queue{static_cast<int>(watch), POLLIN, 0};
  return poll(&queue, 1, 0) > 0;
}

void close_watch(Watch watch) { close(static_cast<int>(watch)); }

bool list_processes(void (*visit)(int32_t, void*), void* context) {
  return for_each_process([&](const Basics& process) { visit(process.pid, context); });
}

size_t list_children(int32_t parent, int32_t* pids, size_t capacity) {
  size_t count = 0;
  for_each_process([&](const Basics& process) {
    if (process.parent == parent && count < capacity) pids[count++] = process.pid;
  });
  std::sort(pids, pids + count);
  return count;
}

std::string_view process_title(int32_t pid, char* buffer, size_t size) {
  const std::string_view title(buffer, read_arguments(pid, buffer, size));
  std::replace(buffer, buffer + title.size(), '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);
}

std::optional<ProcessStats> process_stats(int32_t pid) {
  const std::optional<kinfo_proc> process = find_process(pid);
  const std::optional<Usage> usage = process ? usage_of(*process) : std::nullopt;
  if (!usage) return std::nullopt;
  const Basics basics = basics_of(*process);
  const int state = basics.state;
  ProcessStats figures{{},
                       {},
                       state == SRUN    ? 'R'
                       : state == SSTOP ? 'T'
                       : state == SZOMB ? 'Z'
                                        : 'S',
                       basics.foreground_group == basics.group,
                       basics.parent,
                       basics.group,
                       getsid(pid),
                       basics.nice,
                       usage->threads,
                       usage->virtual_bytes,
                       birth_of(basics.start),
                       seconds_of(basics.start) - seconds_of(boot()),
                       usage->cpu_seconds};
  snprintf(figures.program.data(), figures.program.size(), "%s", basics.program);
  if (basics.terminal != static_cast<dev_t>(-1))
    devname_r(basics.terminal, S_IFCHR, figures.terminal.data(), figures.terminal.size());
  return figures;
}

ProcessMemory process_memory(int32_t pid) {
  const std::optional<kinfo_proc> process = find_process(pid);
  const std::optional<Usage> usage = process ? usage_of(*process) : std::nullopt;
  return usage ? ProcessMemory{usage->resident_bytes, {}, {}, {}} : ProcessMemory{};
}

std::optional<UserId> process_user(int32_t pid) {
  const std::optional<kinfo_proc> process = find_process(pid);
  return process ? std::optional(basics_of(*process).user) : std::nullopt;
}

// ---- The machine ----

double seconds_since_boot() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count() -
         seconds_of(boot());
}

int64_t boot_time() { return boot().tv_sec; }
size_t pid_digits() { return 5; }

// ---- The standard streams ----

// macOS has no ppoll, so a resize that comes just before the sleep waits for its end.
Woken wait_for_user(std::chrono::nanoseconds longest, bool hears_keys) {
  std::array<pollfd, 2> watched{{{STDOUT_FILENO, 0, 0}, {hears_keys ? STDIN_FILENO : -1, POLLIN, 0}}};
  const int ready = poll(watched.data(), watched.size(),
                         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(longest).count()));
  if (((watched[0].revents | watched[1].revents) & (POLLHUP | POLLERR)) != 0) return Woken::kByClosedOutput;
  return ready != 0 ? Woken::kByUser : Woken::kByTime;
}

}  // namespace fastpaths::platform

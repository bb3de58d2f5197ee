// Computes the values that ps derives from the kernel's statistics about a process, in the same way as
// procps 4. Unless its comment says otherwise, a function that takes a row requires
// row.server->are_processes_visible().
#pragma once

#include <ctime>
#include <map>

#include "cli/source/process_row.h"
#include "platform/tool.h"

namespace fastpaths {

// The number of digits in the system's largest possible pid.
size_t pid_width();

// Returns the name of an operating-system user, or the numeric id if the user has no name.
std::string user_name(platform::UserId uid);

// Whether the process has exited since it was listed. This is false if the process is not visible.
bool has_exited(const ProcessRow& row);

double cpu_seconds(const ProcessRow& row);
double elapsed_seconds(const ProcessRow& row);
time_t start_time(const ProcessRow& row);

// The fraction of one CPU that the process has used. This is the average over its lifetime, unless a
// UsageMeter has measured the row.
std::optional<double> cpu_share(const ProcessRow& row);

// The bytes a second that the process has read from storage, or written to it. These are averages as in
// cpu_share().
std::optional<double> read_rate(const ProcessRow& row);
std::optional<double> write_rate(const ProcessRow& row);

// The process's resident memory, as a fraction of the machine's memory.
double memory_share(const ProcessRow& row);

// The text of the STAT column, such as "Ss".
std::string state_flags(const ProcessRow& row);

// Returns "?" if the process has no terminal. Only a postmaster that was started in the foreground has one.
std::string terminal_name(const ProcessRow& row);

// Measures the share of a CPU and the I/O that each process has used since the previous listing, as top does.
class UsageMeter {
 public:
  // Stores the results in the rows. They are unknown at the first call, and for processes that are not
  // visible.
  void measure(std::vector<ProcessRow>& rows, bool includes_io);

 private:
  // A pid with its ProcessStats::start_id, because a pid can be reused.
  using ProcessKey = std::pair<int32_t, uint64_t>;

  struct Usage {
    double cpu_seconds;
    std::optional<platform::ProcessIo> io;
  };

  // The totals of each process at the previous call, and the time of that call in seconds since boot.
  std::map<ProcessKey, Usage> previous_usage_;
  std::optional<double> previous_time_;
};

}  // namespace fastpaths

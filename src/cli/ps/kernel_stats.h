// The figures that ps derives from what the kernel says, derived and worded as procps 4 does.
#pragma once

#include <ctime>
#include <map>

#include "cli/source/process_row.h"

namespace fastpaths {

// As many digits as the largest pid can have.
size_t pid_width();

std::string user_name(platform::UserId uid);

double cpu_seconds(const ProcessRow& row);
double elapsed_seconds(const ProcessRow& row);
// Over its life or, if it is metered, the last interval.
std::optional<double> cpu_share(const ProcessRow& row);

double memory_share(const ProcessRow& row);
time_t start_time(const ProcessRow& row);

std::string state_flags(const ProcessRow& row);
std::string terminal_name(const ProcessRow& row);

// Measures the share of a CPU that each process has used since the previous listing, as top does.
class CpuMeter {
 public:
  // In the first listing, the shares are unknown.
  void measure(std::vector<ProcessRow>& rows);

 private:
  std::map<std::pair<int32_t, uint64_t>, double> cpu_seconds_;  // by pid and birth
  std::optional<double> measured_at_;
};

}  // namespace fastpaths

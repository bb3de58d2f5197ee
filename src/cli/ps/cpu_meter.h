// The share of a processor that each process has used since the listing before, as top shows it.
#pragma once

#include <map>

#include "cli/source/process_row.h"

namespace fastpaths {

class CpuMeter {
 public:
  // In the first listing, the shares are unknown.
  void measure(std::vector<Row>& rows);

 private:
  std::map<std::pair<int32_t, uint64_t>, double> cpu_seconds_;  // by pid and birth
  std::optional<double> measured_at_;
};

}  // namespace fastpaths

// Counts how often each role has done something in the current second, so that one role cannot fill a shared
// table or ring before the collector (our sampling background worker) has read it.
#pragma once

#include "board/records.h"
#include "lockfree/atomic_counters.h"

namespace fastpaths {

// Roles whose OIDs are equal modulo the size share a counter, and processes that race can count too few.
class RateByRole {
 public:
  // Returns the role's count in this second, including this call.
  uint32_t add_one(uint32_t role, Timestamp now) {
    SecondCount& counter = counters_[role % counters_.size()];
    const auto second = static_cast<uint32_t>(now / kMicrosPerSecond);
    const uint32_t count = counter.second.get() == second ? counter.count.get() + 1 : 1;
    counter.second.set(second);
    counter.count.set(count);
    return count;
  }

 private:
  struct SecondCount {
    AtomicValue<uint32_t> second;
    AtomicValue<uint32_t> count;
  };

  std::array<SecondCount, 61> counters_;
};

}  // namespace fastpaths

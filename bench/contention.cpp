// Prints the nanoseconds that one add to the table of relations takes with a writer on every core: each on an
// entry of its own, all on one entry, and all on one entry as it would be without stripes.
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "board/overflow_tables.h"

namespace fastpaths {
namespace {

double nanos_per_add(bool one_entry, bool striped) {
  constexpr uint32_t kSize = 100'000;
  constexpr int kAdds = 10'000'000;
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  std::vector<Line> memory(RelationTable::bytes_for(kSize) / sizeof(Line));
  std::vector<std::thread> writers(std::thread::hardware_concurrency());
  const auto began = std::chrono::steady_clock::now();
  for (uint32_t writer = 0; writer < writers.size(); ++writer)
    writers[writer] = std::thread([&, writer] {
      const RelationTable table(memory.data(), kSize, 1, striped ? writer : 0);
      for (int i = 0; i < kAdds; ++i)
        table.add({5, 16384 + (one_entry ? 0 : writer), 0}, {1}, EvictionPolicy::kNeverEvict);
    });
  for (std::thread& writer : writers) writer.join();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / kAdds;
}

}  // namespace
}  // namespace fastpaths

int main() {
  using fastpaths::nanos_per_add;
  printf("%f %f %f\n", nanos_per_add(false, true), nanos_per_add(true, true), nanos_per_add(true, false));
}

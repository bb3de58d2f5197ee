// Measures how long it takes to count one overflow (a lock request that found no free fast-path slot) in our
// shared table of relations, while a thread on every core is counting too. The table has small sub-tables,
// called stripes, so that writers of the same relation need not share a cache line.
//
// The program prints three times in nanoseconds, which bench/readers.py reads:
//
//   1. Each thread counts for a different relation.
//   2. All threads count for the same relation, each in its own stripe of the table.
//   3. All threads count for the same relation in the same stripe, as if the table had no stripes.
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "board/overflow_tables.h"

namespace fastpaths {
namespace {

constexpr uint32_t kTableSize = 100'000;
constexpr int kAddsPerThread = 10'000'000;
constexpr Epoch kEpoch = 1;  // this would change only at a reset of the statistics
constexpr uint32_t kDatabaseOid = 5;
constexpr uint32_t kFirstRelationOid = 16384;

// The table's memory must be aligned to a cache line.
struct alignas(64) CacheLine {
  std::array<char, 64> bytes;
};

void count_overflows(void* table_memory, uint32_t stripe, uint32_t relid) {
  const RelationTable table(table_memory, kTableSize, kEpoch, stripe);
  const RelationKey key{kDatabaseOid, relid, kOverflowedRelation};
  for (int i = 0; i < kAddsPerThread; ++i) table.add(key, {/*overflows=*/1}, EvictionPolicy::kNeverEvict);
}

double measure_nanos_per_add(bool same_relation, bool same_stripe) {
  std::vector<CacheLine> table_memory(RelationTable::bytes_for(kTableSize) / sizeof(CacheLine));
  std::vector<std::thread> threads(std::thread::hardware_concurrency());

  const auto start = std::chrono::steady_clock::now();
  for (uint32_t i = 0; i < threads.size(); ++i) {
    const uint32_t stripe = same_stripe ? 0 : i;
    const uint32_t relid = same_relation ? kFirstRelationOid : kFirstRelationOid + i;
    threads[i] = std::thread(count_overflows, table_memory.data(), stripe, relid);
  }
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / kAddsPerThread;
}

}  // namespace
}  // namespace fastpaths

int main() {
  using fastpaths::measure_nanos_per_add;
  const double different_relations = measure_nanos_per_add(/*same_relation=*/false, /*same_stripe=*/false);
  const double same_relation = measure_nanos_per_add(/*same_relation=*/true, /*same_stripe=*/false);
  const double without_stripes = measure_nanos_per_add(/*same_relation=*/true, /*same_stripe=*/true);
  printf("%f %f %f\n", different_relations, same_relation, without_stripes);
}

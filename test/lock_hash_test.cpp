// The cheaper hash must spread the runs of keys that real workloads lock.
#include "pg/lock_hash.h"

#include <gtest/gtest.h>

namespace fastpaths {
namespace {

uint32_t hash_tag(uint32_t field1, uint32_t field2, uint32_t field3, uint16_t field4, uint8_t type,
                  uint32_t mode) {
  return hash_lock(field1 | uint64_t{field2} << 32,
                   field3 | uint64_t{field4} << 32 | uint64_t{type} << 48 | 1ULL << 56, mode);
}

// Entries visited to find one, on average, in a table as full as dynahash lets it get. A random hash
// needs 1.5.
template <class Hash>
void expect_short_chains(Hash hash) {
  for (const uint32_t size : {64, 1024, 16384, 131072}) {
    std::vector<uint32_t> chains(size);
    double visits = 0;
    for (uint32_t i = 0; i < size; ++i) visits += ++chains[hash(i) % size];
    EXPECT_LT(visits / size, 2.5) << size << " locks";
  }
}

TEST(LockHash, Relations) {
  for (const uint32_t stride : {1, 2, 3, 4, 5, 6, 7, 8, 10, 16})
    expect_short_chains([=](uint32_t i) { return hash_tag(5, 16384 + i * stride, 0, 0, 0, 1); });
  expect_short_chains([](uint32_t i) { return hash_tag(5, 16384 + i / 2, 0, 0, 0, 1 + i % 2 * 2); });
}

TEST(LockHash, TransactionIds) {
  expect_short_chains([](uint32_t i) { return hash_tag(1000 + i, 0, 0, 0, 5, 7); });
}

TEST(LockHash, Tuples) {
  expect_short_chains([](uint32_t i) { return hash_tag(5, 16384, i / 100, i % 100, 4, 7); });
}

TEST(LockHash, AdvisoryKeys) {
  expect_short_chains([](uint32_t i) { return hash_tag(5, 0, i, 1, 10, 7); });
  expect_short_chains([](uint32_t i) { return hash_tag(5, i, 42, 2, 10, 7); });
}

}  // namespace
}  // namespace fastpaths

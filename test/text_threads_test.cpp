// The seqlock for texts, under ThreadSanitizer.
#include <gtest/gtest.h>

#include <thread>

#include "lockfree/text_seqlock.h"

namespace fastpaths {
namespace {

struct Head {
  uint64_t number;
};
using Cell = TextSeqlock<Head>;
constexpr size_t kCapacity = 101;

std::string text_for(uint64_t number) {
  return std::string(number * 7 % 120, static_cast<char>('a' + number % 26));
}

TEST(TextSeqlock, AReaderGetsAWholeTextWithItsHead) {
  std::vector<std::atomic<uint64_t>> memory(Cell::bytes_for(kCapacity) / 8);
  const Cell cell(memory.data(), kCapacity);
  constexpr uint64_t kLast = 50'000;
  std::thread writer([&] {
    for (uint64_t number = 1; number <= kLast; ++number) cell.store({number}, text_for(number));
  });
  std::array<char, kCapacity> buffer{};
  for (Head head{}; head.number != kLast && !HasFailure();) {
    const std::string_view text = cell.load(head, buffer.data());
    EXPECT_EQ(text, text_for(head.number).substr(0, kCapacity));
  }
  writer.join();
}

TEST(TextSeqlock, ANewWriterWipesWhatADeadOneLeft) {
  std::vector<std::atomic<uint64_t>> memory(Cell::bytes_for(kCapacity) / 8);
  const Cell cell(memory.data(), kCapacity);
  cell.store({1}, "secret");
  ++memory.front();
  memory.back() = 1;
  std::array<char, kCapacity> buffer{};
  Head head{};
  EXPECT_EQ(cell.load(head, buffer.data()), "");
  cell.store({}, {});
  EXPECT_EQ(memory.front() % 2, 0U);
  EXPECT_EQ(std::count(memory.begin() + 1, memory.end(), 0), static_cast<ptrdiff_t>(memory.size() - 1));
}

}  // namespace
}  // namespace fastpaths

// Tests TextSeqlock, the seqlock for a fixed-size header and a text of variable length. These tests run under
// ThreadSanitizer.
#include <gtest/gtest.h>

#include <string>
#include <thread>
#include <vector>

#include "lockfree/text_seqlock.h"

namespace fastpaths {
namespace {

struct Header {
  uint64_t write_number;
};

// The capacity is deliberately not a multiple of the word size.
constexpr size_t kCapacity = 101;

// The zeroed memory for one seqlock. Its first word is the seqlock's version.
std::vector<std::atomic<uint64_t>> make_seqlock_memory() {
  return std::vector<std::atomic<uint64_t>>(TextSeqlock<Header>::bytes_for(kCapacity) / kAtomicWordSize);
}

// Consecutive writes have texts of different letters and lengths. Some of the texts exceed the capacity.
std::string text_of_write(uint64_t write_number) {
  const size_t length = write_number * 7 % 120;
  const auto letter = static_cast<char>('a' + write_number % 26);
  return std::string(length, letter);
}

TEST(TextSeqlock, ReaderGetsTheHeaderAndTheTextOfTheSameWrite) {
  constexpr uint64_t kWrites = 50'000;
  std::vector<std::atomic<uint64_t>> memory = make_seqlock_memory();
  const TextSeqlock<Header> seqlock(memory.data(), kCapacity);
  std::thread writer([&] {
    for (uint64_t number = 1; number <= kWrites; ++number)
      seqlock.store(Header{number}, text_of_write(number));
  });

  std::array<char, kCapacity> buffer{};
  Header header{};
  while (header.write_number != kWrites && !HasFailure()) {
    const std::string_view text = seqlock.load(header, buffer.data());
    EXPECT_EQ(text, text_of_write(header.write_number).substr(0, kCapacity));
  }
  writer.join();
}

TEST(TextSeqlock, NextWriterErasesWhatADeadWriterLeftBehind) {
  std::vector<std::atomic<uint64_t>> memory = make_seqlock_memory();
  std::atomic<uint64_t>& version = memory.front();
  const TextSeqlock<Header> seqlock(memory.data(), kCapacity);
  seqlock.store(Header{1}, "secret");

  // Simulate a writer that died in the middle of a write. It has left an odd version, and some text beyond
  // the stored length.
  ++version;
  memory.back() = 1;

  std::array<char, kCapacity> buffer{};
  Header header{};
  EXPECT_EQ(seqlock.load(header, buffer.data()), "") << "a reader must not get a half-written text";

  // After an empty write, the version must be even again and all other words must be zero.
  seqlock.store(Header{}, /*text=*/{});
  EXPECT_EQ(version % 2, 0U);
  for (size_t i = 1; i < memory.size(); ++i) EXPECT_EQ(memory[i].load(), 0U) << "in word " << i;
}

}  // namespace
}  // namespace fastpaths

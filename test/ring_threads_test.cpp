// The seqlock and the rings, with readers and writers at once.
#include <gtest/gtest.h>

#include <thread>
#include <utility>

#include "lockfree/ring.h"

namespace fastpaths {
namespace {

// Torn if its words differ.
struct Record {
  uint64_t seq;
  std::array<uint64_t, 7> words;

  static Record of(uint64_t value) { return {0, {value, value, value, value, value, value, value}}; }
  bool is_complete() const { return words == of(words[0]).words; }
};

// Writes until the reader has had its fill.
template <class Write, class Read>
void race(int writers, Write write, Read read) {
  std::atomic<bool> done{false};
  std::vector<std::thread> threads;
  threads.reserve(writers);
  for (int i = 0; i < writers; ++i)
    threads.emplace_back([&] {
      for (uint64_t n = 1; !done; ++n) {
        write(n);
        if (n % 4 == 0) std::this_thread::yield();  // a writer that never pauses starves the reader
      }
    });
  for (int reads = 0; reads < 5000 && !testing::Test::HasFailure();) reads += read();
  done = true;
  for (std::thread& thread : threads) thread.join();
}

TEST(Seqlock, ReadersSeeWholeValuesInOrder) {
  Seqlock<Record> lock{};
  uint64_t last = 0;
  race(
      1, [&](uint64_t n) { lock.store(Record::of(n)); },
      [&] {
        Record record{};
        if (!lock.load(record) || record.words[0] == last) return 0;
        EXPECT_TRUE(record.is_complete());
        EXPECT_GT(record.words[0], std::exchange(last, record.words[0]));
        return 1;
      });
}

TEST(Ring, EntriesAreWholeAndTheirOwnWhileBeingOverwritten) {
  FixedRing<Record, 5> storage{};
  Ring<Record>::Writer writer(storage.ring());
  race(
      1, [&](uint64_t n) { writer.push(Record::of(n)); },
      [&] {
        int seen = 0;
        uint64_t last = 0;
        storage.ring().for_each(1, [&](const Record& record) {
          EXPECT_EQ(record.words, Record::of(record.seq).words);
          EXPECT_GT(record.seq, std::exchange(last, record.seq));
          ++seen;
        });
        return seen;
      });
}

TEST(Ring, ManyWritersTearNothing) {
  FixedRing<Record, 4> storage{};
  race(
      3, [&](uint64_t n) { storage.ring().push_shared(Record::of(n)); },
      [&] {
        int seen = 0;
        storage.ring().for_each(1, [&](const Record& record) {
          EXPECT_TRUE(record.is_complete());
          ++seen;
        });
        return seen;
      });
}

}  // namespace
}  // namespace fastpaths

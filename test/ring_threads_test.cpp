// Tests the seqlock and the ring buffer with threads that write and read at the same time. These tests run
// under ThreadSanitizer.
#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "lockfree/ring.h"

namespace fastpaths {
namespace {

// Writers store the same number in all words, so a copy with different numbers mixes two writes.
struct Record {
  static Record filled_with(uint64_t number) {
    Record record{};
    record.words.fill(number);
    return record;
  }

  bool is_torn() const { return words != filled_with(words[0]).words; }

  uint64_t seq;  // the sequence number, which a ring fills in
  std::array<uint64_t, 7> words;
};

// Each writer thread calls write(1), write(2) and so on. Meanwhile this thread calls read(), which returns
// how many records it has checked, until enough records have been checked.
template <class Write, class Read>
void write_and_read_concurrently(int writer_count, Write write, Read read) {
  constexpr int kRecordsToCheck = 5000;
  constexpr uint64_t kWritesBetweenPauses = 4;

  std::atomic<bool> is_done{false};
  const auto run_writer = [&] {
    for (uint64_t number = 1; !is_done; ++number) {
      write(number);
      // A writer that never pauses would make every read fail.
      if (number % kWritesBetweenPauses == 0) std::this_thread::yield();
    }
  };
  std::vector<std::thread> writers;
  writers.reserve(writer_count);
  for (int i = 0; i < writer_count; ++i) writers.emplace_back(run_writer);

  int checked_count = 0;
  while (checked_count < kRecordsToCheck && !testing::Test::HasFailure()) checked_count += read();
  is_done = true;
  for (std::thread& writer : writers) writer.join();
}

TEST(Seqlock, ReaderNeverSeesATornOrAnOlderValue) {
  Seqlock<Record> seqlock{};
  uint64_t previous_number = 0;
  const auto write = [&](uint64_t number) { seqlock.store(Record::filled_with(number)); };
  // Returns the number of records checked, which is 0 if the read has failed or has found nothing new.
  const auto read = [&] {
    Record record{};
    if (!seqlock.load(record)) return 0;
    const uint64_t number = record.words[0];
    if (number == previous_number) return 0;
    EXPECT_FALSE(record.is_torn());
    EXPECT_GT(number, previous_number);
    previous_number = number;
    return 1;
  };
  write_and_read_concurrently(/*writer_count=*/1, write, read);
}

TEST(Ring, EntriesMatchTheirSequenceNumbersWhileTheRingIsOverwritten) {
  FixedRing<Record, 5> storage{};
  Ring<Record>::Writer writer(storage.ring());
  // With a single writer, the number in a record's words is equal to the record's sequence number.
  const auto write = [&](uint64_t number) { writer.push(Record::filled_with(number)); };
  const auto read = [&] {
    int checked_count = 0;
    uint64_t previous_seq = 0;
    storage.ring().for_each(/*first_seq=*/1, [&](const Record& record) {
      EXPECT_EQ(record.words, Record::filled_with(record.seq).words);
      EXPECT_GT(record.seq, previous_seq);
      previous_seq = record.seq;
      ++checked_count;
    });
    return checked_count;
  };
  write_and_read_concurrently(/*writer_count=*/1, write, read);
}

TEST(Ring, ConcurrentWritersNeverProduceATornEntry) {
  FixedRing<Record, 4> storage{};
  const auto write = [&](uint64_t number) { storage.ring().push_concurrently(Record::filled_with(number)); };
  const auto read = [&] {
    int checked_count = 0;
    storage.ring().for_each(/*first_seq=*/1, [&](const Record& record) {
      EXPECT_FALSE(record.is_torn());
      ++checked_count;
    });
    return checked_count;
  };
  write_and_read_concurrently(/*writer_count=*/3, write, read);
}

}  // namespace
}  // namespace fastpaths

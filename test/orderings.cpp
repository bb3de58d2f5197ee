// Checks the memory orders in src/lockfree with Relacy. Relacy runs a small multi-threaded scenario many
// times, and simulates the reorderings that the C++ memory model allows, even those that this CPU never does.
//
// Each scenario must first pass with the code as it is. Then it is run again for each atomic operation that
// has an order stronger than relaxed, with that operation weakened to relaxed. At least a given number of
// those runs must fail, which shows that the scenario can detect a missing order.
//
// The headers are compiled unchanged. They are in the namespace fastpaths, so their "std::atomic" resolves to
// the fastpaths::std::atomic below, which forwards to Relacy. An operation is identified by its source file
// and line, so a line of those headers must not have more than one atomic operation.

// Relacy defines macros that would break the standard headers. So every standard header that is used here or
// in src/lockfree must be included before Relacy.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <set>
#include <sstream>
#include <type_traits>
#include <utility>
// Relacy comes last.
#include <relacy/relacy.hpp>
// These macros of Relacy would break our own headers too, and are removed.
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst
#undef atomic_thread_fence
#undef atomic_signal_fence

namespace {

// ---- Recording and weakening the atomic operations ----

struct SourceLine {
  // As a default argument, current() gives the line of the call, like C++20's std::source_location.
  static SourceLine current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  bool operator==(const SourceLine& other) const {
    return line == other.line && strcmp(file, other.file) == 0;
  }
  rl::debug_info for_relacy() const { return {"", file, static_cast<unsigned>(line)}; }

  const char* file;
  int line;
};

constexpr SourceLine kNoLine{"", 0};

// The operations with an order stronger than relaxed that the current scenario has executed. This is not a
// std::vector, because Relacy replaces operator new while a scenario runs.
std::array<SourceLine, 64> ordered_operations;
size_t ordered_operation_count;

// The operation that the current run treats as relaxed.
SourceLine weakened_operation = kNoLine;

void record_ordered_operation(SourceLine operation) {
  for (size_t i = 0; i < ordered_operation_count; ++i) {
    if (ordered_operations[i] == operation) return;
  }
  ordered_operations.at(ordered_operation_count) = operation;
  ++ordered_operation_count;
}

// Returns the order that Relacy is to simulate for an operation, and records the operation.
rl::memory_order simulated_order(SourceLine operation, std::memory_order order = std::memory_order_seq_cst) {
  if (order == std::memory_order_relaxed || operation == weakened_operation) return rl::mo_relaxed;
  record_ordered_operation(operation);
  if (order == std::memory_order_acquire) return rl::mo_acquire;
  if (order == std::memory_order_release) return rl::mo_release;
  return rl::mo_seq_cst;
}

}  // namespace

// ---- The replacement for std::atomic ----

namespace fastpaths::std {
using namespace ::std;

template <class T>
class atomic {
 public:
  static constexpr bool is_always_lock_free = true;

  // Our shared memory starts out zeroed.
  atomic() { value_.store(0, rl::mo_relaxed, SourceLine::current().for_relacy()); }

  T load(memory_order order = memory_order_seq_cst, SourceLine caller = SourceLine::current()) const {
    return value_.load(simulated_order(caller, order), caller.for_relacy());
  }
  void store(T value, memory_order order, SourceLine caller = SourceLine::current()) {
    value_.store(value, simulated_order(caller, order), caller.for_relacy());
  }
  T fetch_add(T amount, SourceLine caller = SourceLine::current()) {
    return value_.fetch_add(amount, simulated_order(caller), caller.for_relacy());
  }
  T exchange(T value, SourceLine caller = SourceLine::current()) {
    return value_.exchange(value, simulated_order(caller), caller.for_relacy());
  }
  bool compare_exchange_strong(T& expected, T value, SourceLine caller = SourceLine::current()) {
    return value_.compare_exchange_strong(expected, value, simulated_order(caller), caller.for_relacy());
  }
  bool compare_exchange_weak(T& expected, T value, SourceLine caller = SourceLine::current()) {
    return value_.compare_exchange_weak(expected, value, simulated_order(caller), caller.for_relacy());
  }

 private:
  rl::atomic<T> value_;
};

// A weakened fence is left out altogether.
inline void atomic_thread_fence(memory_order order, SourceLine caller = SourceLine::current()) {
  if (caller == weakened_operation) return;
  rl::atomic_thread_fence(simulated_order(caller, order), caller.for_relacy());
}

}  // namespace fastpaths::std

#include "lockfree/ring.h"
#include "lockfree/sum_table.h"

namespace fastpaths {
namespace {

// ---- The scenarios ----
//
// The second argument of rl::test_suite is the number of threads. Relacy calls before(), then thread(index)
// in each simulated thread, and finally after().

// Writers store the same number in all members, so a copy with different numbers mixes two writes.
struct Record {
  static Record filled_with(uint64_t number) { return {number, number, number}; }

  uint64_t seq;
  uint64_t first;
  uint64_t second;
};

void assert_not_torn(const Record& record) {
  RL_ASSERT(record.first == record.seq);
  RL_ASSERT(record.second == record.seq);
}

// One thread writes twice while another reads.
struct SeqlockWithOneWriter : rl::test_suite<SeqlockWithOneWriter, 2> {
  static constexpr unsigned kWriterThread = 0;

  void thread(unsigned index) {
    if (index == kWriterThread) {
      seqlock.store(Record::filled_with(1));
      seqlock.store(Record::filled_with(2));
    } else {
      assert_not_torn(seqlock.get());
    }
  }

  Seqlock<Record> seqlock;
};

// Two threads try to write at the same time while a third reads.
struct SeqlockWithTwoWriters : rl::test_suite<SeqlockWithTwoWriters, 3> {
  static constexpr unsigned kReaderThread = 0;

  void thread(unsigned index) {
    if (index == kReaderThread) {
      assert_not_torn(seqlock.get());
    } else {
      seqlock.try_store(Record::filled_with(index));
    }
  }

  Seqlock<Record> seqlock;
};

// One thread pushes three entries into a ring of two cells. Once the head (the sequence number of the newest
// entry) is not zero, the reader must be able to read the newest entry.
struct RingWithOneWriter : rl::test_suite<RingWithOneWriter, 2> {
  static constexpr unsigned kWriterThread = 0;

  void thread(unsigned index) {
    const Ring<Record> ring = storage.ring();
    if (index == kWriterThread) {
      Ring<Record>::Writer writer(ring);
      for (uint64_t seq = 1; seq <= 3; ++seq) writer.push(Record::filled_with(seq));
    } else {
      // Relacy requires a spin loop to yield, so that it can schedule the other thread.
      while (ring.head() == 0) rl::yield(1, SourceLine::current().for_relacy());
      Record newest{};
      RL_ASSERT(ring.read_newest(newest));
      ring.for_each(/*first_seq=*/1, assert_not_torn);
    }
  }

  FixedRing<Record, 2> storage;
};

// Two writers with different keys evict each other from a table of one cell, while a third thread reads. Each
// writer adds its key as the amount, so if a key's sum is not a multiple of that key, it includes an amount
// of the other writer.
struct SumTableWithEvictions : rl::test_suite<SumTableWithEvictions, 3> {
  using Table = SumTable<uint64_t, /*SumCount=*/1, /*MaximumCount=*/0>;
  static constexpr unsigned kReaderThread = 0;
  static constexpr unsigned kFirstWriterThread = 1;
  static constexpr uint64_t kFirstKey = 3;
  static constexpr uint64_t kSecondKey = 100;
  static constexpr int kAddsPerWriter = 2;
  static constexpr int kScans = 8;

  Table table() { return Table(&cell, /*size=*/1, /*max_probes=*/1, &remainder, /*epoch=*/1); }

  void add(uint64_t key) {
    if (const Table::CellRef ref = table().find_or_insert(key, EvictionPolicy::kEvictFirst)) {
      table().add(ref, {key});
    } else {
      table().add_to_remainder({key});
    }
  }

  void scan() {
    table().for_each([](const Table::Entry& entry, Table::CellRef /*ref*/) {
      RL_ASSERT(entry.key != 0);
      RL_ASSERT(entry.values[0] % entry.key == 0);
    });
  }

  void thread(unsigned index) {
    if (index == kReaderThread) {
      for (int i = 0; i < kScans; ++i) scan();
    } else {
      const uint64_t key = index == kFirstWriterThread ? kFirstKey : kSecondKey;
      for (int i = 0; i < kAddsPerWriter; ++i) add(key);
    }
  }

  // Every amount must have ended up either in the cell or in the remainder, which collects the amounts of
  // keys that have no cell.
  void after() {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    uint64_t total = table().remainder()[0];
    table().for_each([&](const Table::Entry& entry, Table::CellRef /*ref*/) { total += entry.values[0]; });
    RL_ASSERT(total == kAddsPerWriter * (kFirstKey + kSecondKey));
  }

  Table::Cell cell;
  Table::Remainder remainder;
};

// This imitates board/statistics.cpp. A reset of the statistics copies a backend's counter to a baseline, and
// a reader subtracts the baseline from the counter. The reader must never see a baseline above the counter.
struct CounterDuringReset : rl::test_suite<CounterDuringReset, 3> {
  static constexpr unsigned kBackendThread = 0;
  static constexpr unsigned kResetThread = 1;

  void thread(unsigned index) {
    if (index == kBackendThread) {
      counter.increment();
      counter.increment();
    } else if (index == kResetThread) {
      baseline.start_epoch(/*epoch=*/1, counter.get());
    } else {
      const uint64_t baseline_value = baseline.get_ignoring_tag();
      RL_ASSERT(counter.get() >= baseline_value);
    }
  }

  AtomicValue<uint64_t> counter;
  TaggedCounter baseline;
};

// One thread moves a count of 1 between two variables while another adds them up. The sum must be 1 unless
// the ChangeCount reports that the move overlapped the read.
struct SumDuringMove : rl::test_suite<SumDuringMove, 2> {
  static constexpr unsigned kWriterThread = 0;

  void before() { source.set(1); }  // NOLINT(bugprone-derived-method-shadowing-base-method)

  void thread(unsigned index) {
    if (index == kWriterThread) {
      changes.begin_change();
      destination.set(1);
      source.set(0);
      changes.end_change();
    } else {
      uint64_t sum = 0;
      const bool is_valid = changes.read_without_change([&] { sum = source.get() + destination.get(); });
      if (is_valid) RL_ASSERT(sum == 1);
    }
  }

  AtomicValue<uint64_t> source;
  AtomicValue<uint64_t> destination;
  ChangeCount changes;
};

// ---- Running the scenarios ----

// Returns true if no simulated execution fails an assertion. Relacy describes a failure in `report`.
template <class Scenario>
bool passes(::std::ostream& report) {
  rl::ostringstream discarded_progress;
  rl::test_params params;
  params.iteration_count = 100'000;
  params.output_stream = &report;
  params.progress_stream = &discarded_progress;
  return rl::simulate<Scenario>(params);
}

// Returns true if the scenario passes with the code as it is, and fails for at least `required_failures` of
// its operations when they are weakened one at a time.
template <class Scenario>
bool check_scenario(const char* description, size_t required_failures) {
  rl::ostringstream report;
  ordered_operation_count = 0;
  weakened_operation = kNoLine;
  if (!passes<Scenario>(report)) {
    ::std::cout << report.str() << description << ": fails\n";
    return false;
  }

  // A weakened run can record more operations, which are not weakened in turn.
  const size_t operation_count = ordered_operation_count;
  size_t failures = 0;
  for (size_t i = 0; i < operation_count; ++i) {
    weakened_operation = ordered_operations[i];
    if (!passes<Scenario>(report)) ++failures;
  }
  ::std::cout << description << ": passes, and detects the weakening of " << failures << " of its "
              << operation_count << " memory orders\n";
  return failures >= required_failures;
}

}  // namespace
}  // namespace fastpaths

// The exit status is the number of scenarios whose check has failed.
int main() {  // NOLINT(bugprone-exception-escape)
  using namespace fastpaths;
  const ::std::array results{
      check_scenario<SeqlockWithOneWriter>("a seqlock with one writer", /*required_failures=*/4),
      check_scenario<SeqlockWithTwoWriters>("a seqlock with two writers", /*required_failures=*/4),
      check_scenario<RingWithOneWriter>("a ring with one writer", /*required_failures=*/6),
      check_scenario<SumTableWithEvictions>("a sum table with evictions", /*required_failures=*/3),
      check_scenario<CounterDuringReset>("a counter during a reset", /*required_failures=*/2),
      check_scenario<SumDuringMove>("a sum during a move", /*required_failures=*/4),
  };
  return static_cast<int>(::std::count(results.begin(), results.end(), false));
}

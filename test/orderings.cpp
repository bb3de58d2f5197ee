// Checks src/lockfree under the C++ memory model, with Relacy, which tries what a weakly ordered processor
// may do.
//
// Each scenario must hold as it is. Then each ordering that it uses is made relaxed in turn, and Relacy must
// find a fault for as many of those as the scenario is known to depend on.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <iostream>
#include <set>
#include <sstream>
#include <utility>
// Its macros would spoil those.
#include <relacy/relacy.hpp>
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst
#undef atomic_thread_fence
#undef atomic_signal_fence

namespace {

// A line of our source.
struct Site {
  explicit Site(const char* in = __builtin_FILE(), int at = __builtin_LINE()) : file(in), line(at) {}
  bool operator==(const Site& other) const { return line == other.line && strcmp(file, other.file) == 0; }
  rl::debug_info info() const { return {"", file, static_cast<unsigned>(line)}; }

  const char* file;
  int line;
};

// While it runs, Relacy takes over operator new.
std::array<std::pair<const char*, int>, 64> sites;
size_t site_count;
Site weakened("", 0);

rl::memory_order order_at(Site site, std::memory_order order) {
  if (order == std::memory_order_relaxed || site == weakened) return rl::mo_relaxed;
  if (std::none_of(sites.begin(), sites.begin() + site_count,
                   [&](const auto& known) { return Site(known.first, known.second) == site; }))
    sites.at(site_count++) = {site.file, site.line};
  return order == std::memory_order_acquire   ? rl::mo_acquire
         : order == std::memory_order_release ? rl::mo_release
                                              : rl::mo_seq_cst;
}

}  // namespace

// Our headers find this namespace before the real one.
namespace fastpaths::std {
using namespace ::std;

// NOLINTBEGIN(readability-identifier-naming): the standard's names
#define CALLER const char *file = __builtin_FILE(), int line = __builtin_LINE()
#define ORDER(order) order_at(Site(file, line), order), Site(file, line).info()

template <class T>
class atomic {
 public:
  static constexpr bool is_always_lock_free = true;

  atomic() { value_.store(0, rl::mo_relaxed, Site().info()); }
  T load(memory_order order = memory_order_seq_cst, CALLER) const { return value_.load(ORDER(order)); }
  void store(T value, memory_order order, CALLER) { value_.store(value, ORDER(order)); }
  T fetch_add(T amount, CALLER) { return value_.fetch_add(amount, ORDER(memory_order_seq_cst)); }
  T exchange(T value, CALLER) { return value_.exchange(value, ORDER(memory_order_seq_cst)); }
  bool compare_exchange_strong(T& old, T value, CALLER) {
    return value_.compare_exchange_strong(old, value, ORDER(memory_order_seq_cst));
  }
  bool compare_exchange_weak(T& old, T value, CALLER) {
    return value_.compare_exchange_weak(old, value, ORDER(memory_order_seq_cst));
  }

 private:
  rl::atomic<T> value_;
};

inline void atomic_thread_fence(memory_order order, CALLER) {
  if (!(Site(file, line) == weakened)) rl::atomic_thread_fence(ORDER(order));
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fastpaths::std

#include "lockfree/ring.h"
#include "lockfree/sum_table.h"

namespace fastpaths {
namespace {

// Torn if its words differ.
struct Record {
  uint64_t seq, first, second;
};

struct WholeValues : rl::test_suite<WholeValues, 2> {
  void thread(unsigned index) {
    if (index == 0) return lock.store({1, 1, 1}), lock.store({2, 2, 2});
    const Record record = lock.get();
    RL_ASSERT(record.seq == record.first && record.first == record.second);
  }
  Seqlock<Record> lock;
};

struct RivalWriters : rl::test_suite<RivalWriters, 3> {
  void thread(unsigned index) {
    if (index != 0) return void(lock.try_store({index, index, index}));
    const Record record = lock.get();
    RL_ASSERT(record.seq == record.first && record.first == record.second);
  }
  Seqlock<Record> lock;
};

struct NewestOfRing : rl::test_suite<NewestOfRing, 2> {
  void thread(unsigned index) {
    const Ring<Record> ring = storage.ring();
    if (index == 0) {
      Ring<Record>::Writer writer(ring);
      for (uint64_t n = 1; n <= 3; ++n) writer.push({0, n, n});
    } else {
      while (ring.head() == 0) rl::yield(1, Site().info());
      Record newest{};
      RL_ASSERT(ring.read_newest(newest));
      ring.for_each(1, [](const Record& record) {
        RL_ASSERT(record.first == record.seq && record.second == record.seq);
      });
    }
  }
  FixedRing<Record, 2> storage;
};

// Two keys fight over one cell. Each adds its own number, so a sum under the wrong key shows.
struct EvictedSums : rl::test_suite<EvictedSums, 3> {
  using Table = SumTable<uint64_t, 1, 0>;
  Table table() { return {&cell, 1, 1, &remainder, 1}; }

  void thread(unsigned index) {
    const uint64_t key = index == 1 ? 3 : 100;
    for (int turn = 0; index == 0 && turn < 8; ++turn)
      table().for_each([](const Table::Entry& entry, Table::CellRef /*place*/) {
        RL_ASSERT(entry.key != 0 && entry.values[0] % entry.key == 0);
      });
    for (int turn = 0; index != 0 && turn < 2; ++turn) {
      const Table::CellRef place = table().find_or_insert(key, EvictionPolicy::kEvictFirst);
      place ? table().add(place, {key}) : table().add_to_remainder({key});
    }
  }
  void after() {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    uint64_t total = table().remainder()[0];
    table().for_each([&](const Table::Entry& entry, Table::CellRef /*place*/) { total += entry.values[0]; });
    RL_ASSERT(total == 206);
  }
  Table::Cell cell;
  Table::Remainder remainder;
};

// As board/statistics.cpp reads a counter during a reset.
struct BaselineBeforeCounter : rl::test_suite<BaselineBeforeCounter, 3> {
  void thread(unsigned index) {
    if (index == 0) return counter.increment(), counter.increment();
    if (index == 1) return baseline.start(1, counter.get());
    const uint64_t floor = baseline.get_any();
    RL_ASSERT(counter.get() >= floor);
  }
  AtomicValue<uint64_t> counter;
  TaggedCounter baseline;
};

struct UndisturbedSums : rl::test_suite<UndisturbedSums, 2> {
  void before() { here.set(1); }  // NOLINT(bugprone-derived-method-shadowing-base-method)
  void thread(unsigned index) {
    if (index == 0) return moves.begin_change(), there.set(1), here.set(0), moves.end_change();
    uint64_t sum = 0;
    RL_ASSERT(!moves.read_without_change([&] { sum = here.get() + there.get(); }) || sum == 1);
  }
  AtomicValue<uint64_t> here, there;
  ChangeCount moves;
};

template <class Scenario>
bool holds(::std::ostream& out) {
  rl::ostringstream progress;
  rl::test_params params;
  params.iteration_count = 100'000;
  params.output_stream = &out;
  params.progress_stream = &progress;
  return rl::simulate<Scenario>(params);
}

template <class Scenario>
int count_faults(const char* name, size_t needed) {
  rl::ostringstream history;
  site_count = 0;
  weakened = Site("", 0);
  if (!holds<Scenario>(history)) return ::std::cout << history.str() << name << " fails\n", 1;
  const size_t used = site_count;
  size_t caught = 0;
  for (size_t i = 0; i < used; ++i) {
    weakened = Site(sites[i].first, sites[i].second);
    caught += holds<Scenario>(history) ? 0 : 1;
  }
  ::std::cout << name << " holds, and fails without " << caught << " of its " << used << " orderings\n";
  return caught >= needed ? 0 : 1;
}

}  // namespace
}  // namespace fastpaths

int main() {  // NOLINT(bugprone-exception-escape)
  using namespace fastpaths;
  return count_faults<WholeValues>("a seqlock", 4) + count_faults<RivalWriters>("a seqlock with rivals", 4) +
         count_faults<NewestOfRing>("a ring", 6) + count_faults<EvictedSums>("a sum table", 3) +
         count_faults<BaselineBeforeCounter>("a baseline", 2) + count_faults<UndisturbedSums>("a move", 4);
}

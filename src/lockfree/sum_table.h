// A hash table of fixed size in shared memory that accumulates sums and maxima for each key. Any number of
// processes may write and read it at the same time, and none of them ever waits.
//
// The table is an array of "cells". A cell holds one key, that key's counters, and a "state word". A key is
// searched for by linear probing, in a limited number of cells from the position given by its hash. The state
// word has four fields:
//
//   - The "epoch" says in which period between two resets of the statistics the cell was filled. A cell of an
//     earlier epoch counts as empty, so a reset does not have to touch the cells.
//   - The "tag" is incremented whenever the cell gets a new key. Each counter of the cell is a TaggedCounter,
//     which carries the same tag and refuses an update that is made with any other tag.
//   - The "busy" flag is set while a writer is giving the cell a new key.
//   - The eviction policy says whether a new key may replace the cell's key.
//
// Beside the cells there is one more set of counters, the "remainder", for amounts that belong to no cell.
//
// To insert a key, a writer chooses an empty or evictable cell and sets its busy flag with a
// compare-and-swap. It then resets each counter under the next tag, and moves what an evicted key had counted
// to the remainder. Finally it stores the key, and stores the new state word with release order.
//
// To add to a key, a writer finds the cell and updates each counter with the tag that it found in the state
// word. If the key has been evicted in between, the counter refuses, and the writer adds the amount to the
// remainder instead. So an amount is never counted under the wrong key, and eviction never changes the total
// of the cells and the remainder.
//
// To read a cell, a reader loads the state word, copies the key and the counters, and loads the state word
// again. It discards the copy if the cell has got a new key or become busy.
//
// Writers and readers skip a busy cell rather than wait for it. Two writers can therefore insert the same key
// into different cells, and readers must combine such duplicates with merge_entries().
#pragma once

#include <utility>

#include "lockfree/atomic_counters.h"
#include "lockfree/seqlock.h"
#include "lockfree/sort_and_merge.h"

namespace fastpaths {

// Decides whether a key loses its cell when a new key finds no empty cell. The policies are listed in the
// order in which keys are evicted.
enum class EvictionPolicy : uint64_t {
  // A low-priority key, which any new key can evict. If there are several, the victim is the key with the
  // lowest values[0]. When a low-priority key is inserted, it can evict only another low-priority key.
  kEvictFirst,

  // If no low-priority key is found, the victim is the least recently used key with this policy. The value
  // with the highest index says when a key was used. It must be a maximum, and the caller must pass the
  // current time in it.
  kLeastRecentlyUsed,

  kNeverEvict,
};

// Scans and sorts call a `check_interrupts` function at every step, so that the server can pass one that runs
// CHECK_FOR_INTERRUPTS(). This is the default, which does nothing.
struct NoInterruptCheck {
  void operator()() const {}
};

// The "values" of a key are SumCount sums followed by MaximumCount maxima. This object only points to the
// cells and the remainder, which are in shared memory and start out zeroed. It is valid for one epoch.
template <class KeyType, size_t SumCount, size_t MaximumCount>
class SumTable {
 public:
  using Key = KeyType;
  static constexpr size_t kValueCount = SumCount + MaximumCount;
  using Values = std::array<uint64_t, kValueCount>;

  struct Cell {
    std::atomic<uint64_t> state;
    AtomicWords<Key> key;
    std::array<TaggedCounter, kValueCount> counters;
  };

  // The tag of these counters is the epoch.
  using Remainder = std::array<TaggedCounter, kValueCount>;

  // A reader's private copy of a cell.
  struct Entry {
    Key key;
    Values values;
    uint32_t cell_index;  // the cell's index in the table
  };

  // A pointer to a cell, with the state word that the cell had when it was found. A null CellRef is false.
  struct CellRef {
    Cell* cell;
    uint64_t state;
    explicit operator bool() const { return cell != nullptr; }
  };

  // `max_probes` is the number of cells that are searched for one key.
  SumTable(Cell* cells, uint32_t size, uint32_t max_probes, Remainder* remainder, Epoch epoch)
      : cells_(cells),
        size_(size),
        max_probes_(std::min(max_probes, size)),
        remainder_(remainder),
        epoch_(epoch) {}

  uint32_t size() const { return size_; }
  uint32_t index_of(CellRef ref) const { return static_cast<uint32_t>(ref.cell - cells_); }

  // Returns a number that changes whenever a key is inserted again, into the same cell or into another.
  uint64_t insertion_of(CellRef ref) const {
    return index_of(ref) * TaggedCounter::kTagCount + tag_of(ref.state);
  }

  // ---- Writing ----

  // Returns null if the key is not in the table.
  CellRef find(const Key& key) const {
    uint32_t index = first_probe_index(key);
    for (uint32_t probes_left = max_probes_; probes_left > 0; --probes_left) {
      Cell& cell = cells_[index];
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if (!is_busy(state)) {
        if (epoch_of(state) != epoch_) break;  // an empty cell ends the search
        // Another writer may have stored this key in the cell after we loaded `state`. That is harmless: the
        // tag in `state` is then out of date, so add() will count in the remainder.
        if (cell.key.equals(key)) return {&cell, state};
      }
      index = next_index(index);
    }
    return {};
  }

  // Returns null if the key is not in the table and no cell can be claimed for it. If the key is found with
  // the policy kEvictFirst, its policy is raised to `policy`.
  CellRef find_or_insert(const Key& key, EvictionPolicy policy) const {
    for (int attempt = 0; attempt < kInsertAttempts; ++attempt) {
      if (const CellRef found = find(key)) {
        if (policy_of(found.state) == EvictionPolicy::kEvictFirst) set_eviction_policy(found, policy);
        return found;
      }
      const CellRef victim = choose_victim(key, policy);
      if (!victim) break;
      if (const CellRef claimed = try_claim(victim, key, policy)) return claimed;
    }
    return {};
  }

  // Adds the sums to the cell and raises its maxima. If the key has been evicted since the cell was found,
  // the values go to the remainder.
  void add(CellRef ref, const Values& values) const {
    for (size_t i = 0; i < kValueCount; ++i) {
      if (values[i] == 0) continue;
      const bool was_counted = accumulate(ref.cell->counters[i], i, tag_of(ref.state), values[i]);
      if (!was_counted) accumulate_in_remainder(i, values[i]);
    }
  }

  void add_to_remainder(const Values& values) const {
    for (size_t i = 0; i < kValueCount; ++i) accumulate_in_remainder(i, values[i]);
  }

  // Adds the values to the key, which is first inserted with kNeverEvict if necessary. If there is no cell
  // for the key, the values go to the remainder.
  void add_by_key(const Key& key, const Values& values) const {
    if (const CellRef ref = find_or_insert(key, EvictionPolicy::kNeverEvict)) {
      add(ref, values);
    } else {
      add_to_remainder(values);
    }
  }

  // Does nothing if the cell's state word has changed since the cell was found.
  static void set_eviction_policy(CellRef ref, EvictionPolicy policy) {
    const uint64_t new_state = without_policy(ref.state) | policy_bits(policy);
    if (new_state != ref.state) ref.cell->state.compare_exchange_strong(ref.state, new_state);
  }

  // Zeroes the remainder if it is still from an earlier epoch. Call this at each reset of the statistics. The
  // remainder's tags hold only the low 12 bits of the epoch, so a remainder that nobody has written to would
  // otherwise look current again after 4096 resets.
  void start_epoch() const {
    for (TaggedCounter& counter : *remainder_) counter.start_epoch(epoch_, /*value=*/0);
  }

  // ---- Reading ----

  // Calls visit(entry, cell_ref) for each occupied cell.
  template <class Visit, class InterruptCheck = NoInterruptCheck>
  void for_each(Visit visit, InterruptCheck check_interrupts = {}) const {
    for (uint32_t index = 0; index < size_; ++index) {
      check_interrupts();
      Cell& cell = cells_[index];
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if (is_busy(state) || epoch_of(state) != epoch_) continue;

      Entry entry{};
      entry.cell_index = index;
      cell.key.load(entry.key);
      for (size_t i = 0; i < kValueCount; ++i) entry.values[i] = cell.counters[i].get(tag_of(state));

      const uint64_t state_after = cell.state.load();
      const bool has_same_key = without_policy(state_after) == without_policy(state);
      if (has_same_key) visit(entry, CellRef{&cell, state});
    }
  }

  Values remainder() const {
    Values values{};
    for (size_t i = 0; i < kValueCount; ++i) values[i] = (*remainder_)[i].get(epoch_);
    return values;
  }

  // Returns the cell's values[0], or zero if the key has been evicted since the cell was found.
  static uint64_t first_sum(CellRef ref) { return ref.cell->counters[0].get(tag_of(ref.state)); }

  // Combines two private sets of values: adds the sums, and keeps the greater of each pair of maxima.
  static void merge(Values& total, const Values& other) {
    for (size_t i = 0; i < kValueCount; ++i)
      total[i] = is_sum(i) ? total[i] + other[i] : std::max(total[i], other[i]);
  }

 private:
  // An insertion is retried when another writer changes the chosen cell first.
  static constexpr int kInsertAttempts = 8;

  // The state word has the tag in bits 0 to 11, the busy flag in bit 12, the eviction policy in bits 16 and
  // 17, and the epoch in bits 32 to 63.
  static constexpr uint64_t kBusyFlag = TaggedCounter::kTagCount;
  static constexpr int kPolicyShift = 16;
  static constexpr uint64_t kPolicyMask = uint64_t{3} << kPolicyShift;
  static constexpr int kEpochShift = 32;

  static uint64_t tag_of(uint64_t state) { return state % TaggedCounter::kTagCount; }
  static bool is_busy(uint64_t state) { return (state & kBusyFlag) != 0; }
  static Epoch epoch_of(uint64_t state) { return static_cast<Epoch>(state >> kEpochShift); }
  static EvictionPolicy policy_of(uint64_t state) {
    return static_cast<EvictionPolicy>((state & kPolicyMask) >> kPolicyShift);
  }
  static uint64_t policy_bits(EvictionPolicy policy) { return static_cast<uint64_t>(policy) << kPolicyShift; }
  static uint64_t without_policy(uint64_t state) { return state & ~kPolicyMask; }

  // Scales the upper 32 bits of the hash to the range [0, size_), which is cheaper than a division.
  uint32_t first_probe_index(const Key& key) const {
    const uint64_t upper_hash = AtomicWords<Key>::hash(key) >> 32;
    return (upper_hash * size_) >> 32;
  }

  uint32_t next_index(uint32_t index) const { return index + 1 == size_ ? 0 : index + 1; }

  static bool is_sum(size_t value_index) { return value_index < SumCount; }

  // Adds to a sum or raises a maximum. Returns false if the counter has a different tag.
  static bool accumulate(TaggedCounter& counter, size_t value_index, uint64_t tag, uint64_t value) {
    return is_sum(value_index) ? counter.add(tag, value) : counter.raise_to(tag, value);
  }

  void accumulate_in_remainder(size_t value_index, uint64_t value) const {
    (*remainder_)[value_index].start_epoch(epoch_, /*value=*/0);
    accumulate((*remainder_)[value_index], value_index, epoch_, value);
  }

  // Chooses the cell for a new key: the first empty cell or, if there is none, the cell whose key should be
  // evicted according to EvictionPolicy. Returns null if no key may be evicted.
  CellRef choose_victim(const Key& new_key, EvictionPolicy new_key_policy) const {
    // The cell with the lowest rank is chosen. Ranks are compared by policy, and then by values[0] (for
    // kEvictFirst) or by the time of the last use. The initial rank excludes all cells with kNeverEvict.
    using Rank = std::pair<EvictionPolicy, uint64_t>;
    Rank lowest_rank{EvictionPolicy::kNeverEvict, 0};
    CellRef victim{};

    uint32_t index = first_probe_index(new_key);
    for (uint32_t probes_left = max_probes_; probes_left > 0; --probes_left) {
      Cell& cell = cells_[index];
      index = next_index(index);
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if (is_busy(state)) continue;
      if (epoch_of(state) > epoch_) return {};              // a reset has ended the caller's epoch
      if (epoch_of(state) < epoch_) return {&cell, state};  // the cell is empty

      const EvictionPolicy policy = policy_of(state);
      const bool is_evict_first = policy == EvictionPolicy::kEvictFirst;
      if (new_key_policy == EvictionPolicy::kEvictFirst && !is_evict_first) continue;
      const size_t ranking_value_index = is_evict_first ? 0 : kValueCount - 1;
      const Rank rank{policy, cell.counters[ranking_value_index].get(tag_of(state))};
      if (rank < lowest_rank) {
        lowest_rank = rank;
        victim = {&cell, state};
      }
    }
    return victim;
  }

  // Gives the victim's cell to a new key. Returns null if another writer has changed the cell's state word
  // since the victim was chosen.
  CellRef try_claim(CellRef victim, const Key& key, EvictionPolicy policy) const {
    Cell& cell = *victim.cell;
    if (!cell.state.compare_exchange_strong(victim.state, victim.state | kBusyFlag)) return {};

    const bool is_eviction = epoch_of(victim.state) == epoch_;
    const uint64_t new_tag = (tag_of(victim.state) + 1) % TaggedCounter::kTagCount;
    for (size_t i = 0; i < kValueCount; ++i) {
      const uint64_t old_value = cell.counters[i].reassign(new_tag);
      if (is_eviction && old_value != 0) accumulate_in_remainder(i, old_value);
    }
    cell.key.store(key);

    const uint64_t new_state = (uint64_t{epoch_} << kEpochShift) | policy_bits(policy) | new_tag;
    cell.state.store(new_state, std::memory_order_release);
    return {&cell, new_state};
  }

  Cell* cells_;
  uint32_t size_;
  uint32_t max_probes_;
  Remainder* remainder_;
  Epoch epoch_;
};

// Sorts entries by the bytes of their keys, and merges the entries that have the same key. A merged entry
// keeps the lowest of their cell indexes. Returns how many entries are left.
template <class Table, class InterruptCheck = NoInterruptCheck>
size_t merge_entries(typename Table::Entry* entries, size_t count, InterruptCheck check_interrupts = {}) {
  using Entry = typename Table::Entry;
  const auto compare_keys = [](const Entry& a, const Entry& b) {
    return memcmp(&a.key, &b.key, sizeof a.key);
  };
  const auto by_key_and_cell = [&](const Entry& a, const Entry& b) {
    check_interrupts();
    const int order = compare_keys(a, b);
    return order != 0 ? order < 0 : a.cell_index < b.cell_index;
  };
  const auto has_same_key = [&](const Entry& a, const Entry& b) { return compare_keys(a, b) == 0; };
  const auto merge = [](Entry& first, const Entry& other) { Table::merge(first.values, other.values); };
  return sort_and_merge(entries, count, by_key_and_cell, has_same_key, merge);
}

}  // namespace fastpaths

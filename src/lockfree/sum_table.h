// A fixed, open-addressed table of sums and maxima with many writers, none of which ever waits.
//
// Protocol: a cell's state word holds its epoch, its occupant's tag and some flags. A cell of an earlier
// epoch is empty, so a reset costs nothing. To fill or take over a cell, a writer swaps its state to busy,
// hands every Tally to the next tag, stores the key and publishes the new state. Others pass a busy cell by,
// so one key can come to have two cells: readers merge by key. What an evicted occupant had counted, and what
// a writer adds after losing its cell, goes to the table's remainder, so the table's total is always kept.
#pragma once

#include <utility>

#include "lockfree/seqlock.h"
#include "lockfree/tally.h"

namespace fastpaths {

// How firmly an entry holds its cell when a newcomer finds none empty.
enum class EvictionPolicy : uint64_t {
  kEvictFirst,         // yields to anybody, and evicts only its like
  kLeastRecentlyUsed,  // yields, least recently used first, to any but a provisional one; its last maximum is
                       // a time
  kNeverEvict,
};

// A scan or a sort calls its `pause` at every step, and the server checks there for interrupts.
struct NoInterruptCheck {
  void operator()() const {}
};

// Values [0, Sums) are added up; the following Maxima keep the greatest seen.
template <class KeyType, size_t Sums, size_t Maxima>
class SumTable {
 public:
  using Key = KeyType;
  static constexpr size_t kValues = Sums + Maxima;
  using Values = std::array<uint64_t, kValues>;

  struct Entry {
    Key key;
    Values values;
    uint32_t cell;
  };

  struct Cell {
    std::atomic<uint64_t> state;
    AtomicWords<Key> key;
    std::array<TaggedCounter, kValues> values;
  };

  using Remainder = std::array<TaggedCounter, kValues>;

  // A cell as a writer found it.
  struct CellRef {
    Cell* cell;
    uint64_t state;
    explicit operator bool() const { return cell != nullptr; }
  };

  // A key lies within `reach` cells of its home.
  SumTable(Cell* cells, uint32_t size, uint32_t reach, Remainder* remainder, Epoch epoch)
      : cells_(cells), size_(size), reach_(std::min(reach, size)), remainder_(remainder), epoch_(epoch) {}

  static void merge(Values& into, const Values& more) {
    for (size_t i = 0; i < kValues; ++i) into[i] = i < Sums ? into[i] + more[i] : std::max(into[i], more[i]);
  }

  CellRef find(const Key& key) const {
    uint32_t at = home(key);
    for (uint32_t left = reach_; left > 0; --left, at = after(at)) {
      Cell& cell = cells_[at];
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if ((state & kBusy) != 0) continue;
      if (epoch_of(state) != epoch_) break;
      // The key may be a later occupant's. Then the tag is too, and add() goes to the remainder.
      if (cell.key.equals(key)) return {&cell, state};
    }
    return {};
  }

  // The key's cell, made if need be. None if every cell within reach has a firmer hold.
  CellRef find_or_insert(const Key& key, EvictionPolicy policy) const {
    for (int attempt = 0; attempt < kInsertAttempts; ++attempt) {
      if (const CellRef found = find(key)) {
        if (eviction_policy_of(found.state) == EvictionPolicy::kEvictFirst)
          set_eviction_policy(found, policy);
        return found;
      }
      const CellRef victim = choose_victim(key, policy);
      if (!victim) break;
      if (const CellRef taken = take(victim, key, policy)) return taken;
    }
    return {};
  }

  void add(CellRef place, const Values& values) const {
    for (size_t i = 0; i < kValues; ++i)
      if (values[i] != 0 && !fold(place.cell->values[i], i, place.state, values[i])) spill(i, values[i]);
  }

  void add_to_remainder(const Values& values) const {
    for (size_t i = 0; i < kValues; ++i) spill(i, values[i]);
  }

  void add_by_key(const Key& key, const Values& values) const {
    const CellRef place = find_or_insert(key, EvictionPolicy::kNeverEvict);
    place ? add(place, values) : add_to_remainder(values);
  }

  uint32_t size() const { return size_; }
  uint32_t index_of(CellRef place) const { return static_cast<uint32_t>(place.cell - cells_); }
  static uint64_t first_sum(CellRef place) { return place.cell->values[0].get(place.state); }

  static void set_eviction_policy(CellRef place, EvictionPolicy policy) {
    const uint64_t changed = (place.state & ~kPolicyMask) | static_cast<uint64_t>(policy) << kPolicyShift;
    if (changed != place.state) place.cell->state.compare_exchange_strong(place.state, changed);
  }

  // Calls visit(entry, place) for each occupied cell.
  template <class Visit, class InterruptCheck = NoInterruptCheck>
  void for_each(Visit visit, InterruptCheck check_interrupts = {}) const {
    for (uint32_t at = 0; at < size_; ++at) {
      check_interrupts();
      Cell& cell = cells_[at];
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if ((state & kBusy) != 0 || epoch_of(state) != epoch_) continue;
      Entry entry{};
      entry.cell = at;
      cell.key.load(entry.key);
      for (size_t i = 0; i < kValues; ++i) entry.values[i] = cell.values[i].get(state);
      if (((cell.state.load() ^ state) & ~kPolicyMask) == 0) visit(entry, CellRef{&cell, state});
    }
  }

  Values remainder() const {
    Values values{};
    for (size_t i = 0; i < kValues; ++i) values[i] = (*remainder_)[i].get(epoch_);
    return values;
  }

  // Keeps the remainder's tags from falling so far behind that they come round again.
  void start_epoch() const {
    for (TaggedCounter& tally : *remainder_) tally.start(epoch_, 0);
  }

 private:
  // The state word: the epoch in its upper half, and the tag in its lowest bits, where Tally looks for it.
  static constexpr uint64_t kBusy = TaggedCounter::kTags;
  static constexpr int kPolicyShift = 16;
  static constexpr uint64_t kPolicyMask = uint64_t{3} << kPolicyShift;
  static constexpr int kInsertAttempts = 8;

  static Epoch epoch_of(uint64_t state) { return static_cast<Epoch>(state >> 32); }
  static EvictionPolicy eviction_policy_of(uint64_t state) {
    return static_cast<EvictionPolicy>((state & kPolicyMask) >> kPolicyShift);
  }

  static bool fold(TaggedCounter& tally, size_t i, uint64_t tag, uint64_t value) {
    return i < Sums ? tally.add(tag, value) : tally.raise(tag, value);
  }

  uint32_t home(const Key& key) const { return (AtomicWords<Key>::hash(key) >> 32) * size_ >> 32; }
  uint32_t after(uint32_t at) const { return at + 1 == size_ ? 0 : at + 1; }

  void spill(size_t i, uint64_t value) const {
    (*remainder_)[i].start(epoch_, 0);
    fold((*remainder_)[i], i, epoch_, value);
  }

  // An empty cell, or else the provisional one that has counted least, or else the least recently used.
  CellRef choose_victim(const Key& key, EvictionPolicy newcomer) const {
    CellRef victim{};
    std::pair<EvictionPolicy, uint64_t> weakest{EvictionPolicy::kNeverEvict, 0};
    uint32_t at = home(key);
    for (uint32_t left = reach_; left > 0; --left, at = after(at)) {
      Cell& cell = cells_[at];
      const uint64_t state = cell.state.load(std::memory_order_acquire);
      if ((state & kBusy) != 0) continue;
      if (epoch_of(state) > epoch_) return {};
      if (epoch_of(state) < epoch_) return {&cell, state};
      const EvictionPolicy policy = eviction_policy_of(state);
      const bool provisional = policy == EvictionPolicy::kEvictFirst;
      if (!provisional && newcomer == EvictionPolicy::kEvictFirst) continue;
      const std::pair<EvictionPolicy, uint64_t> hold{policy,
                                                     cell.values[provisional ? 0 : kValues - 1].get(state)};
      if (hold < weakest) {
        weakest = hold;
        victim = {&cell, state};
      }
    }
    return victim;
  }

  CellRef take(CellRef victim, const Key& key, EvictionPolicy policy) const {
    Cell& cell = *victim.cell;
    if (!cell.state.compare_exchange_strong(victim.state, victim.state | kBusy)) return {};
    const uint64_t tag = (victim.state + 1) % TaggedCounter::kTags;
    for (size_t i = 0; i < kValues; ++i) {
      const uint64_t left = cell.values[i].hand_over(tag);
      if (left != 0 && epoch_of(victim.state) == epoch_) spill(i, left);
    }
    cell.key.store(key);
    const uint64_t state = uint64_t{epoch_} << 32 | static_cast<uint64_t>(policy) << kPolicyShift | tag;
    cell.state.store(state, std::memory_order_release);
    return {&cell, state};
  }

  Cell* cells_;
  uint32_t size_;
  uint32_t reach_;
  Remainder* remainder_;
  Epoch epoch_;
};

// Sorts entries by key and merges those with equal keys. Returns how many are left.
template <class Table, class InterruptCheck = NoInterruptCheck>
size_t merge_entries(typename Table::Entry* entries, size_t count, InterruptCheck check_interrupts = {}) {
  using Entry = typename Table::Entry;
  const auto compare = [](const Entry& a, const Entry& b) { return memcmp(&a.key, &b.key, sizeof a.key); };
  std::sort(entries, entries + count, [&](const Entry& a, const Entry& b) {
    check_interrupts();
    const int order = compare(a, b);
    return order != 0 ? order < 0 : a.cell < b.cell;
  });
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept > 0 && compare(entries[kept - 1], entries[i]) == 0)
      Table::merge(entries[kept - 1].values, entries[i].values);
    else
      entries[kept++] = entries[i];
  }
  return kept;
}

}  // namespace fastpaths

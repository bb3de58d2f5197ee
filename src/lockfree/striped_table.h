// A SumTable whose hot entries are spread out, so that backends which overflow on the same relations do not
// also fight over the same cache lines.
//
// Beside the main table there is a small one for each stripe, and each process writes to one stripe. A key
// that has counted enough in the main table gets a cell in the writer's stripe, if there is room, and from
// then on is counted there. Readers merge by key.
#pragma once

#include "lockfree/sum_table.h"

namespace fastpaths {

constexpr uint32_t kStripes = 16;

// A view, for one epoch and one stripe, of zeroed memory of bytes_for(size).
template <class TableType, uint32_t StripeSize>
class StripedTable {
 public:
  using Table = TableType;
  using Key = typename Table::Key;
  using Values = typename Table::Values;
  using Entry = typename Table::Entry;
  using CellRef = typename Table::CellRef;

  static constexpr uint64_t kHot = 64;

  static constexpr size_t bytes_for(uint32_t size) {
    return (sizeof(Head) + sizeof(Cell) * size + 63) / 64 * 64;
  }

  StripedTable(void* memory, uint32_t size, Epoch epoch, uint32_t writer)
      : head_(static_cast<Head*>(memory)),
        epoch_(epoch),
        main_(reinterpret_cast<Cell*>(head_ + 1), size, kMainReach, &head_->remainder, epoch),
        own_(stripe(writer % kStripes)) {}

  const Table& main() const { return main_; }

  // False if the key finds no place. Calls in_main(cell number) if it was counted in the main table.
  template <class InMain>
  bool add(const Key& key, const Values& values, EvictionPolicy policy, InMain in_main) const {
    if (const CellRef place = own_.find(key)) return own_.add(place, values), true;
    const CellRef place = add_to_main(key, values, policy);
    if (place) in_main(main_.index_of(place));
    return static_cast<bool>(place);
  }

  bool add(const Key& key, const Values& values, EvictionPolicy policy) const {
    return add(key, values, policy, [](uint32_t /*cell*/) {});
  }

  // Lets others take the key's cells.
  void release(const Key& key) const {
    const CellRef place = main_.find(key);
    if (!place) return;
    Table::set_eviction_policy(place, EvictionPolicy::kEvictFirst);
    for (uint32_t i = 0; i < kStripes; ++i)
      if (const CellRef hot = stripe(i).find(key))
        Table::set_eviction_policy(hot, EvictionPolicy::kEvictFirst);
  }

  template <class Predicate, class InterruptCheck>
  void release_if(Predicate is_gone, InterruptCheck check_interrupts) const {
    const auto release_cell = [&](const Entry& entry, CellRef place) {
      if (is_gone(entry.key)) Table::set_eviction_policy(place, EvictionPolicy::kEvictFirst);
    };
    main_.for_each(release_cell, check_interrupts);
    for (uint32_t i = 0; i < kStripes; ++i) stripe(i).for_each(release_cell);
  }

  // Calls visit(entry) for each cell, of which a key may have several. An entry's `cell` is that in the main
  // table, or kNoCell.
  template <class Visit, class InterruptCheck = NoInterruptCheck>
  void for_each_cell(Visit visit, InterruptCheck check_interrupts = {}) const {
    main_.for_each([&](const Entry& entry, CellRef /*place*/) { visit(entry); }, check_interrupts);
    for (uint32_t i = 0; i < kStripes; ++i)
      stripe(i).for_each([&](const Entry& entry, CellRef /*place*/) {
        visit(Entry{entry.key, entry.values, kNoCell});
      });
  }

  // Fills `entries`, which is like an empty std::vector, with one for each key.
  template <class Entries, class InterruptCheck = NoInterruptCheck>
  void read(Entries& entries, InterruptCheck check_interrupts = {}) const {
    for_each_cell([&](const Entry& entry) { entries.push_back(entry); }, check_interrupts);
    entries.resize(merge_entries<Table>(entries.data(), entries.size(), check_interrupts));
  }

  static constexpr uint32_t kNoCell = UINT32_MAX;

 private:
  using Cell = typename Table::Cell;
  static constexpr uint32_t kMainReach = 64;
  static constexpr uint32_t kStripeReach = 4;

  struct Head {
    struct alignas(64) Stripe {
      std::array<Cell, StripeSize> cells;
    };
    typename Table::Remainder remainder;
    std::array<Stripe, kStripes> stripes;
  };

  Table stripe(uint32_t i) const {
    return {head_->stripes[i].cells.data(), StripeSize, kStripeReach, &head_->remainder, epoch_};
  }

  CellRef add_to_main(Key key, Values values, EvictionPolicy policy) const {
    const CellRef place = main_.find_or_insert(key, policy);
    if (!place) return place;
    main_.add(place, values);
    // The main cell no longer learns of each use, so it must not be evicted for its age. At most half can be
    // so. A stripe that was full is not tried again at once.
    if (main_.size() >= 2 * kStripes * StripeSize && policy != EvictionPolicy::kEvictFirst &&
        Table::first_sum(place) % kHot < values[0] && own_.find_or_insert(key, EvictionPolicy::kNeverEvict))
      Table::set_eviction_policy(place, EvictionPolicy::kNeverEvict);
    return place;
  }

  Head* head_;
  Epoch epoch_;
  Table main_;
  Table own_;
};

}  // namespace fastpaths

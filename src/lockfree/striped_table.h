// A shared hash table of counters (a SumTable, see sum_table.h) that counts its most frequently updated keys
// in several places. Backends that update the same key then do not all compete for one cache line.
//
// There is one large SumTable, the "main table", and there are 16 small SumTables, the "stripes". Each writer
// has a number, which selects its stripe. An entry of a table is called a "cell". All the tables share one
// "remainder", the counters for amounts that belong to no cell.
//
// A writer first searches its own stripe for the key, and counts in the main table if the key is not there.
// Whenever the key's first counter in the main table passes a multiple of kHotKeyThreshold, the key is "hot",
// and the writer inserts the key into its stripe if there is room. The writers of that stripe count the key
// there from then on. What has been counted in the main table stays in the main table.
//
// A key can therefore have a cell in the main table and in each stripe. A reader scans all the tables, and
// merges the entries that have the same key.
#pragma once

#include "lockfree/cache_line.h"
#include "lockfree/sum_table.h"

namespace fastpaths {

constexpr uint32_t kStripeCount = 16;

// `StripeSize` is the number of cells in each stripe. This object only points to the shared memory, which has
// bytes_for(main_size) bytes and starts out zeroed. It serves one writer, during one epoch (the period
// between two resets of the statistics).
template <class TableType, uint32_t StripeSize>
class StripedTable {
 public:
  using Table = TableType;
  using Key = typename Table::Key;
  using Values = typename Table::Values;
  using Entry = typename Table::Entry;
  using CellRef = typename Table::CellRef;

  static constexpr uint64_t kHotKeyThreshold = 64;

  // The cell_index of an entry that was read from a stripe. Merging keeps the lowest cell_index, so the key's
  // index in the main table takes precedence over this value.
  static constexpr uint32_t kNoCell = UINT32_MAX;

  static constexpr size_t bytes_for(uint32_t main_size) {
    return round_up_to_cache_line(sizeof(FixedPart) + sizeof(Cell) * main_size);
  }

  // `writer_number` selects the stripe. A reader may pass any number.
  StripedTable(void* memory, uint32_t main_size, Epoch epoch, uint32_t writer_number)
      : fixed_(static_cast<FixedPart*>(memory)),
        epoch_(epoch),
        main_table_(reinterpret_cast<Cell*>(fixed_ + 1), main_size, kMainMaxProbes, &fixed_->remainder,
                    epoch),
        own_stripe_(stripe(writer_number % kStripeCount)) {}

  const Table& main_table() const { return main_table_; }

  // ---- Writing ----

  // Adds the values to the key. Returns false, and counts nothing, if there is no cell for the key. If the
  // values were counted in the main table, this calls on_counted_in_main(cell_index).
  template <class Callback>
  bool add(const Key& key, const Values& values, EvictionPolicy policy, Callback on_counted_in_main) const {
    if (const CellRef stripe_cell = own_stripe_.find(key)) {
      own_stripe_.add(stripe_cell, values);
      return true;
    }
    const CellRef main_cell = add_to_main_table(key, values, policy);
    if (!main_cell) return false;
    on_counted_in_main(main_table_.index_of(main_cell));
    return true;
  }

  bool add(const Key& key, const Values& values, EvictionPolicy policy) const {
    return add(key, values, policy, [](uint32_t /*cell_index*/) {});
  }

  // Allows any new key to evict this key, by setting the policy of its cells to kEvictFirst.
  void make_evictable(const Key& key) const {
    const CellRef main_cell = main_table_.find(key);
    if (!main_cell) return;
    Table::set_eviction_policy(main_cell, EvictionPolicy::kEvictFirst);
    for (uint32_t i = 0; i < kStripeCount; ++i) {
      const CellRef stripe_cell = stripe(i).find(key);
      if (stripe_cell) Table::set_eviction_policy(stripe_cell, EvictionPolicy::kEvictFirst);
    }
  }

  // Sets the policy of every key for which is_obsolete(key) is true to kEvictFirst.
  template <class Predicate, class InterruptCheck>
  void make_evictable_if(Predicate is_obsolete, InterruptCheck check_interrupts) const {
    const auto mark_if_obsolete = [&](const Entry& entry, CellRef cell) {
      if (is_obsolete(entry.key)) Table::set_eviction_policy(cell, EvictionPolicy::kEvictFirst);
    };
    main_table_.for_each(mark_if_obsolete, check_interrupts);
    for (uint32_t i = 0; i < kStripeCount; ++i) stripe(i).for_each(mark_if_obsolete);
  }

  // ---- Reading ----

  // Calls visit(entry) for each occupied cell of all the tables, so one key can be visited several times.
  template <class Visit, class InterruptCheck = NoInterruptCheck>
  void for_each_cell(Visit visit, InterruptCheck check_interrupts = {}) const {
    const auto visit_main_cell = [&](const Entry& entry, CellRef /*cell*/) { visit(entry); };
    const auto visit_stripe_cell = [&](const Entry& entry, CellRef /*cell*/) {
      visit(Entry{entry.key, entry.values, kNoCell});
    };
    main_table_.for_each(visit_main_cell, check_interrupts);
    for (uint32_t i = 0; i < kStripeCount; ++i) stripe(i).for_each(visit_stripe_cell);
  }

  // Fills `entries` with one merged entry for each key. `entries` must be an empty container like
  // std::vector.
  template <class Entries, class InterruptCheck = NoInterruptCheck>
  void read_merged(Entries& entries, InterruptCheck check_interrupts = {}) const {
    for_each_cell([&](const Entry& entry) { entries.push_back(entry); }, check_interrupts);
    const size_t key_count = merge_entries<Table>(entries.data(), entries.size(), check_interrupts);
    entries.resize(key_count);
  }

 private:
  using Cell = typename Table::Cell;

  static constexpr uint32_t kMainMaxProbes = 64;
  static constexpr uint32_t kStripeMaxProbes = 4;

  struct alignas(kCacheLine) Stripe {
    std::array<Cell, StripeSize> cells;
  };

  // The beginning of the shared memory. The cells of the main table come directly after it.
  struct FixedPart {
    typename Table::Remainder remainder;
    std::array<Stripe, kStripeCount> stripes;
  };

  Table stripe(uint32_t index) const {
    return Table(fixed_->stripes[index].cells.data(), StripeSize, kStripeMaxProbes, &fixed_->remainder,
                 epoch_);
  }

  // Returns the key's cell in the main table, or null if there is no cell for the key.
  CellRef add_to_main_table(Key key, Values values, EvictionPolicy policy) const {
    const CellRef main_cell = main_table_.find_or_insert(key, policy);
    if (!main_cell) return main_cell;
    main_table_.add(main_cell, values);
    if (!should_insert_into_stripe(main_cell, values[0], policy)) return main_cell;

    // Once a key is counted in a stripe, its cell in the main table is updated less often, and could be
    // mistaken for the least recently used. So that cell is protected from eviction.
    const CellRef stripe_cell = own_stripe_.find_or_insert(key, EvictionPolicy::kNeverEvict);
    if (stripe_cell) Table::set_eviction_policy(main_cell, EvictionPolicy::kNeverEvict);
    return main_cell;
  }

  // `added` is the amount that the caller has just added to the first counter of `main_cell`.
  bool should_insert_into_stripe(CellRef main_cell, uint64_t added, EvictionPolicy policy) const {
    // Each key in a stripe makes a main cell unevictable. The stripes are used only if that can affect at
    // most half of the main table.
    if (main_table_.size() < 2 * kStripeCount * StripeSize) return false;
    if (policy == EvictionPolicy::kEvictFirst) return false;
    // The addition has passed a multiple of the threshold if the sum exceeds that multiple by less than
    // `added`. A test for "at least the threshold" would stay true, so that every later call would search a
    // full stripe for room in vain.
    const bool has_passed_multiple = Table::first_sum(main_cell) % kHotKeyThreshold < added;
    return has_passed_multiple;
  }

  FixedPart* fixed_;
  Epoch epoch_;
  Table main_table_;
  Table own_stripe_;
};

}  // namespace fastpaths

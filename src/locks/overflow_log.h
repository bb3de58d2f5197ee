// A private buffer of this backend's latest overflows, which are the weak lock requests that found no free
// fast-path slot. It is written inside the lock manager, so it never allocates.
//
// Each overflow is used twice, in either order. It is "drained" when it is added to the table of relations on
// the board (our shared memory segment), and it is "examined" when the Diagnoser gives it a cause. A full
// buffer is drained early, so a statement of any size needs constant memory.
#pragma once

#include "board/own_entry.h"
#include "titles/statement_state.h"

namespace fastpaths {

struct Overflow {
  uint32_t relid;
  Phase phase;
  bool is_write;  // the lock mode is RowExclusiveLock
};

// The overflows that the Diagnoser has not examined yet.
struct UnexaminedOverflows {
  uint64_t count;
  Span<Overflow> latest;  // has fewer than `count` elements if draining has dropped the older overflows
};

// The overflows that are in the table of relations, and have still to be added to the table of queries.
struct QueryOverflows {
  Epoch epoch;  // changes at each reset of the statistics
  std::array<uint64_t, kPhaseCount> by_phase;
  bool has_transient_relation;
};

class OverflowLog {
 public:
  // A transient relation is a temporary relation, or one that this transaction has created or dropped. Until
  // set_transient_test() is called, no relation counts as transient.
  using IsTransient = bool (*)(uint32_t relid);
  void set_transient_test(IsTransient is_transient) { is_transient_ = is_transient; }
  bool tracks_transient_relations() const { return is_transient_ != nullptr; }

  // How many more overflows fit. When this reaches zero, the caller must call drain().
  size_t room() const { return entries_.size() - entry_count_; }

  bool is_drained() const { return entry_count_ == drained_count_; }
  bool has_unexamined() const { return unexamined_count_ != 0; }

  void add(const Overflow& overflow) {
    assert(room() > 0);
    entries_[entry_count_] = overflow;
    ++entry_count_;
    ++unexamined_count_;
  }

  // The result points into the buffer, and is valid until the next add() or drain().
  UnexaminedOverflows take_unexamined() {
    const uint64_t count = std::exchange(unexamined_count_, 0);
    return {count, latest_entries(std::min<uint64_t>(entry_count_, count))};
  }

  // Adds the overflows to the board's table of relations, and makes room in the buffer.
  void drain(const OwnEntry& own);

  // Returns the counts of the overflows that have been drained since the previous call.
  QueryOverflows take_query_overflows() {
    assert(is_drained());
    return std::exchange(query_overflows_, {});
  }

 private:
  static constexpr size_t kCapacity = 2048;

  // drain() leaves up to this many unexamined overflows in the buffer, as a sample for the Diagnoser.
  static constexpr uint64_t kMaxKeptForDiagnoser = 128;

  Span<Overflow> latest_entries(size_t count) const {
    const Overflow* const end = entries_.data() + entry_count_;
    return {end - count, end};
  }

  bool add_to_relation_table(const RelationTable& table, uint32_t datid, uint32_t relid);
  void drop_drained_entries();

  uint64_t unexamined_count_ = 0;  // includes overflows that are no longer in the buffer
  size_t entry_count_ = 0;
  size_t drained_count_ = 0;  // this many entries at the start are drained, and were kept for the Diagnoser
  IsTransient is_transient_ = nullptr;
  QueryOverflows query_overflows_{};
  std::array<Overflow, kCapacity> entries_{};
};

}  // namespace fastpaths

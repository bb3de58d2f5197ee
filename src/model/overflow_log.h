// Gathers a statement's overflows privately, until it is known why they happened, and then adds them to the
// board's table of relations. It runs inside the lock manager, so it never allocates.
#pragma once

#include <optional>

#include "model/own_slot.h"
#include "model/plan_shape.h"
#include "model/statement_state.h"

namespace fastpaths {

// How full the fast-path array has been.
struct SlotLoad {
  int32_t held_before;  // by earlier statements of the transaction
  int32_t peak_added;   // by this one
  int32_t slots;
  bool has_groups;

  // A cause that explains all of the statement's overflows, whatever it locked.
  std::optional<Cause> cause_outside_statement() const {
    const bool fits_any_group = peak_added <= static_cast<int32_t>(kSlotsPerGroup);
    if (held_before > 0 && (fits_any_group || (peak_added <= slots && held_before >= peak_added)))
      return kEarlierStatements;
    if (peak_added < static_cast<int32_t>(kSlotsPerGroup)) return kStaleCount;
    return std::nullopt;
  }
};

// What has reached the table of relations and is still owed to the table of queries.
struct Attributed {
  Epoch epoch;
  std::array<uint64_t, kPhases> overflows;
  bool any_transient;
};

class OverflowLog {
 public:
  // Says whether a relation will not last. Until there is one, none is taken to be so.
  using IsTransient = bool (*)(uint32_t relid);
  void watch_for_transients(IsTransient is_transient) { is_transient_ = is_transient; }
  bool watches_for_transients() const { return is_transient_ != nullptr; }

  // Returns whether the log is now full, and must be drained.
  bool add(uint32_t relid, bool is_write, Phase phase) {
    assert(count_ < entries_.size());
    entries_[count_++] = {relid, phase, is_write ? kManyWrites : kManyTables};
    ++unexamined_;
    if (count_ < entries_.size()) return false;
    blame_partitions();
    return true;
  }

  // Lays the overflows since the last plan to this one.
  void examine(const OwnSlot& own, const PlanShape& plan);
  void pass_over_plan() { unexamined_ = 0; }

  void drain(const OwnSlot& own, const SlotLoad& load);

  // For the statement's end, once it is drained.
  Attributed take_attributed() {
    assert(is_empty());
    unexamined_ = 0;
    return std::exchange(attributed_, {});
  }

  bool is_empty() const { return count_ == 0; }
  bool has_unexamined() const { return unexamined_ != 0; }

 private:
  struct Overflow {
    uint32_t relid;
    Phase phase;
    Cause cause;
  };

  template <class Visit>
  void for_each_unexamined(Visit visit) {
    Overflow* const end = entries_.data() + count_;
    std::for_each(end - std::min<uint64_t>(count_, unexamined_), end, visit);
  }

  bool is_transient(uint32_t relid) const { return is_transient_ != nullptr && is_transient_(relid); }
  void blame_partitions();
  void add_to_trees(const OwnSlot& own, Span<Tree> trees) const;

  uint64_t unexamined_ = 0;  // since the last plan; some may have been drained
  size_t count_ = 0;
  IsTransient is_transient_ = nullptr;
  Attributed attributed_{};
  std::array<Overflow, 2048> entries_{};
};

}  // namespace fastpaths

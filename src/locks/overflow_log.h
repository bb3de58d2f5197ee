// Gathers a statement's overflows privately, and then adds them to the board's table of relations. It runs
// inside the lock manager, so it never allocates.
#pragma once

#include "board/own_entry.h"
#include "locks/plan_shape.h"
#include "titles/statement_state.h"

namespace fastpaths {

struct Overflow {
  uint32_t relid;
  Phase phase;
  bool is_write;
};

// Those that have yet to be laid to a cause.
struct Unexamined {
  uint64_t count;
  Span<Overflow> latest;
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

  // With none left, it must be drained.
  size_t room() const { return entries_.size() - count_; }

  void add(uint32_t relid, bool is_write, Phase phase) {
    assert(room() > 0);
    entries_[count_++] = {relid, phase, is_write};
    ++unexamined_;
  }

  // They last until the next overflow.
  Unexamined take_unexamined() {
    const Overflow* const end = entries_.data() + count_;
    const Unexamined taken{unexamined_, {end - std::min<uint64_t>(count_, unexamined_), end}};
    unexamined_ = 0;
    return taken;
  }

  // Keeps a scan from going unnoticed until the server's own statistics have it.
  static void note_scans(const OwnEntry& own, Span<uint32_t> indexes);

  void drain(const OwnEntry& own);

  // For the statement's end, once it is drained.
  Attributed take_attributed() {
    assert(is_empty());
    return std::exchange(attributed_, {});
  }

  bool is_empty() const { return count_ == drained_; }
  bool has_unexamined() const { return unexamined_ != 0; }

 private:
  static constexpr uint64_t kKeptUnexamined = 128;

  uint64_t unexamined_ = 0;  // some may have been drained
  size_t count_ = 0;
  size_t drained_ = 0;  // the first entries, which are there only to be examined
  IsTransient is_transient_ = nullptr;
  Attributed attributed_{};
  std::array<Overflow, 2048> entries_{};
};

}  // namespace fastpaths

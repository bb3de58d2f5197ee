// Keeps the statements of a backend's open transaction that wrote or took a lock. A blocker's last statement
// is often a harmless SELECT, and an earlier statement has taken the lock that others wait for.
//
// Each backend has a few cells for such statements. A cell keeps its text after the transaction has ended, so
// a backend that runs the same statements again does not have to normalize them again.
#pragma once

#include "board/series_records.h"
#include "lockfree/atomic_counters.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

// The beginning of a normalized statement.
using LockingText = FixedText<248>;

struct LockingStatement {
  uint64_t query_id;  // zero if the statement has none
  bool is_read;       // the statement took only AccessShareLocks
  LockingText text;
};

struct LockingStatementList {
  std::array<LockingStatement, kMaxLockingStatements> statements;
  size_t count;

  const LockingStatement* begin() const { return statements.data(); }
  const LockingStatement* end() const { return statements.data() + count; }
};

// The backend is the only writer, except that the collector can wipe the texts.
class LockingStatements {
 public:
  // A transaction's first reads are kept too, because DDL waits for readers. They yield their cells to
  // writes.
  static constexpr size_t kMaxReads = 3;

  // Adds a statement to the open transaction. `text_id` identifies its text, and must not be zero.
  // make_text() is called only if no cell has that text yet.
  template <class MakeText>
  void add(uint64_t text_id, uint64_t query_id, bool is_read, uint32_t subtransaction, MakeText make_text) {
    if (is_read && count_reads() >= kMaxReads) return;
    Cell* cell = find_cell_with_text(text_id);
    if (cell != nullptr && is_in_transaction(cell->use.get())) return;
    if (cell == nullptr) {
      cell = find_cell_to_replace(is_read);
      if (cell == nullptr) return;
      cell->use.set(0);
      cell->text_id.set(0);
      if (!cell->content.try_store({query_id, make_text()})) return;
      cell->text_id.set(text_id);
    }
    cell->subtransaction.set(subtransaction);
    last_number_.increment();
    cell->use.set(last_number_.get() * 2 + (is_read ? 1 : 0));
  }

  void end_transaction() { last_number_before_transaction_.set(last_number_.get()); }

  // Removes the statements of a subtransaction and of its children, which have higher ids.
  void abort_subtransaction(uint32_t subtransaction) {
    for (Cell& cell : cells_) {
      if (is_in_transaction(cell.use.get()) && cell.subtransaction.get() >= subtransaction) cell.use.set(0);
    }
  }

  // Removes all texts.
  void wipe() {
    for (Cell& cell : cells_) {
      if (cell.text_id.get() == 0) continue;
      cell.text_id.set(0);
      cell.content.try_store({});
    }
  }

  // Returns the statements of the open transaction, in the order in which they ran.
  LockingStatementList read() const {
    const uint64_t number_before = last_number_before_transaction_.get();
    std::array<std::pair<uint64_t, const Cell*>, kMaxLockingStatements> cells_by_use{};
    for (size_t i = 0; i < cells_.size(); ++i) cells_by_use[i] = {cells_[i].use.get(), &cells_[i]};
    std::sort(cells_by_use.begin(), cells_by_use.end());

    LockingStatementList list{};
    for (const auto& [use, cell] : cells_by_use) {
      if (number_of(use) <= number_before) continue;
      const Content content = cell->content.get();
      if (content.text.empty() || cell->use.get() != use) continue;
      list.statements[list.count] = {content.query_id, is_read_use(use), content.text};
      ++list.count;
    }
    // The statements of two transactions must not be mixed.
    if (last_number_before_transaction_.get() != number_before) list.count = 0;
    return list;
  }

 private:
  struct Content {
    uint64_t query_id;
    LockingText text;
  };

  struct Cell {
    // Twice the number of the statement that used the cell last, plus one if that statement only read.
    AtomicValue<uint64_t> use;
    AtomicValue<uint64_t> text_id;  // zero if the cell has no text
    AtomicValue<uint32_t> subtransaction;
    Seqlock<Content> content;
  };

  static uint64_t number_of(uint64_t use) { return use / 2; }
  static bool is_read_use(uint64_t use) { return use % 2 != 0; }
  bool is_in_transaction(uint64_t use) const {
    return number_of(use) > last_number_before_transaction_.get();
  }

  size_t count_reads() const {
    return std::count_if(cells_.begin(), cells_.end(), [&](const Cell& cell) {
      return is_in_transaction(cell.use.get()) && is_read_use(cell.use.get());
    });
  }

  Cell* find_cell_with_text(uint64_t text_id) {
    for (Cell& cell : cells_) {
      if (cell.text_id.get() == text_id) return &cell;
    }
    return nullptr;
  }

  // Returns the cell that was used longest ago. If the transaction uses all cells, a write takes the cell of
  // the latest read.
  Cell* find_cell_to_replace(bool is_read) {
    Cell* oldest = cells_.data();
    Cell* latest_read = nullptr;
    for (Cell& cell : cells_) {
      const uint64_t use = cell.use.get();
      if (use < oldest->use.get()) oldest = &cell;
      if (is_read_use(use) && (latest_read == nullptr || use > latest_read->use.get())) latest_read = &cell;
    }
    if (!is_in_transaction(oldest->use.get())) return oldest;
    return is_read ? nullptr : latest_read;
  }

  // The added statements are numbered from 1, across all transactions and processes of one PGPROC.
  AtomicValue<uint64_t> last_number_;
  AtomicValue<uint64_t> last_number_before_transaction_;
  std::array<Cell, kMaxLockingStatements> cells_;
};

}  // namespace fastpaths

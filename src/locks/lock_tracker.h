// Connects the three stages by which a backend accounts for its lock requests:
//
//   1. RequestCounter finds the outcome of each request, and counts it.
//   2. OverflowLog remembers the overflows (weak requests that found no free fast-path slot), and adds them
//      to the table of relations on the board (our shared memory segment).
//   3. Diagnoser assigns those overflows to a cause, with the help of the statement's plan.
//
// LockTracker is called by our hooks and by the lock tap (our callbacks in the LOCALLOCK hash table), through
// extension/core/backend.h. The template parameter `Server` stands for PostgreSQL, or for a simulation of it
// in the unit tests.
#pragma once

#include "board/own_entry.h"
#include "locks/diagnoser.h"
#include "locks/request_counter.h"
#include "titles/statement_state.h"

namespace fastpaths {

// How the backend has finished with a protocol message.
enum class MessageEnd {
  kParseOrBind,  // the statement continues with a later message
  kStatementDone,
  kStatementFailed,
};

// A RequestListener is called with the outcome of every request. It runs inside the lock manager.
using RequestListener = void (*)(CountedRequest);

// A PlanListener is called with the shape (a summary of the tables and indexes) of each plan that the
// executor starts.
using PlanListener = void (*)(const PlanShape&);

// The tracker cannot call these functions directly, because they need the server's headers.
struct LockCallbacks {
  // Called at the end of each message in which the statement overflowed or took many locks.
  void (*report_statement)(MessageEnd);

  // Called inside the lock manager, when a request finds no room in the shared lock table.
  void (*on_lock_table_full)();

  // Called at the end of a statement that has written or has taken a lock, if its transaction is still open.
  // Returns whether it has added the statement to the backend's LockingStatements.
  bool (*remember_locking_statement)(bool is_read);
};

template <class Server>
class LockTracker {
 public:
  using LocalLock = typename Server::LocalLock;

  const RequestCounter<Server>& requests() const { return requests_; }
  const OverflowLog& overflows() const { return overflows_; }
  const StatementLocks& statement_locks() const { return requests_.statement(); }
  bool is_counting() const { return requests_.is_counting(); }

  // ---- Setting up ----

  void attach(OwnEntry& own, const StatementState& statement, const LockCallbacks& callbacks) {
    own_ = &own;
    statement_ = &statement;
    callbacks_ = callbacks;
    requests_.attach(own.entry().counters.data(), own.board().size_index());
  }

  void start_counting(const FastPathFields& fields) { requests_.start(fields); }

  void stop_counting() {
    count_pending_request();
    requests_.stop();
  }

  // Null removes the listener.
  void set_request_listener(RequestListener listener) {
    count_pending_request();
    request_listener_ = listener;
  }

  // `is_transient` tells whether a relation is temporary, or was created or dropped by this transaction.
  void set_transient_test(OverflowLog::IsTransient is_transient) {
    overflows_.set_transient_test(is_transient);
  }

  // Runs test() and returns its result. The requests that it makes do not reach the board's counters.
  template <class Test>
  auto run_self_test(Test test) {
    count_pending_request();
    requests_.begin_self_test();
    const auto result = test();
    count_pending_request();
    requests_.end_self_test();
    return result;
  }

  // Null removes the listener.
  void set_plan_listener(PlanListener listener) { plan_listener_ = listener; }
  PlanListener plan_listener() const { return plan_listener_; }

  // ---- Events in the LOCALLOCK table ----

  void on_inserted(const LocalLock& lock) {
    count_pending_request();
    // Overflows are recorded by database. The backend publishes its database at its first commit, but a
    // request can overflow before that.
    if (own_->identity().datid == 0 && requests_.is_weak(lock)) publish_database();
    requests_.on_inserted(lock);
  }

  void on_granted_entry_found(const LocalLock& lock) {
    requests_.on_granted_entry_found(lock);
    count_pending_request();
  }

  void on_ungranted_entry_found(const LocalLock& lock) {
    count_pending_request();
    requests_.on_ungranted_entry_found(lock);
  }

  [[gnu::hot]] void on_removed(const LocalLock& lock) {
    if (Server::is_granted(lock)) {
      requests_.on_granted_entry_removed(lock);
      return;
    }
    const bool is_lock_table_full = requests_.is_removed_for_lack_of_room(lock);
    requests_.before_ungranted_entry_removed(lock);
    count_pending_request();
    requests_.on_ungranted_entry_removed(lock);
    if (is_lock_table_full) callbacks_.on_lock_table_full();
  }

  // A request is "pending" from when it is made until its outcome is counted. This counts the pending
  // request, if there is one. The server must have finished granting or refusing it.
  void count_pending_request() {
    if (requests_.has_pending_request()) count_and_log_request();
  }

  // ---- Finding the cause of overflows ----

  // Whether there are undiagnosed overflows that the current plan may explain. If so, the caller passes that
  // plan to examine_plan().
  bool needs_plan() const {
    if (!overflows_.has_unexamined() || statement_->is_in_planner()) return false;
    return !slot_load().cause_outside_statement().has_value();
  }

  void examine_plan(const PlanShape& plan) {
    record_index_scans(plan.scanned_indexes);
    diagnoser_.diagnose_with_plan(plan, overflows_.take_unexamined(), slot_load());
  }

  // ---- Called by report_statement and on_lock_table_full, the callbacks given to attach() ----

  // Returns the overflows that have not been diagnosed yet, and forgets them.
  UnexaminedOverflows take_unexamined_overflows() { return overflows_.take_unexamined(); }

  // Gives a cause to the overflows that no plan has explained, and returns the statement's diagnoses.
  Diagnoser& finish_diagnosis() {
    if (overflows_.has_unexamined())
      diagnoser_.diagnose_without_plan(overflows_.take_unexamined(), slot_load());
    return diagnoser_;
  }

  // Returns the overflows that the caller must add to the board's table of queries, and forgets them.
  QueryOverflows take_query_overflows() {
    drain_overflow_log();
    return overflows_.take_query_overflows();
  }

  void mark_as_partly_reported() { requests_.mark_as_partly_reported(); }

  void subtract_abandoned_statement(const StatementLocks& abandoned) {
    requests_.subtract_abandoned_statement(abandoned);
  }

  // ---- Statements and transactions ----

  [[gnu::hot]] void end_message(MessageEnd end) {
    count_pending_request();
    const bool has_locked = statement_locks().took_write_lock || statement_locks().added > 0;
    if (has_locked && end == MessageEnd::kStatementDone) {
      const bool is_read = !statement_locks().took_write_lock;
      if (callbacks_.remember_locking_statement(is_read)) has_locking_statements_ = true;
    }
    if (is_statement_worth_reporting()) {
      has_reported_in_transaction_ = true;
      callbacks_.report_statement(end);
    }
    if (end != MessageEnd::kParseOrBind) requests_.end_statement();
  }

  // Called at the commit, abort or prepare event, while the transaction still holds its locks.
  [[gnu::hot]] void end_transaction(bool aborted) {
    count_pending_request();
    if (requests_.transaction_overflowed() || has_reported_in_transaction_ || has_overflows_from_workers())
      end_diagnoses_of_transaction();
    requests_.end_transaction(aborted);
    if (has_locking_statements_) {
      own_->board().locking_statements(own_->proc_number()).end_transaction();
      has_locking_statements_ = false;
    }
    if (is_counting() && !statement_->transaction_has_statement())
      own_->entry().counters[kTransactionsWithoutStatement].increment();
  }

  void abort_subtransaction(uint32_t subtransaction) {
    if (has_locking_statements_)
      own_->board().locking_statements(own_->proc_number()).abort_subtransaction(subtransaction);
    count_pending_request();
    requests_.on_error();
  }

  // Whether this backend's parallel workers have left overflows for it to report.
  bool has_overflows_from_workers() const { return own_->entry().workers_overflows.get() != 0; }

 private:
  [[gnu::cold]] void publish_database() {
    own_->update_identity([](BackendIdentity& identity) { identity.datid = Server::database(); });
  }

  [[gnu::hot, gnu::noinline]] void end_diagnoses_of_transaction() {
    finish_diagnosis().end_transaction(has_overflows_from_workers());
    drain_overflow_log();
    has_reported_in_transaction_ = false;
  }

  [[gnu::hot]] void count_and_log_request() {
    const std::optional<CountedRequest> request = requests_.count_pending_request();
    if (!request) return;
    if (request_listener_ != nullptr) request_listener_(*request);
    if (request->outcome != kOverflows) return;
    const bool is_write = request->mode == kRowExclusive;
    overflows_.add({request->relid, statement_->phase(), is_write});
    if (overflows_.room() == 0) drain_overflow_log();
  }

  // The advice must not call an index unused if a plan scans it. The server's statistics show a scan only
  // after its transaction has ended, so the table of relations gets an entry for the index at once.
  void record_index_scans(Span<uint32_t> indexes) const {
    const RelationTable table = own_->board().relations(own_->board().epoch());
    for (const uint32_t index : indexes)
      table.main_table().find_or_insert({own_->identity().datid, index, kScannedIndex},
                                        EvictionPolicy::kEvictFirst);
  }

  [[gnu::hot, gnu::noinline]] void drain_overflow_log() {
    if (overflows_.is_drained()) return;
    requests_.update_peak_held();
    overflows_.drain(*own_);
  }

  SlotLoad slot_load() const {
    SlotLoad load{};
    load.held_before = requests_.held_before_statement();
    load.added = statement_locks().added;
    load.peak_added = statement_locks().peak_added;
    load.slots = static_cast<int32_t>(slots_at_size(own_->board().size_index()));
    load.has_groups = Server::kHasSlotGroups;
    return load;
  }

  bool is_statement_worth_reporting() const {
    const bool has_overflowed = statement_locks().overflows != 0 || has_overflows_from_workers();
    const bool is_spike = statement_locks().peak_added >= Server::spike_min_locks();
    return has_overflowed || is_spike || Server::logs_every_statement();
  }

  OwnEntry* own_ = nullptr;
  const StatementState* statement_ = nullptr;
  RequestListener request_listener_ = nullptr;
  LockCallbacks callbacks_{};
  PlanListener plan_listener_ = nullptr;
  bool has_reported_in_transaction_ = false;  // the diagnoser may have state for this transaction
  bool has_locking_statements_ = false;
  Diagnoser diagnoser_;

  // Each of these ends with a large array. In this order, the parts in use share the fewest pages.
  OverflowLog overflows_;
  RequestCounter<Server> requests_;
};

}  // namespace fastpaths

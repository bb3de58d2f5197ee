// StatementState is a state machine that tracks the top-level statement of one backend.
//
// PostgreSQL has no hook for the start or the end of a statement. For a client backend, a statement starts at
// the first lock request or hook after a protocol message has arrived, and it ends when the backend sends the
// reply. With the extended query protocol this cycle runs three times: for Parse, for Bind and for Execute.
// Other processes receive no messages, so each of their transactions is treated as one message.
//
//   kBetweenMessages -> kStarted -> kIdentified -> kExecuting
//          ^---------- end_message(), from any state -------'
//
// A statement is "identified" once a hook has reported the statement's own query, with its query id if any.
#pragma once

#include <cassert>
#include <utility>

#include "board/records.h"

namespace fastpaths {

// The part of a statement's life in which a lock was requested.
enum Phase : uint8_t {
  // Parse analysis, or the locking of a cached plan. The two look alike until a later hook runs.
  kBeforePlanning,
  kPlanning,
  kExecuting,
  kPhaseCount,  // the number of phases
};

// The position of a statement in the query string of its message, as in Query.stmt_location and stmt_len.
struct TextLocation {
  const char* query_string;  // null if the location is not known
  int offset;
  int length;
};

class StatementState {
 public:
  // ---- Events of a message ----

  void start_message(uint64_t query_id) {
    assert(is_between_messages() && location_.query_string == nullptr);
    progress_ = Progress::kStarted;
    query_id_ = query_id;
    transaction_has_statement_ = true;
    awaits_first_activity_ = false;
    was_planned_ = false;
    has_placeholder_title_ = false;
  }

  // Works out the index of the new statement within its query string. All statements of one query string have
  // the same start time, so if the time is unchanged, this is the string's next statement. If the query id is
  // known before parse analysis, this is a Bind or Execute message, which runs only one statement.
  void advance_position(Timestamp message_start_time) {
    uint64_t index = 0;
    if (query_id_ != 0) {
      index = StatementPosition::kOnlyStatement;
    } else if (message_start_time == position_.message_start_time) {
      index = position_.index + 1;
    }
    position_ = {message_start_time, index, kNotFailed};
  }

  void set_failure(StatementFailure failure) { position_.failure = failure; }

  // A placeholder title is a process title that says only "active", because the command tag is not known yet.
  void set_placeholder_title(bool is_placeholder) { has_placeholder_title_ = is_placeholder; }

  void set_location(const TextLocation& location) {
    assert(!is_between_messages());
    location_ = location;
  }

  void forget_location() { location_.query_string = nullptr; }

  // The statement was analyzed or planned during this message, so its plan does not come from the plan cache.
  void mark_as_planned() { was_planned_ = true; }

  // Accepts the first query id that a hook reports during a message. Later ids belong to nested queries. An
  // id of zero changes nothing, because pg_stat_statements clears the id of a utility statement before it
  // calls the next hook. Returns whether query_id() has changed.
  bool identify(uint64_t query_id) {
    if (progress_ != Progress::kStarted) return false;
    progress_ = Progress::kIdentified;
    if (query_id == query_id_ || query_id == 0) return false;
    query_id_ = query_id;
    return true;
  }

  void forget_query_id() { query_id_ = 0; }

  void start_executing() {
    assert(!is_between_messages());
    progress_ = Progress::kExecuting;
  }

  // The location is forgotten here, because the next query string often has the same address. The query id is
  // kept, because the commit that follows still belongs to this statement.
  void end_message() {
    progress_ = Progress::kBetweenMessages;
    awaits_first_activity_ = true;
    forget_location();
  }

  // ---- Events of the planner ----

  // These two find out whether the query that is being planned has just been through parse analysis. If it
  // has not, it is a prepared statement that is being planned again. They apply to nested queries too.
  void note_parse_analysis() { has_fresh_analysis_ = true; }
  bool take_fresh_analysis() { return std::exchange(has_fresh_analysis_, false); }

  // Returns the previous nesting depth, which the caller passes to leave_planner().
  int enter_planner(uint32_t subtransaction) {
    if (planner_depth_ == 0) planner_subtransaction_ = subtransaction;
    return planner_depth_++;
  }

  void leave_planner(int outer_depth) {
    assert(outer_depth < planner_depth_);
    planner_depth_ = outer_depth;
  }

  // After an error in the planner, leave_planner() is not called. The outermost planner call has ended if its
  // own subtransaction, or a parent of that subtransaction, is aborted. A parent has a lower id.
  void abort_subtransaction(uint32_t subtransaction) {
    if (subtransaction <= planner_subtransaction_) planner_depth_ = 0;
  }

  // ---- Events of the transaction and the process ----

  void end_transaction() {
    planner_depth_ = 0;
    awaits_first_activity_ = true;
    transaction_has_statement_ = false;
  }

  // A procedure has committed, and the same statement continues in a new transaction.
  void continue_in_new_transaction() {
    assert(!is_between_messages());
    awaits_first_activity_ = false;
    transaction_has_statement_ = true;
  }

  // While `awaits` is false, no lock request or hook starts a statement.
  void set_awaits_first_activity(bool awaits) { awaits_first_activity_ = awaits; }

  // ---- The present state ----

  // Whether the next lock request or hook may be the first one of a message or of a transaction.
  bool awaits_first_activity() const { return awaits_first_activity_; }

  // False in a transaction that the server starts by itself, for example to process cache invalidations.
  bool transaction_has_statement() const { return transaction_has_statement_; }

  bool is_between_messages() const { return progress_ == Progress::kBetweenMessages; }
  bool is_unidentified() const { return progress_ == Progress::kStarted; }
  bool is_identified() const { return progress_ == Progress::kIdentified; }
  bool is_executing() const { return progress_ == Progress::kExecuting; }
  bool is_in_planner() const { return planner_depth_ > 0; }
  bool was_planned() const { return was_planned_; }
  bool has_placeholder_title() const { return has_placeholder_title_; }
  int planner_depth() const { return planner_depth_; }
  uint64_t query_id() const { return query_id_; }
  const TextLocation& location() const { return location_; }
  const StatementPosition& position() const { return position_; }

  Phase phase() const {
    if (is_in_planner()) return kPlanning;
    if (is_unidentified() || is_identified()) return kBeforePlanning;
    return kExecuting;
  }

 private:
  enum class Progress : uint8_t { kBetweenMessages, kStarted, kIdentified, kExecuting };

  Progress progress_ = Progress::kBetweenMessages;
  bool awaits_first_activity_ = false;
  bool transaction_has_statement_ = false;
  bool was_planned_ = false;
  bool has_placeholder_title_ = false;
  bool has_fresh_analysis_ = false;
  int planner_depth_ = 0;
  uint32_t planner_subtransaction_ = 0;
  uint64_t query_id_ = 0;
  TextLocation location_{};
  StatementPosition position_{};
};

}  // namespace fastpaths

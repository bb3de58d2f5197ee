// How far the top-level statement has come. It changes only through the events below.
//
// The server has no hook for either end of a statement. A client's begins with the first lock or hook after a
// protocol message has arrived, and ends with the message that answers it. Over the extended protocol that
// happens three times, for Parse, Bind and Execute. In other processes a transaction stands for a message.
//
//   between --message_begun--> begun --identified--> identified --executing--> executing
//      ^---------------------------- message_ended, from any ---------------------'
#pragma once

#include <cassert>
#include <cstdint>
#include <utility>

#include "board/records.h"

namespace fastpaths {

enum Phase : uint8_t {
  kPreparing,  // in analysis or in locking a cached plan; only what follows tells which
  kPlanning,
  kExecuting,
  kPhases,
};

// Where a statement lies in the text of its message.
struct TextPlace {
  const char* message;  // null if that is not known
  int location;
  int length;
};

class StatementState {
 public:
  // ---- The message ----

  void message_begun(uint64_t query_id) {
    assert(is_between_messages() && place_.message == nullptr);
    progress_ = Progress::kBegun;
    is_asked_for_ = true;
    awaits_work_ = was_planned_ = has_placeholder_title_ = false;
    query_id_ = query_id;
  }

  // The statements of one query string all have the start time of that string. Only a statement that was
  // prepared has its query id from its beginning.
  void advance_position(Timestamp message_start) {
    const bool is_same_message = message_start == position_.message_start;
    const uint64_t index = is_same_message ? position_.index + 1 : 0;
    position_ = {message_start, query_id_ != 0 ? StatementPosition::kOnlyStatement : index};
  }

  // Its title says only "active".
  void placeholder_published() { has_placeholder_title_ = true; }
  void placeholder_replaced() { has_placeholder_title_ = false; }

  void located(const TextPlace& place) {
    assert(!is_between_messages());
    place_ = place;
  }

  // Or analyzed: anything but taken from the cache.
  void planned() { was_planned_ = true; }

  // The first id that is offered for a message is its own, and later ones are those of nested queries.
  // Returns whether the id has changed. pg_stat_statements zeroes that of a utility statement on its way down
  // the hooks.
  bool identified(uint64_t query_id) {
    if (progress_ != Progress::kBegun) return false;
    progress_ = Progress::kIdentified;
    if (query_id == query_id_ || query_id == 0) return false;
    query_id_ = query_id;
    return true;
  }

  void executing() {
    assert(!is_between_messages());
    progress_ = Progress::kExecuting;
  }

  // The next message may get the same address, so the place ends here. The id stays, for the commit.
  void message_ended() {
    progress_ = Progress::kBetween;
    place_.message = nullptr;
    awaits_work_ = true;
  }

  void id_dropped() { query_id_ = 0; }
  void place_dropped() { place_.message = nullptr; }

  // ---- The planner, which may be left by an error ----

  // A query that is planned without one before it is a prepared one.
  void analysis_made() { has_fresh_analysis_ = true; }
  bool take_analysis() { return std::exchange(has_fresh_analysis_, false); }

  // Returns what planner_left() is to be given.
  int planner_entered() { return planner_depth_++; }
  void outermost_planner_runs_in(uint32_t subtransaction) { planner_subtransaction_ = subtransaction; }

  void planner_left(int outer_depth) {
    assert(outer_depth < planner_depth_);
    planner_depth_ = outer_depth;
  }

  void subtransaction_aborted(uint32_t subtransaction) {
    if (subtransaction <= planner_subtransaction_) planner_depth_ = 0;
  }

  // ---- The transaction and the process ----

  void transaction_ended() {
    planner_depth_ = 0;
    awaits_work_ = true;
    is_asked_for_ = false;
  }

  // A procedure has committed, and goes on in a new one.
  void transaction_chained() {
    assert(!is_between_messages());
    awaits_work_ = false;
    is_asked_for_ = true;
  }

  void attached() { awaits_work_ = true; }
  void detached() { awaits_work_ = false; }

  // ---- What is so ----

  // The next lock or hook may be the first of a message or of a transaction.
  bool awaits_work() const { return awaits_work_; }

  // Some statement has run in this transaction.
  bool is_asked_for() const { return is_asked_for_; }

  bool is_between_messages() const { return progress_ == Progress::kBetween; }
  bool is_unidentified() const { return progress_ == Progress::kBegun; }
  bool is_identified() const { return progress_ == Progress::kIdentified; }
  bool is_executing() const { return progress_ == Progress::kExecuting; }
  bool was_planned() const { return was_planned_; }
  bool has_placeholder_title() const { return has_placeholder_title_; }
  int planner_depth() const { return planner_depth_; }
  uint64_t query_id() const { return query_id_; }
  const TextPlace& place() const { return place_; }
  const StatementPosition& position() const { return position_; }

  Phase phase() const {
    if (planner_depth_ > 0) return kPlanning;
    return is_unidentified() || is_identified() ? kPreparing : kExecuting;
  }

 private:
  enum class Progress : uint8_t { kBetween, kBegun, kIdentified, kExecuting };

  Progress progress_ = Progress::kBetween;
  bool awaits_work_ = false;
  bool is_asked_for_ = false;
  bool was_planned_ = false;
  bool has_placeholder_title_ = false;
  bool has_fresh_analysis_ = false;
  int planner_depth_ = 0;
  uint32_t planner_subtransaction_ = 0;
  uint64_t query_id_ = 0;
  TextPlace place_{};
  StatementPosition position_{};
};

}  // namespace fastpaths

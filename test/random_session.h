// Drives a Backend, the class that holds our state in a server process, through a random session on the
// simulated server. The session has statements of both query protocols, nested queries, errors, two-phase
// commits, and lock requests that wait, fail or meet a strong lock. The same seed always gives the same
// session.
#pragma once

#include <random>

#include "simulated_server.h"

namespace fastpaths {

class RandomSession {
 public:
  // The seed also selects 1, 2 or 4 groups of fast-path slots. Every fifth seed gives a background worker.
  explicit RandomSession(uint32_t seed)
      : lock_manager(1 << (seed % 3)),
        is_client(seed % 5 != 0),
        test_backend(lock_manager, is_client),
        random_(seed) {
    server = {};
    // Logging in is a transaction of its own.
    begin_transaction_if_needed();
    lock_manager.acquire(kFirstUnsharedRelid, kAccessShare);
    end_transaction_if_any(/*aborted=*/false);
  }

  // Runs up to three statements, and then sends ReadyForQuery if this is a client backend.
  void run_until_ready_for_query() {
    change_settings_sometimes();

    const bool is_in_transaction_block = one_in(3);
    bool succeeded = true;
    for (uint32_t remaining = 1 + random_below(3); remaining > 0 && succeeded; --remaining) {
      const bool uses_simple_protocol = one_in(2) || !is_client;
      succeeded = uses_simple_protocol ? run_simple_protocol_statement(is_in_transaction_block)
                                       : run_extended_protocol_statement();
    }
    if (!succeeded) reply_to_client(MessageEnd::kStatementFailed);
    server.has_query_string = false;
    server.is_in_function_call_message = false;

    const bool has_deferred_triggers = one_in(10) && SimulatedServer::is_in_transaction();
    if (has_deferred_triggers && !take_random_locks()) succeeded = false;
    if (!succeeded || !is_in_transaction_block) end_transaction_if_any(/*aborted=*/!succeeded);

    // The server does not update state_start while track_activities is off.
    if (!one_in(10)) server.state_start = advance_clock();
    const TransactionStatus status =
        SimulatedServer::is_in_transaction() ? TransactionStatus::kInTransaction : TransactionStatus::kIdle;
    if (is_client) backend.on_ready_for_query(status);
  }

  SimulatedLockManager lock_manager;
  const bool is_client;
  TestBackend test_backend;
  Backend<SimulatedServer>& backend = test_backend.backend();

  // The true numbers, against which a test can check the Backend's counts. A transaction has overflowed if
  // one of its weak lock requests found no free fast-path slot.
  uint64_t transactions = 0;
  uint64_t overflowed_transactions = 0;

 private:
  // ---- Random choices ----

  uint32_t random_below(size_t limit) { return random_() % limit; }
  bool one_in(uint32_t chances) { return random_below(chances) == 0; }

  // There are few ids, so that they repeat often. Zero means that the query has no id.
  uint64_t random_query_id() { return random_below(4); }

  HookedQuery random_nested_query() { return {random_query_id(), /*is_top_level=*/false}; }

  // Returns one of the results up to and including `last`, in the order of the enum.
  SharedTableResult random_result_up_to(SharedTableResult last) {
    return static_cast<SharedTableResult>(random_below(static_cast<size_t>(last) + 1));
  }

  // The two lowest OIDs are shared catalogs. With at most four groups of slots, OIDs that are four apart fall
  // into the same group, and so fill it sooner.
  uint32_t random_relid() {
    const uint32_t number = random_below(30);
    const uint32_t stride = one_in(2) ? 1 : 4;
    return kFirstUnsharedRelid - 2 + number * stride;
  }

  // A transaction that writes uses the four modes from AccessShareLock to ShareUpdateExclusiveLock. The last
  // of them cannot use the fast path.
  int random_lock_mode() {
    return is_read_only_ ? kAccessShare : kAccessShare + static_cast<int>(random_below(4));
  }

  void change_settings_sometimes() {
    if (one_in(20)) server.updates_process_title = !server.updates_process_title;
    if (one_in(20)) server.logs_every_statement = !server.logs_every_statement;
    if (one_in(20)) {
      server.application_name = one_in(2) ? "psql" : "pgbench";
      backend.statements().on_application_name_assigned(server.application_name);
    }
    if (one_in(20)) ++server.role;
    const bool tracks_titles = !one_in(3);
    if (is_client && one_in(20)) backend.statements().set_title_tracking(tracks_titles);
  }

  // ---- Transactions and messages ----

  static Timestamp advance_clock() { return ++server.clock; }

  void begin_transaction_if_needed() {
    if (SimulatedServer::is_in_transaction()) return;
    server.transaction_start = advance_clock();
    overflows_before_transaction_ = lock_manager.true_counts[kOverflows];
    is_read_only_ = !one_in(3);
  }

  void end_transaction_if_any(bool aborted) {
    if (!SimulatedServer::is_in_transaction()) return;
    const bool is_two_phase_commit = !aborted && one_in(15);
    if (is_two_phase_commit) {
      backend.locks().count_pending_request();
      lock_manager.transfer_all_to_shared_table();
    }
    backend.on_transaction_end(aborted);
    lock_manager.release_all();
    server.transaction_start = 0;
    ++transactions;
    if (lock_manager.true_counts[kOverflows] != overflows_before_transaction_) ++overflowed_transactions;
  }

  void receive_message(const char* process_title) {
    // The statements of one query string have the same start time.
    if (!one_in(8)) server.statement_start = advance_clock();
    server.clock += 2;
    server.process_title.assign(process_title);
    server.has_query_string = true;
    // The server may or may not know the query id when the message starts.
    server.query_id = one_in(2) ? 0 : query_id_;
    begin_transaction_if_needed();
  }

  void reply_to_client(MessageEnd message_end) {
    if (is_client) backend.end_message(message_end);
  }

  HookedQuery top_level_query() const { return {query_id_, /*is_top_level=*/true}; }

  // ---- Locks ----
  //
  // From here on, each function that returns a bool returns false if an error has ended the statement.

  void release_or_transfer_lock_sometimes() {
    const std::vector<SimulatedLocalLock> held = lock_manager.held_locks();
    if (held.empty() || !one_in(5)) return;
    const SimulatedLocalLock& lock = held[random_below(held.size())];
    if (one_in(5)) {
      lock_manager.transfer_to_shared_table(lock.relid);
    } else {
      lock_manager.release(lock.relid, lock.mode);
    }
  }

  // A PL/pgSQL function catches the error of a cancelled wait, and its subtransaction aborts. The function
  // may then look the lock up, or request it again.
  void recover_from_cancelled_wait(uint32_t relid, int mode) {
    backend.on_subtransaction_abort(server.subtransaction + 1);  // an inner subtransaction has a higher id
    if (one_in(2)) lock_manager.look_up(relid, mode);
    if (one_in(2)) {
      const bool has_strong_locker = one_in(2);
      const SharedTableResult result = random_result_up_to(SharedTableResult::kRefused);
      lock_manager.acquire(relid, mode, result, has_strong_locker);
    }
  }

  // Usually takes a few locks, and sometimes enough to overflow.
  bool take_random_locks() {
    const uint32_t random_number = random_();
    const uint32_t limit = one_in(6) ? 60 : 4;
    for (uint32_t remaining = random_number % limit; remaining > 0; --remaining) {
      const uint32_t relid = random_relid();
      const int mode = random_lock_mode();
      release_or_transfer_lock_sometimes();

      SharedTableResult result = SharedTableResult::kGranted;
      if (one_in(8)) result = random_result_up_to(SharedTableResult::kWaitCancelled);
      const bool has_strong_locker = one_in(15);
      const bool was_granted = lock_manager.acquire(relid, mode, result, has_strong_locker);
      if (was_granted || result == SharedTableResult::kRefused) continue;

      // The wait was cancelled, which raises an error.
      const bool is_error_caught = !one_in(4);
      if (!is_error_caught) return false;
      recover_from_cancelled_wait(relid, mode);
    }
    return true;
  }

  // ---- The steps of a statement, with the calls that our hooks make ----

  bool parse_and_analyze() {
    if (!take_random_locks()) return false;
    backend.statements().note_activity();
    const TextLocation location{"text", /*offset=*/0, /*length=*/4};
    backend.statements().on_top_level_query_analyzed(location, query_id_, StatementKind::kOther);
    return true;
  }

  void examine_plan_if_needed(PlanAge age) {
    PlanShape shape{};
    shape.age = age;
    if (backend.locks().needs_plan()) backend.locks().examine_plan(shape);
  }

  bool plan_query(HookedQuery query) {
    const int outer_depth = backend.on_planner_start(query);
    if (!take_random_locks()) return false;
    const bool evaluates_function = one_in(10);
    if (evaluates_function && !start_and_run_executor(random_nested_query())) return false;
    backend.on_planner_end(outer_depth);
    examine_plan_if_needed(PlanAge::kJustPlanned);
    return true;
  }

  bool start_and_run_executor(HookedQuery query) {
    backend.on_executor_start(query);
    return run_executor(query);
  }

  bool run_executor(HookedQuery query) {
    if (query.is_top_level) backend.statements().on_executor_run(Activity::of("SELECT"), query.query_id);
    examine_plan_if_needed(PlanAge::kPossiblyCached);
    if (!take_random_locks()) return false;

    // A procedure can commit in the middle of its statement.
    const bool commits_inside_statement = query.is_top_level && one_in(15);
    if (commits_inside_statement) {
      end_transaction_if_any(/*aborted=*/false);
      begin_transaction_if_needed();
    }
    const HookedQuery nested_query = random_nested_query();
    const bool runs_nested_query = one_in(6);
    if (!runs_nested_query) return true;
    return plan_query(nested_query) && start_and_run_executor(nested_query);
  }

  bool run_utility_statement() {
    constexpr uint32_t kStatementKinds = 3;  // PREPARE, EXECUTE and any other statement
    const auto kind = static_cast<StatementKind>(random_below(kStatementKinds));
    backend.on_utility(Activity::of("LOCK TABLE"), query_id_, kind);
    return take_random_locks();
  }

  // ---- Whole statements ----

  bool run_simple_protocol_statement(bool is_in_transaction_block) {
    query_id_ = random_query_id();
    receive_message("SELECT");
    // A FunctionCall message, which libpq's PQfn() sends, has no query string and is neither parsed nor
    // planned.
    const bool is_function_call_message = is_client && one_in(20);
    if (is_function_call_message) {
      server.has_query_string = false;
      server.is_in_function_call_message = true;
      return take_random_locks();
    }

    if (!parse_and_analyze()) return false;
    const bool is_utility = one_in(5);
    if (is_utility) {
      if (!run_utility_statement()) return false;
    } else {
      if (!plan_query(top_level_query())) return false;
      if (!start_and_run_executor(top_level_query())) return false;
    }
    if (!is_in_transaction_block) end_transaction_if_any(/*aborted=*/false);
    reply_to_client(MessageEnd::kStatementDone);
    return true;
  }

  bool handle_parse_message() {
    query_id_ = random_query_id();
    receive_message("PARSE");
    if (!parse_and_analyze()) return false;
    backend.on_parse_or_bind_complete(Activity::of("PARSE"));
    return true;
  }

  bool handle_bind_message() {
    receive_message("BIND");
    if (!take_random_locks()) return false;
    const bool input_function_runs_query = one_in(8);
    if (input_function_runs_query && !start_and_run_executor(random_nested_query())) return false;
    const bool needs_new_plan = one_in(3);
    if (needs_new_plan && !plan_query(top_level_query())) return false;
    // For some statements, the server starts the executor only at Execute.
    if (!one_in(5)) backend.on_executor_start(top_level_query());
    backend.on_parse_or_bind_complete(Activity::of("BIND"));
    return true;
  }

  // Sends Parse, Bind and Execute. Half of the time it leaves out Parse, and so runs the previous statement
  // again.
  bool run_extended_protocol_statement() {
    const bool sends_parse = one_in(2);
    if (sends_parse) {
      if (!handle_parse_message()) return false;
      const bool abandons_statement = one_in(5);
      if (abandons_statement) return true;
    }
    if (!handle_bind_message()) return false;
    receive_message("SELECT");
    if (!run_executor(top_level_query())) return false;
    reply_to_client(MessageEnd::kStatementDone);
    return true;
  }

  std::mt19937 random_;
  uint64_t query_id_ = 0;  // of the current top-level statement
  uint64_t overflows_before_transaction_ = 0;
  bool is_read_only_ = true;  // the current transaction takes only AccessShareLock
};

}  // namespace fastpaths

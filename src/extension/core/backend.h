// Backend holds the private state of one server process: its StatementTracker, its LockTracker, and access to
// its entry on the board (our shared memory segment).
//
// An event that concerns only one of the trackers is sent to that tracker directly. This class has the events
// that concern both, because their order matters. A lock request stays "pending" until the next event,
// because only then is its outcome known. The request is counted under the phase, such as planning, that the
// statement is in when it is counted. So it must be counted before the phase changes.
//
// The template parameter `Server` reads the server's variables. The extension uses PostgresServer
// (postgres_server.h), and the unit tests use a simulated server.
//
// The functions that run in every statement, or in every statement that overflows, are marked gnu::hot. Those
// that run when a process starts or exits are marked gnu::cold. The linker keeps each of the two groups
// together, and gnu::flatten brings along the templates that a function calls. docs/architecture.md explains
// why that matters.
#pragma once

#include "locks/lock_tracker.h"
#include "titles/statement_tracker.h"

namespace fastpaths {

// The trackers cannot call these functions directly, because the functions need the server's headers.
struct BackendCallbacks : LockCallbacks {
  void (*on_exit_noticed)();  // called when a lock request or hook finds the process exiting
};

template <class Server>
class Backend {
 public:
  using LocalLock = typename Server::LocalLock;

  OwnEntry& own() { return own_; }
  StatementTracker<Server>& statements() { return statements_; }
  LockTracker<Server>& locks() { return locks_; }

  // The state of the current top-level statement.
  const StatementState& statement() const { return statements_.state(); }

  // ---- The process ----

  void attach(const Board& board, uint32_t proc_number, const BackendIdentity& identity, bool is_client,
              const BackendCallbacks& callbacks) {
    own_.attach(board, proc_number, identity);
    statements_.attach(own_, is_client, callbacks.on_exit_noticed);
    locks_.attach(own_, statement(), callbacks);
  }

  void detach() {
    // If the client has disconnected, no reply has ended its last message.
    end_message(MessageEnd::kStatementDone);
    statements_.detach();
    own_.detach();
  }

  // ---- The LOCALLOCK table ----
  //
  // These two are called when the server inserts an entry into that hash table, and when a lookup finds one.

  void on_lock_inserted(const LocalLock& lock) {
    locks_.on_inserted(lock);
    statements_.note_activity();
  }

  void on_lock_found(const LocalLock& lock) {
    if (Server::is_granted(lock)) {
      locks_.on_granted_entry_found(lock);
    } else {
      locks_.on_ungranted_entry_found(lock);
      statements_.note_activity();
    }
  }

  // ---- The hooks ----

  // Returns the previous nesting depth, which the caller passes to on_planner_end().
  int on_planner_start(HookedQuery query) {
    locks_.count_pending_request();
    return statements_.on_planner_start(query);
  }

  void on_planner_end(int outer_depth) {
    locks_.count_pending_request();
    statements_.on_planner_end(outer_depth);
  }

  void on_executor_start(HookedQuery query) {
    // The planner runs the executor when it evaluates a function. That is still part of planning.
    if (statement().is_in_planner()) return;
    locks_.count_pending_request();
    statements_.on_executor_start(query);
  }

  void on_utility(const Activity& command_tag, uint64_t query_id, StatementKind kind) {
    locks_.count_pending_request();
    statements_.on_utility(command_tag, query_id, kind);
  }

  // ---- Replies to the client ----

  // Parse and Bind may take no lock and run no hook, so the reply can be the first sign that the message has
  // arrived.
  void on_parse_or_bind_complete(const Activity& title) {
    statements_.set_command_tag(title, Server::query_id());
    end_message(MessageEnd::kParseOrBind);
  }

  // Called when the backend has finished with one protocol message from the client.
  void end_message(MessageEnd end) {
    locks_.end_message(end);
    statements_.end_message();
  }

  void on_ready_for_query(TransactionStatus status) {
    // With the extended protocol, the commit runs after the last statement has ended, and it can take locks.
    end_message(MessageEnd::kStatementDone);
    statements_.on_ready_for_query(status);
  }

  // ---- Transactions ----

  // Called at the commit, abort or prepare event.
  void on_transaction_end(bool aborted) {
    locks_.end_transaction(aborted);
    statements_.on_transaction_end();

    // The server sends an error before it stops the parallel workers. So the workers of a failed statement
    // can report their overflows (lock requests that found no free fast-path slot) after the message has
    // ended. Calling end_message() again adds those overflows to the statement.
    if (aborted && statement().is_between_messages() && locks_.has_overflows_from_workers())
      end_message(MessageEnd::kStatementFailed);

    // A process without a client has no messages, so each of its transactions counts as one statement.
    if (!statements_.is_client()) {
      end_message(MessageEnd::kStatementDone);
      statements_.drop_query_id();
    }
  }

  void on_subtransaction_abort(uint32_t subtransaction) {
    locks_.abort_subtransaction(subtransaction);
    statements_.on_subtransaction_abort(subtransaction);
  }

 private:
  StatementTracker<Server> statements_;
  OwnEntry own_;
  LockTracker<Server> locks_;
};

}  // namespace fastpaths

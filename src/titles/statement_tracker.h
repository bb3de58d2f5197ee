// Publishes on the board (our shared memory segment) what this backend is doing: its title (the activity that
// ps would show), its query id, its application name and the start of its transaction. The hooks drive it,
// through extension/core/backend.h.
//
// The template parameter `Server` reads the server's variables, so that the unit tests can simulate them. The
// extension uses PostgresServer, from extension/core/postgres_server.h.
#pragma once

#include "board/own_entry.h"
#include "lockfree/ring.h"
#include "titles/statement_state.h"

namespace fastpaths {

enum class TransactionStatus { kIdle, kInTransaction, kAborted };

// PREPARE and EXECUTE get the query id of the prepared statement, as they do in pg_stat_statements. Every
// other statement, whether or not it is a utility statement, is kOther.
enum class StatementKind { kPrepare, kExecute, kOther };

// What a planner or executor hook knows about its query.
struct HookedQuery {
  uint64_t query_id;
  bool is_top_level;  // the client sent this query, which is not nested in a function or a trigger
};

template <class Server>
class StatementTracker {
 public:
  const StatementState& state() const { return state_; }

  // Only a client backend has protocol messages, and only a client backend publishes titles.
  bool is_client() const { return is_client_; }

  // ---- The process ----

  // `on_exit_noticed` is called for each lock request or hook that finds the process exiting.
  void attach(OwnEntry& own, bool is_client, void (*on_exit_noticed)()) {
    own_ = &own;
    is_client_ = is_client;
    on_exit_noticed_ = on_exit_noticed;
    titles_ = Ring<Title>::Writer(own.board().titles(own.proc_number()));
    tracks_titles_ = is_client;
    // Logging in is not a statement, so a client backend ignores lock requests and hooks until its first
    // transaction ends.
    state_.set_awaits_first_activity(!is_client);
  }

  void detach() {
    state_.set_awaits_first_activity(false);
    stop_titles();
    if (long_query_start_) erase_long_query();
    own_ = nullptr;
  }

  // Applies pg_fastpaths.track_titles.
  void set_title_tracking(bool on) {
    assert(!on || (is_client_ && is_attached()));
    if (on) {
      tracks_titles_ = true;
    } else if (tracks_titles_) {
      // Without a final empty title, readers would show the last title as the current one.
      publish_title(Activity{}, Server::now(), /*query_id=*/0);
      stop_titles();
    }
  }

  // A statement can change application_name many times. A client backend therefore publishes the name only
  // with its next title.
  void on_application_name_assigned(const char* name) {
    if (is_client_) {
      has_new_application_name_ = true;
    } else if (is_attached()) {
      own_->update_identity([&](BackendIdentity& identity) { identity.application_name.assign(name); });
    }
  }

  [[gnu::cold]] void publish_application_name() {
    has_new_application_name_ = false;
    own_->update_identity(
        [](BackendIdentity& identity) { identity.application_name.assign(Server::application_name()); });
  }

  // ---- Query ids from which a password could be guessed ----
  //
  // The query id of a statement such as ALTER ROLE ... PASSWORD is a hash that includes the password.

  // From now on, a statement with this query id is published without one.
  void withhold_query_id(uint64_t query_id) {
    if (query_id == 0) return;
    withheld_query_id_ = query_id;
    if (state_.query_id() == query_id) drop_query_id();
  }

  // ---- The hooks ----

  // Every lock request and hook calls this, because any of them can be the first activity of a message.
  void note_activity() {
    if (state_.awaits_first_activity()) on_first_activity();
  }

  // Called after the parse analysis of any query, including a query inside a function.
  void on_query_analyzed(StatementKind kind) {
    note_activity();
    // After EXECUTE has been analyzed, the planner gets the prepared statement, whose own analysis is not
    // fresh.
    if (kind != StatementKind::kExecute) state_.note_parse_analysis();
  }

  // Called after on_query_analyzed(), if the query is part of the message's own query string.
  void on_top_level_query_analyzed(const TextLocation& location, uint64_t query_id, StatementKind kind) {
    if (state_.is_unidentified()) {
      // In other processes we do not see the message end, so a location could outlive its query string.
      if (is_client_) state_.set_location(location);
      // PREPARE and EXECUTE are identified later, with the query id of the prepared statement.
      if (kind != StatementKind::kOther) return;
      state_.mark_as_planned();
      identify(query_id);
    } else if (!is_client_ && state_.is_executing()) {
      // A worker runs a second statement in one transaction. No single query id describes that transaction.
      drop_query_id();
    }
  }

  // Returns the previous nesting depth, which the caller passes to on_planner_end().
  int on_planner_start(HookedQuery query) {
    note_activity();
    if (query.is_top_level) identify(query.query_id);
    if (!state_.is_executing()) state_.mark_as_planned();
    return state_.enter_planner(Server::subtransaction());
  }

  void on_planner_end(int outer_depth) { state_.leave_planner(outer_depth); }

  // Whether a query has been through parse analysis since the previous call.
  bool take_fresh_analysis() { return state_.take_fresh_analysis(); }

  void on_executor_start(HookedQuery query) {
    note_activity();
    if (state_.is_between_messages()) return;
    const bool has_same_id = state_.query_id() != 0 && query.query_id == state_.query_id();
    if (has_same_id || query.is_top_level) identify(query.query_id);
    // If a client's statement is still unidentified, this query is in a function that runs before the
    // statement does, such as the input function of a parameter. The statement itself is then not executing
    // yet.
    const bool runs_before_statement = is_client_ && state_.is_unidentified();
    if (!runs_before_statement) state_.start_executing();
  }

  // Called when the executor runs the top-level query.
  void on_executor_run(const Activity& command_tag, uint64_t query_id) {
    if (state_.is_in_planner() || !is_attached()) return;
    set_command_tag(command_tag, query_id);
    state_.start_executing();
  }

  // Called before a top-level utility statement runs.
  void on_utility(const Activity& command_tag, uint64_t query_id, StatementKind kind) {
    set_command_tag(command_tag, query_id != 0 ? query_id : Server::query_id());
    // PREPARE is identified later, by the parse analysis of the statement that it prepares.
    if (kind != StatementKind::kPrepare) identify(query_id);
    // PREPARE still has to analyze its statement, and EXECUTE to lock or to make its plan.
    if (kind == StatementKind::kOther) state_.start_executing();
  }

  // ---- Replies to the client ----

  // Starts the message if no lock request or hook has done so. If the message has started with the
  // placeholder title "active", this replaces the placeholder with the command tag.
  void set_command_tag(const Activity& command_tag, uint64_t query_id) {
    if (state_.is_between_messages()) {
      start_message(command_tag, query_id);
    } else if (state_.has_placeholder_title()) {
      state_.set_placeholder_title(false);
      if (can_amend_title_) titles_.template amend_newest<offsetof(Title, activity)>(command_tag);
    }
  }

  [[gnu::cold]] void on_error_sent(StatementFailure failure) {
    // The messages that an aborted transaction rejects must not clear the mark of its failed statement.
    if (!is_attached() || state_.position().failure == kFailedOnUnknownColumn) return;
    state_.set_failure(failure);
    own_->entry().statement_position.store(state_.position());
  }

  void end_message() { state_.end_message(); }
  void forget_location() { state_.forget_location(); }

  void on_ready_for_query(TransactionStatus status) {
    // The array is indexed by TransactionStatus.
    static constexpr std::array kIdleTitles{Activity::of(kIdle), Activity::of(kIdleInTransaction),
                                            Activity::of(kIdleInAbortedTransaction)};
    // COMMIT AND CHAIN starts its new transaction after the statement has ended.
    if (status != TransactionStatus::kIdle) publish_transaction_start();
    if (has_new_application_name_) publish_application_name();
    state_.forget_query_id();
    publish_title(kIdleTitles[static_cast<size_t>(status)], title_time(Server::state_start()),
                  /*query_id=*/0);
  }

  // ---- Transactions ----

  void on_transaction_end() {
    state_.end_transaction();
    own_->entry().transaction_start.set(0);
  }

  void on_subtransaction_abort(uint32_t subtransaction) { state_.abort_subtransaction(subtransaction); }

  void drop_query_id() {
    state_.forget_query_id();
    publish_query_id();
  }

 private:
  bool is_attached() const { return own_ != nullptr; }

  // Called at the first lock request or hook after a message or a transaction has ended. Finds out whether
  // the process is exiting, continuing a statement, or starting a new one.
  [[gnu::hot]] void on_first_activity() {
    if (Server::is_exiting()) {
      on_exit_noticed_();
    } else if (!state_.is_between_messages()) {
      // A procedure has committed, and the statement goes on.
      state_.continue_in_new_transaction();
      publish_transaction_start();
    } else if (!is_client_) {
      if (Server::is_in_transaction()) start_message(Activity{}, Server::parallel_leader_query_id());
    } else if (Server::has_query_string()) {
      start_query_message();
    } else if (Server::is_in_function_call_message()) {
      start_message(Activity::of(kFunctionCallActivity), /*query_id=*/0);
      state_.start_executing();
    }
  }

  // The server's own process title already has the command tag, unless update_process_title is off.
  void start_query_message() {
    const bool has_server_title = Server::updates_process_title();
    Activity activity = has_server_title ? Server::process_title_activity() : Activity{};
    if (activity.empty()) activity = Activity::of(kActive);
    start_message(activity, Server::query_id());
    if (!has_server_title) state_.set_placeholder_title(true);
  }

  [[gnu::hot]] void start_message(const Activity& activity, uint64_t query_id) {
    // A withheld id is one that could reveal a password. Only the latest is remembered, but Bind and Execute
    // can refer to any earlier prepared statement. So once an id has been withheld, the text of each
    // statement that starts with a known id is checked again.
    if (query_id != 0 && withheld_query_id_ != 0 && Server::query_string_may_reveal_password())
      withheld_query_id_ = query_id;
    if (query_id == withheld_query_id_) query_id = 0;
    if (has_new_application_name_) publish_application_name();

    state_.start_message(query_id);
    BackendEntry& entry = own_->entry();
    entry.query_id.set(query_id);
    if (Server::has_query_string()) {
      publish_query_string_if_long();
      state_.advance_position(Server::statement_start());
      entry.statement_position.store(state_.position());
    }
    publish_transaction_start();
    publish_title(activity, title_time(Server::statement_start()), query_id);
    entry.statement_role.set(Server::current_role());
  }

  // board/long_query.h explains why the backend copies a long query string itself.
  void publish_query_string_if_long() {
    const BoardSizes& sizes = own_->board().sizes();
    const Timestamp start = Server::statement_start();
    if (!is_client_ || start == long_query_start_) return;
    const std::string_view text = Server::storable_query_string(sizes.long_query_bytes);
    if (text.size() > sizes.query_bytes) {
      store_long_query(start, text);
    } else if (long_query_start_) {
      erase_long_query();
    }
  }

  [[gnu::noinline]] void store_long_query(Timestamp start, std::string_view text) {
    const std::optional<TextSeqlock<CurrentQueryHeader>> cell = own_->board().long_query(own_->proc_number());
    if (cell) cell->store({own_->identity().pid, start}, text);
    long_query_start_ = start;
  }

  void erase_long_query() {
    store_long_query(/*start=*/0, "");
    long_query_start_.reset();
  }

  // Takes this as the query id of the top-level statement, unless the statement is identified already.
  void identify(uint64_t query_id) {
    if (query_id == withheld_query_id_) query_id = 0;
    if (state_.identify(query_id)) publish_query_id();
  }

  void publish_query_id() {
    const uint64_t query_id = state_.query_id();
    own_->entry().query_id.set(query_id);
    if (can_amend_title_) titles_.template amend_newest<offsetof(Title, query_id)>(query_id);
  }

  void publish_transaction_start() { own_->entry().transaction_start.set(Server::transaction_start()); }

  // To avoid reading the clock, a title gets a time that the server has already taken. That time is out of
  // date for the later statements of one query string, and whenever track_activities is off.
  Timestamp title_time(Timestamp server_time) const {
    return server_time > last_title_time_ ? server_time : Server::now();
  }

  void publish_title(const Activity& activity, Timestamp since, uint64_t query_id) {
    if (!tracks_titles_) return;
    can_amend_title_ = true;
    last_title_time_ = since;
    // The ring fills in the sequence number.
    titles_.push({/*seq=*/0, since, query_id, activity});
  }

  void stop_titles() {
    tracks_titles_ = false;
    can_amend_title_ = false;
  }

  OwnEntry* own_ = nullptr;  // null while the process is not attached
  StatementState state_;
  Ring<Title>::Writer titles_;
  Timestamp last_title_time_ = 0;
  uint64_t withheld_query_id_ = 0;

  // When the long query string arrived that this backend has copied to the board, if there is one.
  std::optional<Timestamp> long_query_start_;

  void (*on_exit_noticed_)() = nullptr;
  bool is_client_ = false;
  bool tracks_titles_ = false;

  // The newest title in the ring may be changed only if we have published it since tracking was turned on.
  bool can_amend_title_ = false;

  bool has_new_application_name_ = false;  // application_name was assigned since it was last published
};

}  // namespace fastpaths

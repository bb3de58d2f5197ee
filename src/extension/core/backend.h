// All that one process knows of its own work. Hooks and taps decode what the server does into the events
// below, and this passes each on to the statement's state, the lock ledger, the overflow log, the diagnoser
// and the titles.
//
// `Server` answers its questions about the server; server/backend/postgres.h lists them. An event that takes
// a Path works as path.h says. `kFirstPath` is the one that is tried first where the choice is made here.
#pragma once

#include "locks/diagnoser.h"
#include "locks/request_counter.h"
#include "titles/title_writer.h"

namespace fastpaths {

enum class Ending {
  kStep,  // Parse or Bind: the statement goes on
  kDone,
  kFailed,
};

enum class TransactionStatus { kIdle, kInTransaction, kAborted };

// pg_stat_statements counts PREPARE and EXECUTE under the id of the prepared statement.
enum class Utility { kPrepare, kExecute, kOther };

// Told of every request and its outcome, inside the lock manager.
using RequestListener = void (*)(SettledRequest);

struct Attachment {
  const Board* board;
  uint32_t index;
  const BackendIdentity* who;
  bool is_client;                // its statements are bounded by protocol messages, and it publishes titles
  const Activity* server_title;  // in the server's own buffer; null if that cannot be read as one
  void (*report)(Ending);        // told of each statement or step that overflowed or took many locks
  void (*no_room)();             // told, inside the lock manager, that the shared table is full
};

template <class Server, Path kFirstPath = Path::kFast>
class Backend {
 public:
  using Lock = typename Server::Entry;

  const OwnEntry& own() const { return own_; }
  const StatementState& statement() const { return statement_; }
  const RequestCounter<Server>& locks() const { return locks_; }
  const OverflowLog& overflows() const { return overflows_; }
  bool is_client() const { return is_client_; }

  // ---- The process ----

  void attached(const Attachment& attachment) {
    assert(attachment.is_client || attachment.server_title == nullptr);
    own_.take(*attachment.board, attachment.index, *attachment.who);
    is_client_ = attachment.is_client;
    server_title_ = attachment.server_title;
    report_ = attachment.report;
    no_room_ = attachment.no_room;
    titles_.attach(own_.board().titles(own_.index()));
    if (is_client_) titles_.switch_on();
    locks_.attach(own_.entry().counters.data(), own_.board().level());
    if (!is_client_) statement_.attached();  // a client's login is no statement, and its end does this
  }

  void detached() {
    message_ended<Path::kSlow>(Ending::kDone);  // a client that has gone was sent no error
    statement_.detached();
    titles_.switch_off();
    own_.leave();
  }

  // Calls change(Owner&), and publishes the result with the present application name.
  template <class Change>
  void owner_changed(Change change) {
    is_application_new_ = false;
    own_.describe([&](BackendIdentity& owner) {
      change(owner);
      owner.application_name.assign(Server::application());
    });
  }

  // A client's is published with its next title, however often a statement changes it. Others have no titles.
  void application_name_assigned(const char* name) {
    is_application_new_ = is_client_;
    if (!is_client_ && own_.is_taken())
      own_.describe([&](BackendIdentity& owner) { owner.application_name.assign(name); });
  }

  void switch_titles(bool on) {
    assert(!on || (is_client_ && own_.is_taken()));
    if (on) return titles_.switch_on();
    // An empty title keeps readers from taking the last one for current.
    if (titles_.is_on()) titles_.publish({}, Server::now(), 0);
    titles_.switch_off();
  }

  void start_counting(const SlotArray& slots) { locks_.start(slots); }

  void stop_counting() {
    settle_locks();
    locks_.stop();
  }

  // Until called with null. After the end of the transaction it may miss some.
  void listen_to_requests(RequestListener listener) {
    settle_locks();
    listener_ = listener;
    locks_.keep_to_slow_path();
  }

  void watch_for_transients(OverflowLog::IsTransient is_transient) {
    overflows_.watch_for_transients(is_transient);
  }

  // Returns what test() does, and counts none of the requests that it makes.
  template <class Test>
  auto without_counting(Test test) {
    settle_locks();
    locks_.begin_self_test();
    const auto result = test();
    settle_locks();
    locks_.end_self_test();
    return result;
  }

  // ---- The private lock table ----

  // To be followed by notice_work().
  template <Path P>
  [[gnu::always_inline]] bool lock_entered(const Lock& lock) {
    if (P == Path::kFast && !locks_.is_usual(lock)) return false;
    if (!settle<P>() && !settle_usual_overflow()) return false;
    if (P == Path::kSlow && !locks_.is_weak(lock)) return locks_.requested_other(lock), true;
    // Before the first commit, since the login may yet be refused.
    if (P == Path::kSlow && own_.owner().datid == 0) database_learned();
    locks_.template requested<P>(lock);
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool lock_found(const Lock& lock) {
    if (Server::is_granted(lock)) {
      locks_.found_granted(lock);
      return settle<P>();
    }
    if (P == Path::kFast) return false;
    catch_up<Path::kSlow>();
    locks_.found_ungranted(lock);
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool lock_removed(const Lock& lock) {
    if (Server::is_granted(lock)) {
      locks_.removed_granted(lock);
      return true;
    }
    if (P == Path::kFast) return false;
    const bool found_no_room = locks_.found_no_room(lock);
    locks_.removing_ungranted(lock);
    settle_locks();
    locks_.removed_ungranted(lock);
    if (found_no_room) no_room_();
    return true;
  }

  // Counts the last request. Only where none can be under way.
  void settle_locks() {
    if (locks_.has_pending()) settle_pending();
  }

  // ---- The hooks ----

  // For every lock request and hook, any of which may be the first of a message.
  void notice_work() {
    if (statement_.awaits_work()) begin_work();
  }

  // After notice_work(), for a statement in the message's own text.
  void analyzed(const TextPlace& place, uint64_t query_id, Utility utility) {
    if (statement_.is_unidentified()) {
      if (is_client_) statement_.located(place);  // of others we do not see where a message ends
      if (utility != Utility::kOther) return;
      statement_.planned();
      identify(query_id);
    } else if (!is_client_ && statement_.is_executing()) {
      drop_query_id();  // a worker's transaction of several statements is not any one of them
    }
  }

  // From now on a statement with this query id is treated as one that has none. Only the last id is
  // remembered.
  void withhold_query_id(uint64_t query_id) {
    withheld_query_id_ = query_id;
    if (query_id != 0 && statement_.query_id() == query_id) drop_query_id();
  }

  // For any query but EXECUTE, also a function's. The second says whether there has been one since last time.
  void analysis_made() { statement_.analysis_made(); }
  bool take_analysis() { return statement_.take_analysis(); }

  // A Query has id() and is_top_level(). Returns what planner_left() is to be given.
  template <class Query>
  int planner_entered(const Query& query) {
    catch_up<Path::kSlow>();
    if (query.is_top_level()) identify(query.id());
    if (!statement_.is_executing()) statement_.planned();
    const int outer_depth = statement_.planner_entered();
    if (outer_depth == 0) statement_.outermost_planner_runs_in(Server::subtransaction());
    return outer_depth;
  }

  void planner_left(int outer_depth) {
    settle_locks();
    statement_.planner_left(outer_depth);
  }

  template <Path P, class Query>
  [[gnu::always_inline]] bool executor_starting(const Query& query) {
    if (statement_.planner_depth() != 0) return true;
    if (!catch_up<P>()) return false;
    const bool has_statements_id = statement_.query_id() != 0 && query.id() == statement_.query_id();
    if (P == Path::kFast && !has_statements_id) return false;
    if (statement_.is_between_messages()) return true;
    if (has_statements_id || query.is_top_level()) identify(query.id());
    // Until then, this is a function that the analysis or a parameter's input has called.
    if (!statement_.is_unidentified() || !is_client_) statement_.executing();
    return true;
  }

  // Here the Query has tag() too.
  template <Path P, class Query>
  [[gnu::always_inline]] bool executor_running(const Query& query) {
    if (statement_.is_executing() && !statement_.has_placeholder_title()) return true;
    if (!query.is_top_level() || statement_.planner_depth() != 0 || !own_.is_taken()) return true;
    if (!tag_learned<P>(query.tag(), query.id())) return false;
    statement_.executing();
    return true;
  }

  // For a top-level one.
  void utility_running(const Activity& tag, uint64_t query_id, Utility utility) {
    settle_locks();
    tag_learned<Path::kSlow>(tag, query_id != 0 ? query_id : Server::query_id());
    if (utility != Utility::kPrepare) identify(query_id);  // for PREPARE, the analysis inside it will tell
    if (utility == Utility::kOther) statement_.executing();
  }

  // ---- Overflows ----

  // Whether to call plan_examined() for the plan that has just been made, is about to run or has run.
  bool owes_plan() const {
    return overflows_.has_unexamined() && statement_.planner_depth() == 0 &&
           !load().cause_outside_statement();
  }

  void plan_examined(const PlanShape& plan) {
    OverflowLog::note_scans(own_, plan.scanned_indexes);
    diagnoser_.plan_examined(plan, overflows_.take_unexamined(), load());
  }

  // For the attachment's `no_room`.
  Unexamined take_unexamined() { return overflows_.take_unexamined(); }

  // These five are for the attachment's `report`.
  Diagnoser& statement_concluded() {
    conclude();
    return diagnoser_;
  }
  Attributed take_overflows() {
    drain_overflows();
    return overflows_.take_attributed();
  }
  void step_reported() { locks_.step_reported(); }
  void step_abandoned(const StatementLocks& step) { locks_.step_abandoned(step); }
  void workers_reported() { statement_.place_dropped(); }

  // ---- Answers to the client ----

  // Parse or Bind, which may have taken no lock and passed no hook.
  template <Path P>
  [[gnu::always_inline]] bool step_completed(const Activity& step) {
    if (P == Path::kFast && statement_.is_between_messages()) return false;
    tag_learned<P>(step, Server::query_id());
    return settle<P>() && message_ended<P>(Ending::kStep);
  }

  template <Path P>
  [[gnu::always_inline]] bool message_ended(Ending ending) {
    if (!be_settled<P>()) return false;
    if (is_worth_reporting()) {
      if (P == Path::kFast) return false;
      report_(ending);
    }
    if (ending != Ending::kStep) locks_.statement_ended();
    statement_.message_ended();
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool ready_for_query(TransactionStatus status) {
    static constexpr std::array kTitles{Activity::of(kIdle), Activity::of(kIdleInTransaction),
                                        Activity::of(kAborted)};
    // Mostly nothing has happened since the statement ended.
    if (status != TransactionStatus::kIdle || !statement_.is_between_messages() || locks_.has_pending() ||
        locks_.statement().requests != 0 || locks_.statement().step_reported) {
      if (P == Path::kFast) return false;
      message_ended<Path::kSlow>(Ending::kDone);
      // COMMIT AND CHAIN starts a transaction after its statement has ended.
      own_.entry().transaction_start.set(Server::transaction_start());
    }
    Timestamp since = Server::state_start();
    if (!renew<P>(since) || !follow_application<P>()) return false;
    statement_.id_dropped();
    titles_.publish(kTitles[static_cast<size_t>(status)], since, 0);
    return true;
  }

  // ---- Transactions ----

  // At the commit, abort or prepare event.
  [[gnu::always_inline]] void transaction_ended(bool aborted) {
    settle_locks();
    if (locks_.transaction_overflowed()) close_overflows();
    locks_.transaction_ended(aborted);
    if (!statement_.is_asked_for() && locks_.is_counting())
      own_.entry().counters[kTransactionsWithoutStatement].increment();
    statement_.transaction_ended();
    // An error is sent before the parallel workers are stopped. What they have reported since is that
    // statement's.
    if (aborted && statement_.is_between_messages() && own_.entry().workers_overflows.get() != 0)
      end_message(Ending::kFailed);
    own_.entry().transaction_start.set(0);
    if (is_client_) return;
    end_message(Ending::kDone);
    drop_query_id();
  }

  void subtransaction_aborted(uint32_t subtransaction) {
    settle_locks();
    statement_.subtransaction_aborted(subtransaction);
  }

 private:
  // ---- Settling ----

  template <Path P>
  [[gnu::always_inline]] bool settle() {
    if (!locks_.has_pending()) return true;
    if (P == Path::kFast) return locks_.template settle<Path::kFast>([](SettledRequest /*request*/) {});
    settle_slow();
    return true;
  }

  [[gnu::noinline]] void settle_slow() {
    locks_.template settle<Path::kSlow>([this](SettledRequest request) {
      if (listener_ != nullptr) listener_(request);
      if (request.outcome != kOverflows) return;
      log_overflow(request);
      if (overflows_.room() == 0) drain_overflows();
    });
  }

  // A fast path, since a wide statement makes thousands of them in a row.
  [[gnu::always_inline]] bool settle_usual_overflow() {
    return overflows_.room() > 1 &&
           locks_.settle_usual_overflow([this](SettledRequest request) { log_overflow(request); });
  }

  [[gnu::always_inline]] void log_overflow(SettledRequest request) {
    overflows_.add(request.relid, request.mode == kRowExclusive, statement_.phase());
  }

  [[gnu::hot, gnu::noinline]] void settle_pending() {
    if (!settle<kFirstPath>()) settle_slow();
  }

  // For a fast path that has no registers to spare for settling.
  template <Path P>
  [[gnu::always_inline]] bool be_settled() {
    if (P == Path::kFast) return !locks_.has_pending();
    settle_locks();
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool catch_up() {
    if (!be_settled<P>()) return false;
    if (P == Path::kFast) return !statement_.awaits_work();
    notice_work();
    return true;
  }

  SlotLoad load() const {
    return {locks_.held_before(), locks_.statement().added, locks_.statement().peak_added,
            static_cast<int32_t>(slots_at_size(own_.board().level())), Server::kHasGroups};
  }

  [[gnu::noinline]] void drain_overflows() {
    if (overflows_.is_empty()) return;
    locks_.peak_noted();
    overflows_.drain(own_);
  }

  void conclude() {
    if (overflows_.has_unexamined()) diagnoser_.concluded(overflows_.take_unexamined(), load());
  }

  // While we still know what the transaction held.
  [[gnu::noinline]] void close_overflows() {
    conclude();
    diagnoser_.transaction_ended();
    drain_overflows();
  }

  [[gnu::noinline]] void end_message(Ending ending) { message_ended<Path::kSlow>(ending); }

  bool is_worth_reporting() const {
    return locks_.statement().overflows != 0 || locks_.statement().peak_added >= Server::spike_min_locks() ||
           Server::logs_every_statement() || own_.entry().workers_overflows.get() != 0;
  }

  [[gnu::noinline]] void database_learned() {
    own_.describe([](BackendIdentity& owner) { owner.datid = Server::database(); });
  }

  // ---- Beginning ----

  template <Path P>
  [[gnu::always_inline]] bool renew(Timestamp& time) const {
    if (titles_.is_new(time)) return true;
    if (P == Path::kFast) return false;
    time = Server::now();
    return true;
  }

  [[gnu::noinline]] void publish_application() {
    owner_changed([](BackendIdentity& /*owner*/) {});
  }

  template <Path P>
  [[gnu::always_inline]] bool follow_application() {
    if (!is_application_new_) return true;
    if (P == Path::kFast) return false;
    publish_application();
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool begin_message(const Activity& activity, uint64_t query_id) {
    Timestamp since = Server::statement_start();
    if (!renew<P>(since) || !follow_application<P>()) return false;
    BackendEntry& backend_entry = own_.entry();
    const Timestamp transaction_start = Server::transaction_start();
    query_id = unless_withheld(query_id);
    statement_.message_begun(query_id);
    backend_entry.query_id.set(query_id);
    if (Server::has_query_text()) {
      statement_.advance_position(Server::statement_start());
      backend_entry.statement.store(statement_.position());
    }
    backend_entry.transaction_start.set(transaction_start);
    titles_.publish(activity, since, query_id);
    backend_entry.role.set(Server::role());
    return true;
  }

  template <Path P>
  [[gnu::always_inline]] bool work_began() {
    static constexpr Activity kPlaceholder = Activity::of(kActive);
    static constexpr Activity kCall = Activity::of(kFunctionCall);
    // The server drops the query's text as it begins to exit.
    if (server_title_ != nullptr && Server::keeps_title() && Server::has_query_text() &&
        statement_.is_between_messages())
      return begin_message<P>(*server_title_, Server::query_id());
    if (P == Path::kFast) return false;

    if (Server::notice_exit()) return true;
    if (!statement_.is_between_messages()) {
      statement_.transaction_chained();
      own_.entry().transaction_start.set(Server::transaction_start());
    } else if (!is_client_) {
      if (Server::is_in_transaction()) begin_message_slow({}, Server::leaders_query_id());
    } else if (Server::has_query_text()) {
      const Activity title = Server::keeps_title() ? Server::title() : Activity{};
      begin_message_slow(title.empty() ? kPlaceholder : title, Server::query_id());
      if (!Server::keeps_title()) statement_.placeholder_published();
    } else if (Server::is_in_function_call()) {
      begin_message_slow(kCall, 0);
      statement_.executing();
    }
    return true;
  }

  [[gnu::noinline]] void begin_message_slow(const Activity& activity, uint64_t query_id) {
    begin_message<Path::kSlow>(activity, query_id);
  }
  [[gnu::noinline]] void begin_work_slow() { work_began<Path::kSlow>(); }
  [[gnu::hot, gnu::noinline]] void begin_work() {
    if (!work_began<kFirstPath>()) begin_work_slow();
  }

  // ---- Learning more ----

  template <Path P>
  [[gnu::always_inline]] bool tag_learned(const Activity& tag, uint64_t query_id) {
    if (statement_.is_between_messages()) {
      if (P == Path::kFast) return begin_message<Path::kFast>(tag, query_id);
      begin_message_slow(tag, query_id);
    } else if (statement_.has_placeholder_title()) {
      statement_.placeholder_replaced();
      titles_.amend_activity(tag);
    }
    return true;
  }

  uint64_t unless_withheld(uint64_t query_id) const { return query_id != withheld_query_id_ ? query_id : 0; }

  [[gnu::always_inline]] void identify(uint64_t query_id) {
    if (statement_.identified(unless_withheld(query_id))) publish_query_id();
  }

  void drop_query_id() {
    statement_.id_dropped();
    publish_query_id();
  }

  [[gnu::always_inline]] void publish_query_id() {
    const uint64_t query_id = statement_.query_id();
    own_.entry().query_id.set(query_id);
    titles_.amend_query_id(query_id);
  }

  // What every statement touches comes first.
  StatementState statement_;
  TitleWriter titles_;
  const Activity* server_title_ = nullptr;
  uint64_t withheld_query_id_ = 0;
  bool is_application_new_ = false;
  bool is_client_ = false;
  OwnEntry own_;
  RequestListener listener_ = nullptr;
  void (*report_)(Ending) = nullptr;
  void (*no_room_)() = nullptr;
  RequestCounter<Server> locks_;
  OverflowLog overflows_;
  Diagnoser diagnoser_;
};

}  // namespace fastpaths

// A seeded session on the simulated server: messages of both protocols, errors, and all that can befall a
// lock.
#pragma once

#include <random>

#include "simulated_server.h"

namespace fastpaths {

class RandomSession {
 public:
  explicit RandomSession(uint32_t seed)
      : locks(1 << seed % 3), is_client(seed % 5 != 0), watcher(locks.slots(), is_client), random_(seed) {
    server = {};
    locks.tap = [this](TableEvent event, const LocalLock& lock) { watcher.tap(event, lock); };
    begin_transaction();
    locks.acquire(kFirstOwnRelation, kAccessShare);
    end_transaction(false);
  }

  // Ends with the server ready for more.
  void exchange() {
    if (one_in(20)) server.keeps_title = !server.keeps_title;
    if (one_in(20)) server.logs_every_statement = !server.logs_every_statement;
    if (one_in(20)) {
      server.application = one_in(2) ? "psql" : "pgbench";
      backend.statements().on_application_name_assigned(server.application);
    }
    if (one_in(20)) ++server.role;
    if (const bool on = !one_in(3); is_client && one_in(20)) backend.statements().set_title_tracking(on);

    const bool in_block = one_in(3);
    bool is_well = true;
    for (auto statements = 1 + random_() % 3; statements > 0 && is_well; --statements)
      is_well = one_in(2) || !is_client ? simple_statement(in_block) : extended_statement();
    if (!is_well) answer(MessageEnd::kStatementFailed);
    server.has_query_text = server.in_function_call = false;
    if (one_in(10) && server.transaction_start != 0) is_well &= take_locks();  // deferred triggers
    if (!is_well || !in_block) end_transaction(!is_well);
    if (!one_in(10)) server.state_start = ++server.clock;
    const auto status =
        server.transaction_start != 0 ? TransactionStatus::kInTransaction : TransactionStatus::kIdle;
    if (is_client) backend.on_ready_for_query(status);
  }

  LockManager locks;
  const bool is_client;
  Watcher watcher;
  Backend<Simulated>& backend = *watcher.backend;
  uint64_t transactions = 0;
  uint64_t overflowed_transactions = 0;

 private:
  bool one_in(uint32_t n) { return random_() % n == 0; }

  void begin_transaction() {
    if (server.transaction_start != 0) return;
    server.transaction_start = ++server.clock;
    overflows_before_ = locks.truth[kOverflows];
    reads_only_ = !one_in(3);
  }

  void end_transaction(bool aborted) {
    if (server.transaction_start == 0) return;
    if (!aborted && one_in(15)) {
      backend.locks().count_pending_request();
      locks.move_all_out();
    }
    backend.on_transaction_end(aborted);
    locks.release_all();
    server.transaction_start = 0;
    ++transactions;
    overflowed_transactions += locks.truth[kOverflows] != overflows_before_ ? 1 : 0;
  }

  // False if an error ends the statement.
  bool take_locks() {
    using Fate = LockManager::Fate;
    for (auto count = random_() % (one_in(6) ? 60 : 4); count > 0; --count) {
      const uint32_t relid = kFirstOwnRelation - 2 + random_() % 30 * (one_in(2) ? 1 : 4);
      const int mode = reads_only_ ? kAccessShare : 1 + static_cast<int>(random_() % 4);
      if (const std::vector<LocalLock> held = locks.held(); !held.empty() && one_in(5)) {
        const LocalLock& lock = held[random_() % held.size()];
        one_in(5) ? locks.move_out(lock.relid) : locks.release(lock.relid, lock.mode);
      }
      const Fate fate = one_in(8) ? static_cast<Fate>(random_() % 4) : Fate::kGranted;
      if (locks.acquire(relid, mode, fate, one_in(15)) || fate == Fate::kRefused) continue;
      if (one_in(4)) return false;
      backend.on_subtransaction_abort(server.subtransaction + 1);
      if (one_in(2)) locks.look_up(relid, mode);
      if (one_in(2)) locks.acquire(relid, mode, static_cast<Fate>(random_() % 3), one_in(2));
    }
    return true;
  }

  void receive(const char* title) {
    if (!one_in(8)) server.statement_start = ++server.clock;
    server.clock += 2;
    server.title.assign(title);
    server.has_query_text = true;
    server.query_id = one_in(2) ? 0 : id_;
    begin_transaction();
  }

  void answer(MessageEnd ending) {
    if (is_client) backend.end_message(ending);
  }

  bool analyze() {
    if (!take_locks()) return false;
    backend.statements().note_activity();
    backend.statements().on_top_level_query_analyzed({"text", 0, 4}, id_, StatementKind::kOther);
    return true;
  }

  bool plan(HookedQuery query) {
    int depth = 0;
    depth = backend.on_planner_start(query);
    if (!take_locks() || (one_in(10) && !run({random_() % 4, false}))) return false;
    backend.on_planner_end(depth);
    if (backend.locks().needs_plan())
      backend.locks().examine_plan({PlanAge::kMade, {}, {}, {}, 0, 0, {}, false});
    return true;
  }

  void start(HookedQuery query) { backend.on_executor_start(query); }

  bool run(HookedQuery query, bool is_started = false) {
    if (!is_started) start(query);
    if (query.is_top_level) backend.statements().on_executor_run(Activity::of("SELECT"), query.query_id);
    if (backend.locks().needs_plan()) backend.locks().examine_plan({});
    if (!take_locks()) return false;
    if (query.is_top_level && one_in(15)) {
      end_transaction(false);
      begin_transaction();
    }
    const HookedQuery nested{random_() % 4, false};
    return !one_in(6) || (plan(nested) && run(nested));
  }

  bool simple_statement(bool in_block) {
    id_ = random_() % 4;
    receive("SELECT");
    if (is_client && one_in(20)) {
      server.has_query_text = false;
      server.in_function_call = true;
      return take_locks();
    }
    if (!analyze()) return false;
    if (one_in(5)) {
      const auto utility = static_cast<StatementKind>(random_() % 3);
      backend.on_utility(Activity::of("LOCK TABLE"), id_, utility);
      if (!take_locks()) return false;
    } else if (!plan({id_, true}) || !run({id_, true})) {
      return false;
    }
    if (!in_block) end_transaction(false);
    answer(MessageEnd::kStatementDone);
    return true;
  }

  bool extended_statement() {
    const auto complete = [&](const char* step) { backend.on_parse_or_bind_complete(Activity::of(step)); };
    if (one_in(2)) {
      id_ = random_() % 4;
      receive("PARSE");
      if (!analyze()) return false;
      complete("PARSE");
      if (one_in(5)) return true;
    }
    receive("BIND");
    if (!take_locks() || (one_in(8) && !run({random_() % 4, false})) || (one_in(3) && !plan({id_, true})))
      return false;
    if (!one_in(5)) start({id_, true});
    complete("BIND");
    receive("SELECT");
    if (!run({id_, true}, true)) return false;
    answer(MessageEnd::kStatementDone);
    return true;
  }

  std::mt19937 random_;
  uint64_t id_ = 0;
  uint64_t overflows_before_ = 0;
  bool reads_only_ = true;
};

}  // namespace fastpaths

// Writes a row of advice for each cause of blocked waits. A text says when processes waited, for how long and
// for whom, and then what to do now and later.
#include "advice/blame_advice.h"

#include "advice/root_phrases.h"

namespace fastpaths {
namespace {

// What to do about a queue that still exists.
struct ImmediateAction {
  const char* text = nullptr;
  const char* fix = nullptr;
};

class BlameAdviser {
 public:
  BlameAdviser(const BlameCause& cause, const AdviceContext& context)
      : cause_(cause), context_(context), present_(find_present_root(cause, context)) {}

  std::optional<Advice> advise() const {
    switch (cause_.kind) {
      case BlameKind::kUnknownBlocker: return unknown_blocker();
      case BlameKind::kNotify: return notify();
      case BlameKind::kHeldPin: return held_pin();
      case BlameKind::kPreparedTransaction: return prepared_transaction();
      case BlameKind::kStrandedAdvisoryLock: return stranded_advisory_lock();
      case BlameKind::kIdleTransaction: return idle_transaction();
      case BlameKind::kBlockedDdl: return blocked_ddl();
      case BlameKind::kStrongLock: return strong_lock();
      case BlameKind::kBusyTransaction: return busy_transaction();
      case BlameKind::kHotRow: return hot_row();
      case BlameKind::kLockContention: return lock_contention();
      default: return std::nullopt;
    }
  }

 private:
  // ---- Phrases ----

  const BlamedRoot& worst() const { return cause_.roots.front(); }
  const BlameGroup& worst_group() const { return *worst().group; }

  // The greatest value that any sample of the worst root's process has.
  uint64_t worst_maximum(BlameValue value) const {
    uint64_t maximum = 0;
    for (const BlamedRoot& root : cause_.roots) {
      if (root.group->pid == worst_group().pid) maximum = std::max(maximum, root.maxima[value]);
    }
    return maximum;
  }

  const char* describe_loss(const char* awaited) const {
    return format("%s, processes waited %s in all for %s", context_.when(cause_.lost.periods),
                  duration_text(cause_.lost.ms), awaited);
  }

  const char* describe_loss_behind_root() const {
    return format("%s, processes lost %s in all in a queue that began with a wait for %s, behind %s.",
                  context_.when(cause_.lost.periods), duration_text(cause_.lost.ms),
                  list_awaited_objects(cause_, context_), describe_root(worst_group()));
  }

  // Whether nearly all of the time was lost behind roots with this flag.
  bool nearly_always_has(BlameFlag flag) const {
    uint64_t ms = 0;
    for (const BlamedRoot& root : cause_.roots) {
      if (root.group->has(flag)) ms += root.ms;
    }
    return ms * 10 >= cause_.lost.ms * 9;
  }

  // The present root needs a description of its own if it is not the transaction that cost most.
  const char* describe_present_root() const {
    if (present_ == nullptr) return nullptr;
    const bool is_worst = present_->group->pid == worst_group().pid &&
                          present_->maxima[kRootTransactionStart] == worst().maxima[kRootTransactionStart];
    if (is_worst) return nullptr;
    return format("The blocker now is pid %d of the same client%s.", present_->group->pid,
                  describe_activity(*present_, context_));
  }

  const char* describe_ddl_further_back() const {
    const auto has_ddl = [](const BlamedRoot& root) { return root.group->has(kHasDdlFurtherBack); };
    if (std::none_of(cause_.roots.begin(), cause_.roots.end(), has_ddl)) return nullptr;
    return "Further back in the queue, DDL waited for a strong lock and had a queue of its own, which lasts "
           "until that DDL has run or is cancelled. pg_fastps --blockers shows it.";
  }

  const char* describe_stalled_client() const {
    if (!nearly_always_has(kRootWaitsForClient)) return nullptr;
    return format(
        "That session was waiting for its client to send or to read, in the middle of a statement or a "
        "pipeline, in a transaction that had lasted %s. idle_in_transaction_session_timeout does not apply "
        "there. Find out why the client is slow. If it has hung, ending it releases the locks and rolls back "
        "its work.",
        duration_text(worst_maximum(kRootTransactionMs)));
  }

  const char* recommend_patience() const {
    if (present_ == nullptr || nearly_always_has(kRootWaitsForClient)) return nullptr;
    return "Let it finish if it is nearly done. Cancelling it would roll back its work.";
  }

  const char* describe_other_sessions() const {
    TempSet<int32_t> pids;
    for (const BlamedRoot& root : cause_.roots) pids.insert(root.group->pid);
    pids.erase(0);
    pids.erase(worst_group().pid);
    if (pids.empty()) return nullptr;
    return format("That time includes the waits behind %s of the same client.",
                  count_with_noun(pids.size(), "other session"));
  }

  // A busy transaction changes its statement, so its latest sample has the fullest list.
  const char* describe_earlier_statements() const {
    const BlamedRoot* latest = &worst();
    for (const BlamedRoot& root : cause_.roots) {
      const bool is_same_transaction =
          root.group->pid == worst_group().pid &&
          root.maxima[kRootTransactionStart] == worst().maxima[kRootTransactionStart];
      const bool has_list = root.group->locking_statements[0] != 0;
      const bool is_better =
          latest->group->locking_statements[0] == 0 || root.last_seen() > latest->last_seen();
      if (is_same_transaction && has_list && is_better) latest = &root;
    }
    return describe_locking_statements(*latest->group, context_);
  }

  const char* describe_waiting_statements() const {
    const char* statements = context_.list_statements(cause_.waiting_statements);
    return statements != nullptr ? format("It directly blocked %s.", statements) : nullptr;
  }

  // Returns the root that cost most among those that blocked DDL, or null.
  const BlamedRoot* find_ddl_blocker() const {
    for (const BlamedRoot& root : cause_.roots) {
      if (blocks_ddl(*root.group)) return &root;
    }
    return nullptr;
  }

  const char* describe_ddl_queue(const BlamedRoot& root) const {
    const BlameGroup& group = *root.group;
    const std::string_view text = context_.text_of(root.waiter_statement());
    const char* statement = !text.empty() ? format("The statement %s", quote_statement(text)) : "A statement";
    const bool shows_client =
        !group.waiter_application_name.empty() && context_.reader.may_see_activity_of(group.waiter_userid);
    const char* client =
        shows_client ? format(" of the application %s", quote_name(group.waiter_application_name)) : "";
    const char* table = awaited_name(group, context_);
    const char* queue = root.maxima[kMostWaiters] > 1
                            ? format(", and up to %s queued with it",
                                     count_with_noun(root.maxima[kMostWaiters] - 1, "more process", "es"))
                            : "";
    return format("%s%s waited for a strong lock on %s%s.", statement, client,
                  table != nullptr ? table : "a table", queue);
  }

  // Such a command commits several times, so a failure does not undo all of it.
  bool waiter_runs_concurrently(const BlamedRoot& root) const {
    const std::string_view text = context_.text_of(root.waiter_statement());
    return has_phrase(text, " concurrently ") && !has_phrase(text, " refresh materialized view ");
  }

  const char* how_to_run_ddl(const BlamedRoot& root) const {
    if (waiter_runs_concurrently(root)) {
      return "Cancelling a command with CONCURRENTLY, by hand or by lock_timeout, can leave an invalid index "
             "or a half-detached partition behind. Start such a command when no long transaction uses the "
             "table.";
    }
    return "Run DDL with a short lock_timeout, such as 200 ms, and retry it until it gets its lock, so that "
           "no queue can build up behind it.";
  }

  // Returns an empty action unless others queue behind the DDL, and cancelling it is known to be safe.
  ImmediateAction cancel_waiting_ddl() const {
    if (present_ == nullptr) return {};
    const BlameGroup& group = *present_->group;
    const bool blocks_others = present_->maxima[kMostWaiters] > 1 && group.lock_mode >= kShare;
    if (!blocks_others || group.waiter_pid == 0 || !context_.reader.may_see_activity_of(group.waiter_userid))
      return {};
    if (context_.text_of(present_->waiter_statement()).empty() || waiter_runs_concurrently(*present_))
      return {};
    return {format("The fix cancels the waiting statement of pid %d, which must then be run again. That "
                   "frees the processes that wait only for that request. The locks that its transaction "
                   "already has may last until its client rolls back.",
                   group.waiter_pid),
            guarded_signal_sql("pg_cancel_backend", group.waiter_pid, "query_start", present_->last_seen(),
                               "wait_event = 'relation'")};
  }

  ImmediateAction end_idle_transaction() const {
    if (present_ == nullptr) return {};
    const int32_t pid = present_->group->pid;
    const char* others = nullptr;
    if (present_->group->has(kIsOneOfSeveralRoots)) {
      others = "Other sessions hold the lock too, so ending this one alone does not end the queue.";
      const ImmediateAction cancel = cancel_waiting_ddl();
      if (cancel.fix != nullptr) return {join_sentences({others, cancel.text}), cancel.fix};
    }
    const char* text = format(
        "Have the owner of pid %d commit or roll back. If that is not possible, the fix ends the session, "
        "which rolls back its transaction.",
        pid);
    return {join_sentences({others, text}),
            guarded_signal_sql("pg_terminate_backend", pid, "state_change", present_->last_seen(),
                               "state LIKE 'idle in transaction%'")};
  }

  Advice about_root(const char* kind, const AdviceText& text) const {
    Advice advice{waiting_if(is_serious(cause_, context_)), kind, root_object(worst_group()), text};
    advice.periods = cause_.lost.periods;
    advice.culprit = describe_root(worst_group());
    advice.waited_ms = cause_.lost.ms;
    context_.set_statement(worst().statement(), advice);
    return advice;
  }

  Advice about_waiters(const char* kind, const char* object, const char* culprit,
                       const AdviceText& text) const {
    Advice advice{waiting_if(is_serious(cause_, context_)), kind, object, text};
    advice.periods = cause_.lost.periods;
    advice.culprit = culprit;
    advice.waited_ms = cause_.lost.ms;
    context_.set_top_statement(cause_.waiting_statements, advice);
    return advice;
  }

  // ---- Causes that are one session ----

  Advice idle_transaction() const {
    const char* idle = format("That session was idle in a transaction for at least %s, after this statement.",
                              duration_text(worst().maxima[kRootActivityMs]));
    const BlamedRoot* ddl_blocker = find_ddl_blocker();
    const ImmediateAction action = end_idle_transaction();
    const AdviceText text = explain(
        {describe_loss_behind_root(), idle, describe_earlier_statements(), describe_other_sessions(),
         ddl_blocker != nullptr ? describe_ddl_queue(*ddl_blocker) : describe_waiting_statements(),
         describe_ddl_further_back(), describe_present_root()},
        {action.text,
         "Make the application commit before it turns to other work. idle_in_transaction_session_timeout "
         "would enforce that, but it ends the session and rolls back its transaction.",
         ddl_blocker != nullptr ? how_to_run_ddl(*ddl_blocker) : nullptr},
        action.fix);
    Advice advice = about_root("idle_transaction", text);
    advice.calls = std::max<uint64_t>(cause_.idle_periods, 1);
    return advice;
  }

  const char* describe_ddl_blocker() const {
    const BlameGroup& root = worst_group();
    if (root.has(kRootPreventsWraparound)) {
      return "That is an autovacuum to prevent transaction ID wraparound, which does not give way to waiting "
             "statements. Let it finish, because it would start again if it were cancelled. "
             "pg_stat_progress_vacuum shows how far it has got.";
    }
    if (is_dump_application(root.application_name)) {
      return "That is a dump, which keeps a lock on every table until it ends. Let it finish, and schedule "
             "DDL and dumps for different times.";
    }
    if (const char* stalled_client = describe_stalled_client()) return stalled_client;
    const uint64_t transaction_ms = worst_maximum(kRootTransactionMs);
    if (transaction_ms < kLongMs) return "That session's transaction was short.";
    return format("That session was working, in a transaction that had lasted %s.",
                  duration_text(transaction_ms));
  }

  Advice blocked_ddl() const {
    const ImmediateAction action = cancel_waiting_ddl();
    const AdviceText text =
        explain({describe_loss_behind_root(), describe_ddl_blocker(), describe_earlier_statements(),
                 describe_other_sessions(), describe_ddl_queue(worst()), describe_ddl_further_back(),
                 describe_present_root()},
                {action.text, how_to_run_ddl(worst())}, action.fix);
    return about_root("blocked_ddl", text);
  }

  Advice strong_lock() const {
    if (worst_group().backend_type == kStartupProcess) {
      const AdviceText text = explain({describe_loss_behind_root(),
                                       "A transaction on the primary had taken an AccessExclusiveLock, which "
                                       "a standby holds until it has replayed that transaction's end."},
                                      {"Look for DDL, LOCK TABLE or a vacuum that truncates the table on the "
                                       "primary, and keep those transactions short."});
      return about_waiters("strong_lock", main_awaited_name(cause_, context_), "a transaction on the primary",
                           text);
    }
    const AdviceText text = explain(
        {describe_loss_behind_root(),
         "That session held a strong lock on the table, as DDL and LOCK TABLE do until their transaction "
         "ends.",
         describe_stalled_client(), describe_earlier_statements(), describe_other_sessions(),
         describe_present_root()},
        {recommend_patience(),
         "Use a form of the command that needs a weaker lock where there is one, such as CREATE INDEX "
         "CONCURRENTLY, REFRESH MATERIALIZED VIEW CONCURRENTLY, or a constraint that is added NOT VALID and "
         "validated later. Otherwise run it at a quiet time, and commit right after it."});
    return about_root("strong_lock", text);
  }

  const char* describe_busy_session() const {
    if (const char* stalled_client = describe_stalled_client()) return stalled_client;
    const uint64_t transaction_ms = worst_maximum(kRootTransactionMs);
    if (transaction_ms < kLongMs)
      return format("That was one transaction, which had lasted %s.", duration_text(transaction_ms));
    return format("That session was working, not idle, in a long transaction that had lasted %s.",
                  duration_text(transaction_ms));
  }

  Advice busy_transaction() const {
    const AdviceText text =
        explain({describe_loss_behind_root(), describe_busy_session(), describe_earlier_statements(),
                 describe_other_sessions(), describe_waiting_statements(), describe_ddl_further_back(),
                 describe_present_root()},
                {recommend_patience(),
                 "A transaction keeps its locks until it ends. If the work need not be atomic, commit it in "
                 "smaller batches. Otherwise take the locks that others need as late as possible, or run it "
                 "at a quiet time."});
    return about_root("busy_transaction", text);
  }

  // A session cannot release its lock without running a statement, so the fix checks that it is still in the
  // same idle time.
  ImmediateAction end_idle_key_holder() const {
    if (present_ == nullptr) return {};
    const int32_t pid = present_->group->pid;
    const auto idle_since = static_cast<Timestamp>(present_->maxima[kRootActivityStart]);
    const bool is_long_idle = present_->group->state == kIdle && idle_since != 0 &&
                              present_->last_seen() - idle_since >= kLongWaitTime;
    if (!is_long_idle) {
      return {
          format("The session of pid %d still runs statements. If it is working under the lock, as a "
                 "migration tool does, let it finish. If it is a pool's connection that now serves other "
                 "clients, ending it releases the lock.",
                 pid)};
    }
    return {format("First make sure that the application is not still working under this lock. The fix then "
                   "ends pid %d, which releases the lock.",
                   pid),
            guarded_signal_sql("pg_terminate_backend", pid, "state_change", present_->last_seen(),
                               "state = 'idle'")};
  }

  Advice stranded_advisory_lock() const {
    const ImmediateAction action = end_idle_key_holder();
    const AdviceText text =
        explain({describe_loss_behind_root(),
                 "That session was seen holding the lock while it was idle and outside any transaction. A "
                 "session-level advisory lock outlasts a commit, and stays with a connection that goes back "
                 "to a pool, where an unlock from another connection does not release it."},
                {action.text,
                 "If the lock was not meant to last that long, use pg_advisory_xact_lock(), which a commit "
                 "releases, or unlock on the same connection before giving it back."},
                action.fix);
    return about_root("stranded_advisory_lock", text);
  }

  Advice held_pin() const {
    const char* holder = format(
        "That session %s the buffer pinned, and was in the same state for at least %s, during or after this "
        "statement.",
        worst_group().root_kind == kLikelyRoot ? "probably kept" : "kept",
        duration_text(worst().maxima[kRootActivityMs]));
    const AdviceText text = explain({describe_loss_behind_root(), holder, describe_other_sessions(),
                                     "An open cursor or a stalled scan keeps its page pinned, and a vacuum "
                                     "that must clean the page waits for it."},
                                    {"Close the cursor, or read it to the end, before doing other work."});
    return about_root("held_pin", text);
  }

  Advice prepared_transaction() const {
    const AdviceText text =
        explain({describe_loss_behind_root(),
                 "A prepared transaction keeps its locks without a session, even through a restart."},
                {"pg_prepared_xacts shows its name and its owner. Ask the transaction manager that prepared "
                 "it whether it must be committed or rolled back, and only then run COMMIT PREPARED or "
                 "ROLLBACK PREPARED."});
    return about_waiters("prepared_transaction", main_awaited_name(cause_, context_),
                         describe_root(worst_group()), text);
  }

  // ---- Causes that are many sessions in turn ----

  // Returns a text such as "sessions of the application web (role ann)", or null.
  const char* holders_text() const {
    Tally<std::tuple<std::string_view, std::string_view, std::string_view>> clients;
    for (const BlamedRoot& root : cause_.roots) {
      const BlameGroup& group = *root.group;
      if (!group.usename.empty())
        clients.add({group.application_name, group.usename, group.datname}, root.ms);
    }
    if (clients.empty()) return nullptr;
    const auto [application_name, usename, datname] = clients.top();
    return format("%ssessions of %s", clients.size() > 1 ? "mainly " : "",
                  describe_client(application_name, usename, datname));
  }

  const char* describe_holders() const {
    const char* holders = holders_text();
    return holders != nullptr ? format("The holders were %s.", holders) : nullptr;
  }

  // Whether the statement takes the first free row of a table, as the workers of a job queue do.
  static bool claims_first_free_row(std::string_view statement) {
    const auto has = [&](std::string_view phrase) { return has_phrase(statement, phrase); };
    const bool locks_rows = has(" for update ") || has(" for no key update ");
    return locks_rows && (has(" limit ") || has(" fetch first ")) && !has(" skip locked ");
  }

  Advice hot_row() const {
    const char* table = main_awaited_name(cause_, context_);
    const char* loss = describe_loss(table != nullptr ? format("rows of %s", table) : "rows");
    const char* example = nullptr;
    if (!cause_.rows.empty()) {
      const uint64_t row = cause_.rows.top();
      example = format("The row that was waited for most had the ctid (%llu,%llu) at the time.",
                       Count{row >> 16}, Count{row & 0xffff});
    }
    const bool is_job_queue = !cause_.waiting_statements.empty() &&
                              claims_first_free_row(context_.text_of(cause_.waiting_statements.top()));
    const char* remedy =
        is_job_queue
            ? "The statement locks the first row that matches, so all sessions queue for the same row. If "
              "any matching row will do, as in a job queue, add SKIP LOCKED to its FOR UPDATE."
            : "Only one transaction at a time can change a row, so more connections will not help. Spread "
              "the changes over more rows, for example by splitting a counter or by inserting rows and "
              "adding them up later. Or change the row as the last step before the commit.";
    const AdviceText text = explain(
        {format("%s, mostly in this statement. Many transactions wanted the same rows, one after another.",
                loss),
         example, describe_holders()},
        {remedy});
    return about_waiters("hot_row", table, holders_text(), text);
  }

  Advice notify() const {
    const AdviceText text = explain(
        {format("%s.", describe_loss("NOTIFY's commit lock")),
         "A transaction that has run NOTIFY or pg_notify(), perhaps in a trigger, holds this one lock of the "
         "whole server until its commit has been flushed, so such transactions commit one at a time.",
         describe_holders()},
        {"Send fewer notifications, such as one for a batch, or send them from a separate session after the "
         "commit."});
    return about_waiters("notify", "NOTIFY", holders_text(), text);
  }

  const char* how_to_contend_less() const {
    switch (worst_group().lock_type) {
      case kAdvisoryLock:
        return "The application asked for this lock, so its sessions take turns. Hold the lock for less "
               "time, use more keys, or use pg_try_advisory_lock() where a session can skip the work.";
      case kExtendLock:
        return "Only one process at a time can add pages to a table or an index. Write to it from fewer "
               "connections, or spread the rows over partitions.";
      case kPageLock:
        return "A GIN index with fastupdate takes a page lock to clean its pending list. Turning fastupdate "
               "off for the index ends these locks, but makes each insert slower.";
      default: return "Run fewer of these statements at the same time.";
    }
  }

  Advice lock_contention() const {
    const AdviceText text =
        explain({format("%s, mostly in this statement. No holder was seen in a long transaction.",
                        describe_loss(list_awaited_objects(cause_, context_))),
                 describe_holders()},
                {how_to_contend_less()});
    return about_waiters("lock_contention", main_awaited_name(cause_, context_), holders_text(), text);
  }

  Advice unknown_blocker() const {
    const char* reason = context_.reader.may_see_all()
                             ? "A wait can end before its blocker has been looked up, and a history from an "
                               "earlier version does not record the blame."
                             : "The blocker may belong to a role whose activity you may not see.";
    const AdviceText text =
        explain({format("%s, and it is not known who blocked them.",
                        describe_loss(list_awaited_objects(cause_, context_))),
                 reason},
                {"pg_fastps --at with --blockers shows what else was recorded about that time."});
    Advice advice = about_waiters("unknown_blocker", /*object=*/nullptr, /*culprit=*/nullptr, text);
    advice.is_secondary = true;
    return advice;
  }

  const BlameCause& cause_;
  const AdviceContext& context_;
  const BlamedRoot* present_;  // null unless the cause is probably still blocking
};

}  // namespace

bool is_serious(const BlameCause& cause, const AdviceContext& context) {
  // The samples of a wait of one second can add up to a little less.
  constexpr uint64_t kMinLongWaitsMs = 800;
  if (cause.longest_wait_ms >= kLongMs && cause.lost.ms >= kMinLongWaitsMs) return true;
  const ServerLoad load = context.load.during(cause.lost.periods);
  return delays_transactions(cause.lost, load) || takes_most_of_the_time(cause.lost, load);
}

void add_blame_advice(const TempVector<BlameCause>& causes, const AdviceContext& context, AdviceRows& rows) {
  // A few samples say too little about a cause for a row of its own.
  constexpr uint64_t kMinReportedMs = 500;
  for (const BlameCause& cause : causes) {
    check_for_cancel();
    if (cause.lost.ms < kMinReportedMs) continue;
    const std::optional<Advice> advice = BlameAdviser(cause, context).advise();
    if (advice) rows.push_back(*advice);
  }
}

}  // namespace fastpaths

// Has the collector (our sampling background worker) take the backends' plan samples, and add them to the
// activity history.
#include "extension/core/globals.h"
#include "history/server/history_feed.h"
#include "pg/containers.h"
#include "plans/plan_tracker.h"

namespace fastpaths {
namespace {

PlanTracker* plan_tracker;
Timestamp*
    counted_running_calls;  // for each PGPROC, the start of the last call that was counted while it ran
uint64_t last_stored_plan_texts;

// The texts of the statements that were sampled while they ran are more important.
void store_if_role_has_room(const StatementTextRecord& record, const HistoryWriter& writer) {
  if (!writer.store.has_role_added_many_texts(record.key.userid)) writer.add_text_if_allowed(record);
}

void store_plan_texts(const HistoryWriter& writer) {
  PlanExchange& exchange = board.plan_exchange();
  last_stored_plan_texts =
      exchange.texts.ring().consume_after(last_stored_plan_texts, [&](const PlanTexts& texts) {
        StatementTextRecord record{};
        record.encoding = texts.encoding;
        record.charset = texts.charset.view();
        record.key = texts.key.outline_key();
        record.text = texts.outline.view();
        store_if_role_has_room(record, writer);
        record.key = texts.key.statement_key();
        record.text = texts.statement.view();
        store_if_role_has_room(record, writer);
        exchange.known.add(texts.key);
      });
  if (!settings.track_query_text) exchange.texts.ring().erase_up_to(last_stored_plan_texts);
}

void take_running_call(uint32_t proc_number, const HistoryWriter& writer) {
  const SampledProcess& process = writer.processes[proc_number];
  // A call that is blocked on a lock is not slow because of its plan.
  if (process.state != ProcessState::kActive || writer.now - process.title_since < kLongWaitTime) return;
  PlanSample call = board.backend_entry(proc_number).running_plan.get();
  call.micros = writer.now - call.started_at;
  if (call.pid != process.pid || call.micros < kLongWaitTime ||
      call.started_at == counted_running_calls[proc_number])
    return;
  if (plan_tracker->add_running_call(call)) counted_running_calls[proc_number] = call.started_at;
}

void take_plan_samples(const HistoryWriter& writer) {
  if (plan_tracker == nullptr) {
    plan_tracker = new (allocate_forever<PlanTracker>(1)) PlanTracker;
    counted_running_calls = allocate_forever<Timestamp>(proc_count());
  }
  store_plan_texts(writer);

  // The queues are read one after another, so the calls must be put back into their order.
  TempVector<PlanSample> calls;
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    board.plan_queue(proc_number).consume_all([&](const PlanSample& call) {
      if (call.started_at > 0) calls.push_back(call);
    });
  }
  std::sort(calls.begin(), calls.end(),
            [](const PlanSample& a, const PlanSample& b) { return a.started_at < b.started_at; });
  for (const PlanSample& call : calls) plan_tracker->add_call(call);
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number)
    take_running_call(proc_number, writer);
}

void store_plan_rows(const HistoryWriter& writer) {
  take_plan_samples(writer);
  plan_tracker->take_rows(writer.rows.plans);
  AtomicValue<uint64_t>& slower_plans = board.global_state().limits.slower_plans;
  slower_plans.set(slower_plans.get() + plan_tracker->take_slower_plan_count());

  for (const auto& [group, values] : writer.rows.plans) {
    const PlanKey& key = group.key;
    const bool has_outline = writer.store.keep_text(key.outline_key());
    const bool has_statement = writer.store.keep_text(key.statement_key());
    if (!has_outline || !has_statement) board.plan_exchange().known.remove(key);
    if (group.change.changed_at != 0)
      writer.store.keep_text({key.userid, key.datid, group.change.previous_plan_id});
  }
}

}  // namespace

extern const HistoryFeed kPlanFeed{take_plan_samples, store_plan_rows};

}  // namespace fastpaths

// See transaction_hooks.h.
#include "extension/transaction_hooks.h"

#include "extension/attach.h"
#include "extension/core/globals.h"
#include "locks/server/transient_relations.h"

namespace fastpaths {
namespace {

HOT_DATA bool has_committed;

[[gnu::hot]] void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT) {
    if (unlikely(!has_committed)) {
      has_committed = true;
      finish_attaching();
    }
    return;
  }
  if (!backend.own().is_taken() || event == XACT_EVENT_PARALLEL_PRE_COMMIT) return;
  // PREPARE is about to move the fast-path locks to the shared table, which would look like a failed request.
  if (event == XACT_EVENT_PRE_PREPARE) return backend.settle_locks();

  const bool aborted = event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT;
  if (unlikely(proc_exit_inprogress)) aborted ? time_abort_at_exit() : start_exit_timer();
  backend.transaction_ended(aborted);
  if (unlikely(backend.overflows().watches_for_transients())) settle_transients(aborted);
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB || !backend.own().is_taken()) return;
  if (unlikely(proc_exit_inprogress)) time_abort_at_exit();
  backend.subtransaction_aborted(id);
}

}  // namespace

void install_transaction_hooks() {
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_subtransaction_event, nullptr);
}

}  // namespace fastpaths

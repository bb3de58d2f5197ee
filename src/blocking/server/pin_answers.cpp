// See pin_answers.h.
#include "blocking/server/pin_answers.h"

#include "extension/core/globals.h"
#include "pg/buffer_pins.h"

namespace fastpaths {
namespace {

BackendEntry* volatile own_entry;

void answer() {
  BackendEntry* const backend_entry = own_entry;
  if (backend_entry == nullptr) return;
  const PinQuestion question = board.shared().pin_question.get();
  if (question.number == 0) return;
  PinAnswer answer{question.number, 0, 0};
  if (!proc_exit_inprogress && is_sleeping_wait(static_cast<volatile PGPROC*>(MyProc)->wait_event_info)) {
    answer.is_known = 1;
    for (size_t i = 0; i < question.buffers.size(); ++i)
      answer.pinned |= has_pinned(question.buffers[i]) ? 1U << i : 0;
  }
  backend_entry->pin_answer.store(answer);
}

}  // namespace

void attach_pin_answers(BackendEntry& backend_entry) {
  own_entry = &backend_entry;
  backend_entry.answering_pid.set(platform::install_pin_signal_handler(answer) ? MyProcPid : 0);
}

void detach_pin_answers() {
  if (BackendEntry* const backend_entry = own_entry) backend_entry->answering_pid.set(0);
  own_entry = nullptr;
}

}  // namespace fastpaths

// See pin_answers.h.
#include "blocking/server/pin_answers.h"

#include "pg/buffer_pins.h"
#include "extension/board_lifecycle.h"

namespace fastpaths {
namespace {

Slot* volatile own_slot;

void answer() {
  Slot* const slot = own_slot;
  if (slot == nullptr) return;
  const PinQuestion question = board.shared().pin_question.get();
  if (question.number == 0) return;
  PinAnswer answer{question.number, 0, 0};
  if (!proc_exit_inprogress && is_sleeping_wait(static_cast<volatile PGPROC*>(MyProc)->wait_event_info)) {
    answer.is_known = 1;
    for (size_t i = 0; i < question.buffers.size(); ++i)
      answer.pinned |= has_pinned(question.buffers[i]) ? 1U << i : 0;
  }
  slot->pin_answer.store(answer);
}

}  // namespace

void attach_pin_answers(Slot& slot) {
  own_slot = &slot;
  slot.answering_pid.set(platform::on_nudge(answer) ? MyProcPid : 0);
}

void detach_pin_answers() {
  if (Slot* const slot = own_slot) slot->answering_pid.set(0);
  own_slot = nullptr;
}

}  // namespace fastpaths

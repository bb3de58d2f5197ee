// Answers the blocker finder's question, which of some buffers this process has pinned, from a signal
// handler. docs/safety.md says why that is safe.
#pragma once

#include "board/board.h"

namespace fastpaths {

void attach_pin_answers(BackendEntry& backend_entry);
void detach_pin_answers();

}  // namespace fastpaths

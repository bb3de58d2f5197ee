// Reports a statement that has overflowed the fast-path slots, or has taken unusually many locks.
#pragma once

#include "locks/lock_tracker.h"

namespace fastpaths {

// The LockTracker calls this at the end of each protocol message of such a statement.
void report_statement(MessageEnd message_end);

}  // namespace fastpaths

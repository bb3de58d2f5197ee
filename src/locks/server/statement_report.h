// Tells others of a statement that overflowed or took unusually many locks: the table of queries, the
// collector and the log.
#pragma once

#include "locks/lock_tracker.h"

namespace fastpaths {

void report_statement(MessageEnd ending);

}  // namespace fastpaths

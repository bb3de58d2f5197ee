// Tells others of a statement that overflowed or took unusually many locks: the table of queries, the
// collector and the log.
#pragma once

#include "extension/core/backend.h"

namespace fastpaths {

void report_statement(Ending ending);

}  // namespace fastpaths

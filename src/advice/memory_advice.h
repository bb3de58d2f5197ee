// Declares the advice about crashes, processes that have grown large, and large temporary files.
#pragma once

#include "advice/advice_context.h"
#include "limits/process_memory.h"

namespace fastpaths {

void add_memory_advice(const AdviceContext& context, AdviceRows& rows);

// Returns a sentence on the largest processes just before a crash and the statements in which they grew, or
// null if none was large.
const char* describe_largest_processes(Timestamp crashed_at, const AdviceContext& context);

}  // namespace fastpaths

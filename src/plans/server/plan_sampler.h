// Samples, in a client backend, the plans of top-level statements and the time that their calls take.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Called before the executor runs a top-level statement. If this returns true, the caller must call
// end_plan_sample() after the run.
bool begin_plan_sample_if_due(const QueryDesc& query);

// `row_limit` is the number of rows that the client has asked for, or zero for all.
void end_plan_sample(const QueryDesc& query, uint64_t row_limit);

// Called when a statement has failed.
void end_plan_sample_after_error();

}  // namespace fastpaths

// Declares the advice about the xmin horizon, retained WAL, wraparound and predicate locks. In each of them,
// something old keeps the server from cleaning up.
#pragma once

#include "advice/holders.h"

namespace fastpaths {

void add_horizon_advice(const TempVector<Holder>& holders, const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths

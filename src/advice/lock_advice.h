// Declares the advice about the fast-path slots and the shared lock table.
#pragma once

#include "advice/advice_context.h"

namespace fastpaths {

// Whether lock requests were counted in any part of the window.
bool were_lock_requests_counted(const AdviceContext& context);

void add_lock_advice(const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths

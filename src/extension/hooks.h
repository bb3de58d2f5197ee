// The hooks through which a statement passes: they tell its query id, its command tag, its phase and its
// plan.
#pragma once

#include "locks/plan_shape.h"

namespace fastpaths {

void install_query_hooks();

// Until called with null: it is told of each query that starts inside the present statement.
using PlanListener = void (*)(const PlanShape&);
void listen_to_plans(PlanListener listener);

}  // namespace fastpaths

// Gathers the evidence for model/advice_rules.h from the board and the catalog.
#pragma once

#include "model/advice_rules.h"
#include "server/pg/containers.h"

namespace fastpaths {

// Worst first.
Vector<Finding> find_causes(const Workload& workload);

}  // namespace fastpaths

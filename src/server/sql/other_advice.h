// The rows of advice about connections, page tables, and those who held others up.
#pragma once

#include "model/advice.h"
#include "server/sql/recent.h"

namespace fastpaths {

void add_other_advice(const Recent& recent, Vector<Advice>& rows);

}  // namespace fastpaths

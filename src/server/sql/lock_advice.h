// The rows of advice about locks.
#pragma once

#include "model/advice.h"
#include "server/sql/recent.h"

namespace fastpaths {

void add_lock_advice(const Recent& recent, Vector<Advice>& rows);

}  // namespace fastpaths

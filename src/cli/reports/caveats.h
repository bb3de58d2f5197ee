// What a reader must be told about a listing that is less than whole or fresh. Each is empty if all is well.
#pragma once

#include "cli/source/process_row.h"

namespace fastpaths {

std::string visibility_caveat(const Server& server);
std::string blockers_caveat(const std::vector<Row>& rows);

}  // namespace fastpaths

// Reading the activity from the title that the server gives the kernel.
#pragma once

#include "board/records.h"

namespace fastpaths {

// Where it lies for the life of this process. Null if it cannot be read there as an Activity.
const Activity* find_server_title();

Activity copy_server_title();

}  // namespace fastpaths

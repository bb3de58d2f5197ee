// Finds out on whose behalf the present query runs.
#pragma once

#include "board/diagnoses.h"

namespace fastpaths {

// It allocates, so it is not for a tap.
Origin origin_of_query();

}  // namespace fastpaths

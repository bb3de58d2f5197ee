// The one object that holds this process's state.
#pragma once

#include "extension/core/backend.h"
#include "extension/core/postgres.h"

namespace fastpaths {

[[gnu::visibility("hidden")]] extern Backend<Postgres> backend;

}  // namespace fastpaths

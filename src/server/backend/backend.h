// The one object that holds this process's state.
#pragma once

#include "model/backend.h"
#include "server/backend/postgres.h"

namespace fastpaths {

[[gnu::visibility("hidden")]] extern Backend<Postgres> backend;

}  // namespace fastpaths

// See backend.h.
#include "server/backend/backend.h"

namespace fastpaths {

Backend<Postgres> backend;

}  // namespace fastpaths

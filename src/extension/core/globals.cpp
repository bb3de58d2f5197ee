// See backend.h.
#include "extension/core/globals.h"

namespace fastpaths {

Backend<Postgres> backend;

}  // namespace fastpaths

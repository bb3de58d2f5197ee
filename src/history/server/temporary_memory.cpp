// Defines the server's versions of the two functions that history/temporary_memory.h leaves to each program.
#include "history/temporary_memory.h"

#include "pg/compat.h"

namespace fastpaths {

void* allocate_temporary(size_t bytes) { return palloc_extended(bytes, MCXT_ALLOC_HUGE); }

void check_for_cancel() { CHECK_FOR_INTERRUPTS(); }

}  // namespace fastpaths

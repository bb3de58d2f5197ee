// Counts the errors that processes report to the log, for pg_fast_errors(), the advice and the metrics.
#pragma once

namespace fastpaths {

// Called from _PG_init.
void install_error_hook();

}  // namespace fastpaths

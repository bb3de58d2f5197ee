// Records in our shared memory which process caused a crash restart, and that a shutdown has been requested.
// The postmaster has no hook for either event, so we recognize its log messages in emit_log_hook.
#pragma once

namespace fastpaths {

// Called from _PG_init.
void install_postmaster_log_hook();

}  // namespace fastpaths

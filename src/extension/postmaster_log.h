// Records in our shared memory which process caused a crash restart, and that a shutdown has been requested.
// The postmaster has no hook for either event, so we recognize its log messages in emit_log_hook.
#pragma once

#include <string_view>

namespace fastpaths {

// Called from _PG_init.
void install_postmaster_log_hook();

// Returns a text such as "fast shutdown", or an empty text if the postmaster has logged no such request.
std::string_view requested_shutdown();

}  // namespace fastpaths

// pg_fastps --normalize, which takes the constants out of the statements in an existing recording.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// With --no-query-text it removes the statements altogether. No trace of the old texts stays in the file.
ReportOutput normalize_recording(const Options& options);

}  // namespace fastpaths

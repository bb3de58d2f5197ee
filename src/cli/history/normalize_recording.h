// Implements pg_fastps --normalize, which removes the constants from the statements in an existing recording
// (the SQLite file of --record).
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// Changes the recording options.target_file in place, and leaves no trace of the old texts in the file. With
// --no-query-text, the statements are removed altogether. The result says how many texts were changed.
ReportOutput normalize_recording(const Options& options);

}  // namespace fastpaths

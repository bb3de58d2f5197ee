// Implements pg_fastps --report, which writes a period of the activity history (the server's samples of
// earlier activity) as one self-contained HTML page.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// The page as a NUL-terminated string, with the placeholder @DATA@ for its data. The Makefile generates this
// from page.html, page.css and the scripts.
extern const unsigned char kReportPage[];

// Writes the page to options.target_file. The result has no text, only warnings.
ReportOutput write_html_report(const HistorySource& source, const Options& options);

}  // namespace fastpaths

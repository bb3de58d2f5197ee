// --report: one page that needs nothing else.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// The page without its data, which the build puts together from page.html, page.js and the chart library.
// NUL-terminated.
extern const unsigned char kReportPage[];

// Writes the file. The output has only a caveat.
ReportOutput write_html_report(const HistorySource& source, const Options& options);

}  // namespace fastpaths

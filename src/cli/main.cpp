// pg_fastps: a ps for PostgreSQL that reads the board, and so needs no connection.
#include <clocale>

#include "cli/history/html_report.h"
#include "cli/history/at_report.h"
#include "cli/history/normalize_recording.h"
#include "cli/history/recorder.h"
#include "cli/history/top_report.h"
#include "cli/command_line.h"
#include "cli/reports/caveats.h"
#include "cli/screen/watch.h"
#include "cli/source/discovery.h"
#include "cli/text/failure.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr const char* kTextIsHidden = "statements are left out by --no-query-text";

ExitStatus run_on_past(const Request& request) {
  const std::unique_ptr<HistorySource> source =
      request.recording.empty() ? find_history(request.data_directory) : open_history_file(request.recording);
  if (request.no_query_text) source->hide_query_text();
  const auto report = request.report == Report::kTop    ? report_top
                      : request.report == Report::kPage ? write_html_report
                                                        : report_moment;
  const Output output = report(*source, request);
  show(output);
  for (const std::string& caveat : source->caveats()) print_warning(caveat);
  // The page says so itself.
  if (request.no_query_text && request.report != Report::kPage) print_warning(kTextIsHidden);
  return output.matched ? kSuccess : kNothingMatched;
}

ExitStatus run(const Request& request) {
  if (request.report == Report::kRecord) {
    record(request);
    return kSuccess;
  }
  if (request.report == Report::kNormalize) {
    show(normalize_recording(request));
    return kSuccess;
  }
  if (request.is_about_history()) return run_on_past(request);
  const Sources sources = (request.report == Report::kCrash ? find_crashed_servers
                                                            : find_running_servers)(request.data_directory);
  for (const auto& source : sources)
    if (const std::string caveat = visibility_caveat(source->server());
        !caveat.empty() && request.report != Report::kMetrics)
      print_warning(caveat);
  if (request.no_query_text) {
    for (const auto& source : sources) source->hide_query_text();
    print_warning(kTextIsHidden);
  }
  if (request.watch_seconds > 0) return watch(sources, request);
  const Output output = make_report(sources, request);
  show(output);
  return output.matched ? kSuccess : kNothingMatched;
}

}  // namespace
}  // namespace fastpaths

int main(int argc, char** argv) {
  using namespace fastpaths;
  setlocale(LC_ALL, "");
  platform::prepare_streams();
  platform::exit_if_segment_is_cut("pg_fastps: the board was truncated while it was being read\n", kFailure);
  try {
    const std::optional<Request> request = parse_options(argc, argv);
    return request ? run(*request) : kSuccess;
  } catch (const Failure& failure) {
    for (const std::string& reason : failure.reasons) print_warning(reason);
    print_warning(failure.what());
    return kFailure;
  } catch (const std::exception& error) {
    print_warning(error.what());
    return kFailure;
  }
}

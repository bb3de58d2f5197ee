// pg_fastps: a ps for PostgreSQL that reads the board, and so needs no connection.
#include <clocale>

#include "cli/options.h"
#include "cli/past/html_report.h"
#include "cli/past/moment.h"
#include "cli/past/recorder.h"
#include "cli/past/top.h"
#include "cli/reports/caveats.h"
#include "cli/screen/watch.h"
#include "cli/source/discovery.h"
#include "cli/source/recording.h"
#include "cli/text/terminal.h"
#include "cli/text/times.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

RecordingLimits limits_of(const Request& request) {
  constexpr int64_t kLeastSize = 1 << 20;
  const int64_t keep = read_duration(request.keep.empty() ? "7d" : request.keep).value_or(0);
  const int64_t size = request.max_size.value_or(1 << 30);
  if (keep <= 0) throw Failure("cannot read --keep \"{}\": write it as 7d, 12h or 30min", request.keep);
  if (size < kLeastSize) throw Failure("--max-size must be at least 1MB");
  return {keep, size, !request.no_query_text};
}

ExitStatus run_on_past(const Request& request) {
  if (request.report == Report::kRecord) {
    record(request.file, request.data_directory, limits_of(request), request.once);
    return kSuccess;
  }
  const std::unique_ptr<Source> source = request.recording.empty()
                                             ? find_past(request.data_directory)
                                             : std::make_unique<Recording>(request.recording);
  const auto report = request.report == Report::kTop    ? report_top
                      : request.report == Report::kPage ? write_html_report
                                                        : report_moment;
  const Output output = report(*source, request);
  show(output);
  return output.matched ? kSuccess : kNothingMatched;
}

ExitStatus run(const Request& request) {
  if (request.is_about_past()) return run_on_past(request);
  const Sources sources = (request.report == Report::kCrash ? find_crashed_servers
                                                            : find_running_servers)(request.data_directory);
  for (const auto& source : sources)
    if (const std::string caveat = sight_caveat(source->server());
        !caveat.empty() && request.report != Report::kMetrics)
      complain(caveat);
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
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailure;
  }
}

// pg_fastps: a ps for PostgreSQL that reads the board, and so needs no connection.
#include <clocale>

#include "cli/options.h"
#include "cli/reports/caveats.h"
#include "cli/reports/report.h"
#include "cli/screen/watch.h"
#include "cli/source/discovery.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

ExitStatus run(const Request& request) {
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
  platform::exit_quietly_on_closed_pipe();
  platform::exit_if_segment_is_cut("pg_fastps: the board was truncated while it was being read\n", kFailure);
  try {
    const std::optional<Request> request = parse_options(argc, argv);
    return request ? run(*request) : kSuccess;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailure;
  }
}

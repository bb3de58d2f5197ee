// pg_fastps: a ps for PostgreSQL that reads the board, and so needs no connection.
#include <unistd.h>

#include <clocale>
#include <csignal>

#include "cli/reports/caveats.h"
#include "cli/reports/report.h"
#include "cli/screen/watch.h"
#include "cli/text/failure.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

void on_bus_error(int /*signal*/) {
  constexpr std::string_view kMessage = "pg_fastps: the board was truncated while it was being read\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kFailure);
}

ExitStatus run(const Options& options) {
  std::vector<Server> servers =
      (options.report == Report::kCrash ? find_crashed_servers : find_servers)(options.data_directory);
  for (const Server& server : servers)
    if (!server.is_in_sight() && options.report != Report::kMetrics) complain(sight_caveat(server));
  if (options.watch_seconds > 0) return watch(servers, options);
  const Output output = make_report(servers, options);
  show(output);
  return output.matched ? kSuccess : kNothingMatched;
}

}  // namespace
}  // namespace fastpaths

int main(int argc, char** argv) {
  using namespace fastpaths;
  setlocale(LC_ALL, "");
  signal(SIGPIPE, SIG_DFL);  // whatever the caller had: a closed pipe ends us quietly
  signal(SIGBUS, on_bus_error);
  try {
    const std::optional<Options> options = parse_options(argc, argv);
    return options ? run(*options) : kSuccess;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailure;
  }
}

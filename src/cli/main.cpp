// pg_fastps: a ps for PostgreSQL that reads the board, and so needs no connection.
#include <unistd.h>

#include <clocale>
#include <csignal>

#include "cli/failure.h"
#include "cli/options.h"
#include "cli/terminal.h"

namespace fastpaths {
namespace {

void on_bus_error(int /*signal*/) {
  constexpr std::string_view kMessage = "pg_fastps: the board was truncated while it was being read\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kFailure);
}

ExitStatus run(const Options& options) {
  const std::vector<Server> servers = find_servers(options.data_directory);
  std::vector<Row> rows = list_rows(servers, options.as_ps);
  select_rows(rows, options.selection);
  if (options.forest_indent.empty())
    sort_rows(rows, options.sort);
  else
    arrange_forest(rows, options.sort, options.forest_indent);
  print(format_rows(options.fields.empty() ? parse_fields(options.default_fields) : options.fields, rows,
                    options.layout));
  return rows.empty() ? kNothingMatched : kSuccess;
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

// See crash.h. It asks the kernel nothing: those processes are gone, and their pids may be others'.
#include "cli/source/crashed_board.h"

#include <fmt/core.h>

#include "cli/text/clock.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

constexpr Timestamp kFarFuture = Timestamp{1} << 57;

void find_cause(Crash& crash) {
  const Shared& shared = crash.server->board.shared();
  const Casualty casualty = shared.casualty.get();
  if (casualty.at != 0) {
    crash.at = casualty.at;
    crash.first_to_die = static_cast<int32_t>(casualty.pid);
    crash.cause = casualty.message.view();
  } else if (shared.ended_at.get() != 0) {
    crash.at = shared.ended_at.get();
  } else {
    crash.at = shared.heartbeat.get();
    crash.first_to_die = crash.server->postmaster();
    crash.cause = fmt::format("the postmaster (PID {}), without shutting down", crash.first_to_die);
  }
  crash.at = std::clamp<Timestamp>(crash.at, 0, kFarFuture);
}

}  // namespace

Crash read_crash(const Server& server) {
  Crash crash{&server, 0, 0, "", {}};
  find_cause(crash);
  crash.rows = rows_on_board(server, crash.at, is_fresh(server.board.shared().heartbeat.get(), crash.at));
  return crash;
}

std::string describe_crash(const Crash& crash) {
  return fmt::format("The server of {} crashed at {}.\nFirst to die: {}\n",
                     printable(crash.server->data_directory()).text, local_time(crash.at),
                     crash.cause.empty() ? "not known" : printable(crash.cause).text);
}

}  // namespace fastpaths

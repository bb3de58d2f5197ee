// See crash.h. It asks the kernel nothing: those processes are gone, and their pids may be others'.
#include "cli/crash.h"

#include <fmt/core.h>

#include <map>

#include "cli/clock.h"
#include "cli/terminal.h"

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
  const Board& board = server.board;
  const bool fresh = is_fresh(board.shared().heartbeat.get(), crash.at);

  std::map<int32_t, Sighting> seen;
  for (const Seqlock<Sighting>& cell : board.shared().sightings)
    if (const Sighting sighting = cell.get(); fresh && sighting.pid > 0) seen[sighting.pid] = sighting;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    if (const int32_t pid = board.slot(slot).owner.get().pid; pid > 0) seen[pid].slot = slot;

  for (const auto& [pid, sighting] : seen) {
    Process process;
    process.pid = pid;
    if (sighting.slot < board.sizes().slots) {
      const Slot& slot = board.slot(process.slot = sighting.slot);
      if (const Owner owner = slot.owner.get(); (process.attached = owner.pid == pid)) process.owner = owner;
      if (const Wait wait = slot.wait.get(); fresh && wait.pid == pid) process.wait = wait;
    }
    if (!describe_from_ring(board, process)) describe_from_title(board, sighting.title.view(), process);
    if (process.line.view().empty()) {
      start_title(process.line, board.header().cluster_name.view(), process.owner);
      process.activity_begin = process.line.view().size();
    }
    crash.rows.emplace_back(server, process, crash.at, fresh);
  }
  return crash;
}

std::string describe_crash(const Crash& crash) {
  return fmt::format("The server of {} crashed at {}.\nFirst to die: {}\n",
                     printable(crash.server->data_directory()).text, local_time(crash.at),
                     crash.cause.empty() ? "not known" : printable(crash.cause).text);
}

}  // namespace fastpaths

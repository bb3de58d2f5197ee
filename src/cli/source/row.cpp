// See row.h.
#include "cli/source/row.h"

#include <map>

#include "board/statistics.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

Process describe_postmaster(const Server& server) {
  Process process;
  process.pid = server.postmaster();
  process.owner.backend_type.assign("postmaster");
  std::array<char, TitleLine::kCapacity> buffer{};
  if (server.is_in_sight()) process.line.append(kernel_title(process.pid, buffer.data(), buffer.size()));
  process.activity_begin = process.line.view().size();
  return process;
}

}  // namespace

Row::Row(const Server& of, const Process& process, Timestamp when, bool mirror_is_fresh)
    : server(&of),
      now(when),
      pid(process.pid),
      slot(process.attached ? process.slot : kNoSlot),
      backend_type(process.owner.backend_type.view()),
      datname(process.owner.datname.view()),
      usename(process.owner.usename.view()),
      client(process.owner.client.view()),
      command(process.line.view()),
      activity(process.activity()),
      has_title(!process.title().empty()),
      since(std::max<Timestamp>(process.newest.since, 0)),
      transaction_start(std::max<Timestamp>(process.transaction_start, 0)),
      query_id(process.newest.query_id),
      wait_event_type(process.wait.event_type.view()),
      wait_event(process.wait.event.view()),
      waits_for_lock(process.wait.on_lock != 0) {
  const Board& board = of.board;
  if (process.attached) application_name = process.owner.application_name.view();
  if (process.owner.datid != 0 && board.shared().lock_tap_failed == 0)
    overflows = owner_counts(board.slot(slot), process.owner)[kOverflows];

  if (Blockers mirrored; mirrored_blockers(board, process, mirrored)) {
    const size_t listed = std::min<size_t>(mirrored.count, kMaxBlockers);
    blockers.emplace(mirrored.pids.begin(), mirrored.pids.begin() + listed);
    unlisted_blockers = mirrored.count - listed;
    if (mirrored.found_at > 0 && mirrored.found_at < when - kStaleAfter)
      blockers_lag = when - mirrored.found_at;
  } else if (mirror_is_fresh && !waits_for_lock) {
    blockers.emplace();
  }
}

std::optional<int32_t> Row::parent() const {
  if (!is_postmaster()) return server->postmaster();
  return server->is_in_sight() ? std::optional<int32_t>(stat().fields[ProcessStat::kParent]) : std::nullopt;
}

const ProcessStat& Row::stat() const {
  if (!stat_) stat_ = std::make_unique<ProcessStat>(read_stat(pid).value_or(ProcessStat{}));
  return *stat_;
}

const Row::Memory& Row::memory() const {
  if (!memory_) {
    std::array<char, 4096> buffer;
    const std::string_view status = read_proc(pid, "status", buffer.data(), buffer.size());
    memory_ = {labelled_number(status, "VmRSS").value_or(0),
               labelled_number(status, "VmLck").value_or(0) != 0};
  }
  return *memory_;
}

std::vector<Row> rows_on_board(const Server& server, Timestamp when, bool mirror_is_fresh) {
  const Board& board = server.board;
  std::map<int32_t, Sighting> seen;
  for (const Seqlock<Sighting>& cell : board.shared().sightings)
    if (const Sighting sighting = cell.get(); mirror_is_fresh && sighting.pid > 0)
      seen[sighting.pid] = sighting;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    if (const int32_t pid = board.slot(slot).owner.get().pid; pid > 0) seen[pid].slot = slot;

  std::vector<Row> rows;
  for (const auto& [pid, sighting] : seen) {
    Process process;
    process.pid = pid;
    if (sighting.slot < board.sizes().slots) {
      const Slot& slot = board.slot(process.slot = sighting.slot);
      if (const Owner owner = slot.owner.get(); (process.attached = owner.pid == pid)) process.owner = owner;
      if (const Wait wait = slot.wait.get(); mirror_is_fresh && wait.pid == pid) process.wait = wait;
    }
    if (!describe_from_ring(board, process)) describe_from_title(board, sighting.title.view(), process);
    if (process.line.view().empty()) {
      start_title(process.line, board.header().cluster_name.view(), process.owner);
      process.activity_begin = process.line.view().size();
    }
    rows.emplace_back(server, process, when, mirror_is_fresh);
  }
  return rows;
}

std::vector<Row> list_rows(const std::vector<Server>& servers, bool with_postmasters) {
  std::vector<Row> rows;
  for (const Server& server : servers) {
    const Board& board = server.board;
    const Timestamp now = current_time();
    const bool fresh = board.collector_is_fresh(now);
    if (with_postmasters) rows.emplace_back(server, describe_postmaster(server), now, fresh);
    if (!server.is_in_sight()) {
      for (Row& row : rows_on_board(server, now, fresh)) rows.push_back(std::move(row));
      continue;
    }
    std::vector<int32_t> children(max_children(board));
    const size_t count = list_children(server.postmaster(), children.data(), children.size());
    rows.reserve(rows.size() + count);
    for_each_process(
        board, children.data(), count,
        [&](uint32_t slot) { return fresh ? board.slot(slot).wait.get() : Wait{}; },
        [&](const Process& process) { rows.emplace_back(server, process, now, fresh); });
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.pid < b.pid; });
  return rows;
}

}  // namespace fastpaths

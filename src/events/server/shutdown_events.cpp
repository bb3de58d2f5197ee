// Builds the events of a stop and of a crash from what the board (our shared memory segment) says.
#include "events/server/shutdown_events.h"

#include "history/server/persistence.h"

namespace fastpaths {

void add_stop_event(const Board& board, std::string_view detail) {
  Event event{};
  event.at = std::max<Timestamp>(board.global_state().ended_at.get(), 0);
  event.kind = kStopEvent;
  event.detail = detail;
  add_event_without_collector(board, event);
}

void add_crash_event(const Board& board) {
  const CrashedProcess crashed = board.global_state().crashed_process.get();
  Event event{};
  event.at =
      std::max<Timestamp>(crashed.died_at != 0 ? crashed.died_at : board.global_state().ended_at.get(), 0);
  event.kind = kCrashEvent;
  event.pid = static_cast<int32_t>(crashed.pid);
  event.detail = crashed.message.view();

  BackendIdentity identity{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries && event.pid != 0;
       ++proc_number) {
    const BackendEntry& entry = board.backend_entry(proc_number);
    if (entry.identity.get().pid != event.pid) continue;
    identity = entry.identity.get();
    // An idle title has no query id.
    Title title{};
    if (board.titles(proc_number).read_newest(title) && title.seq >= identity.first_title_seq)
      event.query_id = title.query_id;
  }
  event.userid = identity.userid;
  event.datid = identity.datid;
  event.datname = identity.datname.view();
  event.usename = identity.usename.view();
  event.application_name = identity.application_name.view();
  add_event_without_collector(board, event);
}

// The collector's last heartbeat is the best estimate of the time.
void add_killed_postmaster_event(const Board& board, const Board& old_board) {
  Event event{};
  event.at = std::clamp<Timestamp>(old_board.global_state().heartbeat.get(), 0, kMaxTimestamp);
  event.kind = kCrashEvent;
  event.pid = old_board.header().postmaster_pid;
  event.detail = "the postmaster died without shutting down";
  if (event.at != 0) add_event_without_collector(board, event);
}

}  // namespace fastpaths

// See client_session.h.
#include "sessions/server/client_session.h"

#include "extension/core/globals.h"
#include "sessions/connections.h"

namespace fastpaths {
namespace {

ClientSession session;

}  // namespace

void begin_client_session() {
  const BackendIdentity& owner = backend.own().identity();
  session.pid = MyProcPid;
  session.is_uncounted = backend.locks().is_counting() ? 0 : 1;
  session.started_at = MyStartTimestamp;
  session.key = {owner.userid, owner.datname, owner.usename, owner.application_name, {}};
  session.key.client_host.assign(MyProcPort->remote_host);
  session.ready_at = GetCurrentTimestamp();
  open_session(backend.own().entry(), session);
}

void note_session_uncounted() {
  if (session.pid == 0 || session.is_uncounted != 0) return;
  session.is_uncounted = 1;
  backend.own().entry().session.store(session);
}

void end_client_session(bool exit_is_timed) {
  if (session.pid != 0)
    close_session(board, backend.own().entry(), session, exit_is_timed, GetCurrentTimestamp());
}

void add_session_exit(int64_t nanoseconds) {
  if (session.pid != 0) add_exit_time(board, session.key, (nanoseconds + 500) / 1000);
}

}  // namespace fastpaths

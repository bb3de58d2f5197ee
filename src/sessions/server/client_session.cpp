// Fills in this backend's ClientSession from the server's variables, and publishes it on the board (our
// shared memory segment) for pg_fast_connections.
#include "sessions/server/client_session.h"

#include "extension/core/globals.h"
#include "sessions/connections.h"

namespace fastpaths {
namespace {

// A private copy of the session. add_session_exit_time() needs it after this process has given up its entry
// on the board.
ClientSession own_session;

bool has_client_session() { return own_session.pid != 0; }

}  // namespace

[[gnu::cold, gnu::flatten]] void begin_client_session() {
  const BackendIdentity& identity = backend.own().identity();
  own_session.key.userid = identity.userid;
  own_session.key.datname = identity.datname;
  own_session.key.usename = identity.usename;
  own_session.key.application_name = identity.application_name;
  own_session.key.client_host.assign(MyProcPort->remote_host);
  own_session.pid = MyProcPid;
  own_session.has_uncounted_transactions = backend.locks().is_counting() ? 0 : 1;
  own_session.started_at = MyStartTimestamp;
  own_session.ready_at = GetCurrentTimestamp();
  open_session(backend.own().entry(), own_session);
}

void mark_session_as_uncounted() {
  if (!has_client_session() || own_session.has_uncounted_transactions != 0) return;
  own_session.has_uncounted_transactions = 1;
  backend.own().entry().session.store(own_session);
}

[[gnu::cold, gnu::flatten]] void end_client_session(bool is_exit_timed) {
  if (!has_client_session()) return;
  close_session(board, backend.own().entry(), own_session, is_exit_timed, GetCurrentTimestamp());
}

[[gnu::cold, gnu::flatten]] void add_session_exit_time(int64_t nanoseconds) {
  if (!has_client_session()) return;
  add_connection_exit_time(board, own_session.key, nanos_to_micros(nanoseconds));
}

}  // namespace fastpaths

// Attaches a process to its backend entry, the part of the board (our shared memory segment) that belongs to
// its PGPROC. This file builds the process's BackendIdentity, and installs the taps: our callbacks that
// observe its lock requests, buffer pins and protocol messages. It also registers the exit callbacks that
// time the exit and release the entry.
#include "extension/attach.h"

#include "blame/server/locking_statements.h"
#include "blocking/server/pin_holders.h"
#include "board/statistics.h"
#include "extension/core/globals.h"
#include "extension/protocol_tap.h"
#include "locks/server/exhaustion.h"
#include "locks/server/lock_tap.h"
#include "locks/server/statement_report.h"
#include "pg/encodings.h"
#include "sessions/server/client_session.h"
#include "sessions/server/exit_timer.h"
#include "sessions/server/pin_tap.h"

namespace fastpaths {
namespace {

ClientAuthentication_hook_type prev_ClientAuthentication_hook;
GucStringAssignHook prev_application_name_assign_hook;

// ---- The process's identity ----

// This is true for client backends and WAL senders. Testing MyProcPort is not enough, because the workers of
// some replication extensions set it to a zeroed Port.
bool has_client() { return MyProcPort != nullptr && MyBgworkerEntry == nullptr; }

void add_client_to_identity(BackendIdentity& identity, const Port& port) {
  identity.usename.assign(port.user_name);
  identity.datname.assign(port.database_name);
  // The process title of a client backend begins with the user's name, and that of a WAL sender with
  // "walsender".
  if (!am_walsender) identity.process_name = {};
  const char* format = port.remote_port[0] == '\0' ? "%s" : "%s(%s)";
  snprintf(identity.client.bytes.data(), identity.client.bytes.size(), format, port.remote_host,
           port.remote_port);
}

// Returns the part of the identity that is known before the process has connected to a database.
BackendIdentity initial_identity() {
  BackendIdentity identity{};
  identity.pid = MyProcPid;
  if (MyBgworkerEntry != nullptr) {
    identity.backend_type.assign(MyBgworkerEntry->bgw_type);
    identity.process_name.assign(MyBgworkerEntry->bgw_name);
  } else {
    identity.backend_type.assign(GetBackendTypeDesc(MyBackendType));
    identity.process_name.assign(GetBackendTypeDesc(MyBackendType));
  }
  if (has_client()) add_client_to_identity(identity, *MyProcPort);
  return identity;
}

// Locks a shared catalog or one of its indexes until the end of the transaction. Returns false instead of
// waiting.
bool try_lock_shared_relation(Oid relid) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, InvalidOid, relid);
  return try_lock(tag, AccessShareLock, /*local_lock=*/nullptr);
}

// Looks up the names of a worker's database and role. The worker reads pg_database and pg_authid here only
// for our sake, so it must not wait for them. A name stays empty if its catalog is locked.
void add_worker_names_to_identity(BackendIdentity& identity) {
  if (try_lock_shared_relation(DatabaseRelationId) && try_lock_shared_relation(DatabaseOidIndexId)) {
    const char* database_name = get_database_name(MyDatabaseId);
    if (database_name != nullptr) identity.datname.assign(database_name);
  }
  if (!OidIsValid(identity.userid)) return;
  if (try_lock_shared_relation(AuthIdRelationId) && try_lock_shared_relation(AuthIdOidIndexId)) {
    const char* role_name = GetUserNameFromId(identity.userid, /*noerr=*/true);
    if (role_name != nullptr) identity.usename.assign(role_name);
  }
}

void complete_identity(BackendIdentity& identity) {
  identity.datid = MyDatabaseId;
  identity.encoding = GetDatabaseEncoding();
  identity.charset = database_charset();
  // This is the role that pg_stat_activity shows. The server has set it before the first commit.
  identity.userid = MyBEEntry != nullptr ? MyBEEntry->st_userid : InvalidOid;
  if (!has_client() && OidIsValid(MyDatabaseId)) add_worker_names_to_identity(identity);
}

// ---- Hooks ----

[[gnu::cold]] void on_authentication(Port* port, int status) {
  if (prev_ClientAuthentication_hook != nullptr) prev_ClientAuthentication_hook(port, status);
  if (status == STATUS_OK) attach_to_board();
}

[[gnu::cold]] void on_assign_application_name(const char* name, void* extra) {
  backend.statements().on_application_name_assigned(name);
  if (prev_application_name_assign_hook != nullptr) prev_application_name_assign_hook(name, extra);
}

// ---- Exit callbacks, in the order in which they run ----

[[gnu::cold]] void on_exit_start(int /*code*/, Datum /*unused*/) { start_exit_timer(); }

// This is our last callback before the process gives up its PGPROC, and with it the backend entry.
[[gnu::cold, gnu::flatten]] void detach_from_board(int /*code*/, Datum /*unused*/) {
  BackendEntry& entry = backend.own().entry();
  const BackendIdentity& identity = backend.own().identity();
  stop_answering_pin_questions();
  const bool exit_is_timed = start_timing_detach(entry, identity);
  end_client_session(exit_is_timed);
  backend.detach();
  mute_protocol_tap();
  apply_track_settings();  // turns the taps off, because the process is no longer attached

  // With track_counts off, the server has not counted this process's index scans, so the advice on unused
  // indexes needs the time of the exit. finish_attaching() has stored DT_NOEND if the setting was off at the
  // first commit.
  const bool had_track_counts_off = entry.track_counts_off_until.get() == DT_NOEND || !pgstat_track_counts;
  if (had_track_counts_off) entry.track_counts_off_until.set(GetCurrentTimestamp());

  // If the postmaster has died, the entry is kept, so that pg_fastps --crash can show this process.
  const bool postmaster_has_died = IsUnderPostmaster && !PostmasterIsAlive();
  if (!postmaster_has_died) release_backend_entry(board, entry, identity);
}

[[gnu::cold, gnu::flatten]] void on_exit_end(int code, Datum /*unused*/) {
  const int64_t exit_nanoseconds = finish_exit_timer(backend.own().identity(), code);
  add_session_exit_time(exit_nanoseconds);
}

}  // namespace

void install_session_hooks() {
  GucStringAssignHook& application_name_hook = assign_hook_of("application_name");
  prev_application_name_assign_hook = application_name_hook;
  application_name_hook = on_assign_application_name;
  prev_ClientAuthentication_hook = ClientAuthentication_hook;
  ClientAuthentication_hook = on_authentication;
}

[[gnu::cold, gnu::flatten]] void attach_to_board() {
  if (backend.own().is_attached() || proc_exit_inprogress || MyProc == nullptr || !board) return;
  const bool is_client_backend = has_client() && !am_walsender;
  BackendCallbacks callbacks{};
  callbacks.report_statement = report_statement;
  callbacks.on_lock_table_full = record_lock_table_exhaustion;
  callbacks.remember_locking_statement = remember_locking_statement;
  callbacks.on_exit_noticed = start_exit_timer;
  backend.attach(board, proc_number_of(MyProc), initial_identity(), is_client_backend, callbacks);

  // A background worker can run even during a start that fails. Any other process shows that the server has
  // come up.
  if (MyBackendType != B_BG_WORKER && board.global_state().has_accepted_connection.get() == 0)
    board.global_state().has_accepted_connection.set(1);

  before_shmem_exit(on_exit_start, /*arg=*/0);
  on_shmem_exit(detach_from_board, /*arg=*/0);
  on_proc_exit(on_exit_end, /*arg=*/0);

  attach_pin_tap(backend.own().entry().counters[kPinSpills]);
  // A process without a client gets the lock tap in finish_attaching(), and only if it has a database.
  if (has_client()) attach_lock_tap();
  if (is_client_backend) attach_protocol_tap();
  apply_track_settings();
}

[[gnu::cold, gnu::flatten]] void finish_attaching() {
  attach_to_board();
  if (!backend.own().is_attached() || proc_exit_inprogress) return;
  backend.statements().publish_application_name();
  backend.own().update_identity(complete_identity);
  if (!OidIsValid(MyDatabaseId)) return;

  // detach_from_board() replaces DT_NOEND with the time of the exit.
  if (!pgstat_track_counts) backend.own().entry().track_counts_off_until.set(DT_NOEND);
  start_answering_pin_questions(backend.own().entry());
  attach_lock_tap();  // a process with a client has done this already
  self_test_lock_tap();
  apply_track_settings();  // the self-test may have changed the tap's mode
}

[[gnu::cold]] void apply_track_settings() {
  const bool is_attached = backend.own().is_attached();
  const bool tracks_titles = is_attached && backend.statements().is_client() && settings.track_titles;
  backend.statements().set_title_tracking(tracks_titles);
  switch_pin_tap(is_attached && settings.track_exits);

  if (is_attached && settings.track_locks) {
    set_lock_tap_mode(TapMode::kCounting);
  } else if (tracks_titles) {
    // A statement's first lock request is how we notice that the statement has started.
    set_lock_tap_mode(TapMode::kTitlesOnly);
  } else {
    set_lock_tap_mode(TapMode::kOff);
  }
  if (is_attached) backend.own().entry().has_track_locks_off.set(settings.track_locks ? 0 : 1);
  if (is_attached && !backend.locks().is_counting()) mark_session_as_uncounted();
}

}  // namespace fastpaths

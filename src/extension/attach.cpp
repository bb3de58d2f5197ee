// See attach.h.
#include "extension/attach.h"

#include "blocking/server/pin_answers.h"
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

// The workers of some replication extensions make themselves a blank Port.
bool has_client() { return MyProcPort != nullptr && MyBgworkerEntry == nullptr; }

void describe_client(BackendIdentity& owner, const Port& port) {
  owner.usename.assign(port.user_name);
  owner.datname.assign(port.database_name);
  if (!am_walsender) owner.process_name = {};
  const char* format = port.remote_port[0] == '\0' ? "%s" : "%s(%s)";
  snprintf(owner.client.bytes.data(), owner.client.bytes.size(), format, port.remote_host, port.remote_port);
}

BackendIdentity describe_self() {
  BackendIdentity owner{};
  const char* type = GetBackendTypeDesc(MyBackendType);
  owner.pid = MyProcPid;
  owner.backend_type.assign(MyBgworkerEntry != nullptr ? MyBgworkerEntry->bgw_type : type);
  owner.process_name.assign(MyBgworkerEntry != nullptr ? MyBgworkerEntry->bgw_name : type);
  if (has_client()) describe_client(owner, *MyProcPort);
  return owner;
}

// Takes, until the transaction ends, the locks of a look-up in a shared catalog, unless that means a wait.
bool can_read_at_once(Oid catalog, Oid index) {
  const auto lock = [](Oid relid) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, InvalidOid, relid);
    return try_lock(tag, AccessShareLock, nullptr);
  };
  return lock(catalog) && lock(index);
}

// A worker would not have read these catalogs, so it goes without a name rather than wait for one.
void look_up_names(BackendIdentity& owner) {
  if (can_read_at_once(DatabaseRelationId, DatabaseOidIndexId))
    if (const char* name = get_database_name(MyDatabaseId)) owner.datname.assign(name);
  if (OidIsValid(owner.userid) && can_read_at_once(AuthIdRelationId, AuthIdOidIndexId))
    if (const char* name = GetUserNameFromId(owner.userid, true)) owner.usename.assign(name);
}

void on_authentication(Port* port, int status) {
  if (prev_ClientAuthentication_hook != nullptr) prev_ClientAuthentication_hook(port, status);
  if (status != STATUS_OK) return;
  attach();
}

void on_application_name(const char* name, void* extra) {
  backend.statements().on_application_name_assigned(name);
  if (prev_application_name_assign_hook != nullptr) prev_application_name_assign_hook(name, extra);
}

void before_cleanup(int /*code*/, Datum /*unused*/) { start_exit_timer(); }

// The last callback that runs while the PGPROC, and so the slot, is still ours.
void detach(int /*code*/, Datum /*unused*/) {
  BackendEntry& backend_entry = backend.own().entry();
  detach_pin_answers();
  end_client_session(time_detach(backend_entry, backend.own().identity()));
  backend.detach();
  detach_protocol_tap();
  apply_settings();
  if (backend_entry.uncounted_until.get() == DT_NOEND || !pgstat_track_counts)
    backend_entry.uncounted_until.set(GetCurrentTimestamp());
  // If the postmaster has died, the board is the record of who was there.
  if (!IsUnderPostmaster || PostmasterIsAlive())
    release_backend_entry(board, backend_entry, backend.own().identity());
}

void after_detach(int code, Datum /*unused*/) {
  add_session_exit(finish_exit_timer(backend.own().identity(), code));
}

}  // namespace

void attach() {
  if (backend.own().is_attached() || proc_exit_inprogress || MyProc == nullptr || !board) return;
  const bool is_client = has_client() && !am_walsender;
  const BackendIdentity who = describe_self();
  backend.attach(board, proc_number_of(MyProc), who, is_client,
                 {report_statement, note_exhaustion, start_exit_timer});
  if (MyBackendType != B_BG_WORKER && board.shared().accepted_connections.get() == 0)
    board.shared().accepted_connections.set(1);

  before_shmem_exit(before_cleanup, 0);
  on_shmem_exit(detach, 0);
  on_proc_exit(after_detach, 0);
  attach_pin_tap(backend.own().entry().counters[kPinSpills]);
  if (has_client()) attach_lock_tap();
  if (is_client) attach_protocol_tap();
  apply_settings();
}

void finish_attaching() {
  attach();
  if (!backend.own().is_attached() || proc_exit_inprogress) return;

  backend.statements().publish_application_name();
  // The server has just filled in its own record of this process, with the role that pg_stat_activity shows.
  backend.own().update_identity([](BackendIdentity& owner) {
    owner.datid = MyDatabaseId;
    owner.encoding = GetDatabaseEncoding();
    owner.charset = database_charset();
    owner.userid = MyBEEntry != nullptr ? MyBEEntry->st_userid : InvalidOid;
    if (!has_client() && OidIsValid(MyDatabaseId)) look_up_names(owner);
  });

  if (!OidIsValid(MyDatabaseId)) return;
  if (!pgstat_track_counts) backend.own().entry().uncounted_until.set(DT_NOEND);
  attach_pin_answers(backend.own().entry());
  attach_lock_tap();
  self_test_lock_tap();
  apply_settings();
}

void apply_settings() {
  const bool attached = backend.own().is_attached();
  const bool titles = attached && backend.statements().is_client() && settings.track_titles;
  backend.statements().set_title_tracking(titles);
  switch_pin_tap(attached && settings.track_exits);
  set_lock_tap_mode(attached && settings.track_locks ? TapMode::kCounting
                    : titles                         ? TapMode::kTitlesOnly
                                                     : TapMode::kOff);
  if (attached && !backend.locks().is_counting()) note_session_uncounted();
}

void install_session_hooks() {
  prev_application_name_assign_hook = std::exchange(assign_hook_of("application_name"), on_application_name);
  prev_ClientAuthentication_hook = ClientAuthentication_hook;
  ClientAuthentication_hook = on_authentication;
}

}  // namespace fastpaths

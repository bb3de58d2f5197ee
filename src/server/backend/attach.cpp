// See backend.h.
#include "server/backend/attach.h"

#include "board/statistics.h"
#include "server/backend/exit_timer.h"
#include "server/backend/lock_tap.h"
#include "server/backend/pin_tap.h"
#include "server/backend/statements.h"
#include "server/backend/titles.h"
#include "server/preload/settings.h"

namespace fastpaths {

Backend backend;

namespace {

ClientAuthentication_hook_type next_authentication_hook;

// The workers of some replication extensions make themselves a blank Port.
bool has_client() { return MyProcPort != nullptr && MyBgworkerEntry == nullptr; }

void describe_client(Owner& owner, const Port& port) {
  owner.usename.assign(port.user_name);
  owner.datname.assign(port.database_name);
  if (!am_walsender) owner.process_name = {};
  const char* format = port.remote_port[0] == '\0' ? "%s" : "%s(%s)";
  snprintf(owner.client.bytes.data(), owner.client.bytes.size(), format, port.remote_host, port.remote_port);
}

void describe_self(Owner& owner) {
  const char* type = GetBackendTypeDesc(MyBackendType);
  owner.pid = MyProcPid;
  owner.backend_type.assign(MyBgworkerEntry != nullptr ? MyBgworkerEntry->bgw_type : type);
  owner.process_name.assign(MyBgworkerEntry != nullptr ? MyBgworkerEntry->bgw_name : type);
  if (has_client()) describe_client(owner, *MyProcPort);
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
void look_up_names(Owner& owner) {
  if (can_read_at_once(DatabaseRelationId, DatabaseOidIndexId))
    if (const char* name = get_database_name(MyDatabaseId)) owner.datname.assign(name);
  if (OidIsValid(owner.userid) && can_read_at_once(AuthIdRelationId, AuthIdOidIndexId))
    if (const char* name = GetUserNameFromId(owner.userid, true)) owner.usename.assign(name);
}

void on_authentication(Port* port, int status) {
  if (next_authentication_hook != nullptr) next_authentication_hook(port, status);
  if (status == STATUS_OK) attach();
}

}  // namespace

void attach() {
  if (backend.slot != nullptr || proc_exit_inprogress || MyProc == nullptr) return;
  const uint32_t index = slot_index(MyProc);
  Slot& slot = board.slot(index);
  backend.slot = &slot;
  backend.index = index;
  backend.is_client = has_client() && !am_walsender;

  Owner& owner = backend.owner;
  describe_self(owner);
  owner.first_title = board.titles(index).head() + 1;
  for (size_t i = 0; i < kCounters; ++i) owner.counts_at_attach[i] = slot.counters[i].get();
  slot.transaction_start.set(0);
  slot.query_id.set(0);
  slot.role.set(InvalidOid);
  slot.workers_overflowed.set(0);
  slot.owner.store(owner);
  if (MyBackendType != B_BG_WORKER && board.shared().was_used.get() == 0) board.shared().was_used.set(1);

  register_exit_timer();
  attach_titles(board.titles(index));
  attach_pin_tap();
  if (has_client()) attach_lock_tap();
  attach_statements();
  apply_settings();
}

void finish_attaching() {
  attach();
  if (backend.slot == nullptr || proc_exit_inprogress) return;
  backend.has_begun = true;

  // The server has just filled in its own record of this process, with the role that pg_stat_activity shows.
  Owner& owner = backend.owner;
  owner.datid = MyDatabaseId;
  owner.userid = MyBEEntry != nullptr ? MyBEEntry->st_userid : InvalidOid;
  if (!has_client() && OidIsValid(MyDatabaseId)) look_up_names(owner);
  publish_application_name();

  if (!OidIsValid(MyDatabaseId)) return;
  if (!pgstat_track_counts) backend.slot->uncounted_until.set(DT_NOEND);
  attach_lock_tap();
  prove_lock_tap();
}

void detach() {
  detach_statements();
  Slot& slot = *std::exchange(backend.slot, nullptr);
  apply_settings();
  if (slot.uncounted_until.get() == DT_NOEND || !pgstat_track_counts)
    slot.uncounted_until.set(GetCurrentTimestamp());
  // If the postmaster has died, the board is the record of who was there.
  if (!IsUnderPostmaster || PostmasterIsAlive()) close_slot(board, slot, backend.owner);
}

void apply_settings() {
  const bool attached = backend.slot != nullptr;
  const bool titles = attached && backend.is_client && settings.track_titles;
  switch_titles(titles);
  switch_pin_tap(attached && settings.track_exits);
  switch_lock_tap(attached && settings.track_locks ? TapMode::kCounting
                  : titles                         ? TapMode::kNoticing
                                                   : TapMode::kOut);
}

void publish_application_name() {
  backend.known_application_name = application_name;
  backend.owner.application_name.assign(application_name != nullptr ? application_name : "");
  backend.slot->owner.store(backend.owner);
}

void publish_database() {
  backend.owner.datid = MyDatabaseId;
  backend.slot->owner.store(backend.owner);
}

void install_authentication_hook() {
  next_authentication_hook = ClientAuthentication_hook;
  ClientAuthentication_hook = on_authentication;
}

}  // namespace fastpaths

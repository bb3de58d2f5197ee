// The steps of the statement that statements.h describes. statements.cpp takes them at protocol messages and
// transaction events, and query_hooks.cpp as the statement passes through the server.
#pragma once

#include "server/backend/lock_tap.h"
#include "server/backend/statements.h"
#include "server/backend/titles.h"

namespace fastpaths {

void begin_message(const Activity& activity, uint64_t query_id);

// Unlike GetUserId(), this may be called before there is one.
inline Oid current_role() {
  Oid role = InvalidOid;
  int context = 0;
  GetUserIdAndSecContext(&role, &context);
  return role;
}

// begin_message in two parts, for the hottest callers.
inline bool can_begin_plainly() {
  return is_new_time(MyBEEntry->st_activity_start_timestamp) &&
         application_name == backend.known_application_name;
}

[[gnu::always_inline]] inline void begin_plainly(const Activity& activity, uint64_t query_id,
                                                 Timestamp since = MyBEEntry->st_activity_start_timestamp) {
  Slot& slot = *backend.slot;
  const Timestamp transaction_start = MyBEEntry->st_xact_start_timestamp;
  awaiting_statement = false;
  statement.progress = Progress::kNoticed;
  statement.was_planned = statement.title_is_placeholder = false;
  statement.query_id = query_id;
  slot.query_id.set(query_id);
  slot.transaction_start.set(transaction_start);
  publish_title(activity, since, query_id);
  slot.role.set(current_role());
}

inline void set_query_id(uint64_t query_id) {
  statement.query_id = query_id;
  backend.slot->query_id.set(query_id);
  amend_query_id(query_id);
}

// The first id that is offered for a message is its own. Later ones are those of nested queries.
inline void identify(uint64_t query_id) {
  if (statement.progress != Progress::kNoticed) return;
  statement.progress = Progress::kIdentified;
  // pg_stat_statements zeroes the id of a utility statement on its way down the hooks.
  if (query_id != statement.query_id && query_id != 0) set_query_id(query_id);
}

void install_query_hooks();

}  // namespace fastpaths

// The steps of the statement that statements.h describes. statements.cpp takes them at protocol messages and
// transaction events, and query_hooks.cpp as the statement passes through the server.
#pragma once

#include "server/lock_tap.h"
#include "server/statements.h"
#include "server/titles.h"

namespace fastpaths {

[[gnu::always_inline]] inline void begin_message(const Activity& activity, uint64_t query_id) {
  Slot& slot = *backend.slot;
  awaiting_statement = false;
  statement.progress = Progress::kNoticed;
  statement.was_planned = statement.has_tag = statement.title_is_placeholder = false;
  statement.query_id = query_id;
  statement.source = nullptr;
  slot.query_id.set(query_id);
  slot.transaction_start.set(GetCurrentTransactionStartTimestamp());
  if (unlikely(application_name != backend.known_application_name)) publish_application_name();
  if (titles.on) publish_title(activity, GetCurrentStatementStartTimestamp(), query_id);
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

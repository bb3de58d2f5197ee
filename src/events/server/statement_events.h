// Turns a process's DDL and ANALYZE commands into events. An event is kept in the process until its
// transaction commits, because a command that is rolled back has changed nothing.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Returns nothing for a utility statement that is no event. This must be called before the statement runs.
std::optional<EventKind> event_kind_of(Node* utility);

// Allocates the memory that remember_event() needs. This must be called before the statement runs, because
// a command such as DROP DATABASE cannot be rolled back if the allocation fails afterwards.
void prepare_to_remember_event();

// Called after the statement has succeeded. `text` is null unless the client has sent the statement itself.
void remember_event(EventKind kind, CommandTag command, const char* text, int location, int length);

// Called in an autovacuum worker, before each of its transactions commits.
void remember_event_if_analyzed();

void send_events_at_commit(bool is_only_prepared);
void forget_events();
void forget_events_of_subtransaction(SubTransactionId subtransaction);

}  // namespace fastpaths

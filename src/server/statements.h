// Follows the top-level statement: when it begins, what it is, and when it ends.
//
// The server has no hook for either end. A client's statement begins with the first lock or hook after a
// protocol message has arrived, and ends with the message that answers it. Over the extended protocol that
// happens three times, for Parse, Bind and Execute. In other processes a transaction stands for a statement.
#pragma once

#include "server/backend.h"

namespace fastpaths {

// What the current statement is, or the last one until the client is told that we are ready for another.
struct Statement {
  uint64_t query_id;
  const char* source;  // the debug_query_string that `location` and `length` refer to
  int location;
  int length;
};

// True between statements. The lock tap then calls notice_statement().
extern bool awaiting_statement;
void notice_statement();

void install_statement_hooks();
void attach_statements();
void detach_statements();

}  // namespace fastpaths

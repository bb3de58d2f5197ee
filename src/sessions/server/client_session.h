// Counts a client's connection: from its first ReadyForQuery to the end of its exit.
#pragma once

#include <cstdint>

namespace fastpaths {

void begin_client_session();

// The rest do nothing in a process that has begun none.

// Its transactions are no longer being counted.
void note_session_uncounted();

// While the slot is still ours, and at the very end.
void end_client_session(bool exit_is_timed);
void add_session_exit(int64_t nanoseconds);

}  // namespace fastpaths

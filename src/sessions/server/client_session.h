// Counts this backend's client connection for pg_fast_connections, from its first ReadyForQuery to the end of
// the backend's exit. In a process that has not called begin_client_session(), the other functions do
// nothing.
#pragma once

#include <cstdint>

namespace fastpaths {

// Called at the first ReadyForQuery.
void begin_client_session();

// Called when lock counting is turned off. Transactions are counted only together with locks, so this marks
// the session's number of transactions as unknown.
void mark_session_as_uncounted();

// Called during the exit, while the process still has its entry in our shared memory. `is_exit_timed` says
// whether the exit timer is running.
void end_client_session(bool is_exit_timed);

// Called at the very end of the exit, with the time that the exit has taken.
void add_session_exit_time(int64_t nanoseconds);

}  // namespace fastpaths

// Defines the records in shared memory behind pg_fast_connections: a table that sums up the closed client
// sessions, and the record of one open session. sessions/connections.h has the functions that write and read
// them.
#pragma once

#include "board/records.h"
#include "lockfree/sum_table.h"

namespace fastpaths {

// Identifies who has connected. The names are those that the session had when it began.
struct ConnectionKey {
  uint64_t userid;
  Name datname;
  Name usename;
  Name application_name;
  Name client_host;  // "[local]", or the host without its port
};

// The indexes of the values in the ConnectionTable. All but the last are sums.
enum ConnectionValue : size_t {
  kSessionsStarted,       // the connections that reached their first ReadyForQuery
  kSessionConnectMicros,  // the microseconds from the start of the backend to that ReadyForQuery
  kSessionExitMicros,     // the microseconds that the backends took to exit

  // Each session's duration is split into whole seconds and the remaining microseconds. A single value would
  // not be enough, because a value of the table has 52 bits, which hold only 142 years in microseconds.
  kSessionSeconds,
  kSessionSubsecondMicros,

  kSessionTransactions,              // the transactions that ran a statement
  kSessionsWithoutTransactionCount,  // the sessions whose transactions were not all counted
  kUntimedExits,                     // the sessions whose exit was not timed
  kOpenSessions,                     // always zero in the table; read_connections() fills it in
  kLastSessionEnd,  // a Timestamp; the key whose last session ended longest ago is evicted first
};

// The index of the only maximum, kLastSessionEnd, is also the number of sums.
using ConnectionTable = SumTable<ConnectionKey, /*sums=*/kLastSessionEnd, /*maxima=*/1>;
constexpr uint32_t kMaxConnectionKeys = 1024;

// An open client session, which begins with the backend's first ReadyForQuery.
struct ClientSession {
  int32_t pid;                          // zero if the process has no open session
  uint32_t has_uncounted_transactions;  // lock counting was off for some or all of the session
  Timestamp started_at;                 // as in pg_stat_activity.backend_start
  Timestamp ready_at;                   // the time of the first ReadyForQuery
  Counts counts_at_session_start;       // the backend's lock and transaction counters at `ready_at`
  ConnectionKey key;
};

}  // namespace fastpaths

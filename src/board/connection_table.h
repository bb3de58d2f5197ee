// The board's sums of client connections, by who connects.
#pragma once

#include "board/records.h"
#include "lockfree/sum_table.h"

namespace fastpaths {

struct ConnectionKey {
  uint64_t userid;
  Name datname;
  Name usename;
  Name application_name;  // as it connected
  Name client_host;
};

// Times are in microseconds, but for the sessions' whole seconds: a Tally holds only 142 years of those.
enum ConnectionValue : size_t {
  kConnected,
  kConnectTime,
  kExitTime,
  kSessionSeconds,
  kSessionTime,
  kSessionTransactions,
  kUncountedSessions,  // whose transactions are not known
  kUntimedExits,
  kOpenSessions,  // only in what a reader makes
  kLastExit,
};
using ConnectionTable = SumTable<ConnectionKey, kLastExit, 1>;
constexpr uint32_t kMaxConnectionKeys = 1024;

// Of a client backend, from its first ReadyForQuery.
struct ClientSession {
  int32_t pid;
  uint32_t is_uncounted;
  Timestamp started_at;
  Timestamp ready_at;
  Counts counts_when_ready;
  ConnectionKey key;
};

}  // namespace fastpaths

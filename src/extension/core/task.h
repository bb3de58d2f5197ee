// A periodic task of the collector, our background worker that samples all processes. A feature defines its
// tasks as `extern const Task`, and extension/collector.cpp lists them.
//
// A task must not take a heavyweight lock, or an LWLock of the shared lock table. Those are contended during
// the very incidents that the collector must record. The tasks take only these LWLocks:
//
// - ShmemIndexLock, a few times after the collector has started, to find the server's arrays and hash tables;
// - XidGenLock and ProcArrayLock, in shared mode, for each xid timestamp;
// - WaitEventCustomLock, in shared mode, to get the name of an extension's wait event;
// - BackgroundWorkerLock, to start the blocker finder and to check whether it is still alive.
//
// A task tests PGPROC.waitLock for null, but never dereferences it.
#pragma once

#include "extension/core/globals.h"

namespace fastpaths {

// What the tasks of one cycle of the collector's loop share.
struct CollectorCycle {
  Timestamp now;
  Wait* waits;           // what each process was waiting for when last read, by PGPROC number
  uint64_t clock_steps;  // how many times this collector has seen the system clock jump

  // A process other than a client backend has started or exited since the titles were last cached.
  bool non_client_processes_changed;
};

struct Task {
  const char* name;  // completes the log message "collector took ... to"
  std::chrono::milliseconds period;
  std::chrono::milliseconds budget;  // the CPU time for one run; a task that takes more is run less often
  void (*run)(CollectorCycle&);

  // These two are optional. The first makes the task run before its period is over, if it returns true. The
  // second is called once, when the collector exits.
  bool (*is_needed_now)(const CollectorCycle&) = nullptr;
  void (*at_exit)(CollectorCycle&) = nullptr;
};

}  // namespace fastpaths

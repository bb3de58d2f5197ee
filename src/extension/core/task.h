// Defines Task, a periodic job of the collector, our background worker that samples all processes. A feature
// defines its tasks as `extern const Task`, and extension/collector.cpp lists them.
//
// A task must not take a heavyweight lock, or an LWLock of the shared lock table. Those are contended during
// the very incidents that the collector must record. The tasks take only these LWLocks:
//
// - ShmemIndexLock, a few times after the collector has started, to find the server's arrays and hash tables;
// - XidGenLock and ProcArrayLock, in shared mode, to record the oldest running transaction;
// - WaitEventCustomLock, in shared mode, to get the name of an extension's wait event.
//
// The collector also takes the spinlock of the WAL positions.
// A task tests PGPROC.waitLock for null, but never dereferences it.
#pragma once

#include "extension/core/globals.h"

namespace fastpaths {

// A cycle is one pass of the collector over its tasks. This is the state that the tasks share.
struct CollectorCycle {
  Timestamp now;
  Wait* waits;           // one element for each PGPROC: what its process was waiting for when last read
  uint64_t clock_steps;  // how many times this collector has seen the system clock jump

  // Set if a process other than a client backend has started or exited since the collector last copied the
  // process titles from the operating system.
  bool non_client_processes_changed;
};

struct Task {
  const char* name;  // a verb phrase for the log, such as "write the heartbeat"
  std::chrono::milliseconds period;
  std::chrono::milliseconds budget;  // the CPU time for one run; a task that takes more is run less often
  void (*run)(CollectorCycle&);

  // Optional. If this returns true, the task runs although its period is not over.
  bool (*is_needed_now)(const CollectorCycle&) = nullptr;

  // Optional. This is called once, when the collector exits.
  void (*at_exit)(CollectorCycle&) = nullptr;

  // Optional. This is called between two cycles, when the system clock has just reached a whole second.
  void (*at_whole_second)(CollectorCycle&) = nullptr;
};

}  // namespace fastpaths

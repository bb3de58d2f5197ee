// What the collector does. Each duty has a file, and collector.cpp lists them in order.
//
// No duty may wait, or take the lock table's locks, which are jammed just when the mirror and the heartbeat
// matter most.
#pragma once

#include "extension/board_lifecycle.h"
#include "pg/compat.h"

namespace fastpaths {

// What the duties hand on to each other.
struct CollectorCycle {
  Timestamp now;
  Wait* waits;                        // for each slot, as last read
  bool non_client_processes_changed;  // a process other than a client has come or gone, and has yet to be
                                      // sighted
  uint64_t clock_steps;               // how often this collector has seen the system clock stepped
};

struct Task {
  const char* name;
  std::chrono::milliseconds period;
  std::chrono::milliseconds budget;  // of processor time for one run; model/schedule.h says what more costs
  void (*run)(CollectorCycle&);
  bool (*is_needed_now)(const CollectorCycle&) = nullptr;  // for its period
  void (*at_exit)(CollectorCycle&) = nullptr;
};

extern const Task kDrainSpikesTask;
extern const Task kCopyWaitsTask;
extern const Task kCopyQueriesTask;
extern const Task kWipeQueryTextsTask;
extern const Task kCacheTitlesTask;
extern const Task kSampleHistoryTask;
extern const Task kMeasureLockTableTask;
extern const Task kHeartbeatTask;
extern const Task kStartBlockerFinderTask;
extern const Task kXidTimestampTask;
extern const Task kCheckBoardNameTask;

}  // namespace fastpaths

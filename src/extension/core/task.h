// What the collector does. Each duty has a file, and collector.cpp lists them in order.
//
// No duty may wait, or take the lock table's locks, which are jammed just when the mirror and the heartbeat
// matter most.
#pragma once

#include "pg/compat.h"
#include "extension/board_lifecycle.h"

namespace fastpaths {

// What the duties hand on to each other.
struct Round {
  Timestamp now;
  Wait* waits;           // for each slot, as last read
  bool helpers_changed;  // a process other than a client has come or gone, and has yet to be sighted
  uint64_t clock_steps;  // how often this collector has seen the system clock stepped
};

struct Duty {
  const char* name;
  std::chrono::milliseconds period;
  std::chrono::milliseconds budget;  // of processor time for one run; model/schedule.h says what more costs
  void (*run)(Round&);
  bool (*cannot_wait)(const Round&) = nullptr;  // for its period
  void (*at_exit)(Round&) = nullptr;
};

extern const Duty kDrainSpikes;
extern const Duty kMirrorWaits;
extern const Duty kMirrorQueries;
extern const Duty kWipeQueryTexts;
extern const Duty kNoteSightings;
extern const Duty kKeepPast;
extern const Duty kGaugeLockTable;
extern const Duty kBeat;
extern const Duty kCallBlockerFinder;
extern const Duty kMarkTime;
extern const Duty kCheckBoardName;

}  // namespace fastpaths

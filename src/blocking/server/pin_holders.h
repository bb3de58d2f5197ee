// Finds which buffer a process needs a cleanup lock on, and which other processes have that buffer pinned.
//
// A backend's pins are recorded only in its private memory, so the blocker finder (our worker that examines
// waits) has to ask. It writes a PinQuestion to the board (our shared memory segment), and signals the
// backends that may hold a pin. Their signal handlers each write a PinAnswer. A backend can answer only while
// it is idle or waiting. A backend that answers yes is reported as a "holder", and a backend that cannot
// answer is reported as a "candidate". docs/safety.md explains why the signal handler is safe.
#pragma once

#include "pg/buffer_pins.h"
#include "pg/containers.h"

namespace fastpaths {

// ---- In the blocker finder ----

struct PinWait {
  AwaitedBuffer awaited_buffer;
  BlockerReport report;
};

// Returns the waits for a cleanup lock that have lasted at least a second. `waits` is indexed by PGPROC
// number. The reports have no pids yet. Each call searches only a part of a very large buffer pool, so it can
// take several calls until a wait is returned.
Vector<PinWait> find_pin_waits(const Wait* waits, Timestamp now);

// Adds the holders and the candidates to the reports, and removes the waits that have ended meanwhile. Each
// backend is signalled at most once.
void find_pin_holders(Vector<PinWait>& pin_waits);

// ---- In each process that is connected to a database ----

// Installs the signal handler, which writes its answers to `own_entry`, this process's part of the board.
void start_answering_pin_questions(BackendEntry& own_entry);
void stop_answering_pin_questions();

}  // namespace fastpaths

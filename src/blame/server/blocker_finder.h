// The blocker finder is the background worker that finds which process blocks which, and on what. It writes a
// BlockerReport for each blocked process to the board (our shared memory segment). It also follows each
// waiter to the roots of its queue, and passes that blame to the collector, our background worker that
// samples all processes and writes the activity history.
//
// The blocker finder sleeps until the collector has sampled a blocked process, and then scans at once. So it
// scans up to ten times a second, and sees nearly the same moment as the sample.
//
// The collector does not do this work itself, because finding blockers needs the LWLocks of the lock manager,
// and can fall behind when those are contended. The blocker finder takes these LWLocks, and never two at a
// time:
//
// - the partition locks of the shared lock table, in shared mode, to copy the wait queues (pg/lock_queues.h);
// - each backend's fpInfoLock and one partition lock, in shared mode, for a buffer pin (pg/buffer_pins.h);
// - XidGenLock, in shared mode, for a recovery conflict with snapshots;
// - WaitEventCustomLock, in shared mode, to get the name of an extension's wait event;
// - ShmemIndexLock, once, to find the backends' statements;
// - BackgroundWorkerLock, to start the worker that looks up relation names, and to check whether it is alive.
#pragma once

namespace fastpaths {

// Returns when the blocker finder has been asked to exit.
// `once_a_second` is for work that may wait for an LWLock, which the collector must not do.
void blocker_finder_main(void (*once_a_second)());

}  // namespace fastpaths

// The blocker finder: the background worker that finds who holds up whom, and over what. To see that it has
// to queue for the lock table like everybody else, so it may fall behind.
//
// It runs only while somebody has been held up for long, and so takes a worker's slot from parallel queries
// only then.
#pragma once

namespace fastpaths {

// The worker's life.
void blocker_finder_main();

}  // namespace fastpaths

// Copies what each process waits for to its slot, for pg_fastps.
#include "extension/core/task.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

void mirror_waits(Round& round) {
  read_waits(board, round.waits);
  const auto fetch = [](uint32_t slot) { prefetch(board.slot(slot).wait); };
  for_each_fetched(board.sizes().slots, fetch, [&](uint32_t slot) {
    date_wait(round.waits[slot], round.now);
    Wait wait = round.waits[slot];
    if (!wait.ends_with_title()) wait.title_seq = 0;  // or each new title would rewrite the mirror
    const Wait mirrored = board.slot(slot).wait.get();
    if (memcmp(&wait, &mirrored, sizeof wait) != 0) board.slot(slot).wait.store(wait);
    round.helpers_changed |= wait.pid != mirrored.pid && slot >= board.header().max_connections;
  });
}

}  // namespace

using namespace std::chrono_literals;
const Duty kMirrorWaits{"mirror waits", 100ms, 10ms, mirror_waits};

}  // namespace fastpaths

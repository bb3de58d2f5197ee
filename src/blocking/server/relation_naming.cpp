// See naming.h.
#include "blocking/server/relation_naming.h"

#include "extension/board_lifecycle.h"
#include "extension/core/workers.h"

namespace fastpaths {
namespace {

constexpr int kMostWorkersForALook = 4;
constexpr int64_t kLongestDelay = kMicrosPerSecond / 4;

WorkerHandle worker;

// We poll: a worker without a database ignores the signal by which the postmaster would tell us.
bool wait_for_worker(int64_t deadline) {
  while (worker.is_alive())
    if (monotonic_now() >= deadline || !rest(std::chrono::milliseconds(2))) return false;
  return true;
}

}  // namespace

void find_names(const Vector<WantedName>& wanted) {
  RelationNames& names = board.shared().relation_names;
  const int64_t deadline = monotonic_now() + kLongestDelay;
  const Timestamp now = GetCurrentTimestamp();
  const auto is_due = [&](const WantedName& name) {
    return OidIsValid(name.ref.database) && names.is_due(name.ref, name.since, now);
  };
  int started = 0;
  Oid failed = InvalidOid;
  for (const WantedName* first = wanted.begin(); first != wanted.end() && started < kMostWorkersForALook;
       ++first) {
    if (first->ref.database == failed || !is_due(*first)) continue;
    if (!wait_for_worker(deadline)) return;
    if (names.has_just_failed(first->ref.database, now)) {
      failed = first->ref.database;
      continue;
    }
    for (const WantedName* name = first; name != wanted.end(); ++name)
      if (name->ref.database == first->ref.database && is_due(*name)) names.ask(name->ref, now);
    worker.start(Job::kName, first->ref.database);
    ++started;
  }
  wait_for_worker(deadline);
}

}  // namespace fastpaths

// Follows the oldest commit that waits for a synchronous standby from one cycle of the collector to the next.
#include "history/server/standby_watcher.h"

#include <cmath>

#include "extension/core/globals.h"

namespace fastpaths {
namespace {

// A standby is known by the application_name of its WAL sender.
Name standby_name(int32_t wal_sender_pid) {
  // The PGPROCs of the WAL senders come after those of the client connections.
  for (uint32_t proc_number = MaxConnections; proc_number < proc_count(); ++proc_number) {
    if (proc_at(proc_number).pid != wal_sender_pid) continue;
    const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
    if (identity.pid == wal_sender_pid) return identity.application_name;
  }
  return Name::of("?");
}

void append_to_list(FixedText<256>& list, std::string_view name) {
  constexpr std::string_view kSeparator = ", ";
  size_t length = list.view().size();
  if (length + kSeparator.size() + name.size() > list.bytes.size()) return;
  if (length != 0) length += kSeparator.copy(list.bytes.data() + length, kSeparator.size());
  name.copy(list.bytes.data() + length, name.size());
}

}  // namespace

void StandbyWatcher::end_cycle(uint64_t samples, Timestamp now) {
  const std::optional<WaitingCommit> commit = samples != 0 ? find_oldest_waiting_commit() : std::nullopt;
  if (!commit) {
    oldest_commit_ = {};
    board.global_state().standby_wait_since.set(0);
    // The commits have been confirmed since they were sampled.
    if (samples != 0 && samples_ == 0) describe_standbys(InvalidXLogRecPtr);
    samples_ += samples;
    return;
  }

  // If the oldest commit is cancelled, the next one may have waited nearly as long. It is timed from now, so
  // the time is a lower bound.
  const bool is_same_commit = commit->pid == oldest_commit_.pid && commit->lsn == oldest_commit_.lsn;
  if (!is_same_commit || now < oldest_commit_seen_at_) oldest_commit_seen_at_ = now;
  oldest_commit_ = *commit;
  board.global_state().standby_wait_since.set(oldest_commit_seen_at_);
  samples_ += samples;
  longest_wait_micros_ = std::max(longest_wait_micros_, now - oldest_commit_seen_at_);
  describe_standbys(commit->lsn);
}

// Lists the standbys that have not flushed the commit. If all have, it lists those that have not replayed it,
// which matters with synchronous_commit = remote_apply. If too few are connected, it lists all.
void StandbyWatcher::describe_standbys(XLogRecPtr awaited_lsn) {
  FixedText<256> connected{};
  FixedText<256> not_flushed{};
  FixedText<256> not_replayed{};
  int connected_count = 0;
  for_each_synchronous_standby([&](const SynchronousStandby& standby) {
    const Name name = standby_name(standby.wal_sender_pid);
    ++connected_count;
    append_to_list(connected, name.view());
    if (standby.flush_lsn < awaited_lsn) append_to_list(not_flushed, name.view());
    if (standby.replay_lsn < awaited_lsn) append_to_list(not_replayed, name.view());
  });

  lacks_standbys_ = connected_count < required_standby_count();
  standbys_ = not_flushed.empty() ? not_replayed : not_flushed;
  if (lacks_standbys_ || standbys_.empty()) standbys_ = connected;
  setting_.assign(SyncRepStandbyNames != nullptr ? SyncRepStandbyNames : "");
}

std::optional<GroupValues<CounterGroup>> StandbyWatcher::waits_of_second(double ms_per_sample) const {
  if (samples_ == 0) return std::nullopt;
  GroupValues<CounterGroup> waits{};
  waits.group.counter = kStandbyWaitMs;
  waits.group.index = lacks_standbys_ ? 1 : 0;
  waits.group.standbys = standbys_.view();
  waits.group.setting = setting_.view();
  waits.values[kCounterSum] = std::llround(static_cast<double>(samples_) * ms_per_sample);
  waits.values[kCounterMaximum] = longest_wait_micros_ / 1000;
  return waits;
}

}  // namespace fastpaths

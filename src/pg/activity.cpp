// See activity.h.
#include "pg/activity.h"

namespace fastpaths {

ActivityRecords::ActivityRecords() {
  bool found = false;
  void* records =
      ShmemInitStruct("Backend Status Array", sizeof(PgBackendStatus) * activity_record_count(), &found);
  if (found) records_ = static_cast<PgBackendStatus*>(records);
}

volatile PgBackendStatus* ActivityRecords::record_of(uint32_t proc_number, int32_t pid) const {
  const int index = activity_record_index(proc_number);
  if (records_ == nullptr || index < 0 || index >= MaxBackends) return nullptr;
  volatile PgBackendStatus* record = records_ + index;
  return record->st_procpid == pid ? record : nullptr;
}

std::optional<int> ActivityRecords::change_count(uint32_t proc_number, int32_t pid) const {
  const volatile PgBackendStatus* record = record_of(proc_number, pid);
  return record != nullptr ? std::optional(int{record->st_changecount}) : std::nullopt;
}

std::optional<ActivityRecords::Statement> ActivityRecords::read(uint32_t proc_number, int32_t pid,
                                                                char* buffer, size_t size) const {
  constexpr int kAttempts = 20;
  Assert(size < static_cast<size_t>(pgstat_track_activity_query_size));
  volatile PgBackendStatus* record = record_of(proc_number, pid);
  for (int attempt = 0; record != nullptr && attempt < kAttempts; ++attempt) {
    int before = 0;
    int after = 0;
    pgstat_begin_read_activity(record, before);
    const bool is_its = record->st_procpid == pid;
    const Timestamp start = record->st_activity_start_timestamp;
    const size_t length = strnlen(record->st_activity_raw, size);
    memcpy(buffer, record->st_activity_raw, length);
    pgstat_end_read_activity(record, after);
    if (pgstat_read_activity_complete(before, after) && is_its)
      return Statement{{buffer, length}, after, start};
  }
  return std::nullopt;
}

}  // namespace fastpaths

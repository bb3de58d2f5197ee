// Copies from a PgBackendStatus by the server's st_changecount protocol, but gives up after a few attempts.
#include "pg/backend_status.h"

namespace fastpaths {

BackendStatusReader::BackendStatusReader() {
  // The server's pointer to the array is private. For a name that exists, ShmemInitStruct() only looks it up.
  bool found = false;
  void* array =
      ShmemInitStruct("Backend Status Array", sizeof(PgBackendStatus) * backend_status_count(), &found);
  if (found) status_array_ = static_cast<PgBackendStatus*>(array);
}

volatile PgBackendStatus* BackendStatusReader::find_status(uint32_t proc_number, int32_t pid) const {
  const int index = backend_status_index(proc_number);
  // The elements from MaxBackends on belong to auxiliary processes, which run no queries.
  if (status_array_ == nullptr || index < 0 || index >= MaxBackends) return nullptr;
  volatile PgBackendStatus* status = &status_array_[index];
  return status->st_procpid == pid ? status : nullptr;
}

std::optional<int> BackendStatusReader::change_count(uint32_t proc_number, int32_t pid) const {
  const volatile PgBackendStatus* status = find_status(proc_number, pid);
  if (status == nullptr) return std::nullopt;
  return int{status->st_changecount};
}

std::optional<BackendStatusReader::Statement> BackendStatusReader::read(uint32_t proc_number, int32_t pid,
                                                                        char* buffer, size_t size) const {
  constexpr int kMaxAttempts = 20;
  Assert(size < static_cast<size_t>(pgstat_track_activity_query_size));
  volatile PgBackendStatus* status = find_status(proc_number, pid);
  if (status == nullptr) return std::nullopt;

  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    int count_before = 0;
    int count_after = 0;
    pgstat_begin_read_activity(status, count_before);
    const bool is_same_backend = status->st_procpid == pid;
    const Timestamp start = status->st_activity_start_timestamp;
    const size_t length = strnlen(status->st_activity_raw, size);
    memcpy(buffer, status->st_activity_raw, length);
    pgstat_end_read_activity(status, count_after);
    if (pgstat_read_activity_complete(count_before, count_after) && is_same_backend)
      return Statement{{buffer, length}, count_after, start};
  }
  return std::nullopt;
}

}  // namespace fastpaths

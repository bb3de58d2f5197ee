// Keeps two programs from changing one recording at the same time.
//
// The lock is on a file beside the recording. On NFS, SMB and the BSDs, a lock on the recording itself would
// be in the way of the locks that SQLite takes on it.
#pragma once

#include <string>

#include "platform/platform.h"

namespace fastpaths {

class RecordingLock {
 public:
  // Throws if another process has the lock.
  explicit RecordingLock(const std::string& recording);
  RecordingLock(const RecordingLock&) = delete;
  RecordingLock& operator=(const RecordingLock&) = delete;
  ~RecordingLock();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  platform::FileInfo file_{};
};

}  // namespace fastpaths

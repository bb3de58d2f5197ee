// Implements recording_lock.h with a file that exists only while it is locked, or after its owner was killed.
#include "cli/history/recording_lock.h"

#include <cstdio>
#include <cstring>

#include "cli/source/recording_database.h"
#include "cli/text/failure.h"
#include "platform/tool.h"

namespace fastpaths {

RecordingLock::RecordingLock(const std::string& recording) : path_(real_path(recording) + "-lock") {
  if (const auto found = platform::stat_file(recording.c_str()); found && !found->is_regular_file)
    throw Failure("{} is not a recording of pg_fastps", recording);
  const auto locked = platform::lock_file(path_.c_str()) ? platform::stat_file(path_.c_str()) : std::nullopt;
  if (!locked && errno == EWOULDBLOCK) throw Failure("another pg_fastps is recording to {}", recording);
  if (!locked) throw Failure("cannot change {}: cannot lock {}: {}", recording, path_, strerror(errno));
  file_ = *locked;
}

// If somebody has removed our file, the one under its name is another recorder's.
RecordingLock::~RecordingLock() {
  const auto found = platform::stat_file(path_.c_str());
  if (found && found->is(file_)) std::remove(path_.c_str());
}

}  // namespace fastpaths

// Each tablespace has a directory pgsql_tmp. A process's files there are called pgsql_tmpPID.N. The files of
// a parallel query are in a directory pgsql_tmpPID.N.fileset, which has the leader's pid.
#include "cli/source/temporary_files.h"

#include <charconv>
#include <filesystem>
#include <map>

namespace fastpaths {
namespace {

using BytesByPid = std::map<int32_t, int64_t>;

// Files come and go while they are listed, so one that has disappeared is no error.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory, bool& is_complete) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error))
    paths.push_back(entry->path());
  if (error && error != std::errc::no_such_file_or_directory) is_complete = false;
  return paths;
}

int64_t file_bytes(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : static_cast<int64_t>(bytes);
}

std::optional<BytesByPid> measure_temporary_files(const std::string& data_directory) {
  constexpr std::string_view kPrefix = "pgsql_tmp";
  const std::filesystem::path root = std::filesystem::u8path(data_directory);
  if (!platform::stat_file((root / "base").u8string().c_str())) return std::nullopt;
  bool is_complete = true;
  std::vector<std::filesystem::path> tablespaces{root / "base"};
  for (const std::filesystem::path& link : list_directory(root / "pg_tblspc", is_complete)) {
    for (const std::filesystem::path& version : list_directory(link, is_complete)) {
      if (starts_with(version.filename().u8string(), "PG_")) tablespaces.push_back(version);
    }
  }

  BytesByPid bytes_by_pid;
  for (const std::filesystem::path& tablespace : tablespaces) {
    for (const std::filesystem::path& path : list_directory(tablespace / kPrefix, is_complete)) {
      const std::string name = path.filename().u8string();
      if (!starts_with(name, kPrefix)) continue;
      int32_t pid = 0;
      std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), pid);
      bytes_by_pid[pid] += file_bytes(path);
      if (path.extension() != ".fileset") continue;
      for (const std::filesystem::path& shared_file : list_directory(path, is_complete))
        bytes_by_pid[pid] += file_bytes(shared_file);
    }
  }
  if (!is_complete) return std::nullopt;
  return bytes_by_pid;
}

}  // namespace

std::optional<int64_t> temporary_bytes_of(const ProcessRow& row) {
  // The directories are read once for all rows of a listing.
  static std::map<std::string, std::pair<Timestamp, std::optional<BytesByPid>>> measurements;
  if (!row.server->are_processes_visible()) return std::nullopt;
  auto& [measured_for, bytes_by_pid] = measurements[row.server->data_directory];
  if (measured_for != row.as_of) {
    measured_for = row.as_of;
    bytes_by_pid = measure_temporary_files(row.server->data_directory);
  }
  if (!bytes_by_pid) return std::nullopt;
  return (*bytes_by_pid)[row.pid];
}

}  // namespace fastpaths

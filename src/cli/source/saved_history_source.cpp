// Opens the file in which a server has saved its activity history at shutdown, and throws a specific error
// for each way in which the file can be unusable.
#include "cli/source/saved_history_source.h"

#include "cli/text/output.h"

namespace fastpaths {

std::unique_ptr<SavedHistorySource> SavedHistorySource::open(const std::string& path) {
  using Defect = SavedHistoryFile::Defect;
  SavedHistoryFile file;
  switch (file.open(path.c_str())) {
    case Defect::kNone: return std::make_unique<SavedHistorySource>(path, file);
    case Defect::kMissing:
    case Defect::kForeign: break;
    case Defect::kUnreadable: throw Failure("cannot read {}: {}", path, strerror(errno));
    case Defect::kDamaged: throw Failure("the saved history {} is damaged", path);
    case Defect::kNewerFormat:
      throw Failure(
          "the saved history {} has format version {}, but this pg_fastps reads up to version {}: use a "
          "newer pg_fastps",
          path, file.header().format_version, kSavedFormatVersion);
  }
  return nullptr;
}

std::unique_ptr<SavedHistorySource> SavedHistorySource::open_in_data_directory(
    const std::string& data_directory) {
  const std::string path = data_directory + "/" + kSavedHistoryPath;
  std::unique_ptr<SavedHistorySource> saved = open(path);
  if (!saved) {
    // If a file with this name exists and is not recognized, its header must be damaged.
    if (platform::stat_file(path.c_str())) throw Failure("the saved history {} is damaged", path);
    return nullptr;
  }
  if (!saved->file_.was_written_in(data_directory.c_str()))
    throw Failure(
        "the saved history {} was written in another data directory and then copied here; use --from to "
        "read it anyway",
        path);
  return saved;
}

SavedHistorySource::SavedHistorySource(std::string path, const SavedHistoryFile& file)
    : path_(std::move(path)), file_(file) {
  const SavedHeader& header = file_.header();
  server_.data_directory = header.data_directory.view();
  server_.cluster_name = header.cluster_name.view();
  server_.port = header.port;
  server_.visibility = ProcessVisibility::kGone;
  server_.system_identifier = header.system_identifier;
}

std::unique_ptr<HistoryCopy> SavedHistorySource::copy_history(const HistoryRequest& request) const {
  auto copy = std::make_unique<HistoryCopy>();
  copy->copy_from(file_, request);
  copy->keeps_constants = file_.header().keeps_constants != 0;
  if (copy->snapshot().damaged_blocks() != 0) has_found_damage_ = true;
  return copy;
}

std::vector<std::string> SavedHistorySource::warnings() const {
  std::vector<std::string> warnings = warnings_;
  if (has_found_damage_)
    warnings.push_back(fmt::format("part of the saved history {} is damaged, and was left out", path_));
  return warnings;
}

}  // namespace fastpaths

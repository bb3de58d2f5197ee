// Reads the activity history from the file that a server saves in its data directory when it shuts down.
#pragma once

#include "cli/source/block_history.h"

namespace fastpaths {

class SavedHistorySource final : public BlockHistorySource {
 public:
  // Returns null if the file does not exist, or is some other kind of file. Throws if it is unreadable or
  // damaged, or has a newer format.
  static std::unique_ptr<SavedHistorySource> open(const std::string& path);

  // Returns null if the data directory has no saved history. Throws if the file cannot be used, or if it was
  // copied here from another data directory, for example by a base backup.
  static std::unique_ptr<SavedHistorySource> open_in_data_directory(const std::string& data_directory);

  // Takes ownership of `file`, which must be open.
  SavedHistorySource(std::string path, const SavedHistoryFile& file);
  SavedHistorySource(const SavedHistorySource&) = delete;
  SavedHistorySource& operator=(const SavedHistorySource&) = delete;
  ~SavedHistorySource() override { file_.close(); }

  const ServerInfo& server() const override { return server_; }
  std::unique_ptr<HistoryCopy> copy_history(const HistoryRequest& request) const override;
  uint64_t generation() const override { return file_.header().generation; }
  std::vector<std::string> warnings() const override;

  void add_warning(std::string warning) { warnings_.push_back(std::move(warning)); }

 private:
  std::string path_;
  SavedHistoryFile file_;
  ServerInfo server_{};
  std::vector<std::string> warnings_;
  mutable bool has_found_damage_ = false;
};

}  // namespace fastpaths

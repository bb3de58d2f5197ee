// The activity history that a server saved when it shut down.
#pragma once

#include "cli/source/block_history.h"

namespace fastpaths {

class SavedHistorySource final : public BlockHistorySource {
 public:
  // Null if there is no such file, or it is no saved history. Throws if it is one and cannot be read.
  static std::unique_ptr<SavedHistorySource> open(const std::string& path);

  // The one that the server of this data directory has saved. Null if there is none. Throws if it cannot be
  // read, or came with a copy of another data directory.
  static std::unique_ptr<SavedHistorySource> open_in_data_directory(const std::string& data_directory);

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

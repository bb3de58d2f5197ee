// The file in which the activity history is kept while the server is down.
//
// It is a SavedHeader, followed by the blocks of the past at intervals of kBlockSize. Each block has its own
// checksum, so damage costs only the blocks that it touches. Numbers are in the machine's byte order.
//
// This is a stored format. A change to it, to BlockHead or to past_records.h needs a new kSavedFormatVersion,
// code that reads the older versions, and a file in test/saved_histories.
#pragma once

#include <cstdio>

#include "board/board.h"

namespace fastpaths {

constexpr uint32_t kSavedFormatVersion = 1;

// Relative to the data directory.
constexpr const char* kSavedHistoryPath = "pg_stat/pg_fastpaths.history";

// `magic` and `format_version` keep their place in every version.
struct SavedHeader {
  FixedText<24> magic;
  uint32_t format_version;
  uint32_t checksum;  // CRC-32 of the header, with a zero in this place
  uint64_t system_identifier;
  uint64_t directory_device;
  uint64_t directory_inode;
  uint64_t file_inode;
  uint64_t generation;  // that of the board which was saved
  uint32_t blocks;
  uint32_t port;
  uint64_t keeps_constants;
  Name cluster_name;
  FixedText<1024> data_directory;
};

// Writes the past of a board that nobody is changing to a new file. False, with errno set, if that failed.
bool write_saved_history(const Board& board, const char* data_directory, const char* path);

class SavedHistoryFile {
 public:
  enum class Defect { kNone, kMissing, kUnreadable, kForeign, kNewerFormat, kDamaged };

  // After kUnreadable, errno has the cause. Only after kNone must the file be closed.
  Defect open(const char* path);
  void close();

  const SavedHeader& header() const { return header_; }

  // Whether the server of this data directory wrote the file there. A base backup or a copy has the same
  // system identifier, and on another host often the same path, but its files have other inodes.
  bool was_written_in(const char* data_directory) const;

  // These are yet to be checked, and are zeroed if they cannot be read. `buffer` has kBlockBytes.
  BlockHead load_head(uint32_t index) const;
  Block load(uint32_t index, char* buffer) const;

 private:
  Defect read_header();

  std::FILE* file_ = nullptr;
  SavedHeader header_{};
  uint64_t inode_ = 0;
};

}  // namespace fastpaths

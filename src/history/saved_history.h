// The file in which the activity history (our record of what all processes did) is kept while the server is
// down.
//
// The file is a SavedHeader, followed by the blocks of the history at intervals of kBlockSize. Each block has
// its own checksum, so only the damaged blocks of a damaged file are lost. Numbers are in the machine's byte
// order.
//
// Files of earlier releases must stay readable. A change to this format, to BlockHeader or to
// the records in the blocks needs a new kSavedFormatVersion, code that reads the older versions, and a sample
// file in test/saved_histories.
#pragma once

#include <cstdio>

#include "board/board.h"

namespace fastpaths {

// Format 1 is the same as format 2, except that it has only the blocks of the timeline, texts and episodes.
constexpr uint32_t kSavedFormatVersion = 2;

// The path is relative to the data directory.
constexpr const char* kSavedHistoryPath = "pg_stat/pg_fastpaths.history";

// `magic` and `format_version` must have the same offsets in every version of the format.
struct SavedHeader {
  FixedText<24> magic;
  uint32_t format_version;
  uint32_t checksum;  // CRC-32 of the header, computed while this member is zero
  uint64_t system_identifier;

  // These identify the data directory and the file itself, so that a copy can be told from the original.
  uint64_t directory_device;
  uint64_t directory_inode;
  uint64_t file_inode;

  uint64_t generation;  // rises with each start of the server, so a higher number means a newer history
  uint32_t block_count;
  uint32_t port;
  uint64_t keeps_constants;  // the value of pg_fastpaths.keep_constants
  Name cluster_name;
  FixedText<1024> data_directory;
};

// Writes the history from the board (our shared memory segment) to `path`. No process may be changing that
// history. On failure, returns false with errno set.
bool write_saved_history(const Board& board, const char* data_directory, const char* path);

// Reads a saved history. No byte of the file is trusted.
class SavedHistoryFile {
 public:
  enum class Defect {
    kNone,
    kMissing,
    kUnreadable,   // errno has the cause
    kForeign,      // the file is not a saved history
    kNewerFormat,  // header().format_version has the version
    kDamaged,      // the header is damaged
  };

  // On success this returns kNone, and the caller must later call close(). On failure the file is not left
  // open.
  Defect open(const char* path);
  void close();

  const SavedHeader& header() const { return header_; }

  // Whether the file was written in this very data directory, rather than copied into it. A base backup or a
  // copy has the same system identifier, and on another host often the same path, but it has other inodes.
  bool was_written_in(const char* data_directory) const;

  // These return a zeroed value if the block cannot be read. They do not verify the block's checksum.
  // `buffer` must have room for kBlockPayloadBytes.
  BlockHeader load_header(uint32_t index) const;
  Block load(uint32_t index, char* buffer) const;

 private:
  Defect read_header();

  std::FILE* file_ = nullptr;
  SavedHeader header_{};
  uint64_t inode_ = 0;  // of the file that was opened
};

}  // namespace fastpaths

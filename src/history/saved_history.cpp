// Reads and writes the file of saved_history.h. The postmaster calls this too, so nothing here throws.
#include "history/saved_history.h"

#include <cerrno>

namespace fastpaths {
namespace {

constexpr auto kSavedMagic = FixedText<24>::of("pg_fastpaths history");

struct SavedBlock {
  BlockHead head;
  uint64_t size;
  std::array<char, kBlockSize - sizeof(BlockHead) - sizeof(uint64_t)> bytes;
};
static_assert(sizeof(SavedBlock) == kBlockSize && sizeof(SavedBlock::bytes) >= kBlockBytes);
static_assert(std::has_unique_object_representations_v<SavedHeader>, "the checksum covers every byte");

uint32_t checksum_of(SavedHeader header) {
  header.checksum = 0;
  boost::crc_32_type sum;
  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): Boost's table has an entry for every byte
  sum.process_bytes(&header, sizeof header);
  return sum.checksum();
}

template <class Record>
bool write_record(std::FILE* file, const Record& record) {
  return std::fwrite(&record, sizeof record, 1, file) == 1;
}

bool seek_block(std::FILE* file, uint32_t index) {
  return std::fseek(file, static_cast<long>(sizeof(SavedHeader) + index * kBlockSize), SEEK_SET) == 0;
}

SavedHeader describe(const Board& board, const platform::FileInfo& directory, uint64_t file_inode) {
  SavedHeader header{};
  header.magic = kSavedMagic;
  header.format_version = kSavedFormatVersion;
  header.system_identifier = board.header().system_identifier;
  header.directory_device = directory.device;
  header.directory_inode = directory.inode;
  header.file_inode = file_inode;
  header.generation = board.shared().generation.get();
  header.port = board.header().port;
  header.keeps_constants = board.shared().keeps_constants.get();
  header.cluster_name = board.header().cluster_name;
  header.data_directory = board.header().data_directory;
  return header;
}

// The header is written last, when the number of blocks is known.
bool write_all(const Board& board, SavedHeader header, std::FILE* file) {
  if (!seek_block(file, 0)) return false;
  const HistoryArea area = board.history();
  for (uint32_t index = 0; index < area.blocks(); ++index) {
    SavedBlock saved{};
    const Block block = area.load(index, saved.bytes.data());
    if (!survives_restart(block.head.type) || !HistoryArea::is_valid(block)) continue;
    saved.head = block.head;
    saved.size = block.bytes.size();
    if (!write_record(file, saved)) return false;
    ++header.blocks;
  }
  header.checksum = checksum_of(header);
  return std::fseek(file, 0, SEEK_SET) == 0 && write_record(file, header);
}

}  // namespace

// The server's umask gives the file the permissions of the other files in the data directory.
bool write_saved_history(const Board& board, const char* data_directory, const char* path) {
  std::FILE* file = std::fopen(path, "wb");
  if (file == nullptr) return false;
  const auto directory = platform::stat_file(data_directory);
  const auto created = platform::stat_file(path);
  const bool is_written =
      directory && created && write_all(board, describe(board, *directory, created->inode), file);
  const int cause = errno;
  const bool is_closed = std::fclose(file) == 0;
  if (!is_written) errno = cause;
  return is_written && is_closed;
}

SavedHistoryFile::Defect SavedHistoryFile::open(const char* path) {
  const auto found = platform::stat_file(path);
  if (!found) return errno == ENOENT ? Defect::kMissing : Defect::kUnreadable;
  // Opening a FIFO would wait for a writer.
  if (!found->is_regular_file) return Defect::kForeign;
  inode_ = found->inode;
  file_ = std::fopen(path, "rb");
  if (file_ == nullptr) return Defect::kUnreadable;
  const Defect defect = read_header();
  if (defect != Defect::kNone) close();
  return defect;
}

SavedHistoryFile::Defect SavedHistoryFile::read_header() {
  const size_t bytes = std::fread(&header_, 1, sizeof header_, file_);
  if (std::ferror(file_) != 0) return Defect::kUnreadable;
  if (header_.magic.bytes != kSavedMagic.bytes) return Defect::kForeign;
  if (header_.format_version > kSavedFormatVersion) return Defect::kNewerFormat;
  const bool is_valid = bytes == sizeof header_ && header_.checksum == checksum_of(header_) &&
                        header_.blocks <= kMaxHistoryBlocks;
  return is_valid ? Defect::kNone : Defect::kDamaged;
}

void SavedHistoryFile::close() {
  const int cause = errno;
  std::fclose(file_);
  file_ = nullptr;
  errno = cause;
}

// A reboot can renumber devices, and a directory can be renamed, so one of those two may differ.
bool SavedHistoryFile::was_written_in(const char* data_directory) const {
  const auto directory = platform::stat_file(data_directory);
  if (!directory || directory->inode != header_.directory_inode || inode_ != header_.file_inode) return false;
  if (directory->device == header_.directory_device) return true;
  std::array<char, sizeof header_.data_directory + 1> saved_path{};
  header_.data_directory.view().copy(saved_path.data(), saved_path.size());
  const auto at_saved_path = platform::stat_file(saved_path.data());
  return at_saved_path && at_saved_path->is(*directory);
}

BlockHead SavedHistoryFile::load_head(uint32_t index) const {
  BlockHead head{};
  const bool is_read = seek_block(file_, index) && std::fread(&head, sizeof head, 1, file_) == 1;
  return is_read ? head : BlockHead{};
}

Block SavedHistoryFile::load(uint32_t index, char* buffer) const {
  SavedBlock saved{};
  const bool is_read = seek_block(file_, index) && std::fread(&saved, sizeof saved, 1, file_) == 1;
  if (!is_read || saved.size > kBlockBytes) return {};
  memcpy(buffer, saved.bytes.data(), saved.size);
  return {saved.head, {buffer, saved.size}};
}

}  // namespace fastpaths

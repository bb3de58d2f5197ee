// Reads and writes the file in which the activity history (our record of what all processes did) is kept
// while the server is down. While the server runs, the history is on the board, our shared memory segment.
// This code runs in the postmaster as well as in the pg_fastps program, so it reports failures by return
// values only.
#include "history/saved_history.h"

#include <cerrno>

namespace fastpaths {
namespace {

constexpr auto kSavedMagic = FixedText<24>::of("pg_fastpaths history");

// A block as it is stored in the file.
struct SavedBlock {
  BlockHeader header;
  uint64_t size;  // how much of `bytes` is used
  std::array<char, kBlockSize - sizeof(BlockHeader) - sizeof(uint64_t)> bytes;
};
static_assert(sizeof(SavedBlock) == kBlockSize && sizeof(SavedBlock::bytes) >= kBlockPayloadBytes);
static_assert(std::has_unique_object_representations_v<SavedHeader>, "the checksum would cover padding");

uint32_t header_checksum(SavedHeader header) {
  header.checksum = 0;
  boost::crc_32_type crc;
  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): Boost's table has an entry for every byte
  crc.process_bytes(&header, sizeof header);
  return crc.checksum();
}

template <class Record>
bool write_struct(std::FILE* file, const Record& record) {
  return std::fwrite(&record, sizeof record, 1, file) == 1;
}

bool seek_to_block(std::FILE* file, uint32_t index) {
  return std::fseek(file, static_cast<long>(sizeof(SavedHeader) + index * kBlockSize), SEEK_SET) == 0;
}

SavedHeader make_header(const Board& board, const platform::FileInfo& directory, uint64_t file_inode) {
  SavedHeader header{};
  header.magic = kSavedMagic;
  header.format_version = kSavedFormatVersion;
  header.system_identifier = board.header().system_identifier;
  header.directory_device = directory.device;
  header.directory_inode = directory.inode;
  header.file_inode = file_inode;
  header.generation = board.global_state().history_generation.get();
  header.port = board.header().port;
  header.keeps_constants = board.global_state().keeps_constants.get();
  header.cluster_name = board.header().cluster_name;
  header.data_directory = board.header().data_directory;
  return header;
}

// The header is written last, when the number of blocks is known.
bool write_blocks_and_header(const Board& board, SavedHeader header, std::FILE* file) {
  if (!seek_to_block(file, /*index=*/0)) return false;
  const HistoryArea area = board.history();
  for (uint32_t index = 0; index < area.main_blocks(); ++index) {
    SavedBlock saved{};
    const Block block = area.load(index, saved.bytes.data());
    if (!survives_restart(block.header.type) || !HistoryArea::is_valid(block)) continue;
    saved.header = block.header;
    saved.size = block.bytes.size();
    if (!write_struct(file, saved)) return false;
    ++header.block_count;
  }
  header.checksum = header_checksum(header);
  return std::fseek(file, 0, SEEK_SET) == 0 && write_struct(file, header);
}

}  // namespace

// The server's umask gives the file the permissions of the other files in the data directory.
bool write_saved_history(const Board& board, const char* data_directory, const char* path) {
  std::FILE* file = std::fopen(path, "wb");
  if (file == nullptr) return false;
  const auto directory = platform::stat_file(data_directory);
  const auto created_file = platform::stat_file(path);
  bool is_written = false;
  if (directory && created_file) {
    const SavedHeader header = make_header(board, *directory, created_file->inode);
    is_written = write_blocks_and_header(board, header, file);
  }
  const int saved_errno = errno;
  const bool is_closed = std::fclose(file) == 0;
  if (!is_written) errno = saved_errno;
  return is_written && is_closed;
}

SavedHistoryFile::Defect SavedHistoryFile::open(const char* path) {
  const auto file_info = platform::stat_file(path);
  if (!file_info) return errno == ENOENT ? Defect::kMissing : Defect::kUnreadable;
  // Check the type first, because opening a FIFO would block until it has a writer.
  if (!file_info->is_regular_file) return Defect::kForeign;
  inode_ = file_info->inode;
  file_ = std::fopen(path, "rb");
  if (file_ == nullptr) return Defect::kUnreadable;
  const Defect defect = read_header();
  if (defect != Defect::kNone) close();
  return defect;
}

SavedHistoryFile::Defect SavedHistoryFile::read_header() {
  const size_t bytes_read = std::fread(&header_, 1, sizeof header_, file_);
  if (std::ferror(file_) != 0) return Defect::kUnreadable;
  if (header_.magic.bytes != kSavedMagic.bytes) return Defect::kForeign;
  if (header_.format_version > kSavedFormatVersion) return Defect::kNewerFormat;
  const bool is_valid = bytes_read == sizeof header_ && header_.checksum == header_checksum(header_) &&
                        header_.block_count <= kMaxHistoryBlocks;
  return is_valid ? Defect::kNone : Defect::kDamaged;
}

// This preserves errno, which open() must leave for its caller.
void SavedHistoryFile::close() {
  const int saved_errno = errno;
  std::fclose(file_);
  file_ = nullptr;
  errno = saved_errno;
}

// The inodes of the directory and of the file must both match. In addition, either the device or the path
// must match. Requiring both would be too strict: a reboot can renumber the devices, and a data directory can
// be renamed.
bool SavedHistoryFile::was_written_in(const char* data_directory) const {
  const auto directory = platform::stat_file(data_directory);
  if (!directory || directory->inode != header_.directory_inode || inode_ != header_.file_inode) return false;
  if (directory->device == header_.directory_device) return true;
  // The path in the file need not be NUL-terminated, but this larger copy is.
  std::array<char, sizeof header_.data_directory + 1> saved_path{};
  header_.data_directory.view().copy(saved_path.data(), saved_path.size());
  const auto directory_at_saved_path = platform::stat_file(saved_path.data());
  return directory_at_saved_path && directory_at_saved_path->is_same_file(*directory);
}

BlockHeader SavedHistoryFile::load_header(uint32_t index) const {
  BlockHeader header{};
  const bool is_read = seek_to_block(file_, index) && std::fread(&header, sizeof header, 1, file_) == 1;
  return is_read ? header : BlockHeader{};
}

Block SavedHistoryFile::load(uint32_t index, char* buffer) const {
  SavedBlock saved{};
  const bool is_read = seek_to_block(file_, index) && std::fread(&saved, sizeof saved, 1, file_) == 1;
  if (!is_read || saved.size > kBlockPayloadBytes) return {};
  memcpy(buffer, saved.bytes.data(), saved.size);
  return {saved.header, {buffer, saved.size}};
}

}  // namespace fastpaths

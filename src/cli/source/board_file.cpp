// Maps a board (the extension's shared memory segment), and throws a specific error for each way in which the
// board can be unusable.
#include "cli/source/board_file.h"

#include <cerrno>

namespace fastpaths {
namespace {

// The postmaster creates an empty segment, then sets its size, and writes the magic string last.
bool is_unfinished(const BoardHeader* header, size_t bytes) {
  if (bytes == 0) return true;
  constexpr decltype(BoardHeader::magic) kAllZeroes{};
  return bytes >= sizeof(BoardHeader) && header->magic.bytes == kAllZeroes.bytes;
}

// Checks the header of the mapped segment, and sets `file.board`.
void check_layout(BoardFile& file, size_t bytes) {
  const auto* header = static_cast<const BoardHeader*>(file.mapping.get());
  if (is_unfinished(header, bytes))
    throw ServerIsDown(
        "the board {} is truncated or unfinished: its server is still starting, or was killed during startup",
        file.path);

  switch (Board::open(file.mapping.get(), bytes, file.board)) {
    case Board::Defect::kNone: return;
    case Board::Defect::kTruncated: throw Failure("the board {} is truncated", file.path);
    case Board::Defect::kForeign: throw Failure("{} is not a pg_fastpaths board", file.path);
    case Board::Defect::kCorrupt: throw Failure("the board {} is corrupt", file.path);
    case Board::Defect::kOtherLayout:
      throw LayoutMismatch(
          "the board {} has layout version {}, but this pg_fastps reads version {}: restart the server "
          "after an upgrade, or use the pg_fastps that came with the server's library",
          file.path, header->layout_version, kLayoutVersion);
  }
}

}  // namespace

std::optional<BoardFile> open_board(const std::string& path, std::optional<platform::UserId> expected_owner) {
  const platform::SegmentHandle segment = platform::open_segment(path.c_str(), platform::Access::kRead);
  if (segment == platform::SegmentHandle::kNone) {
    if (errno == ENOENT) return std::nullopt;
    if (errno == EACCES)
      throw SkippableFailure("cannot read the board {}: permission denied; run as the server's user", path);
    throw Failure("cannot open the board {}: {}", path, strerror(errno));
  }
  const platform::SegmentInfo info = platform::examine_segment(segment).value_or(platform::SegmentInfo{});
  void* memory = platform::map_segment(segment, info.bytes, platform::Access::kRead);
  const int map_errno = errno;

  // `file` takes ownership before the checks, so that the segment is closed if one of them throws.
  BoardFile file;
  file.path = path;
  file.owner = info.owner;
  file.segment = segment;
  file.mapping = std::shared_ptr<void>(memory, [segment, bytes = info.bytes](void* mapped) {
    if (mapped != nullptr) platform::unmap(mapped, bytes);
    platform::close_segment(segment);
  });

  if (!info.is_segment) throw Failure("{} is not a pg_fastpaths board", path);
  if (memory == nullptr && info.bytes > 0)
    throw Failure("cannot map the board {}: {}", path, strerror(map_errno));
  if (expected_owner && *expected_owner != info.owner)
    throw Failure("the board {} cannot be trusted: it does not belong to the owner of the data directory",
                  path);
  if (info.others_may_write)
    throw Failure("the board {} cannot be trusted: users other than its owner can write to it", path);
  check_layout(file, info.bytes);
  return file;
}

std::optional<BoardFile> try_open_board(const std::string& path,
                                        std::optional<platform::UserId> expected_owner) {
  try {
    return open_board(path, expected_owner);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace fastpaths

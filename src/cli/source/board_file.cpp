// See board_file.h.
#include "cli/source/board_file.h"

#include <cerrno>

namespace fastpaths {
namespace {

// The postmaster sizes a board first, and writes its magic last.
bool is_unfinished(const BoardFile& file, size_t bytes) {
  if (bytes == 0) return true;
  const auto* header = static_cast<const Header*>(file.mapping.get());
  return bytes >= sizeof(Header) && header->magic.bytes == decltype(header->magic.bytes){};
}

void check_layout(BoardFile& file, size_t bytes) {
  if (is_unfinished(file, bytes))
    throw ServerIsDown(
        "the board {} is truncated or unfinished: its server is starting, or was killed while it did",
        file.path);
  switch (Board::open(file.mapping.get(), bytes, file.board)) {
    case Board::Defect::kNone: return;
    case Board::Defect::kTruncated: throw Failure("the board {} is truncated", file.path);
    case Board::Defect::kForeign: throw Failure("{} is not a pg_fastpaths board", file.path);
    case Board::Defect::kCorrupt: throw Failure("the board {} is corrupt", file.path);
    case Board::Defect::kOtherLayout:
      throw LayoutMismatch(
          "the board {} has layout version {}, but this pg_fastps reads version {}: restart the server "
          "after an upgrade, or use the pg_fastps that came with its library",
          file.path, static_cast<const Header*>(file.mapping.get())->layout_version, kLayoutVersion);
  }
}

}  // namespace

std::optional<BoardFile> open_board(const std::string& path, std::optional<platform::UserId> expected_owner) {
  const platform::Handle segment = platform::open_segment(path.c_str(), platform::Access::kRead);
  if (segment == platform::Handle::kNone) {
    if (errno == ENOENT) return std::nullopt;
    if (errno == EACCES)
      throw SkippableFailure("cannot read the board {}: permission denied; run as the server's user", path);
    throw Failure("cannot open the board {}: {}", path, strerror(errno));
  }
  const auto facts = platform::examine_segment(segment).value_or(platform::SegmentInfo{});
  void* memory = platform::map_segment(segment, facts.bytes, platform::Access::kRead);
  const int cause = errno;

  const auto release = [=](void* mapped) {
    if (mapped != nullptr) platform::unmap(mapped, facts.bytes);
    platform::close_segment(segment);
  };
  BoardFile file{{}, path, facts.owner, {memory, release}, segment};
  if (!facts.is_segment) throw Failure("{} is not a pg_fastpaths board", path);
  if (memory == nullptr && facts.bytes > 0)
    throw Failure("cannot map the board {}: {}", path, strerror(cause));
  if (expected_owner.value_or(facts.owner) != facts.owner)
    throw Failure("the board {} cannot be trusted: its owner is not the data directory's", path);
  if (facts.others_may_write)
    throw Failure("the board {} cannot be trusted: others than its owner may write it", path);
  check_layout(file, facts.bytes);
  return file;
}

}  // namespace fastpaths

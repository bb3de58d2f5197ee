// The part of board_source.h that reads the past.
#include <map>

#include "board/past_snapshot.h"
#include "cli/source/board_source.h"
#include "cli/text/encoding.h"

namespace fastpaths {
namespace {

// Calls read(snapshot), unless the past has been cut off since the board was opened.
template <class Read>
void read_past(const BoardFile& file, Window window, Read read) {
  const Sizes& sizes = file.board.sizes();
  const auto facts = platform::examine_segment(file.segment);
  if (facts && facts->bytes < Board::trimmed_bytes_for(sizes)) return;
  const std::unique_ptr<char[]> memory(new char[sizes.past_blocks * kBlockBytes]);
  std::vector<Block> blocks(sizes.past_blocks);
  read(PastSnapshot(file.board, window, memory.get(), blocks.data()));
}

}  // namespace

Window BoardSource::extent() const {
  Window extent{};
  read_past(file_, {}, [&](const PastSnapshot& past) { extent = past.extent(); });
  return extent;
}

std::optional<Timestamp> BoardSource::last_exhaustion() const {
  const Timestamp at = board().shared().lock_table.last_exhaustion.get().at;
  return at != 0 ? std::optional(at) : std::nullopt;
}

void BoardSource::for_each_frame(Window window, const std::function<void(const Frame&)>& visit) const {
  read_past(file_, window, [&](const PastSnapshot& past) {
    past.for_each_frame([&](const Frame& frame) { return visit(frame), false; },
                        [](const Frame& /*frame*/, std::string_view /*work*/, uint64_t /*ms*/) {});
  });
}

Samples BoardSource::samples(Window window, Grain /*grain*/) const {
  Samples all;
  read_past(file_, window, [&](const PastSnapshot& past) {
    std::map<TextKey, PastText> texts;
    past.for_each_text([&](const PastText& text) { texts.emplace(text.key, text); });
    std::map<std::string_view, uint32_t> kinds;
    const auto add = [&](const Frame& frame, std::string_view bytes, uint64_t ms) {
      const auto [kind, is_new] = kinds.try_emplace(bytes, all.kinds.size());
      all.samples.push_back({frame.second, kind->second, ms});
      if (!is_new) return;
      using S = std::string;
      const Work work = decode_work(bytes);
      const auto text = texts.find(work.key);
      all.kinds.push_back({work.key, work.query_id(), S(work.datname), S(work.usename),
                           S(work.application_name), S(work.backend_type), S(work.wait_event_type),
                           S(work.wait_event),
                           text != texts.end() ? to_utf8(S(text->second.text), text->second.charset) : ""});
    };
    past.for_each_frame([](const Frame& /*frame*/) { return true; }, add);
  });
  return all;
}

Episodes BoardSource::episodes(Window window, Which which) const {
  Episodes all{};
  read_past(file_, window, [&](const PastSnapshot& past) {
    all.is_thinned = past.lacks_episodes();
    past.for_each_episode([&](const Episode& e) {
      if (which != kAll && e.blocks == 0 && (which == kThoseInTheWay || e.holders.empty())) return;
      using S = std::string;
      std::vector<int32_t> holders;
      e.for_each_holder([&](int32_t pid) { holders.push_back(pid); });
      all.list.push_back({e.pid, e.blocks, e.began, e.ended, e.query_id, S(e.datname), S(e.usename),
                          S(e.application_name), S(e.backend_type),
                          S(e.activity.empty() ? e.backend_type : e.activity), to_utf8(S(e.query), e.charset),
                          S(e.wait_event_type), S(e.wait_event), to_utf8(S(e.waits_for), e.charset),
                          e.knows_holders() ? std::optional(holders) : std::nullopt});
    });
  });
  std::sort(all.list.begin(), all.list.end(), [](const PastEpisode& a, const PastEpisode& b) {
    return std::tie(a.began, a.pid) < std::tie(b.began, b.pid);
  });
  return all;
}

}  // namespace fastpaths

// See query_texts.h.
#include "history/server/query_texts.h"

#include "extension/core/sql_function.h"
#include "history/server/stored_text.h"
#include "pg/encodings.h"

namespace fastpaths {

namespace {

// The collector wipes such a text, but takes a moment to.
bool is_allowed(bool has_constants) { return !is_to_be_wiped(texts_to_wipe(), has_constants); }

class BackendHost final : public SnapshotAllocator {
 public:
  void* allocate(size_t bytes) override { return palloc(bytes); }
  void check_for_interrupts() override { CHECK_FOR_INTERRUPTS(); }
};

BackendHost host;

}  // namespace

HistorySnapshot read_history(Window window, uint32_t types) { return {board, {window, types}, host}; }

bool may_read_statements_of(Oid role) { return role == GetUserId() || StatsPrivileges().may_see_all(); }

QueryText kept_text(const QueryKey& key, uint32_t cell) {
  if (cell == QueryTable::kNoCell) return {};
  const QueryText kept = board.query_text(cell).text.get();
  const bool is_for_key = memcmp(&kept.key, &key, sizeof key) == 0;
  return is_for_key && is_allowed(kept.has_constants != 0) ? kept : QueryText{};
}

std::string_view readable_text(const Episode& episode) {
  if (!is_allowed(episode.has_constants != 0) || !may_read_statements_of(episode.userid)) return {};
  return in_our_encoding(episode.query, static_cast<int>(episode.encoding));
}

SampledTexts::SampledTexts(const HistorySnapshot& history) {
  history.for_each_text([&](StatementTextRecord text) {
    CHECK_FOR_INTERRUPTS();
    if (!is_allowed(text.has_constants != 0) || !may_read_statements_of(text.key.userid)) return;
    text.text = in_our_encoding(text.text, static_cast<int>(text.encoding));
    texts_.push_back(text);
  });
  // Of two texts for one statement, the one with constants comes first.
  texts_.sort([](const StatementTextRecord& a, const StatementTextRecord& b) {
    return std::tie(a.key, b.has_constants) < std::tie(b.key, a.has_constants);
  });
}

std::string_view SampledTexts::of(const TextKey& key) const {
  const StatementTextRecord* found = std::partition_point(
      texts_.begin(), texts_.end(), [&](const StatementTextRecord& text) { return text.key < key; });
  return found != texts_.end() && !(key < found->key) ? found->text : "";
}

}  // namespace fastpaths

// See query_texts.h.
#include "server/sql/query_texts.h"

#include "server/pg/encodings.h"
#include "server/preload/settings.h"
#include "server/sql/function.h"

namespace fastpaths {

bool sees_statements_of(Oid role) { return role == GetUserId() || Viewer().sees_all(); }

QueryText kept_text(const QueryKey& key, uint32_t cell) {
  const QueryText kept = settings.track_query_text && cell != QueryTable::kNoCell
                             ? board.query_text(cell).text.get()
                             : QueryText{};
  return memcmp(&kept.key, &key, sizeof key) == 0 ? kept : QueryText{};
}

SampledTexts::SampledTexts(const PastSnapshot& past) {
  past.for_each_text([&](PastText text) {
    CHECK_FOR_INTERRUPTS();
    if (!settings.track_query_text || !sees_statements_of(text.key.userid)) return;
    text.text = in_our_encoding(text.text, static_cast<int>(text.encoding));
    texts_.push_back(text);
  });
  texts_.sort([](const PastText& a, const PastText& b) { return a.key < b.key; });
}

std::string_view SampledTexts::of(const TextKey& key) const {
  const PastText* found = std::partition_point(texts_.begin(), texts_.end(),
                                               [&](const PastText& text) { return text.key < key; });
  return found != texts_.end() && !(key < found->key) ? found->text : "";
}

}  // namespace fastpaths

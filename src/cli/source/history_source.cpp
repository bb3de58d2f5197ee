// Applies --no-query-text to whatever a source of the past has read, so that no report can forget to.
#include "cli/source/history_source.h"

#include "cli/text/statement_text.h"

namespace fastpaths {

void remove_query_text(HistoryEpisode& episode) {
  if (episode.query.empty()) return;
  episode.text_hash = text_hash_of(episode.query);
  episode.query.clear();
}

Samples HistorySource::samples(Window window, Grain grain) const {
  Samples all = read_samples(window, grain);
  if (!lacks_query_text()) return all;
  for (DecodedSampleGroup& kind : all.kinds) {
    if (hides_query_text()) kind.query.clear();
    if (kind.query.empty()) kind.query_label = statement_label(kind.query_id, kind.key.query);
  }
  return all;
}

Episodes HistorySource::episodes(Window window, Which which) const {
  Episodes all = read_episodes(window, which);
  std::sort(all.list.begin(), all.list.end(), [](const HistoryEpisode& a, const HistoryEpisode& b) {
    return std::tie(a.began, a.pid) < std::tie(b.began, b.pid);
  });
  if (!lacks_query_text()) return all;
  for (HistoryEpisode& episode : all.list) {
    if (hides_query_text()) remove_query_text(episode);
    if (episode.query.empty()) episode.query_label = statement_label(episode.query_id, episode.text_hash);
  }
  return all;
}

}  // namespace fastpaths

// See html_report.h. However long the window, the page has a bounded number of everything.
#include "cli/history/html_report.h"

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "cli/history/at_report.h"
#include "cli/history/history_advice.h"
#include "cli/history/requested_time.h"
#include "cli/history/top_report.h"
#include "cli/reports/json.h"
#include "cli/source/recording_database.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMostBuckets = 1100;
constexpr size_t kMostWaits = 8;
constexpr size_t kMostQueries = 200;
constexpr size_t kMostCellsOfBucket = 80;
constexpr size_t kMostTrees = 40;
constexpr size_t kMostTreeBytes = 8000;

int64_t to_unix(Timestamp time) { return time / kMicrosPerSecond + kUnixSecondsAtTimestampZero; }

// Stretches of one width, counted in the seconds of a Frame.
struct Buckets {
  explicit Buckets(Window window) {
    const int64_t seconds = (window.until - window.since) / kMicrosPerSecond;
    for (const int64_t choice : {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600})
      if ((width = choice) * kMostBuckets >= seconds) break;
    while (width * kMostBuckets < seconds) width *= 2;
    first = window.since / kMicrosPerSecond / width;
    count = window.until == 0 ? 0 : (window.until - 1) / kMicrosPerSecond / width - first + 1;
  }

  // Calls add(bucket, share) for those that a frame lies in.
  template <class Add>
  void spread(int64_t second, int64_t seconds, Add add) const {
    for (int64_t bucket = std::max(second / width, first);
         bucket * width < second + seconds && bucket < first + count; ++bucket) {
      const int64_t overlap =
          std::min((bucket + 1) * width, second + seconds) - std::max(bucket * width, second);
      add(static_cast<size_t>(bucket - first), static_cast<double>(overlap) / static_cast<double>(seconds));
    }
  }

  int64_t width = 1;
  int64_t first;
  int64_t count;
};

void add_timeline(Json& page, const HistorySource& source, Window window, const Buckets& buckets) {
  std::vector<std::array<double, 5>> sums(buckets.count);
  page["starts"] = Json::array();
  source.for_each_timeline_row(window, [&](const TimelineRow& frame) {
    if (frame.values[kTimelineServerStarts] != 0 && page["starts"].size() < 1000)
      page["starts"].push_back(to_unix(frame.at()));
    const std::array<uint64_t, 5> values{static_cast<uint64_t>(frame.seconds),
                                         frame.values[kTimelineOverflows], frame.values[kTimelineConnects],
                                         frame.values[kTimelineExits],
                                         frame.values[kTimelineUncountedSeconds]};
    buckets.spread(frame.second, frame.seconds, [&](size_t bucket, double share) {
      for (size_t i = 0; i < values.size(); ++i) sums[bucket][i] += share * static_cast<double>(values[i]);
    });
  });
  page["buckets"] = Json::array();
  for (const auto& [seconds, overflows, connects, exits, uncounted] : sums)
    page["buckets"].push_back({{"seconds", std::llround(seconds)},
                               {"overflows", uncounted > 0 ? Json() : Json(overflows)},
                               {"connects", connects},
                               {"exits", exits}});
}

// Numbers the names with the most time from 0, and gives all others the number after those.
struct Ranking {
  template <class Name>
  Ranking(const Samples& samples, const std::vector<uint64_t>& ms_by_kind, size_t most, Name name_of) {
    std::map<std::string, uint64_t> totals;
    std::vector<std::string> by_kind;
    for (size_t i = 0; i < ms_by_kind.size(); ++i)
      totals[by_kind.emplace_back(name_of(samples.groups[i]))] += ms_by_kind[i];
    totals.erase("(other)");
    for (const auto& [name, ms] : totals) names.push_back(name);
    std::stable_sort(names.begin(), names.end(),
                     [&](const std::string& a, const std::string& b) { return totals[a] > totals[b]; });
    names.resize(std::min(names.size(), most));
    for (const std::string& name : by_kind)
      numbers.push_back(std::find(names.begin(), names.end(), name) - names.begin());
    names.emplace_back("(other)");
  }

  std::vector<std::string> names;
  std::vector<size_t> numbers;  // by kind
};

void add_samples(Json& page, const Samples& samples, const Buckets& buckets) {
  std::vector<uint64_t> ms_by_kind(samples.groups.size());
  for (const auto& sample : samples.samples) ms_by_kind[sample.group_index] += sample.ms;
  const Ranking waits(samples, ms_by_kind, kMostWaits, describe_wait);
  const Ranking queries(samples, ms_by_kind, kMostQueries, describe_query);
  page["waits"] = waits.names;
  page["queries"] = queries.names;

  using Cell = std::pair<size_t, size_t>;  // a query and a wait
  std::vector<std::map<Cell, double>> cells(buckets.count);
  for (const auto& sample : samples.samples) {
    buckets.spread(sample.second, std::max<int64_t>(sample.seconds, 1), [&](size_t bucket, double share) {
      cells[bucket][{queries.numbers[sample.group_index], waits.numbers[sample.group_index]}] +=
          share * static_cast<double>(sample.ms);
    });
  }
  for (size_t bucket = 0; bucket < cells.size(); ++bucket) {
    std::vector<std::pair<Cell, double>> ranked(cells[bucket].begin(), cells[bucket].end());
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    std::map<Cell, double> kept;
    for (size_t i = 0; i < ranked.size(); ++i)
      kept[{i < kMostCellsOfBucket ? ranked[i].first.first : queries.names.size() - 1,
            ranked[i].first.second}] += ranked[i].second;
    Json& list = page["buckets"][bucket]["cells"] = Json::array();
    for (const auto& [cell, ms] : kept) list.push_back({cell.first, cell.second, std::llround(ms)});
  }
}

// When most had gathered behind it: just before the longest wait for it ended.
Timestamp worst_moment(const HistorySource& source, const DecodedEpisode& root, Window window) {
  const Window its{std::max(root.began, window.since),
                   std::min(root.ended != 0 ? root.ended : window.until, window.until)};
  std::pair<int64_t, Timestamp> longest{0, its.since};
  const Window last_hour{std::max(its.since, its.until - 3600 * kMicrosPerSecond), its.until};
  for (const DecodedEpisode& waiter : source.episodes(last_hour, EpisodeFilter::kAll)) {
    const Timestamp end = std::min(waiter.ended != 0 ? waiter.ended : its.until, its.until);
    bool waits_for_root = false;
    waiter.for_each_holder([&](int32_t pid) {
      if (pid == root.pid) waits_for_root = true;
    });
    if (waits_for_root)
      longest = std::max(longest,
                         {end - waiter.began, std::max({end - kLongWaitTime / 3, waiter.began, its.since})});
  }
  return longest.second;
}

void add_trees(Json& page, const HistorySource& source, Window window) {
  const EpisodeList blockers = source.episodes(window, EpisodeFilter::kOnlyBlockers);
  std::vector<std::reference_wrapper<const DecodedEpisode>> roots;
  for (const DecodedEpisode& blocker : blockers)
    if (blocker.waits_for.empty()) roots.emplace_back(blocker);
  const auto end_of = [&](const DecodedEpisode& episode) {
    return episode.ended != 0 ? episode.ended : window.until;
  };
  const auto harm = [&](const DecodedEpisode& e) {
    return static_cast<double>(end_of(e) - e.began) * e.blocks;
  };
  std::stable_sort(roots.begin(), roots.end(),
                   [&](const DecodedEpisode& a, const DecodedEpisode& b) { return harm(a) > harm(b); });
  page["is_thinned"] = blockers.is_incomplete;
  page["unshown_trees"] = roots.size() - std::min(roots.size(), kMostTrees);
  if (roots.size() > kMostTrees) roots.erase(roots.begin() + kMostTrees, roots.end());

  ListingOptions narrow;
  narrow.layout = {160};
  std::map<std::string, Timestamp> shown;
  page["trees"] = Json::array();
  for (const DecodedEpisode& root : roots) {
    const Timestamp time = worst_moment(source, root, window);
    const EpisodeList episodes = source.episodes({time, time + 1}, EpisodeFilter::kAll);
    std::string text = format_episode_tree(episodes_to_rows(source.server(), episodes, time), narrow, true);
    if (std::count(text.begin(), text.end(), '\n') < 2) continue;
    // Roots that stood at the same time share a picture.
    const auto [same, is_new] = shown.try_emplace(text, time);
    if (!is_new && same->second >= root.began && same->second <= end_of(root)) continue;
    same->second = time;
    if (text.size() > kMostTreeBytes) text = text.substr(0, text.rfind('\n', kMostTreeBytes)) + "\n...";
    page["trees"].push_back({{"at", to_unix(time)},
                             {"began", to_unix(root.began)},
                             {"ended", to_unix(end_of(root))},
                             {"pid", root.pid},
                             {"blocks", root.blocks},
                             {"text", text}});
  }
}

// A recording, or a saved history.
bool holds_history(const std::string& path) {
  std::string start;
  if (std::error_code ignored; std::filesystem::is_regular_file(std::filesystem::u8path(path), ignored))
    std::ifstream(path) >> std::setw(13) >> start;
  return start == "SQLite" || start == "pg_fastpaths";
}

bool write_text(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return !file.fail();
}

// Changing the permissions of an existing file would not shut out a reader who has it open. So the report is
// written to a new private file, which then takes the place of any old one. A device or a pipe is written to.
void write_private_file(const std::string& path, const std::string& text) {
  const auto failure = [&](const std::string& cause) {
    return Failure("cannot write the report {}: {}", path, cause);
  };
  if (const auto found = platform::stat_file(path.c_str()); found && !found->is_regular_file) {
    if (!write_text(path, text)) throw failure(strerror(errno));
    return;
  }
  const std::string target = real_path(path);
  const std::string temporary = fmt::format("{}.{:08x}.tmp", target, std::random_device()());
  if (!platform::create_private_file(temporary.c_str())) throw failure(strerror(errno));
  std::error_code error;
  if (write_text(temporary, text))
    std::filesystem::rename(std::filesystem::u8path(temporary), std::filesystem::u8path(target), error);
  else
    error = {errno, std::generic_category()};
  if (!error) return;
  std::remove(temporary.c_str());
  throw failure(error.message());
}

}  // namespace

ReportOutput write_html_report(const HistorySource& source, const Options& options) {
  if (holds_history(options.target_file))
    throw Failure("the report would overwrite the recording {}", options.target_file);
  const auto [window, warnings] = resolve_window(source, options.since, options.until);
  const Buckets buckets(window);
  const ServerInfo& server = source.server();
  Json page{{"server", server.cluster_name.empty() ? server.data_directory
                                                   : server.cluster_name + ", " + server.data_directory},
            {"first", buckets.first * buckets.width + kUnixSecondsAtTimestampZero},
            {"width", buckets.width},
            {"lacks_query_text", source.lacks_query_text()}};
  add_timeline(page, source, window, buckets);
  const auto resolution = buckets.width % 60 == 0 ? SampleResolution::kByMinute : SampleResolution::kBySecond;
  const Samples samples = source.samples(window, resolution);
  page["advice"] = Json::array();
  for (const HistoryAdvice& row : advise_on_history(source, window, samples, resolution))
    page["advice"].push_back(
        {{"severity", row.severity}, {"kind", row.kind}, {"advice", row.advice}, {"query", row.query}});
  add_samples(page, samples, buckets);
  add_trees(page, source, window);

  // Without a "<", no text can end the element that holds it.
  const std::string data = boost::replace_all_copy(dump_json(page), "<", "\\u003c");
  write_private_file(
      options.target_file,
      boost::replace_last_copy(std::string(reinterpret_cast<const char*>(kReportPage)), "@DATA@", data));
  return {"", true, warnings};
}

}  // namespace fastpaths

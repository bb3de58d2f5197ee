// Collects the data of the HTML report as JSON, inserts it into the page, and writes the file. page.js
// describes the JSON and draws it. The size of the page is bounded, however long the window is.
//
// The data comes from the server's activity history. Its timeline has a row of totals for each second, or for
// several seconds if they were downsampled. Samples divide a row's time among sample groups, which are
// combinations of statement, client and wait event. An episode is a statement, wait or idle transaction that
// lasted at least a second, or that blocked others.
#include "cli/history/html_report.h"

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "advice/all_advice.h"
#include "advice/blame_causes.h"
#include "cli/history/advice_report.h"
#include "cli/history/at_report.h"
#include "cli/history/requested_time.h"
#include "cli/history/top_report.h"
#include "cli/reports/json.h"
#include "cli/source/recording_database.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMaxBuckets = 1100;  // time steps in a chart
constexpr size_t kMaxServerStarts = 1000;
constexpr size_t kMaxNamedWaits = 8;  // page.js has a color for each
constexpr size_t kMaxNamedQueries = 200;
constexpr size_t kMaxCellsPerBucket = 80;  // combinations of statement and wait in one time step
constexpr size_t kMaxAdviceRows = 50;
constexpr size_t kMaxTrees = 40;  // trees of blocked processes
constexpr size_t kMaxTreeBytes = 8000;
constexpr size_t kTreeScreenWidth = 160;

int64_t to_unix_seconds(Timestamp time) { return time / kMicrosPerSecond + kUnixSecondsAtTimestampZero; }

// ---- The charts ----

// Divides the window into buckets of equal width, which are the time steps of the charts. All times are in
// seconds since 2000, as in a TimelineRow.
struct Buckets {
  explicit Buckets(Window window) {
    width = choose_width((window.until - window.since) / kMicrosPerSecond);
    const int64_t first_bucket = window.since / kMicrosPerSecond / width;
    start = first_bucket * width;
    const bool is_history_empty = window.until == 0;
    const int64_t last_second = (window.until - 1) / kMicrosPerSecond;
    const int64_t last_bucket = last_second / width;
    count = is_history_empty ? 0 : last_bucket - first_bucket + 1;
  }

  // Returns the smallest round width at which kMaxBuckets buckets cover the window.
  static int64_t choose_width(int64_t window_seconds) {
    for (const int64_t seconds : {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800}) {
      if (seconds * kMaxBuckets >= window_seconds) return seconds;
    }
    int64_t seconds = 3600;
    while (seconds * kMaxBuckets < window_seconds) seconds *= 2;
    return seconds;
  }

  // Calls visit(index, share) for each bucket that overlaps the period of `length` seconds from `since`.
  // `share` is the fraction of the period that lies in the bucket.
  template <class Visit>
  void for_each_overlapping(int64_t since, int64_t length, Visit visit) const {
    const int64_t until = since + length;
    for (int64_t i = std::max<int64_t>(since - start, 0) / width; i < count; ++i) {
      const int64_t bucket_start = start + i * width;
      if (bucket_start >= until) break;
      const int64_t overlap = std::min(bucket_start + width, until) - std::max(bucket_start, since);
      visit(static_cast<size_t>(i), static_cast<double>(overlap) / static_cast<double>(length));
    }
  }

  int64_t width;
  int64_t start;  // of the first bucket; a multiple of `width`
  int64_t count;
};

// The sums are fractional because a downsampled timeline row is divided among the buckets that it overlaps.
struct BucketTotals {
  double sampled_seconds = 0;
  double uncounted_seconds = 0;  // seconds in which the server could not count lock requests
  double overflows = 0;          // lock requests that found no free fast-path slot
  double connects = 0;
  double exits = 0;
};

// Adds "starts" and "buckets" to the page's data.
void add_timeline(Json& data, const HistorySource& source, Window window, const Buckets& buckets) {
  std::vector<int64_t> server_starts;
  std::vector<BucketTotals> totals_by_bucket(buckets.count);
  source.for_each_timeline_row(window, [&](const TimelineRow& row) {
    if (row.values[kTimelineServerStarts] != 0 && server_starts.size() < kMaxServerStarts)
      server_starts.push_back(to_unix_seconds(row.start()));
    buckets.for_each_overlapping(row.start_second, row.duration_seconds, [&](size_t bucket, double share) {
      BucketTotals& totals = totals_by_bucket[bucket];
      totals.sampled_seconds += share * static_cast<double>(row.duration_seconds);
      totals.uncounted_seconds += share * static_cast<double>(row.values[kTimelineUncountedSeconds]);
      totals.overflows += share * static_cast<double>(row.values[kTimelineOverflows]);
      totals.connects += share * static_cast<double>(row.values[kTimelineConnects]);
      totals.exits += share * static_cast<double>(row.values[kTimelineExits]);
    });
  });

  data["starts"] = server_starts;
  data["buckets"] = Json::array();
  for (const BucketTotals& totals : totals_by_bucket) {
    const Json overflows = totals.uncounted_seconds > 0 ? Json(nullptr) : Json(totals.overflows);
    data["buckets"].push_back({{"seconds", std::llround(totals.sampled_seconds)},
                               {"overflows", overflows},
                               {"connects", totals.connects},
                               {"exits", totals.exits}});
  }
}

// ---- Time by statement and wait ----

// The statements or the waits that took the most time.
struct Ranking {
  std::vector<std::string> labels;     // the most time first, and then kOtherLabel for all remaining groups
  std::vector<size_t> label_of_group;  // for each sample group, an index into `labels`
};

// Sums the time of the sample groups by the label that describe() gives them.
Ranking rank_by_time(const Samples& samples, std::string (*describe)(const DecodedSampleGroup&),
                     size_t max_labels) {
  const std::vector<uint64_t> ms_by_group = sum_ms_by_group(samples);
  std::vector<std::string> group_labels;
  std::map<std::string, uint64_t> ms_by_label;
  for (size_t i = 0; i < samples.groups.size(); ++i) {
    group_labels.push_back(describe(samples.groups[i]));
    ms_by_label[group_labels.back()] += ms_by_group[i];
  }
  // kOtherLabel is not ranked, because it always comes last.
  ms_by_label.erase(kOtherLabel);

  Ranking ranking;
  std::vector<std::string>& labels = ranking.labels;
  for (const auto& [label, ms] : ms_by_label) labels.push_back(label);
  std::stable_sort(labels.begin(), labels.end(), [&](const std::string& a, const std::string& b) {
    return ms_by_label[a] > ms_by_label[b];
  });
  if (labels.size() > max_labels) labels.resize(max_labels);

  // A label that is not found gets the index after the last, which is where kOtherLabel goes.
  for (const std::string& label : group_labels)
    ranking.label_of_group.push_back(std::find(labels.begin(), labels.end(), label) - labels.begin());
  labels.emplace_back(kOtherLabel);
  return ranking;
}

// A cell is the time that one statement spent in one wait during one bucket.
struct CellKey {
  size_t query;  // an index into the labels of the statements
  size_t wait;   // an index into the labels of the waits

  bool operator<(const CellKey& other) const {
    return std::tie(query, wait) < std::tie(other.query, other.wait);
  }
};
using MsByCell = std::map<CellKey, double>;

// Keeps the largest cells of a bucket. The remaining cells are merged into one cell for each wait, under the
// statement `other_query`, which is the index of kOtherLabel.
MsByCell merge_small_cells(const MsByCell& cells, size_t other_query) {
  std::vector<std::pair<CellKey, double>> largest_first(cells.begin(), cells.end());
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  MsByCell merged;
  for (size_t i = 0; i < largest_first.size(); ++i) {
    auto [key, ms] = largest_first[i];
    if (i >= kMaxCellsPerBucket) key.query = other_query;
    merged[key] += ms;
  }
  return merged;
}

// Adds "waits" and "queries" to the page's data, and "cells" and "blocked_ms" to each of the buckets from
// add_timeline().
void add_samples(Json& data, const Samples& samples, const Buckets& buckets) {
  const Ranking waits = rank_by_time(samples, describe_wait, kMaxNamedWaits);
  const Ranking queries = rank_by_time(samples, describe_query, kMaxNamedQueries);
  data["waits"] = waits.labels;
  data["queries"] = queries.labels;

  std::vector<MsByCell> cells_by_bucket(buckets.count);
  std::vector<double> blocked_ms_by_bucket(buckets.count);
  for (const Samples::Sample& sample : samples.samples) {
    const DecodedSampleGroup& group = samples.groups[sample.group_index];
    const bool is_blocked = is_blocked_wait(group.wait_event_type, group.wait_event);
    const CellKey key{queries.label_of_group[sample.group_index], waits.label_of_group[sample.group_index]};
    const int64_t length = std::max<int64_t>(sample.duration_seconds, 1);
    buckets.for_each_overlapping(sample.start_second, length, [&](size_t bucket, double share) {
      cells_by_bucket[bucket][key] += share * static_cast<double>(sample.ms);
      if (is_blocked) blocked_ms_by_bucket[bucket] += share * static_cast<double>(sample.ms);
    });
  }

  const size_t other_query = queries.labels.size() - 1;
  for (size_t i = 0; i < cells_by_bucket.size(); ++i) {
    Json cells = Json::array();
    for (const auto& [key, ms] : merge_small_cells(cells_by_bucket[i], other_query))
      cells.push_back({key.query, key.wait, std::llround(ms)});
    data["buckets"][i]["cells"] = std::move(cells);
    data["buckets"][i]["blocked_ms"] = std::llround(blocked_ms_by_bucket[i]);
  }
}

// ---- Blocker trees ----

// An episode that is still open is taken to end with the window.
Timestamp end_of_episode(const DecodedEpisode& episode, Window window) {
  return episode.ended != 0 ? episode.ended : window.until;
}

// Returns the root blockers, which blocked others but were not blocked themselves. They are sorted by their
// duration times the number of processes that they blocked, highest first.
std::vector<const DecodedEpisode*> rank_root_blockers(const EpisodeList& blockers, Window window) {
  std::vector<const DecodedEpisode*> roots;
  for (const DecodedEpisode& blocker : blockers) {
    if (blocker.waits_for.empty()) roots.push_back(&blocker);
  }
  const auto cost = [&](const DecodedEpisode* root) {
    return static_cast<double>(end_of_episode(*root, window) - root->began) * root->max_blocked_count;
  };
  std::stable_sort(roots.begin(), roots.end(),
                   [&](const DecodedEpisode* a, const DecodedEpisode* b) { return cost(a) > cost(b); });
  return roots;
}

bool is_blocked_by(const DecodedEpisode& episode, int32_t pid) {
  bool is_found = false;
  episode.for_each_blocker([&](int32_t blocker_pid) {
    if (blocker_pid == pid) is_found = true;
  });
  return is_found;
}

// Chooses the time for which the tree of a root blocker is shown. A lock queue is usually longest just before
// the lock is released. So we find the process that waited longest for this blocker, and choose a time
// shortly before its wait ended. Only the blocker's last hour is searched, which limits the number of
// episodes that are read.
Timestamp choose_time_of_tree(const HistorySource& source, const DecodedEpisode& root, Window window) {
  constexpr int64_t kHour = 3600 * kMicrosPerSecond;
  constexpr int64_t kMarginBeforeEnd = kLongWaitTime / 3;
  const Timestamp since = std::max(root.began, window.since);
  const Timestamp until = std::min(end_of_episode(root, window), window.until);
  const Window last_hour{std::max(since, until - kHour), until};

  int64_t longest_wait = 0;
  Timestamp chosen_time = since;
  for (const DecodedEpisode& waiter : source.episodes(last_hour, EpisodeFilter::kAll)) {
    if (!is_blocked_by(waiter, root.pid)) continue;
    const Timestamp wait_end = std::min(end_of_episode(waiter, window), until);
    const int64_t wait_length = wait_end - waiter.began;
    const Timestamp time = std::max({wait_end - kMarginBeforeEnd, waiter.began, since});
    // Of two equally long waits, the later is chosen.
    if (std::tie(wait_length, time) > std::tie(longest_wait, chosen_time)) {
      longest_wait = wait_length;
      chosen_time = time;
    }
  }
  return chosen_time;
}

// Returns the text that --at with --blockers would print for that time, or nothing if no process is known to
// have been blocked then. A tree that is too large is truncated at the end of a line.
std::optional<std::string> format_tree_at(const HistorySource& source, Timestamp time) {
  ListingOptions listing;
  listing.layout.screen_width = kTreeScreenWidth;
  const ReportOutput output = report_blockers_at(source, time, listing, /*collapses_waiters=*/true);
  const std::string& tree = output.text;
  if (!output.has_matches) return std::nullopt;
  return tree.size() <= kMaxTreeBytes ? tree : tree.substr(0, tree.rfind('\n', kMaxTreeBytes)) + "\n...";
}

// A prepared transaction and the root of a queue of short waits are no episodes. So each cause of the blame
// that has no tree yet gets one.
void add_trees_of_causes(Json& trees, const HistorySource& source, const AdviceContext& context) {
  for (const BlameCause& cause : find_blame_causes(context)) {
    if (trees.size() >= kMaxTrees || cause.roots.empty() || cause.lost.ms < kLongMs) continue;
    const auto is_during_cause = [&](const Json& tree) {
      return cause.lost.periods.overlaps({tree["at"].get<int64_t>() - kUnixSecondsAtTimestampZero, 1});
    };
    if (std::any_of(trees.begin(), trees.end(), is_during_cause)) continue;
    const BlamedRoot& root = cause.roots.front();
    const std::optional<std::string> tree = format_tree_at(source, root.last_seen());
    if (!tree) continue;
    trees.push_back({{"at", to_unix_seconds(root.last_seen())},
                     {"began", to_unix_seconds(cause.lost.periods.first())},
                     {"ended", to_unix_seconds(cause.lost.periods.last())},
                     {"pid", nullptr},
                     {"blocks", root.maxima[kMostWaiters]},
                     {"text", *tree}});
  }
}

// Adds "trees" to the page's data, and two members that say whether any trees are missing.
void add_trees(Json& data, const HistorySource& source, Window window) {
  const EpisodeList blockers = source.episodes(window, EpisodeFilter::kOnlyBlockers);
  std::vector<const DecodedEpisode*> roots = rank_root_blockers(blockers, window);
  const size_t shown_count = std::min(roots.size(), kMaxTrees);
  data["lacks_episodes"] = blockers.is_incomplete;
  data["omitted_trees"] = roots.size() - shown_count;
  roots.resize(shown_count);

  std::map<std::string, Timestamp> time_by_shown_tree;
  data["trees"] = Json::array();
  for (const DecodedEpisode* root : roots) {
    const Timestamp root_end = end_of_episode(*root, window);
    const Timestamp time = choose_time_of_tree(source, *root, window);
    const std::optional<std::string> found_tree = format_tree_at(source, time);
    if (!found_tree) continue;
    const std::string& tree = *found_tree;

    // A tree shows all root blockers of its time, so two roots can produce the same text. The text is not
    // repeated if it was shown for a time at which this root was in progress too.
    const auto shown = time_by_shown_tree.find(tree);
    const bool was_shown_during_this_root =
        shown != time_by_shown_tree.end() && shown->second >= root->began && shown->second <= root_end;
    if (was_shown_during_this_root) continue;
    time_by_shown_tree[tree] = time;

    data["trees"].push_back({{"at", to_unix_seconds(time)},
                             {"began", to_unix_seconds(root->began)},
                             {"ended", to_unix_seconds(root_end)},
                             {"pid", root->pid},
                             {"blocks", root->max_blocked_count},
                             {"text", tree}});
  }
}

// ---- The whole page ----

Json collect_page_data(const HistorySource& source, Window window, const Options& options) {
  const ServerInfo& server = source.server();
  const Buckets buckets(window);
  Json data;
  data["server"] = server.cluster_name.empty() ? server.data_directory
                                               : server.cluster_name + ", " + server.data_directory;
  data["first"] = buckets.start + kUnixSecondsAtTimestampZero;
  data["width"] = buckets.width;
  data["lacks_query_text"] = source.uses_query_labels();
  add_timeline(data, source, window, buckets);

  const bool are_buckets_whole_minutes = buckets.width % 60 == 0;
  const auto resolution =
      are_buckets_whole_minutes ? SampleResolution::kByMinute : SampleResolution::kBySecond;
  add_samples(data, source.samples(window, resolution), buckets);
  add_trees(data, source, window);

  const AdviceInput input = read_advice_input(source, window, options);
  ToolAdviceReader reader(source);
  AdviceRows advice = advise(input, reader);
  if (advice.size() > kMaxAdviceRows) advice.erase(advice.begin() + kMaxAdviceRows, advice.end());
  data["advice"] = advice_json(advice, source.uses_query_labels());
  data["blind_spots"] = Json::array();
  for (const char* blind_spot : list_blind_spots(input.data)) data["blind_spots"].push_back(blind_spot);
  add_trees_of_causes(data["trees"], source, AdviceContext(input, reader));
  return data;
}

std::string render_page(const Json& data) {
  // The JSON goes into a <script> element. Every "<" is escaped, so that no statement can close the element.
  const std::string json = boost::replace_all_copy(dump_json(data), "<", "\\u003c");
  const std::string page = reinterpret_cast<const char*>(kReportPage);
  return boost::replace_last_copy(page, "@DATA@", json);
}

// ---- Writing the file ----

// Whether the file begins like the SQLite file of --record, or like the history that a server saves at
// shutdown.
bool is_history_file(const std::string& path) {
  constexpr int kMaxFirstWordBytes = sizeof "pg_fastpaths";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(std::filesystem::u8path(path), ignored)) return false;
  std::string first_word;
  std::ifstream(path) >> std::setw(kMaxFirstWordBytes) >> first_word;
  return first_word == "SQLite" || first_word == "pg_fastpaths";
}

// Returns false on failure, and then errno has the cause.
bool write_file(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return !file.fail();
}

// Only the owner may read a report. Changing the permissions of an existing file would not stop a reader who
// already has it open. So the text goes to a private temporary file, which is then renamed. A device or a
// pipe is written to directly.
void write_private_file(const std::string& path, const std::string& text) {
  const auto write_failure = [&](const std::string& cause) {
    return Failure("cannot write the report {}: {}", path, cause);
  };
  const std::optional<platform::FileInfo> existing_file = platform::stat_file(path.c_str());
  if (existing_file && !existing_file->is_regular_file) {
    if (!write_file(path, text)) throw write_failure(strerror(errno));
    return;
  }

  const std::string target = real_path(path);
  std::random_device random_number;
  const std::string temporary = fmt::format("{}.{:08x}.tmp", target, random_number());
  if (!platform::create_private_file(temporary.c_str())) throw write_failure(strerror(errno));
  std::error_code error;
  if (write_file(temporary, text)) {
    std::filesystem::rename(std::filesystem::u8path(temporary), std::filesystem::u8path(target), error);
  } else {
    error.assign(errno, std::generic_category());
  }
  if (error) {
    std::remove(temporary.c_str());
    throw write_failure(error.message());
  }
}

}  // namespace

ReportOutput write_html_report(const HistorySource& source, const Options& options) {
  if (is_history_file(options.target_file))
    throw Failure("the report would overwrite the recording {}", options.target_file);
  const auto [window, warnings] = resolve_window(source, options.since, options.until);
  write_private_file(options.target_file, render_page(collect_page_data(source, window, options)));
  return {/*text=*/"", /*has_matches=*/true, warnings};
}

}  // namespace fastpaths

// See top.h.
#include "cli/history/top_report.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/history/requested_time.h"
#include "cli/reports/json.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kRest = "(other)";

bool is_rest(const DecodedSampleGroup& sample_group) {
  return sample_group.backend_type.empty() && sample_group.key.userid == 0;
}
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

struct Grouping {
  std::string_view names;
  const char* header;
  std::string (*key)(const DecodedSampleGroup&);
  std::string (*text)(const DecodedSampleGroup&);
  void (*add_json)(const DecodedSampleGroup&, Json&);
};

template <std::string DecodedSampleGroup::*Member>
std::string text_of(const DecodedSampleGroup& sample_group) {
  return is_rest(sample_group) ? kRest : (sample_group.*Member).empty() ? "-" : sample_group.*Member;
}

template <std::string DecodedSampleGroup::*Member>
std::string key_of(const DecodedSampleGroup& sample_group) {
  return (is_rest(sample_group) ? "-" : "+") + sample_group.*Member;
}

// Roles can have different texts for one query id. Each role's time goes under its own.
std::string key_of_query(const DecodedSampleGroup& sample_group) {
  return sample_group.key.query != 0 ? fmt::format("{} {}", sample_group.key.query, sample_group.query)
                                     : sample_group.backend_type;
}

// In the order of their columns.
const std::array<Grouping, 5> kGroupings{{
    {" db datname database ", "DB", key_of<&DecodedSampleGroup::datname>,
     text_of<&DecodedSampleGroup::datname>,
     [](const DecodedSampleGroup& sample_group, Json& json) {
       json["datname"] = or_null(sample_group.datname);
     }},
    {" role usename user ", "ROLE", key_of<&DecodedSampleGroup::usename>,
     text_of<&DecodedSampleGroup::usename>,
     [](const DecodedSampleGroup& sample_group, Json& json) {
       json["usename"] = or_null(sample_group.usename);
     }},
    {" app application_name ", "APP", key_of<&DecodedSampleGroup::application_name>,
     text_of<&DecodedSampleGroup::application_name>,
     [](const DecodedSampleGroup& sample_group, Json& json) {
       json["application_name"] = or_null(sample_group.application_name);
     }},
    {" wait wait_event ", "WAIT", describe_wait, describe_wait,
     [](const DecodedSampleGroup& sample_group, Json& json) {
       json["wait_event_type"] =
           is_rest(sample_group) ? Json("Other") : or_null(sample_group.wait_event_type);
       json["wait_event"] = or_null(sample_group.wait_event);
     }},
    {" query ", "QUERY", key_of_query, describe_query,
     [](const DecodedSampleGroup& sample_group, Json& json) {
       json["query_id"] =
           sample_group.query_id != 0 ? Json(static_cast<int64_t>(sample_group.query_id)) : Json();
       json["query"] = or_null(sample_group.query);
       if (!sample_group.query_label.empty()) json["query_label"] = sample_group.query_label;
     }},
}};

std::vector<const Grouping*> parse_groupings(const std::string& list) {
  std::set<const Grouping*> chosen;
  for (const std::string& name : split_list(boost::to_lower_copy(list))) {
    const auto* found = std::find_if(kGroupings.begin(), kGroupings.end(), [&](const Grouping& each) {
      return each.names.find(" " + name + " ") != std::string_view::npos;
    });
    if (found == kGroupings.end())
      throw Failure("cannot group by \"{}\": choose from query, wait, app, db and role", name);
    chosen.insert(found);
  }
  return {chosen.begin(), chosen.end()};
}

struct Group {
  const DecodedSampleGroup* example = nullptr;
  uint64_t ms = 0;
};

// One text can have many query ids: CALL has one for each set of constants. The table does not show ids, so
// there such a statement is one row. A text that lacks its end may stand for several statements.
std::string key_in_table(const Grouping& grouping, const DecodedSampleGroup& sample_group) {
  const bool has_whole_text = !sample_group.query.empty() && !boost::ends_with(sample_group.query, "...");
  return grouping.key == key_of_query && has_whole_text ? " " + sample_group.query
                                                        : grouping.key(sample_group);
}

// The most time first.
std::vector<Group> add_up(const Samples& samples, const std::vector<const Grouping*>& groupings,
                          bool is_for_json) {
  std::vector<uint64_t> by_kind(samples.groups.size());
  for (const auto& sample : samples.samples) by_kind[sample.group_index] += sample.ms;
  std::map<Cells, Group> by_key;
  for (size_t i = 0; i < by_kind.size(); ++i) {
    const DecodedSampleGroup& sample_group = samples.groups[i];
    Cells key;
    for (const Grouping* grouping : groupings)
      key.push_back(is_for_json ? grouping->key(sample_group) : key_in_table(*grouping, sample_group));
    Group& group = by_key[key];
    group.example = &sample_group;
    group.ms += by_kind[i];
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) groups.push_back(group);
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) { return a.ms > b.ms; });
  return groups;
}

}  // namespace

std::string describe_query(const DecodedSampleGroup& sample_group) {
  if (!sample_group.query.empty()) return to_single_line(sample_group.query);
  if (sample_group.key.query != 0) return statement_label(sample_group.query_id, sample_group.key.query);
  return is_rest(sample_group)
             ? kRest
             : fmt::format("({})", sample_group.backend_type == kClientBackend ? "unknown"
                                                                               : sample_group.backend_type);
}

std::string describe_wait(const DecodedSampleGroup& sample_group) {
  return is_rest(sample_group)             ? kRest
         : sample_group.wait_event.empty() ? "CPU"
                                           : sample_group.wait_event_type + ":" + sample_group.wait_event;
}

ReportOutput report_top(const HistorySource& source, const Options& options) {
  const std::vector<const Grouping*> groupings =
      parse_groupings(options.group_by.empty() ? "query" : options.group_by);
  auto [window, warnings] = resolve_window(source, options.since, options.until);
  const Samples samples = source.samples(window, SampleResolution::kByMinute);
  const std::vector<Group> groups = add_up(samples, groupings, options.json);
  Window covered{kLatestTime, 0};
  int64_t seconds = 0;
  source.for_each_timeline_row(window, [&](const TimelineRow& frame) {
    covered = {std::min(covered.since, frame.at()), std::max(covered.until, frame.end())};
    seconds += frame.seconds;
  });
  if (seconds > 0 &&
      (window.since - covered.since >= kMicrosPerSecond || covered.until - window.until >= kMicrosPerSecond))
    warnings.push_back("that time has been folded, so this runs " + describe_window(covered));

  if (options.json) {
    Json array = Json::array();
    for (const Group& group : groups) {
      Json& object = array.emplace_back(Json::object());
      for (const Grouping* grouping : groupings) grouping->add_json(*group.example, object);
      object["backend_ms"] = group.ms;
    }
    return {dump_json(array), !groups.empty(), warnings};
  }

  double total = 0;
  for (const Group& group : groups) total += static_cast<double>(group.ms);
  std::vector<Heading> headings{{"SECONDS", 0, ColumnStyle::kNumber},
                                {"SHARE", 0, ColumnStyle::kNumber},
                                {"BACKENDS", 0, ColumnStyle::kNumber}};
  for (const Grouping* grouping : groupings) headings.push_back({grouping->header, 0, ColumnStyle::kText});
  std::vector<Cells> lines;
  for (const Group& group : groups) {
    const auto ms = static_cast<double>(group.ms);
    Cells& cells =
        lines.emplace_back(Cells{fmt::format("{:.1f}", ms / 1e3), fmt::format("{:.0f}%", 100 * ms / total),
                                 fmt::format("{:.2f}", ms / 1e3 / static_cast<double>(seconds))});
    for (const Grouping* grouping : groupings) cells.push_back(grouping->text(*group.example));
  }
  const TableLayout& layout = options.listing.layout;
  const std::string heading =
      layout.with_header && seconds > 0
          ? fmt::format("{} seconds sampled {}\n\n", seconds, describe_window(covered))
          : "";
  return {heading + format_table(headings, lines, layout), !groups.empty(), warnings};
}

}  // namespace fastpaths

// See top.h.
#include "cli/history/top_report.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/history/requested_time.h"
#include "cli/reports/json.h"
#include "cli/text/encoding.h"
#include "cli/text/statement_text.h"
#include "cli/text/words.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kRest = "(other)";

bool is_rest(const DecodedSampleGroup& kind) { return kind.backend_type.empty() && kind.key.userid == 0; }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

struct Grouping {
  std::string_view names;
  const char* header;
  std::string (*key)(const DecodedSampleGroup&);
  std::string (*text)(const DecodedSampleGroup&);
  void (*add_json)(const DecodedSampleGroup&, Json&);
};

template <std::string DecodedSampleGroup::*Member>
std::string text_of(const DecodedSampleGroup& kind) {
  return is_rest(kind) ? kRest : (kind.*Member).empty() ? "-" : kind.*Member;
}

template <std::string DecodedSampleGroup::*Member>
std::string key_of(const DecodedSampleGroup& kind) {
  return (is_rest(kind) ? "-" : "+") + kind.*Member;
}

// Roles can have different texts for one query id. Each role's time goes under its own.
std::string key_of_query(const DecodedSampleGroup& kind) {
  return kind.key.query != 0 ? fmt::format("{} {}", kind.key.query, kind.query) : kind.backend_type;
}

// In the order of their columns.
const std::array<Grouping, 5> kGroupings{{
    {" db datname database ", "DB", key_of<&DecodedSampleGroup::datname>,
     text_of<&DecodedSampleGroup::datname>,
     [](const DecodedSampleGroup& kind, Json& json) { json["datname"] = or_null(kind.datname); }},
    {" role usename user ", "ROLE", key_of<&DecodedSampleGroup::usename>,
     text_of<&DecodedSampleGroup::usename>,
     [](const DecodedSampleGroup& kind, Json& json) { json["usename"] = or_null(kind.usename); }},
    {" app application_name ", "APP", key_of<&DecodedSampleGroup::application_name>,
     text_of<&DecodedSampleGroup::application_name>,
     [](const DecodedSampleGroup& kind, Json& json) {
       json["application_name"] = or_null(kind.application_name);
     }},
    {" wait wait_event ", "WAIT", describe_wait, describe_wait,
     [](const DecodedSampleGroup& kind, Json& json) {
       json["wait_event_type"] = is_rest(kind) ? Json("Other") : or_null(kind.wait_event_type);
       json["wait_event"] = or_null(kind.wait_event);
     }},
    {" query ", "QUERY", key_of_query, describe_query,
     [](const DecodedSampleGroup& kind, Json& json) {
       json["query_id"] = kind.query_id != 0 ? Json(static_cast<int64_t>(kind.query_id)) : Json();
       json["query"] = or_null(kind.query);
       if (!kind.query_label.empty()) json["query_label"] = kind.query_label;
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
std::string key_in_table(const Grouping& grouping, const DecodedSampleGroup& kind) {
  const bool has_whole_text = !kind.query.empty() && !boost::ends_with(kind.query, "...");
  return grouping.key == key_of_query && has_whole_text ? " " + kind.query : grouping.key(kind);
}

// The most time first.
std::vector<Group> add_up(const Samples& samples, const std::vector<const Grouping*>& groupings,
                          bool is_for_json) {
  std::vector<uint64_t> by_kind(samples.kinds.size());
  for (const auto& sample : samples.samples) by_kind[sample.kind] += sample.ms;
  std::map<Cells, Group> by_key;
  for (size_t i = 0; i < by_kind.size(); ++i) {
    const DecodedSampleGroup& kind = samples.kinds[i];
    Cells key;
    for (const Grouping* grouping : groupings)
      key.push_back(is_for_json ? grouping->key(kind) : key_in_table(*grouping, kind));
    Group& group = by_key[key];
    group.example = &kind;
    group.ms += by_kind[i];
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) groups.push_back(group);
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) { return a.ms > b.ms; });
  return groups;
}

}  // namespace

std::string describe_query(const DecodedSampleGroup& kind) {
  if (!kind.query.empty()) return on_one_line(kind.query);
  if (kind.key.query != 0) return statement_label(kind.query_id, kind.key.query);
  return is_rest(kind)
             ? kRest
             : fmt::format("({})", kind.backend_type == kClientBackend ? "unknown" : kind.backend_type);
}

std::string describe_wait(const DecodedSampleGroup& kind) {
  return is_rest(kind)             ? kRest
         : kind.wait_event.empty() ? "CPU"
                                   : kind.wait_event_type + ":" + kind.wait_event;
}

Output report_top(const HistorySource& source, const Request& request) {
  const std::vector<const Grouping*> groupings = parse_groupings(request.by.empty() ? "query" : request.by);
  auto [window, caveats] = resolve_window(source, request.since, request.until);
  const Samples samples = source.samples(window, HistorySource::kByMinute);
  const std::vector<Group> groups = add_up(samples, groupings, request.json);
  Window covered{kLatestTime, 0};
  int64_t seconds = 0;
  source.for_each_timeline_row(window, [&](const TimelineRow& frame) {
    covered = {std::min(covered.since, frame.at()), std::max(covered.until, frame.end())};
    seconds += frame.seconds;
  });
  if (seconds > 0 &&
      (window.since - covered.since >= kMicrosPerSecond || covered.until - window.until >= kMicrosPerSecond))
    caveats.push_back("that time has been folded, so this runs " + describe_window(covered));

  if (request.json) {
    Json array = Json::array();
    for (const Group& group : groups) {
      Json& object = array.emplace_back(Json::object());
      for (const Grouping* grouping : groupings) grouping->add_json(*group.example, object);
      object["backend_ms"] = group.ms;
    }
    return {dump_json(array), !groups.empty(), caveats};
  }

  double total = 0;
  for (const Group& group : groups) total += static_cast<double>(group.ms);
  std::vector<Heading> headings{
      {"SECONDS", 0, Style::kNumber}, {"SHARE", 0, Style::kNumber}, {"BACKENDS", 0, Style::kNumber}};
  for (const Grouping* grouping : groupings) headings.push_back({grouping->header, 0, Style::kText});
  std::vector<Cells> lines;
  for (const Group& group : groups) {
    const auto ms = static_cast<double>(group.ms);
    Cells& cells =
        lines.emplace_back(Cells{fmt::format("{:.1f}", ms / 1e3), fmt::format("{:.0f}%", 100 * ms / total),
                                 fmt::format("{:.2f}", ms / 1e3 / static_cast<double>(seconds))});
    for (const Grouping* grouping : groupings) cells.push_back(grouping->text(*group.example));
  }
  const TableLayout& layout = request.listing.layout;
  const std::string heading =
      layout.with_header && seconds > 0
          ? fmt::format("{} seconds sampled {}\n\n", seconds, describe_window(covered))
          : "";
  return {heading + format_table(headings, lines, layout), !groups.empty(), caveats};
}

}  // namespace fastpaths

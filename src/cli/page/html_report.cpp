// Collects the data of the HTML report as JSON, inserts it into the page, and writes the file. data.js
// describes the JSON, and the other scripts of this folder draw it.
#include "cli/page/html_report.h"

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <random>

#include "advice/all_advice.h"
#include "cli/history/advice_report.h"
#include "cli/history/requested_time.h"
#include "cli/page/page_data.h"
#include "cli/source/recording_database.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// ---- The page ----

// Returns the periods that deserve shorter time steps, with those of the worst finding first.
std::vector<RowTime> find_incidents(const AdviceRows& rows) {
  constexpr int64_t kMaxPauseSeconds = 60;
  constexpr size_t kMaxPeriodsPerFinding = 3;
  std::vector<RowTime> incidents;
  for (const Advice& advice : rows) {
    if (advice.severity == Severity::kHarmless) continue;
    const std::vector<RowTime> periods = join_periods(advice.periods.list(), kMaxPauseSeconds);
    for (const RowTime period : longest_periods(periods, kMaxPeriodsPerFinding)) incidents.push_back(period);
  }
  return incidents;
}

PageJson collect_page_data(const HistorySource& source, Window window, const Options& options) {
  PageJson data;
  data["cluster_name"] = json_or_null(source.server().cluster_name);
  data["data_directory"] = source.server().data_directory;
  data["lacks_query_text"] = source.uses_query_labels();
  data["is_empty"] = window.until <= window.since;
  if (window.until <= window.since) return data;

  const AdviceInput advice_input = read_advice_input(source, window, options);
  ToolAdviceReader reader(source);
  const AdviceRows rows = advise(advice_input, reader);
  const AdviceContext context(advice_input, reader);
  const TimeSteps steps(window, find_incidents(rows));
  const PageInput input{source, context, steps};
  add_page_findings(input, rows, data);
  add_page_events(input, data);
  add_page_charts(input, data);
  add_page_statements(input, data);
  add_page_trees(input, data);
  return data;
}

std::string render_page(const PageJson& data) {
  const std::string page = reinterpret_cast<const char*>(kReportPage);
  return boost::replace_first_copy(page, "@DATA@", to_script_text(data));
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

// See options.h.
#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <sstream>

#include "cli/ps/ps_arguments.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

std::string describe_columns() {
  std::string text = "Columns for -o and --sort:";
  for (const bool ours : {false, true}) {
    std::string line = ours ? "  our own: " : "  as in ps:";
    for (const Column& column : all_columns()) {
      if ((column.origin == ColumnOrigin::kPostgres ||
           (column.origin == ColumnOrigin::kKernel && !column.json_key.empty())) != ours)
        continue;
      if (line.size() + column.names.size() > 78) text += "\n" + std::exchange(line, std::string(11, ' '));
      line += fmt::format(" {}", column.names);
    }
    text += "\n" + line;
  }
  return text +
         "\n\nExit status: 0; 1 if no process matched; 2 for a bad call, an unusable board or no server.";
}

void declare_ps_options(CLI::App& app, PsArguments& ps) {
  const auto list = [&](const char* names, Words& words, const char* type, const char* description) {
    app.add_option(names, words, description)->allow_extra_args(false)->type_name(type)->group("As in ps");
  };
  const auto flag = [&](const char* names, auto& value, const char* description) {
    app.add_flag(names, value, description)->group("As in ps");
  };
  flag("-e,-A", ps.select_all, "All of the server's processes");
  list("-p,--pid", ps.pids, "PIDS", "These processes");
  list("--ppid", ps.parents, "PIDS", "The children of these");
  list("-u,-U,--user,--User", ps.users, "USERS", "Those of these operating-system users");
  list("-C", ps.commands, "NAMES", "Those whose program has one of these names");
  flag("-f", ps.full, "Full format");
  list("-o,--format", ps.formats, "LIST", "Columns, each as NAME[:WIDTH][=HEADER]");
  list("--sort", ps.sort_keys, "LIST", "Order, each key as [+|-]NAME");
  flag("--forest", ps.forest, "Children under their postmaster");
  flag("-H", ps.hierarchy, "The same, with plain indentation");
  flag(
      "-h,--no-headers,--no-header,--no-heading,--no-headings,--noheaders,--noheader,--noheading,--"
      "noheadings",
      ps.no_headers, "No header line");
  flag("-w", ps.wide, "Wide output; twice for no limit");
  app.add_option("--width,--cols,--columns", ps.width, "The screen's width")
      ->check(CLI::Range(1, 1 << 20))
      ->group("As in ps");
  app.add_option("BSD", ps.bsd_words,
                 "Process ids, or the letters a x u w f h, and o p k U with a value: aux, axo pid");
}

constexpr const char* kPast = "The past";

std::string not_empty(const std::string& value) { return value.empty() ? "its value is empty" : ""; }

void declare_past_options(CLI::App& app, Options& options) {
  const auto text = [&](const char* name, std::string& value, const char* type, const char* description) {
    app.add_option(name, value, description)->type_name(type)->check(not_empty)->group(kPast);
  };
  text("--at", options.at, "TIME", "What stood still then: 2026-03-01 03:12:45, 03:12, -15m or '15 min ago'");
  text("--since", options.since, "TIME", "The window of --top and --report; by default 15 minutes");
  text("--until", options.until, "TIME", "Its end");
  text("--by", options.group_by, "LIST", "Group --top by query (the default), wait, app, db or role");
  text("--from", options.from_file, "FILE", "Read a recording or a saved history instead of a server");
  text("--keep", options.keep, "TIME", "How long --record keeps the past; 7d for a new recording");
  app.add_option("--max-size", options.max_size, "How large a recording may grow; 1GB for a new one")
      ->transform(CLI::AsSizeValue(false))
      ->option_text("SIZE")
      ->group(kPast);
  app.add_flag("--once", options.once, "With --record, copy what there is and stop")->group(kPast);
}

void declare_own_options(CLI::App& app, Options& options) {
  constexpr const char* kGroup = "Beyond ps";
  std::vector<CLI::Option*> reports;
  const auto report = [&](const char* name, ReportType which, const char* description) {
    CLI::Option* option = app.add_flag_callback(
        name, [&options, which] { options.report = which; }, description);
    for (CLI::Option* other : reports) option->excludes(other);
    reports.push_back(option->group(kGroup));
    return option;
  };
  report("--history", ReportType::kTitleHistory, "Each backend's latest titles, with their durations");
  CLI::Option* blockers =
      report("--blockers,--tree", ReportType::kBlockers, "The tree of who waits for whom");
  CLI::Option* metrics = report("--metrics", ReportType::kMetrics, "Metrics in Prometheus's text format");
  CLI::Option* crash =
      report("--crash", ReportType::kCrash, "The processes that were alive at the last crash");
  const auto file = [&](const char* name, ReportType which, const char* description) {
    const auto choose = [&options, which](const std::string& path) {
      options.report = which;
      options.target_file = path;
    };
    CLI::Option* option = app.add_option_function<std::string>(name, choose, description)->type_name("FILE");
    for (CLI::Option* other : reports) option->excludes(other);
    reports.push_back(option->check(not_empty)->group(kPast));
  };
  report("--top", ReportType::kTop, "Where the time went")->group(kPast);
  file("--report", ReportType::kHtmlReport, "Write one HTML page about the window");
  file("--record", ReportType::kRecord, "Copy the past to an SQLite file, and go on");
  file("--normalize", ReportType::kNormalize, "Take the constants out of the statements in a recording");
  app.add_flag("--json", options.json, "JSON instead of a table")
      ->excludes(metrics)
      ->excludes(blockers)
      ->group(kGroup);
  app.add_flag("--no-query-text", options.no_query_text,
               "Show each statement by its query id, or by a hash of its text")
      ->group(kGroup);
  app.add_flag("--unfold", options.unfold, "With --blockers, a line for each of many like waiters")
      ->group(kGroup);
  app.add_option("--watch", options.watch_seconds,
                 "Repeat, by default every 2 seconds; a live screen on a terminal")
      ->option_text("[SECONDS]")
      ->check(CLI::Range(0.01, 1e6))
      ->excludes(crash)
      ->group(kGroup);
}

}  // namespace

std::optional<Options> parse_options(int argc, const char* const* argv) {
  Options options;
  PsArguments ps;
  CLI::App app("Lists the processes of PostgreSQL servers that preload pg_fastpaths. Needs no connection.",
               "pg_fastps");
  app.set_help_flag("-?,--help", "Show this help");
  app.set_version_flag("-V,--version", "pg_fastps " PG_FASTPATHS_VERSION);
  app.add_option("-D,--pgdata", options.data_directory,
                 "The server's data directory; without it, every server")
      ->envname("PGDATA")
      ->type_name("DIR")
      ->take_last();
  declare_ps_options(app, ps);
  declare_own_options(app, options);
  declare_past_options(app, options);
  app.footer(describe_columns);

  Words last_first;
  for (int i = argc - 1; i > 0; --i) {
    const std::string word = argv[i];
    const bool lacks_interval = word == "--watch" && (i + 1 == argc || !parse_number<double>(argv[i + 1]));
    last_first.push_back(lacks_interval ? "--watch=2" : word.substr(is_bsd_with_dash(word) ? 1 : 0));
  }
  try {
    app.parse(last_first);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    print(text.str());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Failure("{}; see pg_fastps --help", error.what());
  }
  if (std::isnan(options.watch_seconds)) throw Failure("--watch needs a number of seconds");
  options.listing = make_listing_options(ps);
  check_option_combination(options);
  return options;
}

}  // namespace fastpaths

// See options.h.
#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <sstream>

#include "cli/ps/ps_arguments.h"
#include "cli/text/output.h"
#include "cli/text/words.h"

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
  flag("-e,-A", ps.everything, "All of the server's processes");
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

void declare_past_options(CLI::App& app, Request& request) {
  const auto text = [&](const char* name, std::string& value, const char* type, const char* description) {
    app.add_option(name, value, description)->type_name(type)->check(not_empty)->group(kPast);
  };
  text("--at", request.at, "TIME", "What stood still then: 2026-03-01 03:12:45, 03:12, -15m or '15 min ago'");
  text("--since", request.since, "TIME", "The window of --top and --report; by default 15 minutes");
  text("--until", request.until, "TIME", "Its end");
  text("--by", request.by, "LIST", "Group --top by query (the default), wait, app, db or role");
  text("--from", request.recording, "FILE", "Read a recording or a saved history instead of a server");
  text("--keep", request.keep, "TIME", "How long --record keeps the past; 7d for a new recording");
  app.add_option("--max-size", request.max_size, "How large a recording may grow; 1GB for a new one")
      ->transform(CLI::AsSizeValue(false))
      ->option_text("SIZE")
      ->group(kPast);
  app.add_flag("--once", request.once, "With --record, copy what there is and stop")->group(kPast);
}

void declare_own_options(CLI::App& app, Request& request) {
  constexpr const char* kGroup = "Beyond ps";
  std::vector<CLI::Option*> reports;
  const auto report = [&](const char* name, Report which, const char* description) {
    CLI::Option* option = app.add_flag_callback(
        name, [&request, which] { request.report = which; }, description);
    for (CLI::Option* other : reports) option->excludes(other);
    reports.push_back(option->group(kGroup));
    return option;
  };
  report("--history", Report::kTitleHistory, "Each backend's latest titles, with their durations");
  CLI::Option* blockers = report("--blockers,--tree", Report::kBlockers, "The tree of who waits for whom");
  CLI::Option* metrics = report("--metrics", Report::kMetrics, "Metrics in Prometheus's text format");
  CLI::Option* crash = report("--crash", Report::kCrash, "The processes that were alive at the last crash");
  const auto file = [&](const char* name, Report which, const char* description) {
    const auto choose = [&request, which](const std::string& path) {
      request.report = which;
      request.file = path;
    };
    CLI::Option* option = app.add_option_function<std::string>(name, choose, description)->type_name("FILE");
    for (CLI::Option* other : reports) option->excludes(other);
    reports.push_back(option->check(not_empty)->group(kPast));
  };
  report("--top", Report::kTop, "Where the time went")->group(kPast);
  file("--report", Report::kPage, "Write one HTML page about the window");
  file("--record", Report::kRecord, "Copy the past to an SQLite file, and go on");
  file("--normalize", Report::kNormalize, "Take the constants out of the statements in a recording");
  app.add_flag("--json", request.json, "JSON instead of a table")
      ->excludes(metrics)
      ->excludes(blockers)
      ->group(kGroup);
  app.add_flag("--no-query-text", request.no_query_text,
               "Show each statement by its query id, or by a hash of its text")
      ->group(kGroup);
  app.add_flag("--unfold", request.unfold, "With --blockers, a line for each of many like waiters")
      ->group(kGroup);
  app.add_option("--watch", request.watch_seconds,
                 "Repeat, by default every 2 seconds; a live screen on a terminal")
      ->option_text("[SECONDS]")
      ->check(CLI::Range(0.01, 1e6))
      ->excludes(crash)
      ->group(kGroup);
}

}  // namespace

std::optional<Request> parse_options(int argc, const char* const* argv) {
  Request request;
  PsArguments ps;
  CLI::App app("Lists the processes of PostgreSQL servers that preload pg_fastpaths. Needs no connection.",
               "pg_fastps");
  app.set_help_flag("-?,--help", "Show this help");
  app.set_version_flag("-V,--version", "pg_fastps " PG_FASTPATHS_VERSION);
  app.add_option("-D,--pgdata", request.data_directory,
                 "The server's data directory; without it, every server")
      ->envname("PGDATA")
      ->type_name("DIR")
      ->take_last();
  declare_ps_options(app, ps);
  declare_own_options(app, request);
  declare_past_options(app, request);
  app.footer(describe_columns);

  Words last_first;
  for (int i = argc - 1; i > 0; --i) {
    const std::string word = argv[i];
    const bool lacks_interval = word == "--watch" && (i + 1 == argc || !to_number<double>(argv[i + 1]));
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
  if (std::isnan(request.watch_seconds)) throw Failure("--watch needs a number of seconds");
  request.listing = interpret(ps);
  check_combination(request);
  return request;
}

}  // namespace fastpaths

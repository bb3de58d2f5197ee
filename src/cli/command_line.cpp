// Declares the options of pg_fastps and their help texts to the CLI11 library, which parses the command line.
// The bash completion and the tests read the flags and the columns from the output of --help.
#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <sstream>

#include "cli/ps/ps_arguments.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The headings under which --help lists the options.
constexpr const char* kPsGroup = "As in ps";
constexpr const char* kOwnGroup = "Beyond ps";
constexpr const char* kHistoryGroup = "Activity history";

// ---- The end of --help ----

// Whether the column exists only in pg_fastps, and not in ps.
bool is_own_column(const Column& column) {
  return column.origin == ColumnOrigin::kPostgres || column.origin == ColumnOrigin::kKernelNotInPs;
}

// Lists either our own columns or the columns of ps after `label`, on as many lines as they need.
std::string list_column_names(const std::string& label, bool own_columns) {
  constexpr size_t kMaxLineLength = 79;
  std::string finished_lines;
  std::string line = label;
  for (const Column& column : all_columns()) {
    if (is_own_column(column) != own_columns) continue;
    const std::string names = fmt::format(" {}", column.names);
    if (line.size() + names.size() > kMaxLineLength) {
      finished_lines += line + "\n";
      line.assign(label.size(), ' ');
    }
    line += names;
  }
  return finished_lines + line + "\n";
}

std::string help_footer() {
  return "Columns for -o and --sort:\n" + list_column_names("  as in ps:", /*own_columns=*/false) +
         list_column_names("  our own: ", /*own_columns=*/true) +
         "\nExit status: 0 on success, 1 if nothing matched, 2 if the arguments are invalid,\n"
         "the data cannot be read or trusted, or no server is running.";
}

// ---- The options ----

// A validator for CLI11, which returns an error message, or an empty string if the value is valid.
std::string reject_empty_value(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

void declare_ps_options(CLI::App& app, PsArguments& ps) {
  constexpr int kMaxScreenWidth = 1 << 20;
  // A list option takes one argument, and may be repeated.
  const auto add_list = [&](const char* names, Words& lists, const char* value_name, const char* help) {
    app.add_option(names, lists, help)->allow_extra_args(false)->type_name(value_name)->group(kPsGroup);
  };
  const auto add_flag = [&](const char* names, auto& value, const char* help) {
    app.add_flag(names, value, help)->group(kPsGroup);
  };

  add_flag("-e,-A", ps.select_all, "Select all of the server's processes");
  add_list("-p,--pid", ps.pids, "PIDS", "Select by process id");
  add_list("--ppid", ps.parents, "PIDS", "Select by the parent's process id");
  add_list("-u,-U,--user,--User", ps.users, "USERS", "Select by operating-system user");
  add_list("-C", ps.commands, "NAMES", "Select by program name");
  add_flag("-f", ps.full, "Use the full format");
  add_list("-o,--format", ps.formats, "LIST", "Show these columns, each as NAME[:WIDTH][=HEADER]");
  add_list("--sort", ps.sort_keys, "LIST", "Sort by these columns, each as [+|-]NAME");
  add_flag("--forest", ps.forest, "Show the children under their postmaster, as a tree");
  add_flag("-H", ps.hierarchy, "Like --forest, but indent with spaces only");
  add_flag(
      "-h,--no-headers,--no-header,--no-heading,--no-headings,"
      "--noheaders,--noheader,--noheading,--noheadings",
      ps.no_headers, "Leave out the header line");
  add_flag("-w", ps.wide, "Use wide output; give it twice for unlimited width");
  app.add_option("--width,--cols,--columns", ps.width, "Set the screen width")
      ->check(CLI::Range(1, kMaxScreenWidth))
      ->group(kPsGroup);
  // A name without a dash declares the positional arguments.
  app.add_option("BSD", ps.bsd_words,
                 "Process ids, or the BSD-style options of ps, as in aux or axo pid.\n"
                 "The letters are a x u w f h, and o p k U, which take a value");
}

// Declares the options that choose a ReportType.
void declare_report_options(CLI::App& app, Options& options) {
  // Each of these options excludes all the others.
  std::vector<CLI::Option*> declared;
  const auto make_exclusive = [&](CLI::Option* option) {
    for (CLI::Option* other : declared) option->excludes(other);
    declared.push_back(option);
  };
  const auto add_report = [&](const char* names, ReportType type, const char* group, const char* help) {
    const auto choose = [&options, type] { options.report = type; };
    make_exclusive(app.add_flag_callback(names, choose, help)->group(group));
  };
  const auto add_report_with_file = [&](const char* name, ReportType type, const char* help) {
    const auto choose = [&options, type](const std::string& path) {
      options.report = type;
      options.target_file = path;
    };
    CLI::Option* option = app.add_option_function<std::string>(name, choose, help);
    make_exclusive(option->type_name("FILE")->check(reject_empty_value)->group(kHistoryGroup));
  };

  add_report("--history", ReportType::kTitleHistory, kOwnGroup,
             "Show each backend's latest process titles, with their durations");
  add_report("--blockers,--tree", ReportType::kBlockers, kOwnGroup,
             "Show which process blocks which, as a tree");
  add_report("--sessions", ReportType::kSessions, kOwnGroup,
             "Count the connections by application, role, host and state");
  add_report("--metrics", ReportType::kMetrics, kOwnGroup, "Print metrics in Prometheus's text format");
  add_report("--crash", ReportType::kCrash, kOwnGroup,
             "Show the processes that were alive at the last crash");
  add_report("--advice", ReportType::kAdvice, kHistoryGroup,
             "Say what went wrong, who caused it, and what to do");
  add_report("--events", ReportType::kEvents, kHistoryGroup,
             "List the starts, stops, crashes, reloads, DDL and ANALYZE");
  add_report("--top", ReportType::kTop, kHistoryGroup, "Show what the processes spent the most time on");
  add_report_with_file("--report", ReportType::kHtmlReport, "Write an HTML page about a window of time");
  add_report_with_file("--record", ReportType::kRecord,
                       "Copy the activity history to an SQLite file, and keep adding to the file");
  add_report_with_file("--normalize", ReportType::kNormalize,
                       "Remove the constants from the statements in a recording");
}

// Declares the options that change how a report is shown. declare_report_options() must be called first,
// because excludes() looks its options up by name.
void declare_output_options(CLI::App& app, Options& options) {
  constexpr double kMinWatchSeconds = 0.01;
  constexpr double kMaxWatchSeconds = 1e6;
  app.add_flag("--json", options.json, "Print JSON instead of a table")
      ->excludes("--metrics")
      ->excludes("--blockers")
      ->group(kOwnGroup);
  app.add_flag("--no-query-text", options.no_query_text,
               "Show each statement as its query id, or as a hash of its text")
      ->group(kOwnGroup);
  app.add_flag("--unfold", options.unfold, "With --blockers, show each waiter on its own line")
      ->group(kOwnGroup);
  app.add_option("--watch", options.watch_seconds,
                 "Repeat, by default every 2 seconds; on a terminal, show a live screen,\nwhich with --at or "
                 "--from starts in the activity history")
      ->option_text("[SECONDS]")
      ->check(CLI::Range(kMinWatchSeconds, kMaxWatchSeconds))
      ->excludes("--crash")
      ->group(kOwnGroup);
}

void declare_history_options(CLI::App& app, Options& options) {
  const auto add_text = [&](const char* name, std::string& value, const char* value_name, const char* help) {
    app.add_option(name, value, help)->type_name(value_name)->check(reject_empty_value)->group(kHistoryGroup);
  };

  add_text("--at", options.at, "TIME",
           "Show the statements, waits and idle transactions that were under way at TIME,\n"
           "if they lasted at least a second. Also works with --advice, --blockers and --sessions.\n"
           "Examples: '2026-03-01 03:12:45', 03:12, -15m, '15 min ago'");
  add_text(
      "--since", options.since, "TIME",
      "Start the window of --advice, --events, --top or --report at TIME;\nby default it is 15 minutes long");
  add_text("--until", options.until, "TIME", "End the window at TIME");
  add_text("--by", options.group_by, "LIST",
           "Group --top by query (the default), wait, app, db, role,\nblocker or client");
  app.add_flag("--compare", options.compare, "With --top, show what has grown since the window before")
      ->group(kHistoryGroup);
  add_text("--from", options.from_file, "FILE", "Read a recording or a saved history instead of a server");
  add_text("--keep", options.keep, "DURATION",
           "With --record, limit the data's age; the default for a new recording is 7d");
  app.add_option("--max-size", options.max_size,
                 "With --record, limit the file's size; the default for a new recording is 1GB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->option_text("SIZE")
      ->group(kHistoryGroup);
  app.add_flag("--once", options.once, "With --record, copy the existing history and exit")
      ->group(kHistoryGroup);
}

// Returns the arguments in reverse order, as CLI11 takes them. Two forms that CLI11 would misread are
// rewritten: --watch without a number gets its default interval, and a word such as -aux loses its dash.
Words prepare_arguments(int argc, const char* const* argv) {
  Words arguments;
  for (int i = argc - 1; i > 0; --i) {
    const std::string word = argv[i];
    const bool is_followed_by_number = i + 1 < argc && parse_number<double>(argv[i + 1]);
    if (word == "--watch" && !is_followed_by_number)
      arguments.emplace_back("--watch=2");
    else if (is_bsd_with_dash(word))
      arguments.push_back(word.substr(1));
    else
      arguments.push_back(word);
  }
  return arguments;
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
                 "The server's data directory; without it, every server is shown")
      ->envname("PGDATA")
      ->type_name("DIR")
      ->take_last();
  declare_ps_options(app, ps);
  declare_report_options(app, options);
  declare_output_options(app, options);
  declare_history_options(app, options);
  app.footer(help_footer);

  Words arguments = prepare_arguments(argc, argv);
  try {
    app.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    // The text goes through print(), which reports a failed write.
    std::ostringstream text;
    app.exit(help_or_version, text);
    print(text.str());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Failure("{}; see pg_fastps --help", error.what());
  }

  // The range check of --watch lets "nan" through.
  if (std::isnan(options.watch_seconds)) throw Failure("--watch needs a number of seconds");
  options.listing = make_listing_options(ps);
  check_option_combination(options);
  return options;
}

}  // namespace fastpaths

// See options.h.
#include "cli/options.h"

#include <fnmatch.h>
#include <pwd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <sstream>

#include "cli/text/terminal.h"
#include "cli/text/words.h"

namespace fastpaths {
namespace {

using Words = std::vector<std::string>;

// The options of ps, as they were spelled.
struct PsArguments {
  Words formats, pids, parents, users, commands, sort_keys, bsd_words;
  bool everything = false;
  bool full = false;
  bool user_format = false;
  bool bsd_style = false;
  bool no_headers = false;
  bool forest = false;
  bool hierarchy = false;
  int wide = 0;
  size_t width = 0;
};

std::string describe_columns() {
  std::string text = "Columns for -o and --sort:";
  for (const bool ours : {false, true}) {
    std::string line = ours ? "  our own: " : "  as in ps:";
    for (const Column& column : all_columns()) {
      if ((column.source == Source::kPostgres) != ours) continue;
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

void declare_own_options(CLI::App& app, Options& options) {
  constexpr const char* kGroup = "Beyond ps";
  std::vector<CLI::Option*> reports;
  const auto report = [&](const char* name, Report which, const char* description) {
    CLI::Option* option = app.add_flag_callback(
        name, [&options, which] { options.report = which; }, description);
    for (CLI::Option* other : reports) option->excludes(other);
    reports.push_back(option->group(kGroup));
    return option;
  };
  report("--history", Report::kHistory, "Each backend's latest titles, with their durations");
  CLI::Option* blockers = report("--blockers,--tree", Report::kBlockers, "The tree of who waits for whom");
  CLI::Option* metrics = report("--metrics", Report::kMetrics, "Metrics in Prometheus's text format");
  CLI::Option* crash = report("--crash", Report::kCrash, "The processes that were alive at the last crash");
  app.add_flag("--json", options.json, "JSON instead of a table")
      ->excludes(metrics)
      ->excludes(blockers)
      ->group(kGroup);
  app.add_option("--watch", options.watch_seconds,
                 "Repeat, by default every 2 seconds; a live screen on a terminal")
      ->option_text("[SECONDS]")
      ->check(CLI::Range(0.01, 1e6))
      ->excludes(crash)
      ->group(kGroup);
}

// An option that would have no effect is refused.
void check_combination(const Options& options, const PsArguments& ps) {
  const Report report = options.report;
  const auto refuse_if = [&](bool given, const char* what) {
    static constexpr std::array kNames{"--json", "--history", "--blockers", "--metrics", "--crash"};
    if (given) throw Failure("{} cannot be combined with {}", what, kNames[static_cast<size_t>(report)]);
  };
  if (options.json || report == Report::kHistory || report == Report::kMetrics)
    refuse_if(!options.fields.empty(), "choosing columns (-o, -f, u)");
  if (options.json || report != Report::kProcesses) refuse_if(!options.forest_indent.empty(), "--forest");
  if (report == Report::kBlockers || report == Report::kMetrics)
    refuse_if(options.selection.has_criteria() || !options.sort.empty(),
              "selecting or sorting (-p, -u, -C, --ppid, --sort)");
  if (report != Report::kCrash) return;
  const auto needs_process = [](const auto& use) { return use.column->source == Source::kKernel; };
  refuse_if(std::any_of(options.fields.begin(), options.fields.end(), needs_process) ||
                std::any_of(options.sort.begin(), options.sort.end(), needs_process) || !ps.commands.empty(),
            "what only a live process has (-C, and columns such as rss and time)");
}

// Where ps reads a word with a dash as BSD style, such as -aux and -axo.
bool is_bsd_with_dash(const std::string& word) {
  return fnmatch("-*([auwf])x*([auwf])?(o*)", word.c_str(), FNM_EXTMATCH) == 0;
}

// The list that a letter's value goes to. Null for a letter without a value.
Words* apply_bsd_letter(PsArguments& ps, char letter) {
  switch (letter) {
    case 'a':
    case 'x': ps.everything = true; return nullptr;
    case 'u': ps.user_format = true; return nullptr;
    case 'w': ++ps.wide; return nullptr;
    case 'f': ps.forest = true; return nullptr;
    case 'h': ps.no_headers = true; return nullptr;
    case 'o': return &ps.formats;
    case 'p': return &ps.pids;
    case 'k': return &ps.sort_keys;
    case 'U': return &ps.users;
    default: throw Failure("the BSD-style option \"{}\" is not supported; see pg_fastps --help", letter);
  }
}

void read_bsd_words(PsArguments& ps) {
  ps.bsd_style = !ps.bsd_words.empty();
  Words* awaiting_value = nullptr;
  for (const std::string& word : ps.bsd_words) {
    size_t at = 0;
    for (; at < word.size() && awaiting_value == nullptr; ++at) {
      if (isdigit(static_cast<unsigned char>(word[at])) != 0) break;
      awaiting_value = apply_bsd_letter(ps, word[at]);
    }
    if (at < word.size())
      (awaiting_value != nullptr ? *std::exchange(awaiting_value, nullptr) : ps.pids)
          .push_back(word.substr(at));
  }
  if (awaiting_value != nullptr) throw Failure("a value must follow \"{}\"", ps.bsd_words.back());
}

template <class Read>
void for_each_item(const Words& lists, Read read) {
  for (const std::string& list : lists)
    for (const std::string& item : split_list(list)) read(item);
}

int32_t to_pid(const std::string& text) {
  const int32_t pid = to_number<int32_t>(text).value_or(0);
  if (pid <= 0) throw Failure("\"{}\" is not a process id", text);
  return pid;
}

uid_t to_uid(const std::string& text) {
  if (const std::optional<uid_t> uid = to_number<uid_t>(text)) return *uid;
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  throw Failure("there is no operating-system user \"{}\"", text);
}

SortKey to_sort_key(const std::string& text) {
  return {&find_column(text.substr(text[0] == '-' || text[0] == '+' ? 1 : 0)), text[0] == '-'};
}

std::string requested_fields(const PsArguments& ps) {
  if (static_cast<int>(ps.full) + static_cast<int>(ps.user_format) + static_cast<int>(!ps.formats.empty()) >
      1)
    throw Failure("only one of -f, u and -o can choose the columns");
  if (ps.user_format) return "user,pid,pcpu,pmem,vsz,rss,tname,stat,start_time,bsdtime,args";
  if (ps.full)
    return fmt::format("user=UID,pid,ppid,c,stime,tname,{},cmd", ps.bsd_style ? "stat,bsdtime" : "time");
  return CLI::detail::join(ps.formats);
}

size_t requested_width(const PsArguments& ps) {
  const size_t width = ps.width != 0 ? ps.width : screen_width();
  return ps.wide == 0 ? width : ps.wide == 1 ? std::max<size_t>(width, 132) : kUnlimited;
}

void interpret(PsArguments& ps, Options& options) {
  read_bsd_words(ps);
  Selection& selection = options.selection;
  selection.everything = ps.everything;
  for_each_item(ps.pids, [&](const std::string& item) { selection.pids.insert(to_pid(item)); });
  for_each_item(ps.parents, [&](const std::string& item) { selection.parents.insert(to_pid(item)); });
  for_each_item(ps.users, [&](const std::string& item) { selection.users.insert(to_uid(item)); });
  for_each_item(ps.commands, [&](const std::string& item) { selection.commands.insert(item.substr(0, 15)); });
  for_each_item(ps.sort_keys, [&](const std::string& item) { options.sort.push_back(to_sort_key(item)); });

  if (const std::string list = requested_fields(ps); !list.empty() || !ps.formats.empty())
    options.fields = parse_fields(list);
  options.forest_indent = ps.forest ? " \\_ " : ps.hierarchy ? "  " : "";
  options.layout = {requested_width(ps), !ps.no_headers};
  options.as_ps = ps.bsd_style || ps.everything || selection.has_criteria() || !options.fields.empty() ||
                  !options.forest_indent.empty();
  options.default_fields = !options.as_ps ? "pid,age,args"
                           : ps.bsd_style ? "pid,tname,stat,bsdtime,args"
                                          : "pid,tname,time,ucmd";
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
  if (std::isnan(options.watch_seconds)) throw Failure("--watch needs a number of seconds");
  interpret(ps, options);
  check_combination(options, ps);
  return options;
}

}  // namespace fastpaths

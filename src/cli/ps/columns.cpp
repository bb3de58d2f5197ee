// See columns.h.
#include "cli/ps/columns.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "cli/ps/kernel_stats.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

using platform::ProcessStats;

// ---- Values ----

CellValue known(const std::string& text) { return text.empty() ? CellValue{} : text; }

template <class T>
CellValue known(const std::optional<T>& value) {
  return value ? CellValue{*value} : CellValue{};
}

template <auto Member>
CellValue member(const ProcessRow& row) {
  return known(row.*Member);
}

template <auto Member>
CellValue kernels(const ProcessRow& row) {
  return row.kernel_stats().*Member;
}

template <double (*Figure)(const ProcessRow&)>
CellValue figure(const ProcessRow& row) {
  return Figure(row);
}

template <double (*Figure)(const ProcessRow&)>
CellValue whole(const ProcessRow& row) {
  return static_cast<int64_t>(Figure(row));
}

template <Timestamp ProcessRow::*Start>
CellValue age(const ProcessRow& row) {
  return row.*Start == 0 ? CellValue{}
                         : static_cast<double>(std::max<int64_t>(row.as_of - row.*Start, 0)) / 1e6;
}

CellValue pid(const ProcessRow& row) { return int64_t{row.pid}; }
CellValue parent(const ProcessRow& row) { return known<int64_t>(row.parent()); }
CellValue uid(const ProcessRow& row) {
  return platform::kIsUnix ? CellValue{int64_t{row.server->os_user}} : CellValue{};
}
CellValue user(const ProcessRow& row) { return user_name(row.server->os_user); }
CellValue resident(const ProcessRow& row) { return row.memory().resident_bytes.value_or(0) / 1024; }
CellValue virtual_size(const ProcessRow& row) { return row.kernel_stats().virtual_bytes / 1024; }
CellValue state(const ProcessRow& row) { return std::string(1, row.kernel_stats().state); }
CellValue terminal(const ProcessRow& row) { return terminal_name(row); }
CellValue executable(const ProcessRow& row) { return std::string(row.kernel_stats().program.data()); }
CellValue title(const ProcessRow& row) { return row.has_title ? row.command : CellValue{}; }
CellValue since(const ProcessRow& row) {
  return row.activity_since != 0 ? format_iso_time(row.activity_since) : CellValue{};
}
CellValue query_id(const ProcessRow& row) {
  return row.query_id != 0 ? static_cast<int64_t>(row.query_id) : CellValue{};
}
CellValue wait(const ProcessRow& row) {
  return row.wait_event.empty() ? CellValue{} : row.wait_event_type + ":" + row.wait_event;
}
CellValue who(const ProcessRow& row) {
  return known(row.backend_type == kClientBackend ? row.application_name.value_or("") : row.backend_type);
}
CellValue cpu(const ProcessRow& row) { return known(cpu_share(row)); }
CellValue query(const ProcessRow& row) { return known(row.query()); }
CellValue mapped(const ProcessRow& row) { return known(row.memory().shared_bytes); }
CellValue page_tables(const ProcessRow& row) { return known(row.memory().page_table_bytes); }

using Pids = std::optional<std::vector<int32_t>>;

// A parallel group can be in the way more than once.
Pids distinct_holders(const ProcessRow& row) {
  if (!row.blockers) return std::nullopt;
  const std::set<int32_t> pids(row.blockers->begin(), row.blockers->end());
  return std::vector(pids.begin(), pids.end());
}
Pids known_candidates(const ProcessRow& row) { return row.blockers ? Pids(row.candidates) : std::nullopt; }

CellValue blockers(const ProcessRow& row) { return known(row.lock_blockers()); }
CellValue holders(const ProcessRow& row) { return known(distinct_holders(row)); }
CellValue candidates(const ProcessRow& row) { return known(known_candidates(row)); }

constexpr auto started = kernels<&ProcessStats::started>;

// ---- Texts ----

std::string percent(double share) {
  const auto tenths = static_cast<int64_t>(share * 1000);
  return tenths < 1000 ? fmt::format("{}.{}", tenths / 10, tenths % 10) : std::to_string(tenths / 10);
}

std::string memory_percent(const ProcessRow& row) { return percent(memory_share(row)); }

std::string cpu_percent(const ProcessRow& row) {
  const std::optional<double> share = cpu_share(row);
  return share ? percent(*share) : "-";
}

template <Timestamp ProcessRow::*Start>
std::string age_text(const ProcessRow& row) {
  return row.*Start == 0 ? "-" : format_elapsed(static_cast<int64_t>(std::get<double>(age<Start>(row))));
}

std::string whole_percent(const ProcessRow& row) {
  const std::optional<double> share = cpu_share(row);
  return share ? std::to_string(std::min(static_cast<int>(*share * 100), 99)) : "-";
}
std::string cpu_time(const ProcessRow& row) {
  return format_elapsed(static_cast<int64_t>(cpu_seconds(row)), true);
}
std::string elapsed(const ProcessRow& row) {
  return format_elapsed(static_cast<int64_t>(elapsed_seconds(row)));
}

std::string cpu_minutes(const ProcessRow& row) {
  const auto seconds = static_cast<int64_t>(cpu_seconds(row));
  return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
}

bool is_a_day_old(const ProcessRow& row) { return elapsed_seconds(row) >= 86400; }
std::string start_second(const ProcessRow& row) {
  return format_time(start_time(row), is_a_day_old(row) ? "%b %d" : "%T");
}
std::string start_minute(const ProcessRow& row) {
  return format_time(start_time(row), is_a_day_old(row) ? "%b %e" : "%R");
}
std::string start_in_full(const ProcessRow& row) { return format_time(start_time(row), "%a %b %e %T %Y"); }

std::string start_in_brief(const ProcessRow& row) {
  // Many have started in the same second.
  static std::pair<time_t, time_t> last_times;
  static std::string text;
  const std::pair times(start_time(row), time(nullptr));
  if (std::exchange(last_times, times) == times) return text;
  const auto same = [&](const char* part) {
    return format_time(times.first, part) == format_time(times.second, part);
  };
  return text = format_time(times.first, same("%F") ? "%R" : same("%Y") ? "%b%d" : "%Y");
}

// A question mark, because here the dash says that there is nobody.
std::string pids_text(const Pids& pids, size_t unlisted) {
  if (!pids) return "?";
  if (pids->empty() && unlisted == 0) return "-";
  return fmt::format("{}", fmt::join(*pids, ",")) + (unlisted > 0 ? fmt::format(",+{}", unlisted) : "");
}

std::string blockers_text(const ProcessRow& row) {
  return pids_text(row.lock_blockers(), row.wait_kind == kLockWait ? row.unlisted_blockers : 0);
}
std::string holders_text(const ProcessRow& row) {
  return pids_text(distinct_holders(row), row.unlisted_blockers);
}
std::string candidates_text(const ProcessRow& row) {
  return pids_text(known_candidates(row), row.unlisted_candidates);
}
std::string waits_for_text(const ProcessRow& row) {
  return !row.blockers ? "?" : row.is_blocked() ? row.waits_for : "-";
}
std::string blocks_text(const ProcessRow& row) {
  return row.blocked_count ? std::to_string(*row.blocked_count) : "?";
}

std::string query_text(const ProcessRow& row) {
  const std::string line = to_single_line(row.query().value_or(""));
  return line.empty() ? "-" : line;
}

bool is_out_of_sight(const Column& column, const ProcessRow& row) {
  return column.origin == ColumnOrigin::kUnavailable ||
         (column.origin == ColumnOrigin::kKernel && !row.server->are_processes_visible());
}

}  // namespace

const std::vector<Column>& all_columns() {
  using S = ColumnStyle;
  constexpr ColumnOrigin kOurs = ColumnOrigin::kPostgres;
  constexpr ColumnOrigin kPsAndBoard = ColumnOrigin::kPsAndBoard;
  constexpr ColumnOrigin kKernel = ColumnOrigin::kKernel;
  const ColumnOrigin kUnix = platform::kIsUnix ? kKernel : ColumnOrigin::kUnavailable;
  // ps gives some columns several names that differ in header or width, hence the near twins.
  static const std::vector<Column> columns{
      {"pid", "PID", 5, S::kPid, kPsAndBoard, pid, nullptr, "pid"},
      {"type", "TYPE", 0, S::kText, kOurs, member<&ProcessRow::backend_type>, nullptr, "backend_type"},
      {"db", "DB", 0, S::kText, kOurs, member<&ProcessRow::datname>, nullptr, "datname"},
      {"role", "ROLE", 0, S::kText, kOurs, member<&ProcessRow::usename>, nullptr, "usename"},
      {"app", "APP", 0, S::kText, kOurs, member<&ProcessRow::application_name>, nullptr, "application_name"},
      {"who", "WHO", 0, S::kText, kOurs, who},
      {"client", "CLIENT", 0, S::kText, kOurs, member<&ProcessRow::client>, nullptr, "client"},
      {"title", "TITLE", 0, S::kText, kOurs, title, nullptr, "title"},
      {"activity", "ACTIVITY", 0, S::kText, kOurs, member<&ProcessRow::activity>, nullptr, "activity"},
      {"since", "SINCE", 0, S::kText, kOurs, since, nullptr, "since"},
      {"wait_event_type", "WAIT_TYPE", 0, S::kText, kOurs, member<&ProcessRow::wait_event_type>, nullptr,
       "wait_event_type"},
      {"wait_event", "WAIT_EVENT", 0, S::kText, kOurs, member<&ProcessRow::wait_event>, nullptr,
       "wait_event"},
      {"queryid", "QUERYID", 20, S::kNumber, kOurs, query_id, nullptr, "query_id"},
      {"blockers", "BLOCKERS", 0, S::kText, kOurs, blockers, blockers_text, "blocked_by"},
      {"query", "QUERY", 0, S::kText, kOurs, query, query_text, "query"},
      {"waits_for", "WAITS_FOR", 0, S::kText, kOurs, member<&ProcessRow::waits_for>, waits_for_text,
       "waits_for"},
      {"held_up_by", "HELD_UP_BY", 0, S::kText, kOurs, holders, holders_text, "held_up_by"},
      {"candidates", "CANDIDATES", 0, S::kText, kOurs, candidates, candidates_text, "candidates"},
      {"blocks", "BLOCKS", 6, S::kNumber, kOurs, member<&ProcessRow::blocked_count>, blocks_text, "blocks"},
      {"page_table_bytes", "PAGE_TABLE_BYTES", 16, S::kNumber, kKernel, page_tables, nullptr,
       "page_table_bytes"},
      {"mapped_bytes", "MAPPED_BYTES", 12, S::kNumber, kKernel, mapped, nullptr, "mapped_bytes"},
      {"age", "AGE", 8, S::kNumber, kOurs, age<&ProcessRow::activity_since>,
       age_text<&ProcessRow::activity_since>},
      {"xact", "XACT", 8, S::kNumber, kOurs, age<&ProcessRow::transaction_start>,
       age_text<&ProcessRow::transaction_start>},
      {"wait", "WAIT", 0, S::kText, kOurs, wait},
      {"overflows", "OVERFLOWS", 9, S::kNumber, kOurs, member<&ProcessRow::overflows>},

      {"args command", "COMMAND", 27, S::kCommand, kPsAndBoard, member<&ProcessRow::command>},
      {"cmd", "CMD", 27, S::kCommand, kPsAndBoard, member<&ProcessRow::command>},
      {"comm ucomm", "COMMAND", 15, S::kCommand, kKernel, executable},
      {"ucmd", "CMD", 15, S::kCommand, kKernel, executable},
      {"tgid", "TGID", 5, S::kPid, kPsAndBoard, pid},
      {"ppid", "PPID", 5, S::kPid, kPsAndBoard, parent},
      {"pgid", "PGID", 5, S::kPid, kUnix, kernels<&ProcessStats::group>},
      {"sid", "SID", 5, S::kPid, kUnix, kernels<&ProcessStats::session>},
      {"user uname", "USER", 8, S::kUser, kPsAndBoard, user},
      {"euser", "EUSER", 8, S::kUser, kPsAndBoard, user},
      {"uid", "UID", 5, S::kNumber, kPsAndBoard, uid},
      {"euid", "EUID", 5, S::kNumber, kPsAndBoard, uid},
      {"pcpu %cpu", "%CPU", 4, S::kNumber, kKernel, cpu, cpu_percent},
      {"c", "C", 2, S::kNumber, kKernel, cpu, whole_percent},
      {"pmem %mem", "%MEM", 4, S::kNumber, kKernel, resident, memory_percent},
      {"vsz vsize", "VSZ", 6, S::kNumber, kUnix, virtual_size},
      {"rss rssize", "RSS", 5, S::kNumber, kKernel, resident},
      {"rsz", "RSZ", 5, S::kNumber, kKernel, resident},
      {"ni nice", "NI", 3, S::kNumber, kUnix, kernels<&ProcessStats::nice>},
      {"tty tt", "TT", 8, S::kWord, kUnix, terminal},
      {"tname", "TTY", 8, S::kWord, kUnix, terminal},
      {"stat", "STAT", 4, S::kWord, kUnix, state, state_flags},
      {"state s", "S", 1, S::kWord, kUnix, state},
      {"start", "STARTED", 8, S::kNumber, kKernel, started, start_second},
      {"lstart", "STARTED", 24, S::kNumber, kKernel, started, start_in_full},
      {"bsdstart", "START", 6, S::kNumber, kKernel, started, start_minute},
      {"start_time", "START", 5, S::kNumber, kKernel, started, start_in_brief},
      {"stime", "STIME", 5, S::kNumber, kKernel, started, start_in_brief},
      {"time cputime", "TIME", 8, S::kNumber, kKernel, figure<cpu_seconds>, cpu_time},
      {"times cputimes", "TIME", 8, S::kNumber, kKernel, whole<cpu_seconds>},
      {"bsdtime", "TIME", 6, S::kNumber, kKernel, figure<cpu_seconds>, cpu_minutes},
      {"etime", "ELAPSED", 11, S::kNumber, kKernel, figure<elapsed_seconds>, elapsed},
      {"etimes", "ELAPSED", 7, S::kNumber, kKernel, whole<elapsed_seconds>},
  };
  return columns;
}

const Column& find_column(std::string_view name) {
  for (const Column& column : all_columns()) {
    if (!name.empty() && name == column.json_key) return column;
    for (size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
      end = column.names.find(' ', begin);
      if (column.names.substr(begin, end - begin) == name) return column;
    }
  }
  throw Failure("unknown column \"{}\"; see pg_fastps --help", name);
}

CellValue cell_value(const Column& column, const ProcessRow& row) {
  return is_out_of_sight(column, row) ? CellValue{} : column.value(row);
}

std::string cell_text(const Column& column, const ProcessRow& row) {
  if (column.text != nullptr && !is_out_of_sight(column, row)) return column.text(row);
  CellValue value = cell_value(column, row);
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  auto* text = std::get_if<std::string>(&value);
  return text != nullptr && !text->empty() ? std::move(*text) : "-";
}

}  // namespace fastpaths

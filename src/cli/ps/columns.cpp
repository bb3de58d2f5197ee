// Defines every column of a listing. A column has a function that returns its value, and may have a second
// function that formats it for a table. The columns that ps also has must look exactly as in procps 4.
#include "cli/ps/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "cli/ps/kernel_stats.h"
#include "cli/source/reported_states.h"
#include "cli/source/temporary_files.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

using platform::ProcessStats;

// An empty string and nullopt both become the unknown value.
CellValue value_or_unknown(const std::string& text) { return text.empty() ? CellValue{} : text; }

template <class T>
CellValue value_or_unknown(const std::optional<T>& value) {
  return value ? CellValue{*value} : CellValue{};
}

// The value function of a column that is simply a member of ProcessRow.
template <auto Member>
CellValue row_member(const ProcessRow& row) {
  return value_or_unknown(row.*Member);
}

// The value function of a column that is simply a member of ProcessStats.
template <auto Member>
CellValue kernel_member(const ProcessRow& row) {
  return row.kernel_stats().*Member;
}

// ---- Who the process is ----

CellValue pid_value(const ProcessRow& row) { return int64_t{row.pid}; }
CellValue parent_value(const ProcessRow& row) { return value_or_unknown<int64_t>(row.parent_pid()); }
CellValue user_value(const ProcessRow& row) { return user_name(row.server->os_user); }
CellValue program_value(const ProcessRow& row) { return std::string(row.kernel_stats().program.data()); }
CellValue terminal_value(const ProcessRow& row) { return terminal_name(row); }

CellValue uid_value(const ProcessRow& row) {
  return platform::kIsUnix ? CellValue{int64_t{row.server->os_user}} : CellValue{};
}

// The application name of a client, or the type of any other process.
CellValue application_or_type_value(const ProcessRow& row) {
  const bool is_client = row.backend_type == kClientBackend;
  return value_or_unknown(is_client ? row.application_name.value_or("") : row.backend_type);
}

// ---- What the process is doing ----

CellValue state_value(const ProcessRow& row) { return std::string(1, row.kernel_stats().state); }
CellValue title_value(const ProcessRow& row) { return row.has_title ? row.command : CellValue{}; }
CellValue query_value(const ProcessRow& row) { return value_or_unknown(row.query()); }

std::string query_text(const ProcessRow& row) {
  const std::string line = to_single_line(row.query().value_or(""));
  return line.empty() ? "-" : line;
}

// A query id is shown as a signed number, as in pg_stat_activity.
CellValue query_id_value(const ProcessRow& row) {
  return row.query_id != 0 ? static_cast<int64_t>(row.query_id) : CellValue{};
}

CellValue wait_value(const ProcessRow& row) {
  return row.wait_event.empty() ? CellValue{} : row.wait_event_type + ":" + row.wait_event;
}

CellValue wait_or_activity_value(const ProcessRow& row) {
  const bool shows_wait = !row.wait_event.empty() && is_delayed_by_wait_event(row);
  return shows_wait ? wait_value(row) : value_or_unknown(row.activity);
}

CellValue since_value(const ProcessRow& row) {
  return row.activity_since != 0 ? format_iso_time(row.activity_since) : CellValue{};
}

// The seconds from `start` to the time that the row describes. A `start` of zero is unknown.
std::optional<double> age_in_seconds(const ProcessRow& row, Timestamp start) {
  if (start == 0) return std::nullopt;
  return static_cast<double>(std::max<int64_t>(row.as_of - start, 0)) / kMicrosPerSecond;
}

template <Timestamp ProcessRow::*Start>
CellValue age_value(const ProcessRow& row) {
  return value_or_unknown(age_in_seconds(row, row.*Start));
}

template <Timestamp ProcessRow::*Start>
std::string age_text(const ProcessRow& row) {
  const std::optional<double> seconds = age_in_seconds(row, row.*Start);
  return seconds ? format_elapsed(static_cast<int64_t>(*seconds)) : "-";
}

// ---- Blocking ----

using PidList = std::optional<std::vector<int32_t>>;  // nullopt if the list is unknown

// The blockers in pid order, each only once. A parallel query's leader can be listed once for each of its
// workers.
PidList distinct_blockers(const ProcessRow& row) {
  if (!row.blockers) return std::nullopt;
  const std::set<int32_t> pids(row.blockers->begin(), row.blockers->end());
  return std::vector(pids.begin(), pids.end());
}

// A candidate is a process that may be blocking this process, but could not be confirmed as a blocker. The
// candidates are known only if the blockers are.
PidList known_candidates(const ProcessRow& row) {
  if (!row.blockers) return std::nullopt;
  return row.candidates;
}

// `unlisted` is the number of pids that did not fit in the list.
std::string format_pid_list(const PidList& pids, size_t unlisted) {
  if (!pids) return "?";
  if (pids->empty() && unlisted == 0) return "-";
  std::string text = fmt::format("{}", fmt::join(*pids, ","));
  if (unlisted > 0) text += fmt::format(",+{}", unlisted);
  return text;
}

CellValue lock_blockers_value(const ProcessRow& row) { return value_or_unknown(row.lock_blockers()); }
CellValue all_blockers_value(const ProcessRow& row) { return value_or_unknown(distinct_blockers(row)); }
CellValue candidates_value(const ProcessRow& row) { return value_or_unknown(known_candidates(row)); }

std::string lock_blockers_text(const ProcessRow& row) {
  return format_pid_list(row.lock_blockers(), row.wait_kind == kLockWait ? row.unlisted_blockers : 0);
}

std::string all_blockers_text(const ProcessRow& row) {
  return format_pid_list(distinct_blockers(row), row.unlisted_blockers);
}

std::string candidates_text(const ProcessRow& row) {
  return format_pid_list(known_candidates(row), row.unlisted_candidates);
}

// In the columns about blocking, "?" means unknown and "-" means none.
std::string waits_for_text(const ProcessRow& row) {
  if (!row.blockers) return "?";
  return row.is_blocked() ? row.waits_for : "-";
}

std::string blocked_count_text(const ProcessRow& row) {
  return row.blocked_count ? std::to_string(*row.blocked_count) : "?";
}

// ---- CPU and memory ----

// Formats a fraction as a percentage, rounded down. Only a percentage below 100 has a decimal place.
std::string format_percent(double share) {
  const auto tenths = static_cast<int64_t>(share * 1000);
  return tenths < 1000 ? fmt::format("{}.{}", tenths / 10, tenths % 10) : std::to_string(tenths / 10);
}

CellValue cpu_share_value(const ProcessRow& row) { return value_or_unknown(cpu_share(row)); }

std::string cpu_percent_text(const ProcessRow& row) {
  const std::optional<double> share = cpu_share(row);
  return share ? format_percent(*share) : "-";
}

std::string two_digit_cpu_percent_text(const ProcessRow& row) {
  const std::optional<double> share = cpu_share(row);
  return share ? std::to_string(std::min(static_cast<int>(*share * 100), 99)) : "-";
}

CellValue cpu_time_value(const ProcessRow& row) { return cpu_seconds(row); }
CellValue whole_cpu_seconds_value(const ProcessRow& row) { return static_cast<int64_t>(cpu_seconds(row)); }

std::string cpu_time_text(const ProcessRow& row) {
  return format_elapsed(static_cast<int64_t>(cpu_seconds(row)), /*always_hours=*/true);
}

std::string bsd_cpu_time_text(const ProcessRow& row) {
  const auto seconds = static_cast<int64_t>(cpu_seconds(row));
  return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
}

CellValue resident_kb_value(const ProcessRow& row) { return row.memory().resident_bytes.value_or(0) / 1024; }
CellValue virtual_kb_value(const ProcessRow& row) { return row.kernel_stats().virtual_bytes / 1024; }
CellValue mapped_bytes_value(const ProcessRow& row) { return value_or_unknown(row.memory().shared_bytes); }
CellValue page_tables_value(const ProcessRow& row) { return value_or_unknown(row.memory().page_table_bytes); }
std::string memory_percent_text(const ProcessRow& row) { return format_percent(memory_share(row)); }

CellValue private_bytes_value(const ProcessRow& row) {
  if (row.is_from_history || !row.server->are_processes_visible())
    return value_or_unknown(row.sampled_private_bytes);
  return value_or_unknown(platform::process_private_bytes(row.pid));
}

CellValue whole_rate_or_unknown(std::optional<double> rate) {
  return rate ? CellValue{static_cast<int64_t>(*rate)} : CellValue{};
}

CellValue read_rate_value(const ProcessRow& row) { return whole_rate_or_unknown(read_rate(row)); }
CellValue write_rate_value(const ProcessRow& row) { return whole_rate_or_unknown(write_rate(row)); }

// Shows a number of bytes in megabytes, with a decimal place if it is small.
template <CellValue (*Value)(const ProcessRow&)>
std::string megabytes_text(const ProcessRow& row) {
  const CellValue value = Value(row);
  const auto* bytes = std::get_if<int64_t>(&value);
  if (bytes == nullptr) return "-";
  const double megabytes = static_cast<double>(*bytes) / (1 << 20);
  const int decimals = *bytes != 0 && megabytes < 1 ? 1 : 0;
  return fmt::format("{:.{}f} MB", megabytes, decimals);
}

CellValue temp_bytes_value(const ProcessRow& row) { return value_or_unknown(temporary_bytes_of(row)); }

// The server does not count the subtransactions that its cache has no room for.
std::string subtransactions_text(const ProcessRow& row) {
  if (!row.subtransactions) return "-";
  return fmt::format("{}{}", *row.subtransactions, row.has_overflowed_subtransactions ? "+" : "");
}

// ---- When the process started ----

CellValue started_after_boot_value(const ProcessRow& row) { return row.kernel_stats().started_after_boot; }
CellValue elapsed_value(const ProcessRow& row) { return elapsed_seconds(row); }
CellValue whole_elapsed_value(const ProcessRow& row) { return static_cast<int64_t>(elapsed_seconds(row)); }

std::string elapsed_text(const ProcessRow& row) {
  return format_elapsed(static_cast<int64_t>(elapsed_seconds(row)));
}

bool is_at_least_a_day_old(const ProcessRow& row) { return elapsed_seconds(row) >= 24 * 60 * 60; }

std::string start_text(const ProcessRow& row) {
  return format_in_local_zone(start_time(row), is_at_least_a_day_old(row) ? "%b %d" : "%T");
}

std::string bsd_start_text(const ProcessRow& row) {
  return format_in_local_zone(start_time(row), is_at_least_a_day_old(row) ? "%b %e" : "%R");
}

std::string long_start_text(const ProcessRow& row) {
  return format_in_local_zone(start_time(row), "%a %b %e %T %Y");
}

// Returns the time of day if `start` is today, the day if it is in this year, and otherwise the year.
std::string format_short_start(time_t start, time_t now) {
  const bool is_today = format_in_local_zone(start, "%F") == format_in_local_zone(now, "%F");
  if (is_today) return format_in_local_zone(start, "%R");
  const bool is_this_year = format_in_local_zone(start, "%Y") == format_in_local_zone(now, "%Y");
  return format_in_local_zone(start, is_this_year ? "%b%d" : "%Y");
}

// The last result is cached, because consecutive processes have often started in the same second.
std::string short_start_text(const ProcessRow& row) {
  static std::pair<time_t, time_t> cached_start_and_now;
  static std::string cached_text;
  const time_t start = start_time(row);
  const time_t now = time(nullptr);
  if (cached_start_and_now != std::pair(start, now)) {
    cached_start_and_now = {start, now};
    cached_text = format_short_start(start, now);
  }
  return cached_text;
}

// ---- The table of columns ----

// Each entry has the members of Column in order: names, header, width, style, origin and value function, and
// optionally a text function and a JSON key. A width of 0 means as wide as the longest value. --json prints
// its keys in the order of the entries.
std::vector<Column> define_columns() {
  using Row = ProcessRow;
  constexpr ColumnStyle kNumber = ColumnStyle::kNumber;
  constexpr ColumnStyle kPid = ColumnStyle::kPid;
  constexpr ColumnStyle kWord = ColumnStyle::kWord;
  constexpr ColumnStyle kUser = ColumnStyle::kUser;
  constexpr ColumnStyle kCommand = ColumnStyle::kCommand;
  constexpr ColumnStyle kText = ColumnStyle::kText;
  constexpr ColumnOrigin kPostgres = ColumnOrigin::kPostgres;
  constexpr ColumnOrigin kPsAndBoard = ColumnOrigin::kPsAndBoard;
  constexpr ColumnOrigin kKernel = ColumnOrigin::kKernel;
  constexpr ColumnOrigin kNotInPs = ColumnOrigin::kKernelNotInPs;
  const ColumnOrigin kUnixKernel = platform::kIsUnix ? kKernel : ColumnOrigin::kUnavailable;

  return {
      // The columns that --json prints.
      {"pid", "PID", 5, kPid, kPsAndBoard, pid_value, nullptr, "pid"},
      {"type", "TYPE", 0, kText, kPostgres, row_member<&Row::backend_type>, nullptr, "backend_type"},
      {"db", "DB", 0, kText, kPostgres, row_member<&Row::datname>, nullptr, "datname"},
      {"role", "ROLE", 0, kText, kPostgres, row_member<&Row::usename>, nullptr, "usename"},
      {"app", "APP", 0, kText, kPostgres, row_member<&Row::application_name>, nullptr, "application_name"},
      {"client", "CLIENT", 0, kText, kPostgres, row_member<&Row::client>, nullptr, "client"},
      {"title", "TITLE", 0, kText, kPostgres, title_value, nullptr, "title"},
      {"activity", "ACTIVITY", 0, kText, kPostgres, row_member<&Row::activity>, nullptr, "activity"},
      {"since", "SINCE", 0, kText, kPostgres, since_value, nullptr, "since"},
      {"wait_event_type", "WAIT_TYPE", 0, kText, kPostgres, row_member<&Row::wait_event_type>, nullptr,
       "wait_event_type"},
      {"wait_event", "WAIT_EVENT", 0, kText, kPostgres, row_member<&Row::wait_event>, nullptr, "wait_event"},
      {"queryid", "QUERYID", 20, kNumber, kPostgres, query_id_value, nullptr, "query_id"},
      {"blockers", "BLOCKERS", 0, kText, kPostgres, lock_blockers_value, lock_blockers_text, "blocked_by"},
      {"query", "QUERY", 0, ColumnStyle::kStatement, kPostgres, query_value, query_text, "query"},
      {"waits_for", "WAITS_FOR", 0, kText, kPostgres, row_member<&Row::waits_for>, waits_for_text,
       "waits_for"},
      {"held_up_by", "HELD_UP_BY", 0, kText, kPostgres, all_blockers_value, all_blockers_text, "held_up_by"},
      {"candidates", "CANDIDATES", 0, kText, kPostgres, candidates_value, candidates_text, "candidates"},
      {"blocks", "BLOCKS", 6, kNumber, kPostgres, row_member<&Row::blocked_count>, blocked_count_text,
       "blocks"},
      {"page_table_bytes", "PAGE_TABLE_BYTES", 16, kNumber, kNotInPs, page_tables_value, nullptr,
       "page_table_bytes"},
      {"mapped_bytes", "MAPPED_BYTES", 12, kNumber, kNotInPs, mapped_bytes_value, nullptr, "mapped_bytes"},
      {"private_bytes", "PRIVATE_BYTES", 13, kNumber, kPostgres, private_bytes_value, nullptr,
       "private_bytes"},
      {"temp_bytes", "TEMP_BYTES", 12, kNumber, kNotInPs, temp_bytes_value, nullptr, "temp_bytes"},
      {"xmin_age", "XMIN_AGE", 10, kNumber, kPostgres, row_member<&Row::xmin_age>, nullptr, "xmin_age"},
      {"subxacts", "SUBXACTS", 8, kNumber, kPostgres, row_member<&Row::subtransactions>, subtransactions_text,
       "subxacts"},

      // Our other columns.
      {"who", "WHO", 0, kText, kPostgres, application_or_type_value},
      {"age", "AGE", 8, kNumber, kPostgres, age_value<&Row::activity_since>, age_text<&Row::activity_since>},
      {"xact", "XACT", 8, kNumber, kPostgres, age_value<&Row::transaction_start>,
       age_text<&Row::transaction_start>},
      {"wait", "WAIT", 0, kText, kPostgres, wait_value},
      {"wait_or_activity", "STATE", 0, kText, kPostgres, wait_or_activity_value},
      {"private", "PRIVATE", 8, kNumber, kPostgres, private_bytes_value, megabytes_text<private_bytes_value>},
      {"temp", "TEMP", 8, kNumber, kNotInPs, temp_bytes_value, megabytes_text<temp_bytes_value>},
      {"read_rate", "READ/S", 8, kNumber, kNotInPs, read_rate_value, megabytes_text<read_rate_value>},
      {"write_rate", "WRITE/S", 8, kNumber, kNotInPs, write_rate_value, megabytes_text<write_rate_value>},
      {"overflows", "OVERFLOWS", 9, kNumber, kPostgres, row_member<&Row::overflows>},

      // The other columns of ps. Some of them differ from each other only in their header.
      {"args command", "COMMAND", 27, kCommand, kPsAndBoard, row_member<&Row::command>},
      {"cmd", "CMD", 27, kCommand, kPsAndBoard, row_member<&Row::command>},
      {"comm ucomm", "COMMAND", 15, kCommand, kKernel, program_value},
      {"ucmd", "CMD", 15, kCommand, kKernel, program_value},
      {"tgid", "TGID", 5, kPid, kPsAndBoard, pid_value},
      {"ppid", "PPID", 5, kPid, kPsAndBoard, parent_value},
      {"pgid", "PGID", 5, kPid, kUnixKernel, kernel_member<&ProcessStats::process_group>},
      {"sid", "SID", 5, kPid, kUnixKernel, kernel_member<&ProcessStats::session>},
      {"user uname", "USER", 8, kUser, kPsAndBoard, user_value},
      {"euser", "EUSER", 8, kUser, kPsAndBoard, user_value},
      {"uid", "UID", 5, kNumber, kPsAndBoard, uid_value},
      {"euid", "EUID", 5, kNumber, kPsAndBoard, uid_value},
      {"pcpu %cpu", "%CPU", 4, kNumber, kKernel, cpu_share_value, cpu_percent_text},
      {"c", "C", 2, kNumber, kKernel, cpu_share_value, two_digit_cpu_percent_text},
      {"pmem %mem", "%MEM", 4, kNumber, kKernel, resident_kb_value, memory_percent_text},
      {"vsz vsize", "VSZ", 6, kNumber, kUnixKernel, virtual_kb_value},
      {"rss rssize", "RSS", 5, kNumber, kKernel, resident_kb_value},
      {"rsz", "RSZ", 5, kNumber, kKernel, resident_kb_value},
      {"ni nice", "NI", 3, kNumber, kUnixKernel, kernel_member<&ProcessStats::nice>},
      {"tty tt", "TT", 8, kWord, kUnixKernel, terminal_value},
      {"tname", "TTY", 8, kWord, kUnixKernel, terminal_value},
      {"stat", "STAT", 4, kWord, kUnixKernel, state_value, state_flags},
      {"state s", "S", 1, kWord, kUnixKernel, state_value},
      {"start", "STARTED", 8, kNumber, kKernel, started_after_boot_value, start_text},
      {"lstart", "STARTED", 24, kNumber, kKernel, started_after_boot_value, long_start_text},
      {"bsdstart", "START", 6, kNumber, kKernel, started_after_boot_value, bsd_start_text},
      {"start_time", "START", 5, kNumber, kKernel, started_after_boot_value, short_start_text},
      {"stime", "STIME", 5, kNumber, kKernel, started_after_boot_value, short_start_text},
      {"time cputime", "TIME", 8, kNumber, kKernel, cpu_time_value, cpu_time_text},
      {"times cputimes", "TIME", 8, kNumber, kKernel, whole_cpu_seconds_value},
      {"bsdtime", "TIME", 6, kNumber, kKernel, cpu_time_value, bsd_cpu_time_text},
      {"etime", "ELAPSED", 11, kNumber, kKernel, elapsed_value, elapsed_text},
      {"etimes", "ELAPSED", 7, kNumber, kKernel, whole_elapsed_value},
  };
}

bool has_name(const Column& column, std::string_view name) {
  if (!column.json_key.empty() && name == column.json_key) return true;
  std::string_view remaining_names = column.names;
  while (true) {
    const size_t space = remaining_names.find(' ');
    if (remaining_names.substr(0, space) == name) return true;
    if (space == std::string_view::npos) return false;
    remaining_names.remove_prefix(space + 1);
  }
}

// The value and text functions of a column may be called only if this is true.
bool is_column_available(const Column& column, const ProcessRow& row) {
  if (column.is_from_kernel()) return row.server->are_processes_visible();
  return column.origin != ColumnOrigin::kUnavailable;
}

}  // namespace

const std::vector<Column>& all_columns() {
  static const std::vector<Column> columns = define_columns();
  return columns;
}

const Column& find_column(std::string_view name) {
  for (const Column& column : all_columns())
    if (has_name(column, name)) return column;
  throw Failure("unknown column \"{}\"; see pg_fastps --help", name);
}

CellValue cell_value(const Column& column, const ProcessRow& row) {
  return is_column_available(column, row) ? column.value(row) : CellValue{};
}

std::string cell_text(const Column& column, const ProcessRow& row) {
  if (!is_column_available(column, row)) return "-";
  if (column.text != nullptr) return column.text(row);
  CellValue value = column.value(row);
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  auto* text = std::get_if<std::string>(&value);
  return text != nullptr && !text->empty() ? std::move(*text) : "-";
}

}  // namespace fastpaths

// See summary.h.
#include "cli/screen/screen_text.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <sstream>

#include "cli/reports/report.h"
#include "cli/source/reported_states.h"
#include "cli/text/clock.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr size_t kKeptRates = 60;

// The counts are the same as those of the metric pg_fastpaths_processes.
std::string describe_connections(const std::vector<ProcessRow>& rows, size_t limit) {
  const StateCounts counts = count_by_state(rows);
  std::string text = fmt::format(
      "connections {}/{}: {} active, {} waiting, {} idle in transaction, {} aborted, {} idle",
      rows.size() - counts[kBackgroundProcess], limit, counts[kActiveClient], counts[kWaitingClient],
      counts[kIdleInTransactionClient], counts[kIdleInAbortedTransactionClient], counts[kIdleClient]);
  if (counts[kUnknownClient] != 0) text += fmt::format(", {} unknown", counts[kUnknownClient]);
  return text;
}

// The commonest first.
std::string describe_waits(const std::vector<ProcessRow>& rows) {
  std::map<std::string, size_t> counts;
  for (const ProcessRow& row : rows)
    if (is_delayed_by_wait_event(row) && !row.wait_event.empty())
      ++counts[row.wait_event_type + ":" + row.wait_event];
  std::multimap<size_t, std::string, std::greater<>> ranked;
  for (const auto& [event, count] : counts) ranked.emplace(count, event);
  std::string text;
  for (const auto& [count, event] : ranked)
    text += fmt::format("{} {} {}", text.empty() ? "" : ",", count, event);
  return "waits:" + (text.empty() ? " none" : text);
}

std::string describe_memory(const std::vector<ProcessRow>& rows) {
  const std::optional<MappedMemory> memory = total_mapped_memory(rows);
  if (!memory) return "page tables: unknown";
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  return fmt::format("page tables: {:.1f} MB, for {:.0f} MB mapped", megabytes(memory->page_table_bytes),
                     megabytes(memory->mapped_bytes));
}

constexpr size_t kLabelWidth = 17;

// The text keeps its own lines, and a long one goes on under its beginning.
void add_wrapped(std::vector<std::string>& lines, std::string_view label, const std::string& text,
                 size_t width) {
  const size_t room = std::max(width, kLabelWidth + 2) - kLabelWidth;
  std::istringstream stream(
      boost::replace_all_copy(boost::replace_all_copy(text, "\t", "    "), "\r\n", "\n"));
  for (std::string line; std::getline(stream, line);) {
    const std::string whole = to_printable(line).text;
    size_t done = 0;
    do {
      const std::string part = to_printable(std::string_view(whole).substr(done, room * 8), room).text;
      lines.push_back(fmt::format("{:<{}}{}", std::exchange(label, ""), kLabelWidth, part));
      done += part.size();
    } while (done < whole.size());
  }
}

}  // namespace

void RateHistory::update(std::optional<uint64_t> count, Timestamp now) {
  const bool known = count && count_ && *count >= *count_ && now > sampled_at_;  // a reset makes it fall
  rates_.push_back(
      known ? static_cast<double>(*count - *count_) * 1e6 / static_cast<double>(now - sampled_at_) : -1);
  if (rates_.size() > kKeptRates) rates_.pop_front();
  count_ = count;
  sampled_at_ = now;
}

std::string RateHistory::line(std::string_view name, size_t width) const {
  constexpr std::string_view kRamp = "_.:-=+*#";
  const bool known = !rates_.empty() && rates_.back() >= 0;
  std::string text = fmt::format("{:<11} {:>10}  ", name, known ? fmt::format("{:.1f}", rates_.back()) : "-");
  const size_t shown = std::min(rates_.size(), width - std::min(width, text.size()));
  if (shown == 0) return text;
  const auto first = rates_.end() - static_cast<ptrdiff_t>(shown);
  const double peak = *std::max_element(first, rates_.end());
  for (auto rate = first; rate != rates_.end(); ++rate)
    text +=
        *rate < 0 ? ' ' : kRamp[*rate == 0 ? 0 : 1 + static_cast<size_t>(*rate / peak * (kRamp.size() - 2))];
  return text;
}

void Summary::update(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  std::optional<uint64_t> overflows = 0;
  uint64_t connects = 0;
  uint64_t exits = 0;
  size_t limit = 0;
  texts_ = {format_time(time(nullptr), "%T"), "", describe_waits(rows), describe_memory(rows),
            blockers_warning(rows)};
  for (const auto& source : boards) {
    const ServerTotals totals = source->totals();
    texts_.heading += fmt::format("  {}{}", source->server().data_directory,
                                  totals.collector_is_up ? "" : " (no collector: waits unknown)");
    if (!totals.collector_is_up) texts_.waits = "waits: unknown";
    if (texts_.warning.empty()) texts_.warning = visibility_warning(source->server());
    if (texts_.warning.empty() && source->hides_query_text())
      texts_.warning = "statements are left out by --no-query-text";
    overflows =
        overflows && totals.locks ? std::optional(*overflows + (*totals.locks)[kOverflows]) : std::nullopt;
    connects += totals.connects;
    exits += totals.exits_since_start;
    limit += source->server().max_connections;
  }
  texts_.connections = describe_connections(rows, limit);
  const Timestamp now = current_time();
  overflows_.update(overflows, now);
  connects_.update(connects, now);
  exits_.update(exits, now);
}

void Summary::show_server_unavailable() {
  texts_ = {"The server is restarting after a crash, or stopping; see pg_fastps --crash.", "", "", "", ""};
  for (RateHistory* trend : {&overflows_, &connects_, &exits_}) trend->update(std::nullopt, 0);
}

std::array<std::string, Summary::kLines> Summary::lines(size_t width) const {
  return {texts_.heading,
          texts_.connections,
          texts_.waits,
          texts_.memory,
          overflows_.line("overflows/s", width),
          connects_.line("connects/s", width),
          exits_.line("exits/s", width),
          texts_.warning};
}

std::vector<std::string> describe_process(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                          size_t width) {
  std::vector<std::string> lines;
  for (const std::string& name :
       split_list("pid type db role app client activity age xact wait waits_for held_up_by candidates "
                  "blocks overflows pcpu mapped_bytes page_table_bytes queryid"))
    add_wrapped(lines, name, cell_text(find_column(name), row), width);
  const std::string query = row.query().value_or("");
  add_wrapped(lines, "query", query.empty() ? "-" : query, width);
  if (titles.empty()) return lines;
  lines.emplace_back();
  std::istringstream history(format_title_history(titles, {kUnlimitedWidth}));
  for (std::string line; std::getline(history, line);) lines.push_back(line);
  return lines;
}

}  // namespace fastpaths

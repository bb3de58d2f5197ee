// See summary.h.
#include "cli/screen/screen_text.h"

#include <fmt/core.h>

#include <map>

#include "cli/reports/caveats.h"
#include "cli/source/reported_states.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

constexpr size_t kKeptRates = 60;

// Here a client waits whatever it waits for, unless that is its next statement.
std::string describe_connections(const std::vector<Row>& rows, size_t limit) {
  std::array<size_t, kStates> by_state{};
  for (const Row& row : rows)
    ++by_state[state_of(row) == kRunning && is_delayed(row) ? kBlocked : state_of(row)];
  std::string text =
      fmt::format("connections {}/{}: {} active, {} waiting, {} idle in transaction, {} aborted, {} idle",
                  rows.size() - by_state[kBackground], limit, by_state[kRunning], by_state[kBlocked],
                  by_state[kInTransaction], by_state[kInAborted], by_state[kResting]);
  return by_state[kUntracked] == 0 ? text : fmt::format("{}, {} unknown", text, by_state[kUntracked]);
}

// The commonest first.
std::string describe_waits(const std::vector<Row>& rows) {
  std::map<std::string, size_t> counts;
  for (const Row& row : rows)
    if (is_delayed(row) && !row.wait_event.empty()) ++counts[row.wait_event_type + ":" + row.wait_event];
  std::multimap<size_t, std::string, std::greater<>> ranked;
  for (const auto& [event, count] : counts) ranked.emplace(count, event);
  std::string text;
  for (const auto& [count, event] : ranked)
    text += fmt::format("{} {} {}", text.empty() ? "" : ",", count, event);
  return "waits:" + (text.empty() ? " none" : text);
}

std::string describe_memory(const std::vector<Row>& rows) {
  const std::optional<MappedMemory> memory = mapped_memory(rows);
  if (!memory) return "page tables: unknown";
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  return fmt::format("page tables: {:.1f} MB, for {:.0f} MB mapped", megabytes(memory->page_table_bytes),
                     megabytes(memory->mapped_bytes));
}

}  // namespace

void Trend::sample(std::optional<uint64_t> count, Timestamp now) {
  const bool known = count && count_ && *count >= *count_ && now > sampled_at_;  // a reset makes it fall
  rates_.push_back(
      known ? static_cast<double>(*count - *count_) * 1e6 / static_cast<double>(now - sampled_at_) : -1);
  if (rates_.size() > kKeptRates) rates_.pop_front();
  count_ = count;
  sampled_at_ = now;
}

std::string Trend::line(std::string_view name, size_t width) const {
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

void Summary::sample(const Sources& sources, const std::vector<Row>& rows) {
  std::optional<uint64_t> overflows = 0;
  uint64_t connects = 0;
  uint64_t exits = 0;
  size_t limit = 0;
  texts_ = {format_time(time(nullptr), "%T"), "", describe_waits(rows), describe_memory(rows),
            blockers_caveat(rows)};
  for (const auto& source : sources) {
    const Totals totals = source->totals();
    texts_.heading += fmt::format("  {}{}", source->server().data_directory,
                                  totals.collector_is_up ? "" : " (no collector: waits unknown)");
    if (!totals.collector_is_up) texts_.waits = "waits: unknown";
    if (texts_.caveat.empty()) texts_.caveat = visibility_caveat(source->server());
    if (texts_.caveat.empty() && source->hides_query_text())
      texts_.caveat = "statements are left out by --no-query-text";
    overflows =
        overflows && totals.locks ? std::optional(*overflows + (*totals.locks)[kOverflows]) : std::nullopt;
    connects += totals.connects;
    exits += totals.exits_since_start;
    limit += source->server().max_connections;
  }
  texts_.connections = describe_connections(rows, limit);
  const Timestamp now = current_time();
  overflows_.sample(overflows, now);
  connects_.sample(connects, now);
  exits_.sample(exits, now);
}

void Summary::lose_sight() {
  texts_ = {"The server is restarting after a crash, or stopping; see pg_fastps --crash.", "", "", "", ""};
  for (Trend* trend : {&overflows_, &connects_, &exits_}) trend->sample(std::nullopt, 0);
}

std::array<std::string, Summary::kLines> Summary::lines(size_t width) const {
  return {texts_.heading,
          texts_.connections,
          texts_.waits,
          texts_.memory,
          overflows_.line("overflows/s", width),
          connects_.line("connects/s", width),
          exits_.line("exits/s", width),
          texts_.caveat};
}

}  // namespace fastpaths

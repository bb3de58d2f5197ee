// See other_advice.h.
#include "advice/server/session_advice.h"

#include "advice/incident_advice.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"

namespace fastpaths {
namespace {

const char* quoted(std::string_view name) { return quote_identifier(pnstrdup(name.data(), name.size())); }

// The application, or else the role; and all of it in words.
std::pair<const char*, const char*> name_client(std::string_view usename, std::string_view application,
                                                std::string_view datname) {
  return {quoted(application.empty() ? usename : application),
          describe_client(quoted(usename), application.empty() ? nullptr : quoted(application),
                          quoted(datname), psprintf)};
}

void add_churn(const WindowTotals& recent, const StatsPrivileges& privileges, Vector<Advice>& rows) {
  Vector<ConnectionTable::Entry> entries;
  board.connections(board.epoch())
      .for_each([&](const ConnectionTable::Entry& entry, ConnectionTable::CellRef /*place*/) {
        entries.push_back(entry);
      });
  entries.resize(merge_entries<ConnectionTable>(entries.data(), entries.size(), CheckForInterrupts{}));
  for (const ConnectionTable::Entry& entry : entries) {
    const ConnectionKey& key = entry.key;
    if (!privileges.may_see(key.userid) || entry.values[kUncountedSessions] != 0 ||
        static_cast<Timestamp>(entry.values[kLastExit]) < recent.window().since)
      continue;
    const auto [object, who] =
        name_client(key.usename.view(), key.application_name.view(), key.datname.view());
    const Churn churn{who,
                      object,
                      recent.value(entry, kConnected),
                      recent.value(entry, kSessionTransactions),
                      (recent.value(entry, kConnectTime) + recent.value(entry, kExitTime)) / 1000,
                      static_cast<uint64_t>(recent.window().until - recent.counted_since()) / 1000};
    if (const std::optional<Advice> advice = advise_on_churn(churn, psprintf)) rows.push_back(*advice);
  }
}

void add_holders(const WindowTotals& recent, const StatsPrivileges& privileges, Vector<Advice>& rows) {
  Vector<Episode> episodes;
  recent.history().for_each_episode([&](const Episode& episode) { episodes.push_back(episode); });
  for_each_culprit(
      episodes.data(), episodes.size(), recent.window(), allocate<Blame>(2 * episodes.size()),
      [] { CHECK_FOR_INTERRUPTS(); },
      [&](const Culprit& culprit) {
        const Episode& worst = *culprit.worst;
        if (!privileges.may_see(worst.userid)) return;
        const auto [object, who] = name_client(worst.usename, worst.application_name, worst.datname);
        Advice advice = advise_on_culprit(culprit, object, who, psprintf);
        advice.query_id = worst.query_id;
        advice.query = readable_text(worst);
        rows.push_back(advice);
      });
}

int64_t number_setting(const char* name) { return pg_strtoint64(GetConfigOption(name, false, false)); }

void add_page_tables(const WindowTotals& recent, Vector<Advice>& rows) {
  // The server says so itself only from 17 on. The postmaster has touched its memory in setting it up.
  if (platform::process_memory(postmaster_pid()).has_huge_pages) return;
  PageTables tables{};
  tables.shared_bytes = number_setting("shared_memory_size") << 20;
  tables.huge_pages = number_setting("shared_memory_size_in_huge_pages");
  tables.are_huge_pages_off = huge_pages == HUGE_PAGES_OFF;
  for_each_backend([&](uint32_t /*slot*/, const BackendIdentity& owner) {
    CHECK_FOR_INTERRUPTS();
    const platform::ProcessMemory memory = platform::process_memory(owner.pid);
    tables.add_process(memory.shared_bytes.value_or(0), memory.virtual_bytes,
                       memory.page_table_bytes.value_or(0));
  });
  uint64_t unmap_ns = 0;
  board.recent_events().exits.ring().for_each(1, [&](const Exit& exit) {
    if (exit.exited_at < recent.window().since || exit.unmap_ns == kUnknown) return;
    ++tables.exits;
    unmap_ns += exit.unmap_ns;
    tables.most_mapped_at_exit = std::max<int64_t>(tables.most_mapped_at_exit, exit.mapped_bytes);
  });
  tables.unmap_ms = unmap_ns / 1'000'000;
  if (const std::optional<Advice> advice = advise_on_page_tables(tables, psprintf)) rows.push_back(*advice);
}

}  // namespace

void add_other_advice(const WindowTotals& recent, Vector<Advice>& rows) {
  const StatsPrivileges privileges;
  if (recent.is_exact()) add_churn(recent, privileges, rows);
  add_holders(recent, privileges, rows);
  if (privileges.may_see_all()) add_page_tables(recent, rows);
}

}  // namespace fastpaths

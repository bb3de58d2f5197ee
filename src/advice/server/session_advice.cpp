// Collects the input for the advice about frequent connections, blocking sessions and page tables. The input
// comes from the operating system and from the board (our shared memory segment), which also has the activity
// history that our background worker samples. The rules are in advice/incident_advice.cpp.
#include "advice/server/session_advice.h"

#include "advice/incident_advice.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"

namespace fastpaths {
namespace {

const char* quote_name(std::string_view name) { return quote_identifier(pnstrdup(name.data(), name.size())); }

struct ClientNames {
  const char* object;       // the application or, if it has no name, the role
  const char* description;  // from describe_client()
};

ClientNames name_client(std::string_view usename, std::string_view application_name,
                        std::string_view datname) {
  const char* role = quote_name(usename);
  const char* application = application_name.empty() ? nullptr : quote_name(application_name);
  ClientNames names{};
  names.object = application != nullptr ? application : role;
  names.description = describe_client(role, application, quote_name(datname), psprintf);
  return names;
}

// Returns one entry for each client that has connected since the last reset.
Vector<ConnectionTable::Entry> read_connection_totals() {
  Vector<ConnectionTable::Entry> entries;
  const auto collect = [&](const ConnectionTable::Entry& entry, ConnectionTable::CellRef /*cell*/) {
    entries.push_back(entry);
  };
  board.connections(board.epoch()).for_each(collect);
  entries.resize(merge_entries<ConnectionTable>(entries.data(), entries.size(), CheckForInterrupts{}));
  return entries;
}

void add_churn_advice(const WindowTotals& totals, const StatsPrivileges& privileges, Vector<Advice>& rows) {
  for (const ConnectionTable::Entry& entry : read_connection_totals()) {
    const ConnectionKey& key = entry.key;
    const bool were_transactions_counted = entry.values[kSessionsWithoutTransactionCount] == 0;
    const bool exited_in_window =
        static_cast<Timestamp>(entry.values[kLastSessionEnd]) >= totals.window().since;
    if (!privileges.may_see_activity_of(key.userid) || !were_transactions_counted || !exited_in_window)
      continue;

    const ClientNames names =
        name_client(key.usename.view(), key.application_name.view(), key.datname.view());
    const uint64_t lost_micros = totals.value_in_window(entry, kSessionConnectMicros) +
                                 totals.value_in_window(entry, kSessionExitMicros);
    ConnectionChurn churn{};
    churn.object = names.object;
    churn.description = names.description;
    churn.connects = totals.value_in_window(entry, kSessionsStarted);
    churn.transactions = totals.value_in_window(entry, kSessionTransactions);
    churn.lost_ms = lost_micros / 1000;
    churn.window_ms = static_cast<uint64_t>(totals.window().until - totals.counted_since()) / 1000;
    const std::optional<Advice> advice = advise_on_churn(churn, psprintf);
    if (advice) rows.push_back(*advice);
  }
}

void add_blocker_advice(const WindowTotals& totals, const StatsPrivileges& privileges, Vector<Advice>& rows) {
  // An episode is a statement, wait or idle transaction that lasted at least a second, or that blocked
  // others.
  Vector<Episode> episodes;
  totals.history().for_each_episode([&](const Episode& episode) { episodes.push_back(episode); });

  const auto add_row = [&](const BlockingClient& client) {
    const Episode& worst = *client.worst;
    if (!privileges.may_see_activity_of(worst.userid)) return;
    const ClientNames names = name_client(worst.usename, worst.application_name, worst.datname);
    Advice advice = advise_on_blocking_client(client, names.object, names.description, psprintf);
    advice.query_id = worst.query_id;
    advice.query = readable_episode_query(worst);
    rows.push_back(advice);
  };
  const auto check_interrupts = [] { CHECK_FOR_INTERRUPTS(); };
  // Each episode can block others in two ways: as an idle transaction, and by holding a buffer pin.
  auto* blocked_times = allocate<BlockedTime>(2 * episodes.size());
  for_each_blocking_client(episodes.data(), episodes.size(), totals.window(), blocked_times, check_interrupts,
                           add_row);
}

int64_t read_integer_setting(const char* name) {
  return pg_strtoint64(GetConfigOption(name, /*missing_ok=*/false, /*restrict_privileged=*/false));
}

void add_page_table_advice(Window window, Vector<Advice>& rows) {
  // The setting huge_pages_status exists only from PostgreSQL 17 on, so ask the kernel instead. The
  // postmaster has touched the shared memory while setting it up, so any huge pages show in its memory usage.
  if (platform::process_memory(postmaster_pid()).has_huge_pages) return;

  constexpr int64_t kBytesPerMegabyte = 1 << 20;
  PageTableCost cost{};
  cost.shared_memory_bytes = read_integer_setting("shared_memory_size") * kBytesPerMegabyte;
  cost.huge_pages_needed = read_integer_setting("shared_memory_size_in_huge_pages");
  cost.are_huge_pages_off = huge_pages == HUGE_PAGES_OFF;

  for_each_backend([&](uint32_t /*proc_number*/, const BackendIdentity& identity) {
    CHECK_FOR_INTERRUPTS();
    const platform::ProcessMemory memory = platform::process_memory(identity.pid);
    cost.add_process(memory.shared_bytes.value_or(0), memory.virtual_bytes,
                     memory.page_table_bytes.value_or(0));
  });

  constexpr uint64_t kFirstSequenceNumber = 1;
  uint64_t unmap_ns = 0;
  board.recent_events().exits.ring().for_each(kFirstSequenceNumber, [&](const Exit& exit) {
    if (exit.exited_at < window.since || exit.unmap_ns == kUnknown) return;
    ++cost.timed_exits;
    unmap_ns += exit.unmap_ns;
    cost.max_bytes_at_exit = std::max<int64_t>(cost.max_bytes_at_exit, exit.mapped_bytes);
  });
  cost.unmap_ms = unmap_ns / 1'000'000;

  const std::optional<Advice> advice = advise_on_page_tables(cost, psprintf);
  if (advice) rows.push_back(*advice);
}

}  // namespace

void add_session_advice(const WindowTotals& totals, Vector<Advice>& rows) {
  const StatsPrivileges privileges;
  // Totals that are not exact are lower bounds, which give no ratio of transactions to connections.
  if (totals.is_exact()) add_churn_advice(totals, privileges, rows);
  add_blocker_advice(totals, privileges, rows);
  if (privileges.may_see_all()) add_page_table_advice(totals.window(), rows);
}

}  // namespace fastpaths

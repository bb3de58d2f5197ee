// Finds out who held the connections while others were refused, and who opens a connection for each request.
#include "advice/connection_advice.h"

#include "advice/error_advice.h"

namespace fastpaths {
namespace {

using ClientSample = Series<ClientGroup>::Sample;

uint64_t connected_ms(const ClientSample& sample) {
  return sample.values[kClientActiveMs] + sample.values[kClientIdleMs] +
         sample.values[kClientIdleInTransactionMs];
}

// ---- Who held the connections ----

// The connections of one application and role from one host.
struct ConnectionHolder {
  const ClientGroup* group = nullptr;
  uint64_t active_ms = 0;
  uint64_t idle_ms = 0;
  uint64_t idle_in_transaction_ms = 0;
  uint64_t most_connections = 0;

  uint64_t total_ms() const { return active_ms + idle_ms + idle_in_transaction_ms; }

  std::string_view main_state() const {
    if (idle_ms >= std::max(active_ms, idle_in_transaction_ms)) return kIdle;
    return idle_in_transaction_ms >= active_ms ? kIdleInTransaction : kActive;
  }
};

// Returns the holders for which counts(group) is true, with the largest first.
template <class Predicate>
TempVector<ConnectionHolder> find_holders(const Periods& periods, const AdviceContext& context,
                                          Predicate counts) {
  const Series<ClientGroup>& clients = context.data.clients;
  using HolderKey = std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>;
  TempMap<HolderKey, ConnectionHolder> by_key;
  for (const ClientSample& sample : clients.samples) {
    check_for_cancel();
    const ClientGroup& group = clients.group_of(sample);
    if (connected_ms(sample) == 0 || !periods.overlaps(sample)) continue;
    if (!context.reader.may_see_activity_of(group.userid) || !counts(group)) continue;
    ConnectionHolder& holder =
        by_key[{group.application_name, group.usename, group.datname, group.client_host}];
    holder.group = &group;
    holder.active_ms += sample.values[kClientActiveMs];
    holder.idle_ms += sample.values[kClientIdleMs];
    holder.idle_in_transaction_ms += sample.values[kClientIdleInTransactionMs];
    holder.most_connections = std::max(holder.most_connections, sample.values[kMostConnections]);
  }
  TempVector<ConnectionHolder> holders;
  for (const auto& [key, holder] : by_key) holders.push_back(holder);
  const auto sort_key = [](const ConnectionHolder& holder) {
    const ClientGroup& group = *holder.group;
    // A long recording is read by the minute, in which a brief crowd of connections has little time.
    return std::tuple(largest_first(holder.most_connections), largest_first(holder.total_ms()),
                      group.application_name, group.usename, group.client_host);
  };
  std::sort(holders.begin(), holders.end(),
            [&](const ConnectionHolder& a, const ConnectionHolder& b) { return sort_key(a) < sort_key(b); });
  return holders;
}

const char* describe_connection_holders(const TempVector<ConnectionHolder>& holders) {
  constexpr size_t kMaxListedHolders = 3;
  TempVector<const char*> items;
  for (const ConnectionHolder& holder : holders) {
    if (items.size() == kMaxListedHolders) break;
    if (holder.total_ms() * 10 < holders.front().total_ms()) continue;
    const ClientGroup& group = *holder.group;
    const char* host =
        group.client_host.empty() ? "" : format(" from %s", temporary_string(group.client_host));
    const char* count =
        holder.most_connections != 0 ? format("up to %llu", Count{holder.most_connections}) : "some";
    items.push_back(format("%s%s held %s (mostly %s)",
                           describe_client(group.application_name, group.usename, group.datname), host, count,
                           temporary_string(holder.main_state())));
  }
  if (items.empty()) return "It is not known who held the connections.";
  return format("Of the connections at that time, %s.", list_text(items));
}

const char* how_to_free_connections(const TempVector<ConnectionHolder>& holders) {
  if (holders.empty()) return nullptr;
  const std::string_view state = holders.front().main_state();
  if (state == kIdle) {
    return "Idle connections in that number point to a leak, or to pools that are too large together. Make "
           "the application close its connections or use smaller pools. Restarting it frees them at once.";
  }
  if (state == kIdleInTransaction) {
    return "The application opens transactions and does not end them, so it cannot reuse those connections. "
           "Make it commit or roll back on every path.";
  }
  return "The connections were running or waiting in statements, so they piled up because those were slow. "
         "Cure that first. If they waited for locks, another finding names their blocker. Then limit the "
         "application's pool. More connections would only add to the load.";
}

const char* main_holder_object(const TempVector<ConnectionHolder>& holders, const char* otherwise) {
  if (holders.empty()) return otherwise;
  const char* object = client_object(holders.front().group->application_name, holders.front().group->usename);
  return object != nullptr ? object : otherwise;
}

const char* describe_main_holder(const TempVector<ConnectionHolder>& holders) {
  if (holders.empty()) return nullptr;
  const ClientGroup& group = *holders.front().group;
  return format("%s, which held the most connections",
                describe_client(group.application_name, group.usename, group.datname));
}

// ---- A full server ----

// Returns the periods in which the clients had at least as many connections as ordinary roles may use.
Periods find_periods_without_free_connection(const AdviceContext& context) {
  const Series<CounterGroup>& counters = context.data.counters;
  TempMap<int64_t, uint64_t> limits;  // has an entry only for the second at which the limit has changed
  for (const Series<CounterGroup>::Sample& sample : counters.samples) {
    if (counters.group_of(sample).counter != kSampledSeconds) continue;
    const uint64_t limit = sample.values[kCounterMaximum];
    if (limits.empty() || limits.rbegin()->second != limit) limits[sample.start_second] = limit;
  }

  Periods periods;
  RowTime row{};
  uint64_t row_ms = 0;
  for (const ClientSample& sample : context.data.clients.samples) {
    if (sample.start_second != row.start_second || sample.duration_seconds != row.duration_seconds)
      row_ms = 0;
    row = sample;
    row_ms += connected_ms(sample);
    const auto later_limit = limits.upper_bound(row.start_second);
    if (later_limit == limits.begin()) continue;
    const uint64_t limit = std::prev(later_limit)->second;
    if (limit != 0 && row_ms >= limit * row.duration_seconds * 1000) periods.add(row);
  }
  return periods;
}

// Whether so many connections were never sampled that they could belong to a larger holder than the first.
bool may_lack_largest_holder(const TempVector<ConnectionHolder>& holders, const Periods& periods,
                             const AdviceContext& context) {
  const Series<CounterGroup>& counters = context.data.counters;
  uint64_t limit = 0;
  for (const Series<CounterGroup>::Sample& sample : counters.samples) {
    if (counters.group_of(sample).counter == kSampledSeconds && periods.overlaps(sample))
      limit = std::max(limit, sample.values[kCounterMaximum]);
  }
  uint64_t sampled_connections = 0;
  for (const ConnectionHolder& holder : holders) sampled_connections += holder.most_connections;
  return !holders.empty() && sampled_connections + holders.front().most_connections < limit;
}

// A refusal can come in the first moment of a second, before that second's connections have been sampled.
Periods with_next_seconds(const Periods& periods) {
  Periods wider;
  for (const RowTime period : periods.list()) wider.add({period.start_second, period.duration_seconds + 1});
  return wider;
}

void add_full_server_advice(const AdviceContext& context, AdviceRows& rows) {
  if (!context.reader.may_see_all()) return;
  const ErrorTotals refusals = sum_errors(kServerFullError, context);
  const bool has_refused = refusals.count != 0;
  const Periods periods = has_refused ? refusals.periods : find_periods_without_free_connection(context);
  if (periods.empty()) return;

  const auto counts_all = [](const ClientGroup& /*group*/) { return true; };
  TempVector<ConnectionHolder> holders = find_holders(with_next_seconds(periods), context, counts_all);
  if (may_lack_largest_holder(holders, periods, context)) holders.clear();
  const char* what =
      has_refused ? format(
                        "%s, the server refused %s, because all that max_connections allows to ordinary "
                        "roles were in use.",
                        context.when(periods), count_with_noun(refusals.count, "connection"))
                  : format(
                        "%s, all connections that max_connections allows to ordinary roles were in use. No "
                        "refusal was seen, but the next client would have been refused.",
                        context.when(periods));
  const AdviceText text =
      explain({what, describe_connection_holders(holders)},
              {how_to_free_connections(holders),
               "A CONNECTION LIMIT on its role keeps one application from shutting out the others."});
  Advice advice{has_refused ? Severity::kFailing : Severity::kWarning, "server_full",
                main_holder_object(holders, "max_connections"), text};
  advice.periods = periods;
  advice.culprit = describe_main_holder(holders);
  if (has_refused) advice.calls = refusals.count;
  rows.push_back(advice);
}

void add_connection_limit_advice(const AdviceContext& context, AdviceRows& rows) {
  // The message says whether the limit is that of the role or that of the database.
  using Limit = std::pair<bool, std::string_view>;
  const Series<ErrorGroup>& errors = context.data.errors;
  TempMap<Limit, ErrorTotals> refusals_by_limit;
  for (const Series<ErrorGroup>::Sample& sample : errors.samples) {
    const ErrorGroup& group = errors.group_of(sample);
    if (group.kind != kConnectionLimitError || !context.reader.may_see_activity_of(group.userid)) continue;
    const bool is_of_role = group.message.find("for role") != std::string_view::npos;
    refusals_by_limit[{is_of_role, is_of_role ? group.usename : group.datname}].add(group, sample);
  }

  for (const auto& [limit, refusals] : refusals_by_limit) {
    const bool is_of_role = limit.first;
    const std::string_view name = limit.second;
    const auto is_under_limit = [&](const ClientGroup& group) {
      return (is_of_role ? group.usename : group.datname) == name;
    };
    const TempVector<ConnectionHolder> holders =
        find_holders(with_next_seconds(refusals.periods), context, is_under_limit);
    const char* owner = is_of_role ? "role" : "database";
    const char* what =
        format("%s, the server refused %s, because %s had reached its CONNECTION LIMIT.",
               context.when(refusals.periods), count_with_noun(refusals.count, "connection"),
               name.empty() ? format("a %s", owner) : format("the %s %s", owner, quote_name(name)));
    const AdviceText text =
        explain({what, describe_connection_holders(holders)}, {how_to_free_connections(holders)});
    Advice advice{Severity::kFailing, "connection_limit", name.empty() ? nullptr : quote_name(name), text};
    advice.periods = refusals.periods;
    advice.culprit = describe_main_holder(holders);
    advice.calls = refusals.count;
    rows.push_back(advice);
  }
}

// ---- Clients that connect too often ----

// The sessions of one application and role that have ended.
struct EndedSessions {
  const ClientGroup* group = nullptr;
  uint64_t count = 0;
  uint64_t transactions = 0;
  uint64_t without_transaction_count = 0;
  uint64_t connect_and_exit_micros = 0;
  uint64_t most_connections = 0;
  Periods periods;
};

bool is_churn(const EndedSessions& sessions) {
  constexpr uint64_t kMinConnects = 50;
  constexpr uint64_t kMaxTransactionsPerConnect = 3;
  // An application that has leaked its connections, or whose pool was restarted, has opened each only once.
  constexpr uint64_t kMinConnectsPerOpenConnection = 5;
  return sessions.count >= kMinConnects && sessions.without_transaction_count == 0 &&
         sessions.transactions <= sessions.count * kMaxTransactionsPerConnect &&
         sessions.count >= sessions.most_connections * kMinConnectsPerOpenConnection;
}

Advice advise_on_churn(const EndedSessions& sessions, bool is_exact, const AdviceContext& context) {
  // The lost time is serious from a second on, if it is also 5% of the seconds in which sessions ended.
  const uint64_t lost_ms = sessions.connect_and_exit_micros / 1000;
  const bool is_serious_loss = lost_ms >= kLongMs && lost_ms * 20 >= sessions.periods.total_seconds() * 1000;
  const ClientGroup& group = *sessions.group;
  const char* client = describe_client(group.application_name, group.usename, group.datname);
  const char* facts = format(
      "%s, clients of %s connected %s%s times for %s. Connecting and exiting took %s, and each new backend "
      "also starts with cold caches and no plans.",
      context.when(sessions.periods), client, is_exact ? "" : "at least ", number_text(sessions.count),
      count_with_noun(sessions.transactions, "transaction"), duration_text(lost_ms));
  Advice advice{waiting_if(is_serious_loss), "connection_churn",
                client_object(group.application_name, group.usename),
                explain({facts}, {"Keep connections open, in the application's pool or in a pooler."})};
  advice.periods = sessions.periods;
  advice.culprit = client;
  if (is_exact) advice.calls = sessions.count;
  advice.waited_ms = lost_ms;
  return advice;
}

void add_churn_advice(const AdviceContext& context, AdviceRows& rows) {
  const Series<ClientGroup>& clients = context.data.clients;
  TempMap<std::tuple<uint32_t, std::string_view, std::string_view>, EndedSessions> by_client;
  TempSet<uint32_t> roles_with_unnamed_sessions;
  for (const ClientSample& sample : clients.samples) {
    check_for_cancel();
    const ClientGroup& group = clients.group_of(sample);
    const bool has_ended_sessions = sample.values[kEndedSessions] != 0;
    if (group.has_application_name == 0) {
      if (has_ended_sessions) roles_with_unnamed_sessions.insert(group.userid);
      continue;
    }
    if (!context.reader.may_see_activity_of(group.userid)) continue;
    EndedSessions& sessions = by_client[{group.userid, group.datname, group.application_name}];
    sessions.group = &group;
    sessions.count += sample.values[kEndedSessions];
    sessions.transactions += sample.values[kEndedSessionTransactions];
    sessions.without_transaction_count += sample.values[kEndedSessionsWithoutCount];
    sessions.connect_and_exit_micros += sample.values[kConnectAndExitMicros];
    sessions.most_connections = std::max(sessions.most_connections, sample.values[kMostConnections]);
    if (has_ended_sessions) sessions.periods.add(sample);
  }

  for (const auto& [key, sessions] : by_client) {
    if (!is_churn(sessions)) continue;
    const bool is_exact = !context.data.lacks_latest_counts && roles_with_unnamed_sessions.count(0) == 0 &&
                          roles_with_unnamed_sessions.count(sessions.group->userid) == 0;
    rows.push_back(advise_on_churn(sessions, is_exact, context));
  }
}

}  // namespace

void add_connection_advice(const AdviceContext& context, AdviceRows& rows) {
  add_full_server_advice(context, rows);
  add_connection_limit_advice(context, rows);
  add_churn_advice(context, rows);
}

}  // namespace fastpaths

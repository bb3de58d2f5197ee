// Adds up the samples of each client connection, and groups the connections at the end of a second.
#include "history/server/client_counter.h"

#include <cmath>

#include "extension/core/globals.h"

namespace fastpaths {
namespace {

ClientValue client_value_of(ProcessState state) {
  if (state == ProcessState::kIdle) return kClientIdleMs;
  return state == ProcessState::kIdleInTransaction ? kClientIdleInTransactionMs : kClientActiveMs;
}

ClientGroup group_of_connection(const ConnectionKey& key) {
  ClientGroup group{};
  group.userid = static_cast<uint32_t>(key.userid);
  group.datname = key.datname.view();
  group.usename = key.usename.view();
  group.application_name = key.application_name.view();
  group.has_application_name = 1;
  group.client_host = key.client_host.view();
  return group;
}

}  // namespace

ClientCounter::ClientCounter() : clients_(allocate<Client>(board.sizes().backend_entries)) {}

void ClientCounter::count(uint32_t proc_number, const BackendIdentity& identity, ProcessState state) {
  Client& client = clients_[proc_number];
  const bool is_known =
      client.pid == identity.pid && client.key.application_name.bytes == identity.application_name.bytes;
  if (!is_known) {
    if (client.pid != 0 && client.has_samples()) replaced_.push_back(client);
    client = {};
    const ClientSession session = board.backend_entry(proc_number).session.get();
    if (session.pid != identity.pid) return;
    client.pid = identity.pid;
    client.key = session.key;
    client.key.application_name = identity.application_name;
  }
  count_sample(client, client_value_of(state));
}

TempVector<GroupValues<ClientGroup>> ClientCounter::sum_by_group(double ms_per_sample) const {
  TempVector<GroupValues<ClientGroup>> groups;
  TempMap<std::string_view, size_t> index_by_key;
  const auto add_client = [&](const Client& client) {
    if (client.pid == 0 || !client.has_samples()) return;
    const std::string_view key_bytes(reinterpret_cast<const char*>(&client.key), sizeof client.key);
    const auto [entry, is_new] = index_by_key.try_emplace(key_bytes, groups.size());
    if (is_new) groups.push_back({group_of_connection(client.key), {}});
    SeriesValues& values = groups[entry->second].values;
    for (size_t state = 0; state < client.samples.size(); ++state) values[state] += client.samples[state];
    const bool was_in_last_cycle = client.last_cycle + 1 == cycle_;
    if (was_in_last_cycle) ++values[kMostConnections];
  };
  std::for_each(clients_, clients_ + board.sizes().backend_entries, add_client);
  std::for_each(replaced_.begin(), replaced_.end(), add_client);

  for (auto& [group, values] : groups) {
    for (const ClientValue state : {kClientActiveMs, kClientIdleMs, kClientIdleInTransactionMs})
      values[state] = std::llround(static_cast<double>(values[state]) * ms_per_sample);
  }
  return groups;
}

void ClientCounter::clear_second() {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    clients_[proc_number].samples = {};
  replaced_.resize(0);
}

}  // namespace fastpaths

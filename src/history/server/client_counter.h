// Counts the client connections of one second by database, role, application, host and state, from the
// samples of the collector (our background worker).
#pragma once

#include "history/counter_increases.h"
#include "lockfree/cache_line.h"
#include "pg/containers.h"
#include "titles/process_state.h"

namespace fastpaths {

class ClientCounter {
 public:
  ClientCounter();

  // Counts one sample of a client backend. A backend that is still logging in is left out.
  void count(uint32_t proc_number, const BackendIdentity& identity, ProcessState state);

  // Counts one more idle sample of the backend that was counted last for this PGPROC.
  void count_still_idle(uint32_t proc_number) { count_sample(clients_[proc_number], kClientIdleMs); }

  void prefetch_client(uint32_t proc_number) const { prefetch(clients_[proc_number]); }

  void end_cycle() { ++cycle_; }

  // Returns one element for each group of connections. Their texts are valid until the next call of count().
  TempVector<GroupValues<ClientGroup>> sum_by_group(double ms_per_sample) const;

  void clear_second();

 private:
  // The samples are added up by connection, and are grouped only once a second.
  struct Client {
    int32_t pid;                      // zero if the element is not in use
    std::array<uint16_t, 3> samples;  // indexed by ClientValue
    uint64_t last_cycle;              // the cycle of the latest sample
    ConnectionKey key;

    bool has_samples() const { return samples != decltype(samples){}; }
  };

  void count_sample(Client& client, ClientValue state) const {
    ++client.samples[state];
    client.last_cycle = cycle_;
  }

  Client* clients_;          // one for each PGPROC
  Vector<Client> replaced_;  // the clients of this second that have exited, or have changed their application
  uint64_t cycle_ = 0;
};

}  // namespace fastpaths

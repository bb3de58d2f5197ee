// Lets a feature add its own series and events to the activity history. The collector (our sampling
// background worker) calls each feed while it is writing the history. extension/collector.cpp lists the
// feeds.
#pragma once

#include "history/counter_increases.h"
#include "history/history_store.h"
#include "history/server/statement_reader.h"

namespace fastpaths {

// What the current cycle has found out about one process.
struct SampledProcess {
  int32_t pid;  // zero if the PGPROC is not in use
  ProcessState state;
  uint64_t title_seq;  // zero if the process publishes no titles
  Timestamp title_since;
  Timestamp lock_wait_start;  // zero unless the process itself sleeps on a heavyweight lock
  StatementRef statement;     // set only while the process is working
};

// The groups of the second that is being sampled. Equal groups are added up when the second is stored.
struct FedRows {
  TempVector<GroupValues<HolderGroup>> holders;
  TempVector<GroupValues<MemoryGroup>> memory;
  TempVector<GroupValues<PlanGroup>> plans;
  TempVector<GroupValues<CounterGroup>> counters;

  void add_counter(ServerCounter counter, uint64_t sum, uint64_t maximum) {
    CounterGroup group{};
    group.counter = counter;
    counters.push_back({group, {sum, maximum}});
  }
};

struct HistoryWriter {
  Timestamp now;
  const SampledProcess* processes;  // one for each PGPROC
  FedRows& rows;
  HistoryStore& store;
  StatementReader& statement_reader;

  // Does nothing if the text is empty, or if the settings do not allow it.
  void add_text_if_allowed(const StatementTextRecord& record) const;

  // Identifies the process's current or last statement, and stores its text.
  StatementRef store_statement_of(uint32_t proc_number, int32_t pid) const;
};

// Both functions are optional. Their temporary memory lasts until the second has been stored.
struct HistoryFeed {
  void (*after_cycle)(const HistoryWriter&);
  void (*before_storing_second)(const HistoryWriter&);
};

// Must be called before the collector's first cycle.
void set_history_feeds(Span<const HistoryFeed*> feeds);
Span<const HistoryFeed*> history_feeds();

}  // namespace fastpaths

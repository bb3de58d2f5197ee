// Reads what the processes of one scan of the lock queues are doing: their names, titles and statements. The
// blocker finder (our background worker) does that right after it has copied the queues, because a blocker
// may commit at any moment.
#pragma once

#include "blocking/server/blocker_scan.h"
#include "history/server/statement_reader.h"
#include "history/temporary_memory.h"

namespace fastpaths {

struct ScannedProcess {
  int32_t pid;
  BackendIdentity identity;  // zeroed if the process has exited

  // The remaining members are zero or empty if the process has left the transaction or the wait in which the
  // scan found it. What it does now has nothing to do with the queue.
  std::string_view state;  // as in pg_stat_activity
  Title title;
  Wait wait;
  Timestamp transaction_start;
  StatementRef statement;
  LockingStatementList locking_statements;
  bool prevents_wraparound;
};

// This outlasts the scans, so that the statement of a long wait is not normalized again for each scan. It is
// too large for the stack.
class ScannedProcesses {
 public:
  ScannedProcesses();

  // Forgets the previous scan, and reads the blockers and the first waiters of this one.
  void begin_scan(const BlockerScan& scan);

  // Reads the process unless it has been read in this scan. The result is in the scan's memory context.
  const ScannedProcess& read(uint32_t proc_number);

  // Returns the hashes by which the history refers to these statements, and adds them to texts().
  LockingTextHashes add_locking_texts(const ScannedProcess& process, const LockingStatementList& statements);

  // The encoded StatementTextRecords that the collector should store.
  std::string_view texts() const { return texts_.bytes(); }

 private:
  struct KnownStatement {
    int32_t pid;
    uint64_t title_seq;
    StatementRef statement;
    Timestamp text_sent_at;
  };

  bool has_moved_on(uint32_t proc_number, const ScannedProcess& process) const;
  void read_activity(uint32_t proc_number, ScannedProcess& process);
  StatementRef identify_statement(uint32_t proc_number, const ProcessSample& sample);
  bool add_text(const BackendIdentity& identity, uint64_t query_id_or_hash, const StoredText& text);

  StatementReader statement_reader_;
  KnownStatement* known_statements_;  // one for each PGPROC

  const BlockerScan* scan_ = nullptr;
  ScannedProcess** processes_ = nullptr;  // one for each PGPROC; null until the process has been read
  BlockEncoder texts_;
};

}  // namespace fastpaths

// Lists the meanings of the wait events that cause incidents. Any other event gets the meaning of its type.
#include "advice/wait_meanings.h"

#include <algorithm>

namespace fastpaths {
namespace {

struct KnownWait {
  std::string_view type;
  std::string_view event_prefix;  // compared without regard to case, which PostgreSQL 17 has changed
  WaitMeaning meaning;
};

constexpr const char* kWalFlush =
    "A commit waits until its WAL is on disk. Check the latency of the disk that holds pg_wal, and commit "
    "less often where the work allows it.";
constexpr const char* kTemporaryFiles =
    "A sort or a hash did not fit into work_mem, and uses temporary files. Check the statement's plan with "
    "EXPLAIN.";

// The first entry that matches is used.
constexpr KnownWait kKnownWaits[] = {
    {"IO", "WalSync", {kWalFlush, /*is_routine=*/true}},
    {"IO", "WalWrite", {kWalFlush, /*is_routine=*/true}},
    {"LWLock", "WalWrite", {kWalFlush, /*is_routine=*/true}},
    {"LWLock",
     "WalInsert",
     {"Backends queue to add records to the WAL. Look for statements that write very much."}},
    {"LWLock",
     "WalBufMapping",
     {"Backends wait for a free WAL buffer. Look for bulk writes, and check wal_buffers."}},
    {"IO",
     "DataFileRead",
     {"Backends read pages that are not in shared_buffers. Check with EXPLAIN whether the statements read "
      "more than they need, and check the latency of the disk."}},
    {"IO",
     "DataFileWrite",
     {"Backends write out changed pages themselves to make room in shared_buffers. Look for bulk writes, and "
      "check the disk."}},
    {"IO",
     "DataFileExtend",
     {"Backends add pages to tables and indexes. Look for bulk writes, and check the disk."}},
    {"IO", "BufFile", {kTemporaryFiles}},
    {"IO",
     "Slru",
     {"Backends read or write the status of transactions, subtransactions or multixacts. Look for a long "
      "transaction, and for heavy use of savepoints."}},
    {"IO", "", {"Backends wait for a file to be read, written or synced. Check the latency of the disk."}},
    {"LWLock",
     "BufferContent",
     {"Backends want the same pages at once, such as those of a small table that is changed often, or the "
      "end of an index. Use fewer connections for these statements, or spread their rows."}},
    {"LWLock",
     "BufferMapping",
     {"Backends replace pages in shared_buffers very often. Look for statements that read much more than "
      "fits."}},
    {"LWLock",
     "ProcArray",
     {"Backends queue to take snapshots and to end transactions. Use fewer active connections, as with a "
      "pooler."}},
    {"LWLock",
     "SerializableXact",
     {"SERIALIZABLE transactions queue to record their conflicts. Run fewer at once."}},
    {"LWLock",
     "PredicateLock",
     {"SERIALIZABLE transactions queue to record what they read. Run fewer at once."}},
    {"LWLock",
     "pg_stat_statements",
     {"pg_stat_statements adds or evicts entries. Look for statements whose form differs each time."}},
    {"LWLock",
     "LockManager",
     {"Backends queue for the shared lock table. Lock requests were not counted at that time, so it is not "
      "known which of them caused this."}},
    {"LWLock",
     "",
     {"Backends queue for a structure in shared memory. That grows worse with the number of active "
      "connections."}},
    {"Client",
     "ClientRead",
     {"In the middle of a statement, the server waits for the client to send more. The delay is in the "
      "client or in the network.",
      /*is_routine=*/true}},
    {"Client",
     "ClientWrite",
     {"The server waits for the client to take its results. The client reads slowly, the network is slow, or "
      "the results are very large."}},
    {"Client", "", {"The server waits for a client or for the network."}},
    {"Timeout", "PgSleep", {"The statements call pg_sleep(), so the application has asked for this wait."}},
    {"Timeout",
     "SpinDelay",
     {"Backends sleep because a spinlock stays taken. There are probably far more active processes than "
      "cores."}},
    {"Timeout", "", {"Backends sleep for a time that a setting or a statement has asked for."}},
    {"IPC",
     "BufferIo",
     {"Backends wait for a page that another process is reading. Check the latency of the disk."}},
    {"IPC", "", {"Backends wait for another process of the server, such as a parallel worker."}},
    {"Extension",
     "",
     {"Backends wait inside an extension, as a foreign data wrapper does for its remote server. That "
      "extension's manual may say more."}},
};

bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
  const auto is_same_letter = [](char a, char b) { return (a | 0x20) == (b | 0x20); };
  return text.size() >= prefix.size() &&
         std::equal(prefix.begin(), prefix.end(), text.begin(), is_same_letter);
}

}  // namespace

WaitMeaning meaning_of_wait(std::string_view wait_event_type, std::string_view wait_event) {
  for (const KnownWait& known : kKnownWaits) {
    if (known.type == wait_event_type && starts_with_ignoring_case(wait_event, known.event_prefix))
      return known.meaning;
  }
  return {"PostgreSQL's manual describes this wait event in its chapter on monitoring."};
}

}  // namespace fastpaths

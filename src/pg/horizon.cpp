// Reads the PGPROCs, the table of prepared transactions and the replication slots.
#include "pg/horizon.h"

namespace fastpaths {
namespace {

// ---- Processes ----

// These are the processes that ComputeXidHorizons() ignores. A parallel worker only shares its leader's
// snapshot.
bool is_ignored_for_horizon(const volatile PGPROC& proc) {
  const PGPROC* leader = proc.lockGroupLeader;
  const bool is_parallel_worker = leader != nullptr && leader != &proc;
  return is_parallel_worker || (proc.statusFlags & (PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING)) != 0;
}

void add_processes(Vector<HorizonHolder>& holders) {
  for (uint32_t proc_number = 0; proc_number < static_cast<uint32_t>(MaxBackends); ++proc_number) {
    const volatile PGPROC& proc = proc_at(proc_number);
    if (!is_in_use(proc)) continue;
    HorizonHolder holder{};
    holder.pid = proc.pid;
    holder.oldest_xid = oldest_xid_of(proc);
    if (holder.pid == 0 || !TransactionIdIsNormal(holder.oldest_xid) || is_ignored_for_horizon(proc))
      continue;
    holder.proc_number = proc_number;
    holder.datid = proc.databaseId;
    holder.xid = proc.xid;
    holder.has_overflowed_subtransactions = proc.subxidStatus.overflowed;

    // A WAL sender without a slot puts its standby's feedback into its own xmin.
    const bool is_wal_sender = proc_number >= static_cast<uint32_t>(MaxBackends - max_wal_senders);
    holder.kind = is_wal_sender && !OidIsValid(holder.datid) ? kStandbyHolder : kSessionHolder;
    holders.push_back(holder);
  }
}

// ---- Prepared transactions ----

// The server's pointer to the table is private. For a name that exists, ShmemInitStruct() only looks it up.
const volatile PreparedTransactionTable* find_prepared_transaction_table() {
  static void* table;
  bool found = true;
  if (table == nullptr) table = ShmemInitStruct("Prepared Transaction Table", prepared_table_bytes(), &found);
  Assert(found);
  return static_cast<const PreparedTransactionTable*>(table);
}

void add_prepared_transactions(Vector<HorizonHolder>& holders) {
  if (max_prepared_xacts == 0) return;
  const volatile PreparedTransactionTable& table = *find_prepared_transaction_table();
  const int count = std::min(int{table.count}, max_prepared_xacts);
  for (int i = 0; i < count; ++i) {
    const volatile PreparedTransactionEntry* entry = table.entries[i];
    if (!ShmemAddrIsValid(const_cast<const PreparedTransactionEntry*>(entry)) || !entry->is_valid) continue;
    const int index = entry->proc_number - static_cast<int>(proc_count());
    if (index < 0 || index >= max_prepared_xacts) continue;
    const volatile PGPROC& proc = proc_at(entry->proc_number);

    HorizonHolder holder{};
    holder.kind = kPreparedHolder;
    holder.xid = proc.xid;
    holder.oldest_xid = holder.xid;
    holder.datid = proc.databaseId;
    holder.owner = proc.roleId;
    holder.has_overflowed_subtransactions = proc.subxidStatus.overflowed;
    const Timestamp prepared_at = entry->prepared_at;
    const char* gid = pnstrdup(const_cast<const char*>(entry->gid), GIDSIZE - 1);
    read_barrier();

    // This also fails if the server's private struct is not what compat.h says.
    const bool is_same_transaction =
        static_cast<TransactionId>(entry->xid) == holder.xid && entry->owner == holder.owner;
    if (is_same_transaction) {
      holder.since = prepared_at;
      holder.name = gid;
    }
    if (TransactionIdIsNormal(holder.xid)) holders.push_back(holder);
  }
}

// ---- Replication slots ----

std::optional<uint32_t> find_process(int32_t pid) {
  // The WAL senders have the last PGPROCs.
  for (int proc_number = MaxBackends - 1; proc_number >= 0 && pid != 0; --proc_number) {
    if (proc_at(proc_number).pid == pid && is_in_use(proc_at(proc_number))) return proc_number;
  }
  return std::nullopt;
}

void add_slots(Vector<HorizonHolder>& holders) {
  const XLogRecPtr current_lsn = RecoveryInProgress() ? GetXLogReplayRecPtr(nullptr) : GetXLogWriteRecPtr();
  for (int i = 0; i < replication_slot_count(); ++i) {
    const volatile ReplicationSlot& slot = ReplicationSlotCtl->replication_slots[i];
    if (!slot.in_use) continue;
    HorizonHolder holder{};
    holder.kind = kSlotHolder;
    holder.name = pnstrdup(const_cast<const char*>(slot.data.name.data), NAMEDATALEN - 1);
    holder.pid = slot_active_pid(slot);
    holder.proc_number = find_process(holder.pid);
    holder.datid = slot.data.database;
    holder.is_invalidated = is_slot_invalidated(slot);
    if (holder.is_invalidated) {
      holders.push_back(holder);
      continue;
    }
    // A slot that is exporting a snapshot holds an xmin which it does not store.
    holder.oldest_xid = TransactionIdIsValid(slot.data.xmin) ? slot.data.xmin : slot.effective_xmin;
    holder.catalog_xmin = slot.data.catalog_xmin;
    holder.since = holder.pid == 0 ? slot_inactive_since(slot) : 0;
    const XLogRecPtr restart_lsn = slot.data.restart_lsn;
    if (restart_lsn != InvalidXLogRecPtr)
      holder.retained_wal_bytes = current_lsn - std::min(restart_lsn, current_lsn);

    const bool holds_anything = TransactionIdIsValid(holder.oldest_xid) ||
                                TransactionIdIsValid(holder.catalog_xmin) ||
                                holder.retained_wal_bytes.has_value();
    if (holds_anything && slot.in_use) holders.push_back(holder);
  }
}

}  // namespace

Vector<HorizonHolder> list_horizon_holders() {
  Vector<HorizonHolder> holders;
  add_processes(holders);
  add_prepared_transactions(holders);
  add_slots(holders);
  return holders;
}

// The server changes this under XidGenLock, but an aligned 64-bit value is read in one piece.
TransactionId read_next_xid() { return static_cast<TransactionId>(transaction_id_state().nextXid.value); }

uint64_t oldest_unfrozen_xid_age() {
  const TransactionId oldest = transaction_id_state().oldestXid;
  return age_of_xid(oldest, read_next_xid());
}

TransactionId oldest_xid_of(const volatile PGPROC& proc) {
  const TransactionId xmin = proc.xmin;
  const TransactionId xid = proc.xid;
  if (!TransactionIdIsValid(xmin)) return xid;
  return TransactionIdIsValid(xid) && TransactionIdPrecedes(xid, xmin) ? xid : xmin;
}

}  // namespace fastpaths

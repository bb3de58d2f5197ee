// Lists what holds back the xmin horizon or retains WAL: processes, prepared transactions and replication
// slots. Nothing is locked, so the holders are from slightly different moments.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

struct HorizonHolder {
  HolderKind kind;
  int32_t pid;                          // zero for a prepared transaction and for an inactive slot
  std::optional<uint32_t> proc_number;  // of the process with that pid
  Oid datid;
  Oid owner;  // only for a prepared transaction

  TransactionId xid;
  TransactionId oldest_xid;  // the older of the holder's xmin and xid
  TransactionId catalog_xmin;
  std::optional<uint64_t> retained_wal_bytes;

  const char* name;  // the slot's name or the transaction's gid; null if there is none or it is not known
  Timestamp since;   // when the transaction was prepared, or the slot became inactive; zero if not known
  bool has_overflowed_subtransactions;
  bool is_invalidated;  // a slot that the server has given up, and that holds nothing any more
};

Vector<HorizonHolder> list_horizon_holders();

// Returns InvalidTransactionId until the server has read its checkpoint.
TransactionId read_next_xid();

// The age of the oldest transaction id that any database may still have unfrozen.
uint64_t oldest_unfrozen_xid_age();

// Returns the older of the process's xmin and xid, or InvalidTransactionId if it has neither.
TransactionId oldest_xid_of(const volatile PGPROC& proc);

}  // namespace fastpaths

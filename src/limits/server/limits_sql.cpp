// Defines the SQL functions about the xmin horizon, wraparound, subtransactions, temporary files and memory.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "history/server/stored_text.h"
#include "limits/server/multixacts.h"
#include "pg/encodings.h"
#include "pg/horizon.h"

namespace fastpaths {
namespace {

// ---- The horizon ----

uint64_t age_or_zero(TransactionId xid, TransactionId next_xid) {
  return TransactionIdIsNormal(xid) ? age_of_xid(xid, next_xid) : 0;
}

// The server shows every role these facts too, except when a session's transaction began.
void emit_holder(const HorizonHolder& holder, TransactionId next_xid, Rows& rows) {
  BackendIdentity identity{};
  Timestamp since = holder.since;
  if (holder.proc_number) {
    const BackendEntry& entry = board.backend_entry(*holder.proc_number);
    identity = entry.identity.get();
    if (identity.pid != holder.pid) identity = {};
    if (holder.kind == kSessionHolder && identity.pid != 0 &&
        StatsPrivileges().may_see_activity_of(identity.userid))
      since = entry.transaction_start.get();
  }
  rows.text(kHolderKindNames[holder.kind]);
  rows.integer(holder.pid, holder.pid != 0);
  rows.text(holder.name != nullptr ? holder.name : "", holder.name != nullptr);
  rows.text(OidIsValid(holder.datid) ? get_database_name(holder.datid) : nullptr);
  rows.text(identity.application_name.view(), identity.pid != 0);
  rows.bigint(age_or_zero(holder.oldest_xid, next_xid), TransactionIdIsNormal(holder.oldest_xid));
  rows.bigint(age_or_zero(holder.catalog_xmin, next_xid), TransactionIdIsNormal(holder.catalog_xmin));
  rows.bigint(holder.retained_wal_bytes.value_or(0), holder.retained_wal_bytes.has_value());
  rows.timestamp(since);
  rows.emit();
}

// ---- Statements that went past a limit ----

// Returns one entry for each statement and application, with the most calls first. The last entry has no key
// if some calls have no entry of their own.
template <class Predicate>
Vector<LimitTable::Entry> read_limit_entries(Predicate has_kind) {
  const Epoch epoch = board.epoch();
  uint64_t unlisted_calls = 0;
  for (uint32_t kind = 0; kind < kLimitKindCount; ++kind) {
    if (has_kind(kind)) unlisted_calls += board.global_state().limits.calls_since_reset[kind].get(epoch);
  }
  Vector<LimitTable::Entry> entries;
  board.limit_table(epoch).for_each([&](LimitTable::Entry entry, LimitTable::CellRef /*cell*/) {
    if (!has_kind(entry.key.kind) || entry.values[kLimitCalls] == 0) return;
    unlisted_calls -= std::min(unlisted_calls, entry.values[kLimitCalls]);
    entry.key.kind = 0;
    entries.push_back(entry);
  });
  entries.resize(merge_entries<LimitTable>(entries.data(), entries.size()));
  entries.sort([](const LimitTable::Entry& a, const LimitTable::Entry& b) {
    return a.values[kLimitCalls] > b.values[kLimitCalls];
  });
  if (unlisted_calls != 0) entries.push_back({/*key=*/{}, {unlisted_calls}, /*cell_index=*/0});
  return entries;
}

// Adds the columns datid, userid, application_name, query_id and query.
void add_statement_columns(const LimitTable::Entry& entry, Rows& rows) {
  const LimitKey& key = entry.key;
  std::string_view query;
  const QueryText stored = board.limit_text(entry.cell_index).text.get();
  if (may_read_statements_of(key.userid) &&
      stored.belongs_to({key.userid, key.datid, key.query_id_or_hash}) &&
      !is_to_be_wiped(texts_to_wipe(), stored.has_constants != 0))
    query = to_database_encoding(stored.text.view(), stored.encoding);

  rows.oid(key.datid).oid(key.userid);
  rows.following_columns_null_unless(StatsPrivileges().may_see_activity_of(key.userid));
  rows.text(key.application_name.view(), key.is_complete != 0);
  rows.query_id(key.has_query_id != 0 ? key.query_id_or_hash : 0).text(query);
  rows.following_columns_null_unless(true);
}

}  // namespace

SQL_FUNCTION(pg_fast_horizon_v1) {
  Rows rows(fcinfo);
  Vector<HorizonHolder> holders = list_horizon_holders();
  const TransactionId next_xid = read_next_xid();
  const auto sort_key = [&](const HorizonHolder& holder) {
    const uint64_t age =
        std::max(age_or_zero(holder.oldest_xid, next_xid), age_or_zero(holder.catalog_xmin, next_xid));
    // An open transaction that has written comes before the snapshots that have its id as their xmin.
    const bool is_own_xid = TransactionIdIsValid(holder.xid) && holder.xid == holder.oldest_xid;
    return std::tuple(age, is_own_xid, holder.pid != MyProcPid, holder.retained_wal_bytes.value_or(0));
  };
  holders.sort([&](const HorizonHolder& a, const HorizonHolder& b) { return sort_key(a) > sort_key(b); });
  for (const HorizonHolder& holder : holders) {
    if (!holder.is_invalidated) emit_holder(holder, next_xid, rows);
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_horizon_history_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data = read_history_data(window_from_arguments(fcinfo), block_type_mask({kHolderBlock}));
  for (const Series<HolderGroup>::Sample& sample : data.holders.samples) {
    const HolderGroup& group = data.holders.group_of(sample);
    const bool is_known = group.kind < kHolderKindCount && (group.kind != kSessionHolder || group.datid != 0);
    if (!is_known || group.has(kIsInvalidatedSlot) || !privileges.may_see_activity_of(group.userid)) continue;
    rows.timestamp(sample.start()).integer(static_cast<int32_t>(sample.duration_seconds));
    rows.text(kHolderKindNames[group.kind]).integer(group.pid, group.pid != 0);
    rows.text(group.name).text(group.datname).text(group.application_name);
    for (const HolderValue value : {kXminAge, kCatalogXminAge, kRetainedWalBytes})
      rows.bigint(sample.values[value], sample.values[value] != 0);
    rows.timestamp(static_cast<Timestamp>(sample.values[kHolderSince])).emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_wraparound_v1) {
  Rows rows(fcinfo);
  const uint64_t xid_age = oldest_unfrozen_xid_age();
  rows.bigint(xid_age).bigint(ids_left_at_age(xid_age));
  const std::optional<MultiXactCounters> multixacts = read_multixact_counters();
  const uint64_t multixact_age = multixacts ? multixacts->oldest_age : 0;
  rows.following_columns_null_unless(multixacts.has_value());
  rows.bigint(multixact_age).bigint(ids_left_at_age(multixact_age));
  const MultiXactSummary summary = board.global_state().limits.multixacts.get();
  rows.following_columns_null_unless(is_fresh(summary.measured_at, GetCurrentTimestamp()));
  rows.bigint(summary.created).bigint(summary.created_members).emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_subtransactions_v1) {
  Rows rows(fcinfo);
  for (const LimitTable::Entry& entry : read_limit_entries(is_subtransaction_overflow)) {
    add_statement_columns(entry, rows);
    rows.bigint(entry.values[kLimitCalls])
        .timestamp(static_cast<Timestamp>(entry.values[kLimitSeenAt]))
        .emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_temp_files_v1) {
  Rows rows(fcinfo);
  for (const LimitTable::Entry& entry :
       read_limit_entries([](uint32_t kind) { return kind == kLargeTemporaryFiles; })) {
    add_statement_columns(entry, rows);
    rows.bigint(entry.values[kLimitCalls]);
    rows.following_columns_null_unless(entry.values[kLimitBytes] != 0);
    rows.bigint(entry.values[kLimitBytes]).bigint(entry.values[kLargestLimitBytes]);
    rows.timestamp(static_cast<Timestamp>(entry.values[kLimitSeenAt])).emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_memory_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data =
      read_history_data(window_from_arguments(fcinfo), block_type_mask({kMemoryBlock, kTextBlock}));
  for (const Series<MemoryGroup>::Sample& sample : data.memory.samples) {
    const MemoryGroup& group = data.memory.group_of(sample);
    const bool marks_exit = sample.values[kPrivateBytes] == 0;
    if (marks_exit || !privileges.may_see_activity_of(group.userid)) continue;
    std::string_view query;
    if (may_read_statements_of(group.userid))
      query = statement_text_in(data, {group.userid, group.datid, group.statement.query_id_or_hash});
    rows.timestamp(sample.start()).integer(static_cast<int32_t>(sample.duration_seconds));
    rows.integer(group.pid, group.pid != 0)
        .text(group.datname)
        .text(group.usename)
        .text(group.application_name);
    rows.bigint(sample.values[kPrivateBytes]).bigint(sample.values[kGrownBytes]);
    rows.query_id(group.statement.query_id()).text(query).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

// Has the collector (our sampling background worker) copy each process's xmin to the board (our shared memory
// segment), and add the notable holders of the xmin horizon and of WAL to the activity history.
#include "extension/core/task.h"
#include "history/server/history_feed.h"
#include "limits/xid_clock.h"
#include "pg/horizon.h"

namespace fastpaths {
namespace {

// ---- The copies for pg_fastps ----

TransactionCopy* copied_transactions;  // one for each PGPROC

void copy_transactions(CollectorCycle& /*cycle*/) {
  if (copied_transactions == nullptr) copied_transactions = allocate<TransactionCopy>(proc_count());
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const volatile PGPROC& proc = proc_at(proc_number);
    TransactionCopy copy{};
    copy.pid = proc.pid;
    copy.oldest_xid = oldest_xid_of(proc);
    copy.subtransactions = proc.subxidStatus.count;
    copy.has_overflowed = proc.subxidStatus.overflowed ? 1 : 0;
    if (memcmp(&copy, &copied_transactions[proc_number], sizeof copy) == 0) continue;
    copied_transactions[proc_number] = copy;
    board.backend_entry(proc_number).transaction_copy.store(copy);
  }
  board.global_state().limits.next_xid.set(read_next_xid());
}

// ---- The history ----

XidClock& xid_clock() {
  static XidClock* clock = nullptr;
  if (clock == nullptr) clock = allocate_forever<XidClock>(1);
  return *clock;
}

// A holder with the values of this second.
struct MeasuredHolder {
  const HorizonHolder* holder;
  uint32_t flags;
  SeriesValues values;

  bool has(HolderFlag flag) const { return (flags & flag) != 0; }
};

class HorizonSampler {
 public:
  explicit HorizonSampler(const HistoryWriter& writer) : writer_(writer) {
    for (const HorizonHolder& holder : holders_) open_xids_.insert(holder.xid);
    for (const HorizonHolder& holder : holders_) measured_.push_back(measure(holder));
    std::sort(measured_.begin(), measured_.end(), [](const MeasuredHolder& a, const MeasuredHolder& b) {
      const auto sort_key = [](const MeasuredHolder& measured) {
        return std::tuple(!measured.has(kHasXminOfOtherHolder), measured.values[kXminAge],
                          measured.values[kXminHeldMs],
                          -static_cast<Timestamp>(measured.values[kHolderSince]));
      };
      return sort_key(a) > sort_key(b);
    });
  }

  void publish_summary() const {
    HorizonSummary summary{};
    summary.measured_at = writer_.now;
    summary.oldest_xid_age = oldest_unfrozen_xid_age();
    for (const MeasuredHolder& measured : measured_) {
      uint64_t& xmin_age = summary.xmin_ages[measured.holder->kind];
      xmin_age = std::max(xmin_age, measured.values[kXminAge]);
      summary.catalog_xmin_age = std::max(summary.catalog_xmin_age, measured.values[kCatalogXminAge]);
      summary.retained_wal_bytes = std::max(summary.retained_wal_bytes, measured.values[kRetainedWalBytes]);
    }
    board.global_state().limits.horizon.store(summary);
  }

  // Each role gets its own few places, so that it cannot hide the holders of another role.
  void add_notable_holders() const {
    constexpr int kMaxHoldersPerReason = 4;
    constexpr size_t kMaxHolders = 32;
    struct Peers {
      int recorded = 0;
      int independent = 0;  // those that do not merely have another holder's xid as their xmin
    };
    TempMap<std::tuple<Reason, HolderKind, Oid>, Peers> all_peers;
    const auto peers_of = [&](const MeasuredHolder& measured) -> Peers& {
      return all_peers[{reason_to_record(measured), measured.holder->kind, role_of(*measured.holder)}];
    };
    for (const MeasuredHolder& measured : measured_) {
      if (!measured.has(kHasXminOfOtherHolder)) ++peers_of(measured).independent;
    }

    for (const MeasuredHolder& measured : measured_) {
      if (reason_to_record(measured) == Reason::kNone || writer_.rows.holders.size() >= kMaxHolders) continue;
      Peers& peers = peers_of(measured);
      const bool is_slot = measured.holder->kind == kSlotHolder;
      if (peers.recorded >= kMaxHoldersPerReason && !is_slot) continue;
      ++peers.recorded;
      HolderGroup group = describe(measured);
      if (peers.independent > kMaxHoldersPerReason && !is_slot) group.flags |= kHasUnlistedPeers;
      writer_.rows.holders.push_back({group, measured.values});
    }
  }

 private:
  enum class Reason { kNone, kOldXmin, kRetainedWal, kOverflowed, kSerializable, kPrepared, kInvalidated };

  static Oid role_of(const HorizonHolder& holder) {
    return holder.kind == kSessionHolder ? proc_at(*holder.proc_number).roleId : holder.owner;
  }

  uint64_t ms_since(Timestamp time) const {
    return time > 0 ? std::max<int64_t>(writer_.now - time, 0) / 1000 : 0;
  }

  MeasuredHolder measure(const HorizonHolder& holder) const {
    MeasuredHolder measured{&holder, /*flags=*/0, /*values=*/{}};
    SeriesValues& values = measured.values;
    values[kHeldSeconds] = 1;
    values[kHolderSeenAt] = writer_.now;
    values[kHolderSince] = std::max<Timestamp>(holder.since, 0);
    values[kRetainedWalBytes] = holder.retained_wal_bytes.value_or(0);
    if (TransactionIdIsNormal(holder.oldest_xid)) values[kXminAge] = age_of_xid(holder.oldest_xid, next_xid_);
    if (TransactionIdIsNormal(holder.catalog_xmin))
      values[kCatalogXminAge] = age_of_xid(holder.catalog_xmin, next_xid_);

    const TransactionId held_xid =
        TransactionIdIsNormal(holder.oldest_xid) ? holder.oldest_xid : holder.catalog_xmin;
    if (TransactionIdIsNormal(held_xid)) {
      values[kXminHeldMs] = xid_clock().micros_since_assigned(held_xid, monotonic_now()) / 1000;
      if (held_xid != holder.xid && open_xids_.count(held_xid) != 0) measured.flags |= kHasXminOfOtherHolder;
    }
    if (holder.has_overflowed_subtransactions) measured.flags |= kHasOverflowedSubtransactions;
    if (holder.is_invalidated) measured.flags |= kIsInvalidatedSlot;
    if (holder.kind == kSlotHolder && holder.pid != 0) measured.flags |= kIsActiveSlot;
    if (holder.kind == kSlotHolder && OidIsValid(holder.datid)) measured.flags |= kIsLogicalSlot;
    if (holder.kind == kSessionHolder) measure_session(*holder.proc_number, measured);
    return measured;
  }

  void measure_session(uint32_t proc_number, MeasuredHolder& measured) const {
    const BackendEntry& entry = board.backend_entry(proc_number);
    const Timestamp transaction_start = std::max<Timestamp>(entry.transaction_start.get(), 0);
    measured.values[kHolderSince] = transaction_start;
    if (transaction_start != 0)
      measured.values[kXminHeldMs] = std::min(measured.values[kXminHeldMs], ms_since(transaction_start));

    const SampledProcess& process = writer_.processes[proc_number];
    if (process.pid == measured.holder->pid && process.state == ProcessState::kIdleInTransaction) {
      measured.flags |= kIsIdleInTransaction;
      measured.values[kHolderIdleMs] = ms_since(process.title_since);
    }
    const uint32_t transaction = local_transaction_id(proc_at(proc_number));
    if (transaction != 0 && entry.serializable_transaction.get() == transaction)
      measured.flags |= kIsSerializable;
  }

  // On a busy server, every statement holds an xmin that is thousands of transactions old for a moment.
  Reason reason_to_record(const MeasuredHolder& measured) const {
    constexpr uint64_t kMinAge = 10'000;
    constexpr uint64_t kMinWalBytes = 256 << 20;
    const SeriesValues& values = measured.values;
    const bool is_transaction =
        measured.holder->kind == kSessionHolder || measured.holder->kind == kPreparedHolder;
    const auto since = static_cast<Timestamp>(values[kHolderSince]);
    const bool is_new = is_transaction && since != 0 && writer_.now - since < kLongWaitTime;
    if (is_new) return Reason::kNone;
    if (measured.has(kHasOverflowedSubtransactions)) return Reason::kOverflowed;
    if (measured.has(kIsSerializable)) return Reason::kSerializable;
    if (std::max(values[kXminAge], values[kCatalogXminAge]) >= kMinAge) return Reason::kOldXmin;
    if (measured.has(kIsInvalidatedSlot)) return Reason::kInvalidated;
    // A prepared transaction may be serializable, which only the table of predicate locks would show.
    if (measured.holder->kind == kPreparedHolder) return Reason::kPrepared;
    return values[kRetainedWalBytes] >= kMinWalBytes ? Reason::kRetainedWal : Reason::kNone;
  }

  HolderGroup describe(const MeasuredHolder& measured) const {
    const HorizonHolder& holder = *measured.holder;
    HolderGroup group{};
    group.userid = holder.owner;
    group.datid = holder.datid;
    group.kind = holder.kind;
    group.flags = measured.flags;
    group.name = holder.name != nullptr ? holder.name : "";
    group.pid = holder.pid;
    if (!holder.proc_number) return group;

    const BackendIdentity identity = board.backend_entry(*holder.proc_number).identity.get();
    if (identity.pid != holder.pid) return group;
    group.userid = identity.userid;
    if (OidIsValid(holder.datid)) group.datname = temporary_copy(identity.datname.view());
    group.usename = temporary_copy(identity.usename.view());
    group.application_name = temporary_copy(identity.application_name.view());
    group.backend_type = temporary_copy(identity.backend_type.view());
    if (holder.kind != kSessionHolder) return group;

    group.statement = writer_.store_statement_of(*holder.proc_number, holder.pid);
    if (holder.has_overflowed_subtransactions) describe_overflow(*holder.proc_number, group);
    return group;
  }

  void describe_overflow(uint32_t proc_number, HolderGroup& group) const {
    const SubtransactionOverflow overflow = board.backend_entry(proc_number).subtransaction_overflow.get();
    if (overflow.pid != group.pid ||
        overflow.local_transaction_id != local_transaction_id(proc_at(proc_number)))
      return;
    group.overflow_statement = {overflow.query_id_or_hash, overflow.has_query_id};
    if (overflow.kind == kExceptionBlockOverflow) group.flags |= kOverflowedInExceptionBlock;
    writer_.store.keep_text({group.userid, group.datid, overflow.query_id_or_hash});
  }

  const HistoryWriter& writer_;
  const Vector<HorizonHolder> holders_ = list_horizon_holders();
  const TransactionId next_xid_ = read_next_xid();
  TempSet<TransactionId> open_xids_;
  TempVector<MeasuredHolder> measured_;  // the oldest first
};

void sample_horizon(const HistoryWriter& writer) {
  if (!TransactionIdIsNormal(read_next_xid())) return;
  xid_clock().note_next_xid(read_next_xid(), monotonic_now());
  const HorizonSampler sampler(writer);
  sampler.publish_summary();
  sampler.add_notable_holders();
  if (is_time_to_record_age(oldest_unfrozen_xid_age(), writer.now))
    writer.rows.add_counter(kOldestXidAge, /*sum=*/0, oldest_unfrozen_xid_age());
}

}  // namespace

extern const Task kCopyTransactionsTask{"copy the xmins to the board",
                                        /*period=*/std::chrono::milliseconds(100),
                                        /*budget=*/std::chrono::milliseconds(10), copy_transactions};

extern const HistoryFeed kHorizonFeed{/*after_cycle=*/nullptr, sample_horizon};

}  // namespace fastpaths

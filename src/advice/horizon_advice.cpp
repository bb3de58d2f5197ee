// Decides which holders of the xmin horizon are too old, and says what ending each would cost. docs/advice.md
// states the limits too.
#include "advice/horizon_advice.h"

#include "advice/error_advice.h"

namespace fastpaths {
namespace {

constexpr uint64_t kOldXminAge = 100'000;
constexpr uint64_t kOldByClockMs = 10 * 60 * 1000;
constexpr uint64_t kMuchWalOfInactiveSlot = uint64_t{1} << 30;
constexpr uint64_t kMuchWalOfActiveSlot = uint64_t{16} << 30;
constexpr uint64_t kAgeNearWraparound = 1'000'000'000;

// ---- The horizon and WAL ----

// Nobody is working for such a holder, so waiting for it to end is no remedy.
bool is_abandoned(const Holder& holder) {
  if (holder.group->kind == kPreparedHolder) return true;
  if (holder.group->kind == kSlotHolder) return !holder.group->has(kIsActiveSlot);
  if (is_dump_application(holder.group->application_name)) return false;
  return holder.maxima[kHolderIdleMs] >= kLongMs && !holder.group->has(kHasXminOfOtherHolder);
}

// Without pg_fastpaths.track_titles, it is not known when a transaction or its idle time began.
bool is_idle_for_unknown_time(const Holder& holder) {
  return holder.group->has(kIsIdleInTransaction) && holder.since() == 0 && holder.maxima[kHolderIdleMs] == 0;
}

bool has_old_xmin(const Holder& holder) {
  if (holder.oldest_age() < kOldXminAge) return false;
  const bool only_follows_other_holder =
      holder.group->has(kHasXminOfOtherHolder) && holder.group->kind != kSessionHolder;
  return is_abandoned(holder) || (holder.maxima[kXminHeldMs] >= kOldByClockMs && !only_follows_other_holder);
}

bool retains_much_wal(const Holder& holder) {
  const bool is_active = holder.group->has(kIsActiveSlot);
  return holder.maxima[kRetainedWalBytes] >= (is_active ? kMuchWalOfActiveSlot : kMuchWalOfInactiveSlot);
}

const char* describe_held_rows(const Holder& holder) {
  const HolderGroup& group = *holder.group;
  const bool holds_only_catalogs = holder.maxima[kXminAge] < kOldXminAge;
  const uint64_t age = holder.maxima[holds_only_catalogs ? kCatalogXminAge : kXminAge];
  const char* where = "any database";
  // The id of a transaction that has written becomes the xmin of every snapshot, in every database.
  if (group.kind == kSessionHolder) where = "its database or, if it has written, in any busy database";
  if (group.kind == kPreparedHolder) where = "its database or in any other busy database";
  if (holds_only_catalogs) where = "the system catalogs";
  return format(
      "It held an xmin that was %s old. While an xmin is held, VACUUM cannot remove the rows that have died "
      "since then in %s, so tables and indexes grow and become slower.",
      count_with_noun(age, "transaction"), where);
}

const char* describe_holder_state(const Holder& holder, const AdviceContext& context) {
  const HolderGroup& group = *holder.group;
  const char* since = holder.since() != 0 ? context.reader.time_text(holder.since()) : nullptr;
  switch (group.kind) {
    case kPreparedHolder: return since != nullptr ? format("It was prepared at %s.", since) : nullptr;
    case kSlotHolder:
      if (group.has(kIsActiveSlot))
        return format("It was in use by the application %s.", quote_name(group.application_name));
      return since != nullptr ? format("Nothing had used it since %s.", since) : "Nothing was using it.";
    case kStandbyHolder: return "It sends its xmin because it has hot_standby_feedback on.";
    default: break;
  }
  if (is_idle_for_unknown_time(holder)) return "It was idle in its transaction when it was last sampled.";
  const char* began = since != nullptr ? format("Its transaction began at %s.", since) : nullptr;
  if (holder.maxima[kHolderIdleMs] < kLongMs) return join_sentences({began, "It was working."});
  return join_sentences({began, format("It was idle in that transaction for %s.",
                                       duration_text(holder.maxima[kHolderIdleMs]))});
}

const char* how_to_end_slot(const HolderGroup& slot) {
  if (slot.has(kIsActiveSlot)) {
    return slot.has(kIsLogicalSlot)
               ? "Find out why its consumer is behind. Dropping the slot would lose the changes that it has "
                 "not confirmed."
               : "Look for a long query or a lag on that standby. Cancelling the query costs only its work, "
                 "whereas dropping the slot could leave the standby without the WAL that it needs.";
  }
  const char* cost =
      slot.has(kIsLogicalSlot)
          ? "That cannot be undone: the consumer loses the changes that it has not confirmed, and must be "
            "set up again."
          : "That cannot be undone: a standby that comes back may lack WAL, and must then be rebuilt.";
  return format(
      "Bring its consumer back. If that is gone for good, run SELECT pg_drop_replication_slot(%s). %s",
      quote_literal_text(slot.name), cost);
}

const char* how_to_end_holder(const Holder& holder, bool has_fix) {
  const HolderGroup& group = *holder.group;
  if (group.kind == kSlotHolder) return how_to_end_slot(group);
  if (group.kind == kStandbyHolder) {
    return "Look for a long query or transaction on that standby. Ending it costs only its work. With "
           "hot_standby_feedback off, replay would cancel such queries instead.";
  }
  if (group.kind == kPreparedHolder) {
    const char* gid = group.name.empty() ? "" : format(" %s", quote_literal_text(group.name));
    return format(
        "Ask the transaction manager that prepared it for its outcome, and then run COMMIT PREPARED%s or "
        "ROLLBACK PREPARED%s in its database. The wrong choice would make this database disagree with the "
        "others in that transaction.",
        gid, gid);
  }
  if (is_dump_application(group.application_name))
    return "That is a dump. Cancelling it would leave you without that backup, so let it finish if you can.";
  if (has_fix)
    return "Have its owner commit or roll back. Otherwise the fix ends the session, which rolls back its "
           "transaction.";
  if (is_idle_for_unknown_time(holder) || holder.latest[kHolderIdleMs] >= kLongMs)
    return "Have its owner commit or roll back. Ending it would roll back its work.";
  return "Let it finish if it is nearly done. Ending it would roll back its work.";
}

const char* describe_end_of_holder(const Holder& holder) {
  return holder.group->kind == kSlotHolder ? "It has since been advanced, dropped or invalidated."
                                           : "It no longer holds that xmin.";
}

Advice advise_on_holder(const Holder& holder, const AdviceContext& context) {
  constexpr uint64_t kLastingDamageSeconds = 3600;
  const bool has_lasted = has_lasted_to_end(holder, context);
  const bool is_old = has_old_xmin(holder);
  const char* wal = nullptr;
  if (holder.maxima[kRetainedWalBytes] >= (1 << 20)) {
    wal = format("It kept %s of WAL on disk.%s", size_text(holder.maxima[kRetainedWalBytes]),
                 retains_much_wal(holder) ? " max_slot_wal_keep_size can keep the disk from filling up, but "
                                            "gives up the slot at that limit."
                                          : "");
  }
  const char* fix = sql_to_end_idle_holder(holder, context);
  const char* peers = nullptr;
  if (holder.group->has(kHasUnlistedPeers)) {
    peers =
        "Its role had more such transactions than are listed here, so ending this one is not enough. The "
        "view pg_fast_horizon lists them all.";
  }
  const char* action =
      has_lasted ? how_to_end_holder(holder, fix != nullptr) : describe_end_of_holder(holder);
  const AdviceText text = explain(
      {format("%s, %s kept the server from cleaning up.", context.when(holder.periods),
              describe_holder(holder)),
       describe_holder_state(holder, context), is_old ? describe_held_rows(holder) : nullptr, wal},
      {peers, action, is_old ? "Once no such holder is left, VACUUM the busiest tables." : nullptr}, fix);

  const bool is_warning = has_lasted || holder.periods.total_seconds() >= kLastingDamageSeconds;
  Advice advice{is_warning ? Severity::kWarning : Severity::kHarmless,
                is_old ? "xmin_horizon" : "retained_wal", holder_object(holder), text};
  advice.periods = holder.periods;
  advice.culprit = describe_holder(holder);
  advice.size = holder.oldest_age();
  context.set_statement(holder.statement(), advice);
  return advice;
}

Advice advise_on_invalidated_slot(const Holder& slot, const AdviceContext& context) {
  const char* facts = format(
      "%s, %s was invalid. The server gives up a slot that exceeds a limit such as max_slot_wal_keep_size, "
      "or that conflicts with recovery, and it keeps no WAL or rows for that slot any more.",
      context.when(slot.periods), describe_holder(slot));
  const char* remedy = slot.group->has(kIsLogicalSlot)
                           ? "Its consumer cannot continue, and must be set up again with a new slot."
                           : "Check whether its standby still receives WAL. If the WAL that it needs is "
                             "neither here nor in an archive, it must be rebuilt.";
  const char* drop =
      has_lasted_to_end(slot, context)
          ? format("Then run SELECT pg_drop_replication_slot(%s).", quote_literal_text(slot.group->name))
          : nullptr;
  Advice advice{Severity::kWarning, "invalid_slot", holder_object(slot), explain({facts}, {remedy, drop})};
  advice.periods = slot.periods;
  advice.culprit = describe_holder(slot);
  return advice;
}

void add_holder_advice(const TempVector<Holder>& holders, const AdviceContext& context, AdviceRows& rows) {
  // The holders that are still there get their rows first, however many have come and gone.
  constexpr size_t kMaxRows = 10;
  for (const bool wants_lasting : {true, false}) {
    size_t count = 0;
    for (const Holder& holder : holders) {
      const bool is_invalidated = holder.group->has(kIsInvalidatedSlot);
      const bool is_notable = is_invalidated || has_old_xmin(holder) || retains_much_wal(holder);
      if (!is_notable || has_lasted_to_end(holder, context) != wants_lasting || count == kMaxRows) continue;
      rows.push_back(is_invalidated ? advise_on_invalidated_slot(holder, context)
                                    : advise_on_holder(holder, context));
      ++count;
    }
  }
}

// ---- Wraparound ----

const char* describe_headroom(uint64_t age, const char* ids) {
  if (age < kAgeNearWraparound) return nullptr;
  return format("The oldest unfrozen %s was %s old, which left %s before the server refuses new ones.", ids,
                number_text(age), number_text(ids_left_at_age(age)));
}

// Returns the oldest holder that is still there, if it is old enough to be a cause of the age, or else null.
const Holder* find_holder_against_freezing(const TempVector<Holder>& holders, const AdviceContext& context) {
  const Holder* oldest = nullptr;
  for (const Holder& holder : holders) {
    if (holder.oldest_age() < kAgeNearWraparound / 2 || !has_lasted_to_end(holder, context)) continue;
    if (oldest == nullptr || holder.oldest_age() > oldest->oldest_age()) oldest = &holder;
  }
  return oldest;
}

void add_wraparound_advice(const TempVector<Holder>& holders, const AdviceContext& context,
                           AdviceRows& rows) {
  const uint64_t xid_age = context.latest_counter(kOldestXidAge).value_or(0);
  const uint64_t multixact_age = context.latest_counter(kOldestMultiXactAge).value_or(0);
  const ErrorTotals errors = sum_errors(kWraparoundError, context);
  if (errors.count == 0 && std::max(xid_age, multixact_age) < kAgeNearWraparound) return;

  const char* refused = nullptr;
  if (errors.count != 0) {
    refused = format("%s, the server refused %s, because it had run out of transaction ids or MultiXacts.",
                     context.when(errors.periods), count_with_noun(errors.count, "statement"));
  }
  const Holder* oldest = find_holder_against_freezing(holders, context);
  const char* culprit = oldest != nullptr ? describe_holder(*oldest) : nullptr;
  const AdviceText text = explain(
      {refused, describe_headroom(xid_age, "transaction id"), describe_headroom(multixact_age, "MultiXact")},
      {culprit != nullptr ? format("VACUUM cannot freeze past %s, so deal with that first.", culprit)
                          : nullptr,
       "Run a plain VACUUM on the tables with the highest age(relfrozenxid) or mxid_age(relminmxid), in the "
       "databases with the highest age(datfrozenxid). Do not cancel a vacuum that is preventing wraparound, "
       "and do not use VACUUM FULL, which needs a transaction id."});
  Advice advice{errors.count != 0 ? Severity::kFailing : Severity::kWarning, "wraparound",
                multixact_age > xid_age ? "multixacts" : "transaction ids", text};
  advice.culprit = culprit;
  if (errors.count != 0) advice.calls = errors.count;
  advice.size = std::max(xid_age, multixact_age);
  rows.push_back(advice);
}

// ---- Predicate locks ----

// It is not known whether a prepared transaction is serializable, so each of them counts.
const Holder* find_oldest_serializable(const TempVector<Holder>& holders, const Periods& failures) {
  const Holder* oldest = nullptr;
  for (const Holder& holder : holders) {
    const bool was_open = holder.since() < failures.last() && holder.last_seen() >= failures.first();
    const bool may_be_serializable =
        holder.group->has(kIsSerializable) || holder.group->kind == kPreparedHolder;
    if (!may_be_serializable || !was_open) continue;
    if (oldest == nullptr || holder.since() < oldest->since()) oldest = &holder;
  }
  return oldest;
}

void add_predicate_lock_advice(const TempVector<Holder>& holders, const AdviceContext& context,
                               AdviceRows& rows) {
  const ErrorTotals errors = sum_errors(kPredicateLocksFullError, context);
  if (errors.count == 0) return;
  // The oldest transaction that an ordinary role may see is not necessarily the oldest.
  const Holder* oldest =
      context.reader.may_see_all() ? find_oldest_serializable(holders, errors.periods) : nullptr;
  const char* fix = nullptr;
  const char* action = nullptr;
  const char* culprit =
      context.reader.may_see_all()
          ? "No serializable transaction was seen to be open for a second or more at that time."
          : "Look for an old serializable transaction, which may belong to another role.";
  if (oldest != nullptr) {
    fix = sql_to_end_idle_holder(*oldest, context);
    const char* identity =
        oldest->group->kind == kPreparedHolder
            ? format("The likely cause is %s, if that is serializable.", describe_holder(*oldest))
            : format("The oldest serializable transaction was that of %s.", describe_holder(*oldest));
    culprit = join_sentences({identity,
                              "While it is open, the predicate locks of all later transactions are kept, "
                              "even after they have committed.",
                              describe_holder_state(*oldest, context)});
    action = join_sentences(
        {has_lasted_to_end(*oldest, context) ? how_to_end_holder(*oldest, fix != nullptr)
                                             : "It has ended since.",
         "Keep serializable transactions short, and run long reports as SERIALIZABLE READ ONLY DEFERRABLE."});
  }

  const std::optional<uint64_t> setting = context.latest_counter(kMaxPredicateLocks);
  const char* new_value = setting ? format(" from %llu to %llu", Count{*setting}, Count{*setting * 4}) : "";
  if (oldest == nullptr && setting && context.reader.may_see_all())
    fix = format("ALTER SYSTEM SET max_pred_locks_per_transaction = %llu;", Count{*setting * 4});
  const AdviceText text = explain(
      {format("%s, %s failed with \"out of shared memory\", because the table of predicate locks was full.",
              context.when(errors.periods), count_with_noun(errors.count, "statement")),
       errors.describe_clients(), culprit},
      {action, format("To make more room, raise max_pred_locks_per_transaction%s, and restart. "
                      "max_locks_per_transaction has no effect on this.",
                      new_value)},
      fix);
  Advice advice = advice_about_errors(
      "predicate_locks", oldest != nullptr ? holder_object(*oldest) : "max_pred_locks_per_transaction", text,
      errors, context);
  if (oldest != nullptr)
    advice.culprit =
        format("%s%s", oldest->group->kind == kPreparedHolder ? "probably " : "", describe_holder(*oldest));
  rows.push_back(advice);
}

}  // namespace

void add_horizon_advice(const TempVector<Holder>& holders, const AdviceContext& context, AdviceRows& rows) {
  add_holder_advice(holders, context, rows);
  add_wraparound_advice(holders, context, rows);
  add_predicate_lock_advice(holders, context, rows);
}

}  // namespace fastpaths

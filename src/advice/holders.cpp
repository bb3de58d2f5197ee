// Adds up the samples of each holder of the xmin horizon.
#include "advice/holders.h"

#include "advice/root_phrases.h"

namespace fastpaths {

TempVector<Holder> find_holders_of_horizon(const AdviceContext& context) {
  const Series<HolderGroup>& series = context.data.holders;
  using HolderKey = std::tuple<uint32_t, std::string_view, int32_t, uint64_t>;
  TempMap<HolderKey, Holder> by_key;
  for (const Series<HolderGroup>::Sample& sample : series.samples) {
    check_for_cancel();
    const HolderGroup& group = series.group_of(sample);
    const bool is_identified = group.kind != kSessionHolder || group.pid != 0;
    if (!is_identified || !context.reader.may_see_activity_of(group.userid)) continue;

    // A slot is the same holder whichever process uses it, until it is invalidated.
    HolderKey key{group.kind, group.name, group.pid, sample.values[kHolderSince]};
    if (group.kind == kSlotHolder) key = {group.kind, group.name, 0, 0};
    if (group.has(kIsInvalidatedSlot)) key = {group.kind, group.name, 0, kIsInvalidatedSlot};
    Holder& holder = by_key[key];
    holder.periods.add(sample);
    Series<HolderGroup>::add_to_total(sample, holder.maxima);
    if (sample.values[kHolderSeenAt] < holder.latest[kHolderSeenAt]) continue;
    holder.group = &group;
    std::copy(sample.values.begin(), sample.values.end(), holder.latest.begin());
  }

  TempVector<Holder> holders;
  for (const auto& [key, holder] : by_key) holders.push_back(holder);
  const auto sort_key = [](const Holder& holder) {
    return std::tuple(largest_first(holder.maxima[kXminAge]), holder.since(), holder.group->pid,
                      holder.group->name);
  };
  std::sort(holders.begin(), holders.end(),
            [&](const Holder& a, const Holder& b) { return sort_key(a) < sort_key(b); });
  return holders;
}

bool has_lasted_to_end(const Holder& holder, const AdviceContext& context) {
  return holder.last_seen() >= context.load.sampled_until() - kMicrosPerSecond / 2;
}

const char* describe_holder(const Holder& holder) {
  const HolderGroup& group = *holder.group;
  switch (group.kind) {
    case kPreparedHolder:
      return group.name.empty() ? "a prepared transaction"
                                : format("the prepared transaction %s", quote_literal_text(group.name));
    case kSlotHolder:
      return format("the %s replication slot %s", group.has(kIsLogicalSlot) ? "logical" : "physical",
                    quote_name(group.name));
    case kStandbyHolder:
      return format("the standby %s (WAL sender pid %d)", quote_name(group.application_name), group.pid);
    default:
      return describe_process(group.pid, group.application_name, group.usename, group.datname,
                              group.backend_type);
  }
}

const char* holder_object(const Holder& holder) {
  const HolderGroup& group = *holder.group;
  if (!group.name.empty()) return quote_name(group.name);
  const char* client = client_object(group.application_name, group.usename);
  return client != nullptr || group.backend_type.empty() ? client : temporary_string(group.backend_type);
}

const char* sql_to_end_idle_holder(const Holder& holder, const AdviceContext& context) {
  const bool is_idle_now =
      context.running && has_lasted_to_end(holder, context) && holder.latest[kHolderIdleMs] >= kLongMs;
  // The leader of a parallel dump is idle while its workers copy the tables.
  if (!is_idle_now || is_dump_application(holder.group->application_name)) return nullptr;
  const Timestamp idle_since = holder.last_seen() - static_cast<int64_t>(holder.latest[kHolderIdleMs]) * 1000;
  return guarded_signal_sql("pg_terminate_backend", holder.group->pid, "state_change",
                            idle_since + kMicrosPerSecond / 2, "state LIKE 'idle in transaction%'");
}

}  // namespace fastpaths

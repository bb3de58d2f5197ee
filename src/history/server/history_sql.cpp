// The SQL functions that read the activity history, our record of what all processes did:
//
// - pg_fast_timeline() has a row of totals for each second, or for a longer time in downsampled history.
// - pg_fast_samples() splits the sampled time of each such row by role, statement, wait event and so on.
// - pg_fast_episodes() lists the statements, waits and idle transactions that were long or blocked others.
// - pg_fast_sessions() counts the client connections by database, role, application and host.
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// Adds the two columns that give the start of a timeline row and its length in seconds.
void add_time_columns(Rows& rows, const TimelineRow& row) {
  rows.timestamp(row.start()).integer(static_cast<int32_t>(row.duration_seconds));
}

}  // namespace

SQL_FUNCTION(pg_fast_timeline_v1) {
  Rows rows(fcinfo);
  const HistorySnapshot history = read_history(window_from_arguments(fcinfo), kTimelineBlocks);
  const auto emit_row = [&](const TimelineRow& row) {
    add_time_columns(rows, row);
    for (const TimelineValue state : {kNoWaitEventMs, kWaitEventMs, kIdleInTransactionMs, kIdleMs}) {
      const double seconds_in_state = static_cast<double>(row.values[state]) / 1e3;
      const double mean_processes = seconds_in_state / static_cast<double>(row.duration_seconds);
      rows.real(mean_processes);
    }
    // These counters are NULL if our interception of lock requests was out of order for any part of the row.
    const bool were_locks_counted = row.values[kTimelineUncountedSeconds] == 0;
    for (const TimelineValue counter : {kTimelineTransactions, kTimelineRequests, kTimelineOverflows})
      rows.bigint(row.values[counter], were_locks_counted);
    rows.bigint(row.values[kTimelineConnects]).bigint(row.values[kTimelineExits]).emit();
    return false;  // the row's samples are not needed
  };
  const auto ignore_sample = [](const TimelineRow& /*row*/, std::string_view /*group*/, uint64_t /*ms*/) {};
  history.for_each_timeline_row(emit_row, ignore_sample);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_samples_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistorySnapshot history = read_history(window_from_arguments(fcinfo), kSampleBlocks);
  const SampledTexts texts(history);

  const auto emit_sample = [&](const TimelineRow& row, std::string_view encoded_group, uint64_t ms) {
    CHECK_FOR_INTERRUPTS();
    const SampleGroup group = decode_sample_group(encoded_group);
    if (!privileges.may_see_activity_of(group.key.userid)) return;
    // An application name can be empty. It is NULL only in the row that combines the smallest groups.
    const bool is_other_group = encoded_group.empty();
    add_time_columns(rows, row);
    rows.oid(group.key.datid).oid(group.key.userid);
    rows.text(group.application_name, /*has_value=*/!is_other_group).text(group.backend_type);
    rows.query_id(group.query_id()).text(texts.find(group.key));
    rows.text(group.wait_event_type).text(group.wait_event);
    rows.real(static_cast<double>(ms)).emit();
  };
  const auto accept_row = [](const TimelineRow& /*row*/) { return true; };
  history.for_each_timeline_row(accept_row, emit_sample);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_sessions_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistoryData data = read_history_data(window_from_arguments(fcinfo), block_type_mask({kClientBlock}));
  for (const Series<ClientGroup>::Sample& sample : data.clients.samples) {
    const ClientGroup& group = data.clients.group_of(sample);
    const auto& values = sample.values;
    // A group whose sessions began and ended between two samples has only the counts for the advice.
    const bool was_sampled =
        values[kClientActiveMs] + values[kClientIdleMs] + values[kClientIdleInTransactionMs] != 0;
    if (!was_sampled || !privileges.may_see_activity_of(group.userid)) continue;
    rows.timestamp(sample.start()).integer(static_cast<int32_t>(sample.duration_seconds));
    rows.text(group.datname).text(group.usename);
    rows.text(group.application_name, /*has_value=*/group.has_application_name != 0).text(group.client_host);
    for (const ClientValue state : {kClientActiveMs, kClientIdleMs, kClientIdleInTransactionMs})
      rows.real(static_cast<double>(values[state]) / 1e3 / static_cast<double>(sample.duration_seconds));
    rows.emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_episodes_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  Vector<Episode> episodes;
  read_history(window_from_arguments(fcinfo), kEpisodeBlocks).for_each_episode([&](const Episode& episode) {
    if (privileges.may_see_activity_of(episode.userid)) episodes.push_back(episode);
  });
  episodes.sort(
      [](const Episode& a, const Episode& b) { return std::tie(a.began, a.pid) < std::tie(b.began, b.pid); });

  Vector<int32_t> blockers;
  for (const Episode& episode : episodes) {
    blockers.resize(0);
    episode.for_each_blocker([&](int32_t pid) { blockers.push_back(pid); });
    // An ordinary role must not learn the names of relations in other databases.
    const bool may_see_awaited_object = privileges.may_see_all() || episode.datid == MyDatabaseId;

    rows.integer(episode.pid).timestamp(episode.began).timestamp(episode.ended);
    rows.text(episode.datname).text(episode.usename).text(episode.application_name, /*has_value=*/true);
    rows.text(episode.activity.empty() ? episode.backend_type : episode.activity);
    rows.query_id(episode.query_id).text(readable_episode_query(episode));
    rows.text(episode.wait_event_type).text(episode.wait_event);
    std::string_view waits_for;
    if (may_see_awaited_object)
      waits_for = to_database_encoding(episode.waits_for, static_cast<int>(episode.encoding));
    rows.text(waits_for);
    rows.following_columns_null_unless(episode.is_blocker_list_known()).integers(blockers).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

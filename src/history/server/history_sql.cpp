// pg_fast_timeline(), pg_fast_samples() and pg_fast_episodes().
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// A NULL is no bound.
HistorySnapshot past_asked_for(FunctionCallInfo fcinfo, uint32_t types) {
  const Window window{PG_ARGISNULL(0) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(0),
                      PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1)};
  if (window.until < window.since)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"until\" is earlier than \"since\""),
            errhint("By default, \"since\" is 15 minutes ago."));
  return read_history(window, types);
}

Rows& add_time(Rows& rows, const TimelineRow& frame) {
  return rows.timestamp(frame.at()).integer(static_cast<int32_t>(frame.seconds));
}

}  // namespace

SQL_FUNCTION(pg_fast_timeline_v1) {
  Rows rows(fcinfo);
  const auto emit = [&](const TimelineRow& frame) {
    const auto& values = frame.values;
    add_time(rows, frame);
    for (const TimelineValue state : {kRunningMs, kWaitingMs, kInTransactionMs, kIdleMs})
      rows.real(static_cast<double>(values[state]) / 1e3 / static_cast<double>(frame.seconds));
    for (const TimelineValue counter : {kTimelineTransactions, kTimelineRequests, kTimelineOverflows})
      rows.bigint(values[counter], values[kTimelineUncountedSeconds] == 0);
    rows.bigint(values[kTimelineConnects]).bigint(values[kTimelineExits]).emit();
    return false;
  };
  past_asked_for(fcinfo, kTimelineBlocks)
      .for_each_timeline_row(emit,
                             [](const TimelineRow& /*frame*/, std::string_view /*work*/, uint64_t /*ms*/) {});
  return Rows::done();
}

SQL_FUNCTION(pg_fast_samples_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  const HistorySnapshot history = past_asked_for(fcinfo, kSampleBlocks);
  const SampledTexts texts(history);

  const auto emit = [&](const TimelineRow& frame, std::string_view bytes, uint64_t ms) {
    CHECK_FOR_INTERRUPTS();
    const SampleGroup work = decode_sample_group(bytes);
    if (!privileges.may_see(work.key.userid)) return;
    add_time(rows, frame)
        .oid(work.key.datid)
        .oid(work.key.userid)
        .text(work.application_name, !bytes.empty())
        .text(work.backend_type);
    rows.query_id(work.query_id()).text(texts.of(work.key)).text(work.wait_event_type).text(work.wait_event);
    rows.real(static_cast<double>(ms)).emit();
  };
  history.for_each_timeline_row([](const TimelineRow& /*frame*/) { return true; }, emit);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_episodes_v1) {
  Rows rows(fcinfo);
  const StatsPrivileges privileges;
  Vector<Episode> episodes;
  past_asked_for(fcinfo, kEpisodeBlocks).for_each_episode([&](const Episode& episode) {
    if (privileges.may_see(episode.userid)) episodes.push_back(episode);
  });
  episodes.sort(
      [](const Episode& a, const Episode& b) { return std::tie(a.began, a.pid) < std::tie(b.began, b.pid); });
  Vector<int32_t> holders;
  for (const Episode& episode : episodes) {
    const auto converted = [&](std::string_view text) {
      return in_our_encoding(text, static_cast<int>(episode.encoding));
    };
    holders.resize(0);
    episode.for_each_holder([&](int32_t pid) { holders.push_back(pid); });
    rows.integer(episode.pid)
        .timestamp(episode.began)
        .timestamp(episode.ended)
        .text(episode.datname)
        .text(episode.usename);
    rows.text(episode.application_name, true)
        .text(episode.activity.empty() ? episode.backend_type : episode.activity)
        .query_id(episode.query_id);
    rows.text(readable_text(episode)).text(episode.wait_event_type).text(episode.wait_event);
    rows.text(privileges.may_see_all() || episode.datid == MyDatabaseId ? converted(episode.waits_for) : "");
    rows.only_if(episode.knows_holders()).integers(holders).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

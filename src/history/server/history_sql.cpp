// pg_fast_timeline(), pg_fast_samples() and pg_fast_episodes().
#include "pg/encodings.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "advice/server/window_totals.h"

namespace fastpaths {
namespace {

// A NULL is no bound.
PastSnapshot past_asked_for(FunctionCallInfo fcinfo, uint32_t types) {
  const Window window{PG_ARGISNULL(0) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(0),
                      PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1)};
  if (window.until < window.since)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"until\" is earlier than \"since\""),
            errhint("By default, \"since\" is 15 minutes ago."));
  return read_past(window, types);
}

Rows& add_time(Rows& rows, const Frame& frame) {
  return rows.timestamp(frame.at()).integer(static_cast<int32_t>(frame.seconds));
}

}  // namespace

SQL_FUNCTION(pg_fast_timeline_v1) {
  Rows rows(fcinfo);
  const auto emit = [&](const Frame& frame) {
    const auto& values = frame.values;
    add_time(rows, frame);
    for (const FrameValue state : {kRunningMs, kWaitingMs, kInTransactionMs, kIdleMs})
      rows.real(static_cast<double>(values[state]) / 1e3 / static_cast<double>(frame.seconds));
    for (const FrameValue counter : {kFrameTransactions, kFrameRequests, kFrameOverflows})
      rows.bigint(values[counter], values[kFrameUncounted] == 0);
    rows.bigint(values[kFrameConnects]).bigint(values[kFrameExits]).emit();
    return false;
  };
  past_asked_for(fcinfo, kTimelineBlocks)
      .for_each_frame(emit, [](const Frame& /*frame*/, std::string_view /*work*/, uint64_t /*ms*/) {});
  return Rows::done();
}

SQL_FUNCTION(pg_fast_samples_v1) {
  Rows rows(fcinfo);
  const Viewer viewer;
  const PastSnapshot past = past_asked_for(fcinfo, kSampleBlocks);
  const SampledTexts texts(past);

  const auto emit = [&](const Frame& frame, std::string_view bytes, uint64_t ms) {
    CHECK_FOR_INTERRUPTS();
    const Work work = decode_work(bytes);
    if (!viewer.sees(work.key.userid)) return;
    add_time(rows, frame)
        .oid(work.key.datid)
        .oid(work.key.userid)
        .text(work.application_name, !bytes.empty())
        .text(work.backend_type);
    rows.query_id(work.query_id()).text(texts.of(work.key)).text(work.wait_event_type).text(work.wait_event);
    rows.real(static_cast<double>(ms)).emit();
  };
  past.for_each_frame([](const Frame& /*frame*/) { return true; }, emit);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_episodes_v1) {
  Rows rows(fcinfo);
  const Viewer viewer;
  Vector<Episode> episodes;
  past_asked_for(fcinfo, kEpisodeBlocks).for_each_episode([&](const Episode& episode) {
    if (viewer.sees(episode.userid)) episodes.push_back(episode);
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
    rows.text(viewer.sees_all() || episode.datid == MyDatabaseId ? converted(episode.waits_for) : "");
    rows.only_if(episode.knows_holders()).integers(holders).emit();
  }
  return Rows::done();
}

}  // namespace fastpaths

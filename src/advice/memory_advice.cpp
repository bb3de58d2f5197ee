// Says which process was large and in which statement it grew, and which statements wrote large temporary
// files. docs/advice.md states the limits too.
#include "advice/memory_advice.h"

namespace fastpaths {
namespace {

const char* describe_sized_process(const ProcessSize& size) {
  const MemoryGroup& group = *size.group;
  return describe_process(group.pid, group.application_name, group.usename, group.datname,
                          group.backend_type);
}

Statement growing_statement_of(const ProcessSize& size) {
  return {size.group->userid, size.group->datid, size.grew_in};
}

// ---- Crashes ----

// Returns the processes that may have been alive at that time, the largest first.
TempVector<ProcessSize> find_sizes_before(Timestamp crashed_at, const AdviceContext& context) {
  Timestamp started_at = 0;
  for (const Event& event : context.data.events) {
    if (event.kind == kStartEvent && event.at < crashed_at) started_at = event.at;
  }
  TempVector<ProcessSize> sizes;
  for (const ProcessSize& size : find_process_sizes(context.data.memory, crashed_at + 1)) {
    const bool is_relevant = size.seen_at >= started_at && is_current_at(size, crashed_at) &&
                             size.private_bytes >= kMinRecordedPrivateBytes;
    if (is_relevant && context.reader.may_see_activity_of(size.group->userid)) sizes.push_back(size);
  }
  return sizes;
}

// The row stands for `crash_count` crashes, of which `crash` is the latest.
Advice advise_on_crash(const Event& crash, uint64_t crash_count, const AdviceContext& context) {
  const bool was_killed = crash.detail.find("signal 9") != std::string_view::npos;
  const char* cause = "It is not known which process died first.";
  if (!crash.detail.empty()) cause = format("The cause was: %s.", temporary_string(crash.detail));
  const char* client = nullptr;
  if (!crash.usename.empty())
    client = format("That process served %s.",
                    describe_client(crash.application_name, crash.usename, crash.datname));
  const char* remedy =
      "The server's log has the details, and pg_fastps --crash shows what each process was doing.";
  if (was_killed) {
    remedy =
        "Signal 9 comes from a person's kill -9, or from the kernel when memory runs out, which the kernel's "
        "log then says. If it was memory, look at the statement of the largest process, at work_mem, and at "
        "the number of connections.";
  }
  const AdviceText text = explain(
      {format("At %s, the server crashed, which ended all sessions.", context.reader.time_text(crash.at)),
       crash_count > 1 ? format("That was the latest of %llu further crashes.", Count{crash_count}) : nullptr,
       cause, client, describe_largest_processes(crash.at, context)},
      {remedy});

  Advice advice{Severity::kFailing, "crash", client_object(crash.application_name, crash.usename), text};
  if (crash.pid != 0) {
    advice.culprit =
        format("%s, which died first", describe_process(crash.pid, crash.application_name, crash.usename,
                                                        crash.datname, /*backend_type=*/""));
  }
  advice.calls = crash_count;
  Statement statement{crash.userid, crash.datid, {crash.query_id, /*has_query_id=*/1}};
  for (const ProcessSize& size : find_sizes_before(crash.at, context)) {
    if (was_killed && size.group->pid == crash.pid && size.grown_bytes != 0)
      statement = growing_statement_of(size);
  }
  context.set_statement(statement, advice);
  return advice;
}

// The first crash often has the real cause, and later ones only repeat it. So the first few crashes each get
// a row, and the last row stands for the rest.
void add_crash_advice(const AdviceContext& context, AdviceRows& rows) {
  constexpr size_t kMaxRows = 4;
  TempVector<const Event*> crashes;
  for (const Event& event : context.data.events) {
    const bool is_in_window = event.at >= context.data.window.since;
    if (event.kind == kCrashEvent && is_in_window && context.reader.may_see_activity_of(event.userid))
      crashes.push_back(&event);
  }
  for (size_t first = 0; first < std::min(crashes.size(), kMaxRows); ++first) {
    const size_t last = first + 1 == kMaxRows ? crashes.size() - 1 : first;
    Advice advice = advise_on_crash(*crashes[last], last - first + 1, context);
    for (size_t i = first; i <= last; ++i) advice.periods.add_second_of(crashes[i]->at);
    advice.size = crashes[last]->at;  // the latest crash comes first
    rows.push_back(advice);
  }
}

// ---- Large processes ----

Advice advise_on_large_process(const ProcessSize& size, size_t other_count, const AdviceContext& context) {
  const char* growth = "It is not known in which statement it grew.";
  if (size.grown_bytes != 0) growth = format("It grew by %s in this statement.", size_text(size.grown_bytes));
  const char* remedy =
      size.group->is_idle != 0
          ? "An idle process keeps its prepared statements, its cached plans, its cache of the catalogs, and "
            "up to temp_buffers of its temporary tables. Limit how many statements the driver prepares, "
            "lower temp_buffers if it uses temporary tables, or have the pool replace its connections from "
            "time to time."
          : "Check the statement's plan and work_mem, which each sort and hash may use in full.";
  const AdviceText text = explain(
      {format("At %s, %s had %s of private memory%s.", context.reader.time_text(size.seen_at),
              describe_sized_process(size), size_text(size.private_bytes),
              size.group->is_idle != 0 ? " although it was idle" : ""),
       growth,
       other_count != 0
           ? format("%s were that large too.", count_with_noun(other_count, "other process", "es"))
           : nullptr,
       "If the machine runs out of memory, the kernel kills a process, and the whole server restarts."},
      {remedy});
  Advice advice{Severity::kWarning, "process_memory",
                client_object(size.group->application_name, size.group->usename), text};
  advice.periods.add_second_of(size.seen_at);
  advice.culprit = describe_sized_process(size);
  advice.size = size.private_bytes;
  context.set_statement(growing_statement_of(size), advice);
  return advice;
}

void add_large_process_advice(const AdviceContext& context, AdviceRows& rows) {
  constexpr uint64_t kLargeWhileIdle = 200 << 20;
  constexpr uint64_t kLargeWhileWorking = uint64_t{4} << 30;
  Timestamp all_ended_at = 0;
  for (const Event& event : context.data.events) {
    if (event.kind == kCrashEvent || event.kind == kStopEvent) all_ended_at = event.at;
  }
  TempVector<ProcessSize> large;
  for (const ProcessSize& size : find_process_sizes(context.data.memory, kMaxTimestamp)) {
    const MemoryGroup& group = *size.group;
    const bool is_large = size.private_bytes >= (group.is_idle != 0 ? kLargeWhileIdle : kLargeWhileWorking);
    const bool is_current = size.seen_at > all_ended_at && is_current_at(size, context.load.sampled_until());
    if (is_large && is_current && group.backend_type == kClientBackend &&
        context.reader.may_see_activity_of(group.userid))
      large.push_back(size);
  }
  if (!large.empty()) rows.push_back(advise_on_large_process(large.front(), large.size() - 1, context));
}

// ---- Temporary files ----

struct TemporaryFiles {
  const LimitGroup* group = nullptr;
  SeriesValues totals{};
  Periods periods;
};

Advice advise_on_temporary_files(const TemporaryFiles& files, const AdviceContext& context) {
  const LimitGroup& group = *files.group;
  const uint64_t calls = files.totals[kLimitCalls];
  const char* client = describe_client(group.application_name, group.usename, group.datname);
  const AdviceText text =
      explain({format("%s, %s of this statement wrote %s of temporary files%s.", context.when(files.periods),
                      count_with_noun(calls, "call"), size_text(files.totals[kLimitBytes]),
                      calls > 1 ? " in all" : ""),
               format("It came from %s.", client),
               has_phrase(context.text_of({group.userid, group.datid, group.statement}), " commit ")
                   ? "A commit stores the results of the cursors WITH HOLD."
                   : nullptr,
               "A sort, a hash or a stored result did not fit into work_mem, or into maintenance_work_mem "
               "for an index."},
              {"Check with EXPLAIN whether an index or a tighter condition would avoid that. Otherwise raise "
               "the setting for this statement alone, if the machine has the memory for all its concurrent "
               "calls. A statement that exceeds temp_file_limit fails, which protects the disk."});
  Advice advice{Severity::kWarning, "temp_files", client_object(group.application_name, group.usename), text};
  advice.periods = files.periods;
  advice.culprit = client;
  advice.calls = calls;
  advice.size = files.totals[kLimitBytes];
  context.set_statement({group.userid, group.datid, group.statement}, advice);
  return advice;
}

void add_temporary_file_advice(const AdviceContext& context, AdviceRows& rows) {
  const Series<LimitGroup>& limits = context.data.limits;
  TempMap<TextKey, TemporaryFiles> by_statement;
  for (const Series<LimitGroup>::Sample& sample : limits.samples) {
    const LimitGroup& group = limits.group_of(sample);
    if (group.kind != kLargeTemporaryFiles || !context.reader.may_see_activity_of(group.userid)) continue;
    TemporaryFiles& files = by_statement[{group.userid, group.datid, group.statement.query_id_or_hash}];
    files.group = &group;
    files.periods.add(sample);
    Series<LimitGroup>::add_to_total(sample, files.totals);
  }
  for (const auto& [statement, files] : by_statement) {
    check_for_cancel();
    if (files.totals[kLimitCalls] != 0) rows.push_back(advise_on_temporary_files(files, context));
  }
}

}  // namespace

const char* describe_largest_processes(Timestamp crashed_at, const AdviceContext& context) {
  constexpr size_t kMaxListedProcesses = 3;
  const TempVector<ProcessSize> sizes = find_sizes_before(crashed_at, context);
  const char* text = nullptr;
  for (size_t i = 0; i < std::min(sizes.size(), kMaxListedProcesses); ++i) {
    const ProcessSize& size = sizes[i];
    if (size.private_bytes * 4 < sizes.front().private_bytes) break;
    const std::string_view statement = context.text_of(growing_statement_of(size));
    const char* growth = statement.empty() ? ""
                                           : format(", and had grown by %s in %s",
                                                    size_text(size.grown_bytes), quote_statement(statement));
    text = join_sentences(
        {text, format("%s %s had %s of private memory%s.", i == 0 ? "Before the crash," : "Also,",
                      describe_sized_process(size), size_text(size.private_bytes), growth)});
  }
  return text;
}

void add_memory_advice(const AdviceContext& context, AdviceRows& rows) {
  add_crash_advice(context, rows);
  add_large_process_advice(context, rows);
  add_temporary_file_advice(context, rows);
}

}  // namespace fastpaths

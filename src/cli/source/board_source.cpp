// See board_source.h.
#include "cli/source/board_source.h"

#include <map>
#include <unordered_set>

#include "blocking/wait_description.h"
#include "board/statistics.h"
#include "cli/text/statement_text.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

std::string words_for(const Board& board, const BlockerReport& blocker_report) {
  const RelationName found = relation_name_for(board.shared().relation_names, blocker_report);
  return std::string(describe_blocked_wait(blocker_report, found,
                                           to_utf8(std::string(found.name.view()), found.charset.view()))
                         .view());
}

void add_blockers(ProcessRow& row, const Board& board, const Process& process, bool collector_is_fresh) {
  if (!collector_is_fresh) return;
  row.blocked_count = 0;
  if (process.proc_number != kNoProcNumber)
    if (const BlockedCount blocked_count = board.backend_entry(process.proc_number).blocked_count.get();
        blocked_count.pid == process.pid)
      row.blocked_count = blocked_count.count;

  row.wait_kind = process.wait.kind <= kRecoveryWait ? static_cast<WaitKind>(process.wait.kind) : kNoWait;
  if (!row.is_blocked()) {
    row.blockers.emplace();
    return;
  }
  row.blocked_since = std::max<Timestamp>(process.wait.since, 0);
  BlockerReport blocker_report;
  if (!load_blocker_report(board, process.proc_number, process.wait, blocker_report)) {
    row.finder_lacks_worker_slot = board.shared().finder_lacks_worker_slot.get() != 0;
    return;
  }
  const int32_t* const pids = blocker_report.pids.data();
  row.waits_for = words_for(board, blocker_report);
  row.blockers.emplace(pids, pids + blocker_report.listed_holders());
  row.candidates.assign(pids + blocker_report.listed_holders(), pids + blocker_report.listed());
  row.unlisted_blockers = blocker_report.holders - blocker_report.listed_holders();
  row.unlisted_candidates = blocker_report.candidates - row.candidates.size();
  row.prepared_xacts_blocked_count = board.shared().blocked_by_prepared.get();
  if (blocker_report.found_at > 0 && blocker_report.found_at < row.as_of - kStaleAfter)
    row.stale_blockers_age = row.as_of - blocker_report.found_at;
}

}  // namespace

BoardSource::BoardSource(BoardFile file, ProcessVisibility visibility) : file_(std::move(file)) {
  const Header& header = board().header();
  server_ = {std::string(header.data_directory.view()),
             std::string(header.cluster_name.view()),
             header.postmaster_pid,
             file_.owner,
             header.port,
             header.max_connections,
             header.reserved_connections,
             board().size_index(),
             visibility,
             header.system_identifier};
}

ProcessRow BoardSource::make_row(const Process& process, const ReferenceTime& reference) const {
  const BackendIdentity& owner = process.owner;
  ProcessRow row(server_, reference.at);
  row.pid = process.pid;
  row.backend_type = owner.backend_type.view();
  row.datname = owner.datname.view();
  row.usename = owner.usename.view();
  row.client = owner.client.view();
  row.command = process.line.view();
  row.activity = process.activity();
  row.has_title = !process.title().empty();
  row.activity_since = std::max<Timestamp>(process.newest.since, 0);
  row.transaction_start = std::max<Timestamp>(process.transaction_start, 0);
  row.query_id = process.newest.query_id;
  row.wait_event_type = process.wait.event_type.view();
  row.wait_event = process.wait.event.view();
  add_blockers(row, board(), process, reference.collector_is_fresh);
  if (!process.attached) return row;

  row.proc_number = process.proc_number;
  row.query_reader = this;
  row.is_query_hidden = hides_query_text();
  row.application_name = owner.application_name.view();
  if (owner.datid != 0 && board().lock_tap_works())
    row.overflows = count_of_backend(board().backend_entry(process.proc_number), owner, kOverflows);
  return row;
}

std::vector<ProcessRow> BoardSource::list_children_from_board(const ReferenceTime& reference) const {
  std::map<int32_t, CachedTitle> seen;
  for (const Seqlock<CachedTitle>& cell : board().shared().cached_titles)
    if (const CachedTitle cached_title = cell.get(); reference.collector_is_fresh && cached_title.pid > 0)
      seen[cached_title.pid] = cached_title;
  for (uint32_t proc_number = 0; proc_number < board().sizes().backend_entries; ++proc_number)
    if (const int32_t pid = board().backend_entry(proc_number).owner.get().pid; pid > 0)
      seen[pid].proc_number = proc_number;

  std::vector<ProcessRow> rows;
  for (const auto& [pid, cached_title] : seen) {
    Process process;
    process.pid = pid;
    if (cached_title.proc_number < board().sizes().backend_entries) {
      const BackendEntry& backend_entry =
          board().backend_entry(process.proc_number = cached_title.proc_number);
      if (const BackendIdentity owner = backend_entry.owner.get(); (process.attached = owner.pid == pid))
        process.owner = owner;
      if (const Wait wait = backend_entry.wait.get(); reference.collector_is_fresh && wait.pid == pid)
        process.wait = wait;
    }
    if (!describe_from_ring(board(), process))
      describe_from_title(board(), cached_title.title.view(), process);
    if (process.line.view().empty()) {
      start_title(process.line, server_.cluster_name, process.owner);
      process.activity_begin = process.line.view().size();
    }
    rows.push_back(make_row(process, reference));
  }
  correct_blocked_counts(rows);
  return rows;
}

std::vector<TimedTitle> BoardSource::title_history(const ProcessRow& row) const {
  std::vector<TimedTitle> titles;
  if (!row.proc_number) return titles;
  const BackendIdentity owner = board().backend_entry(*row.proc_number).owner.get();
  if (owner.pid != row.pid) return titles;
  std::vector<Title> scratch(board().sizes().titles_per_backend);
  for_each_title(board(), *row.proc_number, owner, scratch.data(),
                 [&](uint64_t seq, const Title& title, int64_t duration) {
                   titles.push_back({row.pid, seq, title, duration});
                 });
  return titles;
}

std::optional<std::string> BoardSource::read_query(const ProcessRow& row) const {
  if (!row.proc_number) return std::nullopt;
  const BackendIdentity owner = board().backend_entry(*row.proc_number).owner.get();
  if (owner.pid != row.pid || !has_current_query(*row.proc_number, owner)) return std::nullopt;
  const std::unique_ptr<char[]> buffer(new char[board().sizes().query_bytes]);
  QueryHead head{};
  const std::string_view text = board().current_query(*row.proc_number).load(head, buffer.get());
  if (head.pid != row.pid) return std::nullopt;
  if (hides_query_text()) return statement_label(row.query_id, hash_statement(std::string(text)));
  return to_utf8(std::string(text), owner.charset.view());
}

std::unique_ptr<HistoryCopy> BoardSource::copy_history(const HistoryRequest& request) const {
  auto copy = std::make_unique<HistoryCopy>();
  const bool was_read = platform::try_reading_segment([&] {
    copy->copy_from(board(), request);
    copy->keeps_constants = board().shared().keeps_constants.get() != 0;
  });
  // The part of a page that lies beyond the end of the segment reads as zeroes.
  const auto facts = platform::examine_segment(file_.segment);
  if (!was_read || (facts && facts->bytes < Board::trimmed_bytes_for(board().sizes())))
    throw BoardTruncated(
        "the board {} was truncated while it was being read, as it is when the server restarts", file_.path);
  return copy;
}

std::optional<Timestamp> BoardSource::last_exhaustion() const {
  const Timestamp at = board().shared().lock_table.last_exhaustion.get().at;
  return at != 0 ? std::optional(at) : std::nullopt;
}

void correct_blocked_counts(std::vector<ProcessRow>& rows) {
  std::unordered_set<int32_t> named;
  bool all_are_named = true;
  bool some_are_unknown = false;
  for (const ProcessRow& row : rows) {
    if (row.blockers) named.insert(row.blockers->begin(), row.blockers->end());
    all_are_named &= row.unlisted_blockers == 0;
    // A young wait has not been looked at yet, and is not counted.
    some_are_unknown |= row.is_blocked() && !row.blockers && row.blocked_since != 0 &&
                        (row.finder_lacks_worker_slot || row.blocked_since < row.as_of - kStaleAfter);
  }
  for (ProcessRow& row : rows) {
    if (row.blocked_count && all_are_named && named.count(row.pid) == 0) row.blocked_count = 0;
    if (some_are_unknown) row.blocked_count.reset();
  }
}

}  // namespace fastpaths

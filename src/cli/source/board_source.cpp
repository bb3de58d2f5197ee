// See board_source.h.
#include "cli/source/board_source.h"

#include <map>

#include "board/statistics.h"
#include "cli/source/blockers.h"
#include "cli/text/encoding.h"
#include "cli/text/statement_text.h"
#include "platform/tool.h"

namespace fastpaths {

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

Row BoardSource::row_of(const Process& process, const Moment& moment) const {
  const BackendIdentity& owner = process.owner;
  Row row(server_, moment.at);
  row.pid = process.pid;
  row.backend_type = owner.backend_type.view();
  row.datname = owner.datname.view();
  row.usename = owner.usename.view();
  row.client = owner.client.view();
  row.command = process.line.view();
  row.activity = process.activity();
  row.has_title = !process.title().empty();
  row.since = std::max<Timestamp>(process.newest.since, 0);
  row.transaction_start = std::max<Timestamp>(process.transaction_start, 0);
  row.query_id = process.newest.query_id;
  row.wait_event_type = process.wait.event_type.view();
  row.wait_event = process.wait.event.view();
  add_blockers(row, board(), process, moment.collector_is_fresh);
  if (!process.attached) return row;

  row.proc_number = process.proc_number;
  row.queries = this;
  row.is_query_hidden = hides_query_text();
  row.application_name = owner.application_name.view();
  if (owner.datid != 0 && board().lock_tap_works())
    row.overflows = count_of_backend(board().backend_entry(process.proc_number), owner, kOverflows);
  return row;
}

Row BoardSource::postmaster_row(const Moment& moment) const {
  Process process;
  process.pid = server_.postmaster;
  process.owner.backend_type.assign("postmaster");
  std::array<char, TitleLine::kCapacity> buffer{};
  if (server_.are_processes_visible())
    process.line.append(platform::process_title(process.pid, buffer.data(), buffer.size()));
  process.activity_begin = process.line.view().size();
  return row_of(process, moment);
}

std::vector<Row> BoardSource::rows_on_board(const Moment& moment) const {
  std::map<int32_t, CachedTitle> seen;
  for (const Seqlock<CachedTitle>& cell : board().shared().cached_titles)
    if (const CachedTitle cached_title = cell.get(); moment.collector_is_fresh && cached_title.pid > 0)
      seen[cached_title.pid] = cached_title;
  for (uint32_t proc_number = 0; proc_number < board().sizes().backend_entries; ++proc_number)
    if (const int32_t pid = board().backend_entry(proc_number).owner.get().pid; pid > 0)
      seen[pid].proc_number = proc_number;

  std::vector<Row> rows;
  for (const auto& [pid, cached_title] : seen) {
    Process process;
    process.pid = pid;
    if (cached_title.proc_number < board().sizes().backend_entries) {
      const BackendEntry& backend_entry =
          board().backend_entry(process.proc_number = cached_title.proc_number);
      if (const BackendIdentity owner = backend_entry.owner.get(); (process.attached = owner.pid == pid))
        process.owner = owner;
      if (const Wait wait = backend_entry.wait.get(); moment.collector_is_fresh && wait.pid == pid)
        process.wait = wait;
    }
    if (!describe_from_ring(board(), process))
      describe_from_title(board(), cached_title.title.view(), process);
    if (process.line.view().empty()) {
      start_title(process.line, server_.cluster_name, process.owner);
      process.activity_begin = process.line.view().size();
    }
    rows.push_back(row_of(process, moment));
  }
  correct_blocked_counts(rows);
  return rows;
}

std::vector<TimedTitle> BoardSource::titles_of(const Row& row) const {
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

std::optional<std::string> BoardSource::query_of(const Row& row) const {
  if (!row.proc_number) return std::nullopt;
  const BackendIdentity owner = board().backend_entry(*row.proc_number).owner.get();
  if (owner.pid != row.pid || !has_current_query(*row.proc_number, owner)) return std::nullopt;
  const std::unique_ptr<char[]> buffer(new char[board().sizes().query_bytes]);
  QueryHead head{};
  const std::string_view text = board().current_query(*row.proc_number).load(head, buffer.get());
  if (head.pid != row.pid) return std::nullopt;
  if (hides_query_text()) return statement_label(row.query_id, text_hash_of(std::string(text)));
  return to_utf8(std::string(text), owner.charset.view());
}

std::unique_ptr<HistoryCopy> BoardSource::copy_history(const HistoryRequest& request) const {
  auto copy = std::make_unique<HistoryCopy>();
  const bool was_read = platform::try_reading_segment([&] {
    copy->take(board(), request);
    copy->keeps_constants = board().shared().keeps_constants.get() != 0;
  });
  // The part of a page that lies beyond the end of the segment reads as zeroes.
  const auto facts = platform::examine_segment(file_.segment);
  if (!was_read || (facts && facts->bytes < Board::trimmed_bytes_for(board().sizes())))
    throw BoardWasCut("the board {} was truncated while it was being read, as it is when the server restarts",
                      file_.path);
  return copy;
}

std::optional<Timestamp> BoardSource::last_exhaustion() const {
  const Timestamp at = board().shared().lock_table.last_exhaustion.get().at;
  return at != 0 ? std::optional(at) : std::nullopt;
}

Totals BoardSource::totals() const {
  GlobalState& shared = board().shared();
  const Counts counts = total_counts(board());
  const ExitTable table = shared.exit_stats.at(board().epoch());
  ExitTable::Values exits = table.remainder();
  table.for_each([&](const ExitTable::Entry& entry, ExitTable::CellRef /*place*/) {
    ExitTable::merge(exits, entry.values);
  });

  Totals totals{};
  if (board().lock_tap_works()) totals.locks = counts;
  totals.unattributed_overflows = shared.unattributed.get(board().epoch());
  const LockTableState& facts = shared.lock_table;
  totals.lock_table = {board().header().lock_capacity, std::nullopt, facts.exhaustions.get(board().epoch())};
  if (moment().collector_is_fresh && facts.used_at.get() != 0) totals.lock_table.used = facts.used.get();
  if (board().pin_tap_works()) totals.pin_spills = counts[kPinSpills];
  totals.connects = counts[kConnects];
  totals.connect_micros = counts[kConnectMicros];
  std::copy_n(&exits[kFirstBucket], kBuckets, totals.exits_by_time.begin());
  totals.exit_micros = exits[kTotalTime];
  totals.exits_since_start = shared.exits_since_start.get();
  for (size_t i = 0; i < kWaitTypes.size(); ++i) totals.sampled_ms[i] = shared.sampled_ms[i].get();
  totals.lock_manager_ms = shared.sampled_ms.back().get();
  totals.collector_is_up = moment().collector_is_fresh;
  totals.is_in_recovery = shared.in_recovery.get() != 0;
  return totals;
}

}  // namespace fastpaths

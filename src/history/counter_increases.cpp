// Reads the cumulative counters and tables of the board (our shared memory segment), and subtracts an earlier
// snapshot from them.
#include "history/counter_increases.h"

#include "board/statistics.h"

namespace fastpaths {
namespace {

static_assert(DiagnosisGroup::kSumCount == kDiagnosisSumCount);
static_assert(DiagnosisGroup::kValueCount == DiagnosisTable::Values{}.size());

// The ids of the values that belong to no table. The Counters have the ids below these.
constexpr uint64_t kAllErrorsId = kCounterCount;
constexpr uint64_t kEvictedErrorsId = kCounterCount + 1;

// The values of one entry of a table have consecutive ids. The id depends on the epoch, so a value from after
// a statistics reset is never compared with one from before.
template <class Key>
uint64_t first_id_of(const Key& key, Epoch epoch) {
  using KeyAndEpoch = std::array<uint64_t, 2>;
  return AtomicWords<KeyAndEpoch>::hash({AtomicWords<Key>::hash(key), epoch});
}

// Returns one entry for each key of a SumTable.
template <class Table>
TempVector<typename Table::Entry> read_sum_table(const Table& table) {
  TempVector<typename Table::Entry> entries;
  table.for_each([&](const typename Table::Entry& entry, typename Table::CellRef /*cell*/) {
    entries.push_back(entry);
  });
  entries.resize(merge_entries<Table>(entries.data(), entries.size()));
  return entries;
}

// Lists the holders that had more than one lock, and at least a tenth as many as the largest holder.
const char* describe_lock_holders(const LockTableUsage& usage) {
  const char* list = "";
  for (const LockHolder& holder : usage.holders) {
    if (holder.locks <= 1 || holder.locks * 10 < usage.holders[0].locks) break;
    const char* name = holder.pid != 0 ? format("pid %d", holder.pid) : "a prepared transaction";
    const char* role = temporary_string(holder.usename.view());
    if (!holder.application_name.empty()) {
      name = format("%s (application %s, role %s)", name, temporary_string(holder.application_name.view()),
                    role);
    } else if (!holder.usename.empty()) {
      name = format("%s (role %s)", name, role);
    }
    list = format("%s%s%s held %llu", list, list[0] != '\0' ? ", " : "", name, Count{holder.locks});
  }
  return list;
}

void add_lock_counters(const Counts& counts, uint64_t unattributed, CounterIncreases& increases) {
  const auto add = [&](ServerCounter counter, size_t index, uint64_t value) {
    CounterGroup group{};
    group.counter = counter;
    group.index = static_cast<uint32_t>(index);
    if (value != 0) increases.counters.push_back({group, {value}});
  };
  add(kOverflowRequests, /*index=*/0, counts[kOverflows]);
  add(kStrongConflictRequests, /*index=*/0, counts[kStrongConflicts]);
  add(kUnattributedOverflows, /*index=*/0, unattributed);
  for (size_t type = 0; type < kLockTypeCount; ++type)
    add(kIneligibleRequests, type, counts[kIneligibleRequestsByType + type]);
  for (size_t size_index = 0; size_index <= kFastPathSizeCount; ++size_index)
    add(kTransactionsNeedingSize, size_index, counts[kTransactionsBySlotsNeeded + size_index]);
}

class IncreaseReader {
 public:
  // Without snapshots, the increases are the whole values.
  IncreaseReader(const Board& board, const CounterSnapshot* earlier, CounterSnapshot* current)
      : board_(board), epoch_(board.epoch()), earlier_(earlier), current_(current) {}

  // Adds a value to the new snapshot, and returns how much it has grown.
  uint64_t increase_of(uint64_t id, uint64_t value) const {
    if (earlier_ == nullptr || value == 0) return value;
    if (current_->count < current_->values.size()) {
      current_->values[current_->count] = {id, value};
      ++current_->count;
    }
    // A value is lower than before if its entry was evicted from its table, and has started again from zero.
    const uint64_t earlier_value = earlier_->value_of(id);
    return value >= earlier_value ? value - earlier_value : value;
  }

  uint64_t increase_of_unattributed() const {
    return increase_of(first_id_of(uint64_t{0}, epoch_),
                       board_.global_state().unattributed_overflows.get(epoch_));
  }

  void read_diagnoses(CounterIncreases& increases) const {
    TempVector<DiagnosisTable::Entry> entries;
    board_.diagnoses(epoch_).read_merged(entries, check_for_cancel);
    for (const DiagnosisTable::Entry& entry : entries) {
      const uint64_t first_id = first_id_of(entry.key, epoch_);
      SeriesValues values = entry.values;
      uint64_t total_increase = 0;
      for (size_t i = 0; i < kDiagnosisSumCount; ++i) {
        values[i] = increase_of(first_id + i, entry.values[i]);
        total_increase += values[i];
      }
      if (total_increase == 0) continue;

      DiagnosisGroup group = group_of_diagnosis(entry.key);
      group.settings = board_.header().lock_settings;
      if (is_lock_table_failure(group.cause)) add_lock_table_usage(group);
      increases.diagnoses.push_back({group, values});
      read_text_of_diagnosis(entry.key, group, increases);
    }
  }

  void read_ended_sessions(CounterIncreases& increases) const {
    for (const ConnectionTable::Entry& entry : read_sum_table(board_.connections(epoch_))) {
      const uint64_t first_id = first_id_of(entry.key, epoch_);
      const auto increase = [&](ConnectionValue i) { return increase_of(first_id + i, entry.values[i]); };
      SeriesValues values{};
      values[kEndedSessions] = increase(kSessionsStarted);
      values[kEndedSessionTransactions] = increase(kSessionTransactions);
      values[kEndedSessionsWithoutCount] = increase(kSessionsWithoutTransactionCount);
      values[kConnectAndExitMicros] = increase(kSessionConnectMicros) + increase(kSessionExitMicros);
      if (values == SeriesValues{}) continue;

      ClientGroup group{};
      group.userid = static_cast<uint32_t>(entry.key.userid);
      group.datname = temporary_copy(entry.key.datname.view());
      group.usename = temporary_copy(entry.key.usename.view());
      group.application_name = temporary_copy(entry.key.application_name.view());
      group.has_application_name = 1;
      group.client_host = temporary_copy(entry.key.client_host.view());
      increases.ended_sessions.push_back({group, values});
    }
  }

  void read_errors(CounterIncreases& increases) const {
    // A process counts its error in the table before it counts it in the totals. So the table has every error
    // of the totals that are read first, unless its key has been evicted.
    uint64_t all_errors = 0;
    for (const AtomicValue<uint64_t>& errors : board_.global_state().errors) all_errors += errors.get();
    uint64_t unlisted_errors = increase_of(kAllErrorsId, all_errors);

    // A key that has been evicted starts again from zero, so each insertion has its own id.
    const ErrorTable table = board_.errors();
    table.for_each([&](const ErrorTable::Entry& entry, ErrorTable::CellRef cell) {
      const uint64_t id = first_id_of(entry.key, /*epoch=*/static_cast<Epoch>(table.insertion_of(cell)));
      const uint64_t errors = increase_of(id, entry.values[kErrorCount]);
      if (errors == 0) return;
      unlisted_errors -= std::min(unlisted_errors, errors);
      const ErrorGroup group = group_of_error(entry.key);
      increases.errors.push_back({group, {errors, entry.values[kLastErrorAt]}});
      read_text(board_.error_text(entry.cell_index),
                {group.userid, group.datid, group.statement.query_id_or_hash}, increases);
    });
    const bool has_evicted = increase_of(kEvictedErrorsId, table.remainder()[kErrorCount]) != 0;
    if (has_evicted) increases.evicted_errors = unlisted_errors;
  }

  void read_limits(CounterIncreases& increases) const {
    const LimitTable table = board_.limit_table(epoch_);
    table.for_each([&](const LimitTable::Entry& entry, LimitTable::CellRef cell) {
      const uint64_t first_id =
          first_id_of(entry.key, /*epoch=*/static_cast<Epoch>(table.insertion_of(cell)));
      SeriesValues values{};
      std::copy(entry.values.begin(), entry.values.end(), values.begin());
      for (size_t i = 0; i < LimitGroup::kSumCount; ++i)
        values[i] = increase_of(first_id + i, entry.values[i]);
      if (values[kLimitCalls] == 0 && values[kLimitBytes] == 0) return;
      // The table's maximum can be from an earlier second.
      values[kLargestLimitBytes] = std::min(values[kLargestLimitBytes], values[kLimitBytes]);

      const LimitKey& key = entry.key;
      LimitGroup group{};
      group.userid = key.userid;
      group.datid = key.datid;
      group.kind = key.kind;
      group.datname = temporary_copy(key.datname.view());
      group.usename = temporary_copy(key.usename.view());
      group.application_name = temporary_copy(key.application_name.view());
      group.statement = {key.query_id_or_hash, key.has_query_id};
      increases.limits.push_back({group, values});
      read_text(board_.limit_text(entry.cell_index), {key.userid, key.datid, key.query_id_or_hash},
                increases);
    });
  }

 private:
  static ErrorGroup group_of_error(const ErrorKey& key) {
    ErrorGroup group{};
    group.userid = key.userid;
    group.datid = key.datid;
    group.kind = key.kind;
    group.sqlstate = temporary_copy(key.sqlstate.view());
    group.message = temporary_copy(key.message.view());
    group.datname = temporary_copy(key.datname.view());
    group.usename = temporary_copy(key.usename.view());
    group.application_name = temporary_copy(key.application_name.view());
    group.statement = {key.query_id_or_hash, key.has_query_id};
    group.is_complete = key.is_complete;
    return group;
  }

  static StatementTextRecord text_record_of(const QueryText& stored, const TextKey& key) {
    StatementTextRecord record{};
    record.key = key;
    record.encoding = stored.encoding;
    record.charset = temporary_copy(stored.charset.view());
    record.text = temporary_copy(stored.text.view());
    record.has_constants = stored.has_constants;
    return record;
  }

  void add_lock_table_usage(DiagnosisGroup& group) const {
    const LockTableState& lock_table = board_.global_state().lock_table;
    group.locks_when_full = lock_table.last_usage.get().proclock_entries;
    const bool is_by_others = group.cause == kLockTableFullByOthers;
    const LockTableUsage usage =
        (is_by_others ? lock_table.last_usage_by_others : lock_table.last_usage).get();
    group.lock_holders = describe_lock_holders(usage);
  }

  // Sessions of different users share one stored text if they have all done SET ROLE to the same role. One
  // user's text must not be shown as the statement of another user.
  void read_text_of_diagnosis(const DiagnosisKey& key, const DiagnosisGroup& group,
                              CounterIncreases& increases) const {
    const QueryTable::Table table = board_.queries(epoch_).main_table();
    const QueryTable::CellRef cell = table.find(key.query);
    if (!cell) return;
    const QueryText stored = board_.query_text(table.index_of(cell)).text.get();
    const bool is_for_statement = memcmp(&stored.key, &key.query, sizeof key.query) == 0;
    if (!is_for_statement || stored.session_user != key.session_user || stored.text.empty()) return;
    increases.texts.push_back(
        text_record_of(stored, {group.session_user, group.datid, group.statement.query_id_or_hash}));
  }

  static void read_text(const QueryTextCell& cell, const TextKey& key, CounterIncreases& increases) {
    const QueryText stored = cell.text.get();
    if (stored.belongs_to(key)) increases.texts.push_back(text_record_of(stored, key));
  }

  const Board& board_;
  Epoch epoch_;
  const CounterSnapshot* earlier_;
  CounterSnapshot* current_;
};

}  // namespace

CounterIncreases read_counter_increases(const Board& board, const CounterSnapshot& earlier,
                                        CounterSnapshot& current) {
  current.count = 0;
  const IncreaseReader reader(board, &earlier, &current);
  CounterIncreases increases;
  Counts counts = total_counts_ignoring_resets(board);
  for (size_t i = 0; i < kCounterCount; ++i) counts[i] = reader.increase_of(/*id=*/i, counts[i]);
  add_lock_counters(counts, reader.increase_of_unattributed(), increases);
  reader.read_diagnoses(increases);
  reader.read_ended_sessions(increases);
  reader.read_errors(increases);
  reader.read_limits(increases);
  std::sort(current.values.begin(), current.values.begin() + current.count,
            [](const CounterValue& a, const CounterValue& b) { return a.id < b.id; });
  return increases;
}

CounterIncreases read_counters_since_reset(const Board& board) {
  const IncreaseReader reader(board, /*earlier=*/nullptr, /*current=*/nullptr);
  CounterIncreases totals;
  add_lock_counters(total_counts_since_reset(board), reader.increase_of_unattributed(), totals);
  reader.read_diagnoses(totals);
  reader.read_ended_sessions(totals);
  return totals;
}

DiagnosisGroup group_of_diagnosis(const DiagnosisKey& key) {
  const Diagnosis& diagnosis = key.diagnosis;
  DiagnosisGroup group{};
  group.session_user = static_cast<uint32_t>(key.session_user);
  group.datid = key.query.datid;
  group.userid = key.query.userid;
  group.statement.has_query_id = key.query.query_id != 0 ? 1 : 0;
  group.statement.query_id_or_hash = key.query.query_id != 0 ? key.query.query_id : key.query.text_hash;
  group.cause = diagnosis.cause;
  group.lock_user = diagnosis.lock_user;
  group.root = diagnosis.root;
  group.root_name = temporary_copy(diagnosis.root_name.view());
  group.view = diagnosis.view;
  group.is_foreign_key_check = diagnosis.origin.is_foreign_key_check;
  group.written_table = diagnosis.origin.written_table;
  group.function = temporary_copy(diagnosis.origin.function.view());

  std::string_view conditions(reinterpret_cast<const char*>(diagnosis.conditions.list.data()),
                              sizeof diagnosis.conditions.list);
  while (!conditions.empty() && conditions.back() == '\0') conditions.remove_suffix(1);
  group.conditions.bytes = temporary_copy(conditions);
  group.are_conditions_complete = diagnosis.conditions.is_complete;
  group.is_complete = 1;
  return group;
}

DiagnosisKey diagnosis_of_group(const DiagnosisGroup& group) {
  DiagnosisKey key{};
  key.session_user = group.session_user;
  key.query.datid = group.datid;
  key.query.userid = group.userid;
  key.query.query_id = group.statement.query_id();
  if (group.statement.has_query_id == 0) key.query.text_hash = group.statement.query_id_or_hash;

  Diagnosis& diagnosis = key.diagnosis;
  diagnosis.cause =
      group.cause < kOverflowCauseCount ? static_cast<uint16_t>(group.cause) : uint16_t{kManyTables};
  diagnosis.lock_user = static_cast<uint16_t>(group.lock_user);
  diagnosis.root = group.root;
  diagnosis.root_name.assign(group.root_name);
  diagnosis.view = group.view;
  diagnosis.origin.is_foreign_key_check = group.is_foreign_key_check;
  diagnosis.origin.written_table = group.written_table;
  diagnosis.origin.function.assign(group.function);
  group.conditions.bytes.copy(reinterpret_cast<char*>(diagnosis.conditions.list.data()),
                              sizeof diagnosis.conditions.list);
  diagnosis.conditions.is_complete = group.are_conditions_complete;
  return key;
}

}  // namespace fastpaths

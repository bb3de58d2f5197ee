// A libFuzzer target that corrupts a board (our shared memory segment), and then has pg_fastps make its
// reports from that board. A report may fail with an error message, but it must not crash, hang or print a
// control character.
//
// A board is megabytes long, so the fuzzer's input is not the board itself. It is a list of patches, which
// are applied to a valid board with busy backends.
#include "board/statistics.h"
#include "cli/history/advice_report.h"
#include "cli/history/at_report.h"
#include "cli/history/top_report.h"
#include "cli/reports/report.h"
#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"
#include "cli/text/clock.h"
#include "cli/text/memory_scope.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

// ---- A valid board ----

// The pids are above the kernel's limit, so that no real process is read.
constexpr int32_t kFirstBackendPid = 5'000'000;
constexpr int32_t kPostmasterPid = kFirstBackendPid - 1;

constexpr uint32_t kRoleOid = 1;
constexpr uint32_t kDatabaseOid = 1;
constexpr uint32_t kRelationOid = 2;
constexpr uint64_t kQueryId = 7;
constexpr uint64_t kTitlesPerBackend = 10;  // more process titles than the ring holds, so that it wraps
constexpr Timestamp kWaitStart = 1;

// The statement has a line break, and a character that must be converted to UTF-8.
constexpr std::string_view kStatement = "SELECT\n\xc6\xfc";
constexpr std::string_view kCharset = "EUC-JP";
constexpr uint32_t kEncoding = 1;  // the server's PG_EUC_JP

int32_t pid_of(uint32_t proc_number) { return static_cast<int32_t>(kFirstBackendPid + proc_number); }

// Each of the four backends has a different WaitKind. kRecoveryWait is the last of the kinds.
uint32_t wait_kind_of(uint32_t proc_number) { return proc_number % (kRecoveryWait + 1); }

void add_backend(const Board& board, uint32_t proc_number) {
  const int32_t pid = pid_of(proc_number);
  BackendIdentity identity{};
  identity.pid = pid;
  identity.datid = kDatabaseOid;
  identity.first_title_seq = 1;
  identity.backend_type.assign(kClientBackend);
  identity.client.assign("[local]");
  identity.charset.assign(kCharset);
  board.backend_entry(proc_number).identity.store(identity);
  board.current_query(proc_number).store(CurrentQueryHeader{pid, /*start=*/0}, kStatement);

  Ring<Title>::Writer titles(board.titles(proc_number));
  Title title{};
  title.query_id = kQueryId;
  title.activity.assign("SELECT");
  for (uint64_t seq = 1; seq <= kTitlesPerBackend; ++seq) {
    title.since = static_cast<Timestamp>(seq);
    titles.push(title);
  }

  Wait wait{};
  wait.pid = pid;
  wait.kind = wait_kind_of(proc_number);
  wait.title_seq = kTitlesPerBackend;
  wait.since = kWaitStart;
  board.backend_entry(proc_number).wait.store(wait);
}

// Adds a process without a backend entry. It is known only from its process title, which the collector (our
// sampling background worker) has copied to the board.
void add_auxiliary_process(const Board& board, uint32_t proc_number) {
  CachedTitle cached{};
  cached.pid = pid_of(proc_number) + 10;  // this pid belongs to no backend
  cached.proc_number = proc_number;
  cached.title.assign("postgres: main: startup x");
  board.global_state().cached_titles[proc_number].store(cached);
}

TestBoard make_busy_board() {
  TestBoard test_board;
  test_board.header().postmaster_pid = kPostmasterPid;
  const Board& board = test_board.board;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    add_backend(board, proc_number);
    add_auxiliary_process(board, proc_number);
  }
  board.global_state().collector_pid.set(kFirstBackendPid);
  record_exit(board, Exit{}, /*pin_spills=*/1);
  return test_board;
}

BlockerReport make_blocker_report(uint32_t proc_number, const RelationRef& relation, Timestamp now) {
  BlockerReport report{};
  report.pid = pid_of(proc_number);
  report.wait_since = kWaitStart;
  report.target_since = kWaitStart;
  report.found_at = now;
  report.target.kind = wait_kind_of(proc_number);
  report.target.datid = kDatabaseOid;
  report.target.relation = relation;
  report.target.lock_type = kRelationLock;
  report.target.mode.assign("AccessShareLock");
  report.holder_count = proc_number % 3;  // 0, 1 or 2 confirmed blockers
  report.candidate_count = 1;             // and an unconfirmed one
  report.pids[0] = kFirstBackendPid;      // the other pids are zero, which stands for a prepared transaction
  return report;
}

// pg_fastps ignores the records of the background workers once they are a few seconds old, so these are
// written again for each input.
void refresh_worker_records(const Board& board) {
  const Timestamp now = current_time();
  GlobalState& global = board.global_state();
  global.heartbeat.set(now);
  global.queries_copied_at.set(now);

  CrashedProcess crashed_process{};
  crashed_process.pid = kFirstBackendPid;
  crashed_process.died_at = now;
  global.crashed_process.store(crashed_process);

  RelationRef relation{};
  relation.database = kDatabaseOid;
  relation.relid = kRelationOid;
  global.relation_names.request(relation, now);
  global.relation_names.answer_requests(kDatabaseOid, [](RelationName& entry) {
    entry.found_at = entry.requested_at;
    entry.name.assign("orders");
  });
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    board.backend_entry(proc_number).blocker_report.store(make_blocker_report(proc_number, relation, now));
}

// ---- A valid activity history ----
//
// The history holds the collector's samples, as blocks of encoded records.

constexpr TextKey kTextKey{kRoleOid, kDatabaseOid, kQueryId};

// The history covers these seconds after 2000-01-01.
constexpr int64_t kFirstSecond = 1;
constexpr int64_t kEndSecond = 4;
constexpr const char* kTimeWithinHistory = "2000-01-01T00:00:02Z";

// The timeline has a row for each second. A row divides the sampled time among SampleGroups, each of which is
// a combination of statement, database, role, application, backend type and wait event.
void encode_timeline(BlockEncoder& block) {
  SampleGroup group{};
  group.key = kTextKey;
  group.has_query_id = 1;
  group.datname = "db";
  group.usename = "role";
  group.application_name = "app";
  group.backend_type = kClientBackend;
  group.wait_event_type = "Lock";
  group.wait_event = "relation";
  Encoder</*Capacity=*/512, /*HashSize=*/0> encoded_group;
  encode(encoded_group, group);

  for (int64_t second = kFirstSecond; second < kEndSecond; ++second) {
    TimelineRow row{};
    row.start_second = second;
    row.duration_seconds = 1;
    row.values[kNoWaitEventMs] = 1000;
    row.values[kWaitEventMs] = 2000;
    encode(block, row);

    // The row is followed by pairs of milliseconds and a group, here a single pair. A zero ends the list.
    block.number(1000);
    block.text(encoded_group.bytes());
    block.number(0);
  }
}

void encode_statement_text(BlockEncoder& block) {
  StatementTextRecord record{};
  record.key = kTextKey;
  record.encoding = kEncoding;
  record.charset = kCharset;
  record.text = kStatement;
  encode(block, record);
}

// An episode is the record of one long statement or wait. Here three processes block each other in a cycle.
void encode_episodes(BlockEncoder& block) {
  Episode episode{};
  episode.userid = kRoleOid;
  episode.datid = kDatabaseOid;
  episode.encoding = kEncoding;
  episode.max_blocked_count = 1;
  episode.began = kWaitStart;
  episode.ended = 9 * kMicrosPerSecond;
  episode.query_id = kQueryId;
  episode.charset = kCharset;
  episode.datname = "db";
  episode.usename = "role";
  episode.application_name = "app";
  episode.backend_type = kClientBackend;
  episode.activity = "SELECT";
  episode.query = "SELECT 1";
  episode.wait_event_type = "Lock";
  episode.wait_event = "relation";
  episode.waits_for = "a row";
  for (int32_t pid = 1; pid <= 3; ++pid) {
    const int32_t blocker_pid = pid % 3 + 1;
    episode.pid = pid;
    episode.packed_blocker_pids = {reinterpret_cast<const char*>(&blocker_pid), sizeof blocker_pid};
    encode(block, episode);
  }
}

// Encodes a row of a series for each second. The row has one group, all of whose values are 2000.
template <class Group>
void encode_series(BlockEncoder& block, const Group& group) {
  GroupEncoder encode_group;
  for (int64_t second = kFirstSecond; second < kEndSecond; ++second) {
    TimelineRow row{};
    row.start_second = second;
    row.duration_seconds = 1;
    encode(block, row);
    block.number(2000);
    block.text(encode_group(group));
    for (size_t i = 1; i < Group::kValueCount; ++i) block.number(2000);
    block.number(0);
  }
}

void encode_blame(BlockEncoder& block) {
  BlameGroup root{};
  root.userid = kRoleOid;
  root.datid = kDatabaseOid;
  root.root_kind = kProcessRoot;
  root.usename = "role";
  root.state = kIdleInTransaction;
  root.wait_kind = kLockWait;
  root.object = "orders";
  root.waits_for = "a row of orders";
  root.pid = 1;
  root.statement = {kQueryId, /*has_query_id=*/1};
  encode_series(block, root);
}

void encode_errors(BlockEncoder& block) {
  ErrorGroup errors{};
  errors.kind = kServerFullError;
  errors.usename = "role";
  encode_series(block, errors);
}

void encode_clients(BlockEncoder& block) {
  ClientGroup clients{};
  clients.usename = "role";
  clients.has_application_name = 1;
  encode_series(block, clients);
}

void encode_diagnoses(BlockEncoder& block) {
  DiagnosisGroup diagnosis{};
  diagnosis.cause = kFilledLockTable;
  diagnosis.settings.max_lock_holders = 100;
  diagnosis.is_complete = 1;
  encode_series(block, diagnosis);
}

void encode_counters(BlockEncoder& block) {
  CounterGroup counter{};
  counter.counter = kTransactionsNeedingSize;
  counter.index = 1;
  encode_series(block, counter);
}

void encode_queues(BlockEncoder& block) {
  Encoder</*Capacity=*/512, /*HashSize=*/0> processes;
  QueuedProcess process{};
  process.pid = 1;
  encode(processes, process);
  process.pid = 2;
  process.wait_kind = kLockWait;
  process.held_up_by = "[1]";
  encode(processes, process);

  QueueSnapshot snapshot{};
  snapshot.taken_at = kFirstSecond * kMicrosPerSecond;
  snapshot.until = kEndSecond * kMicrosPerSecond;
  snapshot.processes.bytes = processes.bytes();
  encode(block, snapshot);
}

// ---- Corrupting the board ----

using FuzzerInput = std::vector<uint8_t>;
using PatchBytes = std::array<char, 8>;

// The fuzzer's input is read as an array of Patches.
struct Patch {
  uint8_t area;     // selects one of patchable_areas()
  uint16_t offset;  // selects a position in that area
  PatchBytes bytes;
};

// A history block has a checksum, so patching it on the board would only get it discarded. Instead, the block
// is corrupted before its checksum is computed. For this purpose, the first three bytes of each Patch are
// read as a block type, a position and a value.
void write_corrupted_block(const Board& board, BlockType type, void (*encode_contents)(BlockEncoder&),
                           const FuzzerInput& input) {
  static BlockEncoder encoder;
  encoder.clear();
  encode_contents(encoder);
  std::string bytes(encoder.bytes());

  for (size_t i = 0; i + 3 <= input.size(); i += sizeof(Patch)) {
    const uint8_t type_selector = input[i];
    const uint8_t position = input[i + 1];
    const uint8_t value = input[i + 2];
    if (type_selector % kBlockTypeCount == type) bytes[position % bytes.size()] = static_cast<char>(value);
  }

  Block block{};
  block.header.type = type;
  block.header.start = kFirstSecond * kMicrosPerSecond;
  block.header.end = kEndSecond * kMicrosPerSecond;
  block.bytes = bytes;
  const uint32_t block_index = type;  // there is one block of each type
  board.history().store(block_index, block);
}

struct Area {
  void* start;
  size_t bytes;
};

// The parts of the board that pg_fastps reads. Where the size is a plain number, the area is the start of a
// large structure, or spans several adjacent members.
std::vector<Area> patchable_areas(TestBoard& test_board) {
  GlobalState& global = test_board.board.global_state();
  BackendEntry& entry = test_board.board.backend_entry(1);
  constexpr size_t kBytesThroughIdentity = offsetof(BackendEntry, identity) + sizeof entry.identity;
  // A ring of titles follows each backend entry, and the current statements follow the last ring.
  void* const titles = &entry + 1;
  void* const current_queries = &test_board.board.backend_entry(TestBoard::kSizes.backend_entries);
  return {{&test_board.header(), 160},
          {&global, 1024},
          {&global.cached_titles, 1024},
          {&global.exit_stats, sizeof global.exit_stats},
          {&entry, kBytesThroughIdentity},
          {&entry.baselines, 512},
          {&entry.blocked_count, 192},  // and the start of the blocker report
          {&global.relation_names, sizeof global.relation_names},
          {titles, TestBoard::kSizes.titles_per_backend * sizeof(Seqlock<Title>)},
          {current_queries, 1024}};
}

struct AppliedPatch {
  char* address;
  PatchBytes original_bytes;
};

std::vector<AppliedPatch> apply_patches(TestBoard& test_board, const FuzzerInput& input) {
  const std::vector<Area> areas = patchable_areas(test_board);
  std::vector<AppliedPatch> applied_patches;
  for (size_t i = 0; i + sizeof(Patch) <= input.size(); i += sizeof(Patch)) {
    Patch patch{};
    memcpy(&patch, &input[i], sizeof patch);
    const Area& area = areas[patch.area % areas.size()];
    constexpr size_t kAlignment = 4;
    const size_t offset = patch.offset % area.bytes;
    const size_t aligned_offset = offset - offset % kAlignment;

    AppliedPatch& applied = applied_patches.emplace_back();
    applied.address = static_cast<char*>(area.start) + aligned_offset;
    memcpy(applied.original_bytes.data(), applied.address, sizeof(PatchBytes));
    memcpy(applied.address, patch.bytes.data(), sizeof(PatchBytes));
  }
  return applied_patches;
}

// Patches can overlap, so they are undone in reverse order.
void undo_patches(const std::vector<AppliedPatch>& applied_patches) {
  for (auto patch = applied_patches.rbegin(); patch != applied_patches.rend(); ++patch)
    memcpy(patch->address, patch->original_bytes.data(), sizeof(PatchBytes));
}

// ---- Making the reports ----

// Aborts if the report has a control character other than a newline.
template <class MakeReport>
void check_report(MakeReport make_report) {
  std::string text;
  try {
    text = make_report().text;
  } catch (const Failure&) {
    return;  // pg_fastps would print the message and exit with status 2, which is acceptable
  }
  for (const unsigned char byte : text) {
    if (byte < ' ' && byte != '\n') abort();
  }
}

Options make_options(ReportType report, bool json) {
  Options options;
  options.report = report;
  options.json = json;
  options.listing.layout.screen_width = 100;
  return options;
}

// Selects the columns that come from the board.
Options make_listing_options(ReportType report, bool json) {
  Options options = make_options(report, json);
  options.listing.default_fields =
      "pid,type,db,role,app,client,query,waits_for,held_up_by,candidates,blocks,title,since,age,xact,"
      "wait,queryid,overflows,blockers,args";
  return options;
}

void check_history_reports(const HistorySource& source) {
  const TemporaryMemoryScope scope;
  check_report([&] { return report_advice(source, make_options(ReportType::kAdvice, /*json=*/false)); });
  for (const ReportType report :
       {ReportType::kProcesses, ReportType::kBlockers, ReportType::kSessions, ReportType::kTop}) {
    for (const bool json : {false, true}) {
      Options options = make_options(report, json);
      options.at = kTimeWithinHistory;
      options.group_by = json ? "blocker,query,wait" : "query,wait,app,db,role";
      if (report == ReportType::kTop)
        check_report([&] { return report_top(source, options); });
      else
        check_report([&] { return report_at_time(source, options); });
    }
  }
}

void check_reports_of_live_board(const BoardFile& file, ProcessVisibility visibility) {
  LiveBoards boards;
  boards.push_back(std::make_unique<LiveBoard>(file, visibility));
  for (const ReportType report :
       {ReportType::kProcesses, ReportType::kTitleHistory, ReportType::kBlockers, ReportType::kMetrics}) {
    for (const bool json : {false, true})
      check_report([&] { return make_live_report(boards, make_listing_options(report, json)); });
  }
  check_history_reports(*boards.front());
}

// The real function would look for the server's history on this machine.
std::string describe_no_memory(const CrashedBoard& /*board*/, const Options& /*options*/) { return ""; }

void check_reports_of_crashed_board(const BoardFile& file) {
  CrashedBoards boards;
  boards.push_back(std::make_unique<CrashedBoard>(file));
  for (const bool json : {false, true}) {
    Options options = make_listing_options(ReportType::kCrash, json);
    check_report([&] { return report_crashes(boards, options, describe_no_memory); });

    // Repeat the report as if the user had chosen the columns with -o.
    options.listing.fields = parse_fields(options.listing.default_fields);
    check_report([&] { return report_crashes(boards, options, describe_no_memory); });
  }
  check_history_reports(*boards.front());
}

void fuzz(const FuzzerInput& input) {
  static TestBoard test_board = make_busy_board();
  refresh_worker_records(test_board.board);
  write_corrupted_block(test_board.board, kTimelineBlock, encode_timeline, input);
  write_corrupted_block(test_board.board, kTextBlock, encode_statement_text, input);
  write_corrupted_block(test_board.board, kEpisodeBlock, encode_episodes, input);
  write_corrupted_block(test_board.board, kBlameBlock, encode_blame, input);
  write_corrupted_block(test_board.board, kErrorBlock, encode_errors, input);
  write_corrupted_block(test_board.board, kClientBlock, encode_clients, input);
  write_corrupted_block(test_board.board, kDiagnosisBlock, encode_diagnoses, input);
  write_corrupted_block(test_board.board, kCounterBlock, encode_counters, input);
  write_corrupted_block(test_board.board, kQueueBlock, encode_queues, input);
  const std::vector<AppliedPatch> applied_patches = apply_patches(test_board, input);

  BoardFile file;
  file.path = "board";
  if (Board::open(test_board.memory(), TestBoard::bytes(), file.board) == Board::Defect::kNone) {
    // Through the number of patches, the fuzzer chooses between a running server, one whose processes are
    // hidden from this user, and a crashed one.
    switch (applied_patches.size() % 3) {
      case 0: check_reports_of_live_board(file, ProcessVisibility::kFull); break;
      case 1: check_reports_of_live_board(file, ProcessVisibility::kHidden); break;
      default: check_reports_of_crashed_board(file); break;
    }
  }
  undo_patches(applied_patches);
}

}  // namespace
}  // namespace fastpaths

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fastpaths::fuzz(fastpaths::FuzzerInput(data, data + size));
  return 0;
}

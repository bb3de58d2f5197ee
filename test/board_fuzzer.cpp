// Spoils a board with busy slots, and has pg_fastps make every report from it.
//
// A board is megabytes long, so the input is a list of patches: an area, an offset into it, and eight bytes.
#include "board/statistics.h"
#include "cli/history/at_report.h"
#include "cli/history/top_report.h"
#include "cli/reports/report.h"
#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"
#include "cli/text/clock.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

// Above the kernel's limit, so that no real process is read.
constexpr int32_t kFirstPid = 5'000'000;

void populate(const Board& board) {
  for (uint32_t index = 0; index < board.sizes().backend_entries; ++index) {
    const auto pid = static_cast<int32_t>(kFirstPid + index);
    BackendEntry& backend_entry = board.backend_entry(index);
    BackendIdentity owner{};
    owner.pid = pid;
    owner.datid = owner.first_title = 1;
    owner.backend_type.assign(kClientBackend);
    owner.client.assign("[local]");
    owner.charset.assign("EUC-JP");
    backend_entry.owner.store(owner);
    board.current_query(index).store({pid}, "SELECT\n\xc6\xfc");
    Ring<Title>::Writer titles(board.titles(index));
    for (Timestamp since = 1; since <= 10; ++since) titles.push({0, since, 7, Activity::of("SELECT")});
    backend_entry.wait.store({pid, index % 4, 10, 1, {}, {}, {}});
    board.shared().cached_titles[index].store(
        {pid + 10, index, decltype(CachedTitle::title)::of("postgres: main: startup x")});
  }
  board.shared().collector_pid.set(kFirstPid);
  record_exit(board, Exit{}, 1);
}

// What the collector mirrors is read only while it is recent.
void refresh(const Board& board) {
  const Timestamp now = current_time();
  board.shared().heartbeat.set(now);
  board.shared().crashed_process.store({kFirstPid, now, {}});
  board.shared().queries_copied_at.set(now);
  const RelationRef table{1, 2, 0, 0};
  board.shared().relation_names.ask(table, now);
  board.shared().relation_names.answer(1, [](RelationName& entry) {
    entry.found_at = entry.asked_at;
    entry.name.assign("orders");
  });
  for (uint32_t index = 0; index < board.sizes().backend_entries; ++index) {
    const WaitTarget awaited{index % 4, 1, table, 0, kRelationLock, FixedText<24>::of("AccessShareLock"), {}};
    board.backend_entry(index).blocker_report.store(
        {static_cast<int32_t>(kFirstPid + index), 0, 1, 1, now, awaited, index % 3, 1, {kFirstPid, 0}});
  }
}

// A block of each type, with the patches' bytes behind a sound checksum.
template <class Spoil>
void write_past(const Board& board, Spoil spoil) {
  static BlockEncoder out;
  const auto store = [&](BlockType type) {
    std::string bytes(out.bytes());
    spoil(type, bytes);
    board.history().store(type, {{type, 0, kMicrosPerSecond, 4 * kMicrosPerSecond, 0}, bytes});
    out.clear();
  };
  Encoder<512, 0> work;
  encode(work, SampleGroup{{1, 1, 7}, 1, "db", "role", "app", kClientBackend, "Lock", "relation"});
  for (int64_t second = 1; second < 4; ++second) {
    encode(out, TimelineRow{second, 1, {1000, 2000}});
    out.number(1000);
    out.text(work.bytes());
    out.number(0);
  }
  store(kTimelineBlock);
  encode(out, StatementTextRecord{{1, 1, 7}, 1, "EUC-JP", "SELECT\n\xc6\xfc"});
  store(kTextBlock);
  for (int32_t pid = 1; pid < 4; ++pid) {
    const int32_t holder = pid % 3 + 1;
    encode(out, Episode{pid,
                        1,
                        1,
                        1,
                        1,
                        1,
                        9 * kMicrosPerSecond,
                        7,
                        "EUC-JP",
                        "db",
                        "role",
                        "app",
                        kClientBackend,
                        "SELECT",
                        "SELECT 1",
                        "Lock",
                        "relation",
                        "a row",
                        {reinterpret_cast<const char*>(&holder), sizeof holder}});
  }
  store(kEpisodeBlock);
}

template <class Make>
void check_output(Make make) {
  try {
    for (const char c : make().text)
      if (c >= 0 && c < ' ' && c != '\n') abort();
  } catch (const Failure&) {
    return;  // a message and status 2
  }
}

void report_past(const HistorySource& source) {
  for (const ReportType report : {ReportType::kProcesses, ReportType::kBlockers, ReportType::kTop}) {
    for (const bool json : {false, true}) {
      Options options;
      options.report = report;
      options.json = json;
      options.listing.layout = {100};
      options.at = "2000-01-01T00:00:02Z";
      options.group_by = "query,wait,app,db,role";
      check_output(
          [&] { return (report == ReportType::kTop ? report_top : report_at_time)(source, options); });
    }
  }
}

Options listing_options(ReportType report, bool json) {
  Options options;
  options.report = report;
  options.json = json;
  options.listing.layout = {100};
  options.listing.default_fields =
      "pid,type,db,role,app,client,query,waits_for,held_up_by,candidates,blocks,title,since,age,xact,"
      "wait,queryid,overflows,blockers,args";
  return options;
}

void report_as_live(const BoardFile& file, ProcessVisibility visibility) {
  LiveBoards boards;
  boards.push_back(std::make_unique<LiveBoard>(file, visibility));
  for (const ReportType report :
       {ReportType::kProcesses, ReportType::kTitleHistory, ReportType::kBlockers, ReportType::kMetrics})
    for (const bool json : {false, true})
      check_output([&] { return make_live_report(boards, listing_options(report, json)); });
  report_past(*boards.front());
}

void report_as_crashed(const BoardFile& file) {
  CrashedBoards boards;
  boards.push_back(std::make_unique<CrashedBoard>(file));
  for (const bool json : {false, true}) {
    Options options = listing_options(ReportType::kCrash, json);
    check_output([&] { return report_crashes(boards, options); });
    options.listing.fields = parse_fields(options.listing.default_fields);
    check_output([&] { return report_crashes(boards, options); });
  }
  report_past(*boards.front());
}

void report_everything(const Board& board, ProcessVisibility visibility) {
  const BoardFile file{board, "board", 0, nullptr};
  if (visibility == ProcessVisibility::kGone)
    report_as_crashed(file);
  else
    report_as_live(file, visibility);
}

struct Patch {
  uint8_t area;
  uint16_t offset;
  std::array<char, 8> bytes;
};

void fuzz(const uint8_t* data, size_t size) {
  static TestBoard test;
  if (std::exchange(test.header().postmaster_pid, kFirstPid - 1) != kFirstPid - 1) populate(test.board);
  refresh(test.board);
  write_past(test.board, [&](BlockType type, std::string& bytes) {
    for (size_t at = 0; at + 3 <= size; at += sizeof(Patch))
      if (data[at] % kBlockTypes == type)
        bytes[data[at + 1] % bytes.size()] = static_cast<char>(data[at + 2]);
  });

  GlobalState& shared = test.board.shared();
  BackendEntry& backend_entry = test.board.backend_entry(1);
  const auto area = [](auto* begin, size_t bytes) {
    return std::pair(reinterpret_cast<char*>(begin), bytes);
  };
  const std::array areas{
      area(&test.header(), 160),
      area(&shared, 1024),
      area(&shared.cached_titles, 1024),
      area(&shared.exit_stats, sizeof shared.exit_stats),
      area(&backend_entry, sizeof backend_entry.counters + 32 + sizeof backend_entry.owner),
      area(&backend_entry.baselines, 512),
      area(&backend_entry.blocked_count, 192),
      area(&shared.relation_names, sizeof shared.relation_names),
      area(&test.board.backend_entry(TestBoard::kSizes.backend_entries), 2560)};

  std::vector<std::pair<char*, std::array<char, 8>>> undo;
  for (Patch patch{}; size >= sizeof patch; data += sizeof patch, size -= sizeof patch) {
    memcpy(&patch, data, sizeof patch);
    const auto [begin, bytes] = areas[patch.area % areas.size()];
    char* target = begin + patch.offset % bytes / 4 * 4;
    std::swap_ranges(patch.bytes.begin(), patch.bytes.end(), target);
    undo.emplace_back(target, patch.bytes);
  }
  if (Board board; Board::open(test.memory(), TestBoard::bytes(), board) == Board::Defect::kNone)
    report_everything(board, std::array{ProcessVisibility::kFull, ProcessVisibility::kHidden,
                                        ProcessVisibility::kGone}[undo.size() % 3]);
  for (auto step = undo.rbegin(); step != undo.rend(); ++step)
    memcpy(step->first, step->second.data(), step->second.size());
}

}  // namespace
}  // namespace fastpaths

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fastpaths::fuzz(data, size);
  return 0;
}

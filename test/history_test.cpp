// Tests how the activity history is stored in blocks, merged and read. The tests simulate hours and days of
// activity, which a test with a real server could not wait for.
//
// The activity history is what the collector, our sampling background worker, stores on the board (our shared
// memory segment). It has a timeline with one row for each second, statement texts, and episodes, which are
// records of long statements, waits and idle transactions. When the blocks run out, adjacent rows are
// "downsampled" into one longer row.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "fixtures.h"
#include "history/history_snapshot.h"
#include "history/history_store.h"

namespace fastpaths {
namespace {

// Durations in seconds.
constexpr int64_t kSecondsPerHour = 3600;
constexpr int64_t kSecondsPerDay = 24 * kSecondsPerHour;

constexpr int64_t kFirstSecond = 800'000'000;  // after 2000-01-01, so in 2025

// Sizes of the history, in blocks.
constexpr uint32_t kSmallHistoryBlocks = 64;
constexpr uint32_t kDefaultHistoryBlocks = 256;  // the default of pg_fastpaths.past_size

constexpr uint32_t kRole = 10;
constexpr uint32_t kOtherRole = 11;
constexpr uint32_t kDatabase = 5;
constexpr uint32_t kUtf8 = 6;  // the server's PG_UTF8

// With this many different statements, nearly every sample is of a new one.
constexpr uint64_t kStatementsInAFlood = 1'000'000;

TextKey key_of(uint64_t query_id, uint32_t role = kRole) { return {role, kDatabase, query_id}; }

StatementTextRecord text_record(const TextKey& key, std::string_view text) {
  StatementTextRecord record{};
  record.key = key;
  record.encoding = kUtf8;
  record.charset = "UTF-8";
  record.text = text;
  return record;
}

class CountingAllocator final : public SnapshotAllocator {
 public:
  void* allocate(size_t bytes) override {
    allocated_bytes += bytes;
    return chunks_.emplace_back(bytes).data();
  }
  void check_for_interrupts() override { ++interrupt_checks; }

  size_t allocated_bytes = 0;
  size_t interrupt_checks = 0;

 private:
  std::vector<std::vector<char>> chunks_;
};

// Everything that a reader finds in a board's history for a period of time.
struct HistoryContents {
  explicit HistoryContents(const Board& board, Window window = kAllTime)
      : snapshot(board, {window, kSampleBlocks | kEpisodeBlocks}, allocator) {
    const auto on_row = [&](const TimelineRow& row) {
      rows.push_back(row);
      covered_seconds += row.duration_seconds;
      lock_requests += row.values[kTimelineRequests];
      return true;  // visit the row's samples too
    };
    const auto on_sample = [&](const TimelineRow& /*row*/, std::string_view group, uint64_t ms) {
      ms_by_query_id[decode_sample_group(group).key.query_id_or_hash] += ms;
      sampled_ms += ms;
    };
    snapshot.for_each_timeline_row(on_row, on_sample);
    snapshot.for_each_episode([&](const Episode& episode) { episodes.push_back(episode); });
    snapshot.for_each_text([&](const StatementTextRecord& record) {
      texts_by_query_id[record.key.query_id_or_hash] = record.text;
    });
  }

  CountingAllocator allocator;
  HistorySnapshot snapshot;
  std::vector<TimelineRow> rows;
  std::vector<Episode> episodes;
  std::map<uint64_t, uint64_t> ms_by_query_id;  // samples that were combined for lack of room have the id 0
  std::map<uint64_t, std::string_view> texts_by_query_id;

  // Sums over all rows.
  int64_t covered_seconds = 0;
  uint64_t lock_requests = 0;
  uint64_t sampled_ms = 0;
};

// Writes the history of a random workload, as the collector would.
struct SimulatedServer {
  explicit SimulatedServer(uint32_t history_blocks) : test_board(/*size_index=*/0, history_blocks) {
    restart_collector();
  }

  const Board& board() const { return test_board.board; }
  Timestamp now() const { return second * kMicrosPerSecond; }
  Window last_seconds(int64_t seconds) const { return {now() - seconds * kMicrosPerSecond, kMaxTimestamp}; }
  HistoryContents read(Window window = kAllTime) const { return HistoryContents(board(), window); }
  void restart_collector() { store = std::make_unique<HistoryStore>(board().history()); }

  void run(int64_t seconds) {
    constexpr uint64_t kRequestsPerSecond = 100'000;
    constexpr uint64_t kMsPerSample = 100;
    for (int64_t i = 0; i < seconds; ++i) {
      samples->clear();
      for (int j = 0; j < samples_per_second; ++j) add_random_sample();
      TimelineRow row{};
      row.start_second = second;
      row.duration_seconds = 1;
      row.run_started_at = sampling_run_id;
      row.values[kTimelineRequests] = kRequestsPerSecond;
      store->add_timeline_row(row, *samples, kMsPerSample);
      ++second;
      covered_seconds += 1;
      lock_requests += kRequestsPerSecond;
      sampled_ms += samples_per_second * kMsPerSample;
    }
    store->flush();
  }

  // Adds a sample with a random statement and a random wait event, and stores its text if the store wants it.
  void add_random_sample() {
    constexpr std::array kWaitEvents{"A", "WALWrite", "LockManager", "BufferContent"};
    SampleGroup group{};
    group.key = key_of(first_query_id + random() % statement_count, role);
    group.has_query_id = 1;
    group.datname = "shop";
    group.usename = "shop_user";
    group.application_name = "web frontend";
    group.backend_type = kClientBackend;
    group.wait_event_type = "LWLock";
    group.wait_event = kWaitEvents[random() % kWaitEvents.size()];
    Encoder</*Capacity=*/512, /*HashSize=*/0> encoder;
    encode(encoder, group);
    samples->add(encoder.bytes(), 1);
    const bool is_text_wanted = store->count_sample_and_check_needs_text(group.key, /*has_constants=*/false);
    if (is_text_wanted) {
      const std::string text = std::string(300, 'x') + std::to_string(group.key.query_id_or_hash);
      store->add_text(text_record(group.key, text));
    }
  }

  // The workload. A backend that is always working gives ten samples per second.
  int samples_per_second = 100;
  uint64_t statement_count = 10;  // the different statements, whose query ids are consecutive
  uint64_t first_query_id = 1;
  uint32_t role = kRole;

  // The simulated clock. Whenever the system clock jumps, the collector begins a new "sampling run". Each row
  // records the id of its run.
  int64_t second = kFirstSecond;
  Timestamp sampling_run_id = 1;

  // The sums of all that has been written.
  int64_t covered_seconds = 0;
  uint64_t lock_requests = 0;
  uint64_t sampled_ms = 0;

  TestBoard test_board;
  std::unique_ptr<HistoryStore> store;
  std::unique_ptr<SampleSet> samples = std::make_unique<SampleSet>();
  std::mt19937 random{1};
};

void expect_complete_sums(const HistoryContents& contents, const SimulatedServer& writer) {
  EXPECT_EQ(contents.covered_seconds, writer.covered_seconds);
  EXPECT_EQ(contents.lock_requests, writer.lock_requests);
  EXPECT_EQ(contents.sampled_ms, writer.sampled_ms);
}

// ---- Events ----

TEST(History, AFloodOfOneKindOfEventEvictsNoOtherKind) {
  SimulatedServer server(kSmallHistoryBlocks);
  server.samples_per_second = 0;
  const auto add_event = [&](EventKind kind, uint32_t role) {
    Event event{};
    event.at = server.now();
    event.kind = kind;
    event.userid = role;
    event.detail = "a command and the name of its table";
    server.store->add_event(event);
  };
  add_event(kStartEvent, /*role=*/0);
  add_event(kDdlEvent, kRole);
  add_event(kTemporaryTableEvent, kOtherRole);
  constexpr size_t kFloodSeconds = 2000;
  for (size_t second = 0; second < kFloodSeconds; ++second) {
    for (int i = 0; i < 4; ++i) add_event(kTemporaryTableEvent, kRole);
    server.run(1);
  }

  CountingAllocator allocator;
  const HistorySnapshot snapshot(server.board(), {kAllTime, block_type_mask({kEventBlock})}, allocator);
  std::map<std::pair<uint32_t, uint32_t>, size_t> counts;
  snapshot.for_each_event([&](const Event& event) { ++counts[{event.kind, event.userid}]; });
  EXPECT_EQ((counts[{kStartEvent, 0}]), 1U);
  EXPECT_EQ((counts[{kDdlEvent, kRole}]), 1U);
  EXPECT_EQ((counts[{kTemporaryTableEvent, kOtherRole}]), 1U);
  EXPECT_LT((counts[{kTemporaryTableEvent, kRole}]), kFloodSeconds) << "the flood has not filled the history";
}

// ---- The timeline ----

// The test writes five hours, which do not fit at one row per second. The last hour has twenty busy backends,
// which give 200 samples per second.
TEST(History, AtTheDefaultSizeOnlyRowsOlderThanAnHourAreDownsampled) {
  SimulatedServer server(kDefaultHistoryBlocks);
  // A row stores one sum for each combination of statement and wait event. So 60 samples take nearly as much
  // room as 200 would, and take less time to simulate.
  server.samples_per_second = 60;
  server.run(4 * kSecondsPerHour);
  server.samples_per_second = 200;
  server.run(kSecondsPerHour);

  EXPECT_EQ(server.read(server.last_seconds(kSecondsPerHour)).rows.size(), size_t{kSecondsPerHour});
  const HistoryContents contents = server.read();
  EXPECT_GT(contents.rows.front().duration_seconds, 1);
  EXPECT_EQ(contents.rows.front().start_second, kFirstSecond);
  expect_complete_sums(contents, server);
  EXPECT_EQ(contents.ms_by_query_id.size(), server.statement_count);
}

TEST(History, AFloodOfNewStatementsDoesNotEvictTheHourBeforeIt) {
  SimulatedServer server(kDefaultHistoryBlocks);
  server.samples_per_second = 40;
  server.run(kSecondsPerHour);
  const uint64_t quiet_statements = server.statement_count;
  // The last ten minutes of the quiet hour are not checked, because they may be merged with the flood.
  const Window quiet_window{0, server.now() - 600 * kMicrosPerSecond};
  server.samples_per_second = 400;
  server.statement_count = kStatementsInAFlood;
  server.first_query_id = 100;
  server.run(600);

  const HistoryContents quiet = server.read(quiet_window);
  EXPECT_EQ(quiet.rows.front().start_second, kFirstSecond);
  for (const TimelineRow& row : quiet.rows) ASSERT_LE(row.duration_seconds, 60);
  EXPECT_EQ(quiet.ms_by_query_id.count(0), 0U) << "some samples have lost their query id";
  for (uint64_t query_id = 1; query_id <= quiet_statements; ++query_id)
    EXPECT_EQ(quiet.texts_by_query_id.count(query_id), 1U);
  EXPECT_EQ(server.read().sampled_ms, server.sampled_ms);
}

// Periods of sampling alternate with gaps. The history is checked as it was written, and again after it has
// been copied into the smallest history, which downsamples it further.
TEST(History, DownsamplingPreservesSumsAndGaps) {
  SimulatedServer server(kSmallHistoryBlocks);
  std::vector<int64_t> gap_starts;
  for (int i = 0; i < 60; ++i) {
    const auto seconds = static_cast<int64_t>(1 + server.random() % 200);
    server.statement_count = 1 + server.random() % 1000;
    server.samples_per_second = static_cast<int>(server.random() % 60);
    server.run(seconds);
    gap_starts.push_back(server.second);
    server.second += 1 + server.random() % 5000;
  }
  SimulatedServer smaller_server(kMinHistoryBlocks);
  smaller_server.store->inherit(server.read().snapshot);

  for (const Board& board : {server.board(), smaller_server.board()}) {
    const HistoryContents contents(board);
    expect_complete_sums(contents, server);
    for (const TimelineRow& row : contents.rows) {
      for (const int64_t gap_start : gap_starts) {
        const bool row_covers_gap =
            gap_start >= row.start_second && gap_start < row.start_second + row.duration_seconds;
        ASSERT_FALSE(row_covers_gap);
      }
    }
  }
}

TEST(History, SumsSurviveRandomStepsOfTheClock) {
  constexpr std::array<int64_t, 3> kStepSizes{5, kSecondsPerHour, 30 * kSecondsPerDay};
  SimulatedServer server(kMinHistoryBlocks);
  server.samples_per_second = 40;
  for (int i = 0; i < 100; ++i) {
    server.run(static_cast<int64_t>(1 + server.random() % 100));
    EXPECT_EQ(server.read().snapshot.extent().last_row_end, server.now());
    const int64_t step = kStepSizes[server.random() % kStepSizes.size()];
    const bool is_forward = server.random() % 2 == 0;
    server.second += is_forward ? step : -step;
    ++server.sampling_run_id;
  }
  expect_complete_sums(server.read(), server);
}

// ---- Restarts and damage ----
//
// At a server restart, the postmaster copies the previous history to the new board with inherit().

TEST(History, OnlyTheRowsOfADamagedBlockAreLost) {
  SimulatedServer server(kMinHistoryBlocks);
  server.run(400);
  const HistoryArea area = server.board().history();
  uint32_t index = 0;
  while (area.load_header(index).type != kTimelineBlock) ++index;
  const BlockHeader header = area.load_header(index);
  const int64_t rows_in_block = (header.end - header.start) / kMicrosPerSecond;

  // Flip one bit within the block's rows.
  const size_t block_offset = Board::bytes_without_history(server.board().sizes()) + index * kBlockSize;
  static_cast<char*>(server.test_board.memory())[block_offset + 1000] ^= 1;
  EXPECT_EQ(static_cast<int64_t>(server.read().rows.size()), server.covered_seconds - rows_in_block);
}

TEST(History, ANewCollectorContinuesWithoutRewritingAnyBlock) {
  SimulatedServer server(kMinHistoryBlocks);
  server.run(400);
  const HistoryArea area = server.board().history();
  std::map<uint32_t, uint64_t> versions_by_index;
  for (uint32_t index = 0; index < area.main_blocks(); ++index) {
    if (area.load_header(index).type != kFreeBlock) versions_by_index[index] = area.version(index);
  }

  server.restart_collector();
  for (const auto& [index, version] : versions_by_index) EXPECT_EQ(area.version(index), version);
  EXPECT_EQ(server.store->last_row_end(), server.now());
  server.run(4000);
  EXPECT_EQ(server.read().sampled_ms, server.sampled_ms);
}

TEST(History, NothingIsCountedTwiceIfTheCollectorDiesDuringAMerge) {
  SimulatedServer server(kSmallHistoryBlocks);
  server.run(100);

  // Do only the first half of a merge: overwrite the older block with the result, but do not free the newer
  // one.
  const HistoryContents before_merge = server.read();
  const Block older = before_merge.snapshot.begin()[0];
  const Block newer = before_merge.snapshot.begin()[1];
  ASSERT_EQ(newer.header.type, kTimelineBlock);
  const HistoryArea area = server.board().history();
  const auto is_older_block = [&](const BlockHeader& header) {
    return header.type == kTimelineBlock && header.first_number == older.header.first_number;
  };
  uint32_t index = 0;
  while (!is_older_block(area.load_header(index))) ++index;
  const auto merger = std::make_unique<BlockMerger>();
  area.store(index, merger->merge_timeline_rows(older, newer));
  EXPECT_EQ(server.read().sampled_ms, server.sampled_ms);

  server.restart_collector();
  server.run(4000);
  EXPECT_EQ(server.read().sampled_ms, server.sampled_ms);
}

// Fills the bytes either with any values or with small values. Small values decode to valid records more
// often.
template <class Bytes, class Random>
void fill_randomly(Bytes& bytes, bool use_small_values, Random& random) {
  for (char& byte : bytes) byte = static_cast<char>(random() % (use_small_values ? 8 : 256));
}

// inherit() runs in the postmaster, so no content may cause a crash.
TEST(History, BlocksOfRandomBytesWithValidChecksumsCanBeInherited) {
  constexpr uint32_t kBlocks = 128;
  std::mt19937_64 random(1);
  size_t inherited_blocks = 0;
  for (int i = 0; i < 30; ++i) {
    const TestBoard source(/*size_index=*/0, kBlocks);
    for (uint32_t index = 0; index < kBlocks; ++index) {
      std::string bytes(random() % kBlockPayloadBytes, '\0');
      fill_randomly(bytes, /*use_small_values=*/i % 2 != 0, random);
      BlockHeader header{};
      header.type = static_cast<uint32_t>(1 + random() % (kBlockTypeCount - 1));  // any type but kFreeBlock
      header.end = static_cast<Timestamp>(random() % kMaxTimestamp);
      header.dropped_episodes = random();
      header.first_number = index;
      header.last_number = index;
      header.total_sampled_micros = static_cast<int64_t>(random() % kMaxTimestamp);
      source.board.history().store(index, {header, bytes});
    }
    SimulatedServer server(kMinHistoryBlocks);
    server.store->inherit(HistoryContents(source.board).snapshot);
    const HistoryContents contents = server.read();
    inherited_blocks += contents.snapshot.end() - contents.snapshot.begin();
  }
  EXPECT_GT(inherited_blocks, 100U) << "too few blocks for the test to mean something";
}

TEST(History, TextsDecodedFromRandomBytesLieWithinThoseBytes) {
  std::mt19937 random(1);
  size_t checked_texts = 0;
  for (int i = 0; i < 5000; ++i) {
    std::vector<char> bytes(random() % 200);
    fill_randomly(bytes, /*use_small_values=*/i % 2 != 0, random);
    const std::string_view block(bytes.data(), bytes.size());
    const auto check_text = [&](std::string_view text) {
      ++checked_texts;
      if (text.empty()) return;
      ASSERT_GE(text.data() - block.data(), 0);
      ASSERT_LE(text.data() + text.size() - block.data(), static_cast<ptrdiff_t>(block.size()));
    };
    for_each_record<Episode>(block, [&](const Episode& episode) { check_text(episode.query); });
    // end() is called only so that UBSan checks that its sum of decoded times cannot overflow.
    const auto on_row = [](const TimelineRow& row) { return row.end() > 0; };
    const auto on_sample = [&](const TimelineRow& /*row*/, std::string_view group,
                               const SeriesValues& /*values*/) {
      check_text(decode_sample_group(group).datname);
    };
    Block timeline_block{};
    timeline_block.header.type = kTimelineBlock;
    timeline_block.bytes = block;
    for_each_series_row(timeline_block, on_row, on_sample);
  }
  EXPECT_GT(checked_texts, 1000U) << "too few texts for the test to mean something";
}

// ---- Statement texts ----

// The blocks of each type are numbered in the order of their creation. If two had the same number, a reader
// would drop one as the leftover of an interrupted merge.
TEST(History, TextBlocksHaveDistinctNumbersAfterACopyIntoASmallerHistory) {
  SimulatedServer server(kDefaultHistoryBlocks);
  server.statement_count = kStatementsInAFlood;
  server.run(300);
  SimulatedServer smaller_server(kMinHistoryBlocks);
  smaller_server.store->inherit(server.read().snapshot);

  const HistoryArea area = smaller_server.board().history();
  std::set<uint64_t> numbers;
  size_t text_blocks = 0;
  for (uint32_t index = 0; index < area.main_blocks(); ++index) {
    if (area.load_header(index).type != kTextBlock) continue;
    numbers.insert(area.load_header(index).first_number);
    ++text_blocks;
  }
  EXPECT_EQ(text_blocks, 3U) << "the texts should fill their share, which is 3 of the 32 blocks";
  EXPECT_EQ(numbers.size(), text_blocks);
}

TEST(History, AFloodOfStatementsFromOneRoleEvictsNoTextOfAnotherRole) {
  constexpr uint64_t kFirstFloodQueryId = 1000;
  SimulatedServer server(kSmallHistoryBlocks);
  server.statement_count = 100;
  server.run(1);
  const size_t texts_before_flood = server.read().texts_by_query_id.size();
  ASSERT_GT(texts_before_flood, 50U);

  server.role = kOtherRole;
  server.statement_count = kStatementsInAFlood;
  server.first_query_id = kFirstFloodQueryId;
  server.run(2000);

  const HistoryContents contents = server.read();
  const auto& texts = contents.texts_by_query_id;
  const size_t surviving_texts = std::distance(texts.begin(), texts.lower_bound(kFirstFloodQueryId));
  EXPECT_EQ(surviving_texts, texts_before_flood);
}

// The rate at which new texts are stored is limited for each role.
TEST(History, AFloodOfStatementsFromOneRoleDoesNotRateLimitAnotherRole) {
  SimulatedServer server(kSmallHistoryBlocks);
  server.statement_count = kStatementsInAFlood;
  server.first_query_id = 1000;
  server.run(10);
  const bool is_text_wanted =
      server.store->count_sample_and_check_needs_text(key_of(1, kOtherRole), /*has_constants=*/false);
  EXPECT_TRUE(is_text_wanted);
}

TEST(History, AStatementWithTenSamplesBypassesTheRateLimitOfItsRole) {
  SimulatedServer server(kSmallHistoryBlocks);
  const auto sample_and_check_if_text_is_wanted = [&](uint64_t query_id) {
    return server.store->count_sample_and_check_needs_text(key_of(query_id), /*has_constants=*/false);
  };
  // Store new texts until the rate limit refuses one.
  for (uint64_t query_id = 1000; sample_and_check_if_text_is_wanted(query_id); ++query_id)
    server.store->add_text(text_record(key_of(query_id), "noise"));

  // Count the samples that another statement needs until its text is wanted.
  int samples = 1;
  while (samples < 100 && !sample_and_check_if_text_is_wanted(1)) ++samples;
  EXPECT_EQ(samples, 10);
}

TEST(History, WipingTheTextsWithConstantsKeepsTheNormalizedTexts) {
  SimulatedServer server(kMinHistoryBlocks);
  server.samples_per_second = 0;
  server.run(1);
  server.store->add_text(text_record(key_of(1), "SELECT $1"));
  StatementTextRecord with_constants = text_record(key_of(2), "SELECT 'secret'");
  with_constants.has_constants = 1;
  server.store->add_text(with_constants);

  server.store->wipe_texts(TextsToWipe::kOnlyWithConstants);
  const HistoryContents contents = server.read();
  EXPECT_EQ(contents.texts_by_query_id, (std::map<uint64_t, std::string_view>{{1, "SELECT $1"}}));
}

// ---- Reading ----

TEST(History, ReadingAShortWindowCopiesOnlyTheBlocksOfThatWindow) {
  SimulatedServer server(/*history_blocks=*/2048);
  server.samples_per_second = 200;
  server.run(2 * kSecondsPerHour);
  const HistoryContents everything = server.read();
  const HistoryContents last_minute = server.read(server.last_seconds(60));
  EXPECT_EQ(last_minute.rows.size(), 60U);
  EXPECT_LT(last_minute.allocator.allocated_bytes, everything.allocator.allocated_bytes / 4);
}

// The collector announces a change of the history and never finishes the change, so the reader copies all
// blocks again and again until it gives up. It must check for interrupts at every block of every attempt.
TEST(History, AReaderCanBeCancelledWhileTheCollectorIsStuckInAChange) {
  constexpr size_t kAttemptsOfReader = 200;  // as in read_consistently()
  SimulatedServer server(kSmallHistoryBlocks);
  server.samples_per_second = 10;
  server.run(10);
  server.board().global_state().history_changes.begin_change();

  const HistoryContents contents = server.read();
  EXPECT_EQ(contents.rows.size(), 10U);
  EXPECT_GT(contents.allocator.interrupt_checks, kAttemptsOfReader * kSmallHistoryBlocks);
}

// ---- Episodes ----

// The smallest history, with far more episodes than it has room for. The two oldest episodes are special: one
// blocked others, and one is the only COPY among SELECTs. All statement texts contain the word "secret".
class HistoryWithTooManyEpisodes : public testing::Test {
 protected:
  static constexpr int32_t kBlockerPid = 1;
  static constexpr int32_t kUnusualPid = 2;
  static constexpr int32_t kEpisodeCount = 9999;

  HistoryWithTooManyEpisodes() {
    server.samples_per_second = 0;
    server.run(1);
    add_episode(kBlockerPid, "ALTER TABLE", "secret blocker", /*blocked_count=*/5000);
    add_episode(kUnusualPid, "COPY", "secret and unusual");
    for (int32_t pid = kUnusualPid + 1; pid <= kEpisodeCount; ++pid)
      add_episode(pid, "SELECT", "secret " + std::to_string(pid));
    server.store->flush();
  }

  void add_episode(int32_t pid, std::string_view activity, std::string_view query,
                   uint32_t blocked_count = 0) {
    Episode episode{};
    episode.pid = pid;
    episode.userid = kRole;
    episode.datid = kDatabase;
    episode.encoding = kUtf8;
    episode.max_blocked_count = blocked_count;
    episode.began = server.now() + pid;  // so that the episodes begin in the order of their pids
    episode.ended = episode.began + 2 * kLongWaitTime;
    episode.activity = activity;
    episode.query = query;
    server.store->add_closed_episode(episode);
  }

  SimulatedServer server{kMinHistoryBlocks};
};

TEST_F(HistoryWithTooManyEpisodes, EveryDroppedEpisodeIsCounted) {
  const HistoryContents contents = server.read();
  EXPECT_TRUE(contents.snapshot.has_dropped_records(kEpisodeBlocks));
  uint64_t dropped = 0;
  for (const Block& block : contents.snapshot) dropped += block.header.dropped_episodes;
  EXPECT_EQ(contents.episodes.size() + dropped, size_t{kEpisodeCount});
}

TEST_F(HistoryWithTooManyEpisodes, ABlockerAndAnUnusualEpisodeAreKept) {
  const HistoryContents contents = server.read();
  std::multiset<int32_t> pids;
  for (const Episode& episode : contents.episodes) pids.insert(episode.pid);
  EXPECT_EQ(pids.count(kBlockerPid), 1U);
  EXPECT_EQ(pids.count(kUnusualPid), 1U);
}

TEST_F(HistoryWithTooManyEpisodes, WipingTheTextsKeepsTheEpisodes) {
  const size_t episodes_before = server.read().episodes.size();
  server.store->wipe_texts(TextsToWipe::kAll);
  EXPECT_EQ(server.read().episodes.size(), episodes_before);
}

TEST_F(HistoryWithTooManyEpisodes, WipingTheTextsLeavesNoTextAnywhereOnTheBoard) {
  server.store->wipe_texts(TextsToWipe::kAll);
  const std::string_view memory(static_cast<char*>(server.test_board.memory()),
                                Board::bytes_for(server.board().sizes()));
  EXPECT_EQ(memory.find("secret"), std::string_view::npos);
}

// The "recent episode" blocks hold a second copy of the episodes that ended last, so that pg_fastps can
// record every episode. The test adds episodes of the maximum size, and looks for the last ones.
TEST(History, TheRecentEpisodeBlocksHaveRoomForTwoEpisodesPerProcess) {
  constexpr int32_t kEpisodeCount = 1000;
  constexpr size_t kMaxWaitsForBytes = 400;
  constexpr size_t kMaxNameBytes = 63;
  SimulatedServer server(kMinHistoryBlocks);
  server.samples_per_second = 0;
  server.run(1);
  for (int32_t pid = 1; pid <= kEpisodeCount; ++pid) {
    // The texts begin with the pid, so that the encoder cannot share them between episodes.
    const std::string text = std::to_string(pid) + std::string(kMaxStoredTextBytes, 'x');
    Episode episode{};
    episode.pid = pid;
    episode.began = server.now();
    episode.ended = server.now() + kLongWaitTime;
    episode.query = std::string_view(text).substr(0, kMaxStoredTextBytes);
    episode.waits_for = std::string_view(text).substr(0, kMaxWaitsForBytes);
    episode.application_name = std::string_view(text).substr(0, kMaxNameBytes);
    server.store->add_closed_episode(episode);
  }
  server.store->flush();

  CountingAllocator allocator;
  const uint32_t recent_blocks = block_type_mask({kRecentEpisodeBlock});
  const HistorySnapshot snapshot(server.board(), {kAllTime, recent_blocks}, allocator);
  std::set<int32_t> pids;
  snapshot.for_each_episode([&](const Episode& episode) { pids.insert(episode.pid); }, recent_blocks);
  const uint32_t processes = server.board().sizes().backend_entries;
  for (uint32_t i = 0; i < 2 * processes; ++i) EXPECT_EQ(pids.count(kEpisodeCount - i), 1U);
}

}  // namespace
}  // namespace fastpaths

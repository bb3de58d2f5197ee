// The past's blocks, over hours and days that a test of the server cannot wait for.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "fixtures.h"
#include "history/history_snapshot.h"
#include "history/history_store.h"

namespace fastpaths {
namespace {

constexpr int64_t kStart = 800'000'000;

class TestHost final : public SnapshotAllocator {
 public:
  void* allocate(size_t bytes) override {
    allocated += bytes;
    return memory_.emplace_back(bytes).data();
  }
  void check_for_interrupts() override { ++checks; }

  size_t allocated = 0;
  size_t checks = 0;

 private:
  std::vector<std::vector<char>> memory_;
};

struct Read {
  template <class Blocks>
  explicit Read(const Blocks& blocks, Window window = kAllTime)
      : history(blocks, {window, kSampleBlocks | kEpisodeBlocks}, host) {
    const auto on_row = [&](const TimelineRow& frame) { return frames.push_back(frame), true; };
    history.for_each_timeline_row(on_row,
                                  [&](const TimelineRow& /*frame*/, std::string_view work, uint64_t ms) {
                                    ms_by_query[decode_sample_group(work).key.query] += ms;
                                  });
    history.for_each_episode([&](const Episode& episode) { episodes.push_back(episode); });
    history.for_each_text([&](const StatementTextRecord& text) { texts[text.key.query] = text.text; });
  }

  uint64_t sum(TimelineValue which) const {
    uint64_t total = 0;
    for (const TimelineRow& frame : frames) total += frame.values[which];
    return total;
  }

  uint64_t sampled_ms() const {
    uint64_t total = 0;
    for (const auto& [query, ms] : ms_by_query) total += ms;
    return total;
  }

  TestHost host;
  HistorySnapshot history;
  std::vector<TimelineRow> frames;
  std::map<uint64_t, uint64_t> ms_by_query;
  std::vector<Episode> episodes;
  std::map<uint64_t, std::string_view> texts;
};

struct Server {
  explicit Server(uint32_t blocks)
      : test(0, blocks), store(std::make_unique<HistoryStore>(test.board.history())) {}

  // So many samples in each second, of so many statements from `first_query` on, in four waits.
  void run(int64_t seconds, int samples, uint64_t queries, uint64_t first_query = 1) {
    static const std::string text(300, 'x');
    for (; seconds > 0; --seconds) {
      set->clear();
      for (int i = 0; i < samples; ++i) {
        const TextKey key{role, 5, first_query + random() % queries};
        Encoder<512, 0> work;
        encode(work, SampleGroup{key, 1, "shop", "shop_user", "web frontend", kClientBackend, "LWLock",
                                 std::array{"A", "WALWrite", "LockManager", "BufferContent"}[random() % 4]});
        set->add(work.bytes(), 1);
        if (store->wants_text(key, false))
          store->add_text({key, 6, "UTF-8", text + std::to_string(key.query)});
      }
      TimelineRow frame{second++, 1, {}, present_run};
      frame.values[kTimelineRequests] = 100'000;
      store->add_timeline_row(frame, *set, 100);
      requests += 100'000;
      ms += samples * 100;
    }
    store->flush();
  }

  Timestamp now() const { return second * kMicrosPerSecond; }

  TestBoard test;
  std::unique_ptr<HistoryStore> store;
  std::unique_ptr<SampleSet> set = std::make_unique<SampleSet>();
  std::mt19937 random{1};
  int64_t second = kStart;
  Timestamp present_run = 1;
  uint32_t role = 10;
  uint64_t requests = 0;
  uint64_t ms = 0;
};

TEST(Past, HoldsTheLastHourOfTwentyBackendsByTheSecondAndFoldsTheRest) {
  Server server(256);
  server.run(4 * 3600, 60, 10);  // as many kinds in a second as 200 samples would make, or nearly
  server.run(3600, 200, 10);
  EXPECT_EQ(Read(server.test.board, {server.now() - 3600 * kMicrosPerSecond, kLatestTime}).frames.size(),
            3600U);
  const Read all(server.test.board);
  EXPECT_GT(all.frames.front().seconds, 1);
  EXPECT_EQ(all.frames.front().second, kStart);
  EXPECT_EQ(all.sum(kTimelineRequests), server.requests);
  EXPECT_EQ(all.sampled_ms(), server.ms);
  EXPECT_EQ(all.ms_by_query.size(), 10U);
}

TEST(Past, AStormOfNewStatementsLeavesTheHourBeforeIt) {
  Server server(256);
  server.run(3600, 40, 10);
  const Window before{0, server.now() - 600 * kMicrosPerSecond};
  server.run(600, 400, 1'000'000, 100);
  const Read hour(server.test.board, before);
  EXPECT_EQ(hour.frames.front().second, kStart);
  for (const TimelineRow& frame : hour.frames) ASSERT_LE(frame.seconds, 60);
  EXPECT_EQ(hour.ms_by_query.count(0), 0U);
  for (uint64_t query = 1; query <= 10; ++query) EXPECT_EQ(hour.texts.count(query), 1U);
  EXPECT_EQ(Read(server.test.board).sampled_ms(), server.ms);
}

TEST(Past, KeepsEverySumAndEveryGapInTheLeastMemoryAndThroughAnAdoption) {
  Server server(64);
  std::vector<int64_t> gaps;
  int64_t seconds = 0;
  for (int round = 0; round < 60; ++round) {
    const auto length = static_cast<int64_t>(1 + server.random() % 200);
    server.run(length, static_cast<int>(server.random() % 60), 1 + server.random() % 1000);
    seconds += length;
    gaps.push_back(server.second);
    server.second += 1 + server.random() % 5000;
  }
  Server next(kMinHistoryBlocks);
  const Read first(server.test.board);
  next.store->inherit(first.history);

  for (const Board& board : {server.test.board, next.test.board}) {
    const Read read(board);
    EXPECT_EQ(read.sum(kTimelineRequests), server.requests);
    EXPECT_EQ(read.sampled_ms(), server.ms);
    int64_t covered = 0;
    for (const TimelineRow& frame : read.frames) {
      covered += frame.seconds;
      for (const int64_t gap : gaps) ASSERT_FALSE(gap >= frame.second && gap < frame.second + frame.seconds);
    }
    EXPECT_EQ(covered, seconds);
  }
}

TEST(Past, LosesOnlyTheBlockThatIsSpoiled) {
  Server server(kMinHistoryBlocks);
  server.run(400, 100, 10);
  char* const area =
      static_cast<char*>(server.test.memory()) + Board::bytes_without_history(server.test.board.sizes());
  const HistoryArea blocks = server.test.board.history();
  uint32_t spoiled = 0;
  while (blocks.load_head(spoiled).type != kTimelineBlock) ++spoiled;
  const BlockHead head = blocks.load_head(spoiled);
  area[spoiled * kBlockSize + 1000] ^= 1;
  EXPECT_EQ(static_cast<int64_t>(Read(server.test.board).frames.size()),
            400 - (head.end - head.first) / kMicrosPerSecond);
}

TEST(Past, KeepsEverySumWhateverTheClockDoes) {
  Server server(kMinHistoryBlocks);
  int64_t seconds = 0;
  for (int step = 0; step < 100; ++step) {
    const auto length = static_cast<int64_t>(1 + server.random() % 100);
    server.run(length, 40, 10);
    seconds += length;
    EXPECT_EQ(Read(server.test.board).history.extent().newest, server.now());
    const int64_t size = std::array<int64_t, 3>{5, 3600, 30 * 86400}[server.random() % 3];
    server.second += server.random() % 2 == 0 ? size : -size;
    ++server.present_run;
  }
  const Read read(server.test.board);
  int64_t covered = 0;
  for (const TimelineRow& frame : read.frames) covered += frame.seconds;
  EXPECT_EQ(covered, seconds);
  EXPECT_EQ(read.sum(kTimelineRequests), server.requests);
  EXPECT_EQ(read.sampled_ms(), server.ms);
}

TEST(Past, ANewCollectorGoesOnWithoutMovingABlock) {
  Server server(kMinHistoryBlocks);
  server.run(400, 100, 10);
  const HistoryArea area = server.test.board.history();
  std::map<uint32_t, uint64_t> versions;
  for (uint32_t index = 0; index < area.blocks(); ++index)
    if (area.load_head(index).type != kFreeBlock) versions[index] = area.version(index);
  server.store = std::make_unique<HistoryStore>(area);
  for (const auto& [index, version] : versions) EXPECT_EQ(area.version(index), version);
  EXPECT_EQ(server.store->end(), server.now());
  server.run(4000, 100, 10);
  EXPECT_EQ(Read(server.test.board).sampled_ms(), server.ms);
}

TEST(Past, CountsNothingTwiceIfItsWriterDiedInAMerge) {
  Server server(64);
  server.run(100, 100, 10);
  const Read before(server.test.board);
  const Block older = before.history.begin()[0];
  const Block newer = before.history.begin()[1];
  ASSERT_EQ(newer.head.type, kTimelineBlock);
  const HistoryArea area = server.test.board.history();
  uint32_t place = 0;
  while (area.load_head(place).type != kTimelineBlock ||
         area.load_head(place).first_number != older.head.first_number)
    ++place;
  const auto merger = std::make_unique<BlockMerger>();
  area.store(place, merger->merge_timeline_rows(older, newer));
  EXPECT_EQ(Read(server.test.board).sampled_ms(), server.ms);

  server.store = std::make_unique<HistoryStore>(area);
  server.run(4000, 100, 10);
  EXPECT_EQ(Read(server.test.board).sampled_ms(), server.ms);
}

TEST(Past, HasAllTheTextsThatItKeepsWhenItInheritsALargerOne) {
  Server server(256);
  server.run(300, 100, 1'000'000);
  Server next(kMinHistoryBlocks);
  next.store->inherit(Read(server.test.board).history);
  const HistoryArea area = next.test.board.history();
  std::set<uint64_t> numbers;
  size_t blocks = 0;
  for (uint32_t index = 0; index < area.blocks(); ++index) {
    if (area.load_head(index).type != kTextBlock) continue;
    numbers.insert(area.load_head(index).first_number);
    ++blocks;
  }
  EXPECT_EQ(blocks, 4U);
  EXPECT_EQ(numbers.size(), blocks);
}

TEST(Past, AFloodOfOneRoleCostsAnotherNoText) {
  Server server(64);
  server.run(1, 100, 100);
  const size_t texts_before = Read(server.test.board).texts.size();
  ASSERT_GT(texts_before, 50U);
  server.role = 11;
  server.run(2000, 100, 1'000'000, 1000);
  const Read read(server.test.board);
  EXPECT_EQ(std::distance(read.texts.begin(), read.texts.lower_bound(1000)),
            static_cast<ptrdiff_t>(texts_before));
}

TEST(Past, AFloodOfOneRoleLeavesAnotherItsAllowance) {
  Server server(64);
  server.run(10, 100, 1'000'000, 1000);
  EXPECT_TRUE(server.store->wants_text({11, 5, 1}, false));
}

TEST(Past, TakesTheTextOfAHeavyStatementEvenDuringAFloodOfItsOwnRole) {
  Server server(64);
  for (uint64_t query = 1000; server.store->wants_text({10, 5, query}, false); ++query)
    server.store->add_text({{10, 5, query}, 6, "UTF-8", "noise"});
  int samples = 1;
  while (samples < 100 && !server.store->wants_text({10, 5, 1}, false)) ++samples;
  EXPECT_EQ(samples, 10);
}

TEST(Past, WipesOnlyTheTextsWithConstantsWhenThoseAreNoLongerKept) {
  Server server(kMinHistoryBlocks);
  server.run(1, 0, 1);
  server.store->add_text({{10, 5, 1}, 6, "UTF-8", "SELECT $1", 0});
  server.store->add_text({{10, 5, 2}, 6, "UTF-8", "SELECT 'secret'", 1});
  server.store->wipe_texts(TextsToWipe::kThoseWithConstants);
  const Read read(server.test.board);
  EXPECT_EQ(read.texts, (std::map<uint64_t, std::string_view>{{1, "SELECT $1"}}));
}

TEST(Past, AReadOfAShortWindowCopiesOnlyItsBlocks) {
  Server server(2048);
  server.run(7200, 200, 10);
  const Read whole(server.test.board);
  const Read minute(server.test.board, {server.now() - 60 * kMicrosPerSecond, kLatestTime});
  EXPECT_EQ(minute.frames.size(), 60U);
  EXPECT_LT(minute.host.allocated, whole.host.allocated / 4);
}

TEST(Past, AReadCanBeCancelledAtEachBlockEvenWhileTheCollectorIsStuck) {
  Server server(64);
  server.run(10, 10, 10);
  server.test.board.shared().history_changes.begin_change();
  const Read read(server.test.board);
  EXPECT_EQ(read.frames.size(), 10U);
  EXPECT_GT(read.host.checks, 200U * 64);
}

// The postmaster does this, so no content may crash it.
TEST(Past, InheritsBlocksOfAnyBytesWithSoundChecksums) {
  std::mt19937_64 random(1);
  size_t inherited = 0;
  for (int round = 0; round < 10; ++round) {
    const TestBoard old(0, 128);
    for (uint32_t index = 0; index < 128; ++index) {
      std::string bytes(random() % kBlockBytes, '\0');
      for (char& byte : bytes) byte = static_cast<char>(random() % (round % 2 == 0 ? 256 : 8));
      const auto any_time = [&] { return static_cast<Timestamp>(random() % kLatestTime); };
      const auto type = static_cast<uint32_t>(1 + random() % (kBlockTypes - 1));
      old.board.history().store(index, {{type, 0, 0, any_time(), random(), index, index, any_time()}, bytes});
    }
    Server next(kMinHistoryBlocks);
    next.store->inherit(Read(old.board).history);
    const Read read(next.test.board);
    inherited += read.history.end() - read.history.begin();
  }
  EXPECT_GT(inherited, 100U);
}

TEST(Past, ThinsLikeEpisodesBeforeThoseThatHeldThemUp) {
  Server server(kMinHistoryBlocks);
  server.run(1, 0, 1);
  const auto add = [&](int32_t pid, uint32_t blocks, const std::string& query, std::string_view activity) {
    Episode episode{pid,
                    10,
                    5,
                    6,
                    blocks,
                    server.now() + pid,
                    server.now() + pid + 2 * kLongWaitTime,
                    0,
                    {},
                    {},
                    {},
                    {},
                    {},
                    activity,
                    query,
                    {},
                    {},
                    {},
                    {}};
    server.store->add_episode(episode);
  };
  add(1, 5000, "secret root", "ALTER TABLE");
  add(2, 0, "secret and unlike", "COPY");
  for (int32_t pid = 3; pid < 10'000; ++pid) add(pid, 0, "secret " + std::to_string(pid), "SELECT");
  server.store->flush();
  const Read read(server.test.board);
  EXPECT_TRUE(read.history.lacks_episodes());
  uint64_t dropped = 0;
  for (const Block& block : read.history) dropped += block.head.dropped;
  EXPECT_EQ(read.episodes.size() + dropped, 9999U);
  EXPECT_EQ(std::count_if(read.episodes.begin(), read.episodes.end(),
                          [](const Episode& episode) { return episode.pid <= 2; }),
            2);

  server.store->wipe_texts(TextsToWipe::kAll);
  EXPECT_EQ(Read(server.test.board).episodes.size(), read.episodes.size());
  EXPECT_EQ(
      std::string_view(static_cast<char*>(server.test.memory()), Board::bytes_for(server.test.board.sizes()))
          .find("secret"),
      std::string_view::npos);
}

TEST(Past, KeepsTwoOfTheLargestRecentEpisodesForEachProcessUnthinned) {
  Server server(kMinHistoryBlocks);
  server.run(1, 0, 1);
  constexpr int32_t kEpisodes = 1000;
  for (int32_t pid = 1; pid <= kEpisodes; ++pid) {
    const std::string text = std::to_string(pid) + std::string(kMaxStoredText, 'x');
    Episode episode{};
    episode.pid = pid;
    episode.began = server.now();
    episode.ended = server.now() + kLongWaitTime;
    episode.query = std::string_view(text).substr(0, kMaxStoredText);
    episode.waits_for = std::string_view(text).substr(0, 400);
    episode.application_name = std::string_view(text).substr(0, 63);
    server.store->add_episode(episode);
  }
  server.store->flush();
  TestHost host;
  const uint32_t recent = block_types({kRecentEpisodeBlock});
  std::set<int32_t> pids;
  HistorySnapshot(server.test.board, {kAllTime, recent}, host)
      .for_each_episode([&](const Episode& episode) { pids.insert(episode.pid); }, recent);
  for (uint32_t back = 0; back < 2 * TestBoard::kSizes.slots; ++back)
    EXPECT_EQ(pids.count(kEpisodes - back), 1U);
}

TEST(Past, AnyBytesDecodeWithinTheirBlock) {
  std::mt19937 random(1);
  size_t records = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<char> bytes(random() % 200);
    for (char& byte : bytes) byte = static_cast<char>(random() % (round % 2 == 0 ? 256 : 8));
    const std::string_view block(bytes.data(), bytes.size());
    const auto check = [&](std::string_view text) {
      ++records;
      ASSERT_TRUE(text.empty() || (text.begin() >= block.begin() && text.end() <= block.end()));
    };
    for_each_record<Episode>(block, [&](const Episode& episode) { check(episode.query); });
    for_each_timeline_row(
        block, [](const TimelineRow& frame) { return frame.end() > 0; },
        [&](const TimelineRow&, std::string_view work, uint64_t) {
          check(decode_sample_group(work).datname);
        });
  }
  EXPECT_GT(records, 1000U);
}

}  // namespace
}  // namespace fastpaths

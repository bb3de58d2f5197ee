// The past's blocks, over hours and days that a test of the server cannot wait for.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "board/past_snapshot.h"
#include "fixtures.h"
#include "model/past_store.h"

namespace fastpaths {
namespace {

constexpr int64_t kStart = 800'000'000;

struct Read {
  Read(const Board& board, Window window = {0, kLatestTime})
      : memory(board.sizes().past_blocks * kBlockBytes),
        blocks(board.sizes().past_blocks),
        past(board, window, memory.data(), blocks.data()) {
    const auto on_frame = [&](const Frame& frame) { return frames.push_back(frame), true; };
    past.for_each_frame(on_frame, [&](const Frame& /*frame*/, std::string_view work, uint64_t ms) {
      ms_by_query[decode_work(work).key.query] += ms;
    });
    past.for_each_episode([&](const Episode& episode) { episodes.push_back(episode); });
    past.for_each_text([&](const PastText& text) { texts[text.key.query] = text.text; });
  }

  uint64_t sum(FrameValue which) const {
    uint64_t total = 0;
    for (const Frame& frame : frames) total += frame.values[which];
    return total;
  }

  uint64_t sampled_ms() const {
    uint64_t total = 0;
    for (const auto& [query, ms] : ms_by_query) total += ms;
    return total;
  }

  std::vector<char> memory;
  std::vector<Block> blocks;
  PastSnapshot past;
  std::vector<Frame> frames;
  std::map<uint64_t, uint64_t> ms_by_query;
  std::vector<Episode> episodes;
  std::map<uint64_t, std::string_view> texts;
};

struct Server {
  explicit Server(uint32_t blocks)
      : test(0, blocks),
        placed(blocks),
        store(std::make_unique<PastStore>(test.board.past(), placed.data())) {}

  // So many samples in each second, of so many statements from `first_query` on, in four waits.
  void run(int64_t seconds, int samples, uint64_t queries, uint64_t first_query = 1) {
    static const std::string text(300, 'x');
    for (; seconds > 0; --seconds) {
      set->clear();
      for (int i = 0; i < samples; ++i) {
        const TextKey key{10, 5, first_query + random() % queries};
        Encoder<512, 0> work;
        encode(work, Work{key, 1, "shop", "shop_user", "web frontend", kClientBackend, "LWLock",
                          std::array{"A", "WALWrite", "LockManager", "BufferContent"}[random() % 4]});
        set->add(work.bytes(), 1);
        if (store->wants_text(key)) store->add_text({key, 6, "UTF-8", text + std::to_string(key.query)});
      }
      Frame frame{second++, 1, {}};
      frame.values[kFrameRequests] = 100'000;
      store->add_frame(frame, *set, 100);
      requests += 100'000;
      ms += samples * 100;
    }
    store->flush();
  }

  Timestamp now() const { return second * kMicrosPerSecond; }

  TestBoard test;
  std::vector<PastStore::Placed> placed;
  std::unique_ptr<PastStore> store;
  std::unique_ptr<SampleSet> set = std::make_unique<SampleSet>();
  std::mt19937 random{1};
  int64_t second = kStart;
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
  EXPECT_EQ(all.sum(kFrameRequests), server.requests);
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
  for (const Frame& frame : hour.frames) ASSERT_LE(frame.seconds, 60);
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
  Server next(kFewestPastBlocks);
  const Read first(server.test.board);
  for (const Block& block : first.past) next.store->adopt(block);

  for (const Board& board : {server.test.board, next.test.board}) {
    const Read read(board);
    EXPECT_EQ(read.sum(kFrameRequests), server.requests);
    EXPECT_EQ(read.sampled_ms(), server.ms);
    int64_t covered = 0;
    for (const Frame& frame : read.frames) {
      covered += frame.seconds;
      for (const int64_t gap : gaps) ASSERT_FALSE(gap >= frame.second && gap < frame.second + frame.seconds);
    }
    EXPECT_EQ(covered, seconds);
  }
}

TEST(Past, LosesOnlyTheBlockThatIsSpoiled) {
  Server server(kFewestPastBlocks);
  server.run(400, 100, 10);
  char* const area =
      static_cast<char*>(server.test.memory()) + Board::bytes_without_past(server.test.board.sizes());
  const auto spoiled = std::find_if(server.placed.begin(), server.placed.end(),
                                    [](const auto& block) { return block.head.type == kFrameBlock; });
  area[(spoiled - server.placed.begin()) * kBlockSize + 1000] ^= 1;
  EXPECT_EQ(static_cast<int64_t>(Read(server.test.board).frames.size()),
            400 - (spoiled->head.end - spoiled->head.first) / kMicrosPerSecond);
}

TEST(Past, ThinsLikeEpisodesBeforeThoseThatHeldThemUp) {
  Server server(kFewestPastBlocks);
  server.run(1, 0, 1);
  const auto add = [&](int32_t pid, uint32_t blocks, const std::string& query, std::string_view activity) {
    Episode episode{pid,
                    10,
                    5,
                    6,
                    blocks,
                    server.now() + pid,
                    server.now() + pid + 2 * kLongWait,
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
  EXPECT_TRUE(read.past.lacks_episodes());
  uint64_t dropped = 0;
  for (const Block& block : read.past) dropped += block.head.dropped;
  EXPECT_EQ(read.episodes.size() + dropped, 9999U);
  EXPECT_EQ(std::count_if(read.episodes.begin(), read.episodes.end(),
                          [](const Episode& episode) { return episode.pid <= 2; }),
            2);

  server.store->wipe_texts();
  EXPECT_EQ(Read(server.test.board).episodes.size(), read.episodes.size());
  EXPECT_EQ(
      std::string_view(static_cast<char*>(server.test.memory()), Board::bytes_for(server.test.board.sizes()))
          .find("secret"),
      std::string_view::npos);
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
    for_each_frame(
        block, [](const Frame& frame) { return frame.end() > 0; },
        [&](const Frame&, std::string_view work, uint64_t) { check(decode_work(work).datname); });
  }
  EXPECT_GT(records, 1000U);
}

}  // namespace
}  // namespace fastpaths

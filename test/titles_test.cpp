// Reading titles: from the kernel's text, and from a slot.
#include <gtest/gtest.h>

#include "fixtures.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

std::string parsed(std::string_view title) {
  const TitleParts parts = parse_title(title, "main");
  return std::string(parts.backend_type) + "|" + std::string(title.substr(parts.activity_begin));
}

TEST(TitleText, TellsTheTypeAndTheActivity) {
  EXPECT_EQ(parsed("postgres: main: checkpointer"), "checkpointer|");
  EXPECT_EQ(parsed("postgres: main: startup recovering 0000000100 waiting"),
            "startup|recovering 0000000100 waiting");
  EXPECT_EQ(parsed("postgres: main: walsender rep ::1(5000) streaming 0/1"), "walsender|streaming 0/1");
  EXPECT_EQ(parsed("postgres: main: startup db 10.0.0.1(5000) authentication"),
            "client backend|authentication");
  EXPECT_EQ(parsed("postgres: main: a [local] b [local]"), "client backend|");
  EXPECT_EQ(parsed("postgres: main: startups (mine)"), "background worker|");
  EXPECT_EQ(parsed("/usr/bin/postgres -D data"), "|");
}

class SlotTitle : public testing::Test {
 protected:
  SlotTitle() {
    process.pid = process.owner.pid = 7;
    process.proc_number = 0;
    process.attached = true;
    process.owner.first_title = 1;
    process.owner.usename.assign("me");
    process.owner.datname.assign("db");
    process.owner.client.assign("[local]");
    test.board.backend_entry(0).owner.store(process.owner);
  }

  void publish(std::string_view activity) { writer.push({0, ++time, 0, Activity::of(activity)}); }

  std::string title() {
    describe_from_ring(test.board, process);
    return std::string(process.title());
  }

  TestBoard test;
  Ring<Title>::Writer writer{test.board.titles(0)};
  Process process;
  Timestamp time = 0;
};

TEST_F(SlotTitle, AMirroredWaitEndsWithItsStatement) {
  publish("SELECT");
  process.wait.title_seq = 1;
  process.wait.suffix.assign("waiting");
  EXPECT_EQ(title(), "postgres: main: me db [local] SELECT waiting");
  publish(kIdle);
  EXPECT_EQ(title(), "postgres: main: me db [local] idle");
}

TEST_F(SlotTitle, ASuffixAloneHasNoBlankBeforeIt) {
  process.owner = {};
  process.owner.process_name.assign("parallel worker for PID 1");
  describe_from_title(test.board, "postgres: main: parallel worker for PID 1  waiting", process);
  EXPECT_EQ(process.activity(), "waiting");
}

TEST_F(SlotTitle, IsUnknownWhileItsWriterIsStuckInMidWrite) {
  publish("SELECT");
  auto* cells = reinterpret_cast<std::atomic<uint64_t>*>(&test.board.backend_entry(TestBoard::kSizes.slots));
  ++cells[sizeof(Seqlock<Title>) / sizeof(uint64_t)];  // the version of entry 1
  EXPECT_EQ(title(), "");
}

TEST_F(SlotTitle, IsNotTakenFromTheSlotsNextOwner) {
  publish("SELECT");
  BackendIdentity next = process.owner;
  next.first_title = 2;
  test.board.backend_entry(0).owner.store(next);
  publish("DROP TABLE");
  EXPECT_EQ(title(), "");
}

}  // namespace
}  // namespace fastpaths

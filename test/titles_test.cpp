// Tests how a process title is parsed when it comes from the operating system, and how it is built when it
// comes from the board (our shared memory segment).
#include <gtest/gtest.h>

#include "fixtures.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

constexpr const char* kClusterName = "main";

std::string_view backend_type_in(std::string_view title) {
  return parse_title(title, kClusterName).backend_type;
}

std::string_view activity_in(std::string_view title) {
  return title.substr(parse_title(title, kClusterName).activity_offset);
}

TEST(ParseTitle, RecognizesAnAuxiliaryProcessWithoutAnActivity) {
  const char* title = "postgres: main: checkpointer";
  EXPECT_EQ(backend_type_in(title), "checkpointer");
  EXPECT_EQ(activity_in(title), "");
}

TEST(ParseTitle, RecognizesAnAuxiliaryProcessWithAnActivity) {
  const char* title = "postgres: main: startup recovering 0000000100 waiting";
  EXPECT_EQ(backend_type_in(title), "startup");
  EXPECT_EQ(activity_in(title), "recovering 0000000100 waiting");
}

TEST(ParseTitle, RecognizesAWalSender) {
  const char* title = "postgres: main: walsender rep ::1(5000) streaming 0/1";
  EXPECT_EQ(backend_type_in(title), "walsender");
  EXPECT_EQ(activity_in(title), "streaming 0/1");
}

TEST(ParseTitle, RecognizesAClientWhoseRoleIsNamedLikeAnAuxiliaryProcess) {
  const char* title = "postgres: main: startup db 10.0.0.1(5000) authentication";
  EXPECT_EQ(backend_type_in(title), "client backend");
  EXPECT_EQ(activity_in(title), "authentication");
}

TEST(ParseTitle, IsNotMisledByARoleNameThatContainsAClientAddress) {
  const char* title = "postgres: main: a [local] b [local]";
  EXPECT_EQ(backend_type_in(title), "client backend");
  EXPECT_EQ(activity_in(title), "");
}

TEST(ParseTitle, TreatsAnyOtherNameAsABackgroundWorker) {
  const char* title = "postgres: main: startups (mine)";
  EXPECT_EQ(backend_type_in(title), "background worker");
  EXPECT_EQ(activity_in(title), "");
}

TEST(ParseTitle, FindsNothingInThePostmastersCommandLine) {
  const char* title = "/usr/bin/postgres -D data";
  EXPECT_EQ(backend_type_in(title), "");
  EXPECT_EQ(activity_in(title), "");
}

// A client backend has attached to the first backend entry, which is the part of the board for one PGPROC.
// `process` is what a reader knows about that backend. The backend's titles have sequence numbers that start
// at 1.
class ProcessTitle : public testing::Test {
 protected:
  static constexpr int32_t kPid = 7;
  static constexpr uint32_t kProcNumber = 0;

  ProcessTitle() {
    BackendIdentity identity{};
    identity.pid = kPid;
    identity.first_title_seq = 1;
    identity.usename.assign("me");
    identity.datname.assign("db");
    identity.client.assign("[local]");
    board.backend_entry(kProcNumber).identity.store(identity);

    process.pid = kPid;
    process.proc_number = kProcNumber;
    process.is_attached = true;
    process.identity = identity;
  }

  void publish_title(std::string_view activity) {
    ++now;
    Title title{};
    title.since = now;
    title.activity.assign(activity);
    title_writer.push(title);
  }

  // Returns the version of the seqlock that protects a title. The version is odd during a write.
  std::atomic<uint64_t>& seqlock_version_of_title(uint64_t seq) {
    // A backend's ring of titles begins just after its entry.
    void* const end_of_entry = &board.backend_entry(0) + 1;
    auto* const ring_cells = static_cast<Seqlock<Title>*>(end_of_entry);
    Seqlock<Title>& cell = ring_cells[seq % TestBoard::kSizes.titles_per_backend];
    // The version is the first word of a Seqlock.
    return reinterpret_cast<std::atomic<uint64_t>&>(cell);
  }

  std::string read_title() {
    describe_from_board(board, process);
    return std::string(process.title());
  }

  TestBoard test_board;
  const Board& board = test_board.board;
  Ring<Title>::Writer title_writer{board.titles(kProcNumber)};
  Process process;
  Timestamp now = 0;
};

TEST_F(ProcessTitle, LosesItsWaitingSuffixWhenTheNextTitleIsPublished) {
  publish_title("SELECT");
  process.wait.title_seq = 1;  // the wait belongs to the first title
  process.wait.title_suffix.assign("waiting");
  EXPECT_EQ(read_title(), "postgres: main: me db [local] SELECT waiting");

  publish_title(kIdle);
  EXPECT_EQ(read_title(), "postgres: main: me db [local] idle");
}

// A parallel worker has an empty activity, so the server's title has two spaces before "waiting".
TEST_F(ProcessTitle, HasNoLeadingSpaceInAnActivityThatIsOnlyASuffix) {
  process.identity = {};
  process.identity.process_name.assign("parallel worker for PID 1");
  describe_from_os_title(board, "postgres: main: parallel worker for PID 1  waiting", process);
  EXPECT_EQ(process.activity(), "waiting");
}

TEST_F(ProcessTitle, IsUnknownWhileTheBackendIsStuckInTheMiddleOfWritingIt) {
  publish_title("SELECT");
  ++seqlock_version_of_title(/*seq=*/1);
  EXPECT_EQ(read_title(), "");
}

TEST_F(ProcessTitle, IsUnknownAfterAnotherProcessHasTakenTheBackendEntry) {
  publish_title("SELECT");
  BackendIdentity next_process = process.identity;
  next_process.first_title_seq = 2;  // the SELECT belongs to the previous process
  board.backend_entry(kProcNumber).identity.store(next_process);
  publish_title("DROP TABLE");
  EXPECT_EQ(read_title(), "");
}

}  // namespace
}  // namespace fastpaths

// The contract of src/platform: what the file of any system must do. Only Child knows how a process is made.
#include "platform/tool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <set>

namespace fastpaths::platform {
namespace {

using namespace std::chrono_literals;

int32_t own_pid() { return getpid(); }

// Has done its job by the time it is constructed, and then lives until it is killed.
class Child {
 public:
  template <class WorkerType>
  explicit Child(WorkerType job) {
    std::array<int, 2> done{};
    if (pipe(done.data()) != 0) abort();
    if ((pid = fork()) == 0) {
      const char result = job() ? 1 : 0;
      if (write(done[1], &result, 1) == 1) pause();
      _exit(1);
    }
    close(done[1]);
    char result = 0;
    succeeded = read(done[0], &result, 1) == 1 && result == 1;
    close(done[0]);
  }
  ~Child() { kill(); }

  void kill() {
    if (std::exchange(is_alive_, false) && ::kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  }

  int32_t pid;
  bool succeeded;

 private:
  bool is_alive_ = true;
};

constexpr size_t kBytes = 1 << 20;

class Segments : public testing::Test {
 protected:
  ~Segments() override {
    for (const Handle segment : handles_) close_segment(segment);
    remove_segment(name.data());
    remove_segment(other_name.data());
  }

  Handle create() { return keep(create_segment(name.data(), kBytes, std::nullopt)); }
  Handle open(const SegmentName& which) { return keep(open_segment(which.data(), Access::kRead)); }
  static char* map(Handle segment, Access access) {
    return static_cast<char*>(map_segment(segment, kBytes, access));
  }
  static SegmentInfo facts_of(Handle segment) { return examine_segment(segment).value_or(SegmentInfo{}); }

  const std::string prefix = "fastpaths_test." + std::to_string(own_pid()) + ".";
  const SegmentName name = segment_name((prefix + "a").c_str());
  const SegmentName other_name = segment_name((prefix + "b").c_str());

 private:
  Handle keep(Handle segment) { return segment != Handle::kNone ? handles_.emplace_back(segment) : segment; }

  std::vector<Handle> handles_;
};

TEST_F(Segments, AreZeroedPrivateToTheirOwnerAndSharedByName) {
  const Handle made = create();
  char* memory = map(made, Access::kWrite);
  ASSERT_NE(memory, nullptr);
  EXPECT_EQ(std::count(memory, memory + kBytes, 0), static_cast<ptrdiff_t>(kBytes));
  const SegmentInfo facts = facts_of(made);
  EXPECT_EQ(facts.bytes, kBytes);
  EXPECT_EQ(facts.owner, own_user());
  EXPECT_TRUE(facts.is_segment && !facts.others_may_write && !facts.has_other_names && facts.identity != 0);

  const Child writer([&] {
    const Handle segment = open_segment(name.data(), Access::kWrite);
    char* its = map(segment, Access::kWrite);
    close_segment(segment);
    its[kBytes - 1] = 'x';
    return true;
  });
  EXPECT_EQ(memory[kBytes - 1], 'x');
}

TEST_F(Segments, SayWhyTheyCannotBeHad) {
  EXPECT_EQ(open(name), Handle::kNone);
  EXPECT_EQ(errno, ENOENT);
  if (const size_t room = room_for_segments()) {
    EXPECT_EQ(create_segment(name.data(), room + kBytes, std::nullopt), Handle::kNone);
    EXPECT_FALSE(examine_segment(name.data()));
  }
  ASSERT_NE(create(), Handle::kNone);
  EXPECT_EQ(create(), Handle::kNone);
  EXPECT_EQ(errno, EEXIST);
}

TEST_F(Segments, AreHeldByTheirMakerUntilItDies) {
  Child maker([&] { return create() != Handle::kNone; });
  ASSERT_TRUE(maker.succeeded);
  const Handle segment = open(name);
  EXPECT_EQ(segment_holder(segment), maker.pid);
  maker.kill();
  EXPECT_EQ(segment_holder(segment), std::nullopt);
}

#if defined(__linux__) && defined(LABELS)
std::set<std::filesystem::path> all_memory() {
  std::set<std::filesystem::path> all;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm"))
    if (entry.path().stem() == "pgfp") all.insert(entry.path());
  return all;
}

TEST_F(Segments, LeaveNothingOfAKilledMakerOnceRemoved) {
  const auto before = all_memory();
  ASSERT_TRUE(Child([&] { return create() != Handle::kNone; }).succeeded);
  remove_segment(name.data());
  EXPECT_EQ(all_memory(), before);
}

TEST_F(Segments, CanBeMadeAgainIfSomebodyHasRemovedTheBody) {
  const auto before = all_memory();
  create();
  for (const auto& path : all_memory())
    if (before.count(path) == 0 && path.extension().string()[1] == 'b') std::filesystem::remove(path);
  EXPECT_NE(create(), Handle::kNone);
}
#endif

TEST_F(Segments, AreNotLetGoOfByAChild) {
  create();
  const auto parent_holds = [&, parent = own_pid()] {
    const Handle segment = open_segment(name.data(), Access::kWrite);
    const bool holds = segment_holder(segment) == parent;
    close_segment(segment);
    return holds;
  };
  EXPECT_TRUE(Child(parent_holds).succeeded);
  EXPECT_TRUE(Child(parent_holds).succeeded);
}

TEST_F(Segments, KeepTheirContentsAndIdentityUnderAnotherNameOrNone) {
  const Handle first = create();
  char* memory = map(first, Access::kWrite);
  memory[0] = 'x';
  rename_segment(name.data(), other_name.data());
  EXPECT_NE(facts_of(create()).identity, facts_of(first).identity);
  EXPECT_EQ(examine_segment(other_name.data()).value_or(SegmentInfo{}).identity, facts_of(first).identity);
  EXPECT_EQ(map(open(other_name), Access::kRead)[0], 'x');

  remove_segment(other_name.data());
  EXPECT_EQ(memory[0], 'x');
  std::vector<std::string> names;
  const auto add = [](const char* found, void* to) {
    static_cast<decltype(names)*>(to)->emplace_back(found);
  };
  EXPECT_TRUE(list_segments(prefix, add, &names));
  EXPECT_EQ(names, std::vector<std::string>{name.data()});
}

TEST_F(Segments, CanBeCutWhileMapped) {
  const Handle segment = create();
  volatile char* memory = map(segment, Access::kWrite);
  memory[0] = 'x';
  ASSERT_TRUE(shorten_segment(segment, 100));
  EXPECT_EQ(facts_of(segment).bytes, 100U);
  EXPECT_EQ(memory[0], 'x');
#if defined(__linux__) && !defined(LABELS)
  EXPECT_EXIT((exit_if_segment_is_cut("cut short", 2), memory[kBytes - 1] = 1), testing::ExitedWithCode(2),
              "cut short");
#endif
}

TEST_F(Segments, CountAsMappedUntilUnmappedEarly) {
  const Handle segment = create();
  char* memory = map(segment, Access::kWrite);
  const auto mapped = [] { return process_memory(own_pid()).shared_bytes.value_or(-1); };
  std::fill_n(memory, kBytes, 'x');
  const int64_t before = mapped();
  if (!unmap_pages_early(memory, kBytes)) GTEST_SKIP() << "this system cannot";
  EXPECT_GT(before - mapped(), static_cast<int64_t>(kBytes / 2));
  EXPECT_EQ(map(segment, Access::kRead)[kBytes - 1], 'x');
}

TEST_F(Segments, AreOfNoUseToWhatIsNoServer) {
  map(create(), Access::kRead);
  EXPECT_EQ(find_segment_use(".", name.data()), SegmentUse::kNoServerVisible);
}

TEST(Processes, AreListedAndDescribedUntilTheyAreGone) {
  const double before = seconds_since_boot();
  std::array children{Child([] { return true; }), Child([] { return true; })};
  const int32_t pid = children[0].pid;
  std::array<int32_t, 3> pids{};
  ASSERT_EQ(list_children(own_pid(), pids.data(), pids.size()), 2U);
  EXPECT_EQ(std::pair(pids[0], pids[1]), (std::pair<int32_t, int32_t>(std::minmax(pid, children[1].pid))));
  EXPECT_EQ(list_children(own_pid(), pids.data(), 1), 1U);
  EXPECT_LE(std::to_string(pid).size(), pid_digits());

  std::array<char, 1024> buffer{};
  const std::string program = testing::internal::GetArgvs()[0];
  EXPECT_EQ(process_title(pid, buffer.data(), buffer.size()).substr(0, program.size()), program);
  const ProcessStats figures = process_stats(pid).value_or(ProcessStats{});
  EXPECT_EQ(figures.program.data(), std::filesystem::path(program).stem());
  EXPECT_EQ(figures.parent, own_pid());
  EXPECT_GE(figures.started, before - 0.1);
  EXPECT_LE(figures.started, seconds_since_boot());
  EXPECT_EQ(figures.start_id, process_stats(pid).value_or(ProcessStats{}).start_id);
  EXPECT_EQ(process_user(pid), own_user());
  EXPECT_GT(process_memory(pid).resident_bytes, 0);
  EXPECT_LT(process_memory(pid).resident_bytes, memory_bytes());

  children[0].kill();
  EXPECT_EQ(process_title(pid, buffer.data(), buffer.size()), "");
  EXPECT_FALSE(process_stats(pid) || process_user(pid) || process_memory(pid).resident_bytes);
}

TEST(Processes, ANudgeReachesAHandlerAndHarmsNoProcessWithout) {
  const Child without([] { return true; });
  EXPECT_TRUE(send_pin_signal(without.pid));
  EXPECT_FALSE(send_pin_signal(0));
  const Child with([] {
    static volatile sig_atomic_t was_signalled;
    const auto handler = [] { was_signalled = errno = EINVAL; };
    if (!install_pin_signal_handler(handler) || install_pin_signal_handler(handler)) return false;
    errno = 0;
    for (send_pin_signal(own_pid()); was_signalled == 0;) {
    }
    return errno == 0;
  });
  EXPECT_TRUE(with.succeeded);
  EXPECT_NE(process_stats(without.pid).value_or(ProcessStats{}).state, 'Z');
}

TEST(Processes, HaveOneAccountOfProcessorTime) {
  const auto start = own_cpu_time();
  while (own_cpu_time() < start + 100ms) {
  }
  EXPECT_NEAR(process_stats(own_pid()).value_or(ProcessStats{}).cpu_seconds,
              std::chrono::duration<double>(own_cpu_time()).count(), 0.05);
}

TEST(Machine, KnowsItsBootItsUsersAndItsFiles) {
  EXPECT_NEAR(static_cast<double>(boot_time()) + seconds_since_boot(), static_cast<double>(time(nullptr)),
              60);
  if (const char* name = user_name(own_user())) {
    EXPECT_EQ(find_user(std::string(name).c_str()), own_user());
  }
  EXPECT_EQ(find_user("no such user"), std::nullopt);

  const auto identity = [](const std::filesystem::path& path) {
    const FileInfo directory = stat_file(path.string().c_str()).value_or(FileInfo{});
    return std::tuple(directory.device, directory.inode, directory.is_directory);
  };
  const std::filesystem::path program = library_path(&kSystemTerms);
  EXPECT_EQ(identity("./"), identity(std::filesystem::current_path()));
  EXPECT_NE(identity("."), identity(".."));
  EXPECT_TRUE(std::filesystem::is_regular_file(program) && !std::get<bool>(identity(program)));
  EXPECT_FALSE(stat_file("no such directory"));
}

TEST(Files, AreLockedByOneProcessAtATime) {
  namespace fs = std::filesystem;
  const fs::path path = fs::temp_directory_path() / ("fastpaths_test." + std::to_string(own_pid()));
  const auto lock = [&] { return lock_file(path.string().c_str()); };
  Child first(lock);
  EXPECT_TRUE(first.succeeded);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(Child([&] { return !lock() && errno == EWOULDBLOCK; }).succeeded);
  first.kill();
  EXPECT_TRUE(Child(lock).succeeded);
  fs::remove(path);
}

TEST(Files, AreCreatedPrivateAndOnlyOnce) {
  namespace fs = std::filesystem;
  const fs::path path = fs::temp_directory_path() / ("fastpaths_test." + std::to_string(own_pid()));
  EXPECT_TRUE(create_private_file(path.string().c_str()));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_FALSE(create_private_file(path.string().c_str()));
  EXPECT_EQ(errno, EEXIST);
  fs::remove(path);
}

TEST(Streams, AWaitEndsWithItsTime) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(wait_for_user(20ms, false), Woken::kByTime);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
}

}  // namespace
}  // namespace fastpaths::platform

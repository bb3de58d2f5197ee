// Tests the behaviour that src/platform must have on every operating system.
//
// On Linux these tests are built twice. The second build defines EMULATED_SEGMENTS, and uses the emulated
// shared memory segments of Windows and the BSDs in place of the files in /dev/shm.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "platform/tool.h"

namespace fastpaths::platform {

#ifdef EMULATED_SEGMENTS
extern bool denies_access_to_processes;  // defined in polled_watch.cpp
#endif

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

int32_t own_pid() { return getpid(); }

// A child process that runs a function, and then sleeps until it is killed. The constructor returns when the
// function has finished. This is the only code in this file that creates processes.
class ChildProcess {
 public:
  // `function` runs in the child, and returns whether it has succeeded.
  template <class Function>
  explicit ChildProcess(Function function) {
    std::array<int, 2> result_pipe{};
    if (pipe(result_pipe.data()) != 0) abort();
    const auto [read_end, write_end] = result_pipe;

    pid_ = fork();
    if (pid_ < 0) abort();
    if (pid_ == 0) {
      const char result = function() ? 1 : 0;
      if (write(write_end, &result, 1) == 1) pause();
      _exit(1);
    }
    close(write_end);
    char result = 0;
    succeeded_ = read(read_end, &result, 1) == 1 && result == 1;
    close(read_end);
  }

  ~ChildProcess() { kill(); }

  void kill() {
    if (was_killed_) return;
    was_killed_ = true;
    if (::kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  int32_t pid() const { return pid_; }
  bool succeeded() const { return succeeded_; }

 private:
  int32_t pid_;
  bool succeeded_;
  bool was_killed_ = false;
};

ChildProcess start_idle_child() {
  return ChildProcess([] { return true; });
}

// Runs a function in a child process, kills the child, and returns the function's result.
template <class Function>
bool succeeds_in_child(Function function) {
  return ChildProcess(function).succeeded();
}

// ---- Shared memory segments ----

constexpr size_t kSegmentBytes = 1024 * 1024;
constexpr size_t kLastByte = kSegmentBytes - 1;

// Provides two segment names. After each test, it closes the test's handles and removes both names.
class Segment : public testing::Test {
 protected:
  ~Segment() override {
    for (const SegmentHandle segment : open_handles_) close_segment(segment);
    remove_segment(name.data());
    remove_segment(other_name.data());
  }

  // Creates a segment under `name`.
  SegmentHandle create() {
    return close_after_test(create_segment(name.data(), kSegmentBytes, /*reader_group=*/std::nullopt));
  }

  SegmentHandle open_for_reading(const SegmentName& full_name) {
    return close_after_test(open_segment(full_name.data(), Access::kRead));
  }

  static char* map(SegmentHandle segment, Access access) {
    return static_cast<char*>(map_segment(segment, kSegmentBytes, access));
  }

  static SegmentInfo info_of(SegmentHandle segment) {
    return examine_segment(segment).value_or(SegmentInfo{});
  }

  // The full names of this test's segments, as list_segments() reports them.
  std::vector<std::string> listed_names() const {
    std::vector<std::string> names;
    const auto append = [](const char* full_name, void* context) {
      static_cast<std::vector<std::string>*>(context)->emplace_back(full_name);
    };
    EXPECT_TRUE(list_segments(prefix, append, &names));
    return names;
  }

  const std::string prefix = "fastpaths_test." + std::to_string(own_pid()) + ".";
  const SegmentName name = segment_name((prefix + "a").c_str());
  const SegmentName other_name = segment_name((prefix + "b").c_str());

 private:
  SegmentHandle close_after_test(SegmentHandle segment) {
    if (segment != SegmentHandle::kNone) open_handles_.push_back(segment);
    return segment;
  }

  std::vector<SegmentHandle> open_handles_;
};

TEST_F(Segment, StartsOutZeroed) {
  const char* memory = map(create(), Access::kWrite);
  ASSERT_NE(memory, nullptr);
  EXPECT_EQ(std::count(memory, memory + kSegmentBytes, 0), static_cast<ptrdiff_t>(kSegmentBytes));
}

TEST_F(Segment, IsDescribedAsAPrivateSegmentOfItsCreator) {
  const SegmentInfo info = info_of(create());
  EXPECT_NE(info.identity, 0U);
  EXPECT_EQ(info.bytes, kSegmentBytes);
  EXPECT_EQ(info.owner, own_user());
  EXPECT_TRUE(info.is_segment);
  EXPECT_FALSE(info.others_may_write);
  EXPECT_FALSE(info.has_other_hard_links);
}

TEST_F(Segment, IsSharedWithAProcessThatOpensItByName) {
  const char* memory = map(create(), Access::kWrite);
  ASSERT_NE(memory, nullptr);
  // The child writes after it has closed its handle, because the mapping must stay valid.
  const ChildProcess writer([&] {
    const SegmentHandle segment = open_segment(name.data(), Access::kWrite);
    char* child_memory = map(segment, Access::kWrite);
    close_segment(segment);
    child_memory[kLastByte] = 'x';
    return true;
  });
  EXPECT_EQ(memory[kLastByte], 'x');
}

TEST_F(Segment, OpeningAnUnusedNameFailsWithEnoent) {
  EXPECT_EQ(open_for_reading(name), SegmentHandle::kNone);
  EXPECT_EQ(errno, ENOENT);
}

TEST_F(Segment, CreatingAnExistingNameFailsWithEexist) {
  ASSERT_NE(create(), SegmentHandle::kNone);
  EXPECT_EQ(create(), SegmentHandle::kNone);
  EXPECT_EQ(errno, EEXIST);
}

TEST_F(Segment, CreationBeyondTheSizeLimitFailsWithoutTakingTheName) {
  const size_t limit = shared_memory_limit();
  if (limit == 0) GTEST_SKIP() << "this system reports no limit";
  EXPECT_EQ(create_segment(name.data(), limit + kSegmentBytes, /*reader_group=*/std::nullopt),
            SegmentHandle::kNone);
  EXPECT_FALSE(examine_segment(name.data()));
  EXPECT_NE(create(), SegmentHandle::kNone);
}

// A segment's "holder" is the process that created it, for as long as that process lives. By asking for the
// holder of the postmaster's segment, a reader finds out whether the server is running.
TEST_F(Segment, CreatorIsTheHolderUntilItDies) {
  ChildProcess creator([&] { return create() != SegmentHandle::kNone; });
  ASSERT_TRUE(creator.succeeded());
  const SegmentHandle segment = open_for_reading(name);
  EXPECT_EQ(segment_holder(segment), creator.pid());
  creator.kill();
  EXPECT_EQ(segment_holder(segment), std::nullopt);
}

// On Linux, the holder is identified by a file lock, which closing a handle in another process must not
// release.
TEST_F(Segment, CreatorRemainsTheHolderWhenItsChildClosesAHandle) {
  create();
  const int32_t parent_pid = own_pid();
  const auto check_holder_and_close = [&] {
    const SegmentHandle segment = open_segment(name.data(), Access::kWrite);
    const bool is_parent_the_holder = segment_holder(segment) == parent_pid;
    close_segment(segment);
    return is_parent_the_holder;
  };
  EXPECT_TRUE(succeeds_in_child(check_holder_and_close));
  // The second child sees the state after the first child has closed its handle and died.
  EXPECT_TRUE(succeeds_in_child(check_holder_and_close));
}

// The identity is a number that distinguishes segments, even if they have had the same name.
TEST_F(Segment, KeepsItsIdentityAndContentsWhenItIsRenamed) {
  const SegmentHandle original = create();
  char* memory = map(original, Access::kWrite);
  memory[0] = 'x';

  // After the renaming, the old name is free for a different segment.
  rename_segment(name.data(), other_name.data());
  const SegmentHandle replacement = create();
  EXPECT_NE(info_of(replacement).identity, info_of(original).identity);

  const SegmentInfo renamed = examine_segment(other_name.data()).value_or(SegmentInfo{});
  EXPECT_EQ(renamed.identity, info_of(original).identity);
  const char* renamed_memory = map(open_for_reading(other_name), Access::kRead);
  EXPECT_EQ(renamed_memory[0], 'x');
}

TEST_F(Segment, RemovalAffectsOnlyTheName) {
  char* memory = map(create(), Access::kWrite);
  memory[0] = 'x';
  rename_segment(name.data(), other_name.data());
  create();

  // After its removal, the first segment is still mapped, but only the second is listed.
  remove_segment(other_name.data());
  EXPECT_EQ(memory[0], 'x');
  EXPECT_EQ(listed_names(), std::vector<std::string>{name.data()});
}

TEST_F(Segment, CanBeTruncatedWhileItIsMapped) {
  constexpr size_t kTruncatedBytes = 100;
  const SegmentHandle segment = create();
  volatile char* memory = map(segment, Access::kWrite);
  memory[0] = 'x';
  ASSERT_TRUE(shorten_segment(segment, kTruncatedBytes));
  EXPECT_EQ(info_of(segment).bytes, kTruncatedBytes);
  EXPECT_EQ(memory[0], 'x');

#if defined(__linux__) && !defined(EMULATED_SEGMENTS)
  // Only a file in /dev/shm really shrinks, so that an access beyond its end raises SIGBUS.
  constexpr int kExitStatus = 2;
  const auto write_beyond_the_end = [&] {
    install_truncated_segment_handler("was truncated", kExitStatus);
    memory[kLastByte] = 1;
  };
  EXPECT_EXIT(write_beyond_the_end(), testing::ExitedWithCode(kExitStatus), "was truncated");
#endif
}

// unmap_pages_early() does in advance what the kernel would do when the process exits.
TEST_F(Segment, UnmappingEarlyShrinksTheProcessWithoutLosingTheContents) {
  const auto touched_shared_bytes = [] { return process_memory(own_pid()).shared_bytes.value_or(-1); };
  const SegmentHandle segment = create();
  char* memory = map(segment, Access::kWrite);
  std::fill_n(memory, kSegmentBytes, 'x');

  const int64_t bytes_before = touched_shared_bytes();
  if (!unmap_pages_early(memory, kSegmentBytes)) GTEST_SKIP() << "this system cannot unmap pages early";
  EXPECT_GT(bytes_before - touched_shared_bytes(), static_cast<int64_t>(kSegmentBytes / 2));
  const char* second_mapping = map(segment, Access::kRead);
  EXPECT_EQ(second_mapping[kLastByte], 'x');
}

// This process has mapped the segment, and runs in the given data directory, but is not a PostgreSQL server.
TEST_F(Segment, ProcessThatMapsItIsNotMistakenForAServer) {
  map(create(), Access::kRead);
  EXPECT_EQ(find_segment_use(/*data_directory=*/".", name.data()), SegmentUse::kNoServerVisible);
}

#if defined(__linux__) && defined(EMULATED_SEGMENTS)

// An emulated segment consists of several shared memory objects, whose names begin with "pgfp.". On Linux
// they can be seen in /dev/shm.
std::set<fs::path> list_memory_objects() {
  std::set<fs::path> objects;
  for (const auto& entry : fs::directory_iterator("/dev/shm")) {
    if (entry.path().stem() == "pgfp") objects.insert(entry.path());
  }
  return objects;
}

// Whether this is the object that holds a segment's contents.
bool is_data_object(const fs::path& object) { return object.filename().string().find("pgfp.b") == 0; }

TEST_F(Segment, RemovalLeavesNoMemoryObjectOfAKilledCreator) {
  const std::set<fs::path> objects_before = list_memory_objects();
  ASSERT_TRUE(succeeds_in_child([&] { return create() != SegmentHandle::kNone; }));
  remove_segment(name.data());
  EXPECT_EQ(list_memory_objects(), objects_before);
}

TEST_F(Segment, NameCanBeReusedAfterAnotherProgramHasRemovedTheDataObject) {
  const std::set<fs::path> objects_before = list_memory_objects();
  create();
  for (const fs::path& object : list_memory_objects()) {
    const bool was_created_by_this_test = objects_before.count(object) == 0;
    if (was_created_by_this_test && is_data_object(object)) fs::remove(object);
  }
  EXPECT_NE(create(), SegmentHandle::kNone);
}

// A segment whose holder is a child process that the system does not let this process watch.
class SegmentWithUnwatchableHolder : public Segment {
 protected:
  SegmentWithUnwatchableHolder() { denies_access_to_processes = true; }
  ~SegmentWithUnwatchableHolder() override { denies_access_to_processes = false; }

  ChildProcess creator{[this] { return create() != SegmentHandle::kNone; }};
  const SegmentHandle segment = open_for_reading(name);
};

TEST_F(SegmentWithUnwatchableHolder, HasItsHolderWhileThatIsRunning) {
  EXPECT_EQ(segment_holder(segment), creator.pid());
}

// process_stats() returns nothing for a killed process, as it does for a hidden one.
TEST_F(SegmentWithUnwatchableHolder, KeepsItsHolderIfThatMayOnlyBeHidden) {
  creator.kill();
  EXPECT_EQ(segment_holder(segment), creator.pid());
}

TEST_F(SegmentWithUnwatchableHolder, HasNoHolderOnceThatIsAZombie) {
  ASSERT_EQ(kill(creator.pid(), SIGKILL), 0);
  siginfo_t exit{};
  ASSERT_EQ(waitid(P_PID, creator.pid(), &exit, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(segment_holder(segment), std::nullopt);
}

TEST_F(SegmentWithUnwatchableHolder, DoesNotRegainAHolderThatWasSeenToExit) {
  creator.kill();
  denies_access_to_processes = false;
  ASSERT_EQ(segment_holder(segment), std::nullopt);
  denies_access_to_processes = true;
  EXPECT_EQ(segment_holder(segment), std::nullopt);
}

#endif

// ---- Processes ----

// A process that has taken over a pid has another start id.
TEST(Process, IsInterruptedOnlyIfItHasTheExpectedStartId) {
  const ChildProcess child = start_idle_child();
  const uint64_t start_id = process_stats(child.pid()).value_or(ProcessStats{}).start_id;
  EXPECT_FALSE(interrupt_process(child.pid(), start_id + 1, Interruption::kCancel));
  EXPECT_EQ(errno, ESRCH);

  ASSERT_TRUE(interrupt_process(child.pid(), start_id, Interruption::kTerminate));
  siginfo_t exit{};
  ASSERT_EQ(waitid(P_PID, child.pid(), &exit, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(exit.si_status, SIGTERM);
}

ProcessStats stats_of(int32_t pid) { return process_stats(pid).value_or(ProcessStats{}); }

std::string title_of(int32_t pid) {
  std::array<char, 1024> buffer{};
  return std::string(process_title(pid, buffer.data(), buffer.size()));
}

TEST(Process, ChildrenAreListedInOrderUpToTheCapacity) {
  const ChildProcess first = start_idle_child();
  const ChildProcess second = start_idle_child();
  std::array<int32_t, 3> pids{};
  ASSERT_EQ(list_children(own_pid(), pids.data(), pids.size()), 2U);
  EXPECT_EQ(pids[0], std::min(first.pid(), second.pid()));
  EXPECT_EQ(pids[1], std::max(first.pid(), second.pid()));
  EXPECT_EQ(list_children(own_pid(), pids.data(), /*capacity=*/1), 1U);
}

TEST(Process, IsDescribedOnlyUntilItDies) {
  constexpr double kClockToleranceSeconds = 0.1;
  const std::string program_path = testing::internal::GetArgvs()[0];
  const double time_before_start = seconds_since_boot();
  ChildProcess child = start_idle_child();
  const int32_t pid = child.pid();

  EXPECT_LE(std::to_string(pid).size(), max_pid_digits());
  EXPECT_EQ(title_of(pid).substr(0, program_path.size()), program_path);
  const ProcessStats stats = stats_of(pid);
  EXPECT_EQ(stats.program.data(), fs::path(program_path).stem());
  EXPECT_EQ(stats.parent, own_pid());
  EXPECT_GE(stats.started_after_boot, time_before_start - kClockToleranceSeconds);
  EXPECT_LE(stats.started_after_boot, seconds_since_boot());
  EXPECT_EQ(stats_of(pid).start_id, stats.start_id)
      << "the start id, which detects a reused pid, must not change";
  EXPECT_EQ(process_user(pid), own_user());
  EXPECT_GT(process_memory(pid).resident_bytes, 0);
  EXPECT_LT(process_memory(pid).resident_bytes, physical_memory_bytes());

  child.kill();
  EXPECT_EQ(title_of(pid), "");
  EXPECT_FALSE(process_stats(pid));
  EXPECT_FALSE(process_user(pid));
  EXPECT_FALSE(process_memory(pid).resident_bytes);
}

TEST(Process, IsReportedAsSleepingWhileItWaitsForASignal) {
  const ChildProcess child = start_idle_child();
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (stats_of(child.pid()).state != 'S' && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
  EXPECT_EQ(stats_of(child.pid()).state, 'S');
}

TEST(Process, OfTheSameUserIsNotRestricted) { EXPECT_FALSE(stats_of(own_pid()).is_restricted); }

TEST(Process, OwnCpuTimeAgreesWithTheProcessStats) {
  constexpr double kToleranceSeconds = 0.05;
  const auto end_of_busy_loop = own_cpu_time() + 100ms;
  while (own_cpu_time() < end_of_busy_loop) {
  }
  const std::chrono::duration<double> cpu_time = own_cpu_time();
  EXPECT_NEAR(stats_of(own_pid()).cpu_seconds, cpu_time.count(), kToleranceSeconds);
}

// ---- The signal that asks a backend whether it has a buffer pinned ----

volatile sig_atomic_t has_handler_run;

void handler_that_changes_errno() {
  errno = EINVAL;
  has_handler_run = 1;
}

// The next two tests install the handler in a child, because a handler cannot be removed again.
TEST(PinSignal, HandlerRunsWithoutChangingErrno) {
  EXPECT_TRUE(succeeds_in_child([] {
    if (!install_pin_signal_handler(handler_that_changes_errno)) return false;
    errno = 0;
    send_pin_signal(own_pid());
    while (has_handler_run == 0) {
    }
    return errno == 0;
  }));
}

TEST(PinSignal, SecondHandlerIsRefused) {
  EXPECT_TRUE(succeeds_in_child([] {
    if (!install_pin_signal_handler(handler_that_changes_errno)) return false;
    return !install_pin_signal_handler(handler_that_changes_errno);
  }));
}

TEST(PinSignal, DoesNotKillAProcessWithoutAHandler) {
  constexpr char kZombieState = 'Z';
  const ChildProcess child = start_idle_child();
  EXPECT_TRUE(send_pin_signal(child.pid()));
  // A signal that is fatal would need some time to take effect.
  std::this_thread::sleep_for(20ms);
  EXPECT_NE(stats_of(child.pid()).state, kZombieState);
}

// kill() would send the signal to the whole process group.
TEST(PinSignal, IsNotSentToPidZero) { EXPECT_FALSE(send_pin_signal(0)); }

// ---- The machine and its users ----

TEST(Machine, BootTimePlusUptimeIsTheCurrentTime) {
  constexpr double kToleranceSeconds = 60;
  const double computed_time = static_cast<double>(boot_time()) + seconds_since_boot();
  EXPECT_NEAR(computed_time, static_cast<double>(time(nullptr)), kToleranceSeconds);
}

TEST(User, IsFoundByItsName) {
  const char* name = user_name(own_user());
  if (name == nullptr) GTEST_SKIP() << "the current user has no name";
  // The name is copied, because the next lookup overwrites it.
  EXPECT_EQ(find_user(std::string(name).c_str()), own_user());
}

TEST(User, UnknownNameIsNotFound) { EXPECT_EQ(find_user("no such user"), std::nullopt); }

// ---- Files ----

FileInfo file_info_of(const fs::path& path) { return stat_file(path.string().c_str()).value_or(FileInfo{}); }

fs::path temporary_file_path() {
  return fs::temp_directory_path() / ("fastpaths_test." + std::to_string(own_pid()));
}

constexpr fs::perms kOwnerOnly = fs::perms::owner_read | fs::perms::owner_write;

TEST(File, DirectoryIsIdentifiedRegardlessOfHowItsPathIsSpelled) {
  const FileInfo by_relative_path = file_info_of("./");
  const FileInfo by_absolute_path = file_info_of(fs::current_path());
  EXPECT_EQ(by_relative_path.device, by_absolute_path.device);
  EXPECT_EQ(by_relative_path.inode, by_absolute_path.inode);
  EXPECT_TRUE(by_relative_path.is_directory);
  EXPECT_TRUE(by_absolute_path.is_directory);
}

TEST(File, DirectoryIsDistinguishedFromItsParent) {
  EXPECT_FALSE(file_info_of(".").is_same_file(file_info_of("..")));
}

TEST(File, MissingPathHasNoFileInfo) { EXPECT_FALSE(stat_file("no such directory")); }

// library_path() returns the file that an address was loaded from, which here is the test program.
TEST(File, LibraryPathOfAGlobalVariableIsARegularFile) {
  const fs::path program = library_path(&kSystemTerms);  // any global variable would do
  EXPECT_TRUE(fs::is_regular_file(program));
  EXPECT_FALSE(file_info_of(program).is_directory);
}

TEST(File, IsLockedByOnlyOneProcessAtATime) {
  const fs::path path = temporary_file_path();
  const auto lock = [&] { return lock_file(path.string().c_str()); };
  const auto lock_fails_with_ewouldblock = [&] { return !lock() && errno == EWOULDBLOCK; };

  ChildProcess lock_holder(lock);
  EXPECT_TRUE(lock_holder.succeeded());
  EXPECT_EQ(fs::status(path).permissions(), kOwnerOnly);
  EXPECT_TRUE(succeeds_in_child(lock_fails_with_ewouldblock));
  lock_holder.kill();
  EXPECT_TRUE(succeeds_in_child(lock));
  fs::remove(path);
}

TEST(File, PrivateFileIsAccessibleOnlyToItsOwner) {
  const fs::path path = temporary_file_path();
  EXPECT_TRUE(create_private_file(path.string().c_str()));
  EXPECT_EQ(fs::status(path).permissions(), kOwnerOnly);
  fs::remove(path);
}

TEST(File, CreatingAPrivateFileAgainFailsWithEexist) {
  const fs::path path = temporary_file_path();
  ASSERT_TRUE(create_private_file(path.string().c_str()));
  EXPECT_FALSE(create_private_file(path.string().c_str()));
  EXPECT_EQ(errno, EEXIST);
  fs::remove(path);
}

// ---- Waiting for a key press or a timeout ----

TEST(WaitForUser, SleepsUntilTheTimeoutIfNothingHappens) {
  constexpr auto kTimeout = 20ms;
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(wait_for_user(kTimeout, /*wake_on_key=*/false), WakeReason::kTimedOut);
  EXPECT_GE(std::chrono::steady_clock::now() - start, kTimeout);
}

}  // namespace
}  // namespace fastpaths::platform

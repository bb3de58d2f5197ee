// Contains the main loop of --record, which copies a server's activity history from its board (the
// extension's shared memory segment) to an SQLite file. The loop finds the server, and decides when to copy,
// when to wait and when to give up. RecordingWriter does the copying.
#include "cli/history/recorder.h"

#include <csignal>
#include <thread>

#include "cli/history/recording_writer.h"
#include "cli/source/board_file.h"
#include "cli/source/discovery.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(250);
constexpr int64_t kPollsInTenSeconds = std::chrono::seconds(10) / kPollInterval;

volatile sig_atomic_t is_stop_requested;

void on_stop_signal(int /*signal*/) { is_stop_requested = 1; }

RecordingLimits parse_limits(const Options& options) {
  constexpr int64_t kMegabyte = 1 << 20;
  if (options.max_size && *options.max_size < kMegabyte) throw Failure("--max-size must be at least 1MB");
  RecordingLimits limits;
  limits.max_bytes = options.max_size;
  if (options.keep.empty()) return limits;

  const ParsedDuration keep = parse_duration(options.keep);
  if (!keep.micros || *keep.micros < kMicrosPerSecond)
    throw Failure("cannot read --keep \"{}\": {}", options.keep,
                  keep.error_detail.empty() ? "write it as 7d, 12h or 30min" : keep.error_detail);
  limits.keep_seconds = *keep.micros / kMicrosPerSecond;
  return limits;
}

// Returns the board of the running server, or else the history that the server has left behind. If there is
// neither, it returns null so that the recorder waits for the server. With --once, it throws instead.
std::unique_ptr<BlockHistorySource> find_first_source(const Options& options) {
  if (options.once) return find_history(options.data_directory);
  try {
    return find_running_server(options.data_directory);
  } catch (const ServerIsDown&) {
    // Without -D, find_history() could return the old board of an unrelated server that once crashed.
    if (options.data_directory.empty()) return nullptr;
  }
  try {
    return find_history(options.data_directory);
  } catch (const Failure&) {
    return nullptr;
  }
}

class Recorder {
 public:
  // `first_source` may be null.
  Recorder(const Options& options, const RecordingLimits& limits,
           std::unique_ptr<BlockHistorySource> first_source)
      : data_directory_(options.data_directory),
        writer_(options.target_file, limits, /*with_query_text=*/!options.no_query_text) {
    if (first_source) use_source(std::move(first_source));
  }

  // Copies whatever the server has sampled since the previous call. `is_exiting` is set for the last call.
  void poll(bool is_exiting) {
    writer_.check_files_not_replaced();
    if (!source_ && !is_exiting) try_to_find_server();
    if (!source_) return;

    // Check whether the server is running before copying. In the other order, the server could sample more
    // and then stop between the two steps, and we would close the source without having copied those samples.
    const bool is_server_running = source_->is_live();
    try {
      copy_new_history(/*is_last_copy=*/is_exiting || !is_server_running);
      if (!is_server_running) source_.reset();
    } catch (const BoardTruncated&) {
      // The server has restarted, and has moved the history to its new board. A later poll copies it from
      // there. If we are exiting, there is no later poll, so this is an error.
      if (is_exiting) throw;
      source_.reset();
    }
  }

 private:
  void use_source(std::unique_ptr<BlockHistorySource> source) {
    writer_.begin_source(source->server());
    if (data_directory_.empty()) data_directory_ = source->server().data_directory;
    source_ = std::move(source);
    failed_server_searches_ = 0;
    polls_without_new_samples_ = 0;
  }

  // `is_last_copy` says that the current source will not be read again.
  void copy_new_history(bool is_last_copy) {
    const bool has_new_samples = writer_.is_behind(*source_);
    if (has_new_samples || is_last_copy) writer_.copy_from(*source_);
    if (is_last_copy) {
      for (const std::string& warning : source_->warnings()) print_warning(warning);
    }

    if (has_new_samples) {
      if (polls_without_new_samples_ >= kPollsInTenSeconds) print_warning("the server is sampling again");
      polls_without_new_samples_ = 0;
    } else {
      ++polls_without_new_samples_;
      if (polls_without_new_samples_ == kPollsInTenSeconds)
        print_warning("waiting for the server's collector, which has sampled nothing for 10 seconds");
    }
  }

  // Sets source_ if the server is running.
  void try_to_find_server() {
    std::unique_ptr<LiveBoard> board;
    try {
      board = find_running_server(data_directory_);
    } catch (const ServerIsDown& failure) {
      failed_server_searches_ = 0;
      if (!is_waiting_for_server_) print_warning(fmt::format("waiting for the server: {}", failure.what()));
      is_waiting_for_server_ = true;
      return;
    } catch (const LayoutMismatch&) {
      // The server runs another version of the extension, so trying again cannot help.
      throw;
    } catch (const Failure&) {
      // A board can be briefly unusable while the server starts or stops, so only a lasting error is fatal.
      ++failed_server_searches_;
      if (failed_server_searches_ >= kPollsInTenSeconds) throw;
      return;
    }
    use_source(std::move(board));
    if (is_waiting_for_server_) print_warning("the server is back");
    is_waiting_for_server_ = false;
  }

  std::string data_directory_;  // from -D, or else from the first server that was found
  RecordingWriter writer_;
  std::unique_ptr<BlockHistorySource> source_;  // null while the recorder is looking for the server
  bool is_waiting_for_server_ = false;          // the user has been told that the server is down
  int64_t failed_server_searches_ = 0;          // consecutive errors other than ServerIsDown
  int64_t polls_without_new_samples_ = 0;
};

}  // namespace

void run_recorder(const Options& options) {
  const RecordingLimits limits = parse_limits(options);
  std::signal(SIGINT, on_stop_signal);
  std::signal(SIGTERM, on_stop_signal);
  platform::ignore_file_size_signal();

  Recorder recorder(options, limits, find_first_source(options));
  while (!options.once && is_stop_requested == 0) {
    recorder.poll(/*is_exiting=*/false);
    std::this_thread::sleep_for(kPollInterval);
  }
  recorder.poll(/*is_exiting=*/true);
}

}  // namespace fastpaths

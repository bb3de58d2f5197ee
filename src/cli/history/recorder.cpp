// Implements recorder.h: the loop that finds the server and decides when to copy, to wait and to give up.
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

// A board can be unusable for a moment while the server starts or stops. Ten seconds are no such moment.
constexpr int kPatiencePolls = 40;

volatile sig_atomic_t is_interrupted;

RecordingLimits limits_of(const Options& options) {
  constexpr int64_t kLeastSize = 1 << 20;
  RecordingLimits limits{std::nullopt, options.max_size};
  if (options.max_size.value_or(kLeastSize) < kLeastSize) throw Failure("--max-size must be at least 1MB");
  if (options.keep.empty()) return limits;
  const ParsedDuration keep = parse_duration(options.keep);
  if (keep.micros.value_or(0) < kMicrosPerSecond)
    throw Failure("cannot read --keep \"{}\": {}", options.keep,
                  keep.error_detail.empty() ? "write it as 7d, 12h or 30min" : keep.error_detail);
  limits.keep_seconds = *keep.micros / kMicrosPerSecond;
  return limits;
}

class Recorder {
 public:
  // `first` is null if the server is down and has left no past.
  Recorder(const Options& options, const RecordingLimits& limits, std::unique_ptr<BlockHistorySource> first)
      : data_directory_(options.data_directory),
        writer_(options.target_file, limits, !options.no_query_text) {
    if (first) follow(std::move(first));
  }

  void poll(bool is_last) {
    writer_.check_files();
    if (!source_ && !is_last) look_for_server();
    if (!source_) return;
    // This is asked before the copy, so that the copy has all that a server did before it went down.
    const bool is_running = source_->is_live();
    try {
      copy(is_last || !is_running);
      if (is_running) return;
    } catch (const BoardTruncated&) {
      // The server has restarted, and its new board has all that this one had.
      if (is_last) throw;
    }
    source_.reset();
  }

 private:
  void follow(std::unique_ptr<BlockHistorySource> source) {
    writer_.begin_source(source->server());
    if (data_directory_.empty()) data_directory_ = source->server().data_directory;
    source_ = std::move(source);
    failed_polls_ = 0;
    polls_without_frame_ = 0;
  }

  void copy(bool is_final) {
    const bool is_behind = writer_.is_behind(*source_);
    if (is_behind || is_final) writer_.copy_from(*source_);
    if (is_final)
      for (const std::string& warning : source_->warnings()) print_warning(warning);
    if (is_behind && polls_without_frame_ >= kPatiencePolls) print_warning("the server is sampling again");
    polls_without_frame_ = is_behind ? 0 : polls_without_frame_ + 1;
    if (polls_without_frame_ == kPatiencePolls)
      print_warning("waiting for the server's collector, which has sampled nothing for 10 seconds");
  }

  void look_for_server() {
    std::unique_ptr<LiveBoard> found;
    try {
      found = find_running_server(data_directory_);
    } catch (const ServerIsDown& failure) {
      failed_polls_ = 0;
      if (!is_waiting_) print_warning(fmt::format("waiting for the server: {}", failure.what()));
      is_waiting_ = true;
      return;
    } catch (const LayoutMismatch&) {
      throw;
    } catch (const Failure&) {
      if (++failed_polls_ >= kPatiencePolls) throw;
      return;
    }
    follow(std::move(found));
    if (is_waiting_) print_warning("the server is back");
    is_waiting_ = false;
  }

  std::string data_directory_;
  RecordingWriter writer_;
  std::unique_ptr<BlockHistorySource> source_;
  bool is_waiting_ = false;
  int failed_polls_ = 0;
  int64_t polls_without_frame_ = 0;
};

// Null if the server is down and has left no past that can be read. Only --once needs one.
std::unique_ptr<BlockHistorySource> find_first_source(const Options& options) {
  if (options.once) return find_history(options.data_directory);
  try {
    return find_running_server(options.data_directory);
  } catch (const ServerIsDown&) {
    // Without -D, the board of any server that has ever crashed might be taken for the one that is meant.
    if (options.data_directory.empty()) return nullptr;
  }
  try {
    return find_history(options.data_directory);
  } catch (const Failure&) {
    return nullptr;
  }
}

}  // namespace

void run_recorder(const Options& options) {
  const RecordingLimits limits = limits_of(options);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int /*signal*/) { is_interrupted = 1; });
  platform::survive_file_size_limit();
  Recorder recorder(options, limits, find_first_source(options));
  while (!options.once && is_interrupted == 0) {
    recorder.poll(false);
    std::this_thread::sleep_for(kPollInterval);
  }
  recorder.poll(true);
}

}  // namespace fastpaths

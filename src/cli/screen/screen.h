// Declares the interactive screen of --watch. From top to bottom, it has a header, one of four views, and two
// lines that name the keys. screen.cpp reads and lays out what it shows, and screen_keys.cpp handles the
// keys.
#pragma once

#include "cli/screen/process_view.h"
#include "cli/screen/signals.h"

namespace fastpaths {

class Screen {
 public:
  // `time` is the second of the history at which the screen starts, or nullopt for the present.
  Screen(const WatchedServers& servers, const Options& options, std::optional<Timestamp> time);

  // Is called at each interval. Reads the present again, unless the screen is paused or in the history.
  void refresh();

  // Returns false if the user quits.
  bool handle_key(int key);

  // Whether a following key must see the result of this one. Steps through the history can be added up
  // instead.
  static bool needs_render_after(int key) { return seconds_of_step(key) == 0; }

  // Returns exactly `height` lines, unless that is too few for any view.
  ScreenLines render(size_t width, size_t height);

 private:
  enum class View { kProcesses, kBlockers, kTop, kFindings };

  // What covers the view, or takes the keys.
  enum class Mode { kView, kDetails, kHelp, kQuestion, kTypingFilter, kTypingTime };

  // ---- screen.cpp ----

  void read_snapshot();
  void read_details();
  void read_texts();
  void lay_out_view();
  ScreenLines render_view(size_t height);
  ScreenLines render_page(const ScreenLines& lines, size_t height);
  ScreenLines render_footer() const;
  std::string describe_position() const;

  // ---- screen_keys.cpp ----

  static int64_t seconds_of_step(int key);
  void handle_view_key(int key);
  void handle_process_key(int key);
  void handle_time_key(int key);
  void handle_typed_key(int key);
  bool try_scrolling(int key, size_t& position, size_t count) const;
  void move_in_view(int key);
  void step_through_history(int64_t seconds);
  void go_to_typed_time();
  void go_to(std::optional<Timestamp> time);
  void ask_before_signal(platform::Interruption interruption);
  const ProcessRow* find_selected_process() const;

  const WatchedServers& servers_;
  const Options& options_;
  UsageMeter meter_;

  // ---- What the user has chosen ----

  View view_;
  Mode mode_ = Mode::kView;
  std::optional<Timestamp> past_time_;  // nullopt in the present
  bool is_paused_ = false;
  ProcessView process_view_;
  size_t top_grouping_ = 0;
  std::string typed_time_;
  std::optional<SignalRequest> question_;
  std::string message_;  // is shown until the next key

  // The selection stays with its process when the rows are reordered. Zero means the row at `selected_row_`.
  int32_t selected_pid_ = 0;
  size_t selected_row_ = 0;
  size_t first_line_ = 0;       // how far the view is scrolled
  size_t first_page_line_ = 0;  // how far the details or the help are scrolled

  // ---- What has been read ----

  bool is_snapshot_stale_ = true;
  Snapshot snapshot_;
  std::string problem_;  // says why there is no snapshot, or is empty

  // These take longer to read, so they are not read again for every snapshot of the present.
  Timestamp texts_read_at_ = 0;  // zero if they must be read again
  SnapshotFindings findings_;
  std::string top_text_;

  // The process whose details are shown. If it exits, its last row and titles stay on the screen.
  std::optional<ProcessRow> detail_row_;
  std::vector<TimedTitle> detail_titles_;
  bool has_detail_process_gone_ = false;

  // ---- The latest layout ----

  size_t width_ = 0;
  size_t view_height_ = 1;
  size_t page_line_count_ = 0;
  ViewLines view_lines_;
};

}  // namespace fastpaths

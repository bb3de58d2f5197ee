// Declares the interactive screen of --watch. It has two views: a summary with the list of processes, and the
// details of one process.
#pragma once

#include "cli/ps/kernel_stats.h"
#include "cli/ps/listing.h"
#include "cli/screen/screen_text.h"

namespace fastpaths {

class Screen {
 public:
  // The constructor puts the terminal into curses mode, and the destructor restores it.
  Screen(const LiveBoards& boards, ListingOptions listing);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  // Reads the processes and the statistics again.
  void update();

  // Called instead of update() while a server is stopping, or restarting after a crash.
  void show_server_unavailable();

  // Handles all the keys that have been pressed, without waiting for more. Returns false if the user quits.
  bool read_keys();

  // The functions above only change the state. This one draws it on the terminal.
  void draw();

 private:
  void update_detail_view();
  void filter_and_sort();

  void handle_filter_key(int key);
  void handle_detail_key(int key);
  void handle_list_key(int key);
  void open_detail_view(const ProcessRow& row);
  void sort_by_adjacent_column(int step);

  void draw_summary() const;
  void draw_list_view();
  std::string list_status_line(int first_row, int end_row) const;
  void draw_detail_view();

  const LiveBoards& boards_;
  ListingOptions listing_;  // always has at least one field and one sort key
  bool input_is_terminal_;  // if false, no keys are read
  Summary summary_;
  CpuMeter meter_;

  std::vector<ProcessRow> all_rows_;
  std::vector<ProcessRow> listed_rows_;  // all_rows_ after filtering and sorting
  int selected_row_ = 0;                 // an index into listed_rows_

  bool hides_idle_ = false;
  bool is_editing_filter_ = false;  // keys are added to the filter, instead of being commands
  std::string filter_;

  // The process in the detail view, or nullopt in the list view. If the process exits, its last row and
  // process titles stay on the screen.
  std::optional<ProcessRow> detail_row_;
  std::vector<TimedTitle> detail_titles_;
  bool detail_process_has_exited_ = false;
  int detail_first_line_ = 0;  // how far the detail view is scrolled
};

}  // namespace fastpaths

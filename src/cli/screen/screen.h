// The live screen of --watch.
#pragma once

#include "cli/ps/kernel_stats.h"
#include "cli/ps/listing.h"
#include "cli/screen/screen_text.h"

namespace fastpaths {

// Has the terminal for as long as it lives.
class Screen {
 public:
  Screen(const LiveBoards& boards, ListingOptions listing);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void update();
  void show_server_unavailable();

  // False when the user wants to leave.
  bool read_keys();

  void draw();

 private:
  void edit_filter(int key);
  void handle_key(int key);
  void sort_by_adjacent_column(int step);
  void filter_and_sort();
  void draw_list();
  void draw_process(const ProcessRow& row);

  const LiveBoards& boards_;
  ListingOptions listing_;
  bool reads_keys_;
  Summary summary_;
  CpuMeter meter_;
  std::vector<ProcessRow> all_rows_;
  std::vector<ProcessRow> rows_;  // those that are shown, in order
  int selected_ = 0;

  bool hides_idle_ = false;
  bool edits_filter_ = false;
  std::string filter_;

  // The one process that is shown in full, as it was last seen.
  std::optional<ProcessRow> detail_row_;
  std::vector<TimedTitle> detail_titles_;
  bool detail_process_has_exited_ = false;
  int detail_first_line_ = 0;
};

}  // namespace fastpaths

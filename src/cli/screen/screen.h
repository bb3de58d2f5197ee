// The live screen of --watch.
#pragma once

#include "cli/ps/cpu_meter.h"
#include "cli/ps/listing.h"
#include "cli/screen/screen_text.h"

namespace fastpaths {

// Has the terminal for as long as it lives.
class Screen {
 public:
  Screen(const Sources& sources, Listing listing);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void sample();
  void lose_sight();

  // False when the user wants to leave.
  bool read_keys();

  void draw();

 private:
  void edit_filter(int key);
  void press(int key);
  void sort_by_neighbour(int step);
  void arrange();
  void draw_list();
  void draw_process(const Row& row);

  const Sources& sources_;
  Listing listing_;
  bool reads_keys_;
  Summary summary_;
  CpuMeter meter_;
  std::vector<Row> all_rows_;
  std::vector<Row> rows_;  // those that are shown, in order
  int selected_ = 0;

  bool hides_idle_ = false;
  bool edits_filter_ = false;
  std::string filter_;

  // The one process that is shown in full, as it was last seen.
  std::optional<Row> opened_;
  std::vector<TimedTitle> opened_titles_;
  bool opened_is_gone_ = false;
  int first_line_ = 0;
};

}  // namespace fastpaths

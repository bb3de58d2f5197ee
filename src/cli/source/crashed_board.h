// What a board that was kept after a crash tells.
#pragma once

#include "cli/source/row.h"

namespace fastpaths {

struct Crash {
  const Server* server;
  Timestamp at;
  int32_t first_to_die;  // zero if unknown
  std::string cause;
  std::vector<Row> rows;  // the children of the postmaster, by pid
};

Crash read_crash(const Server& server);

// Lines that say when it was, and who died first.
std::string describe_crash(const Crash& crash);

}  // namespace fastpaths

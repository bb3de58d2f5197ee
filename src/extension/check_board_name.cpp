// Says so in the log, once, if the board's name has been removed.
#include "extension/core/task.h"

namespace fastpaths {
namespace {

void check_board_name(CollectorCycle& /*round*/) { check_board_file(); }

}  // namespace

using namespace std::chrono_literals;
const Task kCheckBoardNameTask{"check the name of the board", 1s, 10ms, check_board_name};

}  // namespace fastpaths

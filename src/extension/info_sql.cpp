// Implements the SQL functions about the extension as a whole. pg_fast_info shows whether its parts are
// working, and pg_fast_reset() resets all its statistics.
//
// The parts are the board (our shared memory segment), the collector (our sampling background worker), and
// the two taps (our callbacks that observe lock requests and buffer pins).
#include "board/statistics.h"
#include "extension/board_lifecycle.h"
#include "extension/core/sql_function.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_info_v1) {
  Rows rows(fcinfo);
  const GlobalState& global = board.global_state();
  const int32_t collector_pid = global.collector_pid.get();
  rows.text(PG_FASTPATHS_VERSION);
  rows.boolean(board.lock_tap_works());
  rows.boolean(board.pin_tap_works());
  rows.text(current_board_name());
  rows.bigint(Board::bytes_for(board.sizes()));
  rows.integer(collector_pid, /*has_value=*/collector_pid != 0);
  rows.timestamp(global.heartbeat.get());
  rows.bigint(total_counts_since_reset(board)[kDroppedSpikes], /*has_value=*/board.lock_tap_works());
  rows.timestamp(global.stats_reset.get());
  rows.bigint(global.unattributed_overflows.get(board.epoch()), /*has_value=*/board.lock_tap_works());
  rows.emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_reset_v1) {
  (void)fcinfo;
  const Timestamp now = GetCurrentTimestamp();
  reset_statistics(board, now);
  PG_RETURN_TIMESTAMPTZ(now);
}

}  // namespace fastpaths

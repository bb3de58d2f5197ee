// pg_fast_info and pg_fast_reset().
#include "board/statistics.h"
#include "extension/board_lifecycle.h"
#include "extension/core/sql_function.h"

namespace fastpaths {

SQL_FUNCTION(pg_fast_info_v1) {
  Rows rows(fcinfo);
  const GlobalState& shared = board.shared();
  const int32_t collector = shared.collector_pid.get();
  rows.text(PG_FASTPATHS_VERSION).boolean(board.lock_tap_works()).boolean(board.pin_tap_works());
  rows.text(board_file()).bigint(Board::bytes_for(board.sizes()));
  rows.integer(collector, collector != 0).timestamp(shared.heartbeat.get());
  rows.bigint(total_counts(board)[kDroppedSpikes], board.lock_tap_works())
      .timestamp(shared.stats_reset.get());
  rows.bigint(shared.unattributed.get(board.epoch()), board.lock_tap_works()).emit();
  return Rows::done();
}

SQL_FUNCTION(pg_fast_reset_v1) {
  (void)fcinfo;
  const Timestamp now = GetCurrentTimestamp();
  reset_statistics(board, now);
  PG_RETURN_TIMESTAMPTZ(now);
}

}  // namespace fastpaths

// Completes a query string that pg_stat_activity has truncated.
//
// The server keeps only track_activity_query_size bytes, which for the statements of an ORM often end before
// FROM. So a client backend copies such a string to the board (our shared memory segment), up to
// pg_fastpaths.max_query_length. The backend erases the copy when it exits. The collector erases all copies
// while pg_fastpaths.track_query_text is off.
#pragma once

#include "board/board.h"

namespace fastpaths {

// `beginning` is the query string from pg_stat_activity, and `header` says whose it is and when it arrived.
// Returns a longer form of that string in `buffer`, which must have sizes().long_query_bytes, or else an
// empty text. This must not be called for the board of a crashed server.
inline std::string_view read_long_query(const Board& board, uint32_t proc_number, CurrentQueryHeader header,
                                        std::string_view beginning, char* buffer) {
  // The beginning may have lost part of a multibyte character.
  constexpr size_t kMaxCharacterBytes = 4;
  const std::optional<TextSeqlock<CurrentQueryHeader>> cell = board.long_query(proc_number);
  if (!cell || beginning.size() + kMaxCharacterBytes <= board.sizes().query_bytes) return {};

  CurrentQueryHeader stored_header{};
  const std::string_view text = cell->load(stored_header, buffer);
  const bool is_same_string =
      stored_header.pid == header.pid && stored_header.start == header.start && starts_with(text, beginning);
  const bool is_being_erased = text.find('\0') != std::string_view::npos;
  return is_same_string && !is_being_erased ? text : std::string_view();
}

}  // namespace fastpaths

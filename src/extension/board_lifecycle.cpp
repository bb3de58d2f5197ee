// Creates and removes the board, our shared memory segment. The postmaster runs make_board() whenever it
// creates the server's shared memory, and release_board() whenever it gives that memory up. During a crash
// restart it runs release_board() and then make_board().
//
// Each new board inherits the activity history, our stored samples of earlier activity, from an old board or
// from the saved file. The segment has a name, by which the pg_fastps program finds it.
#include "extension/board_lifecycle.h"

#include "events/server/shutdown_events.h"
#include "extension/core/settings.h"
#include "extension/core/sql_function.h"
#include "extension/crashed_board.h"
#include "extension/postmaster_log.h"
#include "history/server/persistence.h"
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

using platform::kSystemTerms;
using platform::SegmentHandle;

shmem_startup_hook_type prev_shmem_startup_hook;

BoardNames board_names;

// Distinguishes the board's segment from any other segment that later gets the same name. It is zero if the
// board has no name.
uint64_t segment_identity;

// The segment that the postmaster created last. A reader tests whether a segment is still held open by its
// creator, to learn whether the postmaster is alive. So during a crash restart, the old segment stays open
// until the new board is ready.
SegmentHandle held_segment = SegmentHandle::kNone;

// Between release_board() and make_board(), this is the board from before the crash. It stays mapped so that
// its activity history can be copied.
Board previous_board;

// True if the board has inherited a history that must be saved even if the server does not come up. This is
// set after a crash restart. It is also set if the previous postmaster was killed before any client had
// connected: the board of such a postmaster is removed, so the new board has the only copy of its history.
bool has_unsaved_history;

// This is false in single-user mode and during pg_upgrade. The board is then anonymous memory, and the
// activity history is neither loaded nor saved.
bool is_ordinary_server() { return IsPostmasterEnvironment && !IsBinaryUpgrade; }

// Sets board_names, and returns the data directory from which they are derived. On failure, errno is set.
std::optional<platform::FileInfo> derive_board_names() {
  const auto data_directory = platform::stat_file(DataDir);
  if (!data_directory) return std::nullopt;
  board_names.live = board_name(*data_directory);
  board_names.crash = board_name(*data_directory, kCrashSuffix);
  return data_directory;
}

// The detail of a warning that the board has no name.
const char* consequence_of_missing_name() {
  if (kChildrenAreForked)
    return "The SQL functions work, but pg_fastps will not find this server until it is restarted.";
  return "New processes are not counted, and pg_fastps will not find this server until it is restarted.";
}

// ---- Releasing a board ----

// Returns false if the activity history has not been saved, and would be lost with the board.
bool save_history_at_exit(bool is_failed_start) {
  if (!is_failed_start) return save_history(board);

  // With pg_fastpaths.save off, save_history() would remove the saved file. A failed start must not do that,
  // because its settings may be wrong.
  if (!settings.save) return !has_unsaved_history;

  // The file is rewritten only if the board has inherited unsaved history, or if our collector worker has
  // begun to sample.
  const bool has_something_to_add = has_unsaved_history || board.global_state().had_collector.get() != 0;
  if (!has_something_to_add) return true;
  return save_history(board);
}

// If the activity history could not be saved, as on a full disk, the next start can still load it from this
// board. This marks the board so that it is kept like a crashed board, although pg_fastps --crash will not
// show it.
void keep_board_for_its_history() {
  wipe_last_queries(board);
  board.global_state().is_kept_for_history.set(1);
}

// Saves the activity history, and then removes the board or keeps it under the crash name. The postmaster
// passes code 0 after any requested shutdown, even an immediate one. It passes 1 after a crash or a failed
// start, whether or not it will restart.
void release_board(int code, Datum /*unused*/) {
  // In single-user mode, this process still needs the board to record its own exit.
  if (!IsPostmasterEnvironment) return;

  const bool is_clean_stop = code == 0;
  board.global_state().ended_at.set(GetCurrentTimestamp());
  if (!is_clean_stop && settings.track_query_text) record_last_queries(board);
  const bool is_failed_start = !is_clean_stop && board.global_state().has_accepted_connection.get() == 0;
  if (is_clean_stop) add_stop_event(board, requested_shutdown());
  if (!is_clean_stop && !is_failed_start) add_crash_event(board);

  // A crash restart need not save the history, because the next board inherits it.
  const bool should_save_history = proc_exit_inprogress && is_ordinary_server();
  bool save_has_failed = false;
  if (should_save_history) save_has_failed = !save_history_at_exit(is_failed_start);

  // If a server that had come up crashes, its board is kept whether or not the history was saved. After a
  // clean stop or a failed start, the board is kept only to rescue an unsaved history. A failed start needs
  // no rescue if the board of an earlier crash still has that history, and must not replace that board.
  if (save_has_failed && is_clean_stop) keep_board_for_its_history();
  if (save_has_failed && is_failed_start && !has_crashed_board_with_history(board_names))
    keep_board_for_its_history();

  previous_board = board;
  board = {};

  const bool still_has_name = current_board_name() != nullptr;
  const bool was_created_with_name = segment_identity != 0;
  if (is_clean_stop && !save_has_failed) {
    if (still_has_name) platform::remove_segment(board_names.live.data());
    // A clean stop also removes the board of any earlier crash.
    if (was_created_with_name) platform::remove_segment(board_names.crash.data());
  } else if (still_has_name) {
    retire_board(held_segment, board_names);  // renames it to board_names.crash, if it is worth keeping
  }
  segment_identity = 0;
}

// ---- Making a board ----

int64_t read_integer_setting(const char* name) {
  return pg_strtoint64(GetConfigOption(name, /*missing_ok=*/false, /*restrict_privileged=*/false));
}

BoardHeader make_board_header() {
  BoardHeader header{};
  header.postmaster_pid = MyProcPid;
  if (const auto stats = platform::process_stats(MyProcPid)) header.postmaster_start_id = stats->start_id;
  header.system_identifier = GetSystemIdentifier();

  header.sizes.backend_entries = proc_count();
  // Despite its name, history_size is the number of process titles. past_size sizes the activity history.
  header.sizes.titles_per_backend = settings.history_size;
  header.sizes.relations = settings.max_relations;
  header.sizes.queries = settings.max_queries;
  // track_activity_query_size includes the terminating NUL.
  header.sizes.query_bytes = std::min(settings.max_query_length, pgstat_track_activity_query_size - 1);
  if (settings.max_query_length >= pgstat_track_activity_query_size) {
    // The client backends have the first PGPROCs.
    header.sizes.long_queries = MaxConnections;
    header.sizes.long_query_bytes = settings.max_query_length;
  }
  constexpr size_t kKilobytesPerBlock = kBlockSize / 1024;
  header.sizes.history_blocks = settings.past_size / kKilobytesPerBlock;

  header.lock_settings = read_lock_settings();
  header.size_index = header.lock_settings.size_index;
  header.port = PostPortNumber;
  header.max_connections = MaxConnections;
  header.reserved_connections = reserved_connections();
  header.lock_capacity = uint64_t{max_lock_holders()} * max_locks_per_xact;
  constexpr int64_t kBytesPerMegabyte = 1 << 20;
  header.shared_memory_bytes = read_integer_setting("shared_memory_size") * kBytesPerMegabyte;
  header.huge_pages_needed = read_integer_setting("shared_memory_size_in_huge_pages");
  header.are_huge_pages_off = huge_pages == HUGE_PAGES_OFF ? 1 : 0;
  header.counts_refused_connections = kChildrenAreForked ? 1 : 0;
  header.cluster_name.assign(cluster_name);
  std::array<char, MAXPGPATH> path_buffer{};
  header.data_directory.assign(platform::path_for_pg_fastps(DataDir, path_buffer.data(), path_buffer.size()));
  return header;
}

// Creates the named segment and maps it. Returns null, with errno set, on failure.
void* map_named_segment(size_t bytes, const platform::FileInfo& data_directory) {
  const bool is_first_segment = held_segment == SegmentHandle::kNone;
  if (is_first_segment && !clean_up_old_boards(board_names)) return nullptr;

  // The board is readable by the data directory's group if the server's own files are.
  std::optional<platform::GroupId> reading_group;
  if (pg_file_create_mode == PG_FILE_MODE_GROUP) reading_group = data_directory.group;
  const SegmentHandle segment = platform::create_segment(board_names.live.data(), bytes, reading_group);
  if (segment == SegmentHandle::kNone) return nullptr;

  const auto info = platform::examine_segment(segment);
  void* memory = info ? platform::map_segment(segment, bytes, platform::Access::kWrite) : nullptr;
  if (memory == nullptr) {
    const int saved_errno = errno;
    platform::close_segment(segment);
    platform::remove_segment(board_names.live.data());
    errno = saved_errno;
    return nullptr;
  }
  segment_identity = info->identity;
  held_segment = segment;
  return memory;
}

// Maps a named segment if possible, and anonymous memory otherwise. The name is derived from the data
// directory, so without `data_directory` the memory is always anonymous.
void* map_board_memory(size_t bytes, const std::optional<platform::FileInfo>& data_directory) {
  void* memory = data_directory ? map_named_segment(bytes, *data_directory) : nullptr;
  if (memory != nullptr) return memory;

  const int saved_errno = errno;
  if (is_ordinary_server()) {
    ereport(WARNING,
            errmsg("pg_fastpaths could not create its board \"%s\" of %zu bytes: %s", board_names.live.data(),
                   bytes, strerror(saved_errno)),
            errdetail("%s", consequence_of_missing_name()),
            errhint("Make room in %s, and restart the server.", kSystemTerms.shared_memory));
  }
  memory = platform::map_anonymous(bytes);
  if (memory == nullptr) {
    ereport(
        FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("pg_fastpaths could not map %zu bytes", bytes),
        errhint("Lower pg_fastpaths.history_size, pg_fastpaths.max_relations or pg_fastpaths.max_queries."));
  }
  return memory;
}

// Sets `board`. Readers refuse the board until the caller marks it as ready.
void create_empty_board(const BoardHeader& header, const std::optional<platform::FileInfo>& data_directory) {
  void* memory = map_board_memory(Board::bytes_for(header.sizes), data_directory);
  board = Board::format(memory, header, GetCurrentTimestamp());
  // From PostgreSQL 19 on, we cannot install the pin tap, our callback that counts the buffer pins that do
  // not fit into a backend's PrivateRefCountArray.
  if (!kPinsCanBeTapped) board.global_state().pin_tap_failed = 1;
  board.global_state().keeps_constants.set(settings.keep_constants ? 1 : 0);
}

// Makes the postmaster's first board. Its history comes from the saved file, or from a board that an earlier
// postmaster has left behind.
void make_first_board(const BoardHeader& header, const platform::FileInfo& data_directory) {
  // A postmaster that was killed leaves its board under the live name, which the new board is about to take.
  const OldBoard left_by_kill = open_old_board(board_names.live);
  const OldBoard left_by_crash = open_old_board(board_names.crash);

  create_empty_board(header, data_directory);
  load_history(board, {left_by_kill.board, left_by_crash.board});
  if (left_by_kill.board) {
    const GlobalState& old_state = left_by_kill.board.global_state();
    has_unsaved_history = old_state.has_accepted_connection.get() == 0;
    if (old_state.ended_at.get() == 0) add_killed_postmaster_event(board, left_by_kill.board);
  }
  board.mark_as_ready();

  close_old_board(left_by_kill);
  close_old_board(left_by_crash);
}

// Makes the board for a crash restart. Its history comes from previous_board.
void make_board_after_crash(const BoardHeader& header,
                            const std::optional<platform::FileInfo>& data_directory) {
  // The old board's statistics tables are freed first, to make room for the new board.
  const SegmentHandle old_segment = held_segment;
  if (old_segment != SegmentHandle::kNone) shrink_to_free_statistics(old_segment, previous_board);

  create_empty_board(header, data_directory);
  inherit_history(board, previous_board);
  has_unsaved_history = true;
  board.mark_as_ready();

  platform::unmap(const_cast<BoardHeader*>(&previous_board.header()),
                  Board::bytes_for(previous_board.sizes()));
  previous_board = {};
  if (old_segment == SegmentHandle::kNone) return;
  trim_retired_board(old_segment);
  // If the new board is anonymous, the old segment is still `held_segment`, and stays open.
  const bool holds_new_segment = held_segment != old_segment;
  if (holds_new_segment) platform::close_segment(old_segment);
}

void warn_if_shared_memory_is_tight() {
  // The crashed board's activity history is not counted, because it is freed as soon as the server has come
  // up.
  size_t used_bytes = Board::bytes_for(board.sizes());
  if (const auto crashed = platform::examine_segment(board_names.crash.data()))
    used_bytes += std::min<size_t>(crashed->bytes, Board::bytes_without_history(board.sizes()));

  const size_t limit_bytes = platform::shared_memory_limit();
  const bool has_limit = limit_bytes != 0;
  if (!has_limit || used_bytes <= limit_bytes / 3) return;
  ereport(WARNING,
          errmsg("pg_fastpaths uses over a third of %s: %zu of %zu kB", kSystemTerms.shared_memory,
                 used_bytes / 1024, limit_bytes / 1024),
          errdetail("Parallel queries need room there too, and fail without it."),
          errhint("Enlarge it (%s), or lower pg_fastpaths.max_relations, pg_fastpaths.past_size, "
                  "pg_fastpaths.max_queries or pg_fastpaths.history_size.",
                  kSystemTerms.how_to_enlarge));
}

void make_board() {
  const BoardHeader header = make_board_header();
  std::optional<platform::FileInfo> data_directory;
  if (is_ordinary_server()) data_directory = derive_board_names();

  const bool is_crash_restart = static_cast<bool>(previous_board);
  if (is_crash_restart) {
    make_board_after_crash(header, data_directory);
  } else if (data_directory) {
    make_first_board(header, *data_directory);
  } else {
    // This board is anonymous, and starts without an activity history.
    create_empty_board(header, /*data_directory=*/std::nullopt);
    board.mark_as_ready();
  }

  on_shmem_exit(release_board, /*arg=*/0);
  if (segment_identity != 0) warn_if_shared_memory_is_tight();
}

// With EXEC_BACKEND, a child does not inherit the mapping, and opens the board by its name. If that fails,
// `board` stays empty in this process.
void open_board_in_child() {
  if (!derive_board_names()) return;
  const SegmentHandle segment = open_own_segment(board_names.live);
  if (segment == SegmentHandle::kNone) return;
  const auto info = platform::examine_segment(segment);
  const bool is_held_by_our_postmaster = info && platform::segment_holder(segment) == postmaster_pid();
  void* memory = nullptr;
  if (is_held_by_our_postmaster)
    memory = platform::map_segment(segment, info->bytes, platform::Access::kWrite);
  platform::close_segment(segment);
  if (memory == nullptr) return;

  const Board::Defect defect = Board::open(memory, info->bytes, board);
  if (defect == Board::Defect::kNone) {
    segment_identity = info->identity;
    return;
  }
  if (defect == Board::Defect::kOtherLayout) note_library_was_replaced();
  platform::unmap(memory, info->bytes);
}

void on_shmem_startup() {
  if (prev_shmem_startup_hook != nullptr) prev_shmem_startup_hook();
  if (IsUnderPostmaster) {
    open_board_in_child();
  } else {
    make_board();
  }
}

}  // namespace

void install_board_hooks() {
  prev_shmem_startup_hook = shmem_startup_hook;
  shmem_startup_hook = on_shmem_startup;
}

const char* current_board_name() {
  if (segment_identity == 0) return nullptr;
  const auto info = platform::examine_segment(board_names.live.data());
  const bool is_our_segment = info && info->identity == segment_identity;
  return is_our_segment ? board_names.live.data() : nullptr;
}

void free_crashed_history_once_safe() {
  static bool is_done;
  if (is_done || board.global_state().has_accepted_connection.get() == 0) return;
  is_done = true;
  // A board without a name cannot be kept after a crash, so then the old copy of the history is still needed.
  if (current_board_name() == nullptr) return;
  const OldBoard crashed = open_old_board(board_names.crash);
  shrink_to_free_history(crashed);
  close_old_board(crashed);
}

void warn_if_board_was_removed() {
  const bool was_removed = segment_identity != 0 && current_board_name() == nullptr;
  if (!was_removed) return;
  segment_identity = 0;
  ereport(WARNING, errmsg("pg_fastpaths board \"%s\" has been removed", board_names.live.data()),
          errdetail("%s", consequence_of_missing_name()), errhint("%s", kSystemTerms.how_to_prevent_removal));
}

}  // namespace fastpaths

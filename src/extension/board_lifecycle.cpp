// See board_file.h.
#include "extension/board_lifecycle.h"

#include "extension/core/settings.h"
#include "extension/core/sql_function.h"
#include "extension/crashed_board.h"
#include "history/server/persistence.h"
#include "pg/compat.h"

namespace fastpaths {

namespace {

using platform::Handle;
using platform::kSystemTerms;

shmem_startup_hook_type prev_shmem_startup_hook;
BoardNames names;
uint64_t identity;  // of the board's segment; zero while the board has no name

// The postmaster's latest segment. It stays open and held through a crash, until a new one can be read, so
// that a reader can tell a restart from the postmaster's death.
Handle held = Handle::kNone;

// The board that the postmaster has left. After a crash it stays mapped until the next one has its past.
Board last_board;

// The board has inherited a history that must be saved even if the server does not come up. That is so after
// a crash, and after a postmaster was killed before any client had connected, because its board is not kept.
bool has_unsaved_history;

// Single-user mode and pg_upgrade have a board without a name, and leave the past alone.
bool is_ordinary_server() { return IsPostmasterEnvironment && !IsBinaryUpgrade; }

void unmap_board(Board& mapped) {
  platform::unmap(const_cast<Header*>(&mapped.header()), Board::bytes_for(mapped.sizes()));
  mapped = {};
}

// What is lost if the board cannot be found by its name.
const char* without_name() {
  return kChildrenAreForked
             ? "The SQL functions work, but pg_fastps will not find this server until it is restarted."
             : "New processes are not counted, and pg_fastps will not find this server until it is "
               "restarted.";
}

Header describe_server() {
  Header header{};
  header.postmaster_pid = MyProcPid;
  if (const auto figures = platform::process_stats(MyProcPid)) header.postmaster_start_id = figures->start_id;
  header.system_identifier = GetSystemIdentifier();
  header.sizes = {
      proc_count(),
      static_cast<uint32_t>(settings.history_size),
      static_cast<uint32_t>(settings.max_relations),
      static_cast<uint32_t>(settings.max_queries),
      static_cast<uint32_t>(std::min(settings.max_query_length, pgstat_track_activity_query_size - 1)),
      static_cast<uint32_t>(settings.past_size / (kBlockSize / 1024))};
  header.level = __builtin_ctz(fast_path_groups());
  header.port = PostPortNumber;
  header.max_connections = MaxConnections;
  header.reserved_connections = reserved_connections();
  header.lock_capacity = uint64_t{lock_table_shares()} * max_locks_per_xact;
  header.cluster_name.assign(cluster_name);
  std::array<char, MAXPGPATH> path{};
  header.data_directory.assign(platform::path_for_tool(DataDir, path.data(), path.size()));
  return header;
}

std::optional<platform::FileInfo> learn_names() {
  const auto directory = platform::stat_file(DataDir);
  if (directory) names = {board_name(*directory), board_name(*directory, kCrashSuffix)};
  return directory;
}

// Null, with errno set, if there is no board under the name now.
void* map_new_segment(size_t bytes, const platform::FileInfo& directory) {
  if (held == Handle::kNone && !clear_up_boards(names)) return nullptr;

  const bool group_may_read = pg_file_create_mode == PG_FILE_MODE_GROUP;
  const Handle segment = platform::create_segment(
      names.live.data(), bytes, group_may_read ? std::optional(directory.group) : std::nullopt);
  if (segment == Handle::kNone) return nullptr;
  const auto facts = platform::examine_segment(segment);
  if (void* memory = facts ? platform::map_segment(segment, bytes, platform::Access::kWrite) : nullptr) {
    identity = facts->identity;
    held = segment;
    return memory;
  }
  const int cause = errno;
  platform::close_segment(segment);
  platform::remove_segment(names.live.data());
  errno = cause;
  return nullptr;
}

void warn_if_crowding(size_t bytes) {
  // The crashed board's past is cut off as soon as the server has come up.
  if (const auto crashed = platform::examine_segment(names.crash.data()))
    bytes += std::min<size_t>(crashed->bytes, Board::bytes_without_history(board.sizes()));
  const size_t room = platform::room_for_segments();
  if (room == 0 || bytes <= room / 4) return;
  ereport(WARNING,
          errmsg("pg_fastpaths takes over a quarter of %s: %zu of %zu kB", kSystemTerms.shared_memory,
                 bytes / 1024, room / 1024),
          errdetail("Parallel queries need room there too, and fail without it."),
          errhint("Enlarge it (%s), or lower pg_fastpaths.max_relations, pg_fastpaths.past_size, "
                  "pg_fastpaths.max_queries or pg_fastpaths.history_size.",
                  kSystemTerms.for_more_room));
}

// Returns false if the past would be lost with the board. A start that fails may have mistaken settings, so
// it never removes the saved file, and it writes that file only if it has something to add.
bool save_at_exit(bool is_failed_start) {
  if (!is_failed_start) return save_history(board);
  if (!settings.save) return !has_unsaved_history;
  const bool has_something_to_add = has_unsaved_history || board.shared().had_collector.get() != 0;
  if (!has_something_to_add) return true;
  return save_history(board);
}

// The postmaster runs this with 0 after a clean or immediate stop, and with 1 after a crash or a failed
// start, whether or not it will restart.
void leave_board(int code, Datum /*unused*/) {
  if (!IsPostmasterEnvironment) return;  // a single-user backend has yet to record its own exit
  GlobalState& shared = board.shared();
  shared.ended_at.set(GetCurrentTimestamp());
  const bool has_crashed = code != 0;
  if (has_crashed && settings.track_query_text) keep_last_queries(board);

  // If the past cannot be saved, as on a full disk, the board is kept like a crashed one. That of a failed
  // start does not take the place of the crash before it, which has the same past.
  const bool is_failed_start = has_crashed && shared.accepted_connections.get() == 0;
  const bool is_unsaved = proc_exit_inprogress && is_ordinary_server() && !save_at_exit(is_failed_start);
  if (is_unsaved && (!has_crashed || (is_failed_start && !has_crashed_board_with_history(names)))) {
    wipe_last_queries(board);
    shared.is_kept_for_history.set(1);
  }
  last_board = std::exchange(board, {});

  const bool is_kept = has_crashed || is_unsaved;
  if (board_file() != nullptr && is_kept) retire_board(held, names);
  if (board_file() != nullptr) platform::remove_segment(names.live.data());
  if (identity != 0 && !is_kept) platform::remove_segment(names.crash.data());
  identity = 0;
}

// Maps memory for a board. It has no name if `directory` is empty, or if it cannot be given one.
void* map_board(size_t bytes, const std::optional<platform::FileInfo>& directory) {
  void* memory = directory ? map_new_segment(bytes, *directory) : nullptr;
  if (const int cause = errno; is_ordinary_server() && memory == nullptr)
    ereport(WARNING,
            errmsg("pg_fastpaths could not create its board \"%s\" of %zu bytes: %s", names.live.data(),
                   bytes, strerror(cause)),
            errdetail("%s", without_name()),
            errhint("Make room in %s, and restart the server.", kSystemTerms.shared_memory));
  if (memory == nullptr) memory = platform::map_unnamed(bytes);
  if (memory == nullptr)
    ereport(
        FATAL, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("pg_fastpaths could not map %zu bytes", bytes),
        errhint("Lower pg_fastpaths.history_size, pg_fastpaths.max_relations or pg_fastpaths.max_queries."));
  return memory;
}

void make_board() {
  const Header header = describe_server();
  const size_t bytes = Board::bytes_for(header.sizes);
  const auto directory = is_ordinary_server() ? learn_names() : std::nullopt;
  const Handle crashed_segment = held;
  if (crashed_segment != Handle::kNone) cut_tables_off(crashed_segment, last_board);

  // These are opened before the new board takes the name of the first.
  const bool is_first_board = directory && !last_board;
  const OldBoard left_by_kill = is_first_board ? open_old_board(names.live) : OldBoard{};
  const OldBoard left_by_crash = is_first_board ? open_old_board(names.crash) : OldBoard{};

  board = Board::format(map_board(bytes, directory), header, GetCurrentTimestamp());
  if (!kPinsCanBeTapped) board.shared().pin_tap_failed = 1;
  board.shared().keeps_constants.set(settings.keep_constants ? 1 : 0);
  if (is_first_board) load_history(board, {left_by_kill.board, left_by_crash.board});
  if (left_by_kill.board) has_unsaved_history = left_by_kill.board.shared().accepted_connections.get() == 0;
  if (last_board) {
    inherit_history(board, last_board);
    has_unsaved_history = true;
  }
  board.mark_as_ready();

  close_old_board(left_by_kill);
  close_old_board(left_by_crash);
  if (last_board) unmap_board(last_board);
  if (crashed_segment != Handle::kNone) trim_board(crashed_segment);
  if (crashed_segment != Handle::kNone && crashed_segment != held) platform::close_segment(crashed_segment);
  on_shmem_exit(leave_board, 0);
  if (identity != 0) warn_if_crowding(bytes);
}

// A child that was not forked finds the board by its name, or else goes without.
void reattach_board() {
  const Handle segment = learn_names() ? open_own_segment(names.live) : Handle::kNone;
  if (segment == Handle::kNone) return;
  const auto facts = platform::examine_segment(segment);
  const bool is_postmasters = facts && platform::segment_holder(segment) == postmaster_pid();
  void* memory =
      is_postmasters ? platform::map_segment(segment, facts->bytes, platform::Access::kWrite) : nullptr;
  platform::close_segment(segment);
  if (memory == nullptr) return;
  const Board::Defect defect = Board::open(memory, facts->bytes, board);
  if (defect == Board::Defect::kOtherLayout) note_library_was_replaced();
  if (defect == Board::Defect::kNone)
    identity = facts->identity;
  else
    platform::unmap(memory, facts->bytes);
}

void on_shmem_startup() {
  if (prev_shmem_startup_hook != nullptr) prev_shmem_startup_hook();
  IsUnderPostmaster ? reattach_board() : make_board();
}

}  // namespace

void install_board_hooks() { prev_shmem_startup_hook = std::exchange(shmem_startup_hook, on_shmem_startup); }

const char* board_file() {
  const auto facts = identity != 0 ? platform::examine_segment(names.live.data()) : std::nullopt;
  return facts && facts->identity == identity ? names.live.data() : nullptr;
}

void free_crashed_history_once_safe() {
  static bool is_freed;
  if (is_freed || board.shared().accepted_connections.get() == 0) return;
  is_freed = true;
  if (board_file() == nullptr) return;
  const OldBoard crashed = open_old_board(names.crash);
  cut_history_off(crashed);
  close_old_board(crashed);
}

void check_board_file() {
  if (identity == 0 || board_file() != nullptr) return;
  identity = 0;
  ereport(WARNING, errmsg("pg_fastpaths board \"%s\" has been removed", names.live.data()),
          errdetail("%s", without_name()), errhint("%s", kSystemTerms.against_removal));
}

}  // namespace fastpaths

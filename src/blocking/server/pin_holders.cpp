// Finds out who blocks a "pin wait", which is a wait for the cleanup lock of a buffer. The blocker finder
// (our worker that examines waits) first searches the buffer pool for that buffer. It then writes a
// question to the board (our shared memory segment), and signals the "candidates", the backends that may have
// the buffer pinned. Their signal handlers write the answers.
#include "blocking/server/pin_holders.h"

#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "extension/core/workers.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

// ---- Finding the buffer ----
//
// A PGPROC does not say which buffer the process waits for. Only the buffer's descriptor names the waiter.

constexpr int kMaxBuffersPerSearch = 1 << 21;  // 16 GB of shared_buffers

// The buffer that a process was last found to be waiting for.
struct FoundBuffer {
  AwaitedBuffer awaited;
  Timestamp wait_since;  // Wait::since, which identifies the wait

  // When the wait for this buffer began. That is later than wait_since if the process went from one buffer to
  // the next so quickly that our sampling saw only one wait.
  Timestamp buffer_since;
};

// These are kept from one scan of the blocker finder to the next.
FoundBuffer* found_buffers;  // indexed by PGPROC number
Buffer last_searched_buffer;

bool is_long_pin_wait(const Wait& wait, Timestamp now) {
  return wait.kind == kPinWait && is_long_wait(wait, now);
}

bool is_still_awaited(const AwaitedBuffer& awaited) { return read_awaited_buffer(awaited.buffer) == awaited; }

bool is_buffer_known(uint32_t proc_number, const Wait& wait) {
  const FoundBuffer& found = found_buffers[proc_number];
  return found.wait_since == wait.since && is_still_awaited(found.awaited);
}

// If a process has been waiting long for this buffer, records that in found_buffers. Returns true if this
// call recorded a wait or a buffer that was not known before.
bool record_if_newly_awaited(Buffer buffer, const Wait* waits, Timestamp now) {
  const std::optional<AwaitedBuffer> awaited = read_awaited_buffer(buffer);
  if (!awaited) return false;
  const Wait& wait = waits[awaited->waiter];
  if (!is_long_pin_wait(wait, now)) return false;

  FoundBuffer& found = found_buffers[awaited->waiter];
  const bool is_same_wait = found.wait_since == wait.since;
  if (is_same_wait && found.awaited == *awaited) return false;
  found.awaited = *awaited;
  found.wait_since = wait.since;
  found.buffer_since = is_same_wait ? now : wait.since;
  return true;
}

// Continues the search where the previous one stopped, until the buffers of all long pin waits are known.
void search_buffer_pool(const Wait* waits, Timestamp now) {
  // The startup process publishes the buffer that it waits for, so that buffer needs no search. It publishes
  // a buffer id, which is one less than the Buffer number.
  record_if_newly_awaited(ProcGlobal->startupBufferPinWaitBufId + 1, waits, now);

  int missing_count = 0;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait& wait = waits[proc_number];
    if (is_long_pin_wait(wait, now) && !is_buffer_known(proc_number, wait)) ++missing_count;
  }

  const int max_buffers = std::min(kMaxBuffersPerSearch, NBuffers);
  for (int i = 0; i < max_buffers && missing_count > 0; ++i) {
    last_searched_buffer = last_searched_buffer % NBuffers + 1;  // buffers are numbered from 1
    if (record_if_newly_awaited(last_searched_buffer, waits, now)) --missing_count;
  }
}

PinWait make_pin_wait(uint32_t proc_number, const Wait& wait, Timestamp now) {
  const FoundBuffer& found = found_buffers[proc_number];
  const BlockLocation& location = found.awaited.location;
  PinWait pin_wait{found.awaited, empty_blocker_report(wait, now)};
  pin_wait.report.target_since = found.buffer_since;

  WaitTarget& target = pin_wait.report.target;
  target.datid = location.database;
  target.relation.database = database_for_name_lookup(location.database, proc_number);
  target.relation.tablespace = location.tablespace;
  target.relation.relfilenode = location.filenode;
  target.block = location.block;
  return pin_wait;
}

// ---- Asking the backends ----

constexpr int64_t kAnswerTimeoutMicros = kMicrosPerSecond / 5;
constexpr std::chrono::milliseconds kAnswerPollInterval{1};

// A backend can answer only if it has our signal handler, and is asleep on its latch or socket. Other
// backends are not disturbed with a signal.
bool can_answer(uint32_t proc_number, int32_t pid) {
  return board.backend_entry(proc_number).pin_handler_pid.get() == pid &&
         is_sleeping_wait(proc_at(proc_number).wait_event_info);
}

// One question about the buffers of all pin waits, and the answers to it. Buffer i of the question belongs to
// pin wait i. If there are more than kMaxAskedBuffers waits, the remaining waits are not asked about, and so
// their candidates stay unconfirmed.
class PinInquiry {
 public:
  explicit PinInquiry(const Vector<PinWait>& pin_waits)
      : may_hold_pin_(allocate<bool>(pin_waits.size() * proc_count_)) {
    for (size_t i = 0; i < pin_waits.size(); ++i) {
      find_candidates(i, pin_waits[i]);
      if (i < kMaxAskedBuffers) question_.buffers[i] = pin_waits[i].awaited_buffer.buffer;
    }
    // Each question has a different number, so that a late answer to an earlier question is ignored.
    question_.number = static_cast<uint64_t>(monotonic_now());
  }

  // Publishes the question, signals the candidates, and waits a short time for their answers.
  void ask_candidates() const {
    board.global_state().pin_question.store(question_);
    Vector<uint32_t> signalled;
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      const int32_t pid = candidate_pids_[proc_number];
      if (pid == 0 || !can_answer(proc_number, pid)) continue;
      if (platform::send_pin_signal(pid)) signalled.push_back(proc_number);
    }

    const int64_t deadline = monotonic_now() + kAnswerTimeoutMicros;
    for (const uint32_t proc_number : signalled) {
      const Seqlock<PinAnswer>& answer = board.backend_entry(proc_number).pin_answer;
      while (answer.get().number != question_.number && monotonic_now() < deadline) {
        if (!worker_sleep(kAnswerPollInterval)) break;
      }
    }
  }

  // Copies the answers from the board, and forgets the candidates that have exited.
  void read_answers() {
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      answers_[proc_number] = board.backend_entry(proc_number).pin_answer.get();
      if (proc_at(proc_number).pid != candidate_pids_[proc_number]) candidate_pids_[proc_number] = 0;
    }
  }

  // There are two loops, because a report must list all confirmed holders before the first unconfirmed
  // candidate.
  void add_pids_to_report(size_t wait_index, BlockerReport& report) const {
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      if (holds_pin(wait_index, proc_number) == HoldsPin::kYes)
        report.add(candidate_pids_[proc_number], /*is_holder=*/true);
    }
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      if (holds_pin(wait_index, proc_number) == HoldsPin::kMaybe)
        report.add(candidate_pids_[proc_number], /*is_holder=*/false);
    }
  }

 private:
  enum class HoldsPin { kNo, kMaybe, kYes };

  void find_candidates(size_t wait_index, const PinWait& pin_wait) {
    const BlockerReport& report = pin_wait.report;
    const Oid relid =
        board.global_state().relation_names.find(report.target.relation, report.target_since).relid;
    bool* const may_hold_pin = may_hold_pin_ + wait_index * proc_count_;
    find_possible_pin_holders(pin_wait.awaited_buffer.location.database, relid, may_hold_pin);
    may_hold_pin[pin_wait.awaited_buffer.waiter] = false;
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      if (may_hold_pin[proc_number]) candidate_pids_[proc_number] = proc_at(proc_number).pid;
    }
  }

  HoldsPin holds_pin(size_t wait_index, uint32_t proc_number) const {
    const bool is_candidate =
        may_hold_pin_[wait_index * proc_count_ + proc_number] && candidate_pids_[proc_number] != 0;
    if (!is_candidate) return HoldsPin::kNo;

    const PinAnswer& answer = answers_[proc_number];
    const bool has_answered = answer.number == question_.number && answer.is_known != 0;
    if (!has_answered || wait_index >= kMaxAskedBuffers) return HoldsPin::kMaybe;
    const bool is_pinned = (answer.pinned & (1U << wait_index)) != 0;
    return is_pinned ? HoldsPin::kYes : HoldsPin::kNo;
  }

  const uint32_t proc_count_ = board.sizes().backend_entries;
  PinQuestion question_{};

  // This matrix has a row for each pin wait, and a column for each PGPROC.
  bool* const may_hold_pin_;

  // These two arrays are indexed by PGPROC number. The pid is zero if the process is not a candidate for any
  // wait.
  int32_t* const candidate_pids_ = allocate<int32_t>(proc_count_);
  PinAnswer* const answers_ = allocate<PinAnswer>(proc_count_);
};

// ---- Answering, in a signal handler ----

// This process's part of the board, to which it writes its answers. Null while the process does not answer
// questions.
BackendEntry* volatile answering_entry;

void answer_pin_question() {
  BackendEntry* const entry = answering_entry;
  if (entry == nullptr) return;
  const PinQuestion question = board.global_state().pin_question.get();
  const bool has_question = question.number != 0;
  if (!has_question) return;

  PinAnswer answer{};
  answer.number = question.number;
  // The pin counts are read only if the process was asleep on its latch or socket. Otherwise the signal may
  // have interrupted a change to them, and the answer is "not known".
  const volatile PGPROC* own_proc = MyProc;
  if (!proc_exit_inprogress && is_sleeping_wait(own_proc->wait_event_info)) {
    answer.is_known = 1;
    for (size_t i = 0; i < question.buffers.size(); ++i) {
      if (has_pinned(question.buffers[i])) answer.pinned |= 1U << i;
    }
  }
  entry->pin_answer.store(answer);
}

}  // namespace

Vector<PinWait> find_pin_waits(const Wait* waits, Timestamp now) {
  const uint32_t count = board.sizes().backend_entries;
  if (found_buffers == nullptr)
    found_buffers =
        static_cast<FoundBuffer*>(MemoryContextAllocZero(TopMemoryContext, sizeof(FoundBuffer) * count));
  search_buffer_pool(waits, now);

  Vector<PinWait> pin_waits;
  for (uint32_t proc_number = 0; proc_number < count; ++proc_number) {
    const Wait& wait = waits[proc_number];
    if (is_long_pin_wait(wait, now) && is_buffer_known(proc_number, wait))
      pin_waits.push_back(make_pin_wait(proc_number, wait, now));
  }
  return pin_waits;
}

void find_pin_holders(Vector<PinWait>& pin_waits) {
  if (pin_waits.empty()) return;
  PinInquiry inquiry(pin_waits);
  if (settings.ask_pin_holders) inquiry.ask_candidates();
  inquiry.read_answers();

  // Fill in the reports, and remove the waits that have ended meanwhile.
  size_t ongoing_count = 0;
  for (size_t i = 0; i < pin_waits.size(); ++i) {
    inquiry.add_pids_to_report(i, pin_waits[i].report);
    if (!is_still_awaited(pin_waits[i].awaited_buffer)) continue;
    pin_waits[ongoing_count] = pin_waits[i];
    ++ongoing_count;
  }
  pin_waits.resize(ongoing_count);
}

[[gnu::cold]] void start_answering_pin_questions(BackendEntry& own_entry) {
  answering_entry = &own_entry;
  const bool has_handler = platform::install_pin_signal_handler(answer_pin_question);
  own_entry.pin_handler_pid.set(has_handler ? MyProcPid : 0);
}

[[gnu::cold]] void stop_answering_pin_questions() {
  BackendEntry* const entry = answering_entry;
  if (entry != nullptr) entry->pin_handler_pid.set(0);
  answering_entry = nullptr;
}

}  // namespace fastpaths

// See pin_holders.h.
#include "blocking/server/pin_holders.h"

#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "extension/core/workers.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

constexpr int kBuffersAtOnce = 1 << 21;  // 16 GB of pool
constexpr int64_t kPatience = kMicrosPerSecond / 5;

// What each slot was last found to wait for, and since when.
struct Known {
  AwaitedBuffer awaited;
  Timestamp wait_since;
  Timestamp since;
};
Known* known;
int last_searched;

bool is_still_so(const AwaitedBuffer& awaited) { return awaited_buffer(awaited.buffer) == awaited; }

// Returns whether it is one that was sought.
bool try_buffer(Buffer buffer, const Wait* waits, Timestamp now) {
  const std::optional<AwaitedBuffer> awaited = awaited_buffer(buffer);
  if (!awaited) return false;
  const Wait& wait = waits[awaited->proc_number];
  Known& before = known[awaited->proc_number];
  const bool is_same_wait = before.wait_since == wait.since;
  if (wait.kind != kPinWait || !is_long_wait(wait, now) || (is_same_wait && before.awaited == *awaited))
    return false;
  before = {*awaited, wait.since, is_same_wait ? now : wait.since};
  return true;
}

PinWait describe(uint32_t proc_number, const Wait& wait, Timestamp now) {
  PinWait pin{known[proc_number].awaited, {}};
  const BufferPlace& place = pin.awaited.place;
  pin.blocker_report = empty_blocker_report(wait, now);
  pin.blocker_report.since = known[proc_number].since;
  pin.blocker_report.awaited.datid = place.database;
  pin.blocker_report.awaited.relation = {catalog_for(place.database, proc_number), InvalidOid,
                                         place.tablespace, place.file};
  pin.blocker_report.awaited.block = place.block;
  return pin;
}

// A process that is awake could not answer anyway, and its sleep is the better for not being cut short.
bool can_be_asked(uint32_t proc_number, int32_t pid) {
  return board.backend_entry(proc_number).answering_pid.get() == pid &&
         is_sleeping_wait(proc_at(proc_number).wait_event_info);
}

// `pids` has one for each slot that is to be asked. Returns the question's number.
uint64_t ask(const Vector<PinWait>& pin_waits, const int32_t* pids) {
  PinQuestion question{static_cast<uint64_t>(monotonic_now()), {}};
  for (size_t i = 0; i < std::min(pin_waits.size(), kMaxAskedBuffers); ++i)
    question.buffers[i] = pin_waits[i].awaited.buffer;
  if (!settings.ask_pin_holders) return question.number;
  board.shared().pin_question.store(question);

  Vector<uint32_t> asked;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    if (pids[proc_number] != 0 && can_be_asked(proc_number, pids[proc_number]) &&
        platform::send_pin_signal(pids[proc_number]))
      asked.push_back(proc_number);
  const int64_t deadline = monotonic_now() + kPatience;
  for (const uint32_t proc_number : asked)
    while (board.backend_entry(proc_number).pin_answer.get().number != question.number &&
           monotonic_now() < deadline)
      if (!worker_sleep(std::chrono::milliseconds(1))) break;
  return question.number;
}

}  // namespace

Vector<PinWait> find_pin_waits(const Wait* waits, Timestamp now) {
  const uint32_t slots = board.sizes().backend_entries;
  if (known == nullptr)
    known = static_cast<Known*>(MemoryContextAllocZero(TopMemoryContext, sizeof(Known) * slots));
  const auto is_sought = [&](uint32_t proc_number) {
    return waits[proc_number].kind == kPinWait && is_long_wait(waits[proc_number], now);
  };
  const auto is_found = [&](uint32_t proc_number) {
    return known[proc_number].wait_since == waits[proc_number].since &&
           is_still_so(known[proc_number].awaited);
  };

  try_buffer(ProcGlobal->startupBufferPinWaitBufId + 1, waits, now);
  int missing = 0;
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
    missing += is_sought(proc_number) && !is_found(proc_number) ? 1 : 0;
  for (int left = std::min(kBuffersAtOnce, NBuffers); left > 0 && missing > 0; --left)
    missing -= try_buffer(last_searched = last_searched % NBuffers + 1, waits, now) ? 1 : 0;

  Vector<PinWait> pin_waits;
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
    if (is_sought(proc_number) && is_found(proc_number))
      pin_waits.push_back(describe(proc_number, waits[proc_number], now));
  return pin_waits;
}

void find_pin_holders(Vector<PinWait>& pin_waits) {
  if (pin_waits.empty()) return;
  const uint32_t slots = board.sizes().backend_entries;
  auto* const possible = allocate<bool>(pin_waits.size() * slots);
  auto* const pids = allocate<int32_t>(slots);
  for (size_t i = 0; i < pin_waits.size(); ++i) {
    const auto& [awaited, blocker_report] = pin_waits[i];
    bool* const chosen = possible + i * slots;
    find_possible_holders(
        awaited.place,
        board.shared().relation_names.find(blocker_report.awaited.relation, blocker_report.since).relid,
        chosen);
    chosen[awaited.proc_number] = false;
    for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
      if (chosen[proc_number]) pids[proc_number] = proc_at(proc_number).pid;
  }

  const uint64_t question = ask(pin_waits, pids);
  auto* const answers = allocate<PinAnswer>(slots);
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number) {
    answers[proc_number] = board.backend_entry(proc_number).pin_answer.get();
    if (proc_at(proc_number).pid != pids[proc_number]) pids[proc_number] = 0;
  }

  size_t kept = 0;
  for (size_t i = 0; i < pin_waits.size(); ++i) {
    PinWait pin = pin_waits[i];
    for (const bool holders : {true, false}) {
      for (uint32_t proc_number = 0; proc_number < slots; ++proc_number) {
        if (!possible[i * slots + proc_number] || pids[proc_number] == 0) continue;
        const bool has_said = i < kMaxAskedBuffers && answers[proc_number].number == question &&
                              answers[proc_number].is_known != 0;
        if (holders ? has_said && (answers[proc_number].pinned >> i & 1) != 0 : !has_said)
          pin.blocker_report.add(pids[proc_number], holders);
      }
    }
    if (is_still_so(pin.awaited)) pin_waits[kept++] = pin;
  }
  pin_waits.resize(kept);
}

}  // namespace fastpaths

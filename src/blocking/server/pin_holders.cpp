// See pin_holders.h.
#include "blocking/server/pin_holders.h"

#include "extension/core/workers.h"
#include "pg/waits.h"
#include "extension/board_lifecycle.h"
#include "extension/core/settings.h"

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
  const Wait& wait = waits[awaited->slot];
  Known& before = known[awaited->slot];
  const bool is_same_wait = before.wait_since == wait.since;
  if (wait.kind != kPinWait || !is_long(wait, now) || (is_same_wait && before.awaited == *awaited))
    return false;
  before = {*awaited, wait.since, is_same_wait ? now : wait.since};
  return true;
}

PinWait describe(uint32_t slot, const Wait& wait, Timestamp now) {
  PinWait pin{known[slot].awaited, {}};
  const BufferPlace& place = pin.awaited.place;
  pin.holdup = holdup_of(wait, now);
  pin.holdup.since = known[slot].since;
  pin.holdup.awaited.datid = place.database;
  pin.holdup.awaited.relation = {catalog_for(place.database, slot), InvalidOid, place.tablespace, place.file};
  pin.holdup.awaited.block = place.block;
  return pin;
}

// A process that is awake could not answer anyway, and its sleep is the better for not being cut short.
bool can_be_asked(uint32_t slot, int32_t pid) {
  return board.slot(slot).answering_pid.get() == pid && is_sleeping_wait(proc_in(slot).wait_event_info);
}

// `pids` has one for each slot that is to be asked. Returns the question's number.
uint64_t ask(const Vector<PinWait>& pin_waits, const int32_t* pids) {
  PinQuestion question{static_cast<uint64_t>(steady_now()), {}};
  for (size_t i = 0; i < std::min(pin_waits.size(), kMaxAskedBuffers); ++i)
    question.buffers[i] = pin_waits[i].awaited.buffer;
  if (!settings.ask_pin_holders) return question.number;
  board.shared().pin_question.store(question);

  Vector<uint32_t> asked;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    if (pids[slot] != 0 && can_be_asked(slot, pids[slot]) && platform::nudge(pids[slot]))
      asked.push_back(slot);
  const int64_t deadline = steady_now() + kPatience;
  for (const uint32_t slot : asked)
    while (board.slot(slot).pin_answer.get().number != question.number && steady_now() < deadline)
      if (!rest(std::chrono::milliseconds(1))) break;
  return question.number;
}

}  // namespace

Vector<PinWait> find_pin_waits(const Wait* waits, Timestamp now) {
  const uint32_t slots = board.sizes().slots;
  if (known == nullptr)
    known = static_cast<Known*>(MemoryContextAllocZero(TopMemoryContext, sizeof(Known) * slots));
  const auto is_sought = [&](uint32_t slot) {
    return waits[slot].kind == kPinWait && is_long(waits[slot], now);
  };
  const auto is_found = [&](uint32_t slot) {
    return known[slot].wait_since == waits[slot].since && is_still_so(known[slot].awaited);
  };

  try_buffer(ProcGlobal->startupBufferPinWaitBufId + 1, waits, now);
  int missing = 0;
  for (uint32_t slot = 0; slot < slots; ++slot) missing += is_sought(slot) && !is_found(slot) ? 1 : 0;
  for (int left = std::min(kBuffersAtOnce, NBuffers); left > 0 && missing > 0; --left)
    missing -= try_buffer(last_searched = last_searched % NBuffers + 1, waits, now) ? 1 : 0;

  Vector<PinWait> pin_waits;
  for (uint32_t slot = 0; slot < slots; ++slot)
    if (is_sought(slot) && is_found(slot)) pin_waits.push_back(describe(slot, waits[slot], now));
  return pin_waits;
}

void find_pin_holders(Vector<PinWait>& pin_waits) {
  if (pin_waits.empty()) return;
  const uint32_t slots = board.sizes().slots;
  auto* const possible = allocate<bool>(pin_waits.size() * slots);
  auto* const pids = allocate<int32_t>(slots);
  for (size_t i = 0; i < pin_waits.size(); ++i) {
    const auto& [awaited, holdup] = pin_waits[i];
    bool* const chosen = possible + i * slots;
    find_possible_holders(awaited.place,
                          board.shared().relation_names.find(holdup.awaited.relation, holdup.since).relid,
                          chosen);
    chosen[awaited.slot] = false;
    for (uint32_t slot = 0; slot < slots; ++slot)
      if (chosen[slot]) pids[slot] = proc_in(slot).pid;
  }

  const uint64_t question = ask(pin_waits, pids);
  auto* const answers = allocate<PinAnswer>(slots);
  for (uint32_t slot = 0; slot < slots; ++slot) {
    answers[slot] = board.slot(slot).pin_answer.get();
    if (proc_in(slot).pid != pids[slot]) pids[slot] = 0;
  }

  size_t kept = 0;
  for (size_t i = 0; i < pin_waits.size(); ++i) {
    PinWait pin = pin_waits[i];
    for (const bool holders : {true, false}) {
      for (uint32_t slot = 0; slot < slots; ++slot) {
        if (!possible[i * slots + slot] || pids[slot] == 0) continue;
        const bool has_said =
            i < kMaxAskedBuffers && answers[slot].number == question && answers[slot].is_known != 0;
        if (holders ? has_said && (answers[slot].pinned >> i & 1) != 0 : !has_said)
          pin.holdup.add(pids[slot], holders);
      }
    }
    if (is_still_so(pin.awaited)) pin_waits[kept++] = pin;
  }
  pin_waits.resize(kept);
}

}  // namespace fastpaths

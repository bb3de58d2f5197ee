// Implements text_registry.h with three tables of fixed size: of stored texts, of refused ones, and of roles.
#include "history/text_registry.h"

#include "lockfree/seqlock.h"

namespace fastpaths {
namespace {

// Each role may store this many new texts at once, and after that a few each second.
constexpr int32_t kTextsAtOnce = 200;
constexpr int64_t kTextsEachSecond = 4;

// A statement with this many samples, a second's worth, gets its text even if its role has no allowance left.
constexpr float kSamplesForAText = 10;

constexpr float kSamplesOfAdopted = 10;

// A text with constants is another text than the normalized one of the same statement. It is never zero.
uint64_t hash_of(const TextKey& key, bool has_constants) {
  const uint64_t hash = AtomicWords<TextKey>::hash(key) + (has_constants ? 1 : 0);
  return hash | uint64_t{1} << 63;
}

uint64_t hash_of(const StatementTextRecord& text) { return hash_of(text.key, text.has_constants != 0); }

}  // namespace

// Returns the counter with this hash, or else the one of its bucket with the fewest samples.
TextRegistry::Counter& TextRegistry::place_of(uint64_t hash) {
  auto& bucket = stored_[hash % stored_.size()];
  return *std::min_element(bucket.begin(), bucket.end(), [&](const Counter& a, const Counter& b) {
    return std::pair(a.hash != hash, a.samples) < std::pair(b.hash != hash, b.samples);
  });
}

// A role that finds no free entry shares one with another role.
TextRegistry::Role& TextRegistry::role_of(uint32_t userid) {
  constexpr size_t kReach = 32;
  const size_t home = AtomicWords<uint64_t>::hash(userid) % kMostRoles;
  Role* unused = nullptr;
  for (size_t step = 0; step < kReach; ++step) {
    Role& role = roles_[(home + step) % kMostRoles];
    if (role.userid == userid) return role;
    if (unused == nullptr && role.bytes == 0) unused = &role;
  }
  if (unused == nullptr) return roles_[home];
  *unused = {userid, 0, 0, 0};
  return *unused;
}

bool TextRegistry::has_allowance(uint32_t userid, int64_t elapsed) {
  Role& role = role_of(userid);
  const int64_t second = elapsed / kMicrosPerSecond;
  const int64_t refill = (second - role.refilled_at) * kTextsEachSecond;
  role.used_allowance = static_cast<int32_t>(std::max<int64_t>(role.used_allowance - refill, 0));
  role.refilled_at = second;
  return role.used_allowance < kTextsAtOnce;
}

// Statements that share a counter wear each other's count down, so the most frequent one keeps it.
bool TextRegistry::is_sampled_often(uint64_t hash) {
  Counter& counter = refused_[hash % refused_.size()];
  if (counter.hash == hash)
    ++counter.samples;
  else if (counter.samples > 1)
    --counter.samples;
  else
    counter = {hash, 1};
  return counter.hash == hash && counter.samples >= kSamplesForAText;
}

bool TextRegistry::count_sample(const TextKey& key, bool has_constants, int64_t elapsed) {
  const uint64_t hash = hash_of(key, has_constants);
  if (Counter& counter = place_of(hash); counter.hash == hash) {
    ++counter.samples;
    return false;
  }
  return has_allowance(key.userid, elapsed) || is_sampled_often(hash);
}

void TextRegistry::added(const StatementTextRecord& text) {
  const uint64_t hash = hash_of(text);
  Counter counter{hash, 1};
  if (Counter& refused = refused_[hash % refused_.size()]; refused.hash == hash) {
    counter = refused;
    refused = {};
  }
  place_of(hash) = counter;
  Role& role = role_of(text.key.userid);
  role.bytes += bytes_of(text);
  role.used_allowance = std::min(role.used_allowance + 1, kTextsAtOnce);
}

void TextRegistry::adopted(const StatementTextRecord& text) {
  const uint64_t hash = hash_of(text);
  place_of(hash) = {hash, kSamplesOfAdopted};
  role_of(text.key.userid).bytes += bytes_of(text);
}

void TextRegistry::removed(const StatementTextRecord& text) {
  const uint64_t hash = hash_of(text);
  if (Counter& counter = place_of(hash); counter.hash == hash) counter = {};
  Role& role = role_of(text.key.userid);
  role.bytes -= std::min(role.bytes, bytes_of(text));
}

double TextRegistry::decay(const StatementTextRecord& text) {
  const uint64_t hash = hash_of(text);
  Counter& counter = place_of(hash);
  if (counter.hash != hash) return 0;
  const double samples = counter.samples;
  counter.samples /= 2;
  return samples;
}

void TextRegistry::protect_smallest_roles(size_t bytes) {
  std::array<size_t, kMostRoles> sizes{};
  std::transform(roles_.begin(), roles_.end(), sizes.begin(), [](const Role& role) { return role.bytes; });
  std::sort(sizes.begin(), sizes.end());
  most_protected_bytes_ = SIZE_MAX;
  size_t total = 0;
  for (const size_t size : sizes) {
    total += size;
    if (total <= bytes) continue;
    most_protected_bytes_ = size - 1;
    return;
  }
}

}  // namespace fastpaths

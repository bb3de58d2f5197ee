// Counts the samples of each statement and the text of each role, in hash tables of fixed size. These counts
// decide which statement texts the activity history stores and keeps.
#include "history/text_registry.h"

#include "lockfree/seqlock.h"

namespace fastpaths {
namespace {

// The rate limit: each role may store a burst of new texts, and after that a few in each second.
constexpr int32_t kBurstOfTexts = 200;
constexpr int64_t kTextsPerSecond = 4;

// A statement with this many samples, which is one second of running, is exempt from the rate limit.
constexpr float kSamplesToBypassRateLimit = 10;

// The counts of an earlier collector are lost, so each of its texts starts with this count.
constexpr float kSamplesOfInheritedText = 10;

// A text with constants and the normalized text of the same statement get different hashes.
uint64_t statement_hash(const TextKey& key, bool has_constants) {
  constexpr uint64_t kNeverZero = uint64_t{1} << 63;
  const uint64_t hash = AtomicWords<TextKey>::hash(key) + (has_constants ? 1 : 0);
  return hash | kNeverZero;
}

uint64_t statement_hash(const StatementTextRecord& record) {
  return statement_hash(record.key, record.has_constants != 0);
}

}  // namespace

// Returns the entry of stored_ with this hash. If there is none, returns the entry that it would replace,
// which is the one with the fewest samples in the bucket.
TextRegistry::SampleCount& TextRegistry::find_count_or_victim(uint64_t hash) {
  auto& bucket = stored_[hash % stored_.size()];
  return *std::min_element(bucket.begin(), bucket.end(), [&](const SampleCount& a, const SampleCount& b) {
    return std::pair(a.hash != hash, a.samples) < std::pair(b.hash != hash, b.samples);
  });
}

// An entry without any text counts as free. If no entry is free, the role shares one with another role.
TextRegistry::Role& TextRegistry::find_or_add_role(uint32_t userid) {
  constexpr size_t kMaxProbes = 32;
  const size_t first_index = AtomicWords<uint64_t>::hash(userid) % kMaxRoles;
  Role* free_entry = nullptr;
  for (size_t i = 0; i < kMaxProbes; ++i) {
    Role& role = roles_[(first_index + i) % kMaxRoles];
    if (role.userid == userid) return role;
    if (free_entry == nullptr && role.bytes == 0) free_entry = &role;
  }
  if (free_entry == nullptr) return roles_[first_index];
  *free_entry = {};
  free_entry->userid = userid;
  return *free_entry;
}

// Whether the rate limit allows the role one more text.
bool TextRegistry::has_allowance(uint32_t userid, int64_t total_sampled_micros) {
  Role& role = find_or_add_role(userid);
  const int64_t second = total_sampled_micros / kMicrosPerSecond;
  const int64_t refill = (second - role.refill_second) * kTextsPerSecond;
  role.used_allowance = static_cast<int32_t>(std::max<int64_t>(role.used_allowance - refill, 0));
  role.refill_second = second;
  return role.used_allowance < kBurstOfTexts;
}

// Returns whether the statement has enough samples to bypass the rate limit. When two statements collide in
// the table, a sample of one lowers the count of the other, so the more frequent statement keeps the entry.
bool TextRegistry::count_rate_limited_sample(uint64_t hash) {
  SampleCount& count = rate_limited_[hash % rate_limited_.size()];
  if (count.hash == hash) {
    ++count.samples;
  } else if (count.samples > 1) {
    --count.samples;
  } else {
    count = {hash, 1};
  }
  return count.hash == hash && count.samples >= kSamplesToBypassRateLimit;
}

bool TextRegistry::count_sample(const TextKey& key, bool has_constants, int64_t total_sampled_micros) {
  const uint64_t hash = statement_hash(key, has_constants);
  SampleCount& count = find_count_or_victim(hash);
  const bool is_stored = count.hash == hash;
  if (is_stored) {
    ++count.samples;
    return false;
  }
  if (has_allowance(key.userid, total_sampled_micros)) return true;
  return count_rate_limited_sample(hash);
}

void TextRegistry::on_text_added(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  // The statement keeps the samples that it collected while the rate limit kept its text out.
  SampleCount count{hash, 1};
  SampleCount& rate_limited = rate_limited_[hash % rate_limited_.size()];
  if (rate_limited.hash == hash) {
    count = rate_limited;
    rate_limited = {};
  }
  find_count_or_victim(hash) = count;

  Role& role = find_or_add_role(record.key.userid);
  role.bytes += max_encoded_size(record);
  role.used_allowance = std::min(role.used_allowance + 1, kBurstOfTexts);
}

void TextRegistry::on_text_inherited(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  find_count_or_victim(hash) = {hash, kSamplesOfInheritedText};
  find_or_add_role(record.key.userid).bytes += max_encoded_size(record);
}

void TextRegistry::on_text_removed(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  SampleCount& count = find_count_or_victim(hash);
  if (count.hash == hash) count = {};
  Role& role = find_or_add_role(record.key.userid);
  role.bytes -= std::min(role.bytes, max_encoded_size(record));
}

double TextRegistry::read_and_halve_samples(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  SampleCount& count = find_count_or_victim(hash);
  if (count.hash != hash) return 0;
  const double samples = count.samples;
  count.samples /= 2;
  return samples;
}

void TextRegistry::protect_smallest_roles(size_t max_bytes) {
  std::array<size_t, kMaxRoles> role_sizes{};
  for (size_t i = 0; i < kMaxRoles; ++i) role_sizes[i] = roles_[i].bytes;
  std::sort(role_sizes.begin(), role_sizes.end());
  size_t total = 0;
  for (const size_t size : role_sizes) {
    total += size;
    if (total > max_bytes) {
      max_bytes_of_protected_role_ = size - 1;
      return;
    }
  }
  max_bytes_of_protected_role_ = SIZE_MAX;
}

}  // namespace fastpaths

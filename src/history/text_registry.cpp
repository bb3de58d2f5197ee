// Counts the samples of each statement and the bytes of stored text of each database role, in hash tables of
// fixed size. These counts decide which statement texts the activity history (our record of what all
// processes did) stores and keeps.
#include "history/text_registry.h"

#include "lockfree/seqlock.h"

namespace fastpaths {
namespace {

// The rate limit: each role may store a burst of new texts, and after that a few in each second.
constexpr int32_t kBurstOfTexts = 200;
constexpr int64_t kTextsPerSecond = 4;

// A statement with this many samples, which is one second of running, is exempt from the rate limit.
constexpr float kSamplesToBypassRateLimit = 10;

// The sample counts are lost when the sampling worker restarts, so each text from before starts with this
// count.
constexpr float kSamplesOfInheritedText = 10;

// A text with its SQL literals and the normalized text of the same statement get different hashes. The hash
// is never zero, which marks an unused entry.
uint64_t statement_hash(const TextKey& key, bool has_constants) {
  constexpr uint64_t kNeverZero = uint64_t{1} << 63;
  const uint64_t hash = AtomicWords<TextKey>::hash(key) + (has_constants ? 1 : 0);
  return hash | kNeverZero;
}

uint64_t statement_hash(const StatementTextRecord& record) {
  return statement_hash(record.key, record.has_constants != 0);
}

}  // namespace

// Returns the entry of stored_ with this hash. If there is none, returns the entry to replace: the one with
// the fewest samples in the bucket.
TextRegistry::SampleCount& TextRegistry::find_entry_or_eviction_victim(uint64_t hash) {
  auto& bucket = stored_[hash % stored_.size()];
  for (SampleCount& count : bucket) {
    if (count.hash == hash) return count;
  }
  return *std::min_element(bucket.begin(), bucket.end(),
                           [](const SampleCount& a, const SampleCount& b) { return a.samples < b.samples; });
}

// The entry of a role without any stored text counts as free. If no entry is free, two roles share an entry.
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
bool TextRegistry::is_within_rate_limit(uint32_t userid, int64_t total_sampled_micros) {
  Role& role = find_or_add_role(userid);
  const int64_t second = total_sampled_micros / kMicrosPerSecond;
  const int64_t expired_texts = (second - role.lowered_at_second) * kTextsPerSecond;
  role.recent_texts = static_cast<int32_t>(std::max<int64_t>(role.recent_texts - expired_texts, 0));
  role.lowered_at_second = second;
  return role.recent_texts < kBurstOfTexts;
}

// Counts a sample of a statement whose text the rate limit has refused, and returns whether the statement has
// enough samples to bypass the limit. If the hash table entry belongs to another statement, this lowers that
// statement's count instead, so the more frequent statement keeps the entry.
bool TextRegistry::count_rate_limited_sample(uint64_t hash) {
  SampleCount& count = rate_limited_[hash % rate_limited_.size()];
  if (count.hash == hash) {
    ++count.samples;
  } else if (count.samples > 1) {
    --count.samples;
  } else {
    count = {hash, /*samples=*/1};
  }
  return count.hash == hash && count.samples >= kSamplesToBypassRateLimit;
}

bool TextRegistry::count_sample_and_check_needs_text(const TextKey& key, bool has_constants,
                                                     int64_t total_sampled_micros) {
  const uint64_t hash = statement_hash(key, has_constants);
  SampleCount& count = find_entry_or_eviction_victim(hash);
  const bool is_stored = count.hash == hash;
  if (is_stored) {
    ++count.samples;
    return false;
  }
  if (is_within_rate_limit(key.userid, total_sampled_micros)) return true;
  return count_rate_limited_sample(hash);
}

bool TextRegistry::count_sample_if_stored(const TextKey& key) {
  bool is_stored = false;
  for (const bool has_constants : {false, true}) {
    const uint64_t hash = statement_hash(key, has_constants);
    SampleCount& count = find_entry_or_eviction_victim(hash);
    if (count.hash != hash) continue;
    ++count.samples;
    is_stored = true;
  }
  return is_stored;
}

bool TextRegistry::has_used_half_of_rate_limit(uint32_t userid, int64_t total_sampled_micros) {
  return !is_within_rate_limit(userid, total_sampled_micros) ||
         find_or_add_role(userid).recent_texts >= kBurstOfTexts / 2;
}

void TextRegistry::on_text_added(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  // The statement keeps the samples that it collected while the rate limit refused its text.
  SampleCount count{hash, /*samples=*/1};
  SampleCount& rate_limited = rate_limited_[hash % rate_limited_.size()];
  if (rate_limited.hash == hash) {
    count = rate_limited;
    rate_limited = {};
  }
  find_entry_or_eviction_victim(hash) = count;

  Role& role = find_or_add_role(record.key.userid);
  role.bytes += max_encoded_size(record);
  role.recent_texts = std::min(role.recent_texts + 1, kBurstOfTexts);
}

void TextRegistry::on_text_inherited(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  find_entry_or_eviction_victim(hash) = {hash, kSamplesOfInheritedText};
  find_or_add_role(record.key.userid).bytes += max_encoded_size(record);
}

void TextRegistry::on_text_removed(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  SampleCount& count = find_entry_or_eviction_victim(hash);
  if (count.hash == hash) count = {};
  Role& role = find_or_add_role(record.key.userid);
  role.bytes -= std::min(role.bytes, max_encoded_size(record));
}

double TextRegistry::read_and_halve_samples(const StatementTextRecord& record) {
  const uint64_t hash = statement_hash(record);
  SampleCount& count = find_entry_or_eviction_victim(hash);
  if (count.hash != hash) return 0;
  const double samples = count.samples;
  count.samples /= 2;
  return samples;
}

void TextRegistry::protect_roles_using_least_space(size_t max_bytes) {
  std::array<size_t, kMaxRoles> role_sizes{};
  for (size_t i = 0; i < kMaxRoles; ++i) role_sizes[i] = roles_[i].bytes;
  std::sort(role_sizes.begin(), role_sizes.end());
  size_t total = 0;
  for (const size_t size : role_sizes) {
    total += size;
    if (total > max_bytes) {
      // This role does not fit, so only the roles that use less space are protected.
      max_bytes_of_protected_role_ = size - 1;
      return;
    }
  }
  max_bytes_of_protected_role_ = SIZE_MAX;
}

}  // namespace fastpaths

// Says what the storage of the activity history needs to know about each series, and how a series' rows are
// encoded. series_records.h explains series and groups.
#pragma once

#include "board/limit_records.h"
#include "board/plan_records.h"

namespace fastpaths {

// Returns the first `member_count` members of an encoded group. They decode to a group whose other members
// are zero.
template <class Group>
std::string_view first_members_of(std::string_view encoded_group, size_t member_count) {
  Decoder decoder(encoded_group);
  Group group{};
  size_t decoded_count = 0;
  const auto decode_if_wanted = [&](auto& member) {
    if (decoded_count < member_count) decode_member(decoder, member);
    ++decoded_count;
  };
  Group::visit_members(group, [&](auto&... members) { (decode_if_wanted(members), ...); });
  return encoded_group.substr(0, decoder.position());
}

struct SeriesFormat {
  size_t sum_count;
  size_t value_count;

  // Returns an encoded group after one step of shortening. This is null for the timeline's samples.
  std::string_view (*shorten)(std::string_view encoded_group, size_t step);
};

constexpr SeriesFormat kSampleFormat{/*sum_count=*/1, /*value_count=*/1, /*shorten=*/nullptr};

template <class Group>
constexpr SeriesFormat series_format() {
  static_assert(Group::kValueCount <= kMaxSeriesValues);
  const auto shorten = [](std::string_view encoded_group, size_t step) {
    return first_members_of<Group>(encoded_group, Group::kMembersAfterShortening[step]);
  };
  return {Group::kSumCount, Group::kValueCount, shorten};
}

inline SeriesFormat series_format_of(uint32_t block_type) {
  switch (block_type) {
    case kBlameBlock: return series_format<BlameGroup>();
    case kErrorBlock: return series_format<ErrorGroup>();
    case kClientBlock: return series_format<ClientGroup>();
    case kDiagnosisBlock: return series_format<DiagnosisGroup>();
    case kCounterBlock: return series_format<CounterGroup>();
    case kHolderBlock: return series_format<HolderGroup>();
    case kMemoryBlock: return series_format<MemoryGroup>();
    case kLimitBlock: return series_format<LimitGroup>();
    case kPlanBlock: return series_format<PlanGroup>();
    default: return kSampleFormat;
  }
}

// A list of groups ends with the number zero, so the first value of a group must not be stored as zero. A
// sample's milliseconds are never zero. In the other series, this offset is added to the first value.
constexpr uint64_t first_value_offset(size_t value_count) { return value_count > 1 ? 1 : 0; }

// Calls visit(encoded_group, values) for each group of a list, and reads past the end of the list. A group is
// stored as its first value, the encoded group as a text, and its other values.
template <class Visit>
void for_each_listed_group(Decoder& decoder, size_t value_count, Visit visit) {
  SeriesValues values{};
  for (uint64_t first = decoder.number(); first != 0; first = decoder.number()) {
    values[0] = first - first_value_offset(value_count);
    const std::string_view encoded_group = decoder.text();
    for (size_t i = 1; i < value_count; ++i) values[i] = std::min<uint64_t>(decoder.number(), kMaxTimestamp);
    if (decoder.is_valid()) visit(encoded_group, values);
  }
}

// Calls on_row(row) for each row in a block of a series, up to the first corrupt row. If on_row returns true,
// this also calls on_group(row, encoded_group, values) for each group of that row.
template <class OnRow, class OnGroup>
void for_each_series_row(const Block& block, OnRow on_row, OnGroup on_group) {
  constexpr int64_t kMaxSecond = kMaxTimestamp / kMicrosPerSecond;
  const size_t value_count = series_format_of(block.header.type).value_count;
  Decoder decoder(block.bytes);
  while (decoder.has_more()) {
    const auto row = decode<TimelineRow>(decoder);
    const bool has_valid_period =
        row.duration_seconds != 0 && row.start_second + row.duration_seconds <= kMaxSecond;
    if (!decoder.is_valid() || !has_valid_period) return;

    const bool wants_groups = on_row(row);
    for_each_listed_group(decoder, value_count, [&](std::string_view group, const SeriesValues& values) {
      if (wants_groups) on_group(row, group, values);
    });
  }
}

// The empty text, which stands for the groups that had no room, decodes to a zeroed group.
template <class Group>
Group decode_group(std::string_view encoded_group) {
  Decoder decoder(encoded_group);
  return decode<Group>(decoder);
}

// Encodes one group at a time. A result is valid until the next call.
class GroupEncoder {
 public:
  template <class Group>
  std::string_view operator()(const Group& group) {
    encoder_.clear();
    encoder_.try_append([&] { encode(encoder_, group); });
    return encoder_.bytes();
  }

 private:
  static constexpr size_t kMaxGroupBytes = 2048;  // more than any group needs

  Encoder<kMaxGroupBytes, /*HashSize=*/0> encoder_;
};

}  // namespace fastpaths

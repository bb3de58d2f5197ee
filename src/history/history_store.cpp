// Decides where each block of the activity history goes, and which two blocks to merge when a type of block
// has used up its share. The blocks are on the board (our shared memory segment), and the collector (our
// sampling worker) writes them.
//
// The blocks hold timeline rows (one for each second, until they are downsampled), statement texts, and
// episodes (statements, waits and idle transactions that were long or blocked others). A "tail" is the block
// to which the records of one type are being appended.
#include "history/history_store.h"

#include <cassert>
#include <cmath>

namespace fastpaths {
namespace {

constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

// A new row must fit into one block, so its samples must leave room for its other members.
constexpr size_t kBytesReservedForRow = 400;
constexpr size_t kMaxSampleBytesOfNewRow = kBlockPayloadBytes - kBytesReservedForRow;

// The share of the blocks that each type may use, in 64ths. The timeline gets the rest. The blocks of recent
// episodes need no share, because they have a separate part of the area.
constexpr std::array<std::pair<BlockType, uint32_t>, 14> kShares{{{kTextBlock, 7},
                                                                  {kEpisodeBlock, 6},
                                                                  {kOpenEpisodeBlock, 4},
                                                                  {kBlameBlock, 4},
                                                                  {kQueueBlock, 3},
                                                                  {kErrorBlock, 1},
                                                                  {kClientBlock, 2},
                                                                  {kDiagnosisBlock, 2},
                                                                  {kCounterBlock, 1},
                                                                  {kHolderBlock, 1},
                                                                  {kMemoryBlock, 1},
                                                                  {kLimitBlock, 0},
                                                                  {kPlanBlock, 3},
                                                                  {kEventBlock, 1}}};

// How many blocks of a type there may be. Each type gets at least two, because making room merges two blocks.
uint32_t share_of(BlockType type, uint32_t total_blocks) {
  uint32_t remaining_blocks = total_blocks;
  for (const auto& [listed_type, share] : kShares) {
    const uint32_t blocks = std::max<uint32_t>(total_blocks * share / 64, 2);
    if (listed_type == type) return blocks;
    remaining_blocks -= blocks;
  }
  return remaining_blocks;
}

}  // namespace

// ---- Continuing an earlier history ----

HistoryStore::HistoryStore(HistoryArea area) : area_(area) {
  assert(area.main_blocks() >= kMinHistoryBlocks && area.main_blocks() <= kMaxHistoryBlocks);
  for (uint32_t index = 0; index < area_.all_blocks(); ++index) {
    const Block block = area_.load(index, buffers_[0].data());
    const bool is_for_recent_episodes = index >= area_.main_blocks();
    const bool is_misplaced = (block.header.type == kRecentEpisodeBlock) != is_for_recent_episodes;
    if (!HistoryArea::is_valid(block) || is_misplaced) {
      free_block(index);
      continue;
    }
    if (!is_for_recent_episodes) blocks_[index] = {block.header, block.bytes.size()};
    register_existing_block(block);
  }
  free_leftovers_of_merges();
}

// Brings our private state up to date with a block that an earlier collector wrote.
void HistoryStore::register_existing_block(const Block& block) {
  const BlockHeader& header = block.header;
  const bool has_timeline_rows = header.type == kTimelineBlock && !block.bytes.empty();
  if (has_timeline_rows && header.total_sampled_micros >= total_sampled_micros_) {
    total_sampled_micros_ = header.total_sampled_micros;
    last_row_end_ = header.end;
  }
  reserve_block_number(header);
  // We do not know what the earlier collector was allowed to store, so assume statement texts with SQL
  // literals.
  may_have_texts_ = true;
  may_have_constants_ = true;
  if (header.type == kTextBlock) {
    for_each_record<StatementTextRecord>(
        block.bytes, [&](const StatementTextRecord& record) { text_registry_.on_text_inherited(record); });
  }
}

// Makes sure that new blocks get higher numbers than this one.
void HistoryStore::reserve_block_number(const BlockHeader& header) {
  highest_block_numbers_[header.type] = std::max(highest_block_numbers_[header.type], header.last_number);
}

// A merge overwrites one block with the result, and then frees the other. If the writer died in between, the
// contents of the second block are in the area twice.
void HistoryStore::free_leftovers_of_merges() {
  for (uint32_t number = kTimelineBlock; number < kBlockTypeCount; ++number) {
    const auto type = static_cast<BlockType>(number);
    if (type == kTextBlock || type == kOpenEpisodeBlock || type == kRecentEpisodeBlock) continue;
    const size_t count = sort_blocks(type);
    uint64_t highest_number = 0;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t index = sorted_indexes_[i];
      if (blocks_[index].header.last_number <= highest_number) {
        free_block(index);
      } else {
        highest_number = blocks_[index].header.last_number;
      }
    }
  }
}

void HistoryStore::inherit(const HistorySnapshot& history) {
  // Copying can merge two blocks of texts, and the result gets a new number. Reserve the numbers of all
  // blocks first, so that no number is used twice.
  for (const Block& block : history) reserve_block_number(block.header);

  for (const Block& block : history) {
    if (!survives_restart(block.header.type) || block.header.type == kOpenEpisodeBlock) continue;
    register_existing_block(block);
    const std::optional<uint32_t> index = allocate_block(static_cast<BlockType>(block.header.type));
    if (index) write_block(*index, block);
  }

  // The open episodes come last, because they are closed at the end of the last timeline row.
  for (const Block& block : history) {
    if (block.header.type != kOpenEpisodeBlock) continue;
    for_each_record<Episode>(block.bytes, [&](const Episode& episode) { add_interrupted_episode(episode); });
    tails_[kEpisodeBlock].header.dropped_episodes += block.header.dropped_episodes;
  }
  flush();
}

// ---- Writing blocks ----

void HistoryStore::write_block(uint32_t index, const Block& block) {
  if (index < area_.main_blocks()) blocks_[index] = {block.header, block.bytes.size()};
  area_.store(index, block);
}

void HistoryStore::flush_tail(Tail& tail) {
  if (tail.is_dirty && tail.index) write_block(*tail.index, {tail.header, tail.encoder.bytes()});
  tail.is_dirty = false;
}

void HistoryStore::flush() {
  for (Tail& tail : tails_) flush_tail(tail);
}

// Makes the next record of this type start a new block.
void HistoryStore::finish_tail(BlockType type) {
  flush_tail(tails_[type]);
  tails_[type].index.reset();
}

// Starts an empty block. Returns false, and keeps the present tail, if there is no room.
bool HistoryStore::start_tail(BlockType type) {
  Tail& tail = tails_[type];
  flush_tail(tail);
  const std::optional<uint32_t> index = allocate_block(type);
  if (!index) return false;
  ++highest_block_numbers_[type];
  tail.index = index;
  tail.header = {};
  tail.header.type = type;
  tail.header.start = kMaxTimestamp;  // the first record lowers this
  tail.header.first_number = highest_block_numbers_[type];
  tail.header.last_number = highest_block_numbers_[type];
  tail.header.total_sampled_micros = total_sampled_micros_;
  tail.encoder.clear();
  write_block(*index, {tail.header, {}});
  return true;
}

// Appends one record that covers the time from `start` to `end`. write(encoder) must encode the record.
template <class Write>
void HistoryStore::append(BlockType type, Timestamp start, Timestamp end, Write write) {
  Tail& tail = tails_[type];
  const auto try_append = [&] { return tail.encoder.try_append([&] { write(tail.encoder); }); };
  bool is_appended = tail.index && try_append();
  if (!is_appended) is_appended = start_tail(type) && try_append();
  // A record that did not fit must be an open episode, because for all other records a merge makes room.
  if (!is_appended) ++tail.header.dropped_episodes;
  tail.is_dirty = true;
  tail.header.start = std::min(tail.header.start, start);
  tail.header.end = std::max(tail.header.end, end);
  tail.header.total_sampled_micros = total_sampled_micros_;
}

void HistoryStore::append_row(BlockType type, const TimelineRow& row, SampleSet& samples,
                              double weight_per_sample) {
  samples.keep_largest(kMaxSampleBytesOfNewRow);
  append(type, row.start(), row.end(), [&](BlockEncoder& encoder) {
    encode(encoder, row);
    samples.write(encoder, weight_per_sample);
  });
}

// ---- Making room ----

// Returns the index of a block that may be overwritten, after merging two blocks if necessary. Blocks of open
// episodes cannot be merged, so for that type there may be no room.
std::optional<uint32_t> HistoryStore::allocate_block(BlockType type) {
  // The blocks of recent episodes form a ring buffer behind the other blocks.
  if (type == kRecentEpisodeBlock)
    return area_.main_blocks() + highest_block_numbers_[type] % area_.recent_blocks();

  uint32_t used_blocks = 0;
  for (uint32_t index = 0; index < area_.main_blocks(); ++index) {
    if (blocks_[index].header.type == type) ++used_blocks;
  }
  if (used_blocks >= share_of(type, area_.main_blocks())) {
    if (type == kOpenEpisodeBlock) return std::nullopt;
    merge_two_blocks(type);
  }
  for (uint32_t index = 0; index < area_.main_blocks(); ++index) {
    if (blocks_[index].header.type == kFreeBlock) return index;
  }
  return std::nullopt;
}

void HistoryStore::merge_two_blocks(BlockType type) {
  const BlockPair pair = type == kTextBlock ? choose_text_blocks() : choose_neighbours(type);
  const Block older = area_.load(pair.first, buffers_[0].data());
  const Block newer = area_.load(pair.second, buffers_[1].data());
  Block merged{};
  if (type == kTextBlock) {
    merged = merger_.merge_texts(older, newer, text_registry_);
    // Renumber the result as the newest block, so that the other blocks of texts are merged before it.
    ++highest_block_numbers_[type];
    merged.header.first_number = highest_block_numbers_[type];
    merged.header.last_number = highest_block_numbers_[type];
  } else if (type == kEpisodeBlock) {
    merged = merger_.merge_episodes(older, newer);
  } else if (type == kEventBlock) {
    merged = merger_.merge_events(older, newer);
  } else if (type == kQueueBlock) {
    merged = merger_.merge_queue_snapshots(older, newer);
  } else {
    merged = merger_.merge_timeline_rows(older, newer);
  }
  merged.header.type = type;
  write_block(pair.first, merged);
  free_block(pair.second);
}

// Fills sorted_indexes_ with the blocks of one type, oldest first, and returns how many there are.
size_t HistoryStore::sort_blocks(BlockType type) {
  size_t count = 0;
  for (uint32_t index = 0; index < area_.main_blocks(); ++index) {
    if (blocks_[index].header.type != type) continue;
    sorted_indexes_[count] = static_cast<uint16_t>(index);
    ++count;
  }
  std::sort(sorted_indexes_.begin(), sorted_indexes_.begin() + count,
            [&](uint16_t a, uint16_t b) { return comes_before(blocks_[a].header, blocks_[b].header); });
  return count;
}

// Chooses the two consecutive blocks that are cheapest to merge.
//
// The cost of a pair is the time that it covers, divided by its age. So the resolution of the history falls
// with age, and a burst of activity, whose blocks cover little time, is downsampled before the quiet hour
// that preceded it. Two rules override that cost:
//
// 1. A pair that is small enough to be merged without any loss is always chosen.
// 2. If more than a quarter of the blocks are over an hour old, two of those old blocks are merged. Otherwise
//    a more recent pair is merged.
HistoryStore::BlockPair HistoryStore::choose_neighbours(BlockType type) {
  constexpr double kCostOfLosslessMerge = -1;       // lower than any other cost
  constexpr double kPenaltyForOtherAgeGroup = 1e9;  // far more than the cost of any pair
  constexpr size_t kMaxBytesOfLosslessMerge = kBlockPayloadBytes * 9 / 10;

  const size_t count = sort_blocks(type);
  assert(count >= 2);
  const auto is_old = [&](uint16_t index) {
    return blocks_[index].header.total_sampled_micros <= total_sampled_micros_ - kMicrosPerHour;
  };
  const size_t old_count = std::count_if(sorted_indexes_.begin(), sorted_indexes_.begin() + count, is_old);
  const bool should_merge_old_blocks = old_count >= 2 && old_count > count / 4;

  BlockPair cheapest{sorted_indexes_[0], sorted_indexes_[1]};
  double lowest_cost = HUGE_VAL;
  for (size_t i = 1; i < count; ++i) {
    const BlockInfo& older = blocks_[sorted_indexes_[i - 1]];
    const BlockInfo& newer = blocks_[sorted_indexes_[i]];
    const int64_t sampled_before_pair =
        i > 1 ? blocks_[sorted_indexes_[i - 2]].header.total_sampled_micros : 0;
    const int64_t covered_time = newer.header.total_sampled_micros - sampled_before_pair;
    const int64_t age = total_sampled_micros_ - newer.header.total_sampled_micros;
    // The extra minute prevents a division by zero for the newest pair.
    double cost = static_cast<double>(covered_time) / static_cast<double>(age + kMicrosPerMinute);
    const bool is_old_pair = i < old_count;
    const bool is_in_preferred_age_group = should_merge_old_blocks ? is_old_pair : !is_old_pair;
    if (!is_in_preferred_age_group) cost += kPenaltyForOtherAgeGroup;
    const bool is_lossless = older.size + newer.size <= kMaxBytesOfLosslessMerge;
    if (is_lossless) cost = kCostOfLosslessMerge;
    if (cost < lowest_cost) {
      lowest_cost = cost;
      cheapest = {sorted_indexes_[i - 1], sorted_indexes_[i]};
    }
  }
  return cheapest;
}

// A merge must keep the "protected" texts, which are those of the database roles that use the least space. So
// one role cannot evict the texts of the others. This chooses the oldest two blocks whose protected texts fit
// into one block. Such a pair exists, because the protected texts take at most half of the room for texts.
HistoryStore::BlockPair HistoryStore::choose_text_blocks() {
  const size_t count = sort_blocks(kTextBlock);
  assert(count >= 2);
  const size_t half_of_room = count * kBlockPayloadBytes / 2;
  text_registry_.protect_roles_using_least_space(half_of_room);

  // Each block is tried with one partner: of all the blocks older than it, the one with the fewest protected
  // bytes.
  uint32_t partner = sorted_indexes_[0];
  size_t partner_bytes = protected_bytes_in(partner);
  for (size_t i = 1; i < count; ++i) {
    const uint32_t index = sorted_indexes_[i];
    const size_t bytes = protected_bytes_in(index);
    if (partner_bytes + bytes <= kBlockPayloadBytes) return {partner, index};
    if (bytes < partner_bytes) {
      partner = index;
      partner_bytes = bytes;
    }
  }
  return {sorted_indexes_[0], sorted_indexes_[1]};
}

size_t HistoryStore::protected_bytes_in(uint32_t index) {
  const Block block = area_.load(index, buffers_[0].data());
  size_t bytes = 0;
  for_each_record<StatementTextRecord>(block.bytes, [&](const StatementTextRecord& record) {
    if (text_registry_.is_protected(record)) bytes += TextRegistry::max_encoded_size(record);
  });
  return bytes;
}

// ---- Adding records ----

void HistoryStore::add_timeline_row(const TimelineRow& row, SampleSet& samples, double ms_per_sample) {
  const bool is_after_last_row = last_row_end_ != 0 && row.start() >= last_row_end_;
  if (is_after_last_row) {
    // A gap counts as at most a minute. A long gap may be a forward step of the clock, which must not make
    // the previous hour count as old.
    total_sampled_micros_ += std::min(row.start() - last_row_end_, kMicrosPerMinute);
  } else {
    // This is the first row, or the clock has been set back. Readers take the end of the newest block as the
    // end of the newest row, so this row must not share a block with rows that end later.
    finish_tail(kTimelineBlock);
  }
  total_sampled_micros_ += row.end() - row.start();
  last_row_end_ = row.end();
  append_row(kTimelineBlock, row, samples, ms_per_sample);
}

void HistoryStore::add_series_row(BlockType type, const TimelineRow& period, SampleSet& groups,
                                  double weight) {
  if (groups.is_empty()) return;
  TimelineRow row = period;
  row.values = {};
  append_row(type, row, groups, weight);
}

void HistoryStore::add_queue_snapshot(const QueueSnapshot& snapshot) {
  append(kQueueBlock, snapshot.since, snapshot.until,
         [&](BlockEncoder& encoder) { encode(encoder, snapshot); });
}

void HistoryStore::add_event(const Event& event) {
  append(kEventBlock, event.at, event.at + 1, [&](BlockEncoder& encoder) { encode(encoder, event); });
}

void HistoryStore::count_dropped_events(uint64_t count) {
  tails_[kEventBlock].header.dropped_episodes += count;
  tails_[kEventBlock].is_dirty = true;
}

void HistoryStore::add_closed_episode(const Episode& episode) {
  if (!episode.query.empty()) may_have_texts_ = true;
  if (episode.has_constants != 0) may_have_constants_ = true;
  // The blocks of recent episodes are never merged, so a recorder that keeps up can read every episode there.
  for (const BlockType type : {kEpisodeBlock, kRecentEpisodeBlock})
    append(type, episode.began, episode.ended, [&](BlockEncoder& encoder) { encode(encoder, episode); });
}

void HistoryStore::add_interrupted_episode(Episode episode) {
  // Sampling stopped during this episode. End it with the last timeline row, but give it at least a second.
  const Timestamp earliest_end = episode.began + kLongWaitTime;
  const Timestamp ended = std::max(last_row_end_, earliest_end);
  episode.ended = std::min(ended, kMaxTimestamp);
  add_closed_episode(episode);
}

void HistoryStore::clear_open_episodes() {
  tails_[kOpenEpisodeBlock].index.reset();
  for (uint32_t index = 0; index < area_.main_blocks(); ++index) {
    if (blocks_[index].header.type == kOpenEpisodeBlock) free_block(index);
  }
}

void HistoryStore::add_open_episode(const Episode& episode) {
  append(kOpenEpisodeBlock, episode.began, /*end=*/kMaxTimestamp,
         [&](BlockEncoder& encoder) { encode(encoder, episode); });
}

void HistoryStore::add_text(const StatementTextRecord& record) {
  may_have_texts_ = true;
  if (record.has_constants != 0) may_have_constants_ = true;
  // A text belongs to no particular time, and readers ignore the period of its block.
  append(kTextBlock, /*start=*/last_row_end_, /*end=*/last_row_end_,
         [&](BlockEncoder& encoder) { encode(encoder, record); });
  text_registry_.on_text_added(record);
}

void HistoryStore::wipe_texts(TextsToWipe to_wipe) {
  if (to_wipe == TextsToWipe::kNone) return;
  const bool may_have_such_texts = to_wipe == TextsToWipe::kAll ? may_have_texts_ : may_have_constants_;
  if (!may_have_such_texts) return;
  may_have_constants_ = false;
  if (to_wipe == TextsToWipe::kAll) may_have_texts_ = false;

  // Each tail has a private copy of its block. If it stayed in use, it would write the wiped texts to the
  // board again.
  for (const BlockType type : {kTextBlock, kEpisodeBlock, kRecentEpisodeBlock}) finish_tail(type);
  for (uint32_t index = 0; index < area_.all_blocks(); ++index) {
    const uint32_t type = area_.load_header(index).type;
    if (type != kTextBlock && type != kEpisodeBlock && type != kRecentEpisodeBlock) continue;
    const Block block = area_.load(index, buffers_[0].data());
    const Block wiped = type == kTextBlock ? merger_.wipe_text_block(block, to_wipe, text_registry_)
                                           : merger_.wipe_queries_of_episodes(block, to_wipe);
    if (wiped.bytes != block.bytes) write_block(index, wiped);
  }
}

}  // namespace fastpaths

// Adds the sampled time by statement and wait event to the data of the HTML report.
//
// A "caller" is one statement as one application and role ran it in one database. A "cell" is the time that
// one caller spent in one wait event during one time step. The page has room for only the largest cells of
// each step. The time of the others is kept under their wait event, without a caller.
#include <cmath>

#include "cli/history/top_report.h"
#include "cli/page/page_data.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxCellsPerStep = 20;
constexpr size_t kMaxNamedWaits = 20;
constexpr int kNoIndex = -1;

// Gives each distinct key a number, counting from zero.
template <class Key>
class Numbering {
 public:
  size_t number_of(const Key& key) { return numbers_.try_emplace(key, numbers_.size()).first->second; }

 private:
  std::map<Key, size_t> numbers_;
};

// Returns the indexes of the weights that are not zero, the heaviest first.
std::vector<size_t> heaviest_first(const std::vector<double>& weights) {
  std::vector<size_t> order;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) order.push_back(i);
  }
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return weights[a] > weights[b]; });
  return order;
}

struct Cell {
  size_t caller;
  size_t wait;
  double ms;
};

class CellTable {
 public:
  explicit CellTable(const TimeSteps& steps) : steps_(steps), ms_by_step_(steps.count()) {}

  void add(const Samples& samples, RowTime within) {
    std::vector<CallerAndWait> key_of_group;
    key_of_group.reserve(samples.groups.size());
    for (const DecodedSampleGroup& group : samples.groups)
      key_of_group.emplace_back(find_or_add_caller(group), find_or_add_wait(group));
    for (const Samples::Sample& sample : samples.samples) {
      const RowTime time{sample.start_second, std::max<int64_t>(sample.duration_seconds, 1)};
      steps_.spread(time, within, [&](size_t step, double share) {
        ms_by_step_[step][key_of_group[sample.group_index]] += share * static_cast<double>(sample.ms);
      });
    }
  }

  void write(PageJson& data) const {
    // A cell is weighed by its number of processes, and not by its time, so that the statements of a short
    // incident count as much as those of a long, quiet step.
    std::vector<std::vector<Cell>> cells_by_step;
    std::vector<double> caller_weights(callers_.size());
    std::vector<double> wait_weights(waits_.size());
    for (size_t step = 0; step < steps_.count(); ++step) {
      const std::vector<Cell>& cells = cells_by_step.emplace_back(largest_cells_first(step));
      for (size_t i = 0; i < cells.size(); ++i) {
        const double processes = cells[i].ms / static_cast<double>(steps_.length_of(step));
        wait_weights[cells[i].wait] += processes;
        if (i < kMaxCellsPerStep) caller_weights[cells[i].caller] += processes;
      }
    }

    const std::vector<int> caller_indexes = write_callers(caller_weights, data);
    const std::vector<int> wait_indexes = write_waits(wait_weights, data);
    data["cells"] = PageJson::array();
    for (const std::vector<Cell>& cells : cells_by_step)
      data["cells"].push_back(cells_json(cells, caller_indexes, wait_indexes));
  }

 private:
  using CallerAndWait = std::pair<size_t, size_t>;

  struct Caller {
    size_t statement;
    DecodedSampleGroup group;
  };

  size_t find_or_add_caller(const DecodedSampleGroup& group) {
    const size_t statement = statement_numbers_.number_of(identity_of_statement(group));
    const size_t caller = caller_numbers_.number_of(
        {statement, group.application_name, group.usename, group.datname, group.query_id});
    if (caller == callers_.size()) callers_.push_back({statement, group});
    return caller;
  }

  size_t find_or_add_wait(const DecodedSampleGroup& group) {
    std::string name = describe_wait(group);
    const size_t wait = wait_numbers_.number_of(name);
    if (wait == waits_.size()) waits_.push_back(std::move(name));
    return wait;
  }

  std::vector<Cell> largest_cells_first(size_t step) const {
    std::vector<Cell> cells;
    for (const auto& [key, ms] : ms_by_step_[step]) cells.push_back({key.first, key.second, ms});
    std::stable_sort(cells.begin(), cells.end(), [](const Cell& a, const Cell& b) { return a.ms > b.ms; });
    return cells;
  }

  // Returns the index that each caller has in the page, or kNoIndex.
  std::vector<int> write_callers(const std::vector<double>& weights, PageJson& data) const {
    SizeLimit limit(500'000);
    PageJson statements = PageJson::array();
    PageJson callers = PageJson::array();
    std::map<size_t, size_t> statement_indexes;
    std::vector<int> indexes(callers_.size(), kNoIndex);
    for (const size_t number : heaviest_first(weights)) {
      const auto& [statement, group] = callers_[number];
      if (describe_query(group) == kOtherLabel) continue;
      if (statement_indexes.count(statement) == 0) {
        if (!limit.try_append(statements, group.query.empty() ? describe_query(group) : group.query)) break;
        statement_indexes[statement] = statements.size() - 1;
      }
      const std::string query_id =
          group.query_id != 0 ? std::to_string(static_cast<int64_t>(group.query_id)) : "";
      const PageJson caller{{"statement", statement_indexes[statement]},
                            {"application", json_or_null(group.application_name)},
                            {"role", json_or_null(group.usename)},
                            {"database", json_or_null(group.datname)},
                            {"query_id", json_or_null(query_id)}};
      if (!limit.try_append(callers, caller)) break;
      indexes[number] = static_cast<int>(callers.size() - 1);
    }
    data["statements"] = std::move(statements);
    data["callers"] = std::move(callers);
    return indexes;
  }

  // Returns the index that each wait has in the page, or kNoIndex.
  std::vector<int> write_waits(const std::vector<double>& weights, PageJson& data) const {
    PageJson names = PageJson::array();
    std::vector<int> indexes(waits_.size(), kNoIndex);
    for (const size_t wait : heaviest_first(weights)) {
      if (waits_[wait] == kOtherLabel || names.size() == kMaxNamedWaits) continue;
      indexes[wait] = static_cast<int>(names.size());
      names.push_back(waits_[wait]);
    }
    data["waits"] = std::move(names);
    return indexes;
  }

  static PageJson cells_json(const std::vector<Cell>& cells, const std::vector<int>& caller_indexes,
                             const std::vector<int>& wait_indexes) {
    std::map<std::pair<int, int>, double> merged;
    for (size_t i = 0; i < cells.size(); ++i) {
      const int caller = i < kMaxCellsPerStep ? caller_indexes[cells[i].caller] : kNoIndex;
      merged[{caller, wait_indexes[cells[i].wait]}] += cells[i].ms;
    }
    PageJson numbers = PageJson::array();
    for (const auto& [key, ms] : merged) {
      numbers.push_back(key.first);
      numbers.push_back(key.second);
      numbers.push_back(std::llround(ms));
    }
    return numbers;
  }

  const TimeSteps& steps_;
  Numbering<std::string> statement_numbers_;
  Numbering<std::tuple<size_t, std::string, std::string, std::string, uint64_t>> caller_numbers_;
  Numbering<std::string> wait_numbers_;
  std::vector<Caller> callers_;
  std::vector<std::string> waits_;
  std::vector<std::map<CallerAndWait, double>> ms_by_step_;
};

}  // namespace

void add_page_statements(const PageInput& input, PageJson& data) {
  CellTable table(input.steps);
  for (const TimeSteps::Part& part : input.steps.parts()) {
    const auto resolution = part.needs_seconds ? SampleResolution::kBySecond : SampleResolution::kByMinute;
    table.add(input.source.samples(part.window(), resolution), part.time);
  }
  table.write(data);
}

}  // namespace fastpaths

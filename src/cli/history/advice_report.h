// Implements pg_fastps --advice, and provides the same rows to the HTML report.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "advice/advice.h"
#include "advice/advice_reader.h"
#include "cli/reports/report.h"

namespace fastpaths {

// pg_fastps may see everything, but has no catalog.
class ToolAdviceReader final : public AdviceReader {
 public:
  explicit ToolAdviceReader(const HistorySource& source) : uses_labels_(source.uses_query_labels()) {}

  const char* time_text(Timestamp time) const override;
  std::string_view convert(std::string_view text, uint32_t encoding, std::string_view charset) const override;
  std::string_view label_for(StatementRef statement) const override;

 private:
  bool uses_labels_;
};

// Reads the input for the window that --since and --until have selected, as pg_fast_advice() would.
AdviceInput read_advice_input(const HistorySource& source, Window window, const Options& options);

// The keys are the columns of pg_fast_advice().
nlohmann::ordered_json advice_json(const AdviceRows& rows, bool uses_labels);

// Returns a line on the processes that were largest before the crash, or an empty string if the history has
// none.
std::string describe_memory_before_crash(const CrashedBoard& board, const Options& options);

// Returns a line such as "waiting: idle_transaction, report, 440 s lost".
std::string format_finding_heading(const Advice& advice);

// Returns the text that --advice prints.
std::string format_advice(const AdviceRows& rows, const HistoryData& data, size_t screen_width);

ReportOutput report_advice(const HistorySource& source, const Options& options);

}  // namespace fastpaths

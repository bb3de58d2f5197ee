// Declares the functions that each add one part of the HTML report's data, and what they share. data.js
// describes the resulting JSON.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "advice/advice.h"
#include "advice/advice_context.h"
#include "cli/page/time_steps.h"
#include "cli/source/history_source.h"

namespace fastpaths {

using PageJson = nlohmann::ordered_json;

// Serializes JSON for a <script> element. Every "<" is escaped, so that no statement can close the element.
std::string to_script_text(const PageJson& json);

inline PageJson json_or_null(std::string_view text) { return text.empty() ? PageJson() : PageJson(text); }

// Each list of the page has a limit on its size in bytes, so that the whole page has one too.
class SizeLimit {
 public:
  explicit SizeLimit(size_t bytes) : remaining_bytes_(bytes) {}

  // Appends the item to the array, unless it is too large for the remaining room.
  bool try_append(PageJson& array, PageJson item);

 private:
  size_t remaining_bytes_;
};

struct PageInput {
  const HistorySource& source;
  const AdviceContext& context;  // has the series of the whole window
  const TimeSteps& steps;
};

void add_page_findings(const PageInput& input, const AdviceRows& rows, PageJson& data);
void add_page_events(const PageInput& input, PageJson& data);
void add_page_charts(const PageInput& input, PageJson& data);
void add_page_statements(const PageInput& input, PageJson& data);
void add_page_trees(const PageInput& input, PageJson& data);

}  // namespace fastpaths

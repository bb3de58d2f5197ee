// Serializes the data of the HTML report, and limits its size.
#include "cli/page/page_data.h"

#include <boost/algorithm/string/replace.hpp>

#include "cli/reports/json.h"

namespace fastpaths {

std::string to_script_text(const PageJson& json) {
  return boost::replace_all_copy(dump_json(json), "<", "\\u003c");
}

bool SizeLimit::try_append(PageJson& array, PageJson item) {
  const size_t bytes = to_script_text(item).size();
  if (bytes > remaining_bytes_) return false;
  remaining_bytes_ -= bytes;
  array.push_back(std::move(item));
  return true;
}

}  // namespace fastpaths

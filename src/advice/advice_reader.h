// Defines what the advice needs to know about its reader. The SQL functions and pg_fastps run the same code
// on the same activity history, and differ only in what this class provides.
#pragma once

#include "advice/findings.h"
#include "board/series_records.h"

namespace fastpaths {

// The defaults are those of a reader that may see everything and has no catalog.
class AdviceReader {
 public:
  // Returns a whole second in the reader's time zone, such as "2026-03-01 03:12:45+01".
  virtual const char* time_text(Timestamp time) const = 0;

  // Converts a text of some database to the reader's encoding. `encoding` is a pg_enc, and `charset` is
  // iconv's name for it.
  virtual std::string_view convert(std::string_view text, uint32_t encoding,
                                   std::string_view charset) const = 0;

  // Returns what to show in place of a statement whose text is missing.
  virtual std::string_view label_for(StatementRef /*statement*/) const { return {}; }

  virtual bool may_see_all() const { return true; }
  virtual bool may_see_activity_of(uint32_t /*role*/) const { return true; }
  virtual bool may_read_statements_of(uint32_t /*role*/) const { return true; }
  virtual bool may_see_names_in(uint32_t /*database*/) const { return true; }

  // Returns nothing if the advice would need a table or a database that has been dropped.
  virtual std::optional<Finding> make_finding(const DiagnosisKey& key, const DiagnosisTable::Values& values) {
    return make_finding_without_catalog(key, values);
  }
  virtual IndexUsage index_usage(const Finding& /*finding*/) { return {}; }

 protected:
  ~AdviceReader() = default;
};

}  // namespace fastpaths

// Recognizes the errors that the advice and the metrics treat separately.
#pragma once

#include "board/series_records.h"

namespace fastpaths {

// `message` is the untranslated format string, and `source_file` is the file of the server that has raised
// the error. Either is empty if it is not known.
ErrorKind classify_error(std::string_view sqlstate, std::string_view message, std::string_view source_file);

}  // namespace fastpaths

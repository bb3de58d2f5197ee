// Converts text one character at a time, so that a character without an equivalent does not cause an error.
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// `conversion` is the OID of the conversion function. It is invalid if the two encodings have none.
void append_converted_character(StringInfo output, std::string_view character, int source_encoding,
                                Oid conversion) {
  std::array<unsigned char, MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1> converted{};
  bool is_converted = false;
  if (!IS_HIGHBIT_SET(character[0])) {
    // ASCII is the same in all server encodings.
    converted[0] = character[0];
    is_converted = true;
  } else if (OidIsValid(conversion)) {
    auto* source = reinterpret_cast<unsigned char*>(const_cast<char*>(character.data()));
    const int bytes_consumed = pg_do_encoding_conversion_buf(
        conversion, source_encoding, GetDatabaseEncoding(), source, static_cast<int>(character.size()),
        converted.data(), converted.size(), /*noError=*/true);
    is_converted = bytes_consumed > 0;
  }
  appendStringInfoString(output, is_converted ? reinterpret_cast<char*>(converted.data()) : "?");
}

}  // namespace

// The server has a function for ICU's name of an encoding, and iconv accepts the same names.
[[gnu::cold]] Charset database_charset() {
  const char* name = get_encoding_name_for_icu(GetDatabaseEncoding());
  return Charset::of(name != nullptr ? name : "");
}

std::string_view to_database_encoding(std::string_view text, int source_encoding) {
  const int target_encoding = GetDatabaseEncoding();
  const bool involves_sql_ascii = source_encoding == PG_SQL_ASCII || target_encoding == PG_SQL_ASCII;
  if (source_encoding == target_encoding || involves_sql_ascii) return text;

  const Oid conversion = FindDefaultConversionProc(source_encoding, target_encoding);
  StringInfoData output;
  initStringInfo(&output);
  while (!text.empty()) {
    const std::string_view character = text.substr(0, pg_encoding_mblen(source_encoding, text.data()));
    append_converted_character(&output, character, source_encoding, conversion);
    text.remove_prefix(character.size());
  }
  return {output.data, static_cast<size_t>(output.len)};
}

}  // namespace fastpaths

// See encodings.h.
#include "pg/encodings.h"

namespace fastpaths {

// ICU's names are iconv's too.
Charset database_charset() {
  const char* name = get_encoding_name_for_icu(GetDatabaseEncoding());
  return Charset::of(name != nullptr ? name : "");
}

std::string_view in_our_encoding(std::string_view text, int theirs) {
  const int ours = GetDatabaseEncoding();
  if (theirs == ours || theirs == PG_SQL_ASCII || ours == PG_SQL_ASCII) return text;
  const Oid conversion = FindDefaultConversionProc(theirs, ours);
  StringInfoData converted;
  initStringInfo(&converted);
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    length = std::min<size_t>(pg_encoding_mblen(theirs, &text[at]), text.size() - at);
    std::array<unsigned char, MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1> character{
        static_cast<unsigned char>(text[at])};
    auto* source = reinterpret_cast<unsigned char*>(const_cast<char*>(&text[at]));
    const bool have =
        !IS_HIGHBIT_SET(text[at]) ||
        (OidIsValid(conversion) &&
         pg_do_encoding_conversion_buf(conversion, theirs, ours, source, static_cast<int>(length),
                                       character.data(), character.size(), true) > 0);
    appendStringInfoString(&converted, have ? reinterpret_cast<char*>(character.data()) : "?");
  }
  return {converted.data, static_cast<size_t>(converted.len)};
}

}  // namespace fastpaths

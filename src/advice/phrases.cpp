// Builds the small pieces of text from which the advice is put together.
#include "advice/phrases.h"

#include <algorithm>

#include "history/select_lists.h"

namespace fastpaths {
namespace {

// Only a damaged or edited history has longer names.
constexpr size_t kMaxQuotedNameBytes = 255;
constexpr size_t kMaxQuotedStatementBytes = 160;

bool needs_no_quotes(std::string_view name) {
  constexpr std::string_view kPlainCharacters = "abcdefghijklmnopqrstuvwxyz_0123456789";
  const bool starts_with_digit = !name.empty() && name[0] >= '0' && name[0] <= '9';
  return !name.empty() && !starts_with_digit &&
         name.find_first_not_of(kPlainCharacters) == std::string_view::npos;
}

bool is_white_space(char character) { return character == ' ' || (character >= '\t' && character <= '\r'); }

}  // namespace

const char* number_text(uint64_t number) {
  if (number < 10'000) return format("%llu", Count{number});
  const char* groups = "";
  for (; number >= 1000; number /= 1000) groups = format(",%03llu%s", Count{number % 1000}, groups);
  return format("%llu%s", Count{number}, groups);
}

const char* count_with_noun(uint64_t count, const char* noun, const char* plural_ending) {
  return format("%s %s%s", number_text(count), noun, count == 1 ? "" : plural_ending);
}

const char* duration_text(uint64_t ms) {
  if (ms < 1000) return format("%llu ms", Count{ms});
  const uint64_t tenths = (ms + 50) / 100;
  if (tenths < 100) return format("%llu.%llu s", Count{tenths / 10}, Count{tenths % 10});
  return format("%s s", number_text((ms + 500) / 1000));
}

const char* size_text(uint64_t bytes) {
  constexpr uint64_t kMegabyte = 1 << 20;
  if (bytes < kMegabyte) return "under 1 MB";
  return format("%s MB", number_text((bytes + kMegabyte / 2) / kMegabyte));
}

const char* quote_name(std::string_view name) {
  name = name.substr(0, kMaxQuotedNameBytes);
  if (needs_no_quotes(name)) return temporary_string(name);
  TempVector<char> quoted;
  for (const char character : name) {
    if (character == '"') quoted.push_back('"');
    quoted.push_back(character);
  }
  return format("\"%s\"", temporary_string({quoted.data(), quoted.size()}));
}

const char* quote_literal_text(std::string_view text) {
  text = text.substr(0, kMaxQuotedNameBytes);
  TempVector<char> quoted;
  for (const char character : text) {
    if (character == '\'' || character == '\\') quoted.push_back(character);
    quoted.push_back(character);
  }
  const bool has_backslash = text.find('\\') != std::string_view::npos;
  return format("%s'%s'", has_backslash ? "E" : "", temporary_string({quoted.data(), quoted.size()}));
}

const char* list_text(const TempVector<const char*>& items) {
  const char* list = "";
  for (size_t i = 0; i < items.size(); ++i) {
    const char* separator = i + 1 == items.size() ? " and " : ", ";
    list = format("%s%s%s", list, i == 0 ? "" : separator, items[i]);
  }
  return list;
}

const char* join_sentences(std::initializer_list<const char*> sentences) {
  const char* text = "";
  for (const char* sentence : sentences) {
    if (empty_if_null(sentence).empty()) continue;
    text = format("%s%s%s", text, text[0] != '\0' ? " " : "", sentence);
  }
  return text;
}

bool has_phrase(std::string_view statement, std::string_view phrase) {
  TempVector<char> words{' '};
  for (const char character : statement) {
    const char lower_case = static_cast<char>(character | 0x20);
    const bool is_letter = lower_case >= 'a' && lower_case <= 'z';
    if (is_letter) words.push_back(lower_case);
    if (!is_letter && words.back() != ' ') words.push_back(' ');
  }
  words.push_back(' ');
  return std::string_view(words.data(), words.size()).find(phrase) != std::string_view::npos;
}

const char* quote_statement(std::string_view statement) {
  TempVector<char> without_lists;
  if (statement.size() > kMaxQuotedStatementBytes) {
    elide_select_lists(statement, [&](std::string_view part) {
      without_lists.insert(without_lists.end(), part.begin(), part.end());
    });
    statement = {without_lists.data(), without_lists.size()};
  }

  TempVector<char> line;
  const char* ending = "";
  for (const char character : statement) {
    if (!is_white_space(character)) {
      line.push_back(character);
      continue;
    }
    // In every encoding of a server, a space is a whole character, so the statement can be cut there.
    if (line.size() >= kMaxQuotedStatementBytes) {
      ending = " ...";
      break;
    }
    if (!line.empty() && line.back() != ' ') line.push_back(' ');
  }
  return format("\"%s%s\"", temporary_string({line.data(), line.size()}), ending);
}

}  // namespace fastpaths

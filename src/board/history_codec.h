// The bytes of a block of the past: numbers of seven bits to the byte, and texts.
//
// A text is twice its length and then its bytes or, if the block has it already, twice its offset plus one.
// So a block stands alone, and reading it needs no table.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

namespace fastpaths {

// It trusts nothing. After the first fault all numbers are zero and all texts empty.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes, size_t at = 0) : bytes_(bytes), at_(at) {}

  bool has_more() const { return is_sound_ && at_ < bytes_.size(); }
  bool is_valid() const { return is_sound_; }
  size_t position() const { return at_; }

  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && has_more(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes_[at_++]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    is_sound_ = false;
    return 0;
  }

  std::string_view text() {
    const uint64_t tag = number();
    if (tag % 2 == 0) return take(tag / 2);
    Decoder earlier(bytes_, tag / 2);
    const std::string_view text = earlier.literal();
    is_sound_ &= earlier.is_sound_;
    return text;
  }

  std::string_view literal() {
    const uint64_t tag = number();
    is_sound_ &= tag % 2 == 0;
    return take(tag / 2);
  }

 private:
  std::string_view take(uint64_t length) {
    is_sound_ = is_sound_ && length <= bytes_.size() - at_;
    if (!is_sound_) return {};
    at_ += length;
    return bytes_.substr(at_ - length, length);
  }

  std::string_view bytes_;
  size_t at_;
  bool is_sound_ = true;
};

// `kRemembered` is how many texts it can find again.
template <size_t kCapacity, size_t kRemembered>
class Encoder {
 public:
  std::string_view bytes() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }

  // Calls write(), and takes back what that wrote unless all of it fitted.
  template <class Write>
  bool try_append(Write write) {
    const size_t before = size_;
    is_full_ = false;
    write();
    if (is_full_) size_ = before;
    return !is_full_;
  }

  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) put(static_cast<char>(value | 0x80));
    put(static_cast<char>(value));
  }

  void text(std::string_view text) {
    if constexpr (kRemembered > 0) {
      if (text.size() > 2) {
        // What is remembered may have been taken back or cleared, so it is checked.
        uint16_t& offset = offsets_[std::hash<std::string_view>{}(text) % kRemembered];
        if (Decoder(bytes(), offset).literal() == text) return number(offset * uint64_t{2} + 1);
        offset = static_cast<uint16_t>(size_);
      }
    }
    number(text.size() * 2);
    is_full_ |= text.size() > kCapacity - size_;
    if (!is_full_) size_ += text.copy(bytes_.data() + size_, text.size());
  }

 private:
  static_assert(kCapacity <= UINT16_MAX);

  void put(char byte) {
    is_full_ |= size_ == kCapacity;
    if (!is_full_) bytes_[size_++] = byte;
  }

  size_t size_ = 0;
  bool is_full_ = false;
  std::array<uint16_t, kRemembered> offsets_{};
  std::array<char, kCapacity> bytes_;
};

}  // namespace fastpaths

// Encodes and decodes the numbers and texts in a block of the activity history (our stored samples of what
// the server's processes did).
//
// A number is a varint (unsigned LEB128): seven bits in each byte, least significant first, with the high bit
// set in every byte but the last.
//
// A text begins with a number, its "tag", and has one of two forms:
// - A literal has the tag 2 * length, which is followed by the bytes of the text.
// - A back-reference has the tag 2 * offset + 1, where the offset is that of a literal in the same block.
// So a text that is repeated takes little room, and yet each block can be decoded by itself.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

namespace fastpaths {

constexpr int kVarintBitsPerByte = 7;
constexpr unsigned kVarintContinues = 1U << kVarintBitsPerByte;  // the high bit of a byte

// Reads numbers and texts from bytes that may be corrupt. After the first error, is_valid() is false, every
// number is zero and every text is empty.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes, size_t position = 0) : bytes_(bytes), position_(position) {}

  bool has_more() const { return is_valid_ && position_ < bytes_.size(); }
  bool is_valid() const { return is_valid_; }
  size_t position() const { return position_; }

  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && has_more(); shift += kVarintBitsPerByte) {
      const auto byte = static_cast<unsigned char>(bytes_[position_]);
      ++position_;
      value |= uint64_t{byte & ~kVarintContinues} << shift;
      if ((byte & kVarintContinues) == 0) return value;
    }
    is_valid_ = false;
    return 0;
  }

  // Reads a text in either form. The result points into the block.
  std::string_view text() {
    const uint64_t tag = number();
    if (is_literal_tag(tag)) return read_bytes(tag / 2);

    Decoder referenced(bytes_, tag / 2);
    const std::string_view result = referenced.literal_text();
    if (!referenced.is_valid()) is_valid_ = false;
    return result;
  }

  // Reads a text that must not be a back-reference.
  std::string_view literal_text() {
    const uint64_t tag = number();
    if (!is_literal_tag(tag)) is_valid_ = false;
    return read_bytes(tag / 2);
  }

 private:
  static bool is_literal_tag(uint64_t tag) { return tag % 2 == 0; }

  std::string_view read_bytes(uint64_t length) {
    if (!is_valid_ || length > bytes_.size() - position_) {
      is_valid_ = false;
      return {};
    }
    const std::string_view result = bytes_.substr(position_, length);
    position_ += length;
    return result;
  }

  std::string_view bytes_;
  size_t position_;
  bool is_valid_ = true;
};

// Writes into its own buffer of `Capacity` bytes. To find texts that it has already written, it has a hash
// table with `HashSize` entries. With a HashSize of zero, every text is written as a literal.
template <size_t Capacity, size_t HashSize>
class Encoder {
 public:
  std::string_view bytes() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }

  // Calls write(), which calls number() and text(). If the output does not all fit, this removes the part
  // that did fit and returns false.
  template <class Write>
  bool try_append(Write write) {
    const size_t size_before = size_;
    is_full_ = false;
    write();
    if (is_full_) size_ = size_before;
    return !is_full_;
  }

  void number(uint64_t value) {
    for (; value >= kVarintContinues; value >>= kVarintBitsPerByte)
      write_byte(static_cast<char>(value | kVarintContinues));
    write_byte(static_cast<char>(value));
  }

  void text(std::string_view value) {
    if constexpr (HashSize > 0) {
      if (value.size() >= kMinLengthForBackReference) {
        uint16_t& offset = literal_offsets_[std::hash<std::string_view>{}(value) % HashSize];
        // The offset is only a hint. It may belong to another text with this hash, or to output that has
        // since been removed.
        if (Decoder(bytes(), offset).literal_text() == value) {
          number(uint64_t{offset} * 2 + 1);  // the tag of a back-reference
          return;
        }
        offset = static_cast<uint16_t>(size_);
      }
    }
    write_literal(value);
  }

 private:
  static_assert(Capacity <= UINT16_MAX, "an offset must fit into 16 bits");

  // For a shorter text, a back-reference would save little or nothing.
  static constexpr size_t kMinLengthForBackReference = 3;

  void write_literal(std::string_view value) {
    number(value.size() * 2);  // the tag of a literal
    if (value.size() > Capacity - size_) is_full_ = true;
    if (is_full_) return;
    size_ += value.copy(bytes_.data() + size_, value.size());
  }

  void write_byte(char byte) {
    if (size_ == Capacity) is_full_ = true;
    if (is_full_) return;
    bytes_[size_] = byte;
    ++size_;
  }

  size_t size_ = 0;
  bool is_full_ = false;                              // some output did not fit
  std::array<uint16_t, HashSize> literal_offsets_{};  // indexed by the hash of the text
  std::array<char, Capacity> bytes_;
};

}  // namespace fastpaths

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/arrow/structs.h"
#include "io/physical_type.h"

namespace cellfill {

// One Arrow type, and its values as plain text. For a dictionary, it is the index type.
class ArrowType {
 public:
  explicit ArrowType(std::string_view format);
  // Also recognizes the UUID extension type, whose text is the canonical hexadecimal form.
  explicit ArrowType(const ArrowSchema& field);

  // `nested` for every type other than null and the supported scalars.
  [[nodiscard]] PhysicalType get_physical_type() const { return storage_; }
  [[nodiscard]] bool is_null() const { return layout_ == 'n'; }

  // Whether a value's bytes are its text.
  [[nodiscard]] bool is_string() const { return storage_ == PhysicalType::text && layout_ != 'w'; }

  // A value's bytes, or nothing if it is null. A boolean is one byte.
  [[nodiscard]] std::optional<std::string_view> read_bytes(const ArrowArray& array,
                                                           std::int64_t row) const;
  [[nodiscard]] std::int64_t decode_integer(std::string_view bytes) const;
  // The exact text, or kReadOnlyCellSentinel for an instant outside the years 1 to 9999.
  [[nodiscard]] std::string format_text(std::string_view bytes) const;
  // Returns nullopt if the type cannot represent `text`. Only floating-point types round.
  [[nodiscard]] std::optional<std::string> encode(std::string_view text) const;

  // Raises the resolution of format_text() to that of the values in `array`, so that all instants
  // of a column have one format.
  void update_resolution(const ArrowArray& array);

 private:
  friend class ArrayBuilder;
  [[nodiscard]] Instant decode_instant(std::string_view bytes) const;
  [[nodiscard]] std::optional<std::string> encode_instant(std::string_view text) const;

  PhysicalType storage_ = PhysicalType::nested;
  char layout_ = '?';      // The format's letter, or 'v' for string views.
  std::size_t width_ = 0;  // Of a value or an offset, in bytes.
  bool is_unsigned_ = false;
  int scale_ = 0;                      // The decimals of a decimal.
  std::int64_t ticks_per_second_ = 0;  // 0 for days.
  std::string_view suffix_;
  bool has_zone_ = false;
  PhysicalType display_type_ = PhysicalType::date;
  int digits_ = 0;
};

// The Arrow format string for a column that has no Arrow type yet.
std::string get_arrow_format(PhysicalType storage);

// Refuses to convert an instant of `column_name` that has no text.
[[noreturn]] void throw_instant_out_of_range(std::string_view column_name);

// Formats a value as JSON. Throws Error for a type that JSON cannot represent.
std::string to_json(const ArrowSchema& schema, const ArrowArray& array, std::int64_t row);

class ArrayBuilder {
 public:
  explicit ArrayBuilder(const ArrowType& type);
  void add(std::optional<std::string_view> bytes);
  [[nodiscard]] std::int64_t size() const { return size_; }
  Shared<ArrowArray> finish(Shared<ArrowArray> dictionary = {}) &&;

 private:
  ArrowType type_;
  std::int64_t size_ = 0;
  std::string validity_;
  std::string values_;  // Or offsets, or views.
  std::string characters_;
};

}  // namespace cellfill

#include "io/arrow/values.h"

#include <array>
#include <cstring>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "io/arrow/decimal.h"
#include "io/jsonl/json_line.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::int64_t kDaySeconds = 86400;
constexpr std::int64_t kMinSeconds = -62'135'596'800;  // The start of the year 1.
constexpr std::int64_t kMaxSeconds = 253'402'300'799;  // The end of the year 9999.
constexpr std::size_t kMaxInlineLength =
    12;  // The longest string that is stored inline in its view.

template <typename T>
T load_value(const void* buffer, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + (index * sizeof value), sizeof value);
  return value;
}

template <typename T>
std::string encode_bytes(T value, std::size_t width = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), width};
}

bool get_bit(const void* buffer, std::int64_t index) {
  return ((load_value<std::uint8_t>(buffer, index / 8) >> (index % 8)) & 1) != 0;
}

void push_bit(std::string& bits, std::int64_t index, bool set) {
  if (index % 8 == 0) bits += '\0';
  if (set) bits.back() = static_cast<char>(bits.back() | (1 << (index % 8)));
}

__int128 widen_integer(std::string_view bytes, bool is_unsigned) {
  __int128 value = !is_unsigned && static_cast<signed char>(bytes.back()) < 0 ? -1 : 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

bool is_valid(const ArrowArray& array, std::int64_t row) {
  return array.n_buffers > 0 && (array.null_count == 0 || array.buffers[0] == nullptr ||
                                 get_bit(array.buffers[0], array.offset + row));
}

std::pair<std::int64_t, std::int64_t> get_offset_range(const ArrowArray& array, std::int64_t row,
                                                       bool is_large) {
  const auto get_offset = [&](std::int64_t i) {
    return is_large ? load_value<std::int64_t>(array.buffers[1], i)
                    : load_value<std::int32_t>(array.buffers[1], i);
  };
  return {get_offset(array.offset + row), get_offset(array.offset + row + 1)};
}

// The field metadata is a pair count, then each key and value with its length.
std::string_view get_extension_name(const ArrowSchema& field) {
  if (field.metadata == nullptr) return {};
  const char* cursor = field.metadata + sizeof(std::int32_t);
  const auto read_entry = [&] {
    const std::string_view entry(cursor + sizeof(std::int32_t),
                                 load_value<std::int32_t>(cursor, 0));
    cursor += sizeof(std::int32_t) + entry.size();
    return entry;
  };
  for (auto count = load_value<std::int32_t>(field.metadata, 0); count > 0; --count) {
    const std::string_view key = read_entry();
    const std::string_view value = read_entry();
    if (key == "ARROW:extension:name") return value;
  }
  return {};
}

std::string format_uuid(std::string_view bytes) {
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

std::optional<std::string> encode_uuid(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  if (digits.size() != 32) return std::nullopt;
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    unsigned char byte = 0;
    std::from_chars(digits.data() + i, digits.data() + i + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return format_uuid(bytes) == normalize_text(text) ? std::optional(bytes) : std::nullopt;
}

// Rounds to the nearest `Float`. Returns nullopt on overflow, or on underflow to zero.
template <typename Float, typename Parsed = Float>
std::optional<std::string> encode_float(std::string_view text) {
  const auto number = parse_plain<Parsed>(text);
  if (!number) return std::nullopt;
  const auto rounded = static_cast<Float>(*number);
  if (std::isinf(static_cast<Parsed>(rounded)) != std::isinf(*number) ||
      (rounded == 0) != (*number == 0))
    return std::nullopt;
  return encode_bytes(rounded);
}

}  // namespace

ArrowType::ArrowType(const ArrowSchema& field) : ArrowType(field.format) {
  if (std::string_view(field.format) != "w:16" || get_extension_name(field) != "arrow.uuid") return;
  storage_ = PhysicalType::text;
  layout_ = 'w';
  width_ = 16;
}

ArrowType::ArrowType(std::string_view format) {
  const auto set_layout = [&](PhysicalType storage, std::size_t width) {
    storage_ = storage;
    width_ = width;
    layout_ = format[0];
  };
  if (const auto rank = std::string_view("cCsSiIlL").find(format[0]);
      rank != std::string_view::npos) {
    set_layout(PhysicalType::integer, 1UZ << (rank / 2));
    is_unsigned_ = rank % 2 == 1;
  } else if (format == "e" || format == "f" || format == "g") {
    set_layout(PhysicalType::number, 2UZ << (format[0] - 'e'));
  } else if (format == "u" || format == "U" || format == "vu") {
    set_layout(PhysicalType::text, format == "u" ? 4 : (format == "U" ? 8 : 16));
  } else if (format == "b" || format == "n") {
    set_layout(format == "b" ? PhysicalType::boolean : PhysicalType::unknown, 1);
  } else if (format.starts_with("d:")) {  // "d:precision,scale" or "d:precision,scale,bits".
    const std::string_view rest = format.substr(format.find(',') + 1);
    const std::size_t comma = rest.find(',');
    scale_ = parse_plain<int>(rest.substr(0, comma)).value_or(0);
    const std::string_view bits = comma == std::string_view::npos ? "128" : rest.substr(comma + 1);
    set_layout(scale_ <= 0 ? PhysicalType::integer : PhysicalType::number,
               parse_plain<std::size_t>(bits).value_or(128) / 8);
    digits_ = parse_plain<int>(format.substr(2, format.find(',') - 2)).value_or(0);
  } else if (format.starts_with("tD")) {
    set_layout(PhysicalType::number, 8);  // A duration is a decimal number of seconds.
    layout_ = 'd';
    scale_ = 3 * static_cast<int>(std::string_view("smun").find(format[2]));
    digits_ = 19;
    suffix_ = " s";
  } else if (format.starts_with("td") || format.starts_with("tt") || format.starts_with("ts")) {
    constexpr std::array<std::int64_t, 5> rates{0, 1, 1000, 1'000'000, kNanosPerSecond};
    ticks_per_second_ = rates.at(std::string_view("Dsmun").find(format[2]));
    const bool is_32_bit = format == "tdD" || format == "tts" || format == "ttm";
    set_layout(format[1] == 'd' ? PhysicalType::date
                                : (format[1] == 't' ? PhysicalType::time : PhysicalType::timestamp),
               is_32_bit ? 4 : 8);
    has_zone_ = format.size() > 4;
    display_type_ =
        storage_ == PhysicalType::timestamp && !has_zone_ ? PhysicalType::date : storage_;
  }
}

std::optional<std::string_view> ArrowType::read_bytes(const ArrowArray& array,
                                                      std::int64_t row) const {
  if (is_null() || !is_valid(array, row)) return std::nullopt;
  if (layout_ == 'b')
    return std::string_view(get_bit(array.buffers[1], array.offset + row) ? "1" : "0");
  if (layout_ == 'u' || layout_ == 'U') {
    const auto [begin, end] = get_offset_range(array, row, layout_ == 'U');
    return std::string_view(static_cast<const char*>(array.buffers[2]) + begin, end - begin);
  }
  const char* const address =
      static_cast<const char*>(array.buffers[1]) + ((array.offset + row) * width_);
  if (layout_ != 'v') return std::string_view(address, width_);
  const auto size = load_value<std::uint32_t>(address, 0);
  if (size <= kMaxInlineLength) return std::string_view(address + 4, size);
  return std::string_view(
      static_cast<const char*>(array.buffers[2 + load_value<std::int32_t>(address, 2)]) +
          load_value<std::int32_t>(address, 3),
      size);
}

std::int64_t ArrowType::decode_integer(std::string_view bytes) const {
  return static_cast<std::int64_t>(widen_integer(bytes, is_unsigned_));
}

Instant ArrowType::decode_instant(std::string_view bytes) const {
  const std::int64_t ticks = decode_integer(bytes);
  if (ticks_per_second_ == 0) return {ticks * kDaySeconds};
  const std::int64_t rest = ((ticks % ticks_per_second_) + ticks_per_second_) % ticks_per_second_;
  return {(ticks / ticks_per_second_) - (ticks % ticks_per_second_ < 0 ? 1 : 0),
          static_cast<std::int32_t>(rest * (kNanosPerSecond / ticks_per_second_))};
}

void ArrowType::update_resolution(const ArrowArray& array) {
  for (std::int64_t row = 0; row < array.length && is_temporal(storage_); ++row) {
    const auto value = read_bytes(array, row);
    const auto [seconds, nanoseconds] = value ? decode_instant(*value) : Instant();
    if (seconds % kDaySeconds != 0 || nanoseconds != 0) display_type_ = storage_;
    if (nanoseconds != 0)
      digits_ =
          std::max(digits_, nanoseconds % 1000 != 0 ? 9 : (nanoseconds % 1'000'000 != 0 ? 6 : 3));
  }
}

std::string ArrowType::format_text(std::string_view bytes) const {
  if (is_string()) return std::string(escape_string(bytes));
  if (layout_ == 'w') return format_uuid(bytes);
  if (layout_ == 'b') return bytes == "1" ? "true" : "false";
  if (layout_ == 'e')
    return fmt::to_string(static_cast<double>(load_value<_Float16>(bytes.data(), 0)));
  if (layout_ == 'f') return fmt::to_string(load_value<float>(bytes.data(), 0));
  if (layout_ == 'g') return fmt::to_string(load_value<double>(bytes.data(), 0));
  if (is_temporal(storage_)) {
    const Instant value = decode_instant(bytes);
    if (value.seconds < kMinSeconds || value.seconds > kMaxSeconds)
      return std::string(kReadOnlyCellSentinel);
    return format_instant(value, display_type_, digits_) + (has_zone_ ? "Z" : "");
  }
  if (layout_ != 'd') return fmt::to_string(widen_integer(bytes, is_unsigned_));
  return format_decimal(bytes, is_unsigned_, scale_).append(suffix_);
}

std::optional<std::string> ArrowType::encode_instant(std::string_view text) const {
  const auto value = parse_instant(text);
  if (!value) return std::nullopt;
  const __int128 nanoseconds = (__int128{value->seconds} * kNanosPerSecond) + value->nanoseconds;
  const std::int64_t tick_length =
      ticks_per_second_ == 0 ? kDaySeconds * kNanosPerSecond : kNanosPerSecond / ticks_per_second_;
  if (nanoseconds %
          (storage_ == PhysicalType::date ? kDaySeconds * kNanosPerSecond : tick_length) !=
      0)
    return std::nullopt;
  const __int128 ticks = nanoseconds / tick_length;
  std::string bytes = encode_bytes(ticks, width_);
  return widen_integer(bytes, false) == ticks ? std::optional(std::move(bytes)) : std::nullopt;
}

std::optional<std::string> ArrowType::encode(std::string_view text) const {
  if (storage_ == PhysicalType::nested || is_null()) return std::nullopt;
  if (is_string()) return std::string(unescape_string(text));
  if (layout_ == 'w') return encode_uuid(text);
  if (layout_ == 'b') {
    const auto value = parse_boolean(text);
    return value ? std::optional<std::string>(*value ? "1" : "0") : std::nullopt;
  }
  if (is_temporal(storage_)) return encode_instant(text);
  if (layout_ == 'e') return encode_float<_Float16, double>(text);
  if (layout_ == 'f') return encode_float<float>(text);
  if (layout_ == 'g') return encode_float<double>(text);
  if (const auto integer = layout_ == 'd' ? std::nullopt : parse_plain<std::int64_t>(text)) {
    std::string bytes = encode_bytes(*integer, width_);
    return widen_integer(bytes, is_unsigned_) == *integer ? std::optional(std::move(bytes))
                                                          : std::nullopt;
  }
  if (text.ends_with(suffix_)) text.remove_suffix(suffix_.size());
  const auto value = parse_decimal(text);
  if (!value || (layout_ == 'd' && !value->digits.empty() &&
                 std::ssize(value->digits) + value->exponent + scale_ > digits_))
    return std::nullopt;
  return encode_decimal(*value, width_, is_unsigned_, scale_);
}

void throw_instant_out_of_range(std::string_view column_name) {
  throw Error(fmt::format("column \"{}\" contains a date outside the years 1 to 9999, which only "
                          "Parquet can store.",
                          column_name),
              "Write Parquet.");
}

std::string get_arrow_format(PhysicalType storage) {
  constexpr std::array formats{"u", "u", "l", "g", "b", "tdD", "tsu:", "ttu", "u"};
  return formats.at(static_cast<std::size_t>(storage));
}

std::string to_json(const ArrowSchema& schema, const ArrowArray& array, std::int64_t row) {
  const std::string_view format = schema.format;
  const ArrowType type(schema);
  if (type.get_physical_type() != PhysicalType::nested) {
    const auto bytes = type.read_bytes(array, row);
    if (!bytes) return "null";
    if (schema.dictionary != nullptr)
      return to_json(*schema.dictionary, *array.dictionary, type.decode_integer(*bytes));
    const std::string text = type.format_text(*bytes);
    if (text == kReadOnlyCellSentinel) throw_instant_out_of_range(schema.name);
    // A JSON number has no width limit.
    return format_json_value(type.get_physical_type() == PhysicalType::integer
                                 ? PhysicalType::number
                                 : type.get_physical_type(),
                             text);
  }
  const bool is_fixed_size = format.starts_with("+w:");
  if (!is_fixed_size && format != "+s" && format != "+l" && format != "+L" && format != "+m") {
    throw Error(fmt::format("\"{}\" holds binary data or another type that only Parquet can keep.",
                            schema.name),
                "Write Parquet.");
  }
  if (!is_valid(array, row)) return "null";
  std::string out;
  if (format == "+s") {
    for (std::int64_t i = 0; i < schema.n_children; ++i) {
      out += (i > 0 ? "," : "") + format_json_string(schema.children[i]->name) + ':' +
             to_json(*schema.children[i], *array.children[i], array.offset + row);
    }
    return '{' + out + '}';
  }
  const std::int64_t count =
      is_fixed_size ? parse_plain<std::int64_t>(format.substr(3)).value_or(0) : 0;
  const auto [begin, end] =
      is_fixed_size ? std::pair(count * (array.offset + row), count * (array.offset + row + 1))
                    : get_offset_range(array, row, format == "+L");
  for (std::int64_t i = begin; i < end; ++i)
    out += (i > begin ? "," : "") + to_json(*schema.children[0], *array.children[0], i);
  return '[' + out + ']';
}

ArrayBuilder::ArrayBuilder(const ArrowType& type) : type_(type) {
  if (type.layout_ == 'u' || type.layout_ == 'U') values_.resize(type.width_);
}

void ArrayBuilder::add(std::optional<std::string_view> bytes) {
  push_bit(validity_, size_, bytes.has_value());
  const std::string_view value = bytes.value_or("");
  const std::size_t end = values_.size() + type_.width_;
  if (type_.layout_ == 'b') {
    push_bit(values_, size_++, value == "1");
    return;
  }
  if (type_.layout_ == 'v') {
    values_ += encode_bytes(static_cast<std::uint32_t>(value.size()));
    values_ += value.substr(0, value.size() > kMaxInlineLength ? 4 : kMaxInlineLength);
    if (value.size() > kMaxInlineLength)
      values_ += encode_bytes(std::uint64_t{characters_.size()} << 32);
    if (value.size() > kMaxInlineLength) characters_ += value;
  } else if (type_.is_string()) {
    characters_ += value;
    values_ += encode_bytes(std::uint64_t{characters_.size()}, type_.width_);
  } else {
    values_ += value;
  }
  if (characters_.size() > INT32_MAX && type_.layout_ != 'U')
    throw Error("a batch holds more than 2 GiB of one column's text.",
                "Use smaller batches or row groups.");
  values_.resize(end);
  ++size_;
}

Shared<ArrowArray> ArrayBuilder::finish(Shared<ArrowArray> dictionary) && {
  const std::string length = encode_bytes(std::uint64_t{characters_.size()});
  std::vector<std::string> buffers;
  buffers.push_back(std::move(validity_));
  buffers.push_back(std::move(values_));
  if (type_.is_string()) buffers.push_back(std::move(characters_));
  if (type_.layout_ == 'v') buffers.push_back(length);
  for (std::string& buffer : buffers) buffer.shrink_to_fit();  // A reader caches many batches.
  return make_array(size_, std::move(buffers), {}, std::move(dictionary));
}

}  // namespace cellfill

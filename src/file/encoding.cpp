#include "file/encoding.h"

#include <array>
#include <cstdint>

#include <fmt/format.h>
#include <unicode/ucnv.h>

#include "base/option_text.h"
#include "cellfill/error.h"

namespace cellfill {
namespace {

icu::LocalUConverterPointer open_converter(const std::string& name, bool is_lenient) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(name.c_str(), &status));
  if (U_FAILURE(status) != 0) {
    throw UsageError(fmt::format("there is no encoding \"{}\".", name),
                     "Use a name such as utf-8, windows-1252, iso-8859-2 or shift_jis.");
  }
  if (!is_lenient) {
    UConverter* raw = converter.getAlias();
    ucnv_setToUCallBack(raw, UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    ucnv_setFromUCallBack(raw, UCNV_FROM_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  }
  return converter;
}

}  // namespace

std::string convert_encoding(std::string_view bytes, const std::string& source_encoding,
                             const std::string& target_encoding, bool is_lenient) {
  const auto source = open_converter(source_encoding, is_lenient);
  const auto target = open_converter(target_encoding, is_lenient);
  std::string out;
  std::array<char, 1 << 14> chunk{};
  std::array<UChar, 1 << 10> pivot{};
  UChar* pivot_read = pivot.data();
  UChar* pivot_write = pivot.data();
  const char* read = bytes.data();
  for (UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
       status == U_BUFFER_OVERFLOW_ERROR && !bytes.empty();) {
    status = U_ZERO_ERROR;
    char* write = chunk.data();
    ucnv_convertEx(target.getAlias(), source.getAlias(), &write, chunk.data() + chunk.size(), &read,
                   bytes.data() + bytes.size(), pivot.data(), &pivot_read, &pivot_write,
                   pivot.data() + pivot.size(), 0, 1, &status);
    out.append(chunk.data(), write);
    if (U_FAILURE(status) != 0 && status != U_BUFFER_OVERFLOW_ERROR) {
      throw Error(
          fmt::format("the text near byte {} does not convert from {} to {}.", read - bytes.data(),
                      source_encoding, target_encoding),
          "Name the file's encoding with " + cite_option("--encoding") + ", or save it as UTF-8.");
    }
  }
  return out;
}

std::string detect_bom_encoding(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const std::string_view start = bytes.substr(0, 4);
  const char* name = ucnv_detectUnicodeSignature(
      start.data(), static_cast<std::int32_t>(start.size()), nullptr, &status);
  return name == nullptr || std::string_view(name) == "UTF-7" ? "" : name;
}

}  // namespace cellfill

#include "lake/extract/charset.h"

#include <algorithm>
#include <array>

#include <unicode/ucnv.h>

#include "text/unicode.h"

namespace cellfill {
namespace {

struct LabelGroup {
  std::string_view converter;
  std::string_view labels;  // Each has a space on both sides.
};

// The labels of https://encoding.spec.whatwg.org/#names-and-labels that ICU lacks, or that it maps
// to a subset of what browsers decode.
constexpr auto kLabelGroups = std::to_array<LabelGroup>({
    {"UTF-8", " utf-8 utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8 "},
    {"UTF-16LE", " utf-16 utf-16le csunicode iso-10646-ucs-2 ucs-2 unicode unicodefeff "},
    {"UTF-16BE", " utf-16be unicodefffe "},
    {"windows-1252",
     " ansi_x3.4-1968 ascii us-ascii cp819 ibm819 csisolatin1 iso-8859-1 iso-ir-100 iso8859-1 "
     "iso88591 iso_8859-1 iso_8859-1:1987 l1 latin1 x-cp1252 x-user-defined "},
    {"windows-1254",
     " csisolatin5 iso-8859-9 iso-ir-148 iso8859-9 iso88599 iso_8859-9 iso_8859-9:1989 l5 latin5 "
     "x-cp1254 "},
    {"windows-874-2000", " dos-874 iso-8859-11 iso8859-11 iso885911 tis-620 windows-874 "},
    {"windows-1250", " x-cp1250 "},
    {"windows-1251", " x-cp1251 "},
    {"windows-1253", " x-cp1253 "},
    {"windows-1255", " x-cp1255 "},
    {"windows-1256", " x-cp1256 "},
    {"windows-1257", " x-cp1257 "},
    {"windows-1258", " x-cp1258 "},
    {"ISO-8859-6", " csiso88596e csiso88596i "},
    {"ISO-8859-8", " csiso88598e csiso88598i logical visual "},
    // ICU has no such converter, so the page is reported, not misread as UTF-8.
    {"ISO-8859-16", " iso-8859-16 "},
    {"KOI8-R", " koi "},
    {"KOI8-U", " koi8-ru "},
    {"macintosh", " x-mac-roman "},
    {"x-mac-cyrillic", " x-mac-ukrainian "},
    {"gb18030", " chinese csgb2312 csiso58gb231280 gb2312 gb_2312 gb_2312-80 gbk iso-ir-58 x-gbk "},
    {"Big5-HKSCS", " big5 cn-big5 csbig5 x-x-big5 "},
    {"windows-31j", " csshiftjis ms932 ms_kanji shift-jis shift_jis sjis x-sjis "},
    {"windows-949-2000",
     " cseuckr csksc56011987 euc-kr iso-ir-149 korean ks_c_5601-1987 ks_c_5601-1989 ksc5601 "
     "ksc_5601 windows-949 "},
});

}  // namespace

std::string resolve_charset_label(std::string_view label) {
  const std::string name = normalize_text(label);
  if (name.empty() || name.contains(' ')) return "";
  for (const auto& [converter, labels] : kLabelGroups) {
    if (labels.contains(' ' + name + ' ')) return std::string(converter);
  }
  // Browsers ignore UTF-7 and UTF-32, and pages with those labels are not encoded in them.
  if (name.starts_with("utf")) return "";
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(name.c_str(), &status));
  return U_SUCCESS(status) != 0 ? name : "";
}

std::string parse_parameter(std::string_view text, std::string_view name) {
  const std::string normalized = normalize_text(text);
  const std::size_t name_offset = normalized.find(name);
  if (name_offset == std::string::npos) return "";
  const std::size_t begin = normalized.find_first_not_of("=\"' ", name_offset + name.size());
  if (begin == std::string::npos) return "";
  return normalized.substr(begin, normalized.find_first_of("\"';, />", begin) - begin);
}

std::string select_encoding(std::string_view bytes, const std::string& fallback_encoding) {
  if (fallback_encoding.empty()) return "";
  // UTF-16 and ISO-2022 can be well-formed UTF-8, but then contain NUL or ESC.
  const bool is_utf8_text = find_invalid_utf8(bytes) == std::string_view::npos &&
                            !bytes.contains('\0') && !bytes.contains('\x1b');
  return is_utf8_text ? "" : fallback_encoding;
}

}  // namespace cellfill

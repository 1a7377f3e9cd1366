#include "base/option_marks.h"

#include "base/url.h"

#include <string_view>
#include <utility>

namespace cellfill {
namespace {

constexpr std::string_view kRemedySeparator = "\n  ";

std::string join_nonempty(const std::string& first, std::string_view separator,
                          const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + std::string(separator) + second;
}

// The byte offsets of an error's finding and remedy in its what().
std::size_t get_remedy_offset(const Error& error) {
  return std::string_view(error.what()).size() - error.remedy().size();
}
std::size_t get_finding_offset(const Error& error) {
  return std::string_view(error.what()).size() -
         join_nonempty(error.finding(), kRemedySeparator, error.remedy()).size();
}

// `part` starts at `part_offset` in the error's what().
std::string restore_marks(const Error& error, std::string_view part, std::size_t part_offset) {
  std::vector<OptionReference> references;
  for (const auto& [flag, offset] : error.get_option_references()) {
    if (offset >= part_offset) references.push_back({flag, offset - part_offset});
  }
  return replace_options(part, references, cite_option);
}

}  // namespace

std::vector<OptionReference> extract_option_references(std::string& text) {
  const std::string opening = kOptionDelimiter + std::string("--");
  std::vector<OptionReference> references;
  for (std::size_t begin = text.find(opening); begin != std::string::npos;
       begin = text.find(opening, begin + 1)) {
    const std::size_t end = text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", begin + 1);
    if (end == std::string::npos || text[end] != kOptionDelimiter) continue;
    references.push_back({text.substr(begin + 1, end - begin - 1), begin});
    text.erase(end, 1).erase(begin, 1);
  }
  return references;
}

std::string replace_options(std::string_view message, std::span<const OptionReference> references,
                            const OptionFormatter& format_option) {
  if (!format_option) return std::string(message);
  std::string result;
  std::size_t copied_size = 0;
  for (const auto& [flag, offset] : references) {
    if (offset < copied_size || offset > message.size() ||
        !message.substr(offset).starts_with(flag))
      continue;
    result += message.substr(copied_size, offset - copied_size);
    result += format_option(flag);
    copied_size = offset + flag.size();
  }
  return result += message.substr(copied_size);
}

Error::Error(Place place, std::string finding, std::string remedy)
    : std::runtime_error(""),
      place_(std::move(place)),
      finding_(std::move(finding)),
      remedy_(std::move(remedy)) {
  place_.file = remove_password(place_.file);
  std::string message = join_nonempty(join_nonempty(place_.file, ", ", place_.spot), ": ",
                                      join_nonempty(finding_, kRemedySeparator, remedy_));
  option_references_ = extract_option_references(message);
  for (std::string* part : {&place_.file, &place_.spot, &finding_, &remedy_})
    extract_option_references(*part);
  std::runtime_error::operator=(std::runtime_error(message));
}

Error::Error(std::string finding, std::string remedy)
    : Error({}, std::move(finding), std::move(remedy)) {}

Error Error::in_file(const std::string& file) const {
  if (!place_.file.empty()) return *this;
  const std::size_t spot_offset = 0;
  return {{file, restore_marks(*this, place_.spot, spot_offset)},
          get_marked_finding(*this),
          get_marked_remedy(*this)};
}

std::string get_marked_message(const Error& error) { return restore_marks(error, error.what(), 0); }

std::string get_marked_finding(const Error& error) {
  return restore_marks(error, error.finding(), get_finding_offset(error));
}

std::string get_marked_remedy(const Error& error) {
  return restore_marks(error, error.remedy(), get_remedy_offset(error));
}

}  // namespace cellfill

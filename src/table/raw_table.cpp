#include "table/raw_table.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

using PackedText = std::array<std::uint64_t, 2>;

template <typename Word>
PackedText load_ends(std::string_view text) {
  Word first = 0;
  Word last = 0;
  std::memcpy(&first, &text.front(), sizeof(Word));
  std::memcpy(&last, text.data() + text.size() - sizeof(Word), sizeof(Word));
  return {first, last};
}

// Loads the two ends of a nonempty text. With its size, they identify a text of up to 16 bytes.
PackedText pack_text(std::string_view text) {
  if (text.size() >= sizeof(std::uint64_t)) return load_ends<std::uint64_t>(text);
  if (text.size() >= sizeof(std::uint32_t)) return load_ends<std::uint32_t>(text);
  const auto get_byte = [&](std::size_t i) {
    return std::uint64_t{static_cast<std::uint8_t>(text[i])};
  };
  return {(get_byte(0) << 8) | get_byte(text.size() / 2), get_byte(text.size() - 1)};
}

}  // namespace

std::vector<std::size_t> RawColumn::count_rows_by_id() const {
  std::vector<std::size_t> counts(texts.size());
  for (const std::uint32_t id : ids) ++counts[id];
  return counts;
}

void RawColumnBuilder::add(std::string_view text) {
  if (text.empty()) {
    column_.ids.push_back(0);
    return;
  }
  const bool is_short = text.size() <= sizeof(PackedText);
  const PackedText packed = pack_text(text);
  for (std::uint64_t hash = is_short ? combine_hashes(packed[0] + (text.size() << 56), packed[1])
                                     : hash_text(text);
       ; ++hash) {
    const auto [entry, is_new] = ids_.try_emplace(hash, column_.texts.size());
    if (is_new) column_.texts.emplace_back(text);
    const std::string_view stored_text = column_.texts[entry->second];
    if (stored_text.size() != text.size()) continue;
    const PackedText stored = pack_text(stored_text);
    if (stored[0] != packed[0] || stored[1] != packed[1] || (!is_short && stored_text != text))
      continue;
    column_.ids.push_back(entry->second);
    return;
  }
}

std::size_t find_column(std::span<const std::string> names, std::string_view name,
                        std::string_view option) {
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const std::string normalized_name = normalize_text(name);
  if (std::ranges::count(names, normalized_name, normalize_text) == 1) {
    return std::ranges::find(names, normalized_name, normalize_text) - names.begin();
  }
  throw Error(fmt::format("there is no column {} for {}.", quote_text(name),
                          option.starts_with("--") ? cite_option(option) : std::string(option)),
              suggest_name(name, names));
}

}  // namespace cellfill

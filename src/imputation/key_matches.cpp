#include "imputation/key_matches.h"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/parallel.h"

namespace cellfill {
namespace {

struct KeyStatusText {
  std::string_view reason;
  std::string_view evidence_format;  // {0} is the table, and {1} the key.
};

KeyStatusText get_status_text(KeyMatch::Status status) {
  constexpr auto texts = std::to_array<KeyStatusText>({
      {"", "{0} has a value for the row's key ({1})"},
      {"its key is ambiguous in the lake", "{0} has different values for the row's key ({1})"},
      {"its key is absent from the lake", "{0} has no value for the row's key ({1})"},
      {"its key is blank", "the row lacks its key ({1}) for {0}"},
  });
  return texts[std::to_underlying(status)];
}

}  // namespace

void add_key_matches(std::span<FillDecision> decisions, const Table& table) {
  constexpr std::size_t chunk_size = 256;
  parallel_chunks(decisions.size(), chunk_size, [&](std::size_t begin, std::size_t end) {
    for (FillDecision& decision : decisions.subspan(begin, end - begin)) {
      const auto& match = decision.key_match = decision.ensemble->match_key(table, decision.row);
      if (match && match->status != KeyMatch::Status::matched && !decision.is_filled &&
          decision.lacks_prediction)
        decision.reason = get_status_text(match->status).reason;
    }
  });
}

Evidence explain_key_match(const KeyMatch& match) {
  return {.source = "lookup",
          .text = fmt::format(fmt::runtime(get_status_text(match.status).evidence_format),
                              match.table, match.key)};
}

}  // namespace cellfill

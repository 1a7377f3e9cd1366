#include "text/similar_rows.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "base/hash.h"
#include "base/numeric.h"
#include "text/substring_matcher.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

std::u32string decode_for_index(std::string_view text) {
  std::u32string characters = decode_utf8(text);
  escape_nul(characters);
  return characters;
}

bool is_better_match(const SimilarRows::Match& a, const SimilarRows::Match& b) {
  return a.similarity != b.similarity ? a.similarity > b.similarity : a.row < b.row;
}

}  // namespace

// Visits a column's values in descending order of their longest common substring with a query. Two
// cursors start at the insertion point of each query suffix and move outward. The one with the
// greatest LCP always moves, so a value is first visited at the length of its longest match.
class SimilarRows::ValueStream {
 public:
  ValueStream(const SuffixArray& values, std::size_t value_count)
      : values_(values), lengths_(value_count, kUnvisited) {}

  void start_query(std::string_view cell) {
    for (const std::uint32_t value : touched_values_) lengths_[value] = kUnvisited;
    touched_values_.clear();
    matcher_.reset();
    query_ = decode_for_index(cell);
    for (auto& bucket : buckets_) bucket.clear();
    buckets_.resize(query_.size() + 1);
    for (std::size_t i = 0; i < query_.size(); ++i) {
      const auto point = values_.find_insertion_point(std::u32string_view(query_).substr(i));
      buckets_[point.left_lcp_length].push_back({.rank = point.rank - 1, .is_backward = true});
      buckets_[point.right_lcp_length].push_back({.rank = point.rank, .is_backward = false});
    }
    depth_ = static_cast<std::uint32_t>(query_.size());
    skip_empty_buckets();
  }

  [[nodiscard]] bool is_exhausted() const { return depth_ == 0; }
  // An upper bound on the similarity of every unvisited value.
  [[nodiscard]] double get_upper_bound() const { return divide_or_zero(depth_, query_.size()); }

  // Advances one cursor until its depth decreases, and calls visit(value) for each unvisited value.
  // Returns the number of steps, at most `max_step_count`.
  template <typename Visitor>
  std::size_t advance(std::size_t max_step_count, const Visitor& visit) {
    Cursor cursor = buckets_[depth_].back();
    buckets_[depth_].pop_back();
    std::uint32_t depth = depth_;
    std::size_t step_count = 0;
    for (; depth == depth_ && step_count < max_step_count; ++step_count) {
      const SuffixArray::Entry entry = values_[cursor.rank];
      std::uint32_t& length = lengths_[entry.text_index];
      if ((length & kUnvisited) != 0) {
        if (length == kUnvisited) touched_values_.push_back(entry.text_index);
        length = depth_;
        visit(entry.text_index);
      }
      if (cursor.is_backward) {
        depth = std::min(depth, entry.lcp_length);
        --cursor.rank;
      } else {
        depth =
            ++cursor.rank < values_.size() ? std::min(depth, values_[cursor.rank].lcp_length) : 0;
      }
    }
    buckets_[depth].push_back(cursor);
    skip_empty_buckets();
    return step_count;
  }

  double compute_similarity(std::uint32_t value) {
    const std::u32string_view text = values_.get_text(value);
    std::uint32_t& length = lengths_[value];
    if (length == kUnvisited && !is_exhausted()) {
      if (!matcher_) matcher_.emplace(query_);
      touched_values_.push_back(value);
      length |= matcher_->compute_match_length(text);
    }
    return divide_or_zero(length & ~kUnvisited, std::max(text.size(), query_.size()));
  }

 private:
  struct Cursor {
    std::uint32_t rank;
    bool is_backward;
  };
  // Set in a value's length until a cursor visits it. The other bits may already contain the
  // length.
  static constexpr std::uint32_t kUnvisited = 1U << 31;

  void skip_empty_buckets() {
    while (depth_ > 0 && buckets_[depth_].empty()) --depth_;
  }

  const SuffixArray& values_;
  std::u32string query_;
  std::vector<std::vector<Cursor>> buckets_;  // By depth.
  std::uint32_t depth_ = 0;
  std::vector<std::uint32_t> lengths_;         // By value.
  std::vector<std::uint32_t> touched_values_;  // The values whose length was written.
  std::optional<SubstringMatcher> matcher_;
};

// Fagin's threshold algorithm over the columns' streams.
class SimilarRows::Search {
 public:
  explicit Search(const SimilarRows& index) : index_(index) {
    for (const IndexedColumn& column : index.columns_) {
      streams_.emplace_back(column.values, column.row_offsets.size() - 1);
    }
  }

  std::vector<Match> find_matches(const Query& query) {
    best_matches_.clear();
    k_ = std::min(query.k, index_.target_count_);
    if (k_ == 0) return {};
    for (std::size_t c = 0; c < streams_.size(); ++c) streams_[c].start_query(query.cells[c]);

    for (std::size_t step_count = 0; step_count < query.step_limit;) {
      double bound = 0;
      std::size_t best_stream = 0;
      for (std::size_t c = 0; c < streams_.size(); ++c) {
        bound += streams_[c].get_upper_bound();
        if (streams_[c].get_upper_bound() > streams_[best_stream].get_upper_bound())
          best_stream = c;
      }
      if (best_matches_.size() == k_ &&
          divide_or_zero(bound, streams_.size()) < best_matches_.back().similarity)
        break;
      if (bound == 0) {  // The remaining matches have similarity 0.
        for (std::uint32_t row = 0; row < index_.targets_.size(); ++row) score_row(query, row);
        break;
      }
      const IndexedColumn& column = index_.columns_[best_stream];
      step_count +=
          streams_[best_stream].advance(query.step_limit - step_count, [&](std::uint32_t value) {
            for (auto i = column.row_offsets[value]; i < column.row_offsets[value + 1]; ++i) {
              score_row(query, column.rows[i]);
            }
          });
    }
    return best_matches_;
  }

 private:
  void score_row(const Query& query, std::uint32_t row) {
    double sum = 0;
    for (std::size_t c = 0; c < streams_.size(); ++c) {
      sum += streams_[c].compute_similarity(index_.columns_[c].value_ids[row]);
    }
    const Match match{.row = row, .similarity = divide_or_zero(sum, streams_.size())};
    if (best_matches_.size() == k_ && !is_better_match(match, best_matches_.back())) return;
    if (query.skip && query.skip(row)) return;
    const auto same_target = std::ranges::find_if(best_matches_, [&](const Match& other) {
      return index_.targets_[other.row] == index_.targets_[row];
    });
    if (same_target != best_matches_.end()) {
      if (!is_better_match(match, *same_target)) return;
      best_matches_.erase(same_target);
    } else if (best_matches_.size() == k_) {
      best_matches_.pop_back();
    }
    best_matches_.insert(std::ranges::upper_bound(best_matches_, match, is_better_match), match);
  }

  const SimilarRows& index_;
  std::vector<ValueStream> streams_;
  std::vector<Match> best_matches_;
  std::size_t k_ = 0;
};

SimilarRows::SimilarRows(std::span<const std::vector<std::string_view>> columns,
                         std::vector<std::uint32_t> targets)
    : targets_(std::move(targets)),
      target_count_(tsl::robin_set<std::uint32_t>(targets_.begin(), targets_.end()).size()) {
  for (const auto& cells : columns) {
    IndexedColumn& column = columns_.emplace_back();
    tsl::robin_map<std::string_view, std::uint32_t> ids;
    std::vector<std::u32string> values;
    for (const std::string_view cell : cells) {
      const auto [entry, is_new] = ids.try_emplace(cell, static_cast<std::uint32_t>(values.size()));
      if (is_new) values.push_back(decode_for_index(cell));
      column.value_ids.push_back(entry->second);
    }
    column.values = SuffixArray(std::vector<std::u32string_view>(values.begin(), values.end()));
    column.rows = make_index_range<std::uint32_t>(cells.size());
    std::ranges::stable_sort(column.rows, {}, [&](auto row) { return column.value_ids[row]; });
    column.row_offsets.resize(values.size() + 1);
    for (const std::uint32_t value : column.value_ids) ++column.row_offsets[value + 1];
    std::partial_sum(column.row_offsets.begin(), column.row_offsets.end(),
                     column.row_offsets.begin());
  }
}

void SimilarRows::validate(std::size_t column_count, std::size_t row_count) const {
  check_model(columns_.size() == column_count && targets_.size() == row_count &&
              target_count_ <= row_count);
  for (const IndexedColumn& column : columns_) {
    column.values.validate();
    const std::size_t value_count = column.values.get_text_count();
    check_model(column.value_ids.size() == row_count && column.rows.size() == row_count);
    check_model(column.row_offsets.size() == value_count + 1 &&
                std::ranges::is_sorted(column.row_offsets) &&
                column.row_offsets.back() == row_count);
    for (std::size_t i = 0; i < row_count; ++i)
      check_model(column.value_ids[i] < value_count && column.rows[i] < row_count);
  }
}

std::vector<std::vector<SimilarRows::Match>> SimilarRows::find(
    std::span<const Query> queries) const {
  Search search(*this);
  std::vector<std::vector<Match>> matches;
  matches.reserve(queries.size());
  for (const Query& query : queries) matches.push_back(search.find_matches(query));
  return matches;
}

}  // namespace cellfill

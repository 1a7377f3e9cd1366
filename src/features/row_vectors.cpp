#include "features/row_vectors.h"

#include "text/unicode.h"

namespace cellfill {

const TableNgrams::ColumnNgrams& TableNgrams::operator[](std::size_t column) const {
  ColumnNgrams& ngrams = columns_[column];
  std::call_once(once_flags_[column], [&] {
    ngrams.vocabulary = std::make_shared<const Vocabulary>(table_[column], ngrams.cell_features);
  });
  return ngrams;
}

bool is_identifier_code(const Column& column, RowIndex row) {
  const std::string_view text = column.get_text(row);
  return column.get_field().has_unique_values() && !text.contains(' ') &&
         std::ranges::any_of(text, [](char c) { return is_digit(c); });
}

RowVectorizer::RowVectorizer(const TableNgrams& ngrams, std::span<const double> weights) {
  double squared_norm = 0;
  for (const double weight : weights) squared_norm += square(weight);
  for (std::size_t column_index = 0; column_index < weights.size(); ++column_index) {
    if (weights[column_index] == 0) continue;
    blocks_.push_back(
        {.column = column_index,
         .weight = static_cast<float>(weights[column_index] / std::sqrt(squared_norm)),
         .vocabulary = ngrams[column_index].vocabulary,
         .offset = static_cast<std::uint32_t>(feature_count_)});
    feature_count_ += ngrams[column_index].vocabulary->size();
  }
}

std::vector<std::size_t> RowVectorizer::get_columns() const {
  std::vector<std::size_t> columns;
  for (const Block& block : blocks_) columns.push_back(block.column);
  return columns;
}

SparseMatrix RowVectorizer::encode_rows(const Table& table, std::span<const RowIndex> rows,
                                        const TableNgrams* ngrams) const {
  SparseMatrix vectors;
  std::vector<std::uint32_t> encoded_features;
  for (const RowIndex row : rows) {
    for (const Block& block : blocks_) {
      const Column& column = table[block.column];
      if (ngrams == nullptr) block.vocabulary->encode_cell(column, row, encoded_features);
      const std::span<const std::uint32_t> features =
          ngrams == nullptr ? encoded_features
                            : (*ngrams)[block.column].cell_features[column.get_id(row)];
      double squared_norm = 0;
      for (const std::uint32_t feature : features)
        squared_norm += square(block.vocabulary->get_idf(feature));
      const auto scale = static_cast<float>(block.weight / std::sqrt(squared_norm));
      for (const std::uint32_t feature : features) {
        vectors.add({block.offset + feature, scale * block.vocabulary->get_idf(feature)});
      }
    }
    vectors.end_list();
  }
  return vectors;
}

std::string RowVectorizer::FeatureDescription::format_text(const Table& table, RowIndex row) const {
  const std::string& name = table[column].get_name();
  if (form == Ngram::Form::whole) return name + " is " + quote_text(table[column].get_text(row));
  return name + (form == Ngram::Form::start ? " starts with " : " contains ") +
         quote_text(ngram_text);
}

std::vector<RowVectorizer::FeatureDescription> RowVectorizer::describe_features(
    const Table& table, RowIndex row) const {
  std::vector<FeatureDescription> descriptions;
  std::string normalized_text;
  std::vector<Ngram> ngrams;
  for (const Block& block : blocks_) {
    const Column& column = table[block.column];
    block.vocabulary->extract_cell_ngrams(column, row, normalized_text, ngrams);
    for (const Ngram& ngram : ngrams) {
      const std::uint32_t* feature = block.vocabulary->find_feature(ngram);
      if (feature == nullptr || ngram.text.empty()) continue;
      descriptions.push_back(
          {.feature = block.offset + *feature,
           .column = block.column,
           .form = ngram.form,
           .ngram_text = std::string(ngram.form == Ngram::Form::whole ? "" : ngram.text)});
    }
  }
  return descriptions;
}

void RowVectorizer::validate(std::size_t column_count) const {
  std::size_t expected_offset = 0;
  for (const Block& block : blocks_) {
    check_model(block.column < column_count && block.vocabulary != nullptr &&
                block.offset == expected_offset);
    block.vocabulary->validate();
    expected_offset += block.vocabulary->size();
  }
  check_model(feature_count_ == expected_offset);
}

}  // namespace cellfill

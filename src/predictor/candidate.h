#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "serialization/stored.h"
#include "table/label_encoder.h"

namespace cellfill {

// The enumerators' values are stored in model files.
enum class OutputKind : std::uint8_t {
  class_score = 0,     // A score for an exact value.
  copied_value = 1,    // A score for a value that was found or derived; it may be an identifier.
  point_estimate = 2,  // An estimate of a numeric column. Estimates are blended.
  final_value = 4,     // A value that no ensemble weighs. Its score is its confidence.
  no_value = 7,        // The output only signals its constraint.
};

// Why a cell must not be filled, or not yet. The values are stored in model files.
enum class Constraint : std::uint8_t {
  none = 0,
  not_applicable = 3,      // The value does not exist.
  unobserved_group = 5,    // Comparable rows have no value, so validation says nothing about it.
  missing_dependency = 6,  // The value follows from other missing cells of the row.
};

// Describes one output of a predictor. The ensemble learns a weight for each.
struct OutputSpec {
  std::string name;  // With a constraint, this is the reason that the user sees.
  OutputKind kind = OutputKind::class_score;
  // For class_score and copied_value: the log-odds that a score of 1 adds, before validation.
  float prior = 0;
  // The values come from outside the table, so they may become pseudo-labels for later stages.
  bool is_external = false;
  Constraint constraint = Constraint::none;
  // The values follow from a key or a formula, so they also hold for rows unlike the observed ones.
  bool is_rule = false;

  [[nodiscard]] bool is_exact() const {
    return kind == OutputKind::class_score || kind == OutputKind::copied_value;
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive.process_members(name, kind, prior, is_external, kEndOfFormat1, constraint, is_rule);
    if (is_exact() || kind == OutputKind::point_estimate || kind == OutputKind::final_value ||
        kind == OutputKind::no_value)
      return;
    constraint = static_cast<Constraint>(kind);  // Format 1 stores it in place of the kind.
    kind = OutputKind::no_value;
  }
};

// Up to three observed rows that support a candidate.
class DonorRows {
 public:
  // `row_number` counts the file's data rows from 0. A fourth row is discarded.
  void add_row(std::size_t row_number) {
    if (count_ < row_numbers_.size())
      row_numbers_.at(count_++) = static_cast<std::uint32_t>(row_number);
  }
  [[nodiscard]] std::vector<std::size_t> get_row_numbers() const {
    return {row_numbers_.begin(), row_numbers_.begin() + count_};
  }

 private:
  std::array<std::uint32_t, 3> row_numbers_{};
  std::uint8_t count_ = 0;
};

// The byte range of another cell of the row from which a value was extracted.
struct TextSpan {
  std::uint32_t column = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// The cell of a lake table that contains a value.
struct LakeCell {
  std::uint32_t match_index = 0;  // Among the predictor's matched columns.
  std::uint32_t row = 0;          // In the lake table.
  std::uint32_t agreeing_table_count = 0;
};

// The rule that gives a value or a constraint, and how often it holds.
struct RuleSupport {
  std::uint32_t rule_index = 0;  // Among the predictor's rules.
  std::uint32_t hit_count = 0;
  std::uint32_t row_count = 0;
  std::uint32_t example_row_number = 0;
};

// What a predictor needs in order to explain a candidate.
using Provenance = std::variant<std::monostate, DonorRows, TextSpan, LakeCell, RuleSupport>;

struct Candidate {
  std::uint32_t output_index = 0;  // Among its predictor's OutputSpecs.
  // For an exact value, about 0 to 1. For a point estimate, its standard error, or 0 if unknown.
  float score = 0;
  // The value is `label` if that is set, else `number` if that is not NaN, else `text`.
  LabelId label = kNoLabel;
  double number = kNaN;
  std::string text{};
  Provenance provenance{};

  // Empty unless the provenance is DonorRows.
  [[nodiscard]] std::vector<std::size_t> get_donor_row_numbers() const {
    const auto* donors = std::get_if<DonorRows>(&provenance);
    return donors == nullptr ? std::vector<std::size_t>() : donors->get_row_numbers();
  }
};

using CandidateList = std::vector<Candidate>;  // For one cell, in any order. Empty without support.
using CandidateBatch = std::vector<CandidateList>;

}  // namespace cellfill

#include "ensemble/member_selection.h"

#include <algorithm>
#include <array>
#include <map>

#include "ensemble/choice_set.h"
#include "ml/simplex_least_squares.h"

namespace cellfill {
namespace {

struct MemberSelectionParameters {
  // A member must gain this many nats, which a few uninformative outputs rarely do, and this many
  // for each cell, which is 0.1% of the error.
  double min_log_likelihood_gain = 6;
  double min_gain_per_cell = 0.001;
  int newton_step_count = 8;
  double bias_prior = -3.5;  // Without support, an alternative is improbable.
};
constexpr MemberSelectionParameters kMemberSelection;

using OutputMask = std::vector<bool>;  // By output: whether it is present.

// The negative log-likelihood of the true values under a conditional logit on the exact candidates.
// Its outside option stands for the other labels, in proportion to their counts.
double compute_choice_loss(const TrainingData& data, const Thresholds& thresholds,
                           std::span<const OutputSpec> specs, std::span<const ScoredCell> cells,
                           const OutputMask& is_present) {
  const TargetColumn target{data.get_target_field(), data.labels, thresholds};
  std::vector<Choice> choices;
  std::vector<double> outside_shares;  // By choice: the true label's share of the outside option.
  CandidateList present_candidates;
  for (const auto& [row, candidates] : cells) {
    present_candidates.clear();
    std::ranges::copy_if(
        candidates, std::back_inserter(present_candidates), [&](const Candidate& candidate) {
          return is_present[candidate.output_index] && specs[candidate.output_index].is_exact();
        });
    ChoiceSet choice_set(present_candidates, specs, target);
    std::size_t outside_count = data.labels.get_total_count();
    for (std::int32_t i = 0; i < std::ssize(choice_set.alternatives); ++i) {
      const LabelId label = choice_set.alternatives[i].label;
      if (label != kNoLabel) outside_count -= data.labels[label].count;
      if (label == data.label_ids[row]) choice_set.correct_index = i;
    }
    outside_shares.push_back(divide_or_zero(data.labels[data.label_ids[row]].count, outside_count));
    choices.push_back({std::move(choice_set.features), choice_set.correct_index});
  }

  std::vector<double> prior(specs.size() + kBaseFeatureCount);
  std::ranges::transform(specs, prior.begin(), &OutputSpec::prior);
  prior[specs.size() + kBias] = kMemberSelection.bias_prior;
  std::vector<const Choice*> examples;
  for (const Choice& choice : choices) {
    if (choice.features.size() > 0) examples.push_back(&choice);
  }
  const ConditionalLogit model =
      ConditionalLogit(prior).fit_weights(examples, prior, kMemberSelection.newton_step_count);
  double loss = 0;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const std::vector<double> probabilities = model.predict_probabilities(choices[i].features);
    const double probability = choices[i].correct_index >= 0
                                   ? probabilities[choices[i].correct_index]
                                   : (1 - compute_sum(probabilities)) * outside_shares[i];
    loss -= std::log(std::max(probability, 1e-12));
  }
  return loss;
}

// The point estimates of the cells, grouped by which outputs have one. Channel 0 is the mean.
class EstimateGroups {
 public:
  EstimateGroups(const TrainingData& data, std::span<const OutputSpec> specs,
                 std::span<const ScoredCell> cells)
      : cell_count_(cells.size()) {
    for (const OutputSpec& spec : specs)
      channels_.push_back(spec.kind == OutputKind::point_estimate ? channel_count_++ : 0);
    double mean = 0;
    for (const ScoredCell& cell : cells)
      mean += divide_or_zero(data.get_target().get_number(cell.row), cells.size());
    std::vector<double> values;
    for (const auto& [row, candidates] : cells) {
      values.assign(channel_count_, mean);
      std::uint64_t channel_mask = 1;
      for (const Candidate& candidate : candidates) {
        const std::size_t channel = channels_[candidate.output_index];
        if (channel == 0 || !std::isfinite(candidate.number)) continue;
        values[channel] = candidate.number;
        channel_mask |= std::uint64_t{1} << channel;
      }
      Group& group = groups_.try_emplace(channel_mask, channel_count_).first->second;
      group.true_values.push_back(data.get_target().get_number(row));
      group.estimates.append_range(values);
      group.least_squares.add_example(values, group.true_values.back());
    }
  }

  // The negative log-likelihoods of the best blend's errors, as normal and as Laplace variables, up
  // to constants.
  [[nodiscard]] std::pair<double, double> compute_losses(const OutputMask& is_present) const {
    std::uint64_t present_mask = 1;
    for (std::size_t output = 0; output < channels_.size(); ++output) {
      if (is_present[output]) present_mask |= std::uint64_t{1} << channels_[output];
    }
    std::vector<double> errors;
    for (const auto& [channel_mask, group] : groups_) {
      const auto weights = group.least_squares.solve_weights(channel_mask & present_mask);
      for (std::size_t i = 0; i < group.true_values.size(); ++i) {
        errors.push_back(
            dot(weights, std::span(group.estimates).subspan(i * channel_count_, channel_count_)) -
            group.true_values[i]);
      }
    }
    // Otherwise any constant between the mean and the median would reduce the absolute error.
    const double median_error = compute_quantile(errors, 0.5);
    double squared_sum = std::numeric_limits<double>::min();
    double absolute_sum = squared_sum;
    for (const double error : errors) {
      squared_sum += square(error);
      absolute_sum += std::abs(error - median_error);
    }
    const auto count = static_cast<double>(cell_count_);
    return {count / 2 * std::log(squared_sum), count * std::log(absolute_sum)};
  }

 private:
  struct Group {
    explicit Group(std::size_t channel_count) : least_squares(channel_count) {}
    SimplexLeastSquares least_squares;
    std::vector<double> estimates;  // By cell, then by channel.
    std::vector<double> true_values;
  };

  std::size_t cell_count_;
  std::size_t channel_count_ = 1;
  std::vector<std::size_t> channels_;  // By output; 0 unless it is a point_estimate.
  std::map<std::uint64_t, Group> groups_;
};

}  // namespace

std::vector<bool> select_members(const TrainingData& data, const Thresholds& thresholds,
                                 std::span<const OutputSpec> specs,
                                 std::span<const ScoredCell> cells,
                                 std::span<const OutputRange> optional_members) {
  const bool has_optional_exact_output =
      std::ranges::any_of(optional_members, [&](const OutputRange& range) {
        return std::ranges::any_of(specs.subspan(range.begin, range.end - range.begin),
                                   &OutputSpec::is_exact);
      });
  std::optional<EstimateGroups> estimates;
  if (data.get_target_field().is_numeric()) estimates.emplace(data, specs, cells);
  const auto compute_losses = [&](const OutputMask& is_present) {
    std::array<double, 3> losses{};
    if (estimates) std::tie(losses[0], losses[1]) = estimates->compute_losses(is_present);
    if (has_optional_exact_output)
      losses[2] = compute_choice_loss(data, thresholds, specs, cells, is_present);
    return losses;
  };

  const double min_gain = kMemberSelection.min_log_likelihood_gain +
                          (kMemberSelection.min_gain_per_cell * static_cast<double>(cells.size()));
  OutputMask is_present(specs.size(), true);
  const auto full_losses = compute_losses(is_present);
  std::vector<bool> is_selected;
  for (const auto [begin, end] : optional_members) {
    OutputMask reduced = is_present;
    std::fill(reduced.begin() + begin, reduced.begin() + end, false);
    const bool is_redundant = std::ranges::equal(
        compute_losses(reduced), full_losses,
        [&](double loss, double full_loss) { return loss - full_loss < min_gain; });
    is_selected.push_back(!is_redundant);
    if (is_redundant) is_present = std::move(reduced);
  }
  return is_selected;
}

}  // namespace cellfill

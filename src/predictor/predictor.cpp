#include "predictor/predictor.h"

#include <algorithm>

#include "base/parallel.h"

namespace cellfill {

CandidateBatch predict_in_chunks(const Predictor& predictor, const PredictionRequest& request) {
  constexpr std::size_t chunk_row_count = 512;
  CandidateBatch batch(request.rows.size());
  parallel_chunks(batch.size(), chunk_row_count, [&](std::size_t begin, std::size_t end) {
    std::ranges::move(predictor.predict_candidates(request.get_slice(begin, end - begin)),
                      &batch[begin]);
  });
  return batch;
}

std::vector<float> predict_estimates(const Predictor& predictor, const PredictionRequest& request) {
  const std::vector<OutputSpec> specs = predictor.get_output_specs();
  std::vector<float> estimates;
  for (const CandidateList& candidates : predictor.predict_candidates(request)) {
    const auto estimate = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
      return specs[candidate.output_index].kind == OutputKind::point_estimate;
    });
    estimates.push_back(estimate == candidates.end() ? kNaNf
                                                     : static_cast<float>(estimate->number));
  }
  return estimates;
}

}  // namespace cellfill

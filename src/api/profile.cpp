#include <algorithm>

#include "api/fill_run.h"
#include "api/lookup_options.h"
#include "api/pipeline.h"
#include "api/stopwatch.h"
#include "base/parallel.h"
#include "base/random.h"

#include "sources/patterns/dependencies.h"

namespace cellfill {
namespace {

struct DependencyScreening {
  // A chance dependency usually recurs in one of a few permutations of the target.
  std::uint64_t permutation_count = 4;
  // The permuted test is more lenient than the real one, so that it detects borderline cases.
  double permuted_p = 0.5;
  // Real patterns are much longer than those that occur by chance.
  std::size_t min_length_ratio = 2;
  // A pattern needs several rows, for each of the two most frequent values.
  std::size_t min_value_count = 3;
};
constexpr DependencyScreening kDependencyScreening;

std::size_t sum_pattern_lengths(const Dependency& dependency) {
  std::size_t length = 0;
  for (const auto& marked : dependency.values) length += marked.patterns.front().size();
  return length;
}

// The (p,q) test passes any long text by chance, on patterns of a letter or two. Such a column
// scores about as well with the target's values permuted, and is omitted.
std::vector<Dependency> find_significant_dependencies(const Table& table, std::size_t target,
                                                      std::span<const RowIndex> observed_rows,
                                                      std::uint64_t seed) {
  std::vector<Dependency> dependencies =
      find_dependencies(table, target, observed_rows, {.seed = seed});
  for (std::uint64_t permutation = 0;
       permutation < kDependencyScreening.permutation_count && !dependencies.empty();
       ++permutation) {
    std::vector<std::pair<RowIndex, std::string>> shuffled;
    std::vector<RowIndex> donors(observed_rows.begin(), observed_rows.end());
    Random(seed + permutation).shuffle(donors);
    for (const RowIndex row : observed_rows)
      shuffled.emplace_back(row, table[target].get_text(donors[shuffled.size()]));
    Table control = table;
    control.columns[target] = table[target].copy_with_cells(shuffled);
    const auto null_dependencies = find_dependencies(
        control, target, observed_rows, {.p = kDependencyScreening.permuted_p, .seed = seed});
    std::erase_if(dependencies, [&](const Dependency& dependency) {
      const auto null_dependency =
          std::ranges::find(null_dependencies, dependency.column, &Dependency::column);
      return null_dependency != null_dependencies.end() &&
             sum_pattern_lengths(dependency) <
                 kDependencyScreening.min_length_ratio * sum_pattern_lengths(*null_dependency);
    });
  }
  return dependencies;
}

}  // namespace

Profile profile(const Input& input, const TableOptions& table, const FillOptions& given_options) {
  const FillOptions options = add_lake_column_target(given_options);
  Profile profile;
  run_job(input, options, [&] {
    Stopwatch stopwatch;
    const Dataset dataset(open_input(input, table), table, options);
    const double read_seconds = stopwatch.take_seconds();
    const Table& sample = dataset.get_sample();
    profile.columns.resize(sample.get_column_count());
    parallel_for(sample.get_column_count(), [&](std::size_t c) {
      const Field& field = sample[c].get_field();
      const std::vector<RowIndex> observed_rows = sample[c].get_observed_rows();
      const LabelEncoder labels(sample[c], observed_rows);
      ColumnProfile& column = profile.columns[c];
      column.name = field.name;
      column.kind = get_type_name(field.kind);
      column.distinct = labels.size();
      if (labels.size() > 0) column.example = labels[0].text;
      if (!field.is_numeric() && labels.size() > 1 &&
          labels[1].count >= kDependencyScreening.min_value_count) {
        column.dependencies = find_significant_dependencies(sample, c, observed_rows, options.seed);
      }
    });
    dataset.scan_rows(dataset.find_columns({}), [&](const Table& batch) {
      for (std::size_t c = 0; c < batch.get_column_count(); ++c) {
        for (RowIndex row = 0; row < batch.get_row_count(); ++row)
          profile.columns[c].gaps += batch[c].is_missing(row) ? 1 : 0;
      }
    });
    std::vector<std::size_t> targets = dataset.find_columns(options.columns);
    std::erase_if(targets, [&](std::size_t c) { return profile.columns[c].gaps == 0; });
    const SourceRegistry registry(options, table.encoding);
    const TableModel table_model = fit_dataset(
        dataset, registry, {.target_columns = targets, .is_transductive = true}, options);
    const InferenceContext context = table_model.create_context(registry.get_llm_session());
    profile.fillable = {.rows = dataset.get_row_count(), .notes = dataset.get_notes()};
    Timings& timings = profile.fillable.timings;
    timings = {.read_seconds = read_seconds, .train_seconds = stopwatch.take_seconds()};
    const FillPolicy policy = FillPolicy::create(options, table_model);
    FillRun(dataset, context, policy, options.progress, {}).finish(profile.fillable);
    timings.fill_seconds = stopwatch.take_seconds();
    profile.fillable.llm = registry.get_llm_use();
    std::ranges::copy(registry.get_notes(), std::back_inserter(profile.fillable.notes));
    if (!dataset.is_fully_sampled()) {
      profile.fillable.notes.push_back("Distinct values were counted in a sample of " +
                                       std::to_string(sample.get_row_count()) + " rows.");
    }
  });
  resolve_option_marks(profile.fillable);
  return profile;
}

}  // namespace cellfill

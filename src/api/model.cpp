#include <set>

#include "api/file_guard.h"
#include "api/lookup_options.h"
#include "api/pipeline.h"
#include "model_file/model_file.h"

namespace cellfill {
namespace {

// Every model stores this many draws of the parameters, so that it can make imputations.
constexpr std::size_t kMinStoredDrawCount = 20;

}  // namespace

Model::Model(std::shared_ptr<const TableModel> table_model, std::string order_by,
             ModelSummary summary)
    : table_model_(std::move(table_model)),
      order_by_(std::move(order_by)),
      summary_(std::move(summary)) {
  std::set<std::size_t> retained_columns = table_model_->constraints.get_retained_columns();
  if (table_model_->joint_model)
    retained_columns.merge(table_model_->joint_model->get_retained_columns());
  for (const ColumnEnsemble& ensemble : table_model_->ensembles) {
    if (ensemble.can_fill()) summary_.fills.push_back(ensemble.get_field().name);
    retained_columns.merge(ensemble.get_retained_columns());
  }
  for (const Field& field : table_model_->schema) summary_.inputs.push_back(field.name);
  for (const std::size_t column : retained_columns)
    summary_.stored.push_back(table_model_->schema[column].name);
}

Model Model::fit(const Input& input, const TableOptions& table, const FillOptions& options) {
  FillOptions training_options = add_lake_column_target(options);
  training_options.use_order = !options.order_by.empty() || !options.group_by.empty();
  std::shared_ptr<const TableModel> table_model;
  ModelSummary summary;
  const auto guard = std::make_shared<const FileGuard>(input, options);
  run_job(input, options, [&] {
    const Dataset dataset(open_input(input, table), table, training_options, true);
    const SeriesKey& key = dataset.get_sample().series_key;
    if (key.time_column) training_options.order_by = dataset.get_schema()[*key.time_column].name;
    training_options.group_by.clear();
    for (const std::size_t column : key.group_columns)
      training_options.group_by.push_back(dataset.get_schema()[column].name);
    if (dataset.get_row_count() == 0)
      throw Error("it has no rows to learn from.", "Fit on a table with observed cells.");
    const SourceRegistry registry(training_options, table.encoding);
    table_model = std::make_shared<const TableModel>(
        fit_dataset(dataset, registry,
                    {.target_columns = dataset.find_columns(training_options.columns),
                     .draw_count = std::max(kMinStoredDrawCount, options.imputations)},
                    training_options));
    summary = {.rows = dataset.get_row_count(),
               .notes = dataset.get_notes(),
               .llm = registry.get_llm_use()};
    std::ranges::copy(registry.get_notes(), std::back_inserter(summary.notes));
    guard->check_table_unchanged();
  });
  resolve_option_marks(summary);
  Model model(table_model, training_options.order_by, summary);
  model.training_files_ = guard;
  return model;
}

const std::vector<std::string>& Model::get_group_by() const { return table_model_->group_by; }

std::string Model::to_bytes() const {
  return encode_model_file({table_model_, order_by_, summary_.rows});
}

Model Model::from_bytes(std::string_view bytes) {
  const StoredModel stored = decode_model_file(bytes);
  return {stored.table_model, stored.order_by, {.rows = stored.training_row_count}};
}

Model Model::load(const std::string& path) try {
  Model model = from_bytes(*load_file(path));
  const auto guard = std::make_shared<FileGuard>();
  guard->add_input("the model", path);
  guard->limit_access_to_readers(path);
  model.model_file_ = guard;
  return model;
} catch (const Error& error) {
  throw error.in_file(format_path_for_display(path));
}

void Model::save(const std::string& path) const {
  const FileGuard guard = training_files_ ? *training_files_ : FileGuard();
  guard.check_outputs({{{"the model", path}}});
  OutputFile file(path, (model_file_ ? *model_file_ : guard).get_access_limit());
  file.write(to_bytes());
  file.commit();
}

}  // namespace cellfill

#include "api/added_column.h"

#include "io/conversion.h"
#include "table/schema_inference.h"

namespace cellfill {

std::optional<Field> infer_added_field(const Dataset& dataset, const ColumnEnsemble& ensemble,
                                       const std::vector<std::string>& type_overrides) {
  std::vector<std::string> names = dataset.get_reader().get_column_names();
  if (dataset.get_input_column(ensemble.get_column()) < names.size() ||
      ensemble.get_field().kind != LogicalType::empty)
    return std::nullopt;
  const std::vector<std::string> texts = ensemble.list_output_texts();
  if (texts.empty()) return std::nullopt;

  RawColumnBuilder builder;
  for (const std::string& text : texts) builder.add(text);
  const RawTable table{.names = {ensemble.get_field().name},
                       .columns = {std::move(builder).finish()},
                       .row_numbers = make_index_range(texts.size())};
  names.append_range(dataset.get_added_names());
  TableOptions options;
  options.types = type_overrides;
  Field field = infer_schema(table, options, names).schema[0];
  field.storage = field.kind == LogicalType::text
                      ? PhysicalType::text
                      : select_lossless_type(field, std::span(table.columns[0].texts).subspan(1));
  return field;
}

}  // namespace cellfill

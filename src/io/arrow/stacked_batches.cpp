#include "io/arrow/stacked_batches.h"

#include "io/long_table.h"

namespace cellfill {
namespace {

Shared<ArrowSchema> make_field_nullable(const Shared<ArrowSchema>& field) {
  const auto copy = std::make_shared<std::pair<ArrowSchema, Shared<ArrowSchema>>>(*field, field);
  copy->first.flags |= ARROW_FLAG_NULLABLE;
  return {copy, &copy->first};
}

// An int64 array of `first`, `first + step`, and so on.
Shared<ArrowArray> make_sequence_array(std::int64_t length, std::size_t first, std::size_t step) {
  std::string values;
  for (std::size_t i = 0; std::cmp_less(i, length); ++i)
    values.append_range(std::bit_cast<std::array<char, 8>>(first + (i * step)));
  return make_array(length, {"", std::move(values)});
}

class StackedBatches final : public Batches {
 public:
  StackedBatches(const ArrowReader& input, std::size_t copy_count, Shared<ArrowSchema> schema)
      : input_(input), copy_count_(copy_count), schema_(std::move(schema)) {}

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override { return schema_; }

  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override {
    const std::span<const std::size_t> offsets = input_.get_batch_offsets();
    std::vector<std::size_t> sizes;
    for (std::size_t copy_index = 0; copy_index < copy_count_; ++copy_index) {
      for (std::size_t i = 1; i < offsets.size(); ++i) sizes.push_back(offsets[i] - offsets[i - 1]);
    }
    return sizes;
  }

  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t index) const override {
    const std::span<const std::size_t> offsets = input_.get_batch_offsets();
    const std::size_t batch_count = offsets.size() - 1;
    const Shared<ArrowArray> batch = input_.load_batch(index % batch_count, false);
    std::vector arrays{make_sequence_array(batch->length, index / batch_count, 0),
                       make_sequence_array(batch->length, offsets[index % batch_count] + 1, 1)};
    for (std::size_t column = 0; column < input_.get_column_names().size(); ++column)
      arrays.push_back(slice_array(get_child(batch, column), *batch));
    return make_array(batch->length, {""}, std::move(arrays));
  }

 private:
  const ArrowReader& input_;
  std::size_t copy_count_;
  Shared<ArrowSchema> schema_;
};

}  // namespace

std::shared_ptr<const Batches> stack_batches(const ArrowReader& input, std::size_t copy_count,
                                             const std::set<std::size_t>& nullable_columns) {
  std::vector<Shared<ArrowSchema>> fields;
  for (const std::string_view name : kLongTableKeyNames)
    fields.push_back(make_field(std::string(name), "l"));
  for (std::size_t column = 0; column < input.get_column_names().size(); ++column) {
    const Shared<ArrowSchema> field = get_child(input.get_schema(), column);
    fields.push_back(nullable_columns.contains(column) ? make_field_nullable(field) : field);
  }
  return std::make_shared<const StackedBatches>(input, copy_count,
                                                make_schema(std::move(fields), input.get_schema()));
}

}  // namespace cellfill

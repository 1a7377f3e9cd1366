#include "io/arrow/structs.h"

#include <cerrno>
#include <string_view>

#include "cellfill/error.h"

namespace cellfill {
namespace {

constexpr int kMaxSchemaDepth = 64;

template <typename Struct>
void export_tree(const Shared<Struct>& node, Struct* out) {
  struct ExportState {
    Shared<Struct> owner;
    std::vector<std::shared_ptr<Struct>> parts;
    std::vector<Struct*> children;
  };
  auto state = std::make_unique<ExportState>(node);
  const auto export_part = [&](const Struct* part) {
    return state->parts
        .emplace_back(import_node<Struct>(
            [&](Struct* destination) { export_tree({node, part}, destination); }))
        .get();
  };
  for (std::int64_t i = 0; i < node->n_children; ++i)
    state->children.push_back(export_part(node->children[i]));
  *out = *node;
  if (node->dictionary != nullptr) out->dictionary = export_part(node->dictionary);
  out->children = state->children.data();
  out->private_data = state.release();
  out->release = [](Struct* self) {
    delete static_cast<ExportState*>(self->private_data);
    self->release = nullptr;
  };
}

template <typename Struct>
struct OwnedNode {
  Struct node{};
  std::vector<std::string> bytes;
  std::vector<Shared<Struct>> parts;
  std::vector<Struct*> children;
  std::vector<const void*> buffers;

  void set_children(std::vector<Shared<Struct>> nodes) {
    parts = std::move(nodes);
    for (const auto& part : parts) children.push_back(const_cast<Struct*>(part.get()));
    node.n_children = std::ssize(children);
    node.children = children.data();
  }
};

void check_depth(const ArrowSchema& schema, int depth) {
  if (depth > kMaxSchemaDepth)
    throw Error("a column nests more than 64 deep.", "Flatten it, or drop it.");
  for (std::int64_t i = 0; i < schema.n_children; ++i) check_depth(*schema.children[i], depth + 1);
}

class InMemoryBatches final : public Batches {
 public:
  explicit InMemoryBatches(ArrowArrayStream& stream) {
    const auto check = [&](int code) {
      if (code == 0) return;
      const char* message = stream.get_last_error(&stream);
      throw Error(std::string("the Arrow stream failed: ") + (message == nullptr ? "" : message),
                  "");
    };
    schema_ =
        import_node<ArrowSchema>([&](ArrowSchema* out) { check(stream.get_schema(&stream, out)); });
    if (std::string_view(schema_->format) != "+s")
      throw Error("this is one column, not a table.", "Put it in a table.");
    check_depth(*schema_, 0);
    while (true) {
      auto batch =
          import_node<ArrowArray>([&](ArrowArray* out) { check(stream.get_next(&stream, out)); });
      if (batch->release == nullptr) break;
      batches_.push_back(std::move(batch));
    }
  }

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override { return schema_; }
  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t batch) const override {
    return batches_[batch];
  }
  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override {
    std::vector<std::size_t> sizes;
    for (const auto& batch : batches_) sizes.push_back(batch->length);
    return sizes;
  }

 private:
  Shared<ArrowSchema> schema_;
  std::vector<Shared<ArrowArray>> batches_;
};

// `source.read_next` must not throw, but may set `has_failed`.
void create_stream(BatchSource source, std::function<bool()> has_failed, ArrowArrayStream* out) {
  using State = std::pair<BatchSource, std::function<bool()>>;
  static constexpr auto state = [](ArrowArrayStream* self) {
    return static_cast<State*>(self->private_data);
  };
  out->private_data = new State(std::move(source), std::move(has_failed));
  out->get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    export_node(state(self)->first.schema, schema);
    return 0;
  };
  out->get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    *array = {};
    if (const auto batch = state(self)->first.read_next()) export_node(batch, array);
    return state(self)->second() ? EIO : 0;
  };
  out->get_last_error = [](ArrowArrayStream* /*self*/) { return "filling failed"; };
  out->release = [](ArrowArrayStream* self) {
    delete state(self);
    self->release = nullptr;
  };
}

}  // namespace

void export_node(const Shared<ArrowSchema>& schema, ArrowSchema* out) { export_tree(schema, out); }
void export_node(const Shared<ArrowArray>& array, ArrowArray* out) { export_tree(array, out); }

Shared<ArrowSchema> make_field(const std::string& name, const std::string& format) {
  const auto owned_node = std::make_shared<OwnedNode<ArrowSchema>>();
  owned_node->bytes = {format, name};
  owned_node->node = {.format = owned_node->bytes[0].c_str(),
                      .name = owned_node->bytes[1].c_str(),
                      .flags = ARROW_FLAG_NULLABLE};
  return {owned_node, &owned_node->node};
}

Shared<ArrowSchema> make_schema(std::vector<Shared<ArrowSchema>> fields,
                                const Shared<ArrowSchema>& metadata_source) {
  const auto owned_node = std::make_shared<OwnedNode<ArrowSchema>>();
  owned_node->node = {.format = "+s",
                      .name = "",
                      .metadata = metadata_source ? metadata_source->metadata : nullptr};
  owned_node->set_children(std::move(fields));
  owned_node->parts.push_back(metadata_source);
  return {owned_node, &owned_node->node};
}

Shared<ArrowArray> make_array(std::int64_t length, std::vector<std::string> buffers,
                              std::vector<Shared<ArrowArray>> children,
                              Shared<ArrowArray> dictionary) {
  const auto owned_node = std::make_shared<OwnedNode<ArrowArray>>();
  owned_node->bytes = std::move(buffers);
  for (std::string& buffer : owned_node->bytes) {
    buffer.reserve(16);  // On the heap, it is aligned for any value.
    owned_node->buffers.push_back(owned_node->buffers.empty() && buffer.empty() ? nullptr
                                                                                : buffer.data());
  }
  owned_node->node = {.length = length,
                      .null_count = owned_node->bytes[0].empty() ? 0 : -1,
                      .n_buffers = std::ssize(owned_node->buffers),
                      .buffers = owned_node->buffers.data(),
                      .dictionary = const_cast<ArrowArray*>(dictionary.get())};
  owned_node->set_children(std::move(children));
  owned_node->parts.push_back(std::move(dictionary));
  return {owned_node, &owned_node->node};
}

std::shared_ptr<const Batches> read_all_batches(ArrowArrayStream* stream) {
  const auto owned =
      import_node<ArrowArrayStream>([&](ArrowArrayStream* out) { std::swap(*out, *stream); });
  return std::make_shared<const InMemoryBatches>(*owned);
}

void consume_stream(const BatchSource& source,
                    const std::function<void(ArrowArrayStream*)>& consume) {
  std::exception_ptr failure;
  const auto next = [&]() -> Shared<ArrowArray> {
    try {
      return source.read_next();
    } catch (...) {
      failure = std::current_exception();
      return nullptr;
    }
  };
  const auto stream = import_node<ArrowArrayStream>([&](ArrowArrayStream* out) {
    create_stream({source.schema, next}, [&] { return failure != nullptr; }, out);
  });
  try {
    consume(stream.get());
  } catch (...) {
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
}

void export_stream(const BatchSource& source, ArrowArrayStream* out) {
  std::vector<Shared<ArrowArray>> batches;
  while (auto batch = source.read_next()) batches.push_back(std::move(batch));
  auto next = [batches = std::move(batches), next_index = 0UZ]() mutable {
    return next_index < batches.size() ? std::move(batches[next_index++]) : nullptr;
  };
  create_stream({source.schema, std::move(next)}, [] { return false; }, out);
}

}  // namespace cellfill

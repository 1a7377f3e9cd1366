#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cellfill/arrow.h"
#include "cellfill/export.h"

// Ownership of the structures of Arrow's C interfaces.
namespace cellfill {

template <typename Struct>
using Shared = std::shared_ptr<const Struct>;

// Calls `initialize` to initialize a structure, which is released with the last pointer to it.
template <typename Struct, typename Fill>
std::shared_ptr<Struct> import_node(Fill initialize) {
  const std::shared_ptr<Struct> owned(new Struct{}, [](Struct* node) {
    if (node->release != nullptr) node->release(node);
    delete node;
  });
  initialize(owned.get());
  return owned;
}

template <typename Struct>
Shared<Struct> get_child(const Shared<Struct>& parent, std::size_t index) {
  return {parent, parent->children[index]};
}

// Exports a separately releasable view of a schema or an array, without copying its data.
void export_node(const Shared<ArrowSchema>& schema, ArrowSchema* out);
void export_node(const Shared<ArrowArray>& array, ArrowArray* out);

// Each of these builds a node that keeps its parts alive. A child may come from any producer.
Shared<ArrowSchema> make_field(const std::string& name, const std::string& format);
Shared<ArrowSchema> make_schema(std::vector<Shared<ArrowSchema>> fields,
                                const Shared<ArrowSchema>& metadata_source);
// An empty first buffer means that nothing is null.
Shared<ArrowArray> make_array(std::int64_t length, std::vector<std::string> buffers,
                              std::vector<Shared<ArrowArray>> children = {},
                              Shared<ArrowArray> dictionary = {});

// A table as batches that can be read in any order. One thread at a time. Throws Error.
class CELLFILL_API Batches {
 public:
  virtual ~Batches() = default;
  [[nodiscard]] virtual Shared<ArrowSchema> get_schema() const = 0;
  [[nodiscard]] virtual std::vector<std::size_t> get_batch_sizes() const = 0;
  [[nodiscard]] virtual Shared<ArrowArray> read_batch(std::size_t batch) const = 0;
};

// Reads a stream to its end, and releases it.
std::shared_ptr<const Batches> read_all_batches(ArrowArrayStream* stream);

// A table whose batches are computed on demand. `read_next` returns null at the end.
struct BatchSource {
  Shared<ArrowSchema> schema;
  std::function<Shared<ArrowArray>()> read_next;
};

// Passes `source` to `consume` as a stream, then rethrows any exception of `source`.
void consume_stream(const BatchSource& source,
                    const std::function<void(ArrowArrayStream*)>& consume);
// Computes all batches now, and exports a stream that owns them.
void export_stream(const BatchSource& source, ArrowArrayStream* out);

}  // namespace cellfill

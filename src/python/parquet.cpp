#include "io/parquet/parquet.h"

#include <nanobind/stl/vector.h>

#include "cellfill/error.h"
#include "python/bindings.h"

namespace cellfill::python {
namespace {

// Calls Python from any thread.
template <typename Function>
auto call_pyarrow(Function function) {
  const nb::gil_scoped_acquire lock;
  try {
    return function(nb::module_::import_("cellfill._parquet"));
  } catch (const nb::python_error& error) {
    // cellfill.Error carries a finding and a remedy.
    if (error.matches(nb::module_::import_("cellfill").attr("Error"))) {
      const nb::object arguments = error.value().attr("args");
      throw Error(nb::str(arguments[0]).c_str(), nb::str(arguments[1]).c_str());
    }
    throw_parquet_error(nb::str(error.value()).c_str());
  }
}

nb::object create_memory_view(const Bytes& file) {
  return file ? nb::steal(PyMemoryView_FromMemory(const_cast<char*>(file->data()),
                                                  std::ssize(*file), PyBUF_READ))
              : nb::none();
}

class PyarrowRowGroups final : public Batches {
 public:
  explicit PyarrowRowGroups(Bytes file) : file_(std::move(file)) {
    call_pyarrow([&](const nb::module_& module) {
      reader_ = module.attr("Reader")(create_memory_view(file_));
    });
  }
  PyarrowRowGroups(const PyarrowRowGroups&) = delete;
  PyarrowRowGroups& operator=(const PyarrowRowGroups&) = delete;
  ~PyarrowRowGroups() override {
    const nb::gil_scoped_acquire lock;
    reader_.reset();
  }

  [[nodiscard]] Shared<ArrowSchema> get_schema() const override {
    return call_pyarrow([&](const nb::module_& /*module*/) {
      return import_node<ArrowSchema>([&](auto* out) {
        move_from_capsule(reader_.attr("export_schema")(), "arrow_schema", out);
      });
    });
  }
  [[nodiscard]] std::vector<std::size_t> get_batch_sizes() const override {
    return call_pyarrow([&](const nb::module_& /*module*/) {
      return nb::cast<std::vector<std::size_t>>(reader_.attr("get_row_counts")());
    });
  }
  [[nodiscard]] Shared<ArrowArray> read_batch(std::size_t batch) const override {
    return call_pyarrow([&](const nb::module_& /*module*/) {
      return import_node<ArrowArray>([&](auto* out) {
        move_from_capsule(reader_.attr("export_row_group")(batch), "arrow_array", out);
      });
    });
  }

 private:
  Bytes file_;
  nb::object reader_;
};

class PyarrowCodec final : public ParquetCodec {
 public:
  [[nodiscard]] std::shared_ptr<const Batches> open(const Bytes& file) const override {
    return std::make_shared<const PyarrowRowGroups>(file);
  }

  void write(ArrowArrayStream* table, const Bytes& original_file, OutputFile& out) const override {
    call_pyarrow([&](const nb::module_& module) {
      for (const nb::handle chunk : module.attr("encode_file")(create_stream_capsule(*table),
                                                               create_memory_view(original_file))) {
        const auto bytes = nb::cast<nb::bytes>(chunk);
        out.write({bytes.c_str(), bytes.size()});
      }
    });
  }
};

}  // namespace

void use_pyarrow_for_parquet() {
  static const PyarrowCodec codec;
  set_parquet_codec(codec);
}

}  // namespace cellfill::python

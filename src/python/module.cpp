#include <atomic>
#include <mutex>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/file_guard.h"
#include "api/summary_file.h"
#include "base/url.h"
#include "cellfill/cellfill.h"
#include "cellfill/config.h"
#include "cli/commands.h"
#include "python/bindings.h"

namespace cellfill::python {
namespace {

using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

// Lets one thread observe and cancel the work of another.
class ProgressMonitor {
 public:
  using ProgressState = std::tuple<std::string, std::size_t, std::size_t>;

  [[nodiscard]] Progress create_callback() const {
    return [state = state_](std::string_view step, std::size_t done, std::size_t total) {
      if (state->is_cancelled) throw std::runtime_error("cancelled");
      const std::scoped_lock lock(state->mutex);
      state->progress = {std::string(step), done, total};
    };
  }
  [[nodiscard]] FillOptions attach_callback(FillOptions options) const {
    options.progress = create_callback();
    return options;
  }
  [[nodiscard]] ProgressState get_progress() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->progress;
  }
  void set_cancelled(bool is_cancelled) const { state_->is_cancelled = is_cancelled; }

 private:
  struct State {
    std::atomic<bool> is_cancelled;
    std::mutex mutex;
    ProgressState progress;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

nb::tuple write_filling(const Filling& filling, OutputOptions output, bool with_table,
                        bool with_evidence) {
  ArrowArrayStream table{};
  std::string lines;
  if (with_table) output.table = &table;
  std::vector<std::string> row_hashes;
  if (with_evidence) {
    output.on_gap = [&](const Explanation& explanation) {
      lines += to_json(explanation);
      row_hashes.push_back(explanation.row_hash);
    };
  }
  Summary summary;
  {
    const nb::gil_scoped_release unlocked;
    summary = filling.write(output);
  }
  return nb::make_tuple(
      summary, table.release == nullptr ? nb::none() : nb::object(create_stream_capsule(table)),
      nb::bytes(lines.data(), lines.size()), row_hashes);
}

// Unless `config_path` is empty, also writes the profile there as a configuration file.
Profile profile_table(const Input& input, const std::string& config_path, const TableOptions& table,
                      const FillOptions& options) {
  if (config_path.empty()) return profile(input, table, options);
  const FileGuard guard(input, options);
  guard.check_outputs({{{format_keyword("--write-config"), config_path}}});
  OutputFile config_file(config_path, guard.get_access_limit());
  Profile result = profile(input, table, options);
  config_file.write(format_config(result));
  config_file.commit();
  return result;
}

// `input_path` is empty for a table in memory. Without `error`, the status is "running".
void write_status(const std::string& input_path, const OutputOptions& output,
                  const std::optional<std::string>& error) {
  try_write_status(FileGuard(input_path, {}), output, StatusScope::earlier_summary, error);
}

void bind_filling(nb::module_& module) {
  module.def("write_status", &write_status, nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<ProgressMonitor>(module, "ProgressMonitor")
      .def(nb::init())
      .def("get_progress", &ProgressMonitor::get_progress)
      .def("set_cancelled", &ProgressMonitor::set_cancelled)
      .def("attach_callback", &ProgressMonitor::attach_callback);
  nb::class_<Input>(module, "Input")
      .def(nb::init<std::vector<std::string>>())
      .def(nb::init<std::string>())
      .def_static("from_stream", [](const nb::capsule& capsule) {
        ArrowArrayStream stream{};
        move_from_capsule(capsule, "arrow_array_stream", &stream);
        return Input(&stream);
      });
  nb::class_<Model>(module, "Model")
      .def_static("fit", &Model::fit, ReleaseGil())
      .def_static("load", &Model::load, ReleaseGil())
      .def_static(
          "from_bytes",
          [](const nb::bytes& bytes) { return Model::from_bytes({bytes.c_str(), bytes.size()}); })
      .def("to_bytes",
           [](const Model& model) {
             const std::string bytes = model.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("save", &Model::save, ReleaseGil())
      .def("get_group_by", &Model::get_group_by)
      .def("summary", &Model::summary);
  nb::class_<Filling>(module, "Filling")
      .def(nb::init<const Input&, const TableOptions&, const FillOptions&>(), ReleaseGil())
      .def(nb::init<const Model&, const Input&, const TableOptions&, const FillOptions&>(),
           ReleaseGil())
      .def("write", &write_filling);
  module.def("profile", &profile_table, ReleaseGil());
  module.def("evaluate", &evaluate, ReleaseGil());
}

void bind_lakes(nb::module_& module) {
  using Strings = const std::vector<std::string>&;
  module.def(
      "build_lake",
      [](Strings paths, const std::string& lake, bool add, unsigned threads,
         const ProgressMonitor& monitor, const std::string& encoding) {
        return build_lake(paths, lake, {add, threads, monitor.create_callback(), encoding});
      },
      ReleaseGil());
  module.def(
      "search_lake",
      [](const std::string& lake, Strings queries, std::size_t limit) {
        return search_lake(lake, queries, limit);
      },
      ReleaseGil());
  module.def(
      "remove_from_lake",
      [](Strings paths, const std::string& lake) { return remove_from_lake(paths, lake); },
      ReleaseGil());
  module.def("remove_password", [](const std::string& text) { return remove_password(text); });
  module.def("undo", undo, ReleaseGil());
  module.def("add_lake_frame",
             [](LookupOptions& options, const std::string& name, const Input& frame) {
               options.frames.push_back({name, frame.batches});
             });
  module.def("lake_info", &lake_info, ReleaseGil());
  module.def("lake_table", &lake_table, ReleaseGil());
}

int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<const char*> pointers;
  for (const nb::bytes& argument : arguments) pointers.push_back(argument.c_str());
  const nb::gil_scoped_release unlocked;
  return cli::run_command_line(static_cast<int>(pointers.size()), pointers.data());
}

}  // namespace

nb::capsule create_stream_capsule(ArrowArrayStream& stream) {
  return {new ArrowArrayStream(std::exchange(stream, {})), "arrow_array_stream",
          [](void* pointer) noexcept {
            const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
            if (owned->release != nullptr) owned->release(owned.get());
          }};
}

}  // namespace cellfill::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace cellfill::python;
  nb::set_leak_warnings(false);
  bind_errors(module);
  module.attr("version") = cellfill::version();
  module.def("run_command", &run_command);
  bind_options(module);
  bind_results(module);
  bind_filling(module);
  bind_lakes(module);
  use_pyarrow_for_parquet();
}

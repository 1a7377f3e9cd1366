#include "model_file/model_file.h"

#include <cereal/types/set.hpp>
#include <new>
#include <stdexcept>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "file/compression.h"
#include "io/physical_type.h"
#include "serialization/archive.h"

namespace cellfill {
namespace {

constexpr int kNewestModelFormat = 2;
constexpr std::string_view kModelMagic = "cellfill model ";
constexpr const char* kUpgradeRemedy = "Upgrade, or fit it again.";

[[noreturn]] void throw_corrupt_model() {
  throw Error("this model is truncated or corrupt.", "Copy it again, or fit it again.");
}

StoredModel decode_model_payload(std::string_view compressed_payload, int format_version) try {
  const auto payload = decompress(compressed_payload);
  if (!payload) throw_corrupt_model();
  const auto table_model = std::make_shared<TableModel>();
  StoredModel model{.table_model = table_model};
  ModelInputArchive(*payload, format_version)(*table_model, model.order_by,
                                              model.training_row_count);
  table_model->validate();
  return model;
} catch (const NewerModelError&) {
  throw Error("this model has fields from a newer cellfill.", kUpgradeRemedy);
} catch (const CorruptModelError&) {
  throw_corrupt_model();
} catch (const cereal::Exception&) {
  throw_corrupt_model();
} catch (const std::bad_alloc&) {
  throw_corrupt_model();
} catch (const std::length_error&) {
  throw_corrupt_model();
}

}  // namespace

std::string encode_model_file(const StoredModel& model) {
  ModelOutputArchive archive;
  archive(*model.table_model, model.order_by, model.training_row_count);
  return fmt::format("{}{}\n", kModelMagic, kNewestModelFormat) + compress(archive.get_bytes());
}

StoredModel decode_model_file(std::string_view bytes) {
  if (bytes.empty() || !kModelMagic.starts_with(bytes.substr(0, kModelMagic.size())))
    throw Error("this is not a model.", "Make one with cellfill fit.");
  const std::size_t line_end = bytes.find('\n');
  if (line_end == std::string_view::npos) throw_corrupt_model();
  const int format_version =
      parse_plain<int>(bytes.substr(kModelMagic.size(), line_end - kModelMagic.size())).value_or(0);
  if (format_version < 1) throw_corrupt_model();
  if (format_version > kNewestModelFormat) {
    throw Error(
        fmt::format("this model has format {}, from a newer cellfill. This one reads up to {}.",
                    format_version, kNewestModelFormat),
        kUpgradeRemedy);
  }
  return decode_model_payload(bytes.substr(line_end + 1), format_version);
}

}  // namespace cellfill

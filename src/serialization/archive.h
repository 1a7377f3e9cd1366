#pragma once

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "serialization/stored.h"

// The cereal archives of a model file. docs/formats.md has the layout.
namespace cellfill {

template <typename T>
concept StoredMember = !std::same_as<std::remove_cvref_t<T>, EndOfFormat1>;

// Writes the newest format, in which each object starts with its member count.
class ModelOutputArchive
    : public cereal::OutputArchive<ModelOutputArchive, cereal::AllowEmptyClassElision> {
 public:
  ModelOutputArchive() : OutputArchive(this) {}

  template <typename... Members>
  void process_members(const Members&... members) {
    (*this)(static_cast<std::uint8_t>((StoredMember<Members> + ...)));
    (write_member(members), ...);
  }
  void write_bytes(const void* data, std::size_t size) {
    bytes_.append(static_cast<const char*>(data), size);
  }
  [[nodiscard]] const std::string& get_bytes() const { return bytes_; }

 private:
  template <typename Member>
  void write_member(const Member& member) {
    if constexpr (StoredMember<Member>) (*this)(member);
  }

  std::string bytes_;
};

// Thrown for an object with more members than this release defines.
struct NewerModelError : std::exception {};

// Reads any format. Throws cereal::Exception if the bytes are truncated or a size exceeds them.
class ModelInputArchive
    : public cereal::InputArchive<ModelInputArchive, cereal::AllowEmptyClassElision> {
 public:
  // `bytes` outlives the archive.
  ModelInputArchive(std::string_view bytes, int format_version)
      : InputArchive(this), bytes_(bytes), format_version_(format_version) {}

  template <typename... Members>
  void process_members(Members&... members) {
    std::uint8_t remaining_count = (StoredMember<Members> + ...);
    if (format_version_ > 1) (*this)(remaining_count);
    (read_member(members, remaining_count), ...);
    if (remaining_count > 0) throw NewerModelError();
  }
  void read_bytes(void* data, std::size_t size) {
    check_size(size);
    if (size > 0) std::memcpy(data, bytes_.data(), size);
    bytes_.remove_prefix(size);
  }
  // Each element of a container takes at least one byte, so this also bounds an element count.
  void check_size(std::size_t size) const {
    if (size > bytes_.size()) throw cereal::Exception("a size exceeds the remaining bytes");
  }

 private:
  template <typename Member>
  void read_member(Member& member, std::uint8_t& remaining_count) {
    if constexpr (!StoredMember<Member>) {
      if (format_version_ == 1) remaining_count = 0;
    } else if (remaining_count > 0) {
      --remaining_count;
      (*this)(member);
    }
  }

  std::string_view bytes_;
  int format_version_;
};

template <typename Number>
  requires std::is_arithmetic_v<Number>
void save(ModelOutputArchive& archive, const Number& number) {
  archive.write_bytes(&number, sizeof number);
}
template <typename Number>
  requires std::is_arithmetic_v<Number>
void load(ModelInputArchive& archive, Number& number) {
  std::conditional_t<std::same_as<Number, bool>, std::uint8_t, Number> stored{};
  archive.read_bytes(&stored, sizeof stored);
  number = static_cast<Number>(stored);
}

template <typename T>
void save(ModelOutputArchive& archive, const cereal::BinaryData<T>& block) {
  archive.write_bytes(block.data, block.size);
}
template <typename T>
void load(ModelInputArchive& archive, cereal::BinaryData<T>& block) {
  archive.read_bytes(block.data, block.size);
}

template <typename T>
void save(ModelOutputArchive& archive, const cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}
template <typename T>
void load(ModelInputArchive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

template <typename T>
void save(ModelOutputArchive& archive, const cereal::SizeTag<T>& tag) {
  archive(tag.size);
}
template <typename T>
void load(ModelInputArchive& archive, cereal::SizeTag<T>& tag) {
  archive(tag.size);
  archive.check_size(tag.size);
}

template <typename Value>
void save(ModelOutputArchive& archive, const HashMap<Value>& map) {
  archive(map.size());
  for (const auto& [key, value] : map) archive(key, value);
}
template <typename Value>
void load(ModelInputArchive& archive, HashMap<Value>& map) {
  std::size_t size = 0;
  archive(cereal::make_size_tag(size));
  map.reserve(size);
  for (std::uint64_t key = 0; size > 0; --size) {
    archive(key);
    archive(map[key]);
  }
}

inline void save(ModelOutputArchive& archive, const HashSet& set) {
  archive(std::vector<std::uint64_t>(set.begin(), set.end()));
}
inline void load(ModelInputArchive& archive, HashSet& set) {
  std::vector<std::uint64_t> keys;
  archive(keys);
  set.insert(keys.begin(), keys.end());
}

}  // namespace cellfill

// These containers have a `serialize` of their own, which is not cereal's.
template <typename Archive, typename Value>
struct cereal::specialize<Archive, cellfill::HashMap<Value>,
                          cereal::specialization::non_member_load_save> {};
template <typename Archive>
struct cereal::specialize<Archive, cellfill::HashSet,
                          cereal::specialization::non_member_load_save> {};

CEREAL_REGISTER_ARCHIVE(cellfill::ModelOutputArchive)
CEREAL_REGISTER_ARCHIVE(cellfill::ModelInputArchive)
CEREAL_SETUP_ARCHIVE_TRAITS(cellfill::ModelInputArchive, cellfill::ModelOutputArchive)

// Registers a predictor class under `stored_name`, which model files contain and which therefore
// never changes. It belongs outside any namespace.
#define CELLFILL_STORED_PREDICTOR(Class, stored_name)          \
  CEREAL_REGISTER_TYPE_WITH_NAME(cellfill::Class, stored_name) \
  CEREAL_REGISTER_POLYMORPHIC_RELATION(cellfill::Predictor, cellfill::Class)

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <pugixml.hpp>

#include "file/zip.h"

// The XML parts of a zip package. Element names match with any namespace prefix.
namespace cellfill {

bool has_local_name(std::string_view qualified_name, std::string_view name);
pugi::xml_node find_child(pugi::xml_node parent, std::string_view name);
std::vector<pugi::xml_node> find_children(pugi::xml_node parent, std::string_view name);
// Inserts an element with the prefix of `parent`, after `previous` or else as the first child.
pugi::xml_node insert_child(pugi::xml_node parent, const std::string& name,
                            pugi::xml_node previous = {});

template <typename Value>
void set_attribute(pugi::xml_node node, const char* name, const Value& value) {
  (node.attribute(name).empty() ? node.append_attribute(name) : node.attribute(name))
      .set_value(value);
}

// The value of the r:id attribute of `node`, with any prefix.
std::string get_relationship_id(pugi::xml_node node);

// An absent part is empty. Throws Error.
std::string read_part_text(const Zip& zip, const std::string& part);
// Parses a whole part, with its white space. An absent part is an empty document. Throws Error.
pugi::xml_document load_xml(const Zip& zip, const std::string& part);
// Returns UTF-8 without an XML declaration, unless `node` contains one.
std::string serialize_xml(pugi::xml_node node);
// Returns the text of `document` before and after the end of the children of its element `parent`.
std::pair<std::string, std::string> serialize_around_children(const pugi::xml_document& document,
                                                              pugi::xml_node parent);

// Streams the children of one element of a part, so that only one child is in memory at a time.
// Throws Error if the part is malformed.
class XmlChildReader {
 public:
  // Reads up to the first element named `parent_name`. `zip` must outlive the reader.
  XmlChildReader(const Zip& zip, std::string part, std::string_view parent_name);

  // Returns the next child element, valid until the next call, or a null node after the last.
  pugi::xml_node read_child();
  // The source text of the last child, with the white space and comments before it.
  [[nodiscard]] std::string_view get_source() const;
  // The namespace prefix of the parent, with its colon.
  [[nodiscard]] const std::string& get_prefix() const { return prefix_; }
  // Returns the document without the children. Call it once, after the last child.
  pugi::xml_document read_remainder();

 private:
  enum class Tag : std::uint8_t { start, end, empty, end_of_file };
  bool read_chunk();
  std::size_t find_text(std::string_view text, std::size_t offset);
  Tag read_tag();

  std::string part_;
  Zip::ChunkReader chunk_reader_;
  std::string buffer_;
  std::size_t child_offset_ = 0;  // These three are offsets in `buffer_`.
  std::size_t tag_offset_ = 0;
  std::size_t offset_ = 0;
  std::string head_;  // The text before the first child.
  std::string prefix_;
  bool is_finished_ = false;
  pugi::xml_document child_;
};

}  // namespace cellfill

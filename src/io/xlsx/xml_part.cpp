#include "io/xlsx/xml_part.h"

#include <utility>

#include <fmt/format.h>

#include "cellfill/error.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::size_t kMaxParsedBytes = 64 << 20;  // A DOM takes up to 20 times its text.
constexpr unsigned kParseOptions = pugi::parse_full | pugi::parse_ws_pcdata;

[[noreturn]] void throw_malformed_part(const std::string& part) {
  throw Error(fmt::format("part {} is not well-formed XML.", truncate_for_display(part)),
              "Open it and save it again as xlsx.");
}

void check_parsed_size(const std::string& part, std::size_t size) {
  if (size <= kMaxParsedBytes) return;
  throw Error(fmt::format("part {} exceeds the limit of 64 MiB of XML for one row, one string, or "
                          "all other content.",
                          truncate_for_display(part)),
              "Save the sheet as CSV.");
}

void parse_xml(std::string_view text, const std::string& part, pugi::xml_document& document) {
  if (!text.empty() && !document.load_buffer(text.data(), text.size(), kParseOptions))
    throw_malformed_part(part);
  // The serialized text is UTF-8, whatever the source declares.
  if (const pugi::xml_node first = document.first_child(); first.type() == pugi::node_declaration)
    first.attribute("encoding").set_value("UTF-8");
}

}  // namespace

bool has_local_name(std::string_view qualified_name, std::string_view name) {
  return qualified_name.substr(qualified_name.find(':') + 1) == name;
}

pugi::xml_node find_child(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node node) { return has_local_name(node.name(), name); });
}

std::vector<pugi::xml_node> find_children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node node : parent) {
    if (has_local_name(node.name(), name)) children.push_back(node);
  }
  return children;
}

pugi::xml_node insert_child(pugi::xml_node parent, const std::string& name,
                            pugi::xml_node previous) {
  const std::string parent_name = parent.name();
  const std::string qualified_name = parent_name.substr(0, parent_name.find(':') + 1) + name;
  return previous.empty() ? parent.prepend_child(qualified_name.c_str())
                          : parent.insert_child_after(qualified_name.c_str(), previous);
}

std::string get_relationship_id(pugi::xml_node node) {
  return node
      .find_attribute(
          [](pugi::xml_attribute attribute) { return has_local_name(attribute.name(), "id"); })
      .value();
}

std::string read_part_text(const Zip& zip, const std::string& part) {
  std::string text;
  for (const Zip::ChunkReader read_chunk = zip.open_part(part); read_chunk(text);) {
  }
  return text;
}

pugi::xml_document load_xml(const Zip& zip, const std::string& part) {
  check_parsed_size(part, zip.get_part_size(part));
  pugi::xml_document document;
  parse_xml(read_part_text(zip, part), part, document);
  return document;
}

std::string serialize_xml(pugi::xml_node node) {
  struct Writer final : pugi::xml_writer {
    // pugixml leaves a carriage return unescaped, which a parser would turn into a line feed.
    void write(const void* data, std::size_t size) override {
      for (const char c : std::string_view(static_cast<const char*>(data), size))
        c == '\r' ? text += "&#13;" : text += c;
    }
    std::string text;
  } writer;
  node.print(writer, "", pugi::format_raw, pugi::encoding_utf8);
  return std::move(writer.text);
}

std::pair<std::string, std::string> serialize_around_children(const pugi::xml_document& document,
                                                              pugi::xml_node parent) {
  constexpr std::string_view kPlaceholder = "<cellfill-children/>";
  const pugi::xml_node placeholder = parent.append_child("cellfill-children");
  const std::string text = serialize_xml(document);
  parent.remove_child(placeholder);
  const std::size_t offset = text.rfind(kPlaceholder);
  return {text.substr(0, offset), text.substr(offset + kPlaceholder.size())};
}

XmlChildReader::XmlChildReader(const Zip& zip, std::string part, std::string_view parent_name)
    : part_(std::move(part)), chunk_reader_(zip.open_part(part_)) {
  read_chunk();
  if (buffer_.substr(0, 4).contains('\0')) {  // The tag scanner cannot read UTF-16.
    buffer_ = serialize_xml(load_xml(zip, part_));
    chunk_reader_ = [](std::string&) { return false; };
  }
  Tag tag = read_tag();
  for (; tag != Tag::end_of_file; tag = read_tag()) {
    const std::size_t name_offset = tag_offset_ + 1;
    const std::string name =
        buffer_.substr(name_offset, buffer_.find_first_of(" \t\r\n/>", name_offset) - name_offset);
    if (!has_local_name(name, parent_name)) continue;
    prefix_ = name.substr(0, name.find(':') + 1);
    break;
  }
  is_finished_ = tag != Tag::start;
  head_ = buffer_.substr(0, offset_);
  child_offset_ = offset_;
}

bool XmlChildReader::read_chunk() {
  check_parsed_size(part_, buffer_.size() - child_offset_);
  return chunk_reader_(buffer_);
}

std::size_t XmlChildReader::find_text(std::string_view text, std::size_t offset) {
  while (true) {
    const std::size_t match_offset = buffer_.find(text, offset);
    if (match_offset != std::string::npos) return match_offset;
    offset = std::max(offset, buffer_.size() - std::min(buffer_.size(), text.size()));
    if (!read_chunk()) return std::string::npos;
  }
}

// Finds only the boundaries of tags. pugixml parses and validates the text between them.
XmlChildReader::Tag XmlChildReader::read_tag() {
  const auto skip_past = [&](std::string_view terminator) {
    offset_ = find_text(terminator, offset_);
    if (offset_ == std::string::npos) throw_malformed_part(part_);
    offset_ += terminator.size();
  };
  const auto read_character = [&] {
    if (offset_ == buffer_.size() && !read_chunk()) throw_malformed_part(part_);
    return buffer_[offset_++];
  };
  while ((tag_offset_ = find_text("<", offset_)) != std::string::npos) {
    offset_ = tag_offset_ + 1;
    const char first = read_character();
    if (first == '?') {
      skip_past("?>");
    } else if (first == '!') {
      const char second = read_character();
      skip_past(second == '-' ? "-->" : (second == '[' ? "]]>" : ">"));
    } else {
      for (char c = first; c != '>'; c = read_character()) {
        if (c == '"' || c == '\'') skip_past({&c, 1});
      }
      if (first == '/') return Tag::end;
      return buffer_[offset_ - 2] == '/' ? Tag::empty : Tag::start;
    }
  }
  return Tag::end_of_file;
}

pugi::xml_node XmlChildReader::read_child() {
  if (is_finished_) return {};
  if (offset_ > buffer_.size() / 2) buffer_.erase(0, std::exchange(offset_, 0));
  child_offset_ = offset_;
  int depth = 0;
  do {
    const Tag tag = read_tag();
    if (tag == Tag::end_of_file) throw_malformed_part(part_);
    if (tag != Tag::empty) depth += tag == Tag::start ? 1 : -1;
  } while (depth > 0);
  is_finished_ = depth < 0;
  if (is_finished_) return {};
  parse_xml(get_source(), part_, child_);
  return child_.document_element();
}

std::string_view XmlChildReader::get_source() const {
  return std::string_view(buffer_).substr(child_offset_, offset_ - child_offset_);
}

pugi::xml_document XmlChildReader::read_remainder() {
  while (read_chunk()) {
  }
  pugi::xml_document document;
  parse_xml(head_.append(buffer_, child_offset_), part_, document);
  return document;
}

}  // namespace cellfill

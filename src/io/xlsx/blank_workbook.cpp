#include <fmt/format.h>

#include "io/xlsx/sheet_editor.h"

namespace cellfill {

std::string create_blank_workbook() {
  const std::string schema_url = "http://schemas.openxmlformats.org/";
  const std::string main_namespace = " xmlns=\"" + schema_url + "spreadsheetml/2006/main\"";
  const std::string relationship_namespace = schema_url + "officeDocument/2006/relationships";
  const auto format_relationship = [&](const char* type_name, const char* target) {
    return fmt::format(R"(<Relationship Id="{1}" Type="{0}/{1}" Target="{2}"/>)",
                       relationship_namespace, type_name, target);
  };
  const auto format_relationships = [&](const std::string& elements) {
    return fmt::format(R"(<Relationships xmlns="{}package/2006/relationships">{}</Relationships>)",
                       schema_url, elements);
  };
  const auto format_override = [](const char* part, const char* type_name) {
    return fmt::format(
        R"(<Override PartName="/xl/{}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"/>)",
        part, type_name);
  };
  const Zip empty("PK\5\6" + std::string(18, '\0'));
  return empty.replace_parts(
      {{"[Content_Types].xml",
        "<Types xmlns=\"" + schema_url +
            R"(package/2006/content-types"><Default Extension="rels" )"
            R"(ContentType="application/vnd.openxmlformats-package.relationships+xml"/>)" +
            format_override("workbook", "sheet.main") +
            format_override("worksheets/sheet1", "worksheet") +
            format_override("styles", "styles") + "</Types>"},
       {"_rels/.rels",
        format_relationships(format_relationship("officeDocument", "xl/workbook.xml"))},
       {"xl/_rels/workbook.xml.rels",
        format_relationships(format_relationship("worksheet", "worksheets/sheet1.xml") +
                             format_relationship("styles", "styles.xml"))},
       {"xl/workbook.xml",
        "<workbook" + main_namespace + " xmlns:r=\"" + relationship_namespace +
            R"("><sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>)"},
       {"xl/worksheets/sheet1.xml",
        "<worksheet" + main_namespace +
            R"(><dimension ref="A1"/><sheetFormatPr baseColWidth="16" defaultRowHeight="15"/><sheetData/></worksheet>)"},
       {"xl/styles.xml",
        "<styleSheet" + main_namespace +
            R"(><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>)"
            R"(<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>)"
            R"(<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>)"
            R"(<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>)"
            R"(<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>)"}});
}

}  // namespace cellfill

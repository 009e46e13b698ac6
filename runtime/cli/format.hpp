#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "runtime/cli/command_line.hpp"
#include "runtime/view/filters.hpp"
#include "runtime/view/template.hpp"

// --format and --filter, as Docker's verbs take them. A template is checked as the line is parsed.
namespace hutch::cli {

/// One line of a listing.
// NOLINTNEXTLINE(bugprone-exception-escape): making a null Json cannot throw.
struct ListRow {
  /// An object with the fields that Docker's listing has.
  Json fields;
  /// For `.Label "NAME"`.
  view::Labels labels{};
};

/// The --format of a verb that lists: "table", "table TEMPLATE", "json" or a template for each row.
class ListFormat {
 public:
  /// The headings that are not just their field's words in capitals, as "CREATED AT" is.
  using Headings = std::map<std::string, std::string>;

  /// `columns` is the template of the default table, as in "{{.ID}}\t{{.Name}}".
  ListFormat(CommandLine& line, std::string columns, Headings headings = {});
  ListFormat(const ListFormat&) = delete;
  ListFormat& operator=(const ListFormat&) = delete;
  ~ListFormat() = default;

  /// False for a bare "table" too, which asks for the default.
  [[nodiscard]] bool given() const { return custom_.has_value(); }
  /// Whether the template may use a field, for one that takes long to compute.
  [[nodiscard]] bool mentions(const std::string& field) const;
  void add_column(const std::string& column) { columns_ += "\t" + column; }
  /// Prints the default table, unless a format was given.
  void print(const std::vector<ListRow>& rows) const;

 private:
  void set(const std::string& format);
  [[nodiscard]] std::string heading_of(const std::string& field) const;

  std::string columns_;
  Headings headings_;
  std::string text_;
  std::optional<view::Template> custom_;
  bool is_table_ = true;
};

/// For -q: prints the "ID" of each row.
void print_ids(const std::vector<ListRow>& rows);

/// The --format of a verb that shows whole objects: "json" or a template for each.
class InspectFormat {
 public:
  explicit InspectFormat(CommandLine& line, const std::string& names = "-f,--format");
  InspectFormat(const InspectFormat&) = delete;
  InspectFormat& operator=(const InspectFormat&) = delete;
  ~InspectFormat() = default;

  [[nodiscard]] bool given() const { return custom_.has_value(); }
  /// Prints one line. The format must have been given.
  void print(const Json& object) const;
  /// Prints what `find` returns for each operand: as an indented array, unless a format was given.
  /// Goes on after a failure, and returns the exit status.
  int print_each(const Words& operands,
                 const std::function<Json(const std::string& operand)>& find) const;

 private:
  std::optional<view::Template> custom_;
  bool is_json_ = false;
};

void declare_filters(CommandLine& line, view::Filters& filters,
                     const std::string& names = "-f,--filter");

}  // namespace hutch::cli

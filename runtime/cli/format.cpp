#include "runtime/cli/format.hpp"

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"

namespace hutch::cli {
namespace {

constexpr std::string_view json_template = "{{json .}}";

/// A shell passes "\t" on as two characters.
std::string with_tabs_and_newlines(std::string_view format) {
  std::string text;
  for (; !format.empty(); format.remove_prefix(1)) {
    if (format.starts_with("\\t") || format.starts_with("\\n")) {
      format.remove_prefix(1);
      text += format.front() == 't' ? '\t' : '\n';
    } else {
      text += format.front();
    }
  }
  return text;
}

/// No text from an image or a sandbox may start a row or a column of its own.
std::string render_row(const view::Template& format, const ListRow& row) {
  std::optional<Json> escaped;
  for (const auto& [name, field] : row.fields.get_ref<const Json::object_t&>()) {
    if (const auto* text = field.get_ptr<const std::string*>();
        text != nullptr && printable(*text) != *text) {
      (escaped ? *escaped : escaped.emplace(row.fields))[name] = printable(*text);
    }
  }
  return format.render(escaped ? *escaped : row.fields, [&](const std::string& name) {
    const auto found = row.labels.find(name);
    return found != row.labels.end() ? printable(found->second) : "";
  });
}

}  // namespace

ListFormat::ListFormat(CommandLine& line, std::string columns, Headings headings)
    : columns_(std::move(columns)), headings_(std::move(headings)) {
  line.option(
      "--format", "TEMPLATE", [this](const std::string& format) { set(format); },
      "A Go template for each row, 'table TEMPLATE' or json");
}

void ListFormat::set(const std::string& format) {
  constexpr std::string_view table = "table";
  is_table_ = format.empty() || format.starts_with(table);
  std::string_view text = format == "json" ? json_template : format;
  text.remove_prefix(format.starts_with(table) ? table.size() : 0);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  text_ = with_tabs_and_newlines(text.substr(0, text.find_last_not_of(' ') + 1));
  custom_ = is_table_ && text_.empty() ? std::nullopt : std::optional(view::Template(text_));
}

bool ListFormat::mentions(const std::string& field) const {
  return text_.find("." + field) != std::string::npos;
}

std::string ListFormat::heading_of(const std::string& field) const {
  if (const auto found = headings_.find(field); found != headings_.end()) {
    return found->second;
  }
  std::string words;
  for (const char letter : field) {
    const bool starts_word = letter <= 'Z' && !words.empty() && words.back() >= 'a';
    words.append(starts_word ? " " : "").push_back(letter);
  }
  return to_upper(words);
}

void ListFormat::print(const std::vector<ListRow>& rows) const {
  const view::Template format = custom_ ? *custom_ : view::Template(columns_);
  std::vector<std::string> lines(rows.size());
  for_each_in_parallel(rows.size(),
                       [&](std::size_t index) { lines[index] = render_row(format, rows[index]); });
  std::string text = lines.empty() ? "" : join(lines, "\n") + '\n';
  if (!is_table_) {
    return cli::print(text);
  }
  text =
      format.render_headings([this](const auto& field) { return heading_of(field); }) + '\n' + text;
  text.pop_back();
  std::vector<Row> table;
  for (const std::string_view row : split(text, '\n')) {
    const std::vector<std::string_view> cells = split(row, '\t');
    table.emplace_back(cells.begin(), cells.end());
  }
  constexpr std::size_t dockers_narrowest_column = 10;
  print_table(std::move(table), dockers_narrowest_column);
}

void print_ids(const std::vector<ListRow>& rows) {
  std::string text;
  for (const ListRow& row : rows) {
    text += row.fields.at("ID").get<std::string>() + '\n';
  }
  print(text);
}

InspectFormat::InspectFormat(CommandLine& line, const std::string& names) {
  const auto set = [this](const std::string& format) {
    is_json_ = format == "json";
    custom_ = format.empty() ? std::nullopt
                             : std::optional(view::Template(is_json_ ? json_template : format));
  };
  line.option(names, "TEMPLATE", set, "A Go template, or json");
}

void InspectFormat::print(const Json& object) const {
  print_line(custom_.value().render(object));
}

int InspectFormat::print_each(const Words& operands,
                              const std::function<Json(const std::string& operand)>& find) const {
  const bool as_array = !given() || is_json_;
  Json objects = Json::array();
  const int status = for_each_operand(operands, [&](const std::string& operand) {
    as_array ? objects.push_back(find(operand)) : print(find(operand));
  });
  if (as_array) {
    constexpr int dockers_indent = 4;
    is_json_ ? print(objects) : print_json(objects, dockers_indent);
  }
  return status;
}

void declare_filters(CommandLine& line, view::Filters& filters, const std::string& names) {
  line.option(
      names, "KEY=VALUE", [&filters](const std::string& text) { filters.add(text); },
      "Choose by " + join(filters.keys(), ", "));
}

}  // namespace hutch::cli

#include "runtime/view/template.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/view/template_functions.hpp"
#include "runtime/view/template_tree.hpp"
#include "runtime/view/template_value.hpp"

namespace hutch::view {
namespace {

/// About as many bytes as it takes to hold or to print.
std::size_t weight_of(const Json& value) {
  if (!value.is_structured()) {
    return value.is_string() ? value.get_ref<const std::string&>().size() : 0;
  }
  std::size_t weight = 0;
  for (const Json& member : value) {
    weight += sizeof member + weight_of(member);
  }
  return weight;
}

/// `.Label "com.example.build-id"` has the heading "build id".
std::string heading_of_label(const std::string& name) {
  std::string heading = name.substr(name.rfind('.') + 1);
  std::ranges::replace(heading, '-', ' ');
  std::ranges::replace(heading, '_', ' ');
  return heading;
}

class Rendering {
 public:
  Rendering(const TemplateTree& tree, const Json& data, Template::Lookup label,
            Template::Lookup heading = {})
      : tree_(tree),
        data_(data),
        label_(std::move(label)),
        heading_(std::move(heading)),
        slots_(tree.slots) {}

  void run() {
    slots_[0] = Value::refer_to(data_);
    try {
      run_nodes(tree_.nodes, Value::refer_to(data_));
    } catch (const Error& error) {
      throw with_context(fmt::format("the template, at {{{{{}}}}}", printable(action_)), error);
    }
  }

  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  enum class Flow { go_on, break_loop, continue_loop };

  void spend(std::size_t bytes = 0) {
    if (++steps_ > Template::max_steps) {
      fail(ErrorCode::invalid_argument, "it takes more than the limit of {} steps",
           Template::max_steps);
    }
    if ((bytes_ += bytes) > Template::max_bytes) {
      fail(ErrorCode::invalid_argument, "it handles more than the limit of {} of text",
           format_size(Template::max_bytes));
    }
  }

  void write(std::string_view text) {
    spend(text.size());
    output_ += text;
  }

  void write_escaped(std::string_view text) {
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of("\t\n"), text.size());
      write(printable(text.substr(0, end)).append(text.substr(end, 1)));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
  }

  Flow run_nodes(const std::vector<Node>& nodes, const Value& dot) {
    for (const Node& node : nodes) {
      if (const Flow flow = run_node(node, dot); flow != Flow::go_on) {
        return flow;
      }
    }
    return Flow::go_on;
  }

  Flow run_node(const Node& node, const Value& dot) {
    if (node.kind == Node::Kind::text) {
      write(node.text);
      return Flow::go_on;
    }
    if (node.kind == Node::Kind::break_loop || node.kind == Node::Kind::continue_loop) {
      return node.kind == Node::Kind::break_loop ? Flow::break_loop : Flow::continue_loop;
    }
    action_ = node.text;
    const Value value = evaluate(node.pipeline, dot);
    if (node.kind == Node::Kind::range_block) {
      return run_range(node, value) ? Flow::go_on : run_nodes(node.otherwise, dot);
    }
    if (node.kind != Node::Kind::action) {
      return value.is_true()
                 ? run_nodes(node.body, node.kind == Node::Kind::with_block ? value : dot)
                 : run_nodes(node.otherwise, dot);
    }
    if (node.pipeline.variables.empty()) {
      write_escaped(value.is_missing() ? "<no value>" : value.print());
    }
    return Flow::go_on;
  }

  /// Returns false if the loop is to end.
  bool run_iteration(const Node& node, const Value& key, const Value& element) {
    spend();
    if (const auto& variables = node.pipeline.variables; !variables.empty()) {
      slots_[variables.front()] = key;
      slots_[variables.back()] = element;
    }
    return run_nodes(node.body, element) != Flow::break_loop;
  }

  /// Returns false if there was nothing to range over.
  bool run_range(const Node& node, const Value& value) {
    const Json& json = value.json();
    std::int64_t index = 0;
    if (json.is_number_integer()) {
      while (index < value.integer() && run_iteration(node, Value(index), Value(index))) {
        ++index;
      }
      return value.integer() > 0;
    }
    if (!json.is_structured() && !json.is_null()) {
      fail(ErrorCode::invalid_argument, "cannot range over {}", json.type_name());
    }
    for (auto member = json.begin(); member != json.end(); ++member) {
      const std::string name = json.is_object() ? member.key() : "";
      if (!run_iteration(node, json.is_object() ? Value(name) : Value(index++),
                         value.part(*member, name))) {
        break;
      }
    }
    return !json.empty();
  }

  Value evaluate(const Pipeline& pipeline, const Value& dot) {
    std::optional<Value> result;
    for (const Command& command : pipeline.commands) {
      result = evaluate(command.front(), std::span(command).subspan(1), result, dot);
    }
    for (const std::size_t slot : pipeline.variables) {
      slots_[slot] = *result;
    }
    return *result;
  }

  /// What is `piped` in is the last argument.
  Value evaluate(const Term& term, std::span<const Term> rest, const std::optional<Value>& piped,
                 const Value& dot) {
    spend();
    std::vector<Value> arguments;
    for (const Term& argument : rest) {
      arguments.push_back(evaluate(argument, {}, {}, dot));
      if (term.function == (arguments.back().is_true() ? "or" : "and")) {
        return arguments.back();
      }
    }
    if (piped) {
      arguments.push_back(*piped);
    }
    if (term.kind == Term::Kind::function) {
      return call(term.function, arguments);
    }
    if (label_ && arguments.size() == 1 && term.fields == std::vector<std::string>{"Label"}) {
      return Value(label_(arguments[0].text()));
    }
    if (!arguments.empty()) {
      fail(ErrorCode::invalid_argument, "only a function takes arguments");
    }
    return follow_fields(start_of(term, dot), term.fields);
  }

  Value call(const std::string& function, const std::vector<Value>& arguments) {
    if (heading_ && !arguments.empty() && spares_headings(function)) {
      return arguments.front();
    }
    // These do no more work for a large argument, and their results hold no new text.
    const bool only_selects =
        function == "index" || function == "len" || function == "and" || function == "or";
    for (const Value& argument : arguments) {
      spend(only_selects ? 0 : weight_of(argument.json()));
    }
    Value result = call_function(function, arguments);
    spend(only_selects ? 0 : weight_of(result.json()));
    return result;
  }

  Value start_of(const Term& term, const Value& dot) {
    switch (term.kind) {
      case Term::Kind::constant:
        return Value::refer_to(term.constant);
      case Term::Kind::variable:
        return slots_[term.slot];
      case Term::Kind::pipeline:
        return evaluate(term.pipeline, dot);
      default:
        return dot;
    }
  }

  Value follow_fields(Value value, const std::vector<std::string>& fields) {
    if (heading_ && !fields.empty() && &value.json() == &data_) {
      return Value(heading_(fields.back()));
    }
    for (const std::string& name : fields) {
      spend();
      value = value.field(name);
    }
    return value;
  }

  const TemplateTree& tree_;
  const Json& data_;
  Template::Lookup label_;
  Template::Lookup heading_;
  std::vector<Value> slots_;
  std::string_view action_;
  std::string output_;
  std::size_t steps_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Template::Template(std::string_view text)
    : tree_(std::make_shared<const TemplateTree>(parse_template(text))) {}

std::string Template::render(const Json& data, const Lookup& label) const {
  Rendering rendering(*tree_, data, label);
  rendering.run();
  return rendering.output();
}

std::string Template::render_headings(const Lookup& heading) const {
  const Json no_data;
  Rendering rendering(*tree_, no_data, heading_of_label, heading);
  try {
    rendering.run();
  } catch (const Error&) {
    // What suits a field need not suit its heading. As in Docker, the line then ends early.
  }
  return rendering.output();
}

std::string compact_json(const Json& value) {
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  // JSON lets DEL and the C1 controls through, unless all but ASCII is escaped.
  return printable(text) == text ? text : value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace hutch::view

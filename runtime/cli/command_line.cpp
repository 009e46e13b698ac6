#include "runtime/cli/command_line.hpp"

#include <algorithm>
#include <set>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/suggestion.hpp"
#include "runtime/cli/unsupported.hpp"

namespace hutch::cli {
namespace {

/// Lists options as Docker does, and leaves the operands to the verb.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string usage) : usage_(std::move(usage)) { column_width(34); }

  std::string make_usage(const CLI::App* app, std::string /*name*/) const override {
    return fmt::format("\nUsage: {} [OPTIONS] {}\n", app->get_name(), usage_);
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }

 private:
  std::string usage_;
};

}  // namespace

struct CommandLine::Impl {
  CLI::App app;
  std::vector<std::string> arguments;
  GlobalOptions* global = nullptr;
  /// The verb's first name, as in "ps" for "hutch container ls".
  std::string verb;
  /// Of all its options, each with a comma before it.
  std::string option_names;
  /// Makes `parse` throw a Synopsis.
  bool describing = false;

  Impl(const std::string& name, const std::string& summary) : app(summary, name) {}

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorCode::invalid_argument, "{}; see '{} --help'", problem, app.get_name());
  }

  [[nodiscard]] Synopsis synopsis(const std::string& usage) const {
    Synopsis result{{}, usage, app.get_prefix_command(), app.get_footer()};
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group().empty()) {
        continue;
      }
      const std::string names = option->get_name(false, true);
      const std::vector<std::string_view> each = split(names, ',');
      result.options.push_back({{each.begin(), each.end()},
                                option->get_items_expected() == 0 ? "" : option->get_type_name(),
                                option->get_description()});
    }
    return result;
  }

  /// CLI11 takes as long to declare all of `run`'s options as the kernel takes to mount an image.
  /// So it is told only of those that some argument could be.
  [[nodiscard]] bool may_use(std::string_view names) const {
    const auto mentions = [&](const std::string& argument) {
      const auto could_be = [&](std::string_view name) {
        return name.starts_with("--") ? argument.starts_with(name)
                                      : argument.find(name.back()) != std::string::npos;
      };
      return argument.starts_with("--help") ||
             (argument.starts_with('-') && std::ranges::any_of(split(names, ','), could_be));
    };
    return describing || std::ranges::any_of(arguments, mentions);
  }

  void add_flag(const std::string& names, const std::function<void(bool)>& set, Help help) {
    option_names.append(",").append(names);
    if (may_use(names)) {
      app.add_flag_function(
          names, [set](std::int64_t count) { set(count > 0); }, help);
    }
  }

  [[nodiscard]] bool takes_value(const std::string& name) const {
    const CLI::Option* option = app.get_option_no_throw(name);
    return option != nullptr && option->get_items_expected() != 0;
  }

  [[nodiscard]] std::string long_name_of(const std::string& name) const {
    const CLI::Option* option = name.starts_with('-') ? app.get_option_no_throw(name) : nullptr;
    return option != nullptr ? option->get_name() : name;
  }

  /// The flags that the arguments may hold, and that the verb has not declared.
  [[nodiscard]] Words undeclared_flags() const {
    std::set<std::string> names;
    for (const std::string& argument : arguments) {
      const std::string_view before = cut(argument, '=').before;
      if (before.starts_with("--")) {
        names.emplace(before);
      } else if (before.starts_with('-')) {
        for (const char letter : before.substr(1)) {
          names.insert(std::string{'-', letter});
        }
      }
    }
    std::erase_if(names, [&](const std::string& name) {
      return (option_names + ",").find("," + name + ",") != std::string::npos;
    });
    return {names.begin(), names.end()};
  }

  /// CLI11 would give "--name=" the next argument for its value, and "-n=x" the value "=x". It
  /// takes "=false" only after a long name.
  void split_at_equals_signs() {
    for (std::size_t index = 0; index < arguments.size() && arguments[index] != "--"; ++index) {
      const std::string argument = arguments[index];
      const Cut parts = cut(argument, '=');
      if (!argument.starts_with('-') && app.get_prefix_command()) {
        return;
      }
      if (argument.starts_with('-') && takes_value(std::string(parts.before))) {
        arguments[index++] = parts.before;
        if (parts.after) {
          arguments.emplace(arguments.begin() + static_cast<std::ptrdiff_t>(index), *parts.after);
        }
      } else if (parts.after && parts.before.size() == 2) {
        arguments[index] =
            fmt::format("{}={}", long_name_of(std::string(parts.before)), *parts.after);
      }
    }
  }

  /// CLI11 hands back unknown flags and the "--" mark among the operands.
  [[nodiscard]] std::vector<std::string> operands() const {
    std::vector<std::string> operands;
    bool flags_ended = false;
    for (std::string& argument : app.remaining()) {
      if (!flags_ended && argument == "--") {
        flags_ended = true;
      } else if (!flags_ended && argument.size() > 1 && argument.starts_with('-')) {
        const std::string_view name = cut(argument, '=').before;
        refuse(
            fmt::format("unknown flag {}{}", quote(name), suggest(name, split(option_names, ','))));
      } else {
        flags_ended = flags_ended || app.get_prefix_command();
        operands.push_back(std::move(argument));
      }
    }
    return operands;
  }
};

CommandLine::CommandLine(const std::string& name, Help summary, std::vector<std::string> arguments,
                         GlobalOptions& global, std::string_view verb)
    : impl_(std::make_unique<Impl>(name, summary)) {
  impl_->verb = verb;
  impl_->option_names = ",--help";
  impl_->arguments = std::move(arguments);
  impl_->global = &global;
  impl_->app.allow_extras();
  impl_->app.set_help_flag("--help", "Show this help");
}

CommandLine::~CommandLine() = default;

Synopsis CommandLine::describe(int (*verb)(CommandLine&)) {
  GlobalOptions global;
  CommandLine line("hutch", "", {}, global);
  line.impl_->describing = true;
  try {
    verb(line);
  } catch (const Synopsis& synopsis) {
    return synopsis;
  }
  fail(ErrorCode::failed, "a verb did not parse its arguments");
}

Synopsis CommandLine::describe_global_options() {
  return describe([](CommandLine& line) {
    line.parse();
    return 0;
  });
}

void CommandLine::flag(Names names, bool& target, Help help) {
  impl_->add_flag(
      names, [&target](bool given) { target = given; }, help);
}

void CommandLine::flag(Names names, std::optional<bool>& target, Help help) {
  impl_->add_flag(
      names, [&target](bool given) { target = given; }, help);
}

void CommandLine::option(Names names, const std::string& value_name, Handler handler, Help help) {
  impl_->option_names.append(",").append(names);
  if (!impl_->may_use(names)) {
    return;
  }
  const auto handle_each = [handler = std::move(handler)](const CLI::results_t& values) {
    std::ranges::for_each(values, handler);
    return true;
  };
  impl_->app.add_option(names, CLI::callback_t(handle_each), help)
      ->type_name(value_name)
      ->take_all()
      ->group(help.empty() ? "" : "Options");
}

void CommandLine::option(Names names, const std::string& value_name, std::string& target,
                         Help help) {
  option(names, value_name, Handler([&target](const std::string& value) { target = value; }), help);
}

void CommandLine::option(Names names, const std::string& value_name,
                         std::optional<std::string>& target, Help help) {
  option(names, value_name, Handler([&target](const std::string& value) { target = value; }), help);
}

void CommandLine::option(Names names, const std::string& value_name,
                         std::vector<std::string>& target, Help help) {
  option(names, value_name,
         Handler([&target](const std::string& value) { target.push_back(value); }), help);
}

void CommandLine::declare_unsupported_flags() {
  for (const std::string& name : impl_->undeclared_flags()) {
    const UnsupportedFlag* known = find_unsupported_flag(impl_->verb, name);
    if (known != nullptr && known->takes_value()) {
      option(
          name, "VALUE", [=](const std::string& value) { known->check(name, value); }, "");
    } else if (known != nullptr) {
      impl_->add_flag(
          name, [=](bool given) { known->check(name, given ? "true" : "false"); }, "");
    }
  }
}

std::vector<std::string> CommandLine::parse(const std::string& usage, std::size_t least,
                                            std::size_t most) {
  option("--root", "DIR", global().root, "The store (default: $HUTCH_ROOT)");
  option("--image-store", "DIR", global().image_stores, "A further, read-only store of images");
  std::optional<bool> debug;
  flag("--debug", debug, "Log each stage of the work to stderr");
  if (impl_->describing) {
    throw impl_->synopsis(usage);
  }
  declare_unsupported_flags();
  impl_->app.formatter(std::make_shared<HelpFormatter>(usage));
  try {
    impl_->split_at_equals_signs();
    std::ranges::reverse(impl_->arguments);
    impl_->app.parse(impl_->arguments);
  } catch (const CLI::CallForHelp&) {
    print(impl_->app.help());
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    impl_->refuse(printable(error.what()));
  }

  if (debug) {
    set_debug_output(*debug ? standard_error : BorrowedFd());
  }
  std::vector<std::string> operands = impl_->operands();
  if (operands.size() < least) {
    impl_->refuse(fmt::format("expected {}", usage));
  }
  if (operands.size() > most) {
    impl_->refuse(fmt::format("unexpected argument {}", quote(operands[most])));
  }
  return operands;
}

std::vector<std::string> CommandLine::parse_until_command(const std::string& usage,
                                                          std::size_t least) {
  impl_->app.prefix_command();
  return parse(usage, least, any_number);
}

void CommandLine::refuse(std::string_view problem) const {
  impl_->refuse(problem);
}

void CommandLine::footer(const std::string& text) {
  impl_->app.footer(text);
}

void CommandLine::footer(std::function<std::string()> make_text) {
  impl_->app.footer(std::move(make_text));
}

GlobalOptions& CommandLine::global() const {
  return *impl_->global;
}

}  // namespace hutch::cli

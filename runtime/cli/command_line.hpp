#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::cli {

using Words = std::vector<std::string>;

/// Flags that every verb takes, before or after its name.
struct GlobalOptions {
  std::string root;
  std::vector<std::string> image_stores;
};

/// Thrown once the help that the user asked for has been printed.
struct HelpShown {};

/// What a verb takes, for man pages and completion.
struct Synopsis {
  struct Option {
    std::vector<std::string> names;
    /// Empty for a flag.
    std::string value_name;
    std::string help;
  };
  std::vector<Option> options;
  std::string operands;
  bool ends_in_command = false;
  std::string footer;
};

/// One verb's arguments. The verb declares what it takes, then calls `parse`. CLI11 does the work
/// behind this class, so that only one file pays for its header.
class CommandLine {
 public:
  using Names = const std::string&;  ///< "-d,--detach"
  using Help = const std::string&;
  using Handler = std::function<void(const std::string& value)>;

  /// `verb` says which of Docker's flags are refused by name, and is as in unsupported.hpp.
  CommandLine(const std::string& name, Help summary, std::vector<std::string> arguments,
              GlobalOptions& global, std::string_view verb = {});
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  /// Runs a verb only as far as its call of `parse`.
  static Synopsis describe(int (*verb)(CommandLine&));
  static Synopsis describe_global_options();

  /// Changes `target` only if the flag is given. `--flag=false` works too.
  void flag(Names names, bool& target, Help help);
  void flag(Names names, std::optional<bool>& target, Help help);

  /// `handler` sees each occurrence. With no `help`, the option is not listed.
  void option(Names names, const std::string& value_name, Handler handler, Help help);
  /// The last occurrence counts.
  void option(Names names, const std::string& value_name, std::string& target, Help help);
  void option(Names names, const std::string& value_name, std::optional<std::string>& target,
              Help help);
  /// Each occurrence is appended.
  void option(Names names, const std::string& value_name, std::vector<std::string>& target,
              Help help);

  /// Returns the operands, of which there must be between `least` and `most`. `usage` shows them
  /// in the help, as in "SOURCE DESTINATION".
  std::vector<std::string> parse(const std::string& usage = "", std::size_t least = 0,
                                 std::size_t most = 0);
  /// For verbs that end in a command: flags stop at the first operand.
  std::vector<std::string> parse_until_command(const std::string& usage, std::size_t least);

  /// Throws `problem`, and points to the verb's help.
  [[noreturn]] void refuse(std::string_view problem) const;
  /// Text for the end of the help.
  void footer(const std::string& text);
  /// The same, but the text is made only if the help is shown.
  void footer(std::function<std::string()> make_text);

  /// Complete once the line is parsed.
  [[nodiscard]] GlobalOptions& global() const;

  static constexpr std::size_t any_number = ~std::size_t{0};

 private:
  void declare_unsupported_flags();

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hutch::cli

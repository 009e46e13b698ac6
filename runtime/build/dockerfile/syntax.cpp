#include "runtime/build/dockerfile/syntax.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/reference.hpp"
#include "runtime/build/dockerfile/limits.hpp"

namespace hutch::dockerfile {
namespace {

struct Grammar {
  std::string_view keyword;
  std::string_view flags{};
  bool takes_heredocs = false;
};

constexpr auto grammars = std::to_array<Grammar>({
    {"ADD", "--checksum --chmod --chown --exclude --keep-git-dir --link --unpack", true},
    {"ARG"},
    {"CMD"},
    {"COPY", "--chmod --chown --exclude --from --link --parents", true},
    {"ENTRYPOINT"},
    {"ENV"},
    {"EXPOSE"},
    {"FROM", "--platform"},
    {"HEALTHCHECK", "--interval --retries --start-interval --start-period --timeout"},
    {"LABEL"},
    {"MAINTAINER"},
    {"ONBUILD"},
    {"RUN", "--device --mount --network --security", true},
    {"SHELL"},
    {"STOPSIGNAL"},
    {"USER"},
    {"VOLUME"},
    {"WORKDIR"},
});

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

class LineReader {
 public:
  explicit LineReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  /// That of the line that was taken last.
  [[nodiscard]] std::size_t number() const { return number_; }

  [[nodiscard]] std::string_view peek() const {
    const std::string_view line = cut(rest_, '\n').before;
    return line.substr(0, line.find_last_not_of('\r') + 1);
  }

  std::string_view take() {
    const std::string_view line = peek();
    rest_ = cut(rest_, '\n').after.value_or("");
    ++number_;
    return line;
  }

  /// Passes over comments and empty lines, and returns whether any line is left.
  bool find_code() {
    while (!at_end() && (trim(peek()).empty() || trim(peek()).starts_with('#'))) {
      take();
    }
    return !at_end();
  }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
};

/// Joins the next line with those that continue it.
std::string take_joined_line(LineReader& lines, char escape) {
  std::string joined;
  for (bool continues = true; continues && lines.find_code();) {
    const std::string_view line = lines.take();
    const std::size_t last = line.find_last_not_of(blanks);
    continues = line[last] == escape && (last == 0 || line[last - 1] != escape);
    joined += continues ? line.substr(0, last) : line;
  }
  check_text(joined);
  return std::string(trim(joined));
}

const Grammar& grammar_of(std::string_view keyword) {
  const auto* found = std::ranges::find(grammars, to_upper(keyword), &Grammar::keyword);
  if (found == grammars.end()) {
    // What follows an equals sign may be a secret.
    fail(ErrorCode::invalid_argument, "{} is not an instruction",
         quote(cut(keyword, '=').before.substr(0, 40)));
  }
  return *found;
}

Options take_flags(std::string_view& text, char escape) {
  Options flags;
  while (text.starts_with("--")) {
    const std::string flag = unquote(take_word(text, escape), escape);
    if (flag == "--") {
      break;
    }
    const Cut parts = cut(flag, '=');
    flags.add(parts.before, parts.after);
  }
  return flags;
}

Instruction split_instruction(std::string_view text, char escape) {
  Instruction instruction{.keyword = "", .text = std::string(text)};
  const Grammar& grammar = grammar_of(take_word(text, escape));
  instruction.keyword = grammar.keyword;
  in_context(grammar.keyword, [&] {
    instruction.flags = take_flags(text, escape);
    instruction.flags.allow_only(grammar.flags);
  });
  if (text.empty()) {
    fail(ErrorCode::invalid_argument, "{} needs an argument", grammar.keyword);
  }
  instruction.arguments = text;
  if (grammar.takes_heredocs && !try_parse_array(text)) {
    // The shell reads the arguments of RUN, so the `escape` directive does not apply to them.
    for (Token& token : split_tokens(text, grammar.keyword == "RUN" ? '\\' : escape)) {
      if (token.heredoc) {
        instruction.heredocs.push_back(std::move(*token.heredoc));
      }
    }
  }
  return instruction;
}

void take_body(LineReader& lines, Heredoc& heredoc) {
  std::string hint;
  while (!lines.at_end()) {
    const std::string_view line = lines.take();
    if (without_leading(line, heredoc.strips_tabs ? "\t" : "") == heredoc.name) {
      check_text(heredoc.body);
      return;
    }
    if (hint.empty() && trim(line) == heredoc.name) {
      hint = fmt::format("; line {} has blanks around that", lines.number());
    }
    heredoc.body.append(line).push_back('\n');
  }
  fail(ErrorCode::invalid_argument, "the here-document needs a last line that holds only {}{}",
       quote(heredoc.name), hint);
}

Instruction take_instruction(LineReader& lines, char escape) {
  Instruction instruction = split_instruction(take_joined_line(lines, escape), escape);
  if (instruction.keyword == "ONBUILD") {
    Instruction trigger = split_instruction(instruction.arguments, escape);
    require_trigger(trigger.keyword);
    instruction.heredocs = std::move(trigger.heredocs);
  }
  for (Heredoc& heredoc : instruction.heredocs) {
    take_body(lines, heredoc);
  }
  return instruction;
}

/// Every version of Docker's own front end is accepted, from any mirror.
void require_known_syntax(std::string_view value) {
  const std::optional<images::Reference> image =
      images::Reference::try_parse(take_word(value, '\\'));
  const std::string path = image ? "/" + image->repository : "";
  if (!path.ends_with("/docker/dockerfile") && !path.ends_with("/docker/dockerfile-upstream")) {
    fail(ErrorCode::unsupported,
         "the only syntax that Hutch reads is docker/dockerfile, and it runs no other front end");
  }
}

/// Returns false if `line` is not a parser directive, and so ends them.
bool apply_directive(std::string_view line, std::string_view location, std::set<std::string>& seen,
                     Document& document) {
  const Cut parts = cut(line, '=');
  const std::string name = line.starts_with('#') ? to_lower(trim(parts.before.substr(1))) : "";
  const std::string_view value = trim(parts.after.value_or(""));
  if (value.empty() || (name != "escape" && name != "syntax" && name != "check")) {
    return false;
  }
  if (!seen.insert(name).second) {
    fail(ErrorCode::invalid_argument, "the directive {} is given twice", name);
  }
  if (name == "syntax") {
    require_known_syntax(value);
  } else if (name == "escape") {
    if (value != "\\" && value != "`") {
      fail(ErrorCode::invalid_argument, "the escape character must be \\ or `");
    }
    document.escape = value.front();
  } else if (value.find("error=true") != std::string_view::npos) {
    document.warnings.push_back(
        fmt::format("{}: Hutch runs no build checks, so error=true has no effect", location));
  }
  return true;
}

void take_directives(LineReader& lines, std::string_view file, Document& document) {
  if (lines.peek().starts_with("#!")) {
    lines.take();
  }
  for (std::set<std::string> seen;; lines.take()) {
    const std::string location = locate(file, lines.number() + 1);
    if (!in_context(location, [&] {
          return apply_directive(trim(lines.peek()), location, seen, document);
        })) {
      return;
    }
  }
}

std::string decode_dockerfile(std::string_view bytes) {
  if (bytes.size() > limits::file_size) {
    fail(ErrorCode::invalid_argument, "it is larger than the limit of {}",
         format_size(limits::file_size));
  }
  std::string text = decode_saved_text(bytes);
  if (text.find('\n') == std::string::npos && trim(text).find('\r') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "its lines end in CR alone; save it with LF or CRLF");
  }
  return text;
}

}  // namespace

std::string Heredoc::content() const {
  std::string text;
  for (LineReader lines(body); !lines.at_end();) {
    text.append(without_leading(lines.take(), strips_tabs ? "\t" : "")).push_back('\n');
  }
  return text;
}

std::vector<Token> split_tokens(std::string_view arguments, char escape) {
  std::vector<Token> tokens;
  while (!arguments.empty()) {
    Token& token = tokens.emplace_back(Token{take_word(arguments, escape), std::nullopt});
    // A number before it is a file descriptor, which is the shell's business.
    std::string_view name = without_leading(token.text, "0123456789");
    if (!name.starts_with("<<") || name.find('<', 2) != std::string_view::npos) {
      continue;
    }
    const bool strips_tabs = name.starts_with("<<-");
    name.remove_prefix(strips_tabs ? 3 : 2);
    if (name.empty()) {
      name = take_word(arguments, escape);
    }
    if (!name.empty()) {
      token.heredoc = {.name = unquote(name, '\\'),
                       .strips_tabs = strips_tabs,
                       .expands = name.find_first_of("'\"") == std::string_view::npos};
    }
  }
  return tokens;
}

std::string Instruction::with_heredocs() const {
  std::string all = arguments;
  for (const Heredoc& heredoc : heredocs) {
    all.append("\n").append(heredoc.body).append(heredoc.name);
  }
  return all;
}

std::string locate(std::string_view file, std::size_t line) {
  return fmt::format("{}:{}", printable(file), line);
}

Document parse_dockerfile(std::string_view bytes, std::string_view file) {
  const std::string text = in_context(printable(file), [&] { return decode_dockerfile(bytes); });
  LineReader lines(text);
  Document document;
  take_directives(lines, file, document);
  while (lines.find_code()) {
    const std::size_t line = lines.number() + 1;
    in_context(locate(file, line), [&] {
      if (document.instructions.size() == limits::instructions) {
        fail(ErrorCode::invalid_argument, "there are more instructions than the limit of {}",
             limits::instructions);
      }
      document.instructions.emplace_back(take_instruction(lines, document.escape)).line = line;
    });
  }
  return document;
}

Instruction parse_instruction(std::string_view text) {
  LineReader lines(text);
  Instruction instruction = take_instruction(lines, '\\');
  if (lines.find_code()) {
    fail(ErrorCode::invalid_argument, "it holds more than one instruction");
  }
  return instruction;
}

void require_trigger(std::string_view keyword) {
  if (keyword == "ONBUILD" || keyword == "FROM" || keyword == "MAINTAINER") {
    fail(ErrorCode::invalid_argument, "ONBUILD cannot hold {}", keyword);
  }
}

}  // namespace hutch::dockerfile

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/build/dockerfile/options.hpp"

// Splits a Dockerfile into instructions. Nothing is expanded yet.
namespace hutch::dockerfile {

struct Heredoc {
  std::string name;
  /// For "<<-NAME".
  bool strips_tabs = false;
  /// No part of its name is in quotes.
  bool expands = true;
  /// Its lines as they are written, each with its newline.
  std::string body{};

  /// Returns the body without the tabs that it strips.
  [[nodiscard]] std::string content() const;
};

/// A word of an instruction, or a word such as "<<EOF".
struct Token {
  std::string_view text;
  /// It has no body yet.
  std::optional<Heredoc> heredoc;
};
std::vector<Token> split_tokens(std::string_view arguments, char escape);

struct Instruction {
  /// A known one, in upper case.
  std::string keyword;
  /// Only those that the keyword has. Their quotes are resolved.
  Options flags{};
  /// What follows the flags. It is never empty.
  std::string arguments{};
  /// All of the above as it is written, in one line.
  std::string text{};
  /// In the order in which `arguments` names them.
  std::vector<Heredoc> heredocs{};
  /// Where it starts, from 1.
  std::size_t line = 0;

  /// Returns `arguments`, followed by the lines of its here-documents.
  [[nodiscard]] std::string with_heredocs() const;
};

struct Document {
  std::vector<Instruction> instructions;
  char escape = '\\';
  std::vector<std::string> warnings;
};

/// Returns "FILE:LINE".
std::string locate(std::string_view file, std::size_t line);

/// `bytes` may be UTF-16, and its lines may end in CRLF. Errors start with `file` and a line.
Document parse_dockerfile(std::string_view bytes, std::string_view file);

/// Parses exactly one instruction, such as an ONBUILD trigger.
Instruction parse_instruction(std::string_view text);

/// Throws for an instruction that ONBUILD cannot hold.
void require_trigger(std::string_view keyword);

}  // namespace hutch::dockerfile

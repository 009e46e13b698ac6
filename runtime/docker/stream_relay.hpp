#pragma once

#include <string>
#include <string_view>

#include "hutch/process.hpp"
#include "runtime/cli/detach_keys.hpp"
#include "runtime/docker/routes.hpp"

// A command's streams in Docker's form. Unless they are raw, as a terminal's are, each piece of
// output has a header that names its stream and size.
namespace hutch::docker {

std::string_view stream_type(const Request& request, bool is_raw);
/// Appends a piece of output to `bytes`, as the client expects it.
void append_output(std::string& bytes, std::string_view data, bool is_stderr, bool is_raw);

/// Takes "h" and "w".
TerminalSize read_terminal_size(const Request& request);

/// An empty text means Docker's default. Only a terminal has such keys.
cli::DetachKeys read_detach_keys(const std::string& text, bool has_terminal);

struct RelayOptions {
  bool is_raw = false;
  bool has_terminal = false;
  /// The end of the client's input detaches it, and the command's input stays open.
  bool keeps_input_open = false;
  cli::DetachKeys detach_keys{};
};

/// Joins a command to a client. Returns when the command has ended and the client has all its
/// output, or when the client has detached or gone. The command runs on in those cases.
void relay_streams(const Process& process, const Response::RawStream& client, RelayOptions options);

}  // namespace hutch::docker

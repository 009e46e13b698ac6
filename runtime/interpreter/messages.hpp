#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "hutch/kernel.hpp"

// What clients and driver.py say to each other. A client writes lines of JSON. Each also begins
// with a line break, which ends whatever a killed client has left.
//
// The driver answers a cell with its id, which sets the answer off from the rest of an earlier one,
// and then with messages. Each is a line that has its kind and the sizes of its fields, followed by
// the fields. The driver shares a sandbox with the code, so nothing that it says is trusted.
namespace hutch::interpreter {

/// Empty code only makes sure that there is a kernel.
std::string cell_request(const std::string& id, const std::string& code);
/// Interrupts the cell, and kills the kernel if the cell does not end soon.
inline constexpr std::string_view cancel_request = "\nnull\n";
/// Interrupts the cell, and needs no turn. A driver that has no handler yet ignores this signal.
inline constexpr int interrupt_signal = SIGURG;

struct Begun {
  bool restarted = false;
};
struct Omitted {
  std::uint64_t bytes = 0;
  std::uint64_t values = 0;
};
struct Ended {
  CellResult::Status status = CellResult::Status::ok;
  std::string ending;
};
using Message = std::variant<Begun, CellOutput, Omitted, Ended>;

/// Reads the answer to one cell.
class AnswerReader {
 public:
  static constexpr std::size_t largest_message = 32 << 20;

  explicit AnswerReader(std::string id) : id_(std::move(id)) {}

  void add(std::string_view bytes);
  /// Returns `std::nullopt` if it needs more bytes. Throws if they are no message.
  std::optional<Message> next();

 private:
  /// Empty once it has been found.
  std::string id_;
  std::string buffer_;
  std::size_t used_ = 0;
};

}  // namespace hutch::interpreter

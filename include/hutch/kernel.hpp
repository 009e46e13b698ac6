#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/pending.hpp"
#include "hutch/result.hpp"

namespace hutch {

struct KernelOptions {
  /// The language or the name of one of the image's Jupyter kernels.
  std::string language = "python";
  /// Empty means the language.
  std::string name{};
  /// Where a new kernel starts. Empty means the sandbox's working directory.
  std::string cwd{};
};

/// One output of a cell. The kinds are those of Jupyter's notebooks.
struct CellOutput {
  enum class Kind { out, err, display, result, error };

  Kind kind = Kind::out;
  /// What was printed, the plain form of a value, or a traceback without its colours.
  std::string text{};
  /// The other forms of a value, by media type. Images are bytes, and not base64.
  std::map<std::string, std::string> data{};
  /// For an error, its class and its message.
  std::string error_name{};
  std::string error_value{};

  [[nodiscard]] bool is_printed() const { return kind == Kind::out || kind == Kind::err; }
  bool operator==(const CellOutput&) const = default;
};

constexpr const char* name_of(CellOutput::Kind kind) {
  constexpr std::array names = {"stdout", "stderr", "display", "result", "error"};
  return names.at(static_cast<std::size_t>(kind));
}

struct CellResult {
  enum class Status { ok, error, interrupted, timed_out, died };

  Status status = Status::ok;
  /// In order. Text that was printed to one stream without a break is one output.
  std::vector<CellOutput> outputs{};
  /// The kernel of the last cell had ended, so this one ran without its variables.
  bool restarted = false;
  /// If the kernel ended during the cell, this says how. The next cell gets a new one.
  std::string ending{};
  /// What the limits left out: bytes of text, and values or their forms.
  std::uint64_t omitted_bytes = 0;
  std::uint64_t omitted_values = 0;
};

constexpr const char* name_of(CellResult::Status status) {
  constexpr std::array names = {"ok", "error", "interrupted", "timed_out", "died"};
  return names.at(static_cast<std::size_t>(status));
}

struct CellOptions {
  /// After this long the cell is interrupted, and if it has not ended 5 seconds later, the kernel
  /// is killed. The wait for other cells counts, and the start of a new kernel does not.
  std::optional<std::chrono::milliseconds> timeout{};
  /// Told each output as it comes, on the thread that waits or polls.
  std::function<void(const CellOutput&)> on_output{};
  /// If the cell prints more than this, the result keeps the start and the end. The same limit
  /// applies to the text of each value.
  std::size_t output_limit = 1 << 20;
};

/// A code interpreter on a Jupyter kernel of the image. Any process can find it by its name. Every
/// method is thread-safe, and cells take turns.
class HUTCH_EXPORT Kernel {
 public:
  [[nodiscard]] const std::string& name() const noexcept;
  [[nodiscard]] const std::string& language() const noexcept;
  /// As `KernelOptions::cwd`.
  [[nodiscard]] const std::string& cwd() const noexcept;

  /// Starts a new kernel if the last has ended. A cell that fails is no error.
  Result<CellResult> run(const std::string& code, const CellOptions& options = {}) const;
  /// Dropping the result interrupts the cell.
  Result<Pending<CellResult>> begin_run(const std::string& code,
                                        const CellOptions& options = {}) const;
  /// Interrupts the running cell as Ctrl-C would. The variables survive.
  Result<void> interrupt() const;
  /// Replaces the kernel with a new one, which has no variables.
  Result<void> restart() const;
  /// Kills it with all that it started, and forgets its name.
  Result<void> remove() const;

 private:
  friend class Sandbox;
  struct Impl;
  explicit Kernel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch

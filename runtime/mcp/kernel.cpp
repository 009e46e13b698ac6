#include "runtime/mcp/kernel.hpp"

#include <array>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "runtime/mcp/bounded_text.hpp"
#include "runtime/mcp/call_queue.hpp"

namespace hutch::mcp {
namespace {

using namespace std::chrono_literals;

constexpr const char* driver_program =
#include "runtime/mcp/kernel.py.inc"
    ;

constexpr auto startup_timeout = 60s;
constexpr auto interrupt_timeout = 5s;
constexpr std::size_t max_images = 8;

/// Clients reject base64 without padding.
bool is_base64(std::string_view text) {
  return !text.empty() && text.size() % 4 == 0 && from_base64(text);
}

}  // namespace

/// One run of code.
struct Kernel::Cell {
  std::string unsent;
  Lines lines{max_image_size / 3 * 4};
  Excerpt output;
  Excerpt errors;
  std::vector<Image> images;
  /// This is set when the cell has ended.
  std::optional<bool> ok;

  void receive(const Lines::Line& line) {
    if (!line) {
      return output.append(
          fmt::format("[an image of over {} is left out]\n", format_size(max_image_size)));
    }
    const Json message = parse_json(*line);
    if (message.contains("ok")) {
      ok = message.at("ok").get<bool>();
    } else if (message.contains("text")) {
      output.append(message.at("text").get<std::string>());
    } else {
      add({message.at("type").get<std::string>(), message.at("image").get<std::string>()});
    }
  }

  void add(Image image) {
    if ((image.media_type != "image/png" && image.media_type != "image/jpeg") ||
        !is_base64(image.base64)) {
      output.append("[a broken image is left out]\n");
    } else if (images.size() == max_images) {
      output.append(fmt::format("[an image is left out, since {} are shown]\n", max_images));
    } else {
      images.push_back(std::move(image));
    }
  }
};

ToolResult Kernel::run(const std::string& code, std::chrono::seconds timeout,
                       const std::string& directory) {
  unwrap(sandbox_.claim_memory_changes());
  const bool lost =
      driver_ && wait_for(BorrowedFd(driver_->process.exit_descriptor()), POLLIN, 0ms);
  if (lost || !driver_) {
    in_context("cannot start an IPython kernel", [&] { start(directory); });
  }
  Cell cell{.unsent = Json(code).dump() + '\n'};
  if (lost) {
    cell.output.append("[the last kernel has ended, and its variables are lost]\n");
  }
  std::string problem;
  try {
    if (!run_cell(cell, timeout)) {
      problem = "timed out";
    }
  } catch (const std::exception&) {
    problem = current_error().message();
  }
  if (!cell.ok) {
    interrupt(cell);
    problem += driver_ ? ", and was interrupted" : "; the next call gets a new kernel";
  }
  ToolResult result{cell.output.text(), std::move(cell.images),
                    !problem.empty() || cell.ok != true};
  if (!problem.empty()) {
    result.add_note(problem);
  }
  return result;
}

void Kernel::start(const std::string& directory) {
  driver_ = Command::start(sandbox_, {"python3", "-c", driver_program, directory});
  // Run an empty cell, so that the startup time does not count against the caller's timeout.
  Cell first{.unsent = "\"\"\n"};
  try {
    if (!run_cell(first, startup_timeout)) {
      fail(ErrorCode::timed_out, "it did not answer in time");
    }
  } catch (const std::exception&) {
    driver_.reset();
    throw;
  }
}

bool Kernel::run_cell(Cell& cell, std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::array<pollfd, 3> streams = {
      {{driver_->in.get(), POLLOUT}, {driver_->out.get(), POLLIN}, {driver_->err.get(), POLLIN}}};
  auto& [in, out, err] = streams;
  while (!cell.ok && std::chrono::steady_clock::now() < deadline) {
    if (out.fd < 0 && err.fd < 0) {
      driver_.reset();
      fail(ErrorCode::failed, "the kernel is gone: {}",
           last_line(cell.errors.text()).value_or("it was killed"));
    }
    in.fd = cell.unsent.empty() ? -1 : in.fd;
    wait_for_any(streams, interrupt_latency);
    throw_if_interrupted();
    if (in.revents != 0) {
      cell.unsent.erase(0, send_some(driver_->in, cell.unsent));
    }
    collect(err, [&](std::string_view chunk) { cell.errors.append(chunk); });
    collect(out, [&](std::string_view chunk) {
      for (const Lines::Line& line : cell.lines.add(chunk)) {
        cell.receive(line);
      }
    });
  }
  return cell.ok.has_value();
}

void Kernel::interrupt(Cell& cell) {
  // This must finish even if the call was cancelled.
  const Uninterrupted uninterrupted;
  cell.unsent += "null\n";
  try {
    if (driver_ && !run_cell(cell, interrupt_timeout)) {
      driver_.reset();
    }
  } catch (const std::exception&) {
    driver_.reset();
  }
}

}  // namespace hutch::mcp

#include "base/excerpt.hpp"
#include "base/result.hpp"
#include "base/units.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

constexpr std::size_t max_images = 8;

/// Adds an output to `images` if it has a form that models can see. Returns what to say of it.
std::string show(const CellOutput& output, std::vector<Image>& images) {
  if (output.kind == CellOutput::Kind::out || output.kind == CellOutput::Kind::err) {
    return output.text;
  }
  for (const char* media_type : {"image/png", "image/jpeg"}) {
    const auto form = output.data.find(media_type);
    if (form == output.data.end()) {
      continue;
    }
    // A model's API refuses the whole conversation for one image that is not what it claims.
    if (image_type_of(form->second) != media_type) {
      return "[a broken image is left out]\n";
    }
    if (form->second.size() > max_image_size) {
      return fmt::format("[an image of over {} is left out]\n", format_size(max_image_size));
    }
    if (images.size() == max_images) {
      return fmt::format("[an image is left out, since {} are shown]\n", max_images);
    }
    images.push_back(Image::of(media_type, form->second));
    return "";
  }
  return output.text.ends_with('\n') ? output.text : output.text + '\n';
}

ToolResult present(const CellResult& cell) {
  ToolResult result{.failed = cell.status != CellResult::Status::ok};
  Excerpt text(max_text_size);
  if (cell.restarted) {
    text.append("[the last kernel has ended, and its variables are lost]\n");
  }
  for (const CellOutput& output : cell.outputs) {
    text.append(show(output, result.images));
  }
  result.text = text.text();
  if (cell.omitted_bytes != 0) {
    result.add_note(fmt::format("{} more bytes are left out", cell.omitted_bytes));
  }
  if (cell.omitted_values != 0) {
    result.add_note(fmt::format("{} displays are left out", cell.omitted_values));
  }
  if (cell.status == CellResult::Status::timed_out) {
    result.add_note(cell.ending.empty() ? "timed out, and was interrupted" : "timed out");
  }
  if (!cell.ending.empty()) {
    result.add_note(
        fmt::format("the kernel is gone: {}; the next call gets a new kernel", cell.ending));
  }
  return result;
}

ToolResult run_cell(const Context& context, const Arguments& given) {
  const Kernel kernel = in_context("cannot start an IPython kernel", [&] {
    return unwrap(context.sandbox.kernel(
        {.name = context.policy.prefix, .cwd = unwrap(context.shell().directory())}));
  });
  if (given.flag("restart")) {
    unwrap(kernel.restart());
  }
  return present(unwrap(kernel.run(given.text("code"), {.timeout = timeout_in(given)})));
}

}  // namespace

Tool ipython_tool(const Context& context) {
  return {"ipython",
          "Run code in an IPython kernel whose variables carry over to the next call. Returns what "
          "it prints, the value of its last expression, and the plots and images that it displays.",
          {{"code", "One cell of Python"},
           timeout_parameter(),
           {"restart", "First take a new kernel, which has no variables or imports", Flag{}}},
          [context](const Arguments& given) { return run_cell(context, given); }};
}

}  // namespace hutch::mcp

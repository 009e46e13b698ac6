#include "runtime/copy/tree.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/walker.hpp"

namespace hutch::copy {
namespace {

void fill_file(BorrowedFd from, BorrowedFd to, const Options& options) {
  options.content == Options::Content::one_version ? copy_one_version(from, to)
                                                   : copy_data(from, to);
}

}  // namespace

void check_depth(std::size_t depth, std::size_t max_depth) {
  if (depth > max_depth) {
    fail(ErrorCode::invalid_argument, "directories are nested more than {} deep", max_depth);
  }
}

void copy_entries(BorrowedFd from, BorrowedFd to, const Options& options) {
  Builder builder(to, options, [&](const Entry& entry, BorrowedFd file) {
    fill_file(entry.original->file, file, options);
  });
  Walker walker(options, [&](const Entry& entry) { builder.add(entry); });
  try {
    builder.add({Kind::directory, "."});
    walker.visit_children(from);
  } catch (const Error& error) {
    constexpr std::size_t longest_shown = 200;
    const std::string path = walker.path().substr(0, longest_shown);
    throw path.empty() ? error : with_context(fmt::format("copying {}", quote(path)), error);
  }
}

void copy_tree(BorrowedFd from, BorrowedFd to, const Options& options) {
  const Original top{.file = from, .status = status_of(from)};
  const Entry entry = describe(top, ".");
  if (entry.kind == Kind::directory) {
    copy_entries(from, to, options);
  } else if (entry.kind == Kind::file) {
    fill_file(from, to, options);
  } else {
    fail(ErrorCode::invalid_argument, "it is neither a regular file nor a directory");
  }
  set_metadata(to, entry, options);
}

}  // namespace hutch::copy

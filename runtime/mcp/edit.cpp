#include "runtime/mcp/edit.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/units.hpp"

namespace hutch::mcp {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// Unlike std::string_view::find, this takes linear time on any text.
std::size_t find_text(std::string_view text, std::string_view wanted, std::size_t from) {
  const void* found =
      ::memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : npos;
}

std::string with_lf(std::string_view text) {
  std::string result;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) {
      result += text.front();
    }
  }
  return result;
}

std::string with_crlf(std::string_view text) {
  std::string result;
  for (const char letter : with_lf(text)) {
    result += letter == '\n' ? std::string_view("\r\n") : std::string_view(&letter, 1);
  }
  return result;
}

/// Moves forward through a file. It takes positions in the searched text, where CRLF may be one LF.
class Cursor {
 public:
  Cursor(std::string_view file, bool crlf_is_one) : file_(file), crlf_is_one_(crlf_is_one) {}

  /// Returns the bytes that it has passed.
  std::string_view advance_to(std::size_t position) {
    const std::size_t start = offset_;
    for (; position_ < position; ++position_) {
      offset_ += crlf_is_one_ && file_.substr(offset_).starts_with("\r\n") ? 2 : 1;
    }
    return file_.substr(start, offset_ - start);
  }

  /// If the last line has no line ending, that of the line before it counts.
  bool is_in_crlf_line() {
    if (next_line_ <= offset_) {
      const std::size_t next = file_.find('\n', offset_);
      const std::size_t end = next != npos ? next : file_.rfind('\n');
      in_crlf_line_ = end != npos && file_.substr(0, end).ends_with('\r');
      next_line_ = next != npos ? next + 1 : npos;
    }
    return in_crlf_line_;
  }

 private:
  std::string_view file_;
  bool crlf_is_one_;
  std::size_t position_ = 0;
  std::size_t offset_ = 0;
  std::size_t next_line_ = 0;
  bool in_crlf_line_ = false;
};

/// An edit without the prefix and suffix that its two texts share. Those keep their line endings.
struct Change {
  /// These are offsets in `old_text`.
  std::size_t start = 0;
  std::size_t end = 0;
  std::string_view text;
};

Change without_context(std::string_view old_text, std::string_view new_text) {
  const std::size_t start = std::ranges::mismatch(old_text, new_text).in1 - old_text.begin();
  new_text.remove_prefix(start);
  while (old_text.size() > start && new_text.ends_with(old_text.back())) {
    old_text.remove_suffix(1);
    new_text.remove_suffix(1);
  }
  return {start, old_text.size(), new_text};
}

std::size_t find_first(std::string_view text, const Edit& edit) {
  if (edit.old_text.empty()) {
    fail(ErrorCode::invalid_argument, "old_text is empty; write_file makes a new file");
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorCode::invalid_argument, "it is UTF-16, which an edit in UTF-8 would spoil");
  }
  const std::size_t first = find_text(text, edit.old_text, 0);
  if (first == npos) {
    fail(ErrorCode::not_found, "old_text is not in it; it must match exactly, white space too");
  }
  if (!edit.replace_all && find_text(text, edit.old_text, first + 1) != npos) {
    fail(ErrorCode::conflict, "old_text is in it more than once; lengthen it, or set replace_all");
  }
  return first;
}

}  // namespace

Edited apply_edit(std::string_view content, const Edit& edit) {
  const bool is_literal = edit.old_text.find('\r') != npos;
  const std::string searched = is_literal ? std::string(content) : with_lf(content);
  const Change change = edit.new_text.find('\r') == npos
                            ? without_context(edit.old_text, edit.new_text)
                            : Change{0, edit.old_text.size(), edit.new_text};
  const std::string crlf_text = is_literal ? std::string(change.text) : with_crlf(change.text);

  Cursor cursor(content, !is_literal);
  Edited edited;
  for (std::size_t at = find_first(searched, edit); at != npos;
       at = find_text(searched, edit.old_text, at + edit.old_text.size())) {
    edited.content += cursor.advance_to(at + change.start);
    edited.content += cursor.is_in_crlf_line() ? std::string_view(crlf_text) : change.text;
    cursor.advance_to(at + change.end);
    ++edited.matches;
    if (edited.content.size() > max_file_size) {
      break;
    }
  }
  if (edited.content.append(cursor.advance_to(searched.size())).size() > max_file_size) {
    fail(ErrorCode::invalid_argument, "it would grow beyond {}", format_size(max_file_size));
  }
  return edited;
}

}  // namespace hutch::mcp

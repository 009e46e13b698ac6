#include "runtime/interpreter/kept_outputs.hpp"

#include <fmt/core.h>

#include "base/excerpt.hpp"

namespace hutch::interpreter {
namespace {

bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0) == 0x80;
}

std::size_t size_of(const CellOutput& value) {
  std::size_t size = value.text.size() + value.error_name.size() + value.error_value.size();
  for (const auto& [media_type, data] : value.data) {
    size += media_type.size() + data.size();
  }
  return size;
}

}  // namespace

void KeptOutputs::add(CellOutput output) {
  if (output.is_printed()) {
    add_printed(output.kind, output.text);
  } else {
    add_value(std::move(output));
  }
}

void KeptOutputs::add_printed(CellOutput::Kind kind, std::string_view text) {
  if (!gap_) {
    std::size_t room = head_.places.size() < most_runs ? text_limit_ / 2 - head_.bytes : 0;
    while (room > 0 && is_inside_character(text, room)) {
      --room;
    }
    extend(head_, kind, text.substr(0, room));
    if (text.size() <= room) {
      return;
    }
    text.remove_prefix(room);
    gap_ = outputs_.insert(outputs_.end(), CellOutput{kind});
  }
  extend(tail_, kind, text);
  trim_tail();
}

void KeptOutputs::extend(Part& part, CellOutput::Kind kind, std::string_view text) {
  if (text.empty()) {
    return;
  }
  if (part.places.empty() || std::next(part.places.back()) != outputs_.end() ||
      outputs_.back().kind != kind) {
    part.places.push_back(outputs_.insert(outputs_.end(), CellOutput{kind}));
  }
  outputs_.back().text += text;
  part.bytes += text.size();
}

void KeptOutputs::trim_tail() {
  const std::size_t limit = text_limit_ - head_.bytes;
  while (tail_.bytes > limit || tail_.places.size() > most_runs) {
    std::string& oldest = tail_.places.front()->text;
    std::size_t excess = tail_.places.size() > most_runs
                             ? oldest.size()
                             : std::min(tail_.bytes - limit, oldest.size());
    while (is_inside_character(oldest, excess)) {
      ++excess;
    }
    oldest.erase(0, excess);
    tail_.bytes -= excess;
    omitted_printed_ += excess;
    if (oldest.empty()) {
      outputs_.erase(tail_.places.front());
      tail_.places.pop_front();
    }
  }
}

void KeptOutputs::add_value(CellOutput value) {
  for (std::string* text : {&value.text, &value.error_name, &value.error_value}) {
    Excerpt excerpt(text_limit_);
    excerpt.append(*text);
    // A swap also gives up the memory of the longer text.
    excerpt.text().swap(*text);
    omitted_of_values_ += excerpt.omitted();
  }
  values_.bytes += size_of(value);
  values_.places.push_back(outputs_.insert(outputs_.end(), std::move(value)));
  while (values_.bytes > most_value_bytes || values_.places.size() > most_values) {
    values_.bytes -= size_of(*values_.places.front());
    outputs_.erase(values_.places.front());
    values_.places.pop_front();
    ++omitted_values_;
  }
}

void KeptOutputs::move_to(CellResult& result) && {
  if (gap_ && omitted_printed_ > 0) {
    (*gap_)->text = fmt::format("\n[{} bytes are left out]\n", omitted_printed_);
  }
  std::vector<CellOutput>& joined = result.outputs;
  for (CellOutput& output : outputs_) {
    if (output.is_printed() && !joined.empty() && joined.back().kind == output.kind) {
      joined.back().text += output.text;
    } else if (!output.is_printed() || !output.text.empty()) {
      joined.push_back(std::move(output));
    }
  }
  result.omitted_bytes += omitted_printed_ + omitted_of_values_;
  result.omitted_values += omitted_values_;
}

}  // namespace hutch::interpreter

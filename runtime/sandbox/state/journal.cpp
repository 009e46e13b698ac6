#include "runtime/sandbox/state/journal.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* journal_file = "events";
constexpr const char* older_journal_file = "events.1";

/// Labels may take megabytes, and one event must not push out all the others.
constexpr std::size_t most_attribute_bytes = 16 << 10;

std::string to_journal_line(const Event& event) {
  Json attributes = Json::object();
  std::size_t room = most_attribute_bytes;
  for (const auto& [name, value] : event.attributes) {
    const std::size_t size = name.size() + value.size();
    if (size <= room) {
      room -= size;
      attributes[name] = value;
    } else if (name == "name" || name == "image" || name == "exitCode") {
      attributes[name] = value;
    }
  }
  const Json entry = {{"time", now_in_nanoseconds()},
                      {"type", event.type},
                      {"action", event.action},
                      {"id", event.id},
                      {"attributes", std::move(attributes)}};
  // The first newline ends any line that a full disk has cut short.
  return fmt::format("\n{}\n", entry.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::optional<Event> try_parse_journal_line(std::string_view line) {
  try {
    const Json entry = parse_json(line);
    return Event{entry.at("type"), entry.at("action"), entry.at("id"), entry.at("attributes"),
                 from_nanoseconds(entry.at("time"))};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool is_named(BorrowedFd file, BorrowedFd store, const char* name) {
  const auto named = try_status_of(store, name);
  return named && named->st_ino == status_of(file).st_ino;
}

void rotate_journal(BorrowedFd store, BorrowedFd file) {
  // Two writers that both rotated would replace the full file with a nearly empty one.
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (::fcntl(file.get(), F_OFD_SETLK, &whole) == 0 && is_named(file, store, journal_file)) {
    check(::renameat(store.get(), journal_file, store.get(), older_journal_file), "rotate");
  }
}

}  // namespace

void record_event(const StoreDirectory& store, const Event& event) noexcept {
  try {
    Fd file = try_open_file(store.fd(), journal_file, O_WRONLY | O_APPEND);
    if (!file) {
      // A store that has just been reset must stay empty.
      if (!try_status_of(store.fd(), StoreDirectory::format_file)) {
        return;
      }
      file = open_file(store.fd(), journal_file, O_WRONLY | O_APPEND | O_CREAT, 0600);
    }
    write_all(file, to_journal_line(event));
    if (::lseek(file.get(), 0, SEEK_CUR) >= static_cast<off_t>(journal_file_limit)) {
      rotate_journal(store.fd(), file);
    }
  } catch (const std::exception&) {
    // The event is lost.
  }
}

void record_event(const StoreDirectory& store, const Record& sandbox, std::string_view action,
                  std::map<std::string, std::string> details) noexcept {
  details.emplace("name", sandbox.name);
  details.emplace("image", sandbox.settings.image);
  details.insert(sandbox.settings.labels.begin(), sandbox.settings.labels.end());
  details.insert(sandbox.image_config.labels.begin(), sandbox.image_config.labels.end());
  record_event(store, {"container", std::string(action), sandbox.id, std::move(details)});
}

void JournalCursor::read_new(const std::function<void(Event)>& sink) {
  const auto add = [this](Fd file) {
    const auto is_same = [&](const File& known) {
      return status_of(known.fd).st_ino == status_of(file).st_ino;
    };
    if (file && std::ranges::none_of(files_, is_same)) {
      files_.push_back({std::move(file)});
    }
  };
  // The newer file is opened first. If a rotation comes between, both are the same file.
  Fd current = try_open_file(store_, journal_file, O_RDONLY);
  add(try_open_file(store_, older_journal_file, O_RDONLY));
  add(std::move(current));
  for (File& file : files_) {
    file.pending += read_all(file.fd, default_file_limit);
    const std::vector<std::string_view> lines = split(file.pending, '\n');
    for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
      if (auto event = line.empty() ? std::nullopt : try_parse_journal_line(line)) {
        sink(std::move(*event));
      }
    }
    file.pending = std::string(lines.back());
  }
  while (files_.size() > 2) {
    files_.erase(files_.begin());
  }
}

}  // namespace hutch::sandbox

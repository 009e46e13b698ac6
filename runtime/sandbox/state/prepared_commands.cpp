#include "runtime/sandbox/state/prepared_commands.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* prepared_directory = "prepared";
constexpr std::size_t commands_remembered = 256;
constexpr std::size_t largest_prepared_request = 64 << 20;

bool is_command_id(std::string_view name) {
  return name.size() == id_length && is_lower_hex(name);
}

std::string status_file_of(const std::string& id) {
  return id + ".status";
}

std::optional<std::string> try_read_prepared(const Directory& sandbox, const std::string& name) {
  auto bytes = try_read_file(sandbox.fd(), fmt::format("{}/{}", prepared_directory, name),
                             largest_prepared_request);
  // These files are not synced, so a power cut may leave one empty.
  return bytes == "" ? std::nullopt : std::move(bytes);
}

}  // namespace

std::string PreparedCommands::add(const std::string& container_id, const protocol::Exec& request,
                                  const State& state) const {
  const Fd directory = ensure_directory(sandbox_.fd(), prepared_directory, 0700);
  forget_old_commands(directory, state);
  std::string id = container_id.substr(0, id_length / 2) + random_hex(id_length / 2);
  replace_file(directory, id, encode_message(request), Durability::cached);
  return id;
}

protocol::Exec PreparedCommands::read_request(const std::string& id) const {
  const auto bytes = is_command_id(id) ? try_read_prepared(sandbox_, id) : std::nullopt;
  if (!bytes) {
    fail(ErrorCode::not_found, "the sandbox has no prepared command {}", quote(id));
  }
  return decode_message<protocol::Exec>(*bytes);
}

std::optional<PreparedStatus> PreparedCommands::try_read_status(const std::string& id) const {
  const auto bytes = try_read_prepared(sandbox_, status_file_of(id));
  return bytes ? std::optional(decode_message<PreparedStatus>(*bytes)) : std::nullopt;
}

void PreparedCommands::write_status(const std::string& id, const PreparedStatus& status) const {
  replace_file(open_directory(sandbox_.fd(), prepared_directory), status_file_of(id),
               encode_message(status), Durability::cached);
}

void PreparedCommands::forget_old_commands(BorrowedFd directory, const State& state) const {
  std::vector<std::string> ids = list_directory(directory);
  std::erase_if(ids, [](const std::string& name) { return !is_command_id(name); });
  // Waiting for twice as many spreads the cost of this over many calls.
  if (ids.size() < 2 * commands_remembered) {
    return;
  }
  // A command that has just ended counts as new, since its client is about to ask how.
  std::vector<std::tuple<time_t, long, std::string>> by_age;
  for (std::string& id : ids) {
    const auto status = try_status_of(directory, status_file_of(id));
    if (const auto file = status ? status : try_status_of(directory, id)) {
      by_age.emplace_back(file->st_mtim.tv_sec, file->st_mtim.tv_nsec, std::move(id));
    }
  }
  std::ranges::sort(by_age, std::greater());
  for (const auto& entry :
       std::span(by_age).subspan(std::min(commands_remembered, by_age.size()))) {
    const std::string& id = std::get<std::string>(entry);
    if (const auto status = try_read_status(id); !status || !status->is_running(state)) {
      // In this order, a command that has run can never pass for one that has not.
      remove_file(directory, id);
      remove_file(directory, status_file_of(id));
    }
  }
}

}  // namespace hutch::sandbox

#include "runtime/sandbox/state/record.hpp"

#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace hutch::sandbox {

std::string new_container_id() {
  std::string id;
  while (id.find_first_of("abcdef") >= short_id_length) {
    id = random_hex(id_length);
  }
  return id;
}

void Record::require_intact() const {
  if (damaged) {
    fail(ErrorCode::failed,
         "the record of the sandbox {} is damaged; save what you need from its directory in the "
         "store, and remove it",
         id);
  }
}

void Record::keep_first_settings() {
  if (!first_settings) {
    first_settings = compared_part(settings);
  }
}

Record Record::with(const Change& change) const {
  require_intact();
  Record changed = *this;
  changed.keep_first_settings();
  if (change.limits) {
    changed.settings.limits = change_limits(settings.limits, *change.limits);
  }
  if (change.network) {
    change_egress(*change.network, changed.settings);
  }
  if (change.ttl) {
    check_time_limit(change.ttl->limit);
    changed.set_ttl(change.ttl->limit);
  }
  if (change.idle_timeout) {
    check_time_limit(change.idle_timeout->limit);
    changed.settings.session.idle_timeout = change.idle_timeout->limit;
  }
  changed.settings.service.restart = change.restart.value_or(settings.service.restart);
  return changed;
}

bool Record::should_be_removed(const State& last) const {
  const auto awaits_start = [&] {
    return last.status == Status::created ||
           (!last.restarted_in_boot.empty() && last.restarted_in_boot == current_boot_id());
  };
  return (settings.auto_remove && !awaits_start()) || unfinished || has_expired() ||
         (owner && owner->has_ended());
}

void Record::set_ttl(std::optional<std::chrono::milliseconds> ttl) {
  settings.session.ttl = ttl;
  expires_at.reset();
  if (ttl) {
    expires_at = now_in_nanoseconds() + std::chrono::nanoseconds(*ttl).count();
  }
}

}  // namespace hutch::sandbox

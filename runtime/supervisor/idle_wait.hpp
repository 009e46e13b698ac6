#pragma once

#include <list>

#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/supervisor/connection.hpp"

namespace hutch::sandbox {

/// Hands `asker` over to a child process, which watches the commands and answers.
void answer_when_idle(Connection& asker, protocol::WaitUntilIdle request,
                      const std::list<Connection>& connections, const Record& record,
                      const container::Container& container, container::Reaper& reaper);

}  // namespace hutch::sandbox

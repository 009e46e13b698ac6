#pragma once

namespace hutch {

/// Call this before parsing untrusted input. The host's root becomes `nobody`, all capabilities are
/// dropped permanently, and no other process of the user can read our memory.
void drop_privileges();

}  // namespace hutch

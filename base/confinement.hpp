#pragma once

#include <initializer_list>

#include "base/channel.hpp"
#include "base/fd.hpp"

// These confine helpers that parse untrusted input. The process has only the descriptors in `kept`,
// no variables, and a seccomp allow-list: it can start no program, and signal or trace no process.
// It dies with its parent. Call these while the process has one thread. If one throws, the process
// must end without reading its input.
namespace hutch {

/// Drops all capabilities, and forbids every call that takes a path. This needs no privilege.
void confine_parser(std::initializer_list<BorrowedFd> kept);

/// Like `confine_parser`, but also allows threads and IP connections. It can resolve no name.
void confine_network_client(std::initializer_list<BorrowedFd> kept);

/// Whether a writer keeps the capabilities to give files any owner, type and attribute.
enum class FileCapabilities { none, all };

/// Makes `directory` the root, which takes CAP_SYS_CHROOT. There, the process can open directories
/// and create files, but open no file that exists, since that could be a device. None of `kept`
/// may be a directory.
void confine_writer(Fd directory, FileCapabilities capabilities,
                    std::initializer_list<BorrowedFd> kept);

/// This also turns the debug log off, so the parent must log for this process.
void close_all_but(std::initializer_list<BorrowedFd> kept);

/// Like `Channel::receive`, but makes the text of an error safe to print.
Message receive_from_confined(const Channel& channel);

}  // namespace hutch

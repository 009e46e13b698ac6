#pragma once

#include <vector>

#include "base/fd.hpp"
#include "images/build_jobs.hpp"
#include "images/confined/launcher.hpp"
#include "images/jobs/jobs.hpp"
#include "images/jobs/progress.hpp"
#include "images/jobs/registry_jobs.hpp"
#include "images/layer/pack.hpp"
#include "images/store/finder.hpp"
#include "images/warnings.hpp"

// There is one function for each job in images/jobs/.
namespace hutch::images {

/// What every job works with. The store is locked against removals while it runs.
struct Context {
  const Finder& finder;
  const Launcher& launcher;
  Progress& progress;
  Warnings& warnings;
};

/// Adds what the user can do about an error, if there is something.
Error explained(const Error& error);
/// Takes the paths of a `CommitJob`.
Exclusions exclusions_of(const std::vector<std::string>& mount_points,
                         const std::vector<std::string>& left_out);

std::vector<NamedImage> load(const Context& context, const LoadJob& job, Fd input);
NamedImage import_rootfs(const Context& context, const ImportJob& job, BorrowedFd input);
NamedImage build_recipe(const Context& context, const PullJob& job);
NamedImage commit(const Context& context, const CommitJob& job);
NamedImage copy_image(const Context& context, const CopyJob& job);
void convert(const Context& context);
void save(const Context& context, const SaveJob& job, BorrowedFd output);
/// Returns the file that it filled.
Fd pack(const Context& context, const CommitJob& job, Fd file);
void flatten(const Context& context, const FlattenJob& job, Fd layer, BorrowedFd output);
void serve_build(const Context& context, const BuildJob& job, const Channel& caller);

NamedImage pull(const Context& context, const PullJob& job);
void push(const Context& context, const PushJob& job);
void find_remote(const Context& context, const FindRemoteJob& job);
void check_login(const Context& context, const CheckLoginJob& job);
void login(const Context& context, const LoginJob& job);
void logout(const Context& context, const LogoutJob& job);

}  // namespace hutch::images

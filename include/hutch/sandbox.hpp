#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/desktop.hpp"
#include "hutch/export.hpp"
#include "hutch/files.hpp"
#include "hutch/images.hpp"
#include "hutch/jobs.hpp"
#include "hutch/kernel.hpp"
#include "hutch/logs.hpp"
#include "hutch/network.hpp"
#include "hutch/pending.hpp"
#include "hutch/process.hpp"
#include "hutch/result.hpp"
#include "hutch/run.hpp"
#include "hutch/sessions.hpp"
#include "hutch/shell.hpp"
#include "hutch/state.hpp"

namespace hutch {

/// Told the number of bytes copied so far, on the thread that asked for the copy.
using CopyProgress = std::function<void(std::uint64_t bytes)>;

struct RemoveOptions {
  /// Stops a sandbox that is running. Otherwise that is a `conflict`.
  bool force = true;
  /// As for `Sandbox::stop`.
  std::optional<std::chrono::milliseconds> timeout{};
  /// Deletes its anonymous volumes too, unless another sandbox mounts them.
  bool volumes = true;
};

/// A handle to a sandbox, from a `SandboxFactory` or a `SandboxStore`. Every method is thread-safe,
/// and dropping the handle leaves the sandbox running. Once the sandbox is removed, calls fail with
/// `not_found`.
class HUTCH_EXPORT Sandbox {
 public:
  static constexpr std::size_t default_read_limit = 256 << 20;
  static constexpr std::chrono::milliseconds default_stats_interval{300};

  /// 64 hex digits.
  [[nodiscard]] const std::string& container_id() const noexcept;
  [[nodiscard]] const std::string& session_id() const noexcept;
  /// The absolute path of its store. With the container id, it lets another process find it.
  [[nodiscard]] const std::string& store_root() const noexcept;
  /// Whether the `run` or `create` of a factory that returned this handle made the sandbox.
  [[nodiscard]] bool is_new() const noexcept;
  /// For a caller who made the sandbox and no longer wants it. Kills and removes it, and returns
  /// true, unless a factory's `run`, `create` or `get` has found it since, in any process.
  Result<bool> discard() const;
  /// The host port that leads to `vnc_port` now. A port that was picked for the sandbox is gone
  /// while that is stopped.
  [[nodiscard]] std::optional<int> host_port() const noexcept;
  [[nodiscard]] const SandboxConfig::Labels& labels() const noexcept;
  [[nodiscard]] const SandboxConfig::Labels& annotations() const noexcept;
  /// The flags of `hutch run` that would give an image from elsewhere what its labels ask for.
  [[nodiscard]] std::vector<std::string> flags_for_unmet_requests() const;

  // These three never wait for another call's work.

  Result<SandboxStatus> status() const;
  Result<SandboxInfo> info() const;
  /// The JSON object that `hutch inspect` prints for it.
  Result<std::string> inspect() const;

  /// Takes two readings, `interval` apart, since a share of the CPU needs both.
  Result<SandboxStats> stats(std::chrono::milliseconds interval = default_stats_interval) const;
  /// Sorted by pid. Fails unless it is running or paused.
  Result<std::vector<ProcessInfo>> processes() const;
  /// The bytes that the files which it wrote take on the disk, without its mounts. This looks at
  /// each file.
  Result<std::uint64_t> size() const;
  /// What its own command wrote, in all its runs: the last 8 to 16 MiB.
  Result<std::string> logs(const LogOptions& options = {}) const;
  /// The same, a chunk at a time and with the streams told apart. It suits `follow`.
  Result<LogReader> open_logs(const LogOptions& options = {}) const;

  /// Runs its command, on its files as they are. Does nothing if it is running or paused.
  Result<void> start() const;
  /// The same, but returns that command. A sandbox that is running is a `conflict`.
  Result<Process> start_attached(const AttachOptions& options = {}) const;
  /// Joins the command that is running, from its next output on. Any number of callers may. The
  /// result has an input only if the config has `open_stdin`.
  ///
  /// With `on_waiting`, a sandbox that is not running is no error. That is called once no output
  /// can be missed, and this returns when anyone has started the sandbox.
  Result<Process> attach_streams(const AttachOptions& options = {},
                                 const std::function<void()>& on_waiting = {}) const;
  /// Sends `signal`, and kills what is left after `timeout`. Their defaults are the config's
  /// `stop_signal` and `stop_timeout`. Returns when it has stopped, and does nothing if it had.
  Result<void> stop(std::optional<std::chrono::milliseconds> timeout = {},
                    std::optional<int> signal = {}) const;
  /// Stops it as the host's shutdown does, so `unless-stopped` still starts it at the next boot.
  Result<void> shut_down() const;
  /// Stops and starts it. `auto_remove` does not apply in between. If another call stops it
  /// meanwhile, it stays stopped and this is a `conflict`.
  Result<void> restart(std::optional<std::chrono::milliseconds> timeout = {},
                       std::optional<int> signal = {}) const;
  /// Signals its command. SIGKILL ends every process, and returns when they have gone. After that
  /// or the stop signal, the restart policy does not run the command again.
  Result<void> kill(int signal = SIGKILL) const;
  /// Returns how its command ended, or fails with `timed_out`. As in Docker, a sandbox that was
  /// never started has the code 0. With `auto_remove`, the status outlives the sandbox only in the
  /// handle whose `start` or `restart` ran it.
  Result<ExitStatus> wait(std::optional<std::chrono::milliseconds> timeout = {}) const;
  /// As `wait`, for any condition. For those that are no end, the status is all zeros. If the
  /// health does not come, the error has the last check's output. `on_waiting` is called once no
  /// change can be missed.
  Result<ExitStatus> wait_until(WaitCondition condition,
                                std::optional<std::chrono::milliseconds> timeout = {},
                                const std::function<void()>& on_waiting = {}) const;
  /// Changes its session id, and returns a handle that has the new one. Other handles still work,
  /// and keep reporting the old one. A session with a workspace cannot be renamed.
  Result<Sandbox> rename(const std::string& session_id) const;
  /// Freezes every process.
  Result<void> pause() const;
  Result<void> unpause() const;
  /// Takes effect before it returns, and lasts across restarts. If any part is refused, nothing
  /// changes.
  Result<void> update(const SandboxUpdate& update) const;

  /// Returns as soon as the command has started. `argv[0]` is looked up in the sandbox's PATH.
  Result<Process> exec(const std::vector<std::string>& argv, const ExecOptions& options = {}) const;
  /// Runs a command in / to its end, and returns its stdout. If it fails, the last line of its
  /// stderr is the error.
  Result<std::string> check_output(const std::vector<std::string>& argv,
                                   const CheckOutputOptions& options = {}) const;
  /// For a copy that follows commands which nobody waits for: waits until each has ended, or only
  /// sleeps or listens. Fails with `timed_out` if one is still at work after `timeout`. Returns the
  /// pids of those that have not ended.
  Result<std::vector<int>> wait_until_idle(const IdleCondition& condition,
                                           std::chrono::milliseconds timeout) const;

  /// Runs a command to its end, and returns its status and output. A failed command is no error.
  Result<RunResult> run(const std::vector<std::string>& argv, const RunOptions& options = {}) const;
  /// Dropping the result kills the command, with all that it started.
  Result<Pending<RunResult>> begin_run(const std::vector<std::string>& argv,
                                       const RunOptions& options = {}) const;
  /// Finds the shell of this name, or starts it.
  Result<Shell> shell(const std::string& name = "default", const ShellOptions& options = {}) const;
  /// Sorted by name.
  Result<std::vector<Shell>> shells() const;

  /// Starts a command that outlives this program.
  Result<Job> spawn(const std::vector<std::string>& argv, const JobOptions& options = {}) const;
  Result<Job> job(const std::string& name) const;
  /// Oldest first, with those that have ended.
  Result<std::vector<Job>> jobs() const;

  /// Finds the kernel of this name, or starts it.
  Result<Kernel> kernel(const KernelOptions& options = {}) const;
  Result<std::vector<Kernel>> kernels() const;

  // A prepared command is described now, and run later by any process that has its id.

  /// Returns the id: 64 hex digits, of which the first 32 are those of the container id. The
  /// sandbox must be running. It remembers the last 256 commands, and all that still run.
  Result<std::string> prepare_exec(const std::vector<std::string>& argv,
                                   const ExecOptions& options = {}) const;
  /// Runs it, as `exec` does. A second start is a `conflict`.
  Result<Process> start_exec(const std::string& id, const StartExecOptions& options = {}) const;
  Result<ExecInfo> exec_info(const std::string& id) const;
  /// Does nothing unless it is running on a terminal.
  Result<void> resize_exec(const std::string& id, TerminalSize size) const;

  // In each call, a relative `container_path` starts at the sandbox's working directory.

  /// Copies a file or tree to `container_path/<its name>`, and creates that directory.
  Result<void> upload_file(const std::filesystem::path& host_path,
                           const std::string& container_path,
                           const CopyProgress& progress = {}) const;
  /// Copies a file or tree out. It lands under its own name if `host_path` is a directory or ends
  /// in a slash, and otherwise becomes `host_path`. Missing parents are created.
  Result<void> download_file(const std::string& container_path,
                             const std::filesystem::path& host_path,
                             const CopyProgress& progress = {}) const;

  /// Returns `std::nullopt` if nothing is there. A symlink is followed only before a slash.
  Result<std::optional<FileInfo>> stat(const std::string& container_path) const;
  /// The content of a regular file. One of more than `limit` bytes is an error, so that a sandbox
  /// cannot exhaust the caller's memory.
  Result<std::string> read_file(const std::string& container_path,
                                std::size_t limit = default_read_limit) const;
  /// At most `length` bytes of a regular file, from `offset` on.
  Result<std::string> read_file_range(const std::string& container_path, std::uint64_t offset,
                                      std::size_t length) const;
  /// The entries of a directory, sorted by name. More than `most_listed_files` are an error.
  Result<std::vector<FileInfo>> list_files(const std::string& container_path) const;
  /// Creates missing parents too. A directory that is there already is no error.
  Result<void> make_directory(const std::string& container_path) const;
  /// As rename(2), but it also moves between mounts, and creates missing parents. A `destination`
  /// that ends in a slash is the directory to move into.
  Result<void> move_file(const std::string& source, const std::string& destination) const;
  /// Deletes a file, a symlink or an empty directory, or with `recursive` a whole tree.
  Result<void> remove_file(const std::string& container_path, bool recursive = false) const;
  /// Gives the changes to a file or in a directory from now on, in batches. An empty batch is the
  /// end: the sandbox has stopped, or the directory has gone. The sandbox must be running or
  /// paused.
  Result<Pending<std::vector<FileEvent>>> watch(const std::string& container_path,
                                                bool recursive = false) const;
  /// Saves a file as an editor does: it follows links, and a file that exists keeps its owner, and
  /// its mode unless one is given. A new file has the mode 0644. Missing parents are created.
  Result<void> write_file(const std::string& container_path, std::string_view content,
                          std::optional<std::filesystem::perms> mode = {}) const;

  // These four follow the rules of `hutch cp`, where a relative `container_path` starts at /. With
  // `keep_owners` the copies have the source's uids and gids, except on the host of a caller who is
  // not root.

  Result<void> copy_in(const std::filesystem::path& host_path, const std::string& container_path,
                       bool follow_link = false, bool keep_owners = false) const;
  Result<void> copy_out(const std::string& container_path, const std::filesystem::path& host_path,
                        bool follow_link = false, bool keep_owners = false) const;
  /// Unpacks the tar that it reads from `descriptor` into a directory.
  Result<void> copy_tar_in(int descriptor, const std::string& container_path,
                           bool keep_owners = false) const;
  Result<void> copy_tar_in(int descriptor, const std::string& container_path,
                           const UnpackOptions& options) const;
  Result<void> copy_tar_out(const std::string& container_path, int descriptor,
                            bool follow_link = false) const;

  /// Fails unless it is running, paused or restarting.
  Result<std::vector<PublishedPort>> ports() const;
  /// The host port that leads to the sandbox's port `guest`: TCP's, or else UDP's.
  Result<int> port(int guest) const;
  /// Publishes the port `guest` until the sandbox stops, and returns the host's port. If it is
  /// published in such a place already, this returns that port.
  Result<int> publish(int guest, const PublishOptions& options = {}) const;
  /// Closes every port of the host that leads to `guest`, if any does, and resets the connections.
  Result<void> unpublish(int guest, bool udp = false) const;
  /// The TCP ports on which something inside the sandbox listens, in order.
  Result<std::vector<int>> listening_ports() const;
  /// Waits until something inside the sandbox listens on the TCP port `guest`.
  Result<void> wait_for_port(int guest, std::chrono::milliseconds timeout) const;

  /// Lasts across restarts. When it returns, the connections that it forbids have been cut. If a
  /// valid change of mode cannot be carried out or saved, the network is left closed.
  Result<void> change_network(const NetworkChange& change) const;
  /// What the sandbox has connected to or been refused, oldest first.
  Result<std::vector<NetworkEvent>> net_log() const;
  /// Passes on those events, and then each new one until the sandbox stops.
  Result<void> follow_net_log(const std::function<void(const NetworkEvent&)>& on_event) const;

  // For a desktop image, such as hutch:browser. These wait for a desktop that is still starting.

  /// Empty if the image is no desktop.
  [[nodiscard]] const std::string& vnc_password() const noexcept;
  /// A noVNC page that the host serves, with the password. Publishes the VNC port if need be.
  Result<std::string> view_url() const;
  /// Redirects to that page, but only for the calling user. It holds no password, so it can be a
  /// browser's argument, which every user of the host can read.
  Result<std::string> launch_url() const;
  /// The bytes of a PNG file.
  Result<std::string> screenshot(const ScreenshotOptions& options = {}) const;
  Result<ScreenPoint> cursor_position() const;
  Result<void> move_mouse(int x, int y) const;

  // In these three, `hold` names keys that are down meanwhile, such as "shift" or "ctrl+alt".

  /// A `count` of 2 is a double click, 3 a triple click, and 0 only moves the pointer.
  Result<void> click(int x, int y, MouseButton button = MouseButton::left, int count = 1,
                     const std::string& hold = "") const;
  /// Presses the button at the first point, moves through the others, and releases it at the last.
  Result<void> drag(const std::vector<ScreenPoint>& path, MouseButton button = MouseButton::left,
                    const std::string& hold = "") const;
  /// Turns the wheel at a pixel, by `dx` notches to the right and `dy` down. Both may be negative.
  Result<void> scroll(int x, int y, int dx, int dy, const std::string& hold = "") const;

  /// Where the pointer is. The button stays down until `mouse_up`.
  Result<void> mouse_down(MouseButton button = MouseButton::left) const;
  Result<void> mouse_up(MouseButton button = MouseButton::left) const;
  /// Presses a key for each character of UTF-8 text.
  Result<void> type(std::string_view text) const;
  /// Presses one key, such as "Return", or several at once, such as "ctrl+shift+t".
  Result<void> key(const std::string& chord) const;
  /// The keys stay down until `key_up`. They must be those of a US keyboard.
  Result<void> key_down(const std::string& chord) const;
  Result<void> key_up(const std::string& chord) const;
  /// The clipboard's text, in UTF-8. It is empty if that holds none.
  Result<std::string> clipboard() const;
  Result<void> set_clipboard(std::string_view text) const;

  /// Puts a copy of a file or tree in /mnt/agents/upload, and returns its path there.
  Result<std::string> attach(const std::filesystem::path& host_path) const;
  /// As `SessionStore::skills`. A sandbox without a workspace has none.
  Result<std::vector<SkillInfo>> skills() const;
  /// Makes the memory stores' histories name this session for what changes from now on. `exec` and
  /// copies do so by themselves; call it before giving more work to a command that is running.
  Result<void> claim_memory_changes() const;
  /// Keeps a regular file as the next version of the artifact `name`, by default the file's own.
  Result<Artifact> save_artifact(const std::string& container_path,
                                 const std::string& name = "") const;

  /// Starts a new session with this one's settings, files and workspace, as they are or as a
  /// snapshot has them. Processes are not copied, and published ports become free ones.
  Result<Sandbox> fork(const std::string& session_id,
                       const std::optional<std::string>& snapshot = {}) const;
  /// Keeps the files and the workspace under a name, for as long as the sandbox exists.
  Result<SnapshotInfo> create_snapshot(const std::string& name) const;
  Result<std::vector<SnapshotInfo>> snapshots() const;
  /// Goes back to a snapshot. If the sandbox is running, it is killed and started again.
  Result<void> restore_snapshot(const std::string& name) const;
  Result<void> remove_snapshot(const std::string& name) const;
  /// How the files and the workspace differ from a snapshot, or else from the image.
  Result<std::vector<FileChange>> diff(const std::optional<std::string>& snapshot = {}) const;

  /// Makes an image of its files, and returns the image's id.
  Result<std::string> commit(const CommitOptions& options = {}) const;

  /// Writes its root filesystem as a tar, without its mounts. If it is running and has a cgroup, it
  /// is paused while its own changes are read.
  Result<void> export_rootfs(const ArchiveFile& archive) const;

  /// Each counts from now. `std::nullopt` removes the limit.
  Result<void> set_ttl(std::optional<std::chrono::milliseconds> limit) const;
  Result<void> set_idle_timeout(std::optional<std::chrono::milliseconds> limit) const;

  /// Stops the sandbox, and deletes it.
  Result<void> remove(const RemoveOptions& options = {}) const;

 private:
  friend struct Core;
  struct Impl;
  explicit Sandbox(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hutch

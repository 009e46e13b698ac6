#include "netns/networks.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "netns/kernel/routing.hpp"

// A network exists exactly while its directory has `network_file`. A directory without one is what
// a killed creation or removal has left.
namespace hutch::netns {
namespace {

constexpr const char* networks_directory = "networks";
constexpr const char* network_file = "network.json";
/// Each member's supervisor holds a lock on the byte of this file that its address numbers.
constexpr const char* leases_file = "leases";
constexpr std::size_t network_id_length = 64;
constexpr std::size_t shortest_network_prefix = 12;

FileLock lock_briefly_held(BorrowedFd directory,
                           std::chrono::milliseconds timeout = network_lock_timeout) {
  auto lock = try_acquire_within(directory, FileLock::Mode::exclusive, timeout);
  if (!lock) {
    throw Error(ErrorCode::timed_out, "another process is keeping the network locked", EWOULDBLOCK);
  }
  return std::move(*lock);
}

struct flock lease_on(const Ip& address, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = address.number(), .l_len = 1};
}

bool is_leased(BorrowedFd leases, const Ip& address) {
  struct flock lease = lease_on(address, F_WRLCK);
  check(::fcntl(leases.get(), F_OFD_GETLK, &lease), "examine the members of a network");
  return lease.l_type != F_UNLCK;
}

void delete_network_remains(BorrowedFd parent, const std::string& id) {
  try {
    remove_tree(parent, id);
  } catch (const Error&) {
    // Another process is deleting them too, or the next creation will.
  }
}

/// The caller holds the parent's lock, so no creation is under way.
void delete_all_network_remains(BorrowedFd parent) {
  for (const std::string& id : list_directory(parent)) {
    if (!try_status_of(parent, fmt::format("{}/{}", id, network_file))) {
      delete_network_remains(parent, id);
    }
  }
}

/// Returns the subnets of `others`. Throws if one of them has the new network's name or addresses.
std::vector<IpRange> check_against(const std::vector<Network>& others, const Network& network) {
  std::vector<IpRange> taken;
  if (std::ranges::count(others, network.name, &Network::name) > 0) {
    fail(ErrorCode::conflict, "the network {} already exists", quote(network.name));
  }
  for (const Network& other : others) {
    if (other.subnet.empty()) {
      continue;
    }
    taken.push_back(IpRange::parse(other.subnet));
    if (!network.subnet.empty() && network.addresses().range.overlaps(taken.back())) {
      fail(ErrorCode::conflict, "the subnet {} overlaps {}, of the network {}", network.subnet,
           other.subnet, quote(other.name));
    }
  }
  return taken;
}

}  // namespace

Subnet Network::addresses() const {
  if (subnet.empty()) {
    fail(ErrorCode::failed, "the file of the network {} is damaged; remove the network", id);
  }
  return Subnet::parse(subnet, gateway, ip_range);
}

void check_network_name(std::string_view name) {
  constexpr std::size_t longest = 128;
  constexpr std::string_view punctuation = "_.-";
  const std::string letters = fmt::format("abcdefghijklmnopqrstuvwxyz0123456789{}", punctuation);
  if (name.empty() || name.size() > longest || name.find_first_of(punctuation) == 0 ||
      to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "the network name {} must be 1 to {} letters, digits, dots, hyphens and underscores, and "
         "begin with a letter or digit",
         quote(name.substr(0, longest)), longest);
  }
}

void fail_no_network(std::string_view name) {
  fail(ErrorCode::not_found, "there is no network {}; see 'hutch network ls'", quote(name));
}

bool is_about_busy_network(const Error& error) {
  return error.code() == ErrorCode::timed_out && error.error_number() == EWOULDBLOCK;
}

FileLock NetworkDirectory::lock(std::chrono::milliseconds timeout) const {
  FileLock held = lock_briefly_held(fd_, timeout);
  if (!try_status_of(fd_, network_file)) {
    fail(ErrorCode::not_found, "the network has been removed");
  }
  return held;
}

std::vector<Member> NetworkDirectory::members() const {
  const Fd leases = try_open_file(fd_, leases_file, O_RDONLY);
  std::map<std::uint32_t, Member> found;
  for (const std::string& name : leases ? list_directory(fd_) : std::vector<std::string>()) {
    const auto address = Ip::try_parse(name);
    if (const auto json =
            address && is_leased(leases, *address) ? try_read_file(fd_, name) : std::nullopt) {
      found.emplace(address->number(), decode_member(*json));
    }
  }
  std::vector<Member> ordered;
  ordered.reserve(found.size());
  for (auto& entry : found) {
    ordered.push_back(std::move(entry.second));
  }
  return ordered;
}

Fd NetworkDirectory::add(const Member& member) const {
  // In this order, the file of a killed member with the same address never seems to be alive.
  update(member);
  Fd leases = open_file(fd_, leases_file, O_RDWR | O_CREAT, 0600);
  struct flock lease = lease_on(Ip::parse(member.address), F_WRLCK);
  check(::fcntl(leases.get(), F_OFD_SETLK, &lease), "reserve the address {}", member.address);
  return leases;
}

void NetworkDirectory::update(const Member& member) const {
  replace_file(fd_, member.address, encode_member(member), Durability::cached);
}

void NetworkDirectory::remove(const Member& member, Fd lease) const noexcept {
  // A child that shares the descriptor must not keep the address. The file goes first, since a
  // newcomer may write one of the same name as soon as the address is free.
  struct flock all = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
  ::unlinkat(fd_.get(), member.address.c_str(), 0);
  ::fcntl(lease.get(), F_OFD_SETLK, &all);
}

Network Networks::create(Network network) const {
  check_network_name(network.name);
  if (network.subnet.empty() && !(network.gateway.empty() && network.ip_range.empty())) {
    fail(ErrorCode::invalid_argument, "a gateway or a range needs a subnet");
  }
  const Fd parent = ensure_directory(store_, networks_directory, 0700);
  const FileLock lock = lock_briefly_held(parent);
  delete_all_network_remains(parent);
  std::vector<IpRange> taken = check_against(list(), network);
  if (network.subnet.empty()) {
    // A member could not reach the host's neighbours if its own subnet hid them.
    std::ranges::copy(routed_ranges(), std::back_inserter(taken));
    network.subnet = choose_subnet(taken).text();
  }
  network.gateway = network.addresses().gateway.text();
  network.id = random_hex(network_id_length);
  network.created = now_in_nanoseconds();
  const std::string json = encode_network(network);
  if (json.size() > default_file_limit) {
    fail(ErrorCode::invalid_argument, "the labels take more than {}",
         format_size(default_file_limit));
  }
  try {
    replace_file(ensure_directory(parent, network.id, 0700), network_file, json,
                 Durability::synced);
    check(::fsync(parent.get()), "sync the store");
  } catch (const Error&) {
    delete_network_remains(parent, network.id);
    throw;
  }
  return network;
}

std::vector<Network> Networks::list() const {
  std::vector<Network> networks;
  const Fd parent = try_open_file(store_, networks_directory, O_RDONLY | O_DIRECTORY);
  for (const std::string& id : parent ? list_directory(parent) : std::vector<std::string>()) {
    if (auto network = try_read(id)) {
      networks.push_back(std::move(*network));
    }
  }
  std::ranges::sort(networks, {}, &Network::name);
  return networks;
}

Network Networks::find(const std::string& text) const {
  std::vector<Network> networks = list();
  if (const auto named = std::ranges::find(networks, text, &Network::name);
      named != networks.end()) {
    return std::move(*named);
  }
  std::erase_if(networks, [&](const Network& one) { return !one.id.starts_with(text); });
  if (text.size() < shortest_network_prefix || networks.size() != 1) {
    fail_no_network(text);
  }
  return std::move(networks.front());
}

std::optional<Network> Networks::try_read(const std::string& id) const {
  const auto json =
      try_read_file(store_, fmt::format("{}/{}/{}", networks_directory, id, network_file));
  if (!json) {
    return std::nullopt;
  }
  try {
    if (Network network = decode_network(*json); network.id == id) {
      return network;
    }
  } catch (const std::exception&) {
    // It stays listed, so that it can be removed.
  }
  return Network{.id = id, .name = "(damaged)"};
}

std::optional<NetworkDirectory> Networks::try_open(const std::string& id) const {
  Fd directory =
      try_open_file(store_, fmt::format("{}/{}", networks_directory, id), O_RDONLY | O_DIRECTORY);
  return directory ? std::optional(NetworkDirectory(std::move(directory))) : std::nullopt;
}

void Networks::remove(const Network& network) const {
  const auto directory = try_open(network.id);
  if (!directory) {
    fail_no_network(network.name);
  }
  const FileLock lock = directory->lock();
  if (const std::vector<Member> members = directory->members(); !members.empty()) {
    fail(ErrorCode::conflict,
         "the network {} has active endpoints, such as {}; stop or disconnect them first",
         quote(network.name), quote(members.front().sandbox_name));
  }
  remove_file(directory->fd_, network_file);
  delete_network_remains(open_directory(store_, networks_directory), network.id);
}

void Networks::clean_up() const {
  const Fd parent = ensure_directory(store_, networks_directory, 0700);
  const FileLock lock = lock_briefly_held(parent);
  delete_all_network_remains(parent);
}

}  // namespace hutch::netns

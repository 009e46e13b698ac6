#include "runtime/cgroup/devices.hpp"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <vector>

#include "base/debug.hpp"
#include "base/error.hpp"

namespace hutch::cgroup {
namespace {

using Program = std::vector<bpf_insn>;

constexpr std::string_view program_name = "hutch_devices";

enum Register : std::uint8_t { verdict, request, type, access, major, minor };

bpf_insn instruction(int code, Register target, std::int32_t value = 0) {
  bpf_insn result{.code = static_cast<std::uint8_t>(code), .imm = value};
  result.dst_reg = target & 0xf;
  return result;
}

bpf_insn load(Register target, std::size_t offset) {
  bpf_insn result = instruction(BPF_LDX | BPF_MEM | BPF_W, target);
  result.src_reg = request;
  result.off = static_cast<std::int16_t>(offset);
  return result;
}

void append_return(Program& program, bool allow) {
  program.push_back(instruction(BPF_ALU64 | BPF_MOV, verdict, allow ? 1 : 0));
  program.push_back(instruction(BPF_JMP | BPF_EXIT, verdict));
}

int access_bits(std::string_view letters) {
  const auto bit = [&](char letter, int value) {
    return letters.find(letter) != std::string_view::npos ? value : 0;
  };
  return bit('r', BPF_DEVCG_ACC_READ) | bit('w', BPF_DEVCG_ACC_WRITE) |
         bit('m', BPF_DEVCG_ACC_MKNOD);
}

bool differ_only_in_minor(const spec::DeviceRule& one, const spec::DeviceRule& other) {
  return one.minor && other.minor && one.type == other.type && one.major == other.major &&
         one.allow == other.allow && one.access == other.access;
}

/// `rules` differ only in their minor numbers, and share their code: the kernel takes microseconds
/// to check each instruction. `access` holds what no later rule has allowed. Each test that fails
/// jumps past the verdict, to the rules before these.
void append_rules(Program& program, std::span<const spec::DeviceRule> rules) {
  const spec::DeviceRule& rule = rules.front();
  std::vector<std::size_t> tests;
  const auto skip_unless_equal = [&](Register target, int value) {
    tests.push_back(program.size());
    program.push_back(instruction(BPF_JMP | BPF_JNE, target, value));
  };
  if (rule.type != 'a') {
    skip_unless_equal(type, rule.type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR);
  }
  if (rule.major) {
    skip_unless_equal(major, static_cast<int>(*rule.major));
  }
  for (std::size_t left = rules.size() - 1; left > 0; --left) {
    program.push_back(
        instruction(BPF_JMP | BPF_JEQ, minor, static_cast<int>(rules[left].minor.value_or(0))));
    program.back().off = static_cast<std::int16_t>(left);
  }
  if (rule.minor) {
    skip_unless_equal(minor, static_cast<int>(*rule.minor));
  }
  if (rule.allow) {
    program.push_back(instruction(BPF_ALU | BPF_AND, access, ~access_bits(rule.access)));
    skip_unless_equal(access, 0);
  } else {
    program.push_back(instruction(BPF_JMP | BPF_JSET, access, access_bits(rule.access)));
    program.back().off = 1;
    tests.push_back(program.size());
    program.push_back(instruction(BPF_JMP | BPF_JA, verdict));
  }
  append_return(program, rule.allow);
  for (const std::size_t test : tests) {
    program[test].off = static_cast<std::int16_t>(program.size() - test - 1);
  }
}

Program compile(std::span<const spec::DeviceRule> rules) {
  // `access_type` holds the kind of access above the kind of device.
  Program program = {load(type, offsetof(bpf_cgroup_dev_ctx, access_type)),
                     instruction(BPF_ALU | BPF_AND, type, 0xffff),
                     load(access, offsetof(bpf_cgroup_dev_ctx, access_type)),
                     instruction(BPF_ALU | BPF_RSH, access, 16),
                     load(major, offsetof(bpf_cgroup_dev_ctx, major)),
                     load(minor, offsetof(bpf_cgroup_dev_ctx, minor))};
  constexpr std::size_t most_sharing = 256;  // A jump has 16 bits.
  while (!rules.empty()) {
    std::size_t count = 1;
    while (count < std::min(rules.size(), most_sharing) &&
           differ_only_in_minor(rules.back(), rules[rules.size() - count - 1])) {
      ++count;
    }
    append_rules(program, rules.last(count));
    rules = rules.first(rules.size() - count);
  }
  append_return(program, false);
  return program;
}

/// The kernel wants every byte of the union that a command does not use to be zero.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

long bpf(bpf_cmd command, bpf_attr& attributes) {
  return ::syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

/// Returns an empty Fd if the program is not ours, or no longer exists.
Fd open_own_program(std::uint32_t id) {
  bpf_attr wanted = blank_attributes();
  wanted.prog_id = id;
  Fd program(bpf(BPF_PROG_GET_FD_BY_ID, wanted));
  bpf_prog_info info{};
  bpf_attr attributes = blank_attributes();
  attributes.info.bpf_fd = program.get();
  attributes.info.info_len = sizeof info;
  attributes.info.info = reinterpret_cast<std::uintptr_t>(&info);
  const bool ours =
      program && bpf(BPF_OBJ_GET_INFO_BY_FD, attributes) == 0 && program_name == info.name;
  return ours ? std::move(program) : Fd();
}

}  // namespace

void restrict_devices(BorrowedFd cgroup, std::span<const spec::DeviceRule> rules) {
  const Program program = compile(rules);
  bpf_attr source = blank_attributes();
  source.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  program_name.copy(source.prog_name, program_name.size());
  source.insns = reinterpret_cast<std::uintptr_t>(program.data());
  source.insn_cnt = static_cast<std::uint32_t>(program.size());
  source.license = reinterpret_cast<std::uintptr_t>("");
  const Fd loaded(check(bpf(BPF_PROG_LOAD, source), "load the device allow-list"));

  bpf_attr attachment = blank_attributes();
  attachment.target_fd = cgroup.get();
  attachment.attach_bpf_fd = loaded.get();
  attachment.attach_type = BPF_CGROUP_DEVICE;
  // A nested runtime can then add its own list, which narrows ours and never replaces it.
  attachment.attach_flags = BPF_F_ALLOW_MULTI;
  check(bpf(BPF_PROG_ATTACH, attachment), "attach the device allow-list");
  HUTCH_DEBUG("attached {} device rules to the cgroup", rules.size());
}

void remove_device_rules(BorrowedFd cgroup) {
  std::array<std::uint32_t, 64> ids{};  // The most that a cgroup can have.
  bpf_attr attributes = blank_attributes();
  attributes.query.target_fd = cgroup.get();
  attributes.query.attach_type = BPF_CGROUP_DEVICE;
  attributes.query.prog_ids = reinterpret_cast<std::uintptr_t>(ids.data());
  attributes.query.prog_cnt = ids.size();
  check(bpf(BPF_PROG_QUERY, attributes), "list the device allow-lists");
  for (const std::uint32_t id : std::span(ids).first(attributes.query.prog_cnt)) {
    if (const Fd program = open_own_program(id)) {
      bpf_attr attachment = blank_attributes();
      attachment.target_fd = cgroup.get();
      attachment.attach_bpf_fd = program.get();
      attachment.attach_type = BPF_CGROUP_DEVICE;
      check(bpf(BPF_PROG_DETACH, attachment), "detach the device allow-list");
    }
  }
}

}  // namespace hutch::cgroup

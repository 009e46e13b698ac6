# Turns the output of `crun spec` into the config that scripts/bench runs: the limits that Hutch is
# given, and podman's seccomp profile ($profile) as podman resolves it for a default container.
def podman_capabilities:
  ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID",
   "SETPCAP", "SETUID", "SYS_CHROOT"] | map("CAP_" + .);

def applies:
  ((.includes.arches // [$debian_architecture]) | index($debian_architecture))
  and ((.includes.caps // []) - podman_capabilities == [])
  and ((.excludes.caps // []) | . - podman_capabilities == .);

.process += {
  terminal: false,
  args: $command,
  capabilities: (podman_capabilities | {bounding: ., effective: ., permitted: .})
}
| .linux.namespaces |= (. + [{type: "cgroup"}] | unique)
| .linux.resources += {
  memory: {limit: 536870912, swap: 536870912},
  cpu: {quota: 100000, period: 100000},
  pids: {limit: 4096}
}
| .linux.seccomp = ($profile[0] | {
  defaultAction,
  defaultErrnoRet,
  architectures: [.archMap[] | select(.architecture == "SCMP_ARCH_" + ($machine | ascii_upcase))
                  | .architecture, .subArchitectures[]],
  syscalls: [.syscalls[] | select(applies) | {names, action, args, errnoRet}
             | with_entries(select(.value != null))]
})

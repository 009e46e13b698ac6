hutch_module(netns
  SOURCES
    address_plan.cpp codec.cpp forwarder.cpp forwarding.cpp ingress_filter.cpp ip.cpp namespace.cpp
    netlink.cpp nftables.cpp packet_log.cpp policy/host_rule.cpp policy/policy.cpp policy/secret.cpp
    policy/url.cpp port.cpp routing.cpp rulesets.cpp sockets.cpp tunnel.cpp udp_forwarder.cpp
    uplink.cpp vaults.cpp veth.cpp
  USES hutch_base
  PRIVATE_USES archive::nl)

add_subdirectory(gateway)

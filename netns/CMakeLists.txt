hutch_module(netns
  SOURCES
    address_plan.cpp codec.cpp ip.cpp networks.cpp rulesets.cpp subnets.cpp uplink.cpp vaults.cpp

    kernel/bridge.cpp kernel/forwarding.cpp kernel/ingress_filter.cpp kernel/namespace.cpp
    kernel/netlink.cpp kernel/nftables.cpp kernel/open_connections.cpp kernel/packet_log.cpp
    kernel/routing.cpp kernel/sockets.cpp kernel/veth.cpp

    policy/host_rule.cpp policy/http_url.cpp policy/policy.cpp policy/secret.cpp

    ports/bound_address.cpp ports/forwarder.cpp ports/inner_dialer.cpp ports/port.cpp
    ports/udp_forwarder.cpp

    relay/tunnel.cpp relay/watchdog.cpp
  USES hutch_base)

add_subdirectory(gateway)

hutch_module(netns
  SOURCES
    acceptor.cpp address_plan.cpp bound_address.cpp bridge.cpp codec.cpp forwarder.cpp
    forwarding.cpp ingress_filter.cpp inner_dialer.cpp ip.cpp namespace.cpp netlink.cpp
    networks.cpp nftables.cpp open_connections.cpp packet_log.cpp port.cpp routing.cpp rulesets.cpp
    sockets.cpp subnets.cpp syn.cpp tunnel.cpp udp_forwarder.cpp uplink.cpp vaults.cpp veth.cpp
    watchdog.cpp

    policy/host_rule.cpp policy/http_url.cpp policy/policy.cpp policy/secret.cpp
  USES hutch_base)

add_subdirectory(gateway)

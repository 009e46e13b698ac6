hutch_module(netns
  SOURCES
    forwarder.cpp ingress_filter.cpp namespace.cpp netlink.cpp port.cpp socket_address.cpp veth.cpp
  USES hutch_base
  PRIVATE_USES archive::nl)

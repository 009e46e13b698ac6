hutch_module(gateway
  SOURCES
    authority.cpp checkpoint.cpp connection.cpp dns_message.cpp greeting.cpp host_resolver.cpp
    keyring.cpp name_service.cpp name_table.cpp openssl.cpp server.cpp stream.cpp supervisor_line.cpp
    tls.cpp upstream.cpp

    http/decoder.cpp http/failure.cpp http/forwarding.cpp http/head.cpp http/reader.cpp
    http/relay.cpp http/replacer.cpp http/rewriting.cpp http/websocket.cpp
  USES hutch_netns OpenSSL::SSL Threads::Threads
  PRIVATE_USES Boost::headers PkgConfig::BROTLI PkgConfig::ZLIB PkgConfig::ZSTD)

hutch_helper(hutch-gateway SOURCES main.cpp USES hutch_gateway)

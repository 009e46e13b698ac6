hutch_module(gateway
  SOURCES
    acceptor.cpp connection.cpp dns_message.cpp host_resolver.cpp inspector.cpp name_service.cpp
    name_table.cpp policy_enforcer.cpp protocol_detection.cpp proxy_tunnel.cpp server.cpp
    shared_loop.cpp stream.cpp supervisor_client.cpp syn.cpp thread_pool.cpp upstream.cpp
    vault_reader.cpp

    http/buffered_body.cpp http/decoder.cpp http/failure.cpp http/forwarding.cpp http/grpc.cpp
    http/http2_relay.cpp http/http2_session.cpp http/http2_stream.cpp http/message.cpp
    http/reader.cpp http/relay.cpp http/replacer.cpp http/rewriting.cpp http/secret_scanner.cpp
    http/websocket.cpp http/writer.cpp

    authority.cpp openssl.cpp tls.cpp
  USES hutch_netns Threads::Threads
  PRIVATE_USES
    Boost::headers OpenSSL::SSL PkgConfig::BROTLI PkgConfig::NGHTTP2 PkgConfig::ZLIB PkgConfig::ZSTD)

hutch_helper(hutch-gateway SOURCES main.cpp USES hutch_gateway)

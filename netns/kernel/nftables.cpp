#include "netns/kernel/nftables.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>
// These must follow libc's headers, whose types they would otherwise define again.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include <cstddef>

#include "netns/wire.hpp"

namespace hutch::netns::nft {
namespace {

void put_numbers(Request& request, std::initializer_list<std::pair<int, std::uint64_t>> numbers) {
  for (const auto& [attribute, number] : numbers) {
    request.put(attribute, htonl(static_cast<std::uint32_t>(number)));
  }
}

void put_data(Request& request, int attribute, const std::string& bytes) {
  request.nest(attribute, [&] { request.put_bytes(NFTA_DATA_VALUE, bytes); });
}

Request make_request(int message, int flags, int family) {
  return {NFNL_SUBSYS_NFTABLES << 8 | message, flags,
          nfgenmsg{.nfgen_family = static_cast<std::uint8_t>(family)}};
}

Request batch_marker(int type) {
  return {type, 0, nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)}};
}

void send_removal(const Netlink& netfilter, Request request) {
  std::vector<Request> batch;
  batch.push_back(batch_marker(NFNL_MSG_BATCH_BEGIN));
  batch.push_back(std::move(request));
  batch.push_back(batch_marker(NFNL_MSG_BATCH_END));
  netfilter.send_together(batch, "remove nftables rules");
}

Request describe(const Table& table, const Chain& chain) {
  Request request = make_request(NFT_MSG_NEWCHAIN, NLM_F_CREATE, table.family);
  request.put_text(NFTA_CHAIN_TABLE, table.name);
  request.put_text(NFTA_CHAIN_NAME, chain.name);
  if (const auto& hook = chain.hook) {
    request.put_text(NFTA_CHAIN_TYPE, hook->type);
    request.nest(NFTA_CHAIN_HOOK, [&] {
      put_numbers(request,
                  {{NFTA_HOOK_HOOKNUM, hook->number}, {NFTA_HOOK_PRIORITY, hook->priority}});
      if (!chain.interface.empty()) {
        request.put_text(NFTA_HOOK_DEV, chain.interface);
      }
    });
  }
  return request;
}

Request describe(const Table& table, const Chain& chain, const Rule& rule, int flags) {
  Request request =
      make_request(NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND | flags, table.family);
  request.put_text(NFTA_RULE_TABLE, table.name);
  request.put_text(NFTA_RULE_CHAIN, chain.name);
  request.nest(NFTA_RULE_EXPRESSIONS, [&] { rule.write_expressions(request); });
  return request;
}

Request table_request(int message, int flags, const Table& table) {
  Request request = make_request(message, flags, table.family);
  request.put_text(NFTA_TABLE_NAME, table.name);
  return request;
}

/// Adds the tables to a batch that has begun, and sends it.
void send_creation(const Netlink& netfilter, std::vector<Request> batch,
                   const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    batch.push_back(table_request(NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL, table));
    put_numbers(batch.back(), {{NFTA_TABLE_FLAGS, table.owned ? NFT_TABLE_F_OWNER : 0}});
    for (const Chain& chain : table.chains) {
      batch.push_back(describe(table, chain));
    }
    // Any error, that of the commit too, arrives before the last rule's acknowledgement.
    for (const Chain& chain : table.chains) {
      for (const Rule& rule : chain.rules) {
        const bool is_last = &rule == &tables.back().chains.back().rules.back();
        batch.push_back(describe(table, chain, rule, is_last ? NLM_F_ACK : 0));
      }
    }
  }
  batch.push_back(batch_marker(NFNL_MSG_BATCH_END));
  netfilter.send_together(batch, "add nftables rules");
}

}  // namespace

Rule& Rule::arrives_on(int interface) {
  return load_meta(NFT_META_IIF).compare(bytes_of(interface));
}

Rule& Rule::arrives_on_name_with_prefix(std::string_view prefix, Is is) {
  return load_meta(NFT_META_IIFNAME).compare(std::string(prefix), is);
}

Rule& Rule::leaves_by(int interface, Is is) {
  return load_meta(NFT_META_OIF).compare(bytes_of(interface), is);
}

Rule& Rule::from(const IpRange& range) {
  const bool is_v4 = range.first.family() == AF_INET;
  return address_in(is_v4 ? offsetof(iphdr, saddr) : offsetof(ip6_hdr, ip6_src), range);
}

Rule& Rule::to(const IpRange& range) {
  const bool is_v4 = range.first.family() == AF_INET;
  return address_in(is_v4 ? offsetof(iphdr, daddr) : offsetof(ip6_hdr, ip6_dst), range);
}

Rule& Rule::to_address_type(std::uint32_t type) {
  add("fib", [](Request& request) {
    put_numbers(request, {{NFTA_FIB_DREG, NFT_REG_1},
                          {NFTA_FIB_RESULT, NFT_FIB_RESULT_ADDRTYPE},
                          {NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR}});
  });
  return compare(bytes_of(type));
}

Rule& Rule::protocol(std::uint8_t number) {
  return load_meta(NFT_META_L4PROTO).compare(bytes_of(number));
}

Rule& Rule::to_port(std::uint16_t port) {
  return load_payload(NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(tcphdr, th_dport), sizeof port)
      .compare(bytes_of(htons(port)));
}

Rule& Rule::opens_connection() {
  return protocol(IPPROTO_TCP)
      .load_payload(NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(tcphdr, th_flags), 1)
      .mask({TH_SYN | TH_ACK})
      .compare({TH_SYN});
}

Rule& Rule::marked(std::uint32_t mark, Is is) {
  return load_meta(NFT_META_MARK).compare(bytes_of(mark), is);
}

Rule& Rule::sent_by_user(std::uint32_t uid, Is is) {
  return load_meta(NFT_META_SKUID).compare(bytes_of(uid), is);
}

Rule& Rule::in_state(std::uint32_t bits) {
  add("ct", [](Request& request) {
    put_numbers(request, {{NFTA_CT_DREG, NFT_REG_1}, {NFTA_CT_KEY, NFT_CT_STATE}});
  });
  return mask(bytes_of(bits)).compare(bytes_of(0U), Is::unequal);
}

Rule& Rule::at_most_per_second(std::uint64_t packets) {
  return add("limit", [=](Request& request) {
    request.put(NFTA_LIMIT_RATE, htobe64(packets));
    request.put(NFTA_LIMIT_UNIT, htobe64(1));
    put_numbers(request, {{NFTA_LIMIT_BURST, packets}});
  });
}

Rule& Rule::log(std::uint16_t group, const std::string& note) {
  return add("log", [=](Request& request) {
    request.put(NFTA_LOG_GROUP, htons(group));
    request.put_text(NFTA_LOG_PREFIX, note);
    // By default the kernel gathers packets for a second.
    request.put(NFTA_LOG_QTHRESHOLD, htons(1));
  });
}

Rule& Rule::clamp_segment_size() {
  add("rt", [](Request& request) {
    put_numbers(request, {{NFTA_RT_DREG, NFT_REG_1}, {NFTA_RT_KEY, NFT_RT_TCPMSS}});
  });
  add("byteorder", [](Request& request) {
    put_numbers(request, {{NFTA_BYTEORDER_SREG, NFT_REG_1},
                          {NFTA_BYTEORDER_DREG, NFT_REG_1},
                          {NFTA_BYTEORDER_OP, NFT_BYTEORDER_HTON},
                          {NFTA_BYTEORDER_LEN, 2},
                          {NFTA_BYTEORDER_SIZE, 2}});
  });
  return add("exthdr", [](Request& request) {
    request.put(NFTA_EXTHDR_TYPE, std::uint8_t{TCPOPT_MAXSEG});
    put_numbers(request, {{NFTA_EXTHDR_OP, NFT_EXTHDR_OP_TCPOPT},
                          {NFTA_EXTHDR_SREG, NFT_REG_1},
                          {NFTA_EXTHDR_OFFSET, 2},
                          {NFTA_EXTHDR_LEN, 2}});
  });
}

Rule& Rule::claim_frame() {
  return load_value({PACKET_HOST}).add("meta", [](Request& request) {
    put_numbers(request, {{NFTA_META_KEY, NFT_META_PKTTYPE}, {NFTA_META_SREG, NFT_REG_1}});
  });
}

Rule& Rule::accept() {
  return verdict(NF_ACCEPT);
}

Rule& Rule::drop() {
  return verdict(NF_DROP);
}

Rule& Rule::go_to(const std::string& chain) {
  return verdict(NFT_GOTO, chain);
}

Rule& Rule::reject_with_reset() {
  return add("reject", [](Request& request) {
    put_numbers(request, {{NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST}});
  });
}

Rule& Rule::reject() {
  return add("reject", [](Request& request) {
    put_numbers(request, {{NFTA_REJECT_TYPE, NFT_REJECT_ICMP_UNREACH}});
    request.put(NFTA_REJECT_ICMP_CODE, std::uint8_t{ICMP_PKT_FILTERED});
  });
}

Rule& Rule::redirect(std::uint16_t loopback_port) {
  return load_value(bytes_of(htons(loopback_port))).add("redir", [](Request& request) {
    put_numbers(request, {{NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1}});
  });
}

Rule& Rule::masquerade() {
  return add("masq", {});
}

void Rule::write_expressions(Request& request) const {
  for (const Expression& expression : expressions_) {
    request.nest(NFTA_LIST_ELEM, [&] {
      request.put_text(NFTA_EXPR_NAME, expression.name);
      if (expression.write) {
        request.nest(NFTA_EXPR_DATA, [&] { expression.write(request); });
      }
    });
  }
}

Rule& Rule::add(const char* name, std::function<void(Request&)> write) {
  expressions_.push_back({name, std::move(write)});
  return *this;
}

Rule& Rule::load_value(const std::string& bytes) {
  return add("immediate", [=](Request& request) {
    put_numbers(request, {{NFTA_IMMEDIATE_DREG, NFT_REG_1}});
    put_data(request, NFTA_IMMEDIATE_DATA, bytes);
  });
}

Rule& Rule::load_meta(std::uint32_t key) {
  return add("meta", [=](Request& request) {
    put_numbers(request, {{NFTA_META_DREG, NFT_REG_1}, {NFTA_META_KEY, key}});
  });
}

Rule& Rule::load_payload(std::uint32_t header, std::size_t offset, std::size_t size) {
  return add("payload", [=](Request& request) {
    put_numbers(request, {{NFTA_PAYLOAD_DREG, NFT_REG_1},
                          {NFTA_PAYLOAD_BASE, header},
                          {NFTA_PAYLOAD_OFFSET, offset},
                          {NFTA_PAYLOAD_LEN, size}});
  });
}

Rule& Rule::mask(const std::string& bits) {
  return add("bitwise", [=](Request& request) {
    put_numbers(request, {{NFTA_BITWISE_SREG, NFT_REG_1},
                          {NFTA_BITWISE_DREG, NFT_REG_1},
                          {NFTA_BITWISE_LEN, bits.size()}});
    put_data(request, NFTA_BITWISE_MASK, bits);
    put_data(request, NFTA_BITWISE_XOR, std::string(bits.size(), '\0'));
  });
}

Rule& Rule::compare(const std::string& value, Is is) {
  return add("cmp", [=](Request& request) {
    put_numbers(request, {{NFTA_CMP_SREG, NFT_REG_1},
                          {NFTA_CMP_OP, is == Is::equal ? NFT_CMP_EQ : NFT_CMP_NEQ}});
    put_data(request, NFTA_CMP_DATA, value);
  });
}

Rule& Rule::address_in(std::size_t offset, const IpRange& range) {
  const std::string first = range.first.bytes();
  load_payload(NFT_PAYLOAD_NETWORK_HEADER, offset, first.size());
  return (range.is_one_address() ? *this : mask(range.mask())).compare(first);
}

Rule& Rule::verdict(int code, const std::string& chain) {
  return add("immediate", [=](Request& request) {
    put_numbers(request, {{NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT}});
    request.nest(NFTA_IMMEDIATE_DATA, [&] {
      request.nest(NFTA_DATA_VERDICT, [&] {
        put_numbers(request, {{NFTA_VERDICT_CODE, code}});
        if (!chain.empty()) {
          request.put_text(NFTA_VERDICT_CHAIN, chain);
        }
      });
    });
  });
}

void create(const Netlink& netfilter, const std::vector<Table>& tables) {
  std::vector<Request> batch;
  batch.push_back(batch_marker(NFNL_MSG_BATCH_BEGIN));
  send_creation(netfilter, std::move(batch), tables);
}

void replace(const Netlink& netfilter, const Table& table) {
  std::vector<Request> batch;
  batch.push_back(batch_marker(NFNL_MSG_BATCH_BEGIN));
  // Only a table that exists can be deleted.
  batch.push_back(table_request(NFT_MSG_NEWTABLE, NLM_F_CREATE, table));
  batch.push_back(table_request(NFT_MSG_DELTABLE, 0, table));
  send_creation(netfilter, std::move(batch), {table});
}

void remove(const Netlink& netfilter, const Table& table) {
  send_removal(netfilter, table_request(NFT_MSG_DELTABLE, NLM_F_ACK, table));
}

void flush_chain(const Netlink& netfilter, int family, const std::string& table,
                 const std::string& chain) {
  Request request = make_request(NFT_MSG_DELRULE, NLM_F_ACK, family);
  request.put_text(NFTA_RULE_TABLE, table);
  request.put_text(NFTA_RULE_CHAIN, chain);
  send_removal(netfilter, std::move(request));
}

}  // namespace hutch::netns::nft

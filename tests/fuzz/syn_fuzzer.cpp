#include "netns/gateway/syn.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using netns::Syn;

void check_syn(std::string_view packet) {
  const auto syn = Syn::parse(packet);
  if (!syn) {
    return;
  }
  const auto again = Syn::parse(syn->packet());
  require(again && again->key() == syn->key() && again->destination() == syn->destination(),
          "what is sent again is the connection that was judged");
  require(!Syn::parse(syn->reset_packet()), "a reset opens no connection");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_syn)

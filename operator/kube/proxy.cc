#include "operator/kube/proxy.h"

#include <arpa/inet.h>

#include <cctype>
#include <charconv>
#include <cstdint>
#include <sstream>

namespace tender::kube {
namespace {

bool InBlock(const std::string& host, const std::string& block) {
  const size_t slash = block.find('/');
  in_addr address{};
  in_addr network{};
  int bits = -1;
  std::from_chars(block.data() + slash + 1, block.data() + block.size(), bits);
  if (bits < 0 || bits > 32 || inet_pton(AF_INET, host.c_str(), &address) != 1 ||
      inet_pton(AF_INET, block.substr(0, slash).c_str(), &network) != 1) {
    return false;
  }
  return uint64_t{ntohl(address.s_addr ^ network.s_addr)} >> (32 - bits) == 0;
}

bool Matches(const Url& server, std::string entry) {
  if (entry == "*") return true;
  if (entry.find('/') != std::string::npos) return InBlock(server.host, entry);
  if (const std::string port = ":" + std::to_string(server.port); entry.ends_with(port)) {
    entry.resize(entry.size() - port.size());
  }
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.empty()) return false;
  if (entry == server.host) return true;
  return !IsIpAddress(server.host) && server.host.ends_with(entry.starts_with('.') ? entry : "." + entry);
}

}  // namespace

std::string ProxyFor(const Url& server, const std::string& proxy, const std::string& no_proxy) {
  if (proxy.empty() || server.host == "localhost" || InBlock(server.host, "127.0.0.0/8")) return "";
  std::string list;
  for (const unsigned char c : no_proxy) {
    if (std::isspace(c) == 0) list += static_cast<char>(std::tolower(c));
  }
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (Matches(server, entry)) return "";
  }
  return proxy.find("://") == std::string::npos ? "http://" + proxy : proxy;
}

}  // namespace tender::kube

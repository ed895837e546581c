#include "operator/kube/url.h"

#include <gtest/gtest.h>

#include "operator/kube/client.h"
#include "operator/kube/proxy.h"

namespace tender::kube {
namespace {

std::string ProxyOf(const std::string& server, const std::string& no_proxy) {
  return ProxyFor(ParseUrl(server, "the server"), "proxy.test:3128", no_proxy);
}

TEST(Url, SplitsItsParts) {
  const Url url = ParseUrl("https://me:p%40ss@API.test/clusters/one/", "the server");
  EXPECT_EQ(url.user, "me");
  EXPECT_EQ(url.password, "p@ss");
  EXPECT_EQ(url.host, "api.test");
  EXPECT_EQ(url.port, 443);
  EXPECT_EQ(url.path, "/clusters/one");
}

TEST(Url, RefusesWhatCannotBeReached) {
  for (const char* text :
       {"api.test:6443", "https://", "https://a b", "https://a:0", "https://a:1x", "https://[::1]"}) {
    EXPECT_THROW(ParseUrl(text, "the server"), std::runtime_error) << text;
  }
}

TEST(Url, EscapesAllButUnreservedCharacters) {
  EXPECT_EQ(Escape("a.b/c in (é)"), "a.b%2Fc%20in%20%28%C3%A9%29");
}

TEST(Proxy, IsNotUsedForLoopback) {
  EXPECT_EQ(ProxyOf("https://localhost", ""), "");
  EXPECT_EQ(ProxyOf("https://127.0.0.2", ""), "");
}

TEST(Proxy, IsNotUsedForAListedServer) {
  for (const char* list :
       {"*", "a, API.corp.test", "corp.test", ".corp.test", "*.test", "api.corp.test:6443"}) {
    EXPECT_EQ(ProxyOf("https://api.corp.test:6443", list), "") << list;
  }
  for (const char* list : {"10.96.0.1", "10.96.0.0/12", "0.0.0.0/0"}) {
    EXPECT_EQ(ProxyOf("https://10.96.0.1", list), "") << list;
  }
}

TEST(Proxy, IsUsedForANearMiss) {
  for (const char* list : {"", ",", "orp.test", ".api.corp.test", "api.corp.test:443", "10.0.0.0/8"}) {
    EXPECT_EQ(ProxyOf("https://api.corp.test:6443", list), "http://proxy.test:3128") << list;
  }
  for (const char* list : {"0.1", "10.112.0.0/12", "10.96.0.1/"}) {
    EXPECT_EQ(ProxyOf("https://10.96.0.1", list), "http://proxy.test:3128") << list;
  }
}

}  // namespace
}  // namespace tender::kube

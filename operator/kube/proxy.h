// The proxy variables, as Go programs such as kubectl read them. cpprestsdk ignores them.
#pragma once

#include <string>

#include "operator/kube/url.h"

namespace tender::kube {

// `proxy` as a URL, or "" if the server is on loopback or matches an entry of `no_proxy`: a host, a domain or
// an address, each with an optional port, a CIDR block, or "*".
std::string ProxyFor(const Url& server, const std::string& proxy, const std::string& no_proxy);

}  // namespace tender::kube

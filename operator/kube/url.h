// The parts of a server's or a proxy's address.
#pragma once

#include <string>

namespace tender::kube {

struct Url {
  bool tls = false;
  std::string user;
  std::string password;
  std::string host;  // In lower case.
  int port = 0;
  std::string path;  // Without a final slash.
};

// Takes http and https. Throws std::runtime_error, calling the text `what` and never quoting a password.
Url ParseUrl(const std::string& text, const std::string& what);

bool IsIpAddress(const std::string& host);

}  // namespace tender::kube

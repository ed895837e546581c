#include "operator/kube/url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>
#include <string_view>

#include "operator/kube/client.h"

namespace tender::kube {
namespace {

bool IsUnreserved(unsigned char c) {
  return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
}

// Removes and returns what precedes the first `separator`, which is dropped. With none, that is everything.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

bool ReadNumber(std::string_view text, int& number, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size();
}

std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    int code = 0;
    const bool escaped = text[i] == '%' && i + 2 < text.size() && ReadNumber(text.substr(i + 1, 2), code, 16);
    plain += escaped ? static_cast<char>(code) : text[i];
    if (escaped) i += 2;
  }
  return plain;
}

}  // namespace

Url ParseUrl(const std::string& text, const std::string& what) {
  Url url{.tls = text.starts_with("https://")};
  if (!url.tls && !text.starts_with("http://")) {
    throw std::runtime_error(what + " must be a URL, like https://HOST:6443");
  }
  std::string_view rest = std::string_view{text}.substr(text.find("//") + 2);
  std::string_view address = TakeUntil(rest, '/');
  if (address.find('@') != std::string_view::npos) {
    std::string_view login = TakeUntil(address, '@');
    url.user = Unescape(TakeUntil(login, ':'));
    url.password = Unescape(login);
  }
  if (address.starts_with('[')) {
    throw std::runtime_error(what + " is the IPv6 address " + std::string(address) +
                             ": use a host name for it");
  }
  for (const unsigned char c : TakeUntil(address, ':')) url.host += static_cast<char>(std::tolower(c));
  if (url.host.empty() || !std::ranges::all_of(url.host, IsUnreserved)) {
    throw std::runtime_error(what + " has no valid host name: write it like https://HOST:6443");
  }
  url.port = url.tls ? 443 : 80;
  if (!address.empty() && (!ReadNumber(address, url.port, 10) || url.port < 1 || url.port > 65535)) {
    throw std::runtime_error(what + " has a port that is not a number from 1 to 65535");
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  if (!rest.empty()) url.path = "/" + std::string(rest);
  return url;
}

bool IsIpAddress(const std::string& host) {
  in_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1;
}

std::string Escape(std::string_view text) {
  constexpr char kDigits[] = "0123456789ABCDEF";
  std::string escaped;
  for (const unsigned char c : text) {
    if (IsUnreserved(c)) {
      escaped += static_cast<char>(c);
    } else {
      escaped += {'%', kDigits[c >> 4], kDigits[c & 15]};
    }
  }
  return escaped;
}

}  // namespace tender::kube

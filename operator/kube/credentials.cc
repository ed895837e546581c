#include "operator/kube/credentials.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "operator/kube/identity.h"
#include "operator/kube/kubeconfig.h"
#include "operator/kube/proxy.h"
#include "operator/kube/tls.h"
#include "operator/kube/url.h"

namespace tender::kube {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string EitherVariable(const char* first, const char* second) {
  return Variable(Variable(first).empty() ? second : first);
}

Credentials FromServiceAccount() {
  const std::string dir = "/var/run/secrets/kubernetes.io/serviceaccount/";
  if (std::error_code ignored; !std::filesystem::exists(dir + "token", ignored)) {
    throw std::runtime_error("this pod has no service account token in " + dir +
                             ": set automountServiceAccountToken to true");
  }
  std::string host = Variable("KUBERNETES_SERVICE_HOST");
  // cpprestsdk cannot connect to an IPv6 literal.
  if (host.find(':') != std::string::npos) host = "kubernetes.default.svc";
  const std::string port = Variable("KUBERNETES_SERVICE_PORT");
  Credentials credentials{.server = "https://" + host + (port.empty() ? "" : ":" + port),
                          .ca_pem = ReadCredentialFile(dir + "ca.crt"),
                          .token = {.file = dir + "token"}};
  std::istringstream(ReadCredentialFile(dir + "namespace")) >> credentials.default_namespace;
  return credentials;
}

// As kubectl does, passes over the files that do not exist.
std::vector<std::string> ExistingFiles(const std::string& list) {
  std::vector<std::string> files;
  std::istringstream stream(list);
  for (std::string file; std::getline(stream, file, ':');) {
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) files.push_back(file);
  }
  return files;
}

Credentials FromFirstSource(const std::string& kubeconfig_flag, const std::string& context) {
  if (!kubeconfig_flag.empty()) return ReadKubeconfig({kubeconfig_flag}, context);
  if (const std::string list = Variable("KUBECONFIG"); !list.empty()) {
    const auto files = ExistingFiles(list);
    if (files.empty())
      throw std::runtime_error("no file in KUBECONFIG=" + list + " exists: correct or unset it");
    return ReadKubeconfig(files, context);
  }
  // A service account has no contexts, so asking for one means a kubeconfig.
  if (context.empty() && !Variable("KUBERNETES_SERVICE_HOST").empty()) return FromServiceAccount();
  const std::string file = Variable("HOME") + "/.kube/config";
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    throw std::runtime_error("found no cluster: " + file +
                             " does not exist. Pass --kubeconfig, set KUBECONFIG, or run in a pod");
  }
  return ReadKubeconfig({file}, context);
}

void ChooseProxy(Credentials& credentials, const Url& server) {
  if (credentials.proxy_url.empty()) {
    credentials.proxy_url = ProxyFor(server,
                                     server.tls ? EitherVariable("HTTPS_PROXY", "https_proxy")
                                                : EitherVariable("HTTP_PROXY", "http_proxy"),
                                     EitherVariable("NO_PROXY", "no_proxy"));
  }
  if (credentials.proxy_url.empty()) return;
  if (!credentials.proxy_url.starts_with("http://")) {
    throw std::runtime_error("only http:// proxies are supported: change proxy-url or HTTPS_PROXY, or add " +
                             server.host + " to NO_PROXY");
  }
  ParseUrl(credentials.proxy_url, "the proxy");
}

}  // namespace

Credentials LoadCredentials(const std::string& kubeconfig_flag, const std::string& context_flag) {
  Credentials credentials = FromFirstSource(kubeconfig_flag, context_flag);
  ChooseProxy(credentials, ParseUrl(credentials.server, "the server"));
  // What can be found wrong now should stop the program, and not fail each request later.
  if (!credentials.ca_pem.empty()) CheckAuthority(credentials.ca_pem);
  ReadIdentity(credentials);
  return credentials;
}

std::string ReadCredentialFile(const std::string& path) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  std::string text;
  char block[4096];
  while (const size_t size = file ? std::fread(block, 1, sizeof block, file.get()) : 0)
    text.append(block, size);
  if (!file || std::ferror(file.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  }
  return text;
}

}  // namespace tender::kube

// Where the API server is, how to recognise it, and how to prove who we are.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tender::kube {

// A program that prints an ExecCredential: a token or a client certificate.
struct ExecPlugin {
  std::vector<std::string> argv;
  std::vector<std::string> environment;  // All of it, as NAME=VALUE.
  std::string api_version;
  std::string install_hint;
};

// A secret given inline, or in a file that may be replaced while we run. A readable file wins.
struct Rotating {
  std::string value;
  std::string file;

  bool empty() const { return value.empty() && file.empty(); }
};

struct Header {
  std::string name;
  std::string value;
};

struct Credentials {
  std::string server;           // A URL, perhaps with a path.
  std::string ca_pem;           // The only roots to trust. Empty for the system's.
  std::string tls_server_name;  // What the certificate must name, if not the URL's host.
  bool skip_tls_verify = false;
  std::string proxy_url;

  Rotating token;
  Rotating certificate_pem;
  Rotating key_pem;
  std::optional<ExecPlugin> exec;
  std::vector<Header> headers;  // Impersonation and basic authentication.

  std::string default_namespace = "default";
};

// Reads the first of: `kubeconfig_flag`, the files in KUBECONFIG, the pod's service account, ~/.kube/config.
// An empty `context_flag` means the current context. Throws std::runtime_error naming cause and remedy.
Credentials LoadCredentials(const std::string& kubeconfig_flag, const std::string& context_flag);

// Throws std::runtime_error naming the file and the cause.
std::string ReadCredentialFile(const std::string& path);

}  // namespace tender::kube

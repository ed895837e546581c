#include "operator/kube/kubeconfig.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

namespace tender::kube {
namespace {

using Json = nlohmann::json;

// Scalars stay text, since only the field knows its type. yaml-cpp leaves merge keys ("<<") to its caller.
Json ToJson(const YAML::Node& node, int depth = 0) {
  if (depth > 32) throw std::runtime_error("it is nested too deeply, or an alias refers to itself");
  if (node.IsScalar()) return node.Scalar();
  Json json;
  Json inherited = Json::array();
  for (const auto& item : node) {
    if (node.IsSequence()) {
      json.push_back(ToJson(item, depth + 1));
    } else if (item.first.Scalar() != "<<") {
      json[item.first.Scalar()] = ToJson(item.second, depth + 1);
    } else {
      inherited = ToJson(item.second, depth + 1);
    }
  }
  for (const Json& base : inherited.is_array() ? inherited : Json::array({inherited})) {
    for (const auto& [key, value] : base.items()) json.emplace(key, value);
  }
  return json;
}

// A mapping in a kubeconfig, which knows where it came from.
class Section {
 public:
  Section(Json fields, std::string file, std::string title)
      : fields_(std::move(fields)), file_(std::move(file)), title_(std::move(title)) {
    if (!fields_.is_object() && !fields_.is_null()) Fail("expected keys and values");
  }

  [[noreturn]] void Fail(const std::string& problem) const {
    throw std::runtime_error("kubeconfig " + file_ + ": " + title_ + problem);
  }

  Json Value(const std::string& key) const { return fields_.contains(key) ? fields_[key] : Json(); }
  bool Has(const std::string& key) const { return !Value(key).is_null(); }
  Section Child(const std::string& key, const std::string& title) const {
    return {Value(key), file_, title_ + title + ": "};
  }

  std::string Text(const std::string& key) const { return AsText(Value(key), key); }

  bool Flag(const std::string& key) const {
    bool flag = false;
    if (Has(key) && !YAML::convert<bool>::decode(YAML::Node(Text(key)), flag))
      Fail(key + " must be true or false");
    return flag;
  }

  std::string Path(const std::string& key) const {
    const std::string path = Text(key);
    return path.empty() ? "" : (std::filesystem::absolute(file_).parent_path() / path).string();
  }

  // The inline form, KEY-data, wins over the file in KEY.
  Rotating Pem(const std::string& key) const {
    const std::string encoded = Text(key + "-data");
    if (encoded.empty()) return {.file = Path(key)};
    // yaml-cpp's decoder reads outside its table for a byte above 127.
    const bool ascii = std::ranges::all_of(encoded, [](unsigned char c) { return c < 128; });
    const auto bytes = YAML::DecodeBase64(ascii ? encoded : "");
    if (bytes.empty()) Fail(key + "-data is not base64: encode the PEM file with `base64 -w0`");
    return {.value = std::string(bytes.begin(), bytes.end())};
  }

  std::vector<std::string> Texts(const std::string& key) const {
    std::vector<std::string> texts;
    for (const Json& item : List(key)) texts.push_back(AsText(item, "each of " + key));
    return texts;
  }

  std::vector<Section> Children(const std::string& key) const {
    std::vector<Section> children;
    for (const Json& item : List(key)) children.emplace_back(item, file_, title_ + key + ": ");
    return children;
  }

 private:
  std::string AsText(const Json& value, const std::string& key) const {
    if (value.is_null()) return "";
    if (!value.is_string()) Fail(key + " must be a single value");
    return value.get<std::string>();
  }

  Json List(const std::string& key) const {
    if (Has(key) && !Value(key).is_array()) Fail(key + " must be a list");
    return Value(key);
  }

  Json fields_;
  std::string file_;
  std::string title_;
};

Section ReadFile(const std::string& file) {
  const std::string text = ReadCredentialFile(file);
  Json fields;
  try {
    fields = ToJson(YAML::Load(text));
  } catch (const std::exception& error) {
    throw std::runtime_error("kubeconfig " + file + " is not valid YAML: " + error.what());
  }
  return {std::move(fields), file, ""};
}

// `kind` is "cluster", "context" or "user".
Section Find(const std::vector<Section>& files, const std::string& kind, const std::string& name) {
  std::string known;
  for (const Section& file : files) {
    std::vector<Section> found;
    for (const Section& entry : file.Children(kind + "s")) {
      if (entry.Text("name") == name) found.push_back(entry.Child(kind, '"' + name + '"'));
      known.append(known.empty() ? "" : ", ").append(entry.Text("name"));
    }
    if (found.size() > 1) found.front().Fail("this name is defined twice: remove one");
    if (!found.empty()) return found.front();
  }
  files.front().Fail("there is no " + kind + " \"" + name + "\". " +
                     (known.empty() ? "Add it under " + kind + "s" : "Choose one of: " + known));
}

void ReadCluster(const Section& cluster, Credentials& credentials) {
  credentials.server = cluster.Text("server");
  if (credentials.server.empty()) cluster.Fail("server is missing: set it to the API server's URL");
  const Rotating authority = cluster.Pem("certificate-authority");
  credentials.ca_pem = authority.file.empty() ? authority.value : ReadCredentialFile(authority.file);
  if (!authority.empty() && credentials.ca_pem.empty()) cluster.Fail(authority.file + " is empty");
  credentials.tls_server_name = cluster.Text("tls-server-name");
  credentials.skip_tls_verify = cluster.Flag("insecure-skip-tls-verify");
  credentials.proxy_url = cluster.Text("proxy-url");
  if (credentials.skip_tls_verify && !authority.empty()) {
    cluster.Fail("it has both a certificate authority and insecure-skip-tls-verify: remove one");
  }
}

std::string Base64(const std::string& bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Json ClusterInfo(const Section& cluster, const Credentials& credentials) {
  Json info = {{"server", credentials.server}};
  if (!credentials.ca_pem.empty()) info["certificate-authority-data"] = Base64(credentials.ca_pem);
  if (!credentials.tls_server_name.empty()) info["tls-server-name"] = credentials.tls_server_name;
  if (!credentials.proxy_url.empty()) info["proxy-url"] = credentials.proxy_url;
  if (credentials.skip_tls_verify) info["insecure-skip-tls-verify"] = true;
  for (const Section& extension : cluster.Children("extensions")) {
    if (extension.Text("name") == "client.authentication.k8s.io/exec")
      info["config"] = extension.Value("extension");
  }
  return info;
}

std::vector<std::string> PluginEnvironment(const Section& exec, const Json& info) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t equals = text.find('=');
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  for (const Section& variable : exec.Children("env"))
    variables[variable.Text("name")] = variable.Text("value");
  variables["KUBERNETES_EXEC_INFO"] = info.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.push_back((name + "=").append(value));
  return environment;
}

ExecPlugin ReadPlugin(const Section& exec, const Json& cluster_info) {
  ExecPlugin plugin{.argv = exec.Texts("args"),
                    .api_version = exec.Text("apiVersion"),
                    .install_hint = exec.Text("installHint")};
  const std::string command = exec.Text("command");
  if (command.empty()) exec.Fail("command is missing");
  // A bare name is looked up in PATH.
  plugin.argv.insert(plugin.argv.begin(),
                     command.find('/') == std::string::npos ? command : exec.Path("command"));
  const std::string v1 = "client.authentication.k8s.io/v1";
  if (plugin.api_version != v1 && plugin.api_version != v1 + "beta1") exec.Fail("set apiVersion to " + v1);
  if (exec.Text("interactiveMode") == "Always") {
    exec.Fail("the plugin demands a terminal, which an operator lacks: set interactiveMode to IfAvailable");
  }
  Json info = {{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}};
  info["spec"]["interactive"] = false;
  if (exec.Flag("provideClusterInfo")) info["spec"]["cluster"] = cluster_info;
  plugin.environment = PluginEnvironment(exec, info);
  return plugin;
}

std::vector<Header> ReadHeaders(const Section& user) {
  std::vector<Header> headers;
  if (const std::string name = user.Text("username"); !name.empty()) {
    headers.push_back({"Authorization", "Basic " + Base64(name + ":" + user.Text("password"))});
  }
  if (!user.Text("as").empty()) headers.push_back({"Impersonate-User", user.Text("as")});
  if (!user.Text("as-uid").empty()) headers.push_back({"Impersonate-Uid", user.Text("as-uid")});
  for (const std::string& group : user.Texts("as-groups")) headers.push_back({"Impersonate-Group", group});
  for (const Header& header : headers) {
    if (header.value.find_first_of("\r\n") != std::string::npos) user.Fail("a name holds a line break");
  }
  if (user.Has("as-user-extra")) user.Fail("as-user-extra is not supported: remove it");
  return headers;
}

void ReadUser(const Section& user, const Section& cluster, Credentials& credentials) {
  if (user.Has("auth-provider")) {
    user.Fail("auth-provider is not supported: use the provider's exec plugin, such as kubelogin");
  }
  credentials.token = {.value = user.Text("token"), .file = user.Path("tokenFile")};
  credentials.certificate_pem = user.Pem("client-certificate");
  credentials.key_pem = user.Pem("client-key");
  if (!credentials.certificate_pem.empty() && credentials.key_pem.empty()) {
    user.Fail("it has a client certificate but no key: add client-key or client-key-data");
  }
  credentials.headers = ReadHeaders(user);
  const bool has_password = !user.Text("username").empty();
  if (has_password && !credentials.token.empty()) user.Fail("it has both a token and a username: remove one");
  if (user.Has("exec") && !has_password && credentials.token.empty() && credentials.certificate_pem.empty()) {
    credentials.exec = ReadPlugin(user.Child("exec", "exec"), ClusterInfo(cluster, credentials));
  }
}

}  // namespace

Credentials ReadKubeconfig(const std::vector<std::string>& files, const std::string& context) {
  std::vector<Section> roots;
  std::string name = context;
  for (const std::string& file : files) {
    roots.push_back(ReadFile(file));
    if (name.empty()) name = roots.back().Text("current-context");
  }
  if (name.empty()) roots.front().Fail("current-context is not set: set it, or pass --context");
  const Section chosen = Find(roots, "context", name);
  const Section cluster = Find(roots, "cluster", chosen.Text("cluster"));
  Credentials credentials;
  if (!chosen.Text("namespace").empty()) credentials.default_namespace = chosen.Text("namespace");
  ReadCluster(cluster, credentials);
  // Like kubectl, sends no secret over plain HTTP.
  if (!chosen.Text("user").empty() && !credentials.server.starts_with("http://")) {
    ReadUser(Find(roots, "user", chosen.Text("user")), cluster, credentials);
  }
  return credentials;
}

}  // namespace tender::kube

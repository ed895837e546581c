#include "plugin/run/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "protocol/queue_names.h"

namespace tender::plugin {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxDatasetNameLength = 40;
constexpr std::array kPlaceKeys{"claimName", "path", "url", "endpoint", "region", "secretName"};
// The name that the fresh ones of a job and its successors are made from.
constexpr char kStemAnnotation[] = "tender.dev/name-stem";

std::pair<std::string, std::string> KeyAndValue(const std::string& text, std::string_view flag) {
  const size_t sign = text.find('=');
  if (sign == 0 || sign == text.npos)
    throw UsageError(fmt::format("{}: \"{}\" must look like NAME=VALUE", flag, text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

Json& WorkerOf(Json& spec) {
  Json& containers = spec["template"]["spec"]["containers"];
  for (Json& container : containers) {
    if (At(container, "name") == kWorkerContainer) return container;
  }
  containers.push_back({{"name", kWorkerContainer}});
  return containers.back();
}

// The template's worker wins over the spec, and so would win over a flag.
Json TakeFromWorker(Json& spec, const char* key) {
  Json value = At(Named(At(spec, "template", "spec", "containers"), "name", kWorkerContainer), key);
  if (!value.is_null()) WorkerOf(spec).erase(key);
  return value;
}

void RemoveNamed(const std::string& name, Json& list) {
  if (list.is_array())
    std::erase_if(list.get_ref<Json::array_t&>(), [&](const Json& item) { return At(item, "name") == name; });
}

// In place, since a variable may name those before it.
void Put(const Json& item, Json& list) {
  const auto same = std::find_if(list.begin(), list.end(),
                                 [&](const Json& one) { return At(one, "name") == item["name"]; });
  if (same == list.end()) return list.push_back(item);
  *same = item;
}

// CLAIM[:PATH] or URL, and then any ",FIELD=VALUE".
Json ReadPlace(const std::string& text, std::string_view flag) {
  const std::vector<std::string> parts = Split(text, ',');
  if (parts.empty() || parts[0].starts_with(':') ||
      parts[0].substr(0, parts[0].find(':')).find_first_of("/.~") == 0) {
    throw UsageError(
        fmt::format("{}: \"{}\" must be CLAIM, CLAIM:PATH or a URL. It names storage of the cluster, "
                    "and not a folder of this machine",
                    flag, text));
  }
  Json place = Json::object();
  const std::string& source = parts[0];
  if (source.find("://") != source.npos) {
    place["url"] = source;
  } else {
    const size_t colon = source.find(':');
    place["claimName"] = source.substr(0, colon);
    const size_t path = colon == source.npos ? colon : source.find_first_not_of('/', colon + 1);
    if (path != source.npos) place["path"] = source.substr(path);
  }
  for (size_t i = 1; i < parts.size(); ++i) {
    const auto [key, value] = KeyAndValue(parts[i], flag);
    const bool is_text = key != "writable" && key != "keep" && !key.starts_with("every");
    const Json typed = is_text ? Json(value) : Json::parse(value, nullptr, false);
    place[key] = typed.is_discarded() ? Json(value) : typed;
  }
  return place;
}

std::string DatasetName(const Json& dataset) {
  std::string source = TextAt(dataset, "url");
  if (source.empty()) source = TextAt(dataset, "claimName") + "/" + TextAt(dataset, "path");
  std::vector<std::string> parts = Split(source, '/');
  std::erase(parts, ".");
  const std::string last = parts.empty() ? "" : parts.back().substr(0, parts.back().find('@'));
  // Unlike a job's name, it may begin with a digit.
  return FitName("x" + last, kMaxDatasetNameLength + 1, "x").substr(1);
}

void SetDatasets(const std::vector<std::string>& texts, Json& spec) {
  if (!texts.empty()) spec["datasets"] = Json::array();
  for (const std::string& text : texts) {
    Json dataset = ReadPlace(text, "--data");
    std::string name = dataset.contains("name") ? TextAt(dataset, "name") : DatasetName(dataset);
    name.erase(0, name.find_first_not_of('-'));
    dataset["name"] = name.empty() ? "data" : name;
    if (!Named(spec["datasets"], "name", dataset["name"]).is_null()) {
      throw UsageError(fmt::format(
          "--data: two datasets would be named \"{}\". Name one yourself, as in --data {},name=other",
          TextAt(dataset, "name"), text));
    }
    spec["datasets"].push_back(std::move(dataset));
  }
}

void SetCheckpointPlace(const std::string& text, const std::string& job_name, Json& checkpoint) {
  Json place = ReadPlace(text, "--checkpoint");
  const std::string url = TextAt(place, "url");
  if (!url.empty() && url.find('/', url.find("://") + 3) == url.npos) place["url"] = url + "/";
  for (const char* key : {"url", "path"}) {
    if (TextAt(place, key).ends_with('/')) place[key] = TextAt(place, key) + job_name;
  }
  if (checkpoint.is_null()) checkpoint = Json::object();
  for (const char* key : kPlaceKeys) checkpoint.erase(key);
  checkpoint.update(place);
}

// The flag may be repeated from the first run, but cannot move the checkpoints.
void CheckSamePlace(const std::string& text, const Json& earlier) {
  const auto spelt = [](const Json& place, const std::string& path) {
    const std::string whole =
        place.contains("url") ? TextAt(place, "url") : TextAt(place, "claimName") + ":" + path;
    return whole.ends_with(':') || whole.ends_with('/') ? whole : whole + "/";
  };
  const Json given = ReadPlace(text, "--checkpoint");
  const std::string theirs = spelt(At(earlier, "spec", "checkpoint"), CheckpointPath(earlier));
  if (!theirs.starts_with(spelt(given, TextAt(given, "path"))))
    throw UsageError(fmt::format("--checkpoint: the checkpoints of job \"{}\" are in {}. Leave this flag out",
                                 NameOf(earlier), theirs));
}

void SetCheckpoint(const JobFlags& flags, const std::string& job_name, Json& spec) {
  if (!flags.checkpoint.empty()) SetCheckpointPlace(flags.checkpoint, job_name, spec["checkpoint"]);
  if (flags.checkpoint_pattern.empty() && flags.resume_args.empty()) return;
  if (!spec.contains("checkpoint"))
    throw UsageError("--checkpoint-pattern and --resume-args need --checkpoint");
  if (!flags.checkpoint_pattern.empty()) spec["checkpoint"]["pattern"] = flags.checkpoint_pattern;
  if (flags.resume_args.empty()) return;
  if (!spec["checkpoint"].contains("pattern"))
    throw UsageError("--resume-args needs --checkpoint-pattern, to tell which files are checkpoints");
  spec["checkpoint"]["resumeArgs"] = Split(flags.resume_args, ' ');
}

void SetVariables(const JobFlags& flags, Json& spec) {
  for (const std::string& text : flags.env) {
    const auto [name, value] = KeyAndValue(text, "--env");
    Put({{"name", name}, {"value", Shielded(value)}}, spec["env"]);
    Json own = TakeFromWorker(spec, "env");
    RemoveNamed(name, own);
    if (!own.empty()) WorkerOf(spec)["env"] = std::move(own);
  }
  for (const std::string& secret : flags.env_from)
    WorkerOf(spec)["envFrom"].push_back({{"secretRef", {{"name", secret}}}});
}

void SetProgram(const JobFlags& flags, Json& spec) {
  if (!flags.image.empty()) {
    spec["image"] = flags.image;
    TakeFromWorker(spec, "image");
  }
  if (!flags.command.empty()) {
    spec["command"] = Json::array();
    for (const std::string& word : flags.command) spec["command"].push_back(Shielded(word));
    TakeFromWorker(spec, "args");
  }
  if (spec.contains("trainer")) return;
  if (!spec.contains("command")) throw UsageError("give the command after --, as in: -- python train.py");
  if (!spec.contains("image"))
    throw UsageError("--image is required: name one that has Python and your libraries");
}

void SetSize(const JobFlags& flags, Json& spec) {
  for (const auto& [key, value] :
       {std::pair{"workers", flags.workers}, std::pair{"minWorkers", flags.min_workers},
        std::pair{"spareWorkers", flags.spare_workers}, std::pair{"gpusPerWorker", flags.gpus},
        std::pair{"processesPerWorker", flags.processes}}) {
    if (value) spec[key] = *value;
  }
  if (!flags.memory.empty()) spec["memory"]["perProcess"] = flags.memory;
}

void SetQueue(const JobFlags& flags, Json& job) {
  if (flags.queue.empty() && flags.volcano_queue.empty()) return;
  const bool kueue = !flags.queue.empty();
  Json& scheduling = job["spec"]["scheduling"];
  scheduling[kueue ? "kueueQueue" : "volcanoQueue"] = kueue ? flags.queue : flags.volcano_queue;
  scheduling.erase(kueue ? "volcanoQueue" : "kueueQueue");
  if (job["metadata"].contains("labels")) job["metadata"]["labels"].erase(protocol::kKueueQueueLabel);
}

// After the script, as "train" for `python -u train.py`.
std::string StemOf(const Json& base, const std::vector<std::string>& command) {
  for (const std::string& given : {TextAt(base, "metadata", "annotations", kStemAnnotation), NameOf(base),
                                   TextAt(base, "metadata", "generateName")}) {
    if (!given.empty()) return given;
  }
  for (size_t i = 0; i < command.size(); ++i) {
    if (command[i].find_first_of(" \n=") != std::string::npos) continue;
    if (command[i].ends_with(".py") || command[i].ends_with(".sh")) return fs::path(command[i]).stem();
    if (i > 0 && command[i - 1] == "-m" && !command[i].starts_with("torch.")) return command[i];
  }
  return "run";
}

// Without what the cluster has added to an object that was saved from it.
Json MetadataOf(const Json& base, const JobFlags& flags, const std::string& suffix) {
  Json metadata = Json::object();
  for (const char* key : {"namespace", "labels", "annotations"}) {
    if (!At(base, "metadata", key).empty()) metadata[key] = At(base, "metadata", key);
  }
  const std::string stem = FitName(StemOf(base, flags.command), kMaxNameLength - suffix.size(), "run");
  metadata["name"] = flags.name.empty() ? stem + suffix : flags.name;
  metadata["annotations"][kStemAnnotation] = flags.name.empty() ? stem : flags.name;
  metadata["annotations"].erase("kubectl.kubernetes.io/last-applied-configuration");
  for (const std::string& list : flags.labels) {
    for (const std::string& text : Split(list, ',')) {
      const auto [key, value] = KeyAndValue(text, "--labels");
      metadata["labels"][key] = value;
    }
  }
  return metadata;
}

}  // namespace

std::string Shielded(std::string_view text) {
  const auto names_variable = [&](size_t at) {
    const std::string_view rest = text.substr(at + 2);
    const auto end =
        std::ranges::find_if(rest, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    return end != rest.begin() && end != rest.end() && *end == ')';
  };
  std::string shielded;
  for (size_t i = 0; i < text.size(); ++i) {
    shielded += text[i];
    if (text[i] != '$') continue;
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (next == '$' || (i > 0 && text[i - 1] == '$') || (next == '(' && !names_variable(i))) shielded += '$';
  }
  if (Json::parse(protocol::Dump(shielded)) != shielded)
    throw UsageError(fmt::format("\"{}\" is not UTF-8, which is all that Kubernetes can store", text));
  return shielded;
}

Json BuildJob(const Json& base, const JobFlags& flags, const std::string& suffix) {
  Json job{
      {"apiVersion", kApiVersion}, {"kind", "TrainingJob"}, {"metadata", MetadataOf(base, flags, suffix)}};
  Json& spec = job["spec"] = At(base, "spec").is_object() ? base["spec"] : Json::object();
  spec.erase("code");
  SetProgram(flags, spec);
  SetSize(flags, spec);
  SetDatasets(flags.data, spec);
  SetCheckpoint(flags, NameOf(job), spec);
  SetVariables(flags, spec);
  SetQueue(flags, job);
  return job;
}

void GoOnFrom(const Json& earlier, const JobFlags& flags, Json& job) {
  Json& spec = job["spec"];
  spec.erase("suspend");
  const Json& theirs = At(earlier, "spec", "checkpoint");
  if (earlier.contains("spec") && theirs.is_null()) {
    throw std::runtime_error(
        fmt::format("--resume: job \"{}\" has no checkpoint folder to go on from. Start a new run, with "
                    "--checkpoint",
                    NameOf(earlier)));
  }
  Json& checkpoint = spec["checkpoint"];
  if (!flags.checkpoint.empty()) SetCheckpointPlace(flags.checkpoint, NameOf(earlier), checkpoint);
  if (!theirs.is_null()) {
    if (!flags.checkpoint.empty()) CheckSamePlace(flags.checkpoint, earlier);
    if (checkpoint.is_null()) checkpoint = theirs;
    // The keys to a bucket may have been renewed since.
    const Json secret = theirs.contains("url") ? At(checkpoint, "secretName") : Json();
    for (const char* key : kPlaceKeys) {
      checkpoint.erase(key);
      if (theirs.contains(key)) checkpoint[key] = theirs[key];
    }
    if (!secret.is_null()) checkpoint["secretName"] = secret;
  }
  if (checkpoint.contains("claimName") && TextAt(checkpoint, "path").empty())
    checkpoint["path"] = NameOf(earlier);
  checkpoint["resume"] = "Always";
}

void LeaveFolderOf(const Json& base, Json& job) {
  if (At(base, "spec", "code").is_null() || NameOf(base).empty()) return;
  for (const char* key : {"url", "path"}) {
    const std::string place = TextAt(job, "spec", "checkpoint", key);
    if (place.ends_with("/" + NameOf(base)))
      job["spec"]["checkpoint"][key] = place.substr(0, place.size() - NameOf(base).size()) + NameOf(job);
  }
}

bool ShareCheckpoints(const Json& job, const Json& other) {
  const auto place = [](const Json& one) {
    const Json& checkpoint = At(one, "spec", "checkpoint");
    const std::string url = TextAt(checkpoint, "url");
    if (url.empty()) return TextAt(checkpoint, "claimName") + ":" + CheckpointPath(one);
    return TextAt(checkpoint, "endpoint") + " " + url.substr(0, url.find_last_not_of('/') + 1);
  };
  return !At(job, "spec", "checkpoint").is_null() && place(job) == place(other);
}

std::string TakeWorkingDir(Json& job) { return TextAt(TakeFromWorker(job["spec"], "workingDir")); }

}  // namespace tender::plugin

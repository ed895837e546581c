#include "trainer/checkpoint/folder.h"

#include <fcntl.h>

#include <charconv>
#include <cstring>
#include <map>
#include <random>
#include <system_error>

#include "trainer/descriptor.h"
#include "trainer/fatal.h"

namespace tender::trainer::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "step-";
constexpr std::string_view kSuffix = ".ckpt";
constexpr char kPartialPrefix[] = ".tender-train-partial-";

void Check(bool succeeded, const char* verb, const fs::path& path) {
  const int error = errno;
  if (!succeeded) throw std::system_error(error, std::generic_category(), verb + (" " + path.string()));
}

std::optional<int64_t> StepOf(std::string_view name) {
  if (!name.starts_with(kPrefix)) return std::nullopt;
  name.remove_prefix(kPrefix.size());
  int64_t step = 0;
  const auto [rest, error] = std::from_chars(name.begin(), name.end(), step);
  if (error != std::errc() || step < 0 || std::string_view(rest, name.end()) != kSuffix) return std::nullopt;
  return step;
}

std::multimap<int64_t, fs::path, std::greater<>> NewestFirst(const fs::path& dir) {
  std::multimap<int64_t, fs::path, std::greater<>> found;
  for (const auto& entry : fs::directory_iterator(dir)) {
    const auto step = StepOf(entry.path().filename().string());
    if (step && !entry.is_directory()) found.emplace(*step, entry.path());
  }
  return found;
}

// A failure to read is not damage: it may pass, and going back a checkpoint would lose work for nothing.
std::vector<std::byte> ReadFile(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Check(static_cast<bool>(file), "cannot open", path);
  std::vector<std::byte> bytes(fs::file_size(path));
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(file.get(), bytes.data() + done, bytes.size() - done);
    Check(count >= 0, "cannot read", path);
    if (count == 0) bytes.resize(done);
    done += count;
  }
  return bytes;
}

void WriteFile(const fs::path& path, std::initializer_list<Bytes> parts) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  Check(static_cast<bool>(file), "cannot create", path);
  for (Bytes part : parts) {
    while (!part.empty()) {
      const ssize_t count = write(file.get(), part.data(), part.size());
      Check(count >= 0, "cannot write", path);
      part = part.subspan(count);
    }
  }
  Check(fsync(file.get()) == 0, "cannot sync", path);
}

}  // namespace

Folder::Folder(fs::path dir) : dir_(std::move(dir)) {
  try {
    fs::create_directories(dir_);
    Check(access(dir_.c_str(), R_OK | W_OK | X_OK) == 0, "cannot use", dir_);
  } catch (const std::system_error& error) {
    throw Fatal(kCheckpointNotWritable, "user " + std::to_string(geteuid()) +
                                            " cannot write checkpoints to " + dir_.string() + ": " +
                                            error.code().message());
  }
  for (const auto& entry : fs::directory_iterator(dir_)) {
    if (entry.path().filename().string().starts_with(kPartialPrefix)) unlink(entry.path().c_str());
  }
}

std::optional<Loaded> Folder::LoadNewest(const std::function<void(const std::string&)>& skipped) const {
  std::string first_fault;
  for (const auto& [step, path] : NewestFirst(dir_)) {
    Loaded loaded{path, ReadFile(path)};
    try {
      Parse(loaded.bytes);
      return loaded;
    } catch (const Damaged& damage) {
      const std::string fault = path.string() + ": " + damage.what();
      if (first_fault.empty()) first_fault = fault;
      skipped(fault);
    }
  }
  if (first_fault.empty()) return std::nullopt;
  throw Fatal(kCheckpointUnusable, "no checkpoint can be used (" + first_fault +
                                       "); restore one, or move them away to start from zero");
}

std::string Folder::Save(const Header& header, Bytes payload, int keep) const {
  const Frame frame = Encode(header, payload);
  std::string saved =
      Publish(std::string(kPrefix) + std::to_string(header.step) + std::string(kSuffix),
              {std::as_bytes(std::span(frame.prefix)), payload, std::as_bytes(std::span(frame.suffix))});
  // A later step is one that was skipped as damaged. It must not push out the one just written.
  for (const auto& [step, path] : NewestFirst(dir_)) {
    if (step <= header.step && --keep < 0 && path != saved) unlink(path.c_str());
  }
  return saved;
}

std::string Folder::Publish(const std::string& name, std::initializer_list<Bytes> parts) const {
  // Unique, because a cut-off worker of an earlier attempt may still be writing.
  const fs::path partial = dir_ / (kPartialPrefix + std::to_string(std::random_device()()));
  const fs::path path = dir_ / name;
  try {
    WriteFile(partial, parts);
    fs::rename(partial, path);
  } catch (const std::system_error& error) {
    unlink(partial.c_str());
    throw std::system_error(error.code(), "cannot write " + path.string());
  }
  // Some network file systems cannot sync a folder, and say EINVAL.
  const Descriptor folder(open(dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  Check(folder && (fsync(folder.get()) == 0 || errno == EINVAL), "cannot sync", dir_);
  return path;
}

}  // namespace tender::trainer::checkpoint

// Running pods keep their agent through an upgrade, so messages of past releases must lose nothing when read.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "protocol/report.h"
#include "protocol/roster.h"

namespace tender::protocol {
namespace {

using Json = nlohmann::json;

template <class Parse>
void ExpectReadWhole(const char* file, Parse parse) {
  int releases = 0;
  for (const auto& release : std::filesystem::directory_iterator(TENDER_FIXTURES)) {
    if (!release.is_directory()) continue;
    ++releases;
    const Json stored = Json::parse(std::ifstream(release.path() / file));
    for (const Json& change : Json::diff(stored, Json::parse(Encode(parse(stored.dump()))))) {
      EXPECT_TRUE(change["op"] == "add" || change["path"] == "/version") << release << ": " << change;
    }
  }
  EXPECT_GT(releases, 0);
}

TEST(StoredFormats, ARosterIsReadWhole) { ExpectReadWhole("roster.json", ParseRoster); }
TEST(StoredFormats, AReportIsReadWhole) { ExpectReadWhole("report.json", ParseReport); }

}  // namespace
}  // namespace tender::protocol

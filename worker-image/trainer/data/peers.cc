#include "trainer/data/peers.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "trainer/data/shuffle.h"
#include "trainer/fatal.h"

namespace tender::trainer::data {

std::vector<int64_t> Peers::Gather(int64_t value) const {
  std::vector<double> values(world_size);
  values[rank] = static_cast<double>(value);
  sum(values);
  return {values.begin(), values.end()};
}

int64_t Peers::Total(int64_t value) const {
  const std::vector<int64_t> values = Gather(value);
  return std::reduce(values.begin(), values.end());
}

int64_t Peers::Max(int64_t value) const { return std::ranges::max(Gather(value)); }

std::vector<std::string> Peers::Union(const std::vector<std::string>& names) const {
  std::string text;
  for (const std::string& name : names) text += name + '\0';
  // Only the first rank with each list sends it. Mostly that is rank 0 alone.
  const std::vector<int64_t> hashes = Gather(static_cast<int64_t>(HashName(text) >> 11));
  if (std::ranges::find(hashes, hashes[rank]) - hashes.begin() != rank) text.clear();
  const std::vector<int64_t> sizes = Gather(std::ssize(text));
  std::vector<double> letters(std::reduce(sizes.begin(), sizes.end()) + 1);
  std::ranges::copy(text, letters.begin() + std::reduce(sizes.begin(), sizes.begin() + rank));
  sum(letters);
  letters.pop_back();

  std::set<std::string> all;
  std::string name;
  for (const double letter : letters) {
    if (letter != 0) {
      name += static_cast<char>(letter);
    } else {
      all.insert(name);
      name.clear();
    }
  }
  return {all.begin(), all.end()};
}

void Peers::RequireSame(int64_t value, const std::string& what, const std::string& remedy) const {
  const std::vector<int64_t> values = Gather(value);
  const auto other = std::ranges::find_if(values, [&](int64_t each) { return each != values[0]; });
  if (other == values.end()) return;
  throw Fatal(kInvalidData, "rank 0 has " + std::to_string(values[0]) + " " + what + " and rank " +
                                std::to_string(other - values.begin()) + " has " + std::to_string(*other) +
                                "; " + remedy);
}

}  // namespace tender::trainer::data

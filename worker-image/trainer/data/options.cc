#include "trainer/data/options.h"

namespace tender::trainer::data {

Options ParseOptions(Section section) {
  Options options;
  options.format = section.Choice("format", {"auto", "idx"});
  options.shuffle = section.Flag("shuffle", options.shuffle);
  section.RefuseUnknownKeys();
  return options;
}

}  // namespace tender::trainer::data

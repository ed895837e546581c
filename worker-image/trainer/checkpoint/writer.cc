#include "trainer/checkpoint/writer.h"

#include "trainer/fatal.h"

namespace tender::trainer::checkpoint {

Writer::Writer(Folder folder, int keep, std::function<void(const std::string&)> written)
    : folder_(std::move(folder)), keep_(keep), written_(std::move(written)) {}

void Writer::Start(Header header, Bytes payload) {
  Wait();
  pending_ = std::async(std::launch::async, [this, header = std::move(header), payload] {
    // A step whose loss was finite can still ruin the weights, and the loss shows it only a step later.
    if (const std::string name = FindNonFinite(header, payload); !name.empty()) {
      throw Fatal(kNonFiniteLoss, name + " is not finite after step " + std::to_string(header.step) +
                                      "; lower optimizer.learningRate or set optimizer.maxGradientNorm");
    }
    written_(folder_.Save(header, payload, keep_));
  });
}

bool Writer::Busy() {
  if (pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return true;
  Wait();
  return false;
}

void Writer::Wait() {
  if (pending_.valid()) pending_.get();
}

}  // namespace tender::trainer::checkpoint

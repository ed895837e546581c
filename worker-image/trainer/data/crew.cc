#include "trainer/data/crew.h"

#include <utility>

namespace tender::trainer::data {

Crew::Crew(int threads) {
  for (int i = 1; i < threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      while (posted_.wait(lock, stop, [&] { return next_ < count_; })) Work(lock);
    });
  }
}

void Crew::Run(int64_t count, const std::function<void(int64_t)>& task) {
  std::unique_lock lock(mutex_);
  task_ = &task;
  next_ = 0;
  count_ = count;
  for (int64_t i = 1; i < count && i <= std::ssize(threads_); ++i) posted_.notify_one();
  Work(lock);
  idle_.wait(lock, [&] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Crew::Work(std::unique_lock<std::mutex>& lock) {
  ++busy_;
  while (next_ < count_) {
    const int64_t number = next_++;
    lock.unlock();
    try {
      (*task_)(number);
      lock.lock();
    } catch (...) {
      lock.lock();
      if (!error_) error_ = std::current_exception();
      next_ = count_;
    }
  }
  if (--busy_ == 0) idle_.notify_one();
}

}  // namespace tender::trainer::data

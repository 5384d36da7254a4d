#include "testbench/cli/interruption.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <utility>

#include "testbench/system/signals.hpp"

namespace nim::cli {
namespace {

using SignalClock = std::chrono::steady_clock;

/// `timeout` signals its child and then their whole group, which is still one request.
constexpr std::chrono::milliseconds echo{100};

struct Shared {
  std::atomic<const std::vector<std::string>*> drafts;
  std::atomic<int> first_signal;
  std::atomic<SignalClock::rep> first_at;
};

Shared& shared() {
  static constinit Shared state;
  return state;
}

void on_signal(int signal) {
  if (signal == SIGINT || signal == SIGTERM) {
    const SignalClock::duration now = SignalClock::now().time_since_epoch();
    if (shared().first_signal == 0) {
      shared().first_at = now.count();
      shared().first_signal = signal;
    }
    if (now - SignalClock::duration(shared().first_at) < echo) {
      return;
    }
  }
  if (const auto* const drafts = shared().drafts.load()) {
    for (const std::string& draft : *drafts) {
      unlink(draft.c_str());
    }
  }
  system::die_by(signal);
}

void set_handlers(void (*handler)(int)) {
  system::handle_signals({SIGINT, SIGTERM, SIGHUP, SIGPIPE}, handler);
}

}  // namespace

Interruption::Interruption(std::vector<std::string> drafts) : drafts_(std::move(drafts)) {
  shared().drafts = &drafts_;
  set_handlers(on_signal);
}

Interruption::~Interruption() {
  set_handlers(SIG_DFL);
  shared().drafts = nullptr;
}

bool Interruption::is_asked_for() { return shared().first_signal != 0; }

void Interruption::pass_on() {
  if (is_asked_for()) {
    system::die_by(shared().first_signal);
  }
}

}  // namespace nim::cli

#include "models/host/cpu.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace nim::host {

Cpu::Cpu(const sc_core::sc_module_name& name, sim::Context& context, const Config& config,
         RootComplex& root)
    : Clocked(name, context, sim::Clock(config.clock)),
      config_(config.cpu),
      root_(root),
      setup_(context, config.setup) {
  root.on_doorbell_sent = [this](Thread& writer, Time room_from) {
    writer.write_room_.give_back(sim::one_item, room_from);
    if (!writer.held_.empty()) {
      wake_from(schedule(writer));
    }
  };
}

Thread& Cpu::spawn(Program program, Time start) {
  return add_thread(std::move(program), start, next_core());
}

Thread& Cpu::spawn_in_kernel(Program program, Thread* beside) {
  if (beside != nullptr && beside->core_ == nullptr) {
    beside->core_ = &cores_.emplace_back(Core{beside->now_, {beside}});
  }
  Thread& thread = add_thread(std::move(program), Time::never(),
                              beside != nullptr ? beside->core_ : next_core());
  thread.is_of_kernel_ = true;
  return thread;
}

Core* Cpu::next_core() {
  if (!config_.cores) {
    return nullptr;
  }
  const std::size_t number = pinned_++ % *config_.cores;
  return number < cores_.size() ? &cores_[number] : &cores_.emplace_back();
}

Thread& Cpu::add_thread(Program program, Time start, Core* core) {
  if (const std::size_t full = leaves(); threads_.size() == full) {
    const std::vector<Cycles> old =
        std::exchange(earliest_, std::vector(4 * full, Cycles::never()));
    for (std::size_t index = 0; index < full; ++index) {
      set_due(index, old[full + index]);
    }
  }
  Thread& thread = threads_.emplace_back();
  thread.index_ = threads_.size() - 1;
  thread.program_ = setup_.watch(std::move(program));
  thread.alarm_ = start;
  thread.core_ = core;
  if (core != nullptr) {
    core->threads.push_back(&thread);
  }
  thread.write_room_ = sim::Credits<Time>({.items = config_.posted_writes});
  wake_from(schedule(thread));
  return thread;
}

void Cpu::hold_threads_until(Time time) {
  for (Thread& thread : threads_) {
    if (thread.now_ < time) {
      thread.now_ = time;
      wake_from(schedule(thread));
    }
  }
}

void Cpu::set_alarm(Thread& thread, Time alarm) {
  thread.alarm_ = alarm;
  wake_from(schedule(thread));
}

void Cpu::announce(Thread& thread, Time landing) {
  // Those of one source come in order, but a thread may poll for several.
  std::size_t place = thread.landings_.size();
  while (place > 0 && thread.landings_[place - 1] > landing) {
    --place;
  }
  thread.landings_.insert(place, landing);
  wake_from(schedule(thread));
}

void Cpu::write_register(Thread& thread, Register target, sim::Payload data) {
  if (!thread.program_) {
    // It was not spawned: its software runs outside the model, on no core that could stall.
    root_.write_register(thread.now_ + config_.mmio_latency, target, std::move(data));
    return;
  }
  if (thread.held_.empty() && thread.write_room_.cover(sim::one_item, context().now())) {
    post_write(thread, thread.now_, target, std::move(data));
    return;
  }
  thread.held_.push({thread.now_ - thread.stalled_, target, std::move(data)});
  wake_from(schedule(thread));
}

void Cpu::post_write(Thread& thread, Time at, Register target, sim::Payload data) {
  thread.write_room_.spend(sim::one_item);
  root_.write_register(at + config_.mmio_latency, target, std::move(data), &thread);
}

void Cpu::post_held_writes(Thread& thread, Time now) {
  while (!thread.held_.empty() && thread.write_room_.cover(sim::one_item, now)) {
    Thread::HeldWrite write = thread.held_.pop();
    const Time stall = excess(now, write.at + thread.stalled_);
    thread.stalled_ += stall;
    thread.now_ += stall;
    post_write(thread, write.at + thread.stalled_, write.target, std::move(write.data));
  }
  if (thread.core_ != nullptr) {
    thread.core_->free_at = std::max(thread.core_->free_at, thread.now_);
  }
}

Cycles Cpu::schedule(const Thread& thread) {
  if (!thread.held_.empty()) {
    const Cycles room = clock().at_or_after(thread.write_room_.when(sim::one_item));
    set_due(thread.index_, room);
    return room;
  }
  if (thread.is_in_line_) {
    const Core& core = *thread.core_;
    const Cycles turn =
        core.line.front() == &thread ? clock().containing(core.free_at) : Cycles::never();
    set_due(thread.index_, turn);
    return turn;
  }
  const Time landing = thread.landings_.empty() ? Time::never() : thread.landings_.front();
  // It may start again in the cycle in which its last work ends, so that costs add up exactly.
  const Cycles alarm = thread.alarm_ <= thread.now_ ? Cycles{} : clock().at_or_after(thread.alarm_);
  const Cycles due =
      std::max(std::min(alarm, clock().at_or_after(landing)), clock().containing(thread.now_));
  set_due(thread.index_, due);
  return due;
}

void Cpu::set_due(std::size_t index, Cycles due) {
  for (std::size_t node = leaves() + index; node > 0 && earliest_[node] != due; node /= 2) {
    earliest_[node] = due;
    due = std::min(due, earliest_[node ^ 1U]);
  }
}

void Cpu::collect_due(std::size_t node, Cycles now) {
  if (earliest_[node] > now) {
    return;
  }
  if (node >= leaves()) {
    running_.push_back(node - leaves());
    return;
  }
  collect_due(2 * node, now);
  collect_due((2 * node) + 1, now);
}

bool Cpu::gets_core(Thread& thread, Cycles now) {
  Core& core = *thread.core_;
  if (!std::exchange(thread.is_in_line_, true)) {
    core.line.push(&thread);
  }
  if (schedule(thread) > now) {
    return false;
  }
  core.line.pop();
  thread.is_in_line_ = false;
  thread.wait_until(core.free_at);
  return true;
}

void Cpu::step(Cycles now) {
  const Time time = clock().edge(now);
  running_.clear();
  collect_due(1, now);
  for (const std::size_t index : running_) {
    Thread& thread = threads_[index];
    if (!thread.held_.empty()) {
      post_held_writes(thread, time);
      if (schedule(thread) > now) {
        continue;
      }
    }
    if (thread.core_ != nullptr && !gets_core(thread, now)) {
      continue;
    }
    while (!thread.landings_.empty() && thread.landings_.front() <= time) {
      thread.landings_.pop();
    }
    thread.woken_ = time;
    thread.now_ = std::max(thread.now_, time);
    thread.alarm_ = thread.program_(thread);
    schedule(thread);
    if (Core* const core = thread.core_) {
      core->free_at = thread.now_;
      if (!core->line.empty()) {
        schedule(*core->line.front());
      }
    }
  }
}

void Cpu::reset_state() {
  threads_.clear();
  cores_.clear();
  pinned_ = 0;
  setup_.reset();
  assigned_ = 0;
  earliest_.assign(2, Cycles::never());
}

Time Cpu::busy_until() const {
  Time latest;
  for (const Thread& thread : threads_) {
    latest = std::max(latest, thread.now_);
  }
  return latest;
}

Time Cpu::spent_on_setup() const {
  Time sum;
  for (const Thread& thread : threads_) {
    sum += thread.setting_up_;
  }
  return sum;
}

bool Cpu::assign_new_threads(TrafficId traffic) {
  const bool has_new = assigned_ < threads_.size();
  for (; assigned_ < threads_.size(); ++assigned_) {
    threads_[assigned_].traffic_ = traffic;
  }
  return has_new;
}

void Cpu::for_each_core(const auto& visit) const {
  for (const Thread& thread : threads_) {
    if (thread.core_ == nullptr) {
      visit(std::array{&thread});
    }
  }
  for (const Core& core : cores_) {
    visit(core.threads);
  }
}

CoreTimes Cpu::busiest_core_of(TrafficId traffic) const {
  const auto is_own = [traffic](const Thread* thread) {
    return thread->traffic_ == traffic && !thread->in_background_ &&
           ThreadTimes{thread->spent_}.busy() > Time{};
  };
  const bool uses_kernel =
      !cores_.empty() && std::ranges::any_of(threads_, [&](const Thread& thread) {
        return thread.is_of_kernel_ && is_own(&thread);
      });
  CoreTimes busiest;
  for_each_core([&](std::span<const Thread* const> threads) {
    // RSS gives any connection to the cores that run the kernel alone.
    if (std::ranges::none_of(threads, is_own) &&
        !(uses_kernel && std::ranges::all_of(threads, &Thread::is_of_kernel_))) {
      return;
    }
    CoreTimes times;
    for (const Thread* const thread : threads) {
      std::ranges::transform(times.spent, thread->spent_, times.spent.begin(), std::plus{});
      times.stalled += thread->stalled_;
      times.programs +=
          !thread->is_of_kernel_ && ThreadTimes{thread->spent_}.busy() > Time{} ? 1U : 0U;
      times.runs_kernel = times.runs_kernel || thread->is_of_kernel_;
    }
    if (times.busy() + times.stalled > busiest.busy() + busiest.stalled) {
      busiest = times;
    }
  });
  return busiest;
}

void Cpu::report(sim::Statistics& out, Time end) const {
  Time total;
  Time busiest;
  Time stalled;
  for_each_core([&](std::span<const Thread* const> threads) {
    Time of_core;
    for (const Thread* const thread : threads) {
      const Time busy = excess(ThreadTimes{thread->spent_}.busy() + thread->setting_up_,
                               excess(thread->now_, end));
      total += busy;
      stalled += thread->stalled_;
      of_core += thread->in_background_ ? Time{} : busy;
    }
    busiest = std::max(busiest, of_core);
  });
  out.count("threads", threads_.size());
  out.count("busy_ns", total / 1_ns);
  out.count("doorbell_stall_ns", stalled / 1_ns);
  out.load(
      cores_.empty()
          ? "host CPU, its busiest thread (host.cpu costs; a flow's threads and batch)"
          : "host CPU, its busiest core (host.cpu and host.tcp costs; a flow's qps and threads)",
      sim::Load::Kind::busy, busiest, sim::Resource::thread);
}

}  // namespace nim::host

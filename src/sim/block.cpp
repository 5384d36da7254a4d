#include "nim/sim/block.hpp"

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <unordered_map>

namespace nim::sim {
namespace {

[[noreturn, gnu::noinline]] void refuse_late_work(const char* block) {
  throw std::logic_error(std::string(block) + " was handed work for a cycle that has begun");
}

void report_all(const Block& block, Statistics& out, Time end) {
  for (const Block* reporter : block.reporters()) {
    reporter->report(out, end);
  }
}

}  // namespace

void Context::run_until(Time time) {
  if (!agenda_.is_detached()) {
    require_log_paths_in_use();
  }
  agenda_.run_until(time, alone_);
}

Time Context::next_work() const {
  Time earliest = Time::never();
  for (const Block* block : blocks_) {
    earliest = std::min(earliest, block->next_wake());
  }
  return earliest;
}

Time Context::busy_until() const {
  Time latest;
  for (const Block* block : blocks_) {
    latest = std::max(latest, block->busy_until());
  }
  return latest;
}

void Context::reset(std::uint64_t seed) {
  config_.seed = seed;
  agenda_.restart();
  for (Block* block : blocks_) {
    block->reset();
  }
}

Statistics Context::statistics(Time end) const {
  Statistics root;
  // Looking through the groups for each block would take too long on a large fabric.
  std::unordered_map<std::string_view, Statistics*> groups;
  for (const Block* block : blocks_) {
    if (block->reporters().empty()) {
      continue;
    }
    const std::string_view path = block->name();
    Statistics* group = &root;
    for (std::size_t begin = 0, dot = 0; dot != std::string_view::npos; begin = dot + 1) {
      dot = path.find('.', begin);
      const std::string_view name = path.substr(begin, dot - begin);
      Statistics*& known = groups[path.substr(0, dot)];
      if (known == nullptr) {
        // Below the top, a block's own report may have made the group already.
        known = group == &root ? &root.groups.emplace_back(Statistics{.name = std::string(name)})
                               : &group->group(name);
      }
      group = known;
    }
    report_all(*block, *group, end);
  }
  return root;
}

Statistics statistics_of(const sc_core::sc_object& module, Time end) {
  Statistics tree{.name = module.basename()};
  if (const auto* const block = dynamic_cast<const Block*>(&module)) {
    report_all(*block, tree, end);
  }
  for (const sc_core::sc_object* const child : module.get_child_objects()) {
    const auto* const block = dynamic_cast<const Block*>(child);
    if (block != nullptr ? !block->reporters().empty()
                         : dynamic_cast<const sc_core::sc_module*>(child) != nullptr) {
      tree.groups.push_back(statistics_of(*child, end));
    }
  }
  return tree;
}

void Context::sample(Samples& out) {
  for (Block* block : blocks_) {
    out.begin(block->name());
    for (Block* reporter : block->reporters()) {
      reporter->sample(out);
    }
  }
}

std::vector<std::string> Context::unfinished() const {
  std::vector<std::string> all;
  for (const Block* block : blocks_) {
    std::vector<std::string> phrases;
    block->describe_unfinished(phrases);
    for (const std::string& phrase : phrases) {
      all.push_back(std::string(block->name()) + ": " + phrase);
    }
  }
  return all;
}

void Context::audit_credits() const {
  for (const Block* block : blocks_) {
    if (!block->has_all_credits()) {
      throw std::logic_error(std::string(block->name()) + " came to rest without all its credits");
    }
  }
}

Block::Block(const sc_core::sc_module_name& name, Context& context)
    : sc_module(name), context_(context) {
  context.blocks_.push_back(this);
}

Clocked::Clocked(const sc_core::sc_module_name& name, Context& context, Clock clock)
    : Block(name, context),
      clock_(clock),
      steps_every_cycle_(context.config().clocking == Clocking::every_cycle) {
  context.agenda_.enrol(*this);
  set_first_alarm();
}

void Clocked::reset() {
  reset_state();
  due_ = clock_.at_or_after(context().now());
  set_first_alarm();
}

void Clocked::set_first_alarm() {
  alarm_ = due_;
  Partition::set_alarm(*this, Time::never());
  context().agenda_.bring_forward(*this, clock_.edge(alarm_));
}

Time Clocked::next_wake() const {
  return due_ == Cycles::never() ? Time::never() : clock_.edge(due_);
}

void Clocked::wake() {
  const Cycles now = alarm_;
  due_ = Cycles{0};  // Mutes `wake_at`, since `next_work` follows.
  step(now);
  const Cycles next = now + 1_cycles;
  due_ = std::max(next, next_work());
  alarm_ = steps_every_cycle_ ? next : due_;
  Partition::set_alarm(*this, alarm_ == Cycles::never() ? Time::never() : clock_.edge(alarm_));
}

void Clocked::bring_forward(Cycles cycle) {
  const Time time = clock_.edge(cycle);
  if (context().agenda_.has_begun(*this, time)) [[unlikely]] {
    refuse_late_work(name());
  }
  due_ = cycle;
  if (cycle < alarm_) {
    alarm_ = cycle;
    context().agenda_.bring_forward(*this, time);
  }
}

}  // namespace nim::sim

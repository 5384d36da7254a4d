#include "testbench/workloads/tester.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "nim/sim/per_port.hpp"

namespace nim::workloads {
namespace {

/// One frame a cycle is above the 595 M/s of the fastest link.
constexpr sim::Clock tester_clock(1_GHz);

Priority priority_of(const FrameStream& stream) {
  return {static_cast<std::uint8_t>(stream.config().priority)};
}

}  // namespace

Tester::Sockets::Sockets(Tester& owner, std::size_t port)
    : out(sc_core::sc_gen_unique_name("out"),
          [&owner, port](const auto& credit) {
            owner.sides_[port].wire_free = tester_clock.containing(credit.at);
          }),
      in(sc_core::sc_gen_unique_name("in"),
         [&owner, port](const FrameTransfer& frame) { owner.receive(owner.sides_[port], frame); }) {
}

Tester::Tester(const sc_core::sc_module_name& name, sim::Context& context,
               const port::LinkConfig& link, Sink sink)
    : Clocked(name, context, tester_clock),
      ports(sim::per_port<port::Port>("port", context, [&](PortId) { return link; })),
      cables_in(sim::per_port<port::Cable>("cable", context, [&](PortId) { return link; })),
      line_rate_(link.rate),
      sink_(std::move(sink)) {
  for (std::size_t port = 0; port < port_count; ++port) {
    sockets_[port].out.bind(ports[port].from_module);
    ports[port].to_module.bind(sockets_[port].in);
    cables_in[port].out.bind(ports[port].from_cable);
    ports[port].sent.attach([this, port](const FrameTransfer& transfer) {
      for (FrameStream* stream : sides_[port].streams) {
        stream->on_departed(transfer);
      }
    });
  }
  Tester::reset_state();
}

void Tester::reset_state() {
  sides_.assign(port_count, Side({tester_clock, line_rate_, PrioritySet::all()}));
}

void Tester::add(FrameStream& stream) {
  sides_.at(stream.config().port).streams.push_back(&stream);
  wake_from(next_work());
}

void Tester::receive(Side& side, const FrameTransfer& transfer) {
  const Frame& frame = transfer.frame;
  const wire::ParsedFrame parsed =
      wire::parse_frame(frame.stored.bytes(), frame.length.value, frame.length.value);
  if (parsed.kind == wire::FrameKind::pause) {
    const Cycles arrival = clock().at_or_after(transfer.end);
    side.pauses.push({arrival, parsed.pause});
    wake_at(arrival);
  } else {
    sink_(frame.stored.bytes(), transfer.end);
  }
}

Cycles Tester::ready_at(const Side& side, const FrameStream& stream) const {
  return std::max(
      {side.wire_free, clock().containing(stream.next_due()),
       stream.config().obey_pause ? side.timers.paused_until(priority_of(stream)) : Cycles{}});
}

void Tester::step(Cycles now) {
  for (std::size_t port = 0; port < port_count; ++port) {
    Side& side = sides_[port];
    while (side.pauses.due(now)) {
      side.timers.load(side.pauses.pop().pause, now);
    }
    for (std::size_t tried = 0; tried < side.streams.size(); ++tried) {
      const std::size_t index = (side.turn + tried) % side.streams.size();
      FrameStream& stream = *side.streams[index];
      if (ready_at(side, stream) <= now) {
        side.turn = index + 1;
        const Time start = std::max(clock().edge(now), stream.next_due());
        sockets_[port].out.send({start, start, stream.take_next()});
        break;
      }
    }
  }
}

Cycles Tester::next_work() const {
  Cycles next = Cycles::never();
  for (const Side& side : sides_) {
    next = std::min(next, side.pauses.next());
    for (const FrameStream* stream : side.streams) {
      next = std::min(next, ready_at(side, *stream));
    }
  }
  return next;
}

void Tester::describe_unfinished(std::vector<std::string>& out) const {
  for (const Side& side : sides_) {
    for (const FrameStream* stream : side.streams) {
      if (stream->next_due() != Time::never() && stream->config().obey_pause &&
          clock().edge(side.timers.paused_until(priority_of(*stream))) > context().now()) {
        out.push_back(fmt::format("workload {} is paused", stream->config().name));
      }
    }
  }
}

}  // namespace nim::workloads

#include "testbench/checker/checker.hpp"

#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "testbench/checker/connection.hpp"
#include "testbench/checker/frame_rules.hpp"
#include "testbench/checker/pause_rules.hpp"

namespace nim::checker {
namespace {

struct Address {
  wire::IpAddress ip;
  Qpn qp;
  friend bool operator==(const Address&, const Address&) = default;
};

struct AddressHash {
  std::size_t operator()(const Address& address) const {
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(address.ip.bytes);
    return (halves[0] * 31 + halves[1]) * 0x9E37'79B9'7F4A'7C15U + address.qp.value;
  }
};

struct Side {
  std::shared_ptr<Connection> connection;
  std::uint8_t index = 0;
};

}  // namespace

struct Checker::State {
  void forget(const Endpoint& endpoint) {
    if (const auto found = sides.find({endpoint.ip, endpoint.qp}); found != sides.end()) {
      const std::shared_ptr<Connection> connection = found->second.connection;
      for (const std::size_t side : {0U, 1U}) {
        sides.erase({connection->endpoint(side).ip, connection->endpoint(side).qp});
      }
    }
  }

  void pass_to_connection(const Packet& packet, const wire::Route& route, Connection::Fate fate) {
    const auto found = sides.find({route.destination_ip, packet.headers.destination_qp});
    if (found == sides.end()) {
      return;
    }
    Connection& connection = *found->second.connection;
    const auto sender = static_cast<std::uint8_t>(1 - found->second.index);
    if (connection.endpoint(sender).ip == route.source_ip) {
      connection.observe({packet, sender, fate}, findings);
    }
  }

  Findings findings;
  std::unordered_map<Address, Side, AddressHash> sides;
  PauseRules pauses;
  std::uint64_t connections = 0;
  std::uint64_t frames = 0;
  std::uint64_t roce_frames = 0;
};

Checker::Checker(Options options) : state_(std::make_unique<State>()) {
  state_->findings.options = std::move(options);
}
Checker::Checker(Checker&& other) noexcept = default;
Checker& Checker::operator=(Checker&& other) noexcept = default;
Checker::~Checker() = default;

void Checker::connect(const Pairing& pairing) {
  if (pairing.mtu && !is_path_mtu(*pairing.mtu)) {
    throw std::invalid_argument(
        fmt::format("a path MTU is 256, 512, 1024, 2048 or 4096 B, not {}", *pairing.mtu));
  }
  state_->forget(pairing.a);
  state_->forget(pairing.b);
  const auto connection = std::make_shared<Connection>(pairing, ++state_->connections);
  state_->sides[{pairing.a.ip, pairing.a.qp}] = {connection, 0};
  state_->sides[{pairing.b.ip, pairing.b.qp}] = {connection, 1};
}

void Checker::disconnect(std::uint64_t time_ps, const Endpoint& endpoint, bool abandons) {
  Findings& findings = state_->findings;
  const auto found = state_->sides.find({endpoint.ip, endpoint.qp});
  if (found == state_->sides.end()) {
    return;
  }
  const std::string earlier = findings.open_question;
  found->second.connection->finish(time_ps, findings);
  if (abandons) {
    findings.open_question = earlier;
  } else if (findings.open_question != earlier) {
    findings.open_question += " as its QP is connected again";
  }
  state_->forget(endpoint);
}

void Checker::on_sent(std::uint64_t time_ps, const wire::ParsedFrame& frame,
                      std::span<const std::uint8_t> bytes, bool is_judged) {
  Findings& findings = state_->findings;
  Packet packet(++state_->frames, time_ps, frame, bytes);
  packet.is_judged = is_judged;
  const bool is_roce = frame.names_qp();
  state_->roce_frames += is_roce ? 1 : 0;
  if (frame.defect == wire::Defect::headers_not_captured) {
    return;  // The observer's doing, not the sender's.
  }
  if (is_roce) {
    std::uint64_t began_ps = time_ps;
    if (findings.on_bench()) {
      // There a frame's time is that of its last byte.
      constexpr std::uint64_t preamble_and_fcs = 12;
      began_ps -=
          std::min(time_ps, wire_time_ps(bytes.size() + preamble_and_fcs, findings.options));
      findings.idle_times.on_sent(frame.route.source_ip, began_ps, time_ps, findings.options);
    }
    state_->pauses.on_sent(packet, began_ps, frame.route, findings);
  }
  if (judge_frame(packet, frame, bytes, findings)) {
    state_->pass_to_connection(packet, frame.route, Connection::Fate::sent);
  } else {
    findings.frames_judged += is_roce ? 1 : 0;
  }
}

void Checker::on_delivered(std::uint64_t time_ps, const wire::ParsedFrame& frame) {
  if (frame.defect != wire::Defect::none) {
    return;
  }
  if (frame.kind == wire::FrameKind::pause && state_->findings.judges_silence()) {
    state_->pauses.on_pause_delivered(time_ps, frame, state_->findings.options);
    if (state_->findings.on_bench()) {
      state_->findings.idle_times.on_pause_delivered(time_ps, frame.pause,
                                                     state_->findings.options);
    }
  } else if (frame.names_qp()) {
    const Packet packet(state_->frames, time_ps, frame);
    if ((packet.opcode->transport == wire::Transport::rc && !has_reserved_syndrome(packet)) ||
        packet.is(wire::Operation::cnp)) {
      state_->pass_to_connection(packet, frame.route, Connection::Fate::delivered);
    }
  }
}

void Checker::finish(std::uint64_t time_ps) {
  for (const auto& [address, side] : state_->sides) {
    if (side.index == 0) {
      side.connection->finish(time_ps, state_->findings);
    }
  }
  put_in_frame_order(state_->findings.kept);
}

void Checker::waive(Rule rule) { state_->findings.options.waived.insert(rule); }

const std::vector<Violation>& Checker::violations() const { return state_->findings.kept; }
std::uint64_t Checker::violation_count() const { return state_->findings.count; }
const std::string& Checker::open_question() const { return state_->findings.open_question; }
std::uint64_t Checker::tolerated(Rule rule) const {
  return state_->findings.tolerated.at(static_cast<std::size_t>(rule));
}
std::uint64_t Checker::waived(Rule rule) const {
  return state_->findings.waived.at(static_cast<std::size_t>(rule));
}
std::uint64_t Checker::frames_judged() const { return state_->findings.frames_judged; }
std::uint64_t Checker::frames_unjudged() const { return state_->roce_frames - frames_judged(); }

}  // namespace nim::checker

#include "testbench/system/link_watch.hpp"

namespace nim::system {

void LinkWatch::watch(Node& node) {
  const Config& nim = node.config.nim;
  habits_[node.id] = {.reorders = nim.reorder_in_effect().mode != ReorderMode::off,
                      .probes = nim.rdma.adapts(),
                      .sprays = nim.multipath != rdma::Multipath::off};
  for (port::Port& port : node.ports) {
    port.sent.attach([this](const FrameTransfer& transfer) {
      const Frame& frame = transfer.frame;
      // A copy, so that watching holds on to nothing that a fault may change.
      const bool whole = frame.stored.size() == frame.length;
      events_.emplace(transfer.at.value,
                      Sent{frame.parsed(),
                           whole ? sim::Payload::copy_of(frame.stored.bytes()) : sim::Payload{},
                           {frame.tag.source}});
    });
    port.received.attach([this](const FrameTransfer& transfer) {
      events_.emplace(transfer.end.value, transfer.frame.parsed());
    });
  }
  node.host.verbs.changed.attach(
      [this, id = node.id](const host::QpChange& change, const Connection& connection) {
        const bool has_peer = change.type == QpType::rc || change.type == QpType::uc;
        if (has_peer && change.from != change.to) {
          events_.emplace(context_.now().value, Changed{id, change, connection});
        }
      });
}

void LinkWatch::catch_up(Time time) {
  for (; !events_.empty() && events_.begin()->first <= time.value; events_.erase(events_.begin())) {
    const auto& [at, event] = *events_.begin();
    if (const Sent* const sent = std::get_if<Sent>(&event)) {
      announce(*sent);
      checker_.on_sent(at, sent->frame, sent->bytes.bytes());
    } else if (const Changed* const changed = std::get_if<Changed>(&event)) {
      apply(*changed);
    } else {
      checker_.on_delivered(at, std::get<wire::ParsedFrame>(event));
    }
  }
}

void LinkWatch::apply(const Changed& changed) {
  const Connection& given = changed.connection;
  const Qpn qp = changed.change.qp;
  if (changed.change.to == QpState::rtr) {
    const QpName name{given.route.source_ip.bytes, qp};
    names_[{changed.node, qp}] = name;
    const auto awaited = awaited_.extract(name);
    ends_[name] = {.connection = given, .announced = awaited && awaited.mapped() == given.peer};
  } else if (changed.change.to == QpState::reset) {
    if (const auto name = names_.extract({changed.node, qp})) {
      ends_.erase(name.mapped());
    }
  } else if (changed.change.from == QpState::rtr && changed.change.to == QpState::rts) {
    End& end = ends_.at(names_.at({changed.node, qp}));
    end.connection.send_psn = given.send_psn;
    end.connection.timeout = given.timeout;
    end.connection.max_rd_atomic = given.max_rd_atomic;
    end.sends = true;
  }
}

// The checker is told as the first frame leaves, when most is known of both ends.
void LinkWatch::announce(const Sent& sent) {
  const wire::Route& route = sent.frame.route;
  const auto found = ends_.find({route.source_ip.bytes, sent.qp});
  if (!sent.frame.names_qp() || found == ends_.end() || found->second.announced) {
    return;
  }
  const Connection& own = found->second.connection;
  const QpName peer_name{own.route.destination_ip.bytes, own.peer};
  const auto describe = [](End& end, checker::Endpoint& endpoint) {
    end.announced = true;
    if (end.sends) {
      endpoint.first_psn = end.connection.send_psn;
      endpoint.max_rd_atomic = end.connection.max_rd_atomic;
      endpoint.ack_timeout_ps = end.connection.ack_timeout().value;
    }
  };
  checker::Pairing pairing{.a{route.source_ip, sent.qp},
                           .b{own.route.destination_ip, own.peer, own.receive_psn},
                           .mtu = static_cast<std::uint32_t>(own.mtu.value)};
  describe(found->second, pairing.a);
  const auto peer = ends_.find(peer_name);
  if (peer != ends_.end() && peer->second.connection.peer == sent.qp) {
    describe(peer->second, pairing.b);
  } else {
    awaited_[peer_name] = sent.qp;
  }
  for (checker::Endpoint* const end : {&pairing.a, &pairing.b}) {
    const Habits& habits = habits_[node_at(end->ip)];
    end->reorders = habits.reorders;
    end->probes = habits.probes;
    end->sprays = habits.sprays;
  }
  checker_.connect(pairing);
}

void LinkWatch::reset() {
  checker_ = checker::Checker(options_);
  events_.clear();
  ends_.clear();
  names_.clear();
  awaited_.clear();
}

}  // namespace nim::system

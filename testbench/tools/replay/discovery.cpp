#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <ranges>
#include <utility>

#include "testbench/tools/replay/agreements.hpp"
#include "testbench/tools/replay/echoes.hpp"
#include "testbench/tools/replay/passes.hpp"
#include "testbench/tools/replay/reuse.hpp"

namespace nim::replay {
namespace {

constexpr Bytes mtu_at(std::size_t place) { return 256_B * (std::uint64_t{1} << place); }

void vote_by_size(const FrameInfo& frame, std::span<std::uint64_t> votes) {
  const wire::OpcodeInfo& opcode = frame.opcode();
  for (std::size_t place = 0; opcode.payload && !opcode.last && place < votes.size(); ++place) {
    votes[place] += mtu_at(place).value == frame.parsed.payload_length ? 1U : 0U;
  }
}

/// The largest of those with most votes.
std::optional<Bytes> winner_of(std::span<const std::uint64_t> votes) {
  std::size_t best = 0;
  for (std::size_t place = 1; place < votes.size(); ++place) {
    best = votes[place] >= votes[best] ? place : best;
  }
  return votes[best] == 0 ? std::nullopt : std::optional(mtu_at(best));
}

/// Finds the key that most frames have, with one counter. A tie goes to the earlier.
void vote_on_partition(const FrameInfo& frame, std::uint16_t& key, std::uint64_t& lead) {
  const std::uint16_t seen = frame.headers().partition_key;
  key = lead == 0 ? seen : key;
  lead = seen == key ? lead + 1 : lead - 1;
}

void note_headers(const FrameInfo& frame, Connection& connection) {
  connection.is_blind |= frame.is_cut_in_headers();
  connection.is_tracked |= frame.headers().has_delivery_headers();
  connection.probes |= frame.headers().is_selective();
}

/// A response that is no RC connection's may answer one on UC.
bool may_answer_on_uc(const Connection& connection, const QpName& name, Position at,
                      Position reach) {
  return connection.type == QpType::uc && connection.responder == std::get<0>(name) &&
         connection.requester == std::get<1>(name) && at >= 0 && at < reach;
}

class Discovery {
 public:
  explicit Discovery(const FrameFeed& feed) : feed_(feed) {}

  void add(const StoredFrame& frame) {
    const bool is_receipt = frame.parsed.kind == wire::FrameKind::receipt;
    if ((!is_receipt && frame.parsed.kind != wire::FrameKind::roce) ||
        (frame.parsed.defect != wire::Defect::none && !frame.is_cut_in_headers())) {
      return;
    }
    const wire::Route& route = frame.parsed.route;
    const std::size_t from = setup_.add_host(route.source_ip, route.source_mac);
    setup_.hosts[from].is_heard = true;
    const QpName name{from, setup_.add_host(route.destination_ip, route.destination_mac),
                      frame.headers().destination_qp};
    const wire::OpcodeInfo& opcode = frame.opcode();
    if (is_receipt) {
      pair(name, echoes_.on_receipt(frame, name));
    } else if (frame.turn == Turn::past) {
      if (const auto place = current_.find(name); place != current_.end() && frame.is_request()) {
        echoes_.on_request(frame, place->second);
      }
    } else if (opcode.transport <= wire::Transport::uc && opcode.is_response()) {
      pair(name, echoes_.on_response(frame, name, !claims_.contains(name), feed_.ahead()));
      on_response(frame, name);
    } else if (opcode.transport <= wire::Transport::uc) {
      on_request(frame, name);
    } else if (frame.is_sound_roce() && opcode.deth && frame.headers().destination_qp == Qpn{1}) {
      on_management(frame, name);
    } else if (frame.is_sound_roce() && opcode.deth) {
      setup_.datagram_senders.emplace(std::get<1>(name), from, frame.headers().deth.source_qp);
    }
  }

  [[nodiscard]] Setup finish() && {
    settle_claims();
    settle_mtus();
    for (std::size_t place = 0; place < streams_.size(); ++place) {
      Connection& connection = setup_.connections[place];
      connection.is_blind |= echoes_.lacks_receipts() && connection.is_tracked;
      if (!streams_[place].has_begun) {
        connection.first_psn = streams_[place].first_seen + (Psn::modulus - 1);
      }
    }
    return std::move(setup_);
  }

 private:
  /// For 256 B up to 4096 B. Evidence is counted, so that one wrong frame decides nothing.
  using MtuVotes = std::array<std::uint64_t, 5>;

  struct Stream {
    MtuVotes sizes{};
    MtuVotes spans{};  ///< Weaker: those that explain how far a READ moved the PSN.
    Bytes largest_payload;
    bool has_begun = false;  ///< A message has, so that `first_psn` is set.
    bool has_progress = false;
    bool is_claimed = false;
    Position reach = 0;  ///< Beyond any PSN that its requests may have taken.
    std::uint64_t messages = 0;
    std::optional<wire::TransportHeaders> last_read;
    Psn first_seen;
    History history;
    std::uint64_t partition_lead = 0;  ///< Of its key over all others.
  };

  /// The responses to one QP.
  struct Claim {
    std::optional<std::size_t> connection;
    bool is_tentative = false;  ///< Another QP's responses fit that connection better.
    std::uint64_t responses = 0;
    MtuVotes sizes{};
    std::uint16_t source_port = 0;
    Msn last_msn;
    Psn last_psn;
  };

  void pair(const QpName& name, std::optional<std::size_t> place) {
    if (place) {
      claims_[name].connection = place;
      claims_[name].is_tentative = false;
      streams_[*place].is_claimed = true;
    }
  }

  void on_management(const StoredFrame& frame, const QpName& name) {
    const Agreements::News news = agreements_.add(frame, name);
    for (const QpName& each : news.connected) {
      current_.erase(each);
    }
    if (const auto ended = news.disconnected ? current_.find(*news.disconnected) : current_.end();
        ended != current_.end()) {
      Connection& connection = setup_.connections[ended->second];
      connection.is_disconnected = true;
      if (const auto back = current_.find({connection.responder, connection.requester,
                                           connection.requester_qp.value_or(Qpn{})});
          back != current_.end()) {
        setup_.connections[back->second].is_disconnected = true;
      }
    }
  }

  /// Returns the frame with which a new connection on this QP begins, if this request opens one.
  std::optional<FrameNumber> notice_reuse(const FrameInfo& frame, const QpName& name) {
    const auto used = current_.find(name);
    if (used == current_.end() || !frame.opcode().first) {
      return std::nullopt;
    }
    Connection& old = setup_.connections[used->second];
    Stream& stream = streams_[used->second];
    if (!begins_anew(frame, old, stream.history, feed_.ahead())) {
      return std::nullopt;
    }
    // The responses that follow are for a new connection, even if they name the same QP.
    const auto [from, to, qp] = name;
    for (auto claim = claims_.lower_bound({to, from, Qpn{}});
         claim != claims_.end() && claim->first <= QpName{to, from, Qpn{Psn::modulus}};) {
      if (claim->second.connection != used->second) {
        ++claim;
        continue;
      }
      old.requester_qp = old.requester_qp.value_or(std::get<Qpn>(claim->first));
      std::ranges::transform(stream.sizes, claim->second.sizes, stream.sizes.begin(), std::plus());
      claim = claims_.erase(claim);
    }
    stream.is_claimed = true;
    stream.reach = 0;
    current_.erase(used);
    // The tap may have missed the first requests, and not their responses.
    return stream.history.first_foreign.value_or(frame.number);
  }

  std::size_t connection_for(const FrameInfo& frame, const QpName& name) {
    const auto [entry, is_new] = current_.try_emplace(name, setup_.connections.size());
    if (!is_new) {
      return entry->second;
    }
    const auto [from, to, qp] = name;
    Connection& connection = setup_.connections.emplace_back();
    Stream& stream = streams_.emplace_back();
    connection.requester = from;
    connection.responder = to;
    connection.responder_qp = qp;
    connection.type = frame.opcode().transport == wire::Transport::rc ? QpType::rc : QpType::uc;
    connection.first_frame = frame.number;
    connection.route = frame.parsed.route;
    connection.partition_key = frame.headers().partition_key;
    connection.first_psn = stream.first_seen = frame.headers().psn;
    if (agreements_.apply(name, connection)) {
      stream.has_begun = stream.is_claimed = true;
      const QpName back{to, from, connection.requester_qp.value_or(Qpn{})};
      if (const Claim earlier = std::exchange(claims_[back], {entry->second});
          earlier.connection && !earlier.is_tentative &&
          setup_.connections[*earlier.connection].requester_qp.value_or(std::get<Qpn>(back)) !=
              std::get<Qpn>(back)) {
        setup_.strays[back] = *earlier.connection;
      }
    }
    if (connection.type == QpType::rc) {
      by_port_[{from, to, frame.parsed.route.source_port}].push_back(entry->second);
      by_hosts_[{from, to}].push_back(entry->second);
    }
    return entry->second;
  }

  void on_request(const FrameInfo& frame, const QpName& name) {
    const std::optional<FrameNumber> begins = notice_reuse(frame, name);
    const std::size_t place = connection_for(frame, name);
    Connection& connection = setup_.connections[place];
    Stream& stream = streams_[place];
    connection.first_frame = begins.value_or(connection.first_frame);
    stream.history.on_request(frame);
    echoes_.on_request(frame, place);
    vote_on_partition(frame, connection.partition_key, stream.partition_lead);
    const wire::TransportHeaders& request = frame.headers();
    note_headers(frame, connection);
    vote_by_size(frame, stream.sizes);
    stream.largest_payload = std::max(stream.largest_payload, {frame.parsed.payload_length});
    stream.messages += frame.opcode().last ? 1U : 0U;
    if (const auto read = std::exchange(stream.last_read, std::nullopt)) {
      for (std::size_t size = 0; size < stream.spans.size(); ++size) {
        const auto span = static_cast<std::uint64_t>(span_of(*read, mtu_at(size)));
        stream.spans.at(size) += read->psn + span == request.psn ? 1U : 0U;
      }
    }
    if (request.opcode == wire::Opcode::rc_read_request) {
      stream.last_read = request;
    }

    // A capture may open in the midst of a recovery, with the responder still waiting further back.
    const Position at = connection.position_of(request.psn, stream.reach);
    if (frame.opcode().first &&
        (!stream.has_begun || (at < 0 && !stream.has_progress && !connection.from_cm))) {
      stream.reach = stream.has_begun ? stream.reach - at : 0;
      stream.has_begun = true;
      connection.first_psn = request.psn;
      connection.start_frame = frame.number;
    }
    if (stream.has_begun) {
      const Position end = connection.position_of(request.psn, stream.reach) +
                           span_of(request, winner_of(stream.sizes).value_or(mtu_at(0)));
      stream.reach = std::max(stream.reach, end);
    } else {
      connection.first_psn = request.psn + 1;
    }
  }

  void on_response(const FrameInfo& frame, const QpName& name) {
    Claim& claim = claims_[name];
    ++claim.responses;
    vote_by_size(frame, claim.sizes);
    claim.source_port = frame.parsed.route.source_port;
    claim.last_psn = frame.headers().psn;
    claim.last_msn = frame.opcode().aeth ? frame.headers().aeth.msn : claim.last_msn;
    // Responses to requests that are not in the capture must not cost a long search each.
    constexpr std::size_t short_search = 64;
    if ((!claim.connection || claim.is_tentative) &&
        (claim.responses < 16 || claim.responses % 64 == 0 ||
         by_hosts_[{std::get<1>(name), std::get<0>(name)}].size() <= short_search)) {
      claim.connection = best_match(frame, name);
      claim.is_tentative =
          claim.connection && streams_[*claim.connection].is_claimed &&
          setup_.connections[*claim.connection].route.source_port != claim.source_port;
    }
    if (claim.connection && !claim.is_tentative) {
      Stream& stream = streams_[*claim.connection];
      Connection& connection = setup_.connections[*claim.connection];
      stream.is_claimed = connection.has_responses = true;
      stream.history.on_response(frame);
      // It may stand in the file before the request that it followed.
      if (stream.has_begun && connection.position_of(frame.headers().psn, stream.reach) >= 0) {
        connection.first_frame = std::min(connection.first_frame, frame.number);
        connection.start_frame = std::min(connection.start_frame, frame.number);
      }
      vote_on_partition(frame, connection.partition_key, stream.partition_lead);
      note_headers(frame, connection);
      stream.has_progress |=
          connection.position_of(frame.headers().psn, stream.reach) >= (frame.is_nak() ? 1 : 0);
    }
  }

  // Many QPs may use the same PSNs. Most stacks give both directions one UDP source port; failing
  // that, QPs are first answered in the order in which they began.
  [[nodiscard]] std::optional<std::size_t> best_match(const FrameInfo& frame, const QpName& name) {
    constexpr std::size_t longest_search = 4096;
    const auto [responder, requester, qp] = name;
    std::deque<std::size_t>& same_port =
        by_port_[{requester, responder, frame.parsed.route.source_port}];
    std::deque<std::size_t>& same_hosts = by_hosts_[{requester, responder}];
    while (same_hosts.size() > longest_search && streams_[same_hosts.front()].is_claimed) {
      same_hosts.pop_front();
    }
    std::optional<std::size_t> best;
    int best_score = -1;
    bool fits_own_port = false;  // But for requests that were lost, or came before the capture.
    for (const std::deque<std::size_t>* const list : {&same_port, &same_hosts}) {
      for (const std::size_t place : *list | std::views::take(longest_search)) {
        const Connection& connection = setup_.connections[place];
        const Stream& stream = streams_[place];
        const Position at = connection.position_of(frame.headers().psn, stream.reach);
        const int score = (list == &same_port ? 4 : 0) + (stream.is_claimed ? 0 : 2) +
                          (list == &same_port && connection.responder_qp == qp ? 1 : 0);
        if (at >= 0 && at < stream.reach && score > best_score) {
          best = place;
          best_score = score;
        }
        fits_own_port |= !stream.is_claimed && std::abs(at) < farthest_unseen;
      }
      if (best || fits_own_port) {
        break;
      }
    }
    return best;
  }

  // Its PSNs match no request, but its MSN says that there were no requests but those captured.
  void claim_by_port(const QpName& name, Claim& claim) {
    const auto [responder, requester, qp] = name;
    const std::deque<std::size_t>& same_port = by_port_[{requester, responder, claim.source_port}];
    if (same_port.size() == 1 && !streams_[same_port.front()].is_claimed &&
        claim.last_msn.value() <= streams_[same_port.front()].messages) {
      claim.connection = same_port.front();
      setup_.connections[same_port.front()].has_responses = true;
    }
  }

  // A lone response that fits a connection in all but one of its two addresses, or any on UC.
  void note_wrong_address(const QpName& name, const Claim& claim) {
    const auto [responder, requester, qp] = name;
    for (std::size_t place = 0; place < streams_.size(); ++place) {
      const Connection& connection = setup_.connections[place];
      const Position at = connection.position_of(claim.last_psn, streams_[place].reach);
      const auto own = claims_.find({connection.responder, connection.requester, qp});
      if (may_answer_on_uc(connection, name, at, streams_[place].reach) &&
          (connection.route.source_port == claim.source_port ||
           by_hosts_[{requester, responder}].empty())) {
        setup_.strays[name] = place;
      }
      if (claim.responses == 1 && connection.requester_qp == qp && own != claims_.end() &&
          own->second.source_port == claim.source_port && at >= 0 && at < streams_[place].reach &&
          (connection.responder == responder) != (connection.requester == requester)) {
        setup_.strays[name] = place;
      }
    }
  }

  void settle_claims() {
    std::vector<std::uint64_t> most(streams_.size());
    for (auto& [name, claim] : claims_) {
      if (!claim.connection) {
        claim_by_port(name, claim);
      }
      if (claim.connection && echoes_.has_paired(*claim.connection)) {
        claim.connection =
            echoes_.is_other(name, *claim.connection) ? std::nullopt : claim.connection;
      } else if (claim.connection && !setup_.connections[*claim.connection].from_cm &&
                 !claim.is_tentative && claim.responses > most[*claim.connection]) {
        most[*claim.connection] = claim.responses;
        setup_.connections[*claim.connection].requester_qp = std::get<Qpn>(name);
      }
    }
    std::size_t searches_left = 64;
    for (const auto& [name, claim] : claims_) {
      if (!claim.connection) {
        if (searches_left > 0) {
          --searches_left;
          note_wrong_address(name, claim);
        }
        continue;
      }
      const Connection& connection = setup_.connections[*claim.connection];
      // One QP sends from one port. Others with the same PSNs may have had their requests cut off.
      const auto rightful = claims_.find(
          {connection.responder, connection.requester, connection.requester_qp.value_or(Qpn{})});
      const bool has_same_sender = rightful == claims_.end() || rightful->second.responses == 0 ||
                                   rightful->second.source_port == claim.source_port;
      if (connection.requester_qp == std::get<Qpn>(name)) {
        MtuVotes& sizes = streams_[*claim.connection].sizes;
        std::ranges::transform(sizes, claim.sizes, sizes.begin(), std::plus());
      } else if (claim.responses == 1 || has_same_sender) {
        setup_.strays[name] = *claim.connection;
      }
    }
  }

  void settle_mtus() {
    for (std::size_t place = 0; place < streams_.size(); ++place) {
      Connection& connection = setup_.connections[place];
      const Stream& stream = streams_[place];
      std::optional<Bytes> mtu = winner_of(stream.sizes);
      const auto back = connection.requester_qp
                            ? current_.find({connection.responder, connection.requester,
                                             *connection.requester_qp})
                            : current_.end();
      if (!mtu && back != current_.end()) {
        mtu = winner_of(streams_[back->second].sizes);
      }
      mtu = mtu ? mtu : winner_of(stream.spans);
      if (!connection.from_cm && mtu &&
          (*mtu >= stream.largest_payload || mtu == winner_of(stream.sizes))) {
        connection.mtu = *mtu;
      }
    }
  }

  const FrameFeed& feed_;
  Setup setup_;
  std::vector<Stream> streams_;  ///< Beside `setup_.connections`.
  std::map<QpName, std::size_t> current_;
  std::map<QpName, Claim> claims_;
  std::map<std::tuple<std::size_t, std::size_t, std::uint16_t>, std::deque<std::size_t>> by_port_;
  std::map<std::pair<std::size_t, std::size_t>, std::deque<std::size_t>> by_hosts_;
  Agreements agreements_;
  Echoes echoes_{setup_};
};

}  // namespace

Setup discover(FrameFeed& feed) {
  Discovery discovery(feed);
  while (const auto frame = feed.next()) {
    discovery.add(*frame);
  }
  return std::move(discovery).finish();
}

}  // namespace nim::replay

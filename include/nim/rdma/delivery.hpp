// What an RC QP holds for selective repeat, probes, multipath and congestion windows.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <boost/container/static_vector.hpp>

#include "nim/rdma/arrivals.hpp"
#include "nim/rdma/flight.hpp"
#include "nim/rdma/multipath.hpp"
#include "nim/rdma/round_trip.hpp"
#include "nim/rdma/wait_ledger.hpp"

namespace nim::rdma {

/// A wait for an answer, which doubles with each probe.
struct Silence {
  Time since = Time::never();
  std::uint8_t probes = 0;
};

/// Of the requests of a QP, or of its responses.
struct SentStream {
  std::optional<Flight> flight;  ///< From its first packet on, if the module tracks delivery.
  Silence silence;
  bool may_pass_window = false;
};

/// For what RC has yet to acknowledge.
struct Tail {
  struct Timed {
    Sequence sequence = 0;
    Time left;
    Time queued;  ///< What the line needs for the data that earlier READs have asked for.
  };

  Silence silence;
  bool is_asking_again = false;  ///< A probe, and no NAK, has sent it back.
  std::optional<Timed> timed;
  Sequence timed_from = 0;  ///< What is before this may have been sent twice.
  boost::container::static_vector<Sequence, 2> probes;
};

struct Delivery {
  RoundTrip round_trip;
  EntropyChooser entropies;
  std::array<SentStream, 2> sent;
  std::array<std::optional<Arrivals>, 2> received;  ///< Requests, then responses.
  Tail tail;
  std::optional<Bytes> window;
  Bytes unreported;  ///< Acknowledged by RC alone, which the next sample will tell of.
  std::optional<wire::Entropy> last_heard;
  RequesterWaits response_waits;

  [[nodiscard]] SentStream& stream(Sender::Role role) {
    return sent.at(static_cast<std::size_t>(role));
  }
  [[nodiscard]] const SentStream& stream(Sender::Role role) const {
    return sent.at(static_cast<std::size_t>(role));
  }
  [[nodiscard]] Bytes in_flight(Sender::Role role) const {
    const std::optional<Flight>& flight = stream(role).flight;
    return flight ? flight->in_flight() : 0_B;
  }
  [[nodiscard]] Bytes in_flight() const {
    return in_flight(Sender::Role::requester) + in_flight(Sender::Role::responder);
  }

  /// Each stream can claim half, or requests would starve responses and the ACKs behind them.
  [[nodiscard]] bool window_allows(Sender::Role role) const {
    return !window || stream(role).may_pass_window || in_flight() < *window ||
           in_flight(role) * 2 < *window || in_flight(role) == 0_B;
  }
  [[nodiscard]] bool has_resend(Sender::Role role) const {
    const std::optional<Flight>& flight = stream(role).flight;
    return flight && flight->has_lost() && window_allows(role);
  }
  [[nodiscard]] bool has_repair(Sender::Role role) const {
    return has_resend(role) || (role == Sender::Role::requester && !tail.probes.empty());
  }
  /// What holds a new packet back, or `none`.
  [[nodiscard]] QpWait wait(Sender::Role role) const {
    const std::optional<Flight>& flight = stream(role).flight;
    if (flight && !flight->has_room()) {
      return QpWait::bitmap;
    }
    return window_allows(role) ? QpWait::none : QpWait::window;
  }
};

}  // namespace nim::rdma

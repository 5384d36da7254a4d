// One end of a TCP connection: the handshake, the close, and the headers for its two halves. It
// knows neither threads nor the module.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "models/host/tcp/receiver.hpp"
#include "models/host/tcp/sender.hpp"

namespace nim::host::tcp {

/// A segment, or several in a row that differ only in their data.
struct Arrival {
  wire::TcpHeader header;
  bool is_marked = false;
  std::span<const sim::Payload> parts;
};

/// The same, on the way out. Its ports are not filled in.
struct Departure {
  wire::TcpHeader header;
  Range data;
  bool is_repeat = false;
  bool is_ecn_capable = false;
};

class Connection {
 public:
  Sender sender;
  Receiver receiver;

  /// It listens. `ip_header` is that header's length.
  Connection(const Config& config, Counters& counters, std::uint32_t initial_sequence,
             Bytes ip_header);

  void connect();
  /// Both are as after a handshake.
  static void preset(Connection& a, Connection& b);
  /// Its FIN follows once all that was written is acknowledged.
  void close() { wants_to_close_ = true; }
  /// It neither sends nor answers any more.
  void abort() { state_ = State::aborted; }

  [[nodiscard]] bool is_established() const { return state_ == State::established; }
  [[nodiscard]] bool has_failed() const { return state_ == State::failed; }
  [[nodiscard]] bool peer_has_closed() const { return peer_has_closed_; }

  [[nodiscard]] bool must_ack_before(const Arrival& arrival) const {
    return uses_ecn_ && !arrival.parts.empty() && receiver.must_ack_before(arrival.is_marked);
  }
  void on_arrival(const Arrival& arrival, Time now);

  // Each then counts as sent.
  [[nodiscard]] std::optional<Departure> next_data(Time now);
  /// A SYN, a FIN, a probe of the window, or an ACK that no data has carried.
  [[nodiscard]] std::optional<Departure> next_control(Time now);

  [[nodiscard]] Time deadline() const;
  void on_timer(Time now);

 private:
  enum class State : std::uint8_t {
    listening,
    syn_sent,
    syn_received,
    established,
    failed,
    aborted,
  };

  /// A SYN or a FIN, until it is acknowledged.
  struct Control {
    Time sent;
    Time timeout_at = Time::never();
    std::uint32_t timeouts = 0;
    bool is_due = true;
  };

  [[nodiscard]] std::uint32_t own_sequence(Bytes place) const {
    return static_cast<std::uint32_t>(initial_sequence_ + 1 + place.value);
  }
  [[nodiscard]] std::uint32_t peer_sequence(Bytes place) const {
    return static_cast<std::uint32_t>(peer_initial_sequence_ + 1 + place.value);
  }
  [[nodiscard]] wire::TcpHeader syn(Time now) const;
  [[nodiscard]] Departure acknowledging(Bytes place, bool has_sacks, Time now);
  void take_syn(const wire::TcpHeader& header);
  void establish(Bytes window, std::optional<Time> round_trip);
  /// Returns whether the connection is then established.
  [[nodiscard]] bool shake_hands(const wire::TcpHeader& header, Time now);
  void take_ack(const wire::TcpHeader& header, Time now);
  void take_data(const Arrival& arrival, Time now);

  const Config& config_;
  Counters& counters_;
  std::uint32_t initial_sequence_;
  std::uint32_t peer_initial_sequence_ = 0;
  std::uint32_t recent_timestamp_ = 0;
  wire::TcpHeader::Offer offer_;
  wire::TcpHeader::Offer peer_offer_;
  std::optional<Control> control_;
  State state_ = State::listening;
  bool uses_ecn_ = false;
  bool wants_to_close_ = false;
  bool has_closed_ = false;
  bool peer_has_closed_ = false;
  bool owes_window_probe_ = false;
};

}  // namespace nim::host::tcp

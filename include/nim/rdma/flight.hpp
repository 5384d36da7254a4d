// What a sender knows of one stream of numbered packets: which are under way, and which are lost.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "nim/rdma/transport.hpp"
#include "nim/sim/lent_fifo.hpp"

namespace nim::rdma {

class Flight {
 public:
  /// What an event has taken out of flight, in wire bytes.
  struct News {
    Bytes arrived;
    Bytes trimmed;
  };

  /// With no bitmap it resends nothing, and a receipt ends the flight of all before its packet.
  /// `lateness` is what it allows for until it has learnt better.
  Flight(wire::DeliveryNumber first, std::optional<std::uint32_t> bitmap, Time lateness);

  [[nodiscard]] bool empty() const { return packets_.empty(); }
  [[nodiscard]] Bytes in_flight() const { return in_flight_; }
  [[nodiscard]] bool has_room() const { return packets_.size() < limit_; }
  [[nodiscard]] bool has_lost() const { return tally(State::lost) > 0; }
  [[nodiscard]] std::uint32_t lost_packets() const { return tally(State::lost); }
  /// Whether this request, or one before it, has no receipt.
  [[nodiscard]] bool lacks(Sequence sequence) const {
    return !empty() && packets_.front().sequence <= sequence;
  }
  /// A packet that draws a receipt has left, and something is unreceipted.
  [[nodiscard]] bool awaits_receipt() const;

  /// Gives a new packet its header.
  void number(Segment& segment) const;
  void add(const Segment& numbered, Bytes cost);
  /// The oldest lost packet, as it is to go again. The next two take that one.
  [[nodiscard]] Segment next_resend();
  void on_resent();
  void forget_resend();

  /// `time` is the one in its header.
  void on_left(const wire::DeliveryHeader& header, Time time);
  /// `sent` is the time that it echoes.
  [[nodiscard]] News on_receipt(const wire::Receipt& receipt, Time sent, Time now);
  /// RC has acknowledged all requests before this. Returns the bytes that had no receipt.
  [[nodiscard]] Bytes on_acknowledged(Sequence acknowledged);

  /// Finds what has been overtaken for longer than the reorder window, which is at least `least`.
  [[nodiscard]] Bytes judge(Time now, Time least);
  /// When `judge` may next find a loss with no further receipt.
  [[nodiscard]] Time next_judgement(Time least) const;
  /// Takes the oldest unreceipted packet for lost, if it resends. If not, it awaits no receipt
  /// until another has left.
  void probe();
  /// Returns the bytes that were in flight.
  Bytes forget_all();

 private:
  /// Three bits in hardware. Resends are judged by generation, which spares each packet a time.
  enum class State : std::uint8_t { begun, begun_again, out, resent0, resent1, lost, arrived };

  struct Sent {
    State state{};
    Bytes cost;
    Sequence sequence = 0;
    /// Hardware would work it out again from the WQE or the READ.
    sim::Ref<Segment> segment;
  };

  /// Stands for packets that had all left by `sent`.
  struct Mark {
    Time sent;
    Time overtaken = Time::never();  ///< When a receipt first told of a packet no older.
    std::uint64_t end = 0;           ///< Of first transmissions: those before this count.
  };

  [[nodiscard]] std::uint32_t tally(State state) const {
    return tallies_.at(static_cast<std::size_t>(state));
  }
  [[nodiscard]] static State resent(std::size_t generation) {
    return generation == 0 ? State::resent0 : State::resent1;
  }
  /// Relative to the oldest packet; negative if it is before that.
  [[nodiscard]] std::int64_t place_of(wire::DeliveryNumber number) const;
  [[nodiscard]] Sent* find(std::int64_t place);
  [[nodiscard]] Sent& oldest_lost();
  [[nodiscard]] Time reorder_window(Time least) const;
  [[nodiscard]] bool is_due(const Mark& mark, Time now, Time window) const;

  /// Returns the bytes that this takes out of flight.
  Bytes change(Sent& packet, State state);
  Bytes lose(std::size_t place);
  void drop_arrived();
  void learn_order(const wire::Receipt& receipt, Time sent);
  [[nodiscard]] Bytes judge_first_transmissions(Time now, Time window);
  [[nodiscard]] Bytes judge_resends(Time now, Time window);

  wire::DeliveryNumber first_;
  bool resends_;
  std::uint32_t limit_;
  sim::LentFifo<Sent> packets_;
  std::uint64_t base_ = 0;  ///< The oldest packet's count from the first, without wrap.
  std::array<std::uint32_t, static_cast<std::size_t>(State::arrived) + 1> tallies_{};
  Bytes in_flight_;
  bool has_asked_ = false;
  std::uint64_t lost_from_ = 0;  ///< None before this count is lost.

  Time lateness_;
  Time newest_echo_;
  Mark left_;                 ///< All first transmissions.
  Mark passed_;               ///< Those that some later packet has overtaken.
  std::optional<Mark> mark_;  ///< Those that are being given their reorder window.
  std::uint64_t judged_ = 0;
  std::array<Mark, 2> generations_{};
  std::size_t older_ = 0;
};

}  // namespace nim::rdma

// Two connections, with nothing between them but a channel that loses, repeats and reorders.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <vector>

#include "models/host/tcp/connection.hpp"

namespace nim::host::tcp {
namespace {

using ByteList = std::vector<std::uint8_t>;

class Conversation {
 public:
  explicit Conversation(unsigned seed)
      : dice_(seed),
        config_{.congestion_control = static_cast<Algorithm>(seed % 3),
                .mtu = 1500_B,
                .receive_buffer = 32_KiB,
                .rack = seed % 2 == 0,
                .retries = 255} {
    std::ranges::generate(text_, [this] { return static_cast<std::uint8_t>(dice_()); });
    ends_[0].connect();
  }

  /// Each end writes the text and reads the other's, until both have closed.
  void run() {
    while (now_ != Time::never()) {
      for (std::size_t side = 0; side < 2; ++side) {
        if (ends_.at(side).deadline() <= now_) {
          ends_.at(side).on_timer(now_);
        }
        use(ends_.at(side), heard_.at(side));
        send(side);
      }
      const Time arrival = channel_.empty() ? Time::never() : channel_.begin()->first;
      now_ = std::max(now_, std::min({arrival, ends_[0].deadline(), ends_[1].deadline()}));
      if (!channel_.empty() && arrival <= now_) {
        const Segment segment = channel_.extract(channel_.begin()).mapped();
        const std::span parts(&segment.data, segment.data.empty() ? 0 : 1);
        ends_.at(segment.to).on_arrival({segment.header, segment.is_marked, parts}, now_);
      }
    }
  }

  void expect_all_said() const {
    for (std::size_t side = 0; side < 2; ++side) {
      EXPECT_TRUE(heard_.at(side) == text_);
      EXPECT_TRUE(ends_.at(side).peer_has_closed());
    }
    EXPECT_GT(counters_.sack_recoveries, 0);
  }

 private:
  struct Segment {
    std::size_t to = 0;
    wire::TcpHeader header;
    sim::Payload data;
    bool is_marked = false;
  };

  bool one_in(unsigned chances) { return dice_() % chances == 0; }

  void use(Connection& end, ByteList& heard) {
    if (!end.is_established()) {
      return;
    }
    if (end.sender.written() == 0_B) {
      end.sender.write({text_.size()}, true);
      end.close();
    }
    std::vector<sim::Payload> parts;
    end.receiver.read(1_MiB, now_, parts);
    for (const sim::Payload& part : parts) {
      heard.insert(heard.end(), part.bytes().begin(), part.bytes().end());
    }
  }

  void send(std::size_t side) {
    Connection& end = ends_.at(side);
    while (const auto batch = end.next_data(now_)) {
      for (Bytes at = batch->data.begin; at < batch->data.end; at += end.sender.mss()) {
        const Bytes size = std::min(end.sender.mss(), batch->data.end - at);
        Segment segment{1 - side, batch->header,
                        sim::Payload::copy_of(std::span(text_).subspan(at.value, size.value)),
                        batch->is_ecn_capable && one_in(10)};
        segment.header.sequence += static_cast<std::uint32_t>((at - batch->data.begin).value);
        carry(segment);
      }
    }
    if (const auto control = end.next_control(now_)) {
      carry({1 - side, control->header, {}, false});
    }
  }

  void carry(const Segment& segment) {
    for (int copies = one_in(30) ? 2 : 1; copies > 0; --copies) {
      if (!one_in(12)) {
        channel_.emplace(now_ + 10_us + (one_in(10) ? 1_us * (dice_() % 100) : Time{}), segment);
      }
    }
  }

  std::mt19937 dice_;
  ByteList text_ = ByteList(150'000);
  Config config_;
  Counters counters_;
  // The sequence numbers of one wrap, and the other's pass 2^31.
  std::array<Connection, 2> ends_{Connection(config_, counters_, 0xFFFF'0000, 20_B),
                                  Connection(config_, counters_, 0x7FFF'0000, 20_B)};
  std::array<ByteList, 2> heard_;
  std::multimap<Time, Segment> channel_;
  Time now_;
};

TEST(TcpConnection, EveryByteArrivesOnceAndInOrderWhateverTheChannelDoes) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Conversation conversation(seed);
    conversation.run();
    conversation.expect_all_said();
  }
}

}  // namespace
}  // namespace nim::host::tcp

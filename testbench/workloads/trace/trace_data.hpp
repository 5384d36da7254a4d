// The memory of one connection of a trace: what its requests carry, and the check of what lands.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "testbench/workloads/common/byte_set.hpp"
#include "testbench/workloads/common/message_meter.hpp"
#include "testbench/workloads/common/qp_setup.hpp"
#include "testbench/workloads/common/receive_buffers.hpp"
#include "testbench/workloads/common/window_use.hpp"
#include "testbench/workloads/trace/trace_transport.hpp"

namespace nim::workloads {

struct TraceEnd {
  TraceNode& home;
  Qpn qp;
  MemoryKey key;
  Address base;

  [[nodiscard]] system::QpRange qps() const { return {home.node, qp}; }
};

struct TraceSetup {
  const TraceConfig& config;
  const TraceQp& qp;
  TraceEnd requester;
  TraceEnd responder;
  sim::PayloadMode payload{};
  std::uint64_t stream = 0;  ///< Of the requester's content; the responder's is the next.
  MessageMeter& meter;
  system::DataCheck& data_check;
  const Time* origin = nullptr;  ///< Its connection's.

  [[nodiscard]] Time due(const TraceRow& row) const { return *origin + row.time; }
};

/// No address is used twice, and the content follows from the address, so a stale write cannot
/// pass for a fresh one. It holds only the messages that are under way, or were lost.
/// It stays where it is, as its mappings point at it.
class TraceData : boost::noncopyable {
 public:
  explicit TraceData(const TraceSetup& setup);

  /// These two go through the rows in order.
  [[nodiscard]] host::SendRequest post(Time now);
  void complete(CompletionStatus status, Time now);
  /// In place of a completion.
  void stop(Time now);
  [[nodiscard]] BufferList receive_buffer(std::uint32_t slot) const;
  void receive(std::uint32_t slot, const Cqe& cqe, Time now);
  /// Once all has come to rest.
  void check_all_landed();

  [[nodiscard]] const WindowUse& window_use() const { return window_use_; }
  /// What has landed of the row at this offset, unless it has both succeeded and arrived. That is
  /// not known of a SEND until all has.
  [[nodiscard]] std::optional<Bytes> landed_at(Bytes offset) const;
  [[nodiscard]] bool is_open(Bytes offset) const { return open_.contains(offset); }
  /// Messages that have succeeded on RC, and whose receive is yet to be polled.
  [[nodiscard]] std::uint64_t receives_owed() const;

 private:
  enum Side : std::uint8_t { requester, responder };

  struct Cursor {
    std::size_t row = 0;
    Bytes offset;
    Psn psn;  ///< Of its first packet, on UC.
  };

  struct Message {
    const TraceRow* row = nullptr;
    Time posted;
    std::uint64_t old_word = 0;  ///< What an atomic is to return.
    ByteSet landed;
    Bytes left_early;  ///< How far into it the source was read within the warm-up.
    bool arrived = false;
    bool succeeded = false;
  };
  using Messages = std::map<Bytes, Message>;  ///< By offset.

  [[nodiscard]] const TraceRow& row_at(Cursor cursor) const { return setup_.qp.rows[cursor.row]; }
  [[nodiscard]] Cursor after(Cursor cursor) const {
    return {cursor.row + 1, cursor.offset + row_at(cursor).stride(),
            cursor.psn + packets_at(cursor)};
  }
  [[nodiscard]] std::uint64_t packets_at(Cursor cursor) const {
    return ceil_div(std::max(row_at(cursor).size(), 1_B), setup_.config.mtu);
  }
  [[nodiscard]] const TraceEnd& end_at(Side side) const {
    return side == requester ? setup_.requester : setup_.responder;
  }
  [[nodiscard]] sim::Content content_at(Side side, Bytes offset) const {
    return {setup_.stream + side, offset};
  }
  [[nodiscard]] bool is_reliable() const { return setup_.qp.transport == QpType::rc; }
  [[nodiscard]] std::uint64_t word_after(std::uint64_t atomics) const;
  [[nodiscard]] std::uint32_t immediate_at(Cursor cursor) const;
  void expect(bool holds) const { setup_.data_check.expect(holds); }

  [[nodiscard]] sim::Payload read(Side side, Bytes offset, Bytes size);
  /// The one whose place includes the offset, or the end.
  [[nodiscard]] Messages::iterator message_at(Bytes offset);
  void leave_early(Message& message, Bytes reach);
  void write(Side side, Bytes offset, const sim::Payload& data, Time at);
  void land_in_message(Side side, Bytes offset, const sim::Payload& data, Time at);
  void land_in_receive(Bytes offset, const sim::Payload& data, Time at);
  void note_landing(Bytes size, Time at);
  void count_arrival(const Message& message, Time at);
  void arrive(Messages::iterator message, Time at);

  [[nodiscard]] bool was_sent(Cursor cursor, const Cqe& cqe,
                              const ReceiveBuffers::Contents& contents) const;
  [[nodiscard]] std::optional<Cursor> identify(const Cqe& cqe,
                                               const ReceiveBuffers::Contents& contents);

  const TraceSetup& setup_;
  Cursor posted_;
  Cursor completed_;
  Cursor received_;
  Messages open_;
  WindowUse window_use_;
  std::array<Bytes, 2> landed_up_to_{};  ///< At each side.
  std::optional<ReceiveBuffers> buffers_;
  std::uint64_t receives_due_ = 0;
  std::uint64_t receives_polled_ = 0;

  std::uint64_t word_ = 0;
  std::uint64_t atomics_posted_ = 0;
  std::uint64_t atomics_executed_ = 0;
  std::uint64_t atomics_succeeded_ = 0;
};

}  // namespace nim::workloads

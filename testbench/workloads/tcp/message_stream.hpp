// Messages one way over one connection, checked and metered. The sender is done with one once it
// is acknowledged. Its measured time ends once it has been read too, which may be much later.
#pragma once

#include <cstdint>

#include "testbench/workloads/common/message_meter.hpp"
#include "testbench/workloads/common/window_use.hpp"
#include "testbench/workloads/tcp/waits.hpp"

namespace nim::workloads::tcp {

class MessageStream : boost::noncopyable {
 public:
  struct Setup {
    SocketSet& from;
    SocketSet& to;
    Path path;
    MessageMeter& meter;
    std::uint64_t content = 0;  ///< A stream of it that nothing else has.
  };

  explicit MessageStream(const Setup& setup);
  virtual ~MessageStream() = default;

  /// On the sending thread. `due` is `never` in a closed loop. It leaves with `End::flush`.
  void post(Bytes size, Time due);
  /// Its messages under way neither complete nor fail.
  void stop();

  [[nodiscard]] End& sending() { return sending_; }
  [[nodiscard]] const End& sending() const { return sending_; }
  [[nodiscard]] std::uint64_t posted() const { return posted_; }
  [[nodiscard]] std::uint64_t completed() const { return completed_; }
  /// That are complete, and that the receiver has yet to read.
  [[nodiscard]] std::uint64_t unread() const { return succeeded_ - std::min(succeeded_, arrived_); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] Bytes bytes_read() const { return read_; }
  [[nodiscard]] const WindowUse& window_use() const { return window_use_; }
  void add_waits(system::TcpWaits& waits) const { tcp::add_waits(waits, sending_, receiving_); }

 private:
  struct Message {
    Bytes size;
    Bytes end;
    MessageMeter::Departure departure;
    Time acknowledged = Time::never();
    Time read = Time::never();
  };

  class Sending final : public End {
   public:
    Sending(SocketSet& set, MessageStream& stream) : End(set), stream_(stream) {}

   private:
    void on_connected() override { stream_.on_connected(true); }
    void on_written(Bytes /*bytes*/) override { stream_.note_departures(); }
    void on_acknowledged(Bytes bytes) override { stream_.complete_through(bytes); }
    void on_failure() override { stream_.fail(); }

    MessageStream& stream_;
  };

  class Receiving final : public End {
   public:
    Receiving(SocketSet& set, MessageStream& stream) : End(set), stream_(stream) {}

   private:
    void on_data(const sim::Payload& data) override { stream_.take(data); }

    MessageStream& stream_;
  };

  // The first two on the sending thread, and the third on the receiving one.
  virtual void on_connected(bool /*established*/) {}
  virtual void on_completed(CompletionStatus status) = 0;
  virtual void on_arrived() {}
  /// For measurement alone, on either thread.
  virtual void on_ended(std::uint64_t number, CompletionStatus status, Time at) = 0;

  [[nodiscard]] Message& message(std::uint64_t number) {
    return messages_[number - (posted_ - messages_.size())];
  }
  void note_departures();
  void complete(CompletionStatus status);
  void end(std::uint64_t number, CompletionStatus status, Time at);
  void end_if_done(std::uint64_t number);
  void complete_through(Bytes acknowledged);
  void fail();
  void take(const sim::Payload& data);
  void forget_old_messages();

  MessageMeter& meter_;
  std::uint64_t content_;
  Sending sending_;
  Receiving receiving_;
  sim::LentFifo<Message> messages_;  ///< Until each is both complete and read.
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t succeeded_ = 0;
  std::uint64_t arrived_ = 0;
  Bytes read_;
  Bytes left_early_;
  WindowUse window_use_;
  bool has_failed_ = false;
};

}  // namespace nim::workloads::tcp

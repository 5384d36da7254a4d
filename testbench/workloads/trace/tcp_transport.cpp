// A trace over TCP: each row is a message on the stream of its connection.
#include <algorithm>
#include <deque>
#include <memory>

#include "testbench/workloads/tcp/message_stream.hpp"
#include "testbench/workloads/trace/trace_transport.hpp"

namespace nim::workloads {
namespace {

class TcpConnection final : public TraceConnection {
 public:
  struct Setup {
    tcp::MessageStream::Setup stream;
    TraceNode& home;
    TraceTransport::Listener& listener;
    TraceWorker sender;
    TraceWorker receiver;
    std::uint32_t number = 0;
  };

  TcpConnection(const TraceConfig& whole, const TraceQp& own, const Setup& setup)
      : TraceConnection(whole, own), setup_(setup) {}

  [[nodiscard]] WindowUse window_use() const override {
    return stream_ ? stream_->window_use() : WindowUse{};
  }
  void add_waits(system::TcpWaits& waits) const override {
    if (stream_) {
      stream_->add_waits(waits);
    }
  }

 private:
  class Stream final : public tcp::MessageStream {
   public:
    explicit Stream(TcpConnection& owner) : MessageStream(owner.setup_.stream), owner_(owner) {}

   private:
    void on_completed(CompletionStatus status) override {
      owner_.complete(status);
      owner_.setup_.listener.on_row_ended(owner_.setup_.sender, owner_.setup_.number, status);
    }
    void on_ended(std::uint64_t number, CompletionStatus status, Time at) override {
      owner_.note_end(at);
      owner_.record(number, status, at);
      if (status == CompletionStatus::success) {
        owner_.setup_.listener.measure_row(owner_.setup_.number, owner_.qp.rows[number], at);
      }
    }
    void on_arrived() override {
      owner_.setup_.listener.on_row_received(owner_.setup_.receiver, owner_.setup_.number);
    }

    TcpConnection& owner_;
  };

  void post(const TraceRow& row, host::Thread& thread) override {
    if (!stream_) {
      stream_ = std::make_unique<Stream>(*this);
    }
    const Time due = config.timing == TraceTiming::as_recorded ? origin + row.time : Time::never();
    if (due != Time::never()) {
      setup_.stream.meter.on_offer(row.size(), due, due);
    }
    setup_.home.first_post = std::min(setup_.home.first_post, thread.now());
    stream_->post(row.size(), due);
    stream_->sending().flush();
  }
  void give_up(Time now) override {
    stream_->stop();
    setup_.stream.meter.on_stop(now);
    note_end(now);
  }
  void note_end(Time now) const {
    setup_.home.last_completion = std::max(setup_.home.last_completion, now);
  }
  [[nodiscard]] std::uint64_t receives_owed() const override {
    return stream_ ? stream_->unread() : 0;
  }
  [[nodiscard]] std::optional<Bytes> landed_of(const TraceRow& row, Place place) const override {
    return std::min(row.size(), excess(stream_->bytes_read(), place.bytes));
  }

  Setup setup_;
  std::unique_ptr<Stream> stream_;
};

class TcpTransport final : public TraceTransport {
 public:
  TcpTransport(const TraceConfig& config, MessageMeter& meter, Listener& listener)
      : config_(config), meter_(meter), listener_(listener) {}

  void open_node(TraceNode& home, const TraceConfig::Share& /*share*/,
                 system::StartContext& /*context*/) override {
    opened_last_ = &home;
  }
  void add_worker(host::Thread& thread, std::uint64_t /*outstanding*/) override {
    sets_.emplace_back(opened_last_->node, thread);
    homes_.push_back(opened_last_);
  }

  [[nodiscard]] TraceConnection& connect(const TraceQp& qp, TraceWorker sender,
                                         TraceWorker receiver,
                                         system::StartContext& context) override {
    const tcp::Path path{.lane = config_.qp_settings(qp).lane(),
                         .handshake = config_.tcp.handshake,
                         .seed = context.seed()};
    tcp::SocketSet& from = sets_[sender.value];
    tcp::SocketSet& to = sets_[receiver.value];
    from.use_lane(path.lane, context);
    to.use_lane(path.lane, context);
    return connections_.emplace_back(
        config_, qp,
        TcpConnection::Setup{{from, to, path, meter_, context.take_streams(1)},
                             *homes_[sender.value],
                             listener_,
                             sender,
                             receiver,
                             static_cast<std::uint32_t>(connections_.size())});
  }

  [[nodiscard]] bool serve_sender(TraceWorker worker) override {
    return sets_[worker.value].serve();
  }
  [[nodiscard]] bool serve_receiver(TraceWorker worker) override {
    return sets_[worker.value].serve();
  }

 private:
  const TraceConfig& config_;
  MessageMeter& meter_;
  Listener& listener_;
  TraceNode* opened_last_ = nullptr;
  std::deque<tcp::SocketSet> sets_;
  std::vector<TraceNode*> homes_;  ///< Of each set.
  std::deque<TcpConnection> connections_;
};

}  // namespace

std::unique_ptr<TraceTransport> make_tcp_transport(const TraceConfig& config, MessageMeter& meter,
                                                   TraceTransport::Listener& listener) {
  return std::make_unique<TcpTransport>(config, meter, listener);
}

}  // namespace nim::workloads

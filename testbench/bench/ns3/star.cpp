// TCP in ns-3: senders and one receiver on a switch. Prints a row of CSV for each flow.
// ns-3 is under the GPL, so this links nothing of nimsim's, and only record.py builds it.

#include <ns3/core-module.h>
#include <ns3/internet-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>
#include <ns3/traffic-control-module.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <iostream>
#include <string>

#include "conforming.hpp"

namespace {

using namespace ns3;

constexpr std::uint32_t kMtu = 9000;
constexpr std::uint32_t kMss = kMtu - 52;
// Ethernet's header, FCS, preamble and gap, less the header that ns-3's links have.
constexpr std::uint32_t kFraming = 38 - 2;

struct Options {
  std::string control = "dctcp";
  bool conforming = false;
  std::uint32_t senders = 1;
  std::uint32_t size = kMss;
  DataRate rate{"400Gbps"};
  DataRate receiver_rate{"400Gbps"};
  double loss = 0;
  std::uint32_t queue_limit = 1U << 20;
  std::uint32_t mark_above = 1U << 17;
  Time delay = MicroSeconds(2);
  Time min_rto = MilliSeconds(1);
  Time delayed_ack = MicroSeconds(200);
  Time spread;
  std::string pcap;

  void parse(int argc, char** argv) {
    CommandLine line;
    line.AddValue("control", "dctcp or reno", control);
    line.AddValue("conforming", "Follow the RFCs where ns-3 does not", conforming);
    line.AddValue("senders", "Each has one flow", senders);
    line.AddValue("size", "Bytes of each flow", size);
    line.AddValue("rate", "Of the senders' links", rate);
    line.AddValue("receiver_rate", "Of the receiver's link", receiver_rate);
    line.AddValue("loss", "Chance that the receiver's link loses a frame, either way", loss);
    line.AddValue("queue_limit", "Bytes at the switch's port to the receiver", queue_limit);
    line.AddValue("mark_above", "Bytes there beyond which DCTCP is marked", mark_above);
    line.AddValue("delay", "Of each link", delay);
    line.AddValue("min_rto", "Also the first RTO", min_rto);
    line.AddValue("delayed_ack", "The longest that an ACK is held", delayed_ack);
    line.AddValue("spread", "Each sender connects at a random time up to this", spread);
    line.AddValue("pcap", "Prefix of the first sender's capture", pcap);
    line.Parse(argc, argv);
    NS_ABORT_MSG_UNLESS(control == "dctcp" || control == "reno", "--control is dctcp or reno");
    NS_ABORT_MSG_UNLESS(size > 0 && size < 1U << 31, "--size is from 1 B to below 2 GiB");
    NS_ABORT_MSG_UNLESS(std::min(queue_limit, mark_above) > kMtu, "a threshold is below a frame");
  }
};

void configure_tcp(const Options& options) {
  const TypeId control =
      options.control == "dctcp" ? TcpDctcp::GetTypeId() : TcpLinuxReno::GetTypeId();
  Config::SetDefault("ns3::TcpL4Protocol::SocketType", TypeIdValue(control));
  Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(kMss));
  Config::SetDefault("ns3::TcpSocket::InitialCwnd", UintegerValue(10));
  Config::SetDefault("ns3::TcpSocket::SndBufSize", UintegerValue(4U << 20));
  Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(6U << 20));
  Config::SetDefault("ns3::TcpSocket::DataRetries", UintegerValue(15));
  Config::SetDefault("ns3::TcpSocket::DelAckTimeout", TimeValue(options.delayed_ack));
  Config::SetDefault("ns3::TcpSocket::ConnTimeout", TimeValue(options.min_rto));
  Config::SetDefault("ns3::TcpSocketBase::MinRto", TimeValue(options.min_rto));
  Config::SetDefault("ns3::TcpSocketBase::ClockGranularity", TimeValue(MicroSeconds(1)));
  Config::SetDefault("ns3::RttEstimator::InitialEstimation", TimeValue(4 * options.delay));
}

NetDeviceContainer cable(Ptr<Node> host, Ptr<Node> hub, DataRate rate, Time delay) {
  PointToPointHelper link;
  link.SetDeviceAttribute("Mtu", UintegerValue(kMtu));
  link.SetDeviceAttribute("DataRate", DataRateValue(rate));
  link.SetDeviceAttribute("InterframeGap", TimeValue(rate.CalculateBytesTxTime(kFraming)));
  link.SetChannelAttribute("Delay", TimeValue(delay));
  link.SetQueue("ns3::DropTailQueue", "MaxSize", StringValue("1p"));
  return link.Install(host, hub);
}

void add_fifo(Ptr<NetDevice> port, std::uint32_t bytes = 1U << 30) {
  TrafficControlHelper queue;
  queue.SetRootQueueDisc("ns3::FifoQueueDisc", "MaxSize", QueueSizeValue({BYTES, bytes}));
  queue.Install(port);
}

void add_bottleneck(Ptr<NetDevice> port, const Options& options) {
  // One more frame waits in the device.
  const std::uint32_t limit = options.queue_limit - kMtu;
  const DoubleValue step(options.mark_above - kMtu);
  if (options.control != "dctcp") {  // RED would drop what it cannot mark.
    add_fifo(port, limit);
    return;
  }
  TrafficControlHelper queue;
  queue.SetRootQueueDisc("ns3::RedQueueDisc", "MaxSize", QueueSizeValue({BYTES, limit}), "MinTh",
                         step, "MaxTh", step, "QW", DoubleValue(1), "Gentle", BooleanValue(false),
                         "UseEcn", BooleanValue(true), "UseHardDrop", BooleanValue(false));
  queue.Install(port);
}

void add_loss(Ptr<NetDevice> port, double chance) {
  const auto errors = CreateObject<RateErrorModel>();
  errors->SetUnit(RateErrorModel::ERROR_UNIT_PACKET);
  errors->SetRate(chance);
  port->SetAttribute("ReceiveErrorModel", PointerValue(errors));
}

// Host 0 receives. Returns its address.
Ipv4Address build_star(const NodeContainer& hosts, const Options& options) {
  const auto hub = CreateObject<Node>();
  InternetStackHelper stack;
  stack.SetIpv6StackInstall(false);
  stack.Install(NodeContainer(hosts, NodeContainer(hub)));
  Ipv4AddressHelper addresses("10.0.0.0", "255.255.255.0");
  for (std::uint32_t n = 0; n < hosts.GetN(); ++n) {
    const auto ends =
        cable(hosts.Get(n), hub, n == 0 ? options.receiver_rate : options.rate, options.delay);
    add_fifo(ends.Get(0));
    if (n == 0) {
      add_bottleneck(ends.Get(1), options);
      add_loss(ends.Get(0), options.loss);
      add_loss(ends.Get(1), options.loss);
    } else {
      add_fifo(ends.Get(1));
    }
    if (n == 1 && !options.pcap.empty()) {
      PointToPointHelper().EnablePcap(options.pcap, ends.Get(0));
    }
    addresses.Assign(ends);
    addresses.NewNetwork();
  }
  Ipv4GlobalRoutingHelper::PopulateRoutingTables();
  return hosts.Get(0)->GetObject<Ipv4>()->GetAddress(1, 0).GetLocal();
}

Ptr<Socket> sending_socket(Ptr<Node> node, const Options& options) {
  if (!options.conforming) {
    return Socket::CreateSocket(node, TcpSocketFactory::GetTypeId());
  }
  return options.control == "dctcp" ? conforming::Socket::create<TcpDctcp>(node)
                                    : conforming::Socket::create<TcpLinuxReno>(node);
}

// One message, from its first write until its last byte is acknowledged.
class Flow {
 public:
  Flow(Ptr<Node> from, Ptr<Node> to, InetSocketAddress address, Time start, const Options& options)
      : size_(options.size),
        listener_(Socket::CreateSocket(to, TcpSocketFactory::GetTypeId())),
        sender_(sending_socket(from, options)) {
    listener_->Bind(address);
    listener_->Listen();
    listener_->SetAcceptCallback({}, MakeCallback(&Flow::accepted, this));
    sender_->SetConnectCallback(MakeCallback(&Flow::connected, this), {});
    sender_->TraceConnectWithoutContext("HighestRxAck", MakeCallback(&Flow::acknowledged, this));
    sender_->TraceConnectWithoutContext("RTO", MakeCallback(&Flow::rto_changed, this));
    sender_->TraceConnectWithoutContext("Tx", MakeCallback(&Flow::sent, this));
    Simulator::Schedule(start, [this, address] { sender_->Connect(address); });
  }

  void print() const {
    NS_ABORT_MSG_IF(end_.IsZero() || read_ != size_, "a flow did not finish");
    std::cout << begin_.GetNanoSeconds() << ',' << end_.GetNanoSeconds() << ','
              << segments_ - (size_ + kMss - 1) / kMss << ',' << timeouts_ << '\n';
  }

 private:
  void connected(Ptr<Socket> socket) {
    begin_ = Simulator::Now();
    socket->SetSendCallback(MakeCallback(&Flow::write, this));
    write(socket, 0);
  }

  // In whole segments, which ns-3 need not join and so fill with real bytes.
  void write(Ptr<Socket> socket, std::uint32_t /*room*/) {
    while (written_ < size_ && socket->GetTxAvailable() >= kMss) {
      const std::uint32_t bytes = std::min(kMss, size_ - written_);
      written_ += bytes;
      socket->Send(Create<Packet>(bytes));
    }
  }

  void accepted(Ptr<Socket> socket, const Address& /*peer*/) {
    socket->SetRecvCallback(MakeCallback(&Flow::read, this));
  }

  void read(Ptr<Socket> socket) {
    while (const auto packet = socket->Recv(kMss, 0)) {
      read_ += packet->GetSize();
    }
    // ns-3 has no PSH, so an odd last segment would wait for the timer.
    if (read_ == size_) {
      socket->SetAttribute("DelAckCount", UintegerValue(1));
    }
  }

  void acknowledged(SequenceNumber32 /*before*/, SequenceNumber32 next) {
    if (next.GetValue() == size_ + 1) {
      end_ = Simulator::Now();
    }
  }

  void rto_changed(Time before, Time after) { timeouts_ += after == 2 * before ? 1 : 0; }

  void sent(Ptr<const Packet> payload, const TcpHeader& /*header*/,
            Ptr<const TcpSocketBase> /*socket*/) {
    segments_ += payload->GetSize() > 0 ? 1 : 0;
  }

  std::uint32_t size_;
  Ptr<Socket> listener_;
  Ptr<Socket> sender_;
  std::uint32_t written_ = 0;
  std::uint32_t read_ = 0;
  std::uint32_t segments_ = 0;
  std::uint32_t timeouts_ = 0;
  Time begin_;
  Time end_;
};

}  // namespace

int main(int argc, char** argv) {
  Time::SetResolution(Time::PS);
  Options options;
  options.parse(argc, argv);
  configure_tcp(options);
  const NodeContainer hosts(options.senders + 1);
  const Ipv4Address receiver = build_star(hosts, options);

  const auto dice = CreateObject<UniformRandomVariable>();
  std::deque<Flow> flows;
  for (std::uint16_t n = 1; n <= options.senders; ++n) {
    const Time start = Seconds(dice->GetValue(0, options.spread.GetSeconds()));
    flows.emplace_back(hosts.Get(n), hosts.Get(0), InetSocketAddress(receiver, n), start, options);
  }
  Simulator::Run();

  std::cout << "begin_ns,end_ns,resends,timeouts\n";
  for (const Flow& flow : flows) {
    flow.print();
  }
  Simulator::Destroy();
}

// Lets a requester on this machine stand where a module's management controller does. The framing
// is that of DMTF's spdm-emu: a command, a transport and a size, and then one whole MCTP message.

// Handlers run on one thread and need no fences, which GCC refuses under ThreadSanitizer.
#define BOOST_ASIO_DISABLE_FENCED_BLOCK

#include <array>
#include <functional>
#include <memory>
#include <optional>
// Asio 1.74 needs this and does not include it.
#include <utility>

#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <boost/endian/arithmetic.hpp>

#include "testbench/tools/telemetry/listener.hpp"
#include "testbench/tools/telemetry/ncsi/module_endpoint.hpp"

namespace nim::telemetry {
namespace emulator {
namespace {

namespace asio = boost::asio;
using Error = boost::system::error_code;
using Socket = Listener::Socket;

constexpr std::uint32_t message_command = 0x0001;
constexpr std::uint32_t hello_command = 0xDEAD;
constexpr std::uint32_t continue_command = 0xFFFD;
constexpr std::uint32_t shutdown_command = 0xFFFE;
constexpr std::uint32_t unknown_command = 0xFFFF;
constexpr std::uint32_t mctp_transport = 1;

struct Header {
  boost::endian::big_uint32_t command{0};
  boost::endian::big_uint32_t transport{0};
  boost::endian::big_uint32_t size{0};
};

/// It lives for as long as a read or a write of its own is pending.
class Requester : public std::enable_shared_from_this<Requester> {
 public:
  Requester(const SnapshotStore& store, std::uint32_t node, Socket socket, Listener::Ticket ticket)
      : store_(store), node_(node), socket_(std::move(socket)), ticket_(std::move(ticket)) {}

  void read_header() {
    asio::async_read(socket_, asio::buffer(&header_, sizeof header_),
                     then(&Requester::read_payload));
  }

 private:
  /// The next step, unless the requester has left.
  [[nodiscard]] std::function<void(const Error&, std::size_t)> then(void (Requester::*step)()) {
    return [self = shared_from_this(), step](const Error& error, std::size_t /*bytes*/) {
      if (!error) {
        (*self.*step)();
      }
    };
  }

  void read_payload() {
    if (header_.transport != mctp_transport) {
      spdlog::warn("SPDM closed a connection: its transport is {}, not 1; give --trans MCTP",
                   header_.transport.value());
    } else if (header_.size > mctp::longest_message) {
      spdlog::warn("SPDM closed a connection: its message has {} B, and the module takes {}",
                   header_.size.value(), mctp::longest_message);
    } else {
      payload_.resize(header_.size);
      asio::async_read(socket_, asio::buffer(payload_), then(&Requester::respond));
    }
  }

  void respond() {
    if (header_.command == message_command) {
      payload_ = over_smbus(payload_);
    } else if (header_.command == hello_command) {
      payload_ = trust::bytes_of("Server Hello!");
      payload_.push_back(0);
    } else {
      payload_.clear();
      // A requester that ends asks its responder to shut down, which ours is not for it to do.
      if (header_.command != shutdown_command && header_.command != continue_command) {
        header_.command = unknown_command;
      }
    }
    header_.size = static_cast<std::uint32_t>(payload_.size());
    const std::array<asio::const_buffer, 2> frame{asio::buffer(&header_, sizeof header_),
                                                  asio::buffer(payload_)};
    asio::async_write(socket_, frame, then(&Requester::read_header));
  }

  /// In packets there and back. Where the module is silent it is empty, so that nobody waits.
  [[nodiscard]] mctp::ByteString over_smbus(const mctp::ByteString& body) {
    const SnapshotStore::Posted snapshot = store_.latest();
    std::optional<mctp::Message> response;
    for (const mctp::ByteString& packet :
         mctp::packets_of({mctp::controller_station, mctp::module_station, 0, true, body})) {
      response = endpoint_.take(packet, *snapshot->module_of(node_));
    }
    mctp::Assembler assembler(mctp::controller_station);
    for (const mctp::ByteString& packet : mctp::packets_of(response.value_or(mctp::Message{}))) {
      if (std::optional<mctp::Message> whole = assembler.take(packet)) {
        return std::move(whole->body);
      }
    }
    return {};
  }

  const SnapshotStore& store_;
  std::uint32_t node_;
  Socket socket_;
  Listener::Ticket ticket_;
  Header header_;
  mctp::ByteString payload_;
  mctp::ModuleEndpoint endpoint_;
};

}  // namespace
}  // namespace emulator

std::unique_ptr<Server> serve_spdm(const SnapshotStore& store, const Endpoint& endpoint,
                                   std::uint32_t node) {
  return std::make_unique<Listener>(
      "SPDM", endpoint, [&store, node](Listener::Socket socket, Listener::Ticket ticket) {
        std::make_shared<emulator::Requester>(store, node, std::move(socket), std::move(ticket))
            ->read_header();
      });
}

}  // namespace nim::telemetry
